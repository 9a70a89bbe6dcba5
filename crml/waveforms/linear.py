"""Linear modulations: random symbols from a constellation, each carried by a root-raised cosine."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crml.compute.buffers import empty_floats
from crml.compute.lanes import WIDTH
from crml.recipes.values import Distribution
from crml.waveforms.pulse import TERMS, Pulses
from crml.waveforms.shaping import SYMBOL_ROOM, shape_pulses

_UNUSED = np.array([1, -1])  # It keeps the number of a waveform that is no constellation.


class LinearModulator:
    def __init__(self, points: Sequence[NDArray | None], rolloff: Distribution, *, span: int, lowpass: bool) -> None:
        self._pulses = Pulses(rolloff, span=span, lowpass=lowpass)
        constellations = [_UNUSED if own is None else own for own in points]
        pairs = np.concatenate(constellations).astype(np.complex64).view(np.float32).reshape(-1, 2)
        is_real = np.array([np.abs(own.imag).max() < 1e-12 for own in constellations])  # Those take half the work.
        self._tables = (
            pairs,
            np.cumsum([0, *map(len, constellations)]),
            is_real,
            self._pulses.polynomials,
            self._pulses.span,
        )
        self._widths = np.array([self._pulses.bandwidths_beside(abs(own.mean()) ** 2) for own in constellations])

    def width(self, waveform: NDArray[np.int64], rolloff: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the 99 % bandwidth in symbol rates. It is less where the points' mean leaves a carrier, as in ASK.

        >>> from crml.recipes.values import Choice
        >>> both = LinearModulator([np.array([1, -1]), np.array([0, 2**0.5])], Choice((0.35,)), span=16, lowpass=True)
        >>> both.width(np.array([0, 1]), np.array([0.35, 0.35])).round(2)
        array([1.17, 1.12])
        """
        if (last := self._widths.shape[1] - 1) == 0:
            return self._widths[:, 0][waveform]
        below, share = np.divmod(self._pulses.position(np.nan_to_num(rolloff)), 1)
        low, high = (self._widths[waveform, np.minimum(below + k, last).astype(int)] for k in (0, 1))
        return np.round(low + share * (high - low), 6)

    def write(
        self,
        key: int,
        chosen: NDArray[np.int64],
        lengths: NDArray[np.int64],
        ids: NDArray[np.int64],
        numbers: NDArray[np.int64],
        waveform: NDArray[np.int64],
        rates: NDArray[np.float64],
        first_times: NDArray[np.float64],
        rolloff: NDArray[np.float64],
        out: NDArray[np.float32],
    ) -> None:
        """Write the chosen signals. Times are in symbols, and `rates` in symbols a sample."""
        scratch = (
            np.empty(SYMBOL_ROOM, np.uint32),
            np.zeros((2, SYMBOL_ROOM), np.float32),
            np.empty_like(self._pulses.polynomials[0]),
            empty_floats(2 * TERMS * WIDTH),
        )
        positions = self._pulses.position(rolloff)
        shape_pulses(
            key, chosen, lengths, ids, numbers, waveform, rates, first_times, positions, self._tables, scratch, out
        )
