"""The one channel that serves every waveform: baseband samples in, faded signals on their carriers out."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.channel.carrier import add_on_carrier
from crml.channel.delays import WIDEST_EDGE, plan_taps
from crml.channel.fading import COSINES, MAX_DOPPLER, MAX_SINUSOIDS, Profile, Scratch, fade
from crml.channel.keys import CHANNELS, FIRST_TDL, can_fade, has_tdl
from crml.channel.tdl import SIGHT_DOPPLER, TDL
from crml.compute.buffers import empty_floats
from crml.compute.jit import kernel
from crml.compute.lanes import WIDTH, padded
from crml.compute.table import Table
from crml.errors import CrmlError
from crml.randomness.stream import Draws, Stream
from crml.recipes.recipe import Recipe

MAX_PATHS = 32
MAX_DELAY_SAMPLES = 16384
_EDGES = (0.02, 0.08, 0.2, 0.33)
_K_FACTORS = np.array([TDL[name].k_factor if name in TDL else 0 for name in CHANNELS])


@dataclass(frozen=True)
class Fading(Table):
    """Each signal's channel. These are its labels too."""

    channel: NDArray[np.int64]
    k_factor: NDArray[np.float64]
    doppler_hz: NDArray[np.float64]


@dataclass(frozen=True)
class Arrivals(Table):
    """Where and how each signal is added. Times are in samples."""

    id: NDArray[np.int64]  # These two key its fading, so an emitter's bursts share theirs.
    emitter_number: NDArray[np.int64]
    row: NDArray[np.int64]
    fading: Fading
    start: NDArray[np.int64]
    heard: NDArray[np.int64]  # How many samples are added.
    fading_time: NDArray[np.int64]  # How long its fading has run when it starts,
    fading_span: NDArray[np.int64]  # and how long that runs in all.
    amplitude: NDArray[np.float64]
    center_hz: NDArray[np.float64]
    bandwidth_hz: NDArray[np.float64]
    phase_turns: NDArray[np.float64]


def draw_fading(recipe: Recipe, draws: Draws) -> Fading:
    channel = recipe.draw_label("channel", draws, CHANNELS)
    k_factor = np.where(channel == CHANNELS.index("rician"), recipe.draw("k_factor", draws), _K_FACTORS[channel])
    return Fading(channel, k_factor, np.where(channel == CHANNELS.index("none"), 0, recipe.draw("doppler_hz", draws)))


class _Route(NamedTuple):
    """The paths of some kinds of fading, as taps for signals up to one width."""

    channels: NDArray[np.bool_]  # Which of CHANNELS.
    edges: tuple[float, float]  # In cycles a sample: over the first, and up to the second.
    profile: Profile


def _paths(recipe: Recipe, names: Collection[str]) -> list[tuple[list[int], NDArray[np.float64], NDArray[np.float64]]]:
    """Return each profile in use: its kinds of fading, its delays in samples and its powers."""
    used, rate_hz = {CHANNELS.index(name) for name in names}, recipe["sample_rate_hz"]
    found = [
        ([k], TDL[CHANNELS[k]].delays * recipe["delay_spread_s"] * rate_hz, TDL[CHANNELS[k]].powers)
        for k in sorted(used)
        if k >= FIRST_TDL
    ]
    if used & {1, 2}:
        return [
            ([0, 1, 2], np.array(recipe["path_delays_s"]) * rate_hz, 10 ** (np.array(recipe["path_gains_db"]) / 10)),
            *found,
        ]
    return [([0], np.zeros(1), np.ones(1)), *found] if 0 in used else found


