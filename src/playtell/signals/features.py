"""A team's own per-account totals."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from playtell.logs import TABLES
from playtell.pictures import Card, Picture
from playtell.signals.events import Events, Learned
from playtell.signals.meter import Feature, Measures, Meter, number
from playtell.signals.registry import Signal
from playtell.signals.shared.columns import column_features, column_notes, column_values, learn_columns

MOST_PAIRS = 200
"""Those that rise together most are kept: their ratio shows what neither does alone."""
_SAMPLED_ACCOUNTS = 5_000
_MOST_COLUMNS_SHOWN = 24


def _pairs(learned: Learned) -> list[tuple[Feature, Feature]]:
    numbers = dict(zip(learned["numbers"], column_features(learned), strict=False))
    return [(numbers[a], numbers[b]) for a, b in learned["pairs"]]


def _signed_log(value: pl.Expr) -> pl.Expr:
    return value.sign() * value.abs().log1p()


class Totals(Meter):
    """The columns, and the log ratios of pairs of them, which trees cannot work out for themselves."""

    def learn(self, events: Events) -> Learned:
        learned = learn_columns(events)
        rows, count = events.sample(_SAMPLED_ACCOUNTS), len(learned["numbers"])
        logs = rows.select(_signed_log(value).fill_null(0) for value in column_values(learned, rows)[:count]).to_numpy()
        pairs = list(combinations(range(count), 2))
        if len(pairs) > MOST_PAIRS:
            alike = np.nan_to_num(np.corrcoef(logs, rowvar=False))
            pairs = sorted(sorted(pairs, key=lambda pair: -alike[pair])[:MOST_PAIRS])
        return learned | {"pairs": [[learned["numbers"][place] for place in pair] for pair in pairs]}

    def features(self, learned: Learned) -> Sequence[Feature]:
        ratios = [Feature(f"{a.name}/{b.origin}", "ratios", parts=(a.name, b.name)) for a, b in _pairs(learned)]
        return [*column_features(learned), *ratios]

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        columns = rows.select("account", *column_values(learned, rows))
        ratios = (
            (_signed_log(pl.col(a.name)) - _signed_log(pl.col(b.name))).alias(f"{a.name}/{b.origin}")
            for a, b in _pairs(learned)
        )
        given = pl.sum_horizontal(pl.lit(0), pl.exclude("account").is_not_null())
        # With most of its columns blank an account is too unlike the ones that were learned from.
        judged = columns.filter((given > 0) & (2 * given >= columns.width - 1))
        return Measures(judged.with_columns(ratios), judged.select("account", size=1), column_notes(learned, rows))

    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        names = events.present(*learned["numbers"])[:_MOST_COLUMNS_SHOWN]
        as_numbers = pl.selectors.by_name(names).cast(pl.Float64, strict=False)
        own = events.of_accounts(suspects).select("account", as_numbers)
        usual = events.of_accounts(typical).select(as_numbers.median())
        return {
            row["account"]: [
                Card(
                    title="Totals",
                    header=["", "this account", "typical player"],
                    rows=[[name, _shown(row[name]), _shown(usual[name][0])] for name in names],
                )
            ]
            for row in own.iter_rows(named=True)
        }


def _shown(value: float | None) -> str:
    return "" if value is None else number(value)


SIGNAL = Signal(TABLES["features"], meter=Totals())
