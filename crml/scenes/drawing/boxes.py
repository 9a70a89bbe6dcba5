"""From a layout to the table of signals. Each burst's box is the part of it that is inside its entry and its band."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crml.randomness.stream import Draws, Stream
from crml.scenes.drawing.layout import Layout
from crml.scenes.setup import Setup
from crml.scenes.signals import Signals
from crml.waveforms.dispatch import Bursts
from crml.waveforms.waveform import MIN_CYCLES

_THINNEST_PIECE = 0.25  # Of a burst's width. A thinner piece inside the band is left out,
_FAINTEST_PIECE = 0.05  # and so is a piece of a packet that has less than this of its mean power.


def _realised(layout: Layout, step_rate: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """Return the keys of single waveforms, with each that a burst cannot have exactly replaced by what it has."""
    parameters, shapes = layout.emitters.parameters, layout.emitters.shapes
    for k in np.flatnonzero(shapes.has_modulator).tolist():
        if realised := shapes.modulator[k].realised:
            for key, value in realised(round(layout.length[k] * step_rate[k])).items():
                parameters[key][k] = value
    return parameters


def _cut_to_band(signals: Signals, band_hz: float) -> Signals:
    center_hz, width_hz = signals.center_hz, signals.bandwidth_hz
    low, high = np.maximum(center_hz - width_hz / 2, -band_hz / 2), np.minimum(center_hz + width_hz / 2, band_hz / 2)
    is_cut = np.abs(center_hz) + width_hz / 2 > band_hz / 2
    cut = replace(
        signals,
        center_hz=np.where(is_cut, (low + high) / 2, center_hz),
        bandwidth_hz=np.where(is_cut, high - low, width_hz),
    )
    fills_box_hz = MIN_CYCLES * band_hz / (signals.stop_sample - signals.start_sample)
    thinnest_hz = np.minimum(np.maximum(_THINNEST_PIECE * width_hz, fills_box_hz), np.minimum(width_hz, band_hz) / 2)
    return cut.take(high - low >= thinnest_hz)


def _without_pauses(signals: Signals) -> Signals:
    """Leave out the packets of which an entry sees only a pause."""
    burst, kept = signals.burst, np.ones(len(signals), bool)
    visible = signals.stop_sample - signals.start_sample
    for k in np.flatnonzero(visible < burst.length).tolist():
        if burst.packet[k] is not None:
            first, count = (round(samples * burst.step_rate[k]) for samples in (burst.skipped[k], visible[k]))
            piece = burst.packet[k].samples[first : first + count]
            kept[k] = np.sum(np.abs(piece) ** 2) > _FAINTEST_PIECE * count
    return signals.take(kept)


def _numbered_within_entries(signals: Signals) -> Signals:
    """Give each entry's emitters the ids 0, 1, ... in the order of their tables."""
    _, firsts, which = np.unique(signals.emitter_id, return_index=True, return_inverse=True)
    order = np.lexsort((signals.burst.emitter_number[firsts], signals.row[firsts]))
    rows, ids = signals.row[firsts][order], np.empty(len(firsts), np.int64)
    ids[order] = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return replace(signals, emitter_id=ids[which])


def signals_of(setup: Setup, stream: Stream, layout: Layout, snr_db: NDArray[np.float64]) -> Signals:
    emitters, rate_hz, n_samples = layout.emitters, setup.recipe["sample_rate_hz"], setup.recipe["n_samples"]
    draws, clock_ratio, shapes = Draws(stream, emitters.id, layout.number), emitters.clock_ratio, emitters.shapes
    start, stop = np.maximum(layout.start, 0), np.minimum(layout.start + layout.length, n_samples)
    step_rate_hz, width_hz = layout.step_rate_hz * clock_ratio, layout.width_hz * clock_ratio
    width_hz = np.maximum(width_hz, setup.min_box_bins * rate_hz / (stop - start))

    first = last = np.arange(len(start))  # Each emitter's first burst and its last.
    if setup.highest("bursts") > 1:
        first, last = (
            np.searchsorted(layout.emitter, layout.emitter),
            np.searchsorted(layout.emitter, layout.emitter, "right") - 1,
        )
    power_db = emitters.power_db
    if emitters.is_power_inband.any():
        inband_noise_db = 10 * np.log10(width_hz[first] / rate_hz) - snr_db[emitters.row]
        power_db = np.where(emitters.is_power_inband, power_db + inband_noise_db, power_db)

    step_rate = step_rate_hz / rate_hz
    burst = Bursts(
        id=emitters.id,
        number=layout.number,
        emitter_number=emitters.number,
        waveform=emitters.waveform,
        modulator=shapes.modulator,
        has_modulator=shapes.has_modulator,
        packet=layout.packet,
        rolloff=emitters.parameters["rolloff"],
        step_rate=step_rate,
        timing=draws.uniform("timing"),
        length=layout.length,
        skipped=start - layout.start,
    )
    signals = Signals(
        row=emitters.row,
        emitter_id=layout.emitter,
        modulation=emitters.modulation,
        family=emitters.family,
        center_hz=layout.center_hz,
        bandwidth_hz=width_hz,
        start_sample=start,
        stop_sample=stop,
        burst=burst,
        sent_center_hz=layout.center_hz,
        sent_bandwidth_hz=width_hz,
        symbol_rate_hz=step_rate_hz / shapes.symbol,
        parameters=_realised(layout, step_rate),
        is_steady=layout.is_steady,
        has_own_edges=shapes.has_own_edges,
        clock_ppm=emitters.clock_ppm,
        backoff_db=emitters.backoff_db,
        linewidth_hz=emitters.linewidth_hz,
        fading=emitters.fading,
        emitter_start=start[first],
        emitter_stop=stop[last],
        amplitude=np.exp(power_db * (np.log(10) / 20)),
        phase_turns=draws.uniform("carrier_phase"),
    )
    if setup.placement == "free":
        signals = _cut_to_band(signals, rate_hz)
    if setup.has_packets:
        signals = _without_pauses(signals)
    if setup.has_emitter_columns:
        signals = _numbered_within_entries(signals)
    if setup.placement == "packed":  # The allocator keeps them in order.
        return signals
    return signals.take(np.lexsort((signals.start_sample, signals.center_hz, signals.row)))
