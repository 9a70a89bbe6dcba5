"""The recipe keys that only some classes use. Each is also a column, where a recipe has such a class."""

from crml.recipes.keys import Key, Number

LEAST_NRZ_BT = 0.4
LOWPASSED_BT = 0.5  # A wider Gaussian filter than this would be hidden by the low-pass, so it skips that.
CLASS_KEYS = (
    Key(
        "nrz_bt",
        "signal",
        0,
        Number(0, 8),
        "Above 0, a constellation has square pulses under a Gaussian filter of this 3 dB bandwidth, in symbol rates.",
    ),
    Key(
        "fsk_index",
        "signal",
        [0.75, 1, 1.25, 1.5],
        Number(0.2, 24),
        "The tones' spacing in FSK and GFSK, in symbol rates.",
    ),
    Key(
        "gaussian_bt",
        "signal",
        [0.3, 0.5],
        Number(0.25, 1),
        "The Gaussian filter's 3 dB bandwidth in GFSK and GMSK, in symbol rates.",
    ),
    Key("cyclic_prefix", "signal", [0.0625, 0.125], Number(0, 0.5), "OFDM's prefix, over the symbol without it."),
    Key(
        "am_depth",
        "signal",
        [0.7, 0.85, 1],
        Number(0.5, 1),
        "The depth of AM with a carrier, when the audio is at 3 times its RMS.",
    ),
    Key(
        "fm_index",
        "signal",
        [1, 2, 3, 5],
        Number(0.5, 10),
        "FM's deviation at 3 times the audio's RMS, over the highest audio frequency.",
    ),
    Key(
        "spreading_factor", "signal", [4, 5, 6], Number(3, 12, whole=True), "A CSS symbol has 2 to this power of chips."
    ),
    Key(
        "duty_cycle",
        "signal",
        [0.2, 0.3, 0.4, 0.5],
        Number(0.01, 0.8),
        "A radar's pulse length over its period. The period is fitted to the box, and the column holds the result.",
    ),
)
