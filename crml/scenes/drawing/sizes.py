"""How wide an emitter is, and how long its bursts are.

An emitter that finds no room is resized within its ranges. So each size is found at several *levels*, along the last
axis: as drawn, and then ever nearer to the narrowest and shortest that its table allows.
"""

import numpy as np
from numpy.typing import NDArray

from crml.randomness.stream import Draws
from crml.recipes.values import Choice, Distribution, Range
from crml.scenes.setup import EmitterTable, Setup
from crml.waveforms.dispatch import Shapes

AS_DRAWN = np.ones(1)
RESIZED = np.array([1, 0.85, 0.65, 0.35, 0])  # The share of its place in each range that an emitter keeps.
_USUAL_EXCESS = 1.2  # The width, in the recipe's symbol rates, of a waveform that has no such symbols.


def _resized(value: Distribution, draws: Draws, key: str, levels: NDArray, floors: NDArray | None = None) -> NDArray:
    """Draw from the part of a range that is over each floor. A listed value under its floor is raised to it."""
    if value.low == value.high:
        drawn = np.full((len(draws), len(levels)), float(value.low))
    elif isinstance(value, Choice):
        drawn = value.quantile(draws.uniform(key)).astype(np.float64)[:, None]
        if len(levels) > 1:
            listed = np.unique(value.values).astype(np.float64)
            drawn = listed[(np.searchsorted(listed, drawn) * levels).astype(np.intp)]
    else:
        uniform = draws.uniform(key)[:, None] * levels
        if floors is not None:
            cut = value.position(floors)
            uniform = cut + uniform * (1 - cut)
        drawn = value.quantile(uniform)
    return drawn if floors is None else np.maximum(drawn, floors)


def _step_rates_hz(widths_hz: NDArray[np.float64], shapes: Shapes) -> NDArray[np.float64]:
    """A tone has no width, and any rate serves it."""
    width = shapes.width[:, None]
    return np.where(width > 0, widths_hz / np.maximum(width, 1e-9), 1)


class Sizes:
    """The sizes of one table's emitters, at their nominal clocks."""

    def __init__(self, setup: Setup, table: EmitterTable) -> None:
        recipe = self._recipe = table.recipe
        self._has_min_length = setup.min_box_bins > 0
        self._slow_clock = 1 / (1 + min(recipe["clock_ppm"].low, 0) / 1e6)
        self._gives_symbol_rate = not {"symbol_rate_hz", "samples_per_symbol"}.isdisjoint(table.given)

    def min_steps(self, shapes: Shapes) -> NDArray[np.float64]:
        """The shortest that a burst, or the part of it in an entry, may be."""
        if not self._has_min_length:
            return np.zeros(len(shapes))
        return shapes.min_class_steps if self._recipe["class_limits"] else shapes.min_steps

    def _wanted_steps(self, shapes: Shapes) -> NDArray[np.float64]:
        steps = self.min_steps(shapes)
        return np.maximum(steps, shapes.preferred_steps) if self._recipe["class_limits"] else steps

    def min_widths_hz(self, shapes: Shapes, steps: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """The widths at which so many steps last as long as the longest burst that the recipe allows."""
        recipe, rate_hz = self._recipe, self._recipe["sample_rate_hz"]
        longest = min(recipe["duration_s"].high * rate_hz, recipe["n_samples"])
        steps = self._wanted_steps(shapes) if steps is None else steps
        return (
            steps * shapes.width * self._slow_clock * rate_hz / np.where(shapes.is_packet, recipe["n_samples"], longest)
        )

    def _given_widths_hz(self, draws: Draws, floors_hz: NDArray, levels: NDArray[np.float64]) -> NDArray[np.float64]:
        wanted = self._recipe["bandwidth_hz"]
        return np.minimum(_resized(wanted, draws, "bandwidth_hz", levels, floors_hz[:, None]), wanted.high)

    def widths_at(self, shapes: Shapes, symbol_rates_hz: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the widths, of shape (emitters, levels), where the recipe sets symbol rates."""
        if not shapes.has_modulator.any():
            return shapes.width[:, None] * symbol_rates_hz
        usual = np.where(shapes.width > 0, _USUAL_EXCESS, 0)
        has_symbols = ~np.isnan(shapes.symbol)
        follows = has_symbols if self._gives_symbol_rate else shapes.follows_symbol_rate  # A table's own always holds.
        widths_hz = np.where(follows, shapes.width * shapes.symbol, usual)[:, None] * symbol_rates_hz
        # A preset's samples_per_symbol is always there, so that alone does not stretch a standard's rate.
        is_stretched = follows & (self._gives_symbol_rate or bool(self._recipe["symbol_rate_hz"]))
        is_standard = ~np.isnan(shapes.rate_hz) & ~is_stretched
        return np.where(is_standard[:, None], (shapes.width * shapes.rate_hz)[:, None], widths_hz)

    def symbol_rates_hz(self, draws: Draws, levels: NDArray[np.float64]) -> NDArray[np.float64]:
        recipe = self._recipe
        if recipe["symbol_rate_hz"]:
            return _resized(recipe["symbol_rate_hz"], draws, "symbol_rate_hz", levels)
        periods = recipe["samples_per_symbol"]
        drawn = recipe.draw("samples_per_symbol", draws)[:, None]
        if len(levels) == 1:
            return recipe["sample_rate_hz"] / drawn
        if isinstance(periods, Range):  # The longest period is the narrowest.
            resized = periods.quantile(1 - (1 - draws.uniform("samples_per_symbol")[:, None]) * levels - 1e-12)
        else:
            listed = np.unique(periods.values)[::-1]
            resized = listed[(np.searchsorted(-listed, -drawn) * levels).astype(np.intp)]
        return recipe["sample_rate_hz"] / np.where(levels == 1, drawn, resized)

    def widths_and_rates_hz(
        self, draws: Draws, shapes: Shapes, levels: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each emitter's width and its steps a second."""
        if self._recipe["bandwidth_hz"]:
            widths_hz = self._given_widths_hz(draws, self.min_widths_hz(shapes), levels)
            return np.where(shapes.width[:, None] > 0, widths_hz, 0), _step_rates_hz(widths_hz, shapes)
        rates_hz = self.symbol_rates_hz(draws, levels)
        widths_hz = self.widths_at(shapes, rates_hz)
        if shapes.has_modulator.any():
            rates_hz = np.where(shapes.has_modulator[:, None], _step_rates_hz(widths_hz, shapes), rates_hz)
        return widths_hz, rates_hz

    def durations_s(self, draws: Draws, shapes: Shapes, rates_hz: NDArray, levels: NDArray) -> NDArray[np.float64]:
        """Return the lengths of bursts of endless waveforms. A steady signal's is inf."""
        wanted = self._recipe["duration_s"]
        shortest_s, preferred_s = (
            steps[:, None] * self._slow_clock / rates_hz
            for steps in (self.min_steps(shapes), self._wanted_steps(shapes))
        )
        floors_s = np.maximum(shortest_s, np.minimum(preferred_s, wanted.high))
        return _resized(wanted, draws, "duration_s", levels, floors_s)
