"""`manifest.json`: what a folder holds, or will hold once it is finished."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from crml.errors import CrmlError
from crml.kinds import all_kinds
from crml.kinds.selection import find_preset
from crml.recipes.recipe import Recipe

MANIFEST = "manifest.json"
FORMAT_VERSION = 1
FORMATS = ("arrow", "parquet")
SHARD_NAME = r"^[\w.]+-[0-9a-f]{12}-\d+-\d+\.(arrow|parquet)$"
_BLIND = "this is a blind export, which has no labels; use the folder that it was exported from"


class Shard(msgspec.Struct):
    file: Annotated[str, msgspec.Meta(pattern=SHARD_NAME)]  # Never a path: these names get deleted.
    first_id: int
    entries: int
    bytes: int = 0
    xxh3_128: str = ""

    @property
    def split(self) -> str:
        return self.file.partition("-")[0]


class Split(msgspec.Struct, omit_defaults=True):
    data_id: str
    entries: int
    shards: list[Shard]
    code_digest: str = ""  # Of the user's waveform functions, which `data_id` covers.


class _Version(msgspec.Struct):
    tool: Literal["crml"]
    format_version: int


class Manifest(_Version):
    kind: str
    generator_version: int
    preset: str  # The one that the recipe started from, or that an import is most like.
    recipe: dict[str, Any] | None  # An import has none. A blind export has neither recipe nor seed.
    seed: Annotated[str, msgspec.Meta(pattern=r"^\d{1,39}$")] | None  # Text: many JSON readers round large integers.
    seed_is_random: bool
    format: Literal["arrow", "parquet"]
    finished: bool
    splits: Annotated[dict[str, Split], msgspec.Meta(min_length=1)]
    retired: list[Shard] = []  # While the dataset grows: the short last shards, which stay until it has.
    dataset_keys: dict[str, Any] = {}  # Without a recipe, these give the inputs' form and the classes.
    imported_from: str | None = None  # An import's seed is a digest of its source, and only keys its blind exports.
    families: dict[str, str] = {}  # Of the classes whose names do not give them.
    rewrites: int = 0  # How often finished shards were made again. `datasets` may have cached damaged ones.

    @property
    def shards(self) -> list[Shard]:
        return [shard for split in self.splits.values() for shard in split.shards]

    @property
    def entries(self) -> int:
        return sum(split.entries for split in self.splits.values())

    @property
    def fingerprint(self) -> str:
        """A digest of the content, for which the shards' names stand."""
        return hashlib.sha256(" ".join(shard.file for shard in self.shards).encode()).hexdigest()[:16]

    def check_has_labels(self) -> None:
        self.read_seed()

    def read_seed(self) -> int:
        if self.seed is None:
            raise CrmlError(_BLIND)
        return int(self.seed)

    def read_recipe(self) -> Recipe:
        assert self.recipe is not None
        if self.kind not in all_kinds():
            raise CrmlError(f"this crml does not know the dataset kind {self.kind!r}; upgrade it")
        return recipe_from_json(self.preset, self.recipe, f" in {MANIFEST}")

    def public_recipe(self) -> Recipe:
        """Return the recipe or, without one, its preset's with the keys that are never drawn."""
        if self.recipe is not None:
            return self.read_recipe()
        return find_preset(self.preset).recipe.with_keys(self.dataset_keys, f" in {MANIFEST}")

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def json_recipe(recipe: Recipe) -> dict[str, Any]:
    """Return a recipe for the manifest. JSON has no infinity, so that is spelled "inf"."""
    return _replace_nested(recipe.plain(), float("inf"), "inf")


def recipe_from_json(preset: str, values: dict[str, Any], where: str) -> Recipe:
    base = find_preset(preset, where).recipe
    return Recipe.of_defaults(base.kind, base.keys.values()).with_keys(
        _replace_nested(values, "inf", float("inf")), where
    )


def _replace_nested(value: Any, old: Any, new: Any) -> Any:
    """A class may be called "inf", so those are left as they are."""
    if isinstance(value, dict):
        names = {name for name in ("class", "classes") if not isinstance(value.get(name), dict)}
        return {name: _replace_nested(item, old, old if name in names else new) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_nested(item, old, new) for item in value]
    return new if value == old else value


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        cause = "it is a file; name its folder" if folder.is_file() else cause
        raise CrmlError(f"{folder} is not a crml dataset: {cause}")
    content = path.read_bytes()
    try:
        if (version := msgspec.json.decode(content, type=_Version).format_version) > FORMAT_VERSION:
            raise CrmlError(f"{folder} has format version {version}, newer than this crml reads; upgrade crml")
        return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CrmlError(f"{path} is damaged, or is not crml's ({error}); restore it, or use another folder") from None
