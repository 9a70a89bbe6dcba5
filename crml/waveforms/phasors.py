"""Constant-envelope samples from their phase."""

import numpy as np
from numpy.typing import NDArray

from crml.compute.elementary import phasor
from crml.compute.jit import kernel
from crml.compute.lanes import WIDTH, load, store


@kernel
def _fill_phasors(turns: NDArray, real: NDArray, imag: NDArray) -> None:
    for n in range(0, len(turns), WIDTH):
        at = min(n, len(turns) - WIDTH)
        cosine, sine = phasor(load(turns, at))
        store(real, at, cosine)
        store(imag, at, sine)


def phasors(turns: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `exp(2j pi turns)` for 16 values or more, flat, as I and Q of shape (2, n). A design may return that.

    >>> phasors(np.arange(16, dtype=np.float32) / 4)[:, :3].round(3) + 0
    array([[ 1.,  0., -1.],
           [ 0.,  1.,  0.]], dtype=float32)
    """
    assert turns.size >= WIDTH
    planes = np.empty((2, turns.size), np.float32)
    _fill_phasors(turns.ravel(), planes[0], planes[1])
    return planes
