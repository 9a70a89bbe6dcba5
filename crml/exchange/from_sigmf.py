"""Annotated SigMF recordings, cut into entries."""

import bisect
import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from crml.errors import CrmlError, whole_number
from crml.exchange.scenes import Found, Scene, Signal
from crml.exchange.sigmf_signals import annotated_signals, own_number
from crml.recordings.recording import Recording
from crml.recordings.sample_types import check_type
from crml.recordings.sigmf_reading import DATA, META, is_data, is_sigmf, open_sigmf
from crml.recordings.unpacking import Scratch
from crml.waveforms.waveform import MIN_BOX_BINS

USUAL_SAMPLES = 16_384
_BLOCK_SAMPLES = 2**21
_SLIVER = 0.01  # Of an entry. A signal that reaches no further into one is left out of it.
_NOTES = """\
The entries are consecutive stretches of the recordings. `scene` is a recording's number, `source` its name, and
`first_sample` the entry's place in it. An annotation with no frequency edges takes the whole band, and one with no
label has the class `unknown`. A real recording is stored as its analytic signal, at its own frequencies.
"""


class Options(NamedTuple):
    scratch: Scratch
    n_samples: int | None = None
    sample_rate_hz: float | None = None
    channel: int | None = None
    flatten: bool = False
    sample_type: str | None = None
    center_frequency_hz: float | None = None


def _recordings(source: Path, options: Options) -> dict[str, Recording]:
    paths = (
        sorted(p for p in source.rglob("[!.]*") if is_sigmf(p) and not is_data(p) and p.is_file())
        if source.is_dir()
        else [source]
    )
    if not paths or not is_sigmf(paths[0]):
        raise CrmlError(
            f"{source} is no SigMF recording and holds none; name a .sigmf-meta file, an archive or a folder"
        )
    if lone := next((path for path in source.rglob(f"[!.]*{DATA}") if not path.with_suffix(META).exists()), None):
        logging.getLogger("crml").warning("%s has no metadata of its name, and so is no recording of its own.", lone)
    base = source if source.is_dir() else source.parent
    kind = None if options.sample_type is None else check_type(options.sample_type)
    return {
        Path(each.name).relative_to(base).as_posix(): each.at_rate(options.sample_rate_hz).tuned_to(
            options.center_frequency_hz
        )
        for path in paths
        for each in open_sigmf(path, options.scratch, kind, options.channel)
    }


def _scenes(number: int, name: str, recording: Recording, signals: list[Signal], size: int) -> tuple[list[Scene], int]:
    """Return the entries, of which none spans a retuning, and the number of signals that lie in none."""
    firsts = [at for start, stop, _ in recording.stretches() for at in range(start, stop - size + 1, size)]
    held, lost = [list[Signal]() for _ in firsts], 0
    for signal in signals:
        reached = range(
            bisect.bisect_right(firsts, signal.start_sample - size), bisect.bisect_left(firsts, signal.stop_sample)
        )
        if not reached:
            lost += 1
        for k in reached:
            start, stop = max(signal.start_sample - firsts[k], 0), min(signal.stop_sample - firsts[k], size)
            if stop - start >= min(_SLIVER * size, (signal.stop_sample - signal.start_sample) / 2):
                width_hz = signal.bandwidth_hz or min(MIN_BOX_BINS / (stop - start), 1) * recording.sample_rate_hz
                visible = signal.visible_fraction * ((stop - start) / (signal.stop_sample - signal.start_sample))
                piece = signal._replace(start_sample=start, stop_sample=stop, bandwidth_hz=width_hz)
                held[k].append(piece._replace(visible_fraction=visible))
    exported = recording.metadata["global"]  # An import that was exported keeps its scenes apart.
    number = exported["crml:scene"] if isinstance(exported.get("crml:scene"), int) else number
    return [
        Scene(number, name, str(exported.get("crml:condition", "")), *own) for own in zip(firsts, held, strict=True)
    ], lost


def _distinct(recordings: Mapping[str, Recording]) -> dict[str, tuple[str, Recording]]:
    """Return the recordings and their names by a digest of their samples. Of twins, the annotated one is kept."""
    kept: dict[str, tuple[str, Recording]] = {}
    for name, recording in recordings.items():
        digest = xxhash.xxh3_128()
        if "crml:id" in recording.metadata["global"]:  # Exported entries may be alike.
            digest.update(name.encode())
        for start in range(0, recording.n_samples, _BLOCK_SAMPLES):
            digest.update(
                np.ascontiguousarray(recording.parts(start, min(start + _BLOCK_SAMPLES, recording.n_samples))).data
            )
        other, twin = kept.setdefault(digest.hexdigest(), (name, recording))
        ours, theirs = (each.metadata.get("annotations") for each in (recording, twin))
        if ours and theirs and ours != theirs:
            raise CrmlError(f"{other} and {name} annotate the same samples differently; move one of them away")
        if other != name:
            kept[digest.hexdigest()] = (other, twin) if theirs else (name, recording)
            logging.getLogger("crml").warning("%s and %s hold the same samples, which are taken once.", other, name)
    return kept


