"""Radar pulse trains: the 12 waveforms of the radar images, and the polytime codes T1 to T4."""

import functools

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key, Number
from crml.waveforms.codes import POLYPHASE_CODES, costas_arrays, polytime_turns
from crml.waveforms.waveform import Design, Random, Waveform

RADAR_PULSES = (
    *("NLFM", "LFM", "BPSK", "QPSK", "Frank", "FSK", "CW", "Costas"),
    *("P1", "P2", "P3", "P4", "T1", "T2", "T3", "T4"),
)
DUTY_CYCLE = Key(
    "duty_cycle",
    "signal",
    [0.2, 0.3, 0.4, 0.5],
    Number(0.01, 0.8),
    "A radar's pulse length over its period. The period is fitted to the box, and the column holds the result.",
)
PULSES_OF_A_CLASS = 32
_CHIP = 4  # Samples.
_SPAN = 0.25  # Of a sweep, or between the outer hops.


def _code(random: Random, count: int, levels: int, min_changes: int) -> list[int]:
    while True:
        code = random.integers(levels, count)
        if len(set(code.tolist())) == levels and np.count_nonzero(np.diff(code)) >= min_changes:
            return code.tolist()


@functools.cache
def sharp_pulse(name: str, number: int) -> NDArray[np.complex64]:
    """Return one of a class's pulses, with square edges. Its parameters have the ranges of `cwt12-varied`.

    >>> sharp_pulse("BPSK", 0).real[::4].round()[:7]
    array([ 1.,  1.,  1., -1., -1., -1.,  1.], dtype=float32)
    """
    from crml.randomness import sequences
    from crml.randomness.stream import Stream
    from crml.waveforms import radar

    random = sequences.Random(Stream(0, "pulses").key(name), number, 0)
    size, other, side = random.uniform(3)
    swept, span = 4 * int(32 + 32 * size), _SPAN if side < 0.5 else -_SPAN  # A time-bandwidth product of 32 to 64.
    match name:
        case "CW":
            return radar.cw(32)
        case "LFM":
            return radar.lfm(swept, span_hz=span)
        case "NLFM":
            return radar.nlfm(swept, span_hz=span, bend=1.1 + 0.3 * other)
        case "BPSK":
            chips = (7, 11, 13)[int(3 * size)]
            return radar.bpsk(_CHIP * chips, barker_length=chips)
        case "QPSK":
            return radar.qpsk(_CHIP * (chips := 8 + int(9 * size)), code=_code(random, chips, 4, 3))
        case "FSK":
            return radar.fsk(swept, code=_code(random, 6 + int(7 * other), 2, 3), span_hz=_SPAN)
        case "Costas":
            arrays = costas_arrays(4 + int(4 * other))
            return radar.costas(swept, code=arrays[int(side * len(arrays))].tolist(), span_hz=_SPAN)
        case _ if name in POLYPHASE_CODES:
            return radar.polyphase(name, _CHIP * (order := 6 + 2 * int(2 * size)) ** 2, order=order)
    steps = 4 + int(3 * size) if name in ("T1", "T2") else 16 + 4 * int(5 * size)
    return np.exp(2j * np.pi * polytime_turns(name, (np.arange(320) + 0.5) / 320, steps)).astype(np.complex64)


def pulse_train(name: str, variant: int, duty_cycle: float) -> Design:
    """The first pulse starts with the box and the last ends with it, so the period is fitted to the box."""
    # A transmitter's edges have a rise time. Square ones would spread the last 1 % over ten times the chip rate.
    rise = np.hanning(9 if name in ("CW", "T1", "T2", "T3", "T4") else 5)[1:-1]
    sharp = sharp_pulse(name, variant)  # Its length is the pulse's, between the half-amplitude points.
    pulse = np.convolve(sharp, rise)
    pulse = (pulse / np.linalg.norm(pulse)).astype(np.complex64)
    wanted_period = len(sharp) / duty_cycle

    def periods_in(count: int) -> int:
        return max(1, min(round((count - len(pulse)) / wanted_period), count // len(pulse) - 1))

    def make(count: int, _: Random) -> NDArray[np.complex64]:
        periods = periods_in(count)
        period, rest = divmod(count - len(pulse), periods)
        train = np.zeros((periods + 2) * period + rest, np.complex64)
        slots = train[rest // 2 :][: (periods + 1) * period].reshape(periods + 1, period)
        slots[:, : len(pulse)] = pulse * np.float32(np.sqrt(count / (periods + 1)))
        return train[:count]

    def realised(count: int) -> dict[str, float]:
        return {"duty_cycle": len(sharp) / ((count - len(pulse)) // periods_in(count))}

    return Design(
        make,
        min_class_steps=len(pulse) * (1 + 1 / max(duty_cycle, 0.25)),
        min_steps=2.25 * len(pulse),
        pulse=pulse,
        realised=realised,
        preferred_steps=len(pulse) + wanted_period,
    )


WAVEFORMS = [
    Waveform(f"radar-{name}", "radar", functools.partial(pulse_train, name), (DUTY_CYCLE,), variants=PULSES_OF_A_CLASS)
    for name in RADAR_PULSES
]
