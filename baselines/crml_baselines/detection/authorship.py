"""Telling a user's annotations from the model's. What `detect` writes carries a digest, which any edit breaks."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import xxhash

from crml.recordings.recording import Recording
from crml.recordings.sigmf_metadata import Annotation, checked, parse, read_annotation

_DIGEST = "crml:digest"


def _digest(fields: Mapping[str, Any]) -> str:
    """Editors reorder keys, and write 5.0 as 5."""
    plain = json.loads(json.dumps({name: value for name, value in fields.items() if name != _DIGEST}), parse_int=float)
    return xxhash.xxh3_64_hexdigest(json.dumps(plain, sort_keys=True).encode())


def signed(note: Mapping[str, Any]) -> dict[str, Any]:
    return {**note, _DIGEST: _digest(note)}


def _file_digest(metadata: Mapping[str, Any]) -> str:
    return _digest({**metadata, "global": _digest(metadata["global"])})


def signed_file(content: bytes) -> bytes:
    metadata = parse(content, "the annotations")
    metadata["global"][_DIGEST] = _file_digest(metadata)
    return msgspec.json.format(msgspec.json.encode(metadata)) + b"\n"


def is_untouched(metadata: Mapping[str, Any]) -> bool:
    return bool(metadata) and metadata["global"].get(_DIGEST) == _file_digest(metadata)


def _retuned(fields: Any, old_hz: float, recording: Recording) -> Any:
    """Move an annotation with the centre frequency, so that it stays on its signal."""
    note, shift_hz = read_annotation(fields), recording.tuning_at(0) - old_hz
    if not shift_hz or not note or not note.edges_hz:
        return fields
    low_hz, high_hz = note.edges_hz
    if abs((low_hz + high_hz) / 2 - old_hz) > recording.sample_rate_hz / 2:
        return fields
    return fields | {"core:freq_lower_edge": low_hz + shift_hz, "core:freq_upper_edge": high_hz + shift_hz}


def users_annotations(sources: Iterable[Mapping[str, Any]], recording: Recording) -> list[Any]:
    """Return, once each, the annotations of some metadata that are not as the model left them."""
    kept = {}
    for metadata in filter(None, sources):
        tunings = checked(metadata).tunings()
        for fields in metadata.get("annotations", ()):
            if isinstance(fields, dict) and fields.get(_DIGEST) != _digest(fields):
                moved = _retuned(fields, tunings[0][1], recording) if len(tunings) == 1 else fields
                kept[_digest(moved)] = moved
    return list(kept.values())


def _is_on(note: Annotation, other: Annotation) -> bool:
    """Whether the middle of `note` lies in `other`."""
    if not note.edges_hz or not other.edges_hz:
        return False
    since = note.sample_start + (note.sample_count or 0) / 2 - other.sample_start
    return 0 <= since <= (other.sample_count or 0) and other.edges_hz[0] <= sum(note.edges_hz) / 2 <= other.edges_hz[1]


def without_mended(found: Sequence[dict[str, Any]], kept: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Leave out each box whose earlier version the user has mended."""
    mended = [note for fields in kept if "crml:score" in fields and (note := read_annotation(fields))]
    return [
        fields
        for fields in found
        if not ((note := read_annotation(fields)) and any(_is_on(note, old) and _is_on(old, note) for old in mended))
    ]
