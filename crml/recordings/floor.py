"""A receiver's noise floor across frequency, and samples in which it is flat.

What stays through a recording's quietest times is noise or a steady signal. The two can have the same spectrum: a
receiver's passband is a hump, as a broadcast is. So each hump's samples are tested for modulation.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy import ndimage

from crml.dsp.bands import cut_band
from crml.dsp.samples import analytic, white_noise
from crml.dsp.spectrum import frame_spectra
from crml.dsp.statistics import is_modulated, kurtosis
from crml.recordings.levelling import changing_gain, padding, passband, silence_clicks

_LOOKS = 12  # Frames in a cell. They overlap by two thirds, under a narrow window.
_MAX_BINS = 1024
_TESTED_CYCLES = 2**15
_MIN_HUMP_DB = 1.8
_NARROWEST_PASSBAND = 0.012  # Of the sample rate. Any narrower hump is a signal.
_DEEPEST_DB = 30  # A band this far under the passband holds only what leaks through the receiver's filter.
_MIN_FLOOR = 3e-6  # Of the mean power, for recordings that have no noise.


class Whitened(NamedTuple):
    samples: NDArray[np.complex64]  # Their noise has a power of 1.
    spectrum: NDArray[np.complex64]  # Their orthonormal FFT.
    in_passband: NDArray[np.bool_]  # Across the band, from its lowest frequency: where the receiver lets signals in.


def _mean_where(cells: NDArray[np.float32], chosen: NDArray[np.bool_], otherwise: NDArray) -> NDArray[np.float64]:
    counts = chosen.sum(axis=0)
    return np.where(counts, (cells * chosen).sum(axis=0) / counts.clip(1), otherwise) + 1e-30


def _quiet_spectrum(cells: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return each bin's mean power over the cells in which it holds no burst."""
    level = 1.4 * np.quantile(ndimage.uniform_filter1d(cells, 7, mode="wrap").clip(0), 0.02, axis=0)
    level = np.maximum(np.minimum(level, 3 * np.quantile(cells, 0.02, axis=0)), cells.min(axis=0)) + 1e-30
    for _ in range(2):
        level = _mean_where(cells, cells <= 1.9 * level, level)
    # A weak burst that is nearly always on shows its gaps only when many bins are taken together.
    broad = ndimage.uniform_filter1d(np.minimum(cells / level, 3), 33, mode="wrap")
    return _mean_where(cells, (broad <= 1.6 * np.quantile(broad, 0.03, axis=0)) & (cells <= 2.5 * level), level)


