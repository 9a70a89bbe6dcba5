"""A SigMF recording for each entry: `<split>/<id>.sigmf-meta` and `.sigmf-data`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.exchange.target import Job, Writer
from crml.recordings.sigmf_reading import DATA, META
from crml.recordings.sigmf_writing import annotation, encode_metadata, generator, own_fields

_BOX = ("modulation", "label", "center_hz", "bandwidth_hz", "start_sample", "stop_sample")


def _files(splits: Mapping[str, int]) -> Iterator[str]:
    return (
        f"{split}/{k:09}{suffix}" for split, count in splits.items() for k in range(count) for suffix in (DATA, META)
    )


def _entry_bytes(job: Job) -> int:
    if not (iq := next((column for column in job.columns if column.name == "iq"), None)):
        raise CrmlError(f"{job.folder} holds no samples for SigMF; generate it with keep_iq = true")
    return int(iq.stored_bytes()) + 8192


def _plain(entries: Entries) -> dict[str, list[Any]]:
    """Return each label as a list of Python values, with classes by name."""
    labels = entries.labels().arrays
    named = {name: np.array([*classes, ""])[labels[name]] for name, classes in entries.classes.items()}
    return {name: values.tolist() for name, values in (labels | named).items()}


def _annotations(labels: Mapping[str, list[Any]], entries: Entries, row: int) -> Iterator[dict[str, Any]]:
    """A scene has a box for each signal. A radar entry has its pulse's times."""
    if not entries.signals and labels["label"][row]:
        yield annotation(labels["start_sample"][row], labels["stop_sample"][row], None, labels["label"][row], {})
    for k in range(*entries.offsets[row : row + 2].tolist()):
        center_hz, half_hz = labels["center_hz"][k], labels["bandwidth_hz"][k] / 2
        others = {name: labels[name][k] for name in entries.signals if name not in _BOX}
        times = labels["start_sample"][k], labels["stop_sample"][k]
        yield annotation(*times, (center_hz - half_hz, center_hz + half_hz), labels["modulation"][k], others)


def _write(job: Job) -> None:
    for split in job.splits:
        (folder := job.out / split).mkdir(exist_ok=True)

        def write_batch(entries: Entries, folder: Any = folder) -> None:
            labels, interleaved = _plain(entries), np.ascontiguousarray(entries["iq"].transpose(0, 2, 1), "<f4")
            of_entry = [name for name in labels if name not in (*entries.signals, *_BOX, "sample_rate_hz")]
            for row, entry_id in enumerate(labels["id"]):
                top = {"core:datatype": "cf32_le", "core:sample_rate": labels["sample_rate_hz"][row]}
                top |= {"core:recorder": generator(), **own_fields({name: labels[name][row] for name in of_entry})}
                (folder / f"{entry_id:09}{DATA}").write_bytes(interleaved[row].data)
                (folder / f"{entry_id:09}{META}").write_bytes(
                    encode_metadata(top, [], _annotations(labels, entries, row))
                )

        list(job.each_batch(split, write_batch))


SIGMF = Writer(_files, _entry_bytes, _write)
