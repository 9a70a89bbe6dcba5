"""Each emitter's train of bursts, before it has a place in its entry."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.compute.table import Table, positions_within
from crml.randomness.sequences import Random
from crml.randomness.stream import Draws, Stream
from crml.recipes.recipe import Recipe
from crml.scenes.drawing.emitters import Emitters, EmitterSource
from crml.scenes.keys import MAX_SIGNALS

BURST_SHIFT = 20  # A burst's number is its emitter's, plus its place in the train shifted so far.
# A centre that finds no room is drawn again, at these offsets along its values, so that a short list is tried whole.
_CENTER_TRIES = np.array([0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15]) / 16
_LONGEST = 2**40  # Samples. Longer gaps and bursts are all the same to an entry.


@dataclass(frozen=True)
class Trains(Table):
    """One row for each burst, by emitter and then in time. Lengths are in samples."""

    emitter: NDArray[np.int64]  # Its position among the emitters.
    number: NDArray[np.int64]
    length: NDArray[np.int64]  # At each level of resizing.
    gap: NDArray[np.int64]  # To the next burst.
    is_steady: NDArray[np.bool_]  # At each level.
    centers_hz: NDArray[np.float64]  # Those that it may try. They are NaN if it may be anywhere.
    packet: NDArray[np.object_]


def _centers_hz(recipe: Recipe, of_emitters: Draws, of_bursts: Draws) -> NDArray[np.float64]:
    key, draws = ("hop_hz", of_bursts) if recipe["hop_hz"] else ("center_hz", of_emitters)
    if not (value := recipe[key]) or value.low == value.high:
        return np.full((len(draws), len(_CENTER_TRIES)), float(value.low) if value else np.nan)
    return value.quantile((draws.uniform(key)[:, None] + _CENTER_TRIES) % 1).astype(np.float64)


def _draw_bursts(
    source: EmitterSource, stream: Stream, emitters: Emitters, emitter: NDArray, places: NDArray, levels: NDArray
) -> Trains:
    recipe, rate_hz, n_samples = source.recipe, source.recipe["sample_rate_hz"], source.recipe["n_samples"]
    ids, own_numbers, shapes = emitters.id[emitter], emitters.number[emitter], emitters.shapes.take(emitter)
    draws, step_rates_hz = Draws(stream, ids, own_numbers + (places << BURST_SHIFT)), emitters.step_rate_hz[emitter]
    durations_s = source.sizes.durations_s(draws, shapes, step_rates_hz, levels)
    packets, key = np.empty(len(draws), object), stream.key("symbols")
    for k in np.flatnonzero(shapes.is_packet).tolist():
        packet = shapes.modulator[k].make_packet(Random(key, int(ids[k]), int(draws.signals[k]), int(own_numbers[k])))
        packets[k] = packet
        durations_s[k] = len(packet.samples) / (step_rates_hz[k] * (1 + emitters.clock_ppm[emitter[k]] / 1e6))
    is_steady = np.isinf(durations_s)
    # A steady signal is as long as its entry, and so is the longest train of pulses, whose period is fitted to it.
    fills_entry = is_steady | (shapes.has_own_edges & ~shapes.is_packet)[:, None]
    lengths = np.clip(np.ceil(durations_s * rate_hz - 1e-6), 1, np.where(fills_entry, n_samples, _LONGEST))
    gaps = np.rint(recipe.draw("gap_s", draws) * rate_hz) if recipe["gap_s"] else np.zeros(len(draws))
    centers_hz = _centers_hz(recipe, Draws(stream, ids, own_numbers), draws)
    gaps = np.minimum(gaps, _LONGEST).astype(np.int64)
    return Trains(emitter, draws.signals, lengths.astype(np.int64), gaps, is_steady, centers_hz, packets)


def draw_trains(source: EmitterSource, stream: Stream, emitters: Emitters, levels: NDArray[np.float64]) -> Trains:
    """Draw each emitter's bursts, but no more than it takes to cover an entry from any time in the first two."""
    recipe, everyone = source.recipe, np.arange(len(emitters))
    parts = [_draw_bursts(source, stream, emitters, everyone, np.zeros(len(emitters), np.int64), levels)]
    if recipe["bursts"].high == 1:
        return parts[0]

    def periods(trains: Trains) -> NDArray[np.int64]:
        return trains.length.min(axis=1) + trains.gap

    wanted = np.minimum(recipe.draw("bursts", Draws(stream, emitters.id, emitters.number)), MAX_SIGNALS)
    drawn, covered = np.ones(len(emitters), np.int64), periods(parts[0])
    limits = recipe["n_samples"] + covered
    while len(unfinished := np.flatnonzero((drawn < wanted) & (covered < limits))):
        estimates = np.ceil((limits - covered) / (covered / drawn))
        counts = np.minimum(np.minimum(estimates, 8 * drawn), wanted - drawn)[unfinished].astype(np.int64)
        emitter = np.repeat(unfinished, counts)
        more = _draw_bursts(source, stream, emitters, emitter, drawn[emitter] + positions_within(counts), levels)
        before = np.cumsum(periods(more)) - periods(more)
        starts = covered[emitter] + before - np.repeat(before[np.cumsum(counts) - counts], counts)
        parts.append(more.take(starts < limits[emitter]))
        np.add.at(covered, emitter, periods(more))
        drawn[unfinished] += counts
    trains = Trains.join(parts)
    return trains.take(np.argsort(trains.emitter, kind="stable"))
