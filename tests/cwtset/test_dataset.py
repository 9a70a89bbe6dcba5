import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import crml
from crml.dataset.entries import Entries
from crml.recipes.text import parse_assignments
from crml.torch import GeneratedDataset, collate
from crml.waveforms import radar
from crml.waveforms.codes import costas_arrays
from tests.helpers import assert_same_entries, complex_of, decibels, rewrite_shard

CLASSES = ["NLFM", "LFM", "BPSK", "QPSK", "Frank", "FSK", "CW", "Costas", "P1", "P2", "P3", "P4"]


@pytest.fixture(scope="module")
def varied():
    return crml.simulate("cwt12-varied", entries=312 * 60, set={"keep_iq": False})


def test_the_command_writes_the_papers_set_as_pictures_with_named_labels(run, tmp_path, load_dataset):
    assert run("generate", "--preset", "cwt12").returncode == 0
    dataset = load_dataset(tmp_path / "data/cwt12")
    assert dataset["train"].features["label"].names == CLASSES
    for split, each in (("train", 20), ("test", 10)):
        pairs = Counter(zip(dataset[split]["label"], dataset[split]["snr_db"], strict=True))
        assert pairs == {(label, snr_db): each for label in range(12) for snr_db in range(-15, 11)}
    row = dataset["test"][3000]
    assert isinstance(row["image"], Image.Image)
    assert (row["image"].mode, row["label"], row["snr_db"]) == ("L", 3000 % 12, 3000 // 12 % 26 - 15)
    np.testing.assert_array_equal(row["image"], crml.simulate("cwt12", split="test", first_id=3000)["image"][0])
    assert run("verify", "data/cwt12").returncode == 0
    assert "P4: 520" in run("show", "data/cwt12", "--png", "a.png").stdout


@pytest.mark.parametrize("format", ["arrow", "parquet"])
@pytest.mark.parametrize(
    "assignments",
    [
        "transform=stft image_size=20,300 empty_fraction=0.2",
        "transform=cwd channel=none,rician doppler_hz=1e4",
        "keep_iq=false wavelet=morl real_part=true",
        "snr_db=inf empty_fraction=0.5",
    ],
)
def test_any_recipe_is_stored_verified_shown_and_loaded(format, assignments, tmp_path, small_shards, load_dataset):
    keys = parse_assignments(assignments.split())
    crml.generate("cwt12-varied", entries=120, splits="train", set=keys, out=tmp_path, format=format, progress=False)
    expected = crml.simulate("cwt12-varied", entries=120, set=keys)
    assert_same_entries(crml.load(tmp_path), expected)
    assert crml.verify(tmp_path).entries == 120
    assert sum(len(axes.images) for axes in crml.show(tmp_path).figure.axes) >= 12
    batch = collate(list(load_dataset(tmp_path, streaming=True)["train"]))
    np.testing.assert_array_equal(batch["image"], expected["image"])
    np.testing.assert_array_equal(batch["label"], np.where(expected["label"] < 0, -100, expected["label"]))


def test_the_cards_examples_run(tmp_path, monkeypatch, load_dataset):
    crml.generate("cwt12", entries=60, out=tmp_path, progress=False)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.S))
    names = {"load_dataset": load_dataset}
    exec(
        code.replace("path/to/this/folder", tmp_path.as_posix()).replace("from datasets import load_dataset", ""), names
    )
    assert names["batch"]["image"].shape == (32, 1, 32, 32)
    assert names["samples"].shape == (1024,)


