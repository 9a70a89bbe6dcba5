"""What a weights file says about itself."""

import math
from typing import Any, Literal

import msgspec

from crml.kinds.selection import find_preset
from crml.recipes.recipe import Recipe
from crml.recipes.text import toml_value
from crml.storage.manifest import recipe_from_json

FORMAT_VERSION = 1


def _in_brief(value: Any) -> str:
    listed = value.get("values", value) if isinstance(value, dict) else value
    if isinstance(listed, list | tuple) and len(listed) > 5:
        return f"[{toml_value(listed[0])}, ..., {toml_value(listed[-1])}]"
    return toml_value(listed)


class Data(msgspec.Struct, kw_only=True):
    preset: str
    recipe: dict[str, Any]
    data_id: str

    def read_recipe(self) -> Recipe:
        return recipe_from_json(self.preset, self.recipe, " in the weights")

    @property
    def changes(self) -> dict[str, Any]:
        return self.read_recipe().changes_from(find_preset(self.preset).recipe)

    @property
    def recipe_text(self) -> str:
        """One line. A long value is cut to its two ends, and tables to their names. The card has them whole."""
        changes = {name: list(value) if name == "emitter" else value for name, value in self.changes.items()}
        keys = ", ".join(f"{name} = {_in_brief(value)}" for name, value in changes.items())
        return f"{self.preset} with {keys}" if keys else self.preset


class Settings(Data, kw_only=True):
    """What a run was asked to do. A run resumes only under the same settings."""

    model: str
    mixed_with: list[Data] = []  # The other parts of a mixture.
    stored_entries: int | None  # None where the entries were generated on the fly.
    seed: str
    epochs: float | None
    is_imported: bool = False  # The recipe then gives only the entries' form.
    init_sha256: str | None

    @property
    def parts(self) -> list[Data]:
        return [self, *self.mixed_with]

    @property
    def data_name(self) -> str:
        if self.is_imported:
            return f"an import (data id {self.data_id})"
        presets = " and ".join(dict.fromkeys(part.preset for part in self.parts))
        return f"{len(self.parts)} recipes based on {presets}" if self.mixed_with else self.recipe_text


class Check(msgspec.Struct):
    """One validation. `training` holds the means over the batches since the one before."""

    entries: int
    training: dict[str, float]
    validation: dict[str, float]

    @property
    def merit(self) -> tuple[float, float]:
        return self.validation.get("accuracy", 0), -self.validation.get("loss", 0)


class Progress(msgspec.Struct, kw_only=True):
    """One stage's work so far."""

    name: str
    full_entries: int
    entries: int = 0
    examples: int = 0  # What the network saw: for a scene's classifier, signals.
    seconds: float = 0
    step_seconds: float = 0  # All but validation and checkpoints.
    generation_seconds: float = 0
    checks: list[Check] = []
    finished: bool = False

    def __post_init__(self) -> None:
        if self.name == "judge":  # As crml 0.1.0 called the second stage of `sync` and `sync-wide`.
            self.name = "classifier"

    @property
    def best(self) -> Check:
        return max(self.checks, key=lambda check: check.merit)


class Versioned(msgspec.Struct, kw_only=True):
    tool: Literal["crml"] = "crml"
    format_version: int = FORMAT_VERSION


class Provenance(Versioned, kw_only=True):
    settings: Settings
    minutes: float | None
    classes: list[str]
    families: dict[str, str] = {}  # Of the classes whose names do not give them.
    size: int = 0
    devices: list[str] = []
    stages: list[Progress] = []

    @property
    def budget_share(self) -> float:
        """The least share of its full budget that any stage saw."""
        return min(stage.entries / stage.full_entries for stage in self.stages)

    @property
    def time_text(self) -> str:
        seconds = sum(stage.seconds for stage in self.stages)
        return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"

    @property
    def data_text(self) -> str:
        """Such as "fresh entries of crml23; the detector saw 60,000 (10% of its full budget)"."""
        stored, seen = self.settings.stored_entries, []
        for stage in self.stages:
            text = f"the {stage.name} saw {stage.entries:,}"
            if stage.entries < stage.full_entries:
                text += f" ({math.floor(1000 * stage.entries / stage.full_entries) / 10:g}% of its full budget)"
            seen.append(text)
        return f"{f'{stored:,}' if stored else 'fresh'} entries of {self.settings.data_name}; {', '.join(seen)}"

    def __str__(self) -> str:
        tuned = "" if self.settings.init_sha256 is None else ", starting from other weights"
        return f"{self.data_text}; {self.time_text} on {' and '.join(self.devices)}{tuned}"
