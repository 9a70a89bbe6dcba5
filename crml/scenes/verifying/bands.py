"""The energy that stored entries hold in given stretches of time and bands of frequency."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.levels import running_totals
from crml.dsp.samples import power_of
from crml.scenes.verifying.receiver import Receiver

LEAST_GAIN = 0.05  # Where the passband is lower than this, it is not undone.
_SAMPLES_AT_ONCE = 2**17


def _energy_below(iq: NDArray, receiver: Receiver, stretches: NDArray[np.int64], size: int) -> NDArray[np.float64]:
    """Return the running sum of each stretch's spectrum, from 0 before the bin at 0 Hz to its whole energy."""
    rows, samples = stretches[:, 0], np.zeros((len(stretches), size), np.complex64)
    if (stretches[:, 2] - stretches[:, 1] == iq.shape[2]).all():
        samples.real, samples.imag = iq[rows, 0], iq[rows, 1]
    else:
        for own, (row, start, stop) in zip(samples, stretches.tolist(), strict=True):
            own.real[: stop - start], own.imag[: stop - start] = iq[row, :, start:stop]
    spectra = power_of(scipy.fft.fft(samples, norm="ortho", overwrite_x=True))
    if (gains := receiver.passband(rows[:, None], np.arange(size) / size)).ndim:
        spectra /= np.maximum(gains, LEAST_GAIN)
    return running_totals(spectra)


def band_energies(
    iq: NDArray[np.float32], receiver: Receiver, stretches: NDArray[np.int64], edges: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the energy between each two neighbouring `edges`, as it was before the receiver's passband and gain.

    `stretches` has a row (entry, start, stop) and `edges` a row of rising frequencies, in cycles a sample, for each
    item. Items that share a stretch share its FFT.
    """
    n_samples, energies = iq.shape[2], np.empty((len(edges), edges.shape[1] - 1))
    keys = np.ravel_multi_index(tuple(stretches.T), (len(iq), n_samples + 1, n_samples + 1))
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    distinct = stretches[firsts]
    sizes = np.minimum(2 ** np.ceil(np.log2(np.maximum(distinct[:, 2] - distinct[:, 1], 1))).astype(int), n_samples)
    for size in np.unique(sizes).tolist():
        same = np.flatnonzero(sizes == size)
        for some in np.array_split(same, -(-len(same) // max(1, _SAMPLES_AT_ONCE // size))):
            below, items = _energy_below(iq, receiver, distinct[some], size), np.flatnonzero(np.isin(which, some))
            own = np.searchsorted(some, which[items])[:, None]
            position = edges[items] * size + 0.5
            turns, bins = np.divmod(np.floor(position).astype(np.int64), size)
            within = (below[own, bins + 1] - below[own, bins]) * (position % 1)
            energies[items] = np.diff(turns * below[own, size] + below[own, bins] + within)
    return energies / receiver.gain[stretches[:, :1]]
