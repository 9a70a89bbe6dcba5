"""The storage rules, each seen through `datasets`."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import crml
from crml.storage import folder as rules
from crml.storage import writer
from tests.helpers import assert_same_entries, peak_megabytes, snapshot

pytestmark = pytest.mark.usefixtures("small_shards")
FORMATS = ["arrow", "parquet"]


def generate(out, entries=200, **options):
    return crml.generate(out=out, entries=entries, progress=False, **options)


@pytest.fixture
def assert_loads(load_dataset):
    def assert_loads(folder, sizes, **source):
        for streaming in (False, True):
            dataset = load_dataset(folder, streaming=streaming)
            assert list(dataset) == list(sizes)
            for split, size in sizes.items():
                expected = crml.simulate(entries=size, split=split, **source)
                batches = list(dataset[split].with_format("arrow").iter(5000))
                samples = [batch["iq"].combine_chunks().flatten().flatten().to_numpy() for batch in batches]
                np.testing.assert_array_equal(np.concatenate(samples), expected["iq"].ravel())
                assert [i for batch in batches for i in batch["id"].to_pylist()] == list(range(size))

    return assert_loads


@pytest.fixture
def assert_does_not_load(load_dataset):
    def assert_does_not_load(folder):
        for streaming in (False, True):
            with pytest.raises(FileNotFoundError):
                load_dataset(folder, streaming=streaming)
        with pytest.raises(crml.CrmlError):
            crml.load(folder)

    return assert_does_not_load


@pytest.mark.parametrize("format", FORMATS)
def test_datasets_reads_every_column_with_its_class_names(format, tmp_path, load_dataset):
    generate(tmp_path, format=format, set={"empty_fraction": 0.3})
    dataset, expected = (
        load_dataset(tmp_path)["test"],
        crml.simulate(entries=20, split="test", set={"empty_fraction": 0.3}),
    )
    assert dataset.features["modulation"].feature.names == ["BPSK", "QPSK", "8PSK", "16QAM", "64QAM"]
    assert dataset.features["channel"].feature.names == ["none", "rayleigh", "rician"]
    assert list(dataset) == [{name: value.tolist() for name, value in row.items()} for row in expected]


@pytest.mark.parametrize(
    ("format", "jobs", "shard_bytes"), [("arrow", 1, 2**26), ("arrow", 3, 2**16), ("parquet", 2, 2**20)]
)
def test_rows_are_the_same_for_any_jobs_shard_size_and_format(format, jobs, shard_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr("crml.storage.plan.SHARD_BYTES", shard_bytes)
    generate(tmp_path, 600, format=format, jobs=jobs)
    assert_same_entries(crml.load(tmp_path, "train"), crml.simulate(entries=480))


def test_a_killed_run_does_not_load_and_resumes(tmp_path, run, assert_loads, assert_does_not_load):
    arguments = ["generate", "--entries", "30000", "--splits", "train", "--jobs", "1", "--out", "data"]
    folder = tmp_path / "data"
    with subprocess.Popen(
        [sys.executable, "-m", "crml", *arguments], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as process:
        while not (shards := list(folder.glob("*.arrow"))):
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    assert_does_not_load(folder)
    written_at = shards[0].stat().st_mtime_ns
    assert run(*arguments).returncode == 0
    assert shards[0].stat().st_mtime_ns == written_at
    assert not list(folder.glob(".*"))
    assert_loads(folder, {"train": 30_000})
    assert crml.verify(folder).entries == 30_000


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    "then", [{"entries": 130}, {"entries": 70, "seed": 1, "overwrite": True}, {"entries": 70, "overwrite": True}]
)
def test_a_run_stopped_at_any_step_loads_as_old_or_new_or_not_at_all(then, tmp_path, monkeypatch, load_dataset):
    replace, splits = Path.replace, {"train": 1}
    old, new = (crml.simulate(entries=keys["entries"], seed=keys.get("seed", 0)) for keys in ({"entries": 70}, then))
    for step in range(20):
        folder, left = tmp_path / f"step{step}", iter(range(step))
        generate(folder, 70, splits=splits)

        def dying(partial, path, left=left):
            if next(left, None) is None:
                raise Killed
            replace(partial, path)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(Path, "replace", dying)
                generate(folder, splits=splits, **then)
            break
        except Killed:
            pass
        try:
            powers = [row["signal_power_db"] for row in load_dataset(folder, streaming=True)["train"]]
            assert powers in [[row.tolist() for row in entries["signal_power_db"]] for entries in (old, new)]
        except FileNotFoundError:
            pass
        generate(folder, splits=splits, **then)
        assert_same_entries(crml.load(folder), new)
        assert len(list(folder.iterdir())) == 2 + crml.verify(folder).shards
    assert 4 < step < 19


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("format", FORMATS)
def test_a_disk_that_fills_up_is_reported_and_the_run_resumes(
    format, tmp_path, monkeypatch, assert_loads, assert_does_not_load
):
    partial_path, calls = writer.partial_path, iter(range(99))
    with monkeypatch.context() as patch:
        patch.setattr(
            writer, "partial_path", lambda folder: partial_path(folder) if next(calls) < 2 else Path("/dev/full")
        )
        with pytest.raises(crml.CrmlError, match="No space left on device"):
            generate(tmp_path, format=format, jobs=1)
    assert_does_not_load(tmp_path)
    assert generate(tmp_path, format=format).written == 100
    assert_loads(tmp_path, {"train": 160, "validation": 20, "test": 20})


def test_too_little_space_is_reported_before_any_work(tmp_path):
    with pytest.raises(crml.CrmlError, match=r"needs .* free"):
        generate(tmp_path / "new", 10**9, set={"n_samples": 2**22})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", FORMATS)
def test_regenerating_in_place_or_under_the_same_name_gives_no_stale_rows(format, tmp_path, assert_loads):
    for folder, seed in [("a/data", 0), ("a/data", 1), ("b/data", 2)]:
        generate(tmp_path / folder, 30, splits="train", seed=seed, format=format, overwrite=True)
        assert_loads(tmp_path / folder, {"train": 30}, seed=seed)


def test_growing_keeps_the_old_rows_and_whole_shards(tmp_path, assert_loads):
    generate(tmp_path, 4)
    assert_loads(tmp_path, {"train": 4})
    generate(tmp_path, 100)
    assert generate(tmp_path, 300).written == 250
    assert_loads(tmp_path, {"train": 240, "validation": 30, "test": 30})


def test_the_same_command_does_nothing_to_a_finished_folder(tmp_path):
    seed = generate(tmp_path, seed="random").seed
    before = snapshot(tmp_path)
    again = generate(tmp_path, seed="random")
    assert (again.written, again.seed, snapshot(tmp_path)) == (0, seed, before)
    assert generate(tmp_path, seed="random", overwrite=True).seed not in (0, seed)


def test_a_missing_shard_fails_to_load_and_is_made_again(tmp_path, assert_does_not_load):
    generate(tmp_path)
    sorted(tmp_path.glob("train-*"))[1].unlink()
    assert_does_not_load(tmp_path)
    assert generate(tmp_path).written == 50
    assert crml.verify(tmp_path).entries == 200


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "seed 0"),
        ({"set": {"snr_db": 3}}, "snr_db"),
        ({"format": "parquet"}, "arrow shards"),
        ({"entries": 199}, "more entries"),
        ({"splits": "train"}, "'validation'"),
    ],
)
def test_losing_rows_needs_overwrite_which_spares_other_files(change, cause, tmp_path):
    generate(tmp_path)
    others = [tmp_path / "notes.txt", tmp_path / "train-0123456789ab-000000000-000000009.arrow"]
    for path in others:
        path.write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(crml.CrmlError, match=cause + ".*--overwrite"):
        generate(tmp_path, **change)
    assert snapshot(tmp_path) == before
    generate(tmp_path, overwrite=True, **change)
    assert all(path.read_text() == "mine" for path in others)
    assert len(list(tmp_path.iterdir())) == 4 + crml.verify(tmp_path).shards


@pytest.mark.parametrize("name", ["notes.txt", "README.md", "manifest.json"])
def test_somebody_elses_folder_is_refused_even_with_overwrite(name, tmp_path):
    (tmp_path / name).write_text("{}")
    before = snapshot(tmp_path)
    with pytest.raises(crml.CrmlError, match="not"):
        generate(tmp_path, overwrite=True)
    assert snapshot(tmp_path) == before


def test_a_manifest_cannot_name_a_file_outside_its_folder(tmp_path):
    generate(tmp_path / "data")
    manifest = json.loads((tmp_path / "data/manifest.json").read_text())
    manifest["splits"]["train"]["shards"][0]["file"] = "../mine.txt"
    (tmp_path / "data/manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(crml.CrmlError, match="damaged"):
        generate(tmp_path / "data", overwrite=True)


def test_an_edited_card_is_never_lost(tmp_path):
    generate(tmp_path)
    edited = (tmp_path / "README.md").read_text() + "My notes.\n"
    (tmp_path / "README.md").write_text(edited)
    generate(tmp_path)
    assert (tmp_path / "README.md").read_text() == edited
    generate(tmp_path, 300)
    assert [path.read_text() for path in tmp_path.glob("README.edited-*.md")] == [edited]


def test_a_second_writer_is_refused(tmp_path, run):
    with rules.sole_writer(tmp_path / "data"):
        result = run("generate", "--entries", 10, "--out", "data")
    assert result.returncode == 1
    assert "another process is writing" in result.stderr


def test_split_names_stay_text(tmp_path, assert_loads):
    generate(tmp_path, 30, splits="null=1,1e3=1,a.b=1")
    assert_loads(tmp_path, {"null": 10, "1e3": 10, "a.b": 10})


@pytest.mark.parametrize("format", FORMATS)
def test_the_cards_examples_run_without_crml(format, tmp_path, run):
    generate(tmp_path / "made", format=format, seed=5, set={"snr_db": [10, float("inf")], "empty_fraction": 0.2})
    card = (tmp_path / "made/README.md").read_text()
    assert all(f"| `{name}` |" in card for name in crml.simulate().arrays)
    code = "\n".join(re.findall(r"```python\n(.*?)```", card, re.S)).replace("path/to/this/folder", "made")
    checks = "assert batch['iq'].shape == (32, 2, 1200) and batch['mask'].shape == batch['modulation'].shape\n"
    checks += "assert [row['id'] for row in dataset] == list(range(160))\n"
    blocked = "import os, sys; sys.modules['crml'] = None; os.environ['HF_DATASETS_CACHE'] = 'cache'\n"
    result = subprocess.run(
        [sys.executable, "-c", blocked + code + checks], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    row = crml.load(tmp_path / "made")[0]
    low = 600 + (row["center_hz"][0] - row["bandwidth_hz"][0] / 2) / 125
    assert f"fills bins {low:.1f} to" in result.stdout

    (tmp_path / "recipe.toml").write_text(re.search(r"```toml\n(.*?)```", card, re.S)[1])
    assert run(*shlex.split(re.search(r"```sh\ncrml (.*?)\n", card)[1])).returncode == 0
    assert_same_entries(crml.load(tmp_path / "data/recipe", "test"), crml.load(tmp_path / "made", "test"))


def test_memory_is_flat_at_ten_times_the_entries(tmp_path):
    crml.simulate()  # Compiling takes memory too, and only once.
    small, large = (peak_megabytes(f"crml.generate(entries={n}, out='{n}', jobs=2)", tmp_path) for n in (10**4, 10**5))
    shutil.rmtree(tmp_path)
    assert large < min(small + 60, 500)


def stop_at_shard(monkeypatch, number):
    commit, left = writer.commit, iter(range(number))

    def dying(partial, path):
        if path.suffix == ".arrow" and next(left, None) is None:
            raise Killed
        commit(partial, path)

    monkeypatch.setattr(writer, "commit", dying)


def test_a_stopped_growth_loses_no_row_and_can_be_taken_back(tmp_path, monkeypatch, assert_loads):
    generate(tmp_path, 30)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        stop_at_shard(patch, 0)
        generate(tmp_path, 3000)
    assert generate(tmp_path, 30).written == 0
    assert_loads(tmp_path, {"train": 24, "validation": 3, "test": 3})


def test_resuming_makes_a_cut_shard_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        stop_at_shard(patch, 2)
        generate(tmp_path)
    shard = min(tmp_path.glob("train-*"))
    shard.write_bytes(shard.read_bytes()[:9999])
    assert generate(tmp_path).written == 150
    assert crml.verify(tmp_path).entries == 200


def test_a_mended_shard_is_not_read_from_the_cache(tmp_path, load_dataset, assert_loads):
    generate(tmp_path, 30, splits="train")
    (shard,) = tmp_path.glob("train-*")
    shard.write_bytes(shard.read_bytes()[:100_000] + b"\xff" * 400 + shard.read_bytes()[100_400:])
    assert np.isnan(load_dataset(tmp_path)["train"].with_format("numpy")[:]["iq"]).any()
    shard.unlink()
    generate(tmp_path, 30, splits="train")
    assert_loads(tmp_path, {"train": 30})
