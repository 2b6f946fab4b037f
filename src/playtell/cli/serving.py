"""The commands of the live service."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from types import ModuleType
from typing import Any

import click

from playtell.cli import options
from playtell.cli.analysis import run_verb, show
from playtell.errors import InputError, import_extra

_POSITIVE = click.FloatRange(0, 1_000_000, min_open=True)

database = click.option(
    "--db",
    default="playtell.db",
    envvar="PLAYTELL_DB",
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="An SQLite file, sqlite:///FILE or postgresql://USER@HOST/NAME.",
)


class _Lines(click.types.StringParamType):
    envvar_list_splitter = "\n"


def _chat_option(app: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        f"--{app.lower()}-webhook",
        envvar=f"PLAYTELL_{app.upper()}_WEBHOOK",
        show_envvar=True,
        metavar="URL",
        help=f"Also tell a {app} channel. The address is a secret.",
    )


def _service(module: str) -> ModuleType:
    return import_extra(f"playtell.service.{module}", "serve")


def _open(address: str, create: bool = False) -> Any:
    return _service("store.database").Database(address, create)


@click.command()
@database
@click.option("--model", metavar="FILE", help="A model from `playtell train`. [default: fit one from the traffic]")
@click.option(
    "--rules", metavar="FILE", help="Your own rules. They replace the live ones whenever the file has changed."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=options.DEFAULT_PORT, type=options.PORT, show_default=True, help="0 for any.")
@click.option("--window", type=_POSITIVE, metavar="DAYS", help="How long an event counts for verdicts. [default: 14]")
@click.option("--retain", type=_POSITIVE, metavar="DAYS", help="Delete events older than this. [default: keep them]")
@click.option("--refresh", type=_POSITIVE, metavar="SECONDS", help="The longest rest between refreshes. [default: 300]")
@click.option("--false-alarms", type=float, metavar="RATE", help="The share of innocents flagged. [default: 0.001]")
@click.option(
    "--webhook", envvar="PLAYTELL_WEBHOOK", show_envvar=True, metavar="URL", help="Send confirmed cases here."
)
@click.option("--webhook-secret", envvar="PLAYTELL_WEBHOOK_SECRET", show_envvar=True, help="What signs the webhooks.")
@click.option(
    "--webhook-header",
    envvar="PLAYTELL_WEBHOOK_HEADERS",
    show_envvar=True,
    multiple=True,
    type=_Lines(),
    metavar="'NAME: VALUE'",
    help="Add a header to the webhook. ${NAME} in its value is read from the environment.",
)
@_chat_option("Discord")
@_chat_option("Slack")
@click.option("--scoring/--no-scoring", default=True, help="Score in this process, or leave that to another.")
def serve(db: str, host: str, port: int, **given: Any) -> None:
    """Run the live service and the review console."""
    server = _service("server")
    settings = _service("settings").ServiceSettings(
        **{name: value for name, value in given.items() if value is not None}
    )
    with _open(db, create=True) as opened:
        server.serve(opened, settings, host, port)


@click.command(cls=options.SectionedCommand)
@click.option(
    "--url", default=f"http://127.0.0.1:{options.DEFAULT_PORT}", show_default=True, metavar="URL", help="The service."
)
@click.option("--follow", is_flag=True, help="Go on sending what the logs gain, until stopped.")
@click.option(
    "--db", metavar="URL", help="The service's database, in place of PLAYTELL_KEY: a key is made for this run."
)
@click.option(
    "--wait",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="How long to wait for the service. [default: 20 at first, then 600; no limit with --follow]",
)
@options.labels
@options.as_json
@click.argument("logs", nargs=-1)
@options.reading
def send(logs: tuple[str, ...], db: str | None, as_json: bool, **settings: Any) -> None:
    """Put LOGS, and any ban lists and owners, into a running service. The key is PLAYTELL_KEY.

    LOGS are whatever `scan` reads. Sending them again adds only what is new.
    """
    from playtell.sending.delivery import sentences

    with _own_key(db, settings["url"], settings["wait"], settings["follow"]) if db else nullcontext() as key:
        totals = run_verb("send", *logs, key=key, **settings)
    show({"tables": totals}, "\n".join(sentences(totals)), as_json)


@contextmanager
def _own_key(db: str, url: str, wait: float | None, follow: bool) -> Iterator[str]:
    """Whoever can open the database may make keys. This one is written nowhere, and revoked when the run ends."""
    from playtell.cli.terminal import progress_bar
    from playtell.sending.run import connect

    access = _service("access")
    with progress_bar(), closing(connect(url, wait, follow)) as client:
        client.await_service()  # One that is just starting may not have made its database yet.
    with _open(db) as opened, opened.write() as connection:
        number, secret = access.create_key(connection, "labeller", "playtell send")
    try:
        yield secret
    finally:
        with _open(db) as opened, opened.write() as connection, suppress(InputError):
            access.revoke_key(connection, number)


@click.group()
def keys() -> None:
    """Create, list and revoke the service's keys."""


@keys.command()
@click.option("--role", required=True, type=click.Choice(["ingest", "labeller", "reviewer", "admin"]))
@click.option("--name", help="Who or what holds it, for the audit log. [default: the role]")
@database
def create(role: str, name: str | None, db: str) -> None:
    """Print a new bearer key. It is stored hashed, so this is the only time that it can be seen."""
    with _open(db, create=True) as opened, opened.write() as connection:
        _, secret = _service("access").create_key(connection, role, name)
    click.echo(secret)


@keys.command("list")
@database
def list_keys(db: str) -> None:
    """Print each key's number, role, state and name."""
    with _open(db) as opened, opened.read() as connection:
        for key in _service("access").list_keys(connection):
            click.echo(f"{key.id}\t{key.role}\t{'revoked' if key.revoked else 'in force'}\t{key.name}")


@keys.command()
@click.argument("number", type=click.IntRange(1, 2**31))
@database
def revoke(number: int, db: str) -> None:
    """Revoke the key with this NUMBER, and its sessions and collector tokens."""
    with _open(db) as opened, opened.write() as connection:
        _service("access").revoke_key(connection, number)
    click.echo(f"Revoked key {number}")


@click.command()
@database
@click.option("--out", required=True, metavar="FILE", help="The copy to write.")
def backup(db: str, out: str) -> None:
    """Copy the service's database, also while it runs."""
    with _open(db) as opened:
        _service("backup").back_up(opened, out)
    click.echo(f"Wrote a backup to {out}")


COMMANDS: list[click.Command] = [serve, send, keys, backup]
