"""The benchmark's baselines. `train`, `predict` and `detect` are also in `crml`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from crml.errors import CrmlError
from crml.system.lazy import lazy_exports

if TYPE_CHECKING:
    from crml_baselines.detection.run import detect
    from crml_baselines.prediction import predict
    from crml_baselines.training.run import train

__all__ = ["detect", "predict", "train"]

_export, __dir__ = lazy_exports(__name__, detect="detection.run", predict="prediction", train="training.run")


def __getattr__(name: str) -> Any:
    if name in __all__ and (missing := [m for m in ("torch", "safetensors", "sklearn") if find_spec(m) is None]):
        raise CrmlError(
            f"{name} needs the baselines extra, and {missing[0]} is missing; run pip install '.[baselines]' in a "
            "clone of crml, or pip install torch safetensors scikit-learn"
        )
    return _export(name)
