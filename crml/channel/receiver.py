"""What a receiver does to an entry, in order: passband, DC and spurs, IQ imbalance, clipping, quantisation, gain."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from crml.channel.impairment_keys import RECEIVER_KEYS
from crml.compute.buffers import empty_floats
from crml.compute.elementary import multiply, phasor, store_within, total
from crml.compute.jit import inline, kernel
from crml.compute.lanes import WIDTH, lane, load, maximum, padded, ramp, rint, spread, store
from crml.randomness.stream import Draws
from crml.recipes.recipe import Recipe

_REACH = 8
# The taps of sin(pi f)^16, from the middle one out. The passband's gain is 1 - (1 - edge) times that.
_DROOP = np.array([(-1) ** k * math.comb(2 * _REACH, _REACH + k) / 4**_REACH for k in range(_REACH + 1)], np.float32)


def draw_receiver(recipe: Recipe, draws: Draws) -> dict[str, NDArray[np.float64]]:
    """Return each entry's settings. With `receiver = false` they are all off."""
    settings = {
        key.name: recipe.draw(key.name, draws) if recipe["receiver"] else np.full(len(draws), float(key.default))
        for key in RECEIVER_KEYS
    }
    settings["spur_hz"] = np.where(
        settings["spurs"] > 0, (draws.uniform("spur_hz") - 0.5) * recipe["sample_rate_hz"], np.nan
    )
    return settings | {f"{name}_turns": draws.uniform(f"{name} phase") for name in ("dc", "spur", "image")}


@inline
def _filter(source: NDArray, droop: NDArray, depth: float, length: int, out: NDArray) -> None:
    """`source` has WIDTH zeros on each side."""
    for n in range(0, length, WIDTH):
        dropped = load(source, WIDTH + n) * droop[0]
        for k in range(1, _REACH + 1 if depth else 0):
            dropped += (load(source, WIDTH + n - k) + load(source, WIDTH + n + k)) * droop[k]
        store(out, n, load(source, WIDTH + n) - dropped * depth)


@inline
def _add_tone(planes: NDArray, length: int, amplitude: float, frequency: float, phase: float) -> None:
    step_real, step_imag = phasor(ramp(np.float64) * frequency)
    for block in range(0, length, WIDTH * WIDTH):
        start_real, start_imag = phasor((ramp(np.float64) * WIDTH + block) * frequency + phase)
        for k in range(min(WIDTH, (length - block + WIDTH - 1) // WIDTH)):
            real, imag = multiply(
                step_real, step_imag, amplitude * lane(start_real, k), amplitude * lane(start_imag, k)
            )
            n = block + k * WIDTH
            store(planes, (0, n), load(planes, (0, n)) + real)
            store(planes, (1, n), load(planes, (1, n)) + imag)


@inline
def _mirror(planes: NDArray, length: int, dc: complex, image: complex) -> float:
    """Add the DC offset, and then `image` times the conjugate. Return the RMS of I and Q."""
    energy = 0.0
    for block in range(0, length, WIDTH * WIDTH):
        energies = spread(0, np.float32)
        for n in range(block, min(block + WIDTH * WIDTH, length), WIDTH):
            x, y = load(planes, (0, n)) + dc.real, load(planes, (1, n)) + dc.imag
            real, imag = x + x * image.real + y * image.imag, y + x * image.imag - y * image.real
            store(planes, (0, n), real)
            store(planes, (1, n), imag)
            energies += real * real + imag * imag
        energy += total(energies)
    for n in range(length, length + (-length) % WIDTH):
        energy -= planes[0, n] ** 2 + planes[1, n] ** 2
    return math.sqrt(max(energy, 0) / (2 * length))


@inline
def _convert(plane: NDArray, limit: float, bits: float, gain: float, out: NDArray) -> None:
    """Clip at `limit`, and round to the middle of one of 2^bits equal steps."""
    step = 2 * limit / 2**bits if bits < math.inf else 0.0
    lowest = spread(step / 2 - limit, np.float32)
    for n in range(0, len(out), WIDTH):
        values = load(plane, n)
        if step > 0:
            values = (rint(values * (1 / step) - 0.5) + 0.5) * step
        store_within(out, n, maximum(maximum(values, lowest) * -1, lowest) * -gain)


@kernel
def _receive(settings: tuple, offsets: tuple, droop: NDArray, scratch: tuple, iq: NDArray) -> None:
    (depths, spurs, spur_amplitudes, spur_frequencies, spur_phases, headrooms, bits, gains), (dcs, images) = (
        settings,
        offsets,
    )
    (source, planes), length = scratch, iq.shape[2]
    for e in range(len(iq)):
        for plane in range(2):
            for n in range(length):
                source[WIDTH + n] = iq[e, plane, n]
            _filter(source, droop, depths[e], length, planes[plane])
        for k in range(1, int(spurs[e]) + 1):
            _add_tone(planes, length, spur_amplitudes[e], k * spur_frequencies[e], k * k * spur_phases[e])
        rms = _mirror(planes, length, dcs[e], images[e])
        for plane in range(2):
            _convert(
                planes[plane],
                headrooms[e] * rms if headrooms[e] < math.inf else math.inf,
                bits[e],
                gains[e],
                iq[e, plane],
            )


def receive(settings: Mapping[str, NDArray[np.float64]], sample_rate_hz: float, iq: NDArray[np.float32]) -> None:
    """Change `iq`, of shape (entries, 2, n_samples), in place.

    A converter of one bit, whose rail is at the RMS, leaves only half the rail with each sign.

    >>> from crml.scenes.presets import CRML23
    >>> from crml.randomness.stream import Stream
    >>> recipe, iq = CRML23.with_keys({"headroom_db": 0, "adc_bits": 1}), np.float32([[[1, -7] * 32, [7, -1] * 32]])
    >>> receive(draw_receiver(recipe, Draws(Stream(0, "a"), np.arange(1))), 1e6, iq)
    >>> iq[0, :, :2]
    array([[ 2.5, -2.5],
           [ 2.5, -2.5]], dtype=float32)
    """

    def amplitude(name: str, sign: int = -1) -> NDArray[np.float64]:
        return 10 ** (sign * settings[name] / 20)

    spurs = settings["spurs"], amplitude("spur_below_db"), settings["spur_hz"] / sample_rate_hz, settings["spur_turns"]
    converter = amplitude("headroom_db", 1), settings["adc_bits"], amplitude("gain_db", 1)
    offsets = tuple(
        amplitude(key) * np.exp(2j * np.pi * settings[f"{name}_turns"])
        for name, key in (("dc", "dc_below_db"), ("image", "image_rejection_db"))
    )
    scratch = np.zeros(padded(iq.shape[2]) + 2 * WIDTH, np.float32), empty_floats(2, padded(iq.shape[2]))
    _receive((1 - amplitude("passband_edge_db"), *spurs, *converter), offsets, _DROOP, scratch, iq)
