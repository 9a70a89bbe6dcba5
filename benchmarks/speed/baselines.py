"""Time `crml predict` and the steps of `crml train`, for docs/performance.md. Run nothing else meanwhile."""

from pathlib import Path

import crml
from benchmarks.speed.timing import row, scratch_folder, seconds, table, time_command
from crml_baselines.catalog import MODELS, find_model

TRAINING_MINUTES = 0.15


def in_memory() -> None:
    """On a seed that no model was built on. Each size is enough to keep all cores busy."""
    table("`crml.predict` on arrays, all cores", "entries/s", "one entry (ms)")
    for name in MODELS:
        model_type = find_model(name)
        batch = crml.simulate(model_type.widest_preset, entries={"jdm": 436, "sync-wide": 640}.get(name, 8720), seed=7)
        inputs, rate = batch[model_type.input_column], {"sample_rate_hz": float(batch["sample_rate_hz"][0])}
        many, one = (seconds(lambda x=x, n=name, r=rate: crml.predict(n, x, **r), 0.3) for x in (inputs, inputs[:1]))
        row(f"`{name}`", f"{len(inputs) / many:,.0f}", f"{1000 * one:.0f}")


def commands(scratch: Path) -> None:
    table("predicting, whole process, all cores", "seconds", "peak MB")
    for entries in (100, 100_000):
        crml.generate(entries=entries, splits="test", seed=7, out=scratch / str(entries), progress=False)
    cases = {
        "`crml predict sync`, 100 stored entries": ("sync", "--data", scratch / "100"),
        "`crml predict sync --track crml23`": ("sync", "--track", "crml23"),
        "`crml predict sync`, 100,000 stored entries": ("sync", "--data", scratch / "100000"),
        "`crml predict pulse --track cwt12-varied`": ("pulse", "--track", "cwt12-varied"),
        "`crml predict lenet --track cwt12-varied`": ("lenet", "--track", "cwt12-varied"),
    }
    for name, arguments in cases.items():
        time_s, megabytes = time_command("predict", *arguments, "--out", scratch / "p.csv", "--overwrite")
        row(name, f"{time_s:.1f}", f"{megabytes:.0f}")


def training(scratch: Path) -> None:
    table("`crml train` on fresh entries, all cores", "examples/s", "generating's share of a step")
    for name in ("jdm", "lenet", "sync", "sync-wide", "pulse", "energy-tree"):
        init = {"init": name} if "sync" in name else {}  # An untrained detector would swamp the classifier with boxes.
        run = crml.train(name, out=scratch / name, minutes=TRAINING_MINUTES, progress=False, **init)
        for stage in run.provenance.stages:
            row(
                f"`{name}`, {stage.name}",
                f"{stage.examples / stage.step_seconds:,.0f}",
                f"{stage.generation_seconds / stage.step_seconds:.1%}",
            )


if __name__ == "__main__":
    with scratch_folder() as folder:
        in_memory()
        commands(folder)
        training(folder)
