"""Multipath fading with the Jakes Doppler spectrum.

A path's scattered gain is `sum_m w_m exp(2j pi doppler cos(pi (m + 1/2) / M) n)`, with complex Gaussian weights. That
is exactly Gaussian, and its autocorrelation is the M-point Gauss-Chebyshev rule for J0. The gains are found as cubic
polynomials over short segments, so the sinusoids cost nothing for each sample.

A path with no Doppler keeps one gain, and Rayleigh gains have a mean power of 1:

>>> import crml
>>> keys = {"channel": "rayleigh", "doppler_hz": 0, "path_delays_s": [0], "path_gains_db": [0]}
>>> gains = crml.apply_channel(np.ones((5000, 16), complex), sample_rate_hz=1e6, set=keys)
>>> np.allclose(gains[:, 0], gains[:, -1]), round(float(np.mean(np.abs(gains) ** 2)), 1)
(True, 1.0)
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.compute.elementary import multiply, phasor
from crml.compute.jit import inline
from crml.compute.lanes import WIDTH, Lanes, cast, fold, lane, load, ramp, spread, store
from crml.randomness.philox import fill_gaussian

MAX_SINUSOIDS = 256
MAX_DOPPLER = 0.01  # In cycles a sample. A cubic then still spans one set of lanes.
_SEGMENT_RADIANS = 1.0  # The fastest sinusoid turns this far in a segment. The cubic is then within 4e-4.

# Row g holds the cosines for M = 16 (g + 1).
COSINES = np.cos(np.pi * (np.arange(MAX_SINUSOIDS) + 0.5) / np.arange(WIDTH, MAX_SINUSOIDS + 1, WIDTH)[:, None])


class Profile(NamedTuple):
    """The paths and their taps. Times are in samples. `delays` and `amplitudes` are padded to whole lanes."""

    delays: NDArray[np.float64]
    amplitudes: NDArray[np.float32]
    copies: NDArray[np.int64]
    offsets: NDArray[np.int64]
    tap_weights: NDArray[np.float32]
    cosines: NDArray[np.float64]
    sight_cosine: float  # The line of sight's Doppler shift, over the largest.


class Scratch(NamedTuple):
    """A cubic is four real coefficients and then four imaginary ones, in a row of 16."""

    weights: NDArray[np.float32]  # (2, paths * MAX_SINUSOIDS)
    phasors: NDArray[np.float32]  # (2, MAX_SINUSOIDS)
    path_cubics: NDArray[np.float32]  # (paths, 16)
    tap_cubics: NDArray[np.float32]  # (taps, 16)


@inline
def _draw_paths(
    key: int,
    entry_id: int,
    signal: int,
    count: int,
    k_factor: float,
    carrier: float,
    profile: Profile,
    weights: NDArray,
) -> tuple[np.float32, np.float32]:
    """Draw `count` weights for each path, turned by the path's delay on the carrier. Return the line of sight."""
    n_paths = profile.tap_weights.shape[1]
    used = count * n_paths
    fill_gaussian(key, entry_id, signal, 1 / math.sqrt(count), weights[0, :used], weights[1, :used])
    scattered = 1 / math.sqrt(1 + k_factor)
    sight_real = sight_imag = np.float32(0)
    for first in range(0, n_paths, WIDTH):
        cosines, sines = phasor(load(profile.delays, first) * -carrier)
        cosines, sines = cosines * load(profile.amplitudes, first), sines * load(profile.amplitudes, first)
        for path in range(first, min(first + WIDTH, n_paths)):
            cosine, sine = lane(cosines, path - first), lane(sines, path - first)
            if path == 0:
                cosine, sine = np.float32(scattered * cosine), np.float32(scattered * sine)
                sight_real, sight_imag = (
                    np.float32(math.sqrt(k_factor) * cosine),
                    np.float32(math.sqrt(k_factor) * sine),
                )
            for m in range(path * count, (path + 1) * count, WIDTH):
                real, imag = multiply(load(weights, (0, m)), load(weights, (1, m)), cosine, sine)
                store(weights, (0, m), real)
                store(weights, (1, m), imag)
    return sight_real, sight_imag


@inline
def _add_sinusoids(sums: tuple, real: Lanes, imag: Lanes, x: Lanes) -> tuple:
    """Add `(real + j imag) exp(j x u)` to the eight coefficients of a cubic in u."""
    r0, r1, r2, r3, i0, i1, i2, i3 = sums
    # exp(j x u) is c0 + j c1 u + c2 u^2 + j c3 u^3: its Taylor series, less the Chebyshev terms T4 and T5.
    x2 = x * x
    c0, c1 = 1 - x2 * x2 * (1 / 192), x - x * x2 * x2 * (1 / 384)
    c2, c3 = x2 * (x2 * (1 / 24) - 1 / 2), x * x2 * (x2 * (1 / 96) - 1 / 6)
    r0, r1, r2, r3 = r0 + real * c0, r1 - imag * c1, r2 + real * c2, r3 - imag * c3
    i0, i1, i2, i3 = i0 + imag * c0, i1 + real * c1, i2 + imag * c2, i3 + real * c3
    return r0, r1, r2, r3, i0, i1, i2, i3


