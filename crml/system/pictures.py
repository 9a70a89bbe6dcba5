"""Saving a figure under the rule of `crml.system.outputs`. A picture's metadata names the command that drew it."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crml.system.outputs import check_file, whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARK = "drawn by crml "
_SIGNATURES = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml", "jpg": b"\xff\xd8"}
_METADATA_BYTES = 2**16  # It lies this near the start of a file or, in a PDF, the end.


@dataclass(frozen=True)
class PictureFile:
    path: Path
    format: str
    mark: str

    def save(self, figure: "Figure") -> None:
        marked: dict[str, Any] = {"metadata": {"Creator": self.mark}}
        if self.format == "jpg":
            marked = {"pil_kwargs": {"comment": self.mark}}
        with whole_file(self.path) as partial:
            figure.savefig(partial, format=self.format, dpi=100, **marked)


def _format(name: str | os.PathLike[str]) -> str:
    suffix = Path(name).suffix[1:].lower().replace("jpeg", "jpg")
    return suffix if suffix in _SIGNATURES else "png"


def is_drawn_by(command: str, path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_METADATA_BYTES)
        file.seek(max(0, path.stat().st_size - _METADATA_BYTES))
        return head.startswith(tuple(_SIGNATURES.values())) and (_MARK + command).encode() in head + file.read()


def check_picture(
    name: str | os.PathLike[str], command: str, *, inputs: Iterable[object] = (), overwrite: bool
) -> PictureFile:
    """Return where `command`, such as "show", may save a picture. It is PNG, unless named as PDF, SVG or JPEG."""
    path = check_file(name, inputs=inputs, overwrite=overwrite, is_ours=functools.partial(is_drawn_by, command))
    return PictureFile(path, _format(name), _MARK + command)
