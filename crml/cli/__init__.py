"""The `crml` command. Each subcommand is a thin call of the Python function of the same name."""

import atexit
import gc
import logging
import sys

import click

from crml.cli import benchmark, datasets, exporting, importing
from crml.cli.options import refuse_repeated_options
from crml.errors import CrmlError
from crml.system.lazy import plugins


class _Commands(click.Group):
    """Other packages add commands through the entry point group `crml.commands`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *plugins("crml.commands")})

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.commands and name in plugins("crml.commands"):
            self.add_command(plugins("crml.commands")[name].load(), name)
        return self.commands.get(name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeated_options(command, arguments, ctx)
        return name, command, arguments


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="crml")
def commands() -> None:
    """Generate RF machine-learning datasets, check their labels, and score models on them."""


for _command in (
    datasets.generate,
    datasets.presets,
    datasets.show,
    datasets.verify,
    datasets.release,
    benchmark.score,
    benchmark.submit,
    benchmark.leaderboard,
    exporting.export,
    importing.import_,
):
    commands.add_command(_command)


def main() -> None:
    # Collecting among the objects that numba's import makes, on the way in and out, costs a fifth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("crml")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        sys.exit(commands(prog_name="crml", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return
    except click.ClickException as error:
        message, status = error.format_message(), 2
    except click.Abort:
        message, status = "interrupted", 130
    except CrmlError as error:
        message, status = str(error), 1
    except OSError as error:
        message, status = f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    for line in message.splitlines():
        click.echo(f"error: {line}", err=True)
    sys.exit(status)
