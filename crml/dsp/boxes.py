"""Boxes in frequency and time: their overlap, the nearest of them, and non-maximum suppression."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

MAX_BOXES = 100  # In an entry: as many as COCO's metrics count.


class Extent(NamedTuple):
    """Where a box lies, in any units. The fields are numbers, or arrays that broadcast against each other."""

    low: Any
    width: Any
    start: Any = np.float32(0)  # As float32, these two leave the type of the others' overlap as it is.
    duration: Any = np.float32(1)

    @classmethod
    def around(cls, center: Any, width: Any, span: Any = None) -> "Extent":
        """`span` has a start and a stop on its last axis. Without one, the box lasts from 0 to 1.

        >>> [float(value) for value in Extent.around(10, 4, span=(1, 6))]
        [8.0, 4.0, 1.0, 5.0]
        """
        if span is None:
            return cls(center - width / 2, width)
        start, stop = np.moveaxis(span, -1, 0)
        return cls(center - width / 2, width, start, stop - start)

    @property
    def center(self) -> Any:
        return self.low + self.width / 2

    def take(self, which: Any) -> "Extent":
        """Index each field that is an array."""
        return Extent._make(field[which] if np.ndim(field) else field for field in self)


def iou(a: Extent, b: Extent) -> Any:
    """Return the intersection over union. The scorer's kernel compiles this same function.

    >>> float(iou(Extent(low=0, width=3), Extent(low=1, width=3)))
    0.5
    >>> float(iou(Extent(0, 2, start=0, duration=2), Extent(1, 2, start=1, duration=1)))
    0.2
    """
    band = np.minimum(a.low + a.width, b.low + b.width) - np.maximum(a.low, b.low)
    time = np.minimum(a.start + a.duration, b.start + b.duration) - np.maximum(a.start, b.start)
    shared = np.maximum(band, 0) * np.maximum(time, 0)
    return shared / (a.width * a.duration + b.width * b.duration - shared)


class Boxes(NamedTuple):
    """The boxes of a batch of entries, by rising `rows`. Frequencies are in cycles a sample."""

    rows: NDArray[np.int64]
    centers: NDArray[np.float64]
    widths: NDArray[np.float64]
    scores: NDArray[np.float64]
    spans: NDArray[np.float64] | None = None  # Each box's start and stop, as fractions of the entry. None is all of it.

    @property
    def extent(self) -> Extent:
        return Extent.around(self.centers, self.widths, self.spans)

    @property
    def times(self) -> NDArray[np.float64]:
        """The `spans`, also where there are none."""
        return np.tile([0.0, 1.0], (len(self.rows), 1)) if self.spans is None else self.spans

    def take(self, which: NDArray | slice) -> "Boxes":
        return Boxes._make(None if column is None else column[which] for column in self)

    def within(self, start: int, stop: int) -> "Boxes":
        """Return the boxes of the entries from `start` to `stop`, with their rows counted from `start`.

        >>> Boxes(np.array([0, 2, 2, 3]), *np.ones((3, 4))).within(1, 3).rows.tolist()
        [1, 1]
        """
        taken = self.take(slice(*np.searchsorted(self.rows, [start, stop])))
        return taken._replace(rows=taken.rows - start)


class Labelled(Protocol):
    """What `true_boxes` reads of `Entries`."""

    @property
    def signals(self) -> Mapping[str, NDArray]: ...

    @property
    def signal_rows(self) -> NDArray[np.int64]: ...

    def __getitem__(self, column: str, /) -> Any: ...


def true_boxes(entries: Labelled, n_samples: int | None = None) -> Boxes:
    """Return the signals' boxes, each with a score of 1. `n_samples` is needed where the entries hold only labels.

    >>> import crml
    >>> true_boxes(crml.simulate(entries=2, set={"max_signals": 1, "empty_fraction": 0})).times.tolist()
    [[0.0, 1.0], [0.0, 1.0]]
    """
    rows, signals = entries.signal_rows, entries.signals
    centers, widths = (signals[name] / entries["sample_rate_hz"][rows] for name in ("center_hz", "bandwidth_hz"))
    spans = np.column_stack([signals["start_sample"], signals["stop_sample"]]) / (n_samples or entries["iq"].shape[2])
    return Boxes(rows, centers, widths, np.ones(len(rows)), spans)


def pairwise_iou(found: Boxes, truth: Boxes) -> NDArray[np.float64]:
    """Return the IoU of every pair, in shape (found, true). It is 0 for boxes of different entries.

    >>> boxes = Boxes(np.array([0, 0, 1]), np.zeros(3), np.array([0.25, 0.125, 0.25]), np.ones(3))
    >>> pairwise_iou(boxes, boxes)[0].tolist()
    [1.0, 0.5, 0.0]
    """
    return np.where(found.rows[:, None] == truth.rows, iou(found.extent.take(np.s_[:, None]), truth.extent), 0)


def nearest_centers(rows: NDArray, centers: NDArray, true_rows: NDArray, true_centers: NDArray) -> NDArray[np.int64]:
    """Return for each centre the nearest true one of its entry, or -1 in an empty entry. A tie goes to the lower.

    The true ones are in order of entry, and then of frequency.

    >>> rows, centers = np.array([0, 0, 1, 2]), np.array([1, 6, 5, 0])
    >>> nearest_centers(rows, centers, np.array([0, 0, 2]), np.array([2, 9, 7])).tolist()
    [0, 1, -1, 2]
    """
    offsets = np.searchsorted(true_rows, np.arange(rows.max(initial=0) + 2))
    first, stop = offsets[rows], offsets[rows + 1]
    # Complex numbers sort by their real part and then their imaginary one.
    above = np.searchsorted(true_rows + 1j * true_centers, rows + 1j * centers)
    low, high = (np.minimum(np.maximum(k, first), stop - 1) for k in (above - 1, above))
    true_centers = np.append(true_centers, 0)
    nearer = np.where(np.abs(true_centers[low] - centers) <= np.abs(true_centers[high] - centers), low, high)
    return np.where(stop > first, nearer, -1)


def nearest(found: Boxes, truth: Boxes) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return each found box's `nearest_centers`, and the IoU of their two bands. There must be a true box.

    >>> truth = Boxes(np.array([0]), np.array([0.0]), np.array([0.25]), np.ones(1))
    >>> nearest(Boxes(np.array([0, 1]), np.zeros(2), np.full(2, 0.125), np.ones(2)), truth)
    (array([ 0, -1]), array([0.5, 0. ]))
    """
    which = nearest_centers(found.rows, found.centers, truth.rows, truth.centers)
    ours, theirs = (Extent.around(boxes.centers, boxes.widths) for boxes in (found, truth))
    return which, np.where(which >= 0, iou(ours, theirs.take(which)), 0)


