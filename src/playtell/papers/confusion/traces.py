"""A game's opening as counts of hotkeys and selections."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from playtell.errors import InputError
from playtell.signals import Events

GAME = ["account", "session"]
HOTKEYS_AND_SELECTIONS = "(?i)hotkey|select|^base$|mineral"
MOST_ACTIONS = 200
MOST_ACCOUNTS, MOST_GAMES = 2_000, 20_000
USUAL_THETAS = (20, 10, 5, 2)
ENOUGH_ACCOUNTS = 30


@dataclass(frozen=True)
class Traces:
    games: pl.DataFrame
    """`account` and `session`, sorted."""
    values: np.ndarray
    theta: int

    @classmethod
    def of(cls, events: Events, tau: float, theta: int | None, exempt: pl.Series) -> "Traces":
        """Of the accounts with `theta` games. Unset, it is 20, or less if that leaves too few accounts."""
        context: list[str] = [column for column in ("faction", "outcome") if column in events.columns]
        counts = events.by_account.gather(partial(_count, tau, context), [*GAME, "time", "action", *context])
        counts = counts.filter(~pl.col("account").is_in(exempt.implode()))
        named = counts.filter(pl.col("action").str.contains(HOTKEYS_AND_SELECTIONS))
        counts = named if named.height else counts
        games = counts.sort("action").group_by(GAME).agg(pl.col(context).first()).sort(GAME)
        played = games["account"].unique_counts()
        theta = theta or next((n for n in USUAL_THETAS if (played >= n).sum() >= ENOUGH_ACCOUNTS), USUAL_THETAS[-1])
        games = games.filter(pl.len().over("account") >= theta)
        if games.height > MOST_GAMES or games["account"].n_unique() > MOST_ACCOUNTS:
            raise TooManyGames(
                f"The method confusion takes at most {MOST_ACCOUNTS:,} accounts and {MOST_GAMES:,} games, "
                f"and {theta} games or more (--theta) leave {games['account'].n_unique():,} and {games.height:,}."
            )
        counts = counts.join(games.select(GAME).with_row_index("game"), on=GAME)
        actions = counts.group_by("action").agg(pl.col("len").sum()).sort("len", "action").tail(MOST_ACTIONS)
        counts = counts.join(actions.select("action").with_row_index("column"), on="action")
        values = np.zeros((games.height, actions.height))
        values[counts["game"].to_numpy(), counts["column"].to_numpy()] = counts["len"].to_numpy()
        flags = [
            games[column].eq_missing(value).to_numpy()
            for column in context
            for value in games[column].drop_nulls().unique().sort().head(MOST_ACTIONS)
        ]
        return cls(games.select(GAME), np.column_stack([values, values.sum(axis=1), *flags]), theta)


class TooManyGames(InputError):
    """A classifier with a class for every account does not scale."""


def _count(tau: float, context: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    early = rows.filter(pl.col("time") - pl.col("time").first().over(GAME) <= tau)
    return early.group_by(*GAME, "action").agg(pl.len(), pl.col(context).first())
