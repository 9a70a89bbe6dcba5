"""How narrow and how wide a table's boxes can be, from each of its waveforms at the ends of its keys' ranges."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key, Word
from crml.recipes.recipe import Recipe
from crml.scenes.drawing.emitters import EmitterSource
from crml.scenes.setup import EmitterTable, Setup
from crml.waveforms.dispatch import Dispatcher, Shapes
from crml.waveforms.waveform import Waveform

# Every packed slot has room for a clock this fast, so that ordinary clock offsets move no signal's place.
CLOCK_ROOM_PPM = 100
_VARIANT_SPREAD = 8  # The variants of an endless waveform differ in length by less than this factor.
_SAMPLED_VARIANTS = 1


@dataclass(frozen=True)
class Limits:
    narrowest_hz: float
    widest_hz: float
    has_line: bool  # Whether one of its waveforms has no width of its own.
    widest_is_standard: bool  # Whether the widest box is so by its waveform's own rate, and by no key.
    varies_by_class: bool  # Whether its waveforms differ in their widths.
    only_ratio: float  # Every box's width in symbol rates, if that is always the same, and otherwise 0.


def slot_per_bandwidth(guard: float, clock_ppm: NDArray[np.float64] | float) -> NDArray[np.float64]:
    """Return a packed slot's width over its signal's nominal bandwidth."""
    return guard * (1 + np.maximum(clock_ppm, CLOCK_ROOM_PPM) / 1e6)


def _extremes(recipe: Recipe, key: Key) -> set[float]:
    value = recipe[key.name]
    return set(map(key.limits.words.index, value.values)) if isinstance(key.limits, Word) else {value.low, value.high}


def _corners(setup: Setup, recipe: Recipe, waveform: Waveform, every_variant: bool) -> Iterator[dict[str, float]]:
    ends = {key.name: _extremes(recipe, key) for key in waveform.keys if key in setup.waveform_keys}
    variants = waveform.variants if every_variant or waveform.is_packet else min(waveform.variants, _SAMPLED_VARIANTS)
    ends["variant"] = set(range(max(variants, 1)))
    return (dict(zip(ends, values, strict=True)) for values in itertools.product(*ends.values()))


def _extreme_shapes(
    setup: Setup, source: EmitterSource, dispatcher: Dispatcher, *, every_variant: bool
) -> tuple[NDArray[np.int64], Shapes]:
    numbers = dict.fromkeys(source.waveform_numbers.tolist())
    cases = [(k, own) for k in numbers for own in _corners(setup, source.recipe, setup.waveforms[k], every_variant)]
    names = ["variant", *(key.name for key in setup.waveform_keys)]
    waveform = np.array([number for number, _ in cases])
    parameters = {name: np.array([own.get(name, np.nan) for _, own in cases], float) for name in names}
    return waveform, dispatcher.shapes(waveform, parameters)


def symbol_rate_limits_hz(recipe: Recipe) -> tuple[float, float]:
    if rate := recipe["symbol_rate_hz"]:
        return rate.low, rate.high
    period = recipe["samples_per_symbol"]
    return recipe["sample_rate_hz"] / period.high, recipe["sample_rate_hz"] / period.low


def _check_size_keys(table: EmitterTable, shapes: Shapes) -> None:
    names = ", ".join(table.waveforms)
    for key in {"symbol_rate_hz", "samples_per_symbol"} & table.given.keys():
        if np.isnan(shapes.symbol).all():
            mend = "give bandwidth_hz instead" if shapes.width.any() else "remove it"
            raise table.refuse(f"{key} means nothing to {names}, which has no symbols of a known length; {mend}")
    if "bandwidth_hz" in table.given and not shapes.width.any():
        raise table.refuse(f"bandwidth_hz means nothing to {names}, whose box follows from its length; remove it")


def find_limits(setup: Setup, source: EmitterSource, dispatcher: Dispatcher, *, every_variant: bool = False) -> Limits:
    """Refuse a table in which a waveform cannot fill its box. Variants are measured only where one might not."""
    recipe, sizes = source.recipe, source.sizes
    waveform, shapes = _extreme_shapes(setup, source, dispatcher, every_variant=every_variant)
    _check_size_keys(source.table, shapes)
    if given := recipe["bandwidth_hz"]:
        lows = np.where(shapes.width > 0, np.clip(sizes.min_widths_hz(shapes), given.low, given.high), 0)
        highs = available = np.where(shapes.width > 0, given.high, 0)
        ratios = standard_hz = np.zeros(len(shapes))
    else:
        lows, highs, standard_hz, unit = sizes.widths_at(shapes, np.array([*symbol_rate_limits_hz(recipe), 0, 1])).T
        available, ratios = lows, unit - standard_hz
    needed = sizes.min_widths_hz(shapes, sizes.min_steps(shapes))
    is_sampled = np.array([own.variants > _SAMPLED_VARIANTS and not own.is_packet for own in setup.waveforms])[waveform]
    if not every_variant and (is_sampled & (_VARIANT_SPREAD * needed > available)).any():
        return find_limits(setup, source, dispatcher, every_variant=True)
    if (needed > available).any():
        worst = np.argmax(np.where(needed > available, needed, 0))
        raise source.table.refuse(
            f"{setup.waveform_names[waveform[worst]]} must be {needed[worst]:.6g} Hz wide for a burst this long to "
            f"{'meet class_limits' if recipe['class_limits'] else 'fill its box'}; raise "
            f"{'bandwidth_hz' if given else 'symbol_rate_hz'}, n_samples or duration_s, or leave it out of "
            f"{'waveform' if setup.has_tables else 'modulation'}"
        )

    rate_hz, n_samples = recipe["sample_rate_hz"], recipe["n_samples"]
    steady_hz = setup.min_box_bins * rate_hz / n_samples
    shortest = min(max(recipe["duration_s"].low * rate_hz, 1), n_samples)
    widths = np.round(np.column_stack([lows, highs]), 3)
    varies_by_class = len({frozenset(map(tuple, widths[waveform == k].tolist())) for k in set(waveform.tolist())}) > 1
    has_free_rolloff = recipe["rolloff"].low < recipe["rolloff"].high
    return Limits(
        narrowest_hz=max(lows.min(), steady_hz),
        widest_hz=max(highs.max(), steady_hz * n_samples / shortest),
        has_line=bool((shapes.width == 0).any()),
        widest_is_standard=bool(standard_hz[highs.argmax()]),
        varies_by_class=varies_by_class,
        only_ratio=0 if np.ptp(ratios) or standard_hz.any() or is_sampled.any() or has_free_rolloff else ratios[0],
    )
