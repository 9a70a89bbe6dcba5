"""Every class against an independent receiver or its textbook spectrum."""

import komm
import numpy as np
import pytest
import scipy.signal

import crml
from crml.waveforms.catalog import FAMILY_OF
from crml.waveforms.codes import polytime_turns
from crml.waveforms.families.constellations import CONSTELLATIONS
from crml.waveforms.families.radar import RADAR_PULSES, sharp_pulse
from tests.helpers import FS, alone, complex_of


def same_points(ours, theirs):
    theirs = np.ravel(theirs) / np.sqrt(np.mean(np.abs(theirs) ** 2))
    return len(ours) == len(theirs) and np.abs(ours[:, None] - theirs).min(axis=0).max() < 1e-9


def textbook(name):
    order = 2 if name in ("OOK", "BPSK") else 4 if name == "QPSK" else int(name.rstrip("APSKQM"))
    rings = {
        "16APSK": ((4, 12), (1, 2.85), (1 / 8, 1 / 24)),
        "32APSK": ((4, 12, 16), (1, 2.84, 5.27), (1 / 8, 1 / 24, 0)),
        "64APSK": ((4, 12, 20, 28), (1, 2.4, 4.3, 7), (1 / 8, 1 / 24, 1 / 40, 1 / 56)),
        "128APSK": ((8, 16, 24, 32, 48), (1, 2, 3, 4, 5), (1 / 16, 1 / 32, 1 / 48, 1 / 64, 1 / 96)),
    }
    match FAMILY_OF[name]:
        case "ASK":
            return komm.ASKConstellation(order).matrix
        case "PSK":
            return komm.PSKConstellation(order, phase_offset=1 / 8 * (order == 4)).matrix
        case "APSK":
            return komm.APSKConstellation(*rings[name]).matrix
    return (komm.CrossQAMConstellation if order in (32, 128, 512) else komm.QAMConstellation)(order).matrix


@pytest.mark.parametrize("name", CONSTELLATIONS)
def test_each_constellation_is_komms_and_demodulates(name):
    points = textbook(name).ravel()
    assert same_points(CONSTELLATIONS[name], points)
    points = points / np.sqrt(np.mean(np.abs(points) ** 2))
    (samples,), _ = alone(name, 2**17, samples_per_symbol=8, pulse_span=32, rolloff=0.5)
    pulse = komm.RaisedCosinePulse(0.5).root().waveform(np.arange(-128, 129) / 8) / 8
    spectrum, frequencies = np.fft.fft(np.convolve(samples, pulse, "same")), np.fft.fftfreq(len(samples))
    varying = np.fft.ifft(spectrum * (frequencies != 0))
    delay = -np.angle(np.abs(varying) ** 2 @ np.exp(-2j * np.pi * np.arange(len(samples)) / 8)) / (2 * np.pi) * 8
    trials = [
        np.fft.ifft(spectrum * np.exp(2j * np.pi * frequencies * (delay + d)))[400:-400:8]
        for d in np.arange(-3, 4) * 0.02
    ]

    def error(symbols):
        return np.mean(np.abs(symbols[:, None] - points).min(axis=1) ** 2)

    turns = np.exp(2j * np.pi * np.arange(1440) / 1440)
    turn = min(turns, key=lambda turn: error(trials[3][:40] * turn))
    best = min(
        (trial * turn * np.exp(1j * d) for trial in trials for d in (-0.003, 0, 0.003)), key=lambda s: error(s[:200])
    )
    assert error(best[:1000]) < 0.03 * np.partition(np.abs(points - points[0]), 1)[1] ** 2
    assert len(np.unique(np.abs(best[: 12 * len(points), None] - points).argmin(axis=1))) >= 0.99 * len(points)


@pytest.mark.parametrize("levels", [2, 4, 8, 16])
@pytest.mark.parametrize(("kind", "index"), [("FSK", 1.25), ("MSK", 0.5), ("GFSK", 0.75), ("GMSK", 0.5)])
def test_fsk_demodulates_to_its_tones_through_a_discriminator(levels, kind, index):
    """Each symbol turns the phase by pi h times an odd number. The Gaussian filter's interference is undone first."""
    period = 64
    (samples,), signals = alone(
        f"{levels}{kind}", samples_per_symbol=period, fsk_index=index, gaussian_bt=0.5, lowpass=False
    )
    assert signals["symbol_rate_hz"] == pytest.approx(FS / period)
    shape = np.ones(period) / period
    if kind[0] == "G":
        sigma = period * np.sqrt(np.log(2)) / (2 * np.pi * 0.5)
        shape = np.convolve(shape, scipy.signal.windows.gaussian(4 * period + 1, sigma))
    taps, phase = shape.reshape(-1, period).sum(axis=1) / shape.sum(), np.unwrap(np.angle(samples))

    def symbols(first):
        steps = np.diff(phase[first::period]) / (np.pi * index)
        return np.fft.ifft(np.fft.fft(steps) / np.abs(np.fft.fft(taps, len(steps)))).real[10:-10]

    best = min(map(symbols, range(period)), key=lambda found: np.std(found % 2 - 1))
    assert np.abs(best % 2 - 1).max() < 0.4
    assert set(2 * np.floor(best / 2) + 1) == set(range(1 - levels, levels, 2))
    assert np.std(np.abs(samples)) < 0.03


