"""Two samples of play, for a moderator to compare: the habits that they share, how rare that is, and the play.

They are two accounts side by side, or one before and after.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from playtell.learning.sampling import evenly
from playtell.pictures import Card, Lane, Picture, Quote, Strip, mention
from playtell.scorers.identity.embeddings import Embeddings
from playtell.scorers.identity.trials import IdentitySettings
from playtell.scorers.identity.windows import SESSION
from playtell.signals import Dataset, Events
from playtell.signals.events import places_of, run_offsets, span_played, when_played
from playtell.signals.registry import fingerprint_of
from playtell.signals.shared.segments import each, owners, ranges, running_sums

FEWEST_OTHERS, MOST_OTHERS = 10, 400
LEAST_WEIGHT = IdentitySettings.least_weight
HABITS_SHOWN = 6
MOST_SESSIONS = 60
SESSIONS_AT_LEAST = 4
"""A side's rows come from this many sessions, where it has them."""
_STRIP_STEPS = 400
_PLAYED = dict.fromkeys(SESSION, pl.String) | dict.fromkeys(["when", "since", "until"], pl.Float64)
_PICK = {"pair": pl.Int64, "side": pl.Int64}


@dataclass(frozen=True)
class RankedHabit:
    name: str
    device: bool
    closer: int
    """The number of `others` that are as close to the first of two samples as the second is."""
    others: int
    signal: str

    @property
    def share(self) -> float:
        return self.closer / self.others


