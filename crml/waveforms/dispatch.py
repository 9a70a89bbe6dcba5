"""The one dispatcher: from each signal's waveform and parameters to its shape, and to its samples at baseband.

A constellation under a root-raised cosine goes through one fast kernel, many signals at a time. Every other signal has
a `Modulator`. That choice is made here, and nothing later knows a signal's family.
"""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.compute.table import Table
from crml.randomness.sequences import Random
from crml.randomness.stream import Stream
from crml.recipes.values import Distribution
from crml.waveforms.linear import LinearModulator
from crml.waveforms.waveform import MIN_CLASS_SYMBOLS, MIN_CYCLES, Burst, Modulator, Waveform

# A constellation's steps are its symbols.
_CONSTELLATION = {
    "width": np.nan,
    "symbol": 1.0,
    "follows_symbol_rate": True,
    "rate_hz": np.nan,
    "min_steps": float(MIN_CYCLES),
    "min_class_steps": float(MIN_CLASS_SYMBOLS),
    "preferred_steps": 0.0,
    "has_own_edges": False,
}
_facts_of = operator.attrgetter(*_CONSTELLATION)


@dataclass(frozen=True)
class Shapes(Table):
    """The fields of each signal's `Modulator`, as arrays."""

    modulator: NDArray[np.object_]  # None for a constellation under a root-raised cosine.
    has_modulator: NDArray[np.bool_]
    is_packet: NDArray[np.bool_]
    width: NDArray[np.float64]
    symbol: NDArray[np.float64]
    follows_symbol_rate: NDArray[np.bool_]
    rate_hz: NDArray[np.float64]
    min_steps: NDArray[np.float64]
    min_class_steps: NDArray[np.float64]
    preferred_steps: NDArray[np.float64]
    has_own_edges: NDArray[np.bool_]


@dataclass(frozen=True)
class Bursts(Table):
    """What it takes to make each signal's samples. The fields that `Burst` has too mean the same."""

    id: NDArray[np.int64]  # These two key its random numbers,
    number: NDArray[np.int64]
    emitter_number: NDArray[np.int64]  # and this those that its emitter's bursts share.
    waveform: NDArray[np.int64]
    modulator: NDArray[np.object_]
    has_modulator: NDArray[np.bool_]
    packet: NDArray[np.object_]
    rolloff: NDArray[np.float64]
    step_rate: NDArray[np.float64]
    timing: NDArray[np.float64]
    length: NDArray[np.int64]
    skipped: NDArray[np.int64]


class Dispatcher:
    """It serves one recipe, whose signals name their waveforms by their positions in `waveforms`."""

    def __init__(self, waveforms: Sequence[Waveform], *, rolloff: Distribution, span: int, lowpass: bool) -> None:
        self.waveforms, self._lowpass = waveforms, lowpass
        self.is_constellation = np.array([waveform.points is not None for waveform in waveforms])
        self._is_packet = np.array([waveform.is_packet for waveform in waveforms])
        self._linear = LinearModulator([waveform.points for waveform in waveforms], rolloff, span=span, lowpass=lowpass)

    def _modulators(self, waveform: NDArray[np.int64], parameters: Mapping[str, NDArray]) -> list[Modulator]:
        from crml.waveforms.measuring import modulator_of  # Recipes of constellations do not wait for its imports.

        listed, found = {name: values.tolist() for name, values in parameters.items()}, []
        for k, own in enumerate(map(self.waveforms.__getitem__, waveform.tolist())):
            # A constellation has a modulator only for square pulses, which have no roll-off.
            values = [
                0 if key.name == "rolloff" and own.points is not None else listed[key.name][k] for key in own.keys
            ]
            found.append(modulator_of(own, self._lowpass, int(listed["variant"][k]) if own.variants else 0, *values))
        return found

    def shapes(self, waveform: NDArray[np.int64], parameters: Mapping[str, NDArray[np.float64]]) -> Shapes:
        """`parameters` has each key that those waveforms use, and `variant` if any has variants."""
        has_modulator = ~self.is_constellation[waveform]
        if "nrz_bt" in parameters:
            has_modulator |= parameters["nrz_bt"] > 0
        modulator = np.empty(len(waveform), object)
        facts = {name: np.full(len(waveform), value) for name, value in _CONSTELLATION.items()}
        facts["width"] = self._linear.width(waveform, parameters["rolloff"])
        if len(others := np.flatnonzero(has_modulator)):
            found = self._modulators(waveform[others], {name: values[others] for name, values in parameters.items()})
            modulator[others] = found
            for values, own in zip(facts.values(), zip(*map(_facts_of, found), strict=True), strict=True):
                values[others] = own
        return Shapes(modulator, has_modulator, self._is_packet[waveform], **facts)

    def write(
        self, stream: Stream, bursts: Bursts, first_sample: float, wanted: NDArray[np.int64], out: NDArray[np.float32]
    ) -> None:
        """Write samples of unit expected power to `out`, of shape (signals, 2, samples + 16 spare).

        `out[..., n]` is the signal at the time `first_sample + n`, for the `wanted` samples that will be read.
        """
        key, is_wanted = stream.key("symbols"), wanted > 0
        (others,), (linear,) = (
            (is_wanted & bursts.has_modulator).nonzero(),
            (is_wanted & ~bursts.has_modulator).nonzero(),
        )
        if len(linear):
            times = bursts.timing + first_sample * bursts.step_rate
            arrays = wanted, bursts.id, bursts.number, bursts.waveform, bursts.step_rate, times
            self._linear.write(key, linear, *arrays, bursts.rolloff, out)
        for s in others.tolist():
            burst = Burst(
                Random(key, int(bursts.id[s]), int(bursts.number[s]), int(bursts.emitter_number[s])),
                float(bursts.step_rate[s]),
                float(bursts.timing[s]),
                int(bursts.length[s]),
                int(bursts.skipped[s]),
                first_sample,
                int(wanted[s]),
                bursts.packet[s],
            )
            bursts.modulator[s].write(burst, out[s])
