"""The continuous wavelet transform."""

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crml.errors import CrmlError
from crml.recipes.keys import Number
from cwtset.bank import FilterGroup, check_support, plan_bank
from cwtset.defaults import WAVELET
from cwtset.filtering import filter_to_coefficients
from cwtset.signals import from_array
from cwtset.wavelets import Wavelet, find_wavelet

MAX_SCALES = 4096
MAX_BYTES = 2**34


@functools.lru_cache(maxsize=8)
def wavelet_bank(
    wavelet: Wavelet, scales: tuple[float, ...], n_samples: int, pixel_samples: float = 1
) -> list[FilterGroup]:
    check_support(wavelet.half_support * max(map(abs, scales)), n_samples)
    return plan_bank([wavelet.filter(scale, n_samples) for scale in scales], n_samples, pixel_samples=pixel_samples)


def cwt(
    samples: ArrayLike,
    frequencies_hz: ArrayLike | None = None,
    *,
    sample_rate_hz: float = 1,
    scales: ArrayLike | None = None,
    wavelet: str = WAVELET,
) -> NDArray[np.complex64]:
    """Return `W(a, b) = |a|^(-1/2) sum_t x[t] conj(psi((t - b) / a))`, with zeros outside the signal.

    `samples` is real or complex, of shape (..., n_samples), and the result has the shape (..., scales, n_samples). Give
    the scales' centre frequencies, which may be negative, or the scales themselves, in samples.

    >>> tone = np.exp(2j * np.pi * 0.2 * np.arange(1000))
    >>> np.abs(cwt(tone, [0.2, -0.2])[:, 500]).round(3)
    array([4.886, 0.   ], dtype=float32)
    """
    if (frequencies_hz is None) == (scales is None):
        raise CrmlError("give either frequencies_hz or scales")
    given, found = (
        np.atleast_1d(np.asarray(scales if frequencies_hz is None else frequencies_hz)),
        find_wavelet(wavelet),
    )
    if given.dtype.kind not in "iuf" or given.ndim > 1 or not 1 <= len(given) <= MAX_SCALES:
        raise CrmlError(f"give a list of 1 to {MAX_SCALES} real frequencies or scales, not {given.dtype} {given.shape}")
    given = given.astype(np.float64)
    if frequencies_hz is None:
        found.check_scales(given)
    else:
        if sample_rate_hz == 1 and np.abs(given).min() >= 1:
            raise CrmlError(
                "these frequencies would alias at the default sample rate of 1; pass sample_rate_hz or scales="
            )
        given = found.scales_at(given, Number(1e-12, 1e15).check(sample_rate_hz, "sample_rate_hz"))
    signals, batch_shape = from_array(samples, normalise=False)
    if signals.floats.nbytes * len(given) > MAX_BYTES:
        raise CrmlError("the transform would take over 16 GiB; pass fewer signals at a time, or use cwtset.render")
    bank = wavelet_bank(found, tuple(given.tolist()), signals.n_samples)
    return filter_to_coefficients(signals, bank, len(given)).reshape(*batch_shape, len(given), signals.n_samples)
