"""Spectrogram images with boxes, as COCO and YOLO lay them out. Time runs to the right, and frequency up."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import msgspec
import numpy as np
import yaml
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.dsp.boxes import true_boxes
from crml.dsp.samples import as_complex
from crml.dsp.spectrum import spectrogram
from crml.errors import CrmlError, whole_number
from crml.exchange.target import Job, Writer
from crml.scenes.scoring.families import class_families
from crml.storage.png import encode_pngs
from crml.system.outputs import whole_file, write_whole

# Ultralytics trains on a box only if its sides are over 2 pixels and their ratio is under 100.
_MIN_SIDE_PIXELS = 2.1
_MAX_ASPECT_RATIO = 99
_STEPS = 2**16  # Edges lie on this many steps of the image. Their sums and halves are exact, even as float32.
_RANGE_DB = 30, 70  # From black to white, at least and at most.
_EXACT = ("center_hz", "bandwidth_hz", "start_sample", "stop_sample")
_OF_EMITTERS = ("emitter_id", "visible_fraction", "payload")


def _size(job: Job) -> int:
    columns = {column.name: column for column in job.columns}
    if "bandwidth_hz" not in columns:
        raise CrmlError(f"{job.folder} has no boxes to draw on images; export it --to npz or --to sigmf")
    usual = int(np.clip(2 ** round(np.log2(2 * columns["iq"].shape[1] ** 0.5)), 128, 512))
    return whole_number(usual if job.image_size is None else job.image_size, "the image size", 32, 2048)


def _images(iq: NDArray[np.float32], size: int) -> NDArray[np.uint8]:
    """Black is 6 dB under an image's lower quartile, and white is its largest value."""
    level_db = 10 * np.log10(spectrogram(as_complex(iq), size, size)[:, ::-1] + 1e-30)
    top, low = level_db.max(axis=(1, 2)), np.quantile(level_db[:, ::2, ::7], 0.25, axis=(1, 2)).astype(np.float32)
    bottom = np.maximum(low - 6, top - _RANGE_DB[1])
    level_db -= bottom[:, None, None]
    level_db *= (255 / np.maximum(top - bottom, _RANGE_DB[0]))[:, None, None]
    return level_db.clip(0, 255, out=level_db).astype(np.uint8)


def _boxes(entries: Entries, size: int) -> NDArray[np.float64]:
    """Return each box's left, top, width and height, as shares of the image. A thin box is widened."""
    extent = true_boxes(entries).extent
    middles = np.column_stack([extent.start + extent.duration / 2, 0.5 - extent.center])
    sizes = np.column_stack([extent.duration, extent.width])
    low, high = (np.clip(middles + side * sizes / 2, 0, 1) for side in (-1, 1))
    min_side = np.maximum((high - low).max(axis=1, keepdims=True) / _MAX_ASPECT_RATIO, _MIN_SIDE_PIXELS / size)
    sizes = np.maximum(high - low, min_side)
    low = np.clip((low + high - sizes) / 2, 0, 1 - sizes)  # At the border, a box grows inwards.
    low, high = np.floor(low * _STEPS) / _STEPS, np.minimum(np.ceil((low + sizes) * _STEPS) / _STEPS, 1)
    return np.hstack([low, high - low])


