"""Writing a dataset to a folder."""

import contextlib
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from crml.errors import CrmlError, match_name, whole_number
from crml.kinds import all_kinds
from crml.kinds.selection import RecipeFile, find_preset, select_recipe
from crml.kinds.source import BATCH_BYTES, MAX_ENTRIES, Source
from crml.storage.card import generated_card_body
from crml.storage.folder import check_capacity, current_manifest
from crml.storage.manifest import FORMATS
from crml.storage.plan import plan_dataset
from crml.storage.splits import parse_splits, split_sizes
from crml.storage.writer import Content, Written, write_folder
from crml.system.lazy import deferred
from crml.system.workers import check_jobs


def generate(
    preset: str | None = None,
    *,
    recipe: RecipeFile | None = None,
    track: str | None = None,
    set: Mapping[str, Any] | None = None,
    entries: int | None = None,
    splits: Mapping[str, float] | str | None = None,
    seed: int | Literal["random"] | None = None,
    out: str | os.PathLike[str] | None = None,
    format: str = "arrow",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Written:
    """Write a dataset that `datasets.load_dataset` and `crml.load` open. The default seed is 0.

    The same call again resumes, or does nothing to a finished folder. A larger `entries` keeps the old rows. Anything
    that would lose rows is refused without `overwrite`. `scheduler` is the address of a Dask cluster whose workers see
    the folder at the same path.

    >>> import crml, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first = crml.generate("crml23", entries=10, out=folder, progress=False)
    ...     again = crml.generate("crml23", entries=10, out=folder, progress=False)
    >>> first.splits, first.written, again.written
    ({'train': 8, 'validation': 1, 'test': 1}, 10, 0)
    """
    if scheduler is not None and jobs is not None:
        raise CrmlError("a cluster uses all of its workers' threads; leave out --jobs")
    if track is not None:
        fixed = {
            "preset": preset,
            "recipe": recipe,
            "set": set or None,
            "entries": entries,
            "splits": splits,
            "seed": seed,
        }
        if given := [name for name, value in fixed.items() if value is not None]:
            raise CrmlError(f"a track is fixed, so it takes no --{given[0]}; use --preset for data of your own")
        base = find_preset(track, what="track")
        preset, entries, splits, out = base.name, base.track_entries, "test", out or Path("data", "tracks", base.name)
    base, chosen = select_recipe(preset, recipe, set)
    shares = parse_splits(splits) if isinstance(splits, str) else base.splits if splits is None else splits
    sizes = split_sizes(whole_number(base.entries if entries is None else entries, "entries", 1, MAX_ENTRIES), shares)
    format = match_name(format, FORMATS, "format")
    name = base.name if recipe is None else "recipe" if isinstance(recipe, Mapping) else Path(recipe).stem
    folder = Path("data", name) if out is None else Path(out).expanduser()

    old = current_manifest(folder)
    is_random = seed == "random"
    if seed == "random":
        seed = int(old.seed) if old and old.seed and old.seed_is_random and not overwrite else secrets.randbits(128)
    sources = {name: Source(chosen, 0 if seed is None else seed, name) for name in sizes}
    first = next(iter(sources.values()))
    total_bytes = sum(sizes.values()) * first.entry_bytes
    # For one batch, counting the cores would take longer than the work.
    jobs = 1 if jobs is None and total_bytes < BATCH_BYTES else check_jobs(jobs)
    # Planning takes time for each shard, so a size that cannot fit is refused first.
    check_capacity(folder, total_bytes)
    plan = plan_dataset(
        {sources[name]: size for name, size in sizes.items()}, preset=base.name, format=format, seed_is_random=is_random
    )
    if chosen.values.get("emitter") or chosen.values.get("constellations") or first.code_digest:
        plan.families = all_kinds()[chosen.kind].scorer().own_families(chosen)  # Other recipes are spared its import.
    content = Content(
        first.columns, lambda split, start, stop: sources[split].batches(start, stop), generated_card_body
    )
    with (
        contextlib.nullcontext()
        if scheduler is None
        else deferred("crml.storage.cluster:cluster")(scheduler) as executor
    ):
        return write_folder(
            folder, old, plan, content, overwrite=overwrite, jobs=jobs, progress=progress, executor=executor
        )
