"""From a preset's name, a recipe file and `--set` to one recipe."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from crml.errors import CrmlError, match_name
from crml.kinds import Preset, all_kinds
from crml.recipes.recipe import Recipe
from crml.recipes.text import commented_toml, read_recipe_file

DEFAULT_PRESET = "crml23"
RecipeFile: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]  # A TOML file, or what one would hold.


def find_preset(name: str, where: str = "", what: str = "preset") -> Preset:
    by_name = {preset.name: preset for kind in all_kinds().values() for preset in kind.presets}
    preset = by_name[match_name(name, by_name, what, where)]
    if what == "track" and not preset.track_entries:
        raise CrmlError(f"{preset.name}{where} is a preset but not a track; generate it with --preset, and use --data")
    return preset


def _without_stale_weights(base: Preset, recipe: Recipe) -> Recipe:
    """A preset's `modulation` weighs the preset's classes. Where a recipe drops some, its own are sent equally."""
    weighted = base.recipe.values.get("modulation")
    if weighted and recipe["modulation"] == weighted and not set(weighted.values) <= set(recipe["classes"]):
        return replace(recipe, values={**recipe.values, "modulation": None})
    return recipe


def select_recipe(
    preset: str | None, recipe: RecipeFile | None, keys: Mapping[str, Any] | None
) -> tuple[Preset, Recipe]:
    """Return the preset that the recipe starts from, and the recipe. A file names its own preset, or none."""
    if recipe is None:
        base = find_preset(DEFAULT_PRESET if preset is None else preset)
        return base, _without_stale_weights(base, base.recipe.with_keys(keys or {}))
    if not isinstance(recipe, str | os.PathLike | Mapping):
        raise CrmlError(f"recipe must be a dict or the path of a TOML file, not a {type(recipe).__name__}")
    if preset is not None:
        raise CrmlError(f'give a preset or a recipe, not both; a recipe can start with preset = "{preset}"')
    given, where = (
        (dict(recipe), "") if isinstance(recipe, Mapping) else (read_recipe_file(Path(recipe)), f" in {recipe}")
    )
    named = next((name for name in given if str(name).casefold() == "preset"), "preset")
    base = find_preset(given.pop(named, DEFAULT_PRESET), where)
    return base, _without_stale_weights(base, base.recipe.with_keys(given, where).with_keys(keys or {}))


def presets(name: str | None = None) -> str:
    """Return a list of the presets or, given a name, that preset as a commented recipe file.

    >>> "n_samples = 16384" in presets("wide")
    True
    """
    if name is None:
        listed = [preset for kind in all_kinds().values() for preset in kind.presets]
        return "".join(f"{preset.name:16}{preset.entries:>8,} entries  {preset.summary}\n" for preset in listed)
    preset = find_preset(name)
    return (
        f"# {preset.summary}\n"
        "# An entry or signal key takes a constant, a list to pick from, {values = [...], weights = [...]}, or\n"
        "# {min = a, max = b} with log = true or step = s if wanted. A dataset key is never drawn.\n\n"
        f'# Keys that this file leaves out come from this preset.\npreset = "{preset.name}"\n\n'
        + commented_toml(preset.recipe)
    )
