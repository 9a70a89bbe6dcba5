"""First guesses of each signal's amplitude and, for each constellation that it might have, its carrier."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.compute.lanes import WIDTH
from crml.dsp.samples import power_of
from crml.waveforms.families.constellations import CONSTELLATIONS
from crml_baselines.sync.timing import Symbols

# Each constellation, the order of its rotational symmetry, and how many of its carrier's likeliest values are tried.
TRIED = (("BPSK", 2, 1), ("QPSK", 4, 1), ("8PSK", 8, 1), ("16QAM", 4, 1), ("64QAM", 4, 2))
_RADII = np.arange(128) / 48
_TABLE_NOISE = 0.03


class Guesses(NamedTuple):
    """Of shape (boxes, guesses), in the order of TRIED."""

    frequencies: NDArray[np.float32]  # In cycles a symbol.
    phases: NDArray[np.float32]  # In turns, at the middle symbol.
    strengths: NDArray[np.float32]  # The line's power over what noise would give.


@functools.cache
def ring_weights(name: str, order: int) -> NDArray[np.float32]:
    """Return the mean of cos(order x angle) among the noisy symbols at each of _RADII.

    Weighting by it, and not by a power of the radius, nearly triples the strength of 64QAM's line.

    >>> np.sign(ring_weights("16QAM", 4)[[21, 48, 64]]).tolist()  # Its inner, middle and outer rings.
    [-1.0, 1.0, -1.0]
    """
    points = CONSTELLATIONS[name]
    if np.ptp(np.abs(points)) < 1e-9:  # For PSK all rings agree, and the outer ones are the least disturbed.
        return (np.cos(order * np.angle(points[0])) * np.minimum(_RADII, 1.3) ** 1.5).astype(np.float32)
    distances = (_RADII[:, None] - np.abs(points)) ** 2 / _TABLE_NOISE
    odds = np.exp(distances.min(axis=1, keepdims=True) - distances)
    return (odds @ np.cos(order * np.angle(points)) / odds.sum(axis=1) * np.minimum(_RADII, 1) ** 0.5).astype(
        np.float32
    )


def fit_amplitudes(symbols: Symbols) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.complex64]]:
    """Fit the fading's amplitude with three Legendre polynomials.

    Return their coefficients, the symbols' radii against that amplitude, and their directions.

    >>> values = np.zeros((1, 4, 100 + 2 * WIDTH), np.float32)
    >>> values[0, 0, WIDTH:-WIDTH] = np.linspace(0.8, 1.2, 100)
    >>> fit_amplitudes(Symbols(values, np.array([100]), np.zeros(1)))[0].round(1) + 0
    array([[1. , 0.2, 0. ]], dtype=float32)
    """
    used = int(symbols.counts.max())
    real, imag = symbols.values[:, 0, WIDTH : WIDTH + used], symbols.values[:, 1, WIDTH : WIDTH + used]
    counts = np.maximum(symbols.counts, 1).astype(np.float32)[:, None]
    times = np.minimum((2 * np.arange(used, dtype=np.float32) + 1) / counts - 1, 1)
    bends, sizes = 1.5 * times**2 - 0.5, np.sqrt(real**2 + imag**2)
    level = sizes.sum(axis=1, keepdims=True) / counts
    # The symbols' own scatter blurs both terms, and the bend is usually slight, so they are shrunk.
    slope, bend = (
        factor * (sizes * basis).sum(axis=1, keepdims=True) / counts for factor, basis in ((2.7, times), (1.5, bends))
    )
    radii = sizes / np.maximum(level + slope * times + bend * bends, 0.2 * level + 1e-12)
    scale = np.sqrt(np.square(radii).sum(axis=1, keepdims=True) / counts) + 1e-12
    directions = np.stack([real, imag], axis=2).view(np.complex64)[..., 0] / (sizes + 1e-12)
    return np.hstack([level, slope, bend]) * scale, radii / scale, directions


def guess_carriers(
    radii: NDArray[np.float32],
    directions: NDArray[np.complex64],
    counts: NDArray[np.int64],
    errors: NDArray[np.float32],
    size: int,
) -> Guesses:
    """Find the lines that remain when each constellation's symmetry is multiplied away.

    `errors` says how far from 0 the carriers are likely to be, in cycles a symbol.

    >>> qpsk = np.random.default_rng(0).choice(CONSTELLATIONS["QPSK"], 64) * np.exp(2j * np.pi * np.arange(64) / 128)
    >>> guesses = guess_carriers(np.ones((1, 64)), qpsk[None], np.array([64]), errors=np.float32([0.01]), size=128)
    >>> float(guesses.frequencies[0, 1] * 128)
    1.0
    """
    rows, rings = np.arange(len(radii)), np.minimum(radii * 48 + 0.5, len(_RADII) - 1).astype(np.intp)
    folded = {2: directions * directions}
    folded |= {4: folded[2] * folded[2]}
    folded |= {8: folded[4] * folded[4]}
    frequencies, found = np.fft.fftfreq(size).astype(np.float32), []
    for name, order, tries in TRIED:
        weights = ring_weights(name, order)[rings]
        lines = scipy.fft.fft(folded[order] * weights, size)
        strengths = power_of(lines) / (np.square(weights).sum(axis=1, keepdims=True) + 1e-12)
        odds = strengths - np.abs(frequencies) / (order * errors[:, None])
        for _ in range(tries):
            peaks = odds.argmax(axis=1)
            turns = np.angle(lines[rows, peaks]) / (2 * np.pi) + frequencies[peaks] * (counts - 1) / 2
            found.append((frequencies[peaks] / order, turns % 1 / order, strengths[rows, peaks]))
            odds[rows[:, None], (peaks[:, None] + np.arange(-3, 4)) % size] = -np.inf
    return Guesses(*np.array(found, np.float32).transpose(1, 2, 0).copy())
