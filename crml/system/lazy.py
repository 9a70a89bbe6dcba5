"""Importing on first use, so that the command starts at once."""

import functools
import importlib
from collections.abc import Callable
from typing import Any


@functools.cache
def added(group: str) -> dict[str, Any]:
    """Return the entry points of a group by name, still to be loaded."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=group)}


def lazy_exports(package: str, **modules: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a package's `__getattr__` and `__dir__`, given the module that holds each of its names.

    Other packages add names through the entry point group `<package>.functions`.
    """

    def get(name: str) -> Any:
        if name in modules:
            return getattr(importlib.import_module(f"{package}.{modules[name]}"), name)
        if name.startswith("_") or name not in added(f"{package}.functions"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return added(f"{package}.functions")[name].load()

    return get, lambda: [*modules, *added(f"{package}.functions")]


def deferred(target: str) -> Callable[..., Any]:
    """Return a function that calls `module:name`."""
    module, _, name = target.partition(":")
    return lambda *arguments: getattr(importlib.import_module(module), name)(*arguments)