class Channel:
    """The kinds of fading in `names`, on a recipe's paths, for signals that reach `band_edge_hz` from their centres.

    With `edge_per_width`, each signal reaches that many of its own widths, and a narrow one gets shorter filters.
    """

    def __init__(
        self,
        recipe: Recipe,
        names: Collection[str],
        *,
        band_edge_hz: float,
        carrier_hz: float = 0,
        edge_per_width: float | None = None,
    ) -> None:
        self._carrier_hz, self._sample_rate_hz = carrier_hz, recipe["sample_rate_hz"]
        paths, edges, self._edge_per_width = (
            _paths(recipe, names),
            [band_edge_hz / self._sample_rate_hz],
            edge_per_width,
        )
        if edge_per_width or has_tdl(names):  # One copy of a signal for each delay would be dozens.
            edges = [edge for edge in _EDGES if edge_per_width and edge < edges[0]] + [min(edges[0], WIDEST_EDGE)]
        plans = [
            (path, span, taps)
            for edge, span in zip(edges, itertools.pairwise([-1, *edges[:-1], math.inf]), strict=True)
            for path, taps in zip(paths, plan_taps([delays for _, delays, _ in paths], edge), strict=True)
        ]
        self.lead = max(taps.lead for *_, taps in plans)
        self.extra = self.lead + max(taps.extra - taps.lead for *_, taps in plans)
        self.first_samples = plans[0][2].first_samples if len(plans) == 1 else (-float(self.lead),)
        self._routes = []
        for (channels, delays, powers), span, taps in plans:
            delays, amplitudes = (np.pad(values, (0, WIDTH)) for values in (delays, np.sqrt(powers / powers.sum())))
            offsets = taps.offsets + self.lead - taps.lead
            sight_cosine = SIGHT_DOPPLER if channels[0] >= FIRST_TDL else 0.0
            profile = Profile(
                delays, amplitudes.astype(np.float32), taps.copies, offsets, taps.weights, COSINES, sight_cosine
            )
            self._routes.append(_Route(np.isin(range(len(CHANNELS)), channels), span, profile))

    def baseband_samples(self, heard: Any) -> Any:
        """Return how many samples of a signal it takes for `heard` of them to arrive."""
        return (heard + WIDTH - 1) // WIDTH * WIDTH + padded(self.extra)

    def baseband_shape(self, n_signals: int, n_samples: int) -> tuple[int, int, int, int]:
        """Return the input's shape: (copies, signals, 2, samples + 16 spare). Copy c starts at `first_samples[c]`."""
        return len(self.first_samples), n_signals, 2, self.baseband_samples(n_samples) + WIDTH

    def _takers(self, route: _Route, arrivals: Arrivals) -> NDArray[np.int64]:
        if len(self._routes) == 1:
            return np.arange(len(arrivals))
        edges = arrivals.bandwidth_hz * (self._edge_per_width / self._sample_rate_hz) if self._edge_per_width else 0
        is_within = (edges > route.edges[0]) & (edges <= route.edges[1])
        return np.flatnonzero(route.channels[arrivals.fading.channel] & is_within)

    def add(self, stream: Stream, arrivals: Arrivals, baseband: NDArray, out: NDArray) -> NDArray[np.float64]:
        """Add each signal to its row of `out`, of shape (rows, 2, n_samples). Return each one's energy as received."""
        fading, times = arrivals.fading, (arrivals.start, arrivals.heard, arrivals.fading_time, arrivals.fading_span)
        integers = arrivals.id, arrivals.emitter_number, arrivals.row, fading.channel, *times
        reals = fading.k_factor, fading.doppler_hz, arrivals.amplitude, arrivals.center_hz, arrivals.phase_turns
        faded, energies = empty_floats(2, padded(out.shape[2])), np.empty(baseband.shape[1])
        for route in self._routes:
            if len(chosen := self._takers(route, arrivals)):
                n_taps, n_paths = route.profile.tap_weights.shape
                scratch = Scratch(
                    empty_floats(2, n_paths * MAX_SINUSOIDS),
                    empty_floats(2, MAX_SINUSOIDS),
                    empty_floats(n_paths, WIDTH),
                    empty_floats(n_taps, WIDTH),
                )
                rates = float(self._carrier_hz), float(self._sample_rate_hz)
                _fade_and_add(
                    stream.key("fading"),
                    chosen,
                    integers,
                    reals,
                    rates,
                    self.lead,
                    tuple(route.profile),
                    tuple(scratch),
                    baseband,
                    faded,
                    out,
                    energies,
                )
        return energies


@kernel
def _fade_and_add(
    key: int,
    chosen: NDArray,
    integers: tuple[NDArray, ...],
    reals: tuple[NDArray, ...],
    rates: tuple[float, float],
    lead: int,
    paths: tuple,
    room: tuple,
    baseband: NDArray,
    faded: NDArray,
    out: NDArray,
    energies: NDArray,
) -> None:
    profile, scratch, (carrier_hz, sample_rate_hz) = Profile(*paths), Scratch(*room), rates
    ids, numbers, rows, channels, starts, lengths, times, spans = integers
    k_factors, dopplers_hz, amplitudes, centers_hz, phases = reals
    for s in chosen:
        signal, first, start, stop = baseband[0, s], lead, starts[s], starts[s] + lengths[s]
        if channels[s]:
            doppler, carrier = dopplers_hz[s] / sample_rate_hz, (carrier_hz + centers_hz[s]) / sample_rate_hz
            stretch = times[s], (lengths[s] + WIDTH - 1) // WIDTH * WIDTH, (spans[s] + WIDTH - 1) // WIDTH * WIDTH
            fade(key, ids[s], numbers[s], k_factors[s], doppler, carrier, profile, scratch, baseband, s, stretch, faded)
            signal, first = faded, 0
        real, imag = out[rows[s], 0, start:stop], out[rows[s], 1, start:stop]
        energies[s] = add_on_carrier(
            signal, first, amplitudes[s], centers_hz[s] / sample_rate_hz, phases[s], real, imag
        )


def check_channel(recipe: Recipe) -> None:
    if not can_fade(recipe):
        return
    delays, gains, sample_rate_hz = recipe["path_delays_s"], recipe["path_gains_db"], recipe["sample_rate_hz"]
    if len(delays) != len(gains) or len(delays) > MAX_PATHS:
        raise CrmlError(
            f"path_delays_s has {len(delays)} items and path_gains_db has {len(gains)}; "
            f"give both the same number, at most {MAX_PATHS}"
        )
    if max(delays) > (longest := MAX_DELAY_SAMPLES / sample_rate_hz):
        raise CrmlError(f"path_delays_s reaches {max(delays):g} s; keep it within {longest:g} s, 16,384 samples")
    for name in set(recipe["channel"].values) & set(TDL):
        if recipe["delay_spread_s"] > (widest := longest / TDL[name].delays.max()):
            raise CrmlError(
                f"delay_spread_s puts the last path of {name} past 16,384 samples; keep it within {widest:g} s"
            )
    if (doppler_hz := recipe["doppler_hz"].high) > (fastest := MAX_DOPPLER * sample_rate_hz) * (1 + 1e-12):
        raise CrmlError(f"doppler_hz reaches {doppler_hz:g}; keep it within {fastest:g}, 1 % of the sample rate")
