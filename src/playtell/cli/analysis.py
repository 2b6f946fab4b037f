"""The commands that work on files."""

import json
import logging
import signal
import sys
from pathlib import Path
from typing import Any

import click

import playtell
from playtell.cli import options
from playtell.errors import import_extra


def run_verb(verb: str, *arguments: Any, **settings: Any) -> Any:
    from playtell.cli.terminal import progress_bar
    from playtell.scratch import stop_as_if_interrupted

    stop_as_if_interrupted()
    given = {name: value for name, value in settings.items() if value not in (None, ())}
    if "labels" in given:
        given["labels"] = {"labels": given["labels"]}  # Always paths here, and never the banned IDs themselves.
    context, logger = click.get_current_context(), logging.getLogger("playtell.logs")

    def shows_reading(record: logging.LogRecord) -> bool:
        """How the reading went is printed here, unless the result will tell it."""
        context.meta["reading"] = getattr(record, "summary", {})
        if context.params.get("as_json"):
            return verb == "evaluate" and record.levelno >= logging.WARNING
        return verb not in ("scan", "demo")

    logger.addFilter(shows_reading)
    context.call_on_close(lambda: logger.removeFilter(shows_reading))
    with progress_bar():
        run = getattr(playtell, verb)
        if sys.platform != "win32":  # Polars, on import, has made a wait for standard input deaf to Ctrl+C.
            signal.siginterrupt(signal.SIGINT, True)
        return run(*arguments, **given)


def show(result: dict[str, Any], sentence: str, as_json: bool) -> None:
    reading = click.get_current_context().meta.get("reading", {})
    click.echo(json.dumps(result | reading, indent=2) if as_json else sentence)


def _show_findings(findings: "playtell.Findings", as_json: bool) -> None:
    from playtell.cli.terminal import print_findings

    if as_json:
        click.echo(json.dumps(findings.summary, indent=2))
    else:
        print_findings(findings)


def _show_tables(heights: dict[str, int], out: str, as_json: bool) -> None:
    listed = ", ".join(f"{table} ({rows:,} rows)" for table, rows in heights.items())
    show({"out": out, "tables": heights}, f"Wrote {listed} to {out}", as_json)


@click.command(cls=options.SectionedCommand)
@click.option("--out", default="playtell-demo", show_default=True, metavar="DIR", help="Where to write.")
@click.option("--open/--no-open", "open_report", default=True, help="Open the report, when run in a terminal.")
@click.option("--serve", is_flag=True, help="Run the live service on simulated traffic instead.")
@click.option(
    "--port", default=options.DEFAULT_PORT, type=options.PORT, show_default=True, help="The port for --serve."
)
@options.as_json
def demo(out: str, open_report: bool, serve: bool, port: int, as_json: bool) -> None:
    """Simulate a small world, scan it, and open the report."""
    if serve:
        import_extra("playtell.service.demo", "serve").serve_demo(port)
        return
    findings = run_verb("demo", out)
    _show_findings(findings, as_json)
    if open_report and sys.stdout.isatty():
        import webbrowser

        webbrowser.open(Path(findings.summary["report"]).resolve().as_uri())


@click.command(cls=options.SectionedCommand)
@options.question
@click.option("--model", metavar="FILE", help="A model from `playtell train`.")
@options.rules
@click.option("--history", multiple=True, metavar="LOGS", help="Earlier logs that are taken to be clean.")
@click.option(
    "--previous", metavar="DIR", help="An earlier scan's --out: mark what is new, and keep its marks and notes."
)
@click.option("--like", metavar="ACCOUNT", help="List the accounts that play most like this one (an ID or a name).")
@click.option(
    "--account",
    multiple=True,
    metavar="ID_OR_NAME",
    help="Put this account's whole file in the report, suspect or not.",
)
@click.option("--out", default="playtell-out", show_default=True, metavar="DIR", help="Where to write the findings.")
@options.cluster
@options.as_json
@options.logs
@options.published
def scan(logs: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Rank and explain the suspects in LOGS: files, folders or globs.

    LOGS may be CSV, JSON, Parquet or Excel exports of chat, profiles, pointer, keys, movement, actions, logins, trades,
    reports or per-account totals; Minecraft, Discord, Telegram, Twitch, IRC or World of Warcraft logs; or StarCraft II
    and Counter-Strike replays.
    """
    _show_findings(run_verb("scan", *logs, **settings), as_json)


@click.command(cls=options.SectionedCommand)
@options.question
@click.option("--out", required=True, metavar="FILE", help="The model file to write.")
@options.cluster
@options.as_json
@options.logs
@options.published
def train(logs: tuple[str, ...], out: str, as_json: bool, **settings: Any) -> None:
    """Learn a model from LOGS. Several folders are several sources, which count equally."""
    model = run_verb("train", *logs, out=out, **settings)
    summary = {"model": out, "version": model.version, "questions": list(model.questions)}
    show(summary, f"Wrote a model for {', '.join(model.questions)} to {out}", as_json)


@click.command(cls=options.SectionedCommand)
@options.question
@options.rules
@click.option("--folds", type=click.IntRange(2), help="The number of folds.")
@click.option("--repeats", type=click.IntRange(1), help="How often random surrogates or injections are drawn.")
@click.option("--out", metavar="DIR", help="Also write the tables and their pictures here.")
@options.cluster
@options.as_json
@options.logs
@options.published
def evaluate(logs: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Measure playtell's method and the published ones on LOGS.

    With --rules, measure what those would have caught instead.
    """
    from playtell.cli.terminal import print_comparisons

    comparisons = run_verb("evaluate", *logs, **settings)
    if as_json:
        tables = [
            {"question": c.question, "title": c.title, "rows": c.rows.fill_nan(None).to_dicts(), "notes": c.notes}
            for c in comparisons
        ]
        click.echo(json.dumps(tables, indent=2))
    else:
        print_comparisons(comparisons)


@click.command(cls=options.SectionedCommand)
@click.option("--out", required=True, metavar="DIR", help="Where to write the tables.")
@options.as_json
@options.logs
def convert(logs: tuple[str, ...], out: str, as_json: bool, **settings: Any) -> None:
    """Write any supported files as playtell's tables, in Parquet."""
    _show_tables(run_verb("convert", *logs, out=out, **settings), out, as_json)


@click.command(cls=options.SectionedCommand)
@click.option("--out", required=True, metavar="FILE", help="A .parquet, .csv or .jsonl file.")
@click.option("--families", metavar="NAME,...", help="Write only these feature families.")
@options.cluster
@options.as_json
@options.logs
def features(logs: tuple[str, ...], out: str, as_json: bool, **settings: Any) -> None:
    """Write every account's features, for your own models."""
    table = run_verb("features", *logs, out=out, **settings)
    _show_tables({"features": table.height}, out, as_json)


@click.command(cls=options.SectionedCommand)
@click.option("--out", required=True, metavar="DIR", help="Where to write the logs; the truth goes in DIR/truth.")
@click.option("--accounts", type=int, help="[default: 300]")
@click.option("--tables", metavar="TABLE,...", help="[default: all]")
@click.option("--rows", type=int, help="Rows in each event table. [default: a usual number an account]")
@click.option("--sessions", type=int, help="Sessions an account. [default: 8]")
@click.option("--days", type=int, help="[default: 7]")
@click.option("--seed", type=int, help="[default: 0]")
@options.as_json
def simulate(out: str, as_json: bool, **world: Any) -> None:
    """Write simulated logs and their truth, at any size."""
    _show_tables(run_verb("simulate", out, **world), out, as_json)


COMMANDS = [demo, scan, train, evaluate, convert, features, simulate]
