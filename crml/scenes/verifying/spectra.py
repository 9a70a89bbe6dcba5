"""What is known of each class's spectrum without rendering it."""

import functools
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.recipes.recipe import Recipe
from crml.recipes.values import Constellations
from crml.scenes.setup import Setup
from crml.waveforms.catalog import BUILT_IN
from crml.waveforms.families.fsk import LOWPASSED_BT

# A box's edges are the bands from 0.375 to 0.625 widths from its centre. These are the least shares of its power that
# a class has there, whatever its keys: a quarter for a flat spectrum, and a hundredth where an edge falls in a null.
EDGE_BAND = 0.375, 0.625
_EDGE_SHARES = {
    r"OFDM-.*|AM-[UL]SB": 0.23,
    r"AM-DSB(-SC)?": 0.12,  # Of the sidebands' power.
    r"AM-SSB-WC": 0.7,  # The carrier lies at the edge.
    r"OQPSK": 0.08,
    r"16G?[FM]SK|\d+GMSK": 0.05,
    r"\d+MSK|8G?FSK": 0.033,
    r"4G?FSK|radar-NLFM": 0.024,
    r"2G?FSK|radar-(CW|T\d)": 0.01,
    r"radar-.*": 0.036,
}
_SQUARE_PULSE_EDGE_SHARE = 0.004
# The waveforms whose spectra are known here. Any other is held only to what is true of every signal.
_ASK, _BALANCED = r"OOK|\d+ASK", r"[BQ]PSK|\d+(A?PSK|QAM)"
_KNOWN = "|".join([_ASK, _BALANCED, *_EDGE_SHARES, "FM|CSS|tone"])
_UNKNOWN_PEAK_RATIO = 4
_EDGE_FILTER_REACH = 0.55  # A box this many widths from the band's edge is dented by the filter that cuts there.
_LOWPASS_REACH = (
    0.75  # In widths. A constellation's low-pass goes by its pulse's width, which a carrier does not narrow.
)


@dataclass(frozen=True)
class Shapes:
    """Each array has one item for each signal. What is not known for a class is NaN."""

    name: NDArray[np.str_]  # Of its waveform,
    family: NDArray[np.str_]  # and that one's family. Both are empty unless its spectrum is known here.
    is_cut: NDArray[np.bool_]  # By the entry's ends or the band's edges.
    band_share: NDArray[np.float64]  # The least of its width that is inside the band.
    peak_ratio: NDArray[np.float64]
    least_ratio: NDArray[np.float64]  # The narrowest that its box can be, in symbol rates,
    most_ratio: NDArray[np.float64]  # and the widest.
    middle_share: NDArray[np.float64]  # Of its power, in the middle half of its box.
    edge_share: NDArray[np.float64]  # The least of its power at the box's edges.
    edge_weight: NDArray[
        np.float64
    ]  # From 0 to 1: how much of its power can lie right at an edge, where it smears out.
    symbols: NDArray[np.float64]  # In its box; inf where its symbols do not limit what is seen of its spectrum.
    carrier_share: NDArray[np.float64]  # Of a constellation.
    reach: NDArray[np.float64]  # The low-pass's stop edge, in widths from the centre.
    far_share: NDArray[np.float64]  # The most of its power that lies past that.


def signal_column(entries: Entries, name: str, otherwise: float) -> NDArray[np.float64]:
    """Return a column that only some recipes have, and that is NaN for the classes that have no such key."""
    values = entries.signals.get(name, np.full(entries.offsets[-1], np.nan))
    return np.where(np.isnan(values), otherwise, values)


@functools.lru_cache(maxsize=256)
def _pulse_power(rolloff: float, span: int) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Return frequencies in symbol rates, and the share of a cut root-raised cosine's power that lies within each."""
    frequency = np.fft.rfftfreq(2**14, 1 / 64)
    pulse = np.fft.irfft(np.cos(np.pi / 2 * np.clip((frequency - (1 - rolloff) / 2) / rolloff, 0, 1)))
    pulse *= np.sqrt(np.heaviside(span / 2 - np.abs(np.fft.fftfreq(2**14, 1 / 256)), 0.5))
    density = np.abs(np.fft.rfft(pulse)) ** 2
    return frequency, (np.cumsum(density) - (density + density[0]) / 2) / (density.sum() - density[0] / 2)


