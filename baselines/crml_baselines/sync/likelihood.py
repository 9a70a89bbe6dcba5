"""How well a constellation explains a signal's symbols, once the gain and an equaliser are fitted by EM.

The model is `y[k] - sum_j a[j] b[j, k] = g(k) s[k] + noise`. The gain g is a complex quadratic in time. The real taps a
weigh six streams b made from y: the sums of its neighbours at 1, 2 and 3 symbols, which undo a short pulse's
interference; its slope, plain and growing with time, which mend the timing and the rate; and the turned difference of
its neighbours, which mends a filter that is off centre.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.compute.elementary import log, multiply, phasor, total
from crml.compute.jit import inline, kernel, subroutine
from crml.compute.lanes import WIDTH, Lanes, cast, load, maximum, ramp, rint, spread, store, view
from crml.waveforms.families.constellations import CONSTELLATIONS
from crml_baselines.sync.carrier import TRIED, Guesses
from crml_baselines.sync.timing import Symbols

ROUNDS = 12
TAPS = 6
_STRAY = 1e-3  # The density of a symbol that fits no point, so that one cannot ruin a fit.
_MIN_NOISE = 6e-4
_COOLING = 0.7  # The noise may fall by this factor in each round.
# EM's steps are too short while its decisions are soft. Once they are firm, long ones would swing ever wider.
_FIRST_STEP, _LAST_STEP = 1.3, 0.7
_TAP_VARIANCE, _SLOPE_VARIANCE, _BEND_VARIANCE = 0.003, 0.2, 0.02  # Priors, which keep a fit off the noise.
# Rows of the scratch streams: I and Q of y and of each b, then these.
_TIME, _BEND, _USED = 2 * TAPS + 2, 2 * TAPS + 3, 2 * TAPS + 4
# Slots of the sums.
_GRAM, _PULL, _TAP_PULL, _ERROR, _FITTING, _LIKELIHOOD = 0, 6, 12, 12 + TAPS, 13 + TAPS, 14 + TAPS


class Fits(NamedTuple):
    """Each field's first two axes are (boxes, guesses)."""

    likelihoods: NDArray[np.float32]  # Their logs.
    noises: NDArray[np.float32]
    gains: NDArray[np.float32]  # I and Q of the level, of the slope, and of the bend.
    taps: NDArray[np.float32]  # In the order of the streams b.

    @property
    def gain_changes(self) -> NDArray[np.float32]:
        """The slope and the bend."""
        return self.gains[..., 2:]


@inline
def _rough_exp2(x: Lanes) -> Lanes:
    """2^x to 0.2 %, for x up to 0."""
    x = maximum(x, spread(-60, np.float32))
    whole = rint(x)
    rest = x - whole
    return view(view(1.0004 + rest * (0.7034 + rest * 0.2384), np.int32) + (cast(whole, np.int32) << 23), np.float32)


@subroutine
def _make_streams(values: NDArray, count: int, frequency: float, phase: float, streams: NDArray) -> None:
    """Take the carrier off, and fill the scratch rows."""
    stop = WIDTH + count
    for k in range(0, min(stop + 2 * WIDTH, values.shape[1]) - WIDTH + 1, WIDTH):
        from_middle = ramp(np.float32) + (k - WIDTH - (count - 1) / 2)
        cosine, sine = phasor(from_middle * -frequency - phase)
        real, imag = multiply(load(values[0], k), load(values[1], k), cosine, sine)
        slope_real, slope_imag = multiply(load(values[2], k), load(values[3], k), cosine, sine)
        time, spin = from_middle * (2 / max(count, 1)), 2 * math.pi * frequency
        for row, (value, slope) in enumerate(((real, slope_real + imag * spin), (imag, slope_imag - real * spin))):
            store(streams[row], k, value)
            store(streams[8 + row], k, slope * 0.5)
            store(streams[10 + row], k, slope * time)
        store(streams[_TIME], k, time)
        store(streams[_BEND], k, time * time * 1.5 - 0.5)
    for k in range(WIDTH, stop, WIDTH):
        for row in range(2):
            for lag in range(1, 4):
                store(streams[2 * lag + row], k, load(streams[row], k + lag) + load(streams[row], k - lag))
            store(streams[13 - row], k, (load(streams[row], k + 1) - load(streams[row], k - 1)) * (0.5 - row))
    for k in range(streams.shape[1]):  # The first and last symbols lack half of their pulse.
        streams[_USED, k] = WIDTH < k < stop - 1


