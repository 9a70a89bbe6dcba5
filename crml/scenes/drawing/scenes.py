"""Drawing a recipe's scenes."""

import functools
import sys

import numpy as np
from numpy.typing import NDArray

from crml.randomness.stream import Draws, Stream
from crml.recipes.values import Choice, Distribution, Range
from crml.scenes.drawing.boxes import signals_of
from crml.scenes.drawing.checks import check_keys, check_sizes
from crml.scenes.drawing.emitters import EmitterSource
from crml.scenes.drawing.layout import Layout
from crml.scenes.drawing.limits import find_limits
from crml.scenes.drawing.packing import pack
from crml.scenes.setup import Setup
from crml.scenes.signals import Scenes
from crml.waveforms.dispatch import Dispatcher

_SIZE_ENTRIES = 128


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
        if setup.placement != "packed":
            # Packed recipes do not wait for these.
            from crml.scenes.drawing.scattering import scatter
            from crml.scenes.drawing.trial import plan_scattering

            plan = plan_scattering(setup, self._sources)
            self._signals_each, self.entries_at_once = plan.signals_each, plan.entries_at_once
            self._fill = functools.partial(scatter, setup, self._sources, crowding=plan.crowding)
        else:
            self.entries_at_once = sys.maxsize
            self._fill = functools.partial(pack, setup, self._sources, self.limits)

    def _lay_out(self, entries: Draws) -> Layout:
        return self._fill(entries, entries.uniform("empty_fraction") < self.setup.recipe["empty_fraction"])

    @functools.cached_property
    def mean_signals(self) -> float:
        """About how many an entry has."""
        if self.setup.placement == "packed":
            return len(self._lay_out(Draws(Stream(0, "size"), np.arange(_SIZE_ENTRIES))).emitter) / _SIZE_ENTRIES
        return self._signals_each * (1 - self.setup.recipe["empty_fraction"])

    def draw(self, stream: Stream, ids: NDArray[np.int64]) -> Scenes:
        entries = Draws(stream, ids)
        snr_db = self.setup.recipe.draw("snr_db", entries)
        signals = signals_of(self.setup, stream, self._lay_out(entries), snr_db)
        return Scenes(stream, ids, snr_db, np.searchsorted(signals.row, np.arange(len(ids) + 1)), signals)