def _entry_length(recordings: Mapping[str, Recording], given: int | None) -> int:
    lengths = {recording.n_samples for recording in recordings.values()}
    usual = min(lengths) if len(lengths) == 1 and min(lengths) < USUAL_SAMPLES else USUAL_SAMPLES
    size = whole_number(usual if given is None else given, "an entry's samples", 64, 2**22)
    for recording in recordings.values():
        if (longest := max(stop - start for start, stop, _ in recording.stretches())) < size:
            raise CrmlError(
                f"{recording.name} has {longest:,} samples at one tuning, and an entry {size:,}; give fewer --samples"
            )
    return size


def _prepared(recording: Recording, start: int, stop: int, flat: bool) -> NDArray[np.complex64]:
    import scipy.fft

    from crml.dsp.samples import analytic
    from crml.recordings.floor import whiten

    samples = recording.read(start, stop)
    if not flat:
        return analytic(samples)
    return whiten(samples, scipy.fft.next_fast_len(len(samples))).samples[: len(samples)]


def find_scenes(source: Path, options: Options) -> Found:
    distinct, warn = _distinct(_recordings(source, options)), logging.getLogger("crml").warning
    recordings = dict(distinct.values())
    rates_hz = {recording.sample_rate_hz: name for name, recording in recordings.items()}
    if len(rates_hz) > 1:
        found = " and ".join(f"{rate_hz:g} Hz in {name}" for rate_hz, name in list(rates_hz.items())[:2])
        raise CrmlError(f"a dataset has one sample rate, and {source} gives {found}; import each rate by itself")
    size = _entry_length(recordings, options.n_samples)
    cut, omissions = [], list[object]()
    for number, (name, recording) in enumerate(recordings.items(), 1):
        signals, left_out = annotated_signals(recording)
        for reason, numbers in left_out.items():
            warn("%s: left out %d of its annotations, from number %d: %s", name, len(numbers), numbers[0], reason)
        omissions += [recording.tunings[0][0], *left_out.values()]
        cut.append(_scenes(number, name, recording, signals, size))
    scenes, lost = [scene for own, _ in cut for scene in own], sum(count for _, count in cut)
    if not any(scene.signals for scene in scenes):
        raise CrmlError(
            f"{source} has no annotations that give a box within a whole entry; crml detect --sigmf proposes some"
        )
    if left := sum(each.n_samples - each.tunings[0][0] for each in recordings.values()) - size * len(scenes):
        warn(f"{left:,} samples at the ends fill no entry, and are left out, with {lost:,} annotations.")
    if bare := [name for name, recording in recordings.items() if not recording.metadata.get("annotations")]:
        warn("%d recordings have no annotations, and count as noise: %.200s", len(bare), ", ".join(bare))
    digest = xxhash.xxh3_128(msgspec.json.encode([size, options.sample_rate_hz, options.channel, options.flatten]))
    if any(reading := [options.sample_type, options.center_frequency_hz, *omissions]):
        digest.update(msgspec.json.encode(reading))
    for key, (name, recording) in distinct.items():
        digest.update(msgspec.json.encode([key, name, recording.metadata]))
    prepared = functools.lru_cache(maxsize=8)(
        lambda name, start, stop: _prepared(recordings[name], start, stop, options.flatten)
    )

    def read(scene: Scene) -> tuple[NDArray[np.floating], float]:
        recording, first = recordings[scene.source], scene.first_sample
        if recording.is_real or options.flatten:  # Both take a long stretch at once.
            low, high, _ = next(stretch for stretch in recording.stretches() if first < stretch[1])
            step = max(_BLOCK_SAMPLES // size, 1) * size
            start = low + min((first - low) // step, max((high - low) // step - 1, 0)) * step
            samples = prepared(scene.source, start, high if high - start < 2 * step else start + step)[first - start :][
                :size
            ]
        else:
            samples = recording.read(first, first + size)
        iq = np.stack([samples.real, samples.imag])
        if iq.dtype == np.float64 and np.abs(iq).max() > np.finfo(np.float32).max:
            raise CrmlError(f"{scene.source} has samples too large for float32; is it of another --sample-type?")
        return iq, own_number(recording.metadata["global"], "snr_db")

    notes = _NOTES
    if options.flatten:
        notes += "Each recording's DC offset is removed and its noise made flat, at a power of 1.\n"
    return Found(scenes, next(iter(rates_hz)), size, digest.hexdigest(), read, notes)
