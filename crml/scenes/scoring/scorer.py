"""Scoring boxes: detection, which ignores the class, and the joint task, which needs it right."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.dsp.boxes import MAX_BOXES, nearest_centers
from crml.scenes.scoring.box_rows import check_box_rows, refuse_true_boxes
from crml.scenes.scoring.families import class_families, own_families
from crml.scenes.scoring.matching import THRESHOLDS, ClassedBoxes, average_precision, match
from crml.scoring.groups import Grouping
from crml.scoring.predictions import Predictions
from crml.scoring.scorer import Figures, Rows
from crml.scoring.truth import Truth

_BOX = ("center_hz", "bandwidth_hz", "start_sample", "stop_sample")
_RECALL_AT = (4, 5, 6)
_BOXES_FOR_EACH_SIGNAL = 8  # Of the fullest entry, where that is over COCO's limit. No track's is.
# The score of a box whose rows fall in one group. A family's probability is the sum of its classes'.
_MERGES = {"detection": np.maximum, "joint": None, "joint_family": np.add}


def _extents(columns: Mapping[str, NDArray], n_samples: int) -> NDArray[np.float64]:
    center, width, start, stop = (columns[name] for name in _BOX)
    return np.column_stack([center - width / 2, width, start / n_samples, (stop - start) / n_samples])


def _mean(values: list[NDArray] | NDArray) -> NDArray[np.float64]:
    """Average over the first axis, leaving out NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.sum(~np.isnan(values), axis=0)


def _families(truth: Truth) -> NDArray[np.int64]:
    """Return each class's family. The labels have the last word, as a manifest of crml 0.1.0 lists none."""
    labels = truth.labels
    named = class_families(labels.classes["modulation"], truth.families)
    families = np.array([labels.classes["family"].index(name) for name in named])
    families[labels.signals["modulation"]] = labels.signals["family"]
    return families


class _Task:
    """One task's boxes, matched once. `groups[class]` is what counts as a class: for detection, always 0."""

    def __init__(self, rows: Rows, truth: Truth, groups: NDArray[np.int64], merge: np.ufunc | None) -> None:
        labels, n_samples = truth.labels, truth.recipe["n_samples"]
        self.signal_rows, self.n_classes = labels.signal_rows, int(groups.max()) + 1
        self.true = ClassedBoxes(
            labels.offsets, _extents(labels.signals, n_samples), groups[labels.signals["modulation"]]
        )
        # `rows` is in order of entry, box and class, so stable sorts settle ties as the benchmark defines.
        scores, kept = rows["score"], np.arange(len(rows["id"]))
        if merge is not None:
            changes = np.any([rows[name][1:] != rows[name][:-1] for name in ("id", *_BOX)], axis=0)
            boxes = np.r_[0, np.cumsum(changes)][: len(kept)] * self.n_classes + groups[rows["class"]]
            order = np.argsort(boxes, kind="stable")
            firsts = np.flatnonzero(np.diff(boxes[order], prepend=-1))
            scores, kept = scores.copy(), order[firsts]
            scores[kept] = merge.reduceat(scores[order], firsts)
        kept = kept[np.lexsort((-scores[kept], rows["id"][kept]))]
        ranks = np.arange(len(kept)) - np.searchsorted(rows["id"][kept], rows["id"][kept])
        limit = max(MAX_BOXES, _BOXES_FOR_EACH_SIGNAL * np.diff(labels.offsets).max())
        kept, self.ranks = kept[ranks < limit], ranks[ranks < limit]
        self.rows = rows["id"][kept]
        classes = groups[rows["class"][kept]]
        offsets = np.searchsorted(self.rows, np.arange(len(labels) + 1))
        self.found = ClassedBoxes(offsets, _extents(rows, n_samples)[kept], classes)
        self.by_score = np.argsort(-scores[kept], kind="stable")
        self.all_signals = np.ones(len(self.signal_rows), bool)
        self.matches = match(self.found, self.true, self.all_signals)

    def precisions(
        self, weights: NDArray, signals: NDArray, strays: NDArray, matches: NDArray | None = None
    ) -> NDArray:
        """Return AP by class, threshold and resample, over some `signals` and the `strays` among unmatched boxes."""
        matches = self.matches if matches is None else matches
        counted = np.append(signals, False)
        involved = self.by_score[(strays | counted[matches].any(axis=0))[self.by_score]]
        results = np.empty((self.n_classes, len(THRESHOLDS), weights.shape[1]))
        for label in range(self.n_classes):
            truths = weights[self.signal_rows[signals & (self.true.classes == label)]].sum(axis=0, dtype=np.float64)
            boxes = involved[self.found.classes[involved] == label]
            rows, are_strays = self.rows[boxes], strays[boxes]
            for t, taken in enumerate(matches[:, boxes]):
                used = counted[taken] | ((taken < 0) & are_strays)
                results[label, t] = average_precision(taken[used] >= 0, rows[used], weights, truths)
        return results

    def recall(self, signals: NDArray, matches: NDArray) -> NDArray[np.float64]:
        found = matches[matches >= 0]
        hits, truths = (
            np.bincount(self.true.classes[k], minlength=self.n_classes) for k in (found[signals[found]], signals)
        )
        return _mean((hits / np.where(truths, truths * len(THRESHOLDS), np.nan))[:, None])

    def nearest_signals(self) -> NDArray[np.int64]:
        """Return the signal of its entry whose centre is nearest to each box, or -1 in an empty entry."""
        return nearest_centers(self.rows, self.found.extent.center, self.signal_rows, self.true.extent.center)

    def by_group(self, grouping: Grouping, weights: NDArray) -> list[NDArray]:
        of_signals = grouping.members if grouping.per_signal else grouping.members[self.signal_rows]
        of_boxes = (
            np.append(of_signals, -1)[self.nearest_signals()] if grouping.per_signal else grouping.members[self.rows]
        )
        groups = range(len(grouping.names))
        return [_mean(self.precisions(weights, of_signals == k, of_boxes == k).mean(axis=1)) for k in groups]

    def figures(self, truth: Truth, weights: NDArray) -> tuple[Figures, NDArray]:
        """Return the task's figures, and each class's AP."""
        precisions = self.precisions(weights, self.all_signals, np.ones(len(self.rows), bool))
        by_threshold = _mean(precisions)
        figures = {"mAP": by_threshold.mean(axis=0), "AP50": by_threshold[0], "AP75": by_threshold[5]}
        recalls = {f"AR@{k}": self.recall(self.all_signals, self.matches[:, self.ranks < k]) for k in _RECALL_AT}
        low_hz, high_hz = (share * truth.recipe["sample_rate_hz"] for share in truth.preset.size_limits or (0, 1))
        true_sizes, sizes = (
            np.select([widths < low_hz, widths <= high_hz], [0, 1], 2)
            for widths in (self.true.extent.width, self.found.extent.width)
        )
        for size, name in enumerate(("small", "medium", "large")):
            matches = match(self.found, self.true, true_sizes == size)  # As in COCO, boxes prefer signals of the size.
            precision = self.precisions(weights[:, :1].copy(), true_sizes == size, sizes == size, matches)
            figures[f"AP_{name}"], recalls[f"AR_{name}"] = (
                _mean(precision.mean(axis=1)),
                self.recall(true_sizes == size, matches),
            )
        return figures | recalls, precisions.mean(axis=1)


