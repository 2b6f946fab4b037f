"""From evidence to verdicts, the same for every question: fuse, calibrate, cap, and explain.

No scorer sees the budget, and no step here lowers a score for more evidence. So a stricter budget never raises a
verdict, and a further suspect stretch never lowers a score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.calibration import IDENTITY, Calibrator, levels, score_of
from playtell.learning.fusion import HARMONIC, Fusion
from playtell.options import REVIEW_FACTOR
from playtell.pictures import Picture
from playtell.prose import REASON, sentence, stated
from playtell.questions.base import ACCOUNT, VERDICTS, Answer, Basis, OpenAnswer, Question, is_suspect
from playtell.scorers import EVIDENCE, TOO_LITTLE, Evidence, Job

MOST_REASONS = 3
SUPPORTING = 1.5
"""Beside a subject's strongest evidence, only what is this surprising is given as a reason or shown."""
EXEMPT = "It is exempt, so it was not judged"
_TYPICAL = math.log10(2)
"""The surprise of the median innocent, which is the most that capped evidence counts for toward a flag."""
_VERDICT = pl.Enum(VERDICTS)


@dataclass(frozen=True)
class Decision:
    """What a model keeps of this stage."""

    fusion: Fusion
    calibrator: Calibrator = IDENTITY
    """Comes last, so that whatever can flag has passed it. It only ever lowers."""

    @classmethod
    def fit(cls, question: Question, evidence: Sequence[Evidence], job: Job) -> "Decision":
        if not (job.labels and question.label):
            return cls(question.fusion)
        subjects, frame = _frame(question, evidence, job)
        fused = _fused(question.fusion, frame, subjects.height)[0]
        known = subjects["account"].is_in(job.labels.accounts("human").implode()).to_numpy()
        known &= np.isin(np.arange(subjects.height), frame.filter(pl.col("innocents") > 0)["subject"]) & ~np.isnan(
            fused
        )
        return cls(question.fusion, IDENTITY.checked(fused[known]) if known.any() else IDENTITY)


def decide(question: Question, decision: Decision, evidence: Sequence[Evidence], job: Job) -> OpenAnswer:
    subjects, frame = _frame(question, evidence, job)
    key, rate = question.subject.key, job.options.false_alarms
    rows = _judged(question, decision, subjects, frame, evidence, job)
    frame = _strongest_first(frame, rows)
    against = _explained(question, evidence, frame, rows, job)
    leading = frame.filter(pl.col("subject").is_first_distinct())
    rows = (
        rows.join(leading.select("subject", "innocents"), on="subject", how="left")
        .join(against.filter("leads").select("subject", *question.columns), on="subject", how="left")
        .join(_grounds(against, frame, rows, job), on="subject", how="left")
        .with_columns(
            pl.col("grounds").fill_null([]),
            basis=pl.when(pl.col("verdict") != "unknown").then(
                _basis(pl.col("innocents"), pl.col("verdict") == "flagged", rate)
            ),
        )
    )
    further = [name for name in rows.columns if name.endswith("_score")] + list(question.columns)
    for details in (each.details for each in evidence if each.details is not None):
        rows, further = rows.join(details, on=key, how="left"), further + details.columns[len(key) :]
    rows = rows.sort(["score", *key], descending=[True] + [False] * len(key), nulls_last=True)
    rows = rows.select(*key, "score", pl.col("verdict").cast(pl.String), *further, "basis", "grounds")
    basis, how = _summed_up(frame, rate)
    answer = Answer(
        question.name,
        rows,
        list(dict.fromkeys(signal for each in evidence for signal in each.signals)),
        basis,
        list(dict.fromkeys([*how, *job.notes])),
        {question.by_account: accounts_beyond_chance(rows, rate)} if question.by_account else {},
        [picture for each in evidence if each.overview for picture in each.overview(rows)],
        {each.source: each.drift for each in evidence if each.drift is not None},
        any(each.adapted for each in evidence),
    )
    answer = question.finish(job, answer, against) if question.finish else answer
    answer = replace(answer, rows=answer.rows.insert_column(len(key) + 2, _sentences(answer.rows)))
    return OpenAnswer(**vars(answer), illustrate=partial(_illustrate, evidence, subjects, frame, answer.rows))


