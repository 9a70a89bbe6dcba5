"""What recording programs say of their samples: in a file's name, in a file beside it, or in a header of their own."""

import re
import struct
import zlib
from pathlib import Path
from typing import NamedTuple

from crml.errors import CrmlError, hertz
from crml.recordings.recording import Layout, Recording, Span, from_layout
from crml.recordings.sample_types import SampleType, check_type, named_type

_NUMBER = r"\d+(?:\.\d+)?"
_RATE = rf"{_NUMBER}[kmg]|\d{{4,}}"  # "4sps" counts the samples in a symbol.
_URH_NUMBER = r"\d{1,3}(?:_\d{1,3})?[KkMG]"  # An underscore stands for the decimal point.
_START, _END = r"(?<![^\W_])(?<![.,])", r"(?![^\W_])"  # Of a word. Underscores part words.
_NOT_A_FRACTION = r"(?<!\d_(?=\d{1,3}[kmg]))"  # 2_4Msps may mean 2.4 or 4.
# The first that fits counts. A bare "250k" or "125kHz" fits none, since it is as often a bandwidth.
_NAMES = [
    re.compile(pattern)
    for pattern in (
        r"_\d{8}_\d{6}_(?P<frequency>\d+)_(?P<rate>\d+)_fc",  # GQRX
        rf"[- ](?P<frequency>{_URH_NUMBER})Hz[- ](?P<rate>{_URH_NUMBER})Sps",  # URH
        rf"{_START}\d{{1,4}}_\d{{1,3}}M_(?P<rate>{_NUMBER}k){_END}",  # 433_92M may mean 433.92 or 92.
        rf"{_START}(?P<frequency>{_NUMBER}M)_(?P<rate>{_NUMBER}k){_END}",  # rtl_433
        r"^(?:SDRSharp|baseband)_(?:.*_)?(?P<frequency>\d+k?)Hz",  # SDR# and SDR++
        # With their units, as rtl_433 also reads them.
        rf"(?i){_START}{_NOT_A_FRACTION}(?:(?P<frequency>{_NUMBER}[kmg]?)Hz[-_ ])?(?P<rate>{_RATE})sps{_END}",
    )
]
_SDRIQ_HEADER = struct.Struct("<IQ8xI4xI")  # The rate, the frequency, the bits of I or Q, and a CRC-32 of those bytes.


class Stated(NamedTuple):
    origin: str
    type: SampleType | None = None
    sample_rate_hz: float | None = None
    frequency_hz: float | None = None


def _type_in_name(path: Path) -> SampleType | None:
    if re.search(r"_\d+_\d+_fc\.raw$", path.name):  # GQRX
        return named_type("cf32")
    if re.search(r"\.(am|fm)\.(s16|f32)$", path.name):  # What rtl_433 has demodulated.
        return named_type(f"r{path.suffix[1:]}")
    return named_type(path.suffix[1:])


def from_name(path: Path) -> Stated:
    """
    >>> from_name(Path("g001_433.92M_250k.cu8"))[2:], from_name(Path("HackRF-868_3MHz-2MSps-2MHz.complex16s"))[2:]
    ((250000.0, 433920000.0), (2000000.0, 868300000.0))
    """
    found = next((match.groupdict("") for pattern in _NAMES if (match := pattern.search(path.name))), {})
    rate_hz, frequency_hz = (hertz(found.get(part, "").replace("_", ".") or None) for part in ("rate", "frequency"))
    return Stated(f"the name {path.name}", _type_in_name(path), rate_hz, frequency_hz)


def sidecars(path: Path) -> list[Path]:
    """PortaPack describes NAME.C16 or NAME.C8 in NAME.TXT."""
    texts = (path.with_suffix(suffix) for suffix in (".TXT", ".txt") if path.suffix.lower() in (".c16", ".c8"))
    return [text for text in texts if text.is_file()][:1]


def from_sidecar(path: Path) -> Stated:
    lines = (line.partition("=") for line in path.read_text("utf-8-sig", "replace").splitlines())
    values = {key.strip().lower(): value.strip() for key, _, value in lines}
    rate_hz, frequency_hz = (hertz(values.get(key), f"{path}'s {key}") for key in ("sample_rate", "center_frequency"))
    return Stated(path.name, None, rate_hz, frequency_hz)


def open_sdriq(path: Path, name: str, kind: SampleType | None) -> Recording:
    """Open SDRangel's file. Its samples of 24 bits lie in integers of 32."""
    size = _SDRIQ_HEADER.size
    with path.open("rb") as file:
        header, second = file.read(size), file.read(size)

    def is_header(content: bytes) -> bool:
        return len(content) == size and _SDRIQ_HEADER.unpack(content)[-1] == zlib.crc32(content[:-4])

    if not is_header(header):
        raise CrmlError(f"{name} is truncated, or its header is not SDRangel's: the header's CRC is wrong")
    rate_hz, frequency_hz, bits, _ = _SDRIQ_HEADER.unpack(header)
    offset = 2 * size if is_header(second) else size  # Some versions write it twice.
    kind = kind or check_type("ci16" if bits == 16 else "ci32")
    layout = Layout(path, kind, [Span(offset, path.stat().st_size - offset)])
    return from_layout(name, layout, sample_rate_hz=rate_hz, tunings=((0, frequency_hz),))
