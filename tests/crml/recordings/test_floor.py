import numpy as np
import pytest
import scipy.signal

from crml.recordings.floor import whiten
from tests.captures import band_limited, noise, psk
from tests.helpers import decibels

COUNT = 2**18


def levels_db(samples):
    """Return the whitened power in 64 bands, from the lowest frequency up."""
    return decibels(np.fft.fftshift(np.abs(whiten(samples, COUNT).spectrum) ** 2).reshape(64, -1).mean(axis=1))


@pytest.mark.parametrize("gain", [1e-30, 1, 1e30])
@pytest.mark.parametrize("band", [(-0.5, 0.5), (-0.3, 0.3), (0.05, 0.12)])
def test_noise_of_any_shape_and_gain_comes_out_with_a_power_of_1(band, gain):
    tilted = scipy.signal.lfilter([1, 0.5j], 1, band_limited(noise(COUNT), *band))
    assert np.abs(levels_db(gain * (tilted + 30))).max() < 0.7
    assert np.abs(levels_db(gain * tilted.real)).max() < 0.7


@pytest.mark.parametrize("stop", [COUNT // 4, COUNT * 9 // 10, COUNT])
def test_a_signal_keeps_its_snr_however_long_it_lasts(stop):
    samples = band_limited(noise(COUNT) + psk(COUNT, 0, stop, center=0.125, period=8, esn0_db=12, levels=4), -0.1, 0.35)
    found_db = levels_db(samples)
    np.testing.assert_allclose(found_db[38:42], decibels(1 + 10**1.2 * stop / COUNT), atol=0.7)
    assert np.abs(np.r_[found_db[:33], found_db[47:]]).max() < 0.7


def test_steady_ofdm_is_told_from_a_passband():
    bins = noise(1024 * 256).reshape(1024, 256) * (np.abs(np.fft.fftfreq(256)) < 0.15)
    bodies = np.fft.ifft(bins, norm="ortho")
    with_prefix = np.hstack([bodies[:, -32:], bodies]).ravel()[:COUNT]
    assert levels_db(noise(COUNT, 1) + 5 * with_prefix)[26:38].min() > 13
    assert levels_db(noise(COUNT, 1) + 5 * bodies.ravel())[26:38].max() < 1
