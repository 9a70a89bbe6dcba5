"""Which shards a dataset is made of."""

from collections.abc import Mapping

from crml.kinds.source import Source
from crml.storage.manifest import FORMAT_VERSION, Manifest, Shard, Split, json_recipe

SHARD_BYTES = 2**26


def plan_split(name: str, data_id: str, entries: int, entry_bytes: int, format: str) -> Split:
    rows = max(1, SHARD_BYTES // entry_bytes)
    rows -= rows % 10 ** (len(str(rows)) - 1)  # A round number, for readable names.
    shards = []
    for first in range(0, entries, rows):
        count = min(rows, entries - first)
        file = f"{name}-{data_id}-{first:09}-{first + count - 1:09}.{format}"
        shards.append(Shard(file, first, count, count * entry_bytes))
    return Split(data_id, entries, shards)


def plan_dataset(sizes: Mapping[Source, int], *, preset: str, format: str, seed_is_random: bool) -> Manifest:
    """Return the manifest of an unfinished folder. Its sizes in bytes are estimates."""
    any_source, splits = next(iter(sizes)), {}
    for source, entries in sizes.items():
        splits[source.split] = plan_split(source.split, source.data_id, entries, source.entry_bytes, format)
        splits[source.split].code_digest = source.code_digest
    return Manifest(
        tool="crml",
        format_version=FORMAT_VERSION,
        kind=any_source.recipe.kind,
        generator_version=any_source.generator_version,
        preset=preset,
        recipe=json_recipe(any_source.recipe),
        seed=str(any_source.seed),
        seed_is_random=seed_is_random,
        format="parquet" if format == "parquet" else "arrow",
        finished=False,
        splits=splits,
    )
