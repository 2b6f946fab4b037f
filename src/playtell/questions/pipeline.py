"""Asking questions: which scorers run, in which order, and what a model keeps of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

import polars as pl

from playtell import progress
from playtell.errors import InputError
from playtell.options import DEFAULT_METHOD, Options
from playtell.prose import enumerated
from playtell.questions import ACCOUNT, PAIR, QUESTIONS, OpenAnswer, Question, register_installed
from playtell.questions.answering import answer_from
from playtell.questions.decision import Decision
from playtell.scorers import Evidence, Job, Scorer
from playtell.signals import registry

Failed = Callable[[str, Exception], object]
"""Told of a question that could not be answered, after which the others go on."""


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
        if _able(question, _with_method(job, DEFAULT_METHOD)):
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
    method, tables = job.options.method or DEFAULT_METHOD, ", ".join(job.data.logs.tables)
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
    unable = [name for name, own in wanted.items() if not _able(QUESTIONS[name], _with_method(job, own))]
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
    job = _with_method(job, job.options.method or DEFAULT_METHOD)
    if not question.label or not (question.subject == ACCOUNT or job.labelled(question.label)):
        records = {scorer.name: scorer.fit(job) for scorer in _able(question, job)}
        return QuestionModel(job.options.method or DEFAULT_METHOD, records, Decision(question.fusion))
    model, evidence = _cross_fit(question, job)
    if job.options.only and job.notes and not any(_can_clear(each) for each in evidence):
        raise InputError(job.notes[-1])
    return model


def ask(question: Question, job: Job, model: QuestionModel | None = None) -> OpenAnswer:
    """Without a model, learn on the spot."""
    job = _with_method(job, model.method if model else job.options.method or DEFAULT_METHOD)
    if model is None:
        model, evidence = _cross_fit(question, job)
    else:
        scorers = [scorer for scorer in _able(question, job) if scorer.name in model.scorers]
        evidence = [each for s in scorers for each in (s.score if job.partial else s.adapt)(model.scorers[s.name], job)]
    return answer_from(question, model.decision, evidence, job)


def fit_all(job: Job, failed: Failed | None = None) -> dict[str, QuestionModel]:
    job.options.require_method()
    learning = [question for question in chosen(job) if not question.declared]
    return dict(_each(learning, "Learning", lambda question: fit(question, job), failed))


def ask_all(
    job: Job, model: Mapping[str, QuestionModel] | None = None, failed: Failed | None = None
) -> Iterator[OpenAnswer]:
    """Each answer as soon as it is there."""
    if model is None:
        job.options.require_method()
    found: dict[str, pl.DataFrame] = {}

    def answer(question: Question) -> OpenAnswer:
        earlier = {name: found[name] for name in question.after if name in found}
        if question.declared:
            return ask(question, replace(_with_method(job, DEFAULT_METHOD), earlier=earlier))
        return ask(question, replace(job, earlier=earlier), model[question.name] if model else None)

    for name, answered in _each(chosen(job, model), "Looking for", answer, failed):
        found[name] = answered.rows
        yield answered


def _each(
    questions: list[Question], doing: str, work: Callable[[Question], Any], failed: Failed | None
) -> Iterator[tuple[str, Any]]:
    for question in questions:
        try:
            with progress.stage(f"{doing} {question.name}"):
                result = work(question)
        except Exception as error:
            if not failed:
                raise
            failed(question.name, error)
        else:
            yield question.name, result


def _with_method(job: Job, method: str) -> Job:
    """For one question, which has notes of its own."""
    return replace(job, options=replace(job.options, method=method), notes=[])


def _able(question: Question, job: Job) -> list[Scorer[Any]]:
    return [scorer for scorer in scorers_of(question, job.options.method or DEFAULT_METHOD) if scorer.signals(job)]


def _cross_fit(question: Question, job: Job) -> tuple[QuestionModel, list[Evidence]]:
    records, evidence = {}, []
    for scorer in _able(question, job):
        records[scorer.name], own = scorer.cross_fit(job)
        evidence += own
    return QuestionModel(job.options.method or DEFAULT_METHOD, records, Decision.fit(question, evidence, job)), evidence


def _can_clear(evidence: Evidence) -> bool:
    return "blind" not in evidence.rows.columns or evidence.rows["blind"].has_nulls()
