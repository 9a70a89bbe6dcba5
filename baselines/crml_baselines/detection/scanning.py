"""Showing a block to the model, in windows, at as many scales as its signals call for.

The model knows signals from about 1 to 60 % of its band. A narrower one that it glimpses is shown to it again in a
sixteenth of the band, and if need be once more. A wider one is shown to it in twice the band.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy import ndimage

from crml.dsp.boxes import Boxes
from crml.dsp.samples import power_of, white_noise
from crml_baselines.detection import glimpses
from crml_baselines.detection.artefacts import is_noise
from crml_baselines.detection.block import MOST_ZOOM, Block
from crml_baselines.detection.finds import Find, joined, without_repeats
from crml_baselines.detection.tones import paired_tones
from crml_baselines.model import probabilities
from crml_baselines.scene_model import SceneModel
from crml_baselines.wide.model import SyncWide

_STEP = 16
_NARROW = 0.03  # Of a view's band. In the next view that is 48 %.
_WIDE = 0.55
_LEAST_NEARNESS = 0.06  # The detector's own score.
_COVERED = 0.72  # Of a view's band: what the signals that it is chosen for may span.
_OFF_CENTRE = 0.037  # The model takes a tone in the very middle for a receiver's DC.
_LEAST_SCORE, _SURE = 0.12, 0.35
_SHORTEST = 0.045  # Of a window: the shortest burst that the model was trained on.
_SEAM = 0.025  # Of a window: a box that ends this near its end may go on.
_HIGHEST_DENSITY = 2e5  # Over the noise's, in the 4 bins of a tone.
_LOOK_ALIKE = {"QAM": "PSK", "APSK": "PSK", "FM": "FSK", "AM": "ASK"}
_BATCH_SAMPLES = 2**19


def _continues(block: Block, kinship: NDArray[np.bool_], earlier: Find, later: Find) -> bool:
    """Whether two boxes are one signal: across a seam, or across a stretch that the model missed.

    `kinship` says which classes are of one family.
    """
    gap, width, window = later.start - earlier.stop, max(earlier.seen_width, later.seen_width), earlier.window
    is_one_window = (earlier.start + earlier.stop) // (2 * window) == (later.start + later.stop) // (2 * window)
    is_touching = gap <= (0 if is_one_window else max(_SEAM * window, min(16 / width, window / 2)))
    if is_one_window and not -_SEAM * window < gap < 16 / width:
        return False
    agreement, likeness = float(earlier.shares @ kinship @ later.shares), earlier.likeness(later)
    is_sure = all(find.score > 0.8 and find.width * find.length > 64 for find in (earlier, later))
    if is_sure and (agreement < 0.02 or (likeness < 0.7 and agreement < 0.5)):
        return False
    if is_touching and likeness > 0.7:
        return True
    center, reach = max(earlier, later, key=lambda find: find.width).center, max(200 / width, window / 8)
    before = block.snr(center, width, max(earlier.start, earlier.stop - reach), earlier.stop)
    after = block.snr(center, width, later.start, min(later.stop, later.start + reach))
    if not 0 < max(before, after) < (2.5 if is_touching or gap < reach else 10) * min(before, after) + 0.3:
        return False
    return (
        is_touching
        or gap <= 0
        or 0.55 * min(before, after) < block.snr(center, width, earlier.stop, later.start) < 2 * max(before, after)
    )


def _is_narrow(find: Find, limit: float) -> bool:
    """Whether a closer look would tell more. The classifier reads 256 cycles: a window at half the limit."""
    if find.score < glimpses.TRUSTED:
        return find.width <= limit
    return find.width <= limit / 2 and (find.length > 3 * find.window or find.width * find.window < 64)


def _is_explained(glimpse: Find, closer: list[Find]) -> bool:
    sure = (find for find in closer if find.score >= _SURE and find.shared_band(glimpse))
    return sum(find.shared_time(glimpse) for find in sure) > 0.5 * glimpse.length


def _energy(block: Block, find: Find, within: Find) -> float:
    low = max(each.center - each.seen_width / 2 for each in (find, within))
    width, start = find.shared_band(within), max(find.start, within.start)
    return block.snr(low + width / 2, width, start, start + find.shared_time(within)) * width * find.shared_time(within)


def _is_outdone(block: Block, find: Find, better: Iterable[Find]) -> bool:
    """Whether most of a box's energy lies in better ones."""
    meeting = without_repeats(other for other in better if other.shared_time(find) and other.shared_band(find))
    return bool(meeting) and sum(_energy(block, other, find) for other in meeting) > 0.6 * _energy(block, find, find)


