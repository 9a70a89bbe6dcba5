"""Every key of a class, measured from the samples over its whole range, with the low-pass on as by default."""

import komm
import numpy as np
import pytest
import scipy.signal

from crml.waveforms.catalog import WAVEFORM_KEYS
from crml.waveforms.families.constellations import MIN_NRZ_BT
from crml.waveforms.families.fsk import FSK_LEVELS
from crml.waveforms.families.ofdm import OFDM_SUBCARRIERS
from crml.waveforms.families.radar import RADAR_PULSES
from tests.helpers import FS, alone

LIMITS = {key.name: (key.limits.low, key.limits.high) for key in WAVEFORM_KEYS}


def across(key, count):
    return np.geomspace(*LIMITS[key], count).clip(*LIMITS[key]).tolist()


def density_of(samples, period):
    """Frequencies in symbol rates, and the share of the power at each, with any carrier left out."""
    rates, density = scipy.signal.welch(
        samples - samples.mean(), period, nperseg=32 * period, return_onesided=False, detrend=False
    )
    return rates, density / density.sum()


def test_every_key_is_tested_here():
    tests = " ".join(name for name in globals() if name.startswith("test_"))
    assert [key for key in LIMITS if key not in tests] == []


@pytest.mark.parametrize("depth", across("am_depth", 6))
@pytest.mark.parametrize("name", ["AM-DSB", "AM-SSB-WC"])
def test_am_depth(name, depth):
    (samples,), _ = alone(name, 2**17, bandwidth_hz=1e5, am_depth=depth)
    window = scipy.signal.windows.hann(len(samples))
    carrier = np.fft.fftfreq(2**21)[np.abs(np.fft.fft(samples * window, 2**21)).argmax()]
    samples = samples * np.exp(-2j * np.pi * carrier * np.arange(len(samples)))
    audio = samples / np.average(samples, weights=window) - 1
    assert 3 * np.std(audio.real) == pytest.approx(depth, rel=0.03)
    below = np.cumsum(np.abs(np.fft.fftshift(np.fft.fft(audio * window))) ** 2)
    low, high = np.searchsorted(below / below[-1], [0.005, 0.995]) / len(samples) - 0.5 + carrier
    assert -0.05 < min(low, carrier) < -0.043
    assert 0.043 < high < 0.05


@pytest.mark.parametrize("index", across("fm_index", 9))
def test_fm_index(index):
    (samples,), _ = alone("FM", 2**17, bandwidth_hz=1e5, fm_index=index)
    deviation = np.angle(samples[1:] * samples[:-1].conj()) / (2 * np.pi)
    shares = np.cumsum(np.abs(np.fft.rfft(deviation)) ** 2)
    highest = np.searchsorted(shares / shares[-1], 0.98) / len(deviation) / 0.97  # The audio's top 3 % holds 2 %.
    assert 3 * deviation.std() / highest == pytest.approx(index, rel=0.05)


def fit_fsk(name, levels, index, bt):
    """Decide the symbols, and fit each symbol's turn of phase to them. Return the index and a neighbour's share."""
    period = 8 * int(np.ceil(index * levels / 2 + 2))
    (samples,), _ = alone(name, 400 * period, samples_per_symbol=period, fsk_index=index, gaussian_bt=bt)
    phase, side = np.unwrap(np.angle(samples)), gaussian_neighbour(bt) if "G" in name else 0
    fits = []
    for first in np.arange(0, period, period / 128):
        steps = np.diff(np.interp(first + period * np.arange(399), np.arange(len(phase)), phase)) / np.pi
        response = 1 - 2 * side + 2 * side * np.cos(2 * np.pi * np.fft.rfftfreq(len(steps)))
        equalised = np.fft.irfft(np.fft.rfft(steps) / response, len(steps)) / index
        symbols = np.clip(2 * np.floor(equalised / 2) + 1, 1 - levels, levels - 1)
        sent = np.column_stack([np.roll(symbols, k) + np.roll(symbols, -k) for k in range(5)])[9:-9]
        taps, (error,), *_ = np.linalg.lstsq(sent, steps[9:-9])
        fits.append((np.sqrt(error / len(sent)) / index, 2 * taps.sum(), taps[1] / (2 * taps.sum())))
    error, *found = min(fits)
    assert error < 0.25  # Wrong decisions would leave 0.58.
    return found


def gaussian_neighbour(bt):
    """The share of a symbol's turn that a Gaussian filter moves into the next symbol."""
    shape = np.convolve(np.ones(200), scipy.signal.windows.gaussian(801, 200 * np.sqrt(np.log(2)) / (2 * np.pi * bt)))
    return shape[:400].sum() / shape.sum()


@pytest.mark.parametrize("index", across("fsk_index", 5))
@pytest.mark.parametrize("levels", FSK_LEVELS)
@pytest.mark.parametrize("kind", ["FSK", "GFSK"])
def test_fsk_index(kind, levels, index):
    assert fit_fsk(f"{levels}{kind}", levels, index, 0.5)[0] == pytest.approx(index, rel=0.02)


@pytest.mark.parametrize("bt", across("gaussian_bt", 4))
@pytest.mark.parametrize("levels", FSK_LEVELS)
@pytest.mark.parametrize(("kind", "index"), [("GMSK", 0.5), ("GFSK", 1.5)])
def test_gaussian_bt(kind, index, levels, bt):
    assert fit_fsk(f"{levels}{kind}", levels, index, bt)[1] == pytest.approx(gaussian_neighbour(bt), abs=0.015)