def suppress(
    centers: NDArray,
    widths: NDArray,
    scores: NDArray,
    *,
    min_score: float,
    max_iou: float,
    spans: NDArray | None = None,
) -> Boxes:
    """Non-maximum suppression of candidates of shape (entries, candidates). Each entry keeps up to MAX_BOXES.

    >>> centers, scores = np.array([[0.1, 0.11, 0.3, -0.2]]), np.array([[0.8, 0.9, 0.7, 0.1]])
    >>> suppress(centers, np.full((1, 4), 0.1), scores, min_score=0.5, max_iou=0.3).centers.tolist()
    [0.11, 0.3]
    """
    kept, rows, left, extents = [], np.arange(len(scores)), scores, Extent.around(centers, widths, spans)
    for _ in range(MAX_BOXES):
        best = left.argmax(axis=1)
        alive = left[np.arange(len(rows)), best] >= min_score
        rows, best, left = rows[alive], best[alive], left[alive]
        kept.append((rows, best))
        if not len(rows):
            break
        left = np.where(iou(extents.take(rows), extents.take((rows, best, None))) > max_iou, -np.inf, left)
    rows, best = np.concatenate(kept, axis=1)
    found = Boxes(rows, *(column[rows, best].astype(np.float64) for column in (centers, widths, scores)))
    return found._replace(spans=None if spans is None else spans[rows, best]).take(np.argsort(rows, kind="stable"))
