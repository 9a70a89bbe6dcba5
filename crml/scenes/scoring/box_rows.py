"""Checking predicted boxes. A mistake of units must never pass as a low score."""

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError
from crml.scoring.predictions import Predictions
from crml.scoring.scorer import Rows
from crml.scoring.truth import Truth

_ENOUGH_ROWS = 10  # Fewer centres than this can all lie near 0 Hz by chance.


def _check_units(predictions: Predictions, truth: Truth, centers: NDArray, widths: NDArray) -> None:
    band_hz, n_samples, signals = truth.recipe["sample_rate_hz"], truth.recipe["n_samples"], truth.labels.signals
    if not len(centers) or not len(signals["center_hz"]):
        return
    mend = f"give Hz, not FFT bins ({band_hz / n_samples:.6g} Hz each), kHz or fractions of the band"
    narrowest_hz = signals["bandwidth_hz"].min()
    # A weak detector's boxes can be mostly far too narrow. Only numbers that could count bins, nearly all, are refused.
    wrong = (widths <= min(narrowest_hz / 5, n_samples)) | (widths > 2 * band_hz)
    if wrong.mean() > 0.999:
        predictions.require(
            ~wrong,
            lambda row: (
                f"bandwidth_hz is {widths[row]:.6g}, and nearly all are as far from the true ones "
                f"({narrowest_hz:.6g} to {signals['bandwidth_hz'].max():.6g} Hz); {mend}"
            ),
        )
    outside = np.abs(centers) > 0.55 * band_hz
    if outside.mean() > 0.25:
        predictions.require(
            ~outside,
            lambda row: (
                f"center_hz is {centers[row]:.6g}, and {outside.mean():.0%} lie outside the band too; give Hz "
                f"from its middle, {-band_hz / 2:.6g} to {band_hz / 2:.6g}"
            ),
        )
    largest_hz, true_largest_hz = np.abs(centers).max(), np.abs(signals["center_hz"]).max()
    if len(centers) >= _ENOUGH_ROWS and np.ptp(centers) and largest_hz <= min(n_samples, true_largest_hz / 10):
        cause = f"no center_hz is past {largest_hz:.6g}, though true ones reach {true_largest_hz:.6g} Hz"
        predictions.refuse(int(np.argmax(np.abs(centers))), f"{cause}; {mend}")


def _check_times(predictions: Predictions, truth: Truth) -> tuple[NDArray, NDArray]:
    n_samples, signals = truth.recipe["n_samples"], truth.labels.signals
    if ("start_sample" in predictions) != ("stop_sample" in predictions):
        raise CrmlError(f"{predictions.name} has only one of start_sample and stop_sample; give both, or neither")
    starts, stops = (
        predictions.numbers(name) if name in predictions else np.full(len(predictions), float(whole))
        for name, whole in (("start_sample", 0), ("stop_sample", n_samples))
    )
    predictions.require(
        stops > starts, lambda row: f"stop_sample {stops[row]:g} is not after start_sample {starts[row]:g}"
    )
    shortest = np.min(signals["stop_sample"] - signals["start_sample"], initial=n_samples)
    wrong = (stops <= shortest / 20) | (starts < -n_samples) | (stops > 2 * n_samples)
    if wrong.sum() > 0.9 * len(wrong):
        predictions.require(
            ~wrong,
            lambda row: (
                f"the box runs from {starts[row]:g} to {stops[row]:g}, and nearly all are as far off; give "
                f"samples, from 0 to {n_samples}, not seconds or fractions"
            ),
        )
    return starts, stops


def check_box_rows(predictions: Predictions, truth: Truth) -> Rows:
    rows: Rows = {"id": predictions.entry_ids(truth)}
    rows |= {name: predictions.numbers(name) for name in ("center_hz", "bandwidth_hz", "score")}
    widths = rows["bandwidth_hz"]
    predictions.require(widths > 0, lambda row: f"bandwidth_hz is {widths[row]:g}; it must be above 0")
    _check_units(predictions, truth, rows["center_hz"], widths)
    rows["start_sample"], rows["stop_sample"] = _check_times(predictions, truth)
    if "modulation" in predictions or not len(predictions):
        names = truth.labels.classes["modulation"]
        rows["modulation"] = np.array(names)[predictions.classes("modulation", names)]
    return rows


def refuse_true_boxes(rows: Rows, truth: Truth, name: str) -> None:
    """No detector finds most boxes to within 1/2000 of an FFT bin, as rows made from the true ones do."""
    signals, band_hz = truth.labels.signals, truth.recipe["sample_rate_hz"]
    tolerance_hz = band_hz / truth.recipe["n_samples"] / 2000
    # Each entry gets a stretch of one axis, so that one search serves them all.
    places, true_places = (
        4 * band_hz * rows["id"] + rows["center_hz"],
        4 * band_hz * truth.labels.signal_rows + signals["center_hz"],
    )
    order = np.argsort(places)
    nearest = order[np.minimum(np.searchsorted(places[order], true_places - tolerance_hz), len(order) - 1)]
    errors_hz = np.abs(places[nearest] - true_places), np.abs(rows["bandwidth_hz"][nearest] - signals["bandwidth_hz"])
    if (copied := np.sum(np.maximum(*errors_hz) <= tolerance_hz)) > len(true_places) / 2:
        raise CrmlError(
            f"{name} holds {copied:,} of the {len(true_places):,} true boxes exactly, as after --boxes truth; "
            "a leaderboard row must find its own"
        )
