"""What a receiver does along time: a gain that changes, clicks, and the silence that a recorder pads with."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_RUN = 128
_CLICK_CYCLES = 4  # Of the passband's width, in each cell.


def padding(samples: NDArray) -> NDArray[np.bool_] | None:
    """Mark the silence. Where that is most of the recording, it is the recording's noise.

    >>> samples = np.r_[np.arange(1024), np.zeros(256)]
    >>> int(np.flatnonzero(padding(samples))[0])  # With a margin of one run.
    896
    """
    runs = samples[: len(samples) // _RUN * _RUN].reshape(-1, _RUN)
    is_silent = (runs[:, ::16] == runs[:, :1]).all(axis=1)
    is_silent[is_silent] = (runs[is_silent] == runs[is_silent, :1]).all(axis=1)
    if not 0 < is_silent.mean() < 0.5:
        return None
    return np.pad(ndimage.binary_dilation(is_silent).repeat(_RUN), (0, len(samples) % _RUN), "edge")


def passband(cells: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Return the bins of a spectrogram that are within 15 dB of its broad top, and their usual power.

    >>> passband(np.float32([[0.01, 1, 1, 2, 1, 0.01, 0.01]]))[0].tolist()
    [1, 2, 3, 4]
    """
    usual = np.median(cells[:: len(cells) // 128 + 1], axis=0)
    passed = np.flatnonzero(usual > 0.03 * np.quantile(ndimage.grey_opening(usual, max(len(usual) // 64, 3)), 0.98))
    return passed, usual[passed]


def changing_gain(cells: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.bool_]] | None:
    """Return the power gain in each cell of a spectrogram, if the noise shows that it changes; and where it is sure.

    A cell with the usual shape across the passband holds no burst, and tells the gain. In any other, the weakest bins
    bound it.

    >>> cells = np.float32([1] * 6 + [4] * 4)[:, None].repeat(32, axis=1)
    >>> changing_gain(cells)[0][[0, -1]].tolist(), changing_gain(np.ones_like(cells))
    ([1.0, 4.0], None)
    """
    passed, usual = passband(cells)
    if len(cells) < 8 or len(passed) < 24:
        return None
    step = len(passed) // 400 + 1
    lows, highs = np.quantile(cells[:, passed[::step]] / usual[::step], [0.08, 0.92], axis=1)
    plain = lows[is_plain := highs < 3.6 * lows]
    if len(plain) < 6 or np.quantile(plain, 0.93) < 2 * np.quantile(plain, 0.02):
        return None
    own = lows.clip(plain.min() / 30, plain.max()) / np.median(plain)
    # At a step, too little noise is harmless and too much is a box.
    gains = np.where(is_plain, ndimage.maximum_filter1d(own, 3), own)
    is_sure = is_plain & (gains < 1.3 * own)
    return gains, is_sure if is_sure.sum() >= 4 else is_plain


def silence_clicks(samples: NDArray[np.complex64], width: float) -> bool:
    """Silence, in place, what starts at once, is far louder than its surroundings, and is far shorter than any burst.

    `width` is the passband's, in cycles a sample. Return whether there was any.

    >>> samples = np.ones(400, np.complex64)
    >>> samples[200] = 50
    >>> silence_clicks(samples, width=1), float(np.abs(samples).max())
    (True, 1.0)
    """
    size = round(_CLICK_CYCLES / max(width, 0.01))
    cells = samples[: len(samples) // size * size].reshape(-1, size)
    levels = np.einsum("ij,ij->i", cells.view(np.float32), cells.view(np.float32))
    onsets = 2 + np.flatnonzero(levels[2:] > 4 * levels[:-2])
    sides = ndimage.uniform_filter1d(levels, 16)
    clicks = onsets[levels[onsets] > 6 * np.maximum(*(sides.take(onsets + shift, mode="clip") for shift in (-10, 12)))]
    for shift in range(-1, 4):
        cells[np.minimum(clicks + shift, len(cells) - 1)] = 0
    return bool(len(clicks))
