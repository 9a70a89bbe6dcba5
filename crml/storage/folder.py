"""The rules for writing to a dataset folder, which hold wherever a run is killed.

The card comes first and names every planned shard, so `datasets` refuses the folder until all are there. Old shards
go before the manifest that lists them does. Each file is renamed into place once it is whole and on the disk. A dataset
that replaces another is written by these rules in a hidden folder, and moved in once it is finished.
"""

import contextlib
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from crml.errors import CrmlError
from crml.storage.card import CARD, digest, is_unedited
from crml.storage.manifest import MANIFEST, Manifest, Shard, read_manifest
from crml.storage.shards import UNREADABLE, read_shard
from crml.system.outputs import PARTIAL, STAGING, nearest_existing, write_whole

# `datasets` ignores names that start with a dot.
_LOCK = ".crml-lock"
_IGNORED_FILES = {".DS_Store", ".gitkeep", "lost+found"}
_SPARE_BYTES = 2**20


def current_manifest(folder: Path) -> Manifest | None:
    """Return the manifest, or None for a folder that is free to use. Refuse anybody else's."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise CrmlError(f"{folder} is a file, not a folder; choose another --out")
    if (folder / MANIFEST).exists():
        return read_manifest(folder)
    for path in foreign_files(folder):
        if not (path.name == CARD and path.is_file() and is_unedited(path.read_bytes())):
            raise CrmlError(f"{folder} holds {path.name!r} and is not a crml dataset; choose an empty or a new folder")
    return None


def dataset_files(folder: str | os.PathLike[str] | None) -> list[Path]:
    """Return the files that make up a dataset, to name them as inputs. Other files may be written beside them."""
    if folder is None:
        return []
    path = Path(folder).expanduser()
    return [path / name for name in (MANIFEST, CARD, *(shard.file for shard in read_manifest(path).shards))]


def foreign_files(folder: Path) -> list[Path]:
    """Return a folder's content, less clutter and what a killed writer left."""
    return [
        p
        for p in sorted(folder.iterdir())
        if not (p.name in _IGNORED_FILES or p.name.startswith((_LOCK, PARTIAL, STAGING)))
    ]


def check_keeps_rows(folder: Path, old: Manifest, new: Manifest) -> None:
    """Refuse a plan that would lose rows of the old one."""
    changed = [name for name, value in (old.recipe or {}).items() if value != (new.recipe or {}).get(name)]
    held = [shard for shard in (*old.shards, *old.retired) if old.finished or (folder / shard.file).exists()]
    rows = {shard.split: shard.first_id + shard.entries for shard in sorted(held, key=lambda s: s.first_id + s.entries)}
    shrunk = [name for name, count in rows.items() if name not in new.splits or new.splits[name].entries < count]
    if old.recipe is None or new.recipe is None:
        # An import that stopped at a bad file lacks rows that only the mended source can give.
        if old.fingerprint == new.fingerprint or (old.imported_from and new.imported_from and not old.finished):
            return
        difference = "another dataset"
    elif old.generator_version != new.generator_version and old.kind == new.kind:
        difference = f"data from generator version {old.generator_version}, not {new.generator_version}"
    elif old.kind != new.kind or old.read_recipe() != new.read_recipe():
        difference = "another recipe" + (f" (it differs in {', '.join(changed[:4])})" if changed else "")
    elif old.seed != new.seed:
        difference = f"data from the seed {old.seed}"
    elif any(split.data_id != new.splits.get(name, split).data_id for name, split in old.splits.items()):
        difference = "rows from waveform functions that returned other samples"
    elif old.format != new.format:
        difference = f"{old.format} shards"
    elif shrunk:
        difference = f"more entries ({rows[shrunk[0]]:,} in the split {shrunk[0]!r})"
    else:
        return
    raise CrmlError(f"{folder} already holds {difference}; choose another --out, or pass --overwrite to replace it")


def is_whole(folder: Path, shard: Shard) -> bool:
    """Whether a shard is in place, with its size or, before that is recorded, its number of rows."""
    path = folder / shard.file
    try:
        if shard.xxh3_128:
            return path.stat().st_size == shard.bytes
        return sum(map(len, read_shard(path))) == shard.entries
    except UNREADABLE:
        return False


def has_card(folder: Path, manifest: Manifest) -> bool:
    """Whether the card, edited or not, still starts with this dataset's header."""
    card = (folder / CARD).read_bytes() if (folder / CARD).is_file() else b""
    return card.startswith(b"---") and manifest.fingerprint.encode() in card


def check_capacity(folder: Path, total_bytes: int) -> None:
    if total_bytes > shutil.disk_usage(nearest_existing(folder)).total:
        check_space(folder, total_bytes)


def check_space(folder: Path, needed_bytes: int, freed: Sequence[Shard] = (), *, beside_old: bool = False) -> None:
    files = [*(folder / shard.file for shard in freed), *folder.glob(PARTIAL + "*")]
    free = shutil.disk_usage(nearest_existing(folder)).free + sum(p.stat().st_size for p in files if p.is_file())
    if (needed := needed_bytes * 1.02 + _SPARE_BYTES) > free:
        beside = " beside its old content, which stays until the new is whole," if beside_old else ""
        raise CrmlError(
            f"{folder} needs {size_text(needed)}{beside} but its disk has {size_text(free)} free; "
            "make room, or choose another --out or fewer --entries"
        )


def size_text(count: float) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, which the operating system frees if the process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise CrmlError(f"another process is writing to {folder}; wait for it, or choose another --out") from None
    try:
        _remove_partial_files(folder)
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows deletes no open file, and there filelock removes its own.
            _remove_partial_files(folder)
            (folder / _LOCK).unlink()
        lock.release()


def _remove_partial_files(folder: Path) -> None:
    for path in [*folder.glob(PARTIAL + "*"), *folder.glob(f"{STAGING}/{PARTIAL}*")]:
        path.unlink()


def _keep_edited_card(folder: Path) -> None:
    card = folder / CARD
    if card.is_file() and not is_unedited(edited := card.read_bytes()):
        kept = folder / f"README.edited-{digest(edited)[:8]}.md"
        write_whole(kept, edited)
        logging.getLogger("crml").warning("%s had been edited; that version is kept as %s.", card, kept.name)


def record(folder: Path, manifest: Manifest, new_card: bytes, remove: Sequence[Shard]) -> None:
    """Write the card, remove the shards that are given up, and write the manifest."""
    _keep_edited_card(folder)
    write_whole(folder / CARD, new_card)
    for shard in remove:
        (folder / shard.file).unlink(missing_ok=True)
    write_whole(folder / MANIFEST, manifest.encode())


def move_in(folder: Path, old: Manifest, new: Manifest, staging: Path) -> None:
    """Put the finished dataset in `staging` in the old one's place. It only renames, so a full disk cannot stop it."""
    _keep_edited_card(folder)
    shards = {shard.file for shard in new.shards}
    for name in (*shards, CARD):
        (staging / name).replace(folder / name)
    for name in {shard.file for shard in (*old.shards, *old.retired)} - shards:
        (folder / name).unlink(missing_ok=True)
    (staging / MANIFEST).replace(folder / MANIFEST)
