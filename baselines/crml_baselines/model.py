"""What training and prediction need of a baseline."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.kinds.selection import find_preset
from crml.recipes.recipe import Recipe

Columns: TypeAlias = dict[str, NDArray[Any]]
Mixture: TypeAlias = tuple[tuple[str, Mapping[str, Any]], ...]
# The shortest and the longest entries that these scene models read. The four conventional pairs are alike.
LENGTHS = {"sync-wide": (16_384, math.inf), "jdm": (64, 8192), "energy-svm": (64, 16_384)}


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One part of a model, trained by itself. Its full budget is `epochs` passes over `epoch_entries`."""

    name: str
    epochs: int
    epoch_entries: int
    block_entries: int  # So many entries are made and prepared at once.
    validation_entries: int
    time_share: float = 1  # Of a time budget, against the other stages' shares.


@dataclass(frozen=True, kw_only=True)
class GradientStage(Stage):
    """A network trained by gradient descent."""

    network: nn.Module
    optimizer: Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]
    batch_size: int
    # From entries to examples, on the CPU: tensors of one length. The generator is None for validation.
    prepare: Callable[[Entries, np.random.Generator | None], Sequence[Tensor]]
    # From a batch to its mean "loss" and, for a classifier, its "accuracy". It is also told the progress, 0 to 1.
    measure: Callable[[Sequence[Tensor], float], dict[str, Tensor]]
    checks: int = 20  # The most validations in a run.


@dataclass(frozen=True, kw_only=True)
class Fit(Stage):
    """A part that is fitted in one pass. `fit(blocks, validation)` returns its figures on the validation entries."""

    fit: Callable[[Iterator[Entries], Entries], dict[str, float]]


class Model(nn.Module):
    name: ClassVar[str]
    summary: ClassVar[str]  # One line.
    notes: ClassVar[str]  # For the card, as Markdown: the architecture, and the choices made in training.
    limits: ClassVar[str] = ""  # For the card: where it gives wrong answers with no warning.
    # What it trains on by default: equal shares of these presets, each with these keys. They fix its kind of data.
    mixture: ClassVar[Mixture]
    widest_preset: ClassVar[str]  # The most varied data that it has shipped weights for.
    input_column: ClassVar[str] = "iq"
    class_tensors: ClassVar[tuple[str, ...]] = ()  # Those whose first axis is the classes.

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        self.classes = tuple(classes)

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        """Return the keys that weights are tied to. Raise `CrmlError` for a recipe that the model cannot read."""
        return {}

    @classmethod
    def check_recipe(cls, recipe: Recipe) -> None:
        if recipe.kind != (kind := find_preset(example := cls.mixture[0][0]).recipe.kind):
            raise CrmlError(f"{cls.name} is a model of {kind} data, such as {example}, not of {recipe.kind} data")
        cls.input_form(recipe)

    @classmethod
    def variant_for(cls, recipe: Recipe) -> str:
        """Return the name of the model that stands in for this one on a recipe's data."""
        return cls.name

    @classmethod
    def preset_for_arrays(cls, n_samples: int) -> str:
        """Return the preset that arrays of this length are taken to be like."""
        return cls.widest_preset

    def adapt(self, entries: Entries, recipe: Recipe) -> None:
        """Set what depends on the training data, from a few of its entries, before a run."""

    def stages(self) -> list[Stage]:
        raise NotImplementedError

    def predict(self, inputs: NDArray, allowed: NDArray[np.bool_]) -> Columns:
        """Return rows of predictions, whose `id` is a position in `inputs`. Only the allowed classes are named."""
        raise NotImplementedError

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.load_state_dict(tensors)

    @property
    def device(self) -> torch.device:
        return next(itertools.chain(self.parameters(), self.buffers())).device

    @property
    def size(self) -> int:
        """The number of trained weights."""
        return sum(parameter.numel() for parameter in self.parameters())


def others_that_read(n_samples: int) -> str:
    """Return the end of an error: the scene models that take entries of this length, whatever their signals."""
    names = [name for name, (low, high) in LENGTHS.items() if low <= n_samples <= high]
    return f", or use {' or '.join(names)}" if names else ""


def check_length(name: str, n_samples: int, low: int, high: float) -> None:
    if not low <= n_samples <= high:
        raise CrmlError(
            f"{name} reads entries of {low:,} to {high:,} samples, not {n_samples:,}; "
            f"change n_samples{others_that_read(n_samples)}"
        )


def class_figures(logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Return what `GradientStage.measure` does, for a classifier."""
    loss = nn.functional.cross_entropy(logits.float(), labels)
    return {"loss": loss, "accuracy": (logits.argmax(1) == labels).float().mean()}


def probabilities(logits: NDArray, allowed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the softmax over the allowed classes, of shape (n, classes)."""
    kept = np.where(allowed, logits.astype(np.float64), -np.inf)
    odds = np.exp(kept - kept.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class EntryClassifier(Model):
    """A model that gives each entry one class."""

    def logits(self, inputs: NDArray) -> NDArray:
        raise NotImplementedError

    def predict(self, inputs: NDArray, allowed: NDArray[np.bool_]) -> Columns:
        is_silent = ~inputs.reshape(len(inputs), -1).any(axis=1, keepdims=True)  # Silence favours no class.
        class_probabilities = probabilities(np.where(is_silent, 0, self.logits(inputs)), allowed)
        labels = np.array(self.classes)[class_probabilities.argmax(1)]
        return {"id": np.arange(len(inputs)), "label": labels, "score": class_probabilities.max(1)}
