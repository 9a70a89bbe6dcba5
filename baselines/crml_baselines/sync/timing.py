"""From a box and its clock to its symbols: the matched filter's samples.

Each box is cut out of the entry's FFT. Frequencies are in bins of that FFT, and times in fractions of its length.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.compute.jit import kernel
from crml.compute.lanes import WIDTH
from crml.dsp.bands import fft_offsets
from crml.dsp.symbol_clock import USUAL_EXCESS, Bands, Clock
from crml.dsp.windows import cosine_taper

_MIN_OVERSAMPLING = 2.8  # Samples for each cycle of the box's width, so over 3 for each symbol.


class Symbols(NamedTuple):
    """Row b holds `counts[b]` values from index WIDTH on, of unit mean power, with zeros on both sides."""

    values: NDArray[np.float32]  # (boxes, 4, padded): I, Q, and their slopes for each symbol of time.
    counts: NDArray[np.int64]
    noise: NDArray[np.float32]  # The share of that power which is noise, by the spectrum's floor.


def fft_sizes(widths: NDArray[np.float32]) -> NDArray[np.int64]:
    return 2 ** np.ceil(np.log2(np.maximum(_MIN_OVERSAMPLING * widths, 64))).astype(np.int64)


@kernel
def _interpolate(samples: NDArray, firsts: NDArray, steps: NDArray, counts: NDArray, out: NDArray) -> None:
    """Lagrange's cubic through four samples, and its slope. Each row is periodic, and of a power of 2 in length."""
    last = samples.shape[1] - 1
    for b in range(len(samples)):
        for k in range(counts[b]):
            time = firsts[b] + k * steps[b]
            at = int(time)
            u = time - at
            before, here = samples[b, (at - 1) & last], samples[b, at & last]
            after, beyond = samples[b, (at + 1) & last], samples[b, (at + 2) & last]
            third, second = (beyond - before) * (1 / 6) + (here - after) * 0.5, (before + after) * 0.5 - here
            first = after - here - second - third
            value, slope = here + u * (first + u * (second + u * third)), first + u * (2 * second + 3 * u * third)
            out[b, 0, WIDTH + k], out[b, 1, WIDTH + k] = value.real, value.imag
            out[b, 2, WIDTH + k], out[b, 3, WIDTH + k] = slope.real * steps[b], slope.imag * steps[b]


def sample_symbols(bands: Bands, clock: Clock, floors: NDArray[np.float32], filled: float) -> Symbols:
    """Filter with a root-raised cosine whose roll-off suits the box's width, and sample at the symbols' instants.

    >>> spectrum = np.zeros((1, 256), np.complex64)
    >>> spectrum[0, [10, -10]] = 1  # Alternating symbols, at a rate of 20 bins.
    >>> bands = Bands(spectrum, np.array([0]), middles=np.array([0]), widths=np.float32([24]), size=128)
    >>> symbols = sample_symbols(bands, Clock(np.array([20.0]), np.zeros(1), np.ones(1)), np.zeros(1), filled=1)
    >>> symbols.counts.tolist(), symbols.values[0, 0, WIDTH : WIDTH + 4].round(1).tolist()
    ([20], [1.0, -1.0, 1.0, -1.0])
    """
    offsets = fft_offsets(bands.size)
    rates = clock.rates.astype(np.float32)[:, None]
    rolloffs = np.clip(0.35 + 1.3 * (bands.widths[:, None] / rates - USUAL_EXCESS), 0.25, 0.5)
    gains = cosine_taper((np.abs(offsets).astype(np.float32) / rates - 0.5) / rolloffs + 0.5)
    filtered = scipy.fft.ifft(bands.bins(offsets) * gains, norm="forward", overwrite_x=True)
    counts = np.clip(np.ceil(clock.rates * filled - clock.phases), 0, bands.size // 2).astype(np.int64)
    values, steps = np.zeros((len(counts), 4, bands.size // 2 + 2 * WIDTH), np.float32), bands.size / clock.rates
    _interpolate(filtered, clock.phases * steps, steps, counts, values)
    powers = np.einsum("bik,bik->b", values[:, :2], values[:, :2]) / np.maximum(counts, 1) + 1e-30
    values /= np.sqrt(powers).astype(np.float32)[:, None, None]
    return Symbols(values, counts, np.minimum(floors * clock.rates / filled / powers, 1).astype(np.float32))
