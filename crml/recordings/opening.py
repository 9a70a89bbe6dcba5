"""From a file's name, or an array, to a recording."""

import contextlib
import dataclasses
import logging
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError
from crml.recordings.arrays import from_array, open_npy
from crml.recordings.recorders import Stated, from_name, from_sidecar, open_sdriq, sidecars
from crml.recordings.recording import Layout, Recording, Span, from_layout
from crml.recordings.sample_types import CHOICES, SampleType, check_type, named_type
from crml.recordings.sigmf_reading import META, check_no_header_is_stated, is_data, is_sigmf, open_sigmf
from crml.recordings.unpacking import Scratch, check_not_packed, without_compression
from crml.recordings.wav import open_wav

_READERS = {".wav": open_wav, ".rf64": open_wav, ".npy": open_npy, ".sdriq": open_sdriq}
_SIGNATURES = {b"RIFF": ".wav", b"RF64": ".wav", b"\x93NUMPY": ".npy"}
_PIECE_SAMPLES = 2**20


def _open_raw(path: Path, plain: Path, kind: SampleType | None) -> Recording:
    """`plain` holds the samples of `path`, which may be compressed."""
    check_not_packed(plain, str(path))
    check_no_header_is_stated(path)
    if kind is None:
        with plain.open("rb") as file:
            head = file.read(8)
        if real_suffix := next((own for signature, own in _SIGNATURES.items() if head.startswith(signature)), None):
            raise CrmlError(f"{path} is a {real_suffix} file, not raw samples; rename it")
        suffix = without_compression(path).suffix[1:]
        if (kind := from_name(without_compression(path)).type) is None and not named_type(f"c{suffix}"):
            raise CrmlError(f"the name of {path} does not tell its sample type; give --sample-type {CHOICES}")
        kind = kind or check_type(suffix, f" in the name of {path}")
    return from_layout(str(path), Layout(plain, kind, [Span(0, plain.stat().st_size)]))


def _has_own_q(samples: NDArray) -> bool:
    return bool(samples.imag.any()) and not np.array_equal(samples.real, samples.imag)


def _as_real_if_it_is(recording: Recording) -> Recording:
    """Audio programs save one channel as two. As I and Q, each signal would have a twin."""
    first = recording.tunings[0][0]
    starts = np.linspace(first, max(recording.n_samples - 4096, first), 8).astype(int).tolist()
    probe = np.concatenate([recording.read(start, min(start + 4096, recording.n_samples)) for start in starts])
    if recording.is_real or not probe.real.any() or _has_own_q(probe):
        return recording
    # The probe can fall between the bursts of a squelched recording, where I and Q rest at one level.
    for start in range(first, recording.n_samples, _PIECE_SAMPLES):
        if _has_own_q(recording.read(start, min(start + _PIECE_SAMPLES, recording.n_samples))):
            return recording
    logging.getLogger("crml").warning("In %s, Q is silent or repeats I. It is read as a real signal.", recording.name)
    return dataclasses.replace(recording, is_real=True)


def _completed(recording: Recording, sources: list[Stated], given: Stated) -> Recording:
    """Take each fact that was not given from the first source that states it, and say so."""
    rate_hz, frequency_hz = given.sample_rate_hz, given.frequency_hz
    for source in sources:
        taken = [f"the type {source.type}"] if source.type and not given.type else []
        if rate_hz is None and source.sample_rate_hz:
            rate_hz = source.sample_rate_hz
            taken.append(f"the sample rate {rate_hz:,.12g} Hz")
        # A real recording is mostly a demodulator's audio, whose frequencies do not count from the tuning.
        if frequency_hz is None and source.frequency_hz and not recording.is_real:
            frequency_hz = source.frequency_hz
            taken.append(f"the centre frequency {frequency_hz:,.12g} Hz")
        if taken:
            logging.getLogger("crml").info("From %s: %s.", source.origin, ", ".join(taken))
    return recording.at_rate(rate_hz).tuned_to(frequency_hz)


def _open_samples(path: Path, given: Stated, scratch: Scratch) -> Recording:
    """Open any file but SigMF."""
    inner, plain = without_compression(path), scratch.unpacked(path)
    if reader := _READERS.get(inner.suffix.lower()):
        recording = reader(plain, str(path), given.type)
    else:
        recording = _open_raw(path, plain, given.type)
    rate_hz = None if math.isnan(recording.sample_rate_hz) else recording.sample_rate_hz
    header = Stated(f"the header of {path.name}", None, rate_hz, recording.tuning_at(0))
    is_all_given = given.sample_rate_hz is not None and given.frequency_hz is not None
    sources = [header, *([] if is_all_given else map(from_sidecar, sidecars(inner))), from_name(inner)]
    recording = dataclasses.replace(recording, files=(path, *sidecars(inner)), tunings=((0, 0.0),))
    return _completed(_as_real_if_it_is(recording), sources, given)


def _open_file(path: Path, given: Stated, channel: int | None, scratch: Scratch) -> Recording:
    if not path.exists() and (meta := path.with_name(path.name + META)).is_file():
        path = meta
    if not path.is_file():
        cause = "is a folder, a pipe or a device" if path.exists() else "is not there"
        raise CrmlError(f"{path} {cause}; name a recording's file")
    if not path.stat().st_size:
        raise CrmlError(f"{path} is empty: it holds no samples")
    is_bare = is_data(path) and given.type is not None and not without_compression(path).with_suffix(META).exists()
    if is_sigmf(path) and not is_bare:
        first, *others = open_sigmf(path, scratch, given.type, channel)
        if others:
            raise CrmlError(f"{path} holds {1 + len(others)} recordings; unpack it, and name one")
        return _completed(_as_real_if_it_is(first), [], given)
    if channel:
        raise CrmlError(f"--channel is for SigMF recordings, and {path} is not one")
    return _open_samples(path, given, scratch)


@contextlib.contextmanager
def open_recording(
    source: Any,
    *,
    sample_rate_hz: float | None = None,
    sample_type: str | None = None,
    center_frequency_hz: float | None = None,
    channel: int | None = None,
) -> Iterator[Recording]:
    """Open a file, or an array of samples. The rate, the type and the frequency supply or override the file's own."""
    given = Stated("", None if sample_type is None else check_type(sample_type), sample_rate_hz, center_frequency_hz)
    with contextlib.closing(Scratch()) as scratch:
        if isinstance(source, str | os.PathLike):
            yield _open_file(Path(source).expanduser(), given, channel, scratch)
        elif given.type is not None or channel:
            raise CrmlError("sample_type and channel go with files; an array has its own type")
        else:
            array = np.asarray(source)
            yield _completed(_as_real_if_it_is(from_array("the array", lambda: array)), [], given)
