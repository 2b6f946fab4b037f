"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from playtell.cli.reading_options import READING_OPTIONS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


logs = _together(click.argument("logs", nargs=-1, required=True), *READING_OPTIONS)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
cluster = click.option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
families = click.option("--families", metavar="NAME,...", help="Use only these feature families.")
question = _together(
    click.option("--labels", multiple=True, metavar="FILE", help="Known bots and humans, or a list of banned accounts."),
    click.option("--only", metavar="QUESTION,...", help="Ask only these: bots, aliases, takeovers, anomalies."),
    click.option("--method", metavar="NAME", help="Use a published method, such as forest, confusion or lstm."),
    click.option("--false-alarms", type=float, metavar="RATE", help="The share of innocents flagged. [default: 0.001]"),
)
published = _together(
    families,
    click.option("--select", metavar="NAME", help="Feature selection: chi2, variance, gain, wrapper or embedded."),
    click.option("--threshold", type=float, help="The published bot methods' cut, a probability."),
    click.option("--classifier", metavar="NAME", help="For confusion: tree, bayes, svm or knn."),
    click.option("--tau", type=float, help="For confusion: the seconds read of each game."),
    click.option("--theta", type=int, help="For confusion: the fewest games for an account."),
    click.option("--gamma", type=float, help="For confusion: the share of accounts split into surrogates."),
    click.option("--lambda", "lambda_", type=float, help="For confusion: the lowest cluster score kept."),
    click.option("--inputs", metavar="NAME", help="For lstm: positions, or velocities too (velocities)."),
)
