"""A recording's signals as SigMF annotations, in a metadata file of their own."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from crml.errors import CrmlError
from crml.recordings.recording import Recording
from crml.recordings.sigmf_metadata import checked, parse
from crml.recordings.sigmf_reading import DATA, META, data_names, is_archive
from crml.recordings.sigmf_writing import annotation, encode_metadata, is_valid
from crml.system.outputs import check_file, whole_file
from crml_baselines.detection.authorship import is_untouched, signed, signed_file, users_annotations, without_mended
from crml_baselines.detection.report import Signals

_OF_THE_BYTES = ("core:dataset", "core:trailing_bytes", "core:sha512", "core:metadata_only", "core:header_bytes")
_ESSENTIAL = ("core:offset", "core:sample_start", "core:frequency")
_USERS_FREQUENCY = "crml:frequency_is_given"
_COPIED = 2**20


def _can_point_at(recording: Recording, meta: Path) -> bool:
    """SigMF lets metadata name a file of samples only in its own folder."""
    layout = recording.layout
    if not layout or len(layout.spans) > 1 or layout.path not in recording.files or is_archive(layout.path):
        return False
    return layout.path.parent.resolve() == meta.parent.resolve()


def _copied_pieces(recording: Recording) -> Iterator[NDArray]:
    """Yield the samples' bytes or, where no SigMF datatype describes them, floats."""
    layout = recording.layout
    for start in range(0, total := layout.bytes if layout else recording.n_samples, _COPIED):
        stop = min(start + _COPIED, total)
        if layout:
            yield layout.read(start, stop)
        else:
            yield recording.read(start, stop).astype("<f4" if recording.is_real else "<c8")


def _describes(earlier: Mapping[str, Any], meta: Path, recording: Recording) -> bool:
    """Whether metadata is of this recording: its samples are the recording's own or a copy, or it names none."""
    paths = (meta.parent / name for name in data_names(meta.name, checked(earlier)))
    if not (data := next((path for path in paths if path.is_file()), None)):
        return "core:dataset" not in earlier["global"]
    if any(data.samefile(own) for own in recording.files):
        return True
    with data.open("rb") as file:
        return all(file.read(piece.nbytes) == piece.tobytes() for piece in _copied_pieces(recording))


def _read_earlier(meta: Path) -> dict[str, Any]:
    """Return nothing for a file that is missing, or holds no SigMF. A typing error must not cost its annotations."""
    content = meta.read_bytes() if meta.is_file() else b""
    if b"core:sample_start" not in content.replace(b"\0", b""):  # UTF-16 has a zero beside each letter.
        return {}
    try:
        return parse(content, str(meta))
    except CrmlError as error:
        raise CrmlError(f"{error}; mend it, so that its annotations can be kept, or choose another name") from None


