"""Sixteen FFTs at once, one in each lane. Row k holds the real parts of point k, then the imaginary ones."""

import functools

import numpy as np
from numpy.typing import NDArray

from crml.compute.elementary import multiply
from crml.compute.jit import inline, subroutine
from crml.compute.lanes import WIDTH, Lanes, load, store

_CACHED_POINTS = 256  # So many rows fit the first-level cache.


@functools.lru_cache(maxsize=32)
def twiddles(length: int) -> NDArray[np.float32]:
    """Return `exp(2j pi k / length)` in shape (length, 2). It serves any shorter power of two as well.

    >>> twiddles(4).round().astype(int).tolist()
    [[1, 0], [0, 1], [-1, 0], [0, -1]]
    """
    return np.exp(2j * np.pi * np.arange(length) / length).astype(np.complex64).view(np.float32).reshape(-1, 2)


@functools.lru_cache(maxsize=32)
def bit_reversal(length: int) -> NDArray[np.int64]:
    """
    >>> bit_reversal(8)
    array([0, 4, 2, 6, 1, 5, 3, 7])
    """
    return np.arange(length).reshape([2] * (length.bit_length() - 1)).T.ravel()


@inline
def get(data: NDArray, row: int) -> tuple[Lanes, Lanes]:
    return load(data, (row, 0)), load(data, (row, WIDTH))


@inline
def put(data: NDArray, row: int, real: Lanes, imag: Lanes) -> None:
    store(data, (row, 0), real)
    store(data, (row, WIDTH), imag)


@inline
def _twiddled(data: NDArray, row: int, twiddle_table: NDArray, twiddle: int) -> tuple[Lanes, Lanes]:
    real, imag = get(data, row)
    return multiply(real, imag, twiddle_table[np.uint64(twiddle), 0], twiddle_table[np.uint64(twiddle), 1])


@inline
def _radix_four(data: NDArray, quarter: int, twiddle_table: NDArray) -> None:
    step = len(twiddle_table) // (4 * quarter)
    for start in range(0, len(data), 4 * quarter):
        for k in range(quarter):
            row = start + k
            ar, ai = get(data, row)
            br, bi = _twiddled(data, row + quarter, twiddle_table, 2 * k * step)
            cr, ci = _twiddled(data, row + 2 * quarter, twiddle_table, k * step)
            dr, di = _twiddled(data, row + 3 * quarter, twiddle_table, 3 * k * step)
            ar, ai, br, bi = ar + br, ai + bi, ar - br, ai - bi
            cr, ci, dr, di = cr + dr, ci + di, cr - dr, ci - di
            put(data, row, ar + cr, ai + ci)
            put(data, row + quarter, br - di, bi + dr)
            put(data, row + 2 * quarter, ar - cr, ai - ci)
            put(data, row + 3 * quarter, br + di, bi - dr)


@subroutine
def inverse_fft(data: NDArray, twiddle_table: NDArray) -> None:
    """Replace rows in bit-reversed order by `sum_k x[k] exp(2j pi k n / N)`, in natural order."""
    odd = len(data) & 0x2AAAAAAA != 0  # An odd power of two takes one stage of radix two.
    part_length = min(len(data), _CACHED_POINTS // 2 if odd else _CACHED_POINTS)
    for start in range(0, len(data), part_length):
        part, quarter = data[start : start + part_length], 2 if odd else 1
        for row in range(0, part_length if odd else 0, 2):
            (ar, ai), (br, bi) = get(part, row), get(part, row + 1)
            put(part, row, ar + br, ai + bi)
            put(part, row + 1, ar - br, ai - bi)
        while quarter < part_length:
            _radix_four(part, quarter, twiddle_table)
            quarter *= 4
    quarter = part_length
    while quarter < len(data):
        _radix_four(data, quarter, twiddle_table)
        quarter *= 4
