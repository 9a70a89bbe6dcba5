"""The channel by its statistics, through `apply_channel`."""

import numpy as np
import pytest
from scipy import special, stats

import crml
from tests.helpers import complex_of, error_db

ONE_PATH = {"path_delays_s": [0], "path_gains_db": [0]}


def gains(rows, n_samples, sample_rate_hz=1e5, **keys):
    return crml.apply_channel(
        np.ones((rows, n_samples), complex), sample_rate_hz=sample_rate_hz, set={**ONE_PATH, **keys}
    )


@pytest.mark.parametrize(("channel", "k"), [("rayleigh", 0), ("rician", 1), ("rician", 4), ("rician", 10)])
@pytest.mark.parametrize("doppler_hz", [0, 900])
def test_the_envelope_is_rayleigh_or_rice(channel, k, doppler_hz):
    gain = gains(40_000, 64, channel=channel, k_factor=k or 5, doppler_hz=doppler_hz)
    rice = stats.rice(np.sqrt(2 * k), scale=np.sqrt(0.5 / (1 + k)))
    assert stats.kstest(np.abs(gain[:, 41]), rice.cdf).pvalue > 1e-3
    assert abs(gain.mean()) ** 2 / gain.var() == pytest.approx(k, rel=0.03, abs=1e-3)
    assert np.allclose(gain[:, 0], gain[:, -1]) == (doppler_hz == 0)


@pytest.mark.parametrize(
    ("sample_rate_hz", "doppler_hz", "n_samples"), [(150e3, 36, 4000), (1e4, 36, 1200), (2e6, 2e4, 1200)]
)
@pytest.mark.parametrize("channel", ["rayleigh", "rician"])
def test_the_scattered_part_has_j0_as_its_autocorrelation(sample_rate_hz, doppler_hz, n_samples, channel):
    gain = gains(5000, n_samples, sample_rate_hz, channel=channel, k_factor=3, doppler_hz=doppler_hz)
    scattered = (gain - np.sqrt(0.75)) * 2 if channel == "rician" else gain
    j0 = special.j0(2 * np.pi * doppler_hz / sample_rate_hz * np.arange(n_samples))
    assert np.abs(np.mean(scattered * scattered[:, :1].conj(), axis=0) - j0).max() < 0.05


def test_one_long_record_has_the_jakes_statistics():
    gain = gains(1, 2**20, channel="rayleigh", doppler_hz=1000)[0]
    lags = np.arange(0, 600, 7)
    correlation = np.array([np.vdot(gain[: len(gain) - lag], gain[lag:]) for lag in lags])
    assert np.abs(correlation / correlation[0] - special.j0(2 * np.pi * 0.01 * lags)).max() < 0.2


@pytest.mark.parametrize(("k_factor", "envelope_k"), [(1, 0.41), (4, 0.86), (10, 1.11)])
def test_the_papers_three_paths_add_as_one(k_factor, envelope_k):
    gain = crml.apply_channel(
        np.ones((60_000, 64), complex), sample_rate_hz=150e3, set={"channel": "rician", "k_factor": k_factor}
    )[:, 32]
    assert abs(gain.mean()) ** 2 / gain.var() == pytest.approx(envelope_k, rel=0.04)


def test_generated_signals_fade_with_j0_too():
    keys = {**ONE_PATH, "doppler_hz": 300, "max_signals": 1, "empty_fraction": 0, "modulation": "QPSK"}
    plain, faded = (
        complex_of(crml.simulate("crml23-ideal", entries=4000, set={**keys, "channel": c})["iq"])
        for c in ("none", "rayleigh")
    )
    gain = faded / plain
    j0 = special.j0(2 * np.pi * 300 / 150e3 * np.arange(1200))
    assert np.abs(np.mean(gain * gain[:, :1].conj(), axis=0) - j0).max() < 0.06


@pytest.mark.parametrize("delay", [0.03, 0.5, 3, 17.77])
def test_a_delay_is_exact_for_tones_across_the_band(delay):
    cycles, n = np.linspace(-0.45, 0.45, 41)[:, None], np.arange(400)
    keys = {"channel": "rician", "k_factor": 1e9, "path_delays_s": [delay / 1e6], "path_gains_db": [0]}
    out = crml.apply_channel(np.exp(2j * np.pi * cycles * n), sample_rate_hz=1e6, set=keys)
    expected = np.exp(2j * np.pi * cycles * (n - delay))
    assert max(error_db(a[100:300], b[100:300]) for a, b in zip(out, expected, strict=True)) < -60


def test_paths_have_their_mean_powers():
    impulses = np.zeros((20_000, 16), complex)
    impulses[:, 0] = 1
    keys = {"channel": "rayleigh", "path_delays_s": [0, 3e-6, 9e-6], "path_gains_db": [0, -3, -10]}
    power = np.mean(np.abs(crml.apply_channel(impulses, sample_rate_hz=1e6, set=keys)) ** 2, axis=0)
    np.testing.assert_allclose(power[[0, 3, 9]], np.array([1, 0.501, 0.1]) / 1.601, rtol=0.03)


def test_a_row_fades_the_same_in_any_batch_and_none_changes_nothing():
    samples = np.exp(1j * np.arange(6 * 99)).reshape(2, 3, 99)
    whole = crml.apply_channel(samples, sample_rate_hz=1e6, seed=3)
    np.testing.assert_array_equal(
        crml.apply_channel(samples[1, 1], sample_rate_hz=1e6, seed=3, first_id=4), whole[1, 1]
    )
    np.testing.assert_allclose(
        crml.apply_channel(samples, sample_rate_hz=1e6, set={"channel": "none"}), samples, atol=1e-6
    )


@pytest.mark.parametrize(
    ("samples", "cause"), [(np.ones((2, 99)), "complex array"), ([1j, np.nan], "NaN"), (np.ones(0, complex), "shape")]
)
def test_bad_samples_are_refused(samples, cause):
    with pytest.raises(crml.CrmlError, match=cause):
        crml.apply_channel(samples, sample_rate_hz=1e6)


@pytest.mark.parametrize("name", ["TDL-D", "TDL-E"])
def test_a_tdl_line_of_sight_has_seven_tenths_of_the_largest_doppler(name):
    """3GPP TR 38.901, section 7.7.2. The scattered paths have no mean, so the mean gain is the line of sight."""
    mean = gains(4000, 1000, channel=name, delay_spread_s=0, doppler_hz=500).mean(axis=0)
    share = {"TDL-D": 0.888, "TDL-E": 0.894}[name]
    np.testing.assert_allclose(mean, np.sqrt(share) * np.exp(2j * np.pi * 350 / 1e5 * np.arange(1000)), atol=0.02)
