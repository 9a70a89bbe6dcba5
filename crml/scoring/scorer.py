"""What a dataset kind supplies to be scored."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crml.recipes.recipe import Recipe
from crml.scoring.groups import Grouping
from crml.scoring.predictions import Predictions
from crml.scoring.truth import Truth

# Checked predictions: `id` is each row's entry, and a class column holds the class's name.
Rows: TypeAlias = dict[str, NDArray[Any]]
# Nested figures. Each is an array: its value, then its value in each resample if it has an interval. NaN is no truth.
Figures: TypeAlias = dict[str, Any]


class Scorer(Protocol):
    required: tuple[str, ...]
    optional: tuple[str, ...]
    guide: str  # How to write the predictions, for a card.
    headlines: Mapping[
        str, tuple[str, ...]
    ]  # The leaderboard's columns and their paths in a report. It ranks by the first.

    def own_families(self, recipe: Recipe) -> dict[str, str]:
        """Return the family of each class whose name does not give it, for a manifest or a weights file to keep."""

    def check(self, predictions: Predictions, truth: Truth) -> Rows: ...

    def check_submission(self, rows: Rows, truth: Truth, name: str) -> None:
        """Refuse, for the leaderboard, rows that were plainly made from the labels."""

    def figures(
        self, rows: Rows, truth: Truth, groupings: Mapping[str, Grouping], weights: NDArray[np.uint8]
    ) -> Figures:
        """`weights[e, r]` is how often resample r holds entry e. Column 0 is the data itself."""
