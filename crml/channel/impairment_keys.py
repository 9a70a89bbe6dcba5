"""The recipe keys of the transmitter and the receiver. Each is off by default, and is a column where it is set."""

import math

from crml.recipes.keys import Flag, Key, Number
from crml.recipes.recipe import Recipe

_DECIBELS = Number(-100, 200, or_inf=True)

TRANSMITTER_KEYS = (
    Key(
        "backoff_db",
        "signal",
        math.inf,
        Number(-10, 60, or_inf=True),
        "The amplifier's saturation over the signal's mean power, in dB. inf is a linear one.",
    ),
    Key("linewidth_hz", "signal", 0, Number(0, 1e10), "Phase noise: the 3 dB width of the carrier's line, in Hz."),
)
RECEIVER_KEYS = (
    Key(
        "passband_edge_db", "entry", 0, Number(0, 100), "How far the receiver's gain falls at the band's edges, in dB."
    ),
    Key("dc_below_db", "entry", math.inf, _DECIBELS, "How far the DC offset is below a 0 dB signal, in dB."),
    Key(
        "spurs", "entry", 0, Number(0, 64, whole=True), "The number of spurs, which lie at multiples of one frequency."
    ),
    Key("spur_below_db", "entry", math.inf, _DECIBELS, "How far each spur is below a 0 dB signal, in dB."),
    Key(
        "image_rejection_db",
        "entry",
        math.inf,
        Number(6, 200, or_inf=True),
        "IQ imbalance: how far each signal's mirror image is below it, in dB.",
    ),
    Key(
        "headroom_db",
        "entry",
        math.inf,
        Number(0, 100, or_inf=True),
        "Where I and Q clip, over their RMS in this entry, in dB.",
    ),
    Key(
        "adc_bits",
        "entry",
        math.inf,
        Number(1, 24, whole=True, or_inf=True),
        "The bits of I and of Q, between the clipping levels.",
    ),
    Key("gain_db", "entry", 0, Number(-100, 100), "The gain from the antenna to the samples, in dB."),
)
RECEIVER_SWITCH = Key(
    "receiver", "dataset", True, Flag(), "false turns off everything from passband_edge_db to gain_db."
)


def keys_in_use(recipe: Recipe, keys: tuple[Key, ...]) -> tuple[Key, ...]:
    return tuple(key for key in keys if recipe[key.name] != key.parsed_default)
