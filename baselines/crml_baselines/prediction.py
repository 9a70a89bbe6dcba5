"""`crml predict`."""

import logging
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from crml.dsp.boxes import Boxes
from crml.errors import CrmlError
from crml.storage.folder import dataset_files
from crml_baselines.catalog import find_model
from crml_baselines.devices import choose_device, in_batches
from crml_baselines.given_boxes import given_boxes
from crml_baselines.model import Columns, Model
from crml_baselines.row_files import check_target, write_rows
from crml_baselines.scene_model import SceneModel
from crml_baselines.shipped import mismatch, named_weights, suitable_weights
from crml_baselines.sources import PredictionInputs, array_inputs, folder_inputs, track_inputs
from crml_baselines.weight_files import load_model, read_provenance

_BATCH_SAMPLES = 2**18
_MIN_THREAD_ENTRIES = 16  # Fewer entries are not worth another thread.


def answer(
    model: Model, source: PredictionInputs, boxes: Callable[[int, int], Boxes] | None = None, *, progress: bool = False
) -> Columns:
    """Return the rows of a predictions file."""
    names = source.recipe["classes"] if source.classes_are_known else model.classes
    allowed = np.isin(model.classes, names)
    is_nameless = not allowed.any()
    if is_nameless and not isinstance(model, SceneModel):
        raise CrmlError(f"the weights know {', '.join(model.classes)}, and {source.name} has none of these classes")
    if is_nameless:
        logging.getLogger("crml").warning("These weights know none of the data's classes, so they only detect.")
        allowed[0] = True
    elif unknown := [name for name in names if name not in model.classes]:
        logging.getLogger("crml").warning("These weights never answer %s.", ", ".join(unknown))

    def answer_batch(start: int, stop: int) -> Columns:
        inputs = source.inputs(start, stop)
        if not (finite := np.isfinite(inputs).all(axis=(1, 2))).all():
            raise CrmlError(f"entry {start + np.argmin(finite)} of {source.name} holds NaN or infinity")
        rows = model.predict(inputs, allowed, **({} if boxes is None else {"given": boxes(start, stop)}))
        return rows | {"id": rows["id"] + start + source.first_id}

    thread_share = max(-(-source.count // torch.get_num_threads()), _MIN_THREAD_ENTRIES)
    step = max(1, min(_BATCH_SAMPLES // source.recipe["n_samples"], thread_share))
    spans = [(start, min(start + step, source.count)) for start in range(0, source.count, step)]
    parts = in_batches(answer_batch, spans, model.device, progress=progress)
    rows = {
        name: np.concatenate([part[name] for part in parts])
        for name in parts[0]
        if not (is_nameless and name == "modulation")
    }
    rows |= {name: values * source.sample_rate_hz for name, values in rows.items() if name.endswith("_hz")}
    return rows | ({} if source.data_id is None else {"data_id": np.full(len(rows["id"]), source.data_id)})


def predict(
    model: str,
    inputs: Any = None,
    *,
    sample_rate_hz: float | None = None,
    track: str | None = None,
    data: str | os.PathLike[str] | None = None,
    split: str | None = None,
    out: str | os.PathLike[str] | None = None,
    weights: str | os.PathLike[str] | None = None,
    boxes: Any = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Columns:
    """Return a baseline's predictions as a dict of columns, which `score` takes, and write them to `out` if given.

    It answers a track, a split (by default `test`) of the folder `data`, or the array `inputs`: images, or samples at
    `sample_rate_hz`, whose ids are then their positions. `boxes` is "truth", or predictions in any form that `score`
    reads; the classifier then gets those boxes instead of the detector's.
    """
    model_type, place = find_model(model), choose_device(device)
    if sum(given is not None for given in (inputs, track, data)) != 1 or (split is not None and data is None):
        raise CrmlError("say what to predict: either --track NAME, or --data DIR with --split if it is not test")
    if sample_rate_hz is not None and inputs is None:
        raise CrmlError("sample_rate_hz goes with arrays; a track or a folder knows its own")
    if boxes is not None and not issubclass(model_type, SceneModel):
        raise CrmlError(f"{model_type.name} classifies whole entries, and takes no --boxes")
    path = None if weights is None else named_weights(model_type.name, weights)
    trained_on = None if path is None else read_provenance(path).settings.read_recipe()
    if track is not None:
        source = track_inputs(model_type, track)
    elif data is not None:
        source = folder_inputs(model_type, data, split or "test")
    else:
        source = array_inputs(model_type, inputs, trained_on, sample_rate_hz)
    model_type = find_model(model_type.variant_for(source.recipe if trained_on is None else trained_on))
    model_type.check_recipe(source.recipe)
    path = path or suitable_weights(model_type, source.recipe)
    loaded, provenance = load_model(model_type.name, path)
    if cause := mismatch(model_type, provenance.settings.read_recipe(), source.recipe):
        raise CrmlError(f"{path} does not suit {source.name}: it was trained with {cause}")
    given = None if boxes is None else given_boxes(boxes, source)
    if out is not None:
        out = check_target(out, inputs=[path, boxes, *dataset_files(data)], overwrite=overwrite)
    logging.getLogger("crml").info("Using the weights %s, trained on %s.", weights or path.stem, provenance)
    rows = answer(loaded.to(place), source, given, progress=inputs is None if progress is None else progress)
    if out is not None:
        write_rows(out, rows)
    return rows
