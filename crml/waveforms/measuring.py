"""From a design to its modulator. Its box is measured once, from its own samples."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError
from crml.randomness import sequences
from crml.randomness.stream import Stream
from crml.recipes.keys import Word
from crml.waveforms.pulse import PASS_EDGE, STOP_EDGE, sampled_lowpass
from crml.waveforms.resampling import Resampler, write_endless, write_packet, write_pulse_train
from crml.waveforms.waveform import (
    MIN_CLASS_SYMBOLS,
    MIN_CYCLES,
    Design,
    Modulator,
    Packet,
    PacketDesign,
    Random,
    Waveform,
)

_REFERENCE_SAMPLES = 2**15, 2**18  # The fewest, and the most: long symbols need more.
_NARROWEST, _WIDEST = 0.05, 0.5 / STOP_EDGE
_LINE_BINS = 32  # On each side of a line, the reference's taper spreads it over this many.
_CARRIER_SHARE = 1 / 3  # A line with more of the power than this is a carrier. FSK's tones have up to a quarter.
_CARRIER_WEIGHT = 0.02  # Of the sidebands' power: enough to keep the carrier inside a 99 % band.
_PACKET_WIDTHS = 0.001, 2 * PASS_EDGE * _WIDEST  # It skips the low-pass, so only the resampler limits it.
_REFERENCE_PACKETS = 8  # At the least.

_lowpass = functools.lru_cache(maxsize=256)(sampled_lowpass)


def _reference_random(number: int) -> Random:
    return sequences.Random(Stream(0, "reference").key("symbols"), number, 0)


def _band(density: NDArray[np.float64]) -> tuple[float, float]:
    """Return the width and the middle of the band that leaves 0.5 % of the power on each side.

    >>> np.round(_band(np.repeat([0, 0, 1, 0], 1000)), 3)
    array([0.247, 0.125])
    """
    below = np.cumsum(density) - density / 2
    low, high = np.interp(np.array([0.005, 0.995]) * density.sum(), below, np.arange(len(density))) / len(density) - 0.5
    return high - low, (high + low) / 2


def _reference(design: Design) -> tuple[NDArray[np.float64], float]:
    """Return the design's power spectrum, and its power."""
    if design.pulse is not None:
        return np.abs(np.fft.fftshift(np.fft.fft(design.pulse, 8 * len(design.pulse)))) ** 2, 1
    count = int(np.clip(256 * design.symbol if design.follows_symbol_rate else 0, *_REFERENCE_SAMPLES))
    made = design.make(count, _reference_random(0))
    samples = (made[0] + 1j * made[1] if made.ndim == 2 else made)[:count]
    taper = np.minimum(np.sin(np.pi * (np.arange(len(samples)) + 0.5) / len(samples)) * 16, 1)
    return np.abs(np.fft.fftshift(np.fft.fft(samples * taper))) ** 2, float(
        np.mean(np.abs(samples.astype(complex)) ** 2)
    )