class Yardstick:
    """A bounded sample of the accounts in one signal."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        weights = np.bincount(embeddings.account, embeddings.weights)
        # Chance alone puts an account with next to no play far from everyone, which would make any habit look rare.
        enough = min(LEAST_WEIGHT, np.sort(weights)[-FEWEST_OTHERS:][0])
        self._rows = evenly(np.flatnonzero(weights >= enough), MOST_OTHERS)
        self._sketches = np.stack([embeddings.sketch(embeddings.sessions_of(row)) for row in self._rows], axis=2)

    def habits(self, first: np.ndarray, second: np.ndarray, involved: Sequence[int]) -> list[RankedHabit]:
        """Of two sketches. The `involved` accounts are not among the others."""
        others = np.logical_and.reduce([self._rows != account for account in involved])
        distances = ((self._sketches - first[:, :, None]) ** 2).sum(axis=1)
        closer = ((distances <= ((second - first) ** 2).sum(axis=1)[:, None] + 1e-9) & others).sum(axis=1)
        count, varies = max(int(others.sum()), 1), distances.max(axis=1) > 1e-9
        return [
            RankedHabit(block.habit, block.device, int(closer[number]), count, self._embeddings.signal)
            for number, block in enumerate(self._embeddings.habits)
            if varies[number]
        ]


def habit_pictures(habits: Sequence[RankedHabit], title: str, column: str, caption: str) -> list[Picture]:
    """A table of the first few habits."""
    several = len({habit.signal for habit in habits}) > 1
    rows: list[list[str | Quote]] = [
        [
            habit.name.capitalize() + f" ({habit.signal})" * several + " (device)" * habit.device,
            f"{habit.closer} of {habit.others}",
        ]
        for habit in habits[:HABITS_SHOWN]
    ]
    return [Card(title=title, caption=caption, header=["Habit", column], rows=rows)] if habits else []


class Played(NamedTuple):
    account: str
    session: str
    when: float | None
    since: float | None = None
    until: float | None = None
    """Where only a part of the session is meant."""


def pairs_of_accounts(
    data: Dataset, played: Sequence[Embeddings], pairs: Sequence[Sequence[str]]
) -> list[list[Picture]]:
    """For each pair, its latest play in each signal that both have, then when they played."""
    ends = [(pair, side, account) for pair, both in enumerate(pairs) for side, account in enumerate(both)]
    wanted = pl.DataFrame(ends, _PICK | {"account": pl.String}, orient="row")
    shown: list[list[Picture]] = [[] for _ in pairs]
    spans = []
    for embeddings in played:
        events = data.events(embeddings.signal)
        dated = events.source.dated
        picks = wanted.join(embeddings.sessions, on="account").sort(when_played(dated), "session", descending=True)
        names = [[mention(0), mention(1)]] * len(pairs)
        for own, more in zip(shown, _contrasted(embeddings.signal, [(events, picks)], names, alike=True), strict=True):
            own += more
        spans.append(wanted.join(embeddings.all_sessions, on="account").select(*_PICK, *span_played(dated)))
    for pair, strip in _strips(pl.concat(spans).drop_nulls()).items():
        shown[pair].insert(2, strip)
    return [
        [structs.replace(each, accounts=list(both)) for each in own] for own, both in zip(shown, pairs, strict=True)
    ]


def before_and_after(
    signal: str, events: Events, earlier: Events, suspects: Sequence[tuple[list[Played], list[Played]]]
) -> list[list[Picture]]:
    """Each of `suspects` is its sessions, and those in `earlier` that it was held against."""
    picks: tuple[list[tuple[object, ...]], ...] = ([], [])
    names = []
    for pair, (own, others) in enumerate(suspects):
        first = min((each.when for each in own if each.when is not None), default=None)
        if first is not None and all(each.when is not None for each in others):
            start, dated = first, sorted(others, key=lambda each: each.when or 0)
            before = [each for each in reversed(dated) if (each.when or 0) < start]
            others, day = before or dated, f"{datetime.fromtimestamp(first, UTC):%Y-%m-%d}"
            names.append([f"in question, {day}", "the owner, before" if before else "the owner, later"])
        else:
            names.append(["in question", "the owner"])
        for side, sessions in enumerate((own, others)):
            picks[side].extend((pair, side, *each) for each in sessions[:MOST_SESSIONS])
    strange, usual = (pl.DataFrame(each, {**_PICK, **_PLAYED}, orient="row") for each in picks)
    picked = [(events, pl.concat([strange, usual]))] if earlier is events else [(events, strange), (earlier, usual)]
    return _contrasted(signal, picked, names, alike=False)


def _contrasted(
    signal: str, picked: Sequence[tuple[Events, pl.DataFrame]], names: Sequence[Sequence[str]], alike: bool
) -> list[list[Picture]]:
    """Sessions are picked for a `pair` and a `side`, the most wanted first."""
    fingerprint, parts = fingerprint_of(signal), []
    shown: list[list[Picture]] = [[] for _ in names]
    if not fingerprint.contrasted_rows:
        return shown
    for events, picks in picked:
        picks = picks.select(*_PICK, *SESSION, pl.col("^(since|until)$")).group_by(*_PICK).head(MOST_SESSIONS)
        parts.append(events.by_account.gather(partial(_picked, picks, fingerprint.contrasted_rows)))
    rows = pl.concat(parts, how="diagonal_relaxed").sort(*_PICK, maintain_order=True)
    whole = rows.group_by("pair").agg(pl.col("side").n_unique()).filter(side=2)["pair"].sort()
    rows = rows.filter(pl.col("pair").is_in(whole.implode())).with_columns(pl.col("pair").rank("dense").cast(int) - 1)
    drawn = fingerprint.contrast(picked[0][0], rows, [names[pair] for pair in whole], alike) if rows.height else []
    for pair, pictures in zip(whole, drawn, strict=True):
        shown[pair] = pictures
    return shown


def _picked(picks: pl.DataFrame, most: int, rows: pl.DataFrame) -> pl.DataFrame:
    places = places_of(picks["account"], None, rows)
    keys = rows.select(SESSION)[places]
    offsets = run_offsets(keys, *SESSION)
    sessions = keys[offsets[:-1]].with_columns(first=places[offsets[:-1]], end=places[offsets[1:] - 1] + 1)
    picks = picks.join(sessions, on=SESSION, maintain_order="left")
    first, end = (picks[name].to_numpy(writable=True) for name in ("first", "end"))
    for bound, name in ((first, "since"), (end, "until")):
        for at in picks[name].is_not_null().arg_true() if name in picks.columns else ():
            bound[at] = first[at] + rows["time"][int(first[at]) : int(end[at])].search_sorted(picks[name][at])
    sides = run_offsets(picks, *_PICK)
    sizes = np.minimum(end - first, each(most // np.diff(sides).clip(1, SESSIONS_AT_LEAST), sides))
    sizes *= running_sums(sizes, sides) - sizes < most
    order = np.lexsort([first, owners(sides)])
    return rows[ranges(first[order], sizes[order])].hstack(picks.select(*_PICK)[np.repeat(order, sizes[order])])


def _strips(spans: pl.DataFrame) -> dict[int, Strip]:
    """Sessions that would be drawn as one are one."""
    step = (pl.col("end").max() - pl.col("start").min()).over("pair") / _STRIP_STEPS
    spans = spans.sort(*_PICK, "start").with_columns(step=step)
    apart = (pl.col("start") - pl.col("end").cum_max().shift() > pl.col("step")).fill_null(True).cum_sum().over(*_PICK)
    merged = spans.group_by(*_PICK, apart.alias("stay"), maintain_order=True).agg(
        pl.col("start").min(), pl.col("end").max()
    )
    lanes: dict[int, list[Lane]] = {}
    for pair, side, starts, ends in (
        merged.group_by(*_PICK, maintain_order=True).agg(pl.col("start", "end").round()).rows()
    ):
        lanes.setdefault(pair, []).append(Lane(mention(side), list(zip(starts, ends, strict=True))))
    caption = "One person seldom plays both at once, and an evader starts where the other stops."
    return {
        pair: Strip(title="When they played", caption=caption, lanes=own, names_others=True)
        for pair, own in lanes.items()
        if own[1:]
    }
