"""Asking questions: which scorers run, in which order, and what a model keeps of them."""

from collections.abc import Callable, Iterator, Mapping, Sized
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, TypeVar

import polars as pl

from playtell import progress
from playtell.errors import InputError
from playtell.options import DEFAULT_METHOD, Options
from playtell.prose import enumerated
from playtell.questions import ACCOUNT, PAIR, QUESTIONS, OpenAnswer, Question, register_installed
from playtell.questions.answering import answer_from
from playtell.questions.decision import Decision
from playtell.runner import one_blas_thread, threads
from playtell.scorers import Evidence, Job, Scorer
from playtell.signals import registry

Result = TypeVar("Result")
Failed = Callable[[str, Exception], object]
"""Told of a question that could not be answered, after which the others go on."""
MOST_ROWS_SIDE_BY_SIDE = 6_000_000
"""In small logs much of the time is learning, which leaves cores idle, so the questions and their scorers run at once.
In larger ones the passes fill the cores, and one at a time needs less memory."""


@dataclass(frozen=True)
class QuestionModel:
    method: str
    scorers: dict[str, Any]
    """Each scorer's record, by its name."""
    decision: Decision

    @property
    def fitted(self) -> Any:
        """The record of its first scorer, which for a published method is the only one."""
        return next(iter(self.scorers.values()))


def register_plugins() -> None:
    registry.register_installed()
    register_installed()


def scorers_of(question: Question, method: str) -> list[Scorer[Any]]:
    given = question.scorers if method == DEFAULT_METHOD else [question.published[method]]
    return [resolve_name(scorer)() if isinstance(scorer, str) else scorer for scorer in given]


def asked(options: Options) -> list[str]:
    """The questions that must be answered; none where any that can be will do."""
    if unknown := [name for name in options.only if name not in QUESTIONS]:
        raise InputError(f"There is no question {unknown[0]!r}: choose from {', '.join(QUESTIONS)}.")
    return list(options.only) or [name for name, each in QUESTIONS.items() if options.like and each.subject == PAIR]


def chosen(job: Job, model: Mapping[str, QuestionModel] | None = None) -> list[Question]:
    """The questions that are asked, and that the method or the model can answer from these logs."""
    names, declared = asked(job.options), []
    for question in (each for each in QUESTIONS.values() if each.declared and (not names or each.name in names)):
        if _able(question, job.with_options(method=DEFAULT_METHOD)):
            declared.append(question)
        elif names:
            raise InputError(f"The question {question.name} needs {question.needs}.")
    others = [name for name in names if not QUESTIONS[name].declared]
    try:
        return (_learned(job, model, others) if others or not names else []) + declared
    except InputError:
        if others or not declared or job.options.method:
            raise
        return declared


def _learned(job: Job, model: Mapping[str, QuestionModel] | None, names: list[str]) -> list[Question]:
    method, tables = job.method, ", ".join(job.data.logs.tables)
    questions = {name: each for name, each in QUESTIONS.items() if not each.declared}
    if model is None:
        offered = {name: method for name, each in questions.items() if method in (DEFAULT_METHOD, *each.published)}
        if not offered:
            known = [DEFAULT_METHOD, *(name for each in QUESTIONS.values() for name in each.published)]
            raise InputError(f"There is no method {method!r}: choose from {', '.join(known)}.")
    else:
        offered = {name: model[name].method for name in QUESTIONS if name in model}
    if refused := [name for name in names if name not in offered]:
        able = f"The method {method} answers" if model is None else "The model was trained for"
        raise InputError(f"{able} {enumerated(offered)}, not {'' if model is None else 'for '}{refused[0]}.")
    wanted = {name: own for name, own in offered.items() if not names or name in names}
    if other := [own for own in wanted.values() if job.options.method not in (None, own)]:
        raise InputError(f"The model was trained with the method {other[0]}, not {job.options.method}.")
    unable = [name for name, own in wanted.items() if not _able(QUESTIONS[name], job.with_options(method=own))]
    if len(unable) == len(wanted) or (unable and names):
        if model is not None:
            raise InputError(f"The model answers {enumerated(offered)}, but not from these tables: {tables}.")
        if method != DEFAULT_METHOD:
            raise InputError(f"The method {method} cannot answer {unable[0]} from these tables: {tables}.")
        if not names and [*job.data.logs.tables] == ["reports"]:
            raise InputError("Reports only order the queue: scan them with other logs, such as chat, logins or trades.")
        raise InputError(f"These logs ({tables}) cannot answer {unable[0]}, which needs {QUESTIONS[unable[0]].needs}.")
    return [QUESTIONS[name] for name in wanted if name not in unable]


def fit(question: Question, job: Job) -> QuestionModel:
    job = job.with_options(method=job.method)
    if not question.label or not (question.subject == ACCOUNT or job.labelled(question.label)):
        records = _by_each(_able(question, job), job, lambda scorer, own: scorer.fit(own))
        return QuestionModel(job.method, records, Decision(question.fusion))
    model, evidence = _cross_fit(question, job)
    if job.options.only and job.notes and not any(_can_clear(each) for each in evidence):
        raise InputError(job.notes[-1])
    return model


