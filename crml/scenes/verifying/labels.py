"""What a scene's labels must satisfy among themselves."""

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.dataset.measurement import Measurement, share_of
from crml.recipes.recipe import Recipe
from crml.scenes.keys import has_bursts
from crml.scenes.verifying.emissions import Air
from crml.waveforms.keys import CLASS_KEYS

_RECEIVER_KEYS = (
    "passband_edge_db",
    "dc_below_db",
    "spurs",
    "image_rejection_db",
    "headroom_db",
    "adc_bits",
    "gain_db",
)
_PREFIX_ROUNDING = 1 / 256


def _is_within(recipe: Recipe, name: str, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    if name == "duty_cycle":  # The period is fitted to the box.
        return (values > 0) & (values <= 1)
    slack = _PREFIX_ROUNDING if name == "cyclic_prefix" else 0
    return (recipe[name].low - slack <= values) & (values <= recipe[name].high + slack)


def _recipe_can_give(recipe: Recipe, entries: Entries, air: Air) -> NDArray[np.bool_]:
    signals, n_samples = entries.signals, recipe["n_samples"]
    start, stop = signals["start_sample"], signals["stop_sample"]
    good = (start >= 0) & (start < stop) & (stop <= n_samples) & (has_bursts(recipe) | (stop - start == n_samples))
    good &= entries["sample_rate_hz"][entries.signal_rows] == recipe["sample_rate_hz"]
    for name, classes in entries.classes.items():
        good &= (signals[name] >= 0) & (signals[name] < len(classes))
    for name in {"clock_ppm", "backoff_db", "linewidth_hz"} & signals.keys():
        good &= _is_within(recipe, name, signals[name])
    for name in {"rolloff", *(key.name for key in CLASS_KEYS)} & signals.keys():
        good &= np.isnan(signals[name]) | _is_within(recipe, name, signals[name])
    for name in _RECEIVER_KEYS if recipe["receiver"] else ():
        if name in entries:
            good &= _is_within(recipe, name, entries[name])[entries.signal_rows]
    channel = np.take(entries.classes["channel"], signals["channel"], mode="clip")
    doppler_hz, k_factor = signals["doppler_hz"], signals["k_factor"]
    good &= np.where(channel == "none", doppler_hz == 0, _is_within(recipe, "doppler_hz", doppler_hz))
    good &= np.where(channel == "rician", _is_within(recipe, "k_factor", k_factor), k_factor >= 0)
    ratio = signals["bandwidth_hz"] / signals["symbol_rate_hz"]
    is_unknown = np.isnan(air.shapes.least_ratio)
    return good & (is_unknown | ((air.shapes.least_ratio <= ratio) & (ratio <= air.shapes.most_ratio)))


def _agree(entries: Entries, air: Air) -> NDArray[np.bool_]:
    signals, rows = entries.signals, entries.signal_rows
    band_hz, snr_db = entries["sample_rate_hz"][rows], signals["signal_power_db"] + entries["snr_db"][rows]
    good = np.isclose(signals["signal_snr_db"], snr_db, atol=1e-3)
    good &= np.isclose(signals["inband_snr_db"], snr_db + 10 * np.log10(band_hz / signals["bandwidth_hz"]), atol=1e-3)
    good &= np.abs(signals["center_hz"]) + signals["bandwidth_hz"] / 2 <= band_hz / 2 * (1 + 1e-12)
    good[1:] &= (rows[1:] != rows[:-1]) | (np.diff(signals["center_hz"]) >= 0)
    if "family" in signals:
        family = np.take(entries.classes["family"], signals["family"], mode="clip")
        good &= (air.shapes.family == "") | (air.shapes.family == family)
    return good


def check_labels(recipe: Recipe, entries: Entries, air: Air) -> list[Measurement]:
    may_overlap = bool(recipe["overlap_fraction"])
    apart = np.zeros(0, bool) if may_overlap else ~air.meets_another
    return [
        share_of("signals whose labels the recipe can give", _recipe_can_give(recipe, entries, air)),
        share_of("signals whose labels agree with each other", _agree(entries, air)),
        share_of("boxes that meet no other", apart, "the recipe lets them" if may_overlap else "there are none"),
    ]
