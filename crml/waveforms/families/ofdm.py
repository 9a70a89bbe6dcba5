"""OFDM with random symbols on every subcarrier."""

import functools

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key, Number
from crml.waveforms.families.constellations import CONSTELLATIONS
from crml.waveforms.waveform import Design, Random, Waveform

OFDM_SUBCARRIERS = (64, 128, 256, 512, 1024, 2048)
CYCLIC_PREFIX = Key(
    "cyclic_prefix", "signal", [0.0625, 0.125], Number(0, 0.5), "OFDM's prefix, over the symbol without it."
)
_OFDM_CONSTELLATIONS = [CONSTELLATIONS[name].astype(np.complex64) for name in ("QPSK", "16QAM", "64QAM")]


def ofdm(subcarriers: int, cyclic_prefix: float) -> Design:
    """Half of the subcarriers lie on each side of an empty one. A signal's all carry QPSK, 16QAM or 64QAM.

    >>> ofdm(64, cyclic_prefix=0.25).symbol
    160
    """
    import scipy.fft

    size, half = 2 * subcarriers, subcarriers // 2
    prefix = round(cyclic_prefix * size)

    def make(count: int, random: Random) -> NDArray[np.complex64]:
        symbols, points = -(-count // (size + prefix)), _OFDM_CONSTELLATIONS[random.integers(3, 1)[0]]
        sent = points[random.integers(len(points), symbols * subcarriers)].reshape(symbols, subcarriers)
        bins = np.zeros((symbols, size), np.complex64)
        bins[:, -half:], bins[:, 1 : half + 1] = sent[:, :half], sent[:, half:]
        bodies = scipy.fft.ifft(bins, norm="ortho", overwrite_x=True)
        return np.hstack([bodies[:, size - prefix :], bodies]).ravel()

    return Design(
        make, size + prefix, min_class_steps=4 * (size + prefix), realised=lambda _: {"cyclic_prefix": prefix / size}
    )


WAVEFORMS = [
    Waveform(f"OFDM-{count}", "OFDM", functools.partial(ofdm, count), (CYCLIC_PREFIX,)) for count in OFDM_SUBCARRIERS
]
