"""What `sync` and `sync-wide` share, and what every scene model offers."""

import numpy as np
import pytest
import torch

import crml
from crml.dsp.boxes import Extent, iou, pairwise_iou, true_boxes
from crml_baselines.head_loss import edge_iou
from crml_baselines.shipped import FOLDER
from crml_baselines.weight_files import load_model, read_tensors

FOUR_CLASSES = {"modulation": ["BPSK", "2FSK", "FM", "OFDM-256"], "inband_snr_db": 20}
SCENES = {
    "sync": ("crml23-ideal", {}),
    "sync-wide": ("wide", FOUR_CLASSES),
    "jdm": ("crml23-ideal", {}),
    "matched-tree": ("crml23-ideal", {}),
}


@pytest.mark.parametrize("name", SCENES)
def test_detect_finds_the_signals_and_classify_names_them(name):
    model, _ = load_model(name, FOLDER / f"{name}.safetensors")
    preset, keys = SCENES[name]
    entries = crml.simulate(preset, entries=3, split="validation", set=keys)
    iq, truth = entries["iq"], true_boxes(entries)
    assert np.mean(pairwise_iou(model.detect(iq), truth).max(axis=0) > 0.5) >= 0.75
    named = np.array(model.classes)[model.classify(iq, truth).argmax(axis=1)]
    assert np.mean(named == np.array(entries.classes["modulation"])[entries.signals["modulation"]]) >= 0.6


@pytest.mark.parametrize("name", ["sync", "sync-wide"])
def test_detect_gives_the_boxes_of_predict_and_classify_takes_any_boxes(name):
    model, _ = load_model(name, FOLDER / f"{name}.safetensors")
    iq = crml.simulate(model.widest_preset, entries=2, split="validation")["iq"]
    found = model.detect(iq)
    assert set(model.predict(iq, np.ones(len(model.classes), bool))["center_hz"]) == set(found.centers)
    whole = found._replace(spans=np.tile([0.0, 1], (len(found.rows), 1)))
    np.testing.assert_array_equal(model.classify(iq, found._replace(spans=None)), model.classify(iq, whole))
    assert model.classify(iq, found.take(slice(0))).shape == (0, len(model.classes))


def test_weights_that_call_the_classifier_judge_still_load():
    model, provenance = load_model("sync", path := FOLDER / "sync.safetensors")
    torch.testing.assert_close(model.classifier.dense.weight, read_tensors(path)["judge.dense.weight"])
    assert [stage.name for stage in provenance.stages] == [stage.name for stage in model.stages()]


def test_training_and_scoring_measure_the_same_iou():
    edges = np.sort(np.random.default_rng(0).uniform(0, 100, (2, 200, 2, 2)))
    a, b = (Extent.around(each[:, 0].mean(axis=1), np.ptp(each[:, 0], axis=1), each[:, 1]) for each in edges)
    np.testing.assert_allclose(edge_iou(*torch.from_numpy(edges)), iou(a, b), atol=1e-9)
