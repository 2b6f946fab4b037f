"""Text that several accounts send on one day, and names that copy another, however they are disguised."""

from functools import cache, partial

import numpy as np
import polars as pl

from playtell.signals.chat.context import who
from playtell.signals.chat.groups import MOST_MESSAGES, later, sameness, spaced
from playtell.signals.chat.text import copy_keys, shortened
from playtell.signals.chat.timing import DAY
from playtell.signals.events import Events, run_offsets
from playtell.signals.meter import Feature, percent
from playtell.signals.shared.segments import each

_INVISIBLE, _DIRECTION_MARK = r"[\p{Default_Ignorable_Code_Point}\u2800]", "\u200e"

MOST_MARKS = 6
MARKING_SHARE = 0.5
"""Below this share of copied messages, the copies are the stock phrases and memes that everyone shares."""

# Guild officers paste one advert and a crowd pastes one meme, so none of these flags an account alone.
_copies = partial(Feature, family="copies", direction=1, batch=True, excusable=True, quote="copied_text")
FEATURES = [
    _copies("copied", sentence="{} of {} messages match one that another account sent that day", show=percent),
    _copies("copied_by", sentence="Other accounts that sent the same message: {} on average", show="{:,.0f}".format),
]


def measure(events: Events) -> pl.DataFrame:
    """`who`, the features, `marks` and `copied_text`, for each account that shares some text."""
    columns = events.present("account", "text", "time")
    copied = events.by_account.rekey(_texts, "text_day", columns).rekey(_shared, "who").gather(_pool)
    quotes = events.by_account.gather(partial(_quotes, copied.select("who", "place")), ["account", "text"])
    return copied.drop("place").join(quotes, on="who")


def imitations(names: pl.DataFrame, sizes: pl.DataFrame) -> pl.DataFrame:
    """Each `account` whose name, or else ID, looks like that of an `original` and is not, and the `signs` that differ.

    Names are compared by their skeletons, as in Unicode's UTS #39. The original is the one with the fewest invisible
    characters, then the one in a single script, then the one that says most.
    """
    name = pl.col("name")
    named = sizes.join(names, on="account", how="left").with_columns(name.fill_null(pl.col("account")))
    visible = name.str.replace_all(_INVISIBLE, "")
    skeleton = visible.str.normalize("NFKD").str.replace_many(_prototypes()).str.normalize("NFD")
    alike = named.with_columns(skeleton=skeleton).filter(pl.col("skeleton") != "", pl.col("skeleton").is_duplicated())
    mixed = name.str.contains(r"\p{Latin}") & name.str.contains(r"[\p{Letter}--\p{Latin}]")
    alike = alike.sort(name != visible, mixed, -pl.col("rows"), "account").with_columns(
        original=pl.col("account").first().over("skeleton"), model=name.first().over("skeleton")
    )
    # Namesakes are no imitation, nor are two encodings of one accent.
    own, model = (pl.col(column).str.normalize("NFC") for column in ("name", "model"))
    found = alike.select("account", "original", own, model).filter(name != pl.col("model")).sort("account")
    signs = [
        " ".join(f"U+{ord(sign):04X}" for sign in sorted(set(a) - set(b) or set(a) ^ set(b) or a)[:3])
        for *_, a, b in found.rows()
    ]
    return found.select("account", "original", signs=pl.Series(signs, dtype=pl.String))


@cache
def _prototypes() -> dict[str, str]:
    """The table lists each pair from both ends, so a prototype is the end that more characters are confused with."""
    from confusable_homoglyphs.confusables import confusables_data

    alike = {
        sign.strip(_DIRECTION_MARK): [other["c"].strip(_DIRECTION_MARK) for other in others]
        for sign, others in confusables_data.items()
    }
    return {
        sign: others[0]
        for sign, others in alike.items()
        if len(sign) == len(others) == 1 and (len(alike[others[0]]), len(others[0]), sign) > (1, 1, others[0])
    }


def _texts(rows: pl.DataFrame) -> pl.DataFrame:
    """Each account's distinct longer texts of each day: how many `times` among those `compared`, and the first's
    `place` among the account's rows."""
    every = run_offsets(rows, "account")
    chosen, offsets = spaced(every, MOST_MESSAGES)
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