@inline
def _fit_paths(
    cosines: NDArray,
    middle_turns: float,
    half_radians: float,
    sight: tuple[np.float32, np.float32],
    sight_cosine: float,
    scratch: Scratch,
) -> None:
    """Write each path's gain as a cubic in u, which runs from -1 to 1 over the segment."""
    weights, phasors, cubics, _ = scratch
    for m in range(0, len(cosines), WIDTH):
        cosine, sine = phasor(load(cosines, m) * middle_turns)
        store(phasors, (0, m), cosine)
        store(phasors, (1, m), sine)
    zero = spread(0, np.float32)
    for path in range(len(cubics)):
        sums = zero, zero, zero, zero, zero, zero, zero, zero
        if path == 0:  # The lanes are added up at the end, so each holds a part of the line of sight.
            real, imag = zero + sight[0] / WIDTH, zero + sight[1] / WIDTH
            if sight_cosine:
                cosine, sine = phasor(spread(sight_cosine * middle_turns, np.float64))
                real, imag = multiply(real, imag, cosine, sine)
            sums = _add_sinusoids(sums, real, imag, zero + sight_cosine * half_radians)
        for m in range(0, len(cosines), WIDTH):
            at = path * len(cosines) + m
            real, imag = multiply(
                load(weights, (0, at)), load(weights, (1, at)), load(phasors, (0, m)), load(phasors, (1, m))
            )
            sums = _add_sinusoids(sums, real, imag, cast(load(cosines, m) * half_radians, np.float32))
        r0, r1, r2, r3, i0, i1, i2, i3 = sums
        folded = fold(fold(fold(r0, r1), fold(r2, r3)), fold(fold(i0, i1), fold(i2, i3)))
        store(cubics, (path, 0), fold(folded, folded))


@inline
def _share_among_taps(tap_weights: NDArray, scratch: Scratch) -> None:
    for tap in range(len(tap_weights)):
        cubic = spread(0, np.float32)
        for path in range(len(scratch.path_cubics)):
            cubic += load(scratch.path_cubics, (path, 0)) * tap_weights[tap, path]
        store(scratch.tap_cubics, (tap, 0), cubic)


@inline
def _add_tap(source: NDArray, n: int, c: NDArray, u: Lanes, real: Lanes, imag: Lanes) -> tuple[Lanes, Lanes]:
    gain_real, gain_imag = ((u * c[3] + c[2]) * u + c[1]) * u + c[0], ((u * c[7] + c[6]) * u + c[5]) * u + c[4]
    x, y = load(source, (0, n)), load(source, (1, n))
    return real + x * gain_real - y * gain_imag, imag + x * gain_imag + y * gain_real


@inline
def _filter_segment(
    baseband: NDArray, row: int, start: int, stop: int, profile: Profile, cubics: NDArray, out: NDArray
) -> None:
    """Two sets of lanes go through the taps together, and so share the loads of the coefficients."""
    scale = np.float32(2 / (stop - start))
    samples = ramp(np.float32) - (stop - start - 1) / 2
    for n in range(start, stop, 2 * WIDTH):
        second = min(n + WIDTH, stop - WIDTH)
        u, v = samples * scale, (samples + (second - n)) * scale
        a_real = a_imag = b_real = b_imag = spread(0, np.float32)
        for tap in range(len(cubics)):
            source, offset = baseband[np.uint64(profile.copies[tap]), np.uint64(row)], profile.offsets[tap]
            a_real, a_imag = _add_tap(source, n + offset, cubics[tap], u, a_real, a_imag)
            b_real, b_imag = _add_tap(source, second + offset, cubics[tap], v, b_real, b_imag)
        store(out, (0, n), a_real)
        store(out, (1, n), a_imag)
        store(out, (0, second), b_real)
        store(out, (1, second), b_imag)
        samples += 2 * WIDTH


@inline
def fade(
    key: int,
    entry_id: int,
    signal: int,
    k_factor: float,
    doppler: float,
    carrier: float,
    profile: Profile,
    scratch: Scratch,
    baseband: NDArray,
    row: int,
    stretch: tuple[int, int, int],
    out: NDArray,
) -> None:
    """Pass `baseband[:, row]` through the paths into `out`, for whole lanes. Frequencies are in cycles a sample.

    `stretch` is the time at which the samples begin, their number, and how long this channel is used for in all.
    """
    time, length, span = stretch
    radians = 2 * math.pi * doppler
    # The rule for J0(x) is good to 1e-4 while 2 M exceeds x by this margin.
    count = WIDTH * math.ceil(min(0.53 * radians * span + 7, MAX_SINUSOIDS) / WIDTH)
    cosines = profile.cosines[count // WIDTH - 1, :count]
    sight = _draw_paths(key, entry_id, signal, count, k_factor, carrier, profile, scratch.weights)
    segment = WIDTH * max(1, int(min(_SEGMENT_RADIANS / radians, length) / WIDTH))
    for start in range(0, length, segment):
        stop = min(start + segment, length)
        middle_turns, half_radians = doppler * (2 * time + start + stop - 1) / 2, radians * (stop - start) / 2
        _fit_paths(cosines, middle_turns, half_radians, sight, profile.sight_cosine, scratch)
        _share_among_taps(profile.tap_weights, scratch)
        _filter_segment(baseband, row, start, stop, profile, scratch.tap_cubics, out)
