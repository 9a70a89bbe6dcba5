"""Refusing radar recipes whose keys are each within their limits but do not go together."""

import numpy as np

from crml.channel.keys import can_fade
from crml.errors import CrmlError
from crml.recipes.recipe import Recipe, check_classes, sent_classes
from crml.recipes.values import Choice, Distribution
from crml.waveforms.codes import POLYPHASE_CODES, barker_code, is_costas
from cwtset.dataset.imaging import imager_of

WITH_SPAN = {"NLFM", "LFM", "FSK", "Costas"}
_MIN_SCALLOPING_GAIN = 0.25


def _whole_values(value: Distribution) -> list[int]:
    return (
        list(value.values) if isinstance(value, Choice) else np.arange(value.low, value.high + 1, value.step).tolist()
    )


def max_chips(recipe: Recipe) -> int:
    def longest(code: str, count: str) -> int:
        return len(recipe[code]) if recipe[code] else recipe[count].high

    chips = {
        "BPSK": recipe["barker_length"].high,
        "QPSK": longest("qpsk_code", "qpsk_chips"),
        "FSK": longest("fsk_code", "fsk_hops"),
        "Costas": longest("costas_code", "costas_order"),
        **dict.fromkeys(POLYPHASE_CODES, recipe["polyphase_order"].high ** 2),
    }
    return max(chips.get(name, 1) for name in sent_classes(recipe))


def check_radar_recipe(recipe: Recipe) -> None:
    check_classes(recipe)
    sent, n_samples = set(sent_classes(recipe)), recipe["n_samples"]
    for length in _whole_values(recipe["barker_length"]):
        barker_code(length)
    if "P2" in sent and any(order % 2 for order in _whole_values(recipe["polyphase_order"])):
        raise CrmlError(
            "polyphase_order can be odd, and P2 needs it even; use even orders, or leave P2 out of modulation"
        )
    if (code := recipe["costas_code"]) and (len(code) < 3 or not is_costas(code)):
        raise CrmlError(f"costas_code {list(code)} is not a Costas array of 3 tones or more; or give costas_order")
    # A code that lacks a level would be another class under this one's label.
    for name, levels in (("qpsk_code", 4), ("fsk_code", 2)):
        if recipe[name] and len(set(recipe[name])) < levels:
            raise CrmlError(f"{name} {list(recipe[name])} must use each value from 0 to {levels - 1}")

    lengths = recipe["pulse_samples"] or Choice((n_samples,))
    if lengths.high > n_samples:
        raise CrmlError(f"pulse_samples reaches {lengths.high}, but n_samples is {n_samples}; keep it within that")
    if max_chips(recipe) > lengths.low:
        raise CrmlError(
            f"a code has {max_chips(recipe)} chips but a pulse only {lengths.low} samples; lengthen the pulse"
        )

    delay = max(recipe["path_delays_s"]) * recipe["sample_rate_hz"]
    if can_fade(recipe) and delay > lengths.low / 2:
        raise CrmlError(
            f"path_delays_s reaches {delay:.6g} samples, which can carry a pulse of {lengths.low} out of its entry; "
            f"keep it within {lengths.low / 2 / recipe['sample_rate_hz']:.3g} s"
        )

    imager = imager_of(recipe)
    half_span_hz = recipe["span_hz"].high / 2 if sent & WITH_SPAN else 0
    low_hz, high_hz = recipe["carrier_hz"].low - half_span_hz, recipe["carrier_hz"].high + half_span_hz
    bottom_hz, top_hz = min(recipe["image_band_hz"]), max(recipe["image_band_hz"])
    if low_hz < bottom_hz or high_hz > top_hz:
        raise CrmlError(
            f"carrier_hz and span_hz reach from {low_hz:.6g} to {high_hz:.6g} Hz, outside image_band_hz, which would "
            f"give labelled pictures of noise; keep them from {bottom_hz:.6g} to {top_hz:.6g} Hz, or widen the band"
        )
    lowest, highest = (end / recipe["sample_rate_hz"] for end in (recipe["carrier_hz"].low, recipe["carrier_hz"].high))
    if (gain := imager.scalloping_gain(lowest, highest, n_samples)) < _MIN_SCALLOPING_GAIN:
        raise CrmlError(
            f"a carrier can fall between the image's {imager.shape[0]} rows and show at {gain:.0%} of its strength; "
            "raise image_size, narrow image_band_hz, or choose a shorter wavelet or window_samples"
        )
