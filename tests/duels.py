"""Pairs of players who strafe and shoot at each other, logged 64 times a second. Yaw runs clockwise from the y axis."""

from functools import cache

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d

RATE, ROWS, BURSTS = 64, 960, np.arange(96, 900, 128)
COUNT = 0.022
"""Degrees of one count of everyone's mouse."""


def _wander(rng, rows):
    noise = gaussian_filter1d(rng.standard_normal(ROWS), rows)
    return noise / noise.std()


def counted(degrees):
    return np.rint(degrees / COUNT) * COUNT


def bearing(own, other):
    """The yaw that points at the other."""
    return 90 - np.degrees(
        np.unwrap(np.angle((other["x"] - own["x"]).to_numpy() + 1j * (other["y"] - own["y"]).to_numpy()))
    )


@cache
def duels(accounts=24, sessions=3):
    """A hand follows the opponent late and unsteadily. Every burst of five shots hits with its first."""
    rng, movement, actions, time = np.random.default_rng(0), [], [], np.arange(ROWS) / RATE
    for pair, number in np.ndindex(accounts // 2, sessions):
        names, heading = [f"p{2 * pair + side:02}" for side in (0, 1)], np.exp(2j * np.pi * rng.random())
        paces = [np.tanh(2 * _wander(rng, 25)) * np.exp(0.6j * _wander(rng, 20)) for _ in names]
        places = [heading * (700 * side + 250j * np.cumsum(pace) / RATE) for side, pace in enumerate(paces)]
        for side, name in enumerate(names):
            way = 90 - np.degrees(np.unwrap(np.angle(places[1 - side] - places[side])))
            named = {"account": name, "session": f"{pair}-{number}"}
            view = {
                "yaw": counted(gaussian_filter1d(way, 8) + 2.5 * _wander(rng, 7)),
                "pitch": counted(2 * _wander(rng, 9)),
            }
            movement.append(
                pl.DataFrame({**named, "time": time, "x": places[side].real, "y": places[side].imag, "z": 0.0, **view})
            )
            shots = time[BURSTS[:, None] + 6 * np.arange(5)].ravel()
            actions.append(pl.DataFrame({**named, "time": shots, "action": "shot"}))
            actions.append(pl.DataFrame({**named, "time": time[BURSTS], "action": "hit", "target": names[1 - side]}))
    return pl.concat(movement), pl.concat(actions, how="diagonal")


def changed(movement, account, change, sessions=None):
    """`change` takes one of the account's sessions and the opponent's, and returns new columns as arrays."""
    parts = movement.partition_by("account", "session", as_dict=True)
    for (name, session), own in parts.items():
        if name == account and (sessions is None or session in sessions):
            other = next(rows for (who, where), rows in parts.items() if where == session and who != name)
            parts[name, session] = own.with_columns(**change(own, other))
    return pl.concat(parts.values())
