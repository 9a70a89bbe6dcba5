import numpy as np
import pandas as pd
import pytest
import torch

import crml
from crml.api.truth import track_truth
from crml_baselines.catalog import MODELS, find_model
from crml_baselines.shipped import shipped_weights
from tests.helpers import complex_of, snapshot
from tests.predictions import true_rows

QUICK = "energy-tree"


def make(folder, **options):
    return crml.generate(**{"entries": 24, "splits": "test", **options}, out=folder, progress=False).folder


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return make(tmp_path_factory.mktemp("scenes"))


@pytest.mark.parametrize("suffix", ["csv", "JSONL", "parquet"])
def test_every_file_scores_as_the_returned_rows_do(scenes, suffix, tmp_path):
    rows = crml.predict(QUICK, data=scenes, out=tmp_path / f"new/p.{suffix}")
    assert crml.score(tmp_path / f"new/p.{suffix}", data=scenes) == crml.score(rows, data=scenes)
    with pytest.raises(crml.CrmlError, match="--overwrite"):
        crml.predict(QUICK, data=scenes, out=tmp_path / f"new/p.{suffix}")


def test_the_output_is_never_an_input(tmp_path):
    data, boxes, weights = make(tmp_path / "data", format="parquet"), tmp_path / "boxes.csv", tmp_path / "w.csv"
    crml.predict(QUICK, data=data, out=boxes)
    weights.write_bytes(shipped_weights(QUICK)[QUICK].read_bytes())
    before = snapshot(data), boxes.read_bytes(), weights.read_bytes()
    for out in (data / "../boxes.csv", weights, next(data.glob("*.parquet"))):
        with pytest.raises(crml.CrmlError, match="is an input"):
            crml.predict(QUICK, data=data, boxes=boxes, weights=weights, out=out, overwrite=True)
    assert (snapshot(data), boxes.read_bytes(), weights.read_bytes()) == before


@pytest.mark.parametrize(
    ("model", "preset"), [*((name, find_model(name).widest_preset) for name in MODELS), ("sync", "wide")]
)
def test_an_array_gets_the_weights_that_its_folder_does(model, preset, tmp_path):
    data = make(tmp_path, preset=preset, entries=2)
    entries, expected = crml.load(data), crml.predict(model, data=data)
    rows = crml.predict(model, entries[find_model(model).input_column], sample_rate_hz=entries["sample_rate_hz"][0])
    assert len(rows["id"])
    pd.testing.assert_frame_equal(pd.DataFrame(rows), pd.DataFrame(expected).drop(columns="data_id"))


@pytest.mark.parametrize("model", [QUICK, "matched-svm", "jdm"])
def test_arrays_of_any_form_gain_and_rate_give_the_folders_answers(model, scenes):
    iq = np.array(crml.load(scenes)["iq"][:3])
    expected = pd.DataFrame(crml.predict(model, iq, sample_rate_hz=150e3)).query("score > 0.6")
    assert len(expected) > 5
    for inputs, rate_hz in [(complex_of(iq).astype(complex) * 2.0**-300, 150e3), (iq * 2**20, 3e6), (iq.tolist(), 1)]:
        found = pd.DataFrame(crml.predict(model, inputs, sample_rate_hz=rate_hz)).query("score > 0.5")
        paired = expected.merge(found, on=["id", "modulation"])
        close = np.abs(paired.center_hz_x / 150e3 - paired.center_hz_y / rate_hz) < 1e-3
        assert close.sum() == len(expected)


@pytest.mark.parametrize("model", [QUICK, "matched-svm", "jdm"])
def test_silence_and_an_empty_list_of_boxes_give_no_rows(model):
    assert not np.any(crml.predict(model, np.zeros(1200, complex), sample_rate_hz=1)["score"] > 0.5)
    none = {"id": [], "center_hz": [], "bandwidth_hz": []}
    assert not len(crml.predict(model, np.ones((2, 2, 1200)), sample_rate_hz=1, boxes=none)["id"])


def test_two_threads_give_the_rows_of_one():
    iq, tables = crml.simulate(entries=40)["iq"], []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        tables.append(pd.DataFrame(crml.predict(QUICK, iq, sample_rate_hz=150e3)))
    pd.testing.assert_frame_equal(*tables)


def test_silence_favours_no_radar_class():
    assert crml.predict("pulse", np.zeros(1024, complex))["score"] == pytest.approx(1 / 12)


def test_a_blind_export_scores_as_its_folder_does(scenes, tmp_path):
    crml.export(scenes, to="blind", out=tmp_path / "blind", progress=False)
    plain, blind = (crml.score(crml.predict(QUICK, data=data), data=scenes) for data in (scenes, tmp_path / "blind"))
    assert blind["joint"]["mAP"] == pytest.approx(plain["joint"]["mAP"])
    with pytest.raises(crml.CrmlError, match="no true boxes"):
        crml.predict(QUICK, data=tmp_path / "blind", boxes="truth")


