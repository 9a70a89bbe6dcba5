"""The fast renderer against the equations."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import crml
from crml.kinds.selection import select_recipe
from crml.randomness.stream import Stream
from crml.scenes.rendering.renderer import SceneRenderer
from crml.waveforms.catalog import ADDED
from crml.waveforms.waveform import Modulator, Waveform
from tests import reference
from tests.helpers import complex_of, decibels, error_db

FS = 150e3
ECHOES = {"path_delays_s": [0.4 / FS, 2.5 / FS, 7.31 / FS, 40 / FS], "path_gains_db": [0, -1, -3, -3]}
CASES = {
    "crml23": {},
    "no fading": {"channel": "none"},
    "fractional rates": {"samples_per_symbol": {"min": 4.1, "max": 40}, "rolloff": {"min": 0.05, "max": 1}},
    "delays of several samples": {**ECHOES, "channel": ["none", "rayleigh", "rician"], "carrier_hz": 9e8},
    "doppler of 1 %": {"doppler_hz": 1500, **ECHOES},
    "any doppler": {"doppler_hz": {"min": 1, "max": 1500, "log": True}, "k_factor": {"min": 0, "max": 100}},
    "no low-pass": {"lowpass": False, **ECHOES, "channel": ["none", "rician"]},
    "no low-pass, odd span": {"lowpass": False, "pulse_span": 3, "rolloff": [0.05, 1]},
    "two samples a symbol": {"samples_per_symbol": 2, "rolloff": 1, "guard": 1, **ECHOES},
    "just band-limited": {"samples_per_symbol": 2.02, "guard": 1, **ECHOES},
    "shortest pulse": {"pulse_span": 2, "rolloff": {"min": 0.05, "max": 1}, **ECHOES},
    "longest pulse": {"pulse_span": 64, "rolloff": {"min": 0.05, "max": 0.1}, "n_samples": 333},
    "shortest entry": {"n_samples": 64, "max_signals": 2},
    "long entry": {"n_samples": 20_001, "max_signals": 1, "doppler_hz": [36, 1500]},
    "slow symbols": {"symbol_rate_hz": 77.7, "max_signals": 3},
    "fast clock": {"clock_ppm": [-50_000, 50_000], "power_db": {"min": -20, "max": 20}, **ECHOES},
}


def compare(keys, baseband=reference.linear_baseband, first_id=2**40):
    recipe = select_recipe(None, None, {"empty_fraction": 0, **keys})[1]
    renderer, stream, ids = SceneRenderer(recipe), Stream(7, "test"), first_id + np.arange(4)
    entries, signals = reference.render(recipe, renderer.drawer.draw(stream, ids), baseband)
    rendered = renderer.render(stream, ids)
    assert error_db(complex_of(rendered["iq"]), entries) < -60
    assert error_db(complex_of(renderer.render_signals(stream, ids)), signals) < -60
    np.testing.assert_allclose(rendered.signals["signal_power_db"], decibels(np.mean(abs(signals) ** 2, 1)), atol=0.03)


@pytest.mark.parametrize("case", CASES)
def test_renderer_is_within_60_db_of_the_equations(case):
    compare(CASES[case])


@settings(max_examples=40)
@given(
    st.fixed_dictionaries(
        {
            "n_samples": st.integers(64, 700),
            "samples_per_symbol": st.floats(2, 60),
            "rolloff": st.floats(0.05, 1),
            "pulse_span": st.integers(2, 20),
            "lowpass": st.booleans(),
            "doppler_hz": st.floats(0, 1500),
            "path_delays_s": st.lists(st.floats(0, 12 / FS), min_size=3, max_size=3),
        }
    )
)
def test_any_recipe_is_within_60_db_of_the_equations(keys):
    assume(reference.occupied_bandwidth(keys["rolloff"], keys["pulse_span"]) < 0.99 * keys["samples_per_symbol"])
    compare({**keys, "guard": 1, "max_signals": 2})


def sweep(times):
    return np.exp(1j * np.pi * 1e-4 * (times - 600) ** 2)


def add_modulator(monkeypatch, write):
    """A waveform that the renderer has never heard of, 0.12 cycles a step wide."""
    monkeypatch.setitem(ADDED, "new", Waveform("new", "other", lambda: Modulator(write, width=0.12)))
    return {"classes": ["new"], "bandwidth_hz": 0.12 * FS}


def test_any_modulator_passes_through_the_channel(monkeypatch):
    def write(burst, out):
        samples = sweep(burst.step_rate * (burst.first_sample + np.arange(burst.wanted)))
        out[:, : burst.wanted] = samples.real, samples.imag

    keys = add_modulator(monkeypatch, write) | ECHOES | {"doppler_hz": 500, "clock_ppm": 1000}
    compare(keys, lambda recipe, stream, signal, n: sweep(n * signal["step_rate"]))


@pytest.mark.parametrize("span", [2, 3, 4, 5, 16])
def test_bandwidth_is_the_99_percent_bandwidth_of_the_pulse(span):
    signals = crml.simulate(entries=12, set={"pulse_span": span, "rolloff": {"min": 0.05, "max": 1}}).signals
    expected = [reference.occupied_bandwidth(rolloff, span) for rolloff in signals["rolloff"]]
    np.testing.assert_allclose(signals["bandwidth_hz"] / signals["symbol_rate_hz"], expected, rtol=5e-3)


def test_clean_signals_and_noise_add_up_to_the_entry():
    noisy, clean = (crml.simulate(entries=50, set={"noise": noise}, clean_signals=True) for noise in (True, False))
    np.testing.assert_allclose([row["signal_iq"].sum(axis=0) for row in noisy], clean["iq"], atol=1e-5)
    np.testing.assert_array_equal(noisy.signals["signal_snr_db"], clean.signals["signal_snr_db"])


def test_a_non_finite_sample_is_never_returned(monkeypatch):
    def write(burst, out):
        out[:] = 1
        out[1, 77] = np.nan

    renderer = SceneRenderer(select_recipe(None, None, add_modulator(monkeypatch, write))[1])
    with pytest.raises(FloatingPointError, match="entry 0"):
        renderer.render(Stream(0, "train"), np.arange(3))


@pytest.mark.parametrize(
    "keys",
    [
        {"n_samples": 2**22, "max_signals": 1},
        {"power_db": [-100, 100], "snr_db": [-100, 100], "k_factor": 1e9},
        {"inband_snr_db": [-100, 100], "snr_db": [-100, 100], "samples_per_symbol": [3, 1e9], "max_signals": 3},
        {"sample_rate_hz": 1, "doppler_hz": 0.01, "carrier_hz": 1e12},
        {"sample_rate_hz": 1e12, "path_delays_s": [1e-10 * k for k in range(32)], "path_gains_db": [0] * 32},
        {"path_delays_s": [16384 / FS], "path_gains_db": [-100], "n_samples": 64},
        {"samples_per_symbol": 7000, "n_samples": 64},
    ],
)
def test_keys_work_at_their_limits(keys):
    batch = crml.simulate(entries=3, set={**keys, "empty_fraction": 0})
    assert all(np.isfinite(values).all() for name, values in batch.arrays.items() if name != "data_id")
    assert np.all(np.abs(batch["iq"]).max(axis=(1, 2)) > 0)
