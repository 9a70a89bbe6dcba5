import numpy as np
import pytest
import scipy.io

import crml
from tests.captures import band_limited, noise, psk, write_scene, write_sigmf
from tests.helpers import complex_of
from tests.predictions import true_rows


@pytest.fixture
def authors(tmp_path):
    versions = {2: {"whole": False, "snr": "infdB"}, 9: {"whole": False}, 10: {"whole": True, "snr": "-8dB"}}
    return [write_scene(tmp_path / "source", v, k, **own) for v, own in versions.items() for k in range(1, 21)]


def imported(source, origin, out=None, **options):
    return crml.import_(source, from_=origin, out=out or source.parent / "out", progress=False, **options)


def test_the_authors_files_become_rows_in_order(authors, tmp_path, load_dataset):
    made = imported(tmp_path / "source", "crml23-mat")
    entries = crml.load(made)
    assert made.splits == {"test": 60}
    np.testing.assert_array_equal(entries["iq"], np.array(authors, "f4"))
    assert entries["source"][[0, 20, 59]].tolist() == ["v2/000001.mat", "v9/000001.mat", "v10/000020.mat"]
    np.testing.assert_allclose(
        entries["snr_db"][[0, 20, 21, 22, 41]], [np.inf, 12 - 3.0103, 12 - 4.7712, 12, -8], atol=1e-3
    )
    row = (dataset := load_dataset(made.folder)["test"])[21]
    assert [dataset.features["modulation"].feature.names[k] for k in row["modulation"]] == ["BPSK", "64QAM", "QPSK"]
    assert (row["center_hz"], row["symbol_rate_hz"], row["condition"]) == ([-40e3, 0, 40e3], [10e3] * 3, "awgn-12dB")
    assert imported(tmp_path / "source", "crml23-mat").written == 0


@pytest.mark.parametrize("label_db", [-8, 30])
@pytest.mark.parametrize(
    ("generator", "loss_db"),
    [
        ({"whole": False, "noisy": "each"}, [0, 3.0103, 4.7712]),
        ({"whole": False, "noisy": "first"}, [0, 0, 0]),
        ({"whole": True, "noisy": "copy"}, [0, 0, 0]),
        ({"whole": True, "noisy": "none"}, [0, 0, 0]),
        ({"whole": True, "noisy": "none", "gain": 10 ** (4 / 20)}, [4, 4, 4]),
    ],
    ids=["January 2024", "May 2024", "February 2026", "mended", "faded"],
)
def test_the_snr_is_that_of_the_noise_in_the_frame(generator, loss_db, label_db, tmp_path):
    for count in (1, 2, 3):
        write_scene(tmp_path / "source", 1, count, count=count, snr=f"{label_db}dB", **generator)
    snrs_db = crml.load(imported(tmp_path / "source", "crml23-mat"))["snr_db"]
    np.testing.assert_allclose(snrs_db, label_db - np.array(loss_db), atol=1e-3)


def test_frames_of_zeros_are_left_out(tmp_path, caplog):
    write_scene(tmp_path / "source", 1, 2, whole=True, gain=0)
    with pytest.raises(crml.CrmlError, match="all zeros"):
        imported(tmp_path / "source", "crml23-mat")
    write_scene(tmp_path / "source", 1, 1, whole=True)
    assert crml.load(imported(tmp_path / "source", "crml23-mat"))["source"].tolist() == ["v1/000001.mat"]
    assert "Left out 1 frames that have boxes but are all zeros, from v1/000002.mat" in caplog.text


def test_a_scene_is_in_one_split_in_every_version_and_every_import(authors, tmp_path):
    splits = "train=0.6,validation=0.2,test=0.2"
    both = imported(tmp_path / "source", "crml23-mat", splits=splits)
    (tmp_path / "source/v9/anno/000001.json").unlink()
    one = imported(tmp_path / "source/v9", "crml23-mat", tmp_path / "one", splits=splits)
    assert both.splits == {"train": 36, "validation": 12, "test": 12}
    numbers = [set(crml.load(both, split)["scene"]) for split in both.splits]
    assert sum(map(len, numbers)) == 20
    assert [set(crml.load(one, split)["scene"]) for split in both.splits] == [own - {1} for own in numbers]


