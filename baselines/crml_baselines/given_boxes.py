"""Boxes that come from elsewhere than a model's own detector."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crml.dsp.boxes import Boxes, true_boxes
from crml.errors import CrmlError
from crml.scoring.predictions import Predictions
from crml_baselines.sources import PredictionInputs


def _read_boxes(given: Any, source: PredictionInputs) -> Boxes:
    """A box that has several rows counts once, with the sum of their scores: that undoes `predict`'s sharing."""
    read = Predictions(given, ("id", "center_hz", "bandwidth_hz"), ("score", "start_sample", "stop_sample"))
    if source.data_id is not None:
        read.check_data_id(source.name, source.data_id)
    ids, centers_hz, widths_hz = map(read.numbers, ("id", "center_hz", "bandwidth_hz"))
    rows, rate_hz = ids - source.first_id, source.sample_rate_hz
    bin_hz = rate_hz / (n_samples := source.recipe["n_samples"])
    read.require(
        (rows >= 0) & (rows < source.count) & (rows % 1 == 0),
        lambda row: f"unknown id {ids[row]:.15g} for {source.name}",
    )
    read.require(
        (widths_hz >= bin_hz) & (widths_hz <= 2 * rate_hz) & (np.abs(centers_hz) <= rate_hz),
        lambda row: (
            f"a box of {widths_hz[row]:g} Hz at {centers_hz[row]:g} Hz is narrower than an FFT bin ({bin_hz:g} Hz) "
            f"or reaches far outside the band; give Hz from its middle, {-rate_hz / 2:g} to {rate_hz / 2:g}"
        ),
    )
    scores = read.numbers("score") if "score" in read else np.ones(len(read))
    read.require(
        scores >= 0, lambda row: f"score is {scores[row]:g}; it multiplies a probability, so must be 0 or more"
    )
    starts, stops = (
        read.numbers(name).clip(0, n_samples) if name in read else np.full(len(read), whole)
        for name, whole in (("start_sample", 0), ("stop_sample", n_samples))
    )
    read.require(
        stops - starts >= 8, lambda row: f"the box runs from {starts[row]:g} to {stops[row]:g}; give at least 8 samples"
    )
    boxes = Boxes(
        rows.astype(np.int64),
        centers_hz / rate_hz,
        widths_hz / rate_hz,
        scores,
        np.column_stack([starts, stops]) / n_samples,
    )
    keys = np.stack([stops, starts, widths_hz, centers_hz, rows])
    order = np.lexsort((scores, *keys))
    boxes, firsts = boxes.take(order), np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
    return boxes.take(firsts)._replace(scores=np.add.reduceat(boxes.scores, firsts))


def given_boxes(given: Any, source: PredictionInputs) -> Callable[[int, int], Boxes]:
    """Return a function from a range of entries to their boxes: the true ones, or those of a predictions file."""
    if not (isinstance(given, str) and given.lower() == "truth"):
        return _read_boxes(given, source).within
    if (labels := source.labels) is None:
        raise CrmlError(f"there are no true boxes for {source.name}; give a file of boxes, or leave out --boxes")
    return lambda start, stop: true_boxes(labels(start, stop), source.recipe["n_samples"])