def _frame(question: Question, evidence: Sequence[Evidence], job: Job) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The subjects' keys, and all the evidence in one frame. There `subject` is a row of the first, and `part` and
    `place` say which `Evidence` and which of its rows."""
    key, sources = question.subject.key, list(dict.fromkeys(each.source for each in evidence))
    parts = [
        each.rows.select(
            *key,
            *(
                (pl.col(name) if name in each.rows.columns else value).cast(kind).alias(name)
                for name, (kind, value) in EVIDENCE.items()
            ),
        ).with_columns(
            source=sources.index(each.source), part=part, place=pl.int_range(pl.len()), budgeted=each.budgeted
        )
        for part, each in enumerate(evidence)
    ]
    frame = pl.concat(parts).with_columns(
        pl.col("surprise").fill_nan(None), pl.col("cap").fill_null(pl.lit(job.cap, pl.String))
    )
    subjects = job.data.accounts.to_frame("account") if question.subject == ACCOUNT else frame.select(key).unique()
    return subjects, frame.join(subjects.with_row_index("subject"), on=key, maintain_order="left").drop(key)


def _fused(fusion: Fusion, frame: pl.DataFrame, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's surprise, and that of each source, which is fused first from its own estimators."""
    frame = frame.drop_nulls("surprise")
    surprise, weight, subject, source = (frame[name].to_numpy() for name in ("surprise", "weight", "subject", "source"))
    sources = int(source.max(initial=0)) + 1
    cell, cells = source.astype(np.int64) * count + subject, sources * count
    by_source = (fusion if fusion.rule == "max" else HARMONIC)(surprise, weight, cell, cells)
    weights = np.bincount(cell, weight, cells)
    return fusion(by_source, weights, np.tile(np.arange(count), sources), count), by_source.reshape(sources, count)


def _verdict(surprise: pl.Expr, firm: pl.Expr, false_alarms: float) -> pl.Expr:
    """`firm` is the surprise without the evidence that is capped."""
    review, flag = levels(false_alarms)
    chosen = pl.when(firm >= flag).then(pl.lit("flagged")).when(surprise >= review).then(pl.lit("review"))
    return chosen.otherwise(pl.lit("clear")).cast(_VERDICT)


def _judged(
    question: Question,
    decision: Decision,
    subjects: pl.DataFrame,
    frame: pl.DataFrame,
    evidence: Sequence[Evidence],
    job: Job,
) -> pl.DataFrame:
    """The subjects with `score` and `verdict`."""
    fused, by_source = _fused(decision.fusion, frame, subjects.height)
    firm, surprise, capped = fused, pl.col("surprise"), pl.col("cap").is_not_null()
    if frame["cap"].count():
        uncapped = frame.with_columns(
            pl.when(capped).then(surprise.clip(upper_bound=_TYPICAL)).otherwise(surprise).alias("surprise")
        )
        firm = _fused(decision.fusion, uncapped, subjects.height)[0]
    least = pl.when(capped).then(pl.col("least").replace("flagged", "review")).otherwise("least").cast(_VERDICT)
    facts = (
        frame.drop_nulls("surprise")
        .group_by("subject")
        .agg(least=least.min(), seen=pl.col("blind").is_null().any(), budgeted=pl.col("budgeted").any())
    )
    rows = subjects.with_row_index("subject").with_columns(
        surprise=decision.calibrator(fused), firm=decision.calibrator(firm)
    )
    rows = rows.fill_nan(None).join(facts, on="subject", how="left", maintain_order="left")
    by_budget = (
        pl.when("budgeted")
        .then(_verdict(surprise, pl.col("firm"), job.options.false_alarms))
        .otherwise(pl.lit("clear", _VERDICT))
    )
    verdict = pl.when(pl.col("least") < by_budget).then("least").otherwise(by_budget)
    sources = dict.fromkeys(each.source for each in evidence) if question.by_signal else {}
    scores = np.vstack([by_source, np.full((len(sources), subjects.height), np.nan)])
    return rows.with_columns(
        score_of(surprise).alias("score"),
        pl.when((verdict != "clear") | pl.col("seen"))
        .then(verdict)
        .otherwise(pl.lit("unknown", _VERDICT))
        .alias("verdict"),
        *(
            score_of(pl.lit(pl.Series(own))).alias(f"{source}_score")
            for source, own in zip(sources, scores, strict=False)
        ),
    )