@functools.lru_cache(maxsize=4096)
def _pulse_facts(rolloff: float, span: int, carrier: float) -> tuple[float, ...]:
    """Return the least and the most 99 % bandwidth of roll-offs that round to this one, and the middle half's shares.

    >>> np.round(_pulse_facts(0.35, 4, 0), 2)
    array([1.18, 1.23, 0.6 , 0.63])
    """
    edges, share = [], max(1 - 0.01 / max(1 - carrier, 1e-9), 0.5)
    for near in (rolloff, round(rolloff - 0.01, 2), min(round(rolloff + 0.01, 2), 1)):
        frequency, within = _pulse_power(near, span)
        edges.append(float(np.interp(share, within, frequency)))
    widths = 2 * np.array([0.98 * min(edges), 1.02 * max(edges)])
    return *widths, *(carrier + (1 - carrier) * np.interp(widths / 4, *_pulse_power(rolloff, span)))


def _order(name: str) -> int:
    """Return the number in a class's name: its levels, or its subcarriers."""
    digits = re.search(r"\d+", name)
    return int(digits[0]) if digits else 2


def _constellation_carrier(recipe: Recipe, name: str) -> float:
    """Return the share of a constellation's power that its mean holds, or NaN for another class."""
    if points := dict((recipe["constellations"] or Constellations()).items).get(name):
        return float(np.sum(np.mean(points, axis=0) ** 2) * len(points) / np.sum(np.square(points)))
    if re.fullmatch(_ASK, name) and name in BUILT_IN:
        return 3 * (_order(name) - 1) / (4 * _order(name) - 2)
    return 0 if re.fullmatch(_BALANCED, name) and name in BUILT_IN else np.nan


def _edge_shares(entries: Entries, names: list[str], label: NDArray[np.int64]) -> NDArray[np.float64]:
    def listed(name: str) -> float:
        matches = (share for pattern, share in _EDGE_SHARES.items() if re.fullmatch(pattern, name))
        return next(matches, np.nan) if name in BUILT_IN else np.nan

    shares, name = np.array([listed(name) for name in names])[label], np.array(names)[label]
    sidebands = (signal_column(entries, "am_depth", 0) / 3) ** 2
    chips = 2 ** signal_column(entries, "spreading_factor", 0)
    return np.select(
        [signal_column(entries, "nrz_bt", 0) > 0, name == "AM-DSB", name == "FM", name == "CSS"],
        [
            _SQUARE_PULSE_EDGE_SHARE,
            shares * sidebands / (1 + sidebands),
            np.where(signal_column(entries, "fm_index", 0) < 1, 0.01, 0.028),
            np.minimum(0.0015 * chips, 0.2),  # A longer chirp has a flatter spectrum.
        ],
        shares,
    )


def _width_ratios(entries: Entries, family: NDArray[np.str_], order: NDArray) -> NDArray[np.float64]:
    """Return the least and the most that FSK, OFDM and chirps can be wide, in their symbol rates."""
    ratios = np.full((2, len(family)), np.nan)
    # FSK spans its outer tones, and its hops add skirts. A Gaussian filter seldom lets it reach the outermost.
    span = (order - 1) * signal_column(entries, "fsk_index", 0.5)
    smoothing = np.where(np.isfinite(signal_column(entries, "gaussian_bt", np.inf)), 0.7, 1)
    subcarriers = order * (1 + signal_column(entries, "cyclic_prefix", 0))
    chips = 2 ** signal_column(entries, "spreading_factor", 0)
    for name, limits in (
        ("FSK", (smoothing * (0.88 * span + 0.4), 1.25 * (span + 0.9 * np.sqrt(span) + 0.5))),
        ("OFDM", (0.97 * subcarriers, 1.03 * subcarriers)),
        ("CSS", (0.97 * chips, 1.02 * chips + 9)),
    ):
        ratios = np.where(family == name, limits, ratios)
    return ratios


