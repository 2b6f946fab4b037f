"""Text that several accounts send on one day, however it is disguised."""

from functools import partial

import numpy as np
import polars as pl

from playtell.signals.chat.context import who
from playtell.signals.chat.groups import spread
from playtell.signals.chat.text import copy_keys
from playtell.signals.chat.timing import DAY
from playtell.signals.events import Events, run_offsets
from playtell.signals.meter import Feature, percent

MOST_COMPARED = 300
"""Messages of one account."""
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
    """`who`, the features, `marks` and `copied_row`, for each account that shares some text."""
    columns = [column for column in ("account", "text", "time") if column in events.columns]
    by_text = events.by_account.rekey(_texts, "text_day", [*columns, "row"])
    return by_text.rekey(_shared, "who").gather(_pool)


def _texts(rows: pl.DataFrame) -> pl.DataFrame:
    """Each account's distinct longer texts of each day, with the share of its messages that they make up."""
    chosen, offsets = spread(run_offsets(rows, "account"), MOST_COMPARED)
    rows, sizes = rows[chosen], np.diff(offsets)
    day = (pl.col("time") // DAY).hash() if "time" in rows.columns else pl.lit(0, pl.UInt64)
    keyed = rows.with_columns(key=copy_keys(rows["text"]), compared=np.repeat(sizes, sizes).astype(np.uint16))
    return keyed.filter(pl.col("key") != 0).select(who(), "row", "key", "compared", text_day=pl.col("key") ^ day)


def _shared(texts: pl.DataFrame) -> pl.DataFrame:
    texts = texts.filter(pl.col("text_day").is_duplicated()).sort("text_day", "who")
    by_text, by_sender = run_offsets(texts, "text_day"), run_offsets(texts, "text_day", "who")
    senders = np.diff(np.searchsorted(by_sender, by_text))
    others = np.repeat(senders - 1, np.diff(by_text)).astype(np.uint32)
    return texts.drop("text_day").with_columns(others=others).filter(pl.col("others") > 0)


def _pool(shared: pl.DataFrame) -> pl.DataFrame:
    texts = shared.group_by("who", "key").agg(
        pl.col("compared").first(), pl.col("row").min(), pl.col("others").cast(pl.Int64).sum(), times=pl.len()
    )
    compared = pl.col("compared").first()
    pooled = (
        texts.sort("who", "others", "key", descending=[False, True, False])
        .group_by("who")
        .agg(
            copied=(pl.col("times").sum() / compared).cast(pl.Float32),
            copied_by=(pl.col("others").sum() / compared).cast(pl.Float32),
            marks=pl.col("key").head(MOST_MARKS),
            copied_row=pl.col("row").first(),
        )
    )
    return pooled.with_columns(pl.when(pl.col("copied") >= MARKING_SHARE).then("marks"))
