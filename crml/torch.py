"""PyTorch: a dataset that generates its entries on the fly, and a collate function."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crml.dataset.columns import Column
from crml.dataset.entries import Entries, positions_of
from crml.errors import CrmlError, whole_number
from crml.kinds.selection import RecipeFile, select_recipe
from crml.kinds.source import MAX_ENTRIES, Source
from crml.scenes.columns import every_scene_column

try:
    import torch
    from torch.utils.data import DataLoader, Dataset, get_worker_info
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("crml.torch needs PyTorch; install it with 'pip install torch'", name="torch") from error

IGNORED = -100  # The class number that PyTorch's losses skip.
_SINGLE_PRECISION = {np.float64: np.float32, np.complex128: np.complex64}


class GeneratedDataset(Dataset):
    """`entries` rows for each epoch. Item i of epoch e is the row with the id `e * entries + i` in `split`.

    `loader` moves to the next epoch by itself. With a `DataLoader` of your own, call `set_epoch` before each pass.

    >>> loader = GeneratedDataset("crml23", entries=4).loader(batch_size=4)
    >>> [batch["id"].tolist() for epoch in range(2) for batch in loader]
    [[0, 1, 2, 3], [4, 5, 6, 7]]
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        recipe: RecipeFile | None = None,
        set: Mapping[str, Any] | None = None,
        entries: int = 100_000,
        seed: int = 0,
        split: str = "train",
    ) -> None:
        self._source = Source(select_recipe(preset, recipe, set)[1], seed, split)
        self._entries = whole_number(entries, "entries", 1, MAX_ENTRIES)
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # Persistent workers see it change.
        self._epoch_is_used = False
        self.classes = self._source.render(np.arange(1)).classes  # It compiles here, not in each worker.

    def __len__(self) -> int:
        return self._entries

    def __getitem__(self, index: Any) -> Any:
        positions = positions_of(index, len(self))
        entries = self._source.render(positions.ravel() + self.epoch * len(self))
        return entries if positions.ndim else entries[0]

    def __getitems__(self, indices: Sequence[int]) -> Entries | list[Any]:
        whole_batches = type(self).__getitem__ is GeneratedDataset.__getitem__  # A subclass's may expect single rows.
        return self[indices] if whole_batches else [self[index] for index in indices]

    @property
    def epoch(self) -> int:
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        self._epoch.fill_(whole_number(epoch, "the epoch", 0, 2**32))
        self._epoch_is_used = False

    def begin_pass(self) -> None:
        """Move to the next epoch, unless no pass has used this one."""
        if self._epoch_is_used:
            self.set_epoch(self.epoch + 1)
        self._epoch_is_used = True

    def loader(self, batch_size: int = 64, **options: Any) -> DataLoader:
        """Return a `DataLoader` that collates, and gives fresh entries on each pass. It takes a loader's options."""
        return _EpochLoader(
            self, whole_number(batch_size, "batch_size", 1, MAX_ENTRIES), **{"collate_fn": collate, **options}
        )


class _EpochLoader(DataLoader):
    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        assert isinstance(self.dataset, GeneratedDataset)
        self.dataset.begin_pass()
        return super().__iter__()


# Plain rows do not say which of their columns are lists of labels, and an empty list has no dtype.
_KNOWN = {column.name: column for column in every_scene_column()}
_KNOWN["signal_iq"] = Column("signal_iq", "float32", per_signal=True)
_KNOWN["annotation"] = Column("annotation", "string", per_signal=True)
_KNOWN["label"] = Column("label", "int64", classes=("any",))


def _as_entries(cells: Mapping[str, Sequence[Any]]) -> Entries:
    """Take a list of cells for each column. A column of the user's own is per-signal if its cells differ in length."""
    columns, arrays, counts = [], {}, None
    for name, given in cells.items():
        items = [np.asarray(item) for item in given]
        column = _KNOWN.get(name) or Column(name, "", per_signal=len({item.shape for item in items}) > 1)
        column = replace(column, per_signal=column.per_signal and items[0].ndim > 0)
        lengths = [len(item) for item in items] if column.per_signal else None
        if lengths and counts and lengths != counts:
            raise CrmlError(
                f"cannot collate {name}: it has neither one shape in every row nor one item for each signal"
            )
        counts = lengths or counts
        if column.dtype == "string":  # An empty list would pass for numbers.
            items = [item.astype(str) for item in items]
        array = np.concatenate(items) if column.per_signal else np.stack(items)
        widened = array.dtype == np.float64 and (column.shape or (column.per_signal and column.dtype))
        arrays[name] = array.astype(column.dtype, copy=False) if widened else array
        columns.append(column)
    return Entries(columns, arrays, np.cumsum([0, *counts]) if counts else None)


def _in_one_buffer(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    """A worker hands each buffer over through a socket of its own, which takes longer than making a batch does."""
    ends = np.cumsum([0, *(-(-array.nbytes // 64) * 64 for array in arrays.values())]).tolist()
    buffer, tensors = torch.empty(ends[-1], dtype=torch.uint8), {}
    for (name, array), start in zip(arrays.items(), ends, strict=False):
        own = buffer[start : start + array.nbytes]
        own.numpy().view(array.dtype).reshape(array.shape)[...] = array
        tensors[name] = own.view(torch.from_numpy(np.empty(0, array.dtype)).dtype).view(array.shape)
    return tensors


def collate(
    rows: Entries | Sequence[Mapping[str, Any]] | Mapping[str, Sequence[Any]], *, keep_float64: bool = False
) -> dict[str, Any]:
    """Return a batch of tensors, from the rows of a `GeneratedDataset`, of `crml.load` or of `datasets`.

    Per-signal columns have the shape (entries, most signals in the batch). They are padded with 0, or -100 for class
    labels, which PyTorch's losses ignore. `mask` is true for real signals. Text stays in lists, padded with "".

    Real numbers become float32, and complex ones complex64, as a Mac's GPU takes nothing wider. `keep_float64` leaves
    them as they are. Integers, such as ids, are always exact.

    >>> batch = collate([{"modulation": [3, 1]}, {"modulation": [2]}])
    >>> batch["modulation"].tolist(), batch["mask"].tolist()
    ([[3, 1], [2, -100]], [[True, True], [True, False]])
    """
    if not isinstance(rows, Entries):
        rows = _as_entries(
            rows if isinstance(rows, Mapping) else {name: [row[name] for row in rows] for name in rows[0]}
        )
    counts = np.diff(rows.offsets)
    mask = np.arange(counts.max(initial=0)) < counts[:, None]
    batch: dict[str, Any] = {"mask": mask} if rows.signals else {}
    for column in rows.columns:
        array = np.asarray(rows.arrays[column.name])
        if not keep_float64 and array.dtype.type in _SINGLE_PRECISION:
            array = array.astype(_SINGLE_PRECISION[array.dtype.type])
        if column.classes:
            array = np.where(array < 0, IGNORED, array)
        if column.per_signal:
            padding = "" if array.dtype.kind in "UO" else IGNORED if column.classes else 0
            padded = np.full((*mask.shape, *array.shape[1:]), padding, array.dtype)
            padded[mask] = array
            array = padded
        batch[column.name] = array.tolist() if array.dtype.kind in "UO" else array
    arrays = {name: array for name, array in batch.items() if isinstance(array, np.ndarray)}
    if get_worker_info() is not None:
        return batch | _in_one_buffer(arrays)
    return batch | {
        name: torch.from_numpy(np.require(array, requirements=["C", "W"])) for name, array in arrays.items()
    }
