"""Every command and loader, on data with tables, repeated bursts, packets, overlaps and cut boxes."""

import json
import re

import numpy as np
import pytest
import sigmf
import torch
import yaml

import crml
from crml.storage.manifest import read_manifest
from crml.torch import GeneratedDataset, collate
from crml.waveforms.catalog import ADDED
from tests.helpers import assert_same_entries
from tests.predictions import true_rows

NEVER = {"values": [0, 1], "weights": [1e9, 1]}
HOPS = {"bursts": np.inf, "gap_s": 5e-4, "hop_hz": [-234_567, 490e3], "count": {"min": 0, "max": 2}}
RECIPE = {"sample_rate_hz": 1e6, "n_samples": 4096, "placement": "free", "edge_fraction": 0.3, "empty_fraction": 0.2}
RECIPE["emitter"] = {
    "bell": {"waveform": "chime", "bursts": 3, "gap_s": 2e-4},
    "hopper": {"waveform": "2FSK", "class": "meter", "duration_s": 1e-3, "bandwidth_hz": 60e3, **HOPS},
    "fixed": {"waveform": "4FSK", "class": "meter", "bandwidth_hz": 30e3},
    "mixed": {"waveform": ["QPSK", "FM"], "class": "waveform", "bandwidth_hz": 200e3},
    "rare": {"waveform": "chime", "count": NEVER},
    "BPSK": {"waveform": ["QPSK", "16QAM"], "family": "QAM", "count": NEVER},
}
FAMILIES = {"bell": "ASK", "meter": "FSK", "QPSK": "PSK", "FM": "FM", "rare": "ASK", "BPSK": "QAM"}


def chime(random):
    payload = b"\x00" + random.of_emitter.bytes(1) + b"\x81" * int(1 + random.integers(2, 1)[0])
    return np.repeat(np.unpackbits(np.frombuffer(payload, np.uint8)), 20), payload


def define_chime():
    crml.waveform("chime", kind="packet", family="ASK", samples_per_symbol=20, sample_rate_hz=800e3)(chime)


@pytest.fixture
def known():
    define_chime()
    yield
    del ADDED["chime"]


@pytest.fixture(scope="module", params=["arrow", "parquet"])
def data(request, tmp_path_factory):
    """A folder whose packet waveform is no longer defined, as in another process."""
    define_chime()
    out = tmp_path_factory.mktemp(request.param)
    crml.generate(recipe=RECIPE, entries=24, splits="test", format=request.param, out=out, progress=False)
    del ADDED["chime"]
    return out


def named(entries, column):
    return np.array(entries.classes[column])[entries.signals[column]]


def test_show_counts_what_was_delivered_and_names_each_emitter_once(data):
    entries, shown = crml.load(data), crml.show(data)
    table = {line.split()[0]: re.split(r"  +", line)[1:] for line in shown.statistics.splitlines()[-6:]}
    is_bell = named(entries, "modulation") == "bell"
    bells, cut = len(set(entries.signal_rows[is_bell])), np.mean(entries.signals["visible_fraction"][is_bell] < 1)
    count, asked, bursts, asked_bursts, share = table["bell"]
    assert (count, asked, asked_bursts, share) == (f"{bells / 24:.2f}", "0.80", "3", f"{cut:.1%}")
    assert bursts.startswith(f"{is_bell.sum() / bells:.2f} (")
    assert [table[name][1] for name in ("meter", "QPSK", "rare")] == ["1.60", "0.40", "0.00"]
    for axes, ids in zip(shown.figure.axes[:4], entries["emitter_id"], strict=False):
        assert (len(axes.texts), len(axes.patches)) == (len(set(ids)), len(ids))


@pytest.mark.parametrize("keys", [{}, {"duration_s": 2e-3, "bursts": 3, "gap_s": 1e-4}])
def test_no_name_is_printed_over_another(tmp_path, keys):
    table = {"waveform": "QPSK", "count": 5, "center_hz": {"min": -4e3, "max": 4e3}, **keys}
    recipe = {"placement": "free", "empty_fraction": 0, "emitter": {"telemetry": table}}
    figure = crml.show(crml.generate(recipe=recipe, entries=4, splits="test", out=tmp_path, progress=False)).figure
    figure.draw_without_rendering()
    for axes in figure.axes[:4]:
        places = [text.get_window_extent() for text in axes.texts]
        assert len(places) >= 4
        assert all(place.count_overlaps(places) == 1 for place in places)


def test_true_boxes_score_1_in_every_group(data):
    by = ["waveform", "family", "emitter_id", "visible_fraction"]
    report = crml.score(true_rows(crml.load(data)), data=data, by=by)
    assert [report[task]["mAP"] for task in ("detection", "joint", "joint_family")] == [1, 1, 1]
    assert set(report["by_waveform"]) == {"chime", "2FSK", "4FSK", "QPSK", "FM"}
    assert {score for name in by for group in report[f"by_{name}"].values() for score in group.values()} == {1}


def test_a_class_that_the_split_lacks_keeps_its_family(data):
    rows = true_rows(crml.load(data))
    for true, answer, family, expected in (("bell", "rare", "ASK", 1), ("QPSK", "BPSK", "PSK", 0)):
        swapped = rows | {"modulation": np.where(rows["modulation"] == true, answer, rows["modulation"])}
        assert crml.score(swapped, data=data)["joint_family"]["by_family"][family] == expected


