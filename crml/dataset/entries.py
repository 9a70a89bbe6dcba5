"""A run of entries in memory, or mapped from disk."""

import itertools
import math
import operator
from collections.abc import Iterator, KeysView, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from crml.dataset.columns import Column
from crml.errors import match_name


class Chunks(NDArrayOperatorsMixin):
    """Arrays that read as one, joined along their first axis.

    Indexing copies only the rows that it selects. Arithmetic and an array's methods work on a copy of the whole.
    """

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._arrays = arrays
        self._starts = np.cumsum([0, *map(len, arrays)])
        self.shape, self.dtype = (int(self._starts[-1]), *arrays[0].shape[1:]), arrays[0].dtype
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<memory-mapped {self.dtype} of shape {self.shape}; index it, or copy it with numpy.asarray>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.concatenate(self._arrays, dtype=dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, Chunks) for out in options.get("out", ())):
            raise ValueError("stored samples are read-only; copy them with numpy.asarray")
        return getattr(ufunc, method)(*(np.asarray(x) if isinstance(x, Chunks) else x for x in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        whole = np.asarray(self)
        whole.flags.writeable = False
        return getattr(whole, name)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        if index is None or index is Ellipsis:
            return self[:][index]
        if isinstance(index, tuple):
            if index[0] is Ellipsis or index[0] is None:
                return self[:][index]
            rows = self[index[0]]
            if rows.ndim < len(self.shape):
                return rows[index[1:]]
            return rows[(slice(None) if isinstance(index[0], slice) else np.arange(len(rows)), *index[1:])]
        positions = positions_of(index, len(self))
        chunks = np.searchsorted(self._starts, positions, side="right") - 1
        within = positions - self._starts[chunks]
        if positions.ndim == 0:
            return self._arrays[int(chunks)][within]
        out = np.empty((len(positions), *self.shape[1:]), self.dtype)
        for at, (chunk, row) in enumerate(zip(chunks.tolist(), within.tolist(), strict=True)):
            out[at] = self._arrays[chunk][row]
        return out


class Entries:
    """Entries as NumPy arrays.

    - `entries[3]` is one row, as a dict.
    - `entries["iq"]` is a column: one array, or for a per-signal column a list with an array for each entry.
    - `entries[10:20]`, `entries[[5, 2]]` and `entries[mask]` are `Entries` again.
    - `entries.signals["center_hz"]` is a per-signal column, flat. Entry e has items `offsets[e]` to `offsets[e + 1]`.
    - `entries.classes["modulation"]` names a label's numbers.

    >>> columns = [Column("snr_db", "float64"), Column("center_hz", "float64", per_signal=True)]
    >>> values = {"snr_db": np.array([0.0, 10.0]), "center_hz": np.array([-5e3, 1e3, 8e3])}
    >>> entries = Entries(columns, values, offsets=np.array([0, 1, 3]))
    >>> entries[1]["center_hz"], entries.signal_rows
    (array([1000., 8000.]), array([0, 1, 1]))
    """

    def __init__(
        self, columns: Sequence[Column], values: Mapping[str, Any], offsets: NDArray[np.int64] | None = None
    ) -> None:
        self.columns = tuple(columns)
        self.arrays = {column.name: values[column.name] for column in columns}
        self.signals = {column.name: values[column.name] for column in columns if column.per_signal}
        self.classes = {column.name: column.classes for column in columns if column.classes}
        self.offsets = np.zeros(len(values[columns[0].name]) + 1, np.int64) if offsets is None else offsets

    @classmethod
    def typed(cls, columns: Sequence[Column], values: Mapping[str, Any], offsets: NDArray | None = None) -> "Entries":
        """Build entries whose numbers have their columns' dtypes."""
        numeric = [column for column in columns if column.dtype not in ("string", "image")]
        typed = {column.name: values[column.name].astype(column.dtype, copy=False) for column in numeric}
        return cls(columns, {**values, **typed}, offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<{len(self):,} entries with the columns {', '.join(self.arrays)}>"

    def keys(self) -> KeysView[str]:
        return self.arrays.keys()

    def __contains__(self, name: object) -> bool:
        return name in self.arrays

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            name = match_name(index, self.arrays, "column")
            if name in self.signals:
                return [self.signals[name][start:stop] for start, stop in itertools.pairwise(self.offsets.tolist())]
            return self.arrays[name]
        positions = positions_of(index, len(self))
        if positions.ndim == 0:
            row = int(positions)
            own = slice(*self.offsets[row : row + 2].tolist())
            return {name: values[own if name in self.signals else row] for name, values in self.arrays.items()}
        starts = self.offsets[positions]
        counts = self.offsets[positions + 1] - starts
        offsets = np.concatenate([[0], np.cumsum(counts)])
        items = np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
        taken = {name: values[items if name in self.signals else positions] for name, values in self.arrays.items()}
        return Entries(self.columns, taken, offsets)

    def __getitems__(self, indices: Sequence[int]) -> "Entries":
        """PyTorch's `DataLoader` fetches a whole batch through this."""
        return self[indices]

    def selection(self, rows: NDArray[np.int64]) -> "Entries":
        """Return some rows as indexing does, but leave their samples where they are."""
        labels = self.labels()[rows]
        samples = {
            c.name: Chunks([self.arrays[c.name][row][None] for row in rows.tolist()])
            for c in self.columns
            if c.holds_samples
        }
        return Entries(self.columns, labels.arrays | samples, labels.offsets)

    def labels(self) -> "Entries":
        """Return these entries without their samples and images."""
        return Entries([column for column in self.columns if not column.holds_samples], self.arrays, self.offsets)

    @property
    def signal_rows(self) -> NDArray[np.int64]:
        """For each item of `signals`, the position of its entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))


def positions_of(index: Any, length: int) -> NDArray[np.int64]:
    """Return the rows that a NumPy index selects, in time that does not grow with `length`."""
    if isinstance(index, slice):
        return np.arange(*index.indices(length))
    if np.ndim(index) == 0:
        return np.asarray(range(length)[operator.index(index)])
    given = np.asarray(index)
    if given.dtype == bool:
        return np.arange(length)[given]
    if given.size and (
        given.ndim > 1 or given.dtype.kind not in "iu" or given.min() < -length or given.max() >= length
    ):
        raise IndexError(f"rows are selected by a list of whole numbers below {length}")
    return given.astype(np.int64) % max(length, 1)


def concatenate(parts: Sequence[Entries], *, copy_samples: bool = True) -> Entries:
    """Join entries end to end. Without `copy_samples`, columns that hold an array in each row stay where they are."""
    values: dict[str, Any] = {}
    for column in parts[0].columns:
        arrays = [part.arrays[column.name] for part in parts]
        values[column.name] = Chunks(arrays) if arrays[0].ndim > 1 and not copy_samples else np.concatenate(arrays)
    counts = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    return Entries(parts[0].columns, values, np.cumsum(counts))
