"""The table that drawing hands to rendering: every choice that was made for each signal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.channel.multipath import Fading
from crml.compute.table import Table
from crml.randomness.stream import Stream
from crml.waveforms.dispatch import Bursts


@dataclass(frozen=True)
class Signals(Table):
    """One row for each burst that lies in an entry. The fields that share a column's name are that column."""

    row: NDArray[np.int64]  # Its entry's position in the batch.
    emitter_id: NDArray[np.int64]
    modulation: NDArray[np.int64]
    family: NDArray[np.int64]

    # Its box: the part of the burst that is inside the entry and the band.
    center_hz: NDArray[np.float64]
    bandwidth_hz: NDArray[np.float64]
    start_sample: NDArray[np.int64]
    stop_sample: NDArray[np.int64]

    # The burst as it was sent.
    burst: Bursts
    sent_center_hz: NDArray[np.float64]
    sent_bandwidth_hz: NDArray[np.float64]
    symbol_rate_hz: NDArray[np.float64]
    parameters: dict[str, NDArray[np.float64]]  # The keys of single waveforms. They are NaN for others.
    is_steady: NDArray[np.bool_]  # It is never switched on or off.
    has_own_edges: NDArray[np.bool_]
    clock_ppm: NDArray[np.float64]
    backoff_db: NDArray[np.float64]
    linewidth_hz: NDArray[np.float64]

    # How it arrives.
    fading: Fading
    emitter_start: NDArray[np.int64]  # The first sample of its emitter's first box,
    emitter_stop: NDArray[np.int64]  # and the end of its last.
    amplitude: NDArray[np.float64]
    phase_turns: NDArray[np.float64]


@dataclass(frozen=True)
class Scenes:
    """The signals of entry e are rows `offsets[e]` to `offsets[e + 1]`, by rising centre."""

    stream: Stream
    ids: NDArray[np.int64]
    snr_db: NDArray[np.float64]
    offsets: NDArray[np.int64]
    signals: Signals
