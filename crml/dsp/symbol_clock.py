"""A linear modulation's symbol rate and timing, from the spectral line at that rate.

`envelope_clock` is the textbook's estimator, on samples at baseband. `band_edge_clock` works on the FFT of a whole
entry, and leaves out the middle of the band, which adds only noise to the line.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.bands import take_bins
from crml.dsp.samples import power_of

USUAL_EXCESS = 1.2  # A box's width over its symbol rate. Roll-offs of 0.2 to 0.5 give 1.1 to 1.3.
_EXCESS_SPREAD = 0.06
_MIN_RATE, _MAX_RATE = 0.68, 1.0  # What `envelope_clock` searches, in box widths.


class Clock(NamedTuple):
    rates: NDArray[np.float64]
    phases: NDArray[np.floating]  # The first symbol's time, in symbols.
    strengths: NDArray[np.float32]  # Of the line.


class Bands(NamedTuple):
    """Boxes whose samples fit one size of FFT. Frequencies are in bins of `spectra`."""

    spectra: NDArray[np.complex64]  # Of whole entries.
    rows: NDArray[np.int64]
    middles: NDArray[np.int64]  # The bin nearest each centre.
    widths: NDArray[np.float32]
    size: int

    def bins(self, offsets: NDArray[np.int64]) -> NDArray[np.complex64]:
        return take_bins(self.spectra, self.middles, offsets, rows=self.rows)


def envelope_clock(samples: NDArray[np.complex64], widths: NDArray, lengths: NDArray) -> Clock:
    """Find the strongest line in each row's squared envelope, after Oerder and Meyr.

    A row has unit mean power, and holds a signal in its first `lengths` samples. Rates are in cycles a sample, and
    strengths are the lines' amplitudes.

    >>> symbols = np.random.default_rng(0).choice([-1, 1], 100)
    >>> samples = np.convolve(np.kron(symbols, np.eye(8)[0]), np.hanning(17))[6:806]  # Their peaks are at 2, 10, ...
    >>> clock = envelope_clock((samples / samples.std() + 0j)[None], widths=np.array([0.15]), lengths=np.array([800]))
    >>> clock.rates.tolist(), clock.phases.round(2).tolist()
    ([0.125], [0.25])
    """
    count, n_samples = samples.shape
    size, widths, lengths = scipy.fft.next_fast_len(4 * n_samples, real=True), widths[:, None], lengths[:, None]
    envelope = samples.real**2 + samples.imag**2 - (n_samples / lengths).astype(np.float32)
    lines = scipy.fft.rfft(np.where(np.arange(n_samples) < lengths, envelope, 0), size)
    lines = lines[:, : int(widths.max() * _MAX_RATE * size) + 2]
    frequencies = np.arange(lines.shape[1], dtype=np.float32) / size
    is_searched = (frequencies >= _MIN_RATE * widths) & (frequencies <= _MAX_RATE * widths)
    levelled = np.where(is_searched, np.abs(lines) * frequencies**2, 0)  # The floor under the line slopes down.
    peaks = np.maximum(levelled.argmax(axis=1), 1)
    line = lines[np.arange(count), peaks]
    return Clock(peaks / size, -np.angle(line) / (2 * np.pi) % 1, np.abs(line) / n_samples)


def band_edge_clock(
    bands: Bands, width_errors: NDArray[np.float32], filled: float
) -> tuple[Clock, NDArray[np.float32]]:
    """Find the line in the product of each signal's two band edges, which repeat each other.

    `width_errors` says how far off each width may be, as a fraction of it. `filled` is the fraction of the FFT's length
    that holds samples. Rates are in bins, and strengths are the lines' power over what noise would give. With the
    clock come its log odds against the next best line.

    >>> symbols = np.fft.fft(np.random.default_rng(0).choice([-1, 1], 100))
    >>> offsets = np.arange(-400, 400)
    >>> spectrum = np.fft.ifftshift(symbols[offsets % 100] * np.clip(2 - np.abs(offsets) / 34, 0, 1))
    >>> bands = Bands(spectrum[None], np.array([0]), middles=np.array([0]), widths=np.float32([124]), size=512)
    >>> band_edge_clock(bands, width_errors=np.float32([0.03]), filled=1)[0].rates.round(1).tolist()
    [100.0]
    """
    size, widths, rows = bands.size, bands.widths[:, None], np.arange(len(bands.rows))
    half, steps = np.rint(widths / USUAL_EXCESS / 2).astype(np.int64), np.arange(size // 4) - size // 8
    weights = np.maximum(1 - np.square(steps.astype(np.float32) / (0.24 * widths)), 0)
    upper, lower = (scipy.fft.ifft(bands.bins(side * half + steps) * weights, overwrite_x=True) for side in (1, -1))
    product = upper * lower.conj()
    reach = size // 4  # In quarters of a bin, on each side of the usual rate.
    lines = scipy.fft.fft(product, size)[:, np.arange(-reach, reach + 1)]
    strengths = power_of(lines) / (power_of(product).sum(axis=1, keepdims=True) + 1e-30) * (0.25 * widths / reach)
    shifts, usual_rates = np.arange(-reach, reach + 1, dtype=np.float32) / 4, np.maximum(2 * half, 1).astype(np.float32)
    deviations = np.hypot(_EXCESS_SPREAD, 1.4 * width_errors).clip(max=0.15)[:, None] * usual_rates
    odds = np.where(np.abs(shifts) < 0.6 * half, strengths - np.square(shifts / deviations) / 2, -np.inf)
    peaks = odds[:, 1:-1].argmax(axis=1) + 1
    before, top, after = (np.abs(lines[rows, peaks + side]) for side in (-1, 0, 1))
    fractions = np.clip((before - after) / (2 * (before - 2 * top + after) - 1e-30), -0.5, 0.5) / 4
    # The line's phase is surest in the middle of the entry, so the rate's last fraction turns about that point.
    phases = -(np.angle(lines[rows, peaks]) / (2 * np.pi) - fractions * filled / 2) % 1
    others = np.where(np.abs(np.arange(2 * reach + 1) - peaks[:, None]) > 5, odds, -50).max(axis=1)
    rates = np.maximum(2 * half[:, 0] + shifts[peaks] + fractions, 1)
    margins = np.nan_to_num(odds[rows, peaks], neginf=-50) - others.clip(-50)
    return Clock(rates, phases, strengths[rows, peaks]), margins
