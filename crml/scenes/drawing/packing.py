"""The placement `packed`: steady signals fill the band, by the paper's allocator."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crml.randomness.stream import Draws
from crml.recipes.values import Choice
from crml.scenes.drawing.allocator import allocate
from crml.scenes.drawing.emitters import Emitters, EmitterSource
from crml.scenes.drawing.layout import Layout
from crml.scenes.drawing.limits import CLOCK_ROOM_PPM, Limits, slot_per_bandwidth
from crml.scenes.drawing.sizes import AS_DRAWN
from crml.scenes.setup import Setup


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
