"""The meters: playtell's own, and the fields of Kapadnis et al."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from playtell.pictures import Card, Picture, Quote
from playtell.signals.events import Events, Learned
from playtell.signals.meter import Feature, Measures, Meter, number
from playtell.signals.profiles import batch, forgeries
from playtell.signals.profiles.traits import (
    FACTS,
    KNOWN,
    PUBLISHED,
    READY_MADE,
    TRAITS,
    Trait,
    cleaned,
    filled_columns,
    latest_date,
    trait_values,
    yes_no,
)
from playtell.signals.shared.columns import column_features, column_notes, column_values, learn_columns

FEWEST_FIELDS = 2
FIELDS_TO_FLAG = 5
"""With fewer, and no labels, an account stops at `review`."""
MOST_FORGED_AT_ONCE = 0.1
"""Of the crowd, so that forgeries are measured among real accounts and not among each other."""
MOST_WAVES = 10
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


class _Fields(Meter):
    """Measures each profile by itself."""

    traits: Sequence[Trait]

    def learn(self, events: Events) -> Learned:
        return {"latest": latest_date(events), "columns": learn_columns(events, {*KNOWN, *READY_MADE})}

    def features(self, learned: Learned) -> Sequence[Feature]:
        return [*(trait.feature for trait in self.traits), *column_features(learned["columns"])]

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        judged = _judged(learned, rows)
        windows = judged.select("account", *trait_values(self.traits, rows), *column_values(learned["columns"], rows))
        return Measures(windows, self._accounts(judged), column_notes(learned["columns"], rows))

    def measure(self, events: Events, learned: Learned) -> Measures:
        measure = partial(self.measure_part, _up_to_date(learned, events))
        return Measures.concat(events.by_account.map(measure, filled_columns(events)))

    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        filled, latest = filled_columns(events), _up_to_date(learned, events)["latest"]
        own, others = (cleaned(events.of_accounts(names).select(filled), latest) for names in (suspects, typical))
        return _cards(own, others, [name for name in learned["columns"]["numbers"] if name in filled])

    def _accounts(self, judged: pl.DataFrame) -> pl.DataFrame:
        return judged.select("account", size=pl.lit(1), thin=pl.col("_fields") < FIELDS_TO_FLAG, **FACTS)


class PublishedProfiles(_Fields):
    traits = PUBLISHED


class Profiles(_Fields):
    traits = TRAITS

    def features(self, learned: Learned) -> Sequence[Feature]:
        return [*super().features(learned), *batch.FEATURES]

    def measure(self, events: Events, learned: Learned) -> Measures:
        measures = super().measure(events, learned)
        return _with_batch(measures, batch.among(measures.accounts))

    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        return forgeries.forge(rows, learned["latest"], rng)

    def measure_forged(self, real: Events, learned: Learned, forged: Events) -> Measures:
        """A few at a time, the forgeries take the places of the accounts that they imitate."""
        learned, filled = _up_to_date(learned, real), filled_columns(real)
        rows = forged.of_accounts(forged.sizes["account"])
        measures = self.measure_part(learned, rows.select(pl.selectors.by_name(filled, require_all=False)))
        crowd = real.by_account.gather(partial(_likeness, learned), filled).sort("account")
        waves = min(math.ceil(rows.height / (MOST_FORGED_AT_ONCE * max(crowd.height, 1))), MOST_WAVES)
        origins = rows.select("account", "_imitates", wave=pl.col("_campaign").rank("dense") % max(waves, 1))
        fakes = measures.accounts.with_row_index().join(origins, on="account", maintain_order="left")
        parts = []
        for wave in fakes.partition_by("wave") or [fakes]:
            others = crowd.filter(~pl.col("account").is_in(wave["_imitates"].implode()))
            mixed = pl.concat([wave.select(crowd.columns), others])
            parts.append(batch.among(mixed).head(wave.height).with_columns(wave["index"]))
        return _with_batch(measures, pl.concat(parts).sort("index").drop("index"))

    def _accounts(self, judged: pl.DataFrame) -> pl.DataFrame:
        document = pl.concat_str("screen_name", "name", "description", separator="\n", ignore_nulls=True)
        accounts = super()._accounts(judged).with_columns(judged.select(document=document.replace("", None)))
        return accounts.hstack(batch.likeness(judged).drop("account"))


def _up_to_date(learned: Learned, events: Events) -> Learned:
    """A small batch of old accounts does not show what day it is, so the day is never before the model's."""
    dates = [date for date in (learned["latest"], latest_date(events)) if date is not None]
    return learned | {"latest": max(dates, default=None)}


def _judged(learned: Learned, rows: pl.DataFrame) -> pl.DataFrame:
    """The cleaned rows that say enough, with their number of `_fields`."""
    fields = [pl.col(name) for name in (*KNOWN, *READY_MADE) if name in rows.columns and name != "observed_at"]
    given = (field.is_not_null() for field in (*fields, *column_values(learned["columns"], rows)))
    counted = cleaned(rows, learned["latest"]).with_columns(_fields=pl.sum_horizontal(pl.lit(0), *given))
    return counted.filter(pl.col("_fields") >= FEWEST_FIELDS)


def _likeness(learned: Learned, rows: pl.DataFrame) -> pl.DataFrame:
    return batch.likeness(_judged(learned, rows))


def _with_batch(measures: Measures, values: pl.DataFrame) -> Measures:
    accounts = measures.accounts.select("account", "size", "thin", "document", *FACTS, marks=batch.marks())
    windows = measures.windows.hstack(values.drop(batch.FACTS))
    return replace(measures, windows=windows, accounts=accounts.hstack(values.select(batch.FACTS)))


def _cards(suspects: pl.DataFrame, typical: pl.DataFrame, own_columns: Sequence[str]) -> dict[str, list[Picture]]:
    """A card for each of the cleaned `suspects`: the fields that the logs have, beside the typical player's."""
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
        return yes_no(value)
    return number(value)
