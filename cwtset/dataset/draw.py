"""Every random choice of a radar entry. Carrier, length and position are drawn alike for all classes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.randomness.stream import Draws
from crml.recipes.recipe import Recipe
from crml.recipes.values import Choice
from crml.waveforms.codes import POLYPHASE_CODES, barker_code, costas_arrays, polyphase_turns
from crml.waveforms.radar_pulses import RadarPulses, hop_offsets
from cwtset.dataset.checks import WITH_SPAN, max_chips

NO_LABEL = -1


class _Codes(NamedTuple):
    """A row of chips for each entry, of which the first `counts` are used."""

    chips: NDArray[Any]
    counts: NDArray[np.int64]


def _is_plain_list(value: object) -> bool:
    return isinstance(value, Choice) and value.weights is None


def _draw_classes_and_snrs(recipe: Recipe, draws: Draws) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return each entry's class and SNR. Plain lists are cycled, the classes fastest, so all pairs fill equally."""
    classes, cycles = recipe["classes"], draws.ids
    modulation = recipe["modulation"] or Choice(classes)
    if _is_plain_list(modulation):
        cycles, class_positions = divmod(draws.ids, len(modulation.values))
        labels = np.array([classes.index(name) for name in modulation.values])[class_positions]
    else:
        labels = recipe.draw_label("modulation", draws, classes)
    if _is_plain_list(snr_db := recipe["snr_db"]):
        return labels, np.array(snr_db.values)[cycles % len(snr_db.values)]
    return labels, recipe.draw("snr_db", draws)


def _from_tables(sizes: NDArray[np.float64], table_of: Callable[[int], NDArray[Any]], picks: Any = 0.0) -> _Codes:
    """Give each entry the row at `picks`, from 0 to 1, of the table for its size."""
    tables = {size: np.atleast_2d(table_of(int(size))) for size in set(sizes.tolist())}
    chips = np.zeros((len(sizes), max(table.shape[1] for table in tables.values())), next(iter(tables.values())).dtype)
    counts, picks = np.zeros(len(sizes), np.int64), np.broadcast_to(picks, len(sizes))
    for size, table in tables.items():
        rows = sizes == size
        chips[rows, : table.shape[1]] = table[(picks[rows] * len(table)).astype(np.int64)]
        counts[rows] = table.shape[1]
    return _Codes(chips, counts)


def _random_codes(
    recipe: Recipe, draws: Draws, key: str, levels: int, is_valid: Callable[[NDArray], NDArray]
) -> _Codes:
    """Draw uniform chips again until `is_valid` accepts them. Chips past an entry's count repeat its last."""
    counts, longest = recipe.draw(key, draws).astype(np.int64), recipe[key].high
    chips, pending, attempt = np.zeros((len(draws), longest), np.int64), np.arange(len(draws)), 0
    while len(pending):
        positions = np.minimum(np.arange(longest), counts[pending, None] - 1)
        uniforms = Draws(draws.stream, draws.ids[pending, None], positions).uniform(f"{key} code", attempt)
        chips[pending] = uniforms.reshape(-1, longest) * levels
        pending, attempt = pending[~is_valid(chips[pending])], attempt + 1
    return _Codes(chips, counts)


def _draw_codes(name: str, recipe: Recipe, draws: Draws) -> _Codes:
    if name in POLYPHASE_CODES:
        return _from_tables(recipe.draw("polyphase_order", draws), lambda order: polyphase_turns(name, order))
    if name == "BPSK":
        return _from_tables(recipe.draw("barker_length", draws), barker_code)
    if fixed := recipe[f"{name.lower()}_code"]:
        return _Codes(np.tile(fixed, (len(draws), 1)), np.full(len(draws), len(fixed)))
    if name == "Costas":
        return _from_tables(recipe.draw("costas_order", draws), costas_arrays, draws.uniform("costas_order code"))
    if name == "QPSK":
        return _random_codes(recipe, draws, "qpsk_chips", 4, lambda chips: np.bitwise_or.reduce(1 << chips, 1) == 15)
    return _random_codes(recipe, draws, "fsk_hops", 2, lambda chips: np.count_nonzero(np.diff(chips), 1) >= 3)


def _modulate(name: str, recipe: Recipe, draws: Draws, rows: NDArray, pulses: RadarPulses, labels: dict) -> None:
    """Fill in the pulses and the labels of one class."""
    if name in WITH_SPAN:
        labels["span_hz"][rows] = recipe.draw("span_hz", draws)
    spans = labels["span_hz"][rows] / recipe["sample_rate_hz"]
    if name in ("LFM", "NLFM"):
        labels["direction"][rows] = 1 - 2 * recipe.draw_label(f"{name.lower()}_direction", draws, ("up", "down"))
        pulses.sweeps[rows] = spans * labels["direction"][rows]
        if name == "NLFM":
            pulses.bends[rows] = labels["nlfm_bend"][rows] = recipe.draw("nlfm_bend", draws)
    elif name != "CW":
        chips, counts = _draw_codes(name, recipe, draws)
        pulses.chip_counts[rows] = labels["n_chips"][rows] = counts
        if name in WITH_SPAN:
            offsets = hop_offsets(chips, 0, 1) if name == "FSK" else hop_offsets(chips, 1, counts[:, None])
            pulses.chip_frequencies[rows, : chips.shape[1]] = offsets * spans[:, None]
        else:
            pulses.chip_phases[rows, : chips.shape[1]] = chips / {"BPSK": 2, "QPSK": 4}.get(name, 1)
        if name not in POLYPHASE_CODES:
            codes = zip(chips.tolist(), counts.tolist(), strict=True)
            labels["code"][rows] = [" ".join(map(str, code[:count])) for code, count in codes]


def draw_radar(recipe: Recipe, draws: Draws) -> tuple[RadarPulses, dict[str, NDArray[Any]]]:
    """Return the pulses, and the labels that describe them."""
    n_samples = recipe["n_samples"]
    label, snr_db = _draw_classes_and_snrs(recipe, draws)
    present = draws.uniform("empty_fraction") >= recipe["empty_fraction"]
    carrier_hz = recipe.draw("carrier_hz", draws)
    pulses = RadarPulses.tones(len(draws), n_samples, max_chips(recipe))
    lengths = recipe.draw("pulse_samples", draws) if recipe["pulse_samples"] else n_samples
    pulses.lengths[:] = np.where(present, lengths, 0)
    pulses.starts[:] = np.where(present, draws.uniform("position") * (n_samples - pulses.lengths + 1), 0)
    pulses.carriers[:], pulses.phases[:] = carrier_hz / recipe["sample_rate_hz"], draws.uniform("carrier_phase")
    labels = {
        "label": np.where(present, label, NO_LABEL),
        "snr_db": snr_db,
        "carrier_hz": np.where(present, carrier_hz, np.nan),
        "phase_turns": np.where(present, pulses.phases, np.nan),
        "start_sample": pulses.starts,
        "stop_sample": pulses.starts + pulses.lengths,
        "pulse_samples": pulses.lengths,
        "code": np.full(len(draws), "", object),
        **{name: np.full(len(draws), np.nan) for name in ("span_hz", "direction", "nlfm_bend", "n_chips")},
    }
    for number, name in enumerate(recipe["classes"]):
        if len(rows := np.flatnonzero(labels["label"] == number)):
            _modulate(name, recipe, Draws(draws.stream, draws.ids[rows]), rows, pulses, labels)
    return pulses, labels | {"code": labels["code"].astype(str)}
