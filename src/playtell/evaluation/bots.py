"""playtell's bots detector beside the published classifiers, each scoring accounts whose labels it never saw."""

import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from playtell import progress
from playtell.errors import InputError
from playtell.evaluation import Comparison
from playtell.evaluation.metrics import Tally, figures
from playtell.options import DEFAULT_METHOD
from playtell.papers.bots import (
    NEED_LABELS,
    PublishedBots,
    TooFewExamples,
    check_options,
    of_families,
    published_features,
    published_signals,
    usual_folds,
)
from playtell.papers.bots.classifiers import LEARNERS
from playtell.papers.bots.learning import SELECTIONS
from playtell.papers.bots.overview import chat_network, principal_components
from playtell.questions import QUESTIONS, Answer
from playtell.questions.pipeline import ask
from playtell.scorers import Job
from playtell.scorers.classifier.examples import Classes

PAPERS_THRESHOLD = 0.5
CHAT_METHODS = ("forest", "knn", "logistic")
CHAT_FAMILIES = (
    ("network", "descriptive", "diversity", "text"),
    ("descriptive", "diversity", "text"),
    ("descriptive", "diversity"),
    ("text",),
)
"""The rows of Table 4 in Kang et al."""

_AT_A_THRESHOLD = ("precision", "recall", "paper_f")
_OF_THE_RANKING = ("auc", "average_precision", "recall_at_1pct", "recall_at_0.1pct")


@dataclass(frozen=True)
class _Result:
    rows: pl.DataFrame
    """The findings for the accounts that count, with `guilty` and `group`."""
    seconds: float
    answer: Answer

    def row(self, threshold: float | None, names: tuple[str, ...]) -> dict[str, Any]:
        """The named figures and the confusion counts: at a probability, or else at `flagged`."""
        alarm = pl.col("verdict") == "flagged" if threshold is None else pl.col("probability") >= threshold
        guilty, scores, groups = (self.rows[column].to_numpy() for column in ("guilty", "score", "group"))
        alarms = self.rows.select(alarm.fill_null(False)).to_series().to_numpy()
        chosen = figures(guilty, scores, alarms, groups, names)
        return chosen | asdict(Tally.of(guilty, alarms)) | {"seconds": round(self.seconds, 2)}


class _Bench:
    """One job's labelled accounts, and each method's findings on them."""

    def __init__(self, job: Job) -> None:
        self.job, self.options = job, job.options
        accounts = job.data.accounts.to_frame("account")
        self.known = Classes.of(job, accounts)
        truth = accounts.with_columns(guilty=self.known.bot, group=pl.Series(self.known.groups).rank("dense"))
        self.truth = truth.filter(
            self.known.bot | self.known.negative, ~pl.col("account").is_in(job.data.exempt.implode())
        )
        self._runs: dict[tuple[Any, ...], _Result | None] = {}
        self.left_out: list[str] = []

    def run(self, method: str, signal: str | None = None, **options: Any) -> _Result:
        started, question = time.perf_counter(), replace(QUESTIONS["bots"], published={method: PublishedBots(signal)})
        with progress.stage(f"Measuring {method}"):
            answer = ask(question, self.job.with_options(method=method, **options))
        rows = self.truth.join(answer.rows, on="account", how="left", maintain_order="left")
        return _Result(rows, time.perf_counter() - started, answer)

    def published(self, method: str, signal: str | None = None, **options: Any) -> _Result | None:
        """None, with a note, where the logs hold too little for a method that was not asked for by name."""
        options = {"select": self.options.select if method in NEED_LABELS else None} | options
        key = (method, *PublishedBots(signal).signals(self.job), replace(self.options, **options))
        if key not in self._runs:
            try:
                self._runs[key] = self.run(method, signal, **options)
            except TooFewExamples as error:
                if self.options.method:
                    raise
                self._runs[key] = None
                self.left_out.append(str(error))
        return self._runs[key]


def evaluate(job: Job) -> list[Comparison]:
    options = job.options
    if not job.labels or (job.labelled("cheater") and not job.labelled("bot")):
        if "bots" in options.only or job.method != DEFAULT_METHOD:
            raise InputError("Measuring bots needs --labels: known bots and humans, or a list of banned accounts.")
        return []
    check_options(options)
    bench = _Bench(job)
    if not bench.truth["guilty"].any() or bench.truth["guilty"].all():
        raise InputError(
            "Measuring bots needs both bots and other accounts in the logs, and the labels leave one kind."
        )
    methods = _methods(job)
    signals = published_signals(job.data) if methods else []
    started = time.perf_counter()
    measured = of_families([published_features(job, signal) for signal in signals], options) if methods else []
    feature_seconds = time.perf_counter() - started
    runs = {method: run for method in methods if (run := bench.published(method))}
    used = [each.signal for each in measured]

    labels = bench.truth.select("account", group=pl.when("guilty").then(pl.lit("bot")).otherwise(pl.lit("other")))
    pictures = [principal_components(each, labels) for each in measured]
    network = chat_network(job, labels.filter(group="bot")["account"], "known bots") if "chat" in used else None
    tables = [
        replace(_all_methods(bench, runs, used, feature_seconds), pictures=[p for p in (*pictures, network) if p]),
        _at_papers_threshold(runs) if options.threshold is None else None,
        _by_family(bench, [method for method in CHAT_METHODS if method in runs]) if "chat" in used else None,
        _by_selection(bench, next((name for name in NEED_LABELS if name in runs), None))
        if "profiles" in used
        else None,
    ]
    return [table for table in tables if table]


