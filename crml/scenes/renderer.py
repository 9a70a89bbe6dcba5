"""From drawn scenes to samples: waveform, transmitter, channel, carrier, sum and noise, receiver."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from crml.channel.impairment_keys import RECEIVER_KEYS, TRANSMITTER_KEYS, keys_in_use
from crml.channel.multipath import Channel
from crml.channel.noise import fill_noise
from crml.channel.receiver import draw_receiver, receive
from crml.channel.transmitter import transmit
from crml.compute.buffers import empty_floats
from crml.dataset.entries import Entries
from crml.randomness.stream import Draws, Stream
from crml.recipes.recipe import Recipe, check_classes, sent_classes
from crml.scenes.checks import check_scene_recipe
from crml.scenes.columns import scene_columns
from crml.scenes.draw import Scenes, draw_scenes, slot_per_bandwidth
from crml.scenes.keys import has_bursts, needs_library
from crml.waveforms.catalog import LEAST_BINS
from crml.waveforms.linear import LinearWaveform
from crml.waveforms.waveform import Signals, Waveform

_BASEBAND_FLOATS = 2**20  # Signals cross the seam in groups that stay in the processor's cache.
_EDGE_PER_WIDTH = 0.85
_SPUR_MARGIN_DB = 3


def _waveform(recipe: Recipe) -> Waveform:
    check_classes(recipe)
    if not needs_library(recipe):
        return LinearWaveform(recipe)
    from crml.waveforms.library import Library  # The paper's recipes do not wait for its imports.

    return Library(recipe)


class SceneRenderer:
    def __init__(self, recipe: Recipe, waveform: Waveform | None = None) -> None:
        self.recipe, self.waveform = recipe, waveform or _waveform(recipe)
        check_scene_recipe(recipe, self.waveform)
        band_edge_hz = self.waveform.band_edge_hz * float(slot_per_bandwidth(1, recipe["clock_ppm"].high))
        reach = None
        if needs_library(recipe):  # An amplifier's skirts, or a signal's own without the low-pass, lie further out.
            reach = _EDGE_PER_WIDTH if recipe["lowpass"] and recipe["backoff_db"].low == math.inf else 1.5
        self.channel = Channel(recipe, band_edge_hz=band_edge_hz, carrier_hz=recipe["carrier_hz"], edge_per_width=reach)
        self.columns = scene_columns(recipe, getattr(self.waveform, "keys", ()))
        self._transmits = has_bursts(recipe) or bool(keys_in_use(recipe, TRANSMITTER_KEYS))
        self._receives = bool(keys_in_use(recipe, RECEIVER_KEYS))

    @functools.cached_property
    def entry_bytes(self) -> int:
        signals = self.draw(Stream(0, "size"), np.arange(128)).offsets[-1] / 128
        return math.ceil(sum(column.stored_bytes(signals) for column in self.columns))

    def draw(self, stream: Stream, ids: NDArray[np.int64]) -> Scenes:
        return draw_scenes(self.recipe, self.waveform, self.channel, stream, ids)

    def render(self, stream: Stream, ids: NDArray[np.int64]) -> Entries:
        scenes = self.draw(stream, ids)
        iq = empty_floats(len(ids), 2, self.recipe["n_samples"])
        fill_noise(stream.key("noise"), ids, 10 ** (-scenes.snr_db / 20) * self.recipe["noise"], iq)
        values = self._labels(scenes, self._add_signals(stream, scenes.signals, iq))
        if self._receives:
            values |= draw_receiver(self.recipe, Draws(stream, ids))
            values["spur_below_db"] = np.maximum(values["spur_below_db"], self._least_spur_below_db(values))
            if self.recipe["receiver"]:
                receive(values, self.recipe["sample_rate_hz"], iq)
        return Entries.typed(self.columns, values | {"iq": iq}, scenes.offsets)

    def render_signals(self, stream: Stream, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return each signal alone, at the antenna and without noise, in shape (signals, 2, n_samples)."""
        signals = self.draw(stream, ids).signals
        rows = np.arange(len(signals["row"]))
        iq = np.zeros((len(rows), 2, self.recipe["n_samples"]), np.float32)
        self._add_signals(stream, {**signals, "row": rows}, iq)
        return iq

    def _add_signals(self, stream: Stream, signals: Signals, iq: NDArray[np.float32]) -> NDArray[np.float64]:
        """Add each signal to its row of `iq`, and return the power that each arrived with."""
        recipe, channel, lengths = self.recipe, self.channel, signals["stop_sample"] - signals["start_sample"]
        heard = np.minimum(lengths + channel.lead, iq.shape[2] - signals["start_sample"])  # With the last echoes.
        signals, energies = {**signals, "heard": heard, "wanted": channel.baseband_samples(heard)}, np.empty(len(heard))
        floats_each = math.prod(channel.baseband_shape(1, iq.shape[2]))
        group = max(1, _BASEBAND_FLOATS * (4 if has_bursts(recipe) else 1) // floats_each)
        memory = empty_floats(min(group, len(heard)) * floats_each)
        for start in range(0, len(heard), group):
            some = {name: values[start : start + group] for name, values in signals.items()}
            shape = channel.baseband_shape(len(some["row"]), iq.shape[2])
            baseband = memory[: math.prod(shape)].reshape(shape)
            for copy, first_sample in zip(baseband, channel.first_samples, strict=True):
                self.waveform.render(stream, some, first_sample, copy)
            if self._transmits:
                transmit(stream, some, channel.lead, recipe["sample_rate_hz"], baseband[0], bursts=has_bursts(recipe))
            energies[start : start + group] = channel.add(stream, some, baseband, iq)
        return energies / lengths

    def _least_spur_below_db(self, values: Signals) -> NDArray[np.float64]:
        """A spur gets no box, so it stays under the weakest tone that the recipe can send, and any in its entry."""
        recipe, snr_db = self.recipe, values["snr_db"]
        if "tone" not in sent_classes(recipe):
            return np.full(len(snr_db), -np.inf)
        if recipe["inband_snr_db"]:
            weakest_db = recipe["inband_snr_db"].low + 10 * math.log10(LEAST_BINS / recipe["n_samples"]) - snr_db
        else:
            weakest_db = np.full(len(snr_db), recipe["power_db"].low)
        tones = values["modulation"] == recipe["classes"].index("tone")
        np.minimum.at(weakest_db, values["row"][tones], values["signal_power_db"][tones])
        return _SPUR_MARGIN_DB - weakest_db

    def _labels(self, scenes: Scenes, powers: NDArray[np.float64]) -> dict[str, NDArray]:
        sample_rate_hz, signals = self.recipe["sample_rate_hz"], scenes.signals
        power_db = 10 * np.log10(np.maximum(powers, 1e-30))  # A short OOK burst can be all zeros.
        if not np.isfinite(power_db).all():  # A finite power means that every sample of the signal is finite.
            raise FloatingPointError(f"a signal of entry {signals['id'][~np.isfinite(power_db)][0]} is not finite")
        signal_snr_db = power_db + scenes.snr_db[signals["row"]]
        return {
            **signals,
            "sample_rate_hz": np.full(len(scenes.ids), sample_rate_hz),
            "snr_db": scenes.snr_db,
            "signal_power_db": power_db,
            "signal_snr_db": signal_snr_db,
            "inband_snr_db": signal_snr_db + 10 * np.log10(sample_rate_hz / signals["bandwidth_hz"]),
        }
