"""Options that several commands share."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import click

DEFAULT_PORT, PORT = 8000, click.IntRange(0, 65535)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _Option(click.Option):
    def __init__(self, *arguments: Any, section: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.section = section


class SectionedCommand(click.Command):
    """Its help keeps the options that few people need apart from the rest."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict[str, list[tuple[str, str]]](list, Options=[])
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "section", "Options")].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


_reading = partial(click.option, cls=_Option, section="How files are read, where playtell asks")
_published = partial(click.option, cls=_Option, section="The published methods")


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


reading = _together(
    click.option("--since", metavar="DATE", help="Leave out events before this: 2024-03-01, or an age such as 30d."),
    click.option("--until", metavar="DATE", help="Leave out events from this date or time on."),
    _reading("--column", multiple=True, metavar="OURS=THEIRS", help="Which column is which, as in account=uid."),
    _reading("--table", metavar="NAME", help="The table of files whose name does not say, such as pointer."),
    _reading("--encoding", metavar="NAME", help="The encoding of text files that are not Unicode, such as cp1252."),
    _reading("--time-unit", metavar="UNIT", help="What a bare time counts: s, ms, us, ns, days, or ticks (64hz)."),
    _reading("--time-zone", metavar="NAME", help="The zone of times that name none. [default: UTC]"),
    _reading("--date-order", metavar="ORDER", help="For dates such as 01/02/2024: day-first or month-first."),
    _reading("--decimal", metavar="MARK", help="For numbers such as 1,234: point or comma."),
    _reading("--lenient", is_flag=True, help="Go on past lines that are not understood, and clocks that disagree."),
)
logs = _together(click.argument("logs", nargs=-1, required=True), reading)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
cluster = click.option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
rules = click.option("--rules", metavar="FILE", help="Your own rules: SQL queries in a TOML file.")
labels = click.option(
    "--labels", multiple=True, metavar="FILE", help="Known bots and humans, or a list of banned accounts."
)
question = _together(
    labels,
    click.option(
        "--only", metavar="QUESTION,...", help="Ask only these: bots, aliases, takeovers, anomalies, networks."
    ),
    click.option(
        "--false-alarms",
        type=float,
        metavar="RATE",
        help="The share of innocents that may be flagged. [default: 0.001]",
    ),
)
published = _together(
    _published("--method", metavar="NAME", help="Use a published method, such as forest, confusion or lstm."),
    _published("--families", metavar="NAME,...", help="Use only these feature families."),
    _published("--select", metavar="NAME", help="Feature selection: chi2, variance, gain, wrapper or embedded."),
    _published("--threshold", type=float, help="The published bot methods' cut, a probability."),
    _published("--classifier", metavar="NAME", help="For confusion: tree, bayes, svm or knn."),
    _published("--tau", type=float, help="For confusion: the seconds read of each game."),
    _published("--theta", type=int, help="For confusion: the fewest games for an account."),
    _published("--gamma", type=float, help="For confusion: the share of accounts split into surrogates."),
    _published("--lambda", "lambda_", type=float, help="For confusion: the lowest cluster score kept."),
    _published("--inputs", metavar="NAME", help="For lstm: positions, or velocities too (velocities)."),
)