def _root_raised_cosines(recipe: Recipe, entries: Entries, carrier: NDArray, is_shaped: NDArray) -> NDArray[np.float64]:
    """Return those signals' least and most widths in symbol rates, their middle shares, and their low-pass's reach."""
    rolloffs = np.round(np.clip(signal_column(entries, "rolloff", 0), 0.05, 1), 2)
    kinds, which = np.unique((rolloffs + 1j * carrier)[is_shaped], return_inverse=True)
    facts = [_pulse_facts(kind.real, recipe["pulse_span"], kind.imag) for kind in kinds.tolist()]
    least, most, narrow_middle, wide_middle = np.reshape(facts, (-1, 4))[which].T
    ratio = (entries.signals["bandwidth_hz"] / entries.signals["symbol_rate_hz"])[is_shaped]
    middle = narrow_middle + (wide_middle - narrow_middle) * np.clip((ratio - least) / (most - least), 0, 1)
    pulse_widths = np.array([_pulse_facts(kind.real, recipe["pulse_span"], 0)[1] for kind in kinds.tolist()])[which]
    return np.array([least, most, middle, _LOWPASS_REACH * np.where(carrier[is_shaped] > 0, pulse_widths / least, 1)])


def waveform_names(entries: Entries) -> tuple[list[str], NDArray[np.int64]]:
    """Return the names of the waveforms, and each signal's number among them. Without tables they are the classes."""
    column = "waveform" if "waveform" in entries else "modulation"
    names = list(entries.classes[column])
    return names, np.clip(entries.signals[column], 0, len(names) - 1)


def read_shapes(setup: Setup, entries: Entries) -> Shapes:
    recipe, signals, (names, label) = setup.recipe, entries.signals, waveform_names(entries)
    names = [BUILT_IN[name].name if name in BUILT_IN else name for name in names]
    known = [name if name in BUILT_IN and re.fullmatch(_KNOWN, name) else "" for name in names]
    family = np.array([BUILT_IN[name].family if name else "" for name in known])[label]
    carrier = np.array([_constellation_carrier(recipe, name) for name in names])[label]
    least, most = _width_ratios(entries, family, np.array([_order(name) for name in names])[label])
    is_square = signal_column(entries, "nrz_bt", 0) > 0
    is_shaped = ~np.isnan(carrier) & ~is_square
    middle_share, reach = np.full(len(label), np.nan), np.full(len(label), _LOWPASS_REACH)
    found = _root_raised_cosines(recipe, entries, carrier, is_shaped)
    least[is_shaped], most[is_shaped], middle_share[is_shaped], reach[is_shaped] = found

    # Packets skip the low-pass, and so may any built-in waveform that is not known here.
    is_stranger = (family == "") & np.isnan(carrier)
    may_skip = is_stranger & ("payload" in entries or np.array([name in BUILT_IN for name in names])[label])
    is_filtered = (
        recipe["lowpass"] & ~may_skip & ~is_square & ~(signal_column(entries, "gaussian_bt", 0) > LOWPASSED_BT)
    )
    far_share = np.where(is_filtered, np.where(is_shaped, 2e-8, 1e-4), 0.01)

    visible = np.clip(signal_column(entries, "visible_fraction", 1), 1e-9, 1)
    room = (recipe["sample_rate_hz"] / 2 - np.abs(signals["center_hz"])) / signals["bandwidth_hz"]
    room = room if setup.placement == "free" else np.full(len(label), np.inf)
    band_share, is_dented = np.where(room < 0.5 + 1e-9, visible, 1), room < _EDGE_FILTER_REACH
    symbols = (
        np.abs((signals["stop_sample"] - signals["start_sample"]) * signals["symbol_rate_hz"])
        / recipe["sample_rate_hz"]
    )
    is_partial = is_dented | ((family == "radar") & (visible < 1))  # Part of a pulse has only part of its spectrum.
    return Shapes(
        name=np.array(known)[label],
        family=family,
        is_cut=visible < 1,
        band_share=band_share,
        peak_ratio=np.where(is_stranger, _UNKNOWN_PEAK_RATIO, 1 / signal_column(entries, "duty_cycle", 1)) / band_share,
        least_ratio=least * band_share,
        most_ratio=most,
        middle_share=np.where(is_partial, np.nan, middle_share),
        edge_share=np.where(is_partial, np.nan, _edge_shares(entries, names, label)),
        edge_weight=np.where(is_shaped & ~is_dented, 0, np.where(np.isin(family, ("FSK", "AM", "")), 1, 0.2)),
        symbols=np.where(np.isin(family, ("OFDM", "CSS")) | np.isnan(symbols), np.inf, symbols),
        carrier_share=carrier,
        reach=0.5 + (reach - 0.5) / band_share,
        far_share=np.where(room < 1, np.maximum(far_share, 1e-4), far_share) / band_share**2,
    )
