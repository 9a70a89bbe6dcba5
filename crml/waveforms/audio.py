"""The speech-like noise that AM and FM carry."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.waveforms.waveform import Random

PEAK = 3  # Depths and deviations are stated at this many times the RMS.
_LOWEST = 0.09  # Of the highest frequency, as 300 Hz is of a telephone's 3,400.
_SYLLABLE_CYCLES = 30


def audio_bins(
    count: int, period: float, random: Random, *, integrated: bool = False
) -> tuple[NDArray[np.complex64], int]:
    """Return the lower bins of speech-like noise, and the length of their FFT. The noise's real part has an RMS of 1.

    Its highest frequency has a cycle of `period` samples, and its spectrum falls by 7 dB toward that. With
    `integrated`, it is the integral over those cycles.

    >>> from crml.randomness.sequences import Random
    >>> lines, size = audio_bins(1000, 4, Random(0, 0, 0))
    >>> round(float(np.fft.ifft(lines, size, norm="forward").real.std()), 2)
    1.0
    """
    size = scipy.fft.next_fast_len(max(count, int(32 * period)), real=True)
    frequencies = np.arange(int(size / period) + 1, dtype=np.float32) * np.float32(period / size)
    lines, lag = random.normal(len(frequencies) + 1), max(1, round(size / period / _SYLLABLE_CYCLES))
    # Lines that share their draws with near neighbours beat slowly, as syllables do.
    lines, beat = lines[1:], np.complex64(0.4 * lines[0] / abs(lines[0]))
    lines[lag:] += beat * lines[:-lag]
    lines[: int(_LOWEST * size / period) + 1] = 0
    lines *= 1 / np.sqrt(1 + 4 * frequencies**2)
    scale = np.sqrt(2 / np.vdot(lines, lines).real)
    lines *= np.complex64(scale / (2j * np.pi)) * (1 / np.maximum(frequencies, _LOWEST)) if integrated else scale
    return lines, size
