"""Channels saved by DiscordChatExporter, as JSON or CSV."""

from typing import Any

import polars as pl

from playtell.logs.sheets import Sheet

_CSV_COLUMNS = {"AuthorID", "Author", "Date", "Content", "Attachments"}
_TYPED = ("Default", "Reply", "0", "19")
_NOTICES = ["Joined the server.", "Pinned a message.", "Started a thread.", "Left the group."]
"""The CSV export writes these as if the member had typed them."""


def discord_messages(document: Any) -> list[dict[str, Any]] | None:
    """The messages that members typed, with playtell's column names, if the document is an export."""
    if not isinstance(document, dict) or "guild" not in document or not isinstance(document.get("messages"), list):
        return None
    messages = [each for each in document["messages"] if _inside(each, "type") in _TYPED]
    authors = {_inside(each, "id"): _inside(each, "author", "id") for each in messages}
    return [
        {
            "account": _inside(each, "author", "id"),
            "name": _inside(each, "author", "nickname") or _inside(each, "author", "name"),
            "time": _inside(each, "timestamp"),
            "text": _inside(each, "content"),
            "receiver": _receiver(each, authors),
            "location": _inside(document, "channel", "name"),
            "event_id": _inside(each, "id"),
        }
        for each in messages
    ]


def declared_bots(document: Any) -> list[dict[str, Any]]:
    """Labels for the authors that Discord itself marks as bots, such as a server's own moderation bot."""
    authors = (
        each.get("author")
        for each in document["messages"]
        if _inside(each, "type") in _TYPED and _inside(each, "content")
    )
    bots = {_inside(each, "id"): None for each in authors if isinstance(each, dict) and each.get("isBot") is True}
    return [{"account": account, "label": "exempt"} for account in bots]


def _receiver(message: dict[str, Any], authors: dict[str | None, str | None]) -> str | None:
    replied_to, mentions = _inside(message, "reference", "messageId"), message.get("mentions")
    only_mention = _inside(mentions[0], "id") if isinstance(mentions, list) and len(mentions) == 1 else None
    return (replied_to and authors.get(replied_to)) or only_mention


def _inside(value: Any, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def import_csv(sheet: Sheet) -> list[Sheet]:
    if not _CSV_COLUMNS.issubset(sheet.columns):
        return []
    # Exports are named "Server - Category - channel [123] (dates).csv".
    rooms = {location: file.stem.split(" [")[0].split(" - ")[-1] for location, file in sheet.files.items()}
    typed = sheet.then(lambda rows: rows.filter(~pl.col("Content").cast(pl.String).is_in(_NOTICES).fill_null(False)))
    columns = {"account": "AuthorID", "name": "Author", "time": "Date", "text": "Content"}
    named = {ours: pl.col(theirs) for ours, theirs in columns.items()}
    if all(" [" in file.stem for file in sheet.files.values()):
        named["location"] = sheet.per_file(rooms)
    return [typed.imported("DiscordChatExporter", "chat", **named)]
