"""What a recipe key can hold: a choice among values, or a range. A constant is a choice of one."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]
    weights: tuple[float, ...] | None = None

    @functools.cached_property
    def low(self) -> Any:
        return min(self.values)

    @functools.cached_property
    def high(self) -> Any:
        return max(self.values)

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))

    @functools.cached_property
    def _array(self) -> NDArray[Any]:
        return np.array(self.values)

    def pick(self, uniform: NDArray[np.float64]) -> NDArray[np.intp]:
        """Map numbers in [0, 1) to positions in `values`."""
        if self.weights is None:
            return (uniform * len(self.values)).astype(np.intp)
        edges = np.cumsum(np.divide(self.weights, max(self.weights)))
        return np.searchsorted(edges[:-1] / edges[-1], uniform, side="right")

    def quantile(self, uniform: NDArray[np.float64]) -> NDArray[Any]:
        return self._array[self.pick(uniform)]

    def plain(self) -> Any:
        """Return the value as a recipe file spells it."""
        if self.weights is not None:
            return {"values": list(self.values), "weights": list(self.weights)}
        return self.values[0] if len(self.values) == 1 else list(self.values)


@dataclass(frozen=True)
class Range:
    """Real numbers from `low` to `high`: uniform, uniform in the logarithm, or `low` plus a whole number of steps.

    >>> Range(12, 30, step=2).quantile(np.array([0, 0.5, 0.99]))
    array([12., 22., 30.])
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None

    @property
    def mean(self) -> float:
        return float(self.quantile((np.arange(4096) + 0.5) / 4096).mean())

    def position(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return how far along the range each value lies, from 0 to 1."""
        scale = np.log if self.log else np.asarray
        return (scale(np.clip(values, self.low, self.high)) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def quantile(self, uniform: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.step is not None:
            count = math.floor((self.high - self.low) / self.step + 1e-9) + 1
            return np.minimum(self.low + self.step * np.floor(uniform * count), self.high)
        if self.log:
            # Machines differ in the last bit of a power. Rounding it off keeps the labels the same on all.
            ratios = ((self.high / self.low) ** uniform).astype(np.float32).astype(np.float64)
            return np.minimum(self.low * ratios, self.high)
        return self.low + (self.high - self.low) * uniform

    def plain(self) -> dict[str, Any]:
        """Return the value as a recipe file spells it."""
        options = {name: option for name, option in (("log", self.log), ("step", self.step)) if option}
        return {"min": self.low, "max": self.high, **options}


Distribution = Choice | Range


@dataclass(frozen=True)
class Constellations:
    """A recipe's own constellations: each name, with its points as pairs of I and Q."""

    items: tuple[tuple[str, tuple[tuple[float, float], ...]], ...] = ()

    def plain(self) -> dict[str, Any]:
        return {name: [list(point) for point in points] for name, points in self.items}


@dataclass(frozen=True)
class Tables:
    """A recipe's emitter tables: each name, with its keys and their values. They are kept sorted."""

    items: tuple[tuple[str, tuple[tuple[str, Any], ...]], ...] = ()

    @classmethod
    def of(cls, tables: Mapping[str, Mapping[str, Any]]) -> "Tables":
        return cls(tuple((name, tuple(sorted(tables[name].items()))) for name in sorted(tables)))

    def as_dict(self) -> dict[str, dict[str, Any]]:
        return {name: dict(values) for name, values in self.items}

    def plain(self) -> dict[str, Any]:
        return {name: {key: plain(value) for key, value in values} for name, values in self.items}


def plain(value: Any) -> Any:
    """Return any key's value as a recipe file spells it."""
    return value.plain() if isinstance(value, Choice | Range | Constellations | Tables) else value
