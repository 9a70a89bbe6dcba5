"""Refusing recipes whose keys are each within their limits but do not go together."""

import math
from collections.abc import Sequence

from crml.errors import CrmlError
from crml.recipes.recipe import Recipe, check_classes
from crml.recipes.values import Range
from crml.scenes.drawing.limits import Limits, slot_per_bandwidth
from crml.scenes.keys import MAX_SIGNALS, MIN_BURST_SAMPLES
from crml.scenes.setup import EmitterTable, Setup
from crml.waveforms.catalog import WAVEFORM_KEYS
from crml.waveforms.families.constellations import MIN_NRZ_BT

MAX_BANDS = 16  # A signal that the band's edges cut is at most this many times as wide as the band.


def _check_entry_keys(recipe: Recipe) -> None:
    if recipe["adc_bits"].low < math.inf and recipe["headroom_db"].high == math.inf:
        raise CrmlError("adc_bits divides the range that headroom_db sets, which is inf; give one, such as 12")
    if recipe["spurs"].high and recipe["spur_below_db"].low == math.inf:
        raise CrmlError("spurs have no level; give spur_below_db, such as 40")


def _check_classes(setup: Setup) -> None:
    recipe = setup.recipe
    family_of: dict[str, str] = {}
    if setup.has_tables and recipe["modulation"]:
        raise CrmlError("modulation is for recipes without emitter tables; give each table its waveform instead")
    if setup.has_tables and setup.placement != "packed" and recipe["max_signals"].low < math.inf:
        raise CrmlError("max_signals is for recipes without emitter tables; give each table its count instead")
    if not any(table.count.high for table in setup.tables):
        raise CrmlError("every emitter table has a count of 0; raise one, or set empty_fraction = 1 for noise alone")
    check_classes(recipe)
    for table in setup.tables:
        for label, waveform in zip(table.classes, setup.waveforms_of(table), strict=True):
            if label not in recipe["classes"]:
                raise table.refuse(f"its class {label} is not among the classes; add it to them, or leave classes out")
            family = table.given.get("family", waveform.family)
            if family_of.setdefault(label, family) != family:
                raise table.refuse(
                    f"the class {label} would have two families, {family_of[label]} and {family}; set "
                    'class = "waveform", give it another class, or give each table of this class one family'
                )


def _check_unused_keys(setup: Setup, table: EmitterTable) -> None:
    waveforms, names = setup.waveforms_of(table), ", ".join(table.waveforms)
    for key in WAVEFORM_KEYS:
        if key.name in table.given and not any(key in waveform.keys for waveform in waveforms):
            raise table.refuse(f"{key.name} means nothing to {names}; remove it, or choose another waveform")
    if "duration_s" in table.given and all(waveform.is_packet for waveform in waveforms):
        raise table.refuse(f"duration_s means nothing to {names}, as a packet's content sets its length; remove it")
    if "gap_s" in table.given and table.recipe["bursts"].high == 1:
        raise table.refuse("gap_s lies between bursts, and there is only one; give bursts, or remove it")


def _check_timing(setup: Setup, table: EmitterTable) -> None:
    recipe, rate_hz = table.recipe, table.recipe["sample_rate_hz"]
    has_endless = not all(waveform.is_packet for waveform in setup.waveforms_of(table))
    if has_endless and recipe["duration_s"].low * rate_hz < MIN_BURST_SAMPLES * (1 - 1e-9):
        raise table.refuse(
            f"duration_s goes down to {recipe['duration_s'].low:g}; "
            f"keep it from {MIN_BURST_SAMPLES / rate_hz:g} s, {MIN_BURST_SAMPLES} samples, up"
        )
    if recipe["bursts"].high > 1 and has_endless and recipe["duration_s"].high == math.inf:
        raise table.refuse("bursts repeats a signal that never ends; give a finite duration_s")
    if recipe["bursts"].high > 1 and not recipe["gap_s"]:
        raise table.refuse("bursts needs the time between them; give gap_s")


