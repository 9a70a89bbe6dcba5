"""Opening SigMF recordings and archives."""

import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from crml.errors import CrmlError, whole_number
from crml.recordings.recording import Layout, Recording, Span, from_layout
from crml.recordings.sample_types import SampleType, check_type
from crml.recordings.sigmf_metadata import Metadata, checked, parse, read_annotation
from crml.recordings.unpacking import COMPRESSIONS, Member, Scratch, check_not_packed, without_compression

META, DATA = ".sigmf-meta", ".sigmf-data"
_ARCHIVES = (".sigmf", ".sigmf.zip", ".sigmf.tar")
_ROUNDING = 16  # Samples by which a tool may let an annotation overshoot.


def is_archive(path: Path) -> bool:
    return without_compression(path).name.lower().endswith(_ARCHIVES)


def is_data(path: Path) -> bool:
    return without_compression(path).suffix.lower() == DATA


def is_sigmf(path: Path) -> bool:
    return path.suffix.lower() == META or is_data(path) or is_archive(path)


def data_names(meta_name: str, metadata: Metadata) -> list[str]:
    """Return the names that the samples may have beside their metadata, the likeliest first."""
    usual = meta_name[: -len(META)] + DATA
    named = [PureWindowsPath(metadata.top.dataset).name] if metadata.top.dataset else []
    return [*named, usual, *(usual + suffix for suffix in COMPRESSIONS)]


def check_no_header_is_stated(path: Path) -> None:
    """Refuse to read a file as raw samples if the SigMF metadata beside it says that some of its bytes are not."""
    meta = without_compression(path).with_suffix(META)
    try:
        metadata = checked(parse(meta.read_bytes(), str(meta)))
    except (OSError, CrmlError):
        return
    has_other_bytes = metadata.top.trailing_bytes or any(capture.header_bytes for capture in metadata.captures)
    if has_other_bytes and path.name in data_names(meta.name, metadata):
        raise CrmlError(f"{meta} says that {path.name} has header or trailing bytes; name {meta.name} instead")


def _spans(name: str, metadata: Metadata, data: Member, frame_bytes: int) -> Iterator[Span]:
    """Skip the header that each capture may have before its first sample, and the trailing bytes."""
    offset, sample, end = data.offset, 0, data.offset + data.bytes - metadata.top.trailing_bytes
    for capture in sorted(metadata.captures, key=lambda capture: capture.sample_start):
        if capture.header_bytes:
            if count := max(capture.sample_start - metadata.top.offset, 0) - sample:
                yield Span(offset, count * frame_bytes)
            offset, sample = offset + count * frame_bytes + capture.header_bytes, sample + count
    if offset > end:
        raise CrmlError(f"{name} is truncated: it ends within its core:header_bytes or core:trailing_bytes")
    yield Span(offset, end - offset)


def _has_digest(data: Member, sha512: str) -> bool:
    digest = hashlib.sha512()
    for piece in data.pieces():
        digest.update(piece)
    return digest.hexdigest() == sha512.lower()


def _check_length(recording: Recording, metadata: Metadata) -> None:
    """Metadata that reaches past the samples tells of a cut file, or of a wrong type."""
    ends = [(capture.sample_start, "a capture") for capture in metadata.captures]
    if not metadata.top.sha512:  # That has shown the samples to be whole.
        notes = enumerate(map(read_annotation, metadata.annotations))
        ends += [(round(note.sample_start + (note.sample_count or 0)), f"annotation {k}") for k, note in notes if note]
    end, which = max(ends, default=(0, ""))
    if end - metadata.top.offset > recording.n_samples + _ROUNDING or recording.tunings[0][0] >= recording.n_samples:
        raise CrmlError(
            f"{recording.name} is truncated, or of another --sample-type: it has {recording.n_samples:,} samples, and "
            f"{which} reaches to {end - metadata.top.offset:,}; if the samples are whole, mend that"
        )


def _recording(
    name: str, plain: dict[str, Any], data: Member, files: tuple[Path, ...], kind: SampleType | None, channel: Any
) -> Recording:
    metadata, warn = checked(plain), logging.getLogger("crml").warning
    top = metadata.top
    if kind is None and top.datatype is None:
        raise CrmlError(f"{name} gives no core:datatype; say what it holds with --sample-type")
    kind = kind or check_type(top.datatype, f" in {name}")
    if top.sha512 and not _has_digest(data, top.sha512):
        raise CrmlError(f"{name} is truncated or damaged: the SHA-512 of its samples is not the one in its metadata")
    channel = plain["global"].get("crml:channel") if channel is None else channel  # The one that was annotated.
    if channel is None and top.num_channels > 1:
        warn("%s has %d channels. This is --channel 0.", name, top.num_channels)
    recording = from_layout(
        name,
        Layout(data.path, kind, list(_spans(name, metadata, data, kind.bytes * top.num_channels)), top.num_channels),
        channel=whole_number(channel or 0, f"the channel of {name}", 0, top.num_channels - 1),
        sample_rate_hz=top.sample_rate,
        files=files,
        tunings=metadata.tunings(),
        metadata=plain | {"global": plain["global"] | ({"crml:channel": channel} if channel else {})},
    )
    _check_length(recording, metadata)
    if lead_in := recording.tunings[0][0]:
        warn(f"{name}: left out the {lead_in:,} samples before its first capture.")
    return recording


def _open_pair(path: Path, scratch: Scratch, kind: SampleType | None, channel: int | None) -> Recording:
    meta = path if path.suffix.lower() == META else without_compression(path).with_suffix(META)
    if not meta.is_file():
        raise CrmlError(f"{path} has no {meta.name} beside it; restore that, or give --sample-type and --sample-rate")
    plain = parse(meta.read_bytes(), str(meta))
    names = data_names(meta.name, metadata := checked(plain))
    if not (data := next((meta.parent / name for name in names if (meta.parent / name).is_file()), None)):
        raise CrmlError(f"{path} has no samples: {names[0]} is missing")
    if metadata.top.dataset and data.name != names[0]:
        logging.getLogger("crml").warning("%s names %s, which is missing. %s is read.", meta, names[0], data.name)
    check_not_packed(samples := scratch.unpacked(data), str(data))
    return _recording(str(path), plain, Member.whole(samples), (meta, data), kind, channel)


def open_sigmf(
    path: Path, scratch: Scratch, kind: SampleType | None = None, channel: int | None = None
) -> list[Recording]:
    """Return the recordings of a pair or an archive."""
    if not is_archive(path):
        return [_open_pair(path, scratch, kind, channel)]
    members = {PurePosixPath(name): member for name, member in scratch.members(path, "SigMF").items()}
    if not (metas := sorted(each for each in members if each.match(f"[!.]*{META}"))):
        raise CrmlError(f"{path} holds no {META} file, so it is not a SigMF archive")
    recordings = []
    for meta in metas:
        name = str(path) if len(metas) == 1 else f"{path}/{meta.relative_to(meta.root)}"
        plain = parse(b"".join(members[meta].pieces()), name)
        names = [each for each in data_names(meta.name, checked(plain)) if Path(each).suffix not in COMPRESSIONS]
        if not (data := next((members[meta.parent / each] for each in names if meta.parent / each in members), None)):
            raise CrmlError(f"{name} has no samples: {names[0]} is missing")
        recordings.append(_recording(name, plain, data, (path,), kind, channel))
    return recordings
