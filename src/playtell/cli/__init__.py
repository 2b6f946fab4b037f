"""The command line. Its modules import the rest of playtell only when a command runs, so that help is instant."""

import os
import sys
from typing import Any

import click

from playtell.cli import analysis, process, serving
from playtell.errors import InputError, PlaytellError

_START = """\b
Start here:
  playtell demo                           see a report on a simulated world
  playtell scan logs/                     scan your own logs
  playtell scan logs/ --labels bans.txt   also learn from the accounts that you have banned
"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (
            click.ClickException,
            click.exceptions.Exit,
            click.Abort,
            BrokenPipeError,
            KeyboardInterrupt,
            SystemExit,
        ):
            raise
        except BaseException as error:  # A panic in Polars is no Exception.
            if os.environ.get("PLAYTELL_DEBUG"):
                raise
            from playtell.cli.terminal import printable

            expected = isinstance(error, PlaytellError | OSError)
            message = str(error) if expected else f"{type(error).__name__}: {error} (PLAYTELL_DEBUG=1 shows where)"
            if isinstance(error, MemoryError):
                message = "This machine's memory ran out: scan fewer files at once, or convert them to Parquet first."
            print(f"playtell: {printable(message)}", file=sys.stderr)
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(
    cls=_Commands, epilog=_START, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="playtell")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Find bots, aliases, takeovers, cheats and gold farms in game logs, with evidence."""
    process.tune(ends_soon=any(ctx.invoked_subcommand == command.name for command in analysis.COMMANDS))


for _command in (*analysis.COMMANDS, *serving.COMMANDS):
    main.add_command(_command)
