"""The waveform that draws from every family, each signal with its own width and length."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError, match_name
from crml.randomness.sequences import Random
from crml.randomness.stream import Draws, Stream
from crml.recipes.recipe import Recipe, sent_classes
from crml.recipes.values import Distribution, Range
from crml.waveforms.catalog import FAMILIES, FAMILY_OF, LEAST_BINS
from crml.waveforms.design import FEWEST_CYCLES, LEAST_SYMBOLS, Sampled
from crml.waveforms.designs import DESIGNERS, sampled, sampled_nrz
from crml.waveforms.keys import LEAST_NRZ_BT
from crml.waveforms.linear import LinearWaveform, constellations_of
from crml.waveforms.pulse_trains import PULSES_OF_A_CLASS
from crml.waveforms.resampling import resample
from crml.waveforms.waveform import Signals

_USUAL_EXCESS = 1.2  # The width, in the recipe's symbol rates, of a class that has no such symbols.
_GRID = 32  # A design is measured for each value of its parameters, so a range is drawn at this many.


def _at_least(value: Distribution, uniform: NDArray[np.float64], floors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Draw from the part of a range that is over each floor. A listed value under its floor is raised to it."""
    if isinstance(value, Range):
        scale = np.log if value.log else np.asarray
        cut = (scale(np.clip(floors, value.low, value.high)) - scale(value.low)) / (
            scale(value.high) - scale(value.low)
        )
        uniform = cut + uniform * (1 - cut)
    return np.maximum(value.quantile(uniform), floors)


def _least_above_0(value: Distribution) -> float:
    return value.low if isinstance(value, Range) else min(each for each in value.values if each)


def _record_realised(parameters: Signals, designs: NDArray[np.object_], steps: NDArray[np.float64]) -> None:
    """Replace each drawn value that a signal cannot have exactly by the one that it has."""
    for k, (found, count) in enumerate(zip(designs.tolist(), steps.tolist(), strict=True)):
        if found and found.design.realised:
            for key, value in found.design.realised(round(count)).items():
                parameters[key][k] = value


