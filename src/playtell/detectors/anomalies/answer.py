"""From sessions and their stretches to the answer, for every method."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from playtell.detectors.base import KEYS, Answer, Job
from playtell.detectors.beyond_chance import accounts_beyond_chance
from playtell.detectors.verdicts import decide, is_suspect
from playtell.pictures import Picture

SESSION = KEYS["anomalies"]
_MOST_REASONS = 3


@dataclass(frozen=True)
class Examined:
    """What one signal showed."""

    sessions: pl.DataFrame
    """`account`, `session` and the `surprise` of whatever lies outside the stretches; null for too little data."""
    stretches: pl.DataFrame
    """`account`, `session`, `kind`, `start` and `end` in seconds, `surprise`, `capped` and `reason`."""
    illustrate: Callable[[pl.DataFrame], list[Picture]]
    """A picture of each of some stretches."""
    notes: list[str]


def without_exempt(rows: pl.DataFrame, job: Job) -> pl.DataFrame:
    return rows.filter(~pl.col("account").is_in(job.labels.accounts("exempt").implode())) if job.labels else rows


def answer_from(job: Job, examined: dict[str, Examined]) -> Answer:
    false_alarms = job.options.false_alarms
    columns = [*SESSION, "kind", "start", "end", "surprise", "capped", "reason"]
    found = pl.concat([each.stretches.select(*columns, signal=pl.lit(name)) for name, each in examined.items()])
    found = without_exempt(found, job).sort(
        ["capped", "surprise", "start", "signal"], descending=[False, True, False, False]
    )
    worst = found.group_by(SESSION).agg(
        pl.col("kind", "start", "end", "surprise", "capped", "signal").first(),
        reasons=pl.col("reason").head(_MOST_REASONS),
    )
    sessions = without_exempt(pl.concat([each.sessions for each in examined.values()]), job)
    rows = sessions.group_by(SESSION).agg(rest=pl.col("surprise").fill_nan(None).max())
    rows = rows.join(worst, on=SESSION, how="left").select(
        *SESSION,
        pl.max_horizontal("surprise", "rest").alias("surprise"),
        "capped",
        pl.col("reasons").fill_null([]),
        "kind",
        "start",
        "end",
    )
    rows = decide(rows, SESSION, false_alarms)
    stretches = decide(found.sort(*SESSION, "start", "signal"), [*SESSION, "start"], false_alarms).filter(is_suspect())
    stretches = stretches.select(*SESSION, "score", "verdict", "kind", "start", "end", "reason")

    def illustrate(some: pl.DataFrame) -> list[list[Picture]]:
        wanted = some.select(SESSION).with_row_index("place").join(worst, on=SESSION)
        pictures: list[list[Picture]] = [[] for _ in range(some.height)]
        for (name,), each in wanted.group_by("signal"):
            for place, picture in zip(each["place"], examined[name].illustrate(each), strict=True):
                pictures[place].append(picture)
        return pictures

    dated = all(job.data.events(name).source.dated for name in examined)
    return Answer(
        "anomalies",
        _on_the_clock(rows, dated),
        list(examined),
        notes=[note for each in examined.values() for note in each.notes],
        illustrate=illustrate,
        tables={
            "stretches": _on_the_clock(stretches, dated),
            "anomaly_accounts": accounts_beyond_chance(rows, false_alarms),
        },
    )


def _on_the_clock(rows: pl.DataFrame, dated: bool) -> pl.DataFrame:
    microseconds = (pl.col("start", "end") * 1e6).round().cast(pl.Int64)
    return rows.with_columns(microseconds.cast(pl.Datetime("us", "UTC"))) if dated else rows
