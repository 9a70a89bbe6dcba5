"""Taking a model through its stages, within the run's budget."""

import itertools
import math
import sys
from collections.abc import Callable, Iterator, Mapping

from torch import Tensor
from tqdm import tqdm

from crml_baselines.model import Fit, GradientStage, Model, Stage
from crml_baselines.provenance import Progress, Provenance
from crml_baselines.training.budget import Budget
from crml_baselines.training.descent import GradientRun
from crml_baselines.training.feed import Feed
from crml_baselines.training.fitting import run_fit


def _budget(later: list[Stage], provenance: Provenance, pause_at: float) -> Budget:
    """Return the budget of the first of the unfinished stages. Time that earlier ones left over is shared out."""
    stage, settings = later[0], provenance.settings
    entries = (settings.epochs or stage.epochs) * (settings.stored_entries or stage.epoch_entries)
    left = 60 * (provenance.minutes or math.inf) - sum(done.seconds for done in provenance.stages if done.finished)
    seconds = max(left, 1e-3) * stage.time_share / sum(other.time_share for other in later)
    return Budget(math.ceil(entries), seconds, pause_at)


def _follow(shares: Iterator[float], progress: Progress, *, shown: bool) -> None:
    form = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    interval = 0.5 if sys.stderr.isatty() else 30
    first = next(shares)
    with tqdm(
        desc=progress.name, total=1, initial=first, bar_format=form, mininterval=interval, miniters=0, disable=not shown
    ) as bar:
        for used in itertools.chain([first], shares):
            figures = progress.checks[-1].validation if progress.checks else {}
            texts = [f"{progress.entries:,} entries", *(f"validation {k} {v:.3f}" for k, v in figures.items())]
            bar.set_postfix_str(", ".join(texts), refresh=False)
            bar.update(min(used, 1) - bar.n)


def run_stages(
    model: Model,
    feed: Feed,
    provenance: Provenance,
    state: Mapping[str, Tensor],
    save: Callable[[Mapping[str, Tensor]], None],
    *,
    pause_at: float,
    shown: bool,
) -> bool:
    """Train the unfinished stages, the first of them from `state`. Return whether all have finished."""
    stages = model.stages()

    def shares(stage: Stage, progress: Progress, budget: Budget) -> Iterator[float]:
        if isinstance(stage, Fit):
            return run_fit(stage, progress, feed, budget)
        assert isinstance(stage, GradientStage)
        descent = GradientRun(stage, progress, model.device, state if progress.entries else {})
        return descent.run(feed, int(provenance.settings.seed), budget, lambda: save(descent.state))

    for k, (stage, progress) in enumerate(zip(stages, provenance.stages, strict=True)):
        if not progress.finished:
            _follow(shares(stage, progress, _budget(stages[k:], provenance, pause_at)), progress, shown=shown)
            if not progress.finished:
                return False
            save({})
    return True