def _methods(job: Job) -> list[str]:
    if job.options.method:
        return [] if job.options.method == DEFAULT_METHOD else [job.options.method]
    # Narrowed to other families, the rules would have nothing to read.
    rules = ["rules"] if "profiles" in job.data.logs.tables and not job.options.families else []
    return [*LEARNERS, *rules, "kmeans"]


def _all_methods(bench: _Bench, runs: dict[str, _Result], signals: list[str], feature_seconds: float) -> Comparison:
    options, names = bench.options, (*_AT_A_THRESHOLD, *_OF_THE_RANKING)
    default = bench.run(DEFAULT_METHOD)
    budget = f"{100 * options.false_alarms:g}% budget"
    rows = [{"method": DEFAULT_METHOD, "counted_at": budget, **default.row(None, names)}]
    for method, run in runs.items():
        counted_at = budget if options.threshold is None else f"probability {options.threshold:g}"
        with_features = replace(run, seconds=run.seconds + feature_seconds)
        rows.append({"method": method, "counted_at": counted_at, **with_features.row(None, names)})
    table = pl.DataFrame(rows)

    bots = int(bench.truth["guilty"].sum())
    others = "known innocents" if bench.known.innocents_known else "unlisted accounts"
    notes = [
        f"{bots:,} bots and {bench.truth.height - bots:,} {others}, split by account and group.",
        "Precision, recall, F and the counts are of the accounts flagged. F is 1 / (0.6 / precision + 0.4 / recall).",
        f"The default read {', '.join(default.answer.signals)}. Seconds include measuring the features.",
    ]
    if runs:
        folds = (f"{signal} ({options.folds or usual_folds(signal)} folds)" for signal in signals)
        notes.append(f"The published methods read {', '.join(folds)}.")
    if not bench.known.innocents_known:
        notes.append("Unlisted accounts count as innocent, so hidden bots that are found count as false alarms.")
    for method, run in {DEFAULT_METHOD: default, **runs}.items():
        if unknown := run.rows["score"].null_count():
            notes.append(f"{method} had too little data on {unknown:,} accounts, which rank last.")
    notes += [note for note in runs["best"].answer.notes if "best classifier" in note] if "best" in runs else []
    return Comparison("bots", "Bots: every method", table, [*notes, *dict.fromkeys(bench.left_out)])


def _at_papers_threshold(runs: dict[str, _Result]) -> Comparison | None:
    rows = [{"method": method, **run.row(PAPERS_THRESHOLD, _AT_A_THRESHOLD)} for method, run in runs.items()]
    title = f"Bots: the published methods at their own threshold, a probability of {PAPERS_THRESHOLD}"
    note = "No budget limits the false alarms here, so compare methods by the first table."
    return Comparison("bots", title, pl.DataFrame(rows).drop("seconds"), [note]) if rows else None


def _by_family(bench: _Bench, methods: list[str]) -> Comparison | None:
    threshold = bench.options.threshold or PAPERS_THRESHOLD
    present = {feature.family for feature in published_features(bench.job, "chat").features}
    wanted = [bench.options.families] if bench.options.families else CHAT_FAMILIES
    combinations = dict.fromkeys(tuple(family for family in each if family in present) for each in wanted)
    rows = [
        {"classifier": method, "features": ", ".join(families), **run.row(threshold, _AT_A_THRESHOLD)}
        for method in methods
        for families in filter(None, combinations)
        if (run := bench.published(method, "chat", families=() if present == set(families) else families))
    ]
    note = f"As in Table 4 of Kang et al., counted at a probability of {threshold:g}. Seconds leave out the features."
    return Comparison("bots", "Bots: chat by feature family", pl.DataFrame(rows), [note]) if rows else None


def _by_selection(bench: _Bench, method: str | None) -> Comparison | None:
    threshold, names = bench.options.threshold or PAPERS_THRESHOLD, ("paper_f", "auc", "average_precision")
    present = {feature.family for feature in published_features(bench.job, "profiles").features}
    families = tuple(family for family in bench.options.families if family in present)
    rows, notes = [], [f"Features are selected inside each fold. Counted at a probability of {threshold:g}."]
    for select in (None, *([bench.options.select] if bench.options.select else SELECTIONS)):
        if method and (run := bench.published(method, "profiles", select=select, families=families)):
            rows.append({"selection": select or "none", **run.row(threshold, names)})
            notes += [note for note in run.answer.notes if note.startswith("Selection by")]
    title = f"Bots: profiles by feature selection, with {method}"
    return Comparison("bots", title, pl.DataFrame(rows), notes) if rows else None
