"""Fractional path delays, as taps on a signal's samples."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

WIDEST_EDGE = 0.45  # In cycles a sample. Closer to Nyquist, no short filter delays by a fraction of a sample.
_TOLERANCE = 6e-4  # The largest error of a delay filter within the band: -64 dB.
_FREQUENCIES = 200  # At which a filter is fitted.


@dataclass(frozen=True)
class Taps:
    """Path p of a signal at sample n is `sum_t weights[t, p] x[copies[t], n + offsets[t]]`.

    `x[c]` holds the signal from sample time `first_samples[c]` on, for `extra` samples more than the output has. The
    undelayed signal is `x[0, n + lead]`.
    """

    first_samples: tuple[float, ...]
    lead: int
    extra: int
    copies: NDArray[np.int64]
    offsets: NDArray[np.int64]
    weights: NDArray[np.float32]


def _responses(delays: NDArray[np.floating], band_edge: float) -> NDArray[np.float64]:
    """Return each delay's frequency response over the band, as its real parts and then its imaginary ones."""
    radians = np.outer(delays, 2 * np.pi * np.linspace(0, max(band_edge, 0.01), _FREQUENCIES))
    return np.hstack([np.cos(radians), -np.sin(radians)])


def _tap_responses(n_taps: int, band_edge: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the responses of taps that are centred on delay 0, and their products with each other."""
    responses = _responses(np.arange(n_taps) - (n_taps - 1) / 2, band_edge)
    return responses, np.einsum("tf,uf->tu", responses, responses)


def delay_filters(delays: NDArray[np.float64], band_edge: float) -> list[dict[int, float]]:
    """Return the shortest filter for each delay, as weights by lag, that is right up to `band_edge` cycles a sample.

    >>> whole, half = delay_filters(np.array([3, 0.5]), 0.01)
    >>> whole, {lag: round(weight, 2) for lag, weight in half.items()}
    ({3: 1.0}, {0: 0.5, 1: 0.5})
    """
    # Around its filter's middle, a delay is one of two fractions: that for an even number of taps, or for an odd one.
    middles = np.ceil(delays) - 0.5, np.ceil(delays - 0.5)
    responses = [_responses(delays - middle, band_edge) for middle in middles]
    filters: list[dict[int, float]] = [{} for _ in delays]
    pending = np.arange(len(delays))
    for n_taps in itertools.count(1):
        if not len(pending):
            break
        # `einsum` stays on this thread. BLAS would start others, which only spin on a busy machine.
        (taps, products), wanted = _tap_responses(n_taps, band_edge), responses[n_taps % 2][pending]
        if n_taps == 1:
            weights = np.ones((len(pending), 1))
        else:
            weights = np.linalg.solve(products, np.einsum("tf,pf->tp", taps, wanted)).T
        errors = np.einsum("pt,tf->pf", weights, taps) - wanted
        is_close = np.square(errors).reshape(-1, 2, _FREQUENCIES).sum(axis=1).max(axis=1) <= _TOLERANCE**2
        for path, own in zip(pending[is_close], weights[is_close].tolist(), strict=True):
            filters[path] = dict(enumerate(own, round(middles[n_taps % 2][path] - (n_taps - 1) / 2)))
        pending = pending[~is_close]
    return filters


def _taps_of(filters: Sequence[dict[int, float]]) -> Taps:
    lags = np.array(sorted(set().union(*filters)), np.int64)
    lead, trail = max(int(lags[-1]), 0), max(-int(lags[0]), 0)
    weights = np.array([[path.get(lag, 0) for path in filters] for lag in lags.tolist()], np.float32)
    return Taps((-float(lead),), lead, lead + trail, np.zeros_like(lags), lead - lags, weights)


def _copies_for(delays: NDArray[np.float64]) -> Taps:
    distinct = sorted({0.0, *delays.tolist()})
    copies = np.searchsorted(distinct, delays).astype(np.int64)
    first_samples = tuple(-delay for delay in distinct)
    return Taps(first_samples, 0, 0, copies, np.zeros_like(copies), np.eye(len(delays), dtype=np.float32))


def plan_taps(profiles: Sequence[NDArray[np.float64]], band_edge: float) -> list[Taps]:
    """Return the taps for each profile's path delays, in samples.

    Samples do not fix what lies between them unless the signal is band-limited. Past `WIDEST_EDGE`, the waveform
    supplies one copy of the signal for each delay.
    """
    if band_edge > WIDEST_EDGE:
        return [_copies_for(delays) for delays in profiles]
    filters = iter(delay_filters(np.concatenate(profiles), band_edge))
    return [_taps_of(list(itertools.islice(filters, len(delays)))) for delays in profiles]
