"""Chirp spread spectrum."""

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key, Number
from crml.waveforms.waveform import Design, Random, Waveform

SPREADING_FACTOR = Key(
    "spreading_factor", "signal", [4, 5, 6], Number(3, 12, whole=True), "A CSS symbol has 2 to this power of chips."
)


def chirp_spread(spreading_factor: float) -> Design:
    """LoRa's modulation: each symbol is an upward sweep that starts at one of its chips and wraps round.

    >>> chirp_spread(7).symbol  # It has 3 steps for each chip.
    384
    """
    chips = 2 ** int(spreading_factor)
    times = np.arange(3 * chips) / 3
    sweep = np.exp(1j * np.pi * times * (times / chips - 1)).astype(np.complex64)
    shifted = np.lib.stride_tricks.sliding_window_view(np.tile(sweep, 2), 3 * chips)

    def make(count: int, random: Random) -> NDArray[np.complex64]:
        starts = 3 * random.integers(chips, -(-count // (3 * chips)))
        return (shifted[starts] * sweep[starts, None].conj()).ravel()  # Every symbol starts and ends at phase 0.

    return Design(make, 3 * chips, min_steps=3 * chips)


WAVEFORMS = [Waveform("CSS", "CSS", chirp_spread, (SPREADING_FACTOR,))]
