import numpy as np
import pytest
from scipy import stats

import crml
from crml.kinds import all_kinds
from crml.kinds.selection import select_recipe
from crml.recipes.text import parse_assignments

PRESETS = [preset.name for kind in all_kinds().values() for preset in kind.presets]


def drawn(value):
    keys = parse_assignments([f"snr_db={value}", "n_samples=64", "empty_fraction=1"])
    return crml.simulate(entries=20_000, set=keys)["snr_db"]


def test_each_form_of_value_has_its_distribution():
    assert stats.kstest(drawn("{min=-3,max=5}"), stats.uniform(-3, 8).cdf).pvalue > 1e-3
    assert stats.kstest(drawn("{min=0.1,max=50,log=true}"), stats.loguniform(0.1, 50).cdf).pvalue > 1e-3
    for text, values, shares in [
        ("{min=0,max=0.3,step=0.1}", [0, 0.1, 0.2, 0.3], [0.25] * 4),
        ("1,2,inf", [1, 2, np.inf], [1 / 3] * 3),
        ("{values=[1,2,3],weights=[3,0,1]}", [1, 3], [0.75, 0.25]),
    ]:
        found, counts = np.unique(drawn(text), return_counts=True)
        np.testing.assert_allclose(found, values, rtol=1e-6)
        np.testing.assert_allclose(counts / 20_000, shares, atol=0.012)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_printed_preset_is_the_same_recipe(preset, tmp_path):
    (tmp_path / "r.toml").write_text(crml.presets(preset))
    assert select_recipe(None, tmp_path / "r.toml", None) == select_recipe(preset, None, None)


@pytest.mark.parametrize(
    "content",
    [
        b'\xef\xbb\xbfsnr_db = [10]\r\n\r\nmodulation = ["BPSK", "8PSK"]\r\n',
        b'# a title\nPreset = "CRML23"\nMODULATION = ["bpsk", "8psk"]\nSNR_dB = 10.0',
    ],
)
def test_a_file_as_people_save_it_gives_the_same_data(content, tmp_path):
    (tmp_path / "r.toml").write_bytes(content)
    expected = crml.simulate(set=parse_assignments(["snr_db=10", "modulation=BPSK,8PSK"]))
    assert crml.simulate(recipe=tmp_path / "r.toml")["data_id"] == expected["data_id"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("snr_db = 1".encode("utf-16"), "UTF-8"),
        (b"snr_db = ", "not valid TOML"),
        (b"snr = 3", "in .*r.toml; did you mean"),
        (b"#" * 2**21, "1 MiB"),
    ],
    ids=["utf-16", "syntax", "key", "size"],
)
def test_a_bad_file_is_refused(content, cause, tmp_path):
    (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(crml.CrmlError, match=cause):
        crml.simulate(recipe=tmp_path / "r.toml")


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        ("snr=3", "did you mean 'snr_db'"),
        ("snr_db=nan", "snr_db must be a number"),
        ("snr_db=-inf", "snr_db must be a number"),
        ("snr_db", "cannot read"),
        ("snr_db=[]", "from 1 to"),
        ("snr_db={min=5,max=1}", "swap"),
        ("snr_db={min=0,max=inf}", "the max of snr_db"),
        ("snr_db={min=0,max=1,log=true}", "above 0"),
        ("snr_db={min=0,max=1,step=0}", "the step"),
        ("snr_db={values=[1,2],weights=[1]}", "a weight for each"),
        ("snr_db={min=1}", "either"),
        ("n_samples=100,200", "never drawn"),
        ("n_samples=63", "from 64"),
        ("n_samples=100.5", "whole number"),
        ("max_signals=-1", "max_signals must be"),
        ("lowpass=1", "true or false"),
        ("modulation=QAM16", "did you mean '16QAM'"),
        ("channel={min=0,max=1}", "no range"),
        ("classes=BPSK,BPSK", "twice"),
        ("classes=BPSK modulation=QPSK", "not among the classes"),
        ("samples_per_symbol=2 rolloff=0.5,1", "needs a slot of"),
        ("guard=9", "needs a slot of"),
        ("samples_per_symbol=1e6", "set max_signals"),
        ("symbol_rate_hz=8e4", "half the band"),
        ("symbol_rate_hz=1e4 samples_per_symbol=4", "keep one"),
        ("inband_snr_db=3 snr_db=10,inf", "finite snr_db"),
        ("path_delays_s=0", "the same number"),
        ("path_delays_s=0,1,2", "16,384 samples"),
        ("doppler_hz=1501", "1 % of the sample rate"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(assignments, cause):
    with pytest.raises(crml.CrmlError, match=cause) as caught:
        crml.simulate(set=parse_assignments(assignments.split()))
    assert "\n" not in str(caught.value)


def test_a_symbol_rate_replaces_samples_per_symbol():
    by_rate, by_period = (crml.simulate(set=keys) for keys in ({"symbol_rate_hz": 15e3}, {"samples_per_symbol": 10}))
    np.testing.assert_array_equal(by_rate["iq"], by_period["iq"])
