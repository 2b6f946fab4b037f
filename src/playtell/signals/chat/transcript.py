"""Messages as a moderator reads them: cut short and dated, alone or among the lines just before and after them."""

from datetime import UTC, datetime
from functools import partial

import numpy as np
import polars as pl

from playtell.runner.base import Pass
from playtell.signals.chat.context import placing
from playtell.signals.chat.text import shortened
from playtell.signals.chat.timing import FIRST_DATE
from playtell.signals.events import Events, column_or_null, places_of, run_offsets
from playtell.signals.shared.segments import ranges

QUOTED_CHARACTERS = 240
LAST_DATE = 2e11
NEAR_MILLISECONDS = 120_000
_SLOT = pl.col("scene").cast(pl.Int64) * 2**20 + pl.col("millisecond") // NEAR_MILLISECONDS


def when(time: float | None) -> str:
    if time is None:
        return ""
    if FIRST_DATE <= time < LAST_DATE:
        return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S")
    return f"{time:,.1f} s"


def quoted(rows: pl.DataFrame, most: int = QUOTED_CHARACTERS) -> pl.DataFrame:
    """With each `text` cut short, and a `time` even where the log has none."""
    return rows.with_columns(shortened(rows["text"], most), column_or_null(rows, "time", pl.Float64))


def messages_at(events: Events, wanted: pl.Series) -> pl.DataFrame:
    """`row`, `account`, `text` and `time` of the wanted rows, `quoted`."""
    return events.by_account.gather(partial(_at, wanted), [*events.present("account", "text", "time"), "row"])


def transcript(events: Events, wanted: pl.DataFrame) -> pl.DataFrame:
    """For each `account` its latest `messages` and their neighbours: `time`, `text`, and `by` where it is another's.
    A line that does not follow the one before it in one conversation `opens` an exchange."""
    place, parts = placing(events), events.by_account
    own = parts.gather(partial(_latest, place, wanted.select("account", "messages")))
    slots = pl.concat([own.select(_SLOT + step) for step in (-1, 0, 1)]).to_series().unique()
    near = parts.gather(partial(_within, place, slots)).sort("scene", "millisecond", "row")
    gap = pl.col("millisecond").cast(pl.Int64).diff()
    apart = pl.col("scene").ne_missing(pl.col("scene").shift()) | (gap > NEAR_MILLISECONDS)
    near = near.select("row", place=pl.row_index().cast(pl.Int64), talk=apart.cum_sum())
    own = own.select("account", "row").join(near, on="row").drop("row")
    shown = pl.concat([own.with_columns(pl.col("place") + step) for step in (-1, 0, 1)]).unique()
    shown = shown.join(near, on=["place", "talk"]).sort("account", "place")
    opens = (pl.col("place").diff() != 1) | (pl.col("talk").diff() != 0) | pl.col("account").is_first_distinct()
    shown = shown.with_columns(opens=opens.fill_null(True)).with_columns(exchange=pl.col("opens").cum_sum())
    shown = shown.join(messages_at(events, shown["row"].unique()).rename({"account": "by"}), on="row")
    order = "account", pl.col("time").min().over("exchange"), pl.col("row").min().over("exchange"), "place"
    by = pl.when(pl.col("by") != pl.col("account")).then("by")
    return shown.sort(order).select("account", "opens", "time", by, "text")


def _latest(place: Pass, wanted: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    places = places_of(wanted["account"], None, rows)
    # Each session is in order, so only its end can be among the latest.
    sessions = run_offsets(rows.select("account", "session")[places], "account", "session")
    heads = rows.select("account")[places[sessions[:-1]]].join(wanted, on="account", maintain_order="left")
    sizes = np.minimum(np.diff(sessions), heads["messages"].to_numpy().astype(np.int64))
    places = places[ranges(sessions[1:] - sizes, sizes)]
    keys = rows.select(pl.col("^(account|time|row)$"))[places].with_columns(index=places).join(wanted, on="account")
    keys = keys.sort(pl.col("^(time)$"), "row", descending=True, nulls_last=True)
    rows = rows[keys.filter(pl.row_index().over("account") < pl.col("messages"))["index"]]
    return place(rows).select("row", "scene", "millisecond").with_columns(rows["account"])


def _within(place: Pass, slots: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return place(rows).filter(_SLOT.is_in(slots.implode())).select("row", "scene", "millisecond")


def _at(wanted: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return quoted(rows.filter(pl.col("row").is_in(wanted.implode()))).select("row", "account", "text", "time")
