"""The families of a recipe's classes. A class's name need not tell its family, and may even suggest another."""

from collections.abc import Mapping, Sequence

from crml.recipes.recipe import Recipe
from crml.scenes.setup import Setup
from crml.waveforms.catalog import family_by_name


def own_families(recipe: Recipe) -> dict[str, str]:
    """Return the family of each class whose name does not give it. Only the process that can render it knows them.

    >>> from crml.scenes.presets import CRML23
    >>> own_families(CRML23.with_keys({"emitter": {"meter": {"waveform": "2FSK"}, "QPSK": {}}}))
    {'meter': 'FSK'}
    """
    setup = Setup(recipe)
    families = {
        name: table.given.get("family", waveform.family)
        for table in setup.tables
        for name, waveform in zip(table.classes, setup.waveforms_of(table), strict=True)
    }
    return {name: family for name, family in families.items() if family != family_by_name(name)}


def class_families(classes: Sequence[str], own: Mapping[str, str]) -> list[str]:
    """Return each class's family, given the `own_families` that a manifest or a weights file keeps."""
    return [own.get(name) or family_by_name(name) for name in classes]
