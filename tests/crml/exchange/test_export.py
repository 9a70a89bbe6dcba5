import json

import numpy as np
import pytest
import sigmf
import yaml
from PIL import Image
from pycocotools.coco import COCO

import crml
from tests.helpers import complex_of, rewrite_shard, snapshot

LOUD = {"modulation": ["QPSK", "2GFSK"], "inband_snr_db": 25, "max_signals": 3, "channel": "none", "receiver": False}


@pytest.fixture
def wide(tmp_path, small_shards):
    return crml.generate("wide", set=LOUD, entries=15, out=tmp_path / "wide", progress=False).folder


def export(folder, to, **options):
    return crml.export(folder, to=to, **{"out": folder.parent / to, "progress": False} | options).folder


def assert_boxes_hold_the_bright_pixels(path, boxes):
    pixels = np.asarray(Image.open(path), float)
    rows, columns = np.indices(pixels.shape) + 0.5
    covered = np.zeros(pixels.shape, bool)
    for left, top, width, height in boxes:
        across, down = np.abs(columns - left - width / 2) - width / 2, np.abs(rows - top - height / 2) - height / 2
        assert np.median(pixels[(across < 0) & (down < 0)]) > np.median(pixels) + 60
        covered |= (across < 3) & (down < 3)
    assert not boxes or covered[pixels > 220].mean() > 0.98


def test_sigmf_opens_in_its_library_with_boxes_on_the_signals(wide):
    out, entries = export(wide, "sigmf"), crml.load(wide, "train")
    for entry in entries:
        recording = sigmf.fromfile(out / f"train/{entry['id']:09}")
        recording.validate()
        samples, notes = recording.read_samples(), recording.get_annotations()
        np.testing.assert_array_equal(samples, complex_of(entry["iq"]))
        assert sorted(n["core:label"] for n in notes) == sorted(
            entries.classes["modulation"][k] for k in entry["modulation"]
        )
        for note in notes:
            own = samples[note["core:sample_start"] :][: note["core:sample_count"]]
            frequencies_hz = np.fft.fftfreq(len(own), 1 / recording.sample_rate)
            inside = (note["core:freq_lower_edge"] < frequencies_hz) & (frequencies_hz < note["core:freq_upper_edge"])
            power = np.sum(np.abs(np.fft.fft(own, norm="forward")[inside]) ** 2)
            assert 10 * np.log10(power) == pytest.approx(note["crml:signal_power_db"], abs=0.3)
    assert len(entries.signals["modulation"]) > 15


def test_coco_opens_in_pycocotools_with_boxes_on_the_signals(wide):
    out = export(wide, "coco")
    for split in ("train", "validation", "test"):
        coco, entries = COCO(out / f"annotations/instances_{split}.json"), crml.load(wide, split)
        assert coco.getImgIds() == entries["id"].tolist()
        for entry, image in zip(entries, coco.loadImgs(coco.getImgIds()), strict=True):
            notes = coco.imgToAnns[image["id"]]
            names = [coco.cats[note["category_id"]]["name"] for note in notes]
            assert names == [entries.classes["modulation"][k] for k in entry["modulation"]]
            path = out / "images" / split / image["file_name"]
            assert Image.open(path).size == (image["width"], image["height"])
            assert_boxes_hold_the_bright_pixels(path, [note["bbox"] for note in notes])


def test_yolo_opens_in_supervision_with_boxes_on_the_signals(wide):
    import supervision

    out, entries = export(wide, "yolo", image_size=200), crml.load(wide, "validation")
    assert yaml.safe_load((out / "data.yaml").read_text())["val"] == "images/validation"
    paths = (str(out / name) for name in ("images/validation", "labels/validation", "data.yaml"))
    dataset = supervision.DetectionDataset.from_yolo(*paths)
    assert dataset.classes == list(entries.classes["modulation"])
    for entry, path in zip(entries, sorted(dataset.image_paths), strict=True):
        found = dataset.annotations[path]
        np.testing.assert_array_equal(found.class_id, entry["modulation"])
        assert_boxes_hold_the_bright_pixels(path, [(x, y, right - x, low - y) for x, y, right, low in found.xyxy])


@pytest.mark.parametrize(("preset", "format"), [("wide", "arrow"), ("crml23", "parquet"), ("cwt12-varied", "arrow")])
def test_npz_holds_every_column_and_needs_no_pickle(preset, format, tmp_path, small_shards):
    made = crml.generate(
        preset, entries=12 if preset == "wide" else 130, format=format, out=tmp_path / "a", progress=False
    )
    out = export(made.folder, "npz")
    for split in made.splits:
        entries = crml.load(made, split)
        with np.load(out / f"{split}.npz") as archive:
            for name, values in entries.arrays.items():
                np.testing.assert_array_equal(archive[name], np.asarray(values), strict=True)
            assert all(tuple(archive[f"{name}_classes"]) == classes for name, classes in entries.classes.items())
            np.testing.assert_array_equal(archive.get("offsets", np.zeros(len(entries) + 1)), entries.offsets)


