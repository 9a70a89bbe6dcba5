import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import crml
from crml.entries import Entries
from crml.recipes.selection import select_recipe
from crml.scenes.verifying import measure_scenes
from tests.helpers import rewrite_shard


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
    shard = rewrite_shard(tmp_path, 1, lambda e: Entries(e.columns, e.arrays | change(e), e.offsets))
    with pytest.raises(crml.CrmlError, match=cause) as caught:
        crml.verify(tmp_path)
    assert all(shard in line for line in caught.value.faults)


@pytest.mark.parametrize("preset", ["crml23-ideal", "crml23-low-snr"])
def test_mirrored_boxes_fail_at_any_snr(preset, tmp_path):
    crml.generate(preset, entries=50, out=tmp_path, progress=False)
    crml.verify(tmp_path)
    rewrite_shard(tmp_path, 0, lambda e: Entries(e.columns, e.arrays | mirror_boxes(e), e.offsets))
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
    with pytest.raises(crml.CrmlError, match=f"{shard.name} is damaged"):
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


@settings(max_examples=300)
@given(
    st.fixed_dictionaries(
        {"n_samples": st.sampled_from([64, 101, 256, 1200, 5000])},
        optional={
            "samples_per_symbol": st.sampled_from([2, 3.3, 30, 300, {"min": 3, "max": 200, "log": True}]),
            "rolloff": st.sampled_from([0.05, 0.2, 1]),
            "pulse_span": st.sampled_from([2, 3, 16]),
            "lowpass": st.booleans(),
            "guard": st.sampled_from([1, 1.2, 3]),
            "max_signals": st.sampled_from([1, 2]),
            "power_db": st.sampled_from([-30, 20, {"min": -30, "max": 30}]),
            "snr_db": st.sampled_from([-30, -5, 45, 60, 100, np.inf]),
            "noise": st.booleans(),
            "channel": st.sampled_from(["none", "rayleigh"]),
            "doppler_hz": st.sampled_from([0, 300, 1500]),
            "path_delays_s": st.sampled_from([[0, 2e-5, 9e-5], [0, 1e-3, 3e-3]]),
            "empty_fraction": st.sampled_from([0, 0.5, 1]),
        },
    ),
    st.sampled_from([1, 5, 300]),
    st.integers(0, 99),
)
def test_right_data_passes_for_any_recipe(keys, entries, seed):
    try:
        batch = crml.simulate(entries=entries, set=keys, seed=seed)
    except crml.CrmlError:
        reject()
    assert [str(item) for item in measure_scenes(select_recipe(None, None, keys)[1], batch) if not item.passed] == []
