"""Drawing a recipe's scenes."""

import functools

import numpy as np
from numpy.typing import NDArray

from crml.randomness.stream import Draws, Stream
from crml.recipes.values import Choice, Distribution, Range
from crml.scenes.drawing.boxes import signals_of
from crml.scenes.drawing.checks import check_delivery, check_keys, check_sizes
from crml.scenes.drawing.emitters import EmitterSource
from crml.scenes.drawing.layouts import ROUNDS, Layout, pack, scatter
from crml.scenes.drawing.limits import find_limits
from crml.scenes.setup import DEFAULT_EMITTERS, Setup
from crml.scenes.signals import Scenes
from crml.waveforms.dispatch import Dispatcher

_TRIAL = Stream(0, "size")
_TRIAL_ENTRIES = 128
_TRIAL_BURSTS = 4000  # A trial of crowded entries ends after about this many.


def _rolloffs(setup: Setup) -> Distribution:
    values = {table.recipe["rolloff"] for table in setup.tables}
    if all(isinstance(value, Choice) for value in values):
        return Choice(tuple(each for value in values for each in value.values))
    return Range(setup.lowest("rolloff"), setup.highest("rolloff"))


class SceneDrawer:
    """It checks a recipe, and then draws any of its entries. It holds no state, so threads share it."""

    def __init__(self, setup: Setup) -> None:
        self.setup, recipe = setup, setup.recipe
        check_keys(setup)
        self.dispatcher = Dispatcher(
            setup.waveforms, rolloff=_rolloffs(setup), span=recipe["pulse_span"], lowpass=recipe["lowpass"]
        )
        self._sources = [EmitterSource(setup, number, self.dispatcher) for number in range(len(setup.tables))]
        self.limits = [find_limits(setup, source, self.dispatcher) for source in self._sources]
        check_sizes(setup, self.limits)
        may_crowd = setup.placement == "apart" and sum(table.count.high for table in setup.tables) > 1
        if setup.has_emitter_columns and setup.placement != "packed":
            asked, placed = (
                np.concatenate([getattr(each, name) for each in self._trial]) for name in ("asked", "placed")
            )
            check_delivery(
                setup, asked, placed, max(np.bincount(each.emitters.row).max(initial=0) for each in self._trial)
            )
            may_crowd &= bool((placed < asked).any())
        self._rounds = ROUNDS if may_crowd else 1

    def _lay_out(self, entries: Draws, rounds: int, *, never_empty: bool = False) -> Layout:
        setup = self.setup
        is_empty = entries.uniform("empty_fraction") < (0 if never_empty else setup.recipe["empty_fraction"])
        if setup.placement == "packed":
            return pack(setup, self._sources, self.limits, entries, is_empty)
        return scatter(setup, self._sources, entries, is_empty, rounds)

    @functools.cached_property
    def _trial(self) -> list[Layout]:
        """Some entries, laid out to see what the recipe delivers."""
        layouts: list[Layout] = []
        first, stop = 0, 2
        while first < _TRIAL_ENTRIES and sum(len(layout.emitter) for layout in layouts) < _TRIAL_BURSTS:
            layouts.append(self._lay_out(Draws(_TRIAL, np.arange(first, stop)), 1, never_empty=True))
            first, stop = stop, 4 * stop
        return layouts

    @functools.cached_property
    def mean_signals(self) -> float:
        """About how many an entry has."""
        setup = self.setup
        if setup.placement == "packed":
            return len(self._lay_out(Draws(_TRIAL, np.arange(_TRIAL_ENTRIES)), 1).emitter) / _TRIAL_ENTRIES
        if setup.has_emitter_columns:
            each = sum(len(layout.emitter) for layout in self._trial) / sum(len(layout.asked) for layout in self._trial)
        else:
            counts = setup.tables[0].count.quantile(np.linspace(0, 1, _TRIAL_ENTRIES, endpoint=False))
            each = np.where(np.isinf(counts), DEFAULT_EMITTERS, counts).mean()
        return each * (1 - setup.recipe["empty_fraction"])

    def draw(self, stream: Stream, ids: NDArray[np.int64]) -> Scenes:
        entries = Draws(stream, ids)
        snr_db = self.setup.recipe.draw("snr_db", entries)
        signals = signals_of(self.setup, stream, self._lay_out(entries, self._rounds), snr_db)
        return Scenes(stream, ids, snr_db, np.searchsorted(signals.row, np.arange(len(ids) + 1)), signals)