def _sidebands(density: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn a carrier down. Counted in full, it leaves the box, and so the low-pass, too narrow for the modulation."""
    near = np.abs(np.arange(len(density)) - density.argmax()) <= _LINE_BINS
    line, rest = density[near].sum(), density[~near].sum()
    if line <= _CARRIER_SHARE * (line + rest):
        return density
    return np.where(near, density * (_CARRIER_WEIGHT * rest / line), density)


def _check_width(name: str, width: float, whole_width: float, narrowest: float, widest: float) -> None:
    if width < narrowest or whole_width > widest + 0.005:
        raise CrmlError(
            f"99 % of the power of {name} lies in {whole_width:.3g} of its own sample rate; make it with "
            f"{'fewer' if width < narrowest else 'more'} samples for each cycle, "
            f"so that this is {narrowest} to {math.floor(100 * widest + 1e-9) / 100}"
        )


def _rounded(width: float, middle: float, digits: int) -> tuple[float, float]:
    """Machines differ in the last bits of an FFT. Rounding them off keeps the labels the same on all."""
    width = float(f"{width:.3g}")
    return width, float(round(middle, digits)) if abs(middle) > 0.02 * width else 0.0


def _measure_endless(name: str, design: Design, lowpass: bool) -> Modulator:
    density, power = _reference(design)
    whole_width, _ = _band(density) if power > 0 else (0, 0)
    if power > 0 and design.pulse is None and not design.skips_lowpass:
        density = _sidebands(density)
    width, middle = _band(density) if density.any() else (0, 0)
    _check_width(name, width, whole_width, _NARROWEST, _WIDEST)
    width, lowpass = min(width, _WIDEST + 0.005), lowpass and not design.skips_lowpass
    frequencies = np.arange(len(density)) / len(density) - 0.5
    for _ in range(6 if lowpass else 0):  # The low-pass follows the box, and in turn narrows a signal with wide skirts.
        gains = np.clip((STOP_EDGE - np.abs(frequencies - middle) / width) / (STOP_EDGE - PASS_EDGE), 0, 1)
        width, middle = _band(density * gains**2)
    width, middle = _rounded(width * design.widening, middle, 3)
    taps, interpolator = _lowpass(min(float(f"{width:.2g}"), _WIDEST) if lowpass else _WIDEST)
    resampler = Resampler(middle, taps * np.float32(f"{power**-0.5:.4g}"), interpolator)
    class_lengths = design.min_class_steps, MIN_CLASS_SYMBOLS * design.symbol, 2 * MIN_CLASS_SYMBOLS / width
    return Modulator(
        write=functools.partial(write_endless if design.pulse is None else write_pulse_train, design, resampler),
        width=width,
        symbol=design.symbol,
        follows_symbol_rate=design.follows_symbol_rate,
        rate_hz=design.rate_hz,
        min_steps=max(design.min_steps, MIN_CYCLES / width),
        min_class_steps=next(length for length in class_lengths if not math.isnan(length)),
        preferred_steps=design.preferred_steps,
        has_own_edges=design.pulse is not None,
        realised=design.realised,
    )


def _unit_packet(name: str, design: PacketDesign, random: Random) -> Packet:
    """Return a packet of unit power, without the silence around it."""
    made, payload = design.make(random)
    samples = np.asarray(made[0] + 1j * made[1] if made.ndim == 2 else made, np.complex64)
    is_on = samples != 0
    if not is_on.any():
        raise CrmlError(f"{name} made a packet that is empty or all zeros; give each packet some power")
    samples = samples[is_on.argmax() : len(samples) - is_on[::-1].argmax()]
    power = np.square(samples.view(np.float32), dtype=np.float64).sum() / len(samples)
    return Packet(samples * np.float32(power**-0.5), payload)


def _measure_packets(name: str, design: PacketDesign) -> Modulator:
    make, steps = functools.partial(_unit_packet, name, design), 0
    packets: list[NDArray[np.complex64]] = []
    while steps < _REFERENCE_SAMPLES[0] or (len(packets) < _REFERENCE_PACKETS and steps < _REFERENCE_SAMPLES[1]):
        packets.append(make(_reference_random(len(packets))).samples)
        steps += len(packets[-1])
    size = 2 ** math.ceil(math.log2(max(2 * max(map(len, packets)), 1024)))
    width, middle = _band(np.fft.fftshift(sum(np.abs(np.fft.fft(own.astype(complex), size)) ** 2 for own in packets)))
    _check_width(name, width, width, *_PACKET_WIDTHS)
    width, middle = _rounded(width, middle, 2 - math.floor(math.log10(width)))
    return Modulator(
        write=functools.partial(write_packet, Resampler(middle, *_lowpass(_WIDEST))),
        width=width,
        symbol=design.symbol,
        follows_symbol_rate=not math.isnan(design.symbol),
        rate_hz=design.rate_hz,
        min_steps=MIN_CYCLES / width,
        min_class_steps=MIN_CYCLES / width,
        has_own_edges=True,
        make_packet=make,
    )


@functools.lru_cache(maxsize=8192)
def modulator_of(waveform: Waveform, lowpass: bool, variant: int, *values: float) -> Modulator:
    """Return a waveform's modulator, given a value for each of its keys.

    >>> from crml.waveforms.catalog import BUILT_IN
    >>> msk = modulator_of(BUILT_IN["2MSK"], False, 0)
    >>> round(msk.width * msk.symbol, 1)  # MSK's 99 % bandwidth, in symbol rates.
    1.2
    """
    arguments = {
        key.name: key.limits.words[int(value)] if isinstance(key.limits, Word) else value
        for key, value in zip(waveform.keys, values, strict=True)
    }
    design = waveform.design(**arguments, variant=variant) if waveform.variants else waveform.design(**arguments)
    if isinstance(design, PacketDesign) != waveform.is_packet:
        raise TypeError(f"{waveform.name} must have is_packet=True if, and only if, its design is a PacketDesign")
    if isinstance(design, PacketDesign):
        return _measure_packets(waveform.name, design)
    return _measure_endless(waveform.name, design, lowpass) if isinstance(design, Design) else design
