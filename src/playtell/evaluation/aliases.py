"""Aliases, measured on surrogates (accounts cut in two) and on the known alts in `owners`."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from playtell.errors import InputError
from playtell.evaluation import Comparison
from playtell.evaluation.metrics import Ranking, Tally, share_interval
from playtell.evaluation.staging import Stage, by_sessions, default_findings, owner_of
from playtell.options import DEFAULT_METHOD
from playtell.papers.confusion import CLASSIFIERS, SIGNAL, ConfusionSettings, TooManyGames
from playtell.questions import is_suspect
from playtell.scorers import Job
from playtell.scorers.identity.embeddings import all_sessions, fingerprinted
from playtell.scorers.identity.logins import AliasesAndLogins
from playtell.scorers.identity.windows import SESSION
from playtell.signals.events import stable_hash

GAMMA = 0.2
REPEATS = 3
TOP, LONGEST_LIST = 10, 100
SURROGATE_SESSIONS = (1, 2, 4, 10)
ONE_IN = 3
"""Of the accounts, to be cut in two."""
_SURROGATE = "\x1fsurrogate"


def evaluate(job: Job) -> list[Comparison]:
    published = job.options.method != DEFAULT_METHOD and SIGNAL in job.data.logs.tables
    surrogates = _on_surrogates(job) if fingerprinted(job) else None
    tables = [_as_in_the_slides(job) if published else None, surrogates, _on_known_alts(job)]
    return [table for table in tables if table]


def _marked(pairs: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """With `true`. `truth` has `account` and `owner`."""
    a, b = (pl.col(end).replace_strict(truth["account"], truth["owner"]) for end in ("account_a", "account_b"))
    return pairs.with_columns(true=a == b if pairs.height else False)


def _ranking_figures(pairs: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """The slides' figures for the `kept` pairs, and two of the whole ranking."""
    pairs, sizes = _marked(pairs, truth), truth["owner"].unique_counts().cast(pl.Int64)
    true, hits = int((sizes * (sizes - 1) // 2).sum()), pairs.filter("kept")["true"].head(LONGEST_LIST).to_numpy()
    found = int(hits.sum())
    counts = Tally(found, len(hits) - found, true - found)
    ranked = Ranking.of(pairs["true"].to_numpy(), pairs["score"].to_numpy())
    everything = Ranking(np.append(ranked.caught, true), np.append(ranked.accused, math.comb(truth.height, 2) - true))
    return {
        "f1": counts.f1,
        "map": float((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean()) if found else 0.0,
        "recall": counts.recall,
        "auc": everything.auc,
        "precision": counts.precision,
        "p_at_10": float(hits[:TOP].sum() / TOP),
        "average_precision": everything.average_precision,
    }


def _as_in_the_slides(job: Job) -> Comparison | None:
    options = job.options
    gamma, repeats = GAMMA if options.gamma is None else options.gamma, options.repeats or REPEATS
    if not 0 < gamma <= 1:
        raise InputError(f"--gamma is a share of the accounts above 0 and at most 1, not {gamma}.")
    settings = ConfusionSettings().under(options)
    try:
        traces = settings.traces(job)
    except TooManyGames:
        if options.method:
            raise
        return None
    games = traces.games.with_columns(owner=owner_of(job, traces.games["account"]))
    active = games.group_by("account").len().filter(pl.col("len") > 1).sort("len", "account", descending=[True, False])
    accounts = games["account"].unique(maintain_order=True)
    if active.height < 2:
        return None
    split = active.head(max(round(gamma * len(accounts)), 1))["account"]
    stage, rows = Stage.of(job, accounts, [SIGNAL]), []
    has_alts = games["owner"].n_unique() < len(accounts)
    truths = {"surrogates": "account"} | ({"surrogates and known alts": "owner"} if has_alts else {})
    for repeat in range(repeats):
        draw = pl.Series(np.random.default_rng(repeat).random(games.height))
        half = (pl.col("draw").rank() <= pl.len() // 2).over("account") & pl.col("account").is_in(split.implode())
        moves = games.with_columns(draw=draw).with_columns(
            to=pl.col("account") + pl.when(half).then(pl.lit(_SURROGATE)).otherwise(pl.lit(""))
        )
        names, labels = moves["to"].unique().sort(), moves["to"].rank("dense").to_numpy() - 1
        default = default_findings("aliases", stage.job_for(moves.select(*SESSION, "to")))
        found = {DEFAULT_METHOD: default.with_columns(kept=is_suspect())}
        for classifier in [options.classifier] if options.classifier else CLASSIFIERS:
            pairs, _ = replace(settings, classifier=classifier).pairs(traces.values, labels)
            ends = {f"account_{end}": names.gather(pairs[end]) for end in "ab"}
            found[f"{classifier} ({CLASSIFIERS[classifier]})"] = pairs.with_columns(**ends)
        rows += [
            {
                "truth": name,
                "method": method,
                **_ranking_figures(pairs, moves.select(account="to", owner=column).unique()),
            }
            for name, column in truths.items()
            for method, pairs in found.items()
        ]
    notes = [
        f"As in Cavadenti et al., with gamma {gamma:g}, theta {traces.theta}, lambda {settings.lambda_:g} and tau "
        f"{settings.tau:g}: {len(split)} of {len(accounts)} accounts lose a random half of their games to a surrogate. "
        f"Means of {repeats} draws. The default reads the same games whole.",
        f"F1, MAP, recall, precision and P@10 are of the first {LONGEST_LIST} pairs that reach lambda (for the "
        "default: review). MAP skips the pairs that were missed. AUC and average precision are of all pairs.",
        "Random halves share their days and machines, so they are easier than real aliases.",
    ]
    table = pl.DataFrame(rows).fill_nan(None).group_by("truth", "method", maintain_order=True).mean()
    return Comparison("aliases", "Aliases: the published classifiers beside the default", table, notes)


def _on_surrogates(job: Job) -> Comparison | None:
    stage = Stage.sampled(job)
    sessions = stage.sessions()
    draw = pl.lit(pl.Series(stable_hash(sessions["account"])).cast(pl.Int64))
    wanted = (draw // ONE_IN % len(SURROGATE_SESSIONS)).replace_strict(dict(enumerate(SURROGATE_SESSIONS)))
    moved = (draw % ONE_IN == 0) & (pl.col("turns") - pl.col("turn") < pl.min_horizontal(wanted, pl.col("turns") // 2))
    to = pl.when(moved).then(pl.col("account") + _SURROGATE).otherwise("account")
    moves = sessions.select(*SESSION, to=to) if sessions.height else sessions
    if not sessions.height or (moves["to"] == moves["account"]).all():
        return None
    truth = (
        moves.group_by("to").agg(pl.col("account").first().alias("source"), sessions=pl.len()).rename({"to": "account"})
    )
    pairs = default_findings("aliases", stage.job_for(moves))
    pairs = _marked(pairs, truth.with_columns(owner=owner_of(job, truth["source"])))
    note = "A third of the accounts lose their last sessions to a surrogate. Aliases that nobody listed count as false."
    return _found_by_sessions("surrogates", pairs, truth.rename({"source": "owner"}), note)


def _on_known_alts(job: Job) -> Comparison | None:
    if job.data.logs.owners is None:
        return None
    data = replace(job.data, logs=replace(job.data.logs, owners=None))
    played = pl.concat(all_sessions(data, name).select(SESSION) for name in AliasesAndLogins().signals(job))
    truth = played.unique().group_by("account").agg(sessions=pl.len())
    truth = truth.with_columns(owner=owner_of(job, truth["account"]))
    if truth["owner"].is_unique().all():
        return None
    pairs = _marked(default_findings("aliases", replace(job, data=data)), truth)
    return _found_by_sessions("known alts", pairs, truth, "Aliases that owners does not list count as false.")


def _found_by_sessions(what: str, pairs: pl.DataFrame, truth: pl.DataFrame, note: str) -> Comparison | None:
    """How many of the true pairs reach each verdict, by the number of sessions of the smaller account."""
    if pairs.is_empty():
        return None
    wanted = truth.join(truth, on="owner").filter(pl.col("account") < pl.col("account_right"))
    wanted = wanted.select(account_a="account", account_b="account_right", sessions=pl.min_horizontal("^sessions.*$"))
    wanted = wanted.join(pairs, on=["account_a", "account_b"], how="left")
    reached = {
        "candidates": pl.col("score").is_not_null(),
        "queued": is_suspect(),
        "flagged": pl.col("verdict") == "flagged",
    }
    rows = []
    for sessions, part in by_sessions(wanted):
        row: dict[str, object] = {"sessions": sessions, "true_pairs": part.height}
        for name, condition in reached.items():
            count = part.filter(condition).height
            low, high = share_interval(count, part.height)
            row |= {name: count / part.height, f"{name}_low": low, f"{name}_high": high}
        rows.append(row)
    false = {name: pairs.filter(~pl.col("true"), reached[name]).height for name in ("queued", "flagged")}
    notes = [
        "Shares of the true pairs that are listed as candidates, queued (review or above) and flagged, by the number "
        "of sessions of the smaller account.",
        f"False pairs among {truth.height:,} accounts: {false['queued']:,} queued, {false['flagged']:,} flagged.",
        note,
    ]
    return Comparison("aliases", f"Aliases: the default on {what}", pl.DataFrame(rows), notes)
