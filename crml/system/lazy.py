"""Importing on first use, so that the command starts at once."""

import functools
import importlib
from collections.abc import Callable
from typing import Any


@functools.cache
def plugins(group: str) -> dict[str, Any]:
    """Return the entry points of a group by name, still to be loaded."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=group)}


def deferred(target: str) -> Callable[..., Any]:
    """Return a function that calls `module:name`."""
    module, _, name = target.partition(":")
    return lambda *arguments: getattr(importlib.import_module(module), name)(*arguments)
