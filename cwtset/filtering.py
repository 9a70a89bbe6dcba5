"""Kernels that run one group of a filter bank: to complex coefficients, or straight to pixels."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from crml.compute.buffers import empty_floats
from crml.compute.elementary import multiply, store_within
from crml.compute.jit import inline, kernel
from crml.compute.lanes import WIDTH, load, spread, sqrt, store, transpose
from cwtset.bank import FilterGroup
from cwtset.fft import get, inverse_fft, put
from cwtset.signals import Signals


@inline
def _split_scratch(scratch: tuple[NDArray, NDArray], group: FilterGroup) -> tuple[NDArray, NDArray, NDArray]:
    """Return room for the spectra, for one block's outputs, and for two tiles."""
    (rows, tile), length = scratch, len(group.order)
    return rows[:length], rows[length : length + length // group.stride], tile


@inline
def _clear(data: NDArray) -> None:
    for row in range(len(data)):
        put(data, row, spread(0, np.float32), spread(0, np.float32))


@inline
def _copy_lanes(source: NDArray, start: int, gain: float, tile: NDArray, row: int) -> None:
    """Copy 16 floats to a row of the tile, with zeros for those outside `source`."""
    if 0 <= start <= len(source) - WIDTH:
        store(tile, (row, 0), load(source, start) * gain)
    else:
        store(tile, (row, 0), spread(0, np.float32))
        for k in range(max(-start, 0), min(len(source) - start, WIDTH)):
            tile[row, k] = source[start + k] * gain


@inline
def _transform_blocks(
    signals: Signals, group: FilterGroup, first: int, blocks_each: int, spectra: NDArray, tile: NDArray
) -> None:
    """Find the spectra of 16 blocks from `first` on, one in each lane, with real and imaginary parts exchanged."""
    floats, gains = signals
    count, (first_signal, first_block) = min(WIDTH, len(floats) * blocks_each - first), divmod(first, blocks_each)
    for row in range(count, WIDTH):
        store(tile, (0, row, 0), spread(0, np.float32))
    for n in range(0, len(spectra), WIDTH // 2):
        signal, block = first_signal, first_block
        for row in range(count):
            _copy_lanes(floats[signal], 2 * (block * group.hop - group.lead + n), gains[signal], tile[0], row)
            signal, block = (signal + 1, 0) if block + 1 == blocks_each else (signal, block + 1)
        transpose(tile, (0, 0, 0), tile[1])
        for k in range(WIDTH // 2):
            # With the parts exchanged on the way in and out, the inverse FFT is the forward one.
            put(spectra, group.order[n + k], load(tile, (1, 2 * k + 1, 0)), load(tile, (1, 2 * k, 0)))
    inverse_fft(spectra, group.twiddle_table)


@inline
def _filter_block(spectra: NDArray, k: int, group: FilterGroup, outputs: NDArray) -> None:
    """Folding the spectrum into fewer rows leaves exactly every `stride`-th output."""
    _clear(outputs)
    for j in range(len(group.bins)):
        source, folded_bin = spectra[np.uint64(group.bins[j])], group.folded_bins[j]
        (response_real, response_imag), (sum_real, sum_imag) = get(group.responses, j), get(outputs, folded_bin)
        real, imag = multiply(response_real, response_imag, source[np.uint64(WIDTH + k)], source[np.uint64(k)])
        put(outputs, folded_bin, sum_real + real, sum_imag + imag)
    inverse_fft(outputs, group.twiddle_table)


@kernel
def _coefficients(given: tuple, planned: tuple, first_row: int, scratch: tuple, out: NDArray) -> None:
    signals, group = Signals(*given), FilterGroup(*planned)
    spectra, outputs, tile = _split_scratch(scratch, group)
    n_samples = out.shape[2] // 2
    blocks_each = -(-n_samples // group.hop)
    for at in range(len(out) * blocks_each):
        if at % WIDTH == 0:
            _transform_blocks(signals, group, at, blocks_each, spectra, tile)
        _filter_block(spectra, at % WIDTH, group, outputs)
        signal, block = divmod(at, blocks_each)
        start, rows = block * group.hop, out[signal, first_row : first_row + WIDTH]
        for n in range(0, min(group.hop, n_samples - start), WIDTH // 2):
            transpose(outputs, (n, 0), tile[1])  # Now each row is 8 complex values of one filter.
            for row in range(len(rows)):
                store_within(rows[row], 2 * (start + n), load(tile, (1, row, 0)))


@kernel
def _pixels(given: tuple, planned: tuple, first_row: int, scratch: tuple, out: NDArray) -> None:
    signals, group = Signals(*given), FilterGroup(*planned)
    spectra, outputs, tile = _split_scratch(scratch, group)
    n_samples, width = signals.floats.shape[1] // 2, out.shape[1]
    blocks_each, pixel, per_sample = -(-n_samples // group.hop), n_samples / width, 1 / group.stride
    for at in range(len(out) * blocks_each):
        if at % WIDTH == 0:
            _transform_blocks(signals, group, at, blocks_each, spectra, tile)
        _filter_block(spectra, at % WIDTH, group, outputs)
        signal, block = divmod(at, blocks_each)
        start, stop = block * group.hop, min((block + 1) * group.hop, n_samples)
        for column in range(start * width // n_samples, -(-stop * width // n_samples)):
            low = (max(column * pixel, start) - start) * per_sample
            high = (min((column + 1) * pixel, stop) - start) * per_sample
            sums = load(out, (signal, column, first_row))
            for point in range(int(low), math.ceil(high)):
                real, imag = get(outputs, point)
                sums += sqrt(real * real + imag * imag) * (group.stride * (min(high, point + 1) - max(low, point)))
            store(out, (signal, column, first_row), sums)


def _run(run_group: Callable[..., None], signals: Signals, bank: list[FilterGroup], out: NDArray[np.float32]) -> None:
    scratch = empty_floats(2 * max(len(group.order) for group in bank), 2 * WIDTH), empty_floats(2, WIDTH, WIDTH)
    for k, group in enumerate(bank):
        run_group(tuple(signals), tuple(group), k * WIDTH, scratch, out)


def filter_to_coefficients(signals: Signals, bank: list[FilterGroup], n_filters: int) -> NDArray[np.complex64]:
    """Return every output, in shape (signals, filters, n_samples).

    >>> from cwtset.bank import plan_bank
    >>> from cwtset.signals import from_array
    >>> signals, _ = from_array([1, 2, 3, 4], normalise=False)
    >>> moving_sum = plan_bank([np.ones(3, complex)], n_samples=4)
    >>> filter_to_coefficients(signals, moving_sum, 1).real.round(3)
    array([[[3., 6., 9., 7.]]], dtype=float32)
    """
    out = empty_floats(len(signals.floats), n_filters, 2 * signals.n_samples)
    _run(_coefficients, signals, bank, out)
    return out.view(np.complex64)


def filter_to_pixels(signals: Signals, bank: list[FilterGroup], width: int) -> NDArray[np.float32]:
    """Return the summed magnitudes in each pixel, in shape (signals, width, filters padded to whole lanes).

    >>> from cwtset.bank import plan_bank
    >>> from cwtset.signals import from_array
    >>> signals, _ = from_array([1, -2, 3j, 4], normalise=False)
    >>> all_pass = plan_bank([np.ones(1, complex)], n_samples=4)
    >>> filter_to_pixels(signals, all_pass, width=2)[0, :, 0].round(3)
    array([3., 7.], dtype=float32)
    """
    out = empty_floats(len(signals.floats), width, len(bank) * WIDTH)
    out.fill(0)
    _run(_pixels, signals, bank, out)
    return out