class Library:
    """A class's *steps* are its symbols, for a constellation, and otherwise its design's samples."""

    band_edge_hz = math.inf  # Each signal has its own, so the channel goes by their boxes.

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._names, self._rate_hz = recipe, recipe["classes"], recipe["sample_rate_hz"]
        points = constellations_of(recipe)
        for name in self._names:
            if (
                known := match_name(name, dict.fromkeys([*FAMILY_OF, *points, *DESIGNERS]), "value", " of classes")
            ) != name:
                raise CrmlError(f"the class {name} is spelled {known} where it is defined; spell it so")
        if (smoothing := recipe["nrz_bt"]).high and _least_above_0(smoothing) < LEAST_NRZ_BT:
            raise CrmlError(f"nrz_bt must be 0, for no square pulses, or from {LEAST_NRZ_BT} up; list such values")
        self._linear = LinearWaveform(recipe)
        self._points = {name: each.astype(np.complex64).tobytes() for name, each in points.items()}
        self._linear_keys = ("rolloff", "nrz_bt") if recipe["nrz_bt"].high else ("rolloff",)
        self._is_linear = np.array([name in points for name in self._names])
        self._is_tone = np.array([name == "tone" for name in self._names])
        self._keys = [() if name in points or name == "tone" else DESIGNERS[name].keys for name in self._names]
        families = (
            FAMILY_OF.get(name, "other") if name in points or name == "tone" else DESIGNERS[name].family
            for name in self._names
        )
        self._families = np.array([FAMILIES.index(family) for family in families])
        self.keys = tuple(dict.fromkeys([*self._linear_keys, *itertools.chain(*self._keys)]))
        self._uses = {
            key: np.array([key in own for own in self._keys]) | (self._is_linear & (key in self._linear_keys))
            for key in self.keys
        }
        self._slack = 1 / (1 + min(recipe["clock_ppm"].low, 0) / 1e6)
        self.bandwidth_limits_hz = self._check_limits()

    def _values(self, key: str) -> Distribution:
        return Range(0, PULSES_OF_A_CLASS - 1, step=1) if key == "pulse_number" else self._recipe[key]

    def _sampled(self, label: int, parameters: dict[str, list[float]], k: int) -> Sampled:
        name, lowpass = self._names[label], self._recipe["lowpass"]
        if name in self._points:
            return sampled_nrz(name, lowpass, self._points[name], parameters["nrz_bt"][k])
        return sampled(name, lowpass, *[parameters[key][k] for key in self._keys[label]])

    def _shapes(self, labels: NDArray[np.int64], parameters: Signals) -> dict[str, NDArray[Any]]:
        """Return each signal's design, its width and its symbol in steps, and the fewest steps that show its class."""
        limited = self._recipe["class_limits"]
        designs, facts = (
            np.full(len(labels), None),
            np.tile([1.0, 1, LEAST_SYMBOLS if limited else FEWEST_CYCLES, 1, 0, 0], (len(labels), 1)),
        )
        linear, tones = self._is_linear[labels] & ~(parameters.get("nrz_bt", np.float64(0)) > 0), self._is_tone[labels]
        facts[linear, 0] = self._linear.excess(labels[linear], parameters["rolloff"][linear])
        facts[tones] = 0, np.nan, 0, 0, 0, 0
        if len(others := np.flatnonzero(~linear & ~tones)):
            listed = {key: values[others].tolist() for key, values in parameters.items()}
            found = [self._sampled(label, listed, k) for k, label in enumerate(labels[others].tolist())]
            designs[others] = np.fromiter(found, object, len(found))
            facts[others] = [
                (
                    s.width,
                    s.design.symbol,
                    s.least if limited else s.fewest,
                    s.design.follows_symbol_rate,
                    s.design.pulse is not None,
                    s.design.preferred if limited else 0,
                )
                for s in found
            ]
        names = ("width", "symbol", "least", "follows", "pulsed", "preferred")
        return dict(zip(names, facts.T, strict=True)) | {"design": designs, "is_linear": linear}

    def _widths_hz(self, shapes: Signals, symbol_rates_hz: NDArray[np.float64] | float) -> NDArray[np.float64]:
        excess = np.where(shapes["follows"], shapes["width"] * shapes["symbol"], _USUAL_EXCESS * (shapes["width"] > 0))
        return excess * symbol_rates_hz

    def _least_widths_hz(self, shapes: Signals, steps: NDArray[np.float64]) -> NDArray[np.float64]:
        """The widths at which a burst of so many steps is as long as the recipe allows."""
        longest = min(self._recipe["duration_s"].high * self._rate_hz, self._recipe["n_samples"])
        return steps * shapes["width"] * self._slack * self._rate_hz / longest

    def _extremes(self, key: str) -> set[float]:
        """Return the values of a key that make a class widest, narrowest or longest."""
        if key == "pulse_number":
            return set(range(PULSES_OF_A_CLASS))
        if key == "duty_cycle":  # It leaves the width alone.
            return {self._recipe[key].low}
        return {self._recipe[key].low, self._recipe[key].high}

    def _check_limits(self) -> tuple[float, float]:
        """Return the narrowest and the widest box, from each class at the ends of its parameters' ranges."""
        recipe, cases = self._recipe, []
        for label in map(self._names.index, sent_classes(recipe)):
            keys = self._keys[label] or self._linear_keys
            for values in itertools.product(*map(self._extremes, keys)):
                cases.append((label, dict(zip(keys, values, strict=True))))
        labels = np.array([label for label, _ in cases])
        corners = {key: np.array([own.get(key, np.nan) for _, own in cases], float) for key in self.keys}
        shapes = self._shapes(labels, corners)
        if recipe["bandwidth_hz"]:
            lows, highs = (
                end * (shapes["width"] > 0) for end in (recipe["bandwidth_hz"].low, recipe["bandwidth_hz"].high)
            )
        else:
            lows, highs = (self._widths_hz(shapes, rate_hz) for rate_hz in self._linear.symbol_rate_limits_hz)
        least_hz = self._least_widths_hz(shapes, shapes["least"])
        if (short := least_hz > (highs if recipe["bandwidth_hz"] else lows)).any():
            raise CrmlError(
                f"{self._names[labels[short.argmax()]]} must be {least_hz[short.argmax()]:.6g} Hz wide for a burst of "
                f"this length to {'meet class_limits' if recipe['class_limits'] else 'fill its box'}; widen it, "
                "raise n_samples or duration_s, or leave it out of modulation"
            )
        shortest = min(max(recipe["duration_s"].low * self._rate_hz, 1), recipe["n_samples"])
        return max(lows.min(), LEAST_BINS * self._rate_hz / recipe["n_samples"]), max(
            highs.max(), LEAST_BINS * self._rate_hz / shortest
        )

    def _draw_parameters(self, draws: Draws, labels: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
        parameters = {}
        for key in self.keys:
            values, uniform = self._values(key), draws.uniform(key)
            if isinstance(values, Range):
                is_free = self._is_linear[labels] & (key == "rolloff")
                uniform = np.where(is_free, uniform, (np.floor(uniform * _GRID) + 0.5) / _GRID)
            parameters[key] = np.where(self._uses[key][labels], values.quantile(uniform), np.nan)
        if "nrz_bt" in parameters:
            parameters["rolloff"][parameters["nrz_bt"] > 0] = np.nan
        return parameters

    def draw(self, draws: Draws, clock_ratio: NDArray[np.float64]) -> Signals:
        """Also return `bandwidth_hz` as received, and `length` in samples."""
        recipe, labels = self._recipe, self._recipe.draw_label("modulation", draws, self._names)
        parameters = self._draw_parameters(draws, labels)
        shapes = self._shapes(labels, parameters)
        steps = np.maximum(shapes["least"], shapes["preferred"])
        if wanted := recipe["bandwidth_hz"]:
            widths_hz = _at_least(wanted, draws.uniform("bandwidth_hz"), self._least_widths_hz(shapes, steps))
            widths_hz = np.minimum(widths_hz, wanted.high) * (shapes["width"] > 0)
        else:
            widths_hz = self._widths_hz(shapes, self._linear.draw_symbol_rate_hz(draws))
        rates_hz = np.where(shapes["width"] > 0, widths_hz / np.maximum(shapes["width"], 1e-9), 1)
        floors_s = np.minimum(steps * self._slack / rates_hz, recipe["duration_s"].high)
        lengths = np.ceil(_at_least(recipe["duration_s"], draws.uniform("duration_s"), floors_s) * self._rate_hz - 1e-6)
        lengths = np.clip(lengths, 1, recipe["n_samples"]).astype(np.int64)
        step_rates = rates_hz * clock_ratio / self._rate_hz
        _record_realised(parameters, shapes["design"], lengths * step_rates)
        return parameters | {
            "modulation": labels,
            "family": self._families[labels],
            "bandwidth_hz": np.maximum(widths_hz * clock_ratio, LEAST_BINS * self._rate_hz / lengths),
            "length": lengths,
            "symbol_rate_hz": rates_hz * clock_ratio / shapes["symbol"],
            "step_rate": step_rates,
            "design": shapes["design"],
            "is_linear": shapes["is_linear"],
            "has_own_edges": shapes["pulsed"] > 0,
            "timing": draws.uniform("timing"),
        }

    def draw_bandwidth_hz(self, draws: Draws) -> NDArray[np.float64]:
        return self.draw(draws, np.ones(len(draws)))["bandwidth_hz"]

    def render(self, stream: Stream, signals: Signals, first_sample: float, out: NDArray[np.float32]) -> None:
        key = stream.key("symbols")
        if (linear := signals["is_linear"]).any():
            self._linear.render(stream, signals, first_sample, out, np.flatnonzero(linear))
        names = ("design", "id", "number", "step_rate", "timing", "length", "wanted")
        others = np.flatnonzero(~linear)
        for s, design, entry_id, number, rate, timing, length, wanted in zip(
            others.tolist(), *(signals[name][others].tolist() for name in names), strict=True
        ):
            if isinstance(design, Sampled):
                resample(design, Random(key, entry_id, number), rate, timing, length, first_sample, wanted, out[s])
            else:
                out[s, 0, :wanted], out[s, 1, :wanted] = 1, 0
