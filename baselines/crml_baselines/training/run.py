"""`crml train`."""

import hashlib
import logging
import math
import numbers
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from crml.errors import CrmlError
from crml.kinds.selection import RecipeFile
from crml.kinds.source import check_seed
from crml.storage.folder import sole_writer
from crml.storage.manifest import json_recipe
from crml.system.outputs import check_folder
from crml_baselines.catalog import find_model
from crml_baselines.devices import choose_device, describe
from crml_baselines.model import Fit, Model
from crml_baselines.provenance import Data, Progress, Provenance, Settings
from crml_baselines.shipped import named_weights
from crml_baselines.training import folder as run_folder
from crml_baselines.training.feed import Feed, folder_feed, fresh_feed, recipe_files
from crml_baselines.training.stages import run_stages
from crml_baselines.weight_files import WEIGHTS, load_model

_ADAPTING_ENTRIES, _ADAPTING_SAMPLES = 256, 2**22  # At most.


@dataclass(frozen=True)
class Trained:
    weights: Path | None  # None while the run is paused.
    provenance: Provenance
    was_finished: bool = False  # Whether this call found nothing to do.


def _positive(value: Any, what: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) <= 1e6:
        raise CrmlError(f"{what} must be a number above 0 and at most 1,000,000, not {value!r}")
    return float(value)


def _start_from(model: Model, path: Path) -> None:
    """Copy other weights. Classes are matched by name, and a new one keeps its random start."""
    if any(isinstance(stage, Fit) for stage in model.stages()):
        raise CrmlError(f"{model.name} is always fitted afresh; leave out --init")
    other, tensors = load_model(model.name, path)[0], model.state_dict()
    shared = [name for name in model.classes if name in other.classes]
    ours, theirs = ([classes.index(name) for name in shared] for classes in (model.classes, other.classes))
    for name, value in other.state_dict().items():
        if name in model.class_tensors:
            tensors[name][ours] = value[theirs]
        else:
            tensors[name] = value
    model.restore(tensors)


def train_on(
    model_type: type[Model],
    feed: Feed,
    folder: Path,
    *,
    seed: int = 0,
    epochs: float | None = None,
    minutes: float | None = None,
    pause: float | None = None,
    init: Path | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Trained:
    """Do `train`'s work, given its entries."""
    pause_at, place = time.perf_counter() + 60 * (pause or math.inf), choose_device(device)
    first, *others = (Data(preset=p.preset.name, recipe=json_recipe(p.recipe), data_id=p.data_id) for p in feed.parts)
    settings = Settings(
        model=model_type.name,
        preset=first.preset,
        recipe=first.recipe,
        data_id=first.data_id,
        mixed_with=others,
        stored_entries=None if feed.stored is None else len(feed.stored),
        seed=str(seed),
        epochs=epochs,
        is_imported=feed.parts[0].seed is None,
        init_sha256=None if init is None else hashlib.sha256(init.read_bytes()).hexdigest(),
    )
    provenance = Provenance(settings=settings, minutes=minutes, classes=list(feed.recipe["classes"]))
    provenance.families = {name: family for part in feed.parts for name, family in part.families.items()}
    run_folder.check_is_free(folder, overwrite=overwrite)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed % 2**64)
        model = model_type(provenance.classes)
        if init is not None:
            _start_from(model, init)
        count = min(_ADAPTING_ENTRIES, math.ceil(_ADAPTING_SAMPLES / feed.recipe["n_samples"]))
        model.adapt(feed.block(0, count), feed.recipe)
        with sole_writer(folder):
            old, state = run_folder.earlier_run(folder, provenance, overwrite=overwrite), {}
            if old is None:
                provenance.stages = [
                    Progress(name=s.name, full_entries=s.epochs * s.epoch_entries) for s in model.stages()
                ]
            elif not (folder / run_folder.CHECKPOINT).exists():
                return Trained(folder / WEIGHTS, old, was_finished=True)
            else:
                logging.getLogger("crml").info("Resuming the run in %s after %s.", folder, old.time_text)
                provenance.stages, provenance.devices = old.stages, old.devices
                state = run_folder.restore_checkpoint(folder, model)
            provenance.devices = list(dict.fromkeys([*provenance.devices, describe(model.to(place).device)]))

            def save(state: Mapping[str, torch.Tensor]) -> None:
                run_folder.save_checkpoint(folder, model, state, provenance)

            if not run_stages(model, feed, provenance, state, save, pause_at=pause_at, shown=progress):
                return Trained(None, provenance)
            provenance.size = model.size
            run_folder.finish(folder, model, provenance)
    return Trained(folder / WEIGHTS, provenance)


def train(
    model: str,
    *,
    out: str | os.PathLike[str],
    data: str | os.PathLike[str] | None = None,
    preset: str | None = None,
    recipe: RecipeFile | Sequence[RecipeFile] | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int = 0,
    epochs: float | None = None,
    minutes: float | None = None,
    pause: float | None = None,
    init: str | os.PathLike[str] | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Trained:
    """Train a baseline on the split `train` of the folder `data`, or on fresh entries of a preset or recipe.

    Several recipes are mixed in equal shares. Given none of these, the model chooses its own.

    It runs for the model's full budget, for `epochs`, or for `minutes` if that is sooner, and writes the weights that
    did best on the validation split, with their card, to `out`. After `pause` minutes it saves a checkpoint and
    returns. The same call again resumes an unfinished run.
    """
    model_type, seed = find_model(model), check_seed(seed)
    if data is None:
        feed = fresh_feed(model_type, seed, preset, recipe, set)
    elif preset is not None or recipe or set:
        raise CrmlError("a folder's entries are already made; give --data alone, or --preset, --recipe and --set")
    else:
        feed = folder_feed(data, model_type, seed)
    model_type = find_model(model_type.variant_for(feed.recipe))
    model_type.check_recipe(feed.recipe)
    start = None if init is None else named_weights(model_type.name, init)
    return train_on(
        model_type,
        feed,
        check_folder(out, inputs=[data, start, *recipe_files(recipe)]),
        seed=seed,
        epochs=_positive(epochs, "epochs"),
        minutes=_positive(minutes, "minutes"),
        pause=_positive(pause, "pause"),
        init=start,
        device=device,
        overwrite=overwrite,
        progress=progress,
    )
