"""Only a split's inputs, shuffled under opaque ids that `score` maps back."""

import contextlib
import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from crml.dataset.columns import Column
from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.exchange.target import Job
from crml.kinds import all_kinds
from crml.kinds.source import BATCH_BYTES, renderer_of
from crml.scoring.blind import blinding
from crml.storage.card import column_table
from crml.storage.folder import current_manifest
from crml.storage.manifest import Manifest
from crml.storage.plan import plan_split
from crml.storage.reader import read_checked_shard
from crml.storage.shuffling import Shuffled
from crml.storage.writer import Content, Written, write_folder

_CARD = """\
# {manifest.preset}, blind

The inputs of {manifest.entries:,} entries, in a secret order and under opaque ids, for a sealed round of the crml
benchmark. Open them with `datasets.load_dataset(FOLDER)` or `crml.load(FOLDER)`.

{columns}

## Predictions

Send back a CSV, JSON Lines or Parquet file that uses these ids. {guide} The classes are {classes}.

"""


def write_blind(job: Job, *, overwrite: bool) -> Written:
    manifest, recipe, ((split, count),) = job.manifest, job.manifest.public_recipe(), job.splits.items()
    secret = blinding(manifest.read_seed(), manifest.splits[split].data_id, count)
    described = job.columns
    if not manifest.imported_from:
        # Only the renderer says what the columns mean, and a user's waveform or an earlier recipe may have none here.
        with contextlib.suppress(CrmlError):
            described = renderer_of(recipe).columns
    inputs = [column for column in described if column.holds_samples or column.name == "sample_rate_hz"]
    parts = (batch for shard in manifest.splits[split].shards for batch in read_checked_shard(job.folder, shard))
    record = np.dtype([(column.name, column.array_dtype, column.shape) for column in inputs])
    shuffled = Shuffled(parts, record, secret.order, job.out)
    columns = [Column("id", "int64", "An opaque id."), *inputs]
    entry_bytes = math.ceil(sum(column.stored_bytes() for column in columns))

    def batches(_: str, start: int, stop: int) -> Iterator[Entries]:
        for rows in np.array_split(
            np.arange(start, stop), min(stop - start, (stop - start) * entry_bytes // BATCH_BYTES + 1)
        ):
            yield Entries(columns, {"id": secret.first_id + rows, **shuffled.read(rows)})

    def card_body(plan: Manifest, columns: Sequence[Column]) -> str:
        guide, classes = all_kinds()[plan.kind].scorer().guide, ", ".join(recipe["classes"])
        return _CARD.format(manifest=plan, columns=column_table(columns), guide=guide, classes=classes)

    splits = {split: plan_split(split, secret.data_id, count, entry_bytes, manifest.format)}
    hidden: dict[str, Any] = {"recipe": None, "seed": None, "imported_from": None, "finished": False, "rewrites": 0}
    hidden["dataset_keys"] = {k: v for k, v in recipe.plain().items() if recipe.keys[k].scope == "dataset"}
    hidden["dataset_keys"].pop("emitter", None)  # The tables give away counts, centres and widths.
    plan, content = msgspec.structs.replace(manifest, splits=splits, **hidden), Content(columns, batches, card_body)
    old = current_manifest(job.out)
    with contextlib.closing(shuffled):
        written = write_folder(job.out, old, plan, content, overwrite=overwrite, jobs=job.jobs, progress=job.progress)
    if not manifest.seed_is_random and not manifest.imported_from:
        logging.getLogger("crml").warning("Whoever guesses the seed has the labels. Seal a round with --seed random.")
    return written
