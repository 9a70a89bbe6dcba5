"""One split's endless supply of entries. An entry is a pure function of the recipe, the seed, the split and its id."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crml.dataset.columns import ID_COLUMNS
from crml.dataset.entries import Entries
from crml.errors import CrmlError, whole_number
from crml.kinds import Renderer, all_kinds
from crml.recipes.recipe import Recipe

if TYPE_CHECKING:
    from crml.randomness.stream import Stream

MAX_ID = 2**62
MAX_ENTRIES = 10**9
BATCH_BYTES = 2**22


def check_seed(seed: object) -> int:
    try:
        return whole_number(seed, "the seed", 0, 2**128 - 1)
    except CrmlError:
        raise CrmlError(f"the seed must be a whole number from 0 to 2^128 - 1, not {seed!r}") from None


def check_split(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"(?a)\w+(\.\w+)*", name) or name.lower() == "all" or name[64:]:
        raise CrmlError(f"{name!r} cannot name a split; use up to 64 letters, digits and underscores, other than 'all'")
    return name


@functools.lru_cache(maxsize=16)
def renderer_of(recipe: Recipe) -> Renderer:
    return all_kinds()[recipe.kind].renderer(recipe)


_data_id = functools.lru_cache(maxsize=64)(Recipe.data_id)


class Source:
    def __init__(self, recipe: Recipe, seed: int, split: str) -> None:
        self.recipe, self.seed, self.split = recipe, check_seed(seed), check_split(split)
        kind = all_kinds()[recipe.kind]
        self.generator_version = kind.version_of(recipe)
        self.code_digest = kind.code_digest(recipe) if kind.code_digest else ""
        self.columns = (*ID_COLUMNS, *renderer_of(recipe).columns)
        self.data_id = _data_id(recipe, self.seed, split, self.generator_version, self.code_digest)

    @property
    def stream(self) -> Stream:
        from crml.randomness.stream import Stream

        return Stream(self.seed, self.split)

    @property
    def entry_bytes(self) -> int:
        return renderer_of(self.recipe).entry_bytes + 8 + 4 + len(self.data_id)

    def render(self, ids: NDArray[np.int64]) -> Entries:
        entries = renderer_of(self.recipe).render(self.stream, ids)
        values = {"id": ids, "data_id": np.full(len(ids), self.data_id), **entries.arrays}
        return Entries(self.columns, values, entries.offsets)

    def batches(self, start: int, stop: int) -> Iterator[Entries]:
        """Yield the entries with ids from `start` to `stop`, a few megabytes at a time."""
        rows = max(1, BATCH_BYTES // self.entry_bytes)
        for first in range(start, stop, rows):
            yield self.render(np.arange(first, min(first + rows, stop)))
