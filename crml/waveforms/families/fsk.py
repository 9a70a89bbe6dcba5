"""Continuous-phase FSK and MSK, with and without a Gaussian filter."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key, Number
from crml.waveforms.pulse import gaussian_step
from crml.waveforms.waveform import Design, Random, Waveform

FSK_LEVELS = (2, 4, 8, 16)
LOWPASSED_BT = 0.5  # A wider Gaussian filter than this would be hidden by the low-pass, so it skips that.
FSK_INDEX = Key(
    "fsk_index", "signal", [0.75, 1, 1.25, 1.5], Number(0.2, 24), "The tones' spacing in FSK and GFSK, in symbol rates."
)
GAUSSIAN_BT = Key(
    "gaussian_bt",
    "signal",
    [0.3, 0.5],
    Number(0.25, 1),
    "The Gaussian filter's 3 dB bandwidth in GFSK and GMSK, in symbol rates.",
)


def fsk(levels: int, fsk_index: float = 0.5, gaussian_bt: float = math.inf) -> Design:
    """Continuous-phase FSK, whose tones are `fsk_index` symbol rates apart.

    >>> fsk(2).symbol, fsk(4, fsk_index=1).symbol
    (6, 12)
    """
    from crml.waveforms.phasors import phasors

    reach = 1 if gaussian_bt == math.inf else 5
    period = math.ceil(2.2 * fsk_index * (levels - 1) + (4.6 if reach == 1 else 2.2))  # Sharp hops have wider skirts.
    times = np.arange(reach)[::-1, None] + np.arange(period) / period - reach / 2
    # A symbol's interval is a row: the phase that older symbols left, then the symbols still in the filter.
    shapes = np.vstack([np.ones(period), gaussian_step(times, gaussian_bt)]).astype(np.float32)

    def make(count: int, random: Random) -> NDArray[np.float32]:
        symbols = -(-count // period)
        steps = (random.integers(levels, symbols + reach) - (levels - 1) / 2) * fsk_index
        rows = np.empty((reach + 1, symbols), np.float32)
        left = np.cumsum(steps[:symbols])
        rows[0] = left - np.rint(left)
        for k in range(1, reach + 1):
            rows[k] = steps[k : k + symbols]
        return phasors(rows.T @ shapes)

    return Design(make, period, follows_symbol_rate=True, skips_lowpass=LOWPASSED_BT < gaussian_bt < math.inf)


_KEYS = {"FSK": (FSK_INDEX,), "GFSK": (FSK_INDEX, GAUSSIAN_BT), "MSK": (), "GMSK": (GAUSSIAN_BT,)}
_ALIASES = {"2GMSK": ("GMSK",)}  # RadioML's name.
WAVEFORMS = [
    Waveform(name := f"{levels}{kind}", "FSK", functools.partial(fsk, levels), keys, aliases=_ALIASES.get(name, ()))
    for kind, keys in _KEYS.items()
    for levels in FSK_LEVELS
]
