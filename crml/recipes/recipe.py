"""A recipe: a checked value for each key of one dataset kind."""

import functools
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError, match_name
from crml.recipes.keys import Key, with_values
from crml.recipes.tables import EmitterTables
from crml.recipes.values import Choice, plain

if TYPE_CHECKING:
    from crml.randomness.stream import Draws


@dataclass(frozen=True)
class Recipe:
    """`recipe[name]` is a constant for a dataset key, a `Choice` or a `Range` for any other, and None if unset."""

    kind: str
    keys: Mapping[str, Key] = field(repr=False)
    values: Mapping[str, Any]

    @classmethod
    def of_defaults(cls, kind: str, keys: Iterable[Key]) -> "Recipe":
        by_name = {key.name: key for key in keys}
        defaults = {name: key.parsed_default for name, key in by_name.items()}
        return cls(kind, by_name, defaults)

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.kind, *self.values.values()))

    def __getstate__(self) -> dict[str, Any]:
        """Another process hashes text in another way."""
        return {name: value for name, value in vars(self).items() if name != "_hash"}

    def with_keys(self, given: Mapping[str, Any], where: str = "") -> "Recipe":
        """Return a copy with the given keys changed. `where` says where they came from, in an error."""
        if not isinstance(given, Mapping):
            raise CrmlError(f"set must map keys to values, as in {{'snr_db': 10}}, not {given!r}")
        if not given:
            return self
        changed: dict[str, Any] = {}
        for spelled, value in _nested(given, where).items():
            if str(spelled).strip().casefold() not in self.keys:
                for limits in (key.limits for key in self.keys.values() if isinstance(key.limits, EmitterTables)):
                    limits.check_top_level(str(spelled), value, where)
            name = match_name(spelled, self.keys, "key", where)
            if name in changed:
                raise CrmlError(f"{name} is given twice{where}; keep one")
            changed[name] = self.keys[name].parse(value, where)
        for name in list(changed):
            if isinstance(tables := self.keys[name].limits, EmitterTables):
                changed = tables.applied(self.values, changed, where)
        return replace(self, values=with_values(self.keys, self.values, changed, where))

    def plain(self) -> dict[str, Any]:
        """Return the keys that are set, as a recipe file spells them."""
        return {name: plain(value) for name, value in self.values.items() if value is not None}

    def changes_from(self, other: "Recipe") -> dict[str, Any]:
        """Return those of the keys that are set here that `other` does not share."""
        return {name: value for name, value in self.plain().items() if self[name] != other[name]}

    def data_id(self, seed: int, split: str, generator_version: int, code_digest: str = "") -> str:
        """Return the fingerprint of one split's rows. Keys at their defaults are left out, so new keys keep it."""
        changed = self.changes_from(Recipe.of_defaults(self.kind, self.keys.values()))
        parts = [self.kind, changed, seed, split, generator_version]
        if code_digest:
            parts.append(code_digest)
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]

    def draw(self, name: str, draws: "Draws") -> NDArray[np.float64]:
        """Return a numeric key's value for each item of `draws`."""
        value = self[name]
        if value.low == value.high:
            return np.full(len(draws), float(value.low))
        return value.quantile(draws.uniform(name)).astype(np.float64, copy=False)

    def draw_label(self, name: str, draws: "Draws", classes: tuple[str, ...]) -> NDArray[np.int64]:
        """Return a word key's value for each item of `draws`, as its number in `classes`. Unset is all of them."""
        choice = self[name] or Choice(classes)
        return np.array([classes.index(word) for word in choice.values], np.int64)[choice.pick(draws.uniform(name))]


def _nested(given: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Read `emitter.NAME.KEY` as a key of a table. The table's name may have dots of its own.

    >>> _nested({"emitter.meter.count": 2, "emitter": {"meter": {"bursts": 3}}}, "")
    {'emitter': {'meter': {'bursts': 3, 'count': 2}}}
    """
    nested = {name: value for name, value in given.items() if "." not in str(name)}
    for dotted in (name for name in given if "." in str(name)):
        first, *middle, last = dotted.split(".")
        table = nested
        for name in (first, ".".join(middle)) if middle else (first,):
            if not isinstance(inner := table.get(name, {}), Mapping):
                raise CrmlError(f"{name} and {dotted} are both given{where}; keep one")
            table[name] = dict(inner)
            table = table[name]
        if last in table:
            raise CrmlError(f"{dotted} is given twice{where}; keep one")
        table[last] = given[dotted]
    return nested


def sent_classes(recipe: Recipe) -> tuple[str, ...]:
    """Return those of `classes` that `modulation` can draw."""
    return recipe["modulation"].values if recipe["modulation"] else recipe["classes"]


def check_classes(recipe: Recipe) -> None:
    """Refuse `classes` that repeat a name, or that lack one of `modulation`."""
    classes = recipe["classes"]
    if len(set(classes)) < len(classes):
        raise CrmlError(f"classes names a class twice in {', '.join(classes)}; name each once")
    if recipe["modulation"] and (strangers := set(recipe["modulation"].values) - set(classes)):
        match_name(
            min(strangers),
            (*classes, *getattr(recipe.keys["modulation"].limits, "words", ())),
            "value",
            " of modulation",
        )
        raise CrmlError(
            f"modulation {min(strangers)} is not among the classes ({', '.join(classes)}); add it to them, or set "
            "modulation too"
        )
