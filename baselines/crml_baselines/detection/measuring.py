"""From the model's boxes to signals: their ends, SNR and symbol rate, less what the receiver itself made."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.samples import power_of
from crml_baselines.detection import clock
from crml_baselines.detection.artefacts import is_copy, is_noise
from crml_baselines.detection.block import Block
from crml_baselines.detection.finds import Find, joined


def family_of(find: Find, families: Sequence[str]) -> str:
    names, which = np.unique(families, return_inverse=True)
    return str(names[np.bincount(which, find.shares).argmax()])


def _end(block: Block, find: Find, side: int, reach: float) -> float:
    """Return where a signal most likely stops, or starts for a side of -1, within `reach` of the box's end."""
    at, inward = find.stop if side > 0 else find.start, min(reach, find.length / 4)
    start, stop = np.clip(sorted((at - side * inward, at + side * reach)), 0, block.length).tolist()
    width = max(find.width, 16 / reach)
    cut = block.baseband(find.center, width, start, stop)
    snr = min(find.snr * find.seen_width / width, 100)
    if snr < 0.5 or len(cut.samples) < 16:
        return at
    odds = np.minimum(power_of(cut.samples)[::side] / cut.noise * snr / (1 + snr) - np.log1p(snr), 2 * np.log1p(snr))
    best = int(np.r_[0, np.cumsum(odds)].argmax())
    return (start if side > 0 else stop) + side * (stop - start) * best / len(odds)


def _with_ends(block: Block, find: Find) -> Find:
    """The model misses what little of a burst lies across a seam, so an end that touches one is sought again."""
    ends = []
    for side, at in ((-1, find.start), (1, find.stop)):
        at_seam = abs((at / find.window + 0.5) % 1 - 0.5) < 0.02
        ends.append(_end(block, find, side, 0.12 * find.window) if at_seam and 0 < at < block.length else at)
    return dataclasses.replace(find, start=ends[0], stop=ends[1])


def _carrier(samples: NDArray[np.complex64]) -> float | None:
    """Return the frequency of the line that BPSK leaves in its square, or QPSK in its fourth power, over that power."""
    size = min(len(samples), 2048)
    pieces = samples[: len(samples) // size * size].reshape(-1, size)
    for order in (2, 4):
        power = power_of(scipy.fft.fft((pieces / (np.abs(pieces).mean() + 1e-30)) ** order, 2 * size)).mean(axis=0)
        near = np.arange(-size * order // 10, size * order // 10 + 1)  # A quarter of the box's width, on each side.
        if power[near].max() > (4 + 16 / len(pieces)) * np.quantile(power[near], 0.7):
            return float(near[power[near].argmax()] / (2 * size * order))
    return None


def _with_rate(block: Block, find: Find, family: str) -> Find:
    if family in clock.UNCLOCKED:
        return find
    cycles = 2**13 if find.snr < 10 or family == "OFDM" else 2**12
    cut = block.baseband(find.center, 1.25 * find.seen_width, *find.middle(cycles), clock.OVERSAMPLING)
    carrier = _carrier(cut.samples) if family == "PSK" else None
    center = find.center if carrier is None else cut.center + carrier * cut.rate
    return dataclasses.replace(
        find, center=center, symbol_rate=clock.symbol_rate(cut.samples, cut.noise, family) * cut.rate
    )


def _is_preamble(block: Block, line: Find, burst: Find) -> bool:
    """Whether a line is a burst's own start or end. A bare carrier gives one, and alternating symbols give two."""
    gap = max(burst.start - line.stop, line.start - burst.stop)
    if not (line.width < burst.width / 4 and line.shared_band(burst) and line.length < 2 * burst.length):
        return False
    if gap > 0.03 * burst.window or line.shared_time(burst) > 0.5 * line.length:
        return False
    return 0.4 < block.snr(burst.center, burst.width, line.start, line.stop) / burst.snr < 2.5


def _with_score(find: Find) -> Find:
    """The model scores a box's fit. A strong signal is surely there, even if square pulses leave its width in doubt."""
    is_strong = find.snr > 10 and find.width * find.length > 64
    return dataclasses.replace(find, score=find.score**0.5) if is_strong else find


def _overlaps_its_like(earlier: Find, later: Find) -> bool:
    return earlier.likeness(later) > 0.7 and float(earlier.shares @ later.shares) > 0.5


def measure(block: Block, finds: list[Find], families: Sequence[str]) -> list[Find]:
    """`families` names each class's."""
    sized = [dataclasses.replace(f, snr=block.snr(f.center, f.seen_width, f.start, f.stop)) for f in finds]
    real = [(find, family) for find in sized if not is_noise(block, find, family := family_of(find, families))]
    spans, own = np.array([(find.start, find.stop) for find, _ in real]).reshape(-1, 2), dict(enumerate(real))
    for k, (find, family) in enumerate(real):
        reach = 0.03 * find.window
        near = np.flatnonzero((spans[:, 0] < find.stop + reach) & (spans[:, 1] > find.start - reach)).tolist()
        if any(is_copy(block, find, *real[other]) for other in near):
            del own[k]
        elif family == "tone" and (bursts := [j for j in near if j in own and _is_preamble(block, find, real[j][0])]):
            burst, its_family = own[bursts[0]]
            whole = dataclasses.replace(burst, start=min(burst.start, find.start), stop=max(burst.stop, find.stop))
            own[bursts[0]] = whole, its_family
            del own[k]
    signals = joined((_with_ends(block, find) for find, _ in own.values()), _overlaps_its_like, 0)
    return [_with_rate(block, _with_score(find), family_of(find, families)) for find in signals]
