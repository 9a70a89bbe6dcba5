"""Wavelet transforms, time-frequency images, and the 12-class radar image dataset."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
