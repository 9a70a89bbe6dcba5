"""Writing SigMF metadata. It is plain JSON, so only checking it needs the sigmf library."""

import functools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import msgspec

_SPECIFICATION = "1.2.6"


@functools.cache
def generator() -> str:
    return f"crml {version('crml')}"


def own_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return values under the extension `crml`. JSON has no infinity, so that is spelled "inf"; NaN is left out."""
    known = {name: value for name, value in values.items() if value is not None and value == value}
    return {f"crml:{name}": "inf" if value == math.inf else value for name, value in known.items()}


def annotation(
    start: int, stop: int, band_hz: tuple[float, float] | None, label: str, others: Mapping[str, Any]
) -> dict[str, Any]:
    """The edges are absolute where the capture has a frequency, and otherwise from the middle of the band."""
    edges = {"core:freq_lower_edge": band_hz[0], "core:freq_upper_edge": band_hz[1]} if band_hz else {}
    place = {"core:sample_start": start, "core:sample_count": stop - start, **edges}
    return {**place, "core:label": label, "core:generator": generator(), **own_fields(others)}


def is_valid(metadata: Mapping[str, Any]) -> bool:
    """Whether the sigmf library accepts the global fields and the captures."""
    import jsonschema
    import sigmf

    try:
        with warnings.catch_warnings(action="ignore"):
            sigmf.SigMFFile({**metadata, "annotations": []}).validate()
    except (sigmf.error.SigMFError, jsonschema.ValidationError, ValueError):
        return False
    return True


def _start(note: Mapping[str, Any]) -> float:
    """A user's annotation is kept even if it is not valid."""
    return start if isinstance(start := note.get("core:sample_start"), int | float) else 0


def encode_metadata(
    top: Mapping[str, Any], captures: Sequence[Mapping[str, Any]], annotations: Iterable[Mapping[str, Any]]
) -> bytes:
    others = [each for each in top.get("core:extensions", ()) if isinstance(each, dict) and each.get("name") != "crml"]
    extensions = [*others, {"name": "crml", "version": "1.0.0", "optional": True}]
    whole = {
        "global": {**top, "core:version": _SPECIFICATION, "core:extensions": extensions},
        "captures": captures or [{"core:sample_start": 0}],
        "annotations": sorted(annotations, key=_start),
    }
    return msgspec.json.format(msgspec.json.encode(whole)) + b"\n"