@pytest.mark.parametrize(
    ("name", "keys", "width"),
    [("2MSK", {}, 1.20), ("2GMSK", {"gaussian_bt": 0.5}, 1.04), ("GMSK", {"gaussian_bt": 0.25}, 0.86)],
)
def test_msk_and_gmsk_have_murota_and_hirades_99_percent_bandwidths(name, keys, width):
    signals = alone(name, 640, samples_per_symbol=8, lowpass=False, **keys)[1]
    assert signals["bandwidth_hz"] / signals["symbol_rate_hz"] == pytest.approx(width, abs=0.03)


def test_oqpsk_has_q_half_a_symbol_after_i():
    (samples,), _ = alone("OQPSK", 2**14, samples_per_symbol=64, rolloff=0.5)
    filtered = np.convolve(
        samples, komm.RaisedCosinePulse(0.5).root().waveform(np.arange(-400, 401) / 64) / 64, "valid"
    )
    turned = filtered * np.exp(-1j * np.angle(np.sum(filtered**4) * -1) / 4)
    (i_error, i_at), (q_error, q_at) = (
        min((np.std(np.abs(part[k::64])), k) for k in range(64)) for part in (turned.real, turned.imag)
    )
    assert max(i_error, q_error) < 0.06
    assert (i_at - q_at) % 64 == pytest.approx(32, abs=1)


