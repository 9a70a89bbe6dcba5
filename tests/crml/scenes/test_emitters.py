"""Emitter tables: their keys, counts, bursts and hops, and what the entry and the band cut off."""

import tomllib

import numpy as np
import pytest
import scipy.special

import crml
from crml.kinds.selection import select_recipe
from crml.recipes.text import recipe_toml
from tests.helpers import assert_same_entries, complex_of, decibels

FS, N = 1e6, 8192
PLAIN = {"sample_rate_hz": FS, "n_samples": N, "empty_fraction": 0, "channel": "none", "clock_ppm": 0, "noise": False}
BURST = {"waveform": "QPSK", "bandwidth_hz": 1e5, "duration_s": 1e-3}


def simulate(entries=50, top=None, **tables):
    return crml.simulate(recipe=PLAIN | (top or {}) | {"emitter": tables}, entries=entries)


def named(batch, column="modulation"):
    return np.array(batch.classes[column])[batch.signals[column]]


def emitters_of(batch):
    """Each emitter's bursts, in time, as positions among the signals."""
    order = np.lexsort((batch.signals["start_sample"], batch.signals["emitter_id"], batch.signal_rows))
    keys = (batch.signal_rows * 10_000 + batch.signals["emitter_id"])[order]
    return np.split(order, np.flatnonzero(np.diff(keys)) + 1)


def test_each_table_has_its_own_keys_over_the_recipes():
    batch = simulate(
        top={"sample_rate_hz": 4e7, "bandwidth_hz": 1e6, "channel": "rician", "power_db": -3},
        wifi={"waveform": "OFDM-64", "bandwidth_hz": 16e6, "channel": "none"},
        ble={"waveform": "2GFSK", "symbol_rate_hz": 1e6, "fsk_index": 0.5, "gaussian_bt": 0.5, "count": 2},
        FM={"power_db": 10, "channel": "none"},
    )
    signals, names = batch.signals, named(batch)
    assert batch.classes["modulation"] == ("wifi", "ble", "FM")
    assert set(zip(names, named(batch, "waveform"), named(batch, "family"), named(batch, "channel"), strict=True)) == {
        ("wifi", "OFDM-64", "OFDM", "none"),
        ("ble", "2GFSK", "FSK", "rician"),
        ("FM", "FM", "FM", "none"),
    }
    for name, count, width_hz in (("wifi", 1, 16e6), ("ble", 2, 1.04e6), ("FM", 1, 1e6)):
        assert signals["bandwidth_hz"][names == name] == pytest.approx(width_hz, rel=0.03)
        assert (np.bincount(batch.signal_rows[names == name]) == count).all()
    assert signals["signal_power_db"][names == "wifi"] == pytest.approx(-3, abs=0.3)
    assert signals["signal_power_db"][names == "FM"] == pytest.approx(10, abs=0.1)
    assert all(sorted(ids) == [0, 1, 2, 3] for ids in batch["emitter_id"])


def test_tables_share_classes_or_keep_their_waveforms_names():
    batch = simulate(
        a={"waveform": "BPSK", "class": "data"},
        b={"waveform": ["16QAM", "FM"], "class": "waveform"},
        c={"waveform": "8PSK", "class": "data"},
        d={"waveform": ["OOK", "2FSK"], "family": "other"},
    )
    assert batch.classes["modulation"] == ("data", "16QAM", "FM", "d")
    assert set(zip(named(batch), named(batch, "family"), strict=True)) == {
        *[("data", "PSK"), ("16QAM", "QAM"), ("FM", "FM"), ("d", "other")]
    }


def test_a_file_a_dict_and_set_give_the_same_rows(tmp_path, run):
    (tmp_path / "band.toml").write_text('n_samples = 4000\n[emitter.meter]\nwaveform = "2GMSK"\n[emitter.QPSK]\n')
    options = ["--recipe", "band.toml", "--set", "emitter.Meter.count=2", "--entries", 5, "--splits", "train"]
    assert run("generate", *options).returncode == 0
    given = {"n_samples": 4000, "emitter": {"meter": {"waveform": "2GMSK", "count": 2}, "QPSK": {}}}
    assert_same_entries(crml.load(tmp_path / "data/band")[:], crml.simulate(recipe=given, entries=5))
    recipe = select_recipe(None, given, None)[1]
    assert select_recipe(None, tomllib.loads(recipe_toml(recipe)), None)[1] == recipe
    assert "passed" in run("verify", "data/band").stdout


