import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import DatasetCard

import crml
from crml.api.hub import repository_card
from crml.kinds import all_kinds
from tests.helpers import snapshot

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("kind", all_kinds().values(), ids=all_kinds())
def test_the_kept_cards_are_current_and_their_test_splits_are_the_tracks(kind):
    path = ROOT / f"cards/datasets/crml-{kind.name}/README.md"
    assert path.read_bytes() == repository_card(kind), "run make cards"
    card = DatasetCard.load(path)
    assert card.data.license == "cc-by-4.0"
    assert all((path.parent / name).is_file() for name in re.findall(r"\]\((.*\.png)\)", card.text))
    for preset, config, info in zip(kind.presets, card.data["configs"], card.data["dataset_info"], strict=True):
        assert config["config_name"] == info["config_name"] == preset.name
        if preset.track_entries:
            assert {split["name"]: split["num_examples"] for split in info["splits"]}["test"] == preset.track_entries
            files = {part["split"]: part["path"] for part in config["data_files"]}["test"]
            assert all(crml.simulate(preset.name, split="test")["data_id"][0] in name for name in files)


@pytest.fixture
def released(tmp_path, small_presets):
    return crml.release(tmp_path / "hub", progress=False)


def test_a_release_loads_and_its_cards_example_runs(released, load_dataset, monkeypatch):
    for folder, kind in zip(released, all_kinds().values(), strict=True):
        for preset in (preset for preset in kind.presets if preset.track_entries):
            track = crml.simulate(preset.name, split="test", entries=30)
            loaded = crml.load(load_dataset(folder, name=preset.name), "test")
            for name, values in track.arrays.items():
                np.testing.assert_array_equal(np.asarray(loaded.arrays[name]), values, strict=True)
        streamed = load_dataset(folder, split="test", streaming=True)
        assert [row["data_id"] for row in streamed] == [
            crml.simulate(kind.presets[0].name, split="test")["data_id"][0]
        ] * 30
        monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", folder.parent.parent / "cache")
        code = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.S)[1]
        exec(code.replace(f"OWNER/{folder.name}", folder.as_posix()), variables := {})
        assert len(next(iter(variables["batch"].values()))) == 30

    for mine in (next(released[1].glob("*.png")), released[1] / "notes.txt"):
        mine.write_text("not for upload")
        before = snapshot(released[0].parent)
        with pytest.raises(crml.CrmlError, match=f"{mine.name}', which crml did not write"):
            crml.release(released[0].parent, progress=False)
        assert snapshot(released[0].parent) == before


def make_publish(*settings):
    """It takes the release as built, and only ever runs dry."""
    command = ["make", "--no-print-directory", "--assume-old=release", "publish", "DRY_RUN=1", *settings]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_dry_run_of_publishing_names_every_upload():
    assert "name your Hub account" in make_publish("OWNER=").stderr
    lines = [line.split()[2:] for line in make_publish("OWNER=lab").stdout.splitlines()]
    assert lines[-1][:2] == [".venv/bin/twine", "upload"]
    assert sorted(line[:4] for line in lines[:-1]) == [
        [".venv/bin/hf", "upload", f"lab/crml-{name}", f"dist/hub/crml-{name}"] for name in sorted(all_kinds())
    ]
