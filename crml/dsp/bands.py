"""Moving a band to 0 Hz: by whole bins of an FFT, which also lowers the rate, or exactly."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.boxes import Boxes
from crml.dsp.samples import phasors
from crml.dsp.windows import cosine_taper

FILTER_PADDING = 64  # Samples added before filtering by FFT, so that an entry's two ends do not meet.
_FLAT_TO, _STOP_FROM = 0.27, 0.56  # In box widths from the centre.


def fft_offsets(size: int) -> NDArray[np.int64]:
    """Return each FFT bin's signed number.

    >>> fft_offsets(4).tolist(), fft_offsets(5).tolist()
    ([0, 1, -2, -1], [0, 1, 2, -2, -1])
    """
    return (np.arange(size) + size // 2) % size - size // 2


def take_bins(
    spectra: NDArray[np.complex64],
    middles: NDArray[np.int64] | int,
    offsets: NDArray[np.int64],
    *,
    rows: NDArray[np.int64] | int = 0,
) -> NDArray[np.complex64]:
    """Return each band's bins at `offsets` from its middle bin, wrapping round. With `fft_offsets`, that is its FFT.

    For a batch of `spectra`, `rows` gives each band's, and the result has the shape (bands, offsets).

    >>> take_bins(np.arange(8), 7, fft_offsets(4)).tolist()
    [7, 0, 5, 6]
    >>> take_bins(np.arange(16).reshape(2, 8), np.array([1, 0]), np.array([-1, 1]), rows=np.array([0, 1])).tolist()
    [[0, 2], [15, 9]]
    """
    length = spectra.shape[-1]
    return spectra.take((np.asarray(middles)[..., None] + offsets) % length + length * np.asarray(rows)[..., None])


def cut_band(spectrum: NDArray[np.complex64], middle: int, reach: int, size: int) -> NDArray[np.complex64]:
    """Return `size` samples of the bins within `reach` of `middle`, moved to 0 Hz. It inverts an orthonormal FFT.

    >>> spectrum = np.zeros(64, np.complex64)
    >>> spectrum[[21, 40]] = 2
    >>> np.allclose(cut_band(spectrum, middle=20, reach=1, size=4), [1, 1j, -1, -1j])
    True
    """
    bins = np.zeros(size, np.complex64)
    for side, first in ((bins[: reach + 1], middle), (bins[size - reach :], middle - reach)):
        run = spectrum[first % len(spectrum) :][: len(side)]  # Far faster than `take_bins`, but it cannot wrap.
        side[: len(run)] = run
        if len(run) < len(side):
            side[len(run) :] = np.resize(spectrum[: len(side) - len(run)], len(side) - len(run))
    return scipy.fft.ifft(bins, norm="ortho", overwrite_x=True)


def box_filter(distances: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the gains of a filter that nearly matches a linear modulation, at distances in box widths from its centre.

    >>> box_filter(np.array([0.27, 0.415, 0.56])).round(3).tolist()
    [1.0, 0.707, 0.0]
    """
    return cosine_taper((distances - _FLAT_TO) / (_STOP_FROM - _FLAT_TO))


def to_baseband(samples: NDArray[np.complex64], boxes: Boxes) -> NDArray[np.complex64]:
    """Return each box moved exactly to 0 Hz and through `box_filter`, with unit mean power, of shape (boxes, samples).

    >>> two_tones = phasors(0.2 * np.arange(400)) + 5 * phasors(-0.1 * np.arange(400))
    >>> box = Boxes(rows=np.array([0]), centers=np.array([0.2]), widths=np.array([0.1]), scores=np.ones(1))
    >>> np.allclose(to_baseband(two_tones[None], box)[0, 100:300], 1, atol=0.02)
    True
    """
    n_samples = samples.shape[1]
    size = scipy.fft.next_fast_len(n_samples + FILTER_PADDING)
    mixed = samples[boxes.rows] * phasors(-boxes.centers[:, None] * np.arange(n_samples))
    gains = box_filter(np.abs(scipy.fft.fftfreq(size)).astype(np.float32) / boxes.widths[:, None].astype(np.float32))
    alone = scipy.fft.ifft(scipy.fft.fft(mixed, size) * gains, overwrite_x=True)[:, :n_samples]
    return alone / np.sqrt((alone.real**2 + alone.imag**2).mean(axis=1, keepdims=True) + 1e-30)
