"""Two sets of messages side by side, with the words and signs that they share, or differ in, marked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from playtell.pictures import Card, Habit, Picture, Quote, Side, SideBySide
from playtell.signals.chat.style import HABIT_BITS, HABITS, read_style
from playtell.signals.chat.text import decode
from playtell.signals.chat.transcript import quoted, when
from playtell.signals.events import Events, run_offsets
from playtell.signals.meter import percent
from playtell.signals.shared.traits import others_in, telling

SHOWN, CHARACTERS, MOST_MANNERS = 6, 160, 4
_LEAST_ERRORS = 3
_TOKEN = r"[\p{L}\p{N}']+| ?[^\p{L}\p{N}\s']+"
"""A word, or a run of signs with the space before it. `drawing/texts.js` finds them again."""
_SHARED = "Marked: words and signs that both use, and few others do. The messages that have them were picked."
_CHANGED = "Marked: words and signs that one side uses far more. The messages that have them were picked."


def side_by_side(
    events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
) -> list[list[Picture]]:
    usual = others_in(events)
    habits = telling(usual, rows, _with_tokens, alike)
    marks = [(pair, habit.text, rank) for pair, own in habits.items() for rank, habit in enumerate(own)]
    marked = pl.DataFrame(marks, {"pair": rows.schema["pair"], "trait": pl.String, "rank": pl.Int64}, orient="row")
    rows, same = rows.with_row_index("line"), pl.struct("pair", "side", "text")
    lines = rows.with_columns(times=pl.len().over(same)).filter(same.is_first_distinct())
    # The habits take turns, so that each is seen.
    uses = _with_tokens(lines).select("line", "pair", "side", "trait").explode("trait")
    uses = uses.join(marked, on=["pair", "trait"], maintain_order="left")
    uses = uses.with_columns(turn=pl.row_index().over("pair", "side", "trait"))
    turns = uses.group_by("line").agg(pl.col("turn", "rank").min())
    shown = lines.join(turns, on="line", how="left").sort("turn", "rank", "line", nulls_last=True)
    shown = shown.group_by("pair", "side").head(SHOWN).sort(pl.col("^(time)$"), "line")
    quotes = defaultdict(list)
    for pair, side, text, at, times in quoted(shown, CHARACTERS).select("pair", "side", "text", "time", "times").rows():
        quotes[pair, side].append(Quote(text, when(at), times))

    def picture(pair: int, own: Sequence[str]) -> Picture:
        order = (0, 1) if alike else (1, 0)
        return SideBySide(
            title="Their messages" if alike else "Before and after",
            caption=(_SHARED if alike else _CHANGED) if habits[pair] else "No single word or sign stands out.",
            sides=[Side(own[side], quotes[pair, side]) for side in order],
            habits=[Habit(each.text, [*(each.uses[side] for side in order), each.uses[2]]) for each in habits[pair]],
            names_others=alike,
            peers=alike,
        )

    return [
        [picture(pair, own), *manners]
        for (pair, own), manners in zip(enumerate(names), _manners(usual, rows, names, alike), strict=True)
    ]


def _manners(
    usual: pl.DataFrame, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
) -> Iterator[list[Picture]]:
    """The habits of capitals and punctuation in which both sides are far from others, or from each other."""
    typical = np.median(read_style(decode(usual), run_offsets(usual, "account")).shares[:, HABIT_BITS], axis=0)
    offsets = run_offsets(rows, "pair", "side")
    shares = read_style(decode(rows), offsets).shares[:, HABIT_BITS].reshape(len(names), 2, -1)
    sizes, wordings = np.diff(offsets).reshape(-1, 2), [wording for _, wording in HABITS.values()]
    # On this scale a share of n messages has a standard error of 1 / sqrt(n), wherever it lies.
    angles, usual_angle = 2 * np.arcsin(np.sqrt(shares)), 2 * np.arcsin(np.sqrt(typical))
    if alike:
        away = (angles - usual_angle) * np.sqrt(sizes)[:, :, None]
        errors = np.maximum(away.min(axis=1), -away.max(axis=1))
    else:
        errors = np.abs(angles[:, 0] - angles[:, 1]) / np.sqrt((1 / sizes).sum(axis=1))[:, None]
    for own, both, counts, far in zip(names, shares.tolist(), sizes.tolist(), errors, strict=True):
        lines: list[list[str | Quote]] = [
            [
                wordings[at],
                *(f"{round(side[at] * count)} of {count}" for side, count in zip(both, counts, strict=True)),
                percent(float(typical[at])),
            ]
            for at in np.argsort(-far, kind="stable")[:MOST_MANNERS]
            if far[at] >= _LEAST_ERRORS
        ]
        title = "Where both write unlike others" if alike else "What changed in the writing"
        header = ["Messages that", *own, "Typical player"]
        yield [Card(title=title, header=header, rows=lines)] if lines else []


def _with_tokens(rows: pl.DataFrame) -> pl.DataFrame:
    """Whom somebody writes to is no habit of writing."""
    named = rows["receiver"].drop_nulls().unique() if "receiver" in rows.columns else rows["account"].clear()
    tokens = pl.col("text").str.head(CHARACTERS - 1).str.extract_all(_TOKEN)
    return rows.with_columns(trait=tokens.list.filter(~pl.element().is_in(named.implode())))
