"""Bringing a folder from whatever state it is in to a planned one."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from crml.dataset.columns import Column
from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.storage import folder as rules
from crml.storage.card import render_card
from crml.storage.manifest import MANIFEST, Manifest, Shard, read_manifest
from crml.storage.shards import checksum, write_shard
from crml.system.outputs import STAGING, commit, discard_staging, partial_path, replace_content
from crml.system.workers import in_parallel, progress_bar

StagedShard: TypeAlias = tuple[Shard, Path]  # With its size and checksum, and the file that it waits in.
StagedShards: TypeAlias = AbstractContextManager[Iterator[StagedShard]]
ShardExecutor: TypeAlias = Callable[[Path, Manifest, Sequence[Shard]], StagedShards]  # Threads, or a cluster.


class Content(NamedTuple):
    columns: Sequence[Column]
    batches: Callable[[str, int, int], Iterator[Entries]]  # A split's rows, from one position up to another.
    card_body: Callable[[Manifest, Sequence[Column]], str]


@dataclass(frozen=True)
class Written:
    """A finished dataset. It can stand wherever a path can."""

    folder: Path
    splits: dict[str, int]
    seed: int | None
    bytes: int
    written: int  # How many of the entries this call wrote.

    def __str__(self) -> str:
        sizes = ", ".join(f"{name} {size:,}" for name, size in self.splits.items())
        return f"{self.folder} holds {sizes} ({rules.size_text(self.bytes)})"

    def __fspath__(self) -> str:
        return str(self.folder)


class _Work(NamedTuple):
    plan: Manifest
    missing: list[Shard]
    obsolete: list[Shard]

    @property
    def bytes(self) -> int:
        return sum(shard.bytes for shard in self.missing)


def write_folder(
    folder: Path,
    old: Manifest | None,
    plan: Manifest,
    content: Content,
    *,
    overwrite: bool,
    jobs: int,
    progress: bool,
    executor: ShardExecutor | None = None,
) -> Written:
    def execute_plan(work: _Work, within: Path) -> None:
        _execute_plan(within, work, content, executor or functools.partial(_on_threads, content, jobs), progress)

    if old and not overwrite:
        rules.check_keeps_rows(folder, old, plan)
    if old and overwrite and _would_lose_shards(folder, old, plan):
        work = _replace(folder, old, plan, execute_plan)
    else:
        work = _find_work(folder, old, plan)  # Every refusal comes before the lock, which is the first change on disk.
        if work.missing:
            rules.check_space(folder, work.bytes, work.obsolete)
        is_finished = old and old.finished and rules.has_card(folder, plan)
        if work.missing or work.obsolete or plan.retired or not is_finished:
            with _locked(folder, old):
                discard_staging(folder)
                execute_plan(work, folder)
    return Written(
        folder,
        splits={name: split.entries for name, split in plan.splits.items()},
        seed=None if plan.seed is None else int(plan.seed),
        bytes=sum(shard.bytes for shard in plan.shards),
        written=sum(shard.entries for shard in work.missing),
    )


@contextlib.contextmanager
def _locked(folder: Path, old: Manifest | None) -> Iterator[None]:
    with rules.sole_writer(folder):
        if rules.current_manifest(folder) != old:
            raise CrmlError(f"another process has just changed {folder}; run the command again")
        yield


def _would_lose_shards(folder: Path, old: Manifest, plan: Manifest) -> bool:
    """With `overwrite`, a finished dataset is made afresh, and an unfinished one keeps the shards that are planned."""
    reused = set() if old.finished else {shard.file for shard in plan.shards}
    return any(shard.file not in reused and (folder / shard.file).exists() for shard in (*old.shards, *old.retired))


def _replace(folder: Path, old: Manifest, plan: Manifest, execute_plan: Callable[[_Work, Path], None]) -> _Work:
    """Write the plan beside the old dataset, which loads as before until the new one is finished."""
    staging, resumable = folder / STAGING, plan.recipe is not None and not plan.seed_is_random
    with _locked(folder, old):
        begun = read_manifest(staging) if resumable and (staging / MANIFEST).exists() else None
        if begun is None or begun.fingerprint != plan.fingerprint:
            begun = None
            discard_staging(folder)
        work = _find_work(staging, begun, plan)
        plan.rewrites = _count_rewrites(old, plan, old.shards)
        rules.check_space(folder, work.bytes, beside_old=True)
        move_in = functools.partial(rules.move_in, folder, old, plan)
        replace_content(folder, functools.partial(execute_plan, work), move_in, resumable=resumable)
    return work


def _count_rewrites(old: Manifest, plan: Manifest, obsolete: Sequence[Shard]) -> int:
    planned = {shard.file for shard in plan.shards}
    rewrites_a_shard = any(shard.xxh3_128 and shard.file in planned for shard in obsolete)
    return old.rewrites + 1 if rewrites_a_shard else old.rewrites


def _find_work(folder: Path, old: Manifest | None, plan: Manifest) -> _Work:
    """Compare the plan with the folder, and copy into it what is known of the shards that stay."""
    before = [*old.shards, *old.retired] if old else []
    planned = {shard.file for shard in plan.shards}
    kept = {s.file: s for s in before if s.file in planned and rules.is_whole(folder, s)}
    for split in plan.splits.values():
        split.shards = [kept.get(shard.file, shard) for shard in split.shards]
    missing = [shard for shard in plan.shards if shard.file not in kept]
    plan.retired = [s for s in before if s.file not in planned and (folder / s.file).exists()]
    obsolete = [shard for shard in before if shard.file not in kept and shard not in plan.retired]
    if old:
        plan.rewrites = _count_rewrites(old, plan, obsolete)
    return _Work(plan, missing, obsolete)


def _execute_plan(folder: Path, work: _Work, content: Content, executor: ShardExecutor, progress: bool) -> None:
    plan = work.plan

    def record(remove: list[Shard]) -> None:
        rules.record(folder, plan, render_card(plan, content.card_body(plan, content.columns)), remove)

    record(work.obsolete)
    _write_shards(folder, work, executor, progress)
    for shard in plan.shards:
        if not shard.xxh3_128:
            _set_size_and_checksum(shard, folder / shard.file)
    retired, plan.retired, plan.finished = plan.retired, [], True
    record(retired)


def _set_size_and_checksum(shard: Shard, path: Path) -> None:
    shard.bytes, shard.xxh3_128 = path.stat().st_size, checksum(path)


def stage_shard(
    folder: Path,
    format: str,
    columns: Sequence[Column],
    shard: Shard,
    batches: Iterator[Entries],
    is_wanted: Callable[[], bool],
) -> StagedShard:
    """A worker's task: write a shard under a passing name. It stops short once it is no longer wanted."""
    partial = partial_path(folder)
    write_shard(partial, format, columns, itertools.takewhile(lambda _: is_wanted(), batches))
    _set_size_and_checksum(shard, partial)
    return shard, partial


