"""Complex samples: making them, and their power."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

_DC_NEIGHBOURS = 12  # Bins on each side of 0 Hz.
_DC_SPIKE = 10  # Times their mean power.


def as_complex(iq: NDArray[np.floating]) -> NDArray[np.complex64]:
    """Return I and Q of shape (..., 2, samples) as complex (..., samples).

    >>> as_complex(np.array([[1, 2], [3, 4]])).tolist()
    [(1+3j), (2+4j)]
    """
    samples = np.empty(iq.shape[:-2] + iq.shape[-1:], np.complex64)
    samples.real, samples.imag = iq[..., 0, :], iq[..., 1, :]
    return samples


def unit_samples(iq: NDArray[np.float32]) -> NDArray[np.complex64]:
    """Return (entries, 2, samples) as complex (entries, samples), each row scaled so that its largest part is 1.

    >>> unit_samples(np.float32([[[2, 0], [1, -4]]])).tolist()
    [[(0.5+0.25j), -1j]]
    """
    peaks = np.maximum(iq.max(axis=(1, 2)), -iq.min(axis=(1, 2)))
    return as_complex(iq / np.where(peaks > 0, peaks, 1)[:, None, None])


def power_of(values: NDArray[np.complex64]) -> NDArray[np.float32]:
    """Return the squared magnitudes.

    >>> power_of(np.complex64([3 + 4j])).tolist()
    [25.0]
    """
    magnitudes = np.abs(values)
    return np.square(magnitudes, out=magnitudes)


def phasors(turns: NDArray[np.floating]) -> NDArray[np.complex64]:
    """Return `exp(2j pi turns)`. Whole turns are dropped first, so that float32 loses nothing.

    >>> np.allclose(phasors(np.array([0.5, 1e9 + 0.25])), [-1, 1j], atol=1e-6)
    True
    """
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32, copy=False)
    out = np.empty(turns.shape, np.complex64)
    out.real, out.imag = np.cos(angles), np.sin(angles)
    return out


def white_noise(count: int, seed: int) -> NDArray[np.complex64]:
    """Return circular Gaussian noise of power 1.

    >>> round(float(power_of(white_noise(10_000, seed=0)).mean()), 1)
    1.0
    """
    return np.random.default_rng(seed).standard_normal(2 * count, np.float32).view(np.complex64) * np.float32(0.5**0.5)


def analytic(samples: NDArray[np.floating]) -> NDArray[np.complex64]:
    """Return a real signal with its negative frequencies taken away. Its real part is the signal.

    >>> angles = 2 * np.pi * np.arange(16) / 8
    >>> np.allclose(analytic(np.cos(angles)), np.exp(1j * angles), atol=1e-6)
    True
    """
    size = scipy.fft.next_fast_len(len(samples))
    half = scipy.fft.rfft(samples.astype(np.float32), size)
    half[1 : (size + 1) // 2] *= 2
    return scipy.fft.ifft(half, size)[: len(samples)]


def without_dc(samples: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Take off each row's mean where it stands out from the bins beside it. Elsewhere it is part of a signal.

    >>> noise = white_noise(256, seed=0)[None]
    >>> np.array_equal(without_dc(noise), noise), round(float(abs(without_dc(noise + 3).mean())), 3)
    (True, 0.0)
    """
    n_samples, offsets = samples.shape[1], np.arange(-_DC_NEIGHBOURS, _DC_NEIGHBOURS + 1)
    bins = samples @ phasors(np.outer(np.arange(n_samples), offsets) / n_samples) / n_samples
    means, power = bins[:, _DC_NEIGHBOURS], power_of(bins)
    beside = (power.sum(axis=1) - power_of(means)) / (2 * _DC_NEIGHBOURS)
    return samples - np.where(power_of(means) > _DC_SPIKE * beside, means, 0)[:, None]
