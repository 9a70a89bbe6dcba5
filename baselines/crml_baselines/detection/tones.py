"""Putting FSK back together. Tones that lie many symbol rates apart each look like on-off keying."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft

from crml.dsp.bands import cut_band
from crml.dsp.samples import power_of
from crml.waveforms.catalog import family_by_name
from crml_baselines.detection.block import Block
from crml_baselines.detection.finds import Find
from crml_baselines.detection.glimpses import TRUSTED

_REACH = 30  # A partner is sought within so many of a box's widths.
_MOST_SAMPLES = 2**15
_GROUPS = 1024


class _Tones(NamedTuple):
    power: float
    low: float
    high: float
    opposition: float  # 1 if each is on just when the other is off.


def _tones(block: Block, find: Find) -> _Tones | None:
    """Return a box's strongest line, and one of like power that takes turns with it."""
    width = min(2 * _REACH * find.seen_width, 1)
    cut = block.baseband(find.center, width, find.start, min(find.stop, find.start + _MOST_SAMPLES / width), 1)
    group = len(cut.samples) // _GROUPS
    if not group:
        return None
    spectrum = scipy.fft.fftshift(scipy.fft.fft(cut.samples[: group * _GROUPS], norm="ortho"))
    levels, offsets = (
        power_of(spectrum).reshape(_GROUPS, group).mean(axis=1),
        (np.arange(_GROUPS) / _GROUPS - 0.5) * cut.rate,
    )
    own = int((levels * (np.abs(offsets) <= max(find.seen_width / 2, cut.rate / _GROUPS))).argmax())
    others = np.where(np.abs(np.arange(_GROUPS) - own) > 5, levels, 0)
    for _ in range(3):
        other = int(others.argmax())
        apart, between = abs(other - own), levels[min(own, other) : max(own, other)]
        if others[other] < max(levels[own] / 8, 8 * cut.noise):
            break
        others[max(other - 5, 0) : other + 6] = 0
        reach, middles = apart * group // 4, [k * group + group // 2 for k in (own, other)]
        if reach < 12 or np.median(between) > min(levels[own], levels[other]) / 10:
            continue
        first, second = (
            np.abs(cut_band(spectrum, at, reach, scipy.fft.next_fast_len(2 * reach + 1))) for at in middles
        )
        low, high = sorted(float(np.square(sizes).sum()) for sizes in (first, second))
        if high < 5 * low and (opposition := -np.corrcoef(first, second)[0, 1]) > max(0.5, 6 / np.sqrt(len(first))):
            lower, upper = sorted(cut.center + (at / len(spectrum) - 0.5) * cut.rate for at in middles)
            return _Tones((low + high) / len(spectrum) * cut.rate, lower, upper, float(opposition))
    return None


def paired_tones(block: Block, finds: Sequence[Find], classes: Sequence[str]) -> list[Find]:
    """Return a box of 2FSK for each two such tones, one of which is in a box that is keyed, or doubtful and long."""
    if "2FSK" not in classes:
        return []
    is_keyed = np.array([family_by_name(name) == "ASK" for name in classes])
    tried = [find for find in finds if find.shares @ is_keyed > 0.5 or (find.score < TRUSTED and find.length > 2**14)]
    found = [(tones, find) for find in tried if (tones := _tones(block, find))]
    shares, kept = (np.array(classes) == "2FSK").astype(float), list[Find]()
    for (_, low, high, opposition), find in sorted(found, key=lambda both: -both[0].power):  # Harmonics take turns too.
        width, score = high - low + min(find.width, (high - low) / 5), max(find.score, opposition)
        pair = dataclasses.replace(find, center=(low + high) / 2, width=width, score=score, shares=shares)
        k = next((k for k, stronger in enumerate(kept) if pair.share_within(stronger)), None)
        if k is None:
            kept.append(pair)
        elif abs(pair.center - kept[k].center) < 0.1 * kept[k].width and pair.width < 1.3 * kept[k].width:
            start, stop = min(pair.start, kept[k].start), max(pair.stop, kept[k].stop)
            kept[k] = dataclasses.replace(kept[k], start=start, stop=stop, score=max(pair.score, kept[k].score))
    return kept
