"""`crml export`."""

from typing import Any

import click

import crml
from crml.cli.options import jobs_option


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--to", required=True, metavar="FORMAT", help="sigmf, coco, yolo, npz or blind.")
@click.option("--out", required=True, metavar="DIR")
@click.option("--split", metavar="NAME", help="Only this one.  [default: all; for blind, test]")
@click.option("--image-size", type=int, metavar="PIXELS", help="For coco and yolo.  [default: 128 to 512, by length]")
@jobs_option
@click.option("--overwrite", is_flag=True, help="Replace an earlier export in --out. Other files stay.")
def export(folder: str, to: str, **options: Any) -> None:
    """Write a dataset in another tool's format.

    coco and yolo are spectrograms with boxes. blind is only the inputs, shuffled, under opaque ids.
    """
    onward = f" They are blind; score answers with --data {folder}" if to.lower() == "blind" else ""
    click.echo(f"{crml.export(folder, to=to, **options)}.{onward}")
