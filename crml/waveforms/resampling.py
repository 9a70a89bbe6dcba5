"""From a design's own samples to an entry's: centred, scaled, low-passed and at the entry's rate."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.compute.elementary import multiply, phasor
from crml.compute.jit import inline, kernel
from crml.compute.lanes import WIDTH, load, padded, ramp, spread, store
from crml.waveforms.pulse import TERMS
from crml.waveforms.shaping import shape_intervals
from crml.waveforms.waveform import Burst, Design

_STRETCH = 1024
_HISTORY = 64  # Samples that a steady signal has run for. Up to this, another channel's delays leave its symbols alone.


@inline
def _gather(real: NDArray, imag: NDArray, first: int, middle: float, planes: NDArray) -> None:
    """Fill `planes` with the samples from `first` on, as far as there are any, turned down by `middle`."""
    low, high = min(max(-first, 0), planes.shape[1]), min(max(len(real) - first, 0), planes.shape[1])
    if low or high < planes.shape[1]:
        for k in range(planes.shape[1]):
            planes[0, k] = planes[1, k] = 0
    for k in range(np.uint64(low), np.uint64(high)):
        planes[0, k], planes[1, k] = real[np.uint64(first + np.int64(k))], imag[np.uint64(first + np.int64(k))]
    for k in range(0, planes.shape[1] if middle else 0, WIDTH):
        cosine, sine = phasor((ramp(np.float64) + (first + k)) * -middle)
        x, y = multiply(load(planes, (0, k)), load(planes, (1, k)), cosine, sine)
        store(planes, (0, k), x)
        store(planes, (1, k), y)


@inline
def _filter(planes: NDArray, taps: NDArray, count: int) -> None:
    """Filter in place. Output k is centred on input `k + len(taps) - 1`."""
    reach = len(taps) - 1
    for k in range(0, count, 2 * WIDTH):
        a = b = c = d = spread(0, np.float32)
        for m in range(reach + 1):
            tap, early, late = taps[m] if m else taps[0] / 2, k + reach - m, k + reach + m
            a += (load(planes, (0, early)) + load(planes, (0, late))) * tap
            b += (load(planes, (1, early)) + load(planes, (1, late))) * tap
            c += (load(planes, (0, early + WIDTH)) + load(planes, (0, late + WIDTH))) * tap
            d += (load(planes, (1, early + WIDTH)) + load(planes, (1, late + WIDTH))) * tap
        store(planes, (0, k), a)
        store(planes, (1, k), b)
        store(planes, (0, k + WIDTH), c)
        store(planes, (1, k + WIDTH), d)


@kernel
def _resample(
    samples: tuple,
    middle: float,
    filters: tuple,
    first_time: float,
    rate: float,
    length: int,
    scratch: tuple,
    out: NDArray,
) -> None:
    """Write the low-passed samples at the times `first_time + n rate`, a stretch that stays in the cache at a time."""
    (real, imag), (taps, interpolator), (planes, polynomials) = samples, filters, scratch
    span, start = 2 * len(interpolator), 0
    newest = math.floor(first_time + span / 2)
    time = first_time + span / 2 - newest
    intervals = int(time + length * rate) + 1
    for first in range(0, intervals, _STRETCH):
        count = min(_STRETCH, intervals - first)
        _gather(real, imag, newest + first - span + 1 - (len(taps) - 1), middle, planes)
        _filter(planes, taps, count + span + WIDTH)
        start = shape_intervals(
            planes, False, first, count, span, interpolator, time, rate, start, length, polynomials, out
        )


@dataclass(frozen=True)
class Resampler:
    middle: float  # Of the design's band, in cycles a step.
    taps: NDArray[np.float32]  # Of the low-pass, from the middle one out, scaled to give unit power.
    interpolator: NDArray[np.float32]

    @property
    def reach(self) -> int:
        return len(self.taps) + len(self.interpolator)

    def write(self, made: NDArray[Any], origin: float, burst: Burst, out: NDArray[np.float32]) -> None:
        """`made` is complex, or I and Q, with zeros around it. Its step `origin` falls at the burst's time 0.

        >>> from crml.waveforms.pulse import sampled_lowpass
        >>> burst, out = Burst(None, 0.5, 0, 64, 0, 0, 64, None), np.empty((2, 80), np.float32)
        >>> Resampler(0, *sampled_lowpass(0.5)).write(np.arange(200, dtype=np.complex64) / 100, 100, burst, out)
        >>> out[0, :3].round(3)  # A ramp, read at every half step from step 100.
        array([1.   , 1.005, 1.01 ], dtype=float32)
        """
        planes = (made[0], made[1]) if made.ndim == 2 else (made.real, made.imag)
        scratch = (
            np.empty((2, padded(_STRETCH + 2 * self.reach + 4 * WIDTH)), np.float32),
            np.empty(2 * TERMS * WIDTH, np.float32),
        )
        first_time, filters = origin + burst.first_sample * burst.step_rate, (self.taps, self.interpolator)
        _resample(planes, self.middle, filters, first_time, burst.step_rate, burst.wanted, scratch, out)


def write_endless(design: Design, resampler: Resampler, burst: Burst, out: NDArray[np.float32]) -> None:
    """The signal has been running before the burst, so the part that the entry cuts off need not be made."""
    rate, symbol = burst.step_rate, 1 if math.isnan(design.symbol) else design.symbol
    origin = resampler.reach + math.ceil(rate * max(_HISTORY, -burst.first_sample)) + burst.timing * symbol
    samples = max(min(burst.length, burst.wanted) + _HISTORY, burst.first_sample + burst.wanted)
    resampler.write(design.make(math.ceil(origin + rate * samples) + resampler.reach, burst.random), origin, burst, out)


def _origin_of_whole(burst: Burst) -> float:
    """The first step and the first sample begin together, and each stands at the middle of its own interval."""
    return (burst.skipped + 0.5) * burst.step_rate - 0.5


def write_pulse_train(design: Design, resampler: Resampler, burst: Burst, out: NDArray[np.float32]) -> None:
    made = design.make(max(1, round(burst.length * burst.step_rate)), burst.random)
    resampler.write(made, _origin_of_whole(burst), burst, out)


def write_packet(resampler: Resampler, burst: Burst, out: NDArray[np.float32]) -> None:
    assert burst.packet is not None
    resampler.write(burst.packet.samples, _origin_of_whole(burst), burst, out)
