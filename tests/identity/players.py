"""Small logs of actions in which it is known who played each session."""

import numpy as np
import polars as pl

from playtell.simulation import actions
from playtell.simulation.cast import DAY, FIRST_DAY

CROWD = 40


def played(people, first_day=0, size=120, seed=0):
    """`people` gives each account's list of who played its sessions, one a day."""
    plays = [
        (str(account), f"{account}-{day}", float(FIRST_DAY + day * DAY), person, -1)
        for account, persons in people.items()
        for day, person in enumerate(persons, first_day)
    ]
    plays = pl.DataFrame(plays, schema=["account", "session", "start", "person", "program"], orient="row")
    return actions.generate(plays, size * plays.height, plays, np.random.default_rng([seed, first_day]))


def crowd(sessions):
    """Accounts 0 to 39, each played by the person of that number."""
    return {account: [account] * sessions for account in range(CROWD)}


def dated(rows):
    return rows.with_columns((pl.col("time") * 1e6).cast(pl.Int64).cast(pl.Datetime("us", "UTC")))


def suspects(rows):
    return rows.filter(pl.col("verdict").is_in(["flagged", "review"]))
