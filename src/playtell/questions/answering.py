"""From verdicts to an answer that a moderator can check: reasons, pictures and notes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.calibration import REVIEW, levels, rate_of, score_of
from playtell.options import REVIEW_FACTOR
from playtell.pictures import Picture
from playtell.prose import QUOTE, REASON, sentence, stated
from playtell.questions.base import EXEMPT, SESSION, VERDICTS, Answer, OpenAnswer, Question, finding, is_suspect
from playtell.questions.decision import Decided, Decision, basis_of, verdict_of
from playtell.scorers import TOO_LITTLE, Evidence, Job
from playtell.signals import Dataset

MOST_REASONS = 3
SUPPORTING = 1.5
"""Beside a subject's strongest evidence, only what is this surprising is given as a reason or shown."""
_BASES = {
    "measured": "The false-alarm rate was measured on {0:,} known innocents.",
    "extrapolated": "The false-alarm rate is extrapolated from {0:,} known innocents, who support only 1 in {1:,}.",
}
_grounds, _surprise = pl.col("grounds"), pl.col("surprise")


def answer_from(question: Question, decision: Decision, evidence: Sequence[Evidence], job: Job) -> OpenAnswer:
    decided = decision.decide(question, evidence, job)
    key, rate = question.subject.key, job.options.false_alarms
    against = _explained(question, evidence, decided, rate)
    reasons = pl.concat([_against_suspects(against), _why_unknown(decided, job)]).group_by("subject").agg(_grounds)
    rows = decided.subjects.join(against.filter("leads").select("subject", *question.columns), on="subject", how="left")
    for details in (each.details for each in evidence if each.details is not None):
        rows = rows.join(details, on=key, how="left")
    rows = rows.join(reasons, on="subject", how="left").sort(-pl.col("score"), *key, nulls_last=True)
    rows = _with_runs(rows, job.data) if question.subject == SESSION else rows
    rows = rows.select(pl.exclude("subject", "basis", "grounds"), "basis", _grounds.fill_null([]))
    weakest = decided.evidence.drop_nulls("surprise").select(
        pl.col("innocents").min().fill_null(0), verdict=pl.lit("flagged")
    )
    innocents, basis = weakest.select("innocents", basis=basis_of(rate)).row(0)
    how = [_BASES[basis].format(innocents, innocents + 1)] if innocents else []
    answer = Answer(
        question.name,
        rows,
        list(dict.fromkeys(signal for each in evidence for signal in each.signals)),
        basis,
        list(dict.fromkeys([*how, *job.notes])),
        {question.by_account: accounts_beyond_chance(_as_findings(rows, against), rate)} if question.by_account else {},
        [picture for each in evidence if each.overview for picture in each.overview(rows)],
        {each.source: each.drift for each in evidence if each.drift is not None},
        any(each.adapted for each in evidence),
    )
    answer = question.finish(job, answer, against) if question.finish else answer
    answer = replace(answer, rows=answer.rows.insert_column(len(key) + 2, _sentences(answer.rows)))
    return OpenAnswer(**vars(answer), illustrate=partial(_illustrate, evidence, key, decided, answer.rows))


def _explained(question: Question, evidence: Sequence[Evidence], decided: Decided, rate: float) -> pl.DataFrame:
    """The evidence against the suspects, strongest first, with its `grounds` and its own `score` and `verdict`."""
    supports = pl.col("leads") | (_surprise >= min(SUPPORTING, levels(rate)[0]))
    frame = decided.evidence.filter(is_suspect(), supports).with_row_index("rank")
    columns = {**question.columns, "grounds": pl.List(REASON)}
    parts = [frame.clear().with_columns(pl.lit(None, kind).alias(name) for name, kind in columns.items())]
    for (part,), some in frame.partition_by("part", as_dict=True).items():
        explain, own = evidence[part].explain, evidence[part].rows[some["place"]]
        own = explain(own) if explain else own.select(name for name in columns if name in own.columns)
        parts.append(some.with_columns(own.get_columns()))
    against = pl.concat(parts, how="diagonal_relaxed").sort("rank")
    if all(each.dated for each in evidence if each.explain or each.illustrate):
        microseconds = (pl.col("start", "end") * 1e6).round().cast(pl.Int64)
        against = against.with_columns(microseconds.cast(pl.Datetime("us", "UTC")))
    rarity = (10 ** _surprise.clip(0, 6)).round().cast(pl.Int64)
    odd = stated("Its {} data as a whole is as unusual as 1 innocent's in {}", pl.col("source"), rarity)
    wordless = pl.col("leads") & (_grounds.list.len().sum().over("subject") == 0)
    return against.with_columns(
        *decided.subjects.select(question.subject.key)[against["subject"]],
        grounds=pl.when(wordless).then(pl.concat_list(odd)).otherwise(_grounds),
        stops=pl.col("leads") & pl.col("cap").is_not_null() & (pl.col("verdict") == "review"),
        score=score_of(_surprise),
        verdict=verdict_of(_surprise, pl.when(pl.col("cap").is_null()).then(_surprise), rate).cast(pl.String),
    )


