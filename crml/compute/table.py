"""Named arrays of one length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Table:
    """A dataclass whose fields have one item for each row. A field is an array, a dict of arrays, or a table.

    An array may have further axes, such as one for antennas, or hold objects, such as an array for each row.

    >>> @dataclass(frozen=True)
    ... class Boxes(Table):
    ...     start: np.ndarray
    ...     stop: np.ndarray
    >>> boxes = Boxes(np.array([0, 5]), np.array([3, 9]))
    >>> Boxes.join([boxes, boxes]).take(slice(1, 3))
    Boxes(start=array([5, 0]), stop=array([9, 3]))
    """

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Any) -> Self:
        taken = object.__new__(type(self))  # A frozen dataclass's own constructor takes longer than the indexing.
        vars(taken).update(
            {name: own[rows] if type(own) is np.ndarray else _take(own, rows) for name, own in vars(self).items()}
        )
        return taken

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(_join, zip(*(vars(part).values() for part in parts), strict=True)))


def _take(field: Any, rows: Any) -> Any:
    return field.take(rows) if isinstance(field, Table) else {name: values[rows] for name, values in field.items()}


def _join(fields: Sequence[Any]) -> Any:
    if isinstance(fields[0], np.ndarray):
        return np.concatenate(fields)
    if isinstance(fields[0], Table):
        return fields[0].join(fields)
    return {name: np.concatenate([field[name] for field in fields]) for name in fields[0]}


def positions_within(counts: np.ndarray) -> np.ndarray:
    """Number the items of consecutive groups, each from 0.

    >>> positions_within(np.array([2, 0, 3]))
    array([0, 1, 0, 1, 2])
    """
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
