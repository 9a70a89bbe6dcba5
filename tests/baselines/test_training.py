import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import crml
from crml.kinds.source import Source
from crml.storage.manifest import json_recipe
from crml_baselines.jdm.model import Jdm
from crml_baselines.lenet.model import LeNet
from crml_baselines.training.blocks import blocks
from crml_baselines.training.feed import folder_feed, fresh_feed
from crml_baselines.weight_files import read_tensors
from tests.helpers import snapshot

EASY = {"snr_db": 10, "classes": ["CW", "LFM", "FSK"], "keep_iq": False}
SHORT = {"n_samples": 64, "samples_per_symbol": [4, 6]}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    splits = {"train": 4, "validation": 1, "test": 1}
    return crml.generate(
        preset="cwt12", set=EASY, entries=900, splits=splits, out=tmp_path_factory.mktemp("d"), progress=False
    ).folder


def train(model, out, **options):
    return crml.train(model, out=out, progress=False, device="cpu", **options)


def assert_same_weights(a, b):
    torch.testing.assert_close(read_tensors(a.weights), read_tensors(b.weights), rtol=0, atol=0)


def test_the_commands_train_predict_and_score(images, run, tmp_path):
    trained = run("train", "LeNet", "--data", images, "--out", "run", "--epochs", 5)
    assert trained.returncode == 0, trained.stderr
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == ["card.md", "weights.safetensors"]
    assert "under the full budget" in (tmp_path / "run/card.md").read_text()
    predicted = run("predict", "lenet", "--data", images, "--weights", "run", "--out", "p.csv")
    assert "600 entries of cwt12" in predicted.stderr
    assert "saw 3,000" in predicted.stderr
    assert crml.score(tmp_path / "p.csv", data=images)["accuracy"] > 0.95


def test_a_run_is_seeded_and_leaves_the_callers_random_numbers_alone(images, tmp_path):
    before = torch.get_rng_state()
    a, b, other = (train("lenet", tmp_path / name, data=images, epochs=1, seed=int(name == "c")) for name in "abc")
    assert torch.equal(before, torch.get_rng_state())
    assert_same_weights(a, b)
    with pytest.raises(AssertionError):
        assert_same_weights(a, other)


def test_a_run_paused_after_every_block_equals_an_unbroken_one(tmp_path):
    options, pauses = {"set": SHORT, "epochs": 0.0125}, 0
    while (paused := train("jdm", tmp_path / "paused", pause=1e-9, **options)).weights is None:
        assert not (tmp_path / "paused/weights.safetensors").exists()
        pauses += 1
    assert pauses >= 5
    assert_same_weights(paused, train("jdm", tmp_path / "whole", **options))
    assert [stage.entries for stage in paused.provenance.stages] == [250, 250]


def test_a_time_budget_ends_a_run_that_would_take_hours(tmp_path):
    run = train("jdm", tmp_path, set=SHORT, minutes=0.02)
    assert run.weights.exists()
    assert 0 < run.provenance.budget_share < 0.1


def test_the_weights_are_those_that_validated_best(images, tmp_path):
    run = train("lenet", tmp_path, data=images, epochs=14)
    (stage,) = run.provenance.stages
    assert len(stage.checks) > 3
    rows = crml.predict("lenet", data=images, split="validation", weights=tmp_path, progress=False)
    assert -np.log(rows["score"]).mean() == pytest.approx(
        min(check.validation["loss"] for check in stage.checks), rel=0.1
    )


def test_no_test_split_is_read(tmp_path, monkeypatch):
    folder = crml.generate(preset="cwt12", set=EASY, entries=90, out=tmp_path / "data", progress=False).folder
    for shard in folder.glob("test-*"):
        shard.write_bytes(bytes(shard.stat().st_size))
    splits, render = set(), Source.render
    monkeypatch.setattr(Source, "render", lambda self, ids: splits.add(self.split) or render(self, ids))
    train("lenet", tmp_path / "run", data=folder, epochs=1)
    assert splits == {"validation"}
    only_test = crml.generate(preset="cwt12", entries=12, splits="test", out=tmp_path / "track", progress=False).folder
    with pytest.raises(crml.CrmlError, match="no split 'train'"):
        train("lenet", tmp_path / "other", data=only_test)


def test_each_epoch_holds_every_stored_entry_once_and_threads_change_nothing(images):
    feed = folder_feed(images, LeNet, 0)
    ids = np.concatenate([feed.block(start, start + 400)["id"] for start in range(0, 1200, 400)]).reshape(2, 600)
    np.testing.assert_array_equal(np.sort(ids), [np.arange(600)] * 2)
    assert (ids[0] != ids[1]).any()
    (stage,), spans = LeNet(EASY["classes"]).stages(), [(start, start + 50) for start in range(0, 1000, 50)]
    plain, threaded = (
        [block.examples for block in blocks(stage, feed, 0, spans, ahead=ahead)] for ahead in (False, True)
    )
    torch.testing.assert_close(plain, threaded, rtol=0, atol=0)


def test_a_finished_run_is_kept(images, tmp_path):
    train("lenet", tmp_path, data=images, epochs=1)
    before = snapshot(tmp_path)
    assert train("lenet", tmp_path, data=images, epochs=1).was_finished
    for change, cause in [
        ({"seed": 1}, "another seed"),
        ({"epochs": 2}, "other --epochs"),
        ({"minutes": 1}, "other --minutes"),
    ]:
        with pytest.raises(crml.CrmlError, match=cause):
            train("lenet", tmp_path, **{"data": images, "epochs": 1, **change})
    assert snapshot(tmp_path) == before
    assert train("lenet", tmp_path, data=images, epochs=2, overwrite=True).provenance.stages[0].entries == 1200


