import re
import subprocess
import sys

import numpy as np
import pytest

import crml
from crml.dataset.entries import Entries
from crml.kinds.selection import select_recipe
from crml.scenes.verifying import measure_scenes
from tests.helpers import rewrite_shard
from tests.recipes import clear_keys, random_keys, random_tables


def mirror_boxes(entries):
    order = np.lexsort((-entries.signals["center_hz"], entries.signal_rows))
    return {name: values[order] for name, values in entries.signals.items()} | {
        "center_hz": -entries.signals["center_hz"][order]
    }


def mirror_one_entry(entries):
    iq = entries["iq"].copy()
    iq[0, 1] *= -1
    return {"iq": iq}


def shift(decibels, *names):
    return lambda entries: {name: entries.arrays[name] + decibels for name in names}


def shift_entries(decibels_of):
    def change(entries):
        decibels = decibels_of(entries["id"]).astype(np.float32)
        signals = {
            name: entries.signals[name] + decibels[entries.signal_rows] for name in ("signal_snr_db", "inband_snr_db")
        }
        return {"snr_db": entries["snr_db"] + decibels, **signals}

    return change


def scale_boxes(factor):
    return lambda entries: (
        {"bandwidth_hz": entries.signals["bandwidth_hz"] * factor}
        | shift(float(-10 * np.log10(factor)), "inband_snr_db")(entries)
    )


