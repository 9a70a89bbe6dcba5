"""The interface of a dataset kind. Storage, parallelism, loaders and commands are written against it alone."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from crml.recipes.preset import Preset as Preset
from crml.recipes.recipe import Recipe
from crml.system.lazy import plugins

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    from crml.dataset.columns import Column
    from crml.dataset.entries import Entries
    from crml.dataset.measurement import Measurement
    from crml.randomness.stream import Stream
    from crml.scoring.scorer import Scorer


@dataclass(frozen=True)
class CardText:
    """What a kind has to say in a dataset card, as Markdown."""

    summary: str
    snippet: str  # Python that goes on from `dataset = load_dataset(...)[split]`.
    notes: str


class Renderer(Protocol):
    """One recipe, checked and ready to render. It holds no state, so threads share it."""

    columns: tuple[Column, ...]  # All but `id` and `data_id`, which every kind has.
    entry_bytes: int  # The stored size of an average entry.

    def render(self, stream: Stream, ids: NDArray[np.int64]) -> Entries: ...


@runtime_checkable
class SeparableRenderer(Protocol):
    """A renderer whose entries are sums of signals. `simulate` needs one for `clean_signals`."""

    def render_signals(self, stream: Stream, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return each signal alone, as received and without noise, in shape (signals, 2, n_samples)."""


@dataclass(frozen=True)
class RowChange:
    """A change to the generator that altered the rows of some recipes, and left the others alone."""

    version: int
    applies_to: Callable[[Recipe], bool]


@dataclass(frozen=True)
class DatasetKind:
    """A package adds a kind through the entry point group `crml.kinds`."""

    name: str
    generator_version: int  # Of the recipes that none of `row_changes` applies to.
    presets: tuple[Preset, ...]
    renderer: Callable[[Recipe], Renderer]  # Raises CrmlError for keys that do not go together.
    measure: Callable[[Recipe, Entries], list[Measurement]]  # From the samples; it never renders.
    plot: Callable[[Figure, Entries], str]  # Draws on the figure, and returns the statistics as text.
    card_text: Callable[[Recipe], CardText]
    tags: tuple[str, ...]  # For the Hub.
    scorer: Callable[[], Scorer]
    row_changes: tuple[RowChange, ...] = ()
    code_digest: Callable[[Recipe], str] | None = None  # Stands for the user's functions that a recipe names, if any.

    def version_of(self, recipe: Recipe) -> int:
        """Return the generator version of a recipe's rows: that of the latest change to a feature that it uses."""
        return max(self.generator_version, _latest_change(self.row_changes, recipe))


@functools.lru_cache(maxsize=64)
def _latest_change(changes: tuple[RowChange, ...], recipe: Recipe) -> int:
    return max((change.version for change in changes if change.applies_to(recipe)), default=0)


@functools.cache
def all_kinds() -> dict[str, DatasetKind]:
    """Return the installed kinds by name, with the default preset's first."""
    points = sorted(plugins("crml.kinds").values(), key=lambda point: point.name != "scenes")
    kinds = [point.load() for point in points]
    return {kind.name: kind for kind in kinds}
