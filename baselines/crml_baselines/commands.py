"""`crml train`, `predict` and `detect`, which join the command through the entry point group `crml.commands`."""

import json
import sys
from typing import Any

import click

import crml_baselines
from crml.errors import hertz
from crml_baselines.catalog import MODELS

_MODELS = f"MODEL is one of {', '.join(MODELS)}."
_device = click.option("--device", metavar="cpu|cuda|mps", help="[default: cuda if there is one, or else cpu]")


@click.command(epilog=_MODELS)
@click.argument("model")
@click.option("--data", metavar="DIR", help="Train on this folder's split 'train'.")
@click.option("--preset", metavar="NAME", help="Or on fresh entries of a preset.  [default: the model's own choice]")
@click.option("--recipe", metavar="FILE.toml", multiple=True, help="Or of a recipe; repeat it for a mixture.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Change a recipe key; repeatable.")
@click.option("--out", required=True, metavar="DIR", help="For the checkpoint, then the weights and their card.")
@click.option("--seed", default=0, metavar="N", show_default=True)
@click.option("--epochs", type=float, metavar="N", help="For each stage.  [default: the model's full budget]")
@click.option("--minutes", type=float, metavar="N", help="Finish within about this time, on a shorter schedule.")
@click.option("--pause", type=float, metavar="MINUTES", help="Save a checkpoint and stop after this time.")
@click.option("--init", metavar="FILE", help="Start from these weights: a file, a run's folder or a shipped name.")
@_device
@click.option("--overwrite", is_flag=True, help="Replace another run in the folder.")
def train(assignments: tuple[str, ...], **options: Any) -> None:
    """Train a baseline.

    The same command again resumes it.
    """
    from crml.recipes.text import parse_assignments

    try:
        run = crml_baselines.train(set=parse_assignments(assignments), **options)
    except KeyboardInterrupt:
        click.echo(
            "\nThe same command resumes from the last checkpoint, which is about a minute old at most.", err=True
        )
        raise
    if run.weights is None:
        click.echo(f"Paused after {run.provenance.time_text} of training. The same command resumes it.")
        return
    state = "Up to date. " if run.was_finished else ""
    click.echo(f"{state}{run.weights} was trained on {run.provenance}.")
    for stage in run.provenance.stages:
        figures = ", ".join(f"{name} {value:.3f}" for name, value in stage.best.validation.items())
        click.echo(f"The {stage.name}, on the validation split: {figures}.")
    click.echo(f"Use it with crml predict {run.provenance.settings.model} --weights {run.weights.parent}")


@click.command(epilog=_MODELS)
@click.argument("model")
@click.option("--track", metavar="NAME", help="Predict a track. It need not be on disk.")
@click.option("--data", metavar="DIR", help="Or a dataset folder, or a blind export.")
@click.option("--split", metavar="NAME", help="Of that folder.  [default: test]")
@click.option("--out", required=True, metavar="FILE", help="A .csv, .jsonl or .parquet file.")
@click.option("--weights", metavar="FILE", help="A file, a run's folder or a shipped name.  [default: shipped ones]")
@click.option("--boxes", metavar="truth|FILE", help="Classify the true boxes, or those in a predictions file.")
@_device
@click.option("--overwrite", is_flag=True, help="Replace the file, if it is there.")
def predict(**options: Any) -> None:
    """Write a baseline's predictions, as crml score reads them."""
    rows = crml_baselines.predict(**options)
    click.echo(f"Wrote {len(rows['id']):,} rows to {options['out']}.")


@click.command()
@click.argument("recording")
@click.option("--sample-rate", metavar="HZ", help="Such as 2.4e6 or 2.4M.  [default: the file's own]")
@click.option("--sample-type", metavar="T", help="cf32, cs16, cs8, cu8 or a SigMF datatype.  [default: the file's own]")
@click.option("--center-frequency", metavar="HZ", help="Such as 433.92M.  [default: the file's own, if it has one]")
@click.option("--channel", type=int, metavar="N", help="Of a SigMF recording that has several.  [default: 0]")
@click.option("--weights", metavar="FILE", help="A file, a run's folder or a shipped name.  [default: sync-wide-field]")
@click.option("--min-score", default=0.5, metavar="X", show_default=True, help="Leave out signals that score less.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list instead of a table.")
@click.option("--png", metavar="FILE", help="Also save a spectrogram with the boxes.")
@click.option("--sigmf", metavar="FILE.sigmf-meta", help="Also write the boxes as SigMF annotations.")
@_device
@click.option("--overwrite", is_flag=True, help="Replace files that detect did not write, or that you edited.")
def detect(sample_rate: str | None, center_frequency: str | None, as_json: bool, **options: Any) -> None:
    """Find and name the signals in a recording.

    RECORDING is SigMF (a pair or an archive), raw samples (.cf32, .cs16, .cs8, .cu8), WAV, .sdriq or .npy, which may be
    compressed. It is never changed.
    """
    options["center_frequency_hz"] = hertz(center_frequency, "the centre frequency")
    signals = crml_baselines.detect(sample_rate_hz=hertz(sample_rate), progress=sys.stderr.isatty(), **options)
    click.echo(json.dumps(signals, allow_nan=False) if as_json else str(signals))
