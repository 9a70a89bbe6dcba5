"""A recording that is read a piece at a time."""

import bisect
import dataclasses
import itertools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError
from crml.recordings.sample_types import SampleType, to_floats


class Span(NamedTuple):
    offset: int
    bytes: int


class Layout:
    """Where samples lie in a file: in spans, which follow each other in time."""

    def __init__(self, path: Path, type: SampleType, spans: Sequence[Span], channels: int = 1) -> None:
        self.path, self.type, self.spans, self.channels = path, type, spans, channels
        self._starts = [0, *itertools.accumulate(span.bytes for span in spans)]
        self.bytes = self._starts[-1]

    def read(self, start: int, stop: int) -> NDArray[np.uint8]:
        """Return a range of the samples' bytes. It reads rather than maps, so a long file never fills the memory."""
        content = np.empty(stop - start, np.uint8)
        with self.path.open("rb") as file:
            for k in range(bisect.bisect_right(self._starts, start) - 1, bisect.bisect_left(self._starts, stop)):
                first, last = max(start, self._starts[k]), min(stop, self._starts[k + 1])
                file.seek(self.spans[k].offset + first - self._starts[k])
                if file.readinto(content[first - start : last - start].data) < last - first:
                    raise CrmlError(f"{self.path} became shorter while it was being read")
        return content


def _is_within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and low <= float(value) <= high


@dataclass(frozen=True)
class Recording:
    name: str
    n_samples: int
    is_real: bool
    parts: Callable[[int, int], NDArray]  # A range of samples, of shape (n, 2) for I and Q, or (n, 1).
    sample_rate_hz: float = math.nan
    layout: Layout | None = None
    files: tuple[Path, ...] = ()  # Nothing may be written over these.
    # From each sample on, the frequency of the band's middle, or 0 if unknown. Samples before the first are not used.
    tunings: Sequence[tuple[int, float]] = ((0, 0.0),)
    metadata: Mapping[str, Any] = field(default_factory=dict)  # SigMF's.

    def read(self, start: int, stop: int) -> NDArray:
        """Return complex samples or, for a real recording, floats."""
        parts = to_floats(self.parts(start, stop))
        if not (finite := np.isfinite(parts)).all():
            raise CrmlError(
                f"sample {start + np.argmin(finite.all(axis=1)):,} of {self.name} is NaN or infinity; "
                "is it damaged, or of another --sample-type?"
            )
        return parts[:, 0] if self.is_real else parts.view(f"c{2 * parts.itemsize}")[:, 0]

    def stretches(self) -> list[tuple[int, int, float]]:
        """Return the start, the stop and the frequency of each part in which the receiver was not retuned."""
        stops = [*(start for start, _ in self.tunings[1:]), self.n_samples]
        return [(start, stop, hz) for (start, hz), stop in zip(self.tunings, stops, strict=True) if stop > start]

    def tuning_at(self, sample: int) -> float:
        return self.tunings[max(bisect.bisect_right(self.tunings, sample, key=lambda tuning: tuning[0]) - 1, 0)][1]

    @property
    def has_tuning(self) -> bool:
        return any(hz for _, hz in self.tunings)

    def tuned_to(self, frequency_hz: Any) -> "Recording":
        """Supply or override the centre frequency. None leaves it as it is."""
        if frequency_hz is None:
            return self
        if not _is_within(frequency_hz, 0, 1e12):
            raise CrmlError(f"the centre frequency of {self.name} must be from 0 to 1e12 Hz, not {frequency_hz!r}")
        if len(self.stretches()) > 1:
            raise CrmlError(f"{self.name} was retuned, so it has no one frequency; leave out --center-frequency")
        return dataclasses.replace(self, tunings=((self.tunings[0][0], float(frequency_hz)),))

    def at_rate(self, sample_rate_hz: Any) -> "Recording":
        """Supply or override the sample rate. Without one, the recording must know its own."""
        rate_hz = self.sample_rate_hz if sample_rate_hz is None else sample_rate_hz
        if sample_rate_hz is None and isinstance(rate_hz, float) and math.isnan(rate_hz):
            raise CrmlError(f"the sample rate of {self.name} is unknown; give it in Hz, as in --sample-rate 2.4e6")
        if not _is_within(rate_hz, 1, 1e12):
            raise CrmlError(f"the sample rate of {self.name} must be from 1 to 1e12 Hz, not {rate_hz!r}")
        return dataclasses.replace(self, sample_rate_hz=float(rate_hz))


def from_layout(name: str, layout: Layout, *, channel: int = 0, **facts: Any) -> Recording:
    frame, kind = layout.type.bytes * layout.channels, layout.type
    if not layout.bytes:
        raise CrmlError(f"{name} is empty: it holds no samples")
    if layout.bytes % frame:
        raise CrmlError(
            f"{name} is truncated, or is not {kind}: its {layout.bytes:,} bytes are not whole samples of {frame}; "
            "cut off the last part, or give the right --sample-type"
        )

    def parts(start: int, stop: int) -> NDArray:
        values = layout.read(start * frame, stop * frame).view(kind.part)
        return values.reshape(stop - start, layout.channels, kind.n_parts)[:, channel]

    return Recording(name, layout.bytes // frame, not kind.is_complex, parts, layout=layout, **facts)
