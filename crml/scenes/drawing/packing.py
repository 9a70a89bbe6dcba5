"""The placement `packed`: steady signals fill the band, by the paper's allocator."""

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


def _slot_widths_hz(setup: Setup, source: EmitterSource, limits: Limits, draws: Draws) -> NDArray[np.float64]:
    recipe = source.recipe
    if limits.only_ratio:  # That saves drawing the waveform of every slot that is tried.
        widths_hz = source.sizes.symbol_rates_hz(draws, AS_DRAWN)[:, 0] * limits.only_ratio
    else:
        _, shapes = source.draw_shapes(draws, source.pick_waveforms(draws))
        widths_hz = source.sizes.widths_and_rates_hz(draws, shapes, AS_DRAWN)[0][:, 0]
    widths_hz = np.maximum(widths_hz, setup.min_box_bins * recipe["sample_rate_hz"] / recipe["n_samples"])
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

    def pick_tables(draws: Draws) -> NDArray[np.intp]:
        weights = tuple(source.table.count.mean for source, _ in sent)
        return Choice(tuple(range(len(sent))), weights).pick(draws.uniform("emitter"))

    def draw_slot_hz(draws: Draws) -> NDArray[np.float64]:
        slots_hz = [_slot_widths_hz(setup, source, own, draws) for source, own in sent]
        return slots_hz[0] if len(sent) == 1 else np.array(slots_hz)[pick_tables(draws), np.arange(len(draws))]

    found = allocate(
        stream,
        entries.ids,
        band_hz=recipe["sample_rate_hz"],
        max_signals=np.where(is_empty, 0, recipe.draw("max_signals", entries)),
        draw_slot_hz=draw_slot_hz,
        is_fair=len(sent) > 1 or sent[0][1].varies_by_class,
    )
    rows = np.repeat(np.arange(len(entries)), np.diff(found.offsets))
    draws, count = Draws(stream, entries.ids[rows], found.numbers), len(rows)
    if len(sent) == 1:
        emitters = sent[0][0].draw(draws, rows, AS_DRAWN)
    else:
        picked, parts = pick_tables(draws), []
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