def _check_signal_keys(setup: Setup, table: EmitterTable) -> None:
    recipe, rate_hz = table.recipe, table.recipe["sample_rate_hz"]
    if (rate := recipe["symbol_rate_hz"]) and rate.high > rate_hz / 2 and setup.placement != "free":
        raise table.refuse(f"symbol_rate_hz reaches {rate.high:g}; keep it within {rate_hz / 2:g}, half the band")
    if recipe["inband_snr_db"] and recipe["snr_db"].high == math.inf:
        raise table.refuse(
            "inband_snr_db sets the power against the noise, but snr_db = inf has none; give a finite snr_db"
        )
    if recipe["linewidth_hz"].high > 0.01 * rate_hz:
        raise table.refuse(
            f"linewidth_hz reaches {recipe['linewidth_hz'].high:g}; keep it within 1 % of the sample rate"
        )
    smoothing = recipe["nrz_bt"]
    values = [smoothing.low] if isinstance(smoothing, Range) else [value for value in smoothing.values if value]
    if min(values, default=MIN_NRZ_BT) < MIN_NRZ_BT:
        raise table.refuse(f"nrz_bt must be 0, for no square pulses, or from {MIN_NRZ_BT} up; list such values")


def _check_packing(setup: Setup, table: EmitterTable) -> None:
    recipe = table.recipe
    wishes = {
        "duration_s": recipe["duration_s"].low < math.inf,
        "a packet waveform": any(waveform.is_packet for waveform in setup.waveforms_of(table)),
        **{key: recipe[key] for key in ("center_hz", "hop_hz", "overlap_fraction")},
    }
    if key := next((key for key, is_given in wishes.items() if is_given), None):
        raise table.refuse(
            f'placement = "packed" fills the band with steady signals, so it cannot have {key}; use "apart"'
        )


def check_keys(setup: Setup) -> None:
    _check_entry_keys(setup.recipe)
    _check_classes(setup)
    for table in setup.tables:
        _check_unused_keys(setup, table)
        _check_timing(setup, table)
        _check_signal_keys(setup, table)
        if setup.placement == "packed":
            _check_packing(setup, table)


def _check_centers(setup: Setup, table: EmitterTable, widest_hz: float) -> None:
    recipe, half_hz = table.recipe, table.recipe["sample_rate_hz"] / 2
    key = "hop_hz" if recipe["hop_hz"] else "center_hz"
    if not (center := recipe[key]):
        return
    nearest_hz = max(center.low, -center.high, 0) if isinstance(center, Range) else min(map(abs, center.values))
    if nearest_hz >= half_hz + widest_hz / 4:
        raise table.refuse(
            f"{key} lies outside the band; give offsets from its middle, which is carrier_hz, within {half_hz:g} Hz"
        )
    reach_hz = widest_hz / 2 * (1 + max(recipe["clock_ppm"].high, 0) / 1e6)
    if setup.placement != "free" and max(-center.low, center.high) + reach_hz > half_hz:
        raise table.refuse(
            f"{key} reaches {max(center.low, center.high, key=abs):g}, where a box of {widest_hz:.6g} Hz leaves the "
            f'band; keep it within {half_hz - reach_hz:.6g} Hz of 0, or set placement = "free"'
        )


def _check_width(setup: Setup, table: EmitterTable, limits: Limits) -> None:
    recipe, band_hz, widest_hz = table.recipe, table.recipe["sample_rate_hz"], limits.widest_hz
    size_key = next(key for key in ("bandwidth_hz", "symbol_rate_hz", "samples_per_symbol") if recipe[key])
    mend = "raise samples_per_symbol" if size_key == "samples_per_symbol" else f"lower {size_key}"
    if limits.widest_is_standard:
        mend = "raise sample_rate_hz"
    slot_hz = widest_hz * slot_per_bandwidth(recipe["guard"], recipe["clock_ppm"].high)
    if setup.placement == "free" and widest_hz > MAX_BANDS * band_hz:
        raise table.refuse(f"the widest signal takes {widest_hz:.6g} Hz, over {MAX_BANDS} times the band; {mend}")
    if setup.placement != "free" and slot_hz > band_hz:
        raise table.refuse(
            f"the widest signal needs a slot of {slot_hz:.6g} Hz (guard {recipe['guard']:g} times {widest_hz:.6g} Hz) "
            f'in a band of {band_hz:.6g} Hz; {mend}, lower guard, or set placement = "free"'
        )


def check_sizes(setup: Setup, limits: Sequence[Limits]) -> None:
    recipe = setup.recipe
    for table, own in zip(setup.tables, limits, strict=True):
        _check_width(setup, table, own)
        _check_centers(setup, table, own.widest_hz)
    if setup.placement == "packed":
        room = recipe["sample_rate_hz"] / (min(own.narrowest_hz for own in limits) * recipe["guard"])
        if min(room, recipe["max_signals"].high) >= MAX_SIGNALS + 1:
            raise CrmlError(
                f"the band has room for {room:,.0f} of the narrowest signals, and an entry holds at most "
                f"{MAX_SIGNALS:,}; set max_signals"
            )
