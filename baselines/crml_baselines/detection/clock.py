"""A signal's symbol rate, from the line that its transitions leave in the spectrum of its envelope or its frequency."""

import math

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy import ndimage

from crml.dsp.samples import phasors, power_of
from crml.dsp.statistics import repetition

OVERSAMPLING = 4  # Samples for each cycle of the band that is given. Rates are in cycles for each of those samples.
UNCLOCKED = ("AM", "FM", "CSS", "tone", "radar")
_LEAST_SYMBOLS = 12
_FALSE_LINES = 2e-3  # The chance that noise alone gives a line.


def _lines(series: NDArray[np.floating], low: float, high: float) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Return rates from `low` to `high`, and the strength of each: its power over what noise would hardly reach."""
    size = scipy.fft.next_fast_len(2 * len(series), real=True)
    power = power_of(scipy.fft.rfft((series - series.mean()).astype(np.float32), size))
    first, stop = max(int(low * size), 2 * _LEAST_SYMBOLS), min(int(high * size), len(power) - 1)
    if stop - first < 8:
        return np.zeros(1), np.zeros(1, np.float32)
    group = max(4, (stop - first) // 256)
    around = power[max(first - 8 * group, 1) : stop + 8 * group]
    means = around[: len(around) // group * group].reshape(-1, group).mean(axis=1)
    levels = ndimage.median_filter(means, 17, mode="nearest") / (1 - 0.6 / group)
    places = (np.arange(first, stop) - max(first - 8 * group, 1) + 0.5) / group - 0.5
    usual = np.interp(places, np.arange(len(levels)), levels) + 1e-4 * levels.max() + 1e-30
    return np.arange(first, stop) / size, power[first:stop] / usual / math.log((stop - first) / _FALSE_LINES)


def _fundamental(rates: NDArray[np.float64], strengths: NDArray[np.float32]) -> tuple[float, float]:
    """Return the strongest line's strength, and its rate or that of a clear line of which it is a harmonic."""
    best = int(strengths.argmax())
    for k in range(12, 1, -1):
        at = int(np.searchsorted(rates, rates[best] / k))
        if at and strengths[max(at - 2, 0) : at + 2].max() > max(0.9, 0.25 * strengths[best]):
            return float(strengths[best]), float(rates[best] / k)
    return float(strengths[best]), float(rates[best])


def _smoothed(values: NDArray, length: float) -> NDArray:
    size = max(round(length), 1)
    return ndimage.uniform_filter1d(ndimage.uniform_filter1d(values, size), size) if size > 1 else values


def _from_edges(levels: NDArray[np.floating]) -> float:
    """Return the rate of a two-level signal, whose shortest runs are one symbol and whose edges lie on one grid.

    It takes few symbols and any line code, but needs a signal that stands clear of the noise.
    """
    for length in (1, 2, 4, 8, 16):
        smooth = _smoothed(levels, length)
        smooth = smooth - np.mean(np.quantile(smooth, [0.05, 0.95]))
        before = np.flatnonzero(np.diff(smooth > 0))[:400]
        if len(before) < _LEAST_SYMBOLS:
            break
        edges = before + smooth[before] / (smooth[before] - smooth[before + 1])
        shortest = np.quantile(np.diff(edges), 0.12)
        if shortest < max(2 * length, 2.5):
            continue
        rates = np.arange(0.6, 1.25, 0.1 * shortest / (edges[-1] - edges[0])) / shortest
        # Rising and falling edges each have a grid of their own, as a threshold moves them apart.
        turns = phasors(np.outer(rates, edges - edges[0]))
        fits = (np.abs(turns[:, ::2].sum(axis=1)) + np.abs(turns[:, 1::2].sum(axis=1))) / len(edges)
        if fits.max() > max(0.6, 3.3 / math.sqrt(len(edges))) or fits.max() > 0.93:
            return float(rates[fits.argmax()])
    return math.nan


