"""One piece of work on one baseline. `train.py` gives each a process of its own, which it can stop at a deadline."""

import argparse
import json
import math
import os
import tempfile
import time
from pathlib import Path

import crml
from benchmarks.baselines.drift import FIGURES, slice_figures
from benchmarks.baselines.plan import BASELINES, CONVENTIONAL, FIRST_MODELS, track_predictions
from benchmarks.baselines.runs import Run
from crml.system.outputs import write_whole
from crml_baselines.weight_files import load_model

_SMOKE_SPLITS = {"train": 160, "validation": 40, "test": 40}
_SMOKE_TOLERANCE = 0.03  # Another device's rounding may move a few of a slice's boxes; a fault moves them all.
_MIN_MINUTES = 1e-6  # A run that is given no time still takes a block for each stage, and ends with weights.


def smoke_test(run: Run, device: str) -> None:
    """The shipped weights must score as they do on a CPU. Then train, pause, resume and predict, on a few entries."""
    baseline = run.baseline
    expected, found = json.loads(FIGURES.read_text())[baseline.name], slice_figures(baseline, device)
    if not all(abs(found[name] - value) <= _SMOKE_TOLERANCE for name, value in expected.items()):
        raise SystemExit(f"The shipped {baseline.name} scores {found} on {device}, and should score {expected}.")
    model, _ = load_model(baseline.model, baseline.shipped)
    recipe = baseline.recipe if baseline.stored else {"preset": model.widest_preset}
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "data"), Path(scratch, "run")
        crml.generate(**recipe, entries=sum(_SMOKE_SPLITS.values()), splits=_SMOKE_SPLITS, out=data, progress=False)
        shared = {"data": data, "device": device, "progress": False}
        epochs = 1.5 * model.stages()[0].block_entries / _SMOKE_SPLITS["train"]  # So that there is a block to resume.
        init = None if baseline.model in CONVENTIONAL else baseline.shipped
        for pause in (_MIN_MINUTES, None):
            crml.train(baseline.model, **shared, out=out, epochs=epochs, init=init, pause=pause)
        crml.score(crml.predict(baseline.model, **shared, weights=out), data=data)
    write_whole(run.smoke_mark(device), b"")


def train(run: Run, device: str, minutes: float, pause_at: float) -> None:
    """`minutes` is for the whole run, earlier steps included."""
    baseline = run.baseline
    options = baseline.training_data() | (baseline.on_cpu if device == "cpu" else {})
    if baseline.starts_from:
        options["init"] = Run(BASELINES[baseline.starts_from], run.out).weights
    limits = {"minutes": min(minutes, options.get("minutes", math.inf)), "pause": (pause_at - time.time()) / 60}
    options |= {name: max(limit, _MIN_MINUTES) for name, limit in limits.items() if limit < math.inf}
    crml.train(baseline.model, **options, out=run.folder, device=device, progress=False)


def score(run: Run, device: str) -> None:
    for track in run.unscored_tracks:
        report = crml.score(track_predictions(run.weights, track, device), track=track)
        write_whole(run.scores(track), json.dumps(report).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["smoke-test", "train", "score"])
    parser.add_argument("name", choices=BASELINES)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--minutes", type=float, default=math.inf)
    parser.add_argument("--pause-at", type=float, default=math.inf, help="in seconds since 1970")
    options = parser.parse_args()
    run = Run(BASELINES[options.name], options.out)
    if run.baseline.model not in FIRST_MODELS:
        os.nice(10)
    if options.task == "smoke-test":
        smoke_test(run, options.device)
    elif options.task == "train":
        train(run, options.device, options.minutes, options.pause_at)
    else:
        score(run, options.device)


if __name__ == "__main__":
    main()