def test_cwt12_is_the_twelve_templates_of_the_docs():
    common, span = {"carrier_hz": 0.18}, {"span_hz": 1 / 16, "carrier_hz": 0.18}
    templates = [
        radar.nlfm(1024, bend=1.3, **span),
        radar.lfm(1024, **span),
        radar.bpsk(1024, barker_length=13, **common),
        radar.qpsk(1024, code=[0, 1, 3, 2, 0, 3, 1, 1, 2, 0, 2, 3, 3, 1, 0, 2], **common),
        radar.frank(1024, **common),
        radar.fsk(1024, code=[0, 1, 0, 0, 1, 1, 0, 1], **span),
        radar.cw(1024, **common),
        radar.costas(1024, code=[3, 2, 6, 4, 5, 1], **span),
        *(code(1024, order=8, **common) for code in (radar.p1, radar.p2, radar.p3, radar.p4)),
    ]
    batch = crml.simulate("cwt12", entries=6000, set={"snr_db": -15})
    matched = complex_of(batch["iq"]) @ np.conj(templates).T / 1024
    assert np.mean(np.abs(matched).argmax(axis=1) == batch["label"]) == pytest.approx(0.97, abs=0.01)
    own = matched[np.arange(6000), batch["label"]]
    np.testing.assert_allclose(
        (own * np.exp(-2j * np.pi * batch["phase_turns"])).reshape(-1, 12).mean(axis=0), 1, atol=0.03
    )
    assert stats.kstest(np.angle(own), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3


def test_measured_snr_matches_the_label():
    batch = crml.simulate("cwt12-varied", entries=312 * 20)
    power, n = np.abs(complex_of(batch["iq"])) ** 2, np.arange(1024)
    inside = (n >= batch["start_sample"][:, None]) & (n < batch["stop_sample"][:, None])
    for snr_db in (-15, -5, 0, 10):
        rows = batch["snr_db"] == snr_db
        assert decibels(power[rows][~inside[rows]].mean()) == pytest.approx(-snr_db, abs=0.1)
        assert decibels(power[rows][inside[rows]].mean()) == pytest.approx(decibels(1 + 10 ** (-snr_db / 10)), abs=0.03)


@pytest.mark.parametrize("name", ["carrier_hz", "pulse_samples", "start_sample", "phase_turns"])
def test_nuisance_parameters_do_not_predict_the_class(varied, name):
    values, labels = varied[name], varied["label"]
    assert min(stats.ks_2samp(values[labels == k], values[labels != k]).pvalue for k in range(12)) > 1e-4


def test_varied_codes_keep_their_rules_and_fill_their_ranges(varied):
    def codes(name):
        return [tuple(map(int, code.split())) for code in varied["code"][varied["label"] == CLASSES.index(name)]]

    assert {len(code) for code in codes("QPSK")} == set(range(8, 17))
    assert all(set(code) == {0, 1, 2, 3} for code in codes("QPSK"))
    assert {len(code) for code in codes("FSK")} == set(range(6, 13))
    assert min(np.count_nonzero(np.diff(code)) for code in codes("FSK")) == 3
    assert {len(code) for code in codes("BPSK")} == {7, 11, 13}
    true_arrays = {tuple(array) for order in range(4, 8) for array in costas_arrays(order).tolist()}
    assert set(codes("Costas")) <= true_arrays
    assert len(set(codes("Costas"))) > 0.85 * len(true_arrays)
    assert set(varied["n_chips"][varied["label"] >= 8]) == {36, 64}
    assert (varied["pulse_samples"].min(), varied["stop_sample"].max()) == (768, 1024)
    assert np.isnan(varied["span_hz"][varied["label"] == CLASSES.index("CW")]).all()


def test_other_lists_are_cycled_too_and_renumber_nothing():
    batch = crml.simulate("cwt12", entries=12, set={"modulation": ["P4", "LFM"], "snr_db": [0, 3, 6]})
    assert batch["label"].tolist() == [11, 1] * 6
    assert batch["snr_db"].tolist() == [0, 0, 3, 3, 6, 6] * 2


def test_every_transform_sees_the_same_samples():
    batches = [crml.simulate("cwt12-varied", entries=12, set={"transform": name}) for name in ("cwt", "stft", "cwd")]
    assert all(np.array_equal(batch["iq"], batches[0]["iq"]) for batch in batches)
    assert len({batch["image"].tobytes() for batch in batches}) == 3


def test_fading_acts_on_every_pulse_and_keeps_its_mean_power():
    batch = crml.simulate("cwt12", entries=3000, set={"channel": "rayleigh", "noise": False})
    power = np.mean(np.abs(complex_of(batch["iq"])) ** 2, axis=1)
    np.testing.assert_allclose(decibels(power), batch["signal_power_db"], atol=1e-3)
    assert power.mean() == pytest.approx(1, abs=0.06)
    assert power.std() > 0.6


def test_the_generated_dataset_serves_images():
    (batch,) = GeneratedDataset("cwt12", entries=24).loader(24)
    np.testing.assert_array_equal(batch["image"], crml.simulate("cwt12", entries=24)["image"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda e: {"snr_db": e["snr_db"] + 1}, "noise against"),
        (lambda e: {"label": np.where(e["label"] == 9, 11, e["label"])}, "match their labels"),
        (lambda e: {"snr_db": e["snr_db"] - np.float32(20) * (e["id"] == 9)}, "own noise"),
        (lambda e: {"stop_sample": e["stop_sample"] + 1}, "recipe gives"),
        (lambda e: {"label": e["label"] * 0}, "recipe gives"),
        (lambda e: {"carrier_hz": e["carrier_hz"] + 1e5}, "match their labels"),
        (lambda e: {"image": e["image"][:, ::-1]}, "transform"),
    ],
)
def test_verify_fails_on_wrong_labels(change, cause, tmp_path):
    crml.generate("cwt12-varied", entries=312, out=tmp_path, progress=False)
    shard = rewrite_shard(tmp_path, 1, lambda e: Entries(e.columns, e.arrays | change(e)))
    with pytest.raises(crml.VerificationError, match=f"{shard} fails on .*{cause}"):
        crml.verify(tmp_path)


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        ("image_band_hz=11e6,48e6", "would alias.* within 4.59e"),
        ("wavelet=mexh", "would alias"),
        ("transform=stft image_band_hz=-50e6,50e6 carrier_hz=19.35e6", "between the image's 32 rows"),
        ("channel=rayleigh path_delays_s=2e-5 path_gains_db=0", "out of its entry"),
        ("wavelet=morl1", "does not oscillate"),
        ("wavelet=haar", "unknown wavelet"),
        ("carrier_hz=25e6", "pictures of noise.* from 1.1e"),
        ("sample_rate_hz=1e6", "image_band_hz"),
        ("pulse_samples=2000", "n_samples is 1024"),
        ("pulse_samples=32", "64 chips"),
        ("polyphase_order=5", "P2"),
        ("barker_length={min=7,max=13}", "no Barker code of length 8"),
        ("costas_code=1,2,3,4", "not a Costas"),
        ("qpsk_code=0,2,2,0", "each value"),
        ("qpsk_code=0,1,2,3 qpsk_chips=8", "keep one"),
        ("channel=rayleigh doppler_hz=1e7", "1 %"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(assignments, cause):
    with pytest.raises(crml.CrmlError, match=cause):
        crml.simulate("cwt12", set=parse_assignments(assignments.split()))


@pytest.mark.parametrize("preset", ["cwt12", "cwt12-varied"])
def test_golden_rows(preset):
    """These pin generator version 1. If they must change, raise the version."""
    batch = crml.simulate(preset, split="test", first_id=3000, entries=12)
    for name, expected in json.loads((Path(__file__).parent / "golden.json").read_text())[preset].items():
        if name == "iq":
            np.testing.assert_allclose(batch["iq"][:, :, 700], expected, atol=1e-5 * batch["iq"].std(), rtol=0)
        elif name == "image":
            np.testing.assert_allclose(batch["image"][:, 14, ::8], expected, atol=1)
        else:
            assert batch[name].tolist() == expected