@inline
def _add(sums: NDArray, slot: int, lanes: Lanes) -> None:
    store(sums, slot * WIDTH, load(sums, slot * WIDTH) + lanes)


@inline
def _soft_decision(real: Lanes, imag: Lanes, power: Lanes, base: Lanes, points: NDArray) -> tuple:
    """Sum w, w s and w |s|^2 over the points s, with log2 w = base + Re((real + j imag) s*) - power |s|^2."""
    odds = mean_real = mean_imag = energy = spread(0, np.float32)
    for s in range(len(points)):
        weight = _rough_exp2(base + real * points[s, 0] + imag * points[s, 1] - power * points[s, 2])
        odds, energy = odds + weight, energy + weight * points[s, 2]
        mean_real, mean_imag = mean_real + weight * points[s, 0], mean_imag + weight * points[s, 1]
    return odds, mean_real, mean_imag, energy


@subroutine
def _expect(
    streams: NDArray, count: int, points: NDArray, gain: NDArray, taps: NDArray, noise: float, sums: NDArray
) -> None:
    for slot in range(_LIKELIHOOD + 1):
        store(sums, slot * WIDTH, spread(0, np.float32))
    sharpness, stray = 1 / (noise * math.log(2)), _STRAY * len(points) * noise
    for k in range(WIDTH, WIDTH + count, WIDTH):
        time, bend, used = load(streams[_TIME], k), load(streams[_BEND], k), load(streams[_USED], k)
        real, imag = load(streams[0], k), load(streams[1], k)
        for j in range(TAPS):
            real, imag = real - load(streams[2 * j + 2], k) * taps[j], imag - load(streams[2 * j + 3], k) * taps[j]
        gain_real, gain_imag = time * gain[2] + bend * gain[4] + gain[0], time * gain[3] + bend * gain[5] + gain[1]
        power, gain_power = real * real + imag * imag, gain_real * gain_real + gain_imag * gain_imag
        seen_real, seen_imag = multiply(real, imag, gain_real, gain_imag * -1)
        odds, mean_real, mean_imag, energy = _soft_decision(
            seen_real * (2 * sharpness), seen_imag * (2 * sharpness), gain_power * sharpness, power * -sharpness, points
        )
        share = used / (odds + stray)
        fitting, mean_real, mean_imag, energy = odds * share, mean_real * share, mean_imag * share, energy * share
        pull_real, pull_imag = multiply(real, imag, mean_real, mean_imag * -1)
        pull_real, pull_imag = pull_real - gain_real * energy, pull_imag - gain_imag * energy
        for j, basis in enumerate((used, time, bend)):
            _add(sums, _GRAM + j, energy * basis)
            _add(sums, _PULL + 2 * j, pull_real * basis)
            _add(sums, _PULL + 2 * j + 1, pull_imag * basis)
        for j, product in enumerate((time * time, time * bend, bend * bend)):
            _add(sums, _GRAM + 3 + j, energy * product)
        sent_real, sent_imag = multiply(gain_real, gain_imag, mean_real, mean_imag)
        miss_real, miss_imag = real * fitting - sent_real, imag * fitting - sent_imag
        for j in range(TAPS):
            _add(sums, _TAP_PULL + j, miss_real * load(streams[2 * j + 2], k) + miss_imag * load(streams[2 * j + 3], k))
        _add(sums, _ERROR, power * fitting - (real * sent_real + imag * sent_imag) * 2 + gain_power * energy)
        _add(sums, _FITTING, fitting)
        _add(sums, _LIKELIHOOD, log((odds + stray) * (1 / (len(points) * noise))) * used)
    for slot in range(_LIKELIHOOD + 1):
        sums[slot] = total(load(sums, slot * WIDTH))


