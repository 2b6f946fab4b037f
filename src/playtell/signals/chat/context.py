"""What each message follows in its room, and whether anyone answers it."""

from functools import partial

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.runner.base import Pass
from playtell.signals.chat.groups import FEWEST_MESSAGES, MOST_MESSAGES, sameness, spaced
from playtell.signals.chat.timing import DAY, FIRST_DATE, HOUR, MINUTE, pause
from playtell.signals.events import Events, column_or_null, run_offsets
from playtell.signals.meter import Feature, percent
from playtell.signals.shared.segments import means, quantiles, sums

PRIVATE_CHANNELS = ["whisper", "tell", "private", "direct", "pm", "dm"]
CUE_CHARACTERS = 3
CUE_SECONDS = 10.0
INSTANT_SECONDS = 1.0
ANSWER_SECONDS, ANSWER_LINES = 300.0, 6
FEWEST_CUES = 3
ROWS_A_SCENE = 100_000
"""Without times, a room is split by position in the files."""
MOST_ROWS_BY_DAY = 20_000_000
"""In larger logs one day of one room might not fit in memory, so rooms are split by the hour."""

_FOLLOWS, _ASKED, _ANSWERED, _REPLIES = 1, 2, 4, 8
_NO_TIME = 2**32 - 1


def _context(name: str, sentence: str | None = None) -> Feature:
    return Feature(name, "context", sentence, percent, batch=True)


def _responsive(name: str, sentence: str | None = None) -> Feature:
    """People answer "gg" with "gg", a trader's macro answers every "WTB", and in a busy room every line is instant."""
    return Feature(name, "context", sentence, percent, direction=1, batch=True, excusable=True)


FEATURES = [
    _context("follows", "{} of {} messages come straight after another player's"),
    _context("asked", "{} of {} messages come straight after one addressed to it"),
    _context("replies", "{} of {} messages are addressed to the player who spoke last"),
    _context("answered", "{} of {} messages get an answer addressed to it"),
    _context("partner_match"),
    Feature("delay", "context", "Usually writes {} after the previous speaker", pause, batch=True),
    Feature("delay_spread", "context", batch=True),
    _responsive("instant", "{} of {} messages bear the time of another player's just before, or at most a second more"),
    _responsive("cue", "{} of {} messages come straight after lines that all open the same way"),
    _responsive("cue_match"),
]


def who() -> pl.Expr:
    """A compact stand-in for the account, for rows that travel between partitions."""
    return pl.col("account").hash().alias("who")


def measure(events: Events) -> pl.DataFrame:
    """`who` and the features, for each account that is judged."""
    scenes = events.by_account.rekey(partial(_lines, placing(events)), "scene", columns_to_place(events))
    return scenes.rekey(_neighbours, "who").gather(_pool)


def columns_to_place(events: Events) -> list[str]:
    return [*events.present("account", "text", "time", "receiver", "channel", "location", "session"), "row"]


def placing(events: Events) -> Pass:
    return partial(_placed, events.sessions_given, DAY if events.source.height <= MOST_ROWS_BY_DAY else HOUR)


def _lines(place: Pass, rows: pl.DataFrame) -> pl.DataFrame:
    chosen = np.zeros(rows.height, np.bool_)
    chosen[spaced(run_offsets(rows, "account"), MOST_MESSAGES, FEWEST_MESSAGES)[0]] = True
    opening = rows["text"].str.head(CUE_CHARACTERS).hash().cast(pl.UInt16, wrap_numerical=True)
    return place(rows).drop("room").with_columns(opening=opening, chosen=chosen)


