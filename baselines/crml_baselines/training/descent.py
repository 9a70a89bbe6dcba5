"""The training loop."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from torch import Tensor

from crml.errors import CrmlError
from crml_baselines.devices import half_type, mixed_precision
from crml_baselines.model import GradientStage
from crml_baselines.provenance import Check, Progress
from crml_baselines.training.blocks import Block, blocks
from crml_baselines.training.budget import Budget
from crml_baselines.training.feed import Feed

CHECKPOINT_SECONDS = 60
_WARM_UP, _DECAY = 0.02, 0.6  # Shares of the budget.
_LARGEST_GRADIENT = 2.0


def rate_factor(used: float) -> float:
    """The learning rate's schedule: up, level, and straight down to 0.

    >>> [round(rate_factor(used), 2) for used in (0, 0.02, 0.4, 0.7, 1)]
    [0.05, 1, 1, 0.5, 0.0]
    """
    return min(0.05 + used / _WARM_UP, 1, (1 - used) / _DECAY)


def _batches(examples: Sequence[Tensor], size: int) -> list[tuple[Tensor, ...]]:
    """Cut into batches of nearly one size, so that no example is dropped and no batch is tiny."""
    count = max(1, round(len(examples[0]) / size))
    return list(zip(*(tensor.tensor_split(count) for tensor in examples), strict=True)) if len(examples[0]) else []


class _Means:
    """Running means of figures. They stay on the device until they are read."""

    def __init__(self) -> None:
        self._sums: dict[str, Tensor] = {}
        self._count = 0

    def add(self, figures: Mapping[str, Tensor], count: int) -> None:
        self._sums = {name: self._sums.get(name, 0) + count * value.detach() for name, value in figures.items()}
        self._count += count

    def read(self) -> dict[str, float]:
        return {name: float(total) / self._count for name, total in self._sums.items()}


class GradientRun:
    """One stage's optimiser, best weights and progress. `state` is what a checkpoint keeps beside the model."""

    def __init__(
        self, stage: GradientStage, progress: Progress, device: torch.device, state: Mapping[str, Tensor]
    ) -> None:
        self._stage, self._progress, self._device = stage, progress, device
        parameters = list(stage.network.parameters())
        self._optimizer = stage.optimizer(parameters)
        self._rates = [group["lr"] for group in self._optimizer.param_groups]
        self._scaler = torch.amp.GradScaler(device.type, enabled=half_type(device) == torch.float16)
        self._best = {name.removeprefix("best."): value for name, value in state.items() if name.startswith("best.")}
        moments: dict[int, dict[str, Tensor]] = {}
        for name, value in state.items():
            if name.startswith("optimizer."):
                _, number, key = name.split(".")
                # A fused optimiser takes each moment to lie in memory as its parameter does. A file has C order.
                like = parameters[int(number)] if value.ndim else value
                moments.setdefault(int(number), {})[key] = torch.empty_like(like).copy_(value)
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        self._checked_at = float(state.get("checked_at", 0))
        self._means = _Means()

    @property
    def state(self) -> dict[str, Tensor]:
        moments = self._optimizer.state_dict()["state"]
        state = {f"optimizer.{number}.{key}": value for number in moments for key, value in moments[number].items()}
        state["checked_at"] = torch.tensor(self._checked_at, dtype=torch.float64)
        return state | {f"best.{name}": value for name, value in self._best.items()}

    def _step(self, batch: Sequence[Tensor], used: float) -> None:
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor(used)
        with mixed_precision(self._device):
            figures = self._stage.measure(batch, used)
        self._optimizer.zero_grad()
        self._scaler.scale(figures["loss"]).backward()
        self._scaler.unscale_(self._optimizer)
        torch.nn.utils.clip_grad_norm_(self._stage.network.parameters(), _LARGEST_GRADIENT)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._means.add(figures, len(batch[0]))

    def _learn(self, block: Block, budget: Budget, seconds: Callable[[], float]) -> None:
        progress = self._progress
        torch.manual_seed(block.seed)
        self._stage.network.train()
        # A blocking copy would wait for every step that is still queued on the GPU.
        examples = [tensor.to(self._device, non_blocking=self._device.type == "cuda") for tensor in block.examples]
        batches = _batches(examples, self._stage.batch_size)
        for k, batch in enumerate(batches):
            if len(batch[0]) > 1:  # Batch normalisation needs two.
                self._step(batch, budget.used(progress.entries + block.entries * k / len(batches), seconds()))
        progress.entries += block.entries
        progress.examples += len(block.examples[0])
        progress.generation_seconds += block.generation_seconds

    def _validate(self, examples: Sequence[Tensor]) -> None:
        network, means = self._stage.network.eval(), _Means()
        with torch.no_grad(), mixed_precision(self._device):
            for batch in _batches(examples, self._stage.batch_size):
                means.add(self._stage.measure(batch, 1), len(batch[0]))
        check = Check(self._progress.entries, self._means.read(), means.read())
        if not all(map(math.isfinite, [*check.training.values(), *check.validation.values()])):
            raise CrmlError(f"the {self._stage.name}'s loss is no longer finite; check the data with crml verify")
        self._progress.checks.append(check)
        self._means = _Means()
        if self._progress.best is check:
            self._best = {name: value.clone() for name, value in network.state_dict().items()}

    def _check_is_due(self, used: float, validation_entries: int) -> bool:
        since = self._progress.entries - (self._progress.checks[-1].entries if self._progress.checks else 0)
        return used == 1 or (used - self._checked_at >= 1 / self._stage.checks and since >= 4 * validation_entries)

    def run(self, feed: Feed, seed: int, budget: Budget, save: Callable[[], None]) -> Iterator[float]:
        """Train until the budget is used, and keep the best weights; or until the pause. Yield the share used."""
        stage, progress = self._stage, self._progress
        saved = time.perf_counter()
        began = saved - progress.seconds
        held_out = feed.validation(stage.validation_entries)
        validation = [tensor.to(self._device) for tensor in stage.prepare(held_out, None)]
        if not len(validation[0]):
            raise CrmlError("the validation entries hold no signals; make that split larger, or lower empty_fraction")
        supply = blocks(
            stage, feed, seed, budget.spans(progress, stage.block_entries), ahead=self._device.type == "cuda"
        )
        with contextlib.closing(supply):
            while not progress.finished:
                started = time.perf_counter()
                self._learn(next(supply), budget, lambda: time.perf_counter() - began)
                progress.step_seconds += time.perf_counter() - started
                used = budget.used(progress.entries, time.perf_counter() - began)
                if self._check_is_due(used, len(held_out)):
                    self._validate(validation)
                    self._checked_at = used
                now = time.perf_counter()
                progress.seconds, progress.finished = now - began, used == 1
                if progress.finished:
                    stage.network.load_state_dict(self._best)
                elif now >= budget.pause_at or now - saved >= CHECKPOINT_SECONDS:
                    save()
                    saved = now
                yield used
                if now >= budget.pause_at:
                    return
