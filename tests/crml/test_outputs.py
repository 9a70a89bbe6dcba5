"""The rule for outputs, through the commands: no input is replaced, nor a stranger's file, nor good work by bad."""

import errno
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from matplotlib.figure import Figure

import crml
from crml.cli import commands
from crml.storage import writer
from crml.system.outputs import STAGING, replace_content
from crml.system.pictures import check_picture
from tests.captures import noise, write_sigmf
from tests.helpers import assert_same_entries, snapshot
from tests.predictions import noisy_rows, true_rows

pytestmark = pytest.mark.usefixtures("small_shards")
EXPORTS = ["sigmf", "coco", "yolo", "npz", "blind"]


def generate(out, **options):
    return crml.generate(out=out, **{"entries": 120, "splits": "test", "progress": False} | options).folder


def export(folder, to, out, **options):
    return crml.export(folder, to=to, out=out, progress=False, **options).folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def data(tmp_path):
    return generate(tmp_path / "data")


@pytest.fixture
def predictions(data):
    pyarrow.csv.write_csv(pa.table(true_rows(crml.load(data))), path := data.parent / "p.csv")
    return path


def test_a_picture_never_replaces_an_input_under_any_name(data, predictions, tmp_path):
    (tmp_path / "soft.png").symlink_to(predictions)
    (tmp_path / "hard.png").hardlink_to(predictions)
    other = shutil.copy(predictions, tmp_path / "other.csv")
    stored, before = list(data.iterdir()), snapshot(tmp_path)
    for png in (predictions, tmp_path / "soft.png", tmp_path / "hard.png", data / "../p.csv", other, *stored):
        with pytest.raises(crml.CrmlError, match="is an input"):
            crml.score(predictions, data=data, against=other, png=png, overwrite=True)
    for png in stored:
        with pytest.raises(crml.CrmlError, match="is an input"):
            crml.show(data, png=png, overwrite=True)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg", "jpg", "txt"])
def test_without_overwrite_a_command_replaces_only_its_own_picture(suffix, tmp_path):
    path = tmp_path / f"new/a.{suffix}"
    for _ in range(2):
        check_picture(path, "show", overwrite=False).save(Figure((1, 1)))
    with pytest.raises(crml.CrmlError, match="--overwrite"):
        check_picture(path, "score", overwrite=False)
    path.write_text("Notes on a picture drawn by crml show")
    with pytest.raises(crml.CrmlError, match="--overwrite"):
        check_picture(path, "show", overwrite=False)
    check_picture(path, "show", overwrite=True).save(Figure((1, 1)))
    assert b"Notes" not in path.read_bytes()


def test_show_and_score_replace_a_users_picture_only_when_asked(data, predictions):
    for words in (["show", data], ["score", predictions, "--data", data]):
        Figure((1, 1)).savefig(png := data / "mine.png")
        mine, words = png.read_bytes(), [*map(str, words), "--png", str(png)]
        with pytest.raises(crml.CrmlError, match="--overwrite"):
            commands(words, standalone_mode=False)
        assert png.read_bytes() == mine
        commands([*words, "--overwrite"], standalone_mode=False)
        assert png.read_bytes() != mine


