"""Running the baselines side by side, in queues.

The networks and their batches are small, so a GPU waits on Python, and one process cannot keep it busy. Each queue
therefore runs its own, and shares the time among its baselines. Time that one leaves over goes to the next.
"""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.baselines.clock import Step
from benchmarks.baselines.plan import BASELINES, QUEUES
from benchmarks.baselines.runs import Run
from crml.system.workers import check_jobs, in_parallel

TASK_COMMAND = (sys.executable, "-m", "benchmarks.baselines.tasks")


def deal(names: Collection[str], jobs: int, out: Path) -> list[list[Run]]:
    """Return at most `jobs` queues of the named baselines, and of those that they start from."""
    wanted = {*names, *(BASELINES[name].starts_from for name in names)}
    planned = [runs for queue in QUEUES if (runs := [Run(BASELINES[name], out) for name in queue if name in wanted])]
    return [[run for runs in planned[k::jobs] for run in runs] for k in range(min(jobs, len(planned)))]


def allowed_seconds(waiting: Sequence[Run], left: float) -> float:
    """Return the first run's time, counting what it has used, given what is `left` for them all."""
    used = sum(stage.seconds for stage in waiting[0].stages)
    return (used + left) * waiting[0].baseline.time_share / sum(run.baseline.time_share for run in waiting)


@dataclass
class Schedule:
    queues: list[list[Run]]
    device: str
    step: Step
    failures: list[str] = field(default_factory=list)
    interrupted: threading.Event = field(default_factory=threading.Event)

    @property
    def runs(self) -> list[Run]:
        return [run for queue in self.queues for run in queue]

    def _do(self, task: str, run: Run, *options: str) -> None:
        if self.interrupted.is_set() or (started := time.time()) >= self.step.pause_at:
            return
        # With CUDA, training makes its blocks in threads of its own.
        threads = 1 if task == "train" and self.device != "cpu" else max(check_jobs(None) // len(self.queues), 1)
        command = [*TASK_COMMAND, task, run.baseline.name, f"--out={run.out}", f"--device={self.device}", *options]
        timeout = self.step.stop_at - started if self.step.stop_at < math.inf else None
        try:
            subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": str(threads)}, timeout=timeout, check=True)
            outcome = "ran"
        except subprocess.TimeoutExpired:
            outcome = "ran out of time"
        except subprocess.CalledProcessError:
            outcome = "FAILED"
            self.failures.append(f"{task} {run.baseline.name}")
        sys.stdout.write(f"{task} {run.baseline.name}: {outcome} ({time.time() - started:.0f} s)\n")
        sys.stdout.flush()

    def _in_each(self, work: Callable[..., None], items: Sequence[object]) -> None:
        with in_parallel(work, [(item,) for item in items], len(self.queues), self.interrupted) as results:
            list(results)
        self.interrupted.clear()

    def _work_through(self, queue: Sequence[Run]) -> None:
        """Scoring comes last, as it can be made up for on any machine."""
        waiting = [run for run in queue if not run.is_trained]
        for k, run in enumerate(waiting):
            seconds = allowed_seconds(waiting[k:], self.step.training_seconds(time.time()))
            self._do("train", run, f"--minutes={seconds / 60}", f"--pause-at={self.step.pause_at}")
        for run in queue:
            if run.is_trained and run.unscored_tracks:
                self._do("score", run)

    def run(self) -> None:
        """Nothing trains until every model has passed its smoke test, so that a fault shows at once."""
        models: dict[str, Run] = {}
        for run in self.runs:
            if run.baseline.ships and not run.smoke_mark(self.device).exists():
                models.setdefault(run.baseline.model, run)
        self._in_each(lambda run: self._do("smoke-test", run), list(models.values()))
        if not self.failures:
            self._in_each(self._work_through, self.queues)
