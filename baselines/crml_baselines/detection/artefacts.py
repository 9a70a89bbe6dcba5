"""Telling what a receiver or a transmitter made by the way from the signals themselves."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.samples import power_of
from crml.dsp.statistics import is_modulated
from crml_baselines.detection.block import Block
from crml_baselines.detection.finds import Find

_PRODUCTS = (-1, 2, -2, 3, -3, 5)  # IQ imbalance and a bent amplifier copy a signal to these multiples.
_CARRIERLESS = ("PSK", "QAM", "APSK")


def is_noise(block: Block, find: Find, family: str = "") -> bool:
    """Whether a box holds a receiver's DC, a click, or its own noise: at a raised gain, or on its filter's edge."""
    if find.snr < 0.3 or block.heard_share(find.center, find.width) < 0.5:
        return True
    is_at_dc = abs(find.center) < find.seen_width / 2 and find.width < 0.01
    is_lasting = is_at_dc and find.length > 0.5 * block.length
    if (is_at_dc and family == "tone") or (is_lasting and find.snr < 4):
        return True
    if find.width * find.length < 24 and block.is_at_edge(find.center, find.width):  # The filter rings after a click.
        return family != "tone" or find.length < find.window
    is_broad = find.width * block.heard_share(find.center, find.width) > 0.6 * block.heard_width
    if not (
        is_lasting
        or is_broad
        or ((find.snr < 3 or find.length > 0.9 * block.length) and block.is_at_edge(find.center, find.width))
    ):
        return False
    samples = block.baseband(find.center, find.seen_width, *find.middle(2**16)).samples
    power = power_of(samples)
    if power.sum() ** 2 / np.square(power).sum() < 0.1 * min(len(power), 1000):
        return True
    if is_lasting and power_of(np.diff(samples)).mean() < 0.02 * power.mean():  # A DC offset that wanders.
        return True
    return len(samples) > (2048 if is_broad and find.snr > 6 else 400) and not is_modulated(
        samples - samples.mean() * is_at_dc
    )


def _is_splatter(block: Block, weak: Find, strong: Find) -> bool:
    """Whether a far weaker box starts and stops with a burst."""
    is_faint = strong.snr > 30 * weak.snr and weak.width > 0.03 * strong.width and strong.length < 0.95 * block.length
    return is_faint and max(abs(strong.start - weak.start), abs(strong.stop - weak.stop)) < 0.1 * strong.length


def _coherence(source: NDArray[np.complex64], own: NDArray[np.complex64], bins: NDArray[np.bool_], k: int) -> float:
    copy = scipy.fft.fft((source if k > 0 else source.conj()) ** abs(k))[bins]
    return float(abs(np.vdot(copy, own)) ** 2 / (power_of(copy).sum() * power_of(own).sum() + 1e-30))


def is_copy(block: Block, weak: Find, strong: Find, strong_family: str) -> bool:
    """Whether a signal is a far stronger one's splatter, or is its image, a harmonic or a sidelobe."""
    if strong.snr * strong.seen_width < 8 * weak.snr * weak.seen_width or weak.shared_time(strong) < 0.7 * weak.length:
        return False
    gap = (abs(weak.center - strong.center) - weak.width / 2) / strong.seen_width
    if (gap < 3 or strong.snr > 1000 * weak.snr) and _is_splatter(block, weak, strong):
        return True
    start = int(max(weak.start, strong.start))
    stop = int(min(weak.stop, strong.stop, start + min(2000 / strong.seen_width, 2**18)))
    distances = {k: abs((weak.center - k * strong.center + 0.5) % 1 - 0.5) for k in _PRODUCTS}
    orders = [k for k in _PRODUCTS if distances[k] < (abs(k) * strong.seen_width + weak.seen_width) / 2]
    may_be_sidelobe = gap < 6 and strong_family in _CARRIERLESS and strong.snr > 3 * weak.snr
    if not (orders or may_be_sidelobe) or stop - start < 256:
        return False
    spectrum = scipy.fft.fft(block.samples[start:stop], scipy.fft.next_fast_len(stop - start))
    frequencies, least = scipy.fft.fftfreq(len(spectrum)), 24 / len(spectrum)
    in_weak, in_strong = (np.abs(frequencies - f.center) <= max(0.55 * f.seen_width, least) for f in (weak, strong))
    source, own = scipy.fft.ifft(spectrum * (in_strong & ~in_weak)), spectrum[in_weak]
    source /= np.abs(source).max() + 1e-30
    if may_be_sidelobe:  # It carries the same symbols, whole symbol rates away, so their product has a line.
        lines = power_of(scipy.fft.fft(scipy.fft.ifft(spectrum * in_weak) * source.conj()))
        at = int(lines.argmax())
        if lines[at] > 40 * np.median(lines.take(np.arange(at - 40, at + 41), mode="wrap")):
            return True
    least_coherence = max(0.3 * weak.snr / (1 + weak.snr), 12 / len(own))
    return any(_coherence(source, own, in_weak, k) > least_coherence for k in orders)
