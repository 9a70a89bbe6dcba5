"""A batch's columns, from what was drawn and from the power that each signal arrived with."""

import math

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Word
from crml.scenes.setup import Setup
from crml.scenes.signals import Scenes, Signals
from crml.waveforms.waveform import MIN_BOX_BINS

_SPUR_MARGIN_DB = 3
_DRAWN_COLUMNS = (
    *("modulation", "family", "center_hz", "bandwidth_hz", "start_sample", "stop_sample"),
    *("symbol_rate_hz", "clock_ppm", "backoff_db", "linewidth_hz"),
)


def _emitter_labels(signals: Signals) -> dict[str, NDArray]:
    in_time = (signals.stop_sample - signals.start_sample) / signals.burst.length
    payloads = ["" if packet is None else packet.payload.hex() for packet in signals.burst.packet.tolist()]
    return {
        "waveform": signals.burst.waveform,
        "emitter_id": signals.emitter_id,
        "visible_fraction": in_time * signals.bandwidth_hz / signals.sent_bandwidth_hz,
        "payload": np.array(payloads, str),
    }


def scene_labels(setup: Setup, scenes: Scenes, powers: NDArray[np.float64]) -> dict[str, NDArray]:
    recipe, signals = setup.recipe, scenes.signals
    power_db = 10 * np.log10(np.maximum(powers, 1e-30))  # A short OOK burst can be all zeros.
    if not np.isfinite(power_db).all():  # A finite power means that every sample of the signal is finite.
        raise FloatingPointError(
            f"a signal of entry {scenes.ids[signals.row[~np.isfinite(power_db)][0]]} is not finite"
        )
    word_keys = (key.name for key in setup.waveform_keys if isinstance(key.limits, Word))
    signal_snr_db = power_db + scenes.snr_db[signals.row]
    return {
        **{name: getattr(signals, name) for name in _DRAWN_COLUMNS},
        **vars(signals.fading),
        **signals.parameters,
        **{name: np.nan_to_num(signals.parameters[name], nan=-1) for name in word_keys},
        **(_emitter_labels(signals) if setup.has_emitter_columns else {}),
        "sample_rate_hz": np.full(len(scenes.ids), recipe["sample_rate_hz"]),
        "snr_db": scenes.snr_db,
        "carrier_offset_hz": signals.clock_ppm / 1e6 * (recipe["carrier_hz"] + signals.sent_center_hz) + 0.0,
        "signal_power_db": power_db,
        "signal_snr_db": signal_snr_db,
        "inband_snr_db": signal_snr_db + 10 * np.log10(recipe["sample_rate_hz"] / signals.bandwidth_hz),
    }


def min_spur_below_db(setup: Setup, has_lines: list[bool], scenes: Scenes, power_db: NDArray) -> NDArray[np.float64]:
    """A spur gets no box, so it stays under the weakest tone that the recipe can send, and any in its entry.

    `has_lines` says which tables can send a waveform with no width of its own.
    """
    signals, weakest_db = scenes.signals, np.full(len(scenes.ids), np.inf)
    for recipe in (table.recipe for table, has_line in zip(setup.tables, has_lines, strict=True) if has_line):
        if recipe["inband_snr_db"]:
            own_db = recipe["inband_snr_db"].low + 10 * math.log10(MIN_BOX_BINS / recipe["n_samples"]) - scenes.snr_db
        else:
            own_db = recipe["power_db"].low
        weakest_db = np.minimum(weakest_db, own_db)
    if any(has_lines):
        is_line = np.array([each is not None and each.width == 0 for each in signals.burst.modulator.tolist()], bool)
        np.minimum.at(weakest_db, signals.row[is_line], power_db[is_line])
    return _SPUR_MARGIN_DB - weakest_db