def test_an_import_shows_scores_verifies_and_exports(authors, tmp_path):
    made = imported(tmp_path / "source", "crml23-mat", format="parquet")
    report = crml.score(true_rows(crml.load(made)), data=made, by="condition")
    assert report["joint"]["mAP"] == pytest.approx(1)
    assert set(report["by_condition"]) == {"awgn-infdB", "awgn-12dB", "awgn--8dB"}
    assert "QPSK" in crml.show(made, png=tmp_path / "a.png").statistics
    assert crml.verify(made).entries == 60
    for to in ("sigmf", "coco", "yolo", "npz", "blind"):
        assert crml.export(made, to=to, out=tmp_path / to, progress=False).written == 60


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda v: (v / "anno/000003.json").write_text(""), r"000003.json is empty, truncated"),
        (lambda v: (v / "sequence_data/iq/000003.mat").unlink(), r"000003.mat, which .* is missing"),
        (
            lambda v: (p := v / "sequence_data/iq/000003.mat").write_bytes(p.read_bytes()[:900]),
            r"000003.mat is empty, trunc",
        ),
        (lambda v: scipy.io.savemat(v / "sequence_data/iq/000003.mat", {"x": 1}), "neither wideband_data nor"),
        (
            lambda v: scipy.io.savemat(v / "sequence_data/iq/000003.mat", {"signal_data": np.ones((1, 2, 9))}),
            "has 9 samples",
        ),
        (
            lambda v: scipy.io.savemat(v / "sequence_data/iq/000003.mat", {"signal_data": np.ones((4, 2, 1200))}),
            "for the 1 signals",
        ),
        (
            lambda v: write_scene(v.parent, 9, 3, whole=False, bandwidth=[1, 2]),
            "1 of center_frequency and 2 of bandwidth",
        ),
        (lambda v: write_scene(v.parent, 9, 3, whole=False, snr="loud"), "snr 'loud'"),
        (lambda v: write_scene(v.parent, 9, 3, whole=False, sample_rate=2e5), "one sample rate"),
        (lambda v: write_scene(v.parent, 9, 3, whole=False, center_frequency=9e8), "cannot hold"),
    ],
)
def test_a_bad_file_is_named_and_the_mended_source_imports(damage, cause, authors, tmp_path):
    damage(tmp_path / "source/v9")
    with pytest.raises(crml.CrmlError, match=cause):
        imported(tmp_path / "source", "crml23-mat")
    with pytest.raises(crml.CrmlError):
        crml.load(tmp_path / "out")
    write_scene(tmp_path / "source", 9, 3, whole=False)
    assert imported(tmp_path / "source", "crml23-mat").splits == {"test": 60}


@pytest.mark.parametrize("preset", ["crml23", "wide"])
def test_a_sigmf_export_imports_as_it_was(preset, tmp_path):
    made = crml.generate(preset, entries=12, splits="test", out=tmp_path / "a", progress=False)
    exported = crml.export(made, to="sigmf", out=tmp_path / "sigmf", progress=False).folder
    before, after = crml.load(made), crml.load(imported(exported, "sigmf"))
    np.testing.assert_array_equal(after["iq"], before["iq"])
    for name in (
        "center_hz",
        "bandwidth_hz",
        "start_sample",
        "stop_sample",
        "symbol_rate_hz",
        "inband_snr_db",
        "snr_db",
    ):
        np.testing.assert_allclose(after.arrays[name], before.arrays[name], rtol=1e-6, err_msg=name)
    assert crml.score(true_rows(before), data=tmp_path / "out")["joint"]["mAP"] == pytest.approx(1)


def box(start, count, low=None, high=None, label=None):
    fields = {
        "sample_start": start,
        "sample_count": count,
        "freq_lower_edge": low,
        "freq_upper_edge": high,
        "label": label,
    }
    return {f"core:{name}": value for name, value in fields.items() if value is not None}


def test_recordings_are_cut_at_entries_and_at_retunings(tmp_path, caplog):
    captures = [
        {"core:sample_start": 100, "core:frequency": 433e6},
        {"core:sample_start": 2600, "core:frequency": 868e6},
    ]
    notes = [
        box(600, 1000, 433.1e6, 433.2e6, "qpsk"),
        box(2000, None, label="[a](b) | c"),
        box(2700, 50, 867.8e6, 867.9e6),
    ]
    write_sigmf(tmp_path / "source/a", noise(4000), top={"core:offset": 100}, captures=captures, annotations=notes)
    write_sigmf(tmp_path / "source/b", noise(3000, 1), annotations=[box(0, 10, 0, 1e4, "QPSK")])
    made = imported(tmp_path / "source", "sigmf", samples=1000, splits="train=1,test=1")
    entries = crml.load(made, "train")
    assert (made.splits, entries["first_sample"].tolist()) == ({"train": 3, "test": 3}, [0, 1000, 2500])
    assert "1,000 samples" in caplog.text
    assert entries.classes["modulation"] == ("QPSK", "a_b_c", "unknown")
    labels = (entries.signals[name].tolist() for name in ("start_sample", "stop_sample", "center_hz", "modulation"))
    assert list(zip(*labels, strict=True)) == [
        (500, 1000, 150e3, 0),
        (900, 1000, 0, 1),
        (0, 500, 150e3, 0),
        (100, 150, -150e3, 2),
    ]
    np.testing.assert_allclose(complex_of(entries["iq"][2]), noise(4000)[2500:3500], atol=1e-6)
    assert crml.score(true_rows(entries), data=made, split="train")["joint"]["mAP"] == pytest.approx(1)


