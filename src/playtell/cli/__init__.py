"""The command line. Its modules import the rest of playtell only when a command runs, so that help is instant."""

import atexit
import gc
import os
import sys
from typing import Any

import click

from playtell.cli import analysis, serving
from playtell.errors import InputError, PlaytellError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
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
def main() -> None:
    """Find bots, aliases, account takeovers and unnatural movement in game logs, with evidence."""
    # Most objects here are modules' own and live to the end, so collecting them is time lost, at exit above all.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # playtell has threads of its own.
    # Polars' allocator reads this on import. Each pass then reuses the pages of the one before it.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:3000,oversize_threshold:0")


for _command in (*analysis.COMMANDS, *serving.COMMANDS):
    main.add_command(_command)
