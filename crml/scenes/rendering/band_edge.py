"""Signals that reach past the band's edge. What lies outside is filtered off, and never wraps round."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.compute.buffers import empty_floats
from crml.compute.lanes import WIDTH
from crml.dsp.bands import fft_offsets
from crml.dsp.samples import as_complex
from crml.scenes.signals import Signals

_REACH = 1  # A signal is cut if it is within this many widths of the edge. Its skirts end before that.
_TRANSITION = 0.04  # The filter falls over this share of the box, inside the band.
_MARGIN_CYCLES = 4  # Of that transition. The filter rings no longer than this.

# Writes signals as they leave their transmitters: (signals, oversampling, first sample, samples wanted, output).
Sender = Callable[[Signals, int, float, NDArray[np.int64], NDArray[np.float32]], None]


def crosses_edge(signals: Signals, band_hz: float) -> NDArray[np.bool_]:
    return np.abs(signals.sent_center_hz) + _REACH * signals.sent_bandwidth_hz > band_hz / 2


def _oversampled(signal: Signals, times: int) -> Signals:
    burst = signal.burst
    faster = replace(
        burst, step_rate=burst.step_rate / times, length=burst.length * times, skipped=burst.skipped * times
    )
    return replace(signal, burst=faster)


def write_cut(send: Sender, signal: Signals, band_hz: float, first_sample: int, wanted: int, out: NDArray) -> None:
    """Write what is inside the band of one signal, centred on its box, to `out` of shape (2, samples)."""
    sent_center, center = signal.sent_center_hz[0] / band_hz, signal.center_hz[0] / band_hz
    times = math.ceil(2 * _REACH * signal.sent_bandwidth_hz[0] / band_hz)
    transition = _TRANSITION * signal.bandwidth_hz[0] / band_hz
    margin = min(math.ceil(_MARGIN_CYCLES / transition), 4 * wanted)
    size = 2 * WIDTH * scipy.fft.next_fast_len(math.ceil((wanted + 2 * margin) / (2 * WIDTH)))
    planes = empty_floats(1, 2, times * size + WIDTH)
    send(_oversampled(signal, times), times, times * (first_sample - margin), np.array([times * size]), planes)
    spectrum = scipy.fft.fft(as_complex(planes[0, :, : times * size]), norm="forward", overwrite_x=True)

    shift = round((center - sent_center) * size)  # In bins. The rest of the way is a phasor.
    bins = fft_offsets(size) + shift
    inside = np.clip((0.5 - np.abs(sent_center + bins / size)) / transition, 0, 1)
    gains = np.where(np.abs(bins) < len(spectrum) / 2, np.sin(np.pi / 2 * inside) ** 2, 0).astype(np.float32)
    cut = scipy.fft.ifft(spectrum.take(bins, mode="wrap") * gains, norm="forward", overwrite_x=True)[margin:][:wanted]
    cut *= np.exp(2j * np.pi * (shift / size - (center - sent_center)) * np.arange(wanted)).astype(np.complex64)
    out[0, :wanted], out[1, :wanted] = cut.real, cut.imag