@pytest.mark.parametrize("count", [64, 128, 256, 512, 1024, 2048])
def test_ofdm_has_its_prefix_and_demodulates(count):
    size, prefix = 4 * count, count // 2
    ratio = alone(f"OFDM-{count}", bandwidth_hz=1e5, cyclic_prefix=0.125)[1]["symbol_rate_hz"][0] / 1e5
    (samples,), _ = alone(f"OFDM-{count}", 12 * size, bandwidth_hz=FS / (size + prefix) / ratio, cyclic_prefix=0.125)
    likeness = np.convolve(np.abs(samples[size:] - samples[:-size]) ** 2, np.ones(prefix), "valid")
    first = likeness[: 8 * (size + prefix)].reshape(8, -1).sum(axis=0).argmin() + prefix // 2
    bins = np.fft.fft(samples[first:][: 8 * (size + prefix)].reshape(8, -1)[:, :size])
    used = np.r_[-count // 2 : 0, 1 : count // 2 + 1]
    assert np.sum(np.abs(bins[:, used]) ** 2) > 0.999 * np.sum(np.abs(bins) ** 2)
    sizes = np.abs(bins[:, used]).ravel() / np.sqrt(np.mean(np.abs(bins[:, used]) ** 2))
    rings = [np.abs(CONSTELLATIONS[name]) for name in ("QPSK", "16QAM", "64QAM")]
    assert (
        min(
            np.mean(np.abs(sizes[:, None] / gain - ring).min(axis=1))
            for ring in rings
            for gain in np.linspace(0.95, 1.05, 21)
        )
        < 0.008
    )


def test_am_has_its_carrier_and_its_sidebands():
    (samples,), _ = alone("AM-DSB", bandwidth_hz=1e5)
    assert np.std((samples / samples.mean()).imag) < 0.01
    (samples,), _ = alone("AM-DSB-SC", bandwidth_hz=1e5)
    assert (abs(np.mean(samples**2)), abs(samples.mean())) == pytest.approx((1, 0), abs=0.03)
    for name, side in (("AM-USB", -1), ("AM-LSB", 1), ("AM-SSB-SC", -1)):  # Speech is strongest near the carrier.
        (samples,), _ = alone(name, bandwidth_hz=1e5)
        assert abs(np.mean(samples**2)) < 0.1
        assert side * np.angle(np.vdot(samples[:-1], samples[1:])) / (2 * np.pi) == pytest.approx(0.012, abs=0.004)
    (samples,), _ = alone("AM-SSB-WC", bandwidth_hz=1e5, am_depth=1)
    assert np.fft.fftfreq(2**15)[np.abs(np.fft.fft(samples)).argmax()] == pytest.approx(-0.045, abs=0.002)


def test_a_tone_is_a_line_in_a_box_of_four_bins():
    (samples,), signals = alone("tone", 1000, center_hz=123e3)
    np.testing.assert_allclose(samples / samples[0], np.exp(2j * np.pi * 0.123 * np.arange(1000)), atol=1e-5)
    assert (signals["bandwidth_hz"], np.isnan(signals["symbol_rate_hz"])) == (4000, True)


def test_polytime_codes_follow_paces_equations():
    t, k = (np.arange(997) + 0.5) / 997, 4
    j = np.floor(k * t)
    floors = {"T1": (k * t - j) * j * 2, "T2": (k * t - j) * (2 * j - k + 1), "T3": 24 * t**2, "T4": 24 * t**2 - 24 * t}
    for name, inside in floors.items():
        np.testing.assert_array_equal(polytime_turns(name, t, k if name < "T3" else 24), np.floor(inside) % 2 / 2)


@pytest.mark.parametrize("name", RADAR_PULSES)
def test_a_radar_train_fills_its_box_with_like_pulses_of_its_class(name):
    (samples,), signals = alone(
        f"radar-{name}", 2**14, bandwidth_hz=5e4, duration_s=0.016, duty_cycle=0.3, class_limits=True
    )
    box = samples[signals["start_sample"][0] : signals["stop_sample"][0]]
    on = np.flatnonzero(
        scipy.ndimage.binary_closing(np.abs(box) > 0.5 * np.abs(box).max(), np.ones(60), border_value=1)
    )
    pulses = np.split(on, np.flatnonzero(np.diff(on) > 1) + 1)
    assert len(pulses) >= 2
    assert on[0] < 0.02 * len(box)
    assert on[-1] > 0.98 * len(box)
    one = box[pulses[1] if len(pulses) > 2 else pulses[0]]

    def likeness(other):
        """The best correlation at any carrier, as a box is centred on its own pulse's band."""
        places = (np.arange(len(one)) + 0.5) / len(one) - 0.5
        pulses = (sharp_pulse(other, k) for k in range(32))
        stretched = [
            p[((places * by + 0.5) * len(p)).astype(int).clip(0, len(p) - 1)]
            for p in pulses
            for by in (0.98, 1, 1.02, 1.04)
        ]
        return (
            np.abs(np.fft.fft(one * np.conj(stretched), 4 * len(one))).max() / np.sqrt(len(one)) / np.linalg.norm(one)
        )

    assert likeness(name) > 0.88
    assert likeness("LFM" if name == "CW" else "CW") < 0.75


@pytest.mark.parametrize("name", FAMILY_OF)
def test_a_box_holds_its_signal_and_little_more(name):
    batch = crml.simulate(
        "wide",
        entries=8,
        clean_signals=True,
        set={"classes": [name], "modulation": name, "channel": "none", "max_signals": 2},
    )
    signals, excesses = batch.signals, []
    for k, samples in enumerate(complex_of(signals["signal_iq"])):
        start, stop, width = signals["start_sample"][k], signals["stop_sample"][k], signals["bandwidth_hz"][k] / FS
        centred = samples[start:stop] * np.exp(-2j * np.pi * signals["center_hz"][k] / FS * np.arange(stop - start))
        size = 2**17 if name == "tone" else 2**15
        below = np.cumsum(np.abs(np.fft.fftshift(np.fft.fft(centred, size))) ** 2) / size
        frequencies = (np.arange(size) + 0.5) / size - 0.5
        assert np.ptp(np.interp([-width / 2, width / 2], frequencies, below)) >= 0.95 * np.sum(np.abs(samples) ** 2)
        assert width * (stop - start) >= 4 - 1e-9
        excesses.append(width / np.ptp(np.interp(np.array([0.005, 0.995]) * below[-1], below, frequencies)))
    if name not in ("AM-DSB", "AM-DSB-WC", "AM-SSB-WC"):  # Their boxes are their sidebands': see test_keys.py.
        assert np.mean(excesses) <= 1.15


def test_a_recipes_own_constellation_is_sent_and_stored(tmp_path):
    (tmp_path / "r.toml").write_text(
        'classes = ["tri", "BPSK"]\n[constellations]\ntri = [[2, 0], [-1, 1.732], [-1, -1.732]]'
    )
    folder = crml.generate(recipe=tmp_path / "r.toml", entries=40, out=tmp_path / "d", progress=False).folder
    crml.verify(folder)
    assert crml.load(folder).classes["modulation"] == ("tri", "BPSK")
    (samples,), signals = alone("tri", constellations={"tri": np.exp(2j * np.pi * np.arange(3) / 3)})
    assert abs(np.mean(samples**3)) > 0.5 > 10 * abs(np.mean(samples**2))
    assert signals["family"] == 11


def test_nrz_bt_is_drawn_for_each_signal_and_moves_no_other():
    keys = {"classes": ["BPSK", "2FSK"], "bandwidth_hz": 2e4, "max_signals": 1, "empty_fraction": 0}
    plain, mixed = (crml.simulate(entries=40, set=keys | more) for more in ({}, {"nrz_bt": [0, 1]}))
    is_changed = (plain["iq"] != mixed["iq"]).any(axis=(1, 2))
    np.testing.assert_array_equal(is_changed, mixed.signals["nrz_bt"] == 1)
    assert 3 < is_changed.sum() < 20
    with pytest.raises(crml.CrmlError, match=r"from 0\.4 up"):
        crml.simulate(set={"nrz_bt": {"min": 0, "max": 2}})


def test_the_box_of_widely_spaced_fsk_holds_its_outer_tones():
    _, signals = alone("16FSK", 2**16, symbol_rate_hz=1000, fsk_index=24)
    assert signals["bandwidth_hz"] == pytest.approx(15 * 24 * 1000, rel=0.02)
