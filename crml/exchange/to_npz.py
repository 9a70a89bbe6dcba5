"""One NumPy archive for each split, written a batch at a time."""

import contextlib
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from crml.dataset.columns import Column
from crml.dataset.entries import Entries
from crml.exchange.target import Job, Writer
from crml.system.outputs import whole_file


@contextlib.contextmanager
def _member(archive: zipfile.ZipFile, name: str, dtype: Any, shape: tuple[int, ...]) -> Iterator[IO[bytes]]:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        header = {"descr": np.lib.format.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        yield file


class _Spool:
    """An array that waits in a file, as an archive takes only one member at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._parts = file, list[tuple[np.dtype, int]]()
        self.rows, self._shape = 0, tuple[int, ...]()

    def add(self, values: NDArray) -> None:
        self._file.write(np.ascontiguousarray(values).data)
        self._parts.append((values.dtype, values.nbytes))
        self.rows, self._shape = self.rows + len(values), values.shape[1:]

    def copy_to(self, archive: zipfile.ZipFile, name: str) -> None:
        widest = max((dtype for dtype, _ in self._parts), key=lambda dtype: dtype.itemsize)  # Texts differ in length.
        self._file.seek(0)
        with _member(archive, name, widest, (self.rows, *self._shape)) as member:
            for dtype, size in self._parts:
                member.write(np.frombuffer(self._file.read(size), dtype).astype(widest, copy=False).data)


def _write_split(job: Job, split: str, archive: zipfile.ZipFile, files: contextlib.ExitStack) -> None:
    largest = max(job.columns, key=Column.stored_bytes)
    has_signals = any(column.per_signal for column in job.columns)
    names = [column.name for column in job.columns if column is not largest]
    if has_signals:
        names.append("offsets")
    spools = {name: _Spool(files.enter_context(tempfile.TemporaryFile(dir=job.out))) for name in names}  # noqa: SIM115
    dtype, signals = largest.array_dtype, 0
    if has_signals:
        spools["offsets"].add(np.zeros(1, np.int64))
    with _member(archive, largest.name, dtype, (job.splits[split], *largest.shape)) as member:

        def add(entries: Entries) -> None:
            nonlocal signals
            member.write(np.ascontiguousarray(entries[largest.name]).data)
            arrays = entries.arrays | {"offsets": signals + entries.offsets[1:]}
            for name, spool in spools.items():
                spool.add(arrays[name])
            signals += int(entries.offsets[-1])

        list(job.each_batch(split, add, in_order=True))
    for name, spool in spools.items():
        spool.copy_to(archive, name)
    for column in job.columns:
        if column.classes:
            with archive.open(f"{column.name}_classes.npy", "w") as member:
                np.save(member, np.array(column.classes))


def _write(job: Job) -> None:
    for split in job.splits:
        with (
            whole_file(job.out / f"{split}.npz") as partial,
            zipfile.ZipFile(partial, "w") as archive,
            contextlib.ExitStack() as files,
        ):
            _write_split(job, split, archive, files)


NPZ = Writer(
    lambda splits: (f"{split}.npz" for split in splits),
    lambda job: sum(shard.bytes for shard in job.manifest.shards) // job.manifest.entries,
    _write,
)