def test_radar_pulses_go_to_sigmf_and_have_no_boxes_for_images(tmp_path):
    folder = crml.generate("cwt12", entries=12, splits="test", out=tmp_path / "a", progress=False).folder
    recording, entry = sigmf.fromfile(export(folder, "sigmf") / "test/000000001"), crml.load(folder)[1]
    recording.validate()
    assert recording.get_annotations()[0]["core:label"] == crml.load(folder).classes["label"][entry["label"]]
    with pytest.raises(crml.CrmlError, match="no boxes"):
        export(folder, "coco")
    assert not (tmp_path / "coco").exists()


def test_an_export_replaces_only_its_own_files_and_only_when_asked(wide, tmp_path):
    out = export(wide, "coco")
    (out / "images/train/mine.txt").write_text("mine")
    before = snapshot(out)
    with pytest.raises(crml.CrmlError, match="--overwrite"):
        export(wide, "coco")
    assert snapshot(out) == before
    export(wide, "npz", out=out, split="test", overwrite=True)
    left = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    assert left == {"crml-export.json", "test.npz", "images/train/mine.txt"}
    (out / "train.npz").write_text("mine")
    with pytest.raises(crml.CrmlError, match="is not crml's"):
        export(wide, "npz", out=out, overwrite=True)
    with pytest.raises(crml.CrmlError, match="not such an export"):
        export(wide, "npz", out=out / "images", overwrite=True)


def test_an_interrupted_export_says_so_and_runs_again(wide, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("crml.exchange.to_images._boxes", lambda *_: 1 / 0)
        export(wide, "yolo")
    assert not json.loads((wide.parent / "yolo/crml-export.json").read_text())["finished"]
    assert not (wide.parent / "yolo/data.yaml").exists()
    assert (export(wide, "yolo") / "data.yaml").exists()


@pytest.mark.parametrize("to", ["blind", "npz"])
def test_a_cut_source_is_refused_before_the_old_export_is_replaced(to, tmp_path, small_shards):
    source = crml.generate(entries=200, splits="test", out=tmp_path / "source", progress=False).folder
    out = crml.export(source, to=to, out=tmp_path / "out", progress=False).folder
    before = snapshot(out)
    min(source.glob("*.arrow")).write_bytes(b"cut")
    with pytest.raises(crml.CrmlError, match="wrong size"):
        crml.export(source, to=to, out=out, overwrite=True, progress=False)
    assert snapshot(out) == before


def read_boxes(out, to, size):
    """Return the left, top, width and height of the split `test`'s boxes, in pixels."""
    if to == "coco":
        notes = json.loads((out / "annotations/instances_test.json").read_text())["annotations"]
        return np.array([note["bbox"] for note in notes])
    lines = [line for path in sorted(out.glob("labels/test/*")) for line in path.read_text().splitlines()]
    middles, sizes = np.hsplit(np.array([line.split()[1:] for line in lines], np.float32), 2)  # As Ultralytics does.
    return np.hstack([middles - sizes / 2, sizes]).astype(float) * size


@pytest.mark.parametrize(("to", "size"), [("coco", 256), ("yolo", 256), ("coco", 333), ("yolo", 33), ("yolo", 1024)])
def test_boxes_pass_the_filter_of_ultralytics_and_lie_in_the_image(to, size, tmp_path):
    def at_extremes(batch):
        """Some signals are one sample long or 1 Hz wide, and lie on an edge or a corner."""
        signals, rate_hz, k = batch.signals, batch["sample_rate_hz"][0], np.arange(len(batch.signal_rows))
        times = np.array([(0, 1), (16383, 16384), (0, 16384), (5000, 5001), (100, 9000)])[k % 5]
        bands = np.array([(-0.5, -0.5), (0.5, 0.5), (-0.5, 0.5), (0.1, 0.1)])[k // 5 % 4] * rate_hz
        own = {"start_sample": times[:, 0], "stop_sample": times[:, 1]}
        own |= {"center_hz": bands.mean(axis=1), "bandwidth_hz": np.ptp(bands, axis=1) + 1}
        changed = {name: np.where(k < 20, values, signals[name]) for name, values in own.items()}
        return crml.Entries(batch.columns, batch.arrays | changed, batch.offsets)

    folder = crml.generate("wide", entries=10, splits="test", out=tmp_path / "a", progress=False).folder
    rewrite_shard(folder, 0, at_extremes)
    entries, boxes = crml.load(folder), read_boxes(export(folder, to, image_size=size), to, size)
    signals, rate_hz = entries.signals, entries["sample_rate_hz"][0]
    low, sides = boxes[:, :2], boxes[:, 2:]
    assert len(boxes) == len(signals["center_hz"]) > 25
    assert (sides > 2).all() and (sides.max(axis=1) / sides.min(axis=1) < 100).all()
    assert (low >= 0).all() and (low + sides <= size).all()

    top, bottom = (0.5 - (signals["center_hz"] + side * signals["bandwidth_hz"] / 2) / rate_hz for side in (1, -1))
    true_low = np.column_stack([signals["start_sample"] / 16384, top]).clip(0, 1) * size
    true_sides = np.column_stack([signals["stop_sample"] / 16384, bottom]).clip(0, 1) * size - true_low
    assert (low <= true_low + 1e-9).all() and (low + sides >= true_low + true_sides - 1e-9).all()
    assert (sides < np.maximum(true_sides, np.maximum(2.1, true_sides.max(axis=1, keepdims=True) / 99)) + 0.04).all()
