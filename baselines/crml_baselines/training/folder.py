"""A run's folder: a checkpoint while it is unfinished, then the weights and their card."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from torch import Tensor

from crml.errors import CrmlError
from crml.storage.folder import foreign_files
from crml.storage.manifest import json_recipe
from crml.system.outputs import check_file, write_whole
from crml_baselines.card import model_card
from crml_baselines.model import Model
from crml_baselines.provenance import Provenance
from crml_baselines.weight_files import CHECKPOINT, WEIGHTS, read_provenance, read_tensors, write_weights

CARD = "card.md"
_SETTINGS = {
    "model": "another model",
    "preset": "another preset",
    "recipe": "another recipe",
    "seed": "another seed",
    "epochs": "other --epochs",
    "init_sha256": "other --init weights",
}


def check_is_free(folder: Path, *, overwrite: bool) -> None:
    is_ours = (folder / CHECKPOINT).exists() or (folder / WEIGHTS).exists()
    if folder.exists() and not is_ours and (others := foreign_files(folder)):
        raise CrmlError(f"{folder} holds {others[0].name!r} and is not a training run; choose an empty or a new folder")
    # A run writes its card after its weights, so one that is there without them is the user's.
    check_file(folder / CARD, overwrite=overwrite, is_ours=lambda _: (folder / WEIGHTS).exists())


def earlier_run(folder: Path, wanted: Provenance, *, overwrite: bool) -> Provenance | None:
    """Return the folder's run if this one continues it. Refuse any other, unless it is to be overwritten."""
    path = next((folder / name for name in (CHECKPOINT, WEIGHTS) if (folder / name).exists()), None)
    if path is None:
        return None
    try:
        old = read_provenance(path)
        for part in old.settings.parts:  # An earlier crml had fewer keys, which now get their defaults.
            part.recipe = json_recipe(part.read_recipe())
    except CrmlError as error:
        if overwrite:
            return None
        raise CrmlError(f"{error}; choose another --out, or pass --overwrite to replace it") from None
    ours, theirs = msgspec.to_builtins(wanted.settings), msgspec.to_builtins(old.settings)
    differences = [text for name, text in _SETTINGS.items() if ours[name] != theirs[name]]
    if ours != theirs:
        differences.append("other data")
    if path.name == WEIGHTS and old.minutes != wanted.minutes:
        differences.append("other --minutes")
    if differences and not overwrite:
        onward = f" (--init {folder} starts from these weights)" if path.name == WEIGHTS else ""
        raise CrmlError(
            f"{folder} holds a run with {differences[0]}; choose another --out{onward}, or --overwrite to replace it"
        )
    return None if differences else old


def save_checkpoint(folder: Path, model: Model, state: Mapping[str, Tensor], provenance: Provenance) -> None:
    tensors = {f"model.{name}": value for name, value in model.state_dict().items()}
    write_weights(folder / CHECKPOINT, {**tensors, **state}, provenance)


def restore_checkpoint(folder: Path, model: Model) -> dict[str, Tensor]:
    """Load the model's tensors, and return the unfinished stage's state."""
    state = read_tensors(folder / CHECKPOINT)
    model.restore({name.removeprefix("model."): state.pop(name) for name in list(state) if name.startswith("model.")})
    return state


def finish(folder: Path, model: Model, provenance: Provenance) -> None:
    write_weights(folder / WEIGHTS, model.state_dict(), provenance)
    write_whole(folder / CARD, model_card(provenance).encode())
    (folder / CHECKPOINT).unlink(missing_ok=True)
