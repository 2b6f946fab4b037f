"""Each kind of cheat, switched on in copies of a user's own players. The logs are taken to be clean."""

from dataclasses import replace

import numpy as np
import polars as pl

from playtell.evaluation import Comparison
from playtell.evaluation.staging import dataset_of, unlabelled_job
from playtell.questions import QUESTIONS, is_suspect
from playtell.questions.pipeline import ask, fit
from playtell.scorers import Job
from playtell.scorers.cheats import SIGNAL
from playtell.signals.cheats.aim import SLOWEST_FOR_JUMPS, bursts_of
from playtell.signals.cheats.forgeries import AIMBOTS, MOVERS, TOGGLED_SHARE, far_apart, with_aimbots
from playtell.signals.cheats.measuring import actions_of
from playtell.signals.cheats.views import Views

NO_CHEAT = "none"

_ACCOUNTS, _FEWEST_ACCOUNTS = 120, 16
_LEARNED_ROWS, _TESTED_ROWS = 600_000, 200_000
_NOTES = [
    "Half of the accounts are learned from. Each of the others is copied once for each cheat, and has it in all its "
    "sessions. An account counts by its worst session.",
    "The aimbots come from the generator that playtell learns from, so real ones may be harder. None locks on to an "
    "opponent or fires by itself.",
]


def evaluate(job: Job) -> list[Comparison]:
    events, question = job.data.events(SIGNAL), QUESTIONS["anomalies"]
    accounts = events.drawn["account"]
    accounts, actions = accounts.filter(~accounts.is_in(job.banned.implode())).head(_ACCOUNTS), actions_of(job.data)
    if len(accounts) < _FEWEST_ACCOUNTS:
        return []

    def staged(movement: pl.DataFrame, actions: pl.DataFrame) -> Job:
        tables = {SIGNAL: movement} | ({"actions": actions} if actions.height else {})
        return unlabelled_job(job, dataset_of(job, tables, tables if events.source.dated else ()))

    learned, tested = (
        events.of_accounts(accounts.gather_every(2, half), 2 * rows // len(accounts))
        for half, rows in enumerate((_LEARNED_ROWS, _TESTED_ROWS))
    )
    model = fit(question, staged(learned, actions.join(learned, on="account", how="semi")))
    actions = actions.join(tested, on="account", how="semi")
    copies = _copies(Views.of(tested, model.scorers["cheats"].game(job.data)), actions)
    movement = pl.concat((_renamed(rows, cheat) for cheat, rows in copies.items()), how="vertical_relaxed")
    # As a partial job, since so many cheaters are no population to be held against.
    probes = replace(staged(movement, pl.concat(_renamed(actions, cheat) for cheat in copies)), partial=True)
    found = ask(question, probes, model).rows
    cheat = pl.col("account").str.split(":").list.first().cast(pl.Enum(list(copies))).alias("cheat")
    each = found.group_by(cheat, "account").agg(
        queued=is_suspect().any(), flagged=(pl.col("verdict") == "flagged").any()
    )
    table = each.group_by("cheat").agg(accounts=pl.len(), flagged=pl.mean("flagged"), queued=pl.mean("queued"))
    return [Comparison("anomalies", "Injected cheats", table.sort("cheat").cast({"cheat": pl.String}), _NOTES)]


def _copies(views: Views, actions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The rows with each cheat that these logs could show."""
    rows, rng = views.tracks.rows, np.random.default_rng(0)
    copies = {NO_CHEAT: rows}
    shots = bursts_of(views, actions)["row"].to_numpy()
    if len(shots := shots[far_apart(views, shots)]):
        copies |= {f"{design} aimbot": with_aimbots(views, shots, [design] * len(shots), rng) for design in AIMBOTS}
        some = shots[rng.random(len(shots)) < TOGGLED_SHARE]
        copies["toggled aimbot"] = with_aimbots(views, some, rng.choice(AIMBOTS, len(some)).tolist(), rng)
    for kind, (column, cheat) in MOVERS.items():
        if column in rows.columns and (kind != "hopping" or views.scale.interval <= SLOWEST_FOR_JUMPS):
            copies[kind] = cheat(views, rng)
    return copies


def _renamed(rows: pl.DataFrame, cheat: str) -> pl.DataFrame:
    return rows.with_columns(
        (pl.lit(f"{cheat}:") + pl.col(name)).alias(name)
        for name in ("account", "session", "target")
        if name in rows.columns
    )
