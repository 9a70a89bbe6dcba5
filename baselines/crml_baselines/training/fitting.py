"""Stages that are fitted in one pass."""

import time
from collections.abc import Iterator

from crml.dataset.entries import Entries
from crml_baselines.model import Fit
from crml_baselines.provenance import Check, Progress
from crml_baselines.training.budget import Budget
from crml_baselines.training.feed import Feed

_READING_SHARE = 0.1  # Of a time budget. The rest is for the fit, which cannot be stopped.


def run_fit(stage: Fit, progress: Progress, feed: Feed, budget: Budget) -> Iterator[float]:
    """Fit the stage to at most its full budget of entries, each seen once. Yield the share used."""
    yield 0
    began = time.perf_counter()
    max_entries = min(stage.epoch_entries, budget.entries if feed.stored is None else len(feed.stored))

    def supply() -> Iterator[Entries]:
        for start, stop in budget.spans(progress, stage.block_entries):
            started = time.perf_counter()
            block = feed.block(start, min(stop, max_entries))
            progress.generation_seconds += time.perf_counter() - started
            progress.entries += len(block)
            progress.examples += int(block.offsets[-1])
            yield block
            if stop >= max_entries or time.perf_counter() - began > _READING_SHARE * budget.seconds:
                return

    figures = stage.fit(supply(), feed.validation(stage.validation_entries))
    progress.checks.append(Check(progress.entries, {}, figures))
    progress.seconds = progress.step_seconds = time.perf_counter() - began
    progress.finished = True
    yield 1
