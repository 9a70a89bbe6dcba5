"""Checking a stored dataset: its checksums, then its labels against its samples."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crml.dataset.measurement import Measurement, pool
from crml.errors import CrmlError
from crml.kinds import all_kinds
from crml.recipes.recipe import Recipe
from crml.storage.card import CARD
from crml.storage.folder import has_card
from crml.storage.manifest import Shard
from crml.storage.reader import finished_manifest, read_checked_shard
from crml.system.workers import check_jobs, in_parallel, progress_bar


@dataclass(frozen=True)
class Verification:
    shards: int
    entries: int
    measurements: list[Measurement]

    def __str__(self) -> str:
        head = f"checksums: right in all {self.shards:,} shards, {self.entries:,} entries"
        return "\n".join([head, *map(str, self.measurements)])


class VerificationError(CrmlError):
    """`faults` has a line for each fault, which names its shard."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return "\n".join(self.faults)


def _check_shard(
    folder: Path, recipe: Recipe | None, data_id: str, shard: Shard
) -> tuple[list[str], list[Measurement]]:
    path = folder / shard.file
    try:
        batches = read_checked_shard(folder, shard)
    except CrmlError as error:
        return [str(error)], []
    if recipe is None:  # An import or a blind export has no labels that a recipe promises.
        return [], []
    ids = [entry_id for batch in batches for entry_id in batch["id"].tolist()]
    if ids != list(range(shard.first_id, shard.first_id + shard.entries)):
        return [f"{path} does not hold the ids that the manifest lists"], []
    if any((batch["data_id"] != data_id).any() for batch in batches):
        return [f"{path} holds rows of another data_id than {data_id}"], []
    with np.errstate(all="ignore"):  # Bad data may hold anything. A NaN fails the measurement that it reaches.
        measurements = pool([all_kinds()[recipe.kind].measure(recipe, batch) for batch in batches])
    return [f"{path} fails on {item}" for item in measurements if not item.passed], measurements


def verify(folder: str | os.PathLike[str], *, jobs: int | None = None, progress: bool = False) -> Verification:
    """Return what was measured, or raise `VerificationError`. Nothing is rendered: only the stored rows are used.

    >>> import crml, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     made = crml.generate(entries=10, splits="test", out=f"{folder}/data", progress=False)
    ...     print(crml.verify(made))  # doctest: +ELLIPSIS
    checksums: right in all 1 shards, 10 entries
    ...
    """
    path = Path(folder).expanduser()
    manifest = finished_manifest(path)
    recipe = None if manifest.recipe is None else manifest.read_recipe()
    faults = [] if has_card(path, manifest) else [f"{path / CARD} is missing, or is another dataset's; generate again"]
    tasks = []
    for name, split in manifest.splits.items():
        version = manifest.generator_version
        if recipe and recipe.data_id(manifest.read_seed(), name, version, split.code_digest) != split.data_id:
            faults.append(f"the recipe and seed in {path}'s manifest are not those of its split {name!r}")
        tasks += [(path, recipe, split.data_id, shard) for shard in split.shards]
    measured = []
    with (
        progress_bar(manifest.entries, 0, shown=progress) as bar,
        in_parallel(_check_shard, tasks, check_jobs(jobs)) as results,
    ):
        for shard, (shard_faults, measurements) in zip(manifest.shards, results, strict=True):
            faults += shard_faults
            measured.append(measurements)
            bar.update(shard.entries)
    pooled = [] if faults else pool(measured)
    # Shards that are each too small to tell may still fail together.
    files = ", ".join(shard.file for shard in manifest.shards[:3]) + (", ..." if len(tasks) > 3 else "")
    faults += [f"{files} together fail on {item}" for item in pooled if not item.passed]
    if faults:
        raise VerificationError(faults)
    return Verification(len(tasks), manifest.entries, pooled)
