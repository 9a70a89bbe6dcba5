"""Recordings that are NumPy arrays, in memory or in a .npy file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError
from crml.recordings.recording import Layout, Recording, Span, from_layout
from crml.recordings.sample_types import SampleType


def _as_parts(array: NDArray, name: str) -> NDArray:
    """Return a view of shape (n,), or (n, 2) for I and Q."""
    flat = np.atleast_1d(array.squeeze())
    flat = flat.T if flat.ndim == 2 and len(flat) == 2 else flat
    is_pairs = flat.shape[1:] == (2,) and array.dtype.kind != "c"
    if array.dtype.kind not in "iufc" or not (flat.ndim == 1 or is_pairs):
        raise CrmlError(
            f"{name} holds {array.dtype} of shape {array.shape}; give one row of complex or real samples, or I and Q "
            "as (n, 2) or (2, n)"
        )
    if not flat.size:
        raise CrmlError(f"{name} is empty: it holds no samples")
    return flat


def from_array(name: str, load: Callable[[], NDArray]) -> Recording:
    """`load` is called for each piece, so that a mapped file's pages are let go again."""
    whole = _as_parts(load(), name)

    def parts(start: int, stop: int) -> NDArray:
        piece = np.ascontiguousarray(_as_parts(load(), name)[start:stop])
        return piece.view(piece.real.dtype).reshape(len(piece), -1)

    return Recording(name, len(whole), whole.ndim == 1 and whole.dtype.kind != "c", parts)


def open_npy(path: Path, name: str, kind: SampleType | None) -> Recording:
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise CrmlError(f"{name} is truncated, or is not a .npy file of numbers ({error})") from None
    if kind is not None and _as_parts(mapped, name).flags.c_contiguous:
        return from_layout(name, Layout(path, kind, [Span(mapped.offset, mapped.nbytes)]))
    if kind not in (None, SampleType(mapped.dtype, is_complex=True)):
        raise CrmlError(f"{name} holds I and Q as two rows of {mapped.dtype}, not as {kind}; leave out --sample-type")
    return from_array(name, lambda: np.lib.format.open_memmap(path, "r"))