def _foot(levels_db: NDArray[np.float64], edge: int, side: int, width: int) -> int:
    """Walk outwards from a hump's edge for as long as its skirt falls."""
    stride = max(2, width // 16)
    while 0 <= edge + side * stride < len(levels_db) and levels_db[edge + side * stride] < levels_db[edge] - 0.6:
        edge += side * stride
    return edge


@dataclass(frozen=True)
class _Levels:
    """A recording, its spectrogram, and its quiet spectrum."""

    samples: NDArray[np.complex64]
    cells: NDArray[np.float32]  # The spectrogram, from the lowest frequency up.
    levels: NDArray[np.float64]

    def holds_signal(self, band: slice, is_taken: NDArray[np.bool_]) -> bool:
        """Test a band where it is quietest, without bursts, and without the narrower signals already found in it."""
        count, size = self.cells.shape
        levels, cell_samples = self.levels[band], _LOOKS * (size // 3)
        length = min(math.ceil(_TESTED_CYCLES * size / len(levels) / cell_samples), 64, count)
        ratios = self.cells[:, band] / levels
        misfits = np.cumsum(np.r_[0, np.abs(np.log(ratios.clip(1e-3, 1e3))).mean(axis=1)])
        first = int((misfits[length:] - misfits[:-length]).argmin())
        is_loud = ndimage.binary_dilation(ratios[first : first + length].mean(axis=0) > 2 + 3 / length)
        is_loud &= is_loud.mean() < 0.7  # A burst as wide as the band can be left out only in time.
        tested = self.samples[first * cell_samples : (first + length) * cell_samples]
        spectrum = scipy.fft.fft(tested, -(-len(tested) // size) * size, norm="ortho")
        bins = scipy.fft.fftshift(spectrum).reshape(size, -1)[band]

        def alone(kept: NDArray[np.bool_]) -> tuple[NDArray[np.complex64], float]:
            own = (bins * kept[:, None]).ravel()
            cut = cut_band(own, len(own) // 2, len(own) // 2 - 1, scipy.fft.next_fast_len(2 * len(own)))
            return cut, float(levels @ kept) * bins.shape[1] / len(cut)

        if (rest := ~is_loud & ~is_taken).any() and is_modulated(*alone(rest)):
            return True
        # Noise would make the found signals' envelope less steady. If the rest makes it steadier, they are all one.
        return bool(is_taken.any()) and kurtosis(*alone(~is_loud | is_taken)) < min(
            kurtosis(*alone(is_taken)) - 0.03, 1.8
        )


def _without_steady_signals(measured: _Levels, levels_db: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bridge each hump that is a signal, from the narrowest up. `levels_db` is the upper end of the whole band."""
    count, floor_db = len(levels_db), levels_db.copy()
    taken, tested, skipped = np.zeros(count, bool), set(), len(measured.levels) - count
    for scale in 2 ** np.arange(3, count.bit_length() + 1) + 1:
        excess_db = floor_db - ndimage.grey_opening(floor_db, scale, mode="reflect")
        for (hump,) in ndimage.find_objects(ndimage.label(excess_db > _MIN_HUMP_DB)[0]):
            width = hump.stop - hump.start
            low = _foot(floor_db, max(hump.start - 1, 0), -1, width)
            high = _foot(floor_db, min(hump.stop, count - 1), 1, width)
            if (low, high) in tested:
                continue
            tested.add((low, high))
            own = floor_db[low : high + 1]
            first, last = low + np.flatnonzero(own > own.max() - 10)[[0, -1]]
            is_narrow = last - first < max(_NARROWEST_PASSBAND * count, min(6, count / 32))
            if is_narrow or measured.holds_signal(slice(skipped + first, skipped + last + 1), taken[first : last + 1]):
                feet = [floor_db[at] for at in (low, high) if 0 < at < count - 1] or [min(own[0], own[-1])]
                feet = [max(feet)] if np.ptp(feet) > 6 else feet  # The lower one is at the bottom of a filter's edge.
                own[:] = np.minimum(own, np.linspace(feet[0], feet[-1], len(own)))
                taken[low + 1 : high] = True
    return floor_db


def _noise_floor(measured: _Levels, is_real: bool) -> NDArray[np.float64]:
    """Return the noise's power in each of some bins, from the lowest frequency up."""
    first = len(measured.levels) // 2 if is_real else 0
    min_level = _MIN_FLOOR * measured.cells.mean() / 10 + 1e-30
    floor_db = _without_steady_signals(measured, 10 * np.log10(np.maximum(measured.levels[first:], min_level)))
    return np.r_[np.zeros(first), 10 ** (ndimage.median_filter(floor_db, 7, mode="mirror") / 10)]


def _centred(samples: NDArray) -> NDArray[np.complex64]:
    """Take off the DC offset and the gain. A median keeps a burst at 0 Hz from passing for an offset."""
    means = np.add.reduceat(samples, np.arange(0, len(samples), step := -(-len(samples) // 16)), dtype=complex)
    means /= np.diff(np.r_[0 : len(samples) : step, len(samples)])
    offset = np.median(means.real) + 1j * np.median(means.imag)
    centred = samples - samples.dtype.type(offset if np.iscomplexobj(samples) else offset.real)
    parts = centred.view(centred.real.dtype)
    parts /= max(parts.max(), -parts.min()) or 1
    return centred.astype(np.complex64, copy=False) if np.iscomplexobj(samples) else analytic(centred)


def _spectrogram(samples: NDArray[np.complex64]) -> NDArray[np.float32]:
    size = int(np.clip(2 ** np.floor(np.log2(len(samples) / 96)), 16, _MAX_BINS))
    return frame_spectra(samples, size, size // 3, _LOOKS)


def _levelled(samples: NDArray[np.complex64]) -> _Levels:
    """Take out clicks and undo a changing gain, in place."""
    cells = _spectrogram(samples)
    if silence_clicks(samples, len(passband(cells)[0]) / cells.shape[1]):
        cells = _spectrogram(samples)
    if (changes := changing_gain(cells)) is None:
        return _Levels(samples, cells, _quiet_spectrum(cells))
    (gains, is_sure), hop = changes, cells.shape[1] // 3
    scales = np.interp(np.arange(-(-len(samples) // hop)), _LOOKS * (np.arange(len(gains)) + 0.5), gains**-0.5)
    samples *= scales.astype(np.float32).repeat(hop)[: len(samples)]
    cells = _spectrogram(samples)
    return _Levels(samples, cells, _quiet_spectrum(cells[is_sure]))


def whiten(samples: NDArray, size: int) -> Whitened:
    """Return real or complex samples padded to `size`, with no DC offset, no clicks, and a flat, steady noise floor.

    Where the receiver's filter leaves nothing, or falls too steeply to be undone, noise is added instead.

    >>> tilted = np.convolve(white_noise(2**15, seed=0), [30, 15], "same")
    >>> power = np.abs(whiten(tilted, len(tilted)).spectrum) ** 2
    >>> [round(float(part.mean())) for part in power.reshape(4, -1)]
    [1, 1, 1, 1]
    """
    centred, is_padding = _centred(samples), padding(samples)
    is_padding = None if is_padding is None or is_padding.mean() > 0.8 else is_padding
    recorded = centred if is_padding is None else centred[~is_padding]
    floor = _noise_floor(_levelled(recorded), np.isrealobj(samples))
    if is_padding is not None:
        centred[is_padding], centred[~is_padding] = 0, recorded
    top = ndimage.grey_opening(floor, max(round(_NARROWEST_PASSBAND * len(floor)), 3)).max()
    min_level = max(top * 10 ** (-_DEEPEST_DB / 10), _MIN_FLOOR * np.vdot(centred, centred).real / len(centred), 1e-30)
    beside, nearby = (ndimage.grey_dilation(floor, bins, mode="wrap") for bins in (5, max(len(floor) // 40, 5)))
    raised = np.maximum(np.where(nearby > 10 * floor, nearby, np.where(beside > 2 * floor, beside, floor)), min_level)

    def at_each_bin(values: NDArray[np.float64]) -> NDArray[np.float32]:
        """In 16 steps between each two values, which is far cheaper than a line."""
        places = np.arange(16 * len(values) + 1) / 16
        steps = np.interp(places[:-1] + 1 / 32, np.arange(len(values)), scipy.fft.ifftshift(values), period=len(values))
        return steps.astype(np.float32).repeat(np.diff(np.rint(places * size / len(values)).astype(int)))

    spectrum = scipy.fft.fft(centred, size, norm="ortho", overwrite_x=True)
    spectrum *= at_each_bin(raised**-0.5)
    if (missing := 1 - floor / raised).max() > 0.05:
        noise_gains = at_each_bin(np.sqrt(missing))
        spectrum[noise_gains > 0] += white_noise(int(np.count_nonzero(noise_gains)), 0) * noise_gains[noise_gains > 0]
    if is_padding is not None:
        filler = scipy.fft.fft(np.where(is_padding, white_noise(len(is_padding), 3), 0), size, norm="ortho")
        spectrum += filler * at_each_bin(np.sqrt(1 - missing))
    in_passband = floor > (top * 10 ** (-_DEEPEST_DB / 10) if top > min_level else 0)
    return Whitened(scipy.fft.ifft(spectrum, norm="ortho"), spectrum, in_passband)