def _write_images(job: Job, split: str, entries: Entries) -> None:
    size = _size(job)
    for first in range(0, len(entries), step := max(1, 2**19 // size**2)):
        files = encode_pngs(_images(entries["iq"][first : first + step], size))
        for entry_id, content in zip(entries["id"][first : first + step].tolist(), files, strict=True):
            (job.out / f"images/{split}/{entry_id:09}.png").write_bytes(content.data)


def _classes(job: Job) -> tuple[str, ...]:
    return next(column.classes or () for column in job.columns if column.name == "modulation")


def _coco_files(splits: Mapping[str, int]) -> Iterator[str]:
    for split, count in splits.items():
        yield f"annotations/instances_{split}.json"
        yield from (f"images/{split}/{k:09}.png" for k in range(count))


def _coco_batch(job: Job, split: str, entries: Entries) -> list[dict[str, Any]]:
    _write_images(job, split, entries)
    boxes = (_boxes(entries, _size(job)) * _size(job)).tolist()
    names = [*_EXACT, *(name for name in _OF_EMITTERS if name in entries)]
    labels = (entries["id"][entries.signal_rows], *(entries.signals[name] for name in ("modulation", *names)))
    return [
        {"image_id": entry_id, "category_id": label + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
        | dict(zip(names, exact, strict=True))
        for box, entry_id, label, *exact in zip(boxes, *(values.tolist() for values in labels), strict=True)
    ]


def _write_items(file: BinaryIO, items: Iterable[dict[str, Any]]) -> None:
    """Write the inside of a JSON array."""
    separator = b"\n"
    for item in items:
        file.write(separator + msgspec.json.encode(item))
        separator = b",\n"


def _write_coco(job: Job) -> None:
    """The JSON is written as it is made, so that its size does not matter."""
    size, encode = _size(job), msgspec.json.encode
    named = zip(_classes(job), class_families(_classes(job), job.manifest.families), strict=True)
    categories = [{"id": k, "name": name, "supercategory": family} for k, (name, family) in enumerate(named, 1)]
    for split, count in job.splits.items():
        (job.out / "images" / split).mkdir(parents=True, exist_ok=True)
        info = {"description": f"crml spectrograms, data_id {job.manifest.splits[split].data_id}"}
        with whole_file(job.out / f"annotations/instances_{split}.json") as partial, partial.open("wb") as file:
            file.write(encode({"info": info, "licenses": [], "categories": categories})[:-1] + b',\n"images":[')
            images = ({"id": k, "file_name": f"{k:09}.png", "width": size, "height": size} for k in range(count))
            _write_items(file, images)
            file.write(b'],\n"annotations":[')
            batches = job.each_batch(split, functools.partial(_coco_batch, job, split))
            _write_items(file, ({"id": k, **box} for k, box in enumerate(itertools.chain.from_iterable(batches), 1)))
            file.write(b"]}\n")


def _yolo_files(splits: Mapping[str, int]) -> Iterator[str]:
    yield "data.yaml"
    for split, count in splits.items():
        yield from (name for k in range(count) for name in (f"images/{split}/{k:09}.png", f"labels/{split}/{k:09}.txt"))


def _yolo_batch(job: Job, split: str, entries: Entries) -> None:
    _write_images(job, split, entries)
    boxes = zip(entries.signals["modulation"].tolist(), _boxes(entries, _size(job)).tolist(), strict=True)
    lines = [f"{label} {x + w / 2} {y + h / 2} {w} {h}\n" for label, (x, y, w, h) in boxes]
    for entry_id, first, stop in zip(entries["id"].tolist(), entries.offsets, entries.offsets[1:], strict=False):
        (job.out / f"labels/{split}/{entry_id:09}.txt").write_bytes("".join(lines[first:stop]).encode())


def _write_yolo(job: Job) -> None:
    for split in job.splits:
        for kind in ("images", "labels"):
            (job.out / kind / split).mkdir(parents=True, exist_ok=True)
        list(job.each_batch(split, functools.partial(_yolo_batch, job, split)))
    # Loaders want both keys. A missing split is left empty, and never filled with another's images.
    paths = {"train": None, "val": None} | {"val" if s == "validation" else s: f"images/{s}" for s in job.splits}
    described = {**paths, "nc": len(_classes(job)), "names": dict(enumerate(_classes(job)))}
    write_whole(job.out / "data.yaml", yaml.safe_dump(described, sort_keys=False).encode())


COCO = Writer(_coco_files, lambda job: _size(job) ** 2 + 8192, _write_coco)
YOLO = Writer(_yolo_files, lambda job: _size(job) ** 2 + 12288, _write_yolo)
