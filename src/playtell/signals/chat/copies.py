"""Text that several accounts send on one day, however it is disguised."""

from functools import partial

import numpy as np
import polars as pl

from playtell.signals.chat.context import who
from playtell.signals.chat.groups import MOST_MESSAGES, later, sameness, spread
from playtell.signals.chat.text import copy_keys, shortened
from playtell.signals.chat.timing import DAY
from playtell.signals.events import Events, run_offsets
from playtell.signals.meter import Feature, percent
from playtell.signals.shared.segments import each

MOST_MARKS = 6
MARKING_SHARE = 0.5
"""Below this share of copied messages, the copies are the stock phrases and memes that everyone shares."""

# Guild officers paste one advert and a crowd pastes one meme, so none of these flags an account alone.
_copies = partial(Feature, family="copies", direction=1, batch=True, excusable=True, quote="copied_text")
FEATURES = [
    _copies("copied", sentence="{} of its messages match one that another account sent that day", show=percent),
    _copies("copied_by", sentence="Other accounts that sent the same message: {} on average", show="{:,.0f}".format),
]


def measure(events: Events) -> pl.DataFrame:
    """`who`, the features, `marks` and `copied_text`, for each account that shares some text."""
    columns: list[str] = [column for column in ("account", "text", "time") if column in events.columns]
    copied = events.by_account.rekey(_texts, "text_day", columns).rekey(_shared, "who").gather(_pool)
    quotes = events.by_account.gather(partial(_quotes, copied.select("who", "place")), ["account", "text"])
    return copied.drop("place").join(quotes, on="who")


def _texts(rows: pl.DataFrame) -> pl.DataFrame:
    """Each account's distinct longer texts of each day: how many `times` among those `compared`, and the first's
    `place` among the account's rows."""
    every = run_offsets(rows, "account")
    chosen, offsets = spread(every, MOST_MESSAGES)
    rows = rows[chosen]
    day = (pl.col("time") / DAY).floor().hash() if "time" in rows.columns else pl.lit(0, pl.UInt64)
    keyed = rows.with_columns(
        key=copy_keys(rows["text"]),
        compared=each(np.diff(offsets).astype(np.uint16), offsets),
        place=(chosen - each(every[:-1], offsets)).astype(np.uint32),
    ).select(who(), "key", "compared", "place", text_day=pl.col("key") ^ day)
    keys = keyed["text_day"].to_numpy() * (keyed["key"].to_numpy() != 0)
    times = later(keys, offsets) + 1
    return keyed.with_columns(times=times.astype(np.uint16)).filter(
        (keys != 0) & (sameness(keys, offsets).earlier == 0)
    )


def _shared(texts: pl.DataFrame) -> pl.DataFrame:
    return texts.with_columns(others=pl.len().over("text_day") - 1).filter(pl.col("others") > 0).drop("text_day")


def _pool(shared: pl.DataFrame) -> pl.DataFrame:
    counted = shared.cast({"times": pl.Int64}).with_columns(others=pl.col("others") * pl.col("times"))
    texts = counted.group_by("who", "key").agg(pl.col("compared", "place").min(), pl.col("others", "times").sum())
    compared = pl.col("compared").first()
    pooled = (
        texts.sort("who", "others", "key", descending=[False, True, False])
        .group_by("who")
        .agg(
            pl.col("place").first(),
            copied=(pl.col("times").sum() / compared).cast(pl.Float32),
            copied_by=(pl.col("others").sum() / compared).cast(pl.Float32),
            marks=pl.col("key").head(MOST_MARKS),
        )
    )
    return pooled.with_columns(pl.when(pl.col("copied") >= MARKING_SHARE).then("marks"))


def _quotes(wanted: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    starts = run_offsets(rows, "account")[:-1]
    found = rows.select("account")[starts].select(who(), start=starts).join(wanted, on="who")
    return found.select("who", copied_text=shortened(rows["text"].gather(found["start"] + found["place"])))