def test_a_picture_that_fails_leaves_the_old_one(tmp_path, monkeypatch):
    def fill_the_disk(figure, path, **_):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    picture = check_picture(tmp_path / "a.png", "show", overwrite=False)
    picture.save(Figure((1, 1)))
    before = snapshot(tmp_path)
    monkeypatch.setattr(Figure, "savefig", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*a\.png"):
        picture.save(Figure())
    assert snapshot(tmp_path) == before


def test_an_export_goes_to_no_folder_that_holds_its_source(data, tmp_path):
    out = export(data, "npz", tmp_path / "out")
    (tmp_path / "link").symlink_to(shutil.copytree(data, out / "inner"))
    (links := tmp_path / "links").mkdir()
    for path in data.iterdir():
        (links / path.name).symlink_to(path)
    for source, target in ((tmp_path / "link", out), (tmp_path / "link", out / "inner"), (links, data)):
        with pytest.raises(crml.CrmlError, match="an input"):
            export(source, "blind", target, overwrite=True)


@pytest.mark.parametrize("to", EXPORTS)
def test_a_damaged_shard_is_not_exported_and_the_old_export_stays(to, data, tmp_path):
    out = export(data, to, tmp_path / "out")
    (out / "mine.txt").write_text("mine")
    before, shard = snapshot(out), sorted(data.glob("*.arrow"))[1]
    content = bytearray(shard.read_bytes())
    content[100_000] ^= 1
    shard.write_bytes(content)
    for target in (out, tmp_path / "new"):
        with pytest.raises(crml.CrmlError, match=f"{shard.name} is damaged"):
            export(data, to, target, overwrite=True)
    assert snapshot(out) == before


@pytest.mark.parametrize("to", EXPORTS)
def test_an_export_over_another_equals_a_fresh_one(to, data, tmp_path):
    out, other = export(data, to, tmp_path / "out"), generate(tmp_path / "other", entries=9, seed=1)
    (out / "mine.txt").write_text("mine")
    export(other, to, out, overwrite=True)
    made, fresh = contents(out), contents(export(other, to, tmp_path / "fresh"))
    assert made.pop(Path("mine.txt")) == b"mine"
    assert made == fresh
    assert not list(out.glob(".*"))


def test_an_import_with_one_nan_leaves_the_old_import(tmp_path):
    samples, out = 0.1 * noise(2**17), tmp_path / "out"
    note = {"core:sample_start": 0, "core:sample_count": 2**17, "core:label": "BPSK"}
    notes = [note | {"core:freq_lower_edge": 40e3, "core:freq_upper_edge": 160e3}]
    write_sigmf(tmp_path / "source/a", samples, annotations=notes)
    crml.import_(tmp_path / "source", from_="sigmf", out=out, progress=False)
    before, samples[-9] = snapshot(out), np.nan
    write_sigmf(tmp_path / "source/a", samples, annotations=notes)
    with pytest.raises(crml.CrmlError, match=r"NaN|finite"):
        crml.import_(tmp_path / "source", from_="sigmf", out=out, overwrite=True, progress=False)
    assert snapshot(out) == before


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "")], ids=["ctrl-c", "full disk"])
def test_a_stopped_overwrite_leaves_the_old_dataset_and_resumes(error, data, monkeypatch, load_dataset):
    before, commit, left = snapshot(data), writer.commit, iter(range(2))

    def stopping(partial, path):
        if next(left, None) is None:
            raise error
        commit(partial, path)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, crml.CrmlError)):
        patch.setattr(writer, "commit", stopping)
        generate(data, seed=1, overwrite=True)
    assert before.items() <= snapshot(data).items()
    assert_same_entries(crml.load(load_dataset(data)), crml.simulate(entries=120, split="test"))
    assert crml.generate(entries=120, splits="test", seed=1, out=data, overwrite=True, progress=False).written == 20
    assert_same_entries(crml.load(load_dataset(data)), crml.simulate(entries=120, split="test", seed=1))
    assert len(list(data.iterdir())) == 2 + crml.verify(data).shards


def test_an_overwrite_needs_room_beside_the_old_content(data, tmp_path, monkeypatch):
    out = export(data, "npz", tmp_path / "out")
    before, usage = snapshot(tmp_path), shutil.disk_usage(tmp_path)._replace(free=1_500_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(crml.CrmlError, match="beside its old content"):
        generate(data, seed=1, overwrite=True)
    with pytest.raises(crml.CrmlError, match="beside its old content"):
        export(data, "npz", out, overwrite=True)
    assert snapshot(tmp_path) == before


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_waits_for_the_new_content_to_move_in(tmp_path):
    def move_in(staging):
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.05)
        (staging / "new").replace(tmp_path / "new")

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores the signal.
    with pytest.raises(KeyboardInterrupt):
        replace_content(tmp_path, lambda staging: (staging / "new").touch(), move_in)
    signal.signal(signal.SIGINT, previous)
    assert (tmp_path / "new").exists()
    assert not (tmp_path / STAGING).exists()


def test_a_submission_replaces_neither_its_predictions_nor_a_strangers_file(tmp_path, small_presets):
    track, kept = crml.simulate(split="test", entries=30), tmp_path / "submissions/crml23/a-self-reported.parquet"
    rows = noisy_rows(track) | {"data_id": track["data_id"][0]}
    about = dict.fromkeys(("name", "who", "what", "training_data", "training_time", "device"), "a")
    about |= {"track": "crml23", "link": "https://example.org", "parameters": 1, "folder": tmp_path}
    crml.submit(rows, **about).unlink()
    before = snapshot(tmp_path)
    with pytest.raises(crml.CrmlError, match="is an input"):
        crml.submit(kept, overwrite=True, **about)
    with pytest.raises(crml.CrmlError, match="--overwrite"):
        crml.submit(rows, **about)
    assert snapshot(tmp_path) == before
