"""What is known of each class's spectrum without rendering it."""

import functools
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.recipes.recipe import Recipe
from crml.recipes.values import Constellations
from crml.waveforms.catalog import FAMILY_OF, SAME_AS
from crml.waveforms.keys import LOWPASSED_BT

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
_LOWPASS_REACH = (
    0.75  # In widths. A constellation's low-pass goes by its pulse's width, which a carrier does not narrow.
)


@dataclass(frozen=True)
class Shapes:
    """Each array has one item for each signal. What is not known for a class is NaN."""

    family: NDArray[np.str_]  # Empty for a user's own class.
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
    array([1.17, 1.24, 0.6 , 0.63])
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
    if FAMILY_OF.get(name) == "ASK":
        return 3 * (_order(name) - 1) / (4 * _order(name) - 2)
    return 0 if FAMILY_OF.get(name) in ("PSK", "QAM", "APSK") and name != "OQPSK" else np.nan


def _edge_shares(entries: Entries, names: list[str], label: NDArray[np.int64]) -> NDArray[np.float64]:
    def listed(name: str) -> float:
        matches = (share for pattern, share in _EDGE_SHARES.items() if re.fullmatch(pattern, name))
        return next(matches, np.nan) if name in FAMILY_OF else np.nan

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


def read_shapes(recipe: Recipe, entries: Entries) -> Shapes:
    names = [SAME_AS.get(name, name) for name in entries.classes["modulation"]]
    label = np.clip(entries.signals["modulation"], 0, len(names) - 1)
    family = np.array([FAMILY_OF.get(name, "") for name in names])[label]
    carrier = np.array([_constellation_carrier(recipe, name) for name in names])[label]
    ratios = _width_ratios(entries, family, np.array([_order(name) for name in names])[label])

    is_square = signal_column(entries, "nrz_bt", 0) > 0
    is_shaped = ~np.isnan(carrier) & ~is_square
    rolloffs = np.round(np.clip(signal_column(entries, "rolloff", 0), 0.05, 1), 2)
    kinds, which = np.unique((rolloffs + 1j * carrier)[is_shaped], return_inverse=True)
    facts = [_pulse_facts(kind.real, recipe["pulse_span"], kind.imag) for kind in kinds.tolist()]
    least, most, narrow_middle, wide_middle = np.reshape(facts, (-1, 4))[which].T
    pulse_widths = np.array([_pulse_facts(kind.real, recipe["pulse_span"], 0)[1] for kind in kinds.tolist()])[which]
    reach = np.full(len(label), _LOWPASS_REACH)
    reach[is_shaped] *= np.where(carrier[is_shaped] > 0, pulse_widths / least, 1)
    middle_share = np.full(len(label), np.nan)
    ratios[:, is_shaped] = least, most
    ratio = (entries.signals["bandwidth_hz"] / entries.signals["symbol_rate_hz"])[is_shaped]
    middle_share[is_shaped] = narrow_middle + (wide_middle - narrow_middle) * np.clip(
        (ratio - least) / (most - least), 0, 1
    )

    is_filtered = recipe["lowpass"] & ~is_square & ~(signal_column(entries, "gaussian_bt", 0) > LOWPASSED_BT)
    lengths = entries.signals["stop_sample"] - entries.signals["start_sample"]
    symbols = np.abs(lengths * entries.signals["symbol_rate_hz"] / recipe["sample_rate_hz"])
    return Shapes(
        family=family,
        least_ratio=ratios[0],
        most_ratio=ratios[1],
        middle_share=middle_share,
        edge_share=_edge_shares(entries, names, label),
        edge_weight=np.where(np.isnan(middle_share), np.where(np.isin(family, ("FSK", "AM", "")), 1, 0.2), 0),
        symbols=np.where(np.isin(family, ("OFDM", "CSS")) | np.isnan(symbols), np.inf, symbols),
        carrier_share=carrier,
        reach=reach,
        far_share=np.where(is_filtered, np.where(is_shaped, 2e-8, 1e-4), 0.01),
    )
