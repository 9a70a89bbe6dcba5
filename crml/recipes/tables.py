"""The `[emitter.NAME]` tables of a recipe, each with keys of its own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crml.errors import CrmlError, match_name
from crml.recipes.keys import CLASS_NAME, Key, with_values
from crml.recipes.values import Tables

MAX_TABLES = 256
BY_WAVEFORM = "waveform"  # As a table's `class`, it keeps each drawn waveform's name.
_INSTEAD = {"modulation": "waveform", "max_signals": "count"}  # A table's key for each that it replaces.


def table_classes(name: str, values: Mapping[str, Any]) -> tuple[str, ...]:
    label = values.get("class", name)
    return values["waveform"].values if label == BY_WAVEFORM else (label,)


def _classes(tables: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [label for name, values in tables.items() for label in table_classes(name, values)]


@dataclass(frozen=True)
class EmitterTables:
    """The limits of the key `emitter`: tables that take their own keys, and any signal key of the recipe."""

    own_keys: tuple[Key, ...]
    recipe_keys: tuple[Key, ...]

    def __str__(self) -> str:
        return "tables such as [emitter.NAME], with waveform, count, class, family and any signal key"

    @property
    def _keys(self) -> dict[str, Key]:
        return {key.name: key for key in (*self.own_keys, *self.recipe_keys)}

    def _parse_table(self, name: str, given: Any, where: str) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            raise CrmlError(f"emitter.{name}{where} is no table; write its keys under a line such as [emitter.meter]")
        if not re.fullmatch(CLASS_NAME, name):
            raise CrmlError(
                f"[emitter.{name}]{where} needs a name of up to 32 letters, digits, dots, - and _; rename it"
            )
        keys, values, where = self._keys, {}, f" in [emitter.{name}]{where}"
        allowed = [key.name for key in keys.values() if key.scope == "signal" or key in self.own_keys]
        for spelled, value in given.items():
            if str(spelled)[:1].isdigit() and isinstance(value, Mapping):
                raise CrmlError(f'a name with dots needs quotes{where}; write [emitter."{name}.{spelled}"]')
            is_known = str(spelled).strip().casefold() in keys
            key = keys[match_name(spelled, keys if is_known else allowed, "key", where)]
            if key.name == "snr_db":
                raise CrmlError(
                    f"snr_db{where} sets the noise of the whole entry; give inband_snr_db or power_db instead"
                )
            if key.name in _INSTEAD:
                raise CrmlError(f"{key.name}{where} is for recipes without tables; give {_INSTEAD[key.name]} instead")
            if key.scope != "signal" and key not in self.own_keys:
                raise CrmlError(f"{key.name}{where} holds for the whole {key.scope}; move it above the first table")
            if key.name in values:
                raise CrmlError(f"{key.name} is given twice{where}; keep one")
            values[key.name] = key.parse(value, where)
        with_values(keys, {}, values, where)  # It refuses keys that stand for each other.
        return values

    def check_top_level(self, name: str, value: Any, where: str) -> None:
        """Refuse a name that the recipe lacks, if it looks like a table or like one of a table's own keys."""
        if name.strip().casefold() in {key.name for key in self.own_keys}:
            raise CrmlError(f"{name}{where} is a key of an emitter; put it under a line such as [emitter.NAME]")
        if isinstance(value, Mapping) and not self._keys.keys().isdisjoint(value):
            raise CrmlError(f"unknown key {name!r}{where}; for a table of emitters, write [emitter.{name}]")

    def check(self, value: Any, where: str) -> dict[str, dict[str, Any]]:
        """Return the tables in the order given, with checked values."""
        if not isinstance(value, Mapping) or not value:
            raise CrmlError(f"emitter{where} must be {self}, not {value!r:.80}")
        if len({str(name).casefold() for name in value}) < len(value):
            raise CrmlError(f"two emitter tables{where} differ only in letter case; rename one")
        return {str(name): self._parse_table(str(name), table, where) for name, table in value.items()}

    def _merged(self, old: Tables, given: Mapping[str, Mapping[str, Any]], where: str) -> dict[str, dict[str, Any]]:
        tables, waveform = old.as_dict(), self._keys["waveform"]
        for spelled, values in given.items():
            name = next((known for known in tables if known.casefold() == spelled.casefold()), spelled)
            merged = with_values(self._keys, tables.get(name, {}), values, where)
            tables[name] = {key: value for key, value in merged.items() if value is not None}
            tables[name].setdefault("waveform", waveform.parse(name))
        if len(tables) > MAX_TABLES:
            raise CrmlError(f"there are {len(tables)} emitter tables{where}; keep it to {MAX_TABLES}")
        return tables

    def applied(self, old: Mapping[str, Any], changed: Mapping[str, Any], where: str) -> dict[str, Any]:
        """Return a recipe's changed values once its new tables are laid over its old ones, key by key.

        The tables name the recipe's `classes`, in the order given. They replace `modulation` and `max_signals`.
        """
        before = old["emitter"] or Tables()
        tables = self._merged(before, changed["emitter"], where)
        named: dict[str, str] = {}  # Each class as it was first spelled.
        for label in _classes(tables):
            if named.setdefault(label.casefold(), label) != label:
                raise CrmlError(f"the classes {named[label.casefold()]} and {label}{where} differ only in letter case")
        if "classes" in changed:
            classes = [named.get(label.casefold(), label) for label in changed["classes"]]
        else:
            dropped = set(_classes(before.as_dict())) - set(named.values())
            kept = [label for label in old["classes"] if label not in dropped] if old["emitter"] else []
            classes = list(dict.fromkeys([*kept, *named.values()]))
        keys = self._keys
        replaced = {} if old["emitter"] else {name: keys[name].parsed_default for name in _INSTEAD}
        return {**replaced, **changed, "emitter": Tables.of(tables), "classes": tuple(classes)}
