"""A row's scores, found from its predictions and checked against them."""

import functools
import math
import operator
from pathlib import Path
from typing import Any

import msgspec

from crml.api.scoring import read_rows, score_rows
from crml.api.truth import track_truth
from crml.board.records import Record, Score
from crml.errors import CrmlError
from crml.kinds import all_kinds
from crml.kinds.selection import find_preset
from crml.scoring.predictions import Predictions
from crml.scoring.report import tables_of
from crml.scoring.scorer import Rows
from crml.scoring.truth import Truth


def with_scores(record: Record, rows: Rows, truth: Truth) -> Record:
    report, scores = score_rows(rows, truth), {}
    for title, path in all_kinds()[truth.recipe.kind].scorer().headlines.items():
        if path[0] not in report:
            continue
        value, interval = (functools.reduce(operator.getitem, path, tree) for tree in (report, report["ci95"]))
        scores[title] = Score(value, interval and tuple(interval))  # type: ignore[arg-type]
    curves: dict[str, dict[str, float | None]] = {}
    for snr_db, cells in tables_of(report)["by_snr_db"].items():
        for task, estimate in cells.items():
            curves.setdefault(f"{task} mAP" if task else "accuracy", {})[snr_db] = estimate.value
    return msgspec.structs.replace(record, scores=scores, by_snr_db=curves)


def _is_close(stated: Any, found: Any) -> bool:
    if isinstance(stated, dict) and isinstance(found, dict):
        return stated.keys() == found.keys() and all(_is_close(stated[name], found[name]) for name in found)
    if isinstance(stated, tuple) and isinstance(found, tuple):
        return all(map(_is_close, stated, found))
    return (
        math.isclose(stated, found, abs_tol=1e-9)
        if isinstance(stated, float) and isinstance(found, float)
        else stated == found
    )


def check_record(folder: Path, record: Record) -> bool:
    """Check a row against its kept predictions, and return whether they could be scored again.

    The labels of an earlier generator version cannot be made again, so its rows are only checked to be for that data.
    """
    path, seed = folder / record.path, int(record.sealed_seed or 0)
    if not record.keeps_predictions:
        return False
    if not (kept := path.with_suffix(".parquet")).is_file():
        raise CrmlError(f"{path} has no predictions in {kept.name} to bear out its scores; make it with crml submit")
    if not record.is_current:
        recipe = find_preset(record.track).recipe
        data_id = recipe.data_id(seed, "test", record.generator_version)
        scorer = all_kinds()[recipe.kind].scorer()
        predictions = Predictions(kept, scorer.required, scorer.optional)
        predictions.check_data_id(f"version {record.generator_version} of {record.track}", data_id)
        return False
    truth = track_truth(record.track, seed)
    again = with_scores(record, read_rows(kept, truth)[1], truth)
    if not _is_close(msgspec.to_builtins(record), msgspec.to_builtins(again)):
        raise CrmlError(f"{path} states scores that its predictions do not give; make it again with crml submit")
    return True
