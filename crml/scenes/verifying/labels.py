"""What a scene's labels must satisfy among themselves."""

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.dataset.measurement import Measurement, share_of
from crml.recipes.keys import Word
from crml.recipes.recipe import Recipe
from crml.scenes.setup import EmitterTable, Setup
from crml.scenes.verifying.emissions import Air
from crml.scenes.verifying.spectra import waveform_names
from crml.waveforms.catalog import FAMILY_OF, WAVEFORM_KEYS

_RECEIVER_KEYS = (
    "passband_edge_db",
    "dc_below_db",
    "spurs",
    "image_rejection_db",
    "headroom_db",
    "adc_bits",
    "gain_db",
)
_KEPT = (
    *("modulation", "waveform", "symbol_rate_hz", "clock_ppm", "backoff_db", "linewidth_hz"),
    *("channel", "k_factor", "doppler_hz"),
)
_PREFIX_ROUNDING = 1 / 256


def _is_within(recipe: Recipe, name: str, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    if name == "duty_cycle":  # The period is fitted to the box.
        return (values > 0) & (values <= 1)
    if isinstance(limits := recipe.keys[name].limits, Word):
        return np.isin(values, [-1, *map(limits.words.index, recipe[name].values)])
    slack = _PREFIX_ROUNDING if name == "cyclic_prefix" else 0
    return (recipe[name].low - slack <= values) & (values <= recipe[name].high + slack)


def _table_can_give(table: EmitterTable, entries: Entries) -> NDArray[np.bool_]:
    recipe, signals, (names, waveform) = table.recipe, entries.signals, waveform_names(entries)
    good = np.zeros(len(waveform), bool)
    for name, label in zip(table.waveforms, table.classes, strict=True):
        is_own = (waveform == names.index(name)) & (signals["modulation"] == entries.classes["modulation"].index(label))
        if "family" in signals and (family := table.given.get("family", FAMILY_OF.get(name))):
            is_own &= signals["family"] == entries.classes["family"].index(family)
        good |= is_own
    for name in {"clock_ppm", "backoff_db", "linewidth_hz"} & signals.keys():
        good &= _is_within(recipe, name, signals[name])
    for name in {key.name for key in WAVEFORM_KEYS} & signals.keys():
        good &= np.isnan(signals[name]) | _is_within(recipe, name, signals[name])
    channel = np.take(entries.classes["channel"], signals["channel"], mode="clip")
    doppler_hz, k_factor = signals["doppler_hz"], signals["k_factor"]
    good &= np.isin(channel, recipe["channel"].values)
    good &= np.where(channel == "none", doppler_hz == 0, _is_within(recipe, "doppler_hz", doppler_hz))
    return good & np.where(channel == "rician", _is_within(recipe, "k_factor", k_factor), k_factor >= 0)


def _recipe_can_give(setup: Setup, entries: Entries, air: Air) -> NDArray[np.bool_]:
    recipe, signals, n_samples = setup.recipe, entries.signals, setup.recipe["n_samples"]
    start, stop = signals["start_sample"], signals["stop_sample"]
    good = (start >= 0) & (start < stop) & (stop <= n_samples) & (air.has_bursts | (stop - start == n_samples))
    good &= entries["sample_rate_hz"][entries.signal_rows] == recipe["sample_rate_hz"]
    good &= np.any([_table_can_give(table, entries) for table in setup.tables], axis=0)
    for name in {"modulation", "waveform", "family", "channel"} & signals.keys():
        good &= (signals[name] >= 0) & (signals[name] < len(entries.classes[name]))
    for name in _RECEIVER_KEYS if recipe["receiver"] else ():
        if name in entries:
            good &= _is_within(recipe, name, entries[name])[entries.signal_rows]
    ratio = signals["bandwidth_hz"] / signals["symbol_rate_hz"]
    is_unknown = np.isnan(air.shapes.least_ratio)
    return good & (is_unknown | ((air.shapes.least_ratio <= ratio) & (ratio <= air.shapes.most_ratio)))


def _agree(entries: Entries) -> NDArray[np.bool_]:
    signals, rows = entries.signals, entries.signal_rows
    band_hz, snr_db = entries["sample_rate_hz"][rows], signals["signal_power_db"] + entries["snr_db"][rows]
    good = np.isclose(signals["signal_snr_db"], snr_db, atol=1e-3)
    good &= np.isclose(signals["inband_snr_db"], snr_db + 10 * np.log10(band_hz / signals["bandwidth_hz"]), atol=1e-3)
    outer_hz = np.abs(signals["center_hz"]) + signals["bandwidth_hz"] / 2
    good &= outer_hz <= band_hz / 2 * (1 + 1e-12)
    good[1:] &= (rows[1:] != rows[:-1]) | (np.diff(signals["center_hz"]) >= 0)
    if "visible_fraction" in signals:  # Only a box that touches a border can have been cut.
        visible, is_early = signals["visible_fraction"], signals["start_sample"] == 0
        touches = (
            is_early | (signals["stop_sample"] == entries["iq"].shape[2]) | (outer_hz >= band_hz / 2 * (1 - 1e-12))
        )
        good &= (visible == 1) | (touches & (visible > 0) & (visible < 1))
    return good


def _follow_their_emitter(entries: Entries) -> NDArray[np.bool_]:
    """Whether each burst comes after the one before it from its emitter, and keeps that one's waveform and hardware."""
    signals = entries.signals
    order = np.lexsort((signals["start_sample"], signals["emitter_id"], entries.signal_rows))
    rows, ids = entries.signal_rows[order], signals["emitter_id"][order]
    is_repeat = (rows[1:] == rows[:-1]) & (ids[1:] == ids[:-1])
    earlier, later = order[:-1][is_repeat], order[1:][is_repeat]
    good = signals["stop_sample"][earlier] <= signals["start_sample"][later]
    for name in {*_KEPT, *(key.name for key in WAVEFORM_KEYS if key.name != "duty_cycle")} & signals.keys():
        good &= np.isclose(signals[name][earlier], signals[name][later], rtol=1e-12, atol=0, equal_nan=True)
    return good


def check_labels(setup: Setup, entries: Entries, air: Air) -> list[Measurement]:
    may_overlap = setup.placement == "free" or bool(setup.recipe["overlap_fraction"])
    apart = np.zeros(0, bool) if may_overlap else ~air.meets_another
    found = [
        share_of("signals whose labels the recipe can give", _recipe_can_give(setup, entries, air)),
        share_of("signals whose labels agree with each other", _agree(entries)),
        share_of("boxes that meet no other", apart, "the recipe lets them" if may_overlap else "there are none"),
    ]
    if "emitter_id" in entries:
        found.append(share_of("repeated bursts that keep their emitter's labels", _follow_their_emitter(entries)))
    return found
