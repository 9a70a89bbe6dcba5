"""Making a dataset of other people's data. It has no recipe: its columns say all that is known."""

import contextlib
import dataclasses
import functools
import hashlib
import logging
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.dataset.columns import ID_COLUMNS, Column
from crml.dataset.entries import Entries
from crml.errors import CrmlError, match_name
from crml.exchange import from_mat, from_sigmf
from crml.exchange.scenes import Found, Scene, Signal, class_names
from crml.kinds.selection import find_preset
from crml.kinds.source import BATCH_BYTES
from crml.recordings.unpacking import Scratch
from crml.scenes.columns import every_scene_column, scene_columns
from crml.scenes.scoring.families import class_families
from crml.scenes.setup import Setup
from crml.storage.card import column_table, split_table
from crml.storage.folder import current_manifest
from crml.storage.manifest import FORMAT_VERSION, FORMATS, Manifest
from crml.storage.plan import plan_split
from crml.storage.splits import parse_splits, split_sizes
from crml.storage.writer import Content, Written, write_folder
from crml.system.outputs import check_folder
from crml.system.workers import check_jobs
from crml.waveforms.catalog import family_by_name
from crml.waveforms.waveform import FAMILIES

_READERS = {"crml23-mat": from_mat.find_scenes, "sigmf": from_sigmf.find_scenes}
_MAX_CLASSES = 500
_OWN_COLUMNS = (
    Column("annotation", "string", "The source's own name for the class.", per_signal=True),
    Column("scene", "int64", "Entries with one number share their signals or their recording, and lie in one split."),
    Column("source", "string", "The file that the entry came from."),
    Column("condition", "string", "The channel, as the source names it."),
    Column("first_sample", "int64", "Where the entry starts in that file."),
)
_MEANINGS = {
    "data_id": "A fingerprint of the imported files and the split.",
    "iq": "The samples: I, then Q.",
    "bandwidth_hz": "The width of the box, in Hz, as the source has it.",
}
_CARD = """\
# Imported from {manifest.imported_from}

Radio scenes with boxes, which crml imported and did not generate. The labels are the source's, and what the source does
not give is NaN. Open them with `datasets.load_dataset(FOLDER)` or `crml.load(FOLDER)`.

{splits}

{notes}
{columns}

"""


def _by_split(scenes: list[Scene], shares: Mapping[str, float]) -> dict[str, list[Scene]]:
    """Scene n goes where the n-th entry of a generated dataset would, so every import agrees on it."""

    @functools.cache
    def split_of(number: int) -> str:
        before, after = (split_sizes(max(number, 1) - step, shares) for step in (1, 0))
        return next(name for name in after if after[name] > before.get(name, 0))

    parts: dict[str, list[Scene]] = {name: [] for name in shares if shares[name]}
    for scene in scenes:
        parts[split_of(scene.scene) if len(parts) > 1 else split_of(1)].append(scene)
    for name in (name for name, own in parts.items() if not own):
        logging.getLogger("crml").warning("No entry is left for %r: splits take whole scenes or recordings.", name)
    return {name: own for name, own in parts.items() if own}


def _entries(
    found: Found,
    scenes: Sequence[Scene],
    columns: Sequence[Column],
    names: Mapping[str, str],
    families: Mapping[str, str],
    ids: NDArray,
    data_id: str,
) -> Entries:
    frames, snrs_db = zip(*map(found.read, scenes), strict=True)
    signals = [signal for scene in scenes for signal in sorted(scene.signals, key=lambda signal: signal[:4])]
    values = {name: np.array([getattr(signal, name) for signal in signals]) for name in Signal._fields}
    values["annotation"] = values["annotation"].astype(str)
    values["payload"] = np.array([signal.payload or "" for signal in signals], str)
    values |= {name: np.array([scene[k] for scene in scenes]) for k, name in enumerate(Scene._fields[:-1])}
    classes, labels = {c.name: c.classes or () for c in columns}, [names[signal.annotation] for signal in signals]
    values["modulation"] = np.array([classes["modulation"].index(label) for label in labels])
    values["family"] = np.array([FAMILIES.index(family) for family in class_families(labels, families)])
    values["waveform"] = np.array([classes["waveform"].index(s.waveform) if s.waveform else -1 for s in signals])
    values |= {"id": ids, "data_id": np.full(len(ids), data_id)}
    values["sample_rate_hz"] = np.full(len(ids), found.sample_rate_hz)
    values |= {"iq": np.stack(frames, dtype=np.float32), "snr_db": np.array(snrs_db)}
    return Entries.typed(columns, values, np.cumsum([0, *(len(scene.signals) for scene in scenes)]))


def _exported_columns(signals: Sequence[Signal]) -> list[Column]:
    """Return the columns that only crml's own exports can fill, if these signals do."""
    waveforms = tuple(sorted({signal.waveform for signal in signals} - {""}))
    is_filled = {"family": any(signal.family for signal in signals), "waveform": bool(waveforms)}
    is_filled["emitter_id"] = is_filled["visible_fraction"] = any(signal.emitter_id >= 0 for signal in signals)
    is_filled["payload"] = any(signal.payload is not None for signal in signals)
    if not any(is_filled.values()):
        return []
    columns = (column for column in every_scene_column() if is_filled.get(column.name))
    return [dataclasses.replace(c, classes=waveforms) if c.name == "waveform" else c for c in columns]


