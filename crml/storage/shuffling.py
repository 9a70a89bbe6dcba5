"""Reading rows in another order, without holding them in memory."""

import contextlib
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries

_BUCKET_BYTES = 2**21


class Shuffled:
    """Row k is the batches' row `order[k]`, as a `record` of some of its columns.

    The first read deals the rows into a passing file in `folder`. That is made of buckets of neighbouring places, each
    filled as its rows come, so that the disk is written and read in long runs.
    """

    def __init__(self, batches: Iterable[Entries], record: np.dtype, order: NDArray[np.int64], folder: Path) -> None:
        self._batches, self._record, self._order, self._folder = batches, record, order, folder
        bucket = max(_BUCKET_BYTES // record.itemsize, 1)
        self._slots = np.argsort(np.argsort(np.argsort(order) // bucket, kind="stable"))  # Of the batches' rows.
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def _spill_to_disk(self, file: IO[bytes]) -> None:
        done = 0
        for batch in self._batches:
            records = np.empty(len(batch), self._record)
            for name in self._record.names or ():
                records[name] = batch[name]
            rows = records.view(np.uint8).reshape(len(batch), -1)
            for slot, row in zip(self._slots[done : done + len(batch)].tolist(), rows, strict=True):
                file.seek(slot * len(row))
                file.write(row.data)
            done += len(batch)

    def read(self, places: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        """The places should be neighbours."""
        slots = self._slots[self._order[places]]
        first, size = int(slots.min()), self._record.itemsize
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                self._spill_to_disk(self._file)
            self._file.seek(first * size)
            records = np.frombuffer(self._file.read((int(slots.max()) + 1 - first) * size), self._record)
        return {name: records[name][slots - first] for name in self._record.names or ()}

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # On a full disk, closing tries the failed write again.
                self._file.close()
