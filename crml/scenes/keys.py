"""The recipe keys of a scene. Their defaults are the preset `crml23`."""

import math

from crml.channel.impairment_keys import RECEIVER_KEYS, RECEIVER_SWITCH, TRANSMITTER_KEYS
from crml.channel.keys import CHANNEL_KEYS
from crml.recipes.keys import ClassName, Flag, Key, Label, Number, Points, Word
from crml.recipes.tables import EmitterTables
from crml.waveforms.catalog import FAMILY_OF, WAVEFORM_KEYS
from crml.waveforms.families.constellations import ROLLOFF
from crml.waveforms.waveform import FAMILIES

CRML23_CLASSES = ("BPSK", "QPSK", "8PSK", "16QAM", "64QAM")
MAX_SIGNALS = 4096
MIN_BURST_SAMPLES = 16
_MODULATIONS = ClassName(tuple(FAMILY_OF))

_PLAIN_KEYS = (
    Key("sample_rate_hz", "dataset", 150e3, Number(1, 1e12), "Complex samples a second, and the width of the band."),
    Key("n_samples", "dataset", 1200, Number(64, 2**22, whole=True), "The length of an entry."),
    Key(
        "classes",
        "dataset",
        list(CRML23_CLASSES),
        _MODULATIONS,
        "The names of the class labels, in the order of their numbers.",
        is_list=True,
    ),
    Key("modulation", "signal", None, _MODULATIONS, "Which of the classes to send. Unset, it is all of them."),
    Key("samples_per_symbol", "signal", [10, 12, 15], Number(2, 1e9), "The symbol period, which need not be whole."),
    Key(
        "symbol_rate_hz",
        "signal",
        None,
        Number(1e-3, 5e11),
        "May be given instead of samples_per_symbol. At most half the sample rate.",
        instead_of="samples_per_symbol",
    ),
    Key(
        "bandwidth_hz",
        "signal",
        None,
        Number(1e-3, 1e12),
        "Or this may be given: the 99 % bandwidth, from which the symbol rate follows.",
        instead_of="samples_per_symbol",
    ),
    ROLLOFF,
    Key("pulse_span", "dataset", 4, Number(2, 64, whole=True), "The length that the pulse is cut to, in symbols."),
    Key("lowpass", "dataset", True, Flag(), "Filter each signal: flat to 0.6 bandwidths, stopped from 0.75."),
    Key("guard", "dataset", 1.5, Number(1, 1e6), "The width of a signal's slot, in bandwidths. Slots never overlap."),
    Key("empty_fraction", "dataset", 0.01, Number(0, 1), "The chance that an entry has no signal."),
    Key(
        "max_signals",
        "entry",
        math.inf,
        Number(1, MAX_SIGNALS, whole=True, or_inf=True),
        "The most signals in an entry. With inf, the allocator goes on until no slot fits.",
    ),
    Key("power_db", "signal", 0, Number(-100, 100), "The signal's expected power. 0 dB is a power of 1."),
    Key(
        "inband_snr_db",
        "signal",
        None,
        Number(-100, 100),
        "May be given instead of power_db: the power before fading over the noise in the signal's own bandwidth.",
        instead_of="power_db",
    ),
    Key(
        "snr_db",
        "entry",
        list(range(12, 31, 2)),
        Number(-100, 100, or_inf=True),
        "The power of one 0 dB signal over the noise in the whole band. inf is no noise.",
    ),
    Key("noise", "dataset", True, Flag(), "false leaves the noise out of iq and changes no label, for clean targets."),
    *CHANNEL_KEYS,
    Key(
        "clock_ppm",
        "signal",
        {"min": -5, "max": 5},
        Number(-50_000, 50_000),
        "How fast the transmitter's clock runs, in parts per million. It moves the symbol rate and the carrier.",
    ),
    Key("carrier_hz", "dataset", 0, Number(0, 1e12), "The tuning frequency, which clock offsets and delays act on."),
    Key(
        "duration_s",
        "signal",
        math.inf,
        Number(1e-12, 1e9, or_inf=True),
        "The length of a burst. inf is a steady signal. A packet's content sets its own.",
    ),
    Key(
        "bursts",
        "signal",
        1,
        Number(1, MAX_SIGNALS, whole=True, or_inf=True),
        "How many bursts an emitter sends. inf goes on from one end of the entry to the other.",
    ),
    Key("gap_s", "signal", None, Number(0, 1e9), "The time from the end of one burst to the start of the next."),
    Key(
        "placement",
        "dataset",
        None,
        Word(("packed", "apart", "free")),
        "packed fills the band as CRML23 does, apart lets no two slots meet, and free lets boxes overlap and leave the "
        "band. Unset, it is packed for steady signals with no tables, centres or overlaps, and otherwise apart.",
    ),
    Key("center_hz", "signal", None, Number(-5e11, 5e11), "The box's centre. Unset, it is anywhere that has room."),
    Key(
        "hop_hz",
        "signal",
        None,
        Number(-5e11, 5e11),
        "May be given instead of center_hz: a centre that is drawn again for each burst.",
        instead_of="center_hz",
    ),
    Key("overlap_fraction", "dataset", 0, Number(0, 1), "The chance that a signal is put on top of an earlier one."),
    Key(
        "edge_fraction",
        "dataset",
        0,
        Number(0, 1),
        "The chance that the entry's start or its end cuts an emitter's bursts.",
    ),
    Key(
        "class_limits",
        "dataset",
        False,
        Flag(),
        "Widen and lengthen each burst until it holds 64 symbols, 4 OFDM symbols or 2 pulses.",
    ),
    Key("constellations", "dataset", None, Points(_MODULATIONS), "Constellations of your own, for classes to name."),
    *(key for key in WAVEFORM_KEYS if key is not ROLLOFF),
    *TRANSMITTER_KEYS,
    *RECEIVER_KEYS,
    RECEIVER_SWITCH,
)
_TABLE_KEYS = (
    Key("waveform", "signal", None, _MODULATIONS, "What a table's emitters send. Unset, it is the table's name."),
    Key("count", "entry", 1, Number(0, 1024, whole=True), "The number of such emitters in an entry."),
    Key(
        "class", "dataset", None, Label(), "Their label. Unset, it is the table's name; \"waveform\" keeps each one's."
    ),
    Key("family", "dataset", None, Word(FAMILIES), "Their class's family. Unset, it is their waveform's."),
)
KEYS = (
    *_PLAIN_KEYS,
    Key(
        "emitter",
        "tables",
        None,
        EmitterTables(_TABLE_KEYS, _PLAIN_KEYS),
        "Kinds of emitter, each with its own keys. A signal key above is every emitter's default.",
    ),
)
