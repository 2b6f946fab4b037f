"""Which accounts are one person?"""

from collections.abc import Callable

import numpy as np
import polars as pl

from playtell.detectors.base import KEYS, Answer, Job
from playtell.detectors.identity.calibration import FEWEST_ACCOUNTS
from playtell.detectors.identity.links import CANDIDATES, Links
from playtell.detectors.identity.model import (
    Identity,
    IdentityDetector,
    all_sessions,
    exempt_accounts,
    portraits_of,
    weak_signals,
)
from playtell.detectors.identity.neighbours import MOST_EXACT
from playtell.detectors.identity.pairing import Gallery, comparable, positions
from playtell.detectors.identity.presence import Presence
from playtell.detectors.identity.resemblance import Resemblance
from playtell.detectors.verdicts import is_suspect
from playtell.pictures import Picture

PAIR = KEYS["aliases"]
NO_PAIRS = pl.DataFrame(
    schema={
        **dict.fromkeys(PAIR, pl.String),
        "score": pl.Float64,
        "verdict": pl.String,
        "reasons": pl.List(pl.String),
        "person": pl.Int64,
        "evader": pl.String,
    }
)


class Aliases(IdentityDetector):
    question = "aliases"

    def fit(self, job: Job) -> Identity:
        return self.learn(job.data, job)

    def compare(self, fitted: Identity, job: Job) -> Answer:
        data, exempt = job.data, exempt_accounts(job)
        signals, notes = self.examined(fitted, data)
        drawn = {name: portraits_of(data, name, fitted.signals[name], exempt, data) for name in signals}
        usable = [(views[0], present) for views in drawn.values() if views and len(present := comparable(views[0]))]
        if not usable:
            notes.append(f"No pair was compared: that takes at least {FEWEST_ACCOUNTS} accounts with enough play.")
            return Answer(self.question, NO_PAIRS, signals, notes=notes)
        accounts = pl.concat([present for _, present in usable]).unique().sort()
        presence = Presence(data, {name: all_sessions(data, name, drawn[name]) for name in signals}, accounts)
        links = Links(accounts, [Gallery(each, accounts) for each, _ in usable], presence, job)
        resemblance = Resemblance(links)

        def illustrate(rows: pl.DataFrame) -> list[list[Picture]]:
            ends = (positions(rows[column], accounts).tolist() for column in PAIR)
            return [resemblance.pictures(a, b) for a, b in zip(*ends, strict=True)]

        rows = listed(links.pairs.filter(~pl.col("known")), accounts, links.person, resemblance.reasons, job)
        return Answer(self.question, rows, signals, notes=notes + _notes(links, job), illustrate=illustrate)


def listed(
    pairs: pl.DataFrame, accounts: pl.Series, person: np.ndarray, explain: Callable[[int, int], list[str]], job: Job
) -> pl.DataFrame:
    """The findings, from `a` and `b` (positions in `accounts`), `score` and `verdict`, with the suspects first."""
    if job.options.like is not None:
        asked = int(positions(pl.Series([job.options.like]), accounts)[0])
        pairs = pairs.filter(pl.any_horizontal(pl.col("a", "b") == asked))
        pairs = pairs.filter((pl.int_range(pl.len()) < CANDIDATES) | is_suspect())
        pairs = pairs.with_columns(a=asked, b=pl.col("a") + pl.col("b") - asked)
    bans = job.labels.rows.filter("banned")["account"] if job.labels else accounts.clear()
    banned = accounts.is_in(bans.implode()).to_numpy()

    def reasons(a: int, b: int) -> list[str]:
        if banned[a] == banned[b]:
            return explain(a, b)
        old, new = (a, b) if banned[a] else (b, a)
        return [f"Likely ban evasion: {accounts[new]} plays like {accounts[old]}, which is banned", *explain(a, b)[:2]]

    a, b, suspects = pairs["a"].to_numpy(), pairs["b"].to_numpy(), pairs.filter(is_suspect()).select("a", "b").rows()
    explained = pl.Series([reasons(*pair) for pair in suspects], dtype=pl.List(pl.String))
    grouped, evading = pl.Series((person[a] == person[b]) & (person[a] > 0)), pl.Series(banned[a] != banned[b])
    return pairs.select(
        accounts.gather(a).alias("account_a"),
        accounts.gather(b).alias("account_b"),
        "score",
        "verdict",
        reasons=explained.extend_constant([], pairs.height - len(suspects)),
        person=pl.when(grouped).then(pl.Series(person[a])),
        evader=pl.when(is_suspect() & evading).then(accounts.gather(np.where(banned[a], b, a))),
    )


def _notes(links: Links, job: Job) -> list[str]:
    accounted_for = pl.concat([links.accounts, exempt_accounts(job)])
    counts = {
        "Accounts with too little play to be compared": (~job.data.accounts.is_in(accounted_for.implode())).sum(),
        "Links left out because they are known alts": links.pairs.filter(is_suspect(), "known").height,
        "Links left out because a program, not a person, seems to be what the accounts share": links.of_programs,
    }
    notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
    notes += weak_signals([gallery.portraits for gallery in links.galleries])
    if job.options.like is not None and job.options.like not in links.accounts:
        notes.append(f"{job.options.like} is exempt or has too little play to be compared.")
    if len(links.accounts) > MOST_EXACT:
        notes.append(f"Among more than {MOST_EXACT:,} accounts the search is approximate, and can miss a pair.")
    return notes
