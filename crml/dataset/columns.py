"""A dataset's columns. The Arrow schema, the `datasets` features and the card's table all come from these."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Column:
    name: str
    dtype: str  # A NumPy name, "string", or "image": uint8 in memory and a grey PNG on disk.
    meaning: str = ""
    shape: tuple[int, ...] = ()
    per_signal: bool = False  # A list in each row, with one item for each signal.
    classes: tuple[str, ...] | None = None  # The names of a class label's numbers.

    @property
    def holds_samples(self) -> bool:
        return bool(self.shape) or self.dtype == "image"

    @property
    def array_dtype(self) -> str:
        return "uint8" if self.dtype == "image" else self.dtype

    def stored_bytes(self, signals: float = 0) -> float:
        """Return the size of one row's value in Arrow, for an entry with so many signals."""
        if self.dtype == "image":
            return 100 + self.shape[0] * (self.shape[1] + 6)
        size = 24 if self.dtype == "string" else np.dtype(self.dtype).itemsize * math.prod(self.shape)
        return 4 + size * signals if self.per_signal else size


ID_COLUMNS = (
    Column("id", "int64", "The entry's number. It counts from 0 in each split."),
    Column("data_id", "string", "A fingerprint of the recipe, the seed, the split and the generator's version."),
)
