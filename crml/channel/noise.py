"""The receiver's noise."""

from numpy.typing import NDArray

from crml.compute.jit import kernel
from crml.randomness.philox import fill_gaussian


@kernel
def fill_noise(key: int, ids: NDArray, amplitudes: NDArray, iq: NDArray) -> None:
    """Fill `iq`, of shape (entries, 2, n_samples), with complex white Gaussian noise of power `amplitudes^2`.

    >>> import numpy as np
    >>> iq = np.empty((1, 2, 10_000), np.float32)
    >>> fill_noise(0, np.arange(1), np.array([3.0]), iq)
    >>> round(float(2 * iq.var()))
    9
    """
    for entry in range(len(ids)):
        if amplitudes[entry] > 0:
            fill_gaussian(key, ids[entry], 0, amplitudes[entry], iq[entry, 0], iq[entry, 1])
        else:
            for sample in range(iq.shape[2]):
                iq[entry, 0, sample] = iq[entry, 1, sample] = 0