class SceneScorer:
    required = ("id", "center_hz", "bandwidth_hz", "score")
    # The last two are a receiver's measurements, which are taken without a warning, and not scored.
    optional = ("modulation", "start_sample", "stop_sample", "symbol_rate_hz", "inband_snr_db")
    guide = (
        "Write a row for each predicted signal: `id`, `center_hz` (from the middle of the band), `bandwidth_hz` and "
        "`score`, and optionally `modulation` (its name), `start_sample` and `stop_sample`."
    )
    headlines: Mapping[str, tuple[str, ...]] = {
        "joint mAP": ("joint", "mAP"),
        "detection mAP": ("detection", "mAP"),
        "joint mAP by family": ("joint_family", "mAP"),
        "joint AP50": ("joint", "AP50"),
        "joint AP75": ("joint", "AP75"),
    }

    own_families = staticmethod(own_families)

    def check(self, predictions: Predictions, truth: Truth) -> Rows:
        return check_box_rows(predictions, truth)

    def check_submission(self, rows: Rows, truth: Truth, name: str) -> None:
        refuse_true_boxes(rows, truth, name)

    def figures(self, rows: Rows, truth: Truth, groupings: Mapping[str, Grouping], weights: NDArray) -> Figures:
        classes = np.array(truth.labels.classes["modulation"])
        rows = {**rows, "class": np.zeros(len(rows["id"]), np.int64)}
        for number, name in enumerate(classes if "modulation" in rows else ()):
            rows["class"][rows["modulation"] == name] = number
        order = np.lexsort([rows[name] for name in ("class", *reversed(_BOX), "id")])
        rows = {name: values[order] for name, values in rows.items()}

        tasks = {
            "detection": (np.zeros(len(classes), np.int64), ()),
            "joint": (np.arange(len(classes)), tuple(classes.tolist())),
        }
        if "family" in truth.labels:
            tasks["joint_family"] = _families(truth), truth.labels.classes["family"]
        figures: dict[str, Any] = {name: {} for name in tasks}
        for name, (groups, names) in tasks.items():
            # Predictions without classes have no joint score, rather than one of 0.
            blank = np.nan if names and "modulation" not in rows else 0
            task = _Task({k: values[:0] for k, values in rows.items()} if blank else rows, truth, groups, _MERGES[name])
            own, by_class = task.figures(truth, weights)
            figures[name] = {metric: values + blank for metric, values in own.items()}
            if names:
                figures[name]["by_class" if name == "joint" else "by_family"] = dict(
                    zip(names, by_class + blank, strict=False)
                )
            for column, grouping in groupings.items():
                # A box of the wrong class counts against the class that it names, not against its nearest signal's.
                if (name, column) in (("joint", "modulation"), ("joint_family", "family")):
                    found = [by_class[names.index(group)] for group in grouping.names]
                else:
                    found = task.by_group(grouping, weights)
                for group, values in zip(grouping.names, found, strict=True):
                    figures.setdefault(f"by_{column}", {}).setdefault(group, {})[name] = values + blank
        return figures
