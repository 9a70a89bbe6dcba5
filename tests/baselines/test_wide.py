import numpy as np
import pytest
import scipy.fft
import torch

import crml
from crml.dsp.boxes import pairwise_iou, true_boxes
from crml_baselines.scene_model import Detections
from crml_baselines.wide import detector, windows, zoom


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


def test_the_pieces_of_true_boxes_join_into_those_boxes():
    bursts = {"duration_s": {"min": 0.002, "max": 0.03}, "bursts": 2, "gap_s": 0.004}
    tables = {"QPSK": {"bandwidth_hz": 50e3, **bursts}, "tone": {}}
    truth = true_boxes(crml.simulate(recipe={"sample_rate_hz": 1e6, "n_samples": 70_000, "emitter": tables}, entries=8))
    pieces, _ = windows.cut_boxes(truth, 70_000)
    found = windows.join(Detections(pieces, pieces.scores[:, None], {}), windows.link(pieces, 70_000), 70_000).boxes
    assert len(pieces.rows) > 2 * len(found.rows) == 2 * len(truth.rows)
    assert pairwise_iou(found, truth).max(axis=0).min() > 0.95


def test_tables_with_long_entries_train_predict_score_and_detect(tmp_path):
    meter = {"waveform": "2FSK", "bandwidth_hz": 80e3, "duration_s": 0.012, "bursts": 2, "gap_s": 0.004}
    recipe = {"sample_rate_hz": 1e6, "n_samples": 40_000, "channel": "none", "emitter": {"meter": meter}}
    recipes = [recipe, recipe | {"snr_db": 15}]
    run = crml.train("sync", recipe=recipes, epochs=1e-4, init="sync-wide", out=tmp_path / "run", progress=False)
    assert [stage.full_entries for stage in run.provenance.stages] == [7 * 16_666, 4 * 16_666]  # Of 3 windows each.
    assert (tmp_path / "run/card.md").read_text().count('waveform = "2FSK"') == 2
    data = crml.generate(recipe=recipe, entries=4, splits="test", out=tmp_path / "data", progress=False)
    blind = crml.export(data, to="blind", out=tmp_path / "blind", progress=False)
    for source, boxes in ((blind, None), (data, "truth")):
        rows = crml.predict("sync", data=source, weights=run.weights, boxes=boxes, progress=False)
        assert crml.score(rows, data=data)["joint"]["AP75"] > 0.9
    real, imaginary = crml.load(data)["iq"][0]
    found = crml.detect(real + 1j * imaginary, sample_rate_hz=1e6, weights=run.weights)
    assert [(row["modulation"], row["family"]) for row in found] == [("meter", "FSK")] * 2


@pytest.mark.parametrize(
    ("model", "n_samples", "others"), [("sync", 8192, "jdm or energy-svm"), ("jdm", 2**18, "sync-wide")]
)
def test_a_model_that_cannot_read_a_recipe_names_those_that_can(tmp_path, model, n_samples, others):
    with pytest.raises(crml.CrmlError, match=f"or use {others}$"):
        crml.train(model, recipe={"n_samples": n_samples, "emitter": {"FM": {}}}, out=tmp_path)
