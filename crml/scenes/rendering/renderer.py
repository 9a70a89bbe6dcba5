"""From a recipe to samples: waveform, transmitter, channel, carrier, sum and noise, receiver."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from crml.channel.impairment_keys import RECEIVER_KEYS, keys_in_use
from crml.channel.multipath import Arrivals, Channel, check_channel
from crml.channel.noise import fill_noise
from crml.channel.receiver import draw_receiver, receive
from crml.channel.transmitter import Transmissions, transmit
from crml.compute.buffers import empty_floats
from crml.dataset.entries import Entries, concatenate
from crml.errors import CrmlError
from crml.randomness.stream import Draws, Stream
from crml.recipes.recipe import Recipe
from crml.scenes.columns import scene_columns
from crml.scenes.drawing.limits import slot_per_bandwidth
from crml.scenes.drawing.scenes import SceneDrawer
from crml.scenes.rendering.labels import min_spur_below_db, scene_labels
from crml.scenes.setup import Setup
from crml.scenes.signals import Signals
from crml.waveforms.pulse import STOP_EDGE

_BASEBAND_FLOATS = 2**20  # Signals are rendered in groups that stay in the processor's cache.
# How many widths from its centre a signal reaches: under the low-pass, and with an amplifier's skirts or its own.
_FILTERED_REACH, _SKIRTED_REACH = 0.85, 1.5


def _channel(setup: Setup, widest_hz: float) -> Channel:
    """The paper's signals are all about as wide, so one set of delay filters serves them. Others each get their own."""
    recipe = setup.recipe
    for table in setup.tables:
        try:
            check_channel(table.recipe)
        except CrmlError as error:
            raise table.refuse(str(error)) from None
    edge_hz, reach = math.inf, None
    if not setup.has_papers_signals:
        reach = _FILTERED_REACH if recipe["lowpass"] and setup.lowest("backoff_db") == math.inf else _SKIRTED_REACH
    elif recipe["lowpass"]:
        edge_hz = STOP_EDGE * widest_hz * float(slot_per_bandwidth(1, recipe["clock_ppm"].high))
    return Channel(recipe, setup.channels, band_edge_hz=edge_hz, carrier_hz=recipe["carrier_hz"], edge_per_width=reach)


