"""Models that first find an entry's boxes, and then classify each."""

from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.dsp.boxes import Boxes, true_boxes
from crml.errors import CrmlError
from crml.recipes.recipe import Recipe
from crml_baselines.model import Columns, Mixture, Model, probabilities

MIN_PROBABILITY = 0.01  # A box gets a row for each class that is at least this likely.


class Detections(NamedTuple):
    boxes: Boxes
    logits: NDArray  # (boxes, classes).
    measured: Columns  # Any other columns of the predictions, with a value for each box.


def training_boxes(entries: Entries) -> Boxes:
    """Return the true boxes, of which there must be some."""
    if not len(entries.signal_rows):
        raise CrmlError("a whole block of entries holds no signals; use more entries, or lower empty_fraction")
    return true_boxes(entries)


def typical_widths(entries: Entries, count: int) -> NDArray[np.float64]:
    """Return evenly spaced quantiles of the true widths, from the 5th to the 95th percentile."""
    widths = true_boxes(entries).widths
    if not len(widths):
        raise CrmlError("the training entries hold no signals; lower empty_fraction")
    return np.quantile(widths, np.linspace(0.05, 0.95, count), method="nearest")


class SceneModel(Model):
    mixture: ClassVar[Mixture] = (("crml23", {}),)
    widest_preset = "crml23"

    @classmethod
    def window_samples(cls, recipe: Recipe) -> int:
        """Return how many samples weights that were trained on the recipe take in at once."""
        return recipe["n_samples"]

    def detect(self, iq: NDArray[np.float32]) -> Boxes:
        """Return the boxes in I and Q of shape (entries, 2, samples)."""
        raise NotImplementedError

    def classify(self, iq: NDArray[np.float32], boxes: Boxes) -> NDArray:
        """Return the logits, of shape (boxes, classes)."""
        raise NotImplementedError

    def examine(self, iq: NDArray[np.float32], given: Boxes | None) -> Detections:
        """Detect, unless boxes are given, and classify."""
        boxes = self.detect(iq) if given is None else given
        return Detections(boxes, self.classify(iq, boxes) if len(boxes.rows) else np.zeros((0, len(self.classes))), {})

    def predict(self, inputs: NDArray, allowed: NDArray[np.bool_], given: Boxes | None = None) -> Columns:
        """Columns that end in `_hz` are still in cycles a sample. Given boxes are never moved."""
        boxes, logits, measured = self.examine(inputs, given)
        class_probabilities = probabilities(logits, allowed)
        columns = {"id": boxes.rows, "center_hz": boxes.centers, "bandwidth_hz": boxes.widths, "score": boxes.scores}
        if boxes.spans is not None:
            columns["start_sample"], columns["stop_sample"] = np.rint(boxes.spans.T * inputs.shape[2]).astype(np.int64)
        which, ranks = np.nonzero(-np.sort(-class_probabilities, axis=1) >= MIN_PROBABILITY)
        classes = np.argsort(-class_probabilities, axis=1, kind="stable")[which, ranks]
        rows = {name: values[which] for name, values in (columns | measured).items()}
        scores = rows["score"] * class_probabilities[which, classes]
        return rows | {"score": scores, "modulation": np.array(self.classes)[classes]}
