"""The two ways to fill entries with emitters: packed by the paper's allocator, or placed one by one."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from crml.compute.table import positions_within
from crml.randomness.stream import Draws
from crml.recipes.values import Choice
from crml.scenes.drawing.allocator import allocate
from crml.scenes.drawing.emitters import Emitters, EmitterSource
from crml.scenes.drawing.limits import CLOCK_ROOM_PPM, Limits, slot_per_bandwidth
from crml.scenes.drawing.sizes import AS_DRAWN, RESIZED
from crml.scenes.drawing.trains import Trains, draw_trains
from crml.scenes.keys import MIN_BURST_SAMPLES
from crml.scenes.setup import DEFAULT_EMITTERS, Setup
from crml.waveforms.waveform import MIN_BOX_BINS

ROUNDS = 4  # An entry that may be crowded lays out three imaginary ones before itself.
_TABLE_SHIFT = 12  # An emitter's number is its place among its table's, plus that table's shifted so far.
_ROUND_SHIFT = 62  # Ids lie under this bit, and those of imaginary entries differ above it.
_TONE_PIECE = 4  # A piece of a burst that has no width of its own is kept if it is at least one such part of it.


@dataclass(frozen=True)
class Layout:
    """The bursts that lie in some entries, by emitter and then in time."""

    emitters: Emitters  # A row for each burst, as are all these.
    emitter: NDArray[np.int64]  # The same for the bursts of one.
    number: NDArray[np.int64]
    width_hz: NDArray[np.float64]  # At the nominal clock, and the level of resizing that it was placed at,
    step_rate_hz: NDArray[np.float64]  # as is this.
    center_hz: NDArray[np.float64]
    start: NDArray[np.int64]  # The whole burst's, which may lie outside the entry.
    length: NDArray[np.int64]
    is_steady: NDArray[np.bool_]
    packet: NDArray[np.object_]
    asked: NDArray[np.int64]  # For each entry and table, the number of emitters that were to be placed,
    placed: NDArray[np.int64]  # and of those that were.


def _slot_width_hz(setup: Setup, source: EmitterSource, limits: Limits, draws: Draws) -> NDArray[np.float64]:
    """Where classes differ in width, each takes the widest one's slot, so that none finds room more often."""
    recipe, sizes = source.recipe, source.sizes
    if not limits.shares_slots:
        _, shapes = source.draw_shapes(draws, np.zeros(len(draws), np.intp))
        widths_hz = sizes.widths_and_rates_hz(draws, shapes, AS_DRAWN)[0]
    elif recipe["bandwidth_hz"]:
        widths_hz = sizes.given_widths_hz(draws, np.full(len(draws), limits.highest_floor_hz), AS_DRAWN)
    else:
        rates_hz = sizes.symbol_rates_hz(draws, AS_DRAWN)
        widths_hz = np.maximum(rates_hz * limits.widest_ratio, limits.widest_standard_hz)
    widths_hz = widths_hz[:, 0] if setup.has_papers_signals else np.maximum(widths_hz[:, 0], limits.narrowest_steady_hz)
    clock_ppm = recipe.draw("clock_ppm", draws) if recipe["clock_ppm"].high > CLOCK_ROOM_PPM else 0.0
    return widths_hz * slot_per_bandwidth(recipe["guard"], clock_ppm)


def pack(
    setup: Setup,
    sources: Sequence[EmitterSource],
    limits: Sequence[Limits],
    entries: Draws,
    is_empty: NDArray[np.bool_],
) -> Layout:
    """Fill the band with steady signals by the paper's rule. Tables are drawn in proportion to their counts."""
    recipe, stream = setup.recipe, entries.stream
    sent = [(source, own) for source, own in zip(sources, limits, strict=True) if source.table.count.high]

    def draw_slot_hz(draws: Draws) -> NDArray[np.float64]:
        return functools.reduce(np.maximum, (_slot_width_hz(setup, source, own, draws) for source, own in sent))

    most = np.where(is_empty, 0, recipe.draw("max_signals", entries))
    found = allocate(stream, entries.ids, band_hz=recipe["sample_rate_hz"], max_signals=most, draw_slot_hz=draw_slot_hz)
    rows = np.repeat(np.arange(len(entries)), np.diff(found.offsets))
    draws, count = Draws(stream, entries.ids[rows], found.numbers), len(rows)
    if len(sent) == 1:
        emitters = sent[0][0].draw(draws, rows, AS_DRAWN)
    else:
        weights = Choice(tuple(range(len(sent))), tuple(source.table.count.mean for source, _ in sent))
        picked = weights.pick(draws.uniform("emitter"))
        parts = []
        for k, (source, _) in enumerate(sent):
            own = picked == k
            parts.append(source.draw(Draws(stream, draws.ids[own], draws.signals[own]), rows[own], AS_DRAWN))
        emitters = Emitters.join(parts).take(np.argsort(np.argsort(picked, kind="stable")))
    none = np.zeros((len(entries), 0), np.int64)
    return Layout(
        emitters=emitters,
        emitter=np.arange(count),
        number=emitters.number,
        width_hz=emitters.width_hz[:, 0],
        step_rate_hz=emitters.step_rate_hz[:, 0],
        center_hz=found.centers_hz,
        start=np.zeros(count, np.int64),
        length=np.full(count, recipe["n_samples"]),
        is_steady=np.ones(count, bool),
        packet=np.empty(count, object),
        asked=none,
        placed=none,
    )


