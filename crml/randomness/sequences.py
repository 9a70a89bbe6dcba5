"""Runs of random numbers for one signal."""

import builtins
import functools

import numpy as np
from numpy.typing import NDArray

from crml.compute.jit import kernel
from crml.compute.lanes import WIDTH, store
from crml.randomness.philox import WORDS_PER_BLOCK, block_of_words, fill_gaussian

_CALL_STEP = 2**32  # Each call has a key of its own.


@kernel
def _fill_words(key: int, entry_id: int, signal: int, words: NDArray) -> None:
    for block in range(len(words) // WORDS_PER_BLOCK):
        drawn = block_of_words(key, entry_id, signal, block)
        for part in range(4):
            store(words, block * WORDS_PER_BLOCK + part * WIDTH, drawn[part])


@kernel
def _fill_normal(key: int, entry_id: int, signal: int, planes: NDArray) -> None:
    fill_gaussian(key, entry_id, signal, 1.0, planes[0], planes[1])


class Random:
    """One signal's random numbers. Each call gives new ones, and asking for more keeps the first the same.

    >>> first, second = Random(1, 0, signal=5, emitter=5), Random(1, 0, signal=6, emitter=5)
    >>> first.bytes(4) == second.bytes(4), first.of_emitter.bytes(4) == second.of_emitter.bytes(4)
    (False, True)
    """

    def __init__(self, key: int, entry_id: int, signal: int, emitter: int = 0) -> None:
        self._key, self._signal, self._emitter, self._calls = key, (entry_id, signal), emitter, 0

    @functools.cached_property
    def of_emitter(self) -> "Random":
        """Numbers that are the same in all the bursts of one emitter, as for its address."""
        return Random(~self._key, self._signal[0], self._emitter, self._emitter)

    def _next_key(self) -> int:
        self._calls += 1
        return self._key ^ (self._calls * _CALL_STEP)

    def _words(self, count: int) -> NDArray[np.uint32]:
        words = np.empty(-(-count // WORDS_PER_BLOCK) * WORDS_PER_BLOCK, np.uint32)
        _fill_words(self._next_key(), *self._signal, words)
        return words[:count]

    def integers(self, levels: int, count: int) -> NDArray[np.int64]:
        """Return whole numbers from 0 to `levels - 1`."""
        return (self._words(count) * np.int64(levels)) >> 32

    def uniform(self, count: int) -> NDArray[np.float64]:
        """Return numbers in [0, 1)."""
        return self._words(count).astype(np.float64) * 2.0**-32

    def normal(self, count: int) -> NDArray[np.complex64]:
        """Return complex Gaussian numbers of power 1."""
        planes, values = np.empty((2, count), np.float32), np.empty(count, np.complex64)
        _fill_normal(self._next_key(), *self._signal, planes)
        values.real, values.imag = planes
        return values

    def bytes(self, count: int) -> builtins.bytes:
        return self._words(count).astype(np.uint8).tobytes()
