"""The entries that a run trains and validates on. Neither ever comes from a test split."""

import functools
import itertools
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries, concatenate
from crml.errors import CrmlError
from crml.kinds import Preset, all_kinds
from crml.kinds.selection import RecipeFile, find_preset, select_recipe
from crml.kinds.source import Source, check_seed, renderer_of
from crml.recipes.recipe import Recipe
from crml.storage.reader import finished_manifest, load
from crml_baselines.model import Model


class Part(NamedTuple):
    preset: Preset  # The one that its recipe started from.
    recipe: Recipe
    data_id: str
    seed: int | None  # An import has none, and its recipe gives only the form of its entries.
    families: dict[str, str]  # Of the classes whose names do not give them.

    @classmethod
    def generated(cls, preset: Preset, recipe: Recipe, seed: int) -> "Part":
        data_id = Source(recipe, seed, "train").data_id
        return cls(preset, recipe, data_id, seed, all_kinds()[recipe.kind].scorer().own_families(recipe))


class Feed:
    """An endless sequence of training entries: stored ones in a new order for each epoch, or fresh ones.

    Fresh ones come in equal shares from each of the parts, which have the same classes and inputs.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        column: str,
        seed: int,
        stored: Entries | None = None,
        held_out: Entries | None = None,
    ) -> None:
        columns = [renderer_of(part.recipe).columns for part in parts] if stored is None else [stored.columns]
        self._shared = set.intersection(*({known.name for known in own} for own in columns))
        if column not in self._shared:
            raise CrmlError(f"the model reads the column {column!r}, which this data lacks; leave keep_iq true")
        self.parts, self._column, self._seed = parts, column, seed
        self.stored, self._held_out = (None if given is None else self._needed(given) for given in (stored, held_out))
        self._order = functools.lru_cache(maxsize=2)(self._shuffle)

    @property
    def recipe(self) -> Recipe:
        return self.parts[0].recipe

    def _needed(self, entries: Entries) -> Entries:
        labels = [column for column in entries.columns if column.name in self._shared and not column.holds_samples]
        columns = [*labels, *(column for column in entries.columns if column.name == self._column)]
        return Entries(columns, entries.arrays, entries.offsets)

    def _shuffle(self, epoch: int) -> NDArray[np.int64]:
        assert self.stored is not None
        return np.random.default_rng([self._seed, epoch]).permutation(len(self.stored))

    def _generate(self, split: str, start: int, stop: int) -> Entries:
        """Each part has ids of its own, as one id has the same noise and symbols in every recipe."""
        sources = (Source(part.recipe, check_seed(part.seed), split) for part in self.parts)
        spans = itertools.pairwise(np.linspace(start, stop, len(self.parts) + 1).astype(int).tolist())
        made = [
            self._needed(batch) for source, span in zip(sources, spans, strict=True) for batch in source.batches(*span)
        ]
        return made[0] if len(made) == 1 else concatenate(made)

    def block(self, start: int, stop: int) -> Entries:
        if self.stored is None:
            return self._generate("train", start, stop)
        epochs, places = np.divmod(np.arange(start, stop), len(self.stored))
        return self.stored[np.concatenate([self._order(int(e))[places[epochs == e]] for e in np.unique(epochs)])]

    def validation(self, count: int) -> Entries:
        """Return the first entries of the stored split `validation` or, without one, generate them."""
        if self._held_out is not None:
            return self._held_out[:count]
        return self._generate("validation", 0, count)


def recipe_files(recipe: RecipeFile | Sequence[RecipeFile] | None) -> list[Any]:
    if recipe is None:
        return []
    return list(recipe) if isinstance(recipe, list | tuple) else [recipe]


def fresh_feed(
    model_type: type[Model],
    seed: int,
    preset: str | None = None,
    recipe: RecipeFile | Sequence[RecipeFile] | None = None,
    keys: Mapping[str, Any] | None = None,
) -> Feed:
    """Without a preset or a recipe, the model's own mixture. `keys` change every part."""
    files = recipe_files(recipe)
    if preset is None and not files:
        chosen = [select_recipe(name, None, own) for name, own in model_type.mixture]
        chosen = [(base, values.with_keys(keys or {})) for base, values in chosen]
    else:
        chosen = [select_recipe(preset, file, keys) for file in files or [None]]
    first = chosen[0][1]
    for _, values in chosen:
        model_type.check_recipe(values)
        shared = {"classes": first["classes"], "n_samples": first["n_samples"]} | model_type.input_form(first)
        if differing := [name for name in shared if name in first.keys and values[name] != first[name]]:
            raise CrmlError(f"the recipes differ in {differing[0]}; give them all the same")
    return Feed([Part.generated(base, values, seed) for base, values in chosen], model_type.input_column, seed)


def _hold_out(entries: Entries, path: Path) -> tuple[Entries, Entries]:
    """An import can generate no validation split, so it gives up the last tenth of its entries that hold signals."""
    order = np.argsort(entries["scene"], kind="stable")
    if len(holding := np.flatnonzero(np.diff(entries.offsets)[order])) < 2:
        raise CrmlError(f"{path} has too few entries with signals to train and to validate on; import more")
    first = holding[len(holding) * 9 // 10]
    logging.getLogger("crml").info(
        "%s has no split 'validation'; its last %d entries stand in.", path, len(order) - first
    )
    return entries.selection(order[:first]), entries.selection(order[first:])


def folder_feed(folder: str | os.PathLike[str], model_type: type[Model], seed: int) -> Feed:
    path = Path(folder).expanduser()
    manifest = finished_manifest(path)
    recipe, preset, own_seed = manifest.public_recipe(), find_preset(manifest.preset), manifest.read_seed()
    model_type.check_recipe(recipe)
    if "train" not in manifest.splits:
        mend = f"generate one, or train on fresh entries with --preset {manifest.preset}"
        mend = "import it again with --splits train=0.8,validation=0.1,test=0.1" if manifest.imported_from else mend
        raise CrmlError(f"{path} has no split 'train', only {', '.join(manifest.splits)}; {mend}")
    data_id = manifest.splits["train"].data_id
    part = Part(preset, recipe, data_id, None if manifest.imported_from else own_seed, manifest.families)
    stored, held_out = load(path, "train"), load(path, "validation") if "validation" in manifest.splits else None
    if held_out is None and manifest.imported_from:
        stored, held_out = _hold_out(stored, path)
    return Feed([part], model_type.input_column, seed, stored, held_out)
