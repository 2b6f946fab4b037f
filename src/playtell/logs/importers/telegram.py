"""The `result.json` of Telegram Desktop, for one chat or for a whole account."""

from typing import Any

from playtell.logs.importers.documents import NO_MESSAGE, NOTICE, Export, Row, inside, list_in, text_in

_KINDS = ("_chat", "_group", "_supergroup", "_channel", "saved_messages", "replies", "verification_codes")


def import_json(document: Any) -> Export | None:
    chats = [document, *list_in(document, "chats", "list"), *list_in(document, "left_chats", "list")]
    chats = [chat for chat in chats if _is_chat(chat)]
    if not chats:
        return None
    rows = [row for chat in chats for row in _rows(chat)]
    # A group's anonymous admins all write under the group's own ID.
    own = {f"channel{text_in(chat, 'id')}" for chat in chats}
    return Export("Telegram export", rows, [row["account"] for row in rows if row["account"] in own and row["text"]])


def _is_chat(value: Any) -> bool:
    if not isinstance(inside(value, "messages"), list) or not (text_in(value, "type") or "").endswith(_KINDS):
        return False
    return all(inside(each, "date") for each in value["messages"][:1])


def _rows(chat: Any) -> list[Row]:
    authors = {text_in(each, "id"): text_in(each, "from_id") for each in chat["messages"] if text_in(each, "id")}

    def row(message: Any) -> Row:
        if (kind := text_in(message, "type")) != "message":
            return NOTICE if kind == "service" else NO_MESSAGE
        if "rich_message" in message and not message.get("text"):
            return NO_MESSAGE
        if "forwarded_from" in message or "via_bot" in message:  # Not the member's own words, any more than a retweet.
            return NOTICE
        # The ID of a message in another chat means nothing in this one.
        replied_to = None if "reply_to_peer_id" in message else text_in(message, "reply_to_message_id")
        return {
            "account": text_in(message, "from_id"),
            "name": text_in(message, "from"),
            # `date` is in the exporter's zone, and is all that exports from before 2022 have.
            "time": text_in(message, "date_unixtime") or text_in(message, "date"),
            "text": text_in(message, "text") or "".join(map(_shown, list_in(message, "text"))),
            "receiver": authors.get(replied_to),
            "location": text_in(chat, "name") or text_in(chat, "id"),
            "event_id": text_in(message, "id") and f"{text_in(chat, 'id')}/{message['id']}",
        }

    return list(map(row, chat["messages"]))


def _shown(part: Any) -> str:
    """A text with links or styles is a list of plain strings and objects."""
    return text_in(part) or text_in(part, "text") or ""
