"""Getting the labels to score against: a track's, made afresh, or a folder's."""

import os
from pathlib import Path

from crml.dataset.entries import concatenate
from crml.errors import CrmlError
from crml.kinds.selection import find_preset
from crml.kinds.source import Source
from crml.scoring.truth import Truth
from crml.storage.reader import choose_split, finished_manifest, read_whole_shard

MAX_ENTRIES = 1_000_000


def track_truth(track: str, seed: int = 0) -> Truth:
    """Return a track's labels or, given its seed, those of a sealed round."""
    preset = find_preset(track, what="track")
    source = Source(preset.recipe, seed, "test")
    labels = concatenate([batch.labels() for batch in source.batches(0, preset.track_entries)])
    name = f"the sealed round of {preset.name}" if seed else f"the track {preset.name}"
    return Truth(name, preset, preset.recipe, seed, source.data_id, labels)


def folder_truth(folder: str | os.PathLike[str], split: str) -> Truth:
    path = Path(folder).expanduser()
    manifest = finished_manifest(path)
    manifest.check_has_labels()
    recipe, split = manifest.public_recipe(), choose_split(path, manifest, split)
    stored = manifest.splits[split]
    if stored.entries > MAX_ENTRIES:
        raise CrmlError(f"the split {split!r} has {stored.entries:,} entries; the limit for scoring is {MAX_ENTRIES:,}")
    labels = concatenate([part for shard in stored.shards for part in read_whole_shard(path, shard, labels_only=True)])
    name = f"the split {split!r} of {path}"
    return Truth(
        name,
        find_preset(manifest.preset),
        recipe,
        manifest.read_seed(),
        stored.data_id,
        labels,
        manifest.seed_is_random,
        manifest.families,
    )
