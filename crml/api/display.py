"""A picture of a stored dataset, and its statistics."""

import os
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from crml.api.delivery import delivery_table
from crml.dataset.entries import Entries, concatenate
from crml.kinds import all_kinds
from crml.storage.folder import dataset_files
from crml.storage.reader import choose_split, finished_manifest, read_whole_shard
from crml.system.pictures import check_picture

MAX_BYTES = 2**28  # The statistics come from a split's first shards, up to this size. Its entries are all alike.


@dataclass(frozen=True)
class Shown:
    figure: Figure
    statistics: str


def show(
    folder: str | os.PathLike[str],
    *,
    split: str | None = None,
    png: str | os.PathLike[str] | None = None,
    figure: Figure | None = None,
    overwrite: bool = False,
) -> Shown:
    """Draw a split's first entries and its statistics, on `figure` if one is given, and save them to `png`.

    Without `overwrite`, that replaces only an earlier picture of `show`.

    >>> import crml, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     made = crml.generate(entries=10, splits="test", out=f"{folder}/data", progress=False)
    ...     shown = crml.show(made)
    >>> shown.statistics.splitlines()[:2]
    ['entries: test 10', 'In the first 10 of test:']
    """
    path = Path(folder).expanduser()
    manifest = finished_manifest(path)
    manifest.check_has_labels()
    name = choose_split(path, manifest, split)
    picture = None if png is None else check_picture(png, "show", inputs=dataset_files(path), overwrite=overwrite)
    parts: list[Entries] = []
    read = 0
    for shard in manifest.splits[name].shards:
        parts += read_whole_shard(path, shard)
        if (read := read + shard.bytes) >= MAX_BYTES:
            break
    entries = concatenate(parts, copy_samples=False)

    figure = Figure() if figure is None else figure
    figure.set_layout_engine("constrained")
    statistics = all_kinds()[manifest.kind].plot(figure, entries)
    if "emitter_id" in entries:
        statistics += "\n" + delivery_table(entries, None if manifest.recipe is None else manifest.read_recipe())
    if picture:
        picture.save(figure)
    sizes = ", ".join(f"{name} {split.entries:,}" for name, split in manifest.splits.items())
    return Shown(figure, f"entries: {sizes}\nIn the first {len(entries):,} of {name}:\n{statistics}")
