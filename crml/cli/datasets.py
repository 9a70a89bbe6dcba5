"""The commands that make and check datasets."""

import sys
import time
from pathlib import Path
from typing import Any

import click

import crml
from crml.cli.options import format_option, jobs_option, loading_call, overwrite_png_option


@click.command()
@click.option("--preset", metavar="NAME", help="See 'crml presets'.  [default: crml23]")
@click.option("--recipe", metavar="FILE.toml", help="A recipe file, such as 'crml presets NAME' prints.")
@click.option("--track", metavar="NAME", help="A benchmark track: a preset's fixed test split, in data/tracks/NAME.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Change a recipe key; repeatable.")
@click.option("--entries", type=int, metavar="N", help="The total over all splits.  [default: the preset's]")
@click.option("--splits", metavar="NAME=SHARE,...", help="Such as train=0.8,test=0.2.  [default: the preset's]")
@click.option("--seed", metavar="N|random", help="Up to 128 bits.  [default: 0]")
@click.option("--out", metavar="DIR", help="[default: data/<the preset's or the recipe file's name>]")
@format_option
@jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Write the shards on a Dask cluster that shares the folder.")
@click.option("--overwrite", is_flag=True, help="Replace the dataset in the folder. Other files stay.")
def generate(assignments: tuple[str, ...], seed: Any, **options: Any) -> None:
    """Write a dataset.

    The same command again resumes it, and a larger --entries grows it.
    """
    from crml.recipes.text import parse_assignments

    started = time.perf_counter()
    if seed is not None:
        seed = int(seed) if seed.isdecimal() and len(seed) < 100 else seed.lower()
    made = crml.generate(set=parse_assignments(assignments), seed=seed, **options)
    done = (
        f"Wrote {made.written:,} entries in {time.perf_counter() - started:.1f} s." if made.written else "Up to date."
    )
    click.echo(f"{done} {made}, from the seed {made.seed}. Load it with {loading_call(made.folder)}")


@click.command()
@click.argument("name", required=False)
def presets(name: str | None) -> None:
    """List the presets, or print one as a commented recipe file."""
    click.echo(crml.presets(name), nl=False)


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--split", metavar="NAME", help="[default: the first]")
@click.option("--png", metavar="FILE", help="Save the picture, instead of opening a window.")
@overwrite_png_option
def show(folder: str, split: str | None, png: str | None, overwrite: bool) -> None:
    """Draw entries with their labels, and print the dataset's statistics."""
    if png is not None:
        shown = crml.show(folder, split=split, png=png, overwrite=overwrite)
        click.echo(f"{shown.statistics}\nSaved the picture as {png}")
        return
    import matplotlib.pyplot as plt

    figure = plt.figure(Path(folder).name)
    click.echo(crml.show(folder, split=split, figure=figure).statistics)
    if figure.canvas.required_interactive_framework:
        plt.show()
    else:
        click.echo("There is no screen to draw on; pass --png FILE to save the picture.", err=True)


@click.command()
@click.argument("folder", metavar="DIR")
@jobs_option
def verify(folder: str, jobs: int | None) -> None:
    """Check the checksums, then measure the labels again from the samples."""
    click.echo(f"{crml.verify(folder, jobs=jobs, progress=sys.stderr.isatty())}\n{folder} passed.")


@click.command()
@click.option("--out", default="dist/hub", metavar="DIR", show_default=True)
def release(out: str) -> None:
    """Build every preset's folder for the Hugging Face Hub, about 7 GB. It uploads nothing."""
    click.echo(f"Built {' and '.join(map(str, crml.release(out)))}.")
