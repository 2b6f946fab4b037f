"""The odds that two accounts are one person, and neither housemates nor strangers."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.calibration import REVIEW, Calibrator
from playtell.learning.vectors import positions
from playtell.prose import enumerated
from playtell.scorers import Job, calibrated, first_that_holds
from playtell.scorers.identity.logins.identifiers import PAIR, Sharing, sharing, with_identifiers
from playtell.scorers.identity.logins.model import LoginModel
from playtell.scorers.identity.logins.names import Names
from playtell.scorers.identity.logins.timing import with_timing
from playtell.signals import Dataset
from playtell.signals.events import run_offsets
from playtell.signals.logins import Logins, logins_of
from playtell.signals.logins.visits import Spans, is_crowded

MOST_CLEAR_PAIRS = 100_000
_PAIRS_AT_ONCE = 400_000
_ASPECTS = ("identifiers", "timing", "names", "behaviour")
_NOUNS = {"address": "addresses", "device": "devices", "payment": "payments", "email": "e-mail addresses"}

Behaviour = Callable[[pl.Series, pl.Series], pl.DataFrame]
"""For pairs of accounts: their `likeness` in deviations from strangers', null where they cannot be compared, the
`surprise` of that where they are each other's neighbours, and whether it is `solid` enough to flag on."""


def weighed_pairs(job: Job, model: LoginModel, alike: pl.DataFrame, behaviour: Behaviour | None) -> pl.DataFrame:
    """Rows of evidence, with what each aspect counted. `a` and `b` are numbers in the logins.

    The pairs are those that share a rare identifier or a name, and those that behave `alike`.
    """
    logins, settings = logins_of(job.data), model.settings
    accounts = logins.accounts["account"]
    shared, names = sharing(logins, model), _names(job.data, logins, model)
    job.notes.extend(_notes(shared))
    ends = np.sort([positions(column, accounts) for column in alike.select("account_a", "account_b")], axis=0)
    candidates = [pl.DataFrame({"a": ends[0], "b": ends[1]}).filter(pl.col("a") >= 0).cast(pl.UInt32)]
    candidates += [own.pairs.select(PAIR) for own in shared.values()] + ([names.namesakes()] if names else [])
    pairs = pl.concat(candidates).unique().sort(PAIR)
    if not logins.uses:
        job.notes.append("The logins have no address, device, payment or email: name one, as in --column address=NAME.")
    elif pairs.is_empty():
        job.notes.append(f"No two of the {len(accounts):,} accounts that logged in share a rare identifier or a name.")
    messages, banned = _messages(job.data, accounts, pairs), accounts.is_in(job.banned.implode()).to_numpy()

    def weigh(some: pl.DataFrame) -> pl.DataFrame:
        some = with_identifiers(with_timing(some, logins, messages, model), shared, model)
        some = names.weighed(some) if names else some.with_columns(namesakes=None, names_one=1, names_house=1)
        some = _with_behaviour(some, accounts, behaviour, model)
        a, b, newer = (banned[some[end]] for end in (*PAIR, "newer"))
        returns = pl.lit(pl.Series(a != b)) & (pl.col("timing").is_null() | (pl.col("succeeds") & pl.Series(~newer)))
        one, house = (math.prod(pl.col(f"{aspect}_{who}") for aspect in _ASPECTS) for who in ("one", "house"))
        prior = model.prior(len(accounts))
        odds = (
            pl.when(returns).then(settings.after_a_ban).otherwise(1)
            * prior
            * one
            / (settings.family * prior * house + 1)
        )
        return _worth_listing(some.with_columns(raw=odds.log()), settings.odds_for_review, job, accounts)

    rows = pl.concat(weigh(pairs.slice(at, _PAIRS_AT_ONCE)) for at in range(0, max(pairs.height, 1), _PAIRS_AT_ONCE))
    rows = _worth_listing(rows, settings.odds_for_review, job, accounts)
    null = Calibrator.exponential(math.log(settings.odds_for_review / (10**REVIEW - 1)), 1)
    return _judged(calibrated(rows, null), model)


def _worth_listing(rows: pl.DataFrame, odds_for_review: float, job: Job, accounts: pl.Series) -> pl.DataFrame:
    """Every suspect, the pairs of the account that was asked about, and the likeliest of the others."""
    asked = pl.any_horizontal(pl.col(PAIR) == positions(pl.Series([job.options.like], dtype=pl.String), accounts)[0])
    suspect = pl.col("raw") >= math.log(odds_for_review)
    return rows.sort(-pl.col("raw"), *PAIR).filter(suspect | asked | ((~suspect).cum_sum() <= MOST_CLEAR_PAIRS))


