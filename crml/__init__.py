"""Generators of RF machine-learning datasets. Each command of `crml` is the function of the same name here."""

import lazy_loader

from crml.system.lazy import plugins

# The names are listed in __init__.pyi, and each is imported when first used.
_own_name, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """Other packages add names through the entry point group `crml.functions`."""
    if name not in __all__ and not name.startswith("_") and name in plugins("crml.functions"):
        return plugins("crml.functions")[name].load()
    return _own_name(name)


def __dir__() -> list[str]:
    return [*__all__, *plugins("crml.functions")]
