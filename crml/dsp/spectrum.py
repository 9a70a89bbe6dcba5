"""Power spectra of stored entries, and the power within bands of them."""

import functools
import math

import numpy as np
import scipy.fft
from numpy.typing import NDArray

_CACHED_SAMPLES = 2**16
WINDOW_REACH_BINS = 4  # Half the main lobe of the Blackman-Harris window. Its sidelobes are 92 dB down.
WINDOW_BINS_PER_LOOK = 2.8  # The mean of this many of its bins varies as much as one bin of a plain FFT.


@functools.cache
def _blackman_harris(n_samples: int) -> NDArray[np.float32]:
    turns = np.arange(n_samples) / n_samples
    window = sum(a * np.cos(2 * np.pi * k * turns) for k, a in enumerate((0.35875, -0.48829, 0.14128, -0.01168)))
    return (window / np.sqrt(np.mean(np.square(window)))).astype(np.float32)


def power_spectra(iq: NDArray[np.float32], *, windowed: bool) -> NDArray[np.float32]:
    """Return spectra of shape (entries, n_samples), from the lowest frequency up, that sum to the mean power."""
    samples = np.empty((len(iq), iq.shape[2]), np.complex64)
    samples.real, samples.imag = iq[:, 0], iq[:, 1]
    if windowed:
        samples *= _blackman_harris(iq.shape[2])
    magnitudes = np.abs(scipy.fft.fft(samples, norm="forward", overwrite_x=True))
    return scipy.fft.fftshift(np.square(magnitudes, out=magnitudes), axes=1)


def frame_spectra(samples: NDArray[np.complex64], size: int, hop: int, looks: int) -> NDArray[np.float32]:
    """Return a spectrogram of shape (cells, size), in which noise has its own power. A cell is the mean of `looks`.

    Frames left over at the end are dropped, unless there are too few for one cell.
    """
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]
    looks, cells = min(looks, len(frames)), []
    step = looks * max(1, _CACHED_SAMPLES // (looks * size))
    for start in range(0, len(frames) // looks * looks, step):
        some = frames[start : min(start + step, len(frames) // looks * looks)] * _blackman_harris(size)
        power = np.square(np.abs(scipy.fft.fft(some, norm="ortho", overwrite_x=True)))
        cells.append(power.reshape(-1, looks, size).mean(axis=1))
    return scipy.fft.fftshift(np.concatenate(cells), axes=1)


def spectrogram(samples: NDArray[np.complex64], size: int, columns: int) -> NDArray[np.float32]:
    """Return the power in `size` rows, from the lowest frequency up, and in `columns` equal stretches of time.

    Row k is centred on `(k + 1/2) / size - 1/2` cycles a sample. Frames are averaged, never skipped, so that no short
    burst is lost. Any leading axes are a batch.
    """
    length, batch = samples.shape[-1], samples.shape[:-1]
    looks = -(-3 * length // (size * columns))
    starts = ((np.arange(looks * columns) + 0.5) * (length / (looks * columns))).astype(np.intp)
    padded = np.pad(samples, [(0, 0)] * len(batch) + [(size // 2, size - size // 2)])
    frames = np.lib.stride_tricks.sliding_window_view(padded, size, axis=-1)
    window = (_blackman_harris(size) * np.exp(1j * np.pi * np.arange(size) * (1 - 1 / size))).astype(np.complex64)
    totals, step = np.zeros((*batch, columns, size), np.float32), max(1, _CACHED_SAMPLES // size // math.prod(batch))
    for first in range(0, len(starts), step):
        some = frames[..., starts[first : first + step], :] * window
        power = np.square(np.abs(scipy.fft.fft(some, norm="ortho", overwrite_x=True)))
        own, firsts = np.unique(np.arange(first, first + power.shape[-2]) // looks, return_index=True)
        totals[..., own[0] : own[-1] + 1, :] += np.add.reduceat(power, firsts, axis=-2) if looks > 1 else power
    return totals.swapaxes(-1, -2) / looks
