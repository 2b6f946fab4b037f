"""Which detector answers which question, by `--method`."""

from importlib import import_module
from typing import Any

from playtell.detectors.base import Detector
from playtell.errors import InputError
from playtell.options import DEFAULT_METHOD, QUESTIONS, Options
from playtell.prose import enumerated
from playtell.signals import Dataset

_BOT_METHODS = ("forest", "logistic", "knn", "svm", "bayes", "tree", "rules", "kmeans", "best")

# Imported by name, so that a scan loads only the libraries that it uses.
DETECTORS: dict[str, dict[str, str]] = {
    "bots": {DEFAULT_METHOD: "detectors.bots:Bots", **dict.fromkeys(_BOT_METHODS, "papers.bots:PublishedBots")},
    "aliases": {DEFAULT_METHOD: "detectors.identity:Aliases", "confusion": "papers.confusion:Confusion"},
    "takeovers": {DEFAULT_METHOD: "detectors.identity:Takeovers"},
    "anomalies": {DEFAULT_METHOD: "detectors.anomalies:Anomalies", "lstm": "papers.lstm:Lstm"},
}

WHAT_TO_LOG = {
    "bots": "chat, profiles, pointer, keys, movement, actions or per-account features",
    "aliases": "chat, pointer, keys, movement or actions",
    "takeovers": "chat, pointer, keys, movement or actions",
    "anomalies": "movement (account, time, x, y)",
}


def detector(question: str, method: str) -> Detector[Any]:
    module, name = DETECTORS[question][method].split(":")
    return getattr(import_module(f"playtell.{module}"), name)(method)


def chosen(options: Options, data: Dataset) -> list[Detector[Any]]:
    """A detector for each question that is asked and that these logs can answer."""
    method = options.method or DEFAULT_METHOD
    asked = options.asked
    offered = [question for question in QUESTIONS if method in DETECTORS[question]]
    if not offered:
        known = dict.fromkeys(name for methods in DETECTORS.values() for name in methods)
        raise InputError(f"There is no method {method!r}: choose from {', '.join(known)}.")
    if refused := [question for question in asked if question not in offered]:
        raise InputError(f"The method {method} answers {enumerated(offered)}, not {refused[0]}.")
    detectors = [detector(question, method) for question in offered if not asked or question in asked]
    unable = [each for each in detectors if not each.signals(data)]
    if unable and (asked or len(unable) == len(detectors)):
        question, tables = unable[0].question, ", ".join(data.logs.tables)
        if method != DEFAULT_METHOD:
            raise InputError(f"The method {method} cannot answer {question} from these tables: {tables}.")
        raise InputError(f"These logs ({tables}) cannot answer {question}, which needs {WHAT_TO_LOG[question]}.")
    return [each for each in detectors if each not in unable]
