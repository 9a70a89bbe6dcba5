"""Writing a stored dataset in another form."""

import os
import pkgutil
from dataclasses import replace
from pathlib import Path

from crml.errors import CrmlError, match_name
from crml.exchange.target import Job, Writer, write_export
from crml.storage.folder import dataset_files
from crml.storage.reader import check_whole, choose_split, finished_manifest, read_checked_shard
from crml.storage.writer import Written
from crml.system.outputs import check_folder
from crml.system.workers import check_jobs

_WRITERS = {"sigmf": "to_sigmf:SIGMF", "coco": "to_images:COCO", "yolo": "to_images:YOLO", "npz": "to_npz:NPZ"}


def _writer_of(format: str) -> Writer:
    return pkgutil.resolve_name(f"crml.exchange.{_WRITERS[match_name(format, _WRITERS, 'export format')]}")


def export(
    folder: str | os.PathLike[str],
    *,
    to: str,
    out: str | os.PathLike[str],
    split: str | None = None,
    image_size: int | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Written:
    """Write every split, or one, as "sigmf", "coco", "yolo" or "npz".

    "blind" keeps only the inputs of one split, by default `test`, shuffled under opaque ids that `score` maps back.

    >>> import crml, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     made = crml.generate(entries=10, splits="test", out=f"{folder}/data", progress=False)
    ...     exported = crml.export(made, to="npz", out=f"{folder}/npz", progress=False)
    ...     print([path.name for path in exported.folder.glob("*.npz")])
    ['test.npz']
    """
    to = match_name(to, [*_WRITERS, "blind"], "export format")
    path = Path(folder).expanduser()
    manifest = finished_manifest(path)
    manifest.check_has_labels()
    target = check_folder(out, inputs=[path, *dataset_files(path)])
    if image_size is not None and to not in ("coco", "yolo"):
        raise CrmlError(f"--image-size is for coco and yolo, not for {to}")
    names = [choose_split(path, manifest, split or "test")] if split or to == "blind" else list(manifest.splits)
    for name in names:  # Before the work starts. Checksums are compared as the shards are read.
        for shard in manifest.splits[name].shards:
            check_whole(path, shard)
    splits = {name: manifest.splits[name].entries for name in names}
    some = read_checked_shard(path, manifest.splits[names[-1]].shards[-1])[0]
    columns = tuple(replace(column, shape=some.arrays[column.name].shape[1:]) for column in some.columns)
    job = Job(path, manifest, splits, columns, target, image_size, check_jobs(jobs), progress)
    if to == "blind":
        from crml.exchange.to_blind import write_blind

        return write_blind(job, overwrite=overwrite)
    write_export(job, to, _writer_of, overwrite=overwrite)
    size = sum((target / name).stat().st_size for name in _writer_of(to).files(splits))
    return Written(target, splits, None, size, sum(splits.values()))
