"""What an appeal shows in place of the parts of a case that give other players away.

Only what comes from the logs is searched for names, so a player called "the" changes none of playtell's sentences.
"""

from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from playtell import pictures
from playtell.pictures import Picture
from playtell.prose import QUOTE, Reason, sentence
from playtell.questions import is_suspect
from playtell.report.suspects import ACCOUNT_COLUMNS, subjects
from playtell.signals.redaction import Mentions
from playtell.signals.sessions import is_named_by_playtell

SOMEBODY = "[another player]"
_CHANGES = pl.Struct({"reasons": pl.List(pl.String), "session": pl.String})


def texts_in(rows: pl.DataFrame, shown: Mapping[int, list[Picture]]) -> list[str]:
    """All that has to be searched for names, of an answer's rows and of some pictures."""
    texts: list[str] = []

    def noted(text: str) -> str:
        texts.append(text)
        return text

    for picture in chain.from_iterable(shown.values()):
        if not picture.names_others:
            pictures.reworded(picture, noted, noted)
    for row in _revealing(rows).iter_rows(named=True):
        texts += [said["quote"] for said in row["grounds"] or () if QUOTE in said["template"]]
        texts += [row["session"]] if row["session"] and not is_named_by_playtell(row["session"]) else []
    return texts


def with_appeals(rows: pl.DataFrame, most: int, question: str, mentions: Mentions) -> pl.DataFrame:
    """Give the first rows `_appeal_of_account` and its like: `reasons` that differ, and a suspect's `session`."""
    revealing = _revealing(rows.head(most))
    for column in subjects(question):
        changes = [_changes(row, row[column], mentions) for row in revealing.iter_rows(named=True)]
        found = revealing.select("_row", pl.Series(f"_appeal_of_{column}", changes, _CHANGES))
        rows = rows.with_row_index("_row").join(found, on="_row", how="left", maintain_order="left").drop("_row")
    return rows


def picture_for(reader: str, picture: Picture, mentions: Mentions) -> Picture | None:
    if picture.names_others:
        return None
    accounts = [account if account == reader else SOMEBODY for account in picture.accounts]
    own, logged = partial(mentions.without_ids, reader=reader), partial(_logged, reader=reader, mentions=mentions)
    return pictures.with_accounts(pictures.reworded(picture, own, logged), accounts)


def _revealing(rows: pl.DataFrame) -> pl.DataFrame:
    said = pl.element().struct
    personal = (said.field("accounts").list.len() > 0) | said.field("quote").is_not_null()
    rows = rows.with_row_index("_row").with_columns(() if "session" in rows.columns else pl.lit(None).alias("session"))
    wanted = pl.col("grounds").list.eval(personal).list.any() | (is_suspect() & pl.col("session").is_not_null())
    return rows.filter(wanted).select(
        "_row", "grounds", "session", pl.selectors.by_name(ACCOUNT_COLUMNS, require_all=False)
    )


def _changes(row: dict[str, Any], reader: str, mentions: Mentions) -> dict[str, Any]:
    grounds = row["grounds"] or []
    shown = [_reason_for(reader, said, mentions) for said in grounds]
    return {
        "reasons": None if shown == grounds else list(map(sentence, shown)),
        "session": row["session"] and _logged(row["session"], reader, mentions),
    }


def _reason_for(reader: str, said: Reason, mentions: Mentions) -> Reason:
    """A quotation after the sentence is left out: the pictures hold the messages."""
    quote = mentions.redacted(said["quote"] or "", reader) if QUOTE in said["template"] else None
    accounts = [account if account == reader else SOMEBODY for account in said["accounts"]]
    return said | {"accounts": accounts, "quote": quote}


def _logged(text: str, reader: str, mentions: Mentions) -> str:
    return text if is_named_by_playtell(text) else mentions.redacted(text, reader)