def _in_phase(samples: NDArray[np.complex64]) -> NDArray[np.float32]:
    """Return BPSK's two levels."""
    return (samples * phasors(np.unwrap(np.angle(_smoothed(samples * samples, 48))) / (-4 * np.pi))).real


def _linear(samples: NDArray[np.complex64], noise: float) -> tuple[float, float]:
    """Any usual pulse spreads its power over 1 to 1.5 symbol rates, whatever its 99 % bandwidth."""
    spectrum = scipy.fft.fft(samples, size := scipy.fft.next_fast_len(len(samples)), norm="ortho")
    group = max(size // 256, 2)
    density = scipy.fft.fftshift(power_of(spectrum))[: size // group * group].reshape(-1, group).mean(axis=1)
    density = np.maximum(ndimage.median_filter(density, 5) - noise * OVERSAMPLING, 0) + 1e-30  # Less any carrier.
    spread = density.sum() ** 2 / np.square(density).sum() / len(density)
    frequencies = scipy.fft.fftfreq(size).astype(np.float32)
    # The line is the product of the band's two edges, so the middle, which adds only noise to it, is turned down.
    edges = np.abs(frequencies) / spread
    filtered = scipy.fft.ifft(spectrum * (np.minimum(edges * 2, 1) ** 2 * np.clip(4 * (1 - edges), 0, 1)))
    rates, strengths = _lines(power_of(filtered[: len(samples)]), 0.55 * spread, 1.5 * spread)
    if strengths.max() > 1:
        return _fundamental(rates, strengths)
    return _fundamental(*_lines(np.square(np.diff(np.abs(_smoothed(samples, 2)))), 0.003, 1.2 / OVERSAMPLING))


def _frequency_shift(samples: NDArray[np.complex64]) -> tuple[float, float]:
    """Widely spaced tones make long symbols, so the frequency is smoothed over several lengths."""
    turns, found = samples[1:] * samples[:-1].conj(), []
    # The frequency stays put for about half a symbol. A line far over that is only the beat between the tones.
    rough = np.angle(_smoothed(turns[:8192], 3))
    likeness = scipy.fft.irfft(power_of(scipy.fft.rfft(rough - rough.mean(), 2 * len(rough))))
    fastest = 1.3 / max(int(np.argmax(likeness < likeness[0] / 2)) - 3, 1)
    for length in (1, 3, 8, 20):
        frequency = np.angle(_smoothed(turns, length))
        highest = min(1.3 / OVERSAMPLING, 0.6 / length, fastest)
        for series in (frequency[2:] - frequency[:-2], frequency - np.median(frequency))[: 2 if length < 8 else 1]:
            found.append(_fundamental(*_lines(np.abs(series), 0.002, highest)))
            if found[-1][0] > 5:
                return found[-1]
    return max(found)


def _ofdm(samples: NDArray[np.complex64]) -> tuple[float, float]:
    lag, correlation = repetition(samples, 24 * OVERSAMPLING)
    if not correlation:
        return 0, math.nan
    products = samples[lag:] * samples[:-lag].conj()
    lines = power_of(scipy.fft.fft(products, size := 16 * scipy.fft.next_fast_len(len(samples))))
    first, stop = int(size / (1.55 * lag)), math.ceil(size / lag) + 1
    return math.inf, (first + int((lines[first:stop] + lines[-first:-stop:-1]).argmax())) / size


def symbol_rate(samples: NDArray[np.complex64], noise: float, family: str) -> float:
    """Return NaN if no line stands out from the noise."""
    if len(samples) < 2 * OVERSAMPLING * _LEAST_SYMBOLS:
        return math.nan
    if family == "ASK" and not math.isnan(rate := _from_edges(np.abs(samples))):
        return rate
    if family in ("FSK", "OFDM"):
        strength, rate = (_frequency_shift if family == "FSK" else _ofdm)(samples)
    else:
        strength, rate = _linear(samples, noise)
    if strength > 1:
        return rate
    if family == "FSK":
        return _from_edges(np.angle(samples[1:] * samples[:-1].conj()))
    return _from_edges(_in_phase(samples)) if family == "PSK" else math.nan