def _against_suspects(against: pl.DataFrame) -> pl.DataFrame:
    """A row a reason. Each piece of evidence in turn gives its best, and the cause of a cap comes last."""
    field = _grounds.struct.field
    inline = field("template").str.contains(QUOTE, literal=True)
    said = against.select("subject", _grounds, rank=_counts_first(), turn=pl.int_ranges(_grounds.list.len()))
    said = said.explode("grounds", "turn").drop_nulls().sort("turn", "rank")
    content = pl.struct("subject", field("template", "values", "accounts"), pl.when(inline).then(field("quote")))
    quote = pl.when(inline | pl.struct("subject", field("quote")).is_first_distinct()).then(field("quote"))
    said = said.filter(content.is_first_distinct()).select("subject", _grounds.struct.with_fields(quote=quote))
    caps = against.filter("stops").select("subject", grounds=stated("It stops at review, because {}", pl.col("cap")))
    room = MOST_REASONS - pl.col("subject").is_in(caps["subject"].implode()).cast(pl.Int64)
    return pl.concat([said.filter(pl.row_index().over("subject") < room), caps])


def _counts_first() -> pl.Expr:
    """The `rank` in which evidence is told. A count is plainer than what a learner found odd, so the strongest that
    would do for review alone comes first."""
    rank, counted = pl.col("rank").cast(pl.Int64), (pl.col("weight") == 0) & (_surprise >= REVIEW)
    return pl.when(rank == pl.when(counted).then(rank).min().over("subject")).then(-1).otherwise(rank)


def _why_unknown(decided: Decided, job: Job) -> pl.DataFrame:
    causes = decided.evidence.filter(pl.col("blind") != TOO_LITTLE, verdict="unknown").unique("subject", keep="first")
    unknown = decided.subjects.filter(verdict="unknown").join(
        causes.select("subject", "blind"), on="subject", how="left"
    )
    exempt = pl.any_horizontal(pl.col("^account(_[ab])?$").is_in(job.data.exempt.implode()))
    why = pl.when(exempt).then(pl.lit(EXEMPT)).otherwise(pl.col("blind").fill_null(TOO_LITTLE))
    return unknown.select("subject", grounds=stated("{}", why))


def _with_runs(rows: pl.DataFrame, data: Dataset) -> pl.DataFrame:
    """Number each account's `run`s of suspect sessions from 1. A clear session ends a run, unless it is a round of a
    suspect match or the logs do not say when it was played."""
    accounts = rows.filter(is_suspect())["account"].unique()
    if accounts.is_empty():
        return rows.with_columns(run=pl.lit(None, pl.UInt32))
    judged = data.sessions_played(accounts).join(rows, on=SESSION.key, maintain_order="left", suffix="_of_finding")
    match = pl.col("match") if "match" in rows.columns else pl.lit(None, pl.String)
    judged = judged.with_columns(match=match)
    in_suspect_match = pl.col("match").is_not_null() & is_suspect().any().over("account", "match")
    ends = (pl.col("verdict") == "clear") & pl.col("start").is_not_null() & ~in_suspect_match
    judged = judged.with_columns(ends=ends).with_columns(run=pl.col("ends").cum_sum().over("account"))
    runs = judged.filter(is_suspect()).select(*SESSION.key, pl.col("run").rank("dense").over("account"))
    return rows.join(runs, on=SESSION.key, how="left", maintain_order="left")


def _sentences(rows: pl.DataFrame) -> pl.Series:
    """Each distinct list is worded once: most of a million accounts may be `unknown` for the same reason."""
    kinds = rows.select(_grounds, kind=_grounds.hash())
    distinct = kinds.unique("kind")
    # A few at a time, since Python's objects take ten times the room.
    few = (some["grounds"].to_list() for some in (distinct.clear(), *distinct.iter_slices(5_000)))
    worded = pl.concat(pl.Series([list(map(sentence, own)) for own in each], dtype=pl.List(pl.String)) for each in few)
    distinct = distinct.select("kind", reasons=worded)
    return kinds.select("kind").join(distinct, on="kind", maintain_order="left")["reasons"]


