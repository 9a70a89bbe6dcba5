"""The channel, applied to a user's own samples."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crml.channel.delays import WIDEST_EDGE
from crml.channel.keys import CHANNEL_KEYS
from crml.channel.multipath import Arrivals, Channel, check_channel, draw_fading
from crml.errors import CrmlError, whole_number
from crml.kinds.source import MAX_ID, check_seed
from crml.randomness.stream import Draws, Stream
from crml.recipes.keys import Key, Number
from crml.recipes.recipe import Recipe

_DEFAULTS = Recipe.of_defaults("channel", [Key("sample_rate_hz", "dataset", 1, Number(1, 1e12), ""), *CHANNEL_KEYS])
_CHUNK_SAMPLES = 2**17


@functools.lru_cache(maxsize=8)
def full_band_channel(recipe: Recipe) -> Channel:
    check_channel(recipe)
    return Channel(recipe, recipe["channel"].values, band_edge_hz=WIDEST_EDGE * recipe["sample_rate_hz"] * (1 - 1e-12))


def fade_rows(recipe: Recipe, draws: Draws, iq: NDArray[np.float32]) -> dict[str, NDArray]:
    """Fade each row of `iq`, of shape (rows, 2, n_samples), in place, with zeros outside it. Return the labels."""
    channel, fading = full_band_channel(recipe), draw_fading(recipe, draws)
    if not fading.channel.any():
        return vars(fading)
    n_samples, lead = iq.shape[2], channel.lead
    step = max(1, _CHUNK_SAMPLES // channel.baseband_shape(1, n_samples)[-1])
    zeros, starts, lengths = np.zeros(len(iq)), np.zeros(len(iq), np.int64), np.full(len(iq), n_samples)
    arrivals = Arrivals(
        id=draws.ids,
        emitter_number=draws.signals,
        row=np.arange(len(iq)) % step,
        fading=fading,
        start=starts,
        heard=lengths,
        fading_time=starts,
        fading_span=lengths,
        amplitude=zeros + 1,
        center_hz=zeros,
        bandwidth_hz=zeros,
        phase_turns=zeros,
    )
    for start in range(0, len(iq), step):
        rows = slice(start, start + step)
        baseband = np.zeros(channel.baseband_shape(len(iq[rows]), n_samples), np.float32)
        baseband[0, :, :, lead : lead + n_samples] = iq[rows]
        faded = np.zeros(iq[rows].shape, np.float32)
        channel.add(draws.stream, arrivals.take(rows), baseband, faded)
        iq[rows] = faded
    return vars(fading)


def apply_channel(
    samples: ArrayLike,
    *,
    sample_rate_hz: float,
    set: Mapping[str, Any] | None = None,
    seed: int = 0,
    first_id: int = 0,
) -> NDArray[np.complex64]:
    """Return complex `samples`, of shape (..., n_samples), after multipath fading.

    `set` takes the recipe keys `channel`, `path_delays_s`, `path_gains_db`, `delay_spread_s`, `k_factor` and
    `doppler_hz`, which default to those of `crml23`. Each row fades on its own, as a function of `seed` and of
    `first_id` plus its position.
    Samples outside a row count as zeros. Fractional delays are within -60 dB up to 0.45 of the sample rate.

    >>> apply_channel(np.ones((3, 100), complex), sample_rate_hz=1e6, set={"channel": "rayleigh"}).shape
    (3, 100)
    """
    recipe = _DEFAULTS.with_keys({**(set or {}), "sample_rate_hz": sample_rate_hz})
    array = np.asarray(samples)
    if array.dtype.kind != "c" or array.ndim == 0 or array.size == 0:
        raise CrmlError(
            f"samples must be a complex array with time as its last axis, not {array.dtype} of shape {array.shape}; "
            "for I and Q planes pass iq[..., 0, :] + 1j * iq[..., 1, :], and for a real signal x + 0j"
        )
    with np.errstate(over="ignore"):
        faded = array.astype(np.complex64, order="C")
    planes = faded.view(np.float32).reshape(-1, array.shape[-1], 2).transpose(0, 2, 1)
    ids = whole_number(first_id, "first_id", 0, MAX_ID) + np.arange(len(planes))
    fade_rows(recipe, Draws(Stream(check_seed(seed), "channel"), ids), planes)
    if not np.isfinite(faded).all():
        raise CrmlError("samples holds a NaN, an infinity or a value too large for complex64; remove it")
    return faded
