"""Scoring predictions, with intervals from resampling the entries."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.api.truth import folder_truth, track_truth
from crml.errors import CrmlError
from crml.kinds import all_kinds
from crml.randomness.stream import Draws, Stream
from crml.scoring.groups import NO_GROUP, group_by, group_by_edges
from crml.scoring.predictions import Predictions
from crml.scoring.report import Report
from crml.scoring.scorer import Figures, Rows
from crml.scoring.truth import Truth
from crml.storage.folder import dataset_files
from crml.system.pictures import check_picture

RESAMPLES = 200
MIN_SIZE_FOR_INTERVAL = 10  # Resampling a smaller group gives an interval that is far too narrow.


def resample_weights(entries: int) -> NDArray[np.uint8]:
    """Return how often each of 200 seeded resamples holds each entry, after a column of ones."""
    draws, weights = Draws(Stream(0, "bootstrap"), np.arange(entries)), np.ones((1 + RESAMPLES, entries), np.uint8)
    for k in range(RESAMPLES):
        weights[1 + k] = np.bincount((draws.uniform("entry", k) * entries).astype(np.int64), minlength=entries)
    return np.ascontiguousarray(weights.T)


def _map_figures(function: Callable[..., Any], *trees: Figures) -> dict[str, Any]:
    """Apply a function to the arrays at each path. Paths are dropped where it returns `...`, or where none is left."""
    results = {}
    for name, first in trees[0].items():
        items = [tree[name] for tree in trees]
        if isinstance(first, dict):
            result = _map_figures(function, *items) or ...
        else:
            result = function(*items) if isinstance(first, np.ndarray) else ...
        if result is not ...:
            results[name] = result
    return results


def _interval(values: NDArray[np.float64]) -> Any:
    if len(values) == 1:
        return ...
    resampled = values[1:][~np.isnan(values[1:])]
    return np.percentile(resampled, [2.5, 97.5]).tolist() if len(resampled) else None


def _summarise(figures: Figures) -> dict[str, Any]:
    points = _map_figures(lambda values: None if np.isnan(values[0]) else float(values[0]), figures)
    return {**points, "ci95": _map_figures(_interval, figures)}


def read_rows(predictions: Any, truth: Truth) -> tuple[Predictions, Rows]:
    scorer = all_kinds()[truth.recipe.kind].scorer()
    read = Predictions(predictions, scorer.required, scorer.optional)
    rows, warn = scorer.check(read, truth), logging.getLogger("crml").warning
    if read.ignored:
        warn(
            "%s: ignored the columns %.200s; the known ones are %s.",
            read.name,
            ", ".join(read.ignored),
            ", ".join(scorer.required + scorer.optional),
        )
    if truth.seed_is_random and not read.names_its_data:
        warn("%s has plain ids and no data_id. If it answers a blind export, it must use that export's ids.", read.name)
    return read, rows


def score_rows(rows: Rows, truth: Truth, by: Sequence[str] = (), against: Rows | None = None) -> Report:
    scorer, entries = all_kinds()[truth.recipe.kind].scorer(), len(truth.labels)
    groupings, weights = dict(group_by(truth.labels, name) for name in ("snr_db", *by)), resample_weights(entries)
    if edges := truth.preset.inband_snr_edges_db:
        groupings["snr_db"] = group_by_edges(truth.labels.signals["inband_snr_db"], edges)
    for name, grouping in groupings.items():
        if unknown := np.count_nonzero(grouping.members == NO_GROUP):
            counted = f"{unknown:,} of {len(grouping.members):,} {'signals' if grouping.per_signal else 'entries'}"
            logging.getLogger("crml").info("%s have no %s, and are in none of its groups.", counted, name)
    figures = scorer.figures(rows, truth, groupings, weights)
    sizes = {f"by_{name}": grouping.sizes() for name, grouping in groupings.items()}
    for key, groups in sizes.items():
        for name in (name for name, size in groups.items() if size < MIN_SIZE_FOR_INTERVAL):
            _map_figures(lambda values: values[1:].fill(np.nan), {name: figures[key][name]})
    report = Report(_summarise(figures), group_sizes=sizes)
    report |= {key: {} for key, groups in sizes.items() if not groups}
    report |= {name: value for name, value in figures.items() if isinstance(value, list)}
    report |= {"data_id": truth.data_id, "entries": entries, "rows": len(rows["id"])}
    report["entries_without_rows"] = entries - len(np.unique(rows["id"]))
    if against is not None:
        report["against"] = _summarise(
            _map_figures(np.subtract, figures, scorer.figures(against, truth, groupings, weights))
        )
    return report


def score(
    predictions: Any,
    *,
    track: str | None = None,
    data: str | os.PathLike[str] | None = None,
    split: str | None = None,
    by: str | Sequence[str] = (),
    against: Any = None,
    png: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Report:
    """Score predictions on a track, or on a split (by default `test`) of the folder `data`.

    `predictions` and `against` are each a file, a dict of columns, a list of rows or a DataFrame. The report is the
    dict that `crml score --json` prints, and prints itself as tables. Without `overwrite`, `png` replaces only an
    earlier picture of `score`.

    Here the classes of 12 radar images are guessed, and every guess is LFM:

    >>> import crml, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     made = crml.generate("cwt12", entries=12, splits="test", out=folder, progress=False)
    ...     report = crml.score({"id": list(range(12)), "label": "LFM"}, data=made)
    >>> round(report["accuracy"], 4), report["by_class"]["LFM"], report["by_class"]["CW"]
    (0.0833, 1.0, 0.0)
    """
    if (track is None) == (data is None) or (track is not None and split is not None):
        raise CrmlError("say what to score on: either --track NAME, or --data DIR with --split if it is not test")
    inputs = [predictions, against, *dataset_files(data)]
    picture = None if png is None else check_picture(png, "score", inputs=inputs, overwrite=overwrite)
    truth = track_truth(str(track)) if data is None else folder_truth(data, split or "test")
    rows, other = read_rows(predictions, truth)[1], None if against is None else read_rows(against, truth)[1]
    report = score_rows(rows, truth, [by] if isinstance(by, str) else by or (), other)
    if picture:
        from crml.scoring.plot import plot_report

        picture.save(plot_report(report))
    return report
