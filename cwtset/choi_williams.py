"""The Choi-Williams distribution, averaged over each pixel's share of time.

    C(t, f) = sum_m w[m] exp(-2j pi f m) sum_n G_m(t - n - m / 2) x[n + m] conj(x[n])

`w` is a Hann window over the lags, and `G_m` a Gaussian of variance `2 m^2 / sigma`. Odd lags are kept, so the whole
band is free of aliasing. The average over a pixel is linear, and is folded into the Gaussians.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from crml.compute.buffers import empty_floats
from crml.compute.elementary import total
from crml.compute.jit import inline, kernel
from crml.compute.lanes import WIDTH, load, padded, spread, store
from crml.errors import CrmlError
from cwtset.signals import Signals

_SUPPORT_SIGMAS = 4
MAX_WEIGHTS = 2**26


class ChoiWilliams:
    """The distribution at some frequencies, in cycles a sample, for `width` pixels of time.

    Two tones have a cross term halfway between them, which a smaller `sigma` suppresses:

    >>> from cwtset.signals import from_array
    >>> time = np.arange(256)
    >>> tones, _ = from_array(np.exp(2j * np.pi * 0.1 * time) + np.exp(2j * np.pi * 0.3 * time), normalise=False)
    >>> for sigma in (1e4, 1):
    ...     lower, between, upper = ChoiWilliams(np.array([0.1, 0.2, 0.3]), 256, 256, 64, sigma)(tones)[0, 130, :3]
    ...     print(f"{between / lower:.1f} {upper / lower:.1f}")
    1.8 1.0
    0.1 1.0
    """

    def __init__(self, frequencies: NDArray[np.float64], n_samples: int, width: int, window: int, sigma: float) -> None:
        lags = np.arange(min(-(-window // 2), n_samples))
        deviations, pixel = np.maximum(lags * math.sqrt(2 / sigma), 1e-9), n_samples / width
        counts = [padded(min(math.ceil(pixel + 2 * _SUPPORT_SIGMAS * d) + 2, n_samples)) for d in deviations]
        if sum(counts) * width > MAX_WEIGHTS:
            raise CrmlError(
                f"the Choi-Williams image needs {sum(counts) * width:,} weights, over the limit of {MAX_WEIGHTS:,}; "
                "use a shorter signal or window_samples, a narrower image, or a larger cwd_sigma"
            )
        edges, firsts, weights = np.arange(width + 1)[:, None] * pixel, [], []
        for lag, deviation, count in zip(lags, deviations, counts, strict=True):
            first = np.maximum(edges[:-1] - _SUPPORT_SIGMAS * deviation - lag / 2 - 1, 0).astype(np.int64)
            middles = first + np.arange(count) + (lag + 1) / 2
            if lag:
                pixel_weights = ndtr((edges[1:] - middles) / deviation) - ndtr((edges[:-1] - middles) / deviation)
            else:
                pixel_weights = np.clip(edges[1:] - middles, -0.5, 0.5) - np.clip(edges[:-1] - middles, -0.5, 0.5)
            firsts.append(first.ravel())
            weights.append(pixel_weights.ravel().astype(np.float32))
        # A negative lag gives the conjugate of the positive one.
        gains = np.cos(np.pi * lags / window) ** 2 * np.where(lags, 2, 1)
        radians = 2 * np.pi * np.outer(lags, np.pad(frequencies, (0, -len(frequencies) % WIDTH)))
        dft_matrix = (np.stack([np.cos(radians), np.sin(radians)], axis=1) * gains[:, None, None]).astype(np.float32)
        self._tables = (np.array(firsts), np.array(counts), np.concatenate(weights), dft_matrix)

    def __call__(self, signals: Signals) -> NDArray[np.float32]:
        """Return magnitudes in shape (signals, width, frequencies padded to whole lanes)."""
        firsts, _, _, dft_matrix = self._tables
        out = np.zeros((len(signals.floats), firsts.shape[1], dft_matrix.shape[2]), np.float32)
        planes, products = scratch = empty_floats(2, 2, 2 * padded(signals.n_samples) + WIDTH)
        scratch.fill(0)
        _accumulate_lags(tuple(signals), self._tables, planes, products, out)
        return np.abs(out, out=out)


@inline
def _lag_products(planes: NDArray, n_samples: int, lag: int, products: NDArray) -> None:
    for n in range(0, n_samples, WIDTH):
        ar, ai, br, bi = (
            load(planes, (0, n + lag)),
            load(planes, (1, n + lag)),
            load(planes, (0, n)),
            load(planes, (1, n)),
        )
        store(products, (0, n), ar * br + ai * bi)
        store(products, (1, n), ai * br - ar * bi)


@kernel
def _accumulate_lags(signals: tuple, tables: tuple, planes: NDArray, products: NDArray, out: NDArray) -> None:
    floats, gains = signals
    firsts, counts, weights, dft_matrix = tables
    n_samples = floats.shape[1] // 2
    for s in range(len(out)):
        for n in range(n_samples):
            planes[0, n], planes[1, n] = gains[s] * floats[s, 2 * n], gains[s] * floats[s, 2 * n + 1]
        at = 0
        for lag in range(len(counts)):
            _lag_products(planes, n_samples, lag, products)
            for column in range(out.shape[1]):
                real = imag = spread(0, np.float32)
                for n in range(firsts[lag, column], firsts[lag, column] + counts[lag], WIDTH):
                    real += load(products, (0, n)) * load(weights, at)
                    imag += load(products, (1, n)) * load(weights, at)
                    at += WIDTH
                x, y = total(real), total(imag)
                for row in range(0, out.shape[2], WIDTH):
                    term = load(dft_matrix, (lag, 0, row)) * x + load(dft_matrix, (lag, 1, row)) * y
                    store(out, (s, column, row), load(out, (s, column, row)) + term)
