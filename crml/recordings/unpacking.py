"""Compressed files and archives. What cannot be read in place is unpacked to a temporary folder."""

import contextlib
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from crml.errors import CrmlError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".lz4": "lz4"}
_SIGNATURES = {
    b"\x1f\x8b\x08\x00": ".gz",
    b"\x1f\x8b\x08\x08": ".gz",
    **{b"BZh%d1AY" % level: ".bz2" for level in range(1, 10)},
    b"\xfd7zXZ": ".xz",
    b"\x28\xb5\x2f\xfd": ".zst",
    b"\x50\x2a\x4d\x18": ".zst",  # pzstd starts with a frame that is to be skipped.
    b"\x04\x22\x4d\x18": ".lz4",
    b"PK\x03\x04": ".zip",
    b"7z\xbc\xaf": ".7z",
    b"Rar!\x1a": ".rar",
}
_UNREAD_FORMATS = {
    b"fLaC": "FLAC",
    b"OggS": "Ogg",
    b"ID3\x03\x00": "MP3",
    b"ID3\x04\x00": "MP3",
    b"riff\x2e\x91": "Wave64",
    b"\x89HDF\r\n": "HDF5",
    b"MATLAB ": "MAT",
}
_PIECE_BYTES = 2**20


class Member(NamedTuple):
    """A file's content, which may lie within an archive."""

    path: Path
    offset: int
    bytes: int

    @classmethod
    def whole(cls, path: Path) -> "Member":
        return cls(path, 0, path.stat().st_size)

    def pieces(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, self.bytes, _PIECE_BYTES):
                yield file.read(min(_PIECE_BYTES, self.bytes - start))


def without_compression(path: Path) -> Path:
    """Return the name that the unpacked file would have. URH's .coco holds one file of complex floats."""
    if path.suffix.lower() == ".coco":
        return path.with_suffix(".complex")
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def check_not_packed(path: Path, name: str) -> None:
    with path.open("rb") as file:
        head = file.read(262)
    suffix = next((suffix for signature, suffix in _SIGNATURES.items() if head.startswith(signature)), None)
    if suffix or head[257:] == b"ustar":
        raise CrmlError(f"{name} is a {suffix or '.tar'} file, not raw samples; unpack it")
    if format := next((format for signature, format in _UNREAD_FORMATS.items() if head.startswith(signature)), None):
        raise CrmlError(f"{name} is in the {format} format, not raw samples; convert it to WAV or .npy")


@contextlib.contextmanager
def _reading(path: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # Such as a full disk. Bad compressed data has no number.
            raise
        cause = str(error).strip().partition("\n")[0].rstrip(".:")
        raise CrmlError(f"{path} is truncated, damaged or not {expected} ({cause})") from None


class Scratch:
    """Unpacked files, which last until `close`. No name from an archive reaches the disk."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._count = 0

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _copy(self, stream: IO[bytes]) -> Path:
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="crml-"))
        self._count += 1
        with stream, (path := self._folder / str(self._count)).open("wb") as file:
            shutil.copyfileobj(stream, file, _PIECE_BYTES)
        return path

    def unpacked(self, path: Path) -> Path:
        """Return a file with the plain content of `path`: itself, unless its name says that it is compressed."""
        suffix = path.suffix.lower()
        if suffix == ".coco":
            with _reading(path, "URH's"), tarfile.open(path, "r|bz2") as archive:
                if not (first := archive.next()) or not (stream := archive.extractfile(first)):
                    raise CrmlError(f"{path} is empty: it holds no samples")
                return self._copy(stream)
        if suffix not in COMPRESSIONS:
            return path
        import pyarrow

        with _reading(path, f"a {suffix} file"):
            return self._copy(lzma.open(path) if suffix == ".xz" else pyarrow.input_stream(path, COMPRESSIONS[suffix]))

    def members(self, path: Path, expected: str) -> dict[str, Member]:
        """Return the files of a zip or tar archive, by name."""
        with _reading(path, expected):
            if path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path) as zipped:
                    names = (each.filename for each in zipped.infolist() if not each.is_dir())
                    return {name: Member.whole(self._copy(zipped.open(name))) for name in names}
            members = {}
            with tarfile.open(plain := self.unpacked(path), "r:") as archive:
                for each in archive:
                    if each.issparse() and (stream := archive.extractfile(each)):
                        members[each.name] = Member.whole(self._copy(stream))
                    elif each.isfile():
                        members[each.name] = Member(plain, each.offset_data, each.size)
                    elif each.islnk() and each.linkname in members:
                        members[each.name] = members[each.linkname]
            return members
