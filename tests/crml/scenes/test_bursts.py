"""Bursts, the impairments and the presets that use them."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import crml
from crml.channel.tdl import TDL
from crml.storage.manifest import read_manifest
from crml.waveforms.catalog import FAMILY_OF
from tests.helpers import assert_same_entries, complex_of, decibels, rewrite_shard
from tests.predictions import coco_evaluation, noisy_rows, true_rows

FS = 1e6
TONE = {
    "sample_rate_hz": FS,
    "n_samples": 4000,
    "classes": ["tone"],
    "center_hz": 1e5,
    "max_signals": 1,
    "empty_fraction": 0,
}
TONE |= {"channel": "none", "snr_db": np.inf, "clock_ppm": 0}


def rendered(entries=1, **keys):
    batch = crml.simulate(entries=entries, set=TONE | keys)
    return complex_of(batch["iq"]), batch


def line_db(samples, frequency_hz):
    return decibels(
        np.abs(samples @ np.exp(-2j * np.pi * frequency_hz / FS * np.arange(len(samples))) / len(samples)) ** 2
    )


@pytest.fixture(scope="module")
def wide():
    return crml.simulate("wide", entries=500)


def meetings(entries):
    """For each signal, whether its box meets another of its entry."""
    s = entries.signals
    near = np.abs(s["center_hz"][:, None] - s["center_hz"]) < (s["bandwidth_hz"][:, None] + s["bandwidth_hz"]) / 2
    after = s["start_sample"][:, None] < s["stop_sample"]
    return (near & after & after.T & (entries.signal_rows[:, None] == entries.signal_rows)).sum(axis=1) > 1


def test_wide_keeps_to_its_limits(wide):
    s, names = wide.signals, np.array(wide.classes["modulation"])[wide.signals["modulation"]]
    families, seconds = np.array(wide.classes["family"])[s["family"]], (s["stop_sample"] - s["start_sample"]) / FS
    assert set(names) == set(wide.classes["modulation"])
    assert families.tolist() == [FAMILY_OF[name] for name in names]
    assert 0 == np.diff(wide.offsets).min() < 10 < np.diff(wide.offsets).max() <= 12
    assert not meetings(wide).any()
    assert 4999 < s["bandwidth_hz"][families != "tone"].min() < s["bandwidth_hz"].max() < 600_020
    assert not np.any(s["symbol_rate_hz"] * seconds < np.where(families == "OFDM", 4, 64))
    assert np.nanmin(s["fsk_index"]) >= 0.75
    unfaded = s["inband_snr_db"][s["channel"] == 0]
    assert -1.5 < unfaded.min() < 1 < 29 < unfaded.max() < 31
    tones = families == "tone"
    assert np.all(-wide["spur_below_db"][wide.signal_rows[tones]] < s["signal_power_db"][tones])
    assert np.all(-wide["spur_below_db"] + wide["snr_db"] < decibels(4 / 16384))


def test_rows_do_not_depend_on_their_batch(wide):
    assert_same_entries(crml.simulate("wide", entries=3, first_id=77), wide[77:80])


def test_the_receiver_is_all_that_lies_between_the_antenna_and_the_samples():
    plain = crml.simulate("wide", entries=6, clean_signals=True, set={"receiver": False, "noise": False})
    total = np.zeros_like(plain["iq"])
    np.add.at(total, plain.signal_rows, plain.signals["signal_iq"])
    np.testing.assert_allclose(plain["iq"], total, atol=1e-5)
    assert not plain["gain_db"].any()
    for name, values in crml.simulate("wide", entries=6).signals.items():
        np.testing.assert_array_equal(values, plain.signals[name])


def test_a_burst_is_silent_outside_its_box():
    samples, batch = rendered(
        20, classes=["QPSK", "FM", "radar-LFM"], duration_s={"min": 5e-4, "max": 3e-3}, bandwidth_hz=2e5
    )
    for row, entry in zip(samples, batch, strict=True):
        on = np.flatnonzero(np.abs(row) > 1e-6)
        assert 0 <= on[0] - entry["start_sample"][0] <= 2
        assert 1 <= entry["stop_sample"][0] - on[-1] <= 60
        assert decibels(np.sum(np.abs(row) ** 2) / (entry["stop_sample"] - entry["start_sample"])) == pytest.approx(
            entry["signal_power_db"], abs=0.01
        )


def test_the_share_of_overlaps_is_as_asked():
    batch = crml.simulate(
        "wide",
        entries=300,
        set={
            "overlap_fraction": 0.3,
            "max_signals": 2,
            "empty_fraction": 0,
            "n_samples": 2048,
            "class_limits": False,
            "modulation": "QPSK",
        },
    )
    assert meetings(batch).sum() / 2 / 300 == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("name", TDL)
def test_a_tdl_profile_measures_its_delay_spread(name):
    assert np.sqrt(np.cov(TDL[name].delays, aweights=TDL[name].powers, ddof=0)) == pytest.approx(1, abs=0.01)
    impulses = np.tile(
        np.sinc(0.8 * (np.arange(512) - 60)) * scipy.signal.windows.general_gaussian(1024, 1, 12)[452:964] + 0j,
        (1500, 1),
    )
    heard = crml.apply_channel(
        impulses, sample_rate_hz=FS, set={"channel": name, "delay_spread_s": 1e-5, "doppler_hz": 0}
    )
    spread, own = (np.cov(np.arange(512), aweights=np.mean(np.abs(x) ** 2, axis=0), ddof=0) for x in (heard, impulses))
    assert np.sqrt(spread - own) == pytest.approx(10, rel=0.05)
    batch = rendered(channel=name)[1]
    assert batch.classes["channel"][batch.signals["channel"][0]] == name
    assert decibels(batch.signals["k_factor"] + 1e-9) == pytest.approx(
        {"TDL-D": 13.3, "TDL-E": 22}.get(name, -90), abs=0.01
    )


def test_narrow_and_wide_signals_get_their_delays():
    keys = {"classes": ["QPSK", "OFDM-64"], "center_hz": 0, "bandwidth_hz": {"min": 1e4, "max": 5.5e5, "log": True}}
    direct, _ = rendered(24, **keys)
    late, _ = rendered(24, **keys, channel="rician", k_factor=1e9, path_delays_s=[2.4e-6], path_gains_db=[0])
    window = scipy.signal.windows.hann(4000, sym=False)
    shifted = np.fft.ifft(np.fft.fft(direct * window) * np.exp(-2j * np.pi * 2.4 * np.fft.fftfreq(4000)))
    errors = shifted - late * np.interp(np.arange(4000) - 2.4, np.arange(4000), window)
    assert decibels(np.mean(np.abs(errors) ** 2, axis=1)).max() < -50


def test_the_amplifier_is_rapps():
    keys = {"classes": ["64QAM"], "center_hz": 0}
    (linear,), (compressed,) = rendered(**keys)[0], rendered(**keys, backoff_db=3)[0]
    np.testing.assert_allclose(compressed, linear / (1 + (np.abs(linear) ** 2 / 10**0.3) ** 2) ** 0.25, atol=1e-5)


def test_phase_noise_has_a_lorentzian_spectrum():
    samples, _ = rendered(16, n_samples=2**15, center_hz=0, linewidth_hz=2000)
    frequencies, density = scipy.signal.welch(samples, FS, nperseg=4096, return_onesided=False, detrend=False)
    ratios = density.mean(axis=0) / (1000 / np.pi / (1000**2 + frequencies**2))
    for low, high in ((0, 1e3), (1e3, 1e4), (1e4, 1e5)):
        assert ratios[(np.abs(frequencies) >= low) & (np.abs(frequencies) < high)].mean() == pytest.approx(1, abs=0.1)


def test_images_dc_spurs_passband_and_gain_measure_as_set():
    (samples,), _ = rendered(image_rejection_db=27, dc_below_db=33, gain_db=-6)
    assert [line_db(samples, hz) for hz in (1e5, -1e5)] == pytest.approx([-6, -33], abs=0.02)
    assert line_db(samples, 0) == pytest.approx(-39, abs=0.5)  # The DC has an image too.
    (samples,), batch = rendered(n_samples=2**16, spurs=3, spur_below_db=20)
    levels = [line_db(samples, k * batch["spur_hz"][0]) for k in range(1, 5)]
    assert levels[:3] == pytest.approx([-20] * 3, abs=0.1)
    assert levels[3] < -50
    gains = [line_db(rendered(center_hz=hz, passband_edge_db=12)[0][0], hz) for hz in (0, 2e5, 4.99e5)]
    assert gains == pytest.approx([0, 0, -12], abs=0.05)


def test_the_converter_clips_and_rounds():
    keys = {"snr_db": -20, "n_samples": 50_001}
    (clean,), (clipped,), (rounded,) = (
        rendered(**keys, **more)[1]["iq"] for more in ({}, {"headroom_db": 3}, {"headroom_db": 14, "adc_bits": 6})
    )
    np.testing.assert_allclose(
        clipped, clean.clip(*np.sqrt(np.mean(clean**2)) * 10**0.15 * np.array([-1, 1])), rtol=1e-4
    )
    step = 2 * clean.std() * 10**0.7 / 64
    assert np.diff(np.unique(rounded)).min() == pytest.approx(step, rel=1e-3)
    assert np.std(rounded - clean) == pytest.approx(step / 12**0.5, rel=0.01)


def test_amc_has_one_centred_signal_at_its_labelled_snr():
    noisy, clean = (crml.simulate("amc", entries=600, set={"noise": noise}) for noise in (True, False))
    assert len(set(noisy.signals["modulation"])) == 24
    assert (np.diff(noisy.offsets) == 1).all()
    assert not noisy.signals["center_hz"].any()
    measured = decibels(np.mean(clean["iq"] ** 2, axis=(1, 2)) / np.mean((noisy["iq"] - clean["iq"]) ** 2, axis=(1, 2)))
    np.testing.assert_allclose(measured, noisy.signals["signal_snr_db"], atol=0.6)
    assert np.mean(measured - noisy["snr_db"]) == pytest.approx(0, abs=0.1)
    with pytest.raises(crml.CrmlError, match="not a track"):
        crml.score({}, track="amc")


def test_the_rtl_sdr_recipe_gives_8_bits_a_spike_and_narrow_bursts(tmp_path, load_dataset):
    folder = crml.generate(
        recipe=Path(__file__).parents[3] / "docs/rtl-sdr.toml", entries=12, splits="train", out=tmp_path, progress=False
    ).folder
    crml.verify(folder)
    entries = crml.load(folder)
    assert all(16 < len(np.unique(iq)) <= 256 for iq in entries["iq"])
    assert (np.abs(complex_of(entries["iq"][:]).mean(axis=1)) > 0.01).all()
    assert entries.signals["bandwidth_hz"].max() < 0.1 * 2.4e6
    assert load_dataset(folder)["train"].features["family"].feature.names[4] == "FSK"


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("center_hz", lambda x: x * 0.98),
        ("signal_power_db", lambda x: x + 1),
        ("family", lambda x: x * 0),
        ("symbol_rate_hz", lambda x: x * 2),
        ("fsk_index", lambda x: x * 3),
        ("gain_db", lambda x: x * 0.5),
        ("start_sample", lambda x: x // 2),
    ],
)
def test_verify_finds_a_wrong_label(column, change, tmp_path):
    folder = crml.generate(preset="wide", entries=40, splits="test", out=tmp_path, progress=False).folder
    crml.verify(folder)
    rewrite_shard(
        folder, 0, lambda b: crml.Entries(b.columns, b.arrays | {column: change(b.arrays[column])}, b.offsets)
    )
    with pytest.raises(crml.VerificationError):
        crml.verify(folder)


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(
        {
            "n_samples": st.integers(200, 3000),
            "classes": st.lists(st.sampled_from(list(FAMILY_OF)), min_size=1, max_size=4, unique=True),
        },
        optional={
            "duration_s": st.floats(1e-3, 0.02),
            "lowpass": st.booleans(),
            "channel": st.sampled_from(["none", "TDL-E"]),
            "delay_spread_s": st.floats(0, 1e-4),
            "backoff_db": st.floats(0, 10),
            "passband_edge_db": st.floats(0, 20),
            "overlap_fraction": st.floats(0, 1),
        },
    ),
    st.floats(1e4, 9e4),
)
def test_any_recipe_gives_finite_samples_whatever_memory_held(keys, width_hz):
    try:
        crml.simulate(set=keys | {"bandwidth_hz": width_hz, "max_signals": 3})
    except crml.CrmlError as error:
        assume("fill its box" not in str(error))
    once, again = (
        crml.simulate(entries=count, set=keys | {"bandwidth_hz": width_hz, "max_signals": 3}) for count in (2, 3)
    )
    assert np.isfinite(once["iq"]).all()
    assert_same_entries(once, again[:2])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"classes": ["OFDM64"]}, "did you mean 'OFDM-64'"),
        ({"classes": ["OFDM-2048"], "class_limits": True}, "OFDM-2048 must be .* meet class_limits"),
        ({"classes": ["radar-LFM"], "bandwidth_hz": 1e4}, "fill its box"),
        ({"classes": ["CSS"], "spreading_factor": 12}, "fill its box"),
        ({"duration_s": 1e-3}, "fill its box"),
        ({"classes": ["16FSK"]}, "widest signal"),
        ({"center_hz": 7e4}, "leaves the band"),
        ({"duration_s": 1e-6, "classes": ["tone"]}, "16 samples"),
        ({"adc_bits": 8}, "headroom_db"),
        ({"spurs": 2}, "spur_below_db"),
        ({"bandwidth_hz": 1e4, "symbol_rate_hz": 1e4}, "both given"),
        ({"constellations": {"QPSK": [[1, 0], [0, 1]]}}, "crml's own"),
        ({"constellations": {"mine": [1, 2]}}, "must be a pair"),
        ({"channel": "TDL-A", "delay_spread_s": 1}, "last path"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(keys, cause):
    with pytest.raises(crml.CrmlError, match=cause):
        crml.simulate(set=keys)


def test_the_family_score_forgives_a_sibling_and_equals_cocos(tmp_path):
    folder = crml.generate(preset="wide", entries=80, splits="test", out=tmp_path, progress=False).folder
    entries = crml.load(folder)
    rows = true_rows(entries)
    sibling = {family: name for name in entries.classes["modulation"] for family in [FAMILY_OF[name]]}
    report = crml.score(rows | {"modulation": [sibling[FAMILY_OF[name]] for name in rows["modulation"]]}, data=folder)
    assert report["joint_family"]["mAP"] == report["detection"]["mAP"] == 1 > 0.3 > report["joint"]["mAP"]
    assert list(report["by_snr_db"]) == ["under 0", "0 to 5", "5 to 10", "10 to 15", "15 to 20", "20 to 25", "25 up"]
    assert "joint_family" in str(report)
    rough = noisy_rows(entries, timed=True)
    precision = coco_evaluation(entries, rough, joint=True, n_samples=16384)[0][..., 0]
    assert crml.score(rough, data=folder)["joint"]["mAP"] == pytest.approx(precision[precision > -1].mean())
    shared = {name: np.repeat(values, 3) for name, values in rows.items()}  # Two siblings together outweigh a stranger.
    shared["modulation"] = np.ravel(
        [(name, sibling[FAMILY_OF[name]], "FM" if name == "tone" else "tone") for name in rows["modulation"]]
    )
    assert (
        crml.score(shared | {"score": np.tile([0.3, 0.3, 0.4], len(rows["id"]))}, data=folder)["joint_family"]["mAP"]
        == 1
    )


@pytest.mark.parametrize(
    ("preset", "keys"),
    [
        ("crml23", {"duration_s": 2e-3}),
        ("crml23", {"duration_s": 3e-4, "bandwidth_hz": 8e4}),
        ("wide", {"modulation": "QPSK", "spurs": 5, "spur_below_db": 20}),
        ("amc", {"spurs": 3, "spur_below_db": 10, "snr_db": 30}),
        ("amc", {"channel": "TDL-B", "lowpass": False, "backoff_db": 3}),
    ],
)
def test_verify_passes_good_data(preset, keys, tmp_path):
    crml.verify(crml.generate(preset=preset, set=keys, entries=60, splits="test", out=tmp_path, progress=False).folder)


def test_class_limits_keep_within_the_longest_duration():
    keys = {"duration_s": {"min": 1e-3, "max": 2e-3}, "modulation": ["QPSK", "FM", "2FSK"]}
    signals = crml.simulate("wide", entries=30, set=keys).signals
    assert (signals["stop_sample"] - signals["start_sample"]).max() <= 2001


@pytest.mark.parametrize("preset", ["wide", "amc"])
def test_golden_rows(preset):
    """These pin the latest version. Rounding is left out, as it can turn a machine's last bit into a whole step."""
    golden = json.loads((Path(__file__).parent / "golden_library.json").read_text())[preset]
    assert crml.simulate(preset, split="test")["data_id"][0] == golden["data_id"]
    entries = crml.simulate(preset, split="test", entries=12, set={"adc_bits": np.inf})
    for row, expected in zip(entries, golden["rows"], strict=True):
        iq = row["iq"][:, 50 :: row["iq"].shape[1] // 8]
        np.testing.assert_allclose(iq, expected.pop("iq"), atol=1e-5 * row["iq"].std(), rtol=0)
        for name, values in expected.items():
            np.testing.assert_array_equal(row[name], values)


def test_edge_fraction_is_the_share_of_bursts_at_either_end():
    signals = crml.simulate(entries=2000, set=TONE | {"duration_s": 1e-3, "edge_fraction": 0.4}).signals
    shares = np.mean(signals["start_sample"] == 0), np.mean(signals["stop_sample"] == 4000)
    assert shares == pytest.approx((0.2, 0.2), abs=0.03)


def test_a_presets_weights_give_way_to_other_classes():
    signals = crml.simulate("wide", entries=60, set={"classes": ["BPSK", "OQPSK"]}).signals
    assert np.mean(signals["modulation"]) == pytest.approx(0.5, abs=0.12)
    with pytest.raises(crml.CrmlError, match="8PSK is not among the classes"):
        crml.simulate("wide", set={"classes": ["BPSK"], "modulation": ["BPSK", "8PSK"]})


def test_class_limits_leave_room_for_a_low_duty_cycle():
    signals = crml.simulate("wide", entries=40, set={"classes": ["radar-LFM"], "duty_cycle": 0.01}).signals
    assert np.median(signals["duty_cycle"]) == pytest.approx(0.01, rel=0.2)


def test_a_radar_class_is_refused_if_any_of_its_pulses_cannot_fit():
    with pytest.raises(crml.CrmlError, match="fill its box"):
        crml.simulate(set={"classes": ["radar-Frank"], "bandwidth_hz": 2e4})


@pytest.mark.parametrize(
    ("keys", "version"),
    [
        ({}, 1),
        ({"classes": ["AM-DSB", "QPSK"], "modulation": "QPSK"}, 1),
        ({"duration_s": 5e-3}, 3),
        ({"classes": ["AM-DSB"]}, 2),
        ({"channel": "TDL-D", "doppler_hz": 0}, 1),
        ({"channel": "TDL-D"}, 2),
    ],
)
def test_the_generator_version_goes_by_the_features_in_use(keys, version, tmp_path):
    crml.generate(set=keys, entries=1, out=tmp_path, progress=False)
    assert read_manifest(tmp_path).generator_version == version
