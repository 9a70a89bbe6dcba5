"""What a file in `families/` declares. This module imports nothing heavy, and neither may those files at their top.

A waveform makes its samples at a rate of its own. Those are its *steps*, and lengths and widths here are in steps.
"""

import builtins
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key

FAMILIES = ("ASK", "PSK", "QAM", "APSK", "FSK", "OFDM", "AM", "FM", "CSS", "tone", "radar", "other")
MIN_BOX_BINS = 4  # A box is at least this many FFT bins of its own length wide. A tone's is just that.
MIN_CYCLES = 16  # Of its width. A shorter burst spills out of its box.
MIN_CLASS_SYMBOLS = 64  # Under `class_limits`.


class Random(Protocol):
    """One signal's random numbers. Each call gives new ones."""

    @property
    def of_emitter(self) -> "Random":
        """Numbers that are the same in all the bursts of one emitter, as for its address."""

    def integers(self, levels: int, count: int) -> NDArray[np.int64]:
        """From 0 to `levels - 1`."""

    def uniform(self, count: int) -> NDArray[np.float64]:
        """In [0, 1)."""

    def normal(self, count: int) -> NDArray[np.complex64]:
        """Complex and Gaussian, of power 1."""

    def bytes(self, count: int) -> builtins.bytes: ...


@dataclass(frozen=True)
class Design:
    """An endless waveform with one set of parameters. Its box is measured from its samples, so it needs no formula."""

    make: Callable[[int, Random], NDArray[Any]]  # So many complex samples or more, of any power.
    symbol: float = math.nan  # The length of one.
    follows_symbol_rate: bool = False  # Whether the recipe's symbol rate is this symbol's.
    rate_hz: float = math.nan  # Its steps a second, if a standard sets them.
    min_steps: float = 0  # The shortest burst that fills its box, where 16 cycles of its width do not.
    min_class_steps: float = math.nan  # The shortest burst that shows the class. By default it is 64 symbols.
    preferred_steps: float = 0  # The shortest burst that delivers its keys, where that is longer.
    widening: float = 1  # For much power at the band's very edge, which a short burst smears out of the box.
    skips_lowpass: bool = False  # For edges that a key makes sharp, and that the low-pass would round again.
    pulse: NDArray[np.complex64] | None = None  # Of a train, which starts with its box and has unit power over it.
    # The keys that a burst of so many steps cannot deliver exactly, with the values that it has.
    realised: Callable[[int], dict[str, float]] | None = None


class Packet(NamedTuple):
    samples: NDArray[Any]  # Complex, at any power, from the first preamble symbol to the last symbol.
    payload: bytes = b""  # What a receiver of that system hands on.


@dataclass(frozen=True)
class PacketDesign:
    """A waveform that starts at its first symbol, and whose length follows from its content. It skips the low-pass.

    Its box is measured from several packets, so they must all take the same band.
    """

    make: Callable[[Random], Packet]
    symbol: float = math.nan  # The length of one.
    rate_hz: float = math.nan  # Its steps a second, unless the recipe gives a symbol rate or a bandwidth.


class Burst(NamedTuple):
    """What a modulator is asked to write. Times are in the entry's samples, from the burst's first one in the entry."""

    random: Random
    step_rate: float  # Steps for each sample.
    timing: float  # From 0 to 1: how far into a symbol an endless waveform starts.
    length: int  # Of the whole burst, with what the entry cuts off.
    skipped: int  # How much of that lies before the entry.
    first_sample: float  # The time of the first sample to write,
    wanted: int  # and how many will be read.
    packet: Packet | None


@dataclass(frozen=True)
class Modulator:
    """A waveform with one set of parameters, ready to render. Most are made by measuring a design."""

    write: Callable[[Burst, NDArray[np.float32]], None]  # I and Q of unit power, centred on 0 Hz.
    width: float  # The 99 % bandwidth, in cycles a step.
    symbol: float = math.nan
    follows_symbol_rate: bool = False
    rate_hz: float = math.nan
    min_steps: float = 0
    min_class_steps: float = 0
    preferred_steps: float = 0
    has_own_edges: bool = False  # Packets and pulse trains do. The transmitter ramps the others up and down.
    realised: Callable[[int], dict[str, float]] | None = None
    make_packet: Callable[[Random], Packet] | None = None


@dataclass(frozen=True, eq=False)
class Waveform:
    """A name that recipes can send. `design` is called with a value for each of `keys`, by name."""

    name: str
    family: str
    design: Callable[..., Design | PacketDesign | Modulator]
    keys: tuple[Key, ...] = ()
    variants: int = 0  # If above 0, each emitter draws one, and `design` also takes its number as `variant`.
    is_packet: bool = False  # Whether `design` returns a `PacketDesign`.
    aliases: tuple[str, ...] = ()
    points: NDArray[np.complex128] | None = None  # A constellation's. Under a root-raised cosine it needs no design.
