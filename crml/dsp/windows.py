"""Windows in time, and tapers in frequency."""

import functools
import math

import numpy as np
from numpy.typing import NDArray


@functools.cache
def blackman_harris(n_samples: int) -> NDArray[np.float32]:
    """Return the periodic four-term Blackman-Harris window, with a mean power of 1.

    >>> blackman_harris(4).round(2)
    array([0.  , 0.42, 1.91, 0.42], dtype=float32)
    """
    turns = np.arange(n_samples) / n_samples
    window = sum(a * np.cos(2 * np.pi * k * turns) for k, a in enumerate((0.35875, -0.48829, 0.14128, -0.01168)))
    return (window / np.sqrt(np.mean(np.square(window)))).astype(np.float32)


@functools.lru_cache(maxsize=8)
def tukey_window(n_samples: int, tapered: float) -> NDArray[np.float32]:
    """Return a window that is flat but for cosine edges, which take the fraction `tapered` of it. At 1 it is Hann's.

    >>> tukey_window(6, tapered=1 / 3).round(2).tolist()
    [0.5, 1.0, 1.0, 1.0, 1.0, 0.5]
    """
    from_edge = 1 - np.abs(2 * (np.arange(n_samples) + 0.5) / n_samples - 1)
    return (np.sin(np.pi / 2 * np.minimum(from_edge / tapered, 1)) ** 2).astype(np.float32)


def centring(window: NDArray) -> NDArray[np.complex128]:
    """Return a window under which an FFT's bins tile the band: bin k is centred on `(k + 1/2) / size - 1/2`.

    >>> tone = np.exp(2j * np.pi * -0.375 * np.arange(4))
    >>> np.abs(np.fft.fft(tone * centring(np.ones(4)))).round(6).tolist()
    [4.0, 0.0, 0.0, 0.0]
    """
    size = len(window)
    return window * np.exp(1j * np.pi * np.arange(size) * (1 - 1 / size))


def cosine_taper(places: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the edge of a root-raised-cosine filter: a gain of 1 up to 0, and a quarter cosine down to 0 at 1.

    >>> cosine_taper(np.array([-1, 0, 0.5, 1, 2])).round(3).tolist()
    [1.0, 1.0, 0.707, 0.0, 0.0]
    """
    return np.cos(math.pi / 2 * places.clip(0, 1))
