"""Opening a stored dataset."""

import os
from pathlib import Path
from typing import Any

from crml.dataset.entries import Entries, concatenate
from crml.errors import CrmlError, match_name
from crml.storage.arrow import arrow_schema, columns_of, from_batch
from crml.storage.folder import is_whole
from crml.storage.manifest import Manifest, Shard, read_manifest
from crml.storage.shards import UNREADABLE, checksum, read_shard

_MEND = "delete it if it is there, and the command that wrote it makes it again"


def finished_manifest(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    if not manifest.finished:
        raise CrmlError(f"{folder} is unfinished; run the same command again to resume it")
    return manifest


def choose_split(folder: Path, manifest: Manifest, split: str | None) -> str:
    if split is None:
        return next(iter(manifest.splits))
    return split if split in manifest.splits else match_name(split, manifest.splits, "split", f" in {folder}")


def check_whole(folder: Path, shard: Shard) -> None:
    if not is_whole(folder, shard):
        raise CrmlError(f"{folder / shard.file} is missing or has the wrong size; {_MEND}")


def read_whole_shard(folder: Path, shard: Shard, *, labels_only: bool = False) -> list[Entries]:
    check_whole(folder, shard)
    path = folder / shard.file
    try:
        return list(read_shard(path, labels_only=labels_only))
    except UNREADABLE as error:
        raise CrmlError(f"{path} cannot be read ({error}); {_MEND}") from error


def read_checked_shard(folder: Path, shard: Shard) -> list[Entries]:
    """Read a shard only if it has the manifest's checksum. The file is then in the system's cache."""
    check_whole(folder, shard)
    if checksum(folder / shard.file) != shard.xxh3_128:
        raise CrmlError(f"{folder / shard.file} is damaged: its checksum is wrong; {_MEND}")
    return read_whole_shard(folder, shard)


class StoredEntries(Entries):
    """Entries that travel to another process as their folder's name, and are mapped again there."""

    def __init__(self, folder: Path, split: str | None) -> None:
        manifest = finished_manifest(folder)
        self.folder, self.split = folder.absolute(), choose_split(folder, manifest, split)
        shards = manifest.splits[self.split].shards
        whole = concatenate([part for shard in shards for part in read_whole_shard(folder, shard)], copy_samples=False)
        super().__init__(whole.columns, whole.arrays, whole.offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredEntries, (self.folder, self.split)


class DatasetEntries(Entries):
    """A split of `datasets`, read straight from its Arrow table. It travels to another process as that split does."""

    def __init__(self, dataset: Any) -> None:
        if dataset.format["type"] == "custom" or not len(dataset):
            raise CrmlError(f"this dataset {'has a transform, which load would skip' if len(dataset) else 'is empty'}")
        self.dataset, table = dataset, dataset.with_format("arrow")[:]
        try:
            columns = columns_of(table.schema.with_metadata(dataset.features.arrow_schema.metadata))
            for column, field in zip(columns, table.schema, strict=True):
                if column.dtype != "image" and arrow_schema([column]).field(0).type != field.type:
                    raise ValueError(f"the column {column.name} is {field.type}")
            parts = [from_batch(batch, columns) for batch in table.to_batches() if len(batch)]
        except UNREADABLE as error:
            raise CrmlError(
                f"load reads numbers, texts, arrays of one shape, and lists with an item for each signal ({error}); "
                "remove that column, or give the dataset itself to a DataLoader with collate"
            ) from None
        whole = concatenate(parts, copy_samples=False)
        super().__init__(whole.columns, whole.arrays, whole.offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        return DatasetEntries, (self.dataset,)


def load(source: Any, split: str | None = None) -> Entries:
    """Open one split, by default the first, of a folder or of what `datasets.load_dataset` returned.

    Arrow samples are memory-mapped. Labels, and a folder's Parquet, are read in.

    >>> import crml, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     made = crml.generate(entries=10, splits="test", out=f"{folder}/data", progress=False)
    ...     test = crml.load(made, "test")
    ...     print(test["iq"].shape, test["id"][:3])
    (10, 2, 1200) [0 1 2]
    """
    if isinstance(source, str | os.PathLike):
        return StoredEntries(Path(source).expanduser(), split)
    if isinstance(source, dict) and source:
        source = source[next(iter(source)) if split is None else match_name(split, map(str, source), "split")]
    elif split is not None:
        raise CrmlError(f"this dataset is one split already; leave out {split!r}")
    if not hasattr(source, "data") or not hasattr(source, "with_format"):
        raise CrmlError(f"load takes a folder, or a dataset that is not streamed, and not a {type(source).__name__}")
    return DatasetEntries(source)
