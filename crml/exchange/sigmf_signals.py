"""The signals that a SigMF recording's annotations describe."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from crml.exchange.scenes import MEASURES, Signal
from crml.recordings.recording import Recording
from crml.recordings.sigmf_metadata import Annotation, checked, read_annotation
from crml.waveforms.waveform import FAMILIES

_Band = tuple[float, float]


def own_number(fields: Mapping[str, Any], name: str) -> float:
    """Return one of the values that crml's own exports carry."""
    value = fields.get(f"crml:{name}")
    return float(value) if value == "inf" or isinstance(value, int | float) else math.nan


def _exported_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return what crml's own exports say of a signal."""
    found: dict[str, Any] = {name: own_number(fields, name) for name in (*MEASURES, "visible_fraction")}
    found |= {name: text for name in ("waveform", "payload") if isinstance(text := fields.get(f"crml:{name}"), str)}
    if fields.get("crml:family") in FAMILIES:
        found["family"] = fields["crml:family"]
    if isinstance(number := fields.get("crml:emitter_id"), int) and 0 <= number < 2**63:
        found["emitter_id"] = number
    return found


def _flaw(fields: Any, note: Annotation) -> str | None:
    if (note.freq_lower_edge is None) != (note.freq_upper_edge is None):
        return "only one of both frequency edges"
    is_bare = note.edges_hz is None and note.label is None
    if is_bare and fields.get("ntia-core:annotation_type", "EmitterAnnotation") != "EmitterAnnotation":
        return "about the receiver, not a signal"
    return None


def _band(recording: Recording, note: Annotation, base_hz: float) -> _Band | None:
    """Return the part of an annotation that lies in the band, if any does, with `base_hz` taken off its edges."""
    half_hz = recording.sample_rate_hz / 2
    low_hz, high_hz = note.edges_hz or (-math.inf, math.inf)
    low_hz, high_hz = max(low_hz - base_hz, 0 if recording.is_real else -half_hz), min(high_hz - base_hz, half_hz)
    return (low_hz, high_hz) if low_hz <= high_hz else None


def _bands(recording: Recording, notes: list[Annotation], tunings_hz: list[float]) -> list[_Band | None]:
    """Return each annotation's edges, from the band's middle. SigMF has them absolute, and some tools do not.

    Far from 0 Hz only one of those readings can fit. Nearer, the one that fits more annotations holds for all.
    """
    absolute = [_band(recording, note, hz) for note, hz in zip(notes, tunings_hz, strict=True)]
    relative = [_band(recording, note, 0) for note in notes]
    if all(abs(hz) > recording.sample_rate_hz for hz in tunings_hz):
        bands = [own or other for own, other in zip(absolute, relative, strict=True)]
    else:
        bands = relative if relative.count(None) < absolute.count(None) else absolute
    if bands != absolute:
        logging.getLogger("crml").warning(
            "%s: edges that are not absolute are read from the band's middle.", recording.name
        )
    return bands


def _in_each_stretch(recording: Recording, signal: Signal, tuning_hz: float | None) -> Iterator[Signal]:
    """Where the receiver is retuned, the signal stays where it was. One with no `tuning_hz` fills any band."""
    for first, last, hz in recording.stretches():
        center_hz = signal.center_hz + (0 if tuning_hz is None else tuning_hz - hz)
        start, stop = max(signal.start_sample, first), min(signal.stop_sample, last)
        if start < stop and abs(center_hz) <= recording.sample_rate_hz / 2:
            yield signal._replace(center_hz=center_hz, start_sample=start, stop_sample=stop)


def annotated_signals(recording: Recording) -> tuple[list[Signal], dict[str, list[int]]]:
    """Return the signals, and the numbers of the annotations that are left out for each reason.

    Times are in the recording. An annotation with no count ends with its capture.
    """
    metadata, left_out = checked(recording.metadata), defaultdict[str, list[int]](list)
    offset, notes = metadata.top.offset, dict[int, Annotation]()
    for k, fields in enumerate(metadata.annotations):
        if (note := read_annotation(fields)) is None:
            left_out["no core:sample_start, or a field of the wrong type or range"].append(k)
        elif flaw := _flaw(fields, note):
            left_out[flaw].append(k)
        else:
            notes[k] = note
    ends = sorted([*(capture.sample_start - offset for capture in metadata.captures), recording.n_samples])
    tunings_hz = [recording.tuning_at(round(note.sample_start) - offset) for note in notes.values()]
    bands, signals = _bands(recording, list(notes.values()), tunings_hz), list[Signal]()
    for (k, note), tuning_hz, band in zip(notes.items(), tunings_hz, bands, strict=True):
        if band is None:
            left_out["outside the band; is core:frequency or --center-frequency right?"].append(k)
            continue
        start, label = round(note.sample_start) - offset, (note.description or "") if note.label is None else note.label
        if note.sample_count is None:
            stop = next((end for end in ends if end > start), start)
        else:
            stop = start + round(note.sample_count)
        whole = Signal((band[0] + band[1]) / 2, band[1] - band[0], start, stop, str(label))
        whole = whole._replace(**_exported_fields(metadata.annotations[k]))
        if not (parts := list(_in_each_stretch(recording, whole, tuning_hz if note.edges_hz else None))):
            left_out["on none of the samples"].append(k)
        signals += parts
    return signals, left_out
