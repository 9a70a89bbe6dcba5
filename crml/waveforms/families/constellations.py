"""ASK, PSK, QAM and APSK: constellations of unit mean power, under a root-raised cosine or a square pulse."""

import math

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key, Number
from crml.waveforms.pulse import gaussian_step
from crml.waveforms.waveform import MIN_CYCLES, Design, Random, Waveform

MIN_NRZ_BT = 0.4
ROLLOFF = Key("rolloff", "signal", 0.35, Number(0.05, 1), "The roll-off of the root-raised-cosine pulse.")
NRZ_BT = Key(
    "nrz_bt",
    "signal",
    0,
    Number(0, 8),
    "Above 0, a constellation has square pulses under a Gaussian filter of this 3 dB bandwidth, in symbol rates.",
)


def psk(order: int, *, first_turns: float = 0) -> NDArray[np.complex128]:
    """Return `order` points evenly spaced on the unit circle.

    >>> psk(2).real
    array([ 1., -1.])
    """
    return np.exp(2j * np.pi * (first_turns + np.arange(order) / order))


def square_qam(order: int) -> NDArray[np.complex128]:
    """Return a square grid of `order` points.

    >>> square_qam(4) * 2**0.5
    array([-1.-1.j, -1.+1.j,  1.-1.j,  1.+1.j])
    """
    side = round(order**0.5)
    levels = 2 * np.arange(side) - (side - 1)
    return (levels[:, None] + 1j * levels).ravel() / np.sqrt(2 * (order - 1) / 3)


def unit_power(points: NDArray[np.complex128]) -> NDArray[np.complex128]:
    return points / np.sqrt(np.mean(np.abs(points) ** 2))


def ask(order: int) -> NDArray[np.complex128]:
    """Return `order` evenly spaced amplitudes from 0 up.

    >>> ask(2).real ** 2
    array([0., 2.])
    """
    return unit_power(np.arange(order, dtype=np.complex128))


def cross_qam(order: int) -> NDArray[np.complex128]:
    """Return a square grid less a square of a sixth of its side at each corner: 32, 128 or 512 points."""
    side = round((order * 9 / 8) ** 0.5)
    levels = 2 * np.arange(side) - (side - 1)
    grid = (levels[:, None] + 1j * levels).ravel()
    return unit_power(grid[np.minimum(np.abs(grid.real), np.abs(grid.imag)) < 2 * side / 3])


def apsk(*rings: tuple[int, float, float]) -> NDArray[np.complex128]:
    """Return rings, each given by its number of points, its radius, and its first point's place between two others."""
    return unit_power(
        np.concatenate([radius * psk(count, first_turns=place / count) for count, radius, place in rings])
    )


def nrz(points: NDArray[np.complex64], nrz_bt: float) -> Design:
    """A constellation whose pulse is a square of one symbol under a Gaussian filter, as simple transmitters send."""
    period = math.ceil(4 + 3 * nrz_bt)
    times = np.arange(3)[::-1, None] + (np.arange(period) + 0.5) / period - 1.5
    shapes = ((gaussian_step(times + 1e-4, nrz_bt) - gaussian_step(times - 1e-4, nrz_bt)) / 2e-4).astype(np.float32)

    def make(count: int, random: Random) -> NDArray[np.complex64]:
        sent = points[random.integers(len(points), -(-count // period) + 2)]
        return (np.lib.stride_tricks.sliding_window_view(sent, 3) @ shapes).ravel()

    return Design(make, period, min_steps=MIN_CYCLES * period, follows_symbol_rate=True, skips_lowpass=True)


def constellation(name: str, family: str, points: NDArray[np.complex128]) -> Waveform:
    """Under a root-raised cosine, the dispatcher sends `points` through its fast kernel. The design is for `nrz_bt`."""
    single = points.astype(np.complex64)
    return Waveform(name, family, lambda rolloff, nrz_bt: nrz(single, nrz_bt), (ROLLOFF, NRZ_BT), points=points)


_BY_FAMILY = {
    "ASK": {"OOK": ask(2), **{f"{order}ASK": ask(order) for order in (4, 8, 16, 32, 64)}},
    "PSK": {
        "BPSK": psk(2),
        "QPSK": psk(4, first_turns=1 / 8),
        **{f"{order}PSK": psk(order) for order in (8, 16, 32, 64)},
    },
    "QAM": {f"{2**bits}QAM": (cross_qam if bits % 2 else square_qam)(2**bits) for bits in range(4, 11)},
    "APSK": {
        "16APSK": apsk((4, 1, 0.5), (12, 2.85, 0.5)),  # DVB-S2's radii at a code rate of 3/4, for this and the next.
        "32APSK": apsk((4, 1, 0.5), (12, 2.84, 0.5), (16, 5.27, 0)),
        "64APSK": apsk((4, 1, 0.5), (12, 2.4, 0.5), (20, 4.3, 0.5), (28, 7, 0.5)),
        "128APSK": apsk((8, 1, 0.5), (16, 2, 0.5), (24, 3, 0.5), (32, 4, 0.5), (48, 5, 0.5)),
    },
}
CONSTELLATIONS = {name: points for members in _BY_FAMILY.values() for name, points in members.items()}
WAVEFORMS = [constellation(name, family, points) for family, own in _BY_FAMILY.items() for name, points in own.items()]
