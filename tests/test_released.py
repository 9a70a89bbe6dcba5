"""What a released crml wrote must always open. Never write `released/` again: a later format gets its own folder.

`expected.json` holds what that release read from the files: each column's sum of magnitudes, and the predictions.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import crml
from crml.kinds.selection import select_recipe
from tests.predictions import true_rows

FOLDER = Path(__file__).parent / "released/6eebd69"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", ["scenes", "bursts", "radar", "blind", "imported"])
def test_a_dataset_loads_whole_and_verifies(name, load_dataset):
    entries = crml.load(FOLDER / name, split="test")
    for column, total in EXPECTED[name].items():
        values = np.asarray(entries.arrays[column][:], np.float64)
        assert np.abs(values[np.isfinite(values)]).sum() == pytest.approx(total, abs=1e-3), column
    assert crml.verify(FOLDER / name).entries == len(entries) == len(load_dataset(FOLDER / name)["test"])


@pytest.mark.parametrize("name", ["scenes", "bursts", "imported"])
def test_a_dataset_scores(name):
    rows = true_rows(crml.load(FOLDER / name, split="test"))
    assert crml.score(rows, data=FOLDER / name)["joint"]["mAP"] == 1


def test_a_dataset_grows_only_if_its_rows_are_still_the_same(tmp_path):
    for name in ("scenes", "bursts"):
        shutil.copytree(FOLDER / name, tmp_path / name)
    grown = crml.load(crml.generate(entries=5, splits="test", out=tmp_path / "scenes", progress=False))
    np.testing.assert_allclose(grown["iq"][:3], crml.load(FOLDER / "scenes")["iq"][:], atol=2e-5)
    keys = json.loads((FOLDER / "bursts/manifest.json").read_text())["recipe"]
    with pytest.raises(crml.CrmlError, match="generator version 1"):
        crml.generate(set=keys, entries=5, splits="test", seed=1, out=tmp_path / "bursts", progress=False)


def test_a_recipe_keeps_its_meaning():
    """It is the whole of the preset wide, and that is its `data_id` at generator version 1."""
    assert select_recipe(None, FOLDER / "recipe.toml", None)[1].data_id(0, "test", 1) == "b0f6b4867ada"
    assert len(crml.simulate(recipe=FOLDER / "recipe.toml", entries=2)) == 2


@pytest.mark.parametrize(
    ("model", "weights", "data"), [("energy-tree", "energy-tree", "scenes"), ("lenet", "lenet-cwt12", "radar")]
)
def test_weights_give_the_same_predictions(model, weights, data):
    rows = crml.predict(model, data=FOLDER / data, weights=FOLDER / f"{weights}.safetensors", progress=False)
    for column, values in EXPECTED[weights].items():
        assert np.asarray(rows[column]).tolist() == pytest.approx(values, abs=0.1)


def test_submissions_stay_on_the_leaderboard(tmp_path):
    board = shutil.copytree(FOLDER / "leaderboard", tmp_path / "board")
    assert "with 2 rows" in crml.leaderboard(folder=board)
    assert "Scored 1 rows again; 1 more" in crml.leaderboard(folder=board, check=True)