def _draw_counts(setup: Setup, source: EmitterSource, groups: Draws) -> NDArray[np.int64]:
    purpose = f"count of {source.table.name}" if setup.has_tables else "max_signals"
    counts = source.table.count.quantile(groups.uniform(purpose))
    return np.where(np.isinf(counts), DEFAULT_EMITTERS, counts).astype(np.int64)


def _chance(setup: Setup, key: str, draws: Draws) -> NDArray[np.bool_]:
    return draws.uniform(key) < setup.recipe[key] if setup.recipe[key] else np.zeros(len(draws), bool)


def _min_visible(emitters: Emitters, trains: Trains, firsts: NDArray[np.int64], rate_hz: float) -> NDArray[np.int64]:
    step_rates = emitters.step_rate_hz * emitters.clock_ratio[:, None] / rate_hz
    samples = np.where(
        emitters.width_hz > 0, emitters.min_steps[:, None] / step_rates, trains.length[firsts] / _TONE_PIECE
    )
    return np.clip(np.ceil(samples - 1e-6), MIN_BURST_SAMPLES, 2**40).astype(np.int64)


def scatter(
    setup: Setup, sources: Sequence[EmitterSource], entries: Draws, is_empty: NDArray[np.bool_], rounds: int
) -> Layout:
    """Draw the emitters that each table asks for, and find each one's bursts a place."""
    from crml.scenes.drawing.placement import Places, Plane, Wishes, place  # Packed recipes do not wait for it.

    recipe, stream, rate_hz = setup.recipe, entries.stream, setup.recipe["sample_rate_hz"]
    groups = Draws(stream, entries.ids[:, None] ^ (np.arange(rounds)[::-1] << _ROUND_SHIFT))
    may_crowd = setup.placement == "apart" and sum(source.table.count.high for source in sources) > 1
    levels = RESIZED if may_crowd else AS_DRAWN
    parts: list[Emitters] = []
    trains_of_parts, group_of_parts, counts = [], [], []
    for source in sources:
        counts.append(np.where(np.repeat(is_empty, rounds), 0, _draw_counts(setup, source, groups)))
        group = np.repeat(np.arange(len(groups)), counts[-1])
        numbers = positions_within(counts[-1]) + (source.number << _TABLE_SHIFT)
        own = source.draw(Draws(stream, groups.ids[group], numbers), group // rounds, levels)
        trains = draw_trains(source, stream, own, levels)
        trains_of_parts.append(replace(trains, emitter=trains.emitter + sum(map(len, parts))))
        parts.append(own)
        group_of_parts.append(group)

    emitters, trains = Emitters.join(parts), Trains.join(trains_of_parts)
    draws, offsets = (
        Draws(stream, emitters.id, emitters.number),
        np.searchsorted(trains.emitter, np.arange(len(emitters) + 1)),
    )
    wishes = Wishes(
        table=emitters.table,
        width_hz=emitters.width_hz * emitters.clock_ratio[:, None],
        min_visible=_min_visible(emitters, trains, offsets[:-1], rate_hz),
        hops=np.array([bool(source.recipe["hop_hz"]) for source in sources])[emitters.table],
        overlaps=_chance(setup, "overlap_fraction", draws),
        at_edge=_chance(setup, "edge_fraction", draws) & ~trains.is_steady[offsets[:-1], 0],
        offsets=offsets,
        length=trains.length,
        gap=trains.gap,
        centers_hz=trains.centers_hz,
    )
    plane = Plane(
        float(rate_hz), recipe["n_samples"], float(recipe["guard"]), MIN_BOX_BINS * rate_hz, setup.placement == "free"
    )
    order = draws.uniform("order") if setup.has_tables else emitters.number
    places: Places = place(plane, wishes, np.concatenate(group_of_parts), order, groups.uniform("position"), rounds)

    kept = np.flatnonzero((places.level[trains.emitter] >= 0) & ~np.isnan(places.center_hz))
    emitter = trains.emitter[kept]
    level, placed = places.level[emitter], np.zeros((len(entries), len(sources)), np.int64)
    np.add.at(placed, (emitters.row[places.level >= 0], emitters.table[places.level >= 0]), 1)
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
        asked=np.column_stack(counts)[rounds - 1 :: rounds],
        placed=placed,
    )
