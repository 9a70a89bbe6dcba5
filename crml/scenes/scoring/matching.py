"""COCO's matching of boxes, and its average precision under many resamples at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.compute.jit import inline, kernel
from crml.dsp.boxes import Extent, iou

THRESHOLDS = np.linspace(0.5, 0.95, 10)
UNMATCHED = -1


class ClassedBoxes(NamedTuple):
    """The boxes of entry e are items `offsets[e]` to `offsets[e + 1]`."""

    offsets: NDArray[np.int64]
    extents: NDArray[np.float64]  # A row for each: the fields of its `Extent`, in Hz and in fractions of the entry.
    classes: NDArray[np.int64]

    @property
    def extent(self) -> Extent:
        return Extent(*self.extents.T)


_compiled_iou = inline(iou)


@inline
def _iou(a: NDArray, b: NDArray) -> float:
    return _compiled_iou(Extent(a[0], a[1], a[2], a[3]), Extent(b[0], b[1], b[2], b[3]))


@kernel
def _match(
    predicted: tuple, true: tuple, counted: NDArray, thresholds: NDArray, taken: NDArray, matches: NDArray
) -> None:
    found, truth = ClassedBoxes(*predicted), ClassedBoxes(*true)
    for entry in range(len(truth.offsets) - 1):
        for box in range(found.offsets[entry], found.offsets[entry + 1]):
            for signal in range(truth.offsets[entry], truth.offsets[entry + 1]):
                if found.classes[box] != truth.classes[signal]:
                    continue
                overlap = _iou(found.extents[box], truth.extents[signal])
                for t in range(len(thresholds)):
                    if overlap < thresholds[t]:
                        break
                    best = matches[t, box]
                    if not taken[t, signal] and (
                        best < 0
                        or counted[signal] > counted[best]
                        or (
                            counted[signal] == counted[best]
                            and overlap >= _iou(found.extents[box], truth.extents[best])
                        )
                    ):
                        matches[t, box] = signal
            for t in range(len(thresholds)):
                if matches[t, box] >= 0:
                    taken[t, matches[t, box]] = True


def match(found: ClassedBoxes, truth: ClassedBoxes, counted: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Return the signal that each box takes at each threshold, in shape (thresholds, boxes).

    An entry's boxes choose in turn, best score first. Each takes the free signal of its class that it overlaps most,
    and prefers those that are `counted`.

    >>> def one_entry(*bands):
    ...     extents = np.array([(low, width, 0.0, 1.0) for low, width in bands])
    ...     return ClassedBoxes(np.array([0, len(bands)]), extents, np.zeros(len(bands), np.int64))
    >>> match(one_entry((0, 6), (0, 10)), one_entry((0, 10)), np.array([True]))[[0, -1]].tolist()  # At 0.5 and 0.95.
    [[0, -1], [-1, 0]]
    """
    matches = np.full((len(THRESHOLDS), len(found.classes)), UNMATCHED, np.int32)
    _match(tuple(found), tuple(truth), counted, THRESHOLDS, np.zeros((len(THRESHOLDS), len(counted)), bool), matches)
    return matches


@kernel
def _integrate(
    hits: NDArray, rows: NDArray, weights: NDArray, truths: NDArray, counts: NDArray, scratch: NDArray, out: NDArray
) -> None:
    """Walk from the worst score to the best, so that the precision's envelope is a running maximum."""
    boxes, true, envelope, points = counts[0], counts[1], scratch[0], scratch[1]
    for k in range(len(rows)):
        weight = weights[rows[k]]
        for r in range(len(out)):
            boxes[r] += weight[r]
            true[r] += weight[r] * hits[k]
    for r in range(len(out)):
        points[r] = _recall_points(true[r] / truths[r])
    for k in range(len(rows) - 1, -1, -1):
        weight = weights[rows[k]]
        if hits[k]:
            for r in range(len(out)):
                envelope[r] = max(envelope[r], true[r] / max(boxes[r], 1))
                true[r] -= weight[r]
                fewer = _recall_points(true[r] / truths[r])
                out[r] += envelope[r] * (points[r] - fewer)
                points[r] = fewer
        for r in range(len(out)):
            boxes[r] -= weight[r]
    for r in range(len(out)):
        out[r] += envelope[r]  # The point at a recall of 0.


@inline
def _recall_points(recall: float) -> float:
    """Count COCO's points `0.01 k`, from k = 1, that a recall reaches, with the rounding that they have there."""
    nearest = np.floor(100 * recall + 0.5)
    return nearest - 1 if nearest * 0.01 > recall else nearest


def average_precision(hits: NDArray[np.bool_], rows: NDArray, weights: NDArray[np.uint8], truths: NDArray) -> NDArray:
    """Return the AP in each resample, or NaN where it has no truth, for boxes in order of falling score.

    `rows` is each box's entry, and `truths` each resample's number of true signals.
    """
    out, count = np.zeros(len(truths)), len(truths)
    _integrate(hits, rows, weights, np.maximum(truths, 1.0), np.zeros((2, count), np.int32), np.zeros((2, count)), out)
    return np.where(truths > 0, out / 101, np.nan)
