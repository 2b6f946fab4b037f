"""Two stretches of play side by side: their hotkeys, and the combinations that they share or differ in."""

from collections.abc import Sequence

import polars as pl

from playtell.pictures import Bars, Card, Picture, Quote
from playtell.signals.events import Events
from playtell.signals.shared.traits import others_in, telling

MOST_BARS, COMBINATION = 10, 3


def side_by_side(
    events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
) -> list[list[Picture]]:
    habits, side = telling(others_in(events), rows, _with_combinations, alike), pl.col("side")
    counts = rows.group_by("pair", "action").agg(own=(side == 0).sum(), other=side.sum())
    shares = counts.with_columns((pl.col("own", "other") * 100 / pl.col("own", "other").sum().over("pair")).round(1))
    numbered = pl.col("action").str.contains("[0-9]")
    shares = shares.filter(numbered | ~numbered.any().over("pair"))
    commonest = shares.sort(pl.col("own") + pl.col("other"), "action", descending=True).group_by("pair").head(MOST_BARS)
    bars = {
        pair: rest for pair, *rest in commonest.sort("action").group_by("pair").agg("action", "own", "other").rows()
    }

    def pictures(pair: int, own: str, other: str) -> list[Picture]:
        actions, first, second = bars.get(pair, ([], [], []))
        mix = Bars(
            title="Hotkeys and actions",
            labels=list(map(Quote, actions)),
            own=first,
            other=second,
            own_name=own,
            other_name=other,
            axis="% of all actions",
            peers=alike,
        )
        combinations = Card(
            title="Combinations that both use, and few others do" if alike else "Combinations that changed",
            header=["Actions", own, other, "Other accounts that have it"],
            rows=[[Quote(each.text), *each.uses] for each in habits[pair]],
            marked=list(range(len(habits[pair]))),
        )
        return [combinations, mix] if habits[pair] else [mix]

    return [pictures(pair, *own) for pair, own in enumerate(names)]


def _with_combinations(rows: pl.DataFrame) -> pl.DataFrame:
    """An action that is repeated counts once."""
    action, apart = pl.col("action"), pl.col("account").ne_missing(pl.col("account").shift(COMBINATION - 1))
    steps = pl.concat_str([action.shift(back) for back in reversed(range(COMBINATION))], separator=" → ")
    rows = rows.filter(action.ne_missing(action.shift())).with_columns(trait=pl.when(~apart).then(steps))
    return rows.drop_nulls("trait").with_columns(pl.concat_list("trait"))
