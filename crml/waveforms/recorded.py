"""A recorded burst, made ready to be sent again: centred, filtered, resampled and trimmed."""

import numpy as np
import scipy.fft
import scipy.ndimage
from numpy.typing import NDArray

from crml.errors import CrmlError

MIN_SAMPLES = 64
MIN_SNR_DB = 15  # The recording's own noise is sent with it, and counts as signal in the labels.
_SPECTRUM_CELLS, _STRETCHES = 512, 32
_FLOOR_PERCENTILE = 20  # A burst may take most of the recording's band.
_OVER_FLOOR = 4  # A cell holds signal if it has this many times the noise's power.
_STEPS_PER_CYCLE = 3
_SILENCE = 0.1  # Of the burst's strongest stretch of power.


def _offset(samples: NDArray[np.complex128]) -> complex:
    """Return the receiver's DC offset: the mean of the quietest stretches, where the burst adds least to it."""
    size = max(len(samples) // _STRETCHES, 1)
    stretches = samples[: len(samples) // size * size].reshape(-1, size)
    quietest = np.argsort(np.mean(np.abs(stretches) ** 2, axis=1))[: len(stretches) // 8]
    return complex(stretches[quietest].mean())


def _band(power: NDArray[np.float64], what: str) -> tuple[float, float]:
    """Return the edges of the band that holds 99 % of the power over the noise, in bins."""
    smooth = scipy.ndimage.uniform_filter1d(power, max(len(power) // _SPECTRUM_CELLS, 16), mode="wrap")
    floor = np.percentile(smooth, _FLOOR_PERCENTILE)
    below = np.cumsum(np.where(smooth > _OVER_FLOOR * floor, np.maximum(power - floor, 0), 0))
    low, high = np.searchsorted(below, np.array([0.005, 0.995]) * below[-1])
    if below[-1] <= 10 ** (MIN_SNR_DB / 10) * floor * (high - low + 1):
        raise CrmlError(
            f"{what} is not {MIN_SNR_DB} dB over the noise in its band, or fills the recording's band; "
            "cut it closer to the burst, record it at a higher rate, or leave it out"
        )
    return low - 2, high + 3


def prepare_burst(samples: NDArray[np.complexfloating], what: str) -> tuple[NDArray[np.complex64], float]:
    """Return the burst alone at baseband, and its new sample rate over the recording's.

    >>> bits = np.repeat([0, 0, 1, 0, 1, 1, 0, 1, 0, 0], 500)
    >>> burst, ratio = prepare_burst(bits * np.exp(0.4j * np.arange(5000)), "a burst")
    >>> round(len(burst) / ratio, -2)
    3000.0
    """
    size, precise = scipy.fft.next_fast_len(len(samples)), samples.astype(np.complex128)
    spectrum = scipy.fft.fftshift(scipy.fft.fft(precise - _offset(precise), size))
    if not precise.imag.any() and np.abs(precise.real.mean()) < 0.3 * precise.real.std():
        spectrum = spectrum[size // 2 :]  # Real samples hold a burst twice, unless it lies on 0 Hz.
    low, high = _band(np.abs(spectrum) ** 2, what)
    width, center = high - low, round((high + low) / 2)
    offsets = np.arange(-int(0.75 * width), int(0.75 * width) + 1)
    offsets = offsets[(center + offsets >= 0) & (center + offsets < len(spectrum))]
    bins = np.zeros(scipy.fft.next_fast_len(int(_STEPS_PER_CYCLE * width) + 1), complex)
    bins[offsets] = spectrum[center + offsets] * np.clip((0.75 - np.abs(offsets) / width) / 0.15, 0, 1)
    burst = scipy.fft.ifft(bins)[: round(len(samples) * len(bins) / size)]
    power = scipy.ndimage.uniform_filter1d(np.abs(burst) ** 2, _STEPS_PER_CYCLE)
    on = np.flatnonzero(power > _SILENCE * np.percentile(power[power > 0.01 * power.max()], 90))
    return burst[on[0] : on[-1] + 1].astype(np.complex64), len(bins) / size
