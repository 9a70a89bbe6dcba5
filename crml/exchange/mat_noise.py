"""The noise in a frame of CRML23's authors. Each version of their generator adds it in another way."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_AGREEMENT_DB = 1  # Four times the scatter of a measurement on 1,200 samples.


def _noise_powers(signals: NDArray, centers: Sequence[float]) -> NDArray[np.float64]:
    """Return each signal's white noise, from the half of the band that is farthest from its centre."""
    window = np.hanning(signals.shape[2] + 2)[1:-1]
    powers = np.abs(np.fft.fft((signals[:, 0] + 1j * signals[:, 1]) * window)) ** 2 / (window @ window)
    is_far = np.cos(2 * np.pi * (np.fft.fftfreq(len(window)) - np.array(centers)[:, None])) <= 0
    return powers.sum(axis=1, where=is_far) / is_far.sum(axis=1).clip(1)


def noise_power(signals: NDArray, wideband: NDArray | None, centers: Sequence[float]) -> float:
    """`signals` has the shape (signals, 2, samples), and `wideband` (2, samples). Centres are in cycles a sample.

    Without `wideband` the frame is the signals' sum, and any of them may have noise of its own. With it, the signals
    are either clean, or each holds a copy of the frame's noise.
    """
    own = _noise_powers(signals, centers)
    if wideband is None:
        return float(own.sum())
    difference = float(np.square(wideband - signals.sum(axis=0)).sum(axis=0).mean())
    holds_copies = (len(signals) - 1) ** 2 * own.mean() >= difference / 2
    return float(own.mean()) if holds_copies else difference


def snr_db(noise: float, labels_db: Sequence[float]) -> float:
    """Return a signal of power 1 over the measured noise, in steps by which entries can be grouped.

    It is the first label, or that of the labelled noises summed, if the measurement agrees, and otherwise whole dB.

    >>> snr_db(0.103, [10, 10]), round(snr_db(0.21, [10, 10]), 2), snr_db(0.039, [10, 10])
    (10, 6.99, 14.0)
    """
    if not noise:
        return math.inf
    measured_db, labelled = -10 * math.log10(noise), sum(10 ** (-each / 10) for each in labels_db)
    summed_db = -10 * math.log10(labelled) if labelled else math.inf
    nearest_db = min(labels_db[0], summed_db, key=lambda each: abs(each - measured_db))
    return nearest_db if abs(nearest_db - measured_db) <= _AGREEMENT_DB else float(round(measured_db))
