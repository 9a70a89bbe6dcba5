"""A trial of a recipe: some entries are laid out, always the same ones, to see what it delivers."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.randomness.stream import Draws, Stream
from crml.scenes.drawing.emitters import EmitterSource
from crml.scenes.drawing.scattering import Crowding, scatter
from crml.scenes.keys import MAX_SIGNALS
from crml.scenes.setup import EmitterTable, Setup

_STREAM = Stream(0, "size")
_ROUNDS = 4  # An entry that may be crowded lays out three imaginary ones before itself.
_FIRST_ENTRIES, _CROWDED_ENTRIES = 128, 2048
_MOST_BURSTS = 4000  # A trial ends early after about this many,
_MOST_STEPS = 2**22  # or once its packets hold this many samples.
_NOTABLE_SHARE = 0.9  # Users are told if a smaller share of their emitters is delivered.


@dataclass(frozen=True)
class _Trial:
    asked: NDArray[np.int64]  # Emitters, for each entry and table,
    placed: NDArray[np.int64]  # as are these.
    signals: NDArray[np.int64]  # For each entry.
    packet_steps: int  # In all.

    @property
    def is_crowded(self) -> NDArray[np.bool_]:
        return self.placed.sum(axis=1) < self.asked.sum(axis=1)

    @property
    def delivered(self) -> NDArray[np.float64]:
        """The share of each table's emitters that were placed."""
        return np.where(self.asked.any(axis=0), self.placed.sum(axis=0) / np.maximum(self.asked.sum(axis=0), 1), 1)


def _run(setup: Setup, sources: Sequence[EmitterSource], entries: int, rounds: int) -> _Trial:
    asked, placed, signals, steps = [], [], np.zeros(0, np.int64), 0
    while len(signals) < entries and signals.sum() < _MOST_BURSTS and steps < _MOST_STEPS:
        ids = np.arange(len(signals), max(2, 4 * len(signals)))
        layout = scatter(setup, sources, Draws(_STREAM, ids), np.zeros(len(ids), bool), Crowding(rounds))
        asked.append(layout.asked)
        placed.append(layout.placed)
        signals = np.append(signals, np.bincount(layout.emitters.row, minlength=len(ids)))
        steps += sum(len(packet.samples) for packet in layout.packet if packet is not None)
    return _Trial(np.concatenate(asked), np.concatenate(placed), signals, steps)


def _mend(table: EmitterTable) -> str:
    mend = "lower count, the widths, the lengths or guard"
    if key := next((key for key in ("center_hz", "hop_hz") if table.recipe[key]), None):
        where = "" if key in table.given else ", which it takes from the recipe or its preset"
        mend = f"give it more values of {key}{where}, {mend}"
    return f'{mend}, or set placement = "free"'


def _check(setup: Setup, trial: _Trial) -> None:
    if trial.signals.max() >= MAX_SIGNALS and setup.highest("bursts") > 1:
        raise max(setup.tables, key=lambda table: table.recipe["bursts"].high).refuse(
            f"an entry gets {MAX_SIGNALS:,} bursts or more, past the limit; lower bursts or count, or raise gap_s"
        )
    if not setup.has_tables:
        return
    worst, crowded = setup.tables[trial.delivered.argmin()], trial.is_crowded.mean()
    others = ", ".join(table.name for table in setup.tables if table is not worst and table.count.high)
    cause = f"{crowded:.0%} of entries have no room for all its emitters" + (
        f" and those of {others}" if others else ""
    )
    if crowded > 0.5:
        raise worst.refuse(f"its count cannot be met, as {cause}; {_mend(worst)}")
    if (share := trial.delivered.min()) < _NOTABLE_SHARE:
        message = f"{cause}, so every table gets about {share:.0%} of its count; {_mend(worst)}."
        logging.getLogger("crml").warning("%s", worst.refuse(message))


def _thinning(trial: _Trial) -> NDArray[np.float64]:
    """Crowded entries drop so many more of the tables that fare well that all lose the same share."""
    excess = (trial.delivered - trial.delivered.min()) * trial.asked.sum(axis=0)
    return np.minimum(excess / np.maximum(trial.placed[trial.is_crowded].sum(axis=0), 1), 1)


@dataclass(frozen=True)
class Plan:
    crowding: Crowding
    signals_each: float  # About how many an entry has, unless it is empty.
    # Whole packets are held from drawing to rendering, however little of them is seen.
    entries_at_once: int = _MOST_STEPS


def plan_scattering(setup: Setup, sources: Sequence[EmitterSource]) -> Plan:
    """Find how to keep the classes' shares, and refuse a recipe that mostly cannot be met."""
    if not setup.has_emitter_columns:  # It asks for no more than fit, and each emitter is one signal.
        signals_each = setup.tables[0].counts_at(np.linspace(0, 1, _FIRST_ENTRIES, endpoint=False)).mean()
        return Plan(Crowding(_ROUNDS if setup.may_crowd else 1), signals_each)
    trial, crowding = _run(setup, sources, _FIRST_ENTRIES, 1), Crowding()
    _check(setup, trial)
    if setup.may_crowd and trial.is_crowded.any():
        thinning = _thinning(_run(setup, sources, _CROWDED_ENTRIES, _ROUNDS)) if len(setup.tables) > 1 else None
        crowding = Crowding(_ROUNDS, thinning)
    steps_each = crowding.rounds * trial.packet_steps / len(trial.signals)
    return Plan(crowding, trial.signals.mean(), max(1, int(_MOST_STEPS / max(steps_each, 1))))
