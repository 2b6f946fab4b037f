"""Honest figures on a user's own logs: one module a question, each with `evaluate(job) -> list[Comparison]`."""

from importlib import import_module

from playtell.detectors.base import Job
from playtell.evaluation.comparison import Comparison

__all__ = ["Comparison", "compare"]


def compare(question: str, job: Job) -> list[Comparison]:
    """The tables for one question: the default beside `job.options.method`, or beside every published method."""
    return import_module(f"playtell.evaluation.{question}").evaluate(job)
