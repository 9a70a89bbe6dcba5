"""Each shipped baseline's figures on a small slice of data. A test fails when they move."""

import tempfile

import crml
from benchmarks.baselines.plan import HERE, Baseline

FIGURES = HERE / "drift.json"


def slice_figures(baseline: Baseline, device: str = "cpu") -> dict[str, float]:
    """Return the scores, and the mean confidence, which moves even where a score is saturated."""
    is_scenes = baseline.model not in ("lenet", "pulse")
    data = (
        {"preset": "wide" if baseline.model == "sync-wide" else "crml23-low-snr", "entries": 60}
        if is_scenes
        else {"preset": "cwt12-varied", "entries": 624}
    )
    with tempfile.TemporaryDirectory() as folder:
        crml.generate(
            **data | (baseline.recipe if baseline.stored else {}), splits={"test": 1}, out=folder, progress=False
        )
        rows = crml.predict(baseline.model, data=folder, weights=baseline.shipped, device=device, progress=False)
        report = crml.score(rows, data=folder)
    figures = (
        {task: report[task]["mAP"] for task in ("detection", "joint")}
        if is_scenes
        else {"accuracy": report["accuracy"]}
    )
    confidence = (rows["score"] ** 2).sum() / rows["score"].sum()
    return {name: round(float(value), 4) for name, value in (figures | {"confidence": confidence}).items()}
