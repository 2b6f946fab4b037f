"""From each signal's say to the rows of `bots`."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from playtell.detectors.base import Answer, Job
from playtell.detectors.bots.curves import Curve
from playtell.detectors.bots.examined import Examined
from playtell.detectors.bots.fusion import fuse
from playtell.detectors.bots.known import label_notes
from playtell.detectors.bots.reasons import reasons
from playtell.detectors.bots.rings import rings
from playtell.detectors.verdicts import decide, is_suspect, score_of
from playtell.logs import TABLES
from playtell.pictures import Picture
from playtell.signals.events import stable_sample

_TYPICAL_PLAYERS = 30
_TYPICAL_ROWS = 20_000
_SHOWN_FROM_SCORE = 0.4


def fused_surprise(signals: Sequence[Examined], accounts: pl.Series) -> np.ndarray:
    return fuse([examined.among(accounts) for examined in signals] or [np.full(len(accounts), np.nan)])


def bots_answer(
    job: Job,
    signals: Sequence[Examined],
    basis: Literal["measured", "estimated"],
    notes: Sequence[str],
    curve: Curve | None = None,
) -> Answer:
    """Fuse the signals, calibrate by `curve` if there is one, and explain the suspects."""
    accounts = job.data.accounts
    surprise = fused_surprise(signals, accounts)
    rows = pl.DataFrame({"account": accounts, "surprise": curve(surprise) if curve else surprise})
    rows = rows.with_columns(score_of(pl.lit(each.among(accounts))).alias(f"{each.signal}_score") for each in signals)
    labels = (
        job.labels.rows.select("account", "label")
        if job.labels
        else rows.select("account", label=pl.lit(None, pl.String)).clear()
    )
    rows = decide(rows.join(labels, on="account", how="left"), ["account"], job.options.false_alarms)
    suspects = rows.filter(is_suspect()).select("account")
    suspects = suspects.with_columns(
        reasons=reasons(signals, suspects["account"]),
        ring=pl.lit(None, pl.UInt32) if job.partial else rings(signals, suspects["account"]),
    )
    rows = rows.join(suspects, on="account", how="left", maintain_order="left")
    rows = rows.select(
        "account",
        "score",
        "verdict",
        pl.col("reasons").fill_null([]),
        pl.exclude("account", "score", "verdict", "reasons"),
    )
    doubts, doubted = ([], pl.DataFrame()) if job.partial else label_notes(job, rows)
    return Answer(
        "bots",
        rows,
        [examined.signal for examined in signals],
        basis,
        list(dict.fromkeys([*notes, *doubts])),
        partial(_illustrate, job, signals, rows),
        {"doubtful_labels": doubted} if doubted.height else {},
    )


def _illustrate(
    job: Job, signals: Sequence[Examined], everyone: pl.DataFrame, rows: pl.DataFrame
) -> list[list[Picture]]:
    """The pictures of each account's strongest signal, and of any other that speaks against it."""
    columns = [f"{examined.signal}_score" for examined in signals]
    scores = rows.select("account").join(everyone, on="account", how="left", maintain_order="left")
    found: dict[str, list[tuple[float, list[Picture]]]] = {account: [] for account in rows["account"]}
    for examined, column in zip(signals, columns, strict=True):
        score = pl.col(column)
        shown = scores.filter((score >= _SHOWN_FROM_SCORE) | (score == pl.max_horizontal(columns)))
        if shown.is_empty():
            continue
        ordinary = everyone.filter(pl.col("verdict") == "clear", pl.col("label").ne_missing("bot"), score.is_not_null())
        count = _TYPICAL_PLAYERS if TABLES[examined.signal].events else _TYPICAL_ROWS
        typical = stable_sample(ordinary["account"].gather_every(ordinary.height // _TYPICAL_ROWS + 1), count)
        events = job.data.events(examined.signal)
        pictures = examined.meter.illustrate(events, examined.learned, shown["account"].to_list(), typical.to_list())
        for account, value in shown.select("account", column).iter_rows():
            found[account].append((value, pictures.get(account, [])))
    return [
        [p for _, some in sorted(found[account], key=lambda each: -each[0]) for p in some]
        for account in rows["account"]
    ]
