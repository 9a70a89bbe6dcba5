"""The recursive band allocator: Algorithm 1 of the CRML23 paper.

That gives up a band at the first slot that is too wide for it, and so favours narrow signals. Where classes differ in
width, a *fair* variant is used instead. It offers each slot to every free band, and stops at the first that fits in
none. That slot is owed to the next entry: each entry fills a few imaginary ones first, and starts with what the last
of them owes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.compute.jit import inline, kernel
from crml.randomness.stream import Draws, Stream

_IMAGINARY_ENTRIES = 3


class Allocation(NamedTuple):
    """The signals of entry e are items `offsets[e]` to `offsets[e + 1]`, by rising centre."""

    offsets: NDArray[np.int64]
    numbers: NDArray[np.int64]  # Which of the entry's attempts placed the signal. It keys the signal's draws.
    centers_hz: NDArray[np.float64]


@inline
def _insert(center: float, attempt: int, count: int, numbers: NDArray, centers: NDArray) -> None:
    at = count
    while at and centers[at - 1] > center:
        centers[at], numbers[at] = centers[at - 1], numbers[at - 1]
        at -= 1
    centers[at], numbers[at] = center, attempt


@inline
def _fill_band(
    width: float, most: float, slots: NDArray, uniforms: NDArray, free: NDArray, numbers: NDArray, centers: NDArray
) -> int:
    """Place one entry's signals, depth first. Return their count, or -1 if it needs more attempts than were drawn."""
    free[0, 0], free[0, 1] = -width / 2, width / 2
    waiting, count, attempt = 1, 0, 0
    while waiting and count < most:
        if attempt == len(slots):
            return -1
        waiting -= 1
        low, high, slot = free[waiting, 0], free[waiting, 1], slots[attempt]
        if slot <= high - low:
            # The first bit of the draw says which side is filled first, and the others where the slot lies.
            side = int(2 * uniforms[attempt])
            start = low + (2 * uniforms[attempt] - side) * (high - low - slot)
            free[waiting + side, 0], free[waiting + side, 1] = low, start
            free[waiting + 1 - side, 0], free[waiting + 1 - side, 1] = start + slot, high
            waiting += 2
            _insert(start + slot / 2, attempt, count, numbers, centers)
            count += 1
        attempt += 1
    return count


@inline
def _fill_band_fairly(
    width: float,
    most: float,
    slots: NDArray,
    uniforms: NDArray,
    free: NDArray,
    numbers: NDArray,
    centers: NDArray,
    imaginary: int,
) -> int:
    attempt = count = 0
    for _ in range(imaginary + 1):
        free[0, 0], free[0, 1], count = -width / 2, width / 2, 0
        while count < most:
            if attempt == len(slots):
                return -1
            slot, spare = slots[attempt], 0.0
            for band in range(count + 1):
                spare += max(free[band, 1] - free[band, 0] - slot, 0)
            if count and not spare:
                break
            band, offset = 0, uniforms[attempt] * spare  # Any place that it fits in is as likely as any other.
            while band < count:
                room = max(free[band, 1] - free[band, 0] - slot, 0.0)
                if offset < room:
                    break
                band, offset = band + 1, offset - room
            start = free[band, 0] + offset
            free[count + 1, 0], free[count + 1, 1], free[band, 1] = start + slot, free[band, 1], start
            _insert(start + slot / 2, attempt, count, numbers, centers)
            count, attempt = count + 1, attempt + 1
    return count


@kernel
def _fill_bands(
    width: float, most: NDArray, slots: NDArray, uniforms: NDArray, free: NDArray, layout: tuple, imaginary: int | None
) -> bool:
    """With no `imaginary` entries it is the paper's allocator. numba sees None, and does not compile the fair one."""
    offsets, numbers, centers = layout
    for entry in range(len(most)):
        at = offsets[entry]
        if imaginary is None:
            count = _fill_band(width, most[entry], slots[entry], uniforms[entry], free, numbers[at:], centers[at:])
        else:
            count = _fill_band_fairly(
                width, most[entry], slots[entry], uniforms[entry], free, numbers[at:], centers[at:], imaginary
            )
        if count < 0:
            return False
        offsets[entry + 1] = at + count
    return True


def allocate(
    stream: Stream,
    ids: NDArray[np.int64],
    *,
    band_hz: float,
    max_signals: NDArray[np.float64],
    draw_slot_hz: Callable[[Draws], NDArray[np.float64]],
    is_fair: bool,
) -> Allocation:
    """Fill each entry's band: draw a slot, place it anywhere it fits, and do the same on each side of it."""
    attempts, imaginary = (32, _IMAGINARY_ENTRIES) if is_fair else (16, None)
    while True:
        draws = Draws(stream, ids[:, None], np.arange(attempts))
        slots, uniforms = (values.reshape(-1, attempts) for values in (draw_slot_hz(draws), draws.uniform("position")))
        layout = Allocation(np.zeros(len(ids) + 1, np.int64), np.empty(len(draws), np.int64), np.empty(len(draws)))
        if _fill_bands(band_hz, max_signals, slots, uniforms, np.empty((attempts + 1, 2)), tuple(layout), imaginary):
            count = layout.offsets[-1]
            return Allocation(layout.offsets, layout.numbers[:count], layout.centers_hz[:count].copy())
        attempts *= 2
