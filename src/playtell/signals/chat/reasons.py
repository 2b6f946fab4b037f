"""The counts against a chat suspect, as reasons that a moderator can check and as the messages that were counted."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from playtell.pictures import Picture, Quote, Quotes, mention
from playtell.prose import Reason, reason, reason_lists
from playtell.runner import Partitions
from playtell.signals.chat import counts
from playtell.signals.chat.automation import Settings
from playtell.signals.chat.text import QUOTE_CHARACTERS
from playtell.signals.chat.timing import FINEST_TICK, MINUTE
from playtell.signals.chat.transcript import messages_at, when
from playtell.signals.events import Events
from playtell.signals.meter import duration
from playtell.signals.shared.odds import Row

MOST_REASONS, MOST_SHOWN = 3, 6
WORTH_SAYING = 1.0
"""Nats, for any sign but the strongest."""
_SHOWN = ("who", "row", "link", "cue", "gap", "timed", "gaps", "period", "slip")
_SPAM = ("flood", "burst", "rooms")

Case = tuple[Row, list[tuple[str, list[Row]]]]
"""An account's counts, and its strongest signs with some lines of each."""
Said = tuple[Any, ...]
"""A reason's template, then its values."""


class Line(NamedTuple):
    account: str
    text: str
    time: float | None


@dataclass(frozen=True)
class Suspects:
    events: Events
    marked: Partitions
    weighed: pl.DataFrame
    """From `automation.weigh`, with `account`."""
    settings: Settings
    _cases: dict[str, Case] = field(default_factory=dict)
    _lines: dict[int, Line] = field(default_factory=dict)
    """By their rows. Reasons and pictures rest on the same lines, which are fetched once."""

    def reasons(self, accounts: pl.Series) -> pl.Series:
        cases, lines = self._cases_of(accounts), self._lines

        def plainest(counted: Row, shown: list[Row]) -> Row:
            """One that has a link if most do, and no row of names in place of its words."""
            linked = _mostly_linked(counted)
            return min(shown, key=lambda each: (linked and not each["link"], lines[each["row"]].text.count("@")))

        def said(counted: Row, sign: str, shown: list[Row]) -> Reason:
            template, *values = _SIGNS[sign].say(counted | shown[0], self.settings)
            others = [lines[each["row"]].account for each in shown if lines[each["row"]].account != counted["account"]]
            quote = lines[counted["flood_row"] if sign == "flood" else plainest(counted, shown)["row"]].text
            quote = quote[:QUOTE_CHARACTERS] + "…" * (len(quote) > QUOTE_CHARACTERS)
            values = [f"{value:,.0f}" if isinstance(value, int | float) else value for value in values]
            return reason(template, *values, accounts=others[:1], quote=quote if _SIGNS[sign].quoted else None)

        return reason_lists([said(counted, *each) for each in signs] for counted, signs in cases)

    def pictures(self, accounts: pl.Series) -> list[list[Picture]]:
        cases, lines = self._cases_of(accounts), self._lines

        def picture(account: str, sign: str, shown: list[Row]) -> Quotes:
            quotes: list[Quote] = []
            others: dict[str, str] = {}
            for each in shown:
                for speaker, text, time in (lines[row] for row in (each["cue"], each["row"]) if row is not None):
                    notes = [when(time)]
                    if speaker != account:
                        notes.append("by " + others.setdefault(speaker, mention(len(others))))
                    if each["gap"]:
                        notes.append(f"{each['gap']:,.3f}".rstrip("0").rstrip(".") + " s after the last")
                    quotes.append(Quote(text, ", ".join(filter(None, notes))))
            title, caption = _SIGNS[sign].title, _SIGNS[sign].caption
            return Quotes(title=title, caption=caption, quotes=quotes, accounts=list(others), names_others=bool(others))

        return [[picture(counted["account"], *each) for each in signs] for counted, signs in cases]

    def _cases_of(self, accounts: pl.Series) -> list[Case]:
        if new := [account for account in accounts.unique() if account not in self._cases]:
            self._fetch(self.weighed.filter(pl.col("account").is_in(new)))
        return [self._cases[account] for account in accounts if account in self._cases]

    def _fetch(self, suspects: pl.DataFrame) -> None:
        s = self.settings
        nats = {sign: pl.sum_horizontal(f"{part}_nats" for part in (sign, *_SIGNS[sign].also)) for sign in _SIGNS}
        nats |= {sign: nats[sign] * pl.col("spams") for sign in _SPAM}
        chosen = suspects.select("who", "part_time", "series", "is_exact", **{f"{k}_tells": v for k, v in nats.items()})
        own = self.marked.rekey(partial(_lines_of, chosen["who"]), "who").gather(partial(_shown, s, chosen))
        copied = self.marked.rekey(partial(_copies_of, s, suspects["key"].drop_nulls()), "key", counts.COPIED)
        floods = copied.gather(partial(_fellows, s, suspects["flood_row"].drop_nulls()))
        every = pl.concat([own, floods], how="diagonal_relaxed")
        shown = defaultdict(list)
        for each in every.iter_rows(named=True):
            shown[each["who"], each["sign"]].append(each)
        for counted, weights in zip(
            suspects.iter_rows(named=True), suspects.select(**nats).iter_rows(named=True), strict=True
        ):
            telling = (sign for sign, weight in weights.items() if weight and shown[counted["who"], sign])
            ranked = sorted(telling, key=lambda sign: -weights[sign])
            signs = [sign for sign in ranked if weights[sign] >= (WORTH_SAYING if sign != ranked[0] else 1e-9)]
            self._cases[counted["account"]] = (
                counted,
                [(sign, shown[counted["who"], sign]) for sign in signs[:MOST_REASONS]],
            )

        rows = pl.concat([every["row"], every["cue"], suspects["flood_row"]]).drop_nulls()
        self._lines.update({row: Line(*line) for row, *line in messages_at(self.events, rows).iter_rows()})


