"""How samples lie in a file, under SigMF's names and those of common tools."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError

_OTHER_NAMES = {
    "cf32": ("fc32", "cfile", "complex", "complex64"),
    "cf64": ("fc64", "complex128"),
    "ci32": ("sc32", "c32"),
    "ci16": ("sc16", "c16", "complex32s"),
    "cu16": ("complex32u",),
    "ci8": ("sc8", "c8", "complex16s"),
    "cu8": ("uc8", "complex16u"),
}
_ALIASES = {other: name for name, others in _OTHER_NAMES.items() for other in others}
_NAME = re.compile(r"([cr])(f32|f64|[isu](?:8|16|32))(?:_([lb])e)?")
CHOICES = "cf32, cs16, cs8, cu8, or a SigMF datatype such as ri16_le"


class SampleType(NamedTuple):
    part: np.dtype  # Of I, of Q, or of a real sample.
    is_complex: bool

    @property
    def n_parts(self) -> int:
        return 2 if self.is_complex else 1

    @property
    def bytes(self) -> int:
        return self.part.itemsize * self.n_parts

    def __str__(self) -> str:
        order = {"<": "_le", ">": "_be", "|": ""}[self.part.str[0]]
        return f"{'rc'[self.is_complex]}{self.part.kind}{8 * self.part.itemsize}{order}"


def named_type(name: str) -> SampleType | None:
    """
    >>> [str(named_type(name)) for name in ("CS16", "cfile", "cu8", "ri32_be", "f32", "bin")]
    ['ci16_le', 'cf32_le', 'cu8', 'ri32_be', 'None', 'None']
    """
    spelled = name.strip().lower()
    if not (found := _NAME.fullmatch(_ALIASES.get(spelled, spelled))):
        return None
    kind, bits = found[2][0].replace("s", "i"), int(found[2][1:])
    return SampleType(np.dtype(f"{'>' if found[3] == 'b' else '<'}{kind}{bits // 8}"), found[1] == "c")


def check_type(name: object, where: str = "") -> SampleType:
    if (found := named_type(str(name))) is not None:
        return found
    if named_type(f"c{name}"):
        raise CrmlError(
            f"{name!r}{where} means I and Q to some programs, and real samples to others; give --sample-type "
            f"c{str(name).lower()} for I and Q, or r{str(name).lower()} for real"
        )
    raise CrmlError(f"unknown sample type {name!r}{where}; give --sample-type {CHOICES}")


def to_floats(parts: NDArray) -> NDArray[np.floating]:
    """Integers come to lie from -1 to 1, as the sigmf library scales them. Floats keep their precision."""
    if parts.dtype.kind == "f":
        return parts.astype(np.float64 if parts.itemsize > 4 else np.float32, order="C", copy=False)
    floats = parts.astype(np.float32, order="C")
    floats *= 2.0 ** (1 - 8 * parts.itemsize)
    if parts.dtype.kind == "u":
        floats -= 1
    return floats
