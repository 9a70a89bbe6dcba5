from dataclasses import replace

import numpy as np
import pytest

import crml
from crml.api.scoring import read_rows, resample_weights, score_rows
from crml.api.truth import track_truth
from crml.dataset.entries import Entries
from tests.predictions import coco_evaluation, coco_figures, noisy_rows, true_rows


@pytest.fixture(scope="module")
def track():
    return track_truth("crml23")


def truth_of(track, count, **keys):
    return replace(track, labels=crml.simulate(entries=count, set={"empty_fraction": 0.15, **keys}).labels())


def score(rows, truth, **options):
    return score_rows(read_rows(rows, truth)[1], truth, **options)


def assert_equals_pycocotools(rows, truth):
    report = score(rows, truth)
    for task in ("detection", "joint"):
        figures, by_class = coco_figures(truth.labels, rows, joint=task == "joint")
        assert report[task].pop("by_class", {}) == pytest.approx(by_class, abs=1e-6)
        assert report[task] == pytest.approx(figures, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_figures_equal_pycocotools(track, seed):
    keys = [
        {},
        {"samples_per_symbol": 10, "modulation": ["BPSK", "8PSK"]},
        {"samples_per_symbol": {"min": 9, "max": 16}},
    ]
    truth = truth_of(track, [3, 20, 50, 9][seed % 4], **keys[seed % 3])
    assert_equals_pycocotools(noisy_rows(truth.labels, seed, copies=[0.6, 2, 40][seed // 4], timed=seed % 2), truth)


@pytest.mark.parametrize("seed", range(3))
def test_figures_equal_pycocotools_where_true_boxes_overlap(track, seed):
    labels = truth_of(track, 30, samples_per_symbol={"min": 10, "max": 14}, modulation=["BPSK", "QPSK"]).labels
    crowded = Entries(labels.columns, labels.arrays | {"center_hz": labels.signals["center_hz"] / 12}, labels.offsets)
    assert_equals_pycocotools(noisy_rows(crowded, seed), replace(track, labels=crowded))


def test_recalls_that_fall_on_cocos_points_round_as_they_do_there(track):
    truth = truth_of(track, 100, max_signals=1, empty_fraction=0)
    for found in (7, 14, 28, 35, 57, 70):
        rows = {name: values[:found] for name, values in true_rows(truth.labels).items()}
        assert score(rows, truth)["detection"]["mAP"] == pytest.approx(
            coco_evaluation(truth.labels, rows, joint=False)[0][..., 0].mean(), abs=1e-9
        )


def test_the_truth_scores_1_and_nothing_scores_0(track):
    rows = true_rows(track.labels)
    perfect, nothing = score(rows, track), score({name: [] for name in rows}, track)
    for task in ("detection", "joint"):
        assert all(perfect[task][name] == pytest.approx(1) for name in perfect[task] if "AP" in name or "AR_" in name)
        assert all(value == 0 for name, value in nothing[task].items() if name != "by_class")
    assert perfect["entries_without_rows"] == np.sum(np.diff(track.labels.offsets) == 0)
    assert perfect["detection"]["AR@4"] == pytest.approx(
        np.minimum(np.diff(track.labels.offsets), 4).sum() / len(rows["id"])
    )


def test_the_order_of_rows_changes_nothing(track):
    truth = truth_of(track, 200)
    rows = noisy_rows(truth.labels, decimals=0, copies=30)
    order = np.random.default_rng(1).permutation(len(rows["id"]))
    assert score({name: values[order] for name, values in rows.items()}, truth, by=["channel"]) == score(
        rows, truth, by=["channel"]
    )


def test_without_classes_there_is_no_joint_score(track):
    truth = truth_of(track, 50)
    rows = noisy_rows(truth.labels)
    report = score({name: values for name, values in rows.items() if name != "modulation"}, truth)
    assert report["detection"] == score(rows, truth)["detection"]
    assert report["joint"]["mAP"] is None


def pycocotools_on(labels, rows, entries, joint):
    """The mAP over a list of entries, which may repeat."""
    chosen = labels[entries]
    chosen = Entries(chosen.columns, chosen.arrays | {"id": np.arange(len(entries))}, chosen.offsets)
    new_ids, picks = np.nonzero(np.asarray(entries)[:, None] == rows["id"])
    precision = coco_evaluation(
        chosen, {name: values[picks] for name, values in rows.items()} | {"id": new_ids}, joint=joint
    )[0][..., 0]
    return precision[precision > -1].mean()


def test_an_snr_group_is_the_score_of_its_entries_alone(track):
    truth = truth_of(track, 90, snr_db=[0, 7.5, np.inf])
    rows = noisy_rows(truth.labels)
    for name, figures in score(rows, truth)["by_snr_db"].items():
        entries = np.flatnonzero(truth.labels["snr_db"] == float(name))
        assert figures == pytest.approx(
            {t: pycocotools_on(truth.labels, rows, entries, t == "joint") for t in figures}, abs=1e-6
        )


def test_the_interval_is_that_of_pycocotools_on_the_resampled_entries(track):
    truth = truth_of(track, 12)
    rows, weights = noisy_rows(truth.labels, decimals=12), resample_weights(12)
    assert (weights.sum(axis=0) == 12).all()
    resampled = [pycocotools_on(truth.labels, rows, np.repeat(np.arange(12), column), True) for column in weights.T[1:]]
    assert score(rows, truth)["ci95"]["joint"]["mAP"] == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=1e-6)


def test_a_per_signal_group_is_blamed_only_for_its_own_errors(track):
    truth = truth_of(track, 200)
    rows, rician = true_rows(truth.labels), truth.labels.signals["channel"] == 2
    rows["center_hz"] = rows["center_hz"] + 0.45 * rows["bandwidth_hz"] * rician
    rows["score"] = 1.0 + rician
    report = score(rows, truth, by=["channel", "bandwidth_hz", "signal_snr_db"])
    assert report["by_channel"] == {"rayleigh": {"detection": 1, "joint": 1}, "rician": {"detection": 0, "joint": 0}}
    assert list(report["by_bandwidth_hz"]) == ["12100", "15100", "18100"]
    assert "20 to 25" in report["by_signal_snr_db"]


def test_a_paired_difference_is_sharper_than_either_interval(track):
    truth = truth_of(track, 500)
    rows = noisy_rows(truth.labels)
    worse = {name: values[:-40] for name, values in rows.items()}
    report = score(rows, truth, against=read_rows(worse, truth)[1])
    assert report["against"]["joint"]["mAP"] == pytest.approx(
        report["joint"]["mAP"] - score(worse, truth)["joint"]["mAP"]
    )
    assert np.ptp(report["against"]["ci95"]["joint"]["mAP"]) < np.ptp(report["ci95"]["joint"]["mAP"]) / 3


def test_calling_everything_qpsk_is_not_perfect_on_qpsk(track):
    truth = truth_of(track, 100)
    report = score(true_rows(truth.labels) | {"modulation": "QPSK"}, truth, by=["modulation"])
    assert report["by_modulation"]["QPSK"] == {"detection": 1, "joint": report["joint"]["by_class"]["QPSK"]}
    assert report["joint"]["by_class"]["QPSK"] < 0.4


def test_a_tiny_group_has_a_size_and_no_interval(track):
    truth = truth_of(track, 60, snr_db={"values": [0, 9], "weights": [1, 12]})
    report = score(noisy_rows(truth.labels), truth)
    assert report["group_sizes"]["by_snr_db"]["0"] == np.sum(truth.labels["snr_db"] == 0) < 10
    assert [report["ci95"]["by_snr_db"][name]["joint"] is None for name in ("0", "9")] == [True, False]
