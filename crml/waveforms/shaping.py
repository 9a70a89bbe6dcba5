"""Kernels that turn random symbols into pulse-shaped samples at any symbol rate.

Between two symbols the signal is a polynomial in time. `_interval_polynomials` finds it for 16 intervals at once, and
`_evaluate` reads it at whichever samples fall in each.
"""

import math

import numpy as np
from numpy.typing import NDArray

from crml.compute.jit import inline, kernel
from crml.compute.lanes import WIDTH, Lanes, load, ramp, spread, store
from crml.randomness.philox import WORDS_PER_BLOCK, block_of_words

SYMBOL_ORIGIN = 2**30 + 16  # The random word of symbol 0. Earlier symbols keep the first samples in steady state.
_AHEAD = 16 * WIDTH  # Intervals whose symbols are drawn at a time.
SYMBOL_ROOM = _AHEAD + 4 * WORDS_PER_BLOCK  # Enough for the longest pulse too.


@inline
def _draw_symbols(
    key: int, entry_id: int, signal: int, first: int, count: int, points: NDArray, words: NDArray, symbols: NDArray
) -> None:
    block, skip = divmod(SYMBOL_ORIGIN + first, WORDS_PER_BLOCK)
    for start in range(0, skip + count, WORDS_PER_BLOCK):
        drawn = block_of_words(key, entry_id, signal, block + start // WORDS_PER_BLOCK)
        for part in range(4):
            store(words, start + part * WIDTH, drawn[part])
    for k in range(count):
        point = (np.uint64(words[np.uint64(skip + k)]) * np.uint64(len(points))) >> np.uint64(32)
        symbols[0, np.uint64(k)], symbols[1, np.uint64(k)] = points[point, 0], points[point, 1]


@inline
def _interval_polynomials(
    symbols: NDArray, is_real: bool, first: int, span: int, pulse: NDArray, polynomials: NDArray
) -> None:
    for plane in range(1 if is_real else 2):
        c0 = c1 = c2 = c3 = c4 = c5 = c6 = c7 = spread(0, np.float32)
        for m in range(len(pulse)):
            # The pulse is symmetric, so interval m and its mirror image share their coefficients, up to sign.
            x, mirrored, p = load(symbols, (plane, first + span - 1 - m)), load(symbols, (plane, first + m)), pulse[m]
            even, odd = x + mirrored, x - mirrored
            c0, c1, c2, c3 = c0 + even * p[0], c1 + odd * p[1], c2 + even * p[2], c3 + odd * p[3]
            c4, c5, c6, c7 = c4 + even * p[4], c5 + odd * p[5], c6 + even * p[6], c7 + odd * p[7]
        for term, sums in enumerate((c0, c1, c2, c3, c4, c5, c6, c7)):
            store(polynomials, (8 * plane + term) * WIDTH, sums)


@inline
def _horner(polynomials: NDArray, first: int, u: Lanes) -> Lanes:
    value = spread(polynomials[first + 7 * WIDTH], np.float32)
    for term in range(6, -1, -1):
        value = value * u + polynomials[first + term * WIDTH]
    return value


@inline
def _evaluate(
    polynomials: NDArray, is_real: bool, interval: int, start: int, stop: int, time: float, rate: float, out: NDArray
) -> None:
    # Lanes past `stop` hold rubbish, which the next interval writes over.
    offsets = ramp(np.float32) * rate
    while start < stop:
        u = offsets + (time + start * rate)
        real = _horner(polynomials, interval, u)
        imag = spread(0, np.float32) if is_real else _horner(polynomials, 8 * WIDTH + interval, u)
        store(out, (0, start), real)
        store(out, (1, start), imag)
        start += WIDTH


@inline
def shape_intervals(
    symbols: NDArray,
    is_real: bool,
    first: int,
    count: int,
    span: int,
    pulse: NDArray,
    time: float,
    rate: float,
    start: int,
    length: int,
    polynomials: NDArray,
    out: NDArray,
) -> int:
    """Write the samples from `start` on that lie in `count` intervals, and return the next sample.

    Sample 0 is `time` into interval 0. The first interval is number `first`, and `symbols` begin with its oldest.
    """
    period = 1 / rate
    for group in range(0, count, WIDTH):
        _interval_polynomials(symbols, is_real, group, span, pulse, polynomials)
        for k in range(min(WIDTH, count - group)):
            interval = first + group + k
            stop = min(math.ceil((interval + 1 - time) * period), length)
            _evaluate(polynomials, is_real, k, start, stop, time - interval - 0.5, rate, out)
            start = stop
    return start


@inline
def _blend_pulse(pulses: NDArray, position: float, pulse: NDArray) -> None:
    below = int(position)
    above, share = min(below + 1, len(pulses) - 1), np.float32(position - below)
    for m in range(len(pulse)):
        for term in range(8):
            pulse[m, term] = pulses[below, m, term] + share * (pulses[above, m, term] - pulses[below, m, term])


@kernel
def shape_pulses(
    key: int,
    chosen: NDArray,
    lengths: NDArray,
    ids: NDArray,
    numbers: NDArray,
    modulations: NDArray,
    rates: NDArray,
    first_times: NDArray,
    pulse_positions: NDArray,
    tables: tuple[NDArray, NDArray, NDArray, NDArray, int],
    scratch: tuple[NDArray, NDArray, NDArray, NDArray],
    out: NDArray,
) -> None:
    """Write `sum_k a_k pulse(first_time + n rate - k)` to `out`, of shape (signals, 2, samples + 16 spare).

    Only the chosen signals are written, each for its length. Times are in symbols,
    and `rates` in symbols a sample.
    """
    points, first_points, is_real, pulses, span = tables
    words, symbols, pulse, polynomials = scratch
    blended = -1.0
    for s in chosen:
        if pulse_positions[s] != blended:
            blended = pulse_positions[s]
            _blend_pulse(pulses, blended, pulse)
        constellation = points[first_points[modulations[s]] : first_points[modulations[s] + 1]]
        rate, length = rates[s], lengths[s]
        newest = math.floor(first_times[s] + span / 2)  # The last symbol whose pulse has begun at sample 0.
        time = first_times[s] + span / 2 - newest
        intervals, start = int(time + length * rate) + 1, 0
        for first in range(0, intervals, _AHEAD):
            count = min(_AHEAD, intervals - first)
            oldest = newest + first - span + 1
            _draw_symbols(key, ids[s], numbers[s], oldest, count + span - 1, constellation, words, symbols)
            start = shape_intervals(
                symbols,
                is_real[modulations[s]],
                first,
                count,
                span,
                pulse,
                time,
                rate,
                start,
                length,
                polynomials,
                out[s],
            )
