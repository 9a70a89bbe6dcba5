"""The fields of SigMF metadata that crml reads. The sigmf library refuses much that does no harm."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from crml.errors import CrmlError

_Count = Annotated[int, msgspec.Meta(ge=0)]
_Place = Annotated[float, msgspec.Meta(ge=0, le=2**63)]  # Tools that reckon in seconds write fractions of a sample.
_Hertz = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]


class _Core(msgspec.Struct, rename=lambda name: f"core:{name}"):
    pass


class _Global(_Core):
    datatype: str | None = None
    sample_rate: float = math.nan
    num_channels: Annotated[int, msgspec.Meta(ge=1)] = 1
    offset: _Count = 0
    trailing_bytes: _Count = 0
    sha512: str | None = None
    dataset: str | None = None


class _Capture(_Core):
    sample_start: _Count = 0
    frequency: _Hertz | None = None
    header_bytes: _Count = 0


class Annotation(_Core):
    sample_start: _Place
    sample_count: _Place | None = None
    freq_lower_edge: _Hertz | None = None
    freq_upper_edge: _Hertz | None = None
    label: str | int | float | None = None
    description: str | None = None  # What older tools call the label.

    @property
    def edges_hz(self) -> tuple[float, float] | None:
        if self.freq_lower_edge is None or self.freq_upper_edge is None:
            return None
        return min(self.freq_lower_edge, self.freq_upper_edge), max(self.freq_lower_edge, self.freq_upper_edge)


class Metadata(msgspec.Struct, rename={"top": "global"}):
    top: _Global
    captures: list[_Capture] = []
    annotations: list[Any] = []  # Each is read by itself, so that a bad one costs no other.

    def tunings(self) -> list[tuple[int, float]]:
        """Return where in the file each frequency starts. A capture without one keeps the last."""
        tunings: list[tuple[int, float]] = []
        for capture in sorted(self.captures, key=lambda capture: capture.sample_start):
            if not tunings or capture.frequency not in (None, tunings[-1][1]):
                tunings.append((max(capture.sample_start - self.top.offset, 0), capture.frequency or 0.0))
        return tunings or [(0, 0.0)]


def checked(plain: Mapping[str, Any]) -> Metadata:
    return msgspec.convert(plain, Metadata, strict=False)


def read_annotation(fields: Any) -> Annotation | None:
    try:
        return msgspec.convert(fields, Annotation, strict=False)
    except msgspec.ValidationError:
        return None


def _text(content: bytes) -> str:
    """SigMF is UTF-8, but on Windows tools also write UTF-16, or a name in the system's code page."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


def _is_given(key: str, value: Any) -> bool:
    """MATLAB writes an unset field as an empty list."""
    return value is not None and (value != [] or key == "core:extensions" or not key.startswith("core:"))


def parse(content: bytes, name: str) -> dict[str, Any]:
    """Take null and NaN as not given, and, as MATLAB writes them, a lone capture or annotation as a list of one."""
    try:
        plain = json.loads(
            _text(content),
            parse_constant=lambda _: None,
            object_hook=lambda fields: {key: value for key, value in fields.items() if _is_given(key, value)},
        )
        for part in ("captures", "annotations"):
            if isinstance(plain, dict) and isinstance(plain.get(part), dict):
                plain[part] = [plain[part]] if plain[part] else []
        checked(plain)
    except (ValueError, msgspec.ValidationError) as error:
        raise CrmlError(f"{name} is truncated, damaged or not SigMF ({error})") from None
    return plain