def _strongest_first(frame: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The evidence with its subject's `verdict`, and whether it `leads`. What flags comes before what is capped."""
    frame = frame.with_columns(verdict=rows["verdict"].gather(frame["subject"]))
    set_aside = (pl.col("verdict") == "flagged") & pl.col("cap").is_not_null()
    frame = frame.sort([set_aside, "surprise"], descending=[False, True], nulls_last=True, maintain_order=True)
    return frame.with_columns(leads=pl.col("subject").is_first_distinct())


def _explained(
    question: Question, evidence: Sequence[Evidence], frame: pl.DataFrame, rows: pl.DataFrame, job: Job
) -> pl.DataFrame:
    """The evidence against the suspects, strongest first, with its `grounds` and its own `score` and `verdict`."""
    rate, surprise = job.options.false_alarms, pl.col("surprise")
    supports = pl.col("leads") | (surprise >= min(SUPPORTING, levels(rate)[0]))
    frame = frame.filter(is_suspect(), supports).with_row_index("rank")
    parts = [
        frame.clear().with_columns(
            pl.lit(None, kind).alias(name) for name, kind in {**question.columns, "grounds": pl.List(REASON)}.items()
        )
    ]
    for (part,), some in frame.partition_by("part", as_dict=True).items():
        own = evidence[part].rows[some["place"]]
        own = (
            explain(own)
            if (explain := evidence[part].explain)
            else own.select(pl.selectors.by_name("grounds", *question.columns, require_all=False))
        )
        parts.append(some.with_columns(*own.get_columns(), signal=pl.lit(evidence[part].source)))
    against = pl.concat(parts, how="diagonal_relaxed").sort("rank")
    odd = (
        stated(
            "Its {} data as a whole is as unusual as 1 innocent's in {}",
            pl.col("signal"),
            (10 ** surprise.clip(0, 6)).round().cast(pl.Int64),
        )
        if against.height
        else pl.lit(None, REASON)
    )
    wordless = pl.col("leads") & (pl.col("grounds").list.len().fill_null(0).sum().over("subject") == 0)
    against = against.with_columns(
        *rows.select(question.subject.key)[against["subject"]].get_columns(),
        grounds=pl.when(wordless).then(pl.concat_list(odd)).otherwise("grounds"),
        score=score_of(surprise),
        verdict=_verdict(surprise, pl.when(pl.col("cap").is_null()).then(surprise), rate).cast(pl.String),
    )
    if (dated := [each.dated for each in evidence if each.explain or each.illustrate]) and all(dated):
        microseconds = (pl.col("start", "end") * 1e6).round().cast(pl.Int64)
        return against.with_columns(microseconds.cast(pl.Datetime("us", "UTC")))
    return against


def _grounds(against: pl.DataFrame, frame: pl.DataFrame, rows: pl.DataFrame, job: Job) -> pl.DataFrame:
    """For a suspect, each piece of evidence in turn gives its best reason. For an `unknown`, why it is that."""
    said, field = pl.col("grounds"), pl.col("grounds").struct.field
    reasons = (
        against.select("subject", "rank", said, turn=pl.int_ranges(said.list.len()))
        .explode("grounds", "turn")
        .drop_nulls()
    )
    reasons = reasons.sort("turn", "rank").filter(
        pl.struct("subject", field("template", "values", "accounts")).is_first_distinct()
    )
    once = pl.when(pl.struct("subject", field("quote")).is_first_distinct()).then(field("quote"))
    reasons = reasons.select("subject", said.struct.with_fields(quote=once))
    stopped = frame.filter("leads", pl.col("cap").is_not_null(), verdict="review")
    caps = stopped.select("subject", grounds=stated("It stops at review, because {}", pl.col("cap")))
    room = MOST_REASONS - pl.col("subject").is_in(caps["subject"].implode()).cast(pl.Int64)
    reasons = reasons.filter(pl.int_range(pl.len()).over("subject") < room)
    causes = frame.filter(pl.col("blind") != TOO_LITTLE, verdict="unknown").unique("subject", keep="first")
    unknown = rows.filter(verdict="unknown").join(causes.select("subject", "blind"), on="subject", how="left")
    exempt = pl.any_horizontal(pl.col("^account(_[ab])?$").is_in(job.data.exempt.implode()))
    why = pl.when(exempt).then(pl.lit(EXEMPT)).otherwise(pl.col("blind").fill_null(TOO_LITTLE))
    return (
        pl.concat([reasons, caps, unknown.select("subject", grounds=stated("{}", why))]).group_by("subject").agg(said)
    )


def _sentences(rows: pl.DataFrame) -> pl.Series:
    """Each distinct reason is worded once: most of a million accounts may be `unknown` for the same one."""
    said = rows.select("grounds").with_row_index().filter(pl.col("grounds").list.len() > 0).explode("grounds")
    said = said.with_columns(kind=pl.col("grounds").hash())
    distinct = said.unique("kind").select("kind", "grounds")
    distinct = distinct.select("kind", reasons=pl.Series(map(sentence, distinct["grounds"].to_list()), dtype=pl.String))
    lists = said.join(distinct, on="kind", maintain_order="left").group_by("index").agg("reasons")
    return (
        rows.select(index=pl.int_range(pl.len(), dtype=pl.UInt32))
        .join(lists, on="index", how="left", maintain_order="left")["reasons"]
        .fill_null([])
    )


def _basis(innocents: pl.Expr, flagged: pl.Expr, false_alarms: float) -> pl.Expr:
    """Whether known innocents support the rate that a verdict rests on: outscoring n of them shows 1 in n + 1."""
    rate = pl.when(flagged).then(false_alarms).otherwise(REVIEW_FACTOR * false_alarms)
    known = pl.when((innocents + 1) * rate >= 1).then(pl.lit("measured")).otherwise(pl.lit("extrapolated"))
    return pl.when(innocents > 0).then(known).otherwise(pl.lit("estimated"))


def _summed_up(frame: pl.DataFrame, false_alarms: float) -> tuple[Basis, list[str]]:
    count = frame.drop_nulls("surprise").select(pl.col("innocents").min().fill_null(0)).item()
    basis = pl.select(_basis(pl.lit(count), pl.lit(True), false_alarms)).item()
    how = {
        "measured": [f"The false-alarm rate was measured on {count:,} known innocents."],
        "extrapolated": [
            f"The false-alarm rate is extrapolated from {count:,} known innocents, who support only 1 in {count + 1:,}."
        ],
    }
    return basis, how.get(basis, [])


def _illustrate(
    evidence: Sequence[Evidence],
    subjects: pl.DataFrame,
    frame: pl.DataFrame,
    findings: pl.DataFrame,
    rows: pl.DataFrame,
) -> list[list[Picture]]:
    """The pictures of each subject's strongest evidence, and of the strongest of any other signal against it."""
    wanted = (
        rows.select(subjects.columns)
        .with_row_index("row")
        .join(subjects.with_row_index("subject"), on=subjects.columns)
    )
    drawn = pl.col("part").is_in([part for part, each in enumerate(evidence) if each.illustrate])
    shown = frame.join(wanted, on="subject", maintain_order="left").filter(drawn).drop_nulls("surprise")
    shown = shown.filter(pl.col("row").is_first_distinct() | (pl.col("surprise") >= SUPPORTING))
    # A tell shows what it counted, whatever a learner shows of the same signal.
    first = pl.struct("row", "source", tell=pl.col("weight") == 0).is_first_distinct()
    shown = shown.filter(first).with_row_index("rank")
    ranked: list[tuple[int, int, list[Picture]]] = []
    for (part,), some in shown.partition_by("part", as_dict=True).items():
        draw = evidence[part].illustrate
        ranked += zip(
            some["rank"], some["row"], draw(evidence[part].rows[some["place"]], findings) if draw else [], strict=True
        )
    pictures: list[list[Picture]] = [[] for _ in range(rows.height)]
    for _, row, own in sorted(ranked, key=lambda each: each[0]):
        pictures[row] += [picture for picture in own if picture not in pictures[row]]
    return pictures


def accounts_beyond_chance(sessions: pl.DataFrame, false_alarms: float) -> pl.DataFrame:
    """The accounts with a suspicious session, those that chance explains worst first: whoever plays a lot collects some
    false alarms. `chance` is the share of innocents with as many sessions who would look at least as bad."""
    review_rate = REVIEW_FACTOR * false_alarms
    counts = (
        sessions.filter(pl.col("verdict") != "unknown")
        .group_by("account")
        .agg(
            sessions=pl.len().cast(pl.Int64),
            **{verdict: (pl.col("verdict") == verdict).sum().cast(pl.Int64) for verdict in VERDICTS[:2]},
            expected=pl.len() * review_rate,
            worst=pl.col("score").max(),
        )
        .filter(pl.col("flagged") + pl.col("review") > 0)
    )
    judged, flagged, review = (counts[name].to_numpy() for name in ("sessions", "flagged", "review"))
    chance = np.ones(counts.height)
    if counts.height:
        from scipy.special import bdtrc

        # Taking the better of two tests doubles the chance.
        chance = 2 * np.minimum(
            bdtrc(flagged - 1, judged, false_alarms), bdtrc(flagged + review - 1, judged, min(review_rate, 1))
        )
    return counts.with_columns(chance=chance.clip(max=1)).sort("chance", -pl.col("worst"), "account").drop("worst")
