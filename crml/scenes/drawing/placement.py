"""Finding each emitter a place in time and frequency, for the placements `apart` and `free`.

An entry's emitters are laid out largest first, each at the first of some random places where its slots meet no others.
If one finds no room, the whole layout is tried again, then packed tightly, and only then resized, large ones first.

If they still do not fit, the entry keeps as many as do, in their drawn order. The first that is left out is more often
a large one than not. So it is owed to the next entry, where it goes first: each entry lays out a few imaginary ones
before itself, and takes over what the last of them owes. On average every emitter is then delivered, whatever its
size, and class weights hold in the rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.compute.jit import inline, kernel, subroutine

TRIES = 24
_MOST_TIGHT_TRIES = 256
_CROWD = 64  # With more emitters than this, an entry makes only every third pass.
# Each pass: a level of resizing, and whether slots are put side by side. Large emitters start at that level, and the
# others go down to it only if they find no room.
_PASSES = np.array([(0, 0)] * 4 + [(0, 1)] * 2 + [(level, tight) for level in (1, 2, 3, 4) for tight in (0, 0, 1)])
# At each level, an emitter is large if its slots take this much of an equal share of the entry.
_LARGE_SHARES = np.array([np.inf, 1, 0.8, 0.4, 0.1])


class Plane(NamedTuple):
    band_hz: float
    n_samples: int
    guard: float
    min_box_hz_samples: float  # No box is narrower than this over its length.
    is_free: bool


class Wishes(NamedTuple):
    """What each emitter asks for. Its bursts are items `offsets[e]` to `offsets[e + 1]` of the last three arrays."""

    table: NDArray[np.int64]
    width_hz: NDArray[np.float64]  # At each level of resizing,
    min_visible: NDArray[np.int64]  # as is this: a piece of a burst that is shorter is left out.
    hops: NDArray[np.bool_]
    overlaps: NDArray[np.bool_]
    at_edge: NDArray[np.bool_]
    offsets: NDArray[np.int64]
    length: NDArray[np.int64]
    gap: NDArray[np.int64]
    centers_hz: NDArray[np.float64]


class Places(NamedTuple):
    level: NDArray[np.int64]  # For each emitter. It is -1 if the emitter is left out.
    start: NDArray[np.int64]  # For each burst. It may lie outside the entry.
    center_hz: NDArray[np.float64]  # NaN for a burst that is left out.


@inline
def _uniform(state: NDArray) -> float:
    """SplitMix64 (Steele, Lea and Flood, 2014). The number of tries is not known ahead, so they are not drawn ahead."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inline
def _between(low: int, high: int, state: NDArray) -> int:
    return low + int(_uniform(state) * (high - low + 1))


@inline
def _is_clear(boxes: NDArray, count: int, center: float, slot: float, start: int, stop: int) -> bool:
    """A row of `boxes` holds a centre, a slot's width, a start and a stop."""
    for k in range(count):
        if start < boxes[k, 3] and boxes[k, 2] < stop and abs(center - boxes[k, 0]) < (slot + boxes[k, 1]) / 2:
            return False
    return True


@inline
def _pick_start(e: int, level: int, span: int, plane: Plane, wishes: Wishes, state: NDArray) -> int:
    """The whole train lies inside the entry, unless it cannot, or the emitter is one that an end is to cut."""
    spare = plane.n_samples - span
    if spare < 0:
        return _between(spare, 0, state)
    if wishes.at_edge[e]:
        cut = _between(0, max(span - wishes.min_visible[e, level], 0), state)
        return -cut if _uniform(state) < 0.5 else spare + cut
    return _between(0, spare, state)


