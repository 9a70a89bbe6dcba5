"""The recipe keys of the fading channel."""

from collections.abc import Collection

from crml.recipes.keys import Key, Number, Word
from crml.recipes.recipe import Recipe

CHANNELS = ("none", "rayleigh", "rician", "TDL-A", "TDL-B", "TDL-C", "TDL-D", "TDL-E")
FIRST_TDL = 3

CHANNEL_KEYS = (
    Key(
        "channel",
        "signal",
        ["rayleigh", "rician"],
        Word(CHANNELS),
        "The kind of fading, on the paths below; or one of 3GPP's profiles.",
    ),
    Key("delay_spread_s", "dataset", 3e-7, Number(0, 1e3), "The RMS delay spread of the TDL profiles."),
    Key(
        "path_delays_s",
        "dataset",
        [0, 1.8e-7, 3.4e-7],
        Number(0, 1e4),
        "The delay of each path: at most 32 paths and 16,384 samples. Delays are never rounded to samples.",
        is_list=True,
    ),
    Key(
        "path_gains_db",
        "dataset",
        [0, -2, -10],
        Number(-100, 100),
        "The mean power of each path. The powers are scaled to sum to 1.",
        is_list=True,
    ),
    Key(
        "k_factor",
        "signal",
        list(range(1, 11)),
        Number(0, 1e9),
        "Under Rician fading, the first path's line-of-sight power over its scattered power (linear).",
    ),
    Key(
        "doppler_hz",
        "signal",
        list(range(0, 37, 6)),
        Number(0, 1e10),
        "The largest Doppler shift of the Jakes spectrum, at most 1 % of the sample rate. 0 is a constant gain.",
    ),
)


def can_fade(recipe: Recipe) -> bool:
    return set(recipe["channel"].values) != {"none"}


def has_moving_line_of_sight(recipe: Recipe) -> bool:
    return recipe["doppler_hz"].high > 0 and not {"TDL-D", "TDL-E"}.isdisjoint(recipe["channel"].values)


def has_tdl(used: Collection[str]) -> bool:
    return not set(CHANNELS[FIRST_TDL:]).isdisjoint(used)


def channel_names(used: Collection[str]) -> tuple[str, ...]:
    """Return the names of the label `channel`. The TDL profiles are among them only where one is used."""
    return CHANNELS if has_tdl(used) else CHANNELS[:FIRST_TDL]