def _write(
    found: Found, origin: str, shares: Mapping[str, float], folder: Path, format: str, **options: Any
) -> Written:
    signals = [signal for scene in found.scenes for signal in scene.signals]
    if len(labels := {signal.annotation for signal in signals}) > _MAX_CLASSES:
        raise CrmlError(f"the source has {len(labels):,} different labels; a dataset has up to {_MAX_CLASSES} classes")
    classes, names = class_names(labels)
    if renamed := [f"{label!r} is {name}" for label, name in names.items() if label.casefold() != name.casefold()]:
        logging.getLogger("crml").warning("As a class, the label %.400s.", ", ".join(renamed))
    keys = {"sample_rate_hz": found.sample_rate_hz, "n_samples": found.n_samples, "classes": list(classes)}
    form = Setup(find_preset("crml23").recipe.with_keys(keys, " in the source"))
    has_bursts = any(s.stop_sample - s.start_sample < found.n_samples for s in signals)
    is_wide = has_bursts or form.has_families or found.n_samples == from_sigmf.USUAL_SAMPLES
    wanted = {"iq", "sample_rate_hz", "snr_db", "modulation", "family", *Signal._fields}
    known = {c.name: c for c in (*scene_columns(form), *_exported_columns(signals)) if c.name in wanted}
    columns = [
        dataclasses.replace(column, meaning=_MEANINGS.get(column.name, column.meaning))
        for column in (*ID_COLUMNS, *known.values(), *_OWN_COLUMNS)
    ]
    families = {names[signal.annotation]: signal.family for signal in signals if signal.family}
    families = {name: family for name, family in families.items() if family != family_by_name(name)}
    signals_each = len(signals) / len(found.scenes)
    entry_bytes = math.ceil(sum(column.stored_bytes(signals_each) for column in columns))
    parts = _by_split(found.scenes, shares)
    data_ids = {
        name: hashlib.sha256(f"{found.digest} {name} {sorted({scene.scene for scene in own})}".encode()).hexdigest()[
            :12
        ]
        for name, own in parts.items()
    }
    plan = Manifest(
        tool="crml",
        format_version=FORMAT_VERSION,
        kind="scenes",
        generator_version=0,
        preset="wide" if is_wide else "crml23",
        recipe=None,
        seed=str(int(found.digest, 16)),
        seed_is_random=False,
        format="parquet" if format == "parquet" else "arrow",
        finished=False,
        splits={name: plan_split(name, data_ids[name], len(own), entry_bytes, format) for name, own in parts.items()},
        dataset_keys=keys,
        imported_from=origin,
        families=families,
    )

    def batches(split: str, start: int, stop: int) -> Iterator[Entries]:
        for first in range(start, stop, rows := max(1, BATCH_BYTES // entry_bytes)):
            ids = np.arange(first, min(first + rows, stop))
            yield _entries(
                found, parts[split][first : first + len(ids)], columns, names, families, ids, data_ids[split]
            )

    def card_body(manifest: Manifest, columns: Sequence[Column]) -> str:
        return _CARD.format(
            manifest=manifest, splits=split_table(manifest), notes=found.notes, columns=column_table(columns)
        )

    return write_folder(folder, current_manifest(folder), plan, Content(columns, batches, card_body), **options)


def import_(
    source: str | os.PathLike[str],
    *,
    from_: str,
    out: str | os.PathLike[str],
    splits: Mapping[str, float] | str | None = None,
    samples: int | None = None,
    sample_rate_hz: float | None = None,
    sample_type: str | None = None,
    center_frequency_hz: float | None = None,
    channel: int | None = None,
    flatten: bool = False,
    format: str = "arrow",
    overwrite: bool = False,
    progress: bool = True,
) -> Written:
    """Make a dataset `from_` "crml23-mat" or "sigmf". It is all the split `test`, unless `splits` says otherwise.

    SigMF recordings are cut into entries of `samples`. With `flatten`, these are what `detect` shows its model.

    >>> import crml, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     made = crml.generate(entries=10, splits="test", out=f"{folder}/data", progress=False)
    ...     recordings = crml.export(made, to="sigmf", out=f"{folder}/sigmf", progress=False)
    ...     imported = crml.import_(recordings, from_="sigmf", samples=1200, out=f"{folder}/again", progress=False)
    ...     print(crml.load(imported)["iq"].shape)
    (10, 2, 1200)
    """
    origin, format = match_name(from_, _READERS, "import format"), match_name(format, FORMATS, "format")
    shares = parse_splits(splits or "test") if splits is None or isinstance(splits, str) else splits
    path, folder = Path(source).expanduser(), check_folder(out, inputs=[source])
    split_sizes(1, shares), current_manifest(folder)  # Their refusals come before the reading.
    if not path.exists():
        raise CrmlError(f"{path} is not there; name the source's folder or file")
    options = from_sigmf.Options(Scratch(), samples, sample_rate_hz, channel, flatten, sample_type, center_frequency_hz)
    if origin != "sigmf" and options != from_sigmf.Options(options.scratch):
        raise CrmlError(
            "--samples, --sample-rate, --sample-type, --center-frequency, --channel and --flatten are for --from sigmf"
        )
    with contextlib.closing(options.scratch):
        found = _READERS[origin](path, options)
        return _write(
            found, origin, shares, folder, format, overwrite=overwrite, jobs=check_jobs(None), progress=progress
        )
