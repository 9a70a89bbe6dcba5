"""Boxes in frequency, and models that first find them and then classify each."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml_baselines.model import Columns, Mixture, Model, probabilities

LEAST_SHARE = 0.01  # A box gets a row for each class that is at least this likely.


class Boxes(NamedTuple):
    """Boxes of a batch of entries, by rising `rows`. Frequencies are in cycles a sample."""

    rows: NDArray[np.int64]
    centers: NDArray[np.float64]
    widths: NDArray[np.float64]
    scores: NDArray[np.float64]
    spans: NDArray[np.float64] | None = None  # Each box's start and stop, as shares of the entry.

    def take(self, which: NDArray | slice) -> "Boxes":
        return Boxes._make(None if column is None else column[which] for column in self)

    def within(self, start: int, stop: int) -> "Boxes":
        """Return the boxes of the entries from `start` to `stop`, with their rows counted from `start`."""
        taken = self.take(slice(*np.searchsorted(self.rows, [start, stop])))
        return taken._replace(rows=taken.rows - start)


def true_boxes(entries: Entries, n_samples: int | None = None) -> Boxes:
    """`n_samples` is needed where the entries hold only labels."""
    rows = entries.signal_rows
    rate_hz = entries["sample_rate_hz"][rows]
    centers, widths = (entries.signals[name] / rate_hz for name in ("center_hz", "bandwidth_hz"))
    n_samples = n_samples or entries["iq"].shape[2]
    spans = np.column_stack([entries.signals["start_sample"], entries.signals["stop_sample"]]) / n_samples
    return Boxes(rows, centers, widths, np.ones(len(rows)), spans)


def typical_widths(entries: Entries, count: int) -> NDArray[np.float64]:
    """Return evenly spaced quantiles of the true widths, from the 5th to the 95th percentile."""
    widths = true_boxes(entries).widths
    if not len(widths):
        raise CrmlError("the training entries hold no signals; lower empty_fraction")
    return np.quantile(widths, np.linspace(0.05, 0.95, count), method="nearest")


def overlap(
    center_a: NDArray, width_a: NDArray, center_b: NDArray, width_b: NDArray, spans: tuple[Any, Any] | None = None
) -> NDArray:
    """Return the intersection over union of intervals or, given the `spans` of both, of boxes.

    >>> float(overlap(0.0, 2.0, 1.0, 2.0).round(3))
    0.333
    """
    shared = np.clip((width_a + width_b) / 2 - np.abs(center_a - center_b), 0, np.minimum(width_a, width_b))
    if spans is not None:
        (start_a, stop_a), (start_b, stop_b) = (np.moveaxis(each, -1, 0) for each in spans)
        shared = shared * np.maximum(np.minimum(stop_a, stop_b) - np.maximum(start_a, start_b), 0)
        width_a, width_b = width_a * (stop_a - start_a), width_b * (stop_b - start_b)
    return shared / (width_a + width_b - shared)


def nearest(found: Boxes, truth: Boxes) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return, for each found box, the true box whose centre is nearest, and their IoU: 0 if it is another entry's."""
    if not len(truth.rows):
        raise CrmlError("a whole block of entries holds no signals; use more entries, or lower empty_fraction")
    places, true_places = (4 * boxes.rows + boxes.centers for boxes in (found, truth))
    which = np.searchsorted((true_places[1:] + true_places[:-1]) / 2, places)
    return which, overlap(places, found.widths, true_places[which], truth.widths[which])


def suppress(
    centers: NDArray,
    widths: NDArray,
    scores: NDArray,
    *,
    least_score: float,
    most_overlap: float,
    spans: NDArray | None = None,
) -> Boxes:
    """Non-maximum suppression of candidates of shape (entries, candidates). At most 100 boxes an entry are kept."""
    kept, rows, left = [], np.arange(len(scores)), scores
    for _ in range(100):
        best = left.argmax(axis=1)
        alive = left[np.arange(len(rows)), best] >= least_score
        rows, best, left = rows[alive], best[alive], left[alive]
        kept.append((rows, best))
        if not len(rows):
            break
        both = None if spans is None else (spans[rows], spans[rows, best, None])
        overlaps = overlap(centers[rows], widths[rows], centers[rows, best, None], widths[rows, best, None], both)
        left = np.where(overlaps > most_overlap, -np.inf, left)
    rows, best = np.concatenate(kept, axis=1)
    found = Boxes(rows, *(column[rows, best].astype(np.float64) for column in (centers, widths, scores)))
    return found._replace(spans=None if spans is None else spans[rows, best]).take(np.argsort(rows, kind="stable"))


class SceneModel(Model):
    mixture: ClassVar[Mixture] = (("crml23", {}),)
    widest_preset = "crml23"

    def detect(self, iq: NDArray[np.float32]) -> Boxes:
        raise NotImplementedError

    def classify(self, iq: NDArray[np.float32], boxes: Boxes) -> NDArray:
        """Return each box's logits."""
        raise NotImplementedError

    def examine(self, iq: NDArray[np.float32], given: Boxes | None) -> tuple[Boxes, NDArray, Columns]:
        """Return the boxes, their logits, and any other columns that the model measures."""
        boxes = self.detect(iq) if given is None else given
        return boxes, self.classify(iq, boxes) if len(boxes.rows) else np.zeros((0, len(self.classes))), {}

    def predict(self, inputs: NDArray, allowed: NDArray[np.bool_], given: Boxes | None = None) -> Columns:
        """Columns that end in `_hz` are still in cycles a sample. Given boxes are never moved."""
        boxes, logits, measured = self.examine(inputs, given)
        shares = probabilities(logits, allowed)
        columns = {"id": boxes.rows, "center_hz": boxes.centers, "bandwidth_hz": boxes.widths, "score": boxes.scores}
        if boxes.spans is not None:
            columns["start_sample"], columns["stop_sample"] = np.rint(boxes.spans.T * inputs.shape[2]).astype(np.int64)
        which, ranks = np.nonzero(-np.sort(-shares, axis=1) >= LEAST_SHARE)
        classes = np.argsort(-shares, axis=1, kind="stable")[which, ranks]
        rows = {name: values[which] for name, values in (columns | measured).items()}
        return rows | {"score": rows["score"] * shares[which, classes], "modulation": np.array(self.classes)[classes]}