def test_tables_take_the_place_of_a_presets_classes_and_counts():
    batch = crml.simulate("wide", set={"emitter.link.waveform": "QPSK", "emitter.link.count": 3}, entries=30)
    assert batch.classes["modulation"] == ("link",)
    assert set(np.diff(batch.offsets)) == {0, 3}


def test_a_tables_own_symbol_rate_holds_for_any_waveform_with_symbols():
    batch = crml.simulate(recipe=PLAIN | {"emitter.802.11.waveform": "OFDM-64", "emitter.802.11.symbol_rate_hz": 2e3})
    assert (batch.classes["modulation"], batch.signals["symbol_rate_hz"]) == (("802.11",), pytest.approx(2e3))


def test_the_order_of_tables_only_numbers_the_classes():
    one, other = simulate(5, a=BURST, b=BURST | {"waveform": "FM"}), simulate(5, b=BURST | {"waveform": "FM"}, a=BURST)
    np.testing.assert_array_equal(one["iq"], other["iq"])
    np.testing.assert_array_equal(named(one), named(other))
    assert one["data_id"][0] != other["data_id"][0]


def test_rows_do_not_depend_on_their_batch():
    recipe = PLAIN | {"emitter": {"a": BURST | {"bursts": np.inf, "gap_s": {"min": 0, "max": 2e-3}, "count": [1, 5]}}}
    assert_same_entries(
        crml.simulate(recipe=recipe, entries=2, first_id=7), crml.simulate(recipe=recipe, entries=9)[7:]
    )


def test_an_emitter_sends_its_bursts_with_their_gaps_and_keeps_its_parameters():
    table = {"waveform": "2GFSK", "bandwidth_hz": {"min": 5e4, "max": 1e5}, "duration_s": {"min": 5e-4, "max": 1e-3}}
    table |= {"bursts": 3, "gap_s": {"min": 1e-3, "max": 2e-3}, "count": 2, "power_db": {"min": -20, "max": 20}}
    batch = simulate(top={"clock_ppm": {"min": -20, "max": 20}}, meter=table)
    signals, emitters = batch.signals, np.array(emitters_of(batch))
    assert emitters.shape == (100, 3)
    gaps = signals["start_sample"][emitters[:, 1:]] - signals["stop_sample"][emitters[:, :-1]]
    assert 1000 <= gaps.min() < 1100 < 1900 < gaps.max() <= 2000
    assert np.ptp((signals["stop_sample"] - signals["start_sample"])[emitters], axis=1).mean() > 150
    for name in ("center_hz", "bandwidth_hz", "fsk_index", "clock_ppm"):
        assert not np.ptp(signals[name][emitters], axis=1).any()
    assert np.ptp(signals["signal_power_db"][emitters], axis=1).max() < 0.5 < np.ptp(signals["signal_power_db"])
    assert (signals["visible_fraction"] == 1).all()


def test_hoppers_use_every_centre_and_dodge_each_other():
    batch = simulate(a=BURST | {"bursts": np.inf, "gap_s": 1e-4, "hop_hz": [-3e5, 0, 3e5], "count": 2})
    centers, counts = np.unique(batch.signals["center_hz"], return_counts=True)
    assert centers.tolist() == [-3e5, 0, 3e5]
    assert counts / counts.sum() == pytest.approx(1 / 3, abs=0.05)
    assert np.mean([len(set(batch.signals["center_hz"][own])) for own in emitters_of(batch)]) > 2.7
    assert np.mean([len(set(ids)) for ids in batch["emitter_id"]]) == 2
    for entry in batch:
        meet = entry["start_sample"][:, None] < entry["stop_sample"]
        assert (meet & meet.T & (entry["center_hz"][:, None] == entry["center_hz"])).sum() == len(meet)