@pytest.mark.parametrize("flatten", [False, True])
def test_a_real_recordings_boxes_lie_on_its_signals(flatten, tmp_path):
    samples = band_limited(noise(2**17) + psk(2**17, 16_384, 32_768, center=0.2, period=16, esn0_db=20), 0.05, 0.4).real
    meta = write_sigmf(tmp_path / "a", samples, annotations=[box(16_384, 16_384, 160e3, 240e3, "BPSK")])
    entry = crml.load(imported(meta, "sigmf", flatten=flatten))[1]
    power, frequencies_hz = np.abs(np.fft.fft(complex_of(entry["iq"]), norm="ortho")) ** 2, np.fft.fftfreq(16_384, 1e-6)
    assert power[np.abs(frequencies_hz - entry["center_hz"]) < 40e3].sum() > 0.8 * power.sum()
    assert power[frequencies_hz < 0].mean() == pytest.approx(int(flatten), abs=0.1)


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        (box(0, 9, 2.4e9, 2.41e9), "outside the band"),
        (box(0, 9, 5), "both frequency edges"),
        (box(0, 0), "none of the samples"),
        (box(None, 9), "no core:sample_start"),
        (box(0, -1), "wrong type or range"),
        (box(0, 1000) | {"ntia-core:annotation_type": "SensorAnnotation"}, "about the receiver"),
    ],
)
def test_an_annotation_that_cannot_be_a_box_is_left_out_with_its_cause(note, cause, tmp_path, caplog):
    with pytest.raises(crml.CrmlError, match="no annotations"):
        imported(write_sigmf(tmp_path / "a", noise(1000), annotations=[note]), "sigmf")
    meta = write_sigmf(tmp_path / "a", noise(1000), annotations=[box(0, 9, 1e3, 3e3, "QPSK"), note])
    assert crml.load(imported(meta, "sigmf")).signals["center_hz"].tolist() == [2e3]
    assert "left out 1 of its annotations, from number 1: " in caplog.messages[-1]
    assert cause in caplog.messages[-1]


def test_sloppy_annotations_with_the_readers_options(tmp_path):
    notes = [box(10.4, "20", 433.2e6, 433.1e6), box(0, 9, -3e3, -1e3)]
    meta = write_sigmf(tmp_path / "a", noise(1000), top={"core:datatype": "cf64_le"}, annotations=notes)
    entries = crml.load(imported(meta, "sigmf", sample_type="cf32", center_frequency_hz=433e6))
    np.testing.assert_allclose(complex_of(entries["iq"][0]), noise(1000), atol=1e-6)
    boxes = (entries.signals[name].tolist() for name in ("start_sample", "stop_sample", "center_hz", "bandwidth_hz"))
    assert list(zip(*boxes, strict=True)) == [(0, 9, -2e3, 2e3), (10, 30, 150e3, 100e3)]


def test_a_recording_is_taken_once_and_with_one_reading_of_its_edges(tmp_path, caplog):
    captures = [{"core:sample_start": 0, "core:frequency": 5e5}, {"core:sample_start": 1000, "core:frequency": 6e5}]
    notes = [box(0, 2000, 1.9e5, 2.1e5) | {"core:description": "雷达"}, box(0, 100, -2.1e5, -1.9e5, "GFSK")]
    write_sigmf(tmp_path / "source/a", noise(2000), captures=captures)
    write_sigmf(tmp_path / "source/a-boxes", noise(2000), captures=captures, annotations=notes)
    entries = crml.load(imported(tmp_path / "source", "sigmf", samples=1000))
    assert [centers.tolist() for centers in entries["center_hz"]] == [[-2e5, 2e5], [1e5]]
    assert entries.classes["modulation"] == ("GFSK", "雷达")
    assert "same samples" in caplog.text
    assert "from the band's middle" in caplog.text
    write_sigmf(tmp_path / "source/a", noise(2000), captures=captures, annotations=notes[:1])
    with pytest.raises(crml.CrmlError, match="same samples differently"):
        imported(tmp_path / "source", "sigmf", samples=1000)
