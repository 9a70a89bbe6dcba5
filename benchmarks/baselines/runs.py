"""How far a baseline has come. All of it is read from its files, so any step can go on from any other."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.baselines.plan import Baseline
from crml_baselines.provenance import Progress
from crml_baselines.weight_files import CHECKPOINT, WEIGHTS, read_provenance


@dataclass(frozen=True)
class Run:
    baseline: Baseline
    out: Path  # It holds a folder for each baseline.

    @property
    def folder(self) -> Path:
        return self.out / self.baseline.name

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def is_trained(self) -> bool:
        return self.weights.exists()

    @property
    def stages(self) -> list[Progress]:
        """Empty before the first checkpoint."""
        path = self.weights if self.is_trained else self.folder / CHECKPOINT
        return read_provenance(path).stages if path.exists() else []

    @property
    def unscored_tracks(self) -> list[str]:
        return [track for track in self.baseline.tracks if not self.scores(track).exists()]

    def scores(self, track: str) -> Path:
        return self.folder / f"scores-{track}.json"

    def smoke_mark(self, device: str) -> Path:
        """The file that shows that the model passed its smoke test."""
        return self.out / "smoke-tests" / f"{self.baseline.model}-{device}"

    def _track_line(self, track: str) -> str:
        if track in self.unscored_tracks:
            return f"  on {track}: not scored"
        report = json.loads(self.scores(track).read_text())
        figures = {task: report[task]["mAP"] for task in ("detection", "joint", "joint_family") if task in report}
        figures = figures or {"accuracy": report["accuracy"]}
        return f"  on {track}: " + ", ".join(f"{name} {value:.4f}" for name, value in figures.items())

    def __str__(self) -> str:
        lines = [f"{self.baseline.name}: {'trained' if self.is_trained else 'unfinished'}"]
        lines += [
            f"  {stage.name}: {stage.entries / stage.full_entries:.1%} of its full budget in {stage.seconds:.0f} s, "
            f"{stage.examples / stage.step_seconds:,.0f} examples/s"
            for stage in self.stages
            if stage.entries
        ]
        return "\n".join([*lines, *map(self._track_line, self.baseline.tracks if self.is_trained else ())])
