"""Play made of short combinations. A person has favourites, a pace for each and a layout of hotkeys."""

import numpy as np
import polars as pl

from playtell.simulation.cast import traits
from playtell.simulation.shooting import shots

ROWS = 640

_COMBINATIONS = np.array(
    [
        combination.split()
        for combination in (
            "target attack skill",
            "target skill skill",
            "skill attack loot",
            "move move target",
            "move jump move",
            "loot bag equip",
            "bag item attack",
            "map move mount",
            "attack dodge attack",
            "dodge item skill",
            "gather loot move",
            "talk trade bag",
            "jump skill dodge",
            "mount map gather",
            "item target attack",
            "equip talk map",
        )
    ]
)
_KINDS, _KIND_OF = np.unique(_COMBINATIONS, return_inverse=True)
_HOTKEYS = 8
_NAMES = pl.Series([*_KINDS, *(f"skill{key + 1}" for key in range(_HOTKEYS))])
_STEPS = _COMBINATIONS.shape[1]
_SHARPNESS_OF_TASTE = 3
_LOOP = 4
"""Combinations in a program's loop."""
_LOOPER, _JITTERER, _TICKER = range(3)
_TICK = 0.5


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    count, choices = plays.height, len(_COMBINATIONS)
    length = max(round(rows / count / _STEPS), 1)
    program = plays["program"].to_numpy()
    bot, style = program >= 0, np.where(program >= 0, program % 3, -1)
    player = np.where(bot, program, plays["person"].to_numpy())

    taste = (traits(player, choices, salt=60) ** _SHARPNESS_OF_TASTE * rng.lognormal(0, 0.2, (count, choices))).cumsum(
        1
    )
    draws = rng.random((count, length)) * taste[:, -1:]
    chosen = sum((draws > edge[:, None] for edge in taste.T[:-1]), np.zeros((count, length), np.int8))
    loops = np.isin(style, [_LOOPER, _JITTERER])
    chosen[loops] = np.argsort(traits(player[loops], choices, salt=61))[:, np.arange(length) % _LOOP]

    pace = traits(player, choices * _STEPS, salt=62).reshape(count, choices, _STEPS)
    pace = np.array([1.5, 0.3, 0.3]) * np.exp(2.4 * (pace - 0.5) + rng.normal(0, 0.05, (count, 1, 1)))
    wobble = np.select([style == _LOOPER, style == _JITTERER], [0.002, 0.15], 0.3)[:, None, None]
    noise = np.exp(wobble * rng.standard_normal((count, length, _STEPS), np.float32))
    gaps = (pace[np.arange(count)[:, None], chosen] * noise).reshape(count, -1)
    gaps[style == _TICKER] = _TICK

    # The layout belongs to the account, so an alias has other hotkeys.
    layout = traits(plays["account"].cast(pl.Int64), 1, salt=63)[:, :, None] * _HOTKEYS
    key = (layout.astype(np.int8) + chosen[:, :, None] + np.arange(_STEPS, dtype=np.int8)) % _HOTKEYS
    action = np.where((_COMBINATIONS == "skill")[chosen], len(_KINDS) + key, _KIND_OF[chosen])
    time = plays["start"].to_numpy()[:, None] + gaps.cumsum(axis=1).round(3)
    of_play = np.repeat(np.arange(count), length * _STEPS)
    own = plays.select("account", "session")[of_play].with_columns(
        time=time.ravel(), action=_NAMES.gather(action.ravel())
    )
    return pl.concat([own, shots(plays)])
