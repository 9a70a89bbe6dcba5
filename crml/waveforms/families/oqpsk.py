"""Offset QPSK."""

import numpy as np
from numpy.typing import NDArray

from crml.waveforms.families.constellations import ROLLOFF
from crml.waveforms.pulse import root_raised_cosine
from crml.waveforms.waveform import Design, Random, Waveform


def oqpsk(rolloff: float) -> Design:
    """QPSK whose Q is half a symbol late, under a root-raised cosine of 12 symbols.

    >>> oqpsk(0.35).symbol
    4
    """
    pulse = root_raised_cosine(np.arange(-24, 25) / 4, rolloff).astype(np.float32)

    def make(count: int, random: Random) -> NDArray[np.float32]:
        impulses = np.zeros((2, 4 * (count // 4 + 14)), np.float32)
        impulses[0, ::4], impulses[1, 2::4] = (2 * random.integers(2, impulses.shape[1] // 4) - 1 for _ in range(2))
        return np.stack([np.convolve(plane, pulse, "valid") for plane in impulses])

    return Design(make, 4, follows_symbol_rate=True)


WAVEFORMS = [Waveform("OQPSK", "PSK", oqpsk, (ROLLOFF,))]
