"""The benchmark's baselines. `train`, `predict` and `detect` are also in `crml`."""

from importlib.util import find_spec

import lazy_loader

from crml.errors import CrmlError

_export, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__ and (missing := [m for m in ("torch", "safetensors", "sklearn") if find_spec(m) is None]):
        raise CrmlError(
            f"{name} needs the baselines extra, and {missing[0]} is missing; run pip install '.[baselines]' in a "
            "clone of crml, or pip install torch safetensors scikit-learn"
        )
    return _export(name)
