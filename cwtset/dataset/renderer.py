"""From drawn pulses to images: waveform, channel, noise and transform."""

import math

import numpy as np
from numpy.typing import NDArray

from crml.channel.keys import channel_names
from crml.channel.noise import fill_noise
from crml.channel.samples import fade_rows, full_band_channel
from crml.compute.buffers import empty_floats
from crml.dataset.columns import Column
from crml.dataset.entries import Entries
from crml.randomness.stream import Draws, Stream
from crml.recipes.recipe import Recipe
from crml.waveforms.radar_pulses import render_pulses
from cwtset.dataset.checks import check_radar_recipe
from cwtset.dataset.draw import NO_LABEL, draw_radar
from cwtset.dataset.imaging import imager_of, images_of

_CHUNK_SAMPLES = 2**19  # Samples take memory even where the recipe does not keep them.


def _columns(recipe: Recipe, image_shape: tuple[int, int]) -> tuple[Column, ...]:
    iq = Column("iq", "float32", "The samples: I, then Q. The pulse has amplitude 1.", shape=(2, recipe["n_samples"]))
    return (
        Column("image", "image", "Time runs to the right and frequency up. The largest pixel is 255.", image_shape),
        Column("label", "int64", "The class, or -1 for noise only.", classes=recipe["classes"]),
        Column("snr_db", "float32", "The pulse's power, before any fading, over the noise in the whole band, in dB."),
        *([iq] if recipe["keep_iq"] else []),
        Column("sample_rate_hz", "float64", "Complex samples a second."),
        Column("carrier_hz", "float64", "The pulse's centre frequency, in Hz."),
        Column("phase_turns", "float64", "The carrier's phase at the pulse's first sample, in turns."),
        Column("start_sample", "int64", "The pulse's first sample."),
        Column("stop_sample", "int64", "One past its last sample."),
        Column("pulse_samples", "int64", "Its length in samples."),
        Column("span_hz", "float64", "The width of the sweep, or between the outer hops, in Hz."),
        Column("direction", "float64", "1 for a sweep up, and -1 for a sweep down."),
        Column("nlfm_bend", "float64", "b in NLFM's frequency `(span / 2) tan(2 b u) / tan(b)`, u from -1/2 to 1/2."),
        Column("n_chips", "float64", "The number of chips or hops."),
        Column(
            "code", "string", "The chips of BPSK (half turns) and QPSK (quarter turns), or the FSK or Costas tones."
        ),
        Column(
            "signal_power_db", "float32", "The pulse's energy as received over its length, in dB; 0 without fading."
        ),
        Column("channel", "int64", "The kind of fading.", classes=channel_names(recipe["channel"].values)),
        Column("k_factor", "float64", "The first path's line-of-sight over scattered power, linear; else 0."),
        Column("doppler_hz", "float64", "The largest Doppler shift, in Hz; 0 without fading."),
    )


class RadarRenderer:
    """A pulse has unit power, and `snr_db` is that over the noise in the whole band.

    >>> import crml
    >>> iq = crml.simulate("cwt12", entries=96, set={"snr_db": -3})["iq"]
    >>> print(f"{np.square(iq).sum(axis=1).mean():.1f}")
    3.0
    """

    def __init__(self, recipe: Recipe) -> None:
        check_radar_recipe(recipe)
        full_band_channel(recipe)  # It checks the channel's keys.
        self.recipe, self.columns = recipe, _columns(recipe, imager_of(recipe).shape)
        self.entry_bytes = math.ceil(sum(column.stored_bytes() for column in self.columns))

    def render(self, stream: Stream, ids: NDArray[np.int64]) -> Entries:
        recipe, draws = self.recipe, Draws(stream, ids)
        n_samples = recipe["n_samples"]
        pulses, labels = draw_radar(recipe, draws)
        labels |= {"sample_rate_hz": np.full(len(ids), recipe["sample_rate_hz"])}
        noise_amplitudes = 10 ** (-labels["snr_db"] / 20) if recipe["noise"] else np.zeros(len(ids))
        step, parts = max(1, _CHUNK_SAMPLES // n_samples), []
        kept = empty_floats(len(ids) if recipe["keep_iq"] else min(step, len(ids)), 2, n_samples)
        for start in range(0, len(ids), step):
            rows = slice(start, start + step)
            iq = kept[rows] if recipe["keep_iq"] else kept[: len(ids[rows])]
            signals = render_pulses(pulses.take(rows), n_samples)
            fading = fade_rows(recipe, Draws(stream, ids[rows]), signals)
            fill_noise(stream.key("noise"), ids[rows], noise_amplitudes[rows], iq)
            iq += signals
            power_db = np.where(labels["label"][rows] == NO_LABEL, np.nan, 0)
            faded = (fading["channel"] > 0) & (power_db == 0)
            energies = np.square(signals[faded], dtype=np.float64).sum(axis=(1, 2))
            power_db[faded] = 10 * np.log10(energies / pulses.lengths[rows][faded])
            parts.append({**fading, "signal_power_db": power_db, "image": images_of(recipe, iq)})
        values = labels | {"iq": kept} | {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Entries.typed(self.columns, values)
