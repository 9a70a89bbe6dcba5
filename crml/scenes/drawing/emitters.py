"""Emitters: what each one keeps for a whole entry, from its waveform to its channel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.channel.multipath import Fading, draw_fading
from crml.compute.table import Table
from crml.randomness.stream import Draws
from crml.recipes.keys import Word
from crml.recipes.values import Range
from crml.scenes.drawing.sizes import Sizes
from crml.scenes.setup import EmitterTable, Setup
from crml.waveforms.dispatch import Dispatcher, Shapes
from crml.waveforms.waveform import FAMILIES

_GRID = 32  # A design is measured for each value of its keys, so a range is drawn at this many,
_MOST_STEPS = 256  # unless it has no more steps than this.


def has_few_steps(value: Range) -> bool:
    return value.step is not None and value.high - value.low < _MOST_STEPS * value.step


@dataclass(frozen=True)
class Emitters(Table):
    row: NDArray[np.int64]
    id: NDArray[np.int64]  # These two key its random numbers.
    number: NDArray[np.int64]
    table: NDArray[np.int64]
    waveform: NDArray[np.int64]
    modulation: NDArray[np.int64]
    family: NDArray[np.int64]
    parameters: dict[str, NDArray[np.float64]]  # A word stands as its position among the key's.
    shapes: Shapes
    width_hz: NDArray[np.float64]  # At the nominal clock, and at each level of resizing,
    step_rate_hz: NDArray[np.float64]  # as is this.
    min_steps: NDArray[np.float64]
    clock_ppm: NDArray[np.float64]
    power_db: NDArray[np.float64]
    is_power_inband: NDArray[np.bool_]  # Whether `power_db` is against the noise in its box.
    backoff_db: NDArray[np.float64]
    linewidth_hz: NDArray[np.float64]
    fading: Fading

    @property
    def clock_ratio(self) -> NDArray[np.float64]:
        return 1 + self.clock_ppm / 1e6


class EmitterSource:
    """It draws the emitters of one table."""

    def __init__(self, setup: Setup, number: int, dispatcher: Dispatcher) -> None:
        self.number, self._dispatcher = number, dispatcher
        self.table: EmitterTable = setup.tables[number]
        self.recipe, self.sizes, own = self.table.recipe, Sizes(setup, self.table), setup.waveforms_of(self.table)
        # Each array is indexed by a position among the table's waveforms.
        self.waveform_numbers = np.array([setup.waveform_names.index(name) for name in self.table.waveforms])
        self._labels = np.array([setup.recipe["classes"].index(name) for name in self.table.classes])
        self._families = np.array([FAMILIES.index(self.table.given.get("family", each.family)) for each in own])
        self._variants = np.array([waveform.variants for waveform in own])
        self._uses = {key.name: np.array([key in waveform.keys for waveform in own]) for key in setup.waveform_keys}

    def _parameters(self, draws: Draws, picked: NDArray[np.intp]) -> dict[str, NDArray[np.float64]]:
        parameters = {}
        for key, uses in self._uses.items():
            value = self.recipe[key]
            if not uses.any():
                drawn = np.full(len(draws), np.nan)
            elif isinstance(limits := self.recipe.keys[key].limits, Word):
                drawn = self.recipe.draw_label(key, draws, limits.words).astype(np.float64)
            elif isinstance(value, Range) and not has_few_steps(value):
                uniform = draws.uniform(key)
                is_free = self._dispatcher.is_constellation[self.waveform_numbers[picked]] & (key == "rolloff")
                drawn = value.quantile(np.where(is_free, uniform, (np.floor(uniform * _GRID) + 0.5) / _GRID))
            else:
                drawn = self.recipe.draw(key, draws)
            parameters[key] = drawn if uses.all() else np.where(uses[picked], drawn, np.nan)
        if "nrz_bt" in parameters:
            parameters["rolloff"][parameters["nrz_bt"] > 0] = np.nan
        return parameters

    def pick_waveforms(self, draws: Draws) -> NDArray[np.intp]:
        return self.recipe["modulation"].pick(draws.uniform("modulation"))

    def draw_shapes(self, draws: Draws, picked: NDArray[np.intp]) -> tuple[dict[str, NDArray[np.float64]], Shapes]:
        parameters = self._parameters(draws, picked)
        variant = (
            {"variant": np.floor(draws.uniform("variant") * self._variants[picked])} if self._variants.any() else {}
        )
        return parameters, self._dispatcher.shapes(self.waveform_numbers[picked], parameters | variant)

    def draw(self, draws: Draws, rows: NDArray[np.int64], levels: NDArray[np.float64]) -> Emitters:
        recipe, count = self.recipe, len(draws)
        picked = self.pick_waveforms(draws)
        parameters, shapes = self.draw_shapes(draws, picked)
        width_hz, step_rate_hz = self.sizes.widths_and_rates_hz(draws, shapes, levels)
        is_inband = bool(recipe["inband_snr_db"])
        return Emitters(
            row=rows,
            id=draws.ids,
            number=draws.signals,
            table=np.full(count, self.number),
            waveform=self.waveform_numbers[picked],
            modulation=self._labels[picked],
            family=self._families[picked],
            parameters=parameters,
            shapes=shapes,
            width_hz=width_hz,
            step_rate_hz=step_rate_hz,
            min_steps=self.sizes.min_steps(shapes),
            clock_ppm=recipe.draw("clock_ppm", draws),
            power_db=recipe.draw("inband_snr_db" if is_inband else "power_db", draws),
            is_power_inband=np.full(count, is_inband),
            backoff_db=recipe.draw("backoff_db", draws),
            linewidth_hz=recipe.draw("linewidth_hz", draws),
            fading=draw_fading(recipe, draws),
        )
