"""The receiver, which has no weights, against signals whose parameters are known; then the shipped model."""

import numpy as np
import pytest
import scipy.special
import torch

import crml
from benchmarks.experiments.authors_way import authors_scenes
from benchmarks.experiments.pages import score_entries
from crml.compute.lanes import WIDTH
from crml.dsp.boxes import true_boxes
from crml.dsp.samples import unit_samples
from crml.dsp.symbol_clock import USUAL_EXCESS
from crml.waveforms.families.constellations import CONSTELLATIONS
from crml_baselines.sync import carrier, detector, likelihood, receiver, timing
from crml_baselines.sync.head import ClassifierHead

GUESSED = [name for name, _, tries in carrier.TRIED for _ in range(tries)]


def symbols_of(values, noise):
    padded = np.zeros((1, 4, 256 + 2 * WIDTH), np.float32)
    padded[0, :2, WIDTH : WIDTH + len(values)] = values.real, values.imag
    return timing.Symbols(padded, np.array([len(values)]), np.float32([noise]))


def fit(values, noise, **options):
    still = carrier.Guesses(*np.zeros((3, 1, len(GUESSED)), np.float32))
    fits = likelihood.fit_constellations(symbols_of(values, noise), np.float32([[1, 0, 0]]), still, **options)
    return fits._make(field[0] for field in fits)


def noisy(name, count, noise):
    random = np.random.default_rng(0)
    return random.choice(CONSTELLATIONS[name], count), np.sqrt(noise / 2) * random.standard_normal((count, 2)) @ [1, 1j]


def test_the_likelihood_is_that_of_a_gaussian_mixture():
    received = sum(noisy("16QAM", 101, 0.05))
    for name, found, noise, (gain, *_), _ in zip(GUESSED, *fit(received, 0.05, rounds=0), strict=True):
        exponents = -(np.abs(received[1:-1, None] - gain * CONSTELLATIONS[name]) ** 2) / noise
        densities = np.exp(scipy.special.logsumexp(exponents, axis=1)) / (noise * exponents.shape[1])
        assert found == pytest.approx(np.log(densities + 1e-3).sum(), abs=0.3)


@pytest.mark.parametrize("name", ["QPSK", "16QAM"])
def test_em_finds_the_gain_the_noise_and_the_interference(name):
    sent, noise = noisy(name, 240, 0.004)
    times = np.linspace(-1, 1, 240)
    received = np.convolve(sent, [0.08, 1, 0.08], "same") * (1 + (0.1 + 0.15j) * times) + noise
    found = fit(received, 0.004)
    assert GUESSED[found.likelihoods.argmax()] == name
    best = GUESSED.index(name)
    assert found.noises[best] == pytest.approx(0.004, rel=0.3)
    np.testing.assert_allclose([*found.gains[best, [0, 2, 3]], found.taps[best, 0]], [0.99, 0.1, 0.15, 0.08], atol=0.02)
    assert fit(received, 0.004, equalise=False).noises[best] > 0.012


def test_the_receiver_finds_rates_and_carriers_from_boxes_that_are_off():
    keys = {"samples_per_symbol": {"min": 6, "max": 20}, "rolloff": {"min": 0.25, "max": 0.5}, "snr_db": 20}
    entries = crml.simulate("crml23-awgn", entries=60, set=keys)
    truth, samples = true_boxes(entries), unit_samples(entries["iq"])
    boxes = truth._replace(centers=truth.centers + 0.015 * truth.widths, widths=1.03 * truth.widths)
    certainty = detector.Certainty._make(np.full(len(boxes.rows), value, np.float32) for value in (3, 0.015, 0.03))
    features = receiver.Receiver()(samples, detector.Spectra.of(samples), boxes, certainty)
    assert features.shape[1] == receiver.N_FEATURES
    rates_hz = np.exp(features[:, receiver.RATE]) * boxes.widths / USUAL_EXCESS * 150e3
    assert np.percentile(np.abs(rates_hz / entries.signals["symbol_rate_hz"] - 1), 98) < 0.003
    carriers = features[np.arange(len(features)), entries.signals["modulation"]] * boxes.widths + boxes.centers
    assert np.percentile(np.abs(carriers - truth.centers) * 1200, 95) < 0.1  # In bins.
    assert np.median(10 * features[:, receiver.SNR] - entries.signals["inband_snr_db"]) == pytest.approx(0, abs=1)


def test_perfect_outputs_decode_to_the_true_boxes():
    truth = true_boxes(crml.simulate(entries=50, set={"samples_per_symbol": {"min": 6, "max": 26}}))
    targets = detector.encode(truth, 50, 1200)
    found = detector.decode(torch.cat([targets[..., :1].logit(1e-9), targets[..., 1:]], 2).numpy(), 1200)
    np.testing.assert_allclose(found.take(np.lexsort((found.centers, found.rows)))[:3], truth[:3], atol=1e-6)


@pytest.mark.parametrize(
    ("network", "shape"), [(detector.Detector(), (2, 3, 1200)), (ClassifierHead(5), (2, receiver.N_FEATURES))]
)
def test_the_networks_export_with_real_tensors_only(network, shape):
    inputs = torch.randn(shape)
    exported = torch.export.export(network.eval(), (inputs,))
    assert "fft" not in str(exported.graph)
    torch.testing.assert_close(exported.module()(inputs), network(inputs))


def test_the_shipped_weights_read_another_generators_scenes_at_any_gain():
    scenes = authors_scenes(100, month="January", lowpass=False, split="validation")
    for gain in (1e-4, 1e4):
        rows = crml.predict("sync", scenes["iq"] * np.float32(gain), sample_rate_hz=150e3)
        assert score_entries(rows, scenes)["joint"]["mAP"] > 0.85


def test_noise_gets_no_confident_box_and_odd_inputs_no_nan():
    noise = crml.simulate(entries=300, split="validation", set={"empty_fraction": 1})["iq"]
    assert np.sum(crml.predict("sync", noise, sample_rate_hz=1)["score"] > 0.5) < 3
    odd = np.stack([np.ones(1200), np.arange(1200) == 7, np.exp(1j * np.arange(1200)), np.zeros(1200)])
    boxes = {"id": np.repeat(range(4), 3), "center_hz": [0.5, -1, 0.1] * 4, "bandwidth_hz": [1 / 1200, 2, 0.1] * 4}
    for given in (None, boxes):
        rows = crml.predict("sync", odd, sample_rate_hz=1, boxes=given)
        assert all(np.isfinite(values).all() for name, values in rows.items() if name != "modulation")
    assert len(set(zip(rows["id"], rows["center_hz"], strict=True))) == 12


def test_a_bpsk_signal_with_a_dip_in_its_middle_is_one_box():
    entry = crml.simulate("crml23-awgn", split="validation", first_id=58_482)
    assert score_entries(crml.predict("sync", entry["iq"], sample_rate_hz=150e3), entry)["detection"]["mAP"] > 0.95


def test_a_dc_spike_gets_no_box():
    noise = crml.simulate(entries=100, split="validation", set={"empty_fraction": 1, "dc_below_db": 26, "snr_db": 20})
    assert not np.any(crml.predict("sync", noise["iq"], sample_rate_hz=1)["score"] > 0.5)
