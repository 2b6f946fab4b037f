"""Channels saved by DiscordChatExporter, as JSON or CSV."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from playtell.logs.importers.documents import NO_MESSAGE, NOTICE, Export, Row, inside, list_in, text_in
from playtell.logs.sheets import NO_EVENT, Sheet

FORMAT = "DiscordChatExporter"
_CSV_COLUMNS = {"AuthorID", "Author", "Date", "Content", "Attachments"}
_TYPED = ("Default", "Reply", "0", "19")
_NOTICES = (
    r"^(?:Changed the channel name: .*|(?:Joined the server|Pinned a message|Started a thread|Left the group"
    r"|Started a call that lasted [\d,]+ minutes|Changed the channel (?:name|icon)|(?:Added|Removed) a recipient"
    r"|Added .+ to the group|Removed .+ from the group)\.)$"
)
"""The CSV export writes these as if the member had typed them."""
_DELETED_USER = "456226577798135808"
"""Discord gives every deleted account this one ID."""
_NAMED_CHANNEL = re.compile(r"(?:.* - )?(.+?) \[\d+\]")
"""Exports are named "Server - Category - channel [123] (dates).csv"."""


def import_json(document: Any) -> Export | None:
    if inside(document, "guild") is None or not isinstance(inside(document, "messages"), list):
        return None
    messages = document["messages"]
    typed = [each for each in messages if text_in(each, "type") in _TYPED]
    authors = {text_in(each, "id"): text_in(each, "author", "id") for each in typed}

    def row(message: Any) -> Row:
        if (kind := text_in(message, "type")) not in _TYPED:
            return NOTICE if kind else NO_MESSAGE
        return {
            "account": text_in(message, "author", "id"),
            "name": text_in(message, "author", "nickname") or text_in(message, "author", "name"),
            "time": text_in(message, "timestamp"),
            "text": text_in(message, "content"),
            "receiver": _receiver(message, authors),
            "location": text_in(document, "channel", "name"),
            "event_id": text_in(message, "id"),
        }

    bots = [each for each in typed if inside(each, "author", "isBot") is True and text_in(each, "content")]
    return Export(FORMAT, list(map(row, messages)), [text_in(each, "author", "id") for each in bots])


def _receiver(message: Any, authors: dict[str | None, str | None]) -> str | None:
    replied_to, mentions = text_in(message, "reference", "messageId"), list_in(message, "mentions")
    receiver = (replied_to and authors.get(replied_to)) or (text_in(mentions[0], "id") if len(mentions) == 1 else None)
    return None if receiver == _DELETED_USER else receiver


def import_table(sheet: Sheet) -> list[Sheet]:
    if sheet.format == FORMAT:
        return [_without_deleted_users(sheet)]
    if not _CSV_COLUMNS.issubset(sheet.columns):
        return []
    is_notice = pl.when(pl.col("Content").cast(pl.String).str.contains(_NOTICES)).then(True)
    columns = {"account": "AuthorID", "name": "Author", "time": "Date", "text": "Content"}
    named = {ours: pl.col(theirs) for ours, theirs in columns.items()}
    rooms = {place: found[1] for place, file in sheet.files.items() if (found := _NAMED_CHANNEL.match(file.stem))}
    if rooms:
        named["location"] = sheet.per_file(rooms)
    marked = sheet.then(lambda rows: rows.with_columns(is_notice.alias(NO_EVENT)))
    return [_without_deleted_users(marked.imported(FORMAT, "chat", **named))]


def _without_deleted_users(sheet: Sheet) -> Sheet:
    deleted = pl.col("account").cast(pl.String).eq_missing(_DELETED_USER)
    if not (count := sheet.frame.select(deleted.sum()).collect().item()):
        return sheet
    marks: pl.Expr = pl.when(deleted).then(pl.lit("deleted"))
    marks = pl.coalesce(marks, pl.col(NO_EVENT).cast(pl.String)) if NO_EVENT in sheet.schema else marks
    note = f"Messages of deleted users, to all of whom Discord gives one ID, are left out: {count:,}."
    return replace(sheet.then(lambda rows: rows.with_columns(marks.alias(NO_EVENT))), notes=(note,))
