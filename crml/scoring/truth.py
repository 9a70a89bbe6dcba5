"""The labels that predictions are scored against."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crml.dataset.entries import Entries
from crml.recipes.preset import Preset
from crml.recipes.recipe import Recipe


@dataclass(frozen=True)
class Truth:
    """An entry's id is its position in `labels`."""

    name: str
    preset: Preset
    recipe: Recipe
    seed: int
    data_id: str
    labels: Entries
    seed_is_random: bool = False
    families: Mapping[str, str] = field(default_factory=dict)  # Of the classes whose names do not give them.
