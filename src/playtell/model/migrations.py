"""Older model files as today's, on plain data. What they left to the code of their day stands in `format_1.toml`."""

import tomllib
from collections.abc import Callable
from importlib.resources import files
from itertools import combinations
from typing import Any

import numpy as np

from playtell.errors import InputError
from playtell.logs import TABLES
from playtell.signals import Feature, signal_named
from playtell.signals.fingerprint import blocks_by_id
from playtell.signals.registry import fingerprint_of, meter_of

Plain = dict[str, Any]

_THEN = tomllib.loads(files(__package__).joinpath("format_1.toml").read_text("utf-8"))


def from_format_1(parts: Plain) -> Plain:
    migrated = {}
    for part, old in parts.items():
        question, method = part.split("/")
        decision = {"fusion": _THEN["fusion"][question], "calibrator": _line(0, 1, 1000)}
        if curve := old.get("curve"):
            decision["calibrator"] = curve | {"surprise": np.minimum(curve["surprise"], curve["scores"].clip(0))}
        scorers = _DEFAULT_SCORERS if method == "default" else _PUBLISHED_SCORERS
        migrated[question] = {"method": method, "scorers": scorers[question](old), "decision": decision}
    return migrated


def _line(start: float, step: float, most: float) -> Plain:
    return {"scores": np.array([start, start + most * step]), "surprise": np.array([0.0, most])}


def _declared(name: str, learned: Plain, published: bool = False) -> dict[str, Feature]:
    """A feature's direction, scale and other traits belong to its ID, so today's are as they were."""
    if name not in TABLES:
        raise InputError(f"The model needs the signal {name}, which is not registered.")
    if name == "features":
        learned["pairs"] = list(combinations(learned["numbers"], 2)) if len(learned["numbers"]) <= 20 else []
    signal = signal_named(name)
    return {feature.name: feature for feature in ((published and signal.published) or meter_of(name)).features(learned)}


def _features(old: Plain, declared: dict[str, Feature]) -> Plain:
    inputs = [{trait: getattr(declared[name], trait) for trait in _THEN["traits"]} for name in old["features"]]
    return {"learned": old["learned"], "inputs": inputs, "reference": {"quantiles": old["typical"]["quantiles"]}}


def _bots(old: Plain) -> Plain:
    classifiers, tells = {}, {}
    for name, model in old["signals"].items():
        model["learned"] |= _THEN["learned"].get(name, {})
        declared = _declared(name, model["learned"])
        estimators = [
            {
                "trees": each["trees"],
                "calibrator": each["curve"] | {"innocents": model["innocents"]},
                "offsets": each["allowances"],
                "supervised": each["taught"],
                "ngrams": each["wording"] and {"idf": each["wording"]["rarity"], "weights": each["wording"]["weights"]},
                "outlying": each["tails"],
                "cap": _THEN["caps"]["few"] if each["review_only"] else None,
            }
            for each in model["opinions"]
        ]
        classifiers[name] = {
            "features": _features(model, declared),
            "estimators": estimators,
            "portable": model["portable"],
        }
        if typical := model["typical"]["tells"]:
            tells[name] = {
                "learned": model["learned"],
                "tells": {tell: _tell(declared[tell], usual) for tell, usual in typical.items()},
            }
    # Siblings are found by the scan's own labels, so every model can have them, with today's settings.
    return {"classifier": {"signals": classifiers, "settings": _THEN["classifier"]}, "tells": tells, "siblings": {}}


def _tell(feature: Feature, typical: float) -> Plain:
    person, program = feature.scale or (0, 1)
    sign, cap = float(np.sign(program - person)), _THEN["caps"]["excusable"] if feature.excusable else None
    return {
        "sign": sign,
        "calibrator": _line(sign * person, abs(program - person) / 4, 8),
        "typical": typical,
        "cap": cap,
    }


def _published_bots(old: Plain) -> Plain:
    signals = {}
    for name, model in old["signals"].items():
        declared = _declared(name, model["learned"], published=True)
        if model["pipeline"] is None:  # the rules also read chat
            declared = {each: Feature(each, "") for each in model["features"]} | _declared("chat", {}) | declared
        signals[name] = {
            "features": _features(model, declared),
            "pipeline": model["pipeline"],
            "calibrator": model["curve"] | {"innocents": model["innocents"]},
            "offsets": model["allowances"],
            "cap": _THEN["caps"]["unlabelled"] if model["review_only"] else None,
        }
    return {"published": {"signals": signals, "threshold": old["threshold"], "settings": _THEN["classifier"]}}


def _identity(old: Plain) -> Plain:
    signals = {}
    for name, model in old["signals"].items():
        learned, known = model["learned"], _THEN["blocks"].get(name)
        if name == "movement":
            learned["habits"] = {
                id_: learned["habits"][habit] for id_, habit in known.items() if habit in learned["habits"]
            }
        if name == "chat":
            learned |= {"fewest_messages": 2, "power_read": 0.5, "new_words": 1e-9}
        if name == "actions":
            learned["phases"] = np.array([5, 20, 60, 120]) / 180
        blocks = blocks_by_id(fingerprint_of(name), learned)
        known = known or {id_: block.habit for id_, block in blocks.items()}
        inputs = [id_ for id_ in known if id_ in blocks and blocks[id_].width]
        first = {known[id_]: id_ for id_ in reversed(inputs)}
        projections = [
            {
                **view,
                "matrix": view["projection"],
                "levelling": np.ones(view["projection"].shape[1], np.float32),
                "habits": [first[habit] for habit in view["habits"]],
                "trials": view["calibration"],
                "lone_trials": None,
            }
            for view in model["views"]
        ]
        signals[name] = model | {"inputs": inputs, "projections": projections}
    return {"identity": {"signals": signals, "settings": _THEN["identity"]}}


def _anomalies(old: Plain) -> Plain:
    watch, names = old["signals"]["movement"], _THEN["points"]
    inputs = [f"{measure}_{window}" for window in names["windows"] for measure in names["measures"]] + names["last"]
    points = watch["learner"] and watch["learner"] | {
        "inputs": inputs,
        "tail_scale": watch["learner"]["spread"],
        "by_id": True,
    }
    return {"stretches": {"norms": watch["learned"], "points": points, "settings": _THEN["stretches"]}}


_DEFAULT_SCORERS: dict[str, Callable[[Plain], Plain]] = {
    "bots": _bots,
    "aliases": _identity,
    "takeovers": _identity,
    "anomalies": _anomalies,
}
_PUBLISHED_SCORERS: dict[str, Callable[[Plain], Plain]] = {
    "bots": _published_bots,
    "aliases": lambda old: {"confusion": old},
    "anomalies": lambda old: {"lstm": old},
}
