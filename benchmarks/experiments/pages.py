"""What the experiments share: scoring a model under a condition, plots and tables."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import crml
from benchmarks.baselines.plan import BASELINES, DATA, sha256_of, track_predictions
from crml.api.scoring import read_rows, score_rows
from crml.kinds.selection import find_preset
from crml.scoring.truth import Truth
from crml.system.pictures import check_picture
from crml_baselines.model import Model
from crml_baselines.prediction import answer
from crml_baselines.sources import array_inputs

FOLDER = Path("docs/experiments")
remembered = joblib.Memory(DATA / "experiments", verbose=0).cache  # Delete that folder after changing a model's code.


def likeliest(rows: Mapping[str, Any]) -> np.ndarray:
    """Return a mask of each box's first row, which has its likeliest class."""
    return np.diff(np.stack([rows["id"], rows["center_hz"]]), prepend=-1).any(axis=0)


def ask(model: Model, entries: crml.Entries) -> dict[str, Any]:
    """Return the predictions of a model that is not in the catalog."""
    recipe = find_preset(model.widest_preset).recipe
    return answer(model, array_inputs(type(model), entries["iq"], recipe, recipe["sample_rate_hz"]))


def score_entries(rows: Mapping[str, Any], scenes: crml.Entries) -> dict[str, Any]:
    """Score scenes in memory, which have crml23's length and sample rate."""
    preset = find_preset("crml23")
    truth = Truth("these scenes", preset, preset.recipe, 0, "", scenes.labels())
    return score_rows(read_rows(rows, truth)[1], truth)


@remembered
def _report(name: str, weights_sha256: str, entries: int, boxes: str | None, data: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        crml.generate(**data, entries=entries, splits="test", out=folder, progress=False)
        baseline = BASELINES[name]
        rows = crml.predict(baseline.model, data=folder, weights=baseline.shipped, boxes=boxes, progress=False)
        report, labels = dict(crml.score(rows, data=folder)), crml.load(folder)
    if boxes == "truth":
        true = np.array(labels.classes["modulation"])[labels.signals["modulation"]]
        right = rows["modulation"][likeliest(rows)] == true
        report["accuracy_by_class"] = {name: right[true == name].mean() for name in labels.classes["modulation"]}
    return report


def report_under(name: str, entries: int, *, boxes: str | None = None, **data: Any) -> dict[str, Any]:
    """Score shipped weights on the split `test` of the recipe that `data` gives, as `crml.generate` takes it."""
    return _report(name, sha256_of(BASELINES[name].shipped), entries, boxes, data)


def track_report(name: str, track: str) -> dict[str, Any]:
    return crml.score(track_predictions(BASELINES[name].shipped, track), track=track)


def panels(count: int, *, width: float = 10, shared: bool = True) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, 3.5), layout="constrained")
    axes = list(figure.subplots(1, count, sharey=shared, squeeze=False).flat)
    for each in axes:
        each.grid(alpha=0.3)
    return figure, axes


def draw(axes: Axes, xs: Sequence[float], curves: Mapping[str, Sequence[float]]) -> None:
    for name, values in curves.items():
        axes.plot(xs, values, marker="o", markersize=3, label=name)


def picture(figure: Figure, name: str, caption: str) -> str:
    """Save the figure, and return its Markdown."""
    check_picture(FOLDER / f"{name}.png", "experiments", overwrite=True).save(figure)
    return f"![{caption}]({name}.png)"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = ("" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(header), "|---" + "|---:" * (len(header) - 1) + "|", *map(line, rows)])


def write_page(name: str, text: str) -> None:
    (FOLDER / f"{name}.md").write_text(f"<!-- written by python -m benchmarks.experiments.{name} -->\n{text}", "utf-8")
    print(f"Wrote {FOLDER / name}.md")