def test_endless_bursts_cover_the_entry_at_their_duty_cycle_and_are_cut_at_its_ends():
    batch = simulate(400, a=BURST | {"bursts": np.inf, "gap_s": 5e-4})
    signals, on = batch.signals, np.zeros(N + 1)
    np.add.at(on, signals["start_sample"], 1)
    np.add.at(on, signals["stop_sample"], -1)
    assert np.cumsum(on)[:N].reshape(8, -1).mean(axis=1) / 400 == pytest.approx(2 / 3, abs=0.07)
    np.testing.assert_allclose(signals["visible_fraction"], (signals["stop_sample"] - signals["start_sample"]) / 1000)
    assert signals["visible_fraction"].min() * 1e-3 * signals["symbol_rate_hz"][0] >= 16
    is_cut = (signals["start_sample"] == 0) & (signals["visible_fraction"] < 0.8)
    first_samples = complex_of(batch["iq"])[batch.signal_rows[is_cut], 0]
    assert np.mean(np.abs(first_samples) ** 2) == pytest.approx(1, abs=0.15)  # No ramp where the entry cuts it.


def test_a_train_with_long_gaps_still_shows_a_burst():
    assert (np.diff(simulate(a=BURST | {"bursts": np.inf, "gap_s": 30}).offsets) == 1).all()


def test_fading_runs_on_from_burst_to_burst():
    table = {"waveform": "tone", "duration_s": 2e-4, "bursts": 6, "gap_s": 8e-4, "center_hz": 0, "doppler_hz": 200}
    top = {"path_delays_s": [0], "path_gains_db": [0]}
    plain, faded = (simulate(1500, top, a=table | {"channel": name}) for name in ("none", "rayleigh"))
    middles = plain.signal_rows, plain.signals["start_sample"] + 100
    gains = (complex_of(faded["iq"])[middles] / complex_of(plain["iq"])[middles]).reshape(-1, 6)
    j0 = scipy.special.j0(2 * np.pi * 200 * 1e-3 * np.arange(6))
    np.testing.assert_allclose(np.mean(gains * gains[:, :1].conj(), axis=0), j0, atol=0.08)


