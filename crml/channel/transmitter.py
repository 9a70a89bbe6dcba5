"""What a transmitter does to a signal: it switches it on and off, compresses it, and jitters its phase."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.compute.buffers import empty_floats
from crml.compute.elementary import multiply, phasor
from crml.compute.jit import inline, kernel
from crml.compute.lanes import WIDTH, load, sqrt, store
from crml.compute.table import Table
from crml.randomness.philox import fill_gaussian
from crml.randomness.stream import Stream

_RAMP_CYCLES = 1.5  # A burst rises over this many cycles of its width,
_LONGEST_RAMP = 0.06  # or this share of its length if that is less.


@dataclass(frozen=True)
class Transmissions(Table):
    """Times are positions among each signal's samples, and frequencies are in cycles a sample."""

    id: NDArray[np.int64]  # These two key its phase noise.
    number: NDArray[np.int64]
    start: NDArray[np.int64]  # Of the whole burst, which may begin before the samples do and end after them.
    length: NDArray[np.int64]
    wanted: NDArray[np.int64]  # The number of samples.
    is_steady: NDArray[np.bool_]
    has_own_edges: NDArray[np.bool_]
    width: NDArray[np.float64]
    backoff_db: NDArray[np.float64]
    linewidth: NDArray[np.float64]


@inline
def _gate(signal: NDArray, start: int, length: int, ramp: float, wanted: int) -> None:
    """Clear the samples outside the burst, and give it raised-cosine ends."""
    stop, steps = start + length, int(ramp + 0.5)
    for plane in range(2):
        signal[plane, : min(max(start, 0), wanted)] = 0
        signal[plane, min(stop, wanted) : wanted] = 0
    for first, last, edge in ((start, start + steps, start), (stop - steps, stop, stop)):
        for n in range(max(first, 0), min(last, wanted)):
            gain = math.sin(math.pi / 2 * (n + 0.5 - edge) / ramp) ** 2
            signal[0, n] *= gain
            signal[1, n] *= gain


@inline
def _compress(signal: NDArray, saturation: float, wanted: int) -> None:
    """Rapp's amplifier with a smoothness of 2: `x / (1 + (|x|^2 / saturation)^2)^(1/4)`."""
    for n in range(0, wanted, WIDTH):
        real, imag = load(signal, (0, n)), load(signal, (1, n))
        drive = (real * real + imag * imag) * (1 / saturation)
        gain = 1 / sqrt(sqrt(drive * drive + 1))
        store(signal, (0, n), real * gain)
        store(signal, (1, n), imag * gain)


@inline
def _jitter(signal: NDArray, steps: NDArray, wanted: int) -> None:
    """Turn the signal by the running sum of the steps, in turns."""
    for n in range(np.uint64(0), np.uint64(wanted), np.uint64(WIDTH)):  # Short sums from 0 do not wait for each other.
        within = np.float32(0)
        for k in range(np.uint64(WIDTH)):
            within += steps[n + k]
            steps[n + k] = within
    turns = 0.0
    for n in range(0, wanted, WIDTH):
        cosine, sine = phasor(load(steps, n) + (turns - np.rint(turns)))
        real, imag = multiply(load(signal, (0, n)), load(signal, (1, n)), cosine, sine)
        store(signal, (0, n), real)
        store(signal, (1, n), imag)
        turns += steps[n + WIDTH - 1]


@kernel
def _transmit(key: int, integers: tuple, reals: tuple, steps: NDArray, baseband: NDArray) -> None:
    (ids, numbers, starts, lengths, wanted), (ramps, saturations, deviations) = integers, reals
    for s in range(len(ids)):
        if ramps[s] >= 0:
            _gate(baseband[s], starts[s], lengths[s], ramps[s], wanted[s])
        if saturations[s] < math.inf:
            _compress(baseband[s], saturations[s], wanted[s])
        if deviations[s] > 0:
            half = wanted[s] // 2
            fill_gaussian(key, ids[s], numbers[s], deviations[s] * math.sqrt(2), steps[:half], steps[half : 2 * half])
            _jitter(baseband[s], steps, wanted[s])


def transmit(stream: Stream, sent: Transmissions, baseband: NDArray[np.float32]) -> None:
    """Change `baseband`, of shape (signals, 2, samples), in place.

    Here a carrier is on from sample 10 to 60, and drives its amplifier to saturation, which costs 1.5 dB.

    >>> fields = {"id": 0, "number": 0, "start": 10, "length": 50, "wanted": 64, "is_steady": False}
    >>> fields |= {"has_own_edges": False, "width": 0.1, "backoff_db": 0.0, "linewidth": 0.0}
    >>> baseband = np.zeros((1, 2, 80), np.float32) + np.float32([[1], [0]])
    >>> transmit(Stream(0, "a"), Transmissions(**{name: np.array([x]) for name, x in fields.items()}), baseband)
    >>> baseband[0, 0, [9, 10, 11, 30, 59, 60]].round(2)
    array([0.  , 0.07, 0.49, 0.84, 0.07, 0.  ], dtype=float32)
    """
    ramps = np.where(sent.has_own_edges, 0, np.minimum(_RAMP_CYCLES / sent.width, _LONGEST_RAMP * sent.length))
    # A Wiener phase whose steps have a variance of 2 pi linewidth, in radians, gives a Lorentzian line that wide.
    deviations = np.sqrt(sent.linewidth / (2 * np.pi))
    integers = sent.id, sent.number, sent.start, sent.length, sent.wanted
    reals = np.where(sent.is_steady, np.nan, ramps), 10 ** (sent.backoff_db / 10), deviations
    _transmit(stream.key("phase noise"), integers, reals, empty_floats(baseband.shape[2]), baseband)
