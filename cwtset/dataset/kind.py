"""The radar kind and its presets."""

from crml.channel.keys import has_moving_line_of_sight
from crml.kinds import DatasetKind, Preset, RowChange
from crml.recipes.recipe import Recipe
from crml.system.lazy import deferred
from cwtset.dataset.keys import KEYS, SAMPLE_RATE_HZ

_CWT12 = Recipe.of_defaults("radar", KEYS)
_VARIED = _CWT12.with_keys(
    {
        "carrier_hz": {"min": SAMPLE_RATE_HZ / 6, "max": SAMPLE_RATE_HZ / 5},
        "span_hz": {"min": SAMPLE_RATE_HZ / 20, "max": SAMPLE_RATE_HZ / 16},
        "pulse_samples": {"min": 768, "max": 1024},
        "lfm_direction": ["up", "down"],
        "nlfm_direction": ["up", "down"],
        "nlfm_bend": {"min": 1.1, "max": 1.4},
        "barker_length": [7, 11, 13],
        "qpsk_chips": {"min": 8, "max": 16},
        "fsk_hops": {"min": 6, "max": 12},
        "costas_order": {"min": 4, "max": 7},
        "polyphase_order": [6, 8],
    }
)
_SPLITS = {"train": 2, "test": 1}

RADAR = DatasetKind(
    name="radar",
    generator_version=1,
    presets=(
        Preset("cwt12", "CWT images of 12 fixed radar pulses, at -15 to 10 dB.", _CWT12, 9360, _SPLITS, 31_200),
        Preset("cwt12-varied", "cwt12 with random carriers, lengths, spans and codes.", _VARIED, 9360, _SPLITS, 31_200),
    ),
    renderer=deferred("cwtset.dataset.renderer:RadarRenderer"),
    measure=deferred("cwtset.dataset.measure:measure_radar"),
    plot=deferred("cwtset.dataset.plot:plot_radar"),
    card_text=deferred("cwtset.dataset.card:card_text"),
    tags=("radar", "modulation-classification", "time-frequency", "synthetic"),
    scorer=deferred("cwtset.dataset.scorer:RadarScorer"),
    row_changes=(RowChange(2, has_moving_line_of_sight),),
)
