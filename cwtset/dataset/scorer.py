"""Scoring one predicted class for each entry."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from crml.recipes.recipe import Recipe
from crml.scoring.groups import Grouping
from crml.scoring.predictions import Predictions
from crml.scoring.scorer import Figures, Rows
from crml.scoring.truth import Truth


def _names(truth: Truth) -> tuple[str, ...]:
    """The classes and, where the recipe has noise-only entries, "none", which their label of -1 then indexes."""
    classes = truth.labels.classes["label"]
    return (*classes, "none") if truth.recipe["empty_fraction"] > 0 else classes


class RadarScorer:
    required = ("id", "label")
    optional = ("score",)
    guide = "Write a row for each entry: `id`, `label` (its name, or `none` for noise only) and optionally `score`."
    headlines: Mapping[str, tuple[str, ...]] = {"accuracy": ("accuracy",)}

    def own_families(self, recipe: Recipe) -> dict[str, str]:
        return {}

    def check(self, predictions: Predictions, truth: Truth) -> Rows:
        ids, is_first = predictions.entry_ids(truth), np.zeros(len(predictions), bool)
        is_first[np.unique(ids, return_index=True)[1]] = True
        predictions.require(
            is_first, lambda row: f"the id {predictions.numbers('id')[row]:.0f} is repeated; keep one row"
        )
        rows: Rows = {"id": ids, "label": np.array(_names(truth))[predictions.classes("label", _names(truth))]}
        return rows | ({"score": predictions.numbers("score")} if "score" in predictions else {})

    def check_submission(self, rows: Rows, truth: Truth, name: str) -> None:
        """A true class looks the same as a right answer, so there is nothing to find."""

    def figures(self, rows: Rows, truth: Truth, groupings: Mapping[str, Grouping], weights: NDArray) -> Figures:
        names = _names(truth)
        true, predicted = truth.labels["label"] % len(names), np.full(len(truth.labels), -1)
        for number, name in enumerate(names):
            predicted[rows["id"][rows["label"] == name]] = number

        def accuracy(chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
            right, asked = (weights[entries].sum(axis=0) for entries in (chosen & (predicted == true), chosen))
            return right / np.where(asked, asked, np.nan)

        figures: Figures = {"accuracy": accuracy(true >= 0)}
        for column, grouping in groupings.items():
            figures[f"by_{column}"] = {name: accuracy(grouping.members == k) for k, name in enumerate(grouping.names)}
        figures["by_class"] = {name: accuracy(true == k) for k, name in enumerate(names)}
        pairs = np.bincount((true * len(names) + predicted)[predicted >= 0], minlength=len(names) ** 2)
        return figures | {"confusion": pairs.reshape(len(names), -1).tolist(), "classes": list(names)}
