"""A trial of a recipe: some entries are laid out, always the same ones, to see what it delivers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.randomness.stream import Draws, Stream
from crml.scenes.drawing.emitters import EmitterSource
from crml.scenes.drawing.scattering import Crowding, scatter
from crml.scenes.keys import MAX_SIGNALS
from crml.scenes.setup import DEFAULT_EMITTERS, Setup

_STREAM = Stream(0, "size")
_ROUNDS = 4  # An entry that may be crowded lays out three imaginary ones before itself.
_FIRST_ENTRIES, _CROWDED_ENTRIES = 128, 2048
_MOST_BURSTS = 4000  # A trial ends early after about this many.


@dataclass(frozen=True)
class _Trial:
    asked: NDArray[np.int64]  # Emitters, for each entry and table,
    placed: NDArray[np.int64]  # as are these.
    signals: NDArray[np.int64]  # For each entry.

    @property
    def is_crowded(self) -> NDArray[np.bool_]:
        return self.placed.sum(axis=1) < self.asked.sum(axis=1)

    @property
    def delivered(self) -> NDArray[np.float64]:
        """The share of each table's emitters that were placed."""
        return np.where(self.asked.any(axis=0), self.placed.sum(axis=0) / np.maximum(self.asked.sum(axis=0), 1), 1)


def _run(setup: Setup, sources: Sequence[EmitterSource], entries: int, rounds: int) -> _Trial:
    asked, placed, signals = [], [], np.zeros(0, np.int64)
    while len(signals) < entries and signals.sum() < _MOST_BURSTS:
        ids = np.arange(len(signals), max(2, 4 * len(signals)))
        layout = scatter(setup, sources, Draws(_STREAM, ids), np.zeros(len(ids), bool), Crowding(rounds))
        asked.append(layout.asked)
        placed.append(layout.placed)
        signals = np.append(signals, np.bincount(layout.emitters.row, minlength=len(ids)))
    return _Trial(np.concatenate(asked), np.concatenate(placed), signals)


def _check(setup: Setup, trial: _Trial) -> None:
    if trial.signals.max() >= MAX_SIGNALS and setup.highest("bursts") > 1:
        raise max(setup.tables, key=lambda table: table.recipe["bursts"].high).refuse(
            f"an entry gets {MAX_SIGNALS:,} bursts or more, past the limit; lower bursts or count, or raise gap_s"
        )
    if setup.has_tables and trial.is_crowded.mean() > 0.5:
        raise setup.tables[trial.delivered.argmin()].refuse(
            f"its count cannot be met: {trial.is_crowded.mean():.0%} of entries have no room for all their emitters, "
            f"and {trial.delivered.min():.0%} of this table's are placed; lower count, the widths, the lengths or "
            'guard, give more centres, or set placement = "free"'
        )


def _thinning(trial: _Trial) -> NDArray[np.float64]:
    """Crowded entries drop so many more of the tables that fare well that all lose the same share."""
    excess = (trial.delivered - trial.delivered.min()) * trial.asked.sum(axis=0)
    return np.minimum(excess / np.maximum(trial.placed[trial.is_crowded].sum(axis=0), 1), 1)


def plan_crowding(setup: Setup, sources: Sequence[EmitterSource]) -> tuple[Crowding, float]:
    """Return how to keep the classes' shares, and about how many signals an entry has unless it is empty.

    A recipe that mostly cannot be met is refused.
    """
    if not setup.has_emitter_columns:  # It asks for no more than fit, and each emitter is one signal.
        counts = setup.tables[0].count.quantile(np.linspace(0, 1, _FIRST_ENTRIES, endpoint=False))
        return Crowding(_ROUNDS if setup.may_crowd else 1), np.where(np.isinf(counts), DEFAULT_EMITTERS, counts).mean()
    trial = _run(setup, sources, _FIRST_ENTRIES, 1)
    _check(setup, trial)
    if not (setup.may_crowd and trial.is_crowded.any()):
        return Crowding(), trial.signals.mean()
    thinning = _thinning(_run(setup, sources, _CROWDED_ENTRIES, _ROUNDS)) if len(setup.tables) > 1 else None
    return Crowding(_ROUNDS, thinning), trial.signals.mean()
