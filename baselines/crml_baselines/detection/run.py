"""`crml detect`."""

import dataclasses
import itertools
import logging
import numbers
import os
from pathlib import Path
from typing import Any

from crml.errors import CrmlError
from crml.recordings.opening import open_recording
from crml.recordings.recording import Recording
from crml.recordings.sigmf_reading import is_sigmf
from crml.scenes.scoring.families import class_families
from crml.system.pictures import check_picture
from crml_baselines.detection.annotations import check_annotations
from crml_baselines.detection.block import Block
from crml_baselines.detection.finds import Find, joined
from crml_baselines.detection.measuring import measure
from crml_baselines.detection.report import Signals, signal_row
from crml_baselines.detection.scanning import Scanner
from crml_baselines.devices import choose_device, in_batches
from crml_baselines.scene_model import SceneModel
from crml_baselines.shipped import named_weights
from crml_baselines.weight_files import load_model, read_provenance

WEIGHTS = "sync-wide-field"
BLOCK_SAMPLES = 2**22
LEAST_SAMPLES = 512
_MOST_THREADS = 8  # Each holds a block.


def _scanner(weights: str | os.PathLike[str], device: str | None, recording: Recording) -> Scanner:
    path = named_weights("", weights)
    model, provenance = load_model(read_provenance(path).settings.model, path)
    if not isinstance(model, SceneModel):
        raise CrmlError(f"{weights} holds weights of {model.name}, which finds no boxes; give those of a scene model")
    recipe = provenance.settings.read_recipe()
    # Weights that were tuned on such recordings know their signals at the recording's own scale.
    is_tuned = provenance.settings.is_imported and recipe["sample_rate_hz"] == recording.sample_rate_hz
    logging.getLogger("crml").info("Using the weights %s, trained on %s.", weights, provenance.settings.data_name)
    families = class_families(model.classes, provenance.families)
    changes_scale = model.name == "sync-wide" and not is_tuned
    return Scanner(model.to(choose_device(device)), families, model.window_samples(recipe), changes_scale)


def _blocks(recording: Recording, window: int) -> list[tuple[int, int]]:
    """Cut each stretch of one tuning into like blocks of whole windows."""
    spans: list[tuple[int, int]] = []
    for start, stop, _ in recording.stretches():
        count, windows = -(-(stop - start) // BLOCK_SAMPLES), (stop - start) // window
        count += count % 2 * (stop - start > BLOCK_SAMPLES // 2)  # So that two cores finish together.
        cuts = [start + windows * k // count * window for k in range(count)]
        spans += itertools.pairwise([*cuts, stop] if stop - start >= LEAST_SAMPLES else [])
    if not spans:
        raise CrmlError(f"{recording.name} is too short: detection needs {LEAST_SAMPLES} samples at one tuning")
    return spans


def _across_blocks(recording: Recording, spans: list[tuple[int, int]], finds: list[Find]) -> list[Find]:
    seams = sorted({start for start, _ in spans} - {start for start, _, _ in recording.stretches()})

    def continues(earlier: Find, later: Find) -> bool:
        seam = (earlier.stop + later.start) / 2
        reach = min(0.06 * min(earlier.window, later.window) + 8 / earlier.seen_width, BLOCK_SAMPLES / 8)
        near = seams[max(int(seam // BLOCK_SAMPLES) - 1, 0) :]
        return earlier.likeness(later) > (0.2 if earlier.shares @ later.shares > 0.5 else 0.6) and any(
            earlier.start < at < later.stop and at - earlier.stop <= reach and 0 <= later.start - at <= reach
            for at in itertools.takewhile(lambda at: at <= later.start, near)
        )

    return joined(finds, continues, BLOCK_SAMPLES / 4) if seams else finds


def detect(
    recording: Any,
    *,
    sample_rate_hz: float | None = None,
    sample_type: str | None = None,
    center_frequency_hz: float | None = None,
    channel: int | None = None,
    weights: str | os.PathLike[str] | None = None,
    min_score: float = 0.5,
    png: str | os.PathLike[str] | None = None,
    sigmf: str | os.PathLike[str] | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Signals:
    """Return the signals in a recording: a file, or an array of complex or real samples.

    Each is a dict of `start_s`, `stop_s`, `center_hz`, `frequency_hz`, `bandwidth_hz`, `modulation`, `family`,
    `symbol_rate_hz` (None where there is none to measure), `inband_snr_db` and `score`. Centres are from the middle of
    the band or, in a real recording, from 0 Hz. `frequency_hz` is the absolute centre, or None if the tuning is
    unknown. `png` saves a spectrogram with the boxes, and `sigmf` writes them as annotations.
    """
    if not isinstance(min_score, numbers.Real) or not 0 <= float(min_score) <= 1:
        raise CrmlError(f"the least score must be from 0 to 1, not {min_score!r}")
    with open_recording(
        recording,
        sample_rate_hz=sample_rate_hz,
        sample_type=sample_type,
        center_frequency_hz=center_frequency_hz,
        channel=channel,
    ) as opened:
        inputs, annotations, picture = [*opened.files, named_weights("", weights or WEIGHTS)], None, None
        recorded = opened
        if sigmf is not None:
            annotations = check_annotations(Path(sigmf).expanduser(), opened, inputs, overwrite=overwrite)
            if center_frequency_hz is None:
                opened = annotations.with_its_tuning(opened)
        if png is not None:
            from crml_baselines.detection.picture import Picture  # matplotlib takes half a second to import.

            picture = Picture(opened, check_picture(png, "detect", inputs=inputs, overwrite=overwrite))
            if is_sigmf(Path(png)):
                raise CrmlError(f"{png} names a SigMF file, not a picture; end it in .png")
        scanner = _scanner(weights or WEIGHTS, device, opened)
        classes, families = scanner.model.classes, scanner.families

        def find_in(start: int, stop: int) -> list[Find]:
            samples = opened.read(start, stop)
            if picture:
                picture.add(start, samples)
            block = Block(samples)
            finds = measure(block, [find for find in scanner(block) if find.score >= min_score**2], families)
            return [dataclasses.replace(find, start=start + find.start, stop=start + find.stop) for find in finds]

        spans = _blocks(opened, scanner.n_samples)
        parts = in_batches(
            find_in, spans, scanner.model.device, progress=progress, unit="samples", max_threads=_MOST_THREADS
        )
        finds = _across_blocks(opened, spans, [find for part in parts for find in part])
        rows = (signal_row(find, opened, classes, families) for find in finds)
        signals = Signals(row for row in rows if row["score"] >= min_score)
        signals.sort(key=lambda row: (row["start_s"], row["center_hz"]))
        if annotations:
            is_users_frequency = center_frequency_hz is not None or opened is not recorded
            annotations.write(opened, signals, is_users_frequency=is_users_frequency)
        if picture:
            picture.save(signals)
    return signals