def ask(question: Question, job: Job, model: QuestionModel | None = None) -> OpenAnswer:
    """Without a model, learn on the spot."""
    job = job.with_options(method=model.method if model else job.method)
    if model is None:
        model, evidence = _cross_fit(question, job)
    else:
        records = model.scorers
        scorers = [scorer for scorer in _able(question, job) if scorer.name in records]
        found = _by_each(scorers, job, lambda s, own: (s.score if job.partial else s.adapt)(records[s.name], own))
        evidence = [each for own in found.values() for each in own]
    return answer_from(question, model.decision, evidence, job)


def fit_all(job: Job, failed: Failed | None = None) -> dict[str, QuestionModel]:
    job.options.require_method()
    learning = [question for question in chosen(job) if not question.declared]
    return dict(_each(learning, job, "Learning", fit, failed))


def ask_all(
    job: Job, model: Mapping[str, QuestionModel] | None = None, failed: Failed | None = None
) -> Iterator[OpenAnswer]:
    """Each answer as soon as it is there."""
    if model is None:
        job.options.require_method()

    def answer(question: Question, job: Job) -> OpenAnswer:
        if question.declared:
            return ask(question, job.with_options(method=DEFAULT_METHOD))
        return ask(question, job, model[question.name] if model else None)

    questions = chosen(job, model)
    _announce_passes([question for question in questions if not question.declared], job, model)
    return (answered for _, answered in _each(questions, job, "Looking for", answer, failed))


def _announce_passes(questions: list[Question], job: Job, model: Mapping[str, QuestionModel] | None) -> None:
    """What fails here fails again in its question, and is reported there."""
    calls = []
    for question in questions:
        known = model[question.name] if model else None
        own = job.with_options(method=known.method if known else job.method)
        scorers = [scorer for scorer in _able(question, own) if not known or scorer.name in known.scorers]
        calls += [partial(scorer.expect, known and known.scorers[scorer.name], own) for scorer in scorers]
    with progress.stage("Sampling the logs"), _side_by_side(job, calls) as start:
        wait([start(call) for call in calls])


def _each(
    questions: list[Question], job: Job, doing: str, work: Callable[[Question, Job], Result], failed: Failed | None
) -> Iterator[tuple[str, Result]]:
    def run(question: Question, before: dict[str, Future[Any]]) -> Result:
        def earlier(name: str) -> pl.DataFrame | None:
            answer = before[name].result() if name in before and not before[name].exception() else None
            return answer.rows if isinstance(answer, OpenAnswer) else None

        with progress.stage(f"{doing} {question.name}"):
            return work(question, replace(job, earlier=earlier))

    started: dict[str, Future[Any]] = {}
    with _side_by_side(job, questions) as start:
        for question in questions:
            before = {name: started[name] for name in question.after if name in started}
            started[question.name] = start(partial(run, question, before))
        for name, running in started.items():
            error = running.exception()
            if failed and isinstance(error, Exception):
                failed(name, error)
            else:
                yield name, running.result()


def _by_each(scorers: list[Scorer[Any]], job: Job, work: Callable[[Scorer[Any], Job], Result]) -> dict[str, Result]:
    """By name. Their notes are added in their order, whichever is done first."""
    jobs = [replace(job, notes=[]) for _ in scorers]
    with _side_by_side(job, scorers) as start:
        started = {scorer.name: start(partial(work, scorer, own)) for scorer, own in zip(scorers, jobs, strict=True)}
        results = {name: running.result() for name, running in started.items()}
    job.notes.extend(note for own in jobs for note in own.notes)
    return results


@contextmanager
def _side_by_side(job: Job, pieces: Sized) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    rows = sum(source.height for source in job.data.logs.tables.values())
    with one_blas_thread(), threads(max(len(pieces), 1) if rows <= MOST_ROWS_SIDE_BY_SIDE else 1) as start:
        yield start


def _able(question: Question, job: Job) -> list[Scorer[Any]]:
    if question.tables and job.data.logs.tables.keys().isdisjoint(question.tables):
        return []
    return [scorer for scorer in scorers_of(question, job.method) if scorer.signals(job)]


def _cross_fit(question: Question, job: Job) -> tuple[QuestionModel, list[Evidence]]:
    found = _by_each(_able(question, job), job, lambda scorer, own: scorer.cross_fit(own))
    records = {name: record for name, (record, _) in found.items()}
    evidence = [each for _, own in found.values() for each in own]
    return QuestionModel(job.method, records, Decision.fit(question, evidence, job)), evidence


def _can_clear(evidence: Evidence) -> bool:
    return "blind" not in evidence.rows.columns or evidence.rows["blind"].has_nulls()
