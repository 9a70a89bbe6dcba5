"""Cumulants and related features of a proposal, taken at its symbols' instants."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.bands import to_baseband
from crml.dsp.boxes import Boxes
from crml.dsp.symbol_clock import Clock, envelope_clock

_AMPLITUDES = np.linspace(0.2, 1.6, 8, dtype=np.float32)


def _sample_symbols(
    alone: NDArray[np.complex64], clock: Clock, lengths: NDArray
) -> tuple[NDArray[np.complex64], NDArray[np.bool_]]:
    """Return each row at its clock's instants, padded with 0; and which of those are symbols."""
    rows, n_samples = np.arange(len(alone))[:, None], alone.shape[1]
    times = (np.arange(int(clock.rates.max() * n_samples) + 1) + clock.phases[:, None]) / clock.rates[:, None]
    is_symbol = times < lengths[:, None] - 1
    before = np.minimum(times, n_samples - 2).astype(np.int64)
    early, late = alone[rows, before], alone[rows, before + 1]
    return np.where(is_symbol, early + (late - early) * (times - before).astype(np.float32), 0), is_symbol


def features(samples: NDArray[np.complex64], boxes: Boxes, lengths: NDArray | None = None) -> NDArray[np.float32]:
    """Return 22 features of each box. None depends on the carrier's phase, or much on its frequency.

    With `lengths`, each box ends after so many samples.

    >>> pulses = np.kron(np.random.default_rng(0).choice([1, 1j, -1, -1j], 200), np.eye(8)[0])
    >>> samples = np.convolve(pulses, np.hanning(9), "same").astype(np.complex64)
    >>> box = Boxes(rows=np.array([0]), centers=np.zeros(1), widths=np.array([0.15]), scores=np.ones(1))
    >>> round(float(features(samples[None], box)[0, 0]), 1)  # QPSK's cumulant C42.
    -1.0
    """
    lengths = np.full(len(boxes.rows), samples.shape[1]) if lengths is None else lengths
    alone = to_baseband(samples, boxes)
    clock = envelope_clock(alone, boxes.widths, lengths)
    symbols, is_symbol = _sample_symbols(alone, clock, lengths)
    counts = np.maximum(is_symbol.sum(axis=1), 1).astype(np.float32)

    def mean(values: NDArray) -> NDArray:
        return (values * is_symbol[:, : values.shape[1]]).sum(axis=1) / counts

    def strongest_line(values: NDArray[np.complex64]) -> NDArray:
        """The largest cyclic moment. Unlike the plain one, it survives a turning carrier."""
        return (
            np.abs(scipy.fft.fft(values, scipy.fft.next_fast_len(4 * samples.shape[1] // 8), axis=1)).max(axis=1)
            / counts
        )

    # Fading is slow: a straight line through the amplitudes removes most of it.
    ramp = (np.arange(symbols.shape[1], dtype=np.float32) + 0.5) / counts[:, None] - 0.5
    level = mean(np.abs(symbols))[:, None] + 1e-12
    symbols = symbols / np.maximum(level + 12 * mean(np.abs(symbols) * ramp)[:, None] * ramp, 0.2 * level)
    symbols /= np.sqrt(mean(np.abs(symbols) ** 2) + 1e-12)[:, None]
    amplitudes = np.abs(symbols)
    directions = symbols / (amplitudes + 1e-6)
    turns, second, fourth = directions[:, 1:] * directions[:, :-1].conj(), mean(amplitudes**4), mean(amplitudes**6)
    columns = [
        second - 2,  # C42.
        fourth - 9 * second + 12,  # C63.
        mean(amplitudes),
        np.log(np.abs(second - 1) + 1e-3),
        clock.strengths,
    ]
    columns += [strongest_line(symbols**2), strongest_line(symbols**4), np.log(counts)]
    columns += [
        strongest_line(directions**4),
        strongest_line(directions**8),
        strongest_line(np.where(np.abs(amplitudes - 1) > 0.2, directions**4, 0)),
    ]
    columns += [np.abs(mean(turns**power)) for power in (2, 4, 8)]
    columns += [mean(np.maximum(1 - np.abs(amplitudes - ring) / 0.2, 0)) for ring in _AMPLITUDES]
    return np.stack(columns, axis=1).astype(np.float32)
