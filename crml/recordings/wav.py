"""WAV files as recorders write them. Audio libraries stop at the first length in the header, which is often wrong."""

import dataclasses
import logging
import re
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError
from crml.recordings.recording import Layout, Recording, Span, from_layout
from crml.recordings.sample_types import SampleType

_FORMS = (b"RIFF", b"RF64", b"BW64")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
# By the format's tag and the bytes of one channel's sample.
_PARTS = {(_PCM, 1): "u1", (_PCM, 2): "<i2", (_PCM, 3): "V3", (_PCM, 4): "<i4", (_FLOAT, 4): "<f4", (_FLOAT, 8): "<f8"}
_WRAP = 2**32  # A chunk's length has 32 bits.
_UNKNOWN_LENGTH = 0x7FFF0000  # A recorder that writes to a pipe leaves this much or more in the header.
_SURELY_NOT_SAMPLES = (b"data", b"LIST", b"ID3", b"TAG", *_FORMS)  # ID3 and TAG start the tags that players append.
_MAX_CHUNK_BYTES = 2**16  # Of those that are read.


class _Chunks(NamedTuple):
    others: dict[bytes, bytes]  # The content of fmt, ds64 and auxi.
    data: list[Span]
    is_open_ended: bool  # The last span runs to the file's end, whatever its length says.


def _header_at(file: BinaryIO, offset: int) -> tuple[bytes, int] | None:
    file.seek(offset)
    head = file.read(8)
    return struct.unpack("<4sI", head) if len(head) == 8 and re.match(rb"\w[\w ]{3}", head) else None


def _is_end_of_samples(file: BinaryIO, offset: int, size: int) -> bool:
    """Samples can spell a chunk's name, so an unusual one counts only if its length leads on to the file's end."""
    while offset <= size + 1:
        file.seek(offset)
        if offset > size - 8 or file.read(4).startswith(_SURELY_NOT_SAMPLES):
            return True
        if not (header := _header_at(file, offset)):
            return False
        offset += 8 + header[1] + header[1] % 2
    return False


def _chunks(file: BinaryIO, name: str, size: int) -> _Chunks:
    others, data, offset, promised = dict[bytes, bytes](), list[Span](), 0, 0
    while header := _header_at(file, offset):
        (tag, length), start = header, offset + 8
        if tag in _FORMS:  # Files that were joined end to end have several.
            offset, promised = start + 4, start + length if length < _UNKNOWN_LENGTH else 0
            continue
        if tag == b"data":
            if length == _WRAP - 1 and len(others.get(b"ds64", b"")) >= 16:
                promised, length = struct.unpack_from("<QQ", others[b"ds64"])
            lengths = range(length, size - start + 1, _WRAP)
            ends = ((each, start + each + pad) for each in lengths for pad in {each % 2, 0})  # Some forget the pad.
            whole = next((each for each, end in ends if _is_end_of_samples(file, end, size)), None)
            if whole is None and length > size - start and promised > size + 8:
                raise CrmlError(f"{name} is truncated: it has {size:,} of the {promised:,} bytes that its header gives")
            if whole is None:
                return _Chunks(others, [*data, Span(start, size - start)], is_open_ended=True)
            data.append(Span(start, length := whole))
        elif tag in (b"fmt ", b"ds64", b"auxi"):
            content = file.read(min(length, _MAX_CHUNK_BYTES))
            before = others.get(tag, content)
            if (tag == b"fmt " and before != content) or (tag == b"auxi" and _tuning_hz(before) != _tuning_hz(content)):
                raise CrmlError(f"{name} changes its format, its sample rate or its tuning midway; split it")
            others[tag] = content
        offset = start + length + length % 2
    return _Chunks(others, data, is_open_ended=False)


def _tuning_hz(auxi: bytes) -> float:
    """SDR Console writes XML. Other recorders write two times of 16 bytes, and then the frequency."""
    text = auxi.replace(b"\0", b"").lstrip(b"\xff\xfe\xef\xbb\xbf")
    if text.startswith(b"<"):
        return float(found[1]) if (found := re.search(rb'RadioCenterFreq="(\d+)', text)) else 0
    return int.from_bytes(auxi[32:36], "little")


def _check_channels(name: str, channels: int) -> None:
    if channels not in (1, 2):
        raise CrmlError(f"{name} has {channels} channels; give one (real) or two (I and Q)")


def _open_coded(path: Path, name: str, kind: SampleType | None) -> Recording:
    """Open audio that needs decoding, such as mu-law, or say what is wrong with a file."""
    import soundfile

    try:
        info = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        raise CrmlError(f"{name} is truncated, or is not a WAV file ({error.error_string.rstrip('.')})") from None
    _check_channels(name, info.channels)
    if not info.frames:
        raise CrmlError(f"{name} is empty: it holds no samples")
    if kind is not None:
        raise CrmlError(f"{name} holds {info.subtype} samples, which no --sample-type describes; leave that out")

    def parts(start: int, stop: int) -> NDArray:
        return soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)[0]

    return Recording(name, info.frames, info.channels == 1, parts, info.samplerate)


def _widened(recording: Recording) -> Recording:
    """NumPy and SigMF have no integer of 24 bits, so each becomes the top of one of 32."""

    def parts(start: int, stop: int) -> NDArray:
        narrow = recording.parts(start, stop)
        wide = np.zeros(narrow.shape, [("low", "u1"), ("high", "V3")])
        wide["high"] = narrow
        return wide.view("<i4")

    return dataclasses.replace(recording, parts=parts, layout=None)


def open_wav(path: Path, name: str, kind: SampleType | None) -> Recording:
    with path.open("rb") as file:
        if file.read(4) not in _FORMS:
            return _open_coded(path, name, kind)
        chunks = _chunks(file, name, path.stat().st_size)
    if len(fmt := chunks.others.get(b"fmt ", b"")) < 16 or not chunks.data:
        return _open_coded(path, name, kind)
    tag, channels, rate_hz, bits = struct.unpack_from("<HHI6xH", fmt)
    _check_channels(name, channels)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(fmt[24:26], "little")
    if not (part := _PARTS.get((tag, -(-bits // 8)))):
        return _open_coded(path, name, kind)
    kind, (*spans, last) = kind or SampleType(np.dtype(part), channels == 2), chunks.data
    if chunks.is_open_ended:
        logging.getLogger("crml").warning("The length in the header of %s is wrong. It is read to its end.", name)
        last = last._replace(bytes=last.bytes // kind.bytes * kind.bytes)
    tunings = ((0, _tuning_hz(chunks.others.get(b"auxi", b""))),)
    recording = from_layout(name, Layout(path, kind, [*spans, last]), sample_rate_hz=rate_hz, tunings=tunings)
    return _widened(recording) if kind.part.kind == "V" else recording