def test_given_boxes_are_classified_as_they_stand(scenes, tmp_path):
    assert crml.score(crml.predict(QUICK, data=scenes, boxes="truth"), data=scenes)["detection"]["mAP"] == 1
    theirs = pd.DataFrame(crml.predict("matched-tree", data=scenes))
    theirs.sample(frac=1, random_state=0).to_csv(tmp_path / "theirs.csv", sep=";")
    ours = pd.DataFrame(crml.predict(QUICK, data=scenes, boxes=tmp_path / "theirs.csv"))
    box = ["id", "center_hz", "bandwidth_hz"]
    np.testing.assert_allclose(*(rows[box].drop_duplicates().sort_values(box) for rows in (ours, theirs)))
    assert not ours.duplicated([*box, "modulation"]).any()
    with pytest.raises(crml.CrmlError, match="for other data"):
        crml.predict(QUICK, track="crml23-awgn", boxes=tmp_path / "theirs.csv")
    with pytest.raises(crml.CrmlError, match="narrower than an FFT bin"):
        crml.predict(QUICK, data=scenes, boxes=theirs.assign(bandwidth_hz=0.1))


def test_the_leaderboard_refuses_true_boxes_even_rounded(tmp_path):
    labels = track_truth("crml23").labels
    rows = pd.DataFrame(true_rows(labels)).round(1).assign(data_id=labels["data_id"][0])
    about = dict.fromkeys(("name", "who", "what", "training_data", "training_time", "device"), "x")
    with pytest.raises(crml.CrmlError, match="true boxes exactly"):
        crml.submit(rows, track="crml23", link="https://example.org", parameters=1, folder=tmp_path, **about)


def test_only_the_datas_classes_are_named(tmp_path):
    data = make(tmp_path, set={"classes": ["64QAM", "BPSK"]})
    assert crml.score(crml.predict(QUICK, data=data), data=data)["joint"]["mAP"] > 0.9


@pytest.mark.parametrize(
    ("preset", "keys", "weights"),
    [
        ("cwt12", {"snr_db": 0}, "lenet-cwt12,"),
        ("cwt12-varied", {}, "lenet-cwt12-varied,"),
        ("cwt12", {"wavelet": "morl30", "real_part": True}, "lenet-morl30,"),
    ],
)
def test_the_weights_that_suit_the_data_are_picked_and_named(preset, keys, weights, tmp_path, caplog):
    caplog.set_level("INFO", "crml")
    crml.predict("lenet", data=make(tmp_path, preset=preset, set=keys))
    assert f"weights {weights} trained on 6,240 entries of {preset}" in caplog.text


def test_weights_that_cannot_read_the_data_are_refused(tmp_path):
    data = make(tmp_path, preset="cwt12", set={"transform": "stft"})
    for weights in (None, "lenet-cwt12"):
        with pytest.raises(crml.CrmlError, match='transform = "cwt", not "stft"'):
            crml.predict("lenet", data=data, weights=weights)


@pytest.mark.parametrize(
    ("model", "inputs", "options", "cause"),
    [
        ("jdm", np.ones((2, 2, 1200)), {}, "sample_rate_hz must be"),
        ("jdm", np.ones((2, 1200, 2)), {"sample_rate_hz": 1}, r"not float64 of shape \(2, 1200, 2\)"),
        ("jdm", np.ones((2, 2, 600)), {"sample_rate_hz": 1}, "n_samples = 1200, not 600"),
        ("jdm", np.full((2, 2, 1200), np.nan), {"sample_rate_hz": 1}, "entry 0 of these arrays holds NaN"),
        ("jdm", "data/crml23", {}, "a folder is data=DIR"),
        ("jdm", None, {}, "say what to predict"),
        ("jdm", None, {"track": "cwt12"}, "model of scenes data"),
        ("jdm", None, {"track": "crml23", "out": "p.txt"}, "ends in .csv"),
        ("jdm", None, {"track": "crml23", "device": "tpu"}, "no device 'tpu'"),
        ("lenet", np.full((2, 32, 32), 0.5), {}, "grey levels from 0 to 255"),
        ("pulse", np.ones((2, 2, 1024)), {"sample_rate_hz": 20e6}, "sampled at 1e.08 Hz"),
        ("lenet", None, {"track": "cwt12", "boxes": "truth"}, "takes no --boxes"),
    ],
)
def test_bad_input_is_refused(model, inputs, options, cause):
    with pytest.raises(crml.CrmlError, match=cause):
        crml.predict(model, inputs, **options)


def test_a_blind_export_keeps_the_form_of_its_inputs(tmp_path):
    data = make(tmp_path / "data", preset="cwt12", set={"wavelet": "morl30", "real_part": True})
    blind = crml.export(data, to="blind", out=tmp_path / "blind", progress=False).folder
    assert len(crml.predict("lenet", data=blind, weights="lenet-morl30")["id"]) == 24
    with pytest.raises(crml.CrmlError, match='not "morl30"'):
        crml.predict("lenet", data=blind, weights="lenet-cwt12")