def _best(block: Block, ranked: list[Find], classes: Sequence[str], size: int) -> list[Find]:
    """Choose among the finds of all views, which come with the best resolved first."""
    pairs = paired_tones(block, ranked, classes)
    bands = [find for find in ranked if find.width * find.window > 40]  # A mere line may be a wider signal's carrier.

    def stands(find: Find) -> bool:
        """A box from the widest view may be only noise at a raised gain, with the real signals inside it."""
        bar = find.score if find.score < glimpses.TRUSTED else 1
        bar = min(bar, _SURE) if find.window < size else bar
        surer = [other for other in bands if other.window >= find.window and other.score > bar and other is not find]
        return not _is_outdone(block, find, pairs + surer) and not (find.width > _WIDE and is_noise(block, find))

    kept = without_repeats(sorted([*pairs, *filter(stands, ranked)], key=lambda find: find.score < _SURE))
    return without_repeats(sorted(kept, key=lambda find: (find.score < 0.5, -find.length * find.seen_width)))


def _windows(samples: NDArray[np.complex64], numbers: Sequence[int], size: int) -> NDArray[np.complex64]:
    """Past the samples' end there is noise."""
    windows = np.empty((len(numbers), size), np.complex64)
    for row, k in zip(windows, numbers, strict=True):
        own = samples[k * size : (k + 1) * size]
        row[: len(own)], row[len(own) :] = own, white_noise(size - len(own), 2) if len(own) < size else 0
    return windows


