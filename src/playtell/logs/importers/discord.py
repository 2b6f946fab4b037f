"""Channels saved by DiscordChatExporter, as JSON or CSV."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from playtell.logs.importers.documents import NO_MESSAGE, NOTICE, Export, Row, inside, list_in, text_in
from playtell.logs.sheets import File, Sheet
from playtell.logs.tables.names import plain

FORMAT = "DiscordChatExporter"
_CSV_COLUMNS = {"account": "authorid", "name": "author", "time": "date", "text": "content"}
_CSV_SIGNS = ("attachments", "reactions")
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
    columns = {plain(name): pl.col(name) for name in sheet.columns}
    if not columns.keys() >= set(_CSV_COLUMNS.values()) or columns.keys().isdisjoint(_CSV_SIGNS):
        return []
    named = {ours: columns[theirs] for ours, theirs in _CSV_COLUMNS.items()}
    if any(map(_room, sheet.files.values())):
        named["location"] = sheet.per_file(_room)
    typed = sheet.without(named["text"].cast(pl.String).str.contains(_NOTICES))
    return [_without_deleted_users(typed.imported(FORMAT, "chat", **named))]


def _room(file: File) -> str | None:
    return found[1] if (found := _NAMED_CHANNEL.match(file.stem)) else None


def _without_deleted_users(sheet: Sheet) -> Sheet:
    deleted = pl.col("account").cast(pl.String).eq_missing(_DELETED_USER)
    if not (count := sheet.frame.select(deleted.sum()).collect().item()):
        return sheet
    note = f"Messages of deleted users, to all of whom Discord gives one ID, are left out: {count:,}."
    return replace(sheet.without(deleted), notes=(note,))
