"""Telling whether a band holds more than noise."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.samples import power_of

_SEGMENT = 512  # Samples, at two for each cycle of the band's width.


def repetition(samples: NDArray[np.complex64], shortest: int) -> tuple[int, float]:
    """Return the lag at which the samples best repeat, as under a cyclic prefix, and the correlation there.

    The correlation is 0 if noise could have given it, or if it is no lone peak, as a tone's is not.

    >>> from crml.dsp.samples import white_noise
    >>> bodies = white_noise(64 * 200, seed=0).reshape(200, 64)
    >>> lag, correlation = repetition(np.hstack([bodies[:, -16:], bodies]).ravel(), shortest=16)
    >>> lag, round(correlation, 1)
    (64, 0.2)
    """
    sizes = np.abs(scipy.fft.ihfft(power_of(scipy.fft.fft(samples, scipy.fft.next_fast_len(2 * len(samples))))))
    searched = sizes[shortest : min(len(samples) // 3, 2**15)]
    if len(searched) < 16:
        return 0, 0
    lag = shortest + int(searched.argmax())
    around = np.r_[sizes[lag * 2 // 3 : lag - shortest // 8], sizes[lag + shortest // 8 : lag * 3 // 2]]
    return lag, float(sizes[lag] / sizes[0]) if sizes[lag] > 5 * np.sqrt(np.mean(np.square(around))) else 0


def _segments(samples: NDArray[np.complex64], power: float | None) -> NDArray[np.complex64]:
    """Return the stretches that have about `power`, or else the usual power, each scaled to 1."""
    size = min(_SEGMENT, len(samples))
    segments = samples[: len(samples) // size * size].reshape(-1, size)
    levels = power_of(segments).mean(axis=1) + 1e-30
    distances = np.abs(np.log(levels / (power or np.median(levels))))
    is_near = distances <= max(0.4, np.quantile(distances, 0.1))
    return (segments[is_near] / np.sqrt(levels[is_near, None]))[:256]


def kurtosis(samples: NDArray[np.complex64], power: float | None = None) -> float:
    """Return the mean of the squared power, over the square of the mean power. It is 1 for a steady envelope.

    >>> from crml.dsp.samples import white_noise
    >>> round(kurtosis(white_noise(2**14, seed=0)), 1)
    2.0
    """
    return float(np.median(np.square(power_of(_segments(samples, power))).mean(axis=1)))


def is_modulated(samples: NDArray[np.complex64], power: float | None = None) -> bool:
    """Whether a band differs from Gaussian noise, while it has about `power`.

    It has two samples for each cycle of its width. PSK, QAM, FSK and FM have a steadier envelope than noise. ASK and
    AM leave a line when squared, and a stronger one than noise does whose I and Q differ. OFDM repeats.

    >>> from crml.dsp.samples import white_noise
    >>> noise = white_noise(2**14, seed=0)
    >>> is_modulated(noise), is_modulated(noise / np.abs(noise))
    (False, True)
    """
    segments, unsteadiness = _segments(samples, power), kurtosis(samples, power)
    size = segments.shape[1]
    line = np.median(np.abs(scipy.fft.fft(segments * segments, 2 * size)).max(axis=1)) / size
    return bool(
        unsteadiness < min(1.86, 1.95 - 8 / np.sqrt(segments.size))
        or line > max(6 * np.sqrt(unsteadiness / size), 0.6)
        or repetition(segments.ravel(), 60)[1] > 0.025
    )
