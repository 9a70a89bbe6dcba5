"""A sampled waveform: one that makes its samples at a rate of its own, and is then filtered and resampled.

Its box is measured once, from its own samples, so no class needs a formula for its bandwidth.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.compute.elementary import phasor
from crml.compute.jit import kernel
from crml.compute.lanes import WIDTH, load, store
from crml.errors import CrmlError
from crml.randomness.sequences import Random
from crml.randomness.stream import Stream
from crml.waveforms.pulse import PASS_EDGE, STOP_EDGE, sampled_lowpass

LEAST_SYMBOLS = 64
FEWEST_CYCLES = 16  # Of its width. A shorter burst spills out of its box.
_REFERENCE_SAMPLES = 2**15, 2**18  # The fewest, and the most: long symbols need more.
_NARROWEST, _WIDEST = 0.05, 0.5 / STOP_EDGE
_LINE_BINS = 32  # On each side of a line, the reference's taper spreads it over this many.
_CARRIER_SHARE = 1 / 3  # A line with more of the power than this is a carrier. FSK's tones have up to a quarter.
_CARRIER_WEIGHT = 0.02  # Of the sidebands' power: enough to keep the carrier inside a 99 % band.


@dataclass(frozen=True)
class Design:
    """One class with one set of parameters. Lengths are in its own samples."""

    make: Callable[[int, Random], NDArray[Any]]  # So many complex samples or more, of any power.
    symbol: float = math.nan
    least: float = math.nan  # The shortest burst that shows the class. By default it is 64 symbols.
    fewest: float = 0  # The shortest burst that fills its box, where 16 cycles of its width do not.
    follows_symbol_rate: bool = False  # Whether the recipe's symbol rate is this symbol's.
    widening: float = 1  # For much power at the band's very edge, which a short burst smears out of the box.
    pulse: NDArray[np.complex64] | None = None  # Of a train, which starts with its box and has unit power over it.
    # The keys that a burst of so many samples cannot deliver exactly, with the values that it has.
    realised: Callable[[int], dict[str, float]] | None = None
    preferred: float = 0  # The shortest burst that delivers its keys, where that is over `least`.
    skips_lowpass: bool = False  # For edges that a key makes sharp, and that the low-pass would round again.


class Sampled(NamedTuple):
    """A design with what its samples showed. Frequencies are in cycles for each of its own samples."""

    design: Design
    width: float
    middle: float
    least: float
    fewest: float
    taps: NDArray[np.float32]  # Of the low-pass, scaled to give unit power.
    interpolator: NDArray[np.float32]


@kernel
def _fill_phasors(turns: NDArray, real: NDArray, imag: NDArray) -> None:
    for n in range(0, len(turns), WIDTH):
        at = min(n, len(turns) - WIDTH)
        cosine, sine = phasor(load(turns, at))
        store(real, at, cosine)
        store(imag, at, sine)


def phasors(turns: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `exp(2j pi turns)` for 16 values or more, flat, as I and Q of shape (2, n). A design may return that."""
    assert turns.size >= WIDTH
    planes = np.empty((2, turns.size), np.float32)
    _fill_phasors(turns.ravel(), planes[0], planes[1])
    return planes


def _band(density: NDArray[np.float64]) -> tuple[float, float]:
    """Return the width and the middle of the band that leaves 0.5 % of the power on each side."""
    below = np.cumsum(density) - density / 2
    low, high = np.interp(np.array([0.005, 0.995]) * density.sum(), below, np.arange(len(density))) / len(density) - 0.5
    return high - low, (high + low) / 2


def _reference(design: Design) -> tuple[NDArray[np.float64], float]:
    """Return the design's power spectrum, and its power."""
    if design.pulse is not None:
        return np.abs(np.fft.fftshift(np.fft.fft(design.pulse, 8 * len(design.pulse)))) ** 2, 1
    count = int(np.clip(256 * design.symbol if design.follows_symbol_rate else 0, *_REFERENCE_SAMPLES))
    made = design.make(count, Random(Stream(0, "reference").key("symbols"), 0, 0))
    samples = (made[0] + 1j * made[1] if made.ndim == 2 else made)[:count]
    taper = np.minimum(np.sin(np.pi * (np.arange(len(samples)) + 0.5) / len(samples)) * 16, 1)
    return np.abs(np.fft.fftshift(np.fft.fft(samples * taper))) ** 2, float(
        np.mean(np.abs(samples.astype(complex)) ** 2)
    )


def _sidebands(density: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn a carrier down. Counted in full, it leaves the box, and so the low-pass, too narrow for the modulation."""
    near = np.abs(np.arange(len(density)) - density.argmax()) <= _LINE_BINS
    line, rest = density[near].sum(), density[~near].sum()
    if line <= _CARRIER_SHARE * (line + rest):
        return density
    return np.where(near, density * (_CARRIER_WEIGHT * rest / line), density)


_lowpass = functools.lru_cache(maxsize=256)(sampled_lowpass)


def measure(name: str, design: Design, *, lowpass: bool) -> Sampled:
    density, power = _reference(design)
    whole_width, _ = _band(density) if power > 0 else (0, 0)
    if power > 0 and design.pulse is None and not design.skips_lowpass:
        density = _sidebands(density)
    width, middle = _band(density) if density.any() else (0, 0)
    if width < _NARROWEST or whole_width > _WIDEST + 0.005:
        raise CrmlError(
            f"99 % of the power of {name} lies in {whole_width:.3g} of its own sample rate; make it with "
            f"{'fewer' if width < _NARROWEST else 'more'} samples for each cycle, so that this is 0.05 to 0.66"
        )
    width, lowpass = min(width, _WIDEST + 0.005), lowpass and not design.skips_lowpass
    frequencies = np.arange(len(density)) / len(density) - 0.5
    for _ in range(6 * lowpass):  # The low-pass follows the box, and in turn narrows a signal that has wide skirts.
        gains = np.clip((STOP_EDGE - np.abs(frequencies - middle) / width) / (STOP_EDGE - PASS_EDGE), 0, 1)
        width, middle = _band(density * gains**2)
    # Machines differ in the last bits of an FFT. Rounding them off keeps the labels the same on all.
    width, middle = float(f"{width * design.widening:.3g}"), round(middle, 3) * (abs(middle) > 0.02 * width)
    least = next(
        x for x in (design.least, LEAST_SYMBOLS * design.symbol, 2 * LEAST_SYMBOLS / width) if not math.isnan(x)
    )
    passed = min(float(f"{width:.2g}"), _WIDEST) if lowpass else _WIDEST
    taps, interpolator = _lowpass(passed)
    return Sampled(
        design,
        width,
        float(middle),
        least,
        max(design.fewest, FEWEST_CYCLES / width),
        taps * np.float32(f"{power**-0.5:.4g}"),
        interpolator,
    )
