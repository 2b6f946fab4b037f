"""Small logs in which it is known who played each session."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from playtell.logs import Table
from playtell.signals import Block, Fingerprint, Signal, Windows
from playtell.simulation import actions
from playtell.simulation.cast import DAY, FIRST_DAY, traits

CROWD = 40


def played(people, first_day=0, size=120, seed=0):
    """`people` gives each account's list of who played its sessions, one a day."""
    plays = [
        (str(account), f"{account}-{day}", float(day * DAY), person, -1)
        for account, persons in people.items()
        for day, person in enumerate(persons, first_day)
    ]
    plays = pl.DataFrame(plays, schema=["account", "session", "start", "person", "program"], orient="row")
    return actions.generate(
        plays.with_columns(shoots=False), size * plays.height, plays, np.random.default_rng([seed, first_day])
    )


def crowd(sessions):
    """Accounts 0 to 39, each played by the person of that number."""
    return {account: [account] * sessions for account in range(CROWD)}


def dated(rows):
    return rows.with_columns(((pl.col("time") + FIRST_DAY) * 1e6).cast(pl.Int64).cast(pl.Datetime("us", "UTC")))


def suspects(rows):
    return rows.filter(pl.col("verdict").is_in(["flagged", "review"]))


HABITS, DEVICE = [f"habit{n}" for n in range(24)], [f"device{n}" for n in range(6)]


class Plain(Fingerprint):
    """Each row is a window, so a test sets exactly how alike two pieces of play are."""

    def blocks(self, learned):
        return [Block("left hand", 12), Block("right hand", 12), Block("the screen", len(DEVICE), device=True)]

    def windows(self, learned, rows):
        index = rows.select("account", "session", start="time", end="time").with_columns(weight=1.0)
        return Windows(index, rows.select(HABITS + DEVICE).to_numpy(order="c").astype(np.float32))


def plain_signal(name):
    return Signal(Table(name, {"time": "time", **dict.fromkeys(HABITS + DEVICE, "number")}), fingerprint=Plain())


def plain(people, first_day=0, windows=4, noise=0.3, salt=0, machines=None):
    """Like `played`, for `Plain`. A list in a person's place gives each window's person. Windows last a minute."""
    rows = pl.DataFrame(
        [
            (
                str(account),
                f"{account}-{day}",
                float(day * DAY + 60 * minute),
                person,
                (machines or {}).get(account, account),
            )
            for account, persons in people.items()
            for day, players in enumerate(persons, first_day)
            for minute, person in enumerate(players if isinstance(players, list) else [players] * windows)
        ],
        schema=["account", "session", "time", "person", "machine"],
        orient="row",
    )
    rng = np.random.default_rng([first_day, salt])
    habits = ndtri(traits(rows["person"], len(HABITS), salt)) + rng.normal(0, noise, (rows.height, len(HABITS)))
    if machines is None:
        device = np.zeros((rows.height, len(DEVICE)))
    else:
        device = ndtri(traits(rows["machine"], len(DEVICE), salt + 100)) + rng.normal(
            0, 0.02, (rows.height, len(DEVICE))
        )
    return rows.drop("person", "machine").hstack(pl.DataFrame(np.hstack([habits, device]), HABITS + DEVICE))