def _valid_fields(metadata: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the global fields, and each capture's. If they are not valid SigMF, only the essential ones."""
    parts = metadata.get("global", {}), *(metadata.get("captures") or [{}])
    is_whole = not metadata or is_valid({"global": parts[0], "captures": metadata.get("captures", [])})
    if not is_whole:
        logging.getLogger("crml").warning("The metadata is not valid SigMF, so only its essential fields are kept.")
    return [
        {name: value for name, value in part.items() if name in _ESSENTIAL or (is_whole and name not in _OF_THE_BYTES)}
        for part in parts
    ]


def _captures(recording: Recording, kept: Iterable[dict[str, Any]], offset: int) -> list[dict[str, Any]]:
    by_start = {offset + start: dict[str, Any]() for start, _ in recording.tunings}
    by_start |= {int(capture.get("core:sample_start", offset)): capture for capture in kept}
    for start, capture in by_start.items():
        capture["core:sample_start"] = start
        if (frequency_hz := recording.tuning_at(start - offset)) or "core:frequency" in capture:
            capture["core:frequency"] = frequency_hz
    return [by_start[start] for start in sorted(by_start)]


@dataclass(frozen=True)
class AnnotationFile:
    meta: Path
    copy: Path | None  # Where the samples go, if the metadata cannot point at them.
    earlier: Mapping[str, Any]  # What the file says of this recording now.

    def with_its_tuning(self, recording: Recording) -> Recording:
        """A frequency that the user gave before, in the file or as an option, stays."""
        if not self.earlier or (is_untouched(self.earlier) and not self.earlier["global"].get(_USERS_FREQUENCY)):
            return recording
        tunings = checked(self.earlier).tunings()
        if not any(hz for _, hz in tunings):
            return recording
        logging.getLogger("crml").info(f"From {self.meta.name}: the centre frequency {tunings[0][1]:,.12g} Hz.")
        return dataclasses.replace(recording, tunings=tunings)

    def write(self, recording: Recording, signals: Signals, *, is_users_frequency: bool) -> None:
        layout, rate_hz = recording.layout, recording.sample_rate_hz
        top, *captures = _valid_fields(self.earlier or recording.metadata)
        if "crml:channel" in top or (layout and layout.channels > 1):
            top["crml:channel"] = recording.metadata.get("global", {}).get("crml:channel", 0)
        top |= {"core:datatype": str(layout.type) if layout else f"{'cr'[recording.is_real]}f32_le"}
        top |= {"core:sample_rate": rate_hz, "core:num_channels": layout.channels if layout else 1}
        top |= {_USERS_FREQUENCY: is_users_frequency}
        offset = int(top.get("core:offset", 0))
        captures = _captures(recording, captures, offset)
        if layout and not self.copy:
            (span,) = layout.spans
            if after := layout.path.stat().st_size - span.offset - span.bytes:
                top["core:trailing_bytes"] = after
            if span.offset:  # A header lies just before its capture's first sample.
                if captures[0]["core:sample_start"] > offset:
                    captures.insert(0, captures[0] | {"core:sample_start": offset})
                captures[0]["core:header_bytes"] = span.offset
            if after or span.offset or layout.path.name != self.meta.with_suffix(DATA).name:
                top["core:dataset"] = layout.path.name
        found = []
        for row in signals:
            start, stop = round(row["start_s"] * rate_hz), round(row["stop_s"] * rate_hz)
            center_hz = recording.tuning_at(start) + row["center_hz"]
            band_hz = center_hz - row["bandwidth_hz"] / 2, center_hz + row["bandwidth_hz"] / 2
            others = {name: row[name] for name in ("family", "symbol_rate_hz", "inband_snr_db", "score")}
            found.append(signed(annotation(offset + start, offset + stop, band_hz, row["modulation"], others)))
        if kept := users_annotations([self.earlier, recording.metadata], recording):
            logging.getLogger("crml").info("%s keeps your own annotations: %d.", self.meta, len(kept))
        with whole_file(self.meta) as partial:
            partial.write_bytes(signed_file(encode_metadata(top, captures, [*kept, *without_mended(found, kept)])))
            if self.copy:
                with whole_file(self.copy) as samples, samples.open("wb") as file:
                    file.writelines(piece.data for piece in _copied_pieces(recording))
                logging.getLogger("crml").info(
                    "SigMF keeps samples beside their metadata, so they are copied to %s.", self.copy
                )


def check_annotations(name: Path, recording: Recording, inputs: Sequence[object], *, overwrite: bool) -> AnnotationFile:
    """Return where the annotations may go, before the work starts."""
    name = name.with_suffix(META) if name.suffix.lower() in (META, DATA) else name.with_name(name.name + META)
    meta = check_file(name, inputs=inputs, overwrite=overwrite, is_ours=lambda path: is_untouched(_read_earlier(path)))
    earlier, copy = _read_earlier(meta), None
    if not _can_point_at(recording, meta):
        had_copy = is_untouched(earlier) and "core:dataset" not in earlier["global"]
        copy = check_file(meta.with_suffix(DATA), inputs=inputs, overwrite=overwrite, is_ours=lambda _: had_copy)
    if earlier and not _describes(earlier, meta, recording):
        if users_annotations([earlier], recording):
            raise CrmlError(f"{meta} holds your own annotations of another recording; choose another name")
        earlier = {}
    return AnnotationFile(meta, copy, earlier)