def test_init_matches_classes_by_name(images, tmp_path):
    first = train("lenet", tmp_path / "first", data=images, epochs=5)
    keys = EASY | {"classes": ["P1", "FSK", "CW"]}
    second = train(
        "lenet", tmp_path / "second", set=keys, epochs=1e-4, init=tmp_path / "first"
    )  # One entry, so no step.
    old, new = (read_tensors(run.weights)["network.dense.weight"] for run in (first, second))
    assert torch.equal(new[[1, 2]], old[[2, 0]])


@pytest.mark.parametrize("model", ["energy-svm", "matched-tree"])
def test_a_conventional_pair_learns_from_a_few_entries(model, tmp_path):
    data = crml.generate(
        preset="crml23-awgn", entries=240, splits="train=4,validation=1,test=1", out=tmp_path / "d", progress=False
    ).folder
    train(model, tmp_path / "run", data=data)
    report = crml.score(crml.predict(model, data=data, weights=tmp_path / "run", progress=False), data=data)
    assert report["detection"]["mAP"] > 0.9
    assert report["joint"]["mAP"] > 0.8


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("lenett", {}, "did you mean 'lenet'"),
        ("lenet", {"preset": "crml23"}, "model of radar data"),
        ("lenet", {"set": {"image_size": 64}}, "32 x 32"),
        ("lenet", {"minutes": float("nan")}, "minutes must be"),
        ("lenet", {"data": "d", "preset": "cwt12"}, "--data alone"),
        ("jdm", {"set": {"n_samples": 2**20}}, "8,192"),
        ("jdm", {"set": {"empty_fraction": 1}}, "no signals"),
        ("jdm", {"init": "nowhere"}, "no file nowhere"),
        ("energy-svm", {"init": "energy-svm"}, "fitted afresh"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(model, options, cause, tmp_path):
    with pytest.raises(crml.CrmlError, match=cause):
        train(model, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_somebody_elses_folder_is_refused(tmp_path):
    (tmp_path / "card.md").write_text("mine")
    with pytest.raises(crml.CrmlError, match="not a training run"):
        train("lenet", tmp_path, overwrite=True)


def test_a_run_replaces_neither_its_inputs_nor_the_users_card(images, tmp_path):
    train("lenet", tmp_path / "run", data=images, epochs=1)
    (tmp_path / "run/recipe.toml").write_text('preset = "cwt12"')
    before = snapshot(tmp_path / "run")
    for inputs in ({"data": images, "init": tmp_path / "run"}, {"recipe": [tmp_path / "run/recipe.toml"]}):
        with pytest.raises(crml.CrmlError, match="is an input"):
            train("lenet", tmp_path / "run", **inputs, epochs=1, overwrite=True)
    assert train("lenet", tmp_path / "run", data=images, pause=1e-9, overwrite=True).weights is None
    assert snapshot(tmp_path / "run").items() > before.items()
    (tmp_path / "run/weights.safetensors").unlink()
    with pytest.raises(crml.CrmlError, match=r"card\.md is already there"):
        train("lenet", tmp_path / "run", data=images, pause=1e-9)


def test_a_pickle_is_never_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    (tmp_path / "w.pt").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(crml.CrmlError, match="not a safetensors file"):
        train(Jdm.name, tmp_path / "run", init=tmp_path / "w.pt")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("command", ["train", "predict"])
def test_without_the_extra_the_commands_say_what_to_install(command, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from crml.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", code, command, "jdm", "--out", "x"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "pip install '.[baselines]'" in result.stderr


def test_init_moves_pulse_to_the_new_datas_band(tmp_path):
    data = crml.generate(
        preset="cwt12",
        set={"carrier_hz": 36e6, "image_band_hz": [29e6, 45e6]},
        entries=36,
        splits="train=1,validation=1",
        out=tmp_path / "d",
        progress=False,
    ).folder
    run = train("pulse", tmp_path / "run", data=data, epochs=1, init="pulse")
    assert read_tensors(run.weights)["first_bin"] == round(0.37 * 1024 - 96)


def test_a_barely_trained_sync_finishes_and_an_unfinished_run_is_not_used(tmp_path):
    data = crml.generate(entries=60, out=tmp_path / "d", progress=False).folder
    assert train("sync", tmp_path / "run", data=data, epochs=1).weights.exists()
    assert train("sync", tmp_path / "run", data=data, epochs=100, pause=1e-9, overwrite=True).weights is None
    with pytest.raises(crml.CrmlError, match="unfinished"):
        crml.predict("sync", data=data, weights=tmp_path / "run")


def test_several_recipes_are_mixed_in_equal_shares(tmp_path):
    paths = [tmp_path / f"{k}.toml" for k in range(3)]
    for path, text in zip(paths, ("snr_db = 1", "snr_db = 2\ngain_db = 3", "n_samples = 600"), strict=True):
        path.write_text(text)
    assert fresh_feed(Jdm, 0, recipe=paths[:2]).block(0, 6)["snr_db"].tolist() == [1, 1, 1, 2, 2, 2]
    with pytest.raises(crml.CrmlError, match="differ in n_samples"):
        fresh_feed(Jdm, 0, recipe=paths)


def test_a_run_from_before_a_key_existed_is_the_same_run(tmp_path, monkeypatch):
    def without_bursts(recipe):
        return {name: value for name, value in json_recipe(recipe).items() if name != "bursts"}

    data = crml.generate(entries=10, out=tmp_path / "data", progress=False)
    with monkeypatch.context() as earlier:
        earlier.setattr("crml_baselines.training.run.json_recipe", without_bursts)
        train("jdm", tmp_path / "run", data=data, epochs=1)
    assert train("jdm", tmp_path / "run", data=data, epochs=1).was_finished