def _illustrate(
    evidence: Sequence[Evidence], key: list[str], decided: Decided, findings: pl.DataFrame, rows: pl.DataFrame
) -> list[list[Picture]]:
    """The pictures of each subject's strongest evidence, and of the strongest of any other signal against it."""
    wanted = rows.select(key).with_row_index("row").join(decided.subjects.select("subject", *key), on=key)
    drawn = pl.col("part").is_in([part for part, each in enumerate(evidence) if each.illustrate])
    shown = decided.evidence.join(wanted, on="subject", maintain_order="left").filter(drawn).drop_nulls("surprise")
    shown = shown.filter(pl.col("row").is_first_distinct() | (pl.col("surprise") >= SUPPORTING))
    # A tell shows what it counted, whatever a learner shows of the same signal.
    first = pl.struct("row", "source", tell=pl.col("weight") == 0).is_first_distinct()
    shown = shown.filter(first).with_row_index("rank").with_columns(rank=_counts_first())
    ranked: list[tuple[int, int, list[Picture]]] = []
    for (part,), some in shown.partition_by("part", as_dict=True).items():
        draw = evidence[part].illustrate
        ranked += zip(
            some["rank"], some["row"], draw(evidence[part].rows[some["place"]], findings) if draw else [], strict=True
        )
    pictures: list[list[Picture]] = [[] for _ in range(rows.height)]
    # The signals take turns, as they do in the reasons.
    turns = [(turn, rank, row, picture) for rank, row, own in ranked for turn, picture in enumerate(own)]
    for _, _, row, picture in sorted(turns, key=lambda each: each[:2]):
        pictures[row] += [picture] * (picture not in pictures[row])
    return pictures


def _as_findings(sessions: pl.DataFrame, against: pl.DataFrame) -> pl.DataFrame:
    """Sessions whose evidence was `pooled` are one finding, like the rounds of a match, and not so many chances."""
    if "pooled" not in against.columns:
        return sessions
    pooled = against.filter("leads", "pooled").select(*SESSION.key, match=pl.lit("pooled"))
    return sessions.join(pooled, on=SESSION.key, how="left")


def accounts_beyond_chance(sessions: pl.DataFrame, false_alarms: float) -> pl.DataFrame:
    """The accounts with a suspicious session, those that chance explains worst first: whoever plays a lot collects some
    false alarms. `chance` is the share of innocents with as many sessions who would look at least as bad. The rounds
    of a match share a day, so there they are one trial, and count by the score that they were given together."""
    review_rate, trial = REVIEW_FACTOR * false_alarms, pl.col("trial")
    together = is_suspect() & (is_suspect().sum().over(trial) > 1)
    counts = (
        sessions.filter(pl.col("verdict") != "unknown")
        .with_columns(trial=finding(sessions))
        .with_columns(rate=pl.when(together).then(rate_of(pl.col("score"))).otherwise(1))
        .group_by("account")
        .agg(
            sessions=pl.len().cast(pl.Int64),
            **{verdict: (pl.col("verdict") == verdict).sum().cast(pl.Int64) for verdict in VERDICTS[:2]},
            expected=pl.len() * review_rate,
            _worst=pl.col("score").max(),
            _rate=pl.col("rate").min(),
            _trials=trial.n_unique(),
            _flags=trial.filter(verdict="flagged").n_unique(),
            _alarms=trial.filter(is_suspect()).n_unique(),
        )
        .filter(pl.col("_alarms") > 0)
    )
    judged, trials, flags, alarms = counts.select("sessions", "_trials", "_flags", "_alarms").to_numpy().T
    chance = trials * counts["_rate"].to_numpy()
    if counts.height:
        from scipy.special import bdtrc

        for seen, rate in (flags, false_alarms), (alarms, review_rate):
            chance = np.minimum(chance, bdtrc(seen - 1, trials, (rate * judged / trials).clip(max=1)))
    # Taking the better of two tests doubles the chance.
    counts = counts.with_columns(chance=(2 * chance).clip(max=1))
    return counts.sort("chance", -pl.col("_worst"), "account").select(pl.exclude("^_.*$"))
