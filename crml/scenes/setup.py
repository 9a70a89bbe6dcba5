"""A scene recipe, read once: its tables of emitters, and what follows from them. It renders nothing, and is quick."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.channel.impairment_keys import TRANSMITTER_KEYS, keys_in_use
from crml.errors import CrmlError, match_name
from crml.recipes.keys import Key, with_values
from crml.recipes.recipe import Recipe, sent_classes
from crml.recipes.tables import BY_WAVEFORM, table_classes
from crml.recipes.values import Choice, Constellations, Distribution
from crml.scenes.keys import CRML23_CLASSES
from crml.waveforms.catalog import ADDED, BUILT_IN, WAVEFORM_KEYS
from crml.waveforms.families.constellations import NRZ_BT, ROLLOFF, constellation, unit_power
from crml.waveforms.waveform import MIN_BOX_BINS, Waveform

DEFAULT_EMITTERS = 16  # What max_signals = inf stands for, where signals are not packed into the band.


@dataclass(frozen=True)
class EmitterTable:
    """One kind of emitter. A recipe without tables has one, with no name, made of its own keys."""

    name: str
    recipe: Recipe  # With the table's keys over the recipe's, and its `waveform` as `modulation`.
    given: Mapping[str, Any]  # The table's own.
    count: Distribution

    @property
    def waveforms(self) -> tuple[str, ...]:
        return self.recipe["modulation"].values

    @property
    def classes(self) -> tuple[str, ...]:
        """The class of each of `waveforms`."""
        labels = table_classes(self.name, self.given) if self.name else self.waveforms
        return labels if len(labels) == len(self.waveforms) else labels * len(self.waveforms)

    def counts_at(self, uniforms: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the number of emitters that each uniform draw asks for."""
        counts = self.count.quantile(uniforms)
        return np.where(np.isinf(counts), DEFAULT_EMITTERS, counts).astype(np.int64)

    def refuse(self, message: str) -> CrmlError:
        return CrmlError(f"[emitter.{self.name}]: {message}" if self.name else message)


def _tables(recipe: Recipe) -> list[EmitterTable]:
    if not recipe["emitter"]:
        sent = recipe["modulation"] or Choice(sent_classes(recipe))
        own = replace(recipe, values={**recipe.values, "modulation": sent})
        return [EmitterTable("", own, {"class": BY_WAVEFORM}, recipe["max_signals"])]
    tables = []
    for name, given in recipe["emitter"].as_dict().items():
        keys = {key: value for key, value in given.items() if key in recipe.keys} | {"modulation": given["waveform"]}
        own = replace(recipe, values=with_values(recipe.keys, recipe.values, keys))
        tables.append(EmitterTable(name, own, given, given.get("count", Choice((1,)))))
    return tables


