"""What a model predicts from: a track, a stored split, or arrays."""

import math
import numbers
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.kinds.selection import find_preset
from crml.kinds.source import Source
from crml.recipes.recipe import Recipe
from crml.storage.reader import StoredEntries, finished_manifest
from crml_baselines.model import Model


@dataclass(frozen=True)
class PredictionInputs:
    """Entry k has the id `first_id + k`."""

    name: str
    count: int
    recipe: Recipe  # For a blind export or for arrays: as far as it is known.
    inputs: Callable[[int, int], NDArray]
    labels: Callable[[int, int], Entries] | None = None
    sample_rate_hz: float = 1
    data_id: str | None = None
    first_id: int = 0
    classes_are_known: bool = True


def track_inputs(model_type: type[Model], track: str) -> PredictionInputs:
    preset = find_preset(track, what="track")
    source = Source(preset.recipe, 0, "test")
    model_type.check_recipe(preset.recipe)
    return PredictionInputs(
        f"the track {preset.name}",
        preset.track_entries,
        preset.recipe,
        lambda start, stop: source.render(np.arange(start, stop))[model_type.input_column],
        lambda start, stop: source.render(np.arange(start, stop)),
        preset.recipe["sample_rate_hz"],
        source.data_id,
    )


def folder_inputs(model_type: type[Model], folder: str | os.PathLike[str], split: str) -> PredictionInputs:
    path = Path(folder).expanduser()
    manifest, entries = finished_manifest(path), StoredEntries(path, split)
    is_blind = manifest.seed is None
    recipe = manifest.public_recipe()
    model_type.check_recipe(recipe)
    if model_type.input_column not in entries:
        raise CrmlError(f"{model_type.name} reads the column {model_type.input_column!r}, which {path} lacks")
    inputs, labels = entries[model_type.input_column], entries.labels()
    return PredictionInputs(
        f"the split {entries.split!r} of {path}",
        len(entries),
        recipe,
        lambda start, stop: inputs[start:stop],
        None if is_blind else lambda start, stop: labels[start:stop],
        recipe["sample_rate_hz"],
        manifest.splits[entries.split].data_id,
        int(entries["id"][0]),
    )


def _with_shape(recipe: Recipe, shape: tuple[int, ...], model_type: type[Model]) -> Recipe:
    keys = {"image_size": list(shape[1:])} if model_type.input_column == "image" else {"n_samples": shape[2]}
    return recipe.with_keys(keys, " for these inputs")


def _as_iq(array: Any) -> NDArray[np.float32]:
    """Scale each entry, which changes no answer, so that float32 holds it."""
    parts = np.stack([array.real, array.imag], axis=1) if array.dtype.kind == "c" else array
    if parts.dtype == np.float32:
        return parts
    peaks = np.abs(parts, dtype=np.float64).max(axis=(1, 2), keepdims=True)
    return (parts / np.where((peaks > 0) & np.isfinite(peaks), peaks, 1)).astype(np.float32)


def _as_images(array: Any) -> NDArray:
    if array.dtype != np.uint8 and (array.min() < 0 or array.max() > 255 or 0 < array.max() <= 1):
        raise CrmlError(f"these images run from {array.min():g} to {array.max():g}; give grey levels from 0 to 255")
    return array.astype(np.float32)


def array_inputs(model_type: type[Model], given: Any, recipe: Recipe | None, sample_rate_hz: Any) -> PredictionInputs:
    """`recipe` stands in for whatever the arrays do not show. Without one, the model picks a preset by their length."""
    reads_images = model_type.input_column == "image"
    wanted = "images of shape (entries, rows, columns)"
    wanted = (
        wanted if reads_images else "complex samples of shape (entries, samples), or I and Q of (entries, 2, samples)"
    )
    try:
        array = given if isinstance(getattr(given, "dtype", None), np.dtype) else np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise CrmlError(f"{model_type.name} reads an array of {wanted} ({error})") from None
    if array.dtype.kind not in "iufc":
        raise CrmlError(f"{model_type.name} reads {wanted}, not a {type(given).__name__}; a folder is data=DIR")
    is_complex = array.dtype.kind == "c"
    entry_axes = 1 if is_complex else 2
    batch = array[None] if array.ndim == entry_axes else array
    shape = (len(batch), 2, batch.shape[1]) if is_complex and batch.ndim == 2 else batch.shape
    if batch.ndim != entry_axes + 1 or 0 in shape or (is_complex if reads_images else shape[1] != 2):
        raise CrmlError(f"{model_type.name} reads {wanted}, not {array.dtype} of shape {array.shape}")
    if recipe is None:
        recipe = find_preset(model_type.preset_for_arrays(shape[2])).recipe
    needs_rate = recipe.kind == "scenes"
    if needs_rate and not (isinstance(sample_rate_hz, numbers.Real) and 0 < float(sample_rate_hz) < math.inf):
        raise CrmlError(f"boxes are in Hz, so sample_rate_hz must be a number above 0, not {sample_rate_hz!r}")
    if not needs_rate and sample_rate_hz not in (None, recipe["sample_rate_hz"]):
        low_hz, high_hz = recipe["image_band_hz"]
        raise CrmlError(
            f"the weights are for {low_hz:g} to {high_hz:g} Hz, sampled at {recipe['sample_rate_hz']:g} Hz, "
            f"not at {sample_rate_hz!r}; resample them, or train on your own recipe"
        )
    convert = _as_images if reads_images else _as_iq
    return PredictionInputs(
        "these arrays",
        len(batch),
        _with_shape(recipe, shape, model_type),
        lambda start, stop: convert(batch[start:stop]),
        sample_rate_hz=float(sample_rate_hz) if needs_rate else 1,
        classes_are_known=False,
    )