@inline
def _maximise(sums: NDArray, noise: float, step: float, gain: NDArray, taps: NDArray) -> None:
    """Step the gain by its 3 x 3 normal equations. The streams are nearly orthogonal, so each tap steps alone."""
    a, b, c, e = sums[_GRAM] + 1e-3, sums[_GRAM + 1], sums[_GRAM + 2], sums[_GRAM + 4]
    d, f = sums[_GRAM + 3] + noise / _SLOPE_VARIANCE, sums[_GRAM + 5] + noise / _BEND_VARIANCE
    aa, ab, ac, bb, bc, cc = d * f - e * e, c * e - b * f, b * e - c * d, a * f - c * c, b * c - a * e, a * d - b * b
    scale = step / (a * aa + b * ab + c * ac)
    for part in range(2):
        x = sums[_PULL + part]
        y = sums[_PULL + 2 + part] - gain[2 + part] * noise / _SLOPE_VARIANCE
        z = sums[_PULL + 4 + part] - gain[4 + part] * noise / _BEND_VARIANCE
        gain[part] += scale * (aa * x + ab * y + ac * z)
        gain[2 + part] += scale * (ab * x + bb * y + bc * z)
        gain[4 + part] += scale * (ac * x + bc * y + cc * z)
    stiffness = noise / (2 * _TAP_VARIANCE)
    for j in range(TAPS):
        power = sums[_FITTING] * (2 if j < 3 else 1)
        taps[j] += step * (sums[_TAP_PULL + j] - taps[j] * stiffness) / (power + stiffness)


@kernel
def _fit_all(
    symbols: tuple, guesses: tuple, tables: tuple, steps: NDArray, equalise: bool, scratch: tuple, out: tuple
) -> None:
    (values, counts, noises, amplitudes), (frequencies, phases) = symbols, guesses
    (points, spans, blurs), (streams, sums), fits = tables, scratch, Fits(*out)
    for b in range(len(values)):
        for h in range(len(spans)):
            _make_streams(values[b], counts[b], frequencies[b, h], phases[b, h], streams)
            gain, taps, own = fits.gains[b, h], fits.taps[b, h], points[spans[h, 0] : spans[h, 1]]
            for j in range(3):
                gain[2 * j] = amplitudes[b, j] * math.sqrt(max(1 - noises[b], 0.1))
            noise = noises[b] + blurs[h]
            for step in steps:
                _expect(streams, counts[b], own, gain, taps, noise, sums)
                _maximise(sums, noise, step, gain, taps)
                if not equalise:
                    for j in range(TAPS):
                        taps[j] = 0
                noise = max(sums[_ERROR] / (sums[_FITTING] + 1e-3), _COOLING * noise, _MIN_NOISE)
            _expect(streams, counts[b], own, gain, taps, noise, sums)
            fits.likelihoods[b, h], fits.noises[b, h] = sums[_LIKELIHOOD], noise


def _tables() -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.float64]]:
    """Return every point as (I, Q, power); and for each guess, its points' range and the noise that it starts with."""
    sets = [CONSTELLATIONS[name] for name, _, tries in TRIED for _ in range(tries)]
    points, stops = np.concatenate(sets), np.cumsum([len(each) for each in sets])
    blurs = [min(0.3 * np.abs(each[1:] - each[0]).min() ** 2, 0.15) for each in sets]
    table = np.stack([points.real, points.imag, np.abs(points) ** 2], axis=1).astype(np.float32)
    return table, np.stack([np.r_[0, stops[:-1]], stops], axis=1), np.array(blurs)


_TABLES = _tables()


def fit_constellations(
    symbols: Symbols, amplitudes: NDArray[np.float32], guesses: Guesses, *, rounds: int = ROUNDS, equalise: bool = True
) -> Fits:
    """Fit every guess of every box.

    >>> values = np.zeros((1, 4, 64 + 2 * WIDTH), np.float32)
    >>> qpsk = np.random.default_rng(0).choice(CONSTELLATIONS["QPSK"], 64)
    >>> values[0, :2, WIDTH:-WIDTH] = qpsk.real, qpsk.imag
    >>> symbols, guesses = Symbols(values, np.array([64]), np.float32([0.01])), Guesses(*np.zeros((3, 1, 6), "f4"))
    >>> TRIED[fit_constellations(symbols, np.float32([[1, 0, 0]]), guesses).likelihoods.argmax()][0]
    'QPSK'
    """
    shape, steps = guesses.frequencies.shape, np.linspace(_FIRST_STEP, _LAST_STEP, rounds)
    fits = Fits._make(np.zeros((*shape, *more), np.float32) for more in ((), (), (6,), (TAPS,)))
    streams = np.zeros((_USED + 1, symbols.values.shape[2]), np.float32)
    sums = np.zeros((_LIKELIHOOD + 1) * WIDTH, np.float32)
    carriers = guesses.frequencies, guesses.phases
    _fit_all((*symbols, amplitudes), carriers, _TABLES, steps, equalise, (streams, sums), tuple(fits))
    return fits
