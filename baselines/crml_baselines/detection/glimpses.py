"""Hints of where a closer look may find a narrow signal. A hint is a find that has no class."""

import dataclasses

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy import special

from crml.dsp.samples import power_of
from crml.dsp.spectrum import frame_spectra
from crml_baselines.detection.block import Block
from crml_baselines.detection.finds import Find, joined

TRUSTED = 0.85  # A box with this score needs no second opinion.
LEAST_WINDOWS = 1.4
_LEAST_LINE = 22  # Over the noise in one bin, which reaches that once in 3 billion.
_FRAME = 256
_GROUP, _AROUND = 16, 4


def hint(start: float, stop: float, center: float, width: float, window: float) -> Find:
    return Find(start, stop, center, width, 1, np.zeros(0), window)


def lines(samples: NDArray[np.complex64], size: int, center: float, zoom: float, found: list[Find]) -> list[Find]:
    """Return where a view's windows hold a line that is in no trusted box. The model can overlook a few bins' width."""
    if len(samples) < size:
        return []
    power = frame_spectra(samples, size, size, 1).reshape(-1, size // _GROUP, _GROUP)
    peaks, means = power.max(axis=2), power.mean(axis=2)
    around = np.minimum(np.roll(means, _AROUND, axis=1), np.roll(means, -_AROUND, axis=1))
    is_line = peaks > _LEAST_LINE * np.maximum(around, 1)
    is_line[:, [0, -1]] &= zoom == 1
    width, window = _GROUP / size / zoom, size * zoom
    for find in (find for find in found if find.score >= TRUSTED):
        low, high = (
            int((find.center + side * 0.8 * find.width - center) / width + is_line.shape[1] / 2) for side in (-1, 1)
        )
        is_line[int(find.start // window) : int(find.stop // window) + 1, max(low - 1, 0) : max(high + 2, 0)] = False
    edges = np.diff(is_line.T, axis=1, prepend=False, append=False)
    groups, times = (part.reshape(-1, 2).tolist() for part in np.nonzero(edges))
    return [
        hint(start * window, stop * window, center + (group + 0.5) * width - 0.5 / zoom, width, window)
        for (group, _), (start, stop) in zip(groups, times, strict=True)
    ]


def lasting(hints: list[Find]) -> list[Find]:
    """Return the hints that, with their neighbours in a band, last long enough for a closer look to show more."""
    bare = (hint(find.start, find.stop, find.center, find.seen_width, find.window) for find in hints)
    chains = joined(bare, lambda earlier, later: later.stop > earlier.stop, 2 * hints[0].window) if hints else []
    return [find for find in chains if find.length > LEAST_WINDOWS * find.window]


def core(block: Block, find: Find, limit: float) -> Find | None:
    """A box may lie round a narrow signal and its harmonics. Return its strongest part, if that is narrow."""
    cut = block.baseband(find.center, find.width, find.start, min(find.stop, find.start + 8 * find.window), 1)
    power = scipy.fft.fftshift(power_of(scipy.fft.fft(cut.samples, norm="ortho")))
    running = np.maximum.accumulate(np.cumsum(power - cut.noise, dtype=np.float64))
    places = np.searchsorted(running, running[-1] * np.array([0.1, 0.9])) / len(power)
    low, high = (cut.center + (places - 0.5) * cut.rate).tolist()
    is_narrow = high - low < min(limit, 0.4 * find.width)
    return dataclasses.replace(find, center=(low + high) / 2, width=high - low) if is_narrow else None


def _sums(cells: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
    """Sum each four neighbours, at steps of two."""
    pairs = cells.take(range(0, cells.shape[axis], 2), axis) + cells.take(range(1, cells.shape[axis], 2), axis)
    return pairs + np.roll(pairs, 1, axis)


def survey(block: Block, size: int) -> tuple[list[int], list[int]]:
    """Return the windows that hold more than noise; and those at half the scale in which the band is nearly full.

    Power is summed over patches of many shapes. The limits pass one window of noise in twenty, which is far below what
    the model needs to be sure of a signal.
    """
    whole = block.length // size
    active, crowded = [np.arange(whole, -(-block.length // size))], [np.zeros(0, int)]
    for first in range(0, whole, 8):
        frames = block.samples[first * size : min(first + 8, whole) * size].reshape(-1, size // _FRAME, _FRAME)
        cells = power_of(scipy.fft.fft(frames, norm="ortho"))
        bands = cells.reshape(len(cells), 2, -1, 2, 16, _FRAME // 16).mean(axis=(3, 5))
        crowded += [2 * first + np.flatnonzero(((bands > 2).sum(axis=3) >= 11).sum(axis=2) > 1)]
        stretches = cells.reshape(len(cells), -1, 4, _FRAME).sum(axis=2)
        is_active = np.zeros(len(cells), bool)
        for frames_in, patches in (
            (4, stretches),
            (16, _sums(stretches, 1)),
            (size // _FRAME, cells.sum(axis=1, keepdims=True)),
        ):
            for bins_in in (1, 4, 16, 64):
                looks = frames_in * bins_in
                is_active |= patches.max(axis=(1, 2)) > special.gammainccinv(looks, 0.004 / patches[0].size)
                patches = patches.reshape(*patches.shape[:2], -1, 4).sum(axis=3) if bins_in < 64 else patches
        active += [first + np.flatnonzero(is_active)]
    return np.sort(np.concatenate(active)).tolist(), np.concatenate(crowded).tolist()