def _lines_of(who: pl.Series, lines: pl.DataFrame) -> pl.DataFrame:
    return lines.filter(pl.col("who").is_in(who.implode()))


def _shown(s: Settings, chosen: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """For each suspect and `sign` that tells against it, some of the lines that were counted, with `cue` or `gap`."""
    lines = counts.in_sittings(s, lines).join(chosen, on="who", maintain_order="left")
    lines = lines.with_columns(**counts.rates(s, lines), place=pl.int_range(pl.len()))

    def of(sign: str) -> pl.DataFrame:
        return lines.filter(pl.col(f"{sign}_tells") > 0)

    def on_duty(sign: str) -> pl.DataFrame:
        return of(sign).filter(pl.col("on_duty") | ~pl.col("part_time"))

    def up_to_peak(sign: str, rate: str, seconds: pl.Expr | float, *same: str) -> pl.DataFrame:
        """The lines of so many seconds before the one with the highest rate."""
        peak = of(sign).filter(pl.col(rate) == pl.col(rate).max().over("who")).unique("who", keep="first")
        peak = peak.select("who", *same, peak="place", since=pl.col("clock") - seconds)
        before = lines.join(peak, on=["who", *same], maintain_order="left")
        return before.filter(pl.col("place") <= pl.col("peak"), pl.col("clock") >= pl.col("since"))

    def evenly(rows: pl.DataFrame) -> pl.DataFrame:
        step = pl.int_range(pl.len()) * (MOST_SHOWN - 1) // (pl.len() - 1).clip(1)
        return rows.filter(step.is_first_distinct().over("who"))

    # The templates take turns, two uses at a time, so that both the repeats and a rotation show.
    used = (
        on_duty("templates")
        .filter("own")
        .with_columns(
            turn=pl.int_range(pl.len()).over("who", "template") // 2,
            often=pl.len().over("who", "template").cast(pl.Int64),
            first=pl.col("place").min().over("who", "template"),
        )
    )
    parts = {
        "templates": used.sort("turn", -pl.col("often"), "first", "place"),
        "commands": on_duty("commands").drop_nulls("command").rename({"command": "cue"}),
        "calls": on_duty("calls").filter("own").drop_nulls("called").rename({"called": "cue"}),
        "timer": _timed(s, of("timer"), chosen),
        "burst": up_to_peak("burst", "burst", MINUTE - FINEST_TICK / 2, "wording"),
        "rooms": up_to_peak("rooms", "rooms", s.hopping, "wording").unique(
            ["who", "room"], keep="last", maintain_order=True
        ),
        "pace": evenly(up_to_peak("pace", "fast_for", pl.col("fast_for")).filter("substantial")),
        "awake": evenly(up_to_peak("awake", "awake_for", pl.col("awake_for"))),
    }
    kept = pl.selectors.by_name(*_SHOWN, require_all=False)
    first = pl.int_range(pl.len()).over("who") < MOST_SHOWN
    return pl.concat(
        [rows.filter(first).select(kept, sign=pl.lit(sign)) for sign, rows in parts.items()], how="diagonal_relaxed"
    )


def _timed(s: Settings, lines: pl.DataFrame, chosen: pl.DataFrame) -> pl.DataFrame:
    """The posts that were on time, longest run first, with the totals of their series."""

    def of_series(number: int, series: str) -> pl.DataFrame:
        own = lines.filter(series=number)
        pairs = pl.DataFrame(counts.gaps(s, own, series))
        return pairs.hstack(own.select("who", "row")[pairs["place"]])

    pairs = pl.concat(of_series(*each) for each in enumerate(counts.SERIES))
    pairs = pairs.join(chosen, on="who", maintain_order="left")
    pairs = pairs.with_columns(hit=pl.when("is_exact").then("exact").otherwise("steady"), gaps=pl.len().over("who"))
    hits = pairs.with_columns(run=pl.struct("who", "run", "hit").rle_id()).filter("hit")
    totals = {"timed": pl.len(), "period": pl.col("gap").quantile(0.5, "lower"), "slip": pl.col("off").max()}
    hits = hits.with_columns(**{name: total.over("who") for name, total in totals.items()}, long=pl.len().over("run"))
    return hits.sort("long", descending=True, maintain_order=True)


def _copies_of(s: Settings, keys: pl.Series, lines: pl.DataFrame) -> pl.DataFrame:
    return counts.copies(s, lines.filter(pl.col("key").is_in(keys.implode())))


def _fellows(s: Settings, flood_rows: pl.Series, copied: pl.DataFrame) -> pl.DataFrame:
    """For each suspect in a flood, the first line of each of its wave's first accounts."""
    waves = counts.in_waves(s, copied)
    first = waves.unique(["wave", "who"], keep="first", maintain_order=True).group_by("wave").head(MOST_SHOWN)
    suspects = waves.filter(pl.col("row").is_in(flood_rows.implode())).select("wave", "who")
    fellows = suspects.join(first.select("wave", "row"), on="wave", maintain_order="left_right")
    return fellows.select("who", "row", sign=pl.lit("flood"))


def _of_its_messages(c: Row, count: str, rest: str, *values: Any) -> Said:
    if c["part_time"]:
        opening = "In {} of its {} sittings, {} of {} messages "
        return opening + rest, c["sittings"], c["all_sittings"], c[count], c["messages"], *values
    return "{} of its {} messages " + rest, c[count], c["messages"], *values


def _mostly_linked(c: Row) -> bool:
    return 2 * c["linked"] > c["templated"]


def _templates(c: Row, _: Settings) -> Said:
    one = c["templates"] == 1
    if c["fillings"] == c["templates"]:
        rest = "are one line, word for word" if one else "are one of {} lines, word for word"
    elif 2 * c["tagged"] > c["templated"]:
        rest = "open with the same tag" if one else "open with a fixed tag or follow a template"
    else:
        rest = "follow one template" if one else "follow one of {} templates"
    values = [c["templates"]] * ("{}" in rest)
    if _mostly_linked(c):
        rest, values = rest + ", and {} of those have a link", [*values, c["linked"]]
    return _of_its_messages(c, "templated", rest, *values)


def _at_once(c: Row, s: Settings, on_a_coarse_clock: str) -> tuple[str, list[str]]:
    fine = s.matching.is_fine(np.array(c["tick"]))
    return ("within {} of", [duration(s.matching.answer)]) if fine else (on_a_coarse_clock, [])


def _commands(c: Row, s: Settings) -> Said:
    soon, values = _at_once(c, s, "straight after")
    return _of_its_messages(c, "answering", f"come {soon} another player's command, as this answer does", *values)


def _calls(c: Row, s: Settings) -> Said:
    soon, values = _at_once(c, s, "just after")
    rest = f"are stock replies that come {soon} a line that names it, or whose writer they name"
    return _of_its_messages(c, "calling", rest, *values)


def _timer(c: Row, s: Settings) -> Said:
    between = ("repeats of a line", "messages of one template", "its longer messages")[c["series"]]
    opening = f"{{}} of {{}} pauses between {between} are "
    period = f"{c['period']:.0f} s" if c["period"] < 10 * MINUTE else duration(c["period"])
    if not c["is_exact"]:
        rest = "within a factor of {} of the pause before; the usual one is {}"
        return opening + rest, c["timed"], c["gaps"], f"{s.steady_factor:g}", period
    # Rounded up, so that it holds for each of them, and no finer than the clock.
    slip = max(c["slip"], round(c["tick"], 3))
    step = 10.0 ** (math.floor(math.log10(slip)) - 1)
    rest = "as long as the pause before, to within {}; the usual one is {}"
    slip = math.ceil(round(slip / step, 6)) * step if slip < 10 else math.ceil(slip)
    return opening + rest, c["timed"], c["gaps"], f"{slip:g} s", period


def _flood(c: Row, _: Settings) -> Said:
    template = "{} accounts, such as {account}, sent this text or a near copy, and {} of them say hardly anything else"
    return template, c["flooders"], c["voiceless"]


def _rooms(c: Row, s: Settings) -> Said:
    count = "at least {}" if c["rooms"] >= counts.MOST_ROOMS else "{}"
    return (
        f"Sent the same or nearly the same line to {count} rooms within {{}}",
        c["rooms"],
        duration(max(s.hopping, c["tick"])),
    )


def _burst(c: Row, _: Settings) -> Said:
    return (
        "Sent the same or nearly the same line {} times within {}",
        c["burst"],
        "a minute" if c["tick"] <= MINUTE else duration(c["tick"]),
    )


def _pace(c: Row, s: Settings) -> Said:
    return "Sent more than {} messages a minute for {} on end", s.fast, duration(c["fast_for"])


def _awake(c: Row, _: Settings) -> Said:
    return "Chatted for {} without a four-hour break", duration(c["awake_for"])


class _Sign(NamedTuple):
    say: Callable[[Row, Settings], Said]
    title: str
    caption: str
    quoted: bool = True
    also: tuple[str, ...] = ()
    """Signs that the same reason stands for."""


_SIGNS = {
    "templates": _Sign(_templates, "Its templates", "Some uses of the commonest.", also=("slots", "links")),
    "timer": _Sign(_timer, "On a timer", "Posts in a row, each with the time since the last of its kind."),
    "commands": _Sign(_commands, "Commands and its answers", "The first that were counted."),
    "calls": _Sign(_calls, "Lines and its stock replies", "The first that were counted."),
    "flood": _Sign(_flood, "The same text from many accounts", "The first accounts that sent it."),
    "burst": _Sign(_burst, "One line again and again", "The start of its busiest minute."),
    "rooms": _Sign(_rooms, "One line in several rooms", "One copy from each room."),
    "pace": _Sign(_pace, "Faster than anyone keeps up", "Evenly spaced through its longest run.", quoted=False),
    "awake": _Sign(_awake, "Without a break", "Evenly spaced through its longest sitting.", quoted=False),
}
