"""The layout of CRML23's authors: `v<k>/anno/000001.json` beside `v<k>/sequence_data/iq/000001.mat`."""

import logging
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from crml.errors import CrmlError
from crml.exchange.mat_noise import noise_power, snr_db
from crml.exchange.scenes import Found, Scene, Signal

_NOTES = """\
Each entry is one of the authors' frames: `wideband_data` where the file has it, and otherwise the sum of `signal_data`.
`snr_db` is a signal of power 1 over the noise that was measured in the frame. Frames of all zeros are left out. `scene`
is the file's number, `source` its folder and name, and `condition` its `channel`. The data is its authors': see
"Joint Signal Detection and Automatic Modulation Classification via Deep Learning" for its credit.
"""


class _Labels(msgspec.Struct):
    center_frequency: list[float]
    bandwidth: list[float]
    modulation: list[str]
    snr: list[str | float]
    channel: list[str]
    sample_rate: list[float]
    sample_per_symbol: list[float]
    file_name: list[str] = []


def _decibels(text: str | float, path: Path) -> float:
    if not (found := re.fullmatch(r"(?i)\s*(\+?inf|[-+]?\d{1,3}(\.\d*)?)\s*(db)?\s*", str(text))):
        raise CrmlError(f"{path} gives the snr {text!r}; it should be like '12dB' or 'infdB'")
    return float(found[1])