def _placed(sessions_given: bool, span: int, rows: pl.DataFrame) -> pl.DataFrame:
    """Each message in a few integers. A scene is one conversation on one day, or one room for `span` seconds."""
    column = partial(column_or_null, rows)
    hashed = rows.select(
        who(),
        "row",
        column("time", pl.Float64),
        to=column("receiver").hash(),
        private=column("channel").is_in(PRIVATE_CHANNELS) & column("receiver").is_not_null(),
        place=column("location" if "location" in rows.columns else "channel").hash(),
    )
    time, private = pl.col("time"), pl.col("private")
    room = pl.when(private).then(pl.col("who") ^ pl.col("to")).otherwise("place")
    if sessions_given and not hashed.select((time >= FIRST_DATE).all(ignore_nulls=False)).item():
        room ^= pl.when(time >= FIRST_DATE).then(pl.lit(0, pl.UInt64)).otherwise(rows["session"].hash(seed=1))
    length = pl.lit(DAY) if span == DAY else pl.when(private).then(DAY).otherwise(span)
    period = pl.coalesce((time / length).floor(), -1.0 - pl.col("row") // ROWS_A_SCENE)
    return hashed.with_columns(period=period).select(
        "who",
        "row",
        pl.col("to").cast(pl.UInt16, wrap_numerical=True),
        scene=(room ^ pl.col("period").hash(seed=2)).cast(pl.UInt32, wrap_numerical=True),
        millisecond=((time - pl.col("period") * length) * 1000 + 0.5).cast(pl.UInt32, strict=False).fill_null(_NO_TIME),
        room=room.cast(pl.UInt16, wrap_numerical=True),
    )


def _neighbours(lines: pl.DataFrame) -> pl.DataFrame:
    scenes, clock, row = (lines[name].to_numpy() for name in ("scene", "millisecond", "row"))
    order = order_of(scenes.astype(np.uint64) << 32 | clock, row)
    scenes, clock, who, to = (lines[name].to_numpy()[order] for name in ("scene", "millisecond", "who", "to"))
    chosen = np.flatnonzero(lines["chosen"].to_numpy()[order])
    flags, delays = np.zeros(len(chosen), np.uint8), np.full(len(chosen), np.nan, np.float32)
    _look_around(scenes, clock, who, to, chosen, flags, delays)
    # On a clock of whole minutes, the quickest answer can fall in the next one.
    cued = (flags & _FOLLOWS > 0) & (~(delays > CUE_SECONDS) | (delays == MINUTE))
    return pl.DataFrame(
        {
            "who": who[chosen],
            "flags": flags,
            "delay": delays,
            "cue": lines["opening"].to_numpy()[order[chosen - 1]] * cued,
            "partner": who[chosen - 1].astype(np.uint16) * cued,
        }
    )


def order_of(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """By key, then by row. Several times faster than `np.lexsort`."""
    order = keys.argsort()
    same = np.diff(keys.take(order)) == 0
    tied = np.flatnonzero(np.r_[False, same] | np.r_[same, False])[: len(keys)]
    ties = np.cumsum(np.r_[True, ~same][tied], dtype=np.uint64)
    rows = rows if rows.itemsize <= 4 else rows.argsort().argsort().astype(np.uint32)  # As in `Events.cached`.
    order[tied] = order[tied][(ties << 32 | rows[order[tied]]).argsort()]
    return order


def _pool(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.sort("who")
    offsets = run_offsets(rows, "who")
    flags, delays = rows["flags"].to_numpy(), rows["delay"].to_numpy()
    short, usual, long = quantiles(delays, offsets, (0.25, 0.5, 0.75))
    cues = sameness(rows["cue"].to_numpy(), offsets)
    named = {"follows": _FOLLOWS, "asked": _ASKED, "answered": _ANSWERED, "replies": _REPLIES}
    columns = {name: means(flags & flag > 0, offsets) for name, flag in named.items()} | {
        "instant": means(delays <= INSTANT_SECONDS, offsets),
        "delay": usual,
        "delay_spread": np.log1p(long) - np.log1p(short),
        "cue": cues.top * (sums(cues.earlier >= FEWEST_CUES - 1, offsets) > 0),
        "cue_match": cues.match,
        "partner_match": sameness(rows["partner"].to_numpy(), offsets).match,
    }
    return pl.DataFrame(columns).cast(pl.Float32).with_columns(rows["who"].gather(offsets[:-1]))


@kernel
def _look_around(
    scenes: np.ndarray,
    clock: np.ndarray,
    who: np.ndarray,
    to: np.ndarray,
    chosen: np.ndarray,
    flags: np.ndarray,
    delays: np.ndarray,
) -> None:
    for place, line in enumerate(chosen):
        me = np.uint16(who[line])
        if line > 0 and scenes[line - 1] == scenes[line] and who[line - 1] != who[line]:
            flags[place] = _FOLLOWS + _ASKED * (to[line - 1] == me) + _REPLIES * (to[line] == np.uint16(who[line - 1]))
            if clock[line] != _NO_TIME:
                delays[place] = (clock[line] - clock[line - 1]) / 1000
        for later in range(line + 1, min(line + 1 + ANSWER_LINES, len(who))):
            if scenes[later] != scenes[line] or clock[later] - clock[line] > ANSWER_SECONDS * 1000:
                break
            if to[later] == me and who[later] != who[line]:
                flags[place] |= _ANSWERED
