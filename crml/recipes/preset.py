"""A preset: a named recipe, with the size of its dataset and of its track."""

from collections.abc import Mapping
from dataclasses import dataclass

from crml.recipes.recipe import Recipe


@dataclass(frozen=True)
class Preset:
    name: str
    summary: str
    recipe: Recipe
    entries: int
    splits: Mapping[str, float]
    track_entries: int  # The track is so many entries of the split `test`, at seed 0. With 0 there is none.
    size_limits: tuple[float, float] | None = None  # Where medium boxes begin and end, as shares of the band.
    inband_snr_edges_db: tuple[float, ...] = ()  # If given, scores by SNR go by each signal's own, cut at these.
