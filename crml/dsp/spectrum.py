"""Spectra and spectrograms."""

import math

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from crml.dsp.samples import as_complex, power_of
from crml.dsp.windows import blackman_harris, centring, tukey_window

_CACHED_SAMPLES = 2**16
WINDOW_REACH_BINS = 4  # Half the main lobe of the Blackman-Harris window. Its sidelobes are 92 dB down.
WINDOW_BINS_PER_LOOK = 2.8  # The mean of this many of its bins varies as much as one bin of a plain FFT.


def frame_power(frames: NDArray[np.complex64], window: NDArray, norm: str = "ortho") -> NDArray[np.float32]:
    """Return the power in each FFT bin of windowed frames, of shape (..., size). `norm` is that of SciPy's FFT.

    >>> frame_power(np.ones(4, np.complex64), np.ones(4, np.float32)).tolist()
    [4.0, 0.0, 0.0, 0.0]
    """
    return power_of(scipy.fft.fft(frames * window, norm=norm, overwrite_x=True))


def power_spectra(iq: NDArray[np.float32], *, windowed: bool) -> NDArray[np.float32]:
    """Return spectra of shape (entries, n_samples), from the lowest frequency up, that sum to the mean power.

    >>> power_spectra(np.float32([[[3, 0, -3, 0], [0, 3, 0, -3]]]), windowed=False).tolist()
    [[0.0, 0.0, 0.0, 9.0]]
    """
    samples = as_complex(iq)
    if windowed:
        samples *= blackman_harris(iq.shape[2])
    return scipy.fft.fftshift(power_of(scipy.fft.fft(samples, norm="forward", overwrite_x=True)), axes=1)


def tapered_fft(samples: NDArray[np.complex64], tapered: float) -> NDArray[np.complex64]:
    """Return each row's FFT under a Tukey window. Bin k is at `k / samples - 1/2`, for odd lengths too.

    >>> int(np.abs(tapered_fft(np.ones((1, 8), np.complex64), 0.2)).argmax())
    4
    """
    n_samples = samples.shape[1]
    signs = 1 - 2 * (np.arange(n_samples, dtype=np.float32) % 2)
    return scipy.fft.fft(samples * (tukey_window(n_samples, tapered) * signs), overwrite_x=True)


def relative_power(bins: NDArray[np.complex64]) -> NDArray[np.float32]:
    """Return each bin's power over its row's mean.

    >>> relative_power(np.complex64([[0, 5j]])).tolist()
    [[0.0, 2.0]]
    """
    power = bins.real**2 + bins.imag**2
    return power / (power.mean(axis=-1, keepdims=True) + 1e-30)


def frame_spectra(samples: NDArray[np.complex64], size: int, hop: int, looks: int) -> NDArray[np.float32]:
    """Return a spectrogram of shape (cells, size), in which noise has its own power. A cell is the mean of `looks`.

    Frames left over at the end are dropped, unless there are too few for one cell.

    >>> frame_spectra(np.ones(100, np.complex64), size=16, hop=8, looks=5).argmax(axis=1).tolist()
    [8, 8]
    """
    frames = sliding_window_view(samples, size)[::hop]
    looks, cells = min(looks, len(frames)), []
    step, used = looks * max(1, _CACHED_SAMPLES // (looks * size)), len(frames) // looks * looks
    for start in range(0, used, step):
        power = frame_power(frames[start : min(start + step, used)], blackman_harris(size))
        cells.append(power.reshape(-1, looks, size).mean(axis=1))
    return scipy.fft.fftshift(np.concatenate(cells), axes=1)


def spectrogram(samples: NDArray[np.complex64], size: int, columns: int) -> NDArray[np.float32]:
    """Return the power in `size` rows, from the lowest frequency up, and in `columns` equal stretches of time.

    Row k is centred on `(k + 1/2) / size - 1/2` cycles a sample. Frames are averaged, never skipped, so that no short
    burst is lost. Any leading axes are a batch.

    >>> hopping = np.exp(2j * np.pi * np.repeat([-7.5 / 16, 0.5 / 16], 256) * np.arange(512))
    >>> spectrogram(hopping, size=16, columns=2).argmax(axis=0).tolist()
    [0, 8]
    """
    length, batch = samples.shape[-1], samples.shape[:-1]
    looks = -(-3 * length // (size * columns))
    starts = ((np.arange(looks * columns) + 0.5) * (length / (looks * columns))).astype(np.intp)
    padded = np.pad(samples, [(0, 0)] * len(batch) + [(size // 2, size - size // 2)])
    frames, window = sliding_window_view(padded, size, axis=-1), centring(blackman_harris(size)).astype(np.complex64)
    totals, step = np.zeros((*batch, columns, size), np.float32), max(1, _CACHED_SAMPLES // size // math.prod(batch))
    for first in range(0, len(starts), step):
        power = frame_power(frames[..., starts[first : first + step], :], window)
        own, firsts = np.unique(np.arange(first, first + power.shape[-2]) // looks, return_index=True)
        totals[..., own[0] : own[-1] + 1, :] += np.add.reduceat(power, firsts, axis=-2) if looks > 1 else power
    return totals.swapaxes(-1, -2) / looks
