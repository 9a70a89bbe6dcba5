"""Weights on disk: safetensors, with their provenance as JSON in the metadata. Nothing is ever unpickled."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from crml.errors import CrmlError
from crml.system.outputs import write_whole
from crml_baselines.catalog import find_model
from crml_baselines.model import Model
from crml_baselines.provenance import FORMAT_VERSION, Provenance, Versioned

CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"


def write_weights(path: Path, tensors: Mapping[str, Tensor], provenance: Provenance) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_whole(path, safetensors.torch.save(plain, {"crml": msgspec.json.encode(provenance).decode()}))


def read_provenance(path: Path) -> Provenance:
    try:
        with safetensors.safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get("crml", "")
        if (version := msgspec.json.decode(text, type=Versioned).format_version) > FORMAT_VERSION:
            raise CrmlError(f"{path} has format version {version}, newer than this crml reads; upgrade crml")
        return msgspec.json.decode(text, type=Provenance)
    except (safetensors.SafetensorError, msgspec.DecodeError) as error:
        raise CrmlError(f"{path} is damaged, or is not a safetensors file that crml train wrote ({error})") from None


def read_tensors(path: Path) -> dict[str, Tensor]:
    return safetensors.torch.load(path.read_bytes())  # Not mapped, so that the file can be replaced.


def load_model(name: str, path: Path) -> tuple[Model, Provenance]:
    provenance, model_type = read_provenance(path), find_model(name)
    if provenance.settings.model != model_type.name:
        raise CrmlError(f"{path} holds weights of {provenance.settings.model}, not of {model_type.name}")
    with torch.random.fork_rng([]):  # Initial values, soon replaced, are not to use up the caller's random numbers.
        model = model_type(provenance.classes)
    try:
        model.restore(read_tensors(path))
    except (RuntimeError, KeyError):
        raise CrmlError(f"{path} does not hold the tensors of {model_type.name}; is it a checkpoint?") from None
    return model.eval(), provenance
