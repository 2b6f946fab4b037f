"""Simulated movement, and ways to alter one session of it."""

from functools import cache

import numpy as np
import polars as pl

from playtell.simulation import World
from playtell.simulation.cast import Shares

SESSION_ROWS = 600
ROW = pl.int_range(pl.len()).over("account", "session")


@cache
def honest(accounts=30, seed=0, sessions=3):
    """People with no cheat among them, on one map, with `time` in seconds from the start of each session."""
    world = World(accounts, ("movement",), accounts * sessions * SESSION_ROWS, sessions, 7, seed, Shares(0, 0, 0, 0, 0))
    rows = world.logs()["movement"].drop("map")
    return rows.with_columns(pl.col("x", "y", "z", "yaw", "pitch").cast(pl.Float64), time=ROW / 8)


def unbroken(rows):
    """At most one session an account, with no respawn from row 150 to 450."""
    step = (pl.col("x").diff() ** 2 + pl.col("y").diff() ** 2).sqrt()
    calm = rows.group_by("account", "session", maintain_order=True).agg(calm=step.slice(150, 300).max() < 40)
    return calm.filter("calm").unique("account", keep="first", maintain_order=True)["session"].to_list()


def altered(rows, session, change):
    """`change` takes a session's positions (complex) and returns others."""
    own = (rows["session"] == session).to_numpy()
    position = rows["x"].to_numpy() + 1j * rows["y"].to_numpy()
    position[own] = change(position[own].copy())
    return rows.with_columns(x=position.real.round(), y=position.imag.round())


def with_steps(first, steps):
    """Replace the steps from row `first` on, and carry on from there until the next respawn."""

    def change(position):
        moves = np.diff(position, prepend=position[0])
        stop = first + len(steps)
        until = stop + np.argmax(np.append(np.abs(moves[stop:]) > 60, True))
        moves[first:stop] = steps
        position[first:until] = position[first - 1] + np.cumsum(moves[first:until])
        return position

    return change


def jumping(row, to, start=None):
    """Jump to a place at `row`. With `start`, the life is first shifted so that the jump leaves from there."""

    def change(position):
        if start is not None:
            position[200:row] += start - position[row - 1]
        return with_steps(row, [to - position[row - 1]])(position)

    return change
