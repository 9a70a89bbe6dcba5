"""`crml import`."""

from typing import Any

import click

import crml
from crml.cli.options import format_option, loading_call
from crml.errors import hertz


@click.command("import")
@click.argument("source")
@click.option("--from", "from_", required=True, metavar="FORMAT", help="crml23-mat or sigmf.")
@click.option("--out", required=True, metavar="DIR")
@click.option("--splits", metavar="NAME=SHARE,...", help="Of the scenes or recordings.  [default: all are test]")
@click.option("--samples", type=int, metavar="N", help="SigMF: the length of an entry.  [default: 16,384]")
@click.option("--sample-rate", metavar="HZ", help="SigMF: supply or override it.")
@click.option("--sample-type", metavar="T", help="SigMF: supply or override it: cf32, cs16, cs8, cu8 or a datatype.")
@click.option("--center-frequency", metavar="HZ", help="SigMF: supply or override it.")
@click.option("--channel", type=int, metavar="N", help="SigMF: of recordings that have several.  [default: 0]")
@click.option(
    "--flatten", is_flag=True, help="SigMF: make the noise flat, as detect does. Use it to fine-tune for that."
)
@format_option
@click.option("--overwrite", is_flag=True, help="Replace the dataset in the folder. Other files stay.")
def import_(sample_rate: str | None, center_frequency: str | None, **options: Any) -> None:
    """Make a dataset of the CRML23 authors' files, or of annotated SigMF recordings."""
    frequency_hz = hertz(center_frequency, "the centre frequency")
    made = crml.import_(sample_rate_hz=hertz(sample_rate), center_frequency_hz=frequency_hz, **options)
    click.echo(f"{made}. Load it with {loading_call(made.folder)}")