FAULTS = {
    "mirrored boxes": (mirror_boxes, "in its box"),
    "one mirrored entry": (mirror_one_entry, "hold their own"),
    "snr_db 1 dB high": (shift(1, "snr_db", "signal_snr_db", "inband_snr_db"), "noise floor"),
    "snr_db 1 dB low": (shift(-1, "snr_db", "signal_snr_db", "inband_snr_db"), "noise floor"),
    "signals 1 dB off": (shift(1, "signal_power_db", "signal_snr_db", "inband_snr_db"), "power against"),
    "one label 1 dB off": (shift(1, "inband_snr_db"), "agree"),
    "narrow boxes": (scale_boxes(0.8), "in its box"),
    "wide boxes": (scale_boxes(1.3), "middle"),
    "one snr_db 10 dB off": (shift_entries(lambda ids: 10 * (ids == 70)), "own noise floor"),
    "snr_db off both ways": (shift_entries(lambda ids: np.where(ids % 2, 1, -1.3)), "scatter"),
    "shifted boxes": (lambda entries: {"center_hz": entries.signals["center_hz"] + 1000}, "above the box"),
    "boxes 5 % wide": (scale_boxes(1.05), "recipe can give"),
    **{name: (shift(9999, name), "recipe can give") for name in ("stop_sample", "modulation", "doppler_hz")},
    "NaN": (lambda entries: {"iq": entries["iq"] * np.nan}, "finite"),
    "other ids": (lambda entries: {"id": entries["id"] + 1}, "ids"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_labels_under_good_checksums_fail_and_name_the_shard(fault, tmp_path, small_shards):
    crml.generate(entries=200, out=tmp_path, progress=False)
    change, cause = FAULTS[fault]
    shard = rewrite_shard(tmp_path, 1, lambda entries: changed(entries, change))
    with pytest.raises(crml.CrmlError, match=cause) as caught:
        crml.verify(tmp_path)
    assert all(shard in line for line in caught.value.faults)


@pytest.mark.parametrize("preset", ["crml23-ideal", "crml23-low-snr"])
def test_mirrored_boxes_fail_at_any_snr(preset, tmp_path):
    crml.generate(preset, entries=50, out=tmp_path, progress=False)
    crml.verify(tmp_path)
    rewrite_shard(tmp_path, 0, lambda entries: changed(entries, mirror_boxes))
    with pytest.raises(crml.CrmlError, match="in its box"):
        crml.verify(tmp_path)


@pytest.mark.parametrize("format", ["arrow", "parquet"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[:-99], lambda b: b[:5000] + bytes([b[5000] ^ 1]) + b[5001:], lambda b: b""]
)
def test_a_damaged_file_fails_and_is_named(format, damage, tmp_path):
    crml.generate(entries=30, out=tmp_path, format=format, progress=False)
    (shard,) = tmp_path.glob("test-*")
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(crml.CrmlError, match=f"{shard.name} is (damaged|missing or has the wrong size)"):
        crml.verify(tmp_path)


@pytest.mark.parametrize(
    ("keys", "statement"),
    [
        ({"noise": False}, "snr_db: not measured, as the recipe has no noise"),
        ({"lowpass": False, "snr_db": 30, "empty_fraction": 0}, "without the low-pass"),
        ({"n_samples": 64, "samples_per_symbol": 40}, "no box is 4 FFT bins wide"),
    ],
)
def test_it_says_what_a_recipe_rules_out(keys, statement, tmp_path):
    assert statement in str(crml.verify(crml.generate(entries=50, out=tmp_path, set=keys, progress=False)))


def test_it_never_loads_the_renderer(tmp_path):
    crml.generate(entries=20, out=tmp_path, progress=False)
    code = "import sys; sys.modules['numba'] = None; import crml; print(crml.verify(sys.argv[1]).entries)"
    assert subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True).stdout == "20\n"


def failures(recipe, entries):
    return [str(item) for item in measure_scenes(recipe, entries) if not item.passed]


def changed(entries, change):
    return Entries(entries.columns, entries.arrays | change(entries), entries.offsets)


def scale_widths_and_rates(factor):
    return lambda entries: scale_boxes(factor)(entries) | {"symbol_rate_hz": entries.signals["symbol_rate_hz"] * factor}


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
@pytest.mark.parametrize("make_keys", [random_keys, random_tables])
def test_right_data_passes_for_any_recipe(make_keys, first_seed):
    accepted = 0
    for seed in range(first_seed, first_seed + 50):
        keys = make_keys(seed)
        count = min([1, 5, 40, 400][seed % 4], 500_000 // keys["n_samples"])
        try:
            entries = crml.simulate(entries=count, set=keys, seed=seed)
        except crml.CrmlError:
            continue
        accepted += 1
        assert failures(select_recipe(None, None, keys)[1], entries) == [], keys
    assert accepted >= 20


@pytest.mark.parametrize("seed", range(20))
def test_wrong_data_fails_for_any_recipe_that_can_be_measured(seed):
    """Each fault leaves the labels agreeing with each other, so only the samples can show it."""
    keys = clear_keys(seed)
    recipe, entries = select_recipe("wide", None, keys)[1], crml.simulate("wide", set=keys, entries=60, seed=seed)
    assert failures(recipe, entries) == []
    has_faint_edges = any(re.fullmatch(r"2G?FSK|radar-(CW|T\d)", name) for name in keys["classes"])
    for change, cause in [
        (scale_widths_and_rates(2 if has_faint_edges else 1.3), "width: "),
        (scale_widths_and_rates(0.6), "in its box"),
        (lambda e: {"center_hz": e.signals["center_hz"] + 0.35 * e.signals["bandwidth_hz"]}, "in its box"),
        (shift(0.5, "signal_power_db", "signal_snr_db", "inband_snr_db"), "in its box"),
        (shift(-0.5, "signal_power_db", "signal_snr_db", "inband_snr_db"), "in its box"),
        (shift(0.5, "snr_db", "signal_snr_db", "inband_snr_db"), "noise floor"),
    ]:
        assert cause in " ".join(failures(recipe, changed(entries, change))), keys


def lengthen_boxes(entries):
    signals = entries.signals
    length, stop = signals["stop_sample"] - signals["start_sample"], signals["stop_sample"]
    start, stop = np.maximum(signals["start_sample"] - length // 4, 0), np.minimum(stop + length // 4, 16384)
    decibels = (10 * np.log10(length / (stop - start))).astype(np.float32)
    powers = shift(decibels, "signal_power_db", "signal_snr_db", "inband_snr_db")(entries)
    return {"start_sample": start, "stop_sample": stop, **powers}


@pytest.mark.parametrize(
    ("preset", "keys", "change", "cause"),
    [
        ("amc", {}, scale_widths_and_rates(2), "width: "),
        ("crml23", {"gain_db": 1e-9}, scale_widths_and_rates(1.3), "width: "),
        ("crml23", {"gain_db": 1e-9}, scale_widths_and_rates(0.85), "width: "),
        ("amc", {"snr_db": 20}, lambda e: {"iq": e["iq"] * np.float32([[1], [-1]])}, "single sideband"),
        ("wide", {"max_signals": 1}, lengthen_boxes, "length: "),
        ("wide", {"classes": ["2GMSK"]}, lambda e: {"symbol_rate_hz": e.signals["symbol_rate_hz"] * 2}, "can give"),
        ("wide", {"classes": ["OFDM-64"]}, lambda e: {"symbol_rate_hz": e.signals["symbol_rate_hz"] * 1.1}, "can give"),
    ],
)
def test_wrong_widths_and_lengths_fail(preset, keys, change, cause):
    recipe, entries = select_recipe(preset, None, keys)[1], crml.simulate(preset, set=keys, entries=200)
    assert failures(recipe, entries) == []
    assert cause in " ".join(failures(recipe, changed(entries, change)))


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "wide", "entries": 10, "seed": 5},
        {"preset": "wide", "entries": 200, "set": {"duty_cycle": 0.01}},
        {"preset": "wide", "entries": 200, "set": {"linewidth_hz": 100}},
        {"entries": 500, "set": {"linewidth_hz": 100}},
    ],
)
def test_clipping_short_pulses_and_phase_noise_pass(options, tmp_path):
    report = str(crml.verify(crml.generate(**options, out=tmp_path, progress=False)))
    assert re.search(r"power in its box: [\d.]+ %", report)
