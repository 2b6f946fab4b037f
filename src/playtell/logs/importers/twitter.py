"""User objects of the Twitter API, versions 1.1 and 2, alone or inside tweets, and research CSV files made of them."""

from dataclasses import replace
from typing import Any

import polars as pl

from playtell.logs.importers.documents import inside, list_in, text_in
from playtell.logs.schema import TABLES
from playtell.logs.sheets import Sheet
from playtell.logs.tables.names import plain
from playtell.logs.values.scalars import ROUNDED

_FORMAT = "Twitter users"
_PAGE_KEYS = {"data", "meta", "includes", "errors", "matching_rules", "__twarc"}
_EMPTY_PAGE = {"meta", "__twarc"}
_SIGNS = ("id_str", "profile_image_url", "profile_image_url_https", "public_metrics.followers_count")
_FIELDS = {
    "account": "id_str id",
    "screen_name": "screen_name username",
    "status": "status.full_text status.text status",
    "followers_count": "followers_count public_metrics.followers_count",
    "friends_count": "friends_count public_metrics.following_count",
    "listed_count": "listed_count public_metrics.listed_count",
    "favourites_count": "favourites_count public_metrics.like_count",
    "statuses_count": "statuses_count public_metrics.tweet_count",
    "observed_at": "crawled_at updated",
}
_EXTRA_FLAGS = ("protected", "geo_enabled", "profile_use_background_image", "has_extended_profile")
_NOTHING = ["", "None", "null", "NULL"]
_DUMPED_TWEET = r"""^(\{\s*u?["']|Status\()"""
_TEXT_KEY = r"""(?:["']text["']: ?|\btext=)u?"""
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""


def is_page(record: Any) -> bool:
    """Whether this is one whole answer of an API, as twarc keeps them unless it is told to flatten them."""
    if not isinstance(record, dict) or not record.keys() <= _PAGE_KEYS:
        return False
    return isinstance(record.get("data"), list | dict) or ("data" not in record and bool(record.keys() & _EMPTY_PAGE))


def tweets_of(page: Any) -> list[Any]:
    """The page's objects, each with its `author` inside it, as in twarc's flat shape."""
    users = {text_in(user, "id"): user for user in list_in(page, "includes", "users")}
    objects = [page["data"]] if isinstance(inside(page, "data"), dict) else list_in(page, "data")
    return [
        each | {"author": users.get(author, {"id": author})}
        if users and (author := text_in(each, "author_id"))
        else each
        for each in objects
    ]


def import_users(sheet: Sheet) -> list[Sheet]:
    # `author_id` goes before `author.id`, which twarc leaves out where Twitter did not include the author.
    names = {plain(name): name for name in sorted(sheet.columns, key=lambda name: "." not in name)}
    prefix = (
        "user." if "userfollowerscount" in names else "author." if "authorpublicmetricsfollowerscount" in names else ""
    )

    def field(choices: str, prefix: str = prefix) -> pl.Expr | None:
        found = next((names[key] for each in choices.split() if (key := plain(prefix + each)) in names), None)
        if found is None or sheet.schema[found] != pl.String:
            return None if found is None else pl.col(found)
        # Published copies have been through Python's repr and a spreadsheet.
        text = pl.col(found).str.strip_chars().str.replace(r'(?s)^"(.*)"$', "$1")
        return pl.when(~text.is_in(_NOTHING)).then(text)

    kinds = {**TABLES["profiles"].columns, **dict.fromkeys(_EXTRA_FLAGS, "flag")}
    columns = {ours: value for ours in kinds if (value := field(_FIELDS.get(ours, ours))) is not None}
    is_user = field(" ".join(_SIGNS)) is not None and {"account", "screen_name", "followers_count"} <= columns.keys()
    if not is_user or "account" in names:
        return []
    for ours, theirs in sheet.reading.chosen_columns:
        if ours in kinds and (value := field(plain(theirs), "")) is not None:
            columns[ours] = value
    for ours in columns:
        if kinds[ours] == "flag":
            # Database dumps leave false empty.
            columns[ours] = (
                columns[ours].cast(pl.String).str.to_lowercase().is_in(["1", "1.0", "true"]).fill_null(False)
            )
    if "created_at" in columns:
        columns["created_at"] = columns["created_at"].cast(pl.String).str.replace(r"^(\d+)L$", "$1")
    if "default_profile_image" not in columns and (image := field("profile_image_url")) is not None:
        columns["default_profile_image"] = image.cast(pl.String).str.contains("default_profile_images", literal=True)
    if "status" in columns:
        columns["status"] = _tweet_text(columns["status"].cast(pl.String))
    sheet, columns["account"] = _with_usable_ids(sheet, columns["account"], columns["screen_name"])
    tweeted, text = (field(name, "") if prefix else None for name in ("created_at", "full_text text"))
    if tweeted is not None:
        columns["observed_at"] = tweeted
    sheets = [sheet.imported(_FORMAT, "profiles", **columns)]
    if tweeted is not None and text is not None:
        # A long tweet is cut short, and given whole beside that.
        whole = field("note_tweet.text extended_tweet.full_text", "")
        said = {"text": text if whole is None else pl.coalesce(whole, text), "time": tweeted}
        for ours, theirs in (("event_id", "id_str id"), ("receiver", "in_reply_to_user_id_str in_reply_to_user_id")):
            if (value := field(theirs, "")) is not None:
                said[ours] = pl.when(~value.cast(pl.String).str.contains(ROUNDED)).then(value)
        # A retweet holds another's words, so everybody who passes on a popular tweet would seem to copy the others.
        own = sheet.without(text.cast(pl.String).str.starts_with("RT @"))
        sheets.append(own.imported(_FORMAT, "chat", account=columns["account"], **said))
    if (label := field("bot is_bot label", "")) is not None:
        sheets.append(sheet.imported(_FORMAT, "labels", account=columns["account"], label=label))
    return sheets


def _with_usable_ids(sheet: Sheet, account: pl.Expr, screen_name: pl.Expr) -> tuple[Sheet, pl.Expr]:
    """No two accounts hold one screen name at a time, so it can stand in for an ID that a spreadsheet has rounded."""
    rounded = account.cast(pl.String).str.contains(ROUNDED)
    if not (count := sheet.frame.select(rounded.sum()).collect().item()):
        return sheet, account
    note = f"Twitter users whose ID a spreadsheet has rounded go by their screen name, as @name: {count:,}."
    handle = "@" + screen_name.cast(pl.String)
    return replace(sheet, notes=(note,)), pl.when(rounded).then(handle).otherwise(account.cast(pl.String))


def _tweet_text(status: pl.Expr) -> pl.Expr:
    """The text of a tweet that was dumped whole, as JSON or by Python. Its hashtags have shorter texts of their own."""
    texts = status.str.extract_all(f"{_TEXT_KEY}(?:{_QUOTED})")
    longest = texts.list.get(texts.list.eval(pl.element().str.len_bytes()).list.arg_max(), null_on_oob=True)
    text = longest.str.extract(f"(?s)^{_TEXT_KEY}.(.*).$").str.replace_all(r"""\\(["'/])""", "$1")
    return pl.when(status.str.contains(_DUMPED_TWEET)).then(text.str.replace_all(r"\\n", "\n")).otherwise(status)
