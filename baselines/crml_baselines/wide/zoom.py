"""A closer look at one box: its band at baseband, and its power across frequency and along time."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.bands import cut_band, fft_offsets, take_bins
from crml.dsp.levels import mean_between, running_totals
from crml.dsp.samples import phasors, power_of
from crml.waveforms.waveform import MIN_BOX_BINS

OVERSAMPLING = 4  # Samples for each cycle of the box's width.
POINTS = 64
CROP = 1024
_MIN_CYCLES = 24  # A tone is looked at through a band this many bins wide, so that its ends show.
_TONE_BAND = 512
_WIDE_REACH, _NARROW_REACH = 1.1, 0.56  # In widths from the centre: the band of the spectrum, and that of the samples.
_ACROSS, _ALONG = np.linspace(-1, 1, POINTS + 1), np.linspace(-0.3, 1.3, POINTS + 1)  # The profiles' edges.


class Zoom(NamedTuple):
    across: NDArray[np.float64]  # Power over the noise's, from one width under the centre to one above.
    along: NDArray[np.float64]  # The same within the band, from 0.3 lengths before the box to 0.3 after.
    peak_power: float  # The strongest bin's, over the noise's.
    peak_offset: float  # From the centre, in widths.
    crop: NDArray[np.complex64]  # The box's first samples.


def find_tone(
    spectrum: NDArray[np.complex64], center: float, start: float, stop: float
) -> tuple[float, float, float, float]:
    """Return the centre, width, start and stop of the steady tone that best fits near a rough box.

    >>> spectrum = scipy.fft.fft(phasors(0.2 * np.arange(16_384)) * np.repeat([0, 1, 1, 0], 4096))
    >>> [round(float(value), 2) for value in find_tone(spectrum, center=0.201, start=0.3, stop=0.6)]
    [0.2, 0.0, 0.23, 0.76]
    """
    middle, times = round(center * len(spectrum)), np.arange(_TONE_BAND)
    samples = scipy.fft.ifft(take_bins(spectrum, middle, fft_offsets(_TONE_BAND)))
    first, last, size = (
        int(start * _TONE_BAND),
        max(int(stop * _TONE_BAND), int(start * _TONE_BAND) + 8),
        16 * _TONE_BAND,
    )
    near = np.arange(-size // 8, size // 8)  # A spectrogram's bin to each side.
    for _ in range(3):
        frequency = near[np.abs(scipy.fft.fft(samples[first:last], size)[near]).argmax()] / size
        sums = np.r_[0, np.cumsum(samples * phasors(-frequency * times))]
        last = min(last, _TONE_BAND)
        first = int((np.abs(sums[last] - sums[: last - 7]) ** 2 / (last - times[: last - 7])).argmax())
        last = (
            first
            + 8
            + int((np.abs(sums[first + 8 :] - sums[first]) ** 2 / np.arange(8, _TONE_BAND + 1 - first)).argmax())
        )
    rim = 0.03 * (last - first)  # The fit ends halfway up a burst's ramps.
    start, stop = max((first - 0.5 - rim) / _TONE_BAND, 0), min((last - 0.5 + rim) / _TONE_BAND, 1)
    return (
        (middle + frequency * _TONE_BAND) / len(spectrum),
        MIN_BOX_BINS / ((stop - start) * len(spectrum)),
        start,
        stop,
    )


def zoom(spectrum: NDArray[np.complex64], center: float, width: float, start: float, stop: float) -> Zoom:
    """`spectrum` is the entry's FFT, in which noise has a power of 1 in each bin. Times are fractions of the entry.

    >>> spectrum = phasors(np.random.default_rng(0).random(16_384))
    >>> spectrum[3687:4506] *= 3
    >>> zoom(spectrum, center=0.25, width=0.05, start=0, stop=1).across[[4, 32]].round().tolist()
    [1.0, 9.0]
    """
    length, middle, width_bins = stop - start, round(center * len(spectrum)), width * len(spectrum)
    seen = max(width_bins, _MIN_CYCLES / length)  # In the entry's bins.
    size = scipy.fft.next_fast_len(int(OVERSAMPLING * seen) + 1)
    wide, narrow = (cut_band(spectrum, middle, int(reach * seen), size) for reach in (_WIDE_REACH, _NARROW_REACH))
    first, last = round(start * size), max(round(stop * size), round(start * size) + 1)
    count = scipy.fft.next_fast_len(max(last - first, 1024))
    power = np.fft.fftshift(power_of(scipy.fft.fft(wide[first:last], count))) / np.float32(last - first)
    at = count // 2 + 0.5 + (center * len(spectrum) - middle) * count / size
    reach_bins = width_bins * count / size
    across = mean_between(running_totals(power), at + reach_bins * _ACROSS)
    low = max(int(at - reach_bins / 2), 0)
    strongest = low + int(power[low : int(at + reach_bins / 2) + 1].argmax())
    along = mean_between(running_totals(power_of(narrow)), size * (start + length * _ALONG) + 0.5)
    return Zoom(
        across,
        along * (size / (2 * _NARROW_REACH * seen)),
        float(power[strongest]),
        (strongest + 0.5 - at) / reach_bins,
        narrow[first : min(last, first + CROP)],
    )
