"""Homes, families, phones and a school. One person is banned in the middle of the week, and comes back as another."""

import numpy as np
import polars as pl

from playtell.simulation.cast import DAY, FIRST_DAY, traits

ROWS = 16
FAMILIES, ON_THE_MOVE, PUPILS = 0.12, 0.15, 0.13
"""Shares of the people."""
_VISIT_SECONDS = 2400
_SCHOOL = 0


def evasion(everyone: pl.DataFrame) -> pl.DataFrame:
    """The `account` that is banned and its `evader`, if anybody has two."""
    people = everyone.filter(pl.col("role") == "player").group_by("person", maintain_order=True).agg("account")
    first = people.filter(pl.col("account").list.len() > 1).head(1)
    return first.select(account=pl.col("account").list.first(), evader=pl.col("account").list.last())


def with_evasion(plays: pl.DataFrame, everyone: pl.DataFrame, days: int) -> pl.DataFrame:
    """The banned account plays in the first half of the days, and the evader in the second."""
    pair, since = evasion(everyone), pl.col("start") - FIRST_DAY
    banned, evader = (pl.col("account").is_in(accounts.implode()) for accounts in pair)
    start = pl.when(banned).then(since // 2).when(evader).then((since + days * DAY) // 2).otherwise(since)
    return plays.with_columns(start=FIRST_DAY + start)


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Where more rows are asked for than two a play, connections drop and are made again."""
    visits, count = max(round(rows / plays.height / 2), 1), plays.height
    person, program = plays["person"].to_numpy(), plays["program"].to_numpy()
    family, one_computer = (traits(person // 2, 2, salt=90) < [FAMILIES, 0.5]).T
    roams, pupil = (traits(person, 2, salt=91) < [ON_THE_MOVE, PUPILS]).T
    home = np.where(program >= 0, -program - 1, np.where(family, person // 2 * 2, person))
    computer = np.where((program >= 0) | one_computer, home, person)
    away = (rng.random(count) < 0.5) & (program < 0)
    elsewhere = (roams & away) | plays["taken_over"].to_numpy()
    place = np.select([elsewhere, pupil & away], [rng.integers(1 << 41, 1 << 42, count), _SCHOOL], home)
    # 240.0.0.0/4 is reserved, so that no real address is named.
    octets = (traits(place, 4, salt=92) * [15, 256, 256, 256] + [240, 0, 0, 0]).astype(np.int64).T
    device = np.where(plays["taken_over"], -computer, computer)
    each = plays.select(
        "account",
        "session",
        address=pl.concat_str([pl.Series(str(at), octet) for at, octet in enumerate(octets)], separator="."),
        device=pl.format("pc-{}", pl.Series((traits(device, 1, salt=93)[:, 0] * 1e12).astype(np.int64))),
    ).join(everyone.select("account", "name"), "account", maintain_order="left")
    length = _VISIT_SECONDS * rng.lognormal(0, 0.3, (count, 1)) / visits
    step = np.arange(2 * visits)
    time = plays["start"].to_numpy()[:, None] - 30 + length * (step // 2 + 0.98 * (step % 2))
    events = pl.Series(["login", "logout"]).gather(np.tile(step % 2, count))
    logins = each[np.repeat(np.arange(count), len(step))].with_columns(time=time.ravel().round(), event=events)
    return logins.with_columns(pl.when(event="login").then(pl.col("address", "device")))
