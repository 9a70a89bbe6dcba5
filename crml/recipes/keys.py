"""Recipe keys: each declares its scope and its limits, and checks the values that users give it."""

import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from crml.errors import CrmlError, match_name
from crml.recipes.values import Choice, Constellations, Distribution, Range

MAX_LIST = 4096
CLASS_NAME = r"[^\W_][\w.-]{0,31}"


class Limits(Protocol):
    def check(self, value: Any, name: str, /) -> Any:
        """Return the value as a recipe holds it, or raise `CrmlError`."""


@dataclass(frozen=True)
class Number:
    low: float
    high: float
    whole: bool = False
    or_inf: bool = False

    def __str__(self) -> str:
        kind = "a whole number" if self.whole else "a number"
        return f"{kind} from {self.low:.9g} to {self.high:.9g}" + (", or inf" if self.or_inf else "")

    def check(self, value: Any, name: str) -> float:
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            if self.or_inf and value == math.inf:
                return math.inf
            if self.low <= value <= self.high and not (self.whole and value % 1):  # type: ignore[operator]
                return int(float(value)) if self.whole else float(value) + 0.0  # Adding 0 turns -0.0 into 0.0.
        raise CrmlError(f"{name} must be {self}, not {value!r}")


@dataclass(frozen=True)
class Word:
    words: tuple[str, ...]

    def __str__(self) -> str:
        return "one of " + ", ".join(self.words)

    def check(self, value: Any, name: str) -> str:
        return match_name(value, self.words, "value", f" of {name}")


@dataclass(frozen=True)
class Name:
    """A word from an open set, which the renderer looks up."""

    description: str

    def __str__(self) -> str:
        return self.description

    def check(self, value: Any, name: str) -> str:
        if not isinstance(value, str) or not re.fullmatch(r"(?a)[\w.-]{1,64}", value):
            raise CrmlError(f"{name} must be {self}, not {value!r}")
        return value.lower()


@dataclass(frozen=True)
class ClassName:
    """A built-in class in any letter case, or a name that the renderer looks up among the user's own."""

    words: tuple[str, ...]

    def __str__(self) -> str:
        return "a class of your own, or one of " + ", ".join(self.words)

    def check(self, value: Any, name: str) -> str:
        is_known = str(value).strip().casefold() in {word.casefold() for word in self.words}
        if not is_known and isinstance(value, str) and re.fullmatch(CLASS_NAME, value):
            return value
        return match_name(value, self.words, "value", f" of {name}")


@dataclass(frozen=True)
class Label:
    """Any name for a class, kept as it is spelled."""

    def __str__(self) -> str:
        return "a name of up to 32 letters, digits, dots, - and _"

    def check(self, value: Any, name: str) -> str:
        if not isinstance(value, str) or not re.fullmatch(CLASS_NAME, value):
            raise CrmlError(f"{name} must be {self}, not {value!r}")
        return value


@dataclass(frozen=True)
class Points:
    built_in: ClassName

    def __str__(self) -> str:
        return "a table of names, each with 2 to 4,096 points [I, Q]"

    def check(self, value: Any, name: str) -> Constellations:
        if not isinstance(value, Mapping):
            raise CrmlError(f"{name} must be {self}, not {value!r:.80}")
        items, part = [], Number(-1e9, 1e9)
        for own, given in value.items():
            if self.built_in.check(own, name) in self.built_in.words:
                raise CrmlError(f"{own} in {name} is one of crml's own classes; choose another name")
            pairs = [(p.real, p.imag) if isinstance(p, complex) else p for p in _listed(given, f"{own} in {name}")]
            if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
                raise CrmlError(f"each point of {own} in {name} must be a pair [I, Q]")
            points = tuple((part.check(i, f"each I of {own}"), part.check(q, f"each Q of {own}")) for i, q in pairs)
            if np.var(np.array(points), axis=0).sum() <= 0.05 * np.mean(np.square(points)) * 2:
                raise CrmlError(f"the points of {own} in {name} are nearly all alike, which is a tone; spread them")
            items.append((own, points))
        return Constellations(tuple(items))


@dataclass(frozen=True)
class Flag:
    def __str__(self) -> str:
        return "true or false"

    def check(self, value: Any, name: str) -> bool:
        if not isinstance(value, bool):
            raise CrmlError(f"{name} must be {self}, not {value!r}")
        return value