def _judged(rows: pl.DataFrame, model: LoginModel) -> pl.DataFrame:
    def holds(condition: pl.Expr) -> np.ndarray:
        return rows.with_columns(holds=condition.fill_null(False))["holds"].to_numpy()

    timing, nats = pl.col("timing"), pl.col("nats")
    tied = holds(pl.any_horizontal(False, ~pl.col("^.*_network$")))
    backed = holds(pl.col("solid") & (nats >= model.settings.nats_to_flag))
    caps = {
        "they answer each other in chat, as two people do": holds(timing == "talk"),
        "they share no address, device, payment or e-mail": ~tied,
        "people who live together could look the same, and how they play does not show one person": ~backed,
    }
    unsettled = holds(nats.is_null()) & ~holds(timing.is_in(["talk", "together"]))
    blinds = {"Too little is known of how they play to tell one person from two": unsettled}
    return rows.with_columns(cap=first_that_holds(caps), blind=first_that_holds(blinds))


def _with_behaviour(
    pairs: pl.DataFrame, accounts: pl.Series, behaviour: Behaviour | None, model: LoginModel
) -> pl.DataFrame:
    settings = model.settings
    if behaviour is None:
        pairs = pairs.with_columns(nats=pl.lit(None, pl.Float64), solid=False)
    else:
        seen = behaviour(accounts.gather(pairs["a"]), accounts.gather(pairs["b"]))
        by_likeness = (settings.slope * (pl.col("likeness") - settings.even_likeness)).clip(*settings.behaviour_range)
        # What makes the odds those that the surprise stands for, with nothing else known.
        by_surprise = math.log(10) * (pl.col("surprise") - REVIEW) + math.log(
            settings.odds_for_review / model.prior(len(accounts))
        )
        pairs = pairs.hstack(seen.select("solid", nats=pl.max_horizontal(by_likeness, by_surprise)))
    nats = pl.col("nats").fill_null(0).clip(upper_bound=50)
    return pairs.with_columns(behaviour_one=nats.exp(), behaviour_house=(settings.family_likeness * nats.clip(0)).exp())


def _names(data: Dataset, logins: Logins, model: LoginModel) -> Names | None:
    names = logins.accounts.select("account").join(data.names, "account", "left", maintain_order="left")["name"]
    if not names.count():
        return None
    homes = np.arange(len(names), dtype=np.uint64)
    if "address" in logins.uses:
        held = logins.holdings("address")
        first = held.filter(~is_crowded(held, model.settings.most_holders))
        first = first[run_offsets(first, "number")[:-1]]
        homes[first["number"]] = first["key"]
    return Names(names, homes, model.settings)


def _messages(data: Dataset, accounts: pl.Series, pairs: pl.DataFrame) -> Spans | None:
    """When the accounts of the pairs wrote, if chat is on the logins' clock."""
    if not (data.has("chat") and all(data.logs.tables[table].dated for table in ("chat", "logins"))):
        return None
    paired = accounts.gather(pl.concat([pairs["a"], pairs["b"]]).unique())
    rows = data.events("chat").by_account.gather(partial(_times_of, paired), ["account", "time"])
    rows = rows.sort("account").with_columns(number=positions(rows["account"].sort(), accounts))
    size, first = np.zeros((2, len(accounts)), np.int64)
    size[rows["number"]] = rows["time"].list.len()
    first[1:] = np.cumsum(size)[:-1]
    times = rows["time"].explode(empty_as_null=False).to_numpy().copy()
    return Spans(first, size, times, times)


def _times_of(accounts: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return (
        rows.filter(pl.col("account").is_in(accounts.implode()))
        .drop_nulls()
        .group_by("account")
        .agg(pl.col("time").sort())
    )


def _notes(shared: dict[str, Sharing]) -> list[str]:
    crowds = [
        f"{len(own.crowds):,} of the {_NOUNS[kind]} (up to {max(own.crowds):,} accounts on one)"
        for kind, own in shared.items()
        if own.crowds
    ]
    notes = [f"Too widely shared to link anybody, as at a proxy or a school: {enumerated(crowds)}."]
    partly = [_NOUNS[kind] for kind, own in shared.items() if not own.complete]
    notes += [f"So many pairs share {enumerated(partly)} that only those with the rarest were compared."]
    return [note for note, applies in zip(notes, (crowds, partly), strict=True) if applies]
