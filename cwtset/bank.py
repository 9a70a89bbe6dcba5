"""Filter banks, planned for overlap-save with 16 filters to a group, one in each lane."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.compute.buffers import empty_floats
from crml.compute.lanes import WIDTH
from crml.errors import CrmlError
from cwtset.fft import bit_reversal, twiddles

MAX_HALF_TAPS = 2**18
_NEGLIGIBLE_ENERGY = 1e-11  # The share of a filter's energy in the bins that are left out.
_POINTS_PER_PIXEL = 4
_POINTS_PER_BANDWIDTH = 16  # For each cycle of a filter's RMS bandwidth, which sets how fast its magnitude can change.


class FilterGroup(NamedTuple):
    """Block j reads `len(order)` samples from `j hop - lead` on, and its outputs cover `hop` samples from `j hop` on.

    Output i lies in the middle of the block's i-th run of `stride` samples.
    """

    hop: int
    lead: int
    stride: int
    order: NDArray[np.int64]  # The bit reversal of a block.
    twiddle_table: NDArray[np.float32]  # Its twiddles.
    bins: NDArray[np.int64]  # Those that some filter passes.
    folded_bins: NDArray[np.int64]  # The row of the inverse FFT that each folds into.
    responses: NDArray[np.float32]  # (bins, 16 real parts and then 16 imaginary ones)


def _block_length(half: int, n_samples: int) -> int:
    """Return the power of two that needs the least work."""
    whole = max(WIDTH, 1 << (n_samples + half - 1).bit_length())
    shortest = max(256, 1 << (3 * half).bit_length())
    costs = {whole: whole * math.log2(whole)} if whole <= 8 * shortest else {}
    lengths = (shortest, 2 * shortest) if half <= MAX_HALF_TAPS // 4 else (shortest,)
    for length in lengths:
        costs.setdefault(length, math.ceil(n_samples / (length - 2 * half)) * length * math.log2(length))
    return min(costs, key=costs.__getitem__)


def _plan_group(filters: Sequence[NDArray[np.complex128]], n_samples: int, pixel_samples: float) -> FilterGroup:
    half = max(map(len, filters)) // 2
    length = _block_length(half, n_samples)
    frequencies = np.fft.fftfreq(length)
    responses = np.zeros((WIDTH, length), np.complex64)
    in_passband, bandwidth = np.zeros(length, bool), 1e-9
    for response, taps in zip(responses, filters, strict=False):
        wrapped = np.zeros(length, np.complex128)
        np.add.at(wrapped, np.arange(len(taps)) - len(taps) // 2, taps)
        response[:] = np.fft.ifft(wrapped)
        energies = np.abs(response).astype(np.float64) ** 2 + 1e-300
        sorted_energies = np.sort(energies)
        in_passband |= (
            energies
            >= sorted_energies[np.searchsorted(np.cumsum(sorted_energies), _NEGLIGIBLE_ENERGY * sorted_energies.sum())]
        )
        variance = np.average((frequencies - np.average(frequencies, weights=energies)) ** 2, weights=energies)
        bandwidth = max(bandwidth, math.sqrt(variance))

    max_stride = min(pixel_samples / _POINTS_PER_PIXEL, 1 / (_POINTS_PER_BANDWIDTH * bandwidth), length / WIDTH)
    # In a signal shorter than the filter, the signal's ends set how fast the output changes.
    stride = 1 << int(math.log2(max(max_stride, 1))) if 2 * half < n_samples else 1
    unit = max(stride, WIDTH // 2)
    hop, lead = (n_samples, 0) if n_samples + half <= length else ((length - 2 * half) // unit * unit, half)
    bins = np.flatnonzero(in_passband)
    shifted = responses[:, bins].T * np.exp(2j * np.pi * frequencies[bins] * (lead + (stride - 1) / 2))[:, None]
    planes = empty_floats(len(bins), 2 * WIDTH)
    planes[:, :WIDTH], planes[:, WIDTH:] = shifted.real, shifted.imag
    folded_bins = bit_reversal(length // stride)[bins % (length // stride)]
    return FilterGroup(hop, lead, stride, bit_reversal(length), twiddles(length), bins, folded_bins, planes)


def plan_bank(
    filters: Sequence[NDArray[np.complex128]], n_samples: int, *, pixel_samples: float = 1
) -> list[FilterGroup]:
    """Plan `y[b] = sum_n taps[n] x[b + n]` for centred taps. For wide pixels, only a few outputs in each are found."""
    return [_plan_group(filters[k : k + WIDTH], n_samples, pixel_samples) for k in range(0, len(filters), WIDTH)]


def check_support(half_taps: float, n_samples: int) -> None:
    if min(half_taps, n_samples - 1) > MAX_HALF_TAPS:
        raise CrmlError(
            f"the widest wavelet reaches over {MAX_HALF_TAPS:,} samples from its centre; "
            "raise the lowest frequency, or cut or decimate the signal"
        )