@dataclass(frozen=True)
class Key:
    """One recipe key. A key whose default is None is unset until it is given."""

    name: str
    scope: Literal["dataset", "entry", "signal", "tables"]
    default: Any
    limits: Limits
    meaning: str
    is_list: bool = False  # A dataset key whose one value is a list.
    instead_of: str | None = None  # Giving that key, or any that stands for it, unsets the rest.

    @property
    def parsed_default(self) -> Any:
        return None if self.default is None else self.parse(self.default)

    def parse(self, value: Any, where: str = "") -> Any:
        """Return a checked constant or tuple for a dataset key, and a distribution for any other."""
        name = self.name + where
        if isinstance(value, np.generic):
            value = value.item()
        if self.scope == "tables":
            return self.limits.check(value, where)
        if isinstance(self.limits, Points):
            return self.limits.check(value, name)
        if self.scope != "dataset":
            return self._parse_table(value, name) if isinstance(value, Mapping) else Choice(self._items(value, name))
        if isinstance(value, Mapping) or (len(items := self._items(value, name)) > 1 and not self.is_list):
            mend = "a plain list" if self.is_list else "one value"
            raise CrmlError(f"{name} holds for the whole dataset and is never drawn; give {mend}, not {value!r}")
        return items if self.is_list else items[0]

    def _items(self, value: Any, name: str) -> tuple[Any, ...]:
        return tuple(self.limits.check(item, name) for item in _listed(value, name))

    def _parse_table(self, given: Mapping[str, Any], name: str) -> Distribution:
        fields = ("values", "weights", "min", "max", "log", "step")
        table = {match_name(field, fields, "field", f" of {name}"): item for field, item in given.items()}
        if "values" in table and table.keys() <= {"values", "weights"}:
            return self._parse_weighted(table, name)
        if {"min", "max"} <= table.keys() <= set(fields[2:]):
            return self._parse_range(table, name)
        raise CrmlError(f"{name} needs either values and weights, or min and max, not {dict(given)!r}")

    def _parse_weighted(self, table: dict[str, Any], name: str) -> Choice:
        values = self._items(table["values"], name)
        given = _listed(table.get("weights", [1] * len(values)), f"the weights of {name}")
        weights = [Number(0, 1e12).check(weight, f"each weight of {name}") for weight in given]
        if len(weights) != len(values) or not any(weights):
            raise CrmlError(f"{name} needs a weight for each of its {len(values)} values, not all 0; it has {given}")
        values, shares = zip(*(pair for pair in zip(values, weights, strict=True) if pair[1]), strict=True)
        return Choice(values, shares if len(set(shares)) > 1 else None)

    def _parse_range(self, table: dict[str, Any], name: str) -> Distribution:
        if not isinstance(self.limits, Number):
            raise CrmlError(f"{name} takes no range; give a list, each item {self.limits}")
        finite = Number(self.limits.low, self.limits.high, self.limits.whole)
        low, high = (finite.check(table[end], f"the {end} of {name}") for end in ("min", "max"))
        log = Flag().check(table.get("log", False), f"the log of {name}")
        step = table.get("step", 1 if finite.whole else None)
        if step is not None:
            step = Number(1 if finite.whole else 1e-12, 1e12, finite.whole).check(step, f"the step of {name}")
        if low > high:
            raise CrmlError(f"the min of {name}, {low:g}, is above its max, {high:g}; swap them")
        if log and (low < 1e-12 or step is not None):
            raise CrmlError(f"log = true needs real numbers above 0 and no step, but {name} is {table!r}")
        return Choice((low,)) if low == high else Range(low, high, log, step)


def with_values(
    keys: Mapping[str, Key], values: Mapping[str, Any], changed: Mapping[str, Any], where: str = ""
) -> dict[str, Any]:
    """Lay checked values over others. Giving one of the keys that stand for each other unsets the rest."""
    unset: dict[str, None] = {}
    for first in {key.instead_of for key in keys.values()} - {None}:
        rivals = [key.name for key in keys.values() if first in (key.name, key.instead_of)]
        if len(both := [name for name in reversed(rivals) if name in changed]) > 1:
            raise CrmlError(f"{both[0]} and {both[1]} are both given{where}; keep one")
        unset |= dict.fromkeys(rivals if both else ())
    return {**values, **unset, **changed}


def _listed(value: Any, name: str) -> list[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    items = value if isinstance(value, list | tuple | range) else [value]
    if not items or items[MAX_LIST:]:
        raise CrmlError(f"a list for {name} must have from 1 to {MAX_LIST:,} items")
    return list(items)
