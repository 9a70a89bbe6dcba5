"""Levels of power: the noise floor, and the mean over a band or a stretch of time."""

import math

import numpy as np
from numpy.typing import NDArray


def noise_floor(levels: NDArray[np.floating], rank: float, *, bias: float = 1) -> NDArray[np.float32]:
    """Return each row's flat noise floor, of shape (..., 1), from the mean powers of its patches of spectrum.

    Signals raise some patches, so it is a low order statistic: the level that has `rank` others under it, between two
    for a fraction. `bias` is that level over the mean, where there is only noise.

    >>> noise_floor(np.float32([[40, 2, 1, 50, 3]]), rank=0.5, bias=0.75).tolist()
    [[2.0]]
    """
    ranks = [math.floor(rank), math.ceil(rank)]
    lower, upper = np.split(np.partition(levels, ranks, axis=-1)[..., ranks], 2, axis=-1)
    return (lower + (rank - ranks[0]) * (upper - lower)) / bias


def running_totals(power: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return the sums of each row's first 0, 1, 2, ... items, for `mean_between`.

    >>> running_totals(np.float32([1, 2, 4])).tolist()
    [0.0, 1.0, 3.0, 7.0]
    """
    totals = np.zeros((*power.shape[:-1], power.shape[-1] + 1))
    np.cumsum(power, axis=-1, dtype=np.float64, out=totals[..., 1:])
    return totals


def mean_between(
    totals: NDArray[np.float64], edges: NDArray, *, rows: NDArray[np.int64] | None = None, periodic: bool = False
) -> NDArray[np.float64]:
    """Return the mean power between neighbouring edges. Item k of the power covers k to k + 1.

    Past its ends the power is 0 or, if `periodic`, repeats as a spectrum does. For a batch, `edges` has the shape
    (bands, edges), and `rows` gives each band's row of `totals`.

    >>> totals, edges = running_totals(np.float32([1, 2, 4])), np.array([-1, 0.5, 2.5])
    >>> mean_between(totals, edges).round(2).tolist(), mean_between(totals, edges, periodic=True).tolist()
    ([0.33, 2.25], [3.0, 2.25])
    """
    count = totals.shape[-1] - 1
    firsts = 0 if rows is None else (count + 1) * rows[:, None]
    places = edges % count if periodic else np.minimum(np.maximum(edges, 0), count)
    before = np.minimum(places, count - 1).astype(np.intp)
    lower, upper = totals.take(firsts + before), totals.take(firsts + before + 1)
    running = lower + (places - before) * (upper - lower)
    if periodic:
        running += edges // count * totals.take(firsts + count)
    return (running[..., 1:] - running[..., :-1]) / (edges[..., 1:] - edges[..., :-1])