@inline
def _flush_center(anchor: int, slot: float, half_band: float, boxes: NDArray) -> float:
    """Return a centre at which a slot lies against an edge of the band (anchors 0 and 1), or a side of another slot."""
    side = 1 if anchor % 2 else -1
    if anchor < 2:
        return side * (half_band - slot / 2)
    return boxes[anchor // 2 - 1, 0] + side * (boxes[anchor // 2 - 1, 1] + slot) / 2


@inline
def _flush_start(span: int, spare: int, other: NDArray, state: NDArray) -> int:
    """Return a start at which a train lies against an end of the entry, or an end of another box."""
    side = int(4 * _uniform(state))
    start = (0, spare, int(other[3]), int(other[2]) - span)[side]
    return min(max(start, 0), spare)


@subroutine
def _add_bursts(
    e: int, level: int, start: int, center: float, turn: int, is_checked: bool, given: tuple, count: int
) -> int:
    """Add a train's boxes to the first `count`. Return their new number, or -1 if one finds no room."""
    plane, wishes, places, boxes = given
    others, first_burst, tries = count, wishes.offsets[e], wishes.centers_hz.shape[1]
    for b in range(first_burst, wishes.offsets[e + 1]):
        length = wishes.length[b, level]
        first, stop = max(start, 0), min(start + length, plane.n_samples)
        places.start[b], places.center_hz[b] = start, np.nan
        start += length + wishes.gap[b]
        if stop - first < min(wishes.min_visible[e, level], length):
            continue
        width = max(wishes.width_hz[e, level], plane.min_box_hz_samples / (stop - first))
        for hop in range(tries if wishes.hops[e] else 1):
            own = wishes.centers_hz[b, (turn + hop) % tries]
            own = center if np.isnan(own) else own
            is_inside = abs(own) + width / 2 <= plane.band_hz / 2 * (1 + 1e-12)
            if plane.is_free or (
                is_inside and (not is_checked or _is_clear(boxes, others, own, plane.guard * width, first, stop))
            ):
                boxes[count, 0], boxes[count, 1], boxes[count, 2], boxes[count, 3] = (
                    own,
                    plane.guard * width,
                    first,
                    stop,
                )
                places.center_hz[b] = own
                count += 1
                break
        if np.isnan(places.center_hz[b]):
            return -1
    return count


@subroutine
def _place(e: int, level: int, is_tight: bool, overlaps: bool, given: tuple, count: int, state: NDArray) -> int:
    """Try some places for an emitter. Return the new number of boxes, or -1."""
    plane, wishes, _, boxes = given
    first_burst, last_burst = wishes.offsets[e], wishes.offsets[e + 1] - 1
    span, width = -wishes.gap[last_burst], wishes.width_hz[e, level]
    for b in range(first_burst, last_burst + 1):
        span += wishes.length[b, level] + wishes.gap[b]
        width = max(width, plane.min_box_hz_samples / min(wishes.length[b, level], plane.n_samples))
    slot, half, spare = plane.guard * width * (1 + 1e-9), plane.band_hz / 2, plane.n_samples - span
    room = half if plane.is_free else max(half - slot / 2, 0)
    anchors, saw_nothing = 2 + 2 * count, False
    first_anchor = int(anchors * _uniform(state))
    for turn in range(min(max(TRIES, anchors), _MOST_TIGHT_TRIES) if is_tight else TRIES):
        start, center = _pick_start(e, level, span, plane, wishes, state), (2 * _uniform(state) - 1) * room
        other = boxes[int(_uniform(state) * count)]
        if overlaps:
            reach = max(half - width / 2, 0)
            center = min(max(other[0] + (_uniform(state) - 0.5) * other[1] / plane.guard, -reach), reach)
            start = int(other[2] + _uniform(state) * (other[3] - other[2])) - wishes.length[first_burst, level] // 2
            start = min(max(start, min(spare, 0)), max(spare, 0))
        elif is_tight:
            center = min(max(_flush_center((first_anchor + turn) % anchors, slot, half, boxes), -room), room)
            if spare >= 0 and not wishes.at_edge[e]:
                start = _flush_start(span, spare, other, state)
        if saw_nothing:  # The entry fell in a gap of a long train, so it is moved to the first burst.
            start = _between(0, max(plane.n_samples - wishes.length[first_burst, level], 0), state)
        added = _add_bursts(e, level, start, center, turn, not overlaps, given, count)
        if added > count:
            return added
        saw_nothing |= added == count
    return -1


@inline
def _is_too_full(queue: NDArray, level: int, given: tuple) -> bool:
    """Whether the slots of lone bursts that lie wholly inside the entry have more area than it, which saves trying."""
    plane, wishes, _, _ = given
    area = 0.0
    for e in queue:
        b = wishes.offsets[e]
        is_lone = wishes.offsets[e + 1] == b + 1 and not (wishes.overlaps[e] or wishes.at_edge[e])
        if is_lone and np.isnan(wishes.centers_hz[b, 0]):
            area += wishes.width_hz[e, level] * min(wishes.length[b, level], plane.n_samples)
    return not plane.is_free and area * plane.guard > plane.band_hz * plane.n_samples


@subroutine
def _lay_out(
    queue: NDArray, order: NDArray, areas: NDArray, kept: int, seed: int, given: tuple, state: NDArray
) -> bool:
    """Place the first `kept` of `queue`, in the order of their positions in `order`. Return whether all found room."""
    plane, wishes, places, boxes = given
    equal_area = plane.band_hz * plane.n_samples / plane.guard / max(kept, 1)
    state[0] = seed + kept
    for k in range(0 if kept <= _CROWD else 2, len(_PASSES), 1 if kept <= _CROWD else 3):
        last_level, is_tight = min(_PASSES[k, 0], wishes.width_hz.shape[1] - 1), _PASSES[k, 1] > 0
        if _is_too_full(queue[:kept], last_level, given):
            continue
        count, boxes[0] = 0, 0  # A first emitter reads that row, which must not be another layout's.
        for rank, position in enumerate(order):
            if position >= kept:
                continue
            e, added = queue[position], -1
            overlaps = wishes.overlaps[e] and position > 0 and count > 0
            is_large = areas[rank] > _LARGE_SHARES[last_level] * equal_area
            for level in range(last_level if is_large else 0, last_level + 1):
                added = _place(e, level, is_tight, overlaps, given, count, state)
                if added >= 0:
                    places.level[e] = level
                    break
            count = added
            if count < 0:
                break
        if count >= 0:
            return True
    return False


@inline
def _sort_largest_first(queue: NDArray, wishes: Wishes, n_samples: int, areas: NDArray, order: NDArray) -> None:
    """Those that are to lie on top of others come last."""
    for position, e in enumerate(queue):
        area = 0.0
        if position == 0 or not wishes.overlaps[e]:
            for b in range(wishes.offsets[e], wishes.offsets[e + 1]):
                area += wishes.width_hz[e, 0] * min(wishes.length[b, 0], n_samples) + 1
        at = position
        while at and areas[at - 1] < area:
            areas[at], order[at] = areas[at - 1], order[at - 1]
            at -= 1
        areas[at], order[at] = area, position


@inline
def _take_over(owed: int, queue: NDArray, table: NDArray) -> None:
    """Put the emitter that is owed at the front, in place of the first of its own table."""
    for position in range(len(queue)):
        if table[queue[position]] == table[owed]:
            for k in range(position, 0, -1):
                queue[k] = queue[k - 1]
            queue[0] = owed
            return


@kernel
def _place_entries(
    plane_fields: tuple, wish_fields: tuple, groups: tuple, rounds: int, scratch: tuple, place_fields: tuple
) -> None:
    plane, wishes, places = Plane(*plane_fields), Wishes(*wish_fields), Places(*place_fields)
    (offsets, queues, seeds), (boxes, areas, orders, state) = groups, scratch
    given, owed = (plane, wishes, places, boxes), -1
    for group in range(len(seeds)):
        queue = queues[offsets[group] : offsets[group + 1]]
        order, is_real = orders[: len(queue)], group % rounds == rounds - 1
        if owed >= 0 and group % rounds:
            _take_over(owed, queue, wishes.table)
        _sort_largest_first(queue, wishes, plane.n_samples, areas, order)
        fits, fails, kept = 0, len(queue) + 1, len(queue)
        while True:  # A search for the most that fit, which starts with all of them and ends with its answer laid out.
            if _lay_out(queue, order, areas, kept, seeds[group], given, state):
                fits = kept
                if fails <= fits + 1:
                    break
            else:
                fits, fails = min(fits, kept - 1), kept
            kept = (fits + fails) // 2
        owed = queue[fits] if 0 < fits < len(queue) else -1
        for e in queue[fits if is_real else 0 :]:
            places.level[e] = -1


def place(plane: Plane, wishes: Wishes, groups: NDArray, order: NDArray, uniforms: NDArray, rounds: int) -> Places:
    """Lay out groups of emitters. Each `rounds` groups are the imaginary entries before a real one, and then that.

    `groups` and `order` give each emitter's group and its rank in that, and `uniforms` seeds each group.
    """
    queues = np.lexsort((order, groups))
    offsets = np.searchsorted(groups[queues], np.arange(len(uniforms) + 1))
    n_emitters, n_bursts = len(groups), len(wishes.gap)
    places = Places(np.full(n_emitters, -1), np.zeros(n_bursts, np.int64), np.full(n_bursts, np.nan))
    scratch = np.zeros((n_bursts + 1, 4)), np.empty(n_emitters), np.empty(n_emitters, np.int64), np.zeros(1, np.uint64)
    seeds = (uniforms * 2.0**53).astype(np.int64)
    _place_entries(tuple(plane), tuple(wishes), (offsets, queues, seeds), rounds, scratch, tuple(places))
    return places
