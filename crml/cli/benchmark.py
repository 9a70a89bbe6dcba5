"""The commands that score predictions and keep the leaderboard."""

import json
from typing import Any

import click

import crml
from crml.cli.options import overwrite_png_option


@click.command()
@click.argument("predictions", metavar="FILE")
@click.option("--track", metavar="NAME", help="Score on a track. It need not be on disk.")
@click.option("--data", metavar="DIR", help="Or score on a dataset folder.")
@click.option("--split", metavar="NAME", help="Of that folder.  [default: test]")
@click.option("--by", metavar="COLUMN", multiple=True, help="Also group by this label; repeatable.")
@click.option("--against", metavar="FILE", help="Also give the paired difference from these predictions.")
@click.option("--png", metavar="FILE", help="Save plots of the scores.")
@overwrite_png_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables.")
def score(as_json: bool, **options: Any) -> None:
    """Score a CSV, JSON Lines or Parquet file of predictions."""
    report = crml.score(**options)
    click.echo(json.dumps(report) if as_json else str(report))


_board = click.option("--folder", default="benchmarks/leaderboard", metavar="DIR", show_default=True)


@click.command()
@click.argument("predictions", metavar="FILE")
@click.option("--track", required=True, metavar="NAME")
@click.option("--name", required=True, help="The model's name.")
@click.option("--who", required=True, help="Its authors.")
@click.option("--what", required=True, help="One line on how it works.")
@click.option("--link", required=True, metavar="URL", help="Its paper or code.")
@click.option("--parameters", required=True, type=int, metavar="N", help="Its number of weights.")
@click.option("--training-data", required=True, metavar="TEXT", help="Such as 'crml23 train, 80,000 entries'.")
@click.option("--training-time", required=True, metavar="TEXT", help="Such as '2 hours'.")
@click.option("--device", required=True, metavar="TEXT", help="What it was trained on.")
@click.option(
    "--sealed", metavar="DIR", help="For maintainers: the sealed round that FILE answers. The row is verified."
)
@click.option("--weights", metavar="FILE", help="For a bundled baseline: its weights, whose hash the row keeps.")
@click.option(
    "--command", metavar="TEXT", help="For a bundled baseline: the command that remakes FILE, which is not kept."
)
@click.option("--overwrite", is_flag=True, help="Replace a row of the same name.")
@_board
def submit(**options: Any) -> None:
    """Check and score predictions, and add them to the leaderboard."""
    click.echo(f"Added {crml.submit(**options)}. Commit {options['folder']}, and open a pull request.")


@click.command()
@click.option("--check", is_flag=True, help="Write nothing: score every row again, and fail if anything is stale.")
@_board
def leaderboard(**options: Any) -> None:
    """Write the leaderboard's table and page."""
    click.echo(crml.leaderboard(**options))
