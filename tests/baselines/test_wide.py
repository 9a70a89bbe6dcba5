import numpy as np
import pytest
import scipy.fft
import torch

import crml
from crml.dsp.boxes import true_boxes
from crml_baselines.wide import detector, zoom


def test_perfect_outputs_decode_to_the_true_boxes():
    entries = crml.simulate("wide", entries=20, set={"max_signals": 1, "modulation": ["QPSK", "OFDM-256", "FM"]})
    truth = true_boxes(entries)
    targets = detector.encode(truth, 20)
    found = detector.decode(torch.cat([targets[..., :2].logit(1e-6), targets[..., 2:6]], 3))
    np.testing.assert_allclose(
        np.column_stack([*found[:3], found.spans]), np.column_stack([*truth[:3], truth.spans]), atol=1e-4
    )


def test_a_tone_and_its_ends_are_found_and_noise_profiles_as_1():
    random, times = np.random.default_rng(0), np.arange(16384)
    noise = random.standard_normal((16384, 2)) @ [1, 1j] / 2**0.5
    tone = np.exp(2j * np.pi * 0.20371 * times) * ((times >= 5000) & (times < 9000))
    spectrum = scipy.fft.fft(noise + tone, norm="ortho").astype(np.complex64)
    center, _, start, stop = zoom.find_tone(spectrum, 0.2025, 0.25, 0.5)
    assert center == pytest.approx(0.20371, abs=1e-5)
    assert (start * 16384, stop * 16384) == pytest.approx((5000 - 120, 9000 + 120), abs=50)  # It allows for ramps.
    empty = zoom.zoom(spectrum, -0.25, 0.2, 0.3, 0.7)
    assert (empty.across.mean(), empty.along.mean()) == pytest.approx((1, 1), abs=0.05)


def test_sync_trains_and_predicts_bursts_as_sync_wide(tmp_path):
    data = crml.generate(preset="wide", entries=15, out=tmp_path / "d", progress=False).folder
    run = crml.train("sync", data=data, epochs=1, init="sync-wide", out=tmp_path / "run", progress=False)
    assert run.provenance.settings.model == "sync-wide"
    for weights in (None, run.weights):
        assert "start_sample" in crml.predict("sync", data=data, weights=weights)
    assert crml.score(crml.predict("sync", data=data, boxes="truth"), data=data)["detection"]["mAP"] == 1
    assert not np.any(crml.predict("sync-wide", np.zeros(16384, complex), sample_rate_hz=1)["score"] > 0.5)