class Setup:
    """
    >>> from crml.scenes.presets import CRML23
    >>> setup = Setup(CRML23.with_keys({"emitter": {"meter": {"waveform": "2FSK", "duration_s": 1e-3}}}))
    >>> setup.placement, setup.has_bursts, setup.tables[0].classes
    ('apart', True, ('meter',))
    """

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.tables, self.has_tables = recipe, _tables(recipe), bool(recipe["emitter"])
        self.sent_waveforms = tuple(dict.fromkeys(name for table in self.tables for name in table.waveforms))
        # Without tables a signal's class is its waveform, so the two are numbered alike.
        self.waveform_names = self.sent_waveforms if self.has_tables else recipe["classes"]

    def _any_has(self, key: str) -> bool:
        return any(table.recipe[key] is not None for table in self.tables)

    def lowest(self, key: str) -> float:
        return min(table.recipe[key].low for table in self.tables)

    def highest(self, key: str) -> float:
        return max(table.recipe[key].high for table in self.tables)

    @functools.cached_property
    def own_constellations(self) -> dict[str, Waveform]:
        listed = (self.recipe["constellations"] or Constellations()).items
        return {name: constellation(name, "other", unit_power(np.array(points) @ [1, 1j])) for name, points in listed}

    @property
    def users_functions(self) -> list[str]:
        return [name for name in self.sent_waveforms if name not in BUILT_IN and name not in self.own_constellations]

    @functools.cached_property
    def waveforms(self) -> list[Waveform]:
        """Those of `waveform_names`. A user's function is known only to the process that defines it."""
        known = ADDED | self.own_constellations | BUILT_IN
        for name in (name for name in self.waveform_names if name not in known):
            table = next((table for table in self.tables if name in table.waveforms), self.tables[0])
            if name == table.name:
                mend = 'give one, such as waveform = "QPSK"'
                if others := [other.name for other in self.tables if other is not table]:
                    mend += f", or name one of the tables {', '.join(others)}"
                raise table.refuse(f"it has no waveform, and {name} is not the name of one; {mend}")
            spelled = match_name(
                name, known, "value", f" of waveform in [emitter.{table.name}]" if table.name else " of classes"
            )
            raise table.refuse(f"the class {name} is spelled {spelled} where it is defined; spell it so")
        return [known[name] for name in self.waveform_names]

    def waveforms_of(self, table: EmitterTable) -> list[Waveform]:
        return [self.waveforms[self.waveform_names.index(name)] for name in table.waveforms]

    @property
    def channels(self) -> set[str]:
        return {name for table in self.tables for name in table.recipe["channel"].values}

    @functools.cached_property
    def has_packets(self) -> bool:
        found = (BUILT_IN.get(name) or ADDED.get(name) for name in self.sent_waveforms)
        return any(waveform and waveform.is_packet for waveform in found)

    @property
    def has_bursts(self) -> bool:
        return self.lowest("duration_s") < math.inf or self.has_packets

    @property
    def has_families(self) -> bool:
        return self.has_tables or not set(self.recipe["classes"]) <= set(CRML23_CLASSES)

    @functools.cached_property
    def has_emitter_columns(self) -> bool:
        """Whether the rows must say which signals share an emitter, and how much of each is inside its entry."""
        may_be_cut = self.recipe["edge_fraction"] > 0 or self.placement == "free" or self.has_packets
        return self.has_tables or may_be_cut or self.highest("bursts") > 1

    @functools.cached_property
    def placement(self) -> str:
        if self.recipe["placement"]:
            return self.recipe["placement"]
        has_places = self._any_has("center_hz") or self._any_has("hop_hz") or self.recipe["overlap_fraction"]
        return "apart" if self.has_tables or self.has_bursts or has_places else "packed"

    @property
    def may_crowd(self) -> bool:
        """Whether emitters could be left with no room."""
        return self.placement == "apart" and sum(table.count.high for table in self.tables) > 1

    @functools.cached_property
    def transmitter_keys(self) -> tuple[Key, ...]:
        used = {key.name for table in self.tables for key in keys_in_use(table.recipe, TRANSMITTER_KEYS)}
        return tuple(key for key in TRANSMITTER_KEYS if key.name in used)

    @functools.cached_property
    def waveform_keys(self) -> tuple[Key, ...]:
        """Those that the recipe's waveforms draw. Each is a column."""
        used = {key.name for name in self.waveform_names if name in BUILT_IN for key in BUILT_IN[name].keys}
        used = (used | {ROLLOFF.name, NRZ_BT.name}) - (set() if self.highest(NRZ_BT.name) else {NRZ_BT.name})
        return tuple(key for key in WAVEFORM_KEYS if key.name in used)

    @property
    def min_box_bins(self) -> int:
        """The least width of a box, in FFT bins of its length. The paper's signals are as narrow as a recipe asks."""
        return 0 if self.has_papers_signals else MIN_BOX_BINS

    @functools.cached_property
    def has_papers_signals(self) -> bool:
        """Whether it sends only CRML23's five classes, as that paper does: steady, packed, and set by their rate."""
        recipe = self.recipe
        has_other_keys = (
            recipe["bandwidth_hz"] or recipe["class_limits"] or recipe["nrz_bt"].high or self.transmitter_keys
        )
        return self.placement == "packed" and not (self.has_families or has_other_keys)
