"""A label, measured again from the samples."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

SIGMAS = 5
TENTH_OF_A_DB = 10**-0.01, 10**0.01


@dataclass(frozen=True)
class Measurement:
    """The ratio of what the samples hold to what the labels say. It is kept as sums, so that shards add up.

    It passes if the ratio is from `low` to `high`, give or take five standard errors.

    >>> power = Measurement("power", measured=102, expected=100, variance=1)
    >>> print(power, power.passed)
    power: 102 % (allowed: 95 % to 105 %) True
    """

    name: str
    measured: float = 0
    expected: float = 0
    variance: float = 0  # Of `measured`, if the labels are right.
    low: float = 1
    high: float = 1
    unit: str = "%"  # Or "dB", or "count".
    ruled_out: str = ""  # Why the recipe allows no measurement, where `expected` is 0.

    @property
    def ratio(self) -> float:
        return self.measured / self.expected

    @property
    def margin(self) -> float:
        return SIGMAS * math.sqrt(self.variance) / self.expected

    @property
    def passed(self) -> bool:
        return not self.expected or self.low - self.margin <= self.ratio <= self.high + self.margin

    def _format(self, ratio: float) -> str:
        if self.unit == "dB":
            return f"{10 * math.log10(ratio):+.2f} dB" if ratio > 0 else "-inf dB"
        return f"{100 * min(max(ratio, 0), 9.99):.4g} %"

    def __str__(self) -> str:
        if not self.expected:
            return f"{self.name}: not measured, as {self.ruled_out}"
        if self.unit == "count":
            return f"{self.name}: {self.measured:,.0f} of {self.expected:,.0f}"
        low, high = self._format(self.low - self.margin), self._format(self.high + self.margin)
        allowed = f"at least {low}" if self.high == math.inf else f"{low} to {high}"
        return f"{self.name}: {self._format(self.ratio)} (allowed: {allowed})"


within_a_tenth_of_a_db = functools.partial(Measurement, low=TENTH_OF_A_DB[0], high=TENTH_OF_A_DB[1], unit="dB")


def _mean_limit(limits: Sequence[float], parts: Sequence[Measurement]) -> float:
    counted = [(limit, part.expected) for limit, part in zip(limits, parts, strict=True) if part.expected]
    if len(distinct := {limit for limit, _ in counted}) <= 1:
        return distinct.pop() if distinct else limits[0]
    return sum(limit * weight for limit, weight in counted) / sum(weight for _, weight in counted)


def pooled(
    name: str,
    ratios: NDArray[np.float64],
    lows: NDArray[np.float64] | float,
    highs: NDArray[np.float64] | float,
    variances: NDArray[np.float64],
    weights: NDArray[np.float64],
    *,
    unit: str = "%",
    ruled_out: str,
) -> Measurement:
    """Return the weighted mean of ratios that each have their own limits and variance."""
    if not len(ratios):
        return Measurement(name, unit=unit, ruled_out=ruled_out)
    total = float(weights.sum())
    low, high = (float(np.sum(weights * limits)) / total for limits in (lows, highs))
    measured, variance = float(np.sum(weights * ratios)), float(np.sum(weights**2 * variances))
    return Measurement(name, measured, total, variance, low, high, unit, ruled_out)


def pool(groups: Sequence[Sequence[Measurement]]) -> list[Measurement]:
    """Add up lists of the same measurements."""
    return [
        replace(
            same[0],
            measured=sum(part.measured for part in same),
            expected=sum(part.expected for part in same),
            variance=sum(part.variance for part in same),
            low=_mean_limit([part.low for part in same], same),
            high=_mean_limit([part.high for part in same], same),
        )
        for same in zip(*groups, strict=True)
    ]


def share_of(name: str, good: NDArray[np.bool_], ruled_out: str = "there are none") -> Measurement:
    """A check that every item must pass."""
    return Measurement(name, float(np.count_nonzero(good)), float(good.size), unit="count", ruled_out=ruled_out)