def _on_threads(content: Content, jobs: int, folder: Path, plan: Manifest, shards: Sequence[Shard]) -> StagedShards:
    stopped = threading.Event()

    def write(shard: Shard) -> StagedShard:
        batches = content.batches(shard.split, shard.first_id, shard.first_id + shard.entries)
        return stage_shard(folder, plan.format, content.columns, shard, batches, lambda: not stopped.is_set())

    if shards:  # Any compiling happens here, before the bar's clock starts.
        next(content.batches(shards[0].split, 0, 1))
    return in_parallel(write, zip(shards), jobs, stopped)


def _write_shards(folder: Path, work: _Work, executor: ShardExecutor, progress: bool) -> None:
    """Workers render and write. This thread waits for the disk, so that they need not, and alone names the shards."""
    total, planned = work.plan.entries, {shard.file: shard for shard in work.missing}
    try:
        with (
            executor(folder, work.plan, work.missing) as results,
            progress_bar(total, total - sum(shard.entries for shard in work.missing), shown=progress) as bar,
        ):
            for shard, partial in results:
                commit(partial, folder / shard.file)
                planned[shard.file].bytes, planned[shard.file].xxh3_128 = shard.bytes, shard.xxh3_128
                bar.update(shard.entries)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise CrmlError(f"cannot write to {folder}: {cause}; mend that, and the same command resumes") from error
