"""Ship finished runs: copy their weights into the package, and write their cards, rows and drift figures.

    python -m benchmarks.baselines.publish [--archives FILE.zip...]

Shipped weights that saw more of their budget than the run did are kept.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import crml
from benchmarks.baselines.archives import unpack
from benchmarks.baselines.drift import FIGURES, slice_figures
from benchmarks.baselines.plan import DATA, SHIPPED, Baseline, track_predictions
from crml_baselines.card import model_card
from crml_baselines.catalog import find_model
from crml_baselines.weight_files import WEIGHTS, read_provenance, read_tensors, write_weights

CARDS = Path("cards/models")


def publish(baseline: Baseline, run: Path) -> None:
    shutil.copyfile(run / WEIGHTS, baseline.shipped)
    if baseline.half_precision:
        tensors = {name: t.half() if t.ndim > 1 else t for name, t in read_tensors(run / WEIGHTS).items()}
        write_weights(baseline.shipped, tensors, read_provenance(run / WEIGHTS))
    describe(baseline)


def describe(baseline: Baseline) -> None:
    """Write the card, the drift figures and the rows of the shipped weights."""
    provenance, card = read_provenance(baseline.shipped), CARDS / f"{baseline.name}.md"
    card.parent.mkdir(parents=True, exist_ok=True)
    card.write_text(model_card(provenance, baseline.name), "utf-8")
    figures = json.loads(FIGURES.read_text()) if FIGURES.exists() else {}
    FIGURES.write_text(json.dumps(figures | {baseline.name: slice_figures(baseline)}, indent=1, sort_keys=True) + "\n")
    for track in baseline.tracks:
        crml.submit(
            track_predictions(baseline.shipped, track),
            track=track,
            name=baseline.model,
            who="crml",
            what=find_model(baseline.model).summary,
            link=f"../../{card.as_posix()}",
            parameters=provenance.size,
            training_data=("Under the full budget. " if provenance.budget_share < 1 else "") + provenance.data_text,
            training_time=provenance.time_text,
            device=" and ".join(provenance.devices),
            weights=baseline.shipped,
            command=f"crml predict {baseline.model} --track {track} --out predictions.csv",
            overwrite=True,
        )


def publish_trained(names: Sequence[str], runs: Path, *, even_if_shorter: bool) -> None:
    trained = [SHIPPED[name] for name in names if (runs / name / WEIGHTS).exists()]
    if not trained:
        raise SystemExit("There is no finished run to publish; run benchmarks.baselines.train, or name its --archives.")
    for baseline in trained:
        new = read_provenance(runs / baseline.name / WEIGHTS).budget_share
        old = read_provenance(baseline.shipped).budget_share if baseline.shipped.exists() else 0
        if new < old and not even_if_shorter:
            print(f"Kept the shipped {baseline.name}: it saw {old:.1%} of its full budget, and this run {new:.1%}.")
        else:
            publish(baseline, runs / baseline.name)
            print(f"Published {baseline.name}, which saw {new:.1%} of its full budget.")
    if missing := [name for name in names if SHIPPED[name] not in trained]:
        print(f"There is no finished run of {', '.join(missing)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=SHIPPED, default=list(SHIPPED), metavar="NAME")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--runs", type=Path, default=DATA / "runs", metavar="DIR", help="default: %(default)s")
    source.add_argument(
        "--shipped", action="store_true", help="score the shipped weights again, as when a track changes"
    )
    source.add_argument("--archives", type=Path, nargs="+", default=[], metavar="FILE.zip")
    parser.add_argument("--even-if-shorter", action="store_true", help="also replace weights that saw more")
    options = parser.parse_args()
    if options.shipped:
        for name in options.only:
            describe(SHIPPED[name])
        return
    with tempfile.TemporaryDirectory() as unpacked:
        unpack(options.archives, Path(unpacked))
        runs = Path(unpacked) if options.archives else options.runs
        publish_trained(options.only, runs, even_if_shorter=options.even_if_shorter)


if __name__ == "__main__":
    main()
