"""The noise floor against `snr_db`."""

import numpy as np
from numpy.typing import NDArray

from crml.dataset.measurement import TENTH_OF_A_DB, Measurement, pooled, share_of
from crml.dsp.spectrum import WINDOW_BINS_PER_LOOK, WINDOW_REACH_BINS, power_spectra
from crml.recipes.recipe import Recipe
from crml.scenes.verifying.emissions import Air, Emissions
from crml.scenes.verifying.receiver import Receiver

_BURST_FRAME = 512  # Bursts leave stretches of time free, so their entries are cut into frames.
_AMPLIFIER_WIDENING = 2  # Its third-order products lie within this many times the low-pass's reach.
_FILTER_TAIL = 32  # The channel's and the receiver's filters spread a burst over up to this many more samples.
_WINDOW_LEAK = 1e-8
_SWITCHING_LEAK = 0.05  # In the frames where a burst starts or ends.
_MOST_LEAK = 0.02  # A frame is used if all that leaks into its free bins is under this share of their noise.
_LEAST_GAIN = 0.25  # Bins that the passband turns further down are left out.


def _free_cells(
    emissions: Emissions, shape: tuple[int, int, int], *, bursts: bool
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Return which cells of (entries, frames, bins) no emission reaches, and what leaks into each frame's."""
    n_entries, n_frames, size = shape
    first = np.clip((emissions.start - _FILTER_TAIL) // size, 0, n_frames)
    stop = np.minimum(-(-(emissions.stop + _FILTER_TAIL) // size), n_frames)
    reach = (
        emissions.reach * np.where(emissions.regrowth > 0, _AMPLIFIER_WIDENING, 1) * emissions.width + emissions.doppler
    )
    reach = np.minimum(reach + WINDOW_REACH_BINS / size, 0.5)
    low = (np.ceil((emissions.center - reach) * size).astype(np.int64) + size // 2) % size
    high = low + np.minimum(np.floor(2 * reach * size).astype(np.int64) + 1, size)
    # Each emission marks the corners of its rectangle, which two running sums then fill. Bins wrap round.
    corners = np.zeros((n_entries, n_frames + 1, size + 1), np.int16)
    for bins, sign in ((low, 1), (np.minimum(high, size), -1), (0 * low, 1), (np.maximum(high - size, 0), -1)):
        np.add.at(corners, (emissions.row, first, bins), np.int16(sign))
        np.add.at(corners, (emissions.row, stop, bins), np.int16(-sign))
    taken = np.cumsum(corners[:, :-1, :-1], axis=2, dtype=np.int16)
    free = (np.cumsum(taken, axis=1, dtype=np.int16) if n_frames > 1 else taken) == 0

    peak = emissions.power * emissions.peak_ratio
    share = _WINDOW_LEAK + emissions.far_share + emissions.regrowth / 4 + emissions.linewidth / (np.pi * reach)
    steps, switching = np.zeros((2, n_entries, n_frames + 1))
    np.add.at(steps, (emissions.row, first), peak * share)
    np.add.at(steps, (emissions.row, stop), -peak * share)
    if bursts:  # Each echo has a start and an end of its own.
        delay = emissions.stop - emissions.start - emissions.length
        for edge in (emissions.start, emissions.start + emissions.length - 1):
            splatter = peak * _SWITCHING_LEAK * (emissions.width > 0)
            np.add.at(switching, (emissions.row, np.clip((edge - _FILTER_TAIL) // size, 0, n_frames)), splatter)
            np.add.at(
                switching, (emissions.row, np.minimum((edge + delay + _FILTER_TAIL) // size + 1, n_frames)), -splatter
            )
    return free, np.maximum(np.cumsum(steps + switching, axis=1)[:, :-1], 0)


def measure_noise_floor(recipe: Recipe, iq: NDArray[np.float32], air: Air, receiver: Receiver) -> list[Measurement]:
    """Average the spectrogram's cells that no emission reaches, in frames where little leaks into them."""
    n_entries, _, n_samples = iq.shape
    size = min(_BURST_FRAME, n_samples) if air.has_bursts else n_samples
    n_frames = n_samples // size
    frames = iq[:, :, : n_frames * size].reshape(n_entries, 2, n_frames, size).swapaxes(1, 2).reshape(-1, 2, size)
    cells = power_spectra(frames, windowed=True).reshape(n_entries, n_frames, size)
    free, leak = _free_cells(air.everything, cells.shape, bursts=air.has_bursts)
    if (gains := receiver.passband(np.arange(n_entries)[:, None, None], (np.arange(size) - size // 2) / size)).ndim:
        free &= gains >= _LEAST_GAIN
        cells /= np.maximum(gains, _LEAST_GAIN)

    counts = np.count_nonzero(free, axis=2)
    noise = receiver.noise_power * (1 + receiver.image_gain)
    # A frame's window weighs its middle 4 times as much as the mean. Only the converter comes after the passband.
    converter = 4 * receiver.clipped_energy[:, None] / size + receiver.rounding_power[:, None] * counts / size
    leak += converter / np.maximum(receiver.edge_amplitude[:, None] ** 2, _LEAST_GAIN)
    is_usable = leak < _MOST_LEAK * noise[:, None] * counts / size
    counts = np.sum(counts * is_usable, axis=1)
    sums = np.sum(np.einsum("efb,efb->ef", cells, free) * is_usable, axis=1, dtype=np.float64)
    used = counts > 0
    floors, looks = (sums * size / counts / noise / receiver.gain)[used], counts[used] / WINDOW_BINS_PER_LOOK

    why = "the signals' sidelobes or the converter's errors cover it"
    why += "" if recipe["lowpass"] else " without the low-pass"
    why = why if noise.any() else "the recipe has no noise"
    # The cube root of a mean of exponential values is close to Gaussian.
    excess = np.cbrt(floors) - 1 + 1 / (9 * looks)
    sigmas = ((excess - np.clip(excess, -0.001, _MOST_LEAK / 3)) * 3 * np.sqrt(looks))[looks >= 8]
    scatter = float(np.sum(sigmas**2)), len(sigmas), 8.0 * len(sigmas) + 40  # A few squares have a long tail.
    few = "too few bins lie between the signals" if used.any() else why
    return [
        pooled("noise floor against snr_db", floors, *TENTH_OF_A_DB, 1 / looks, looks, unit="dB", ruled_out=why),
        share_of("entries whose own noise floor suits their snr_db", np.abs(sigmas) < 8, few),
        Measurement("scatter of those floors, against that of noise", *scatter, low=0, high=1.6, ruled_out=few),
    ]