def _widened(windows: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Return windows at twice their rate, with noise in the new part of the band."""
    size, spectra = windows.shape[1], scipy.fft.fft(windows, norm="ortho")
    filler = np.broadcast_to(white_noise(size, 1), spectra.shape)
    return scipy.fft.ifft(np.hstack([spectra[:, : size // 2], filler, spectra[:, size // 2 :]]), norm="ortho")


def _softened(windows: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Add noise to the windows whose strongest signal stands higher than any that the model was trained on."""
    parts, size = windows.view(np.float32), windows.shape[1]
    for k in np.flatnonzero(np.einsum("ij,ij->i", parts, parts) > _HIGHEST_DENSITY).tolist():
        density = ndimage.uniform_filter1d(power_of(scipy.fft.fft(windows[k], norm="ortho")), 4).max()
        if density > _HIGHEST_DENSITY:
            windows[k] += white_noise(size, k) * np.sqrt(density / _HIGHEST_DENSITY - 1)
    return windows


class _View(NamedTuple):
    center: float
    zoom: float
    hints: Sequence[Find] = ()  # If there are any, only boxes in their bands are wanted.

    def wanted(self, boxes: Boxes) -> NDArray[np.bool_]:
        is_wanted = (boxes.scores > _LEAST_NEARNESS) & (
            boxes.widths > (_WIDE * self.zoom * 0.8 if self.zoom < 1 else -1)
        )
        if not self.hints:
            return is_wanted
        centers, widths = self.zoom * np.array([(find.center - self.center, find.width) for find in self.hints]).T
        distances = np.abs(boxes.centers[:, None] - centers) - (boxes.widths[:, None] + widths) / 2
        return is_wanted & (distances < 0.005).any(axis=1) & (np.abs(boxes.centers) + boxes.widths / 2 < 0.49)


@dataclass(frozen=True)
class Scanner:
    model: SceneModel
    families: list[str]  # Of its classes.
    n_samples: int
    changes_scale: bool

    @functools.cached_property
    def _kinship(self) -> NDArray[np.bool_]:
        families = np.array([_LOOK_ALIKE.get(family, family) for family in self.families])
        return families[:, None] == families

    def _boxes(self, windows: NDArray[np.complex64], numbers: Sequence[int], view: _View, length: int) -> list[Find]:
        iq, window = np.stack([windows.real, windows.imag], axis=1), self.n_samples * view.zoom
        model = self.model
        boxes, logits, _ = (
            model.examine(iq, None, view.wanted) if isinstance(model, SyncWide) else model.examine(iq, None)
        )
        times = np.minimum((np.take(numbers, boxes.rows)[:, None] + boxes.times) * window, length)
        facts = np.column_stack(
            [times, view.center + boxes.centers / view.zoom, boxes.widths / view.zoom, boxes.scores]
        )
        shares = probabilities(logits, np.ones(logits.shape[1], bool))
        finds = (
            Find(start, stop, center, width, score, own, window)
            for (start, stop, center, width, score), own in zip(facts.tolist(), shares, strict=True)
            if score >= _LEAST_SCORE and stop > start
        )
        return without_repeats(sorted(finds, key=lambda find: -find.score))

    def _look(self, block: Block, view: _View, chosen: Iterable[int] | None = None) -> tuple[list[Find], list[Find]]:
        """Return the signals in the chosen windows of one view, and hints for a closer one."""
        samples, size = block.view(view.center, math.ceil(view.zoom)), round(self.n_samples * min(view.zoom, 1))
        numbers = [
            k for k in (range(-(-len(samples) // size)) if chosen is None else chosen) if k * size < len(samples)
        ]
        parts, step = [], max(1, _BATCH_SAMPLES // self.n_samples)
        for some in (numbers[k : k + step] for k in range(0, len(numbers), step)):
            windows = _windows(samples, some, size)
            parts += self._boxes(_softened(_widened(windows) if view.zoom < 1 else windows), some, view, block.length)
        signals = joined(parts, functools.partial(_continues, block, self._kinship), 3.1 * self.n_samples * view.zoom)
        has_closer = self.changes_scale and 1 <= view.zoom < MOST_ZOOM
        return signals, glimpses.lines(samples, size, view.center, view.zoom, signals) if has_closer else []

    def _closer(self, block: Block, hints: list[Find], zoom: int) -> tuple[list[Find], list[Find]]:
        """Do as `_look` does, in as few views at `zoom` as cover the hints."""
        window, signals, lines = self.n_samples * zoom, [], []
        left = sorted(hints, key=lambda find: find.center - find.width / 2)
        while left:
            lowest = left[0].center - left[0].width / 2
            fits = [find.center + find.width / 2 <= lowest + _COVERED / zoom or find is left[0] for find in left]
            own, left = ([find for find, fit in zip(left, fits, strict=True) if fit == side] for side in (True, False))
            chosen = {k for find in own for k in range(int(find.start // window), math.ceil(find.stop / window))}
            center = (lowest + max(find.center + find.width / 2 for find in own)) / 2 + _OFF_CENTRE / zoom
            seen, hinted = self._look(block, _View(round(center * block.size) / block.size, zoom, own), sorted(chosen))
            # What nearly fills a view is the middle of a wider signal.
            signals += [find for find in seen if find.length >= _SHORTEST * window and find.width * zoom < _COVERED]
            lines += [find for find in hinted if any(map(find.shared_band, own))]
        return sorted(signals, key=lambda find: -find.score * find.length * find.seen_width), lines

    def __call__(self, block: Block) -> list[Find]:
        if not self.changes_scale:
            return self._look(block, _View(0, 1))[0]
        active, crowded = glimpses.survey(block, self.n_samples)
        latest, lines = self._look(block, _View(0, 1), active)
        resolved: list[Find] = []  # From the widest view to the narrowest.
        glimpsed: list[Find] = []  # These stand only if no closer look finds better.
        if crowded:
            seen = self._look(block, _View(0, 0.5), crowded)[0]
            resolved += [dataclasses.replace(find, width=min(find.width, 1)) for find in seen if find.width > _WIDE]
        for zoom in (_STEP, MOST_ZOOM):
            limit, window = _NARROW * _STEP / zoom, self.n_samples * zoom // _STEP
            narrow, wide = ([find for find in latest if _is_narrow(find, limit) == side] for side in (True, False))
            unsure = (f for f in wide if f.score < glimpses.TRUSTED and f.length > glimpses.LEAST_WINDOWS * window)
            hints = [*glimpses.lasting(narrow + lines), *filter(None, (glimpses.core(block, f, limit) for f in unsure))]
            hints += [glimpses.hint(0, block.length, 0, limit / 4, window)] * (block.length > window)
            latest, lines = self._closer(block, hints, zoom)
            resolved += wide
            glimpsed = [find for find in narrow + glimpsed if not _is_explained(find, latest)]
        return _best(block, [*resolved, *latest, *glimpsed], self.model.classes, self.n_samples)
