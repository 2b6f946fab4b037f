"""The profile as evidence, with the typical player's numbers beside it."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from playtell.pictures import Card, Picture, Quote
from playtell.signals.meter import number

MOST_CHARACTERS_SHOWN = 300
MOST_OWN_COLUMNS_SHOWN = 8

_TEXTS = {"screen_name": "User name", "name": "Display name", "description": "Bio", "location": "Location"}
_TEXTS |= {"url": "Website", "lang": "Language"}
_NUMBERS = {
    "_age": "Age in days",
    "followers_count": "Followers",
    "friends_count": "Following",
    "statuses_count": "Posts",
    "favourites_count": "Likes",
    "listed_count": "Lists",
    "verified": "Verified",
    "default_profile": "Default theme",
    "default_profile_image": "Default picture",
}


def cards(suspects: pl.DataFrame, typical: pl.DataFrame, own_columns: Sequence[str]) -> dict[str, list[Picture]]:
    """A card for each of the cleaned `suspects`, of the fields that the logs have."""
    numbers = _NUMBERS | {name: name for name in own_columns[:MOST_OWN_COLUMNS_SHOWN]}
    usual = typical.select(pl.selectors.by_name(list(numbers)).cast(pl.Float64, strict=False).median())

    def card(profile: dict[str, Any]) -> Card:
        texts = [[label, _shown(profile[name]), ""] for name, label in _TEXTS.items() if profile[name] is not None]
        counts = [
            [label, _shown(value), _shown(usual[name][0], as_flag=isinstance(value, bool))]
            for name, label in numbers.items()
            if (value := profile[name]) is not None
        ]
        return Card(title="Profile", header=["", "this account", "typical player"], rows=texts + counts)

    return {profile["account"]: [card(profile)] for profile in suspects.iter_rows(named=True)}


def _shown(value: str | float | None, as_flag: bool = False) -> Quote | str:
    if value is None:
        return ""
    if isinstance(value, str):
        return Quote(value[:MOST_CHARACTERS_SHOWN] + "…" * (len(value) > MOST_CHARACTERS_SHOWN)) if value else "(blank)"
    if as_flag or isinstance(value, bool):
        return "yes" if value > 0.5 else "no"
    return number(value)