def _read_labels(path: Path, content: bytes) -> _Labels:
    try:
        plain = msgspec.json.decode(content.decode("utf-8-sig"), type=dict[str, Any])
        listed = {name.lower(): value if isinstance(value, list) else [value] for name, value in plain.items()}
        labels = msgspec.convert(listed, _Labels, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CrmlError(f"{path} is empty, truncated or not a CRML23 annotation ({error})") from None
    count = len(labels.center_frequency)
    if odd := next((name for name in _Labels.__struct_fields__[:-1] if len(getattr(labels, name)) != count), None):
        raise CrmlError(f"{path} lists {count} of center_frequency and {len(getattr(labels, odd))} of {odd}")
    for center_hz, width_hz, rate_hz, period in zip(
        labels.center_frequency, labels.bandwidth, labels.sample_rate, labels.sample_per_symbol, strict=True
    ):
        if not (abs(center_hz) <= rate_hz / 2 and 0 < width_hz <= rate_hz and period > 0):
            raise CrmlError(
                f"{path} has a signal of {width_hz:g} Hz at {center_hz:g} Hz with {period:g} samples a symbol, which "
                f"a band of {rate_hz:g} Hz cannot hold"
            )
    return labels


class _Frame(NamedTuple):
    signals: NDArray[np.float64] | None
    wideband: NDArray[np.float64] | None
    iq: NDArray[np.float64]


def _checked(stored: Mapping[str, Any], name: str, count: int, path: Path) -> NDArray[np.float64] | None:
    if name not in stored:
        return None
    frames = np.asarray(stored[name])
    frames = frames[None] if frames.ndim == 2 else frames
    if frames.dtype.kind not in "fiu" or frames.ndim != 3 or frames.shape[:2] != (count, 2):
        wanted = f"({count}, 2, samples), for the {count} signals that it should hold"
        raise CrmlError(f"{name} in {path} is {frames.dtype} of shape {frames.shape}; it should be real, {wanted}")
    if not np.isfinite(frames).all():
        raise CrmlError(f"{name} in {path} holds NaN or infinity")
    return frames.astype(np.float64, copy=False)


def _frame(path: Path, count: int) -> _Frame:
    import scipy.io

    try:
        stored = scipy.io.loadmat(path, variable_names=("wideband_data", "signal_data"))
    except NotImplementedError:
        raise CrmlError(f"{path} is a MAT file of version 7.3; save it again with -v7") from None
    except Exception as error:  # SciPy raises a dozen kinds on a damaged file.
        raise CrmlError(f"{path} is empty, truncated or not a MAT file ({error})") from None
    signals, wideband = _checked(stored, "signal_data", count, path), _checked(stored, "wideband_data", 1, path)
    if wideband is not None:
        if signals is not None and signals.shape[2] != wideband.shape[2]:
            raise CrmlError(f"wideband_data and signal_data in {path} differ in length")
        return _Frame(signals, wideband[0], wideband[0])
    if signals is None:
        raise CrmlError(f"{path} holds neither wideband_data nor signal_data")
    return _Frame(signals, None, signals.sum(axis=0))


def _snr_db(frame: _Frame, labels: _Labels, path: Path) -> float:
    if not (labels_db := [_decibels(text, path) for text in labels.snr]):
        return math.nan
    if frame.signals is None or min(labels_db) == math.inf:
        return labels_db[0]
    if frame.wideband is not None:  # It has one noise, so there are none to sum.
        labels_db = labels_db[:1]
    centers = [center_hz / labels.sample_rate[0] for center_hz in labels.center_frequency]
    return snr_db(noise_power(frame.signals, frame.wideband, centers), labels_db)


def _versions(source: Path) -> list[Path]:
    if (source / "anno").is_dir():
        return [source]
    named = [path for path in source.glob("*") if re.fullmatch(r"[vV]\d+", path.name) and path.is_dir()]
    if not named:
        raise CrmlError(f"{source} holds neither anno/ nor folders v1, v2, ...; name one of those, or their parent")
    return sorted(named, key=lambda path: int(path.name[1:]))


def _annotations(version: Path) -> list[Path]:
    paths = list(version.glob("anno/[!.]*.json"))
    if odd := next((path for path in paths if not re.fullmatch(r"\d{1,9}", path.stem)), None):
        raise CrmlError(f"{odd} is not named by its scene's number, as 000001.json is")
    if lone := {path.stem for path in version.glob("sequence_data/iq/[!.]*.mat")} - {path.stem for path in paths}:
        logging.getLogger("crml").warning(
            "%s: left out %d .mat files with no annotation, from %s.", version, len(lone), min(lone)
        )
    if not paths:
        raise CrmlError(f"{version / 'anno'} holds no .json files")
    return sorted(paths, key=lambda path: int(path.stem))


def find_scenes(source: Path, _: Any) -> Found:
    digest, scenes, rates_hz, n_samples = xxhash.xxh3_128(), [], dict[float, Path](), 0
    frames, empty = dict[str, tuple[Path, float]](), list[str]()
    for version in _versions(source):
        folder, version_name = version / "sequence_data/iq", version.resolve().name
        for path in _annotations(version):
            labels = _read_labels(path, content := path.read_bytes())
            mat = folder / re.split(r"[/\\]", labels.file_name[0] if labels.file_name else f"{path.stem}.mat")[-1]
            if not mat.is_file():
                raise CrmlError(f"{mat}, which {path.name} describes, is missing")
            if mat.stem != path.stem:
                raise CrmlError(f"{path} has the file_name {mat.name}, which is another scene's; mend one of them")
            name = f"{version_name}/{mat.name}"
            frame = _frame(mat, len(labels.snr))
            if (length := frame.iq.shape[1]) != (n_samples := n_samples or length):
                raise CrmlError(f"{mat} has {length:,} samples, and the first file has {n_samples:,}")
            if labels.snr and not frame.iq.any():
                empty.append(name)
                continue
            frames[name] = mat, _snr_db(frame, labels, path)
            digest.update(f"{name} {frames[name][1]:.3f}".encode() + content + mat.read_bytes())
            rates_hz |= dict.fromkeys(labels.sample_rate, path)
            boxes = (
                labels.center_frequency,
                labels.bandwidth,
                labels.modulation,
                labels.sample_rate,
                labels.sample_per_symbol,
            )
            signals = [
                Signal(at, width, 0, n_samples, label, rate / period)
                for at, width, label, rate, period in zip(*boxes, strict=True)
            ]
            scenes.append(
                Scene(int(path.stem), name, ", ".join(dict.fromkeys(map(str.strip, labels.channel))), 0, signals)
            )
    if empty and not scenes:
        raise CrmlError(f"every frame of {source} is all zeros; generate it again with the authors' mended generator")
    if empty:
        logging.getLogger("crml").warning(
            f"Left out {len(empty):,} frames that have boxes but are all zeros, from {empty[0]}."
        )
    if len(rates_hz) != 1:
        found = " and ".join(f"{rate_hz:g} Hz in {path}" for rate_hz, path in list(rates_hz.items())[:2]) or "none"
        raise CrmlError(f"a dataset has one sample rate, and {source} gives {found}")

    def read(scene: Scene) -> tuple[NDArray[np.float64], float]:
        path, own_snr_db = frames[scene.source]
        return _frame(path, len(scene.signals)).iq, own_snr_db

    return Found(scenes, next(iter(rates_hz)), n_samples, digest.hexdigest(), read, _NOTES)