def test_an_entry_with_over_100_bursts_can_score_1(tmp_path):
    recipe = {"n_samples": 32_768, "emitter": {"QPSK": {"duration_s": 1.8e-3, "bursts": np.inf, "gap_s": 1e-4}}}
    made = crml.generate(recipe=recipe, entries=2, splits="test", out=tmp_path, progress=False)
    assert np.diff(crml.load(made).offsets).max() > 100
    assert crml.score(true_rows(crml.load(made)), data=made)["joint"]["mAP"] == 1


def test_a_blind_export_holds_no_table_and_no_payload(data, tmp_path):
    crml.export(data, to="blind", out=tmp_path, progress=False)
    assert list(crml.load(tmp_path).keys()) == ["id", "iq", "sample_rate_hz"]
    for path in tmp_path.iterdir():
        assert not re.search(rb"hopper|234567|chime|payload|emitter", path.read_bytes()), path


def test_sigmf_carries_emitters_and_payloads_there_and_back(data, tmp_path):
    entries = crml.load(data)
    crml.export(data, to="sigmf", out=tmp_path / "sigmf", progress=False)
    row = int(np.diff(entries.offsets).argmax())
    recording = sigmf.sigmffile.fromfile(str(tmp_path / f"sigmf/test/{row:09}.sigmf-meta"))
    recording.validate()
    notes = {(note["crml:waveform"], note["crml:payload"][:2]) for note in recording.get_annotations()}
    assert {("chime", "00"), ("4FSK", "")} <= notes
    again = crml.load(crml.import_(tmp_path / "sigmf", from_="sigmf", out=tmp_path / "again", progress=False))

    def labels(each):
        columns = [each.signals[name] for name in ("start_sample", "emitter_id", "payload", "visible_fraction")]
        names = [named(each, name) for name in ("modulation", "waveform", "family")]
        return sorted(zip(each.signal_rows, *columns, *names, strict=True))

    assert labels(again) == labels(entries)
    assert "bursts of an emitter" in crml.show(tmp_path / "again").statistics


def test_images_have_every_box_inside_them_and_each_class_its_family(data, tmp_path):
    entries = crml.load(data)
    for kind in ("coco", "yolo"):
        crml.export(data, to=kind, out=tmp_path / kind, progress=False)
    coco = json.loads((tmp_path / "coco/annotations/instances_test.json").read_text())
    assert {category["name"]: category["supercategory"] for category in coco["categories"]} == FAMILIES
    assert [note["payload"] for note in coco["annotations"]] == entries.signals["payload"].tolist()
    assert list(yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["names"].values()) == list(FAMILIES)
    lines = [line for path in sorted(tmp_path.glob("yolo/labels/test/*")) for line in path.read_text().splitlines()]
    boxes = np.loadtxt(lines)
    np.testing.assert_array_equal(boxes[:, 0], entries.signals["modulation"])
    assert (np.abs(boxes[:, 1:3] - 0.5) + boxes[:, 3:] / 2).max() <= 0.5


def test_npz_loads_without_pickle(data, tmp_path):
    crml.export(data, to="npz", out=tmp_path, progress=False)
    with np.load(tmp_path / "test.npz", allow_pickle=False) as archive:
        for name, values in crml.load(data).arrays.items():
            np.testing.assert_array_equal(archive[name], values)
        assert "chime" in archive["waveform_classes"]


def test_payloads_are_padded_with_empty_text_from_every_source(data, load_dataset):
    entries, dataset = crml.load(data), load_dataset(data)["test"]
    counts = np.diff(entries.offsets)
    expected = [[*own, *[""] * (counts.max() - len(own))] for own in entries["payload"]]
    empty = np.flatnonzero(counts == 0).tolist()
    for source in (entries, dataset, dataset.with_format("numpy"), dataset.with_format("torch")):
        for rows in (source[:], [source[k] for k in range(24)]):
            assert collate(rows)["payload"] == expected
        batch = collate([source[k] for k in empty])
        assert (batch["payload"], batch["emitter_id"].dtype) == ([[]] * len(empty), torch.int64)


@pytest.mark.usefixtures("known")
def test_workers_and_clean_signals_give_the_same_packets():
    batch = crml.simulate(recipe=RECIPE, set={"noise": False}, entries=6, clean_signals=True)
    sums = [signals.sum(axis=0) for signals in batch["signal_iq"]]
    np.testing.assert_allclose(sums, batch["iq"], atol=1e-4)
    loader = GeneratedDataset(recipe=RECIPE, entries=6).loader(batch_size=1, num_workers=1)
    assert [each["payload"][0] for each in loader] == [own.tolist() for own in batch["payload"]]


@pytest.mark.usefixtures("known")
def test_the_cards_snippet_runs_and_its_recipe_gives_the_same_rows(data, tmp_path, load_dataset, monkeypatch):
    card = (data / "README.md").read_text()
    snippet = re.search(r"```python\n.*?\ndataset = .*?\n(.*?)```", card, re.S)[1]
    exec(snippet, scope := {"np": np, "dataset": load_dataset(data)["test"]})
    assert scope["batch"]["mask"].sum() == crml.load(data).offsets[-1]
    (tmp_path / "recipe.toml").write_text(re.search(r"```toml\n(.*?)```", card, re.S)[1])
    monkeypatch.chdir(tmp_path)
    again = eval(re.search(r"`(crml.generate\(.*?\))`", card)[1])
    assert_same_entries(crml.load(again), crml.load(data))


def test_a_class_may_be_called_inf(tmp_path):
    recipe = {"emitter": {"link": {"waveform": "QPSK", "class": "inf"}}}
    crml.generate(recipe=recipe, entries=2, splits="test", out=tmp_path, progress=False)
    assert read_manifest(tmp_path).read_recipe()["classes"] == ("inf",)