@pytest.mark.parametrize("bt", [MIN_NRZ_BT, 1, 2, LIMITS["nrz_bt"][1]])
@pytest.mark.parametrize("name", ["QPSK", "OOK", "64ASK"])
def test_nrz_bt(name, bt):
    (samples,), signals = alone(name, 2**19, samples_per_symbol=64, nrz_bt=bt)
    rates, density = density_of(samples, 64)
    expected = np.sinc(rates) ** 2 * 2 ** -((rates / bt) ** 2)
    for lobe in range(int(np.ceil(bt))):
        within = np.floor(np.abs(rates)) == lobe
        assert density[within].sum() == pytest.approx(expected[within].sum() / expected.sum(), rel=0.15)
    outside = density[np.abs(rates) * FS / 64 > signals["bandwidth_hz"] / 2].sum() * np.var(samples)
    assert outside / np.mean(np.abs(samples) ** 2) == pytest.approx(0.01, abs=0.003)
    assert np.isnan(signals["rolloff"]).all()


@pytest.mark.parametrize("rolloff", across("rolloff", 4))
@pytest.mark.parametrize("name", ["QPSK", "OOK", "OQPSK"])
def test_rolloff(name, rolloff):
    (samples,), _ = alone(name, 2**18, samples_per_symbol=4, rolloff=rolloff, pulse_span=12)
    rates, density = density_of(samples, 4)

    def error(value):
        pulse = komm.RaisedCosinePulse(value).root().waveform(np.arange(-24, 25) / 4)
        expected = np.abs(np.fft.fft(pulse, len(rates))) ** 2
        return np.sum((density - expected / expected.sum()) ** 2)

    assert min(np.arange(0.01, 1.001, 0.01).clip(max=1), key=error) == pytest.approx(rolloff, abs=0.035)


@pytest.mark.parametrize("prefix", [0.098, 0.3, LIMITS["cyclic_prefix"][1]])
@pytest.mark.parametrize("count", OFDM_SUBCARRIERS)
def test_cyclic_prefix(count, prefix):
    (samples,), signals = alone(f"OFDM-{count}", 2**17, bandwidth_hz=4e5, cyclic_prefix=prefix)
    lags = np.abs(np.fft.ifft(np.fft.fftshift(np.abs(np.fft.fft(samples)) ** 2), 2**20))  # In eighths of a sample.
    body = (8 * count + lags[8 * count : 32 * count].argmax()) / 8
    assert FS / signals["symbol_rate_hz"] / body - 1 == pytest.approx(signals["cyclic_prefix"], abs=1e-3)
    assert signals["cyclic_prefix"] == pytest.approx(prefix, abs=1 / (4 * count))


def test_cyclic_prefix_of_0_repeats_nothing():
    (samples,), _ = alone("OFDM-64", 2**17, bandwidth_hz=4e5, cyclic_prefix=0)
    lags = np.abs(np.fft.ifft(np.abs(np.fft.fft(samples)) ** 2))
    assert lags[100:250].max() < 0.025 * lags[0]


@pytest.mark.parametrize("factor", range(LIMITS["spreading_factor"][0], LIMITS["spreading_factor"][1] + 1))
def test_spreading_factor(factor):
    """Each symbol dechirps to one of that many bins."""
    chips = 2**factor
    ratio = alone("CSS", 2**16, bandwidth_hz=1e5, spreading_factor=factor)[1]["symbol_rate_hz"][0] / 1e5
    (samples,), _ = alone("CSS", 26 * 8 * chips, bandwidth_hz=FS / (8 * chips) / ratio, spreading_factor=factor)
    down = np.exp(-1j * np.pi * np.arange(chips) * (np.arange(chips) / chips - 1))
    starts = (np.arange(8) + 8 * np.arange(0, chips, max(chips // 16, 1))[:, None]).ravel()
    trials = (np.abs(np.fft.fft(samples[k::8][: 24 * chips].reshape(24, chips) * down)) ** 2 for k in starts)
    best = max(trials, key=lambda bins: bins.max(axis=1).sum())
    assert (best.max(axis=1) / best.sum(axis=1)).min() > 0.85
    assert len(set(best.argmax(axis=1))) > 5


def measured_duty(box):
    envelope = np.abs(box)
    is_on = envelope > 0.5 * np.median(envelope[envelope > 0.5 * envelope.max()])
    on = np.flatnonzero(is_on)
    steps = np.diff(on)
    pulses = np.split(on, np.flatnonzero(steps > 0.7 * steps.max()) + 1)  # A flip of phase leaves a shorter dip.
    return np.mean([np.ptp(pulse) + 1 for pulse in pulses]) / np.mean(np.diff([pulse[0] for pulse in pulses]))


@pytest.mark.parametrize("duty", across("duty_cycle", 3))
@pytest.mark.parametrize("name", RADAR_PULSES)
def test_duty_cycle(name, duty):
    """A long burst has the value that was asked for, and a short one the value in its row."""
    (samples,), signals = alone(f"radar-{name}", 2**16 if duty > 0.05 else 2**19, bandwidth_hz=2e5, duty_cycle=duty)
    assert signals["duty_cycle"] == pytest.approx(duty, rel=0.06)
    assert measured_duty(samples) == pytest.approx(signals["duty_cycle"], rel=0.07)
    (samples,), signals = alone(f"radar-{name}", 2**12, bandwidth_hz=1e5, duty_cycle=duty)
    assert measured_duty(samples) == pytest.approx(signals["duty_cycle"], rel=0.07)