class SceneRenderer:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.setup = recipe, Setup(recipe)
        self.drawer = SceneDrawer(self.setup)
        self.channel = _channel(self.setup, max(limits.widest_hz for limits in self.drawer.limits))
        self.columns = scene_columns(self.setup)
        self._has_bursts = self.setup.has_bursts
        self._receives = bool(keys_in_use(recipe, RECEIVER_KEYS))

    @functools.cached_property
    def entry_bytes(self) -> int:
        return math.ceil(sum(column.stored_bytes(self.drawer.mean_signals) for column in self.columns))

    def render(self, stream: Stream, ids: NDArray[np.int64]) -> Entries:
        if len(ids) > (step := self.drawer.entries_at_once):
            return concatenate([self.render(stream, ids[first : first + step]) for first in range(0, len(ids), step)])
        scenes, recipe = self.drawer.draw(stream, ids), self.recipe
        iq = empty_floats(len(ids), 2, recipe["n_samples"])
        fill_noise(stream.key("noise"), ids, 10 ** (-scenes.snr_db / 20) if recipe["noise"] else np.zeros(len(ids)), iq)
        values = scene_labels(self.setup, scenes, self._add_signals(stream, scenes.signals, scenes.signals.row, iq))
        if self._receives:
            values |= draw_receiver(recipe, Draws(stream, ids))
            has_lines = [limits.has_line for limits in self.drawer.limits]
            min_below_db = min_spur_below_db(self.setup, has_lines, scenes, values["signal_power_db"])
            values["spur_below_db"] = np.maximum(values["spur_below_db"], min_below_db)
            if recipe["receiver"]:
                receive(values, recipe["sample_rate_hz"], iq)
        return Entries.typed(self.columns, values | {"iq": iq}, scenes.offsets)

    def render_signals(self, stream: Stream, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return each signal alone, at the antenna and without noise, in shape (signals, 2, n_samples)."""
        signals = self.drawer.draw(stream, ids).signals
        iq = np.zeros((len(signals), 2, self.recipe["n_samples"]), np.float32)
        self._add_signals(stream, signals, np.arange(len(signals)), iq)
        return iq

    def _send(
        self, stream: Stream, signals: Signals, oversampling: int, first_sample: float, wanted: NDArray, out: NDArray
    ) -> None:
        """Write signals at baseband as they leave their transmitters, at so many times the entry's sample rate."""
        self.drawer.dispatcher.write(stream, signals.burst, first_sample, wanted, out)
        if self._has_bursts or self.setup.transmitter_keys:
            rate_hz, burst = oversampling * self.recipe["sample_rate_hz"], signals.burst
            transmissions = Transmissions(
                id=burst.id,
                number=burst.number,
                start=-round(first_sample) - burst.skipped,
                length=burst.length,
                wanted=wanted,
                is_steady=signals.is_steady,
                has_own_edges=signals.has_own_edges,
                width=signals.sent_bandwidth_hz / rate_hz,
                backoff_db=signals.backoff_db,
                linewidth=signals.linewidth_hz / rate_hz,
            )
            transmit(stream, transmissions, out)

    def _send_within_band(self, stream: Stream, signals: Signals, wanted: NDArray, baseband: NDArray) -> None:
        """Fill `baseband`, of shape (copies, signals, 2, samples), with what the channel is to carry."""
        for copy, first_sample in zip(baseband, self.channel.first_samples, strict=True):
            if self.setup.placement != "free":
                self._send(stream, signals, 1, first_sample, wanted, copy)
                continue
            from crml.scenes.rendering.band_edge import crosses_edge, write_cut

            send, band_hz = functools.partial(self._send, stream), self.recipe["sample_rate_hz"]
            crosses = crosses_edge(signals, band_hz)
            send(signals, 1, first_sample, np.where(crosses, 0, wanted), copy)
            for s in np.flatnonzero(crosses).tolist():
                write_cut(send, signals.take([s]), band_hz, round(first_sample), int(wanted[s]), copy[s])

    def _add_signals(
        self, stream: Stream, signals: Signals, rows: NDArray[np.int64], iq: NDArray
    ) -> NDArray[np.float64]:
        """Add each signal to its row of `iq`, and return the power that each arrived with."""
        channel, n_samples = self.channel, iq.shape[2]
        arrivals = Arrivals(
            id=signals.burst.id,
            emitter_number=signals.burst.emitter_number,
            row=rows,
            fading=signals.fading,
            start=signals.start_sample,
            heard=np.minimum(signals.stop_sample + channel.lead, n_samples) - signals.start_sample,  # With its echoes.
            fading_time=signals.start_sample - signals.emitter_start,
            fading_span=np.minimum(signals.emitter_stop + channel.lead, n_samples) - signals.emitter_start,
            amplitude=signals.amplitude,
            center_hz=signals.center_hz,
            bandwidth_hz=signals.bandwidth_hz,
            phase_turns=signals.phase_turns,
        )
        wanted = channel.baseband_samples(arrivals.heard)
        longest = int(arrivals.heard.max(initial=1))
        floats_each = math.prod(channel.baseband_shape(1, longest))
        group = max(1, _BASEBAND_FLOATS * (4 if self._has_bursts else 1) // floats_each)
        memory, energies = empty_floats(min(group, len(signals)) * floats_each), np.empty(len(signals))
        for start in range(0, len(signals), group):
            some = slice(start, start + group)
            own, sent = (arrivals, signals) if group >= len(signals) else (arrivals.take(some), signals.take(some))
            shape = channel.baseband_shape(len(own), longest)
            baseband = memory[: math.prod(shape)].reshape(shape)
            self._send_within_band(stream, sent, wanted[some], baseband)
            energies[some] = channel.add(stream, own, baseband, iq)
        return energies / (signals.stop_sample - signals.start_sample)
