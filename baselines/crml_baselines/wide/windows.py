"""Entries longer than the detector's input: cutting them into windows, and joining the boxes that the seams cut."""

import math

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.dsp.boxes import Boxes, Extent, iou, true_boxes
from crml.waveforms.waveform import MIN_BOX_BINS
from crml_baselines.scene_model import Detections
from crml_baselines.wide.detector import BINS, N_SAMPLES, TONE_BINS

_SLIVER = 0.01  # Of a window. A burst that reaches no further into one is left out of it.
_SEAM = 0.025  # Of a window: the longest gap between two pieces of one burst.
_MIN_BAND_IOU = 0.5
_MIN_SCORE_RATIO = 0.25  # A far less sure box is noise or another burst, and must not stretch a good one.


def window_starts(n_samples: int) -> NDArray[np.int64]:
    """Return the first sample of each window. They overlap if they must, and all alike.

    >>> window_starts(16_384).tolist(), window_starts(40_000).tolist()
    ([0], [0, 11808, 23616])
    """
    return np.linspace(0, n_samples - N_SAMPLES, math.ceil(n_samples / N_SAMPLES)).round().astype(np.int64)


def cut_samples(iq: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return I and Q of shape (entries x windows, 2, N_SAMPLES), with each entry's windows in turn."""
    windows = [iq[..., start : start + N_SAMPLES] for start in window_starts(iq.shape[2])]
    return np.stack(windows, axis=1).reshape(-1, 2, N_SAMPLES)


def cut_boxes(boxes: Boxes, n_samples: int) -> tuple[Boxes, NDArray[np.int64]]:
    """Return the pieces of the boxes in `cut_samples`, and the box that each came from. Every box has one."""
    starts = window_starts(n_samples)
    spans = ((boxes.times[:, None] * n_samples - starts[:, None]) / N_SAMPLES).clip(0, 1)
    lengths = np.diff(spans)[..., 0]
    owners, windows = np.nonzero(lengths >= np.minimum(_SLIVER, lengths.max(axis=1, keepdims=True)))
    order = np.argsort(rows := boxes.rows[owners] * len(starts) + windows, kind="stable")
    # A tone's box is a few FFT bins of its own length, so a piece of it is wider.
    widths = np.maximum(boxes.widths[owners], MIN_BOX_BINS / np.maximum(lengths[owners, windows] * N_SAMPLES, 16))
    pieces = Boxes(rows, boxes.centers[owners], widths, boxes.scores[owners], spans[owners, windows])
    return pieces.take(order), owners[order]


def cut_entries(entries: Entries) -> Entries:
    """Return each window as an entry, with the columns that training reads."""
    iq, rate_hz = cut_samples(entries["iq"]), entries["sample_rate_hz"][0]
    pieces, owners = cut_boxes(true_boxes(entries), entries["iq"].shape[2])
    values = {
        "iq": iq,
        "sample_rate_hz": np.full(len(iq), rate_hz),
        "modulation": entries.signals["modulation"][owners],
    }
    values["center_hz"], values["bandwidth_hz"] = pieces.centers * rate_hz, pieces.widths * rate_hz
    values["start_sample"], values["stop_sample"] = np.rint(pieces.times.T * N_SAMPLES).astype(np.int64)
    columns = [column for column in entries.columns if column.name in values]
    return Entries(columns, values, np.searchsorted(pieces.rows, np.arange(len(iq) + 1)))


def _sample_spans(pieces: Boxes, n_samples: int) -> NDArray[np.float64]:
    starts = window_starts(n_samples)
    return starts[pieces.rows % len(starts), None] + pieces.times * N_SAMPLES


def link(pieces: Boxes, n_samples: int) -> NDArray[np.int64]:
    """Number the bursts, and return each piece's. A piece goes on in at most one of the next window, best first."""
    spans, owners = _sample_spans(pieces, n_samples), np.arange(len(pieces.rows))
    bands = Extent.around(pieces.centers, np.maximum(pieces.widths, 1 / BINS))
    for row in np.unique(pieces.rows[pieces.rows % len(window_starts(n_samples)) > 0]).tolist():
        first, middle, stop = np.searchsorted(pieces.rows, [row - 1, row, row + 1])
        earlier, later = np.arange(first, middle)[:, None], np.arange(middle, stop)
        overlaps = iou(bands.take(earlier), bands.take(later))
        lower, higher = (pick(pieces.scores[earlier], pieces.scores[later]) for pick in (np.minimum, np.maximum))
        gaps = np.maximum(spans[later, 0] - spans[earlier, 1], spans[earlier, 0] - spans[later, 1])
        fits = (overlaps > _MIN_BAND_IOU) & (gaps < _SEAM * N_SAMPLES) & (lower > _MIN_SCORE_RATIO * higher)
        merits = np.where(fits, overlaps * lower, 0)
        while merits.any():
            a, b = np.unravel_index(merits.argmax(), merits.shape)
            owners[middle + b] = owners[first + a]
            merits[a], merits[:, b] = 0, 0
    return np.unique(owners, return_inverse=True)[1]


def join(found: Detections, owners: NDArray[np.int64], n_samples: int) -> Detections:
    """Return one box for each of `owners`. Its pieces count by their lengths."""
    pieces, count = found.boxes, int(owners.max(initial=-1)) + 1
    spans = _sample_spans(pieces, n_samples)
    lengths = np.maximum(spans[:, 1] - spans[:, 0], 1)

    def mean(values: NDArray) -> NDArray[np.float64]:
        sums = np.zeros((count, *values.shape[1:]))
        np.add.at(sums, owners, (values.T * lengths / np.bincount(owners, lengths)[owners]).T)
        return sums

    rows, starts, stops = np.zeros(count, np.int64), np.full(count, np.inf), np.zeros(count)
    rows[owners] = pieces.rows // len(window_starts(n_samples))
    np.minimum.at(starts, owners, spans[:, 0])
    np.maximum.at(stops, owners, spans[:, 1])
    bins = mean(pieces.widths * lengths)
    widths = np.where(bins < TONE_BINS, bins / np.maximum(stops - starts, 1), mean(pieces.widths))
    boxes = Boxes(rows, mean(pieces.centers), widths, mean(pieces.scores), np.column_stack([starts, stops]) / n_samples)
    return Detections(boxes, mean(found.logits), {})
