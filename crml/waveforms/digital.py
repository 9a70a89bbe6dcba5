"""Digital waveforms other than a constellation under a root-raised cosine: FSK, NRZ, OQPSK, OFDM and chirps."""

import math

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.randomness.sequences import Random
from crml.waveforms.constellations import CONSTELLATIONS
from crml.waveforms.design import FEWEST_CYCLES, Design, phasors
from crml.waveforms.keys import LOWPASSED_BT
from crml.waveforms.pulse import root_raised_cosine

_OFDM_CONSTELLATIONS = [CONSTELLATIONS[name].astype(np.complex64) for name in ("QPSK", "16QAM", "64QAM")]


def _phase_pulse(times: NDArray[np.float64], bt: float) -> NDArray[np.float64]:
    """The integral, from 0 to 1, of a one-symbol rectangle under a Gaussian filter. Times are from its middle."""
    if bt == math.inf:
        return np.clip(times + 0.5, 0, 1)
    sigma = math.sqrt(math.log(2)) / (2 * math.pi * bt)

    def ramp(time: float) -> float:
        z = time / sigma
        return time * (1 + math.erf(z / math.sqrt(2))) / 2 + sigma * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)

    return np.vectorize(lambda time: ramp(time + 0.5) - ramp(time - 0.5))(times)


def fsk(levels: int, fsk_index: float = 0.5, gaussian_bt: float = math.inf) -> Design:
    """Continuous-phase FSK, whose tones are `fsk_index` symbol rates apart."""
    reach = 1 if gaussian_bt == math.inf else 5
    period = math.ceil(2.2 * fsk_index * (levels - 1) + (4.6 if reach == 1 else 2.2))  # Sharp hops have wider skirts.
    times = np.arange(reach)[::-1, None] + np.arange(period) / period - reach / 2
    # A symbol's interval is a row: the phase that older symbols left, then the symbols still in the filter.
    shapes = np.vstack([np.ones(period), _phase_pulse(times, gaussian_bt)]).astype(np.float32)

    def make(count: int, random: Random) -> NDArray[np.float32]:
        symbols = -(-count // period)
        steps = (random.integers(levels, symbols + reach) - (levels - 1) / 2) * fsk_index
        rows = np.empty((reach + 1, symbols), np.float32)
        left = np.cumsum(steps[:symbols])
        rows[0] = left - np.rint(left)
        for k in range(1, reach + 1):
            rows[k] = steps[k : k + symbols]
        return phasors(rows.T @ shapes)

    return Design(make, period, follows_symbol_rate=True, skips_lowpass=LOWPASSED_BT < gaussian_bt < math.inf)


def nrz(points: NDArray[np.complex64], nrz_bt: float) -> Design:
    """A constellation whose pulse is a square of one symbol under a Gaussian filter, as simple transmitters send."""
    period = math.ceil(4 + 3 * nrz_bt)
    times = np.arange(3)[::-1, None] + (np.arange(period) + 0.5) / period - 1.5
    shapes = ((_phase_pulse(times + 1e-4, nrz_bt) - _phase_pulse(times - 1e-4, nrz_bt)) / 2e-4).astype(np.float32)

    def make(count: int, random: Random) -> NDArray[np.complex64]:
        sent = points[random.integers(len(points), -(-count // period) + 2)]
        return (np.lib.stride_tricks.sliding_window_view(sent, 3) @ shapes).ravel()

    return Design(make, period, fewest=FEWEST_CYCLES * period, follows_symbol_rate=True, skips_lowpass=True)


def oqpsk(rolloff: float) -> Design:
    """QPSK whose Q is half a symbol late, under a root-raised cosine of 12 symbols."""
    pulse = root_raised_cosine(np.arange(-24, 25) / 4, rolloff).astype(np.float32)

    def make(count: int, random: Random) -> NDArray[np.float32]:
        impulses = np.zeros((2, 4 * (count // 4 + 14)), np.float32)
        impulses[0, ::4], impulses[1, 2::4] = (2 * random.integers(2, impulses.shape[1] // 4) - 1 for _ in range(2))
        return np.stack([np.convolve(plane, pulse, "valid") for plane in impulses])

    return Design(make, 4, follows_symbol_rate=True)


def ofdm(subcarriers: int, cyclic_prefix: float) -> Design:
    """Half of the subcarriers lie on each side of an empty one. A signal's all carry QPSK, 16QAM or 64QAM."""
    size, half = 2 * subcarriers, subcarriers // 2
    prefix = round(cyclic_prefix * size)

    def make(count: int, random: Random) -> NDArray[np.complex64]:
        symbols, points = -(-count // (size + prefix)), _OFDM_CONSTELLATIONS[random.integers(3, 1)[0]]
        sent = points[random.integers(len(points), symbols * subcarriers)].reshape(symbols, subcarriers)
        bins = np.zeros((symbols, size), np.complex64)
        bins[:, -half:], bins[:, 1 : half + 1] = sent[:, :half], sent[:, half:]
        bodies = scipy.fft.ifft(bins, norm="ortho", overwrite_x=True)
        return np.hstack([bodies[:, size - prefix :], bodies]).ravel()

    return Design(make, size + prefix, least=4 * (size + prefix), realised=lambda _: {"cyclic_prefix": prefix / size})


def chirp_spread(spreading_factor: float) -> Design:
    """LoRa's modulation: each symbol is an upward sweep that starts at one of its chips and wraps round."""
    chips = 2 ** int(spreading_factor)
    times = np.arange(3 * chips) / 3
    sweep = np.exp(1j * np.pi * times * (times / chips - 1)).astype(np.complex64)
    shifted = np.lib.stride_tricks.sliding_window_view(np.tile(sweep, 2), 3 * chips)

    def make(count: int, random: Random) -> NDArray[np.complex64]:
        starts = 3 * random.integers(chips, -(-count // (3 * chips)))
        return (shifted[starts] * sweep[starts, None].conj()).ravel()  # Every symbol starts and ends at phase 0.

    return Design(make, 3 * chips, fewest=3 * chips)
