"""Waveforms that users write as functions."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.signal

import crml
from crml.waveforms.catalog import ADDED
from tests.helpers import alone

KEYS = {"classes": ["mine"], "bandwidth_hz": 2e4}


@pytest.fixture(autouse=True)
def forget_mine():
    yield
    ADDED.pop("mine", None)


def hopping(count, random, tones=3):
    return np.exp(2j * np.pi * np.cumsum(np.repeat(random.integers(tones, count // 16 + 1), 16) / 16))


def data_id():
    return crml.simulate(set=KEYS)["data_id"][0]


def test_a_users_waveform_gets_a_measured_box_and_unit_power():
    @crml.waveform("mine", family="FSK")
    def two_tones(count, random):
        return 7 * np.exp(2j * np.pi * (np.outer(np.arange(count), [0.1, 0.3]) + random.uniform(2))).sum(axis=1)

    (samples,), signals = alone("mine", 1000, bandwidth_hz=1e5)
    assert sorted(np.fft.fftfreq(1000)[np.abs(np.fft.fft(samples)).argsort()[-2:]]) == pytest.approx([-0.05, 0.05])
    assert signals["signal_power_db"] == pytest.approx(0, abs=0.1)
    crml.waveform("mine")(lambda count, random: random.normal(count))
    with pytest.raises(crml.CrmlError, match="more samples for each cycle"):
        alone("mine")


def test_a_strong_carrier_does_not_narrow_the_box():
    @crml.waveform("mine")
    def shallow_am(count, random):
        audio = scipy.signal.resample(random.normal(count // 4 + 1).real, 4 * (count // 4 + 1))
        return 1 + 0.05 * audio / audio.std()

    (samples,), _ = alone("mine", bandwidth_hz=1e5)
    assert np.std(samples) == pytest.approx(0.05, rel=0.03)


def test_data_id_follows_what_the_function_returns():
    crml.waveform("mine")(hopping)
    first, settings = data_id(), {"tones": 3}
    crml.waveform("mine")(lambda count, random: hopping(count, random, settings["tones"]))
    assert data_id() == first
    settings["tones"] = 4
    changed = crml.simulate(set=KEYS)
    assert changed["data_id"][0] != first
    crml.waveform("mine")(lambda count, random: hopping(count, random, 4))
    np.testing.assert_array_equal(crml.simulate(set=KEYS)["iq"], changed["iq"])
    crml.waveform("mine", samples_per_symbol=16)(hopping)
    assert data_id() != first


def test_an_edited_function_never_mixes_with_the_old_rows(tmp_path, load_dataset):
    options = {"set": KEYS, "splits": "train", "out": tmp_path, "progress": False}
    crml.waveform("mine")(hopping)
    crml.generate(entries=4, **options)
    old = load_dataset(tmp_path)["train"][0]["iq"]
    crml.generate(entries=6, **options)
    crml.waveform("mine")(lambda count, random: hopping(count, random, 4))
    with pytest.raises(crml.CrmlError, match="waveform functions that returned other samples"):
        crml.generate(entries=8, **options)
    crml.generate(entries=4, overwrite=True, **options)
    assert load_dataset(tmp_path)["train"][0]["iq"] != old
    subprocess.run([sys.executable, "-m", "crml", "verify", tmp_path], check=True)
