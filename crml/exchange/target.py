"""The folder of an export that is not a crml dataset. A note in it says which of its files crml wrote."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

import msgspec

from crml.dataset.columns import Column
from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.storage.folder import check_space, foreign_files, sole_writer
from crml.storage.manifest import Manifest
from crml.storage.reader import read_checked_shard
from crml.system.outputs import discard_staging, replace_content, write_whole
from crml.system.workers import in_parallel, progress_bar

NOTE = "crml-export.json"
Result = TypeVar("Result")


class Note(msgspec.Struct):
    tool: Literal["crml"]
    format: str
    splits: dict[Annotated[str, msgspec.Meta(pattern=r"^\w+(\.\w+)*$")], int]  # Never a path: these get deleted.
    data_ids: list[str]
    finished: bool = False


@dataclass(frozen=True)
class Job:
    folder: Path
    manifest: Manifest
    splits: dict[str, int]
    columns: tuple[Column, ...]
    out: Path
    image_size: int | None
    jobs: int
    progress: bool

    def each_batch(
        self, split: str, function: Callable[[Entries], Result], *, in_order: bool = False
    ) -> Iterator[Result]:
        """Yield `function` of each batch, in order. Without `in_order`, the calls themselves run on all cores."""
        shards = self.manifest.splits[split].shards

        def of_shard(number: int) -> list[Result]:
            return [function(batch) for batch in read_checked_shard(self.folder, shards[number])]

        with (
            in_parallel(of_shard, zip(range(len(shards))), 1 if in_order else self.jobs) as results,
            progress_bar(self.splits[split], 0, shown=self.progress) as bar,
        ):
            for shard, own in zip(shards, results, strict=True):
                yield from own
                bar.update(shard.entries)


class Writer(NamedTuple):
    files: Callable[[Mapping[str, int]], Iterator[str]]  # For splits of these sizes.
    entry_bytes: Callable[[Job], int]  # Raises CrmlError for columns that the format cannot hold.
    write: Callable[[Job], None]


def _earlier_note(out: Path) -> Note | None:
    if (out / NOTE).is_file():
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode((out / NOTE).read_bytes(), type=Note)
    if out.exists() and (others := foreign_files(out)):
        raise CrmlError(f"{out} holds {others[0].name!r} and is not such an export; choose an empty or a new folder")
    return None


def _remove(out: Path, names: Iterator[str]) -> None:
    folders: set[Path] = set()
    for name in names:
        (out / name).unlink(missing_ok=True)
        folders.update(Path(name).parents[:-1])
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):  # It holds somebody else's files.
            (out / folder).rmdir()


def _check_names_are_free(out: Path, new: Iterable[str], ours: set[str]) -> None:
    names = [name for name in new if name not in ours]
    folders = {out / parent for name in names for parent in Path(name).parents[:-1]}
    taken = [folder for folder in folders if os.path.lexists(folder) and not folder.is_dir()]
    if taken := taken or [out / name for name in names if os.path.lexists(out / name)]:
        raise CrmlError(f"{taken[0]} is not crml's, and the export would replace it; move it away")


def _move(names: Iterable[str], source: Path, out: Path) -> None:
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, out / name)  # A subfolder may be a link to another disk.


def _write_note(out: Path, note: Note, *, finished: bool) -> None:
    write_whole(out / NOTE, msgspec.json.encode(msgspec.structs.replace(note, finished=finished)))


def write_export(job: Job, format: str, writer_of: Callable[[str], Writer], *, overwrite: bool) -> None:
    writer, out, old = writer_of(format), job.out, _earlier_note(job.out)
    note = Note("crml", format, job.splits, [job.manifest.splits[name].data_id for name in job.splits])
    needed_bytes = writer.entry_bytes(job) * sum(job.splits.values())
    if old and old != note and not overwrite:
        raise CrmlError(f"{out} already holds an export; choose another --out, or pass --overwrite to replace it")
    if old and (old.format, old.splits) != (format, job.splits):
        _check_names_are_free(out, writer.files(job.splits), set(writer_of(old.format).files(old.splits)))
    if not old or old.finished:
        check_space(out, needed_bytes, beside_old=old is not None)

    def fill(put_files: Callable[[], None]) -> None:
        if old:
            _write_note(out, old, finished=False)
            _remove(out, writer_of(old.format).files(old.splits))
        _write_note(out, note, finished=False)
        put_files()
        _write_note(out, note, finished=True)

    with sole_writer(out):
        if old and old.finished:
            replace_content(
                out,
                write=lambda staging: writer.write(replace(job, out=staging)),
                move_in=lambda staging: fill(lambda: _move(writer.files(job.splits), staging, out)),
            )
        else:
            discard_staging(out)
            fill(lambda: writer.write(job))
