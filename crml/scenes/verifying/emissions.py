"""Everything that the labels put in an entry besides noise, and how much of each can spill outside its box.

Frequencies are in cycles a sample, times in samples, and powers linear.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from crml.channel.tdl import TDL
from crml.compute.table import Table, positions_within
from crml.dataset.entries import Entries
from crml.recipes.recipe import Recipe
from crml.scenes.setup import Setup
from crml.scenes.verifying.receiver import Receiver, power_ratio
from crml.scenes.verifying.spectra import Shapes, read_shapes, signal_column

_PAIRS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Emissions(Table):
    """Signals, or the receiver's images, DC and spurs. Each array has one item for each."""

    row: NDArray[np.int64]
    center: NDArray[np.float64]
    width: NDArray[np.float64]
    start: NDArray[np.int64]
    length: NDArray[np.int64]
    stop: NDArray[np.int64]  # Where its last echo ends.
    power: NDArray[np.float64]  # Its mean over `length`.
    peak_ratio: NDArray[np.float64]  # The power while it is on, over that mean.
    doppler: NDArray[np.float64]
    linewidth: NDArray[np.float64]
    regrowth: NDArray[np.float64]  # The most of its power that the amplifier moves out of its box.
    reach: NDArray[np.float64]  # The low-pass's stop edge, in widths from the centre.
    far_share: NDArray[np.float64]  # The most that lies past that, without the amplifier and the phase noise.

    @property
    def energy(self) -> NDArray[np.float64]:
        return self.power * self.length


@dataclass(frozen=True)
class Air:
    has_bursts: bool
    signals: Emissions
    shapes: Shapes  # Of the signals.
    echo: NDArray[np.float64]  # Each signal's RMS delay spread times its width: near 0 where the fading is flat.
    heard_length: NDArray[np.float64]  # The samples of its latest echo that lie within the entry.
    everything: Emissions  # The signals first, and then the receiver's own.
    stray_energy: NDArray[np.float64]  # For each signal, about the most that the rest put in its box.
    meets_another: NDArray[np.bool_]  # Whether its box meets another signal's.

    @property
    def independent_looks(self) -> NDArray[np.float64]:
        """Over how many values a signal's product with a stray averages out. A line can stay in phase with another."""
        is_noise_like = (self.shapes.carrier_share == 0) & (self.signals.center != 0)
        return np.where(is_noise_like, np.maximum(self.signals.width * self.signals.length / 4, 1), 1)


def _delays(setup: Setup, channel: str) -> tuple[float, float]:
    """Return the longest delay and the RMS delay spread, in seconds."""
    recipe = setup.recipe
    if channel in TDL:
        return TDL[channel].delays.max() * recipe["delay_spread_s"], recipe["delay_spread_s"]
    if channel == "none" or channel not in setup.channels:
        return 0, 0
    delays, powers = np.array(recipe["path_delays_s"]), 10 ** (np.array(recipe["path_gains_db"]) / 10)
    return delays.max(), float(np.sqrt(np.average((delays - np.average(delays, weights=powers)) ** 2, weights=powers)))


def _signals(recipe: Recipe, entries: Entries, shapes: Shapes, longest_delay: NDArray[np.float64]) -> Emissions:
    """Labels that are not possible are clipped to ones that can be measured. Another check reports them."""
    labels, rate_hz, n_samples = entries.signals, recipe["sample_rate_hz"], entries["iq"].shape[2]
    start = np.clip(labels["start_sample"], 0, n_samples - 1)
    stop = np.clip(labels["stop_sample"], start + 1, n_samples)
    drive = shapes.peak_ratio * 10 ** (-signal_column(entries, "backoff_db", np.inf) / 10)
    return Emissions(
        row=entries.signal_rows,
        center=np.clip(np.nan_to_num(labels["center_hz"] / rate_hz), -0.5, 0.5),
        width=np.clip(np.nan_to_num(labels["bandwidth_hz"] / rate_hz), 1e-15, 1),
        start=start,
        length=stop - start,
        stop=np.minimum(stop + np.ceil(longest_delay).astype(np.int64), n_samples),
        power=10 ** (labels["signal_power_db"].astype(np.float64) / 10),
        peak_ratio=shapes.peak_ratio,
        doppler=np.clip(np.nan_to_num(labels["doppler_hz"] / rate_hz), 0, 0.01),
        linewidth=signal_column(entries, "linewidth_hz", 0) / rate_hz,
        # Third-order products grow so, up to those of a hard limiter.
        regrowth=0.2 * drive**2 / (0.4 + drive**2) / shapes.band_share**2,
        reach=shapes.reach,
        far_share=shapes.far_share,
    )


