"""Grouping entries, or signals, by a label."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.errors import CrmlError, match_name

MAX_GROUPS = 40
NO_GROUP = -1  # For a missing value: NaN, or an empty text.


class Grouping(NamedTuple):
    names: list[str]
    members: NDArray[np.int64]  # The group of each entry, or of each signal.
    per_signal: bool

    def sizes(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.members[self.members != NO_GROUP]).tolist(), strict=True))


def _of_known(is_known: NDArray[np.bool_], names: list[str], members: NDArray[np.int64], per_signal: bool) -> Grouping:
    """`members` are the groups of the known values alone."""
    everyone = np.full(len(is_known), NO_GROUP)
    everyone[is_known] = members
    return Grouping(names, everyone, per_signal)


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Round to three digits, which gathers values that only a clock offset tells apart."""
    with np.errstate(all="ignore"):
        unit = 10 ** (np.floor(np.log10(np.abs(values))) - 2)
        return np.where(np.isfinite(values) & (values != 0), np.round(values / unit) * unit, values)


def _binned(values: NDArray[np.float64]) -> tuple[list[str], NDArray[np.int64]]:
    """Cut finite values into about ten bins of a round width. The infinities stay groups of their own."""
    finite = np.isfinite(values)
    tenth = np.ptp(values[finite]) / 10
    width = min(w for w in 10 ** np.floor(np.log10(tenth)) * np.array([1, 2, 5, 10]) if w >= tenth)
    bins, members = np.unique(np.where(finite, np.floor(values / width), values), return_inverse=True)
    return [f"{k * width + 0:.10g} to {(k + 1) * width:.10g}" if np.isfinite(k) else str(k) for k in bins], members


def group_by_edges(values: NDArray, edges: Sequence[float]) -> Grouping:
    """Return a group of signals for each stretch between the edges, and past both ends, that has any."""
    names = [f"under {edges[0]:g}", *(f"{a:g} to {b:g}" for a, b in itertools.pairwise(edges)), f"{edges[-1]:g} up"]
    is_known = ~np.isnan(values)
    used, members = np.unique(np.searchsorted(edges, values[is_known], side="right"), return_inverse=True)
    return _of_known(is_known, [names[k] for k in used], members, per_signal=True)


def _group_numbers(values: NDArray) -> tuple[list[str], NDArray[np.int64]]:
    distinct, members = np.unique(values, return_inverse=True)
    if len(distinct) > MAX_GROUPS:
        rounded = _rounded(values.astype(np.float64))
        distinct, members = np.unique(rounded, return_inverse=True)
        is_clustered = len(distinct) <= MAX_GROUPS and np.nanmax(
            np.abs(rounded - values), initial=0
        ) <= 0.1 * np.nanmin(np.diff(distinct), initial=np.inf)
        if len(distinct) == 1 or not is_clustered:
            return _binned(values.astype(np.float64))
    digits = 7 if values.dtype == np.float32 else 12
    return [f"{value:.{digits}g}" for value in distinct.tolist()], members


def group_by(labels: Entries, column: str) -> tuple[str, Grouping]:
    """Return the column's name, and a group for each of its values or, where there are many, for each bin."""
    name = match_name(column, labels.keys(), "label", " to group by")
    values, per_signal = labels.arrays[name], name in labels.signals
    if name in labels.classes:  # The label -1 is not missing: it is noise only, which is scored as the class "none".
        distinct, members = np.unique(values, return_inverse=True)
        names = [labels.classes[name][k] if k >= 0 else "none" for k in distinct]
        return name, Grouping(names, members, per_signal)
    if values.dtype.kind == "U":
        is_known = values != ""
        distinct, members = np.unique(values[is_known], return_inverse=True)
        if len(names := distinct.tolist()) > MAX_GROUPS:
            raise CrmlError(f"{name} has {len(names):,} different texts; group by a label with at most {MAX_GROUPS}")
    else:
        is_known = ~np.isnan(values)
        names, members = _group_numbers(values[is_known])
    return name, _of_known(is_known, names, members, per_signal)