@pytest.mark.parametrize("waveform", ["QPSK", "OFDM-64"])
@pytest.mark.parametrize(("center_hz", "width_hz"), [(4.5e5, 3e5), (-5.4e5, 2e5), (1e5, 2.5e6)])
def test_the_bands_edge_cuts_a_signal_and_nothing_wraps(waveform, center_hz, width_hz):
    """The same signal, sampled 8 times as fast and then filtered, is the reference."""
    table = {"waveform": waveform, "bandwidth_hz": width_hz, "center_hz": center_hz}
    batch = simulate(4, {"placement": "free"}, a=table)
    whole = simulate(4, {"placement": "free", "sample_rate_hz": 8 * FS, "n_samples": 8 * N}, a=table)
    low, high = max(center_hz - width_hz / 2, -FS / 2), min(center_hz + width_hz / 2, FS / 2)
    assert batch.signals["center_hz"] == pytest.approx((low + high) / 2)
    assert batch.signals["bandwidth_hz"] == pytest.approx(high - low)
    assert batch.signals["visible_fraction"] == pytest.approx((high - low) / width_hz)

    def density(entries, size):
        power = np.abs(np.fft.fftshift(np.fft.fft(complex_of(entries["iq"]) * np.hanning(size)), axes=1) / size) ** 2
        return power[:, size // 2 - N // 2 :][:, :N].reshape(4, 32, -1).sum(axis=(0, 2))

    ours, reference = density(batch, N), density(whole, 8 * N)
    inner = slice(2, -2)
    assert ours[inner] == pytest.approx(reference[inner], rel=0.25, abs=1e-4 * reference.max())
    if width_hz < FS:
        assert decibels(ours[0 if center_hz > 0 else -1] / ours.max()) < -60


def test_hops_outside_the_band_are_left_out():
    table = BURST | {"bursts": 4, "gap_s": 1e-4, "hop_hz": [0, 2e6]}
    batch = simulate(200, {"placement": "free"}, a=table)
    assert set(batch.signals["center_hz"]) == {0}
    assert len(batch.signal_rows) / 800 == pytest.approx(0.5, abs=0.06)


def test_free_signals_overlap_and_the_middle_of_the_band_is_untouched():
    apart, free = (simulate(3, {"placement": name}, a=BURST | {"center_hz": 1e5}) for name in ("apart", "free"))
    np.testing.assert_array_equal(free["iq"], apart["iq"])
    assert (np.diff(simulate(5, {"placement": "free"}, a={"waveform": "FM", "count": 30}).offsets) == 30).all()


@pytest.mark.parametrize(
    ("top", "tables", "cause"),
    [
        ({}, {"meter": {}}, r"\[emitter.meter\]: it has no waveform"),
        ({}, {"a": {"waveform": "QSPK"}}, r"of waveform in \[emitter.a\]; did you mean"),
        ({}, {"a": {"waveform": "FM", "fm_indx": 2}}, r"'fm_indx' in \[emitter.a\]; did you mean 'fm_index'"),
        ({}, {"FM": {"snr_db": 3}}, "give inband_snr_db or power_db"),
        ({}, {"FM": {"gain_db": 3}}, r"gain_db in \[emitter.FM\] holds for the whole entry; move it"),
        ({}, {"FM": {"symbol_rate_hz": 1e4}}, "give bandwidth_hz instead"),
        ({}, {"tone": {"bandwidth_hz": 1e4}}, "bandwidth_hz means nothing to tone"),
        ({"count": 2}, {"FM": {}}, "count is a key of an emitter"),
        ({"wifi": {"waveform": "FM"}}, {"FM": {}}, r"write \[emitter.wifi\]"),
        ({}, {"802": {"11": {}}}, r'write \[emitter."802.11"\]'),
        ({"placement": "free"}, {"FM": {"hop_hz": [-2e6, 2e6]}}, "hop_hz lies outside the band"),
        ({}, {"FM": {"modulation": "QPSK"}}, "give waveform instead"),
        ({}, {"FM": {"count": -1}}, r"count in \[emitter.FM\] must be"),
        ({}, {"FM": {"fsk_index": 1}}, r"\[emitter.FM\]: fsk_index means nothing to FM"),
        ({}, {"FM": {"bursts": 2, "gap_s": 1}}, "give a finite duration_s"),
        ({}, {"a": BURST | {"bursts": 2}}, r"\[emitter.a\]: .* give gap_s"),
        ({}, {"a": BURST | {"gap_s": 2}}, "give bursts"),
        ({}, {"FM": {"center_hz": 0, "hop_hz": 0}}, "both given"),
        ({}, {"FM": {"hop_hz": [0, 868e6]}}, r"\[emitter.FM\]: hop_hz reaches 8.68e\+08"),
        ({"placement": "free"}, {"FM": {"center_hz": 868e6}}, "which is carrier_hz"),
        ({}, {"FM": {"bandwidth_hz": 9e5}}, r"\[emitter.FM\]: the widest signal .* lower bandwidth_hz"),
        ({}, {"FM": {"channel": "rayleigh", "doppler_hz": 1e5}}, r"\[emitter.FM\]: doppler_hz reaches"),
        ({}, {"a": BURST | {"duration_s": 2e-5}}, r"\[emitter.a\]: QPSK must be .* fill its box"),
        ({}, {"a": {"waveform": ["FM", "QPSK"]}}, "two families, FM and PSK"),
        ({}, {"FM": {"count": 20, "bandwidth_hz": 1e5}}, r"\[emitter.FM\]: its count cannot be met"),
        ({}, {"a": {"waveform": "FM", "center_hz": 0}, "b": {"waveform": "FM", "center_hz": 0}}, "cannot be met"),
        ({"n_samples": 2**18}, {"tone": {"duration_s": 2e-5, "bursts": np.inf, "gap_s": 0}}, "4,096 bursts"),
        ({"max_signals": 3}, {"FM": {}}, "give each table its count"),
        ({"classes": ["other"]}, {"FM": {}}, "its class FM is not among the classes"),
        ({"placement": "packed"}, {"a": BURST}, "cannot have duration_s"),
        ({}, {"a b": {}}, "needs a name"),
        ({}, {"a": 3}, "is no table"),
    ],
)
def test_an_impossible_table_gets_one_line_with_its_mend(top, tables, cause):
    with pytest.raises(crml.CrmlError, match=cause) as caught:
        simulate(1, top, **tables)
    assert "\n" not in str(caught.value)
