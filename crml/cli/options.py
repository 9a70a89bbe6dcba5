"""What several commands share."""

from pathlib import Path

import click

jobs_option = click.option("--jobs", type=int, metavar="N", help="Threads to use.  [default: all cores]")
format_option = click.option(
    "--format", default="arrow", metavar="arrow|parquet", show_default=True, help="Arrow is faster."
)


def loading_call(folder: Path) -> str:
    if set("*?[") & set(str(folder.resolve())):  # `datasets` takes these for a pattern.
        return f"crml.load({folder.as_posix()!r}), or rename it: datasets cannot open a path that has * ? or ["
    # To `datasets`, a bare word such as "parquet" is one of its own builders.
    return f"datasets.load_dataset({(folder if len(folder.parts) > 1 else folder.resolve()).as_posix()!r})"
