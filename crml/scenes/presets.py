"""The presets of scenes. Their values never change, as stored recipes and `data_id` rest on them."""

import collections
import math
from typing import Any

from crml.recipes.preset import Preset
from crml.recipes.recipe import Recipe
from crml.scenes.keys import KEYS
from crml.waveforms.catalog import FAMILY_OF

RADIOML_CLASSES = (
    *("OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK", "16APSK", "32APSK", "64APSK", "128APSK"),
    *("16QAM", "32QAM", "64QAM", "128QAM", "256QAM", "AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC", "FM"),
    *("GMSK", "OQPSK"),
)
WIDE_CLASSES = (
    *("OOK", "4ASK", "8ASK", "16ASK", "32ASK", "64ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK", "64PSK"),
    *("16QAM", "32QAM", "64QAM", "128QAM", "256QAM", "512QAM", "1024QAM", "16APSK", "32APSK"),
    *(f"{levels}{kind}" for kind in ("FSK", "GFSK", "MSK", "GMSK") for levels in (2, 4, 8, 16)),
    *(f"OFDM-{count}" for count in (64, 128, 256, 512, 1024, 2048)),
    *("AM-DSB", "AM-DSB-SC", "AM-USB", "AM-LSB", "FM", "CSS", "tone"),
    *(f"radar-{name}" for name in ("NLFM", "LFM", "BPSK", "QPSK", "Frank", "FSK", "CW", "Costas")),
    *(f"radar-{code}{number}" for code in "PT" for number in (1, 2, 3, 4)),
)
CRML23 = Recipe.of_defaults("scenes", KEYS)
_SPLITS = {"train": 0.8, "validation": 0.1, "test": 0.1}
_FAMILY_SIZES = collections.Counter(FAMILY_OF[name] for name in WIDE_CLASSES)


def _preset(name: str, summary: str, **keys: Any) -> Preset:
    return Preset(name, summary, CRML23.with_keys(keys), 100_000, _SPLITS, 10_000, size_limits=(110 / 1200, 130 / 1200))


_WIDE_KEYS = {
    "sample_rate_hz": 1e6,
    "n_samples": 16_384,
    "classes": list(WIDE_CLASSES),
    # Every family is as likely as any other, and so is every class within one.
    "modulation": {
        "values": list(WIDE_CLASSES),
        "weights": [336 // _FAMILY_SIZES[FAMILY_OF[name]] for name in WIDE_CLASSES],
    },
    "bandwidth_hz": {"min": 5e3, "max": 600e3, "log": True},
    "duration_s": {"min": 1e-3, "max": 16.384e-3, "log": True},
    "class_limits": True,
    "rolloff": {"min": 0.2, "max": 0.5},
    "pulse_span": 10,
    "empty_fraction": 1 / 13,
    "max_signals": {"min": 1, "max": 12},
    "inband_snr_db": {"min": 0, "max": 30},
    "snr_db": 20,
    "channel": ["none", "rayleigh", "rician", "TDL-A", "TDL-B", "TDL-C", "TDL-D", "TDL-E"],
    "doppler_hz": {"min": 0, "max": 10},
    "clock_ppm": {"min": -20, "max": 20},
    "backoff_db": {"min": 8, "max": 20},
    "linewidth_hz": {"min": 0.03, "max": 1, "log": True},
    "passband_edge_db": {"min": 0, "max": 6},
    "dc_below_db": {"min": 30, "max": 60},
    "spurs": {"min": 0, "max": 3},
    "spur_below_db": {"min": 60, "max": 66},
    "image_rejection_db": {"min": 35, "max": 55},
    "headroom_db": {"min": 14, "max": 20},
    "adc_bits": [10, 12, 14],
    "gain_db": {"min": -20, "max": 20},
}
WIDE = CRML23.with_keys(_WIDE_KEYS)
_WIDE = Preset(
    "wide",
    f"Up to 12 bursts of {len(WIDE_CLASSES)} classes in 1 MHz, through simulated channels and receiver faults.",
    WIDE,
    10_000,
    {"train": 0.6, "validation": 0.2, "test": 0.2},
    2000,
    size_limits=(0.03, 0.15),
    inband_snr_edges_db=(0, 5, 10, 15, 20, 25),
)
_AMC_KEYS = {
    "sample_rate_hz": 1e6,
    "n_samples": 1024,
    "classes": list(RADIOML_CLASSES),
    "samples_per_symbol": 8,
    "rolloff": {"min": 0.1, "max": 0.4},
    "pulse_span": 12,
    "empty_fraction": 0,
    "max_signals": 1,
    "center_hz": 0,
    "snr_db": range(-20, 31, 2),
    "channel": "none",
    "fm_index": [1, 2],
}
_AMC = Preset(
    "amc",
    "One centred signal of RadioML's 24 classes in 1,024 samples, at -20 to 30 dB.",
    CRML23.with_keys(_AMC_KEYS),
    100_000,
    _SPLITS,
    0,
)

PRESETS = (
    _preset("crml23", "Coexisting signals with fading and clock offset, at 12 to 30 dB."),
    _preset("crml23-awgn", "crml23 with no fading and no clock offset.", channel="none", clock_ppm=0),
    _preset("crml23-ideal", "crml23-awgn with no noise either.", channel="none", clock_ppm=0, snr_db=math.inf),
    _preset("crml23-low-snr", "crml23 at -8 to 30 dB.", snr_db=range(-8, 31, 2)),
    _WIDE,
    _AMC,
)