def _lines(recipe: Recipe, entries: Entries) -> Emissions:
    """Return the DC offsets and the spurs."""
    spurs = np.clip(np.nan_to_num(entries["spurs"]), 0, 64) if "spurs" in entries else np.zeros(len(entries))
    dc_power, spur_power = (power_ratio(entries, name, np.inf, -1) for name in ("dc_below_db", "spur_below_db"))
    harmonics = np.arange(int(spurs.max(initial=0)) + 1)
    row, harmonic = np.nonzero(np.where(harmonics == 0, dc_power[:, None] > 0, harmonics <= spurs[:, None]))
    spacing = np.nan_to_num(entries["spur_hz"][row]) / recipe["sample_rate_hz"] if "spur_hz" in entries else 0
    zeros, length = np.zeros(len(row)), np.full(len(row), entries["iq"].shape[2])
    return Emissions(
        row=row,
        center=(harmonic * spacing + 0.5) % 1 - 0.5,
        width=zeros,
        start=0 * length,
        length=length,
        stop=length,
        power=np.where(harmonic == 0, dc_power[row], spur_power[row]),
        peak_ratio=zeros + 1,
        doppler=zeros,
        linewidth=zeros,
        regrowth=zeros,
        reach=zeros,
        far_share=zeros,
    )


def _pairs(everything: Emissions, n_signals: int) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Yield each signal with each other emission of its entry, some at a time."""
    order = np.argsort(everything.row, kind="stable")
    first, stop = (
        np.searchsorted(everything.row[order], everything.row[:n_signals], side) for side in ("left", "right")
    )
    counts = stop - first
    step = max(1, _PAIRS_AT_ONCE // int(counts.max(initial=1)))
    for low in range(0, n_signals, step):
        some = slice(low, low + step)
        own = np.repeat(np.arange(n_signals)[some], counts[some])
        other = order[first[own] + positions_within(counts[some])]
        yield own[own != other], other[own != other]


def _spill_into(boxes: Emissions, others: Emissions) -> NDArray[np.float64]:
    """Return about the most energy that each other emission puts in the box that it is paired with."""
    overlap = np.maximum(np.minimum(boxes.stop, others.stop) - np.maximum(boxes.start, others.start), 0)
    energy = others.power * np.minimum(overlap * others.peak_ratio, others.length)
    apart = np.abs(boxes.center - others.center)
    gap = np.minimum(apart, 1 - apart) - (boxes.width + others.width) / 2 - boxes.doppler - others.doppler
    cut = 1 / np.maximum(overlap, 1)

    def tail(distance: NDArray[np.float64]) -> NDArray[np.float64]:
        """The integral of 1 / f^2 over the box. Where the band wraps round, its far side is near too."""
        return 2 * boxes.width / (distance * (distance + boxes.width))

    # Cutting an emission off in time, and its phase noise, spread each part of it. Skirts belong to its whole band.
    share = (cut / np.pi + others.linewidth) / (2 * np.pi) * tail(np.maximum(gap, 0) + 0.1 * others.width + cut)
    skirts = (
        np.where(gap < (others.reach - 0.5) * others.width, np.maximum(0.01, others.far_share), others.far_share)
        + others.regrowth
    )
    share += skirts * others.width / 4 * tail(np.maximum(gap, 0) + others.width / 2 + 1e-15)
    return energy * np.where(gap < 0, 1, np.minimum(share, 1))


def _meet(boxes: Emissions, others: Emissions) -> NDArray[np.bool_]:
    in_time = (boxes.start < others.start + others.length) & (others.start < boxes.start + boxes.length)
    return in_time & (np.abs(boxes.center - others.center) < (boxes.width + others.width) / 2 * (1 - 1e-9))


def read_air(setup: Setup, entries: Entries, receiver: Receiver) -> Air:
    recipe, shapes = setup.recipe, read_shapes(setup, entries)
    has_bursts = setup.has_bursts or "payload" in entries  # A user's packets are unknown to other processes.
    by_channel = np.array([_delays(setup, name) for name in entries.classes["channel"]]) * recipe["sample_rate_hz"]
    longest_delay, delay_spread = by_channel.take(entries.signals["channel"], axis=0, mode="clip").T
    signals = _signals(recipe, entries, shapes, longest_delay)
    everything = Emissions.join([signals, _lines(recipe, entries)])
    if receiver.image_gain.any():
        power = everything.power * receiver.image_gain[everything.row]
        everything = Emissions.join([everything, replace(everything, center=-everything.center, power=power)])

    stray_energy, meetings = np.zeros((2, len(signals)))
    for own, other in _pairs(everything, len(signals)):
        boxes, others = signals.take(own), everything.take(other)
        stray_energy += np.bincount(own, _spill_into(boxes, others), len(signals))
        meetings += np.bincount(own, _meet(boxes, others) & (other < len(signals)), len(signals))
    heard_length = signals.length.astype(np.float64)
    if has_bursts:  # A late echo of a burst that ends with its entry is cut short.
        heard_length = np.clip(receiver.n_samples - signals.start - longest_delay, 1, signals.length)
    return Air(
        has_bursts, signals, shapes, delay_spread * signals.width, heard_length, everything, stray_energy, meetings > 0
    )
