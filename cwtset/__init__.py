"""Wavelet transforms, time-frequency images, and the 12-class radar image dataset."""

from typing import TYPE_CHECKING

from crml.system.lazy import lazy_exports

if TYPE_CHECKING:
    from cwtset.images import render
    from cwtset.transform import cwt

__all__ = ["cwt", "render"]

__getattr__, __dir__ = lazy_exports(__name__, cwt="transform", render="images")
