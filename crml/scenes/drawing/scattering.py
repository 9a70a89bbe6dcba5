"""The placements `apart` and `free`: each table's emitters are drawn, and then placed one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from crml.compute.table import positions_within
from crml.randomness.stream import Draws
from crml.scenes.drawing.emitters import Emitters, EmitterSource
from crml.scenes.drawing.layout import Layout
from crml.scenes.drawing.placement import Plane, Wishes, place
from crml.scenes.drawing.sizes import AS_DRAWN, RESIZED
from crml.scenes.drawing.trains import Trains, draw_trains
from crml.scenes.keys import MIN_BURST_SAMPLES
from crml.scenes.setup import Setup
from crml.waveforms.waveform import MIN_BOX_BINS

_TABLE_SHIFT = 12  # An emitter's number is its place among its table's, plus that table's shifted so far.
_ROUND_SHIFT = 62  # Ids lie under this bit, and those of imaginary entries differ above it.
_TONE_PIECE = 4  # A piece of a burst that has no width of its own is kept if it is at least one such part of it.


@dataclass(frozen=True)
class Crowding:
    """How a recipe keeps crowded entries from favouring any class."""

    rounds: int = 1  # One, and the imaginary entries that each lays out before itself.
    thinning: NDArray[np.float64] | None = None  # The chance that a crowded entry drops one of each table's too.


def _draw_counts(setup: Setup, source: EmitterSource, groups: Draws) -> NDArray[np.int64]:
    purpose = f"count of {source.table.name}" if setup.has_tables else "max_signals"
    return source.table.counts_at(groups.uniform(purpose))


def _chance(setup: Setup, key: str, draws: Draws) -> NDArray[np.bool_]:
    return draws.uniform(key) < setup.recipe[key] if setup.recipe[key] else np.zeros(len(draws), bool)


def _min_visible(emitters: Emitters, trains: Trains, firsts: NDArray[np.int64], rate_hz: float) -> NDArray[np.int64]:
    step_rates = emitters.step_rate_hz * emitters.clock_ratio[:, None] / rate_hz
    samples = np.where(
        emitters.width_hz > 0, emitters.min_steps[:, None] / step_rates, trains.length[firsts] / _TONE_PIECE
    )
    return np.clip(np.ceil(samples - 1e-6), MIN_BURST_SAMPLES, 2**40).astype(np.int64)


def _draw_groups(
    setup: Setup, sources: Sequence[EmitterSource], groups: Draws, is_empty: NDArray[np.bool_], rounds: int
) -> tuple[Emitters, Trains, NDArray[np.int64], NDArray[np.int64]]:
    """Return the emitters of real and imaginary entries, their trains, each one's group, and each group's counts."""
    levels = RESIZED if setup.may_crowd else AS_DRAWN
    emitters: list[Emitters] = []
    trains, members, counts = [], [], []
    for source in sources:
        count = np.where(np.repeat(is_empty, rounds), 0, _draw_counts(setup, source, groups))
        group = np.repeat(np.arange(len(groups)), count)
        numbers = positions_within(count) + (source.number << _TABLE_SHIFT)
        own = source.draw(Draws(groups.stream, groups.ids[group], numbers), group // rounds, levels)
        bursts = draw_trains(source, groups.stream, own, levels)
        trains.append(replace(bursts, emitter=bursts.emitter + sum(map(len, emitters))))
        emitters.append(own)
        members.append(group)
        counts.append(count)
    return Emitters.join(emitters), Trains.join(trains), np.concatenate(members), np.column_stack(counts)


def _wishes(setup: Setup, draws: Draws, emitters: Emitters, trains: Trains) -> Wishes:
    offsets = np.searchsorted(trains.emitter, np.arange(len(emitters) + 1))
    return Wishes(
        table=emitters.table,
        width_hz=emitters.width_hz * emitters.clock_ratio[:, None],
        min_visible=_min_visible(emitters, trains, offsets[:-1], setup.recipe["sample_rate_hz"]),
        hops=np.array([bool(table.recipe["hop_hz"]) for table in setup.tables])[emitters.table],
        overlaps=_chance(setup, "overlap_fraction", draws),
        at_edge=_chance(setup, "edge_fraction", draws) & ~trains.is_steady[offsets[:-1], 0],
        offsets=offsets,
        length=trains.length,
        gap=trains.gap,
        centers_hz=trains.centers_hz,
    )


def _thinned_out(
    emitters: Emitters, is_crowded: NDArray[np.bool_], draws: Draws, chances: NDArray
) -> NDArray[np.bool_]:
    """Return which of the emitters that crowded entries have placed are dropped too. Each entry keeps at least one."""
    margins = np.where(is_crowded, draws.uniform("thinning") - chances[emitters.table], -np.inf)
    safest = np.full(emitters.row.max(initial=0) + 1, -np.inf)
    np.maximum.at(safest, emitters.row, margins)
    return is_crowded & (margins < np.minimum(safest[emitters.row], 0))


def scatter(
    setup: Setup, sources: Sequence[EmitterSource], entries: Draws, is_empty: NDArray[np.bool_], crowding: Crowding
) -> Layout:
    recipe, rounds, rate_hz = setup.recipe, crowding.rounds, float(setup.recipe["sample_rate_hz"])
    groups = Draws(entries.stream, entries.ids[:, None] ^ (np.arange(rounds)[::-1] << _ROUND_SHIFT))
    emitters, trains, group, counts = _draw_groups(setup, sources, groups, is_empty, rounds)
    draws = Draws(entries.stream, emitters.id, emitters.number)
    plane = Plane(
        rate_hz, recipe["n_samples"], float(recipe["guard"]), MIN_BOX_BINS * rate_hz, setup.placement == "free"
    )
    order = draws.uniform("order") if setup.has_tables else emitters.number
    places = place(plane, _wishes(setup, draws, emitters, trains), group, order, groups.uniform("position"), rounds)

    is_placed, asked = places.level >= 0, counts[rounds - 1 :: rounds]
    placed = np.zeros_like(asked)
    np.add.at(placed, (emitters.row[is_placed], emitters.table[is_placed]), 1)
    if crowding.thinning is not None:
        is_placed &= ~_thinned_out(
            emitters, is_placed & (placed < asked)[emitters.row].any(axis=1), draws, crowding.thinning
        )
    kept = np.flatnonzero(is_placed[trains.emitter] & ~np.isnan(places.center_hz))
    emitter = trains.emitter[kept]
    level = places.level[emitter]
    return Layout(
        emitters=emitters.take(emitter),
        emitter=emitter,
        number=trains.number[kept],
        width_hz=emitters.width_hz[emitter, level],
        step_rate_hz=emitters.step_rate_hz[emitter, level],
        center_hz=places.center_hz[kept],
        start=places.start[kept],
        length=trains.length[kept, level],
        is_steady=trains.is_steady[kept, level],
        packet=trains.packet[kept],
        asked=asked,
        placed=placed,
    )
