"""What several commands share."""

from collections import Counter
from pathlib import Path

import click

jobs_option = click.option("--jobs", type=int, metavar="N", help="Threads to use.  [default: all cores]")
format_option = click.option(
    "--format", default="arrow", metavar="arrow|parquet", show_default=True, help="Arrow is faster."
)
overwrite_png_option = click.option(
    "--overwrite", is_flag=True, help="Let --png replace a file that this command did not draw."
)


def refuse_repeated_options(command: click.Command, arguments: list[str], parent: click.Context) -> None:
    """Left to itself, click keeps an option's last value and drops the others."""
    parser = command.make_parser(click.Context(command, parent, resilient_parsing=True))
    _, _, given = parser.parse_args(list(arguments))
    for option, count in Counter(given).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise click.UsageError(f"{option.opts[0]} is given {count} times, but {command.name} takes one; keep one")


def loading_call(folder: Path) -> str:
    if set("*?[") & set(str(folder.resolve())):  # `datasets` takes these for a pattern.
        return f"crml.load({folder.as_posix()!r}), or rename it: datasets cannot open a path that has * ? or ["
    # To `datasets`, a bare word such as "parquet" is one of its own builders.
    return f"datasets.load_dataset({(folder if len(folder.parts) > 1 else folder.resolve()).as_posix()!r})"
