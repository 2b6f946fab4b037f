"""Why an account is a suspect, in sentences that a moderator can check."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.detectors.bots.curves import REVIEW
from playtell.detectors.bots.examined import Examined, tell_surprises
from playtell.signals import Feature

MOST_REASONS = 3
UNUSUAL = 0.8
"""In deviations. A value nearer the typical one than this would convince nobody, whatever the trees made of it."""
_CANDIDATES = 12
_LONGEST_QUOTE = 80
_SUPPORTING_SURPRISE = 1.5


@dataclass(frozen=True)
class _Case:
    surprise: float
    sentences: list[str]


def reasons(signals: Sequence[Examined], suspects: pl.Series) -> list[list[str]]:
    """Up to three sentences for each suspect: the best of each signal that speaks against it, the strongest first."""
    cases = [_cases(examined, suspects) for examined in signals]
    result = []
    for account in suspects:
        own = sorted((each[account] for each in cases if account in each), key=lambda case: -case.surprise)
        telling = own[:1] + [case for case in own[1:] if case.surprise >= _SUPPORTING_SURPRISE]
        in_turn = [
            case.sentences[turn] for turn in range(MOST_REASONS) for case in telling if turn < len(case.sentences)
        ]
        result.append(in_turn[:MOST_REASONS])
    return result


def _cases(examined: Examined, suspects: pl.Series) -> dict[str, _Case]:
    chosen = examined.examples.accounts["account"].is_in(suspects.implode()).to_numpy() & ~np.isnan(examined.surprise)
    if not chosen.any():
        return {}
    examples, typical = examined.examples.only(chosen), examined.typical
    features = [*examples.features, *examples.tells]
    values = np.column_stack([examples.by_account, *(examples.column(tell.name) for tell in examples.tells)])
    usual = [*typical.medians.tolist(), *(typical.tells[tell.name] for tell in examples.tells)]
    shown = [None if np.isnan(value) else feature.show(value) for feature, value in zip(features, usual, strict=True)]
    tells = np.nan_to_num(tell_surprises(examples))
    # A tell that reaches review by itself outranks whatever the learners found.
    strength = np.c_[_strengths(examined, chosen), np.where(tells >= REVIEW, 1e3 * tells, 0)]
    best = np.argsort(-strength, axis=1, kind="stable")[:, :_CANDIDATES]
    quotes = {f.quote: examples.accounts[f.quote].to_list() for f in features if f.quote}

    def sentences(row: int, surprise: float) -> list[str]:
        found: dict[str, str] = {}
        quoted: set[str | None] = set()
        for column in best[row].tolist():
            if strength[row, column] <= 0 or len(found) == MOST_REASONS:
                break
            feature = features[column]
            if feature.family not in found:
                quote = quotes[feature.quote][row] if feature.quote else None
                if sentence := _sentence(
                    feature, float(values[row, column]), shown[column], None if quote in quoted else quote
                ):
                    found[feature.family] = sentence
                    quoted.add(quote)
        rarity = f"{10 ** min(surprise, 6):,.0f}"
        return list(found.values()) or [f"Its {examined.signal} data as a whole is as bot-like as 1 player in {rarity}"]

    return {
        account: _Case(surprise, sentences(row, surprise))
        for row, (account, surprise) in enumerate(
            zip(examples.accounts["account"], examined.surprise[chosen], strict=True)
        )
    }


def _strengths(examined: Examined, chosen: np.ndarray) -> np.ndarray:
    """Positive for the features that could be given as a reason, and larger for the better ones."""
    examples = examined.examples.only(chosen)
    features = examples.features
    scores = examined.typical.normal_scores(examples.by_account)
    directions = np.array([feature.direction for feature in features])
    unusual = np.where(directions == 0, np.abs(scores), scores * directions)
    weight = np.ones_like(unusual)
    if examined.weigh:
        raised = examined.weigh(examples)
        places = {feature.name: place for place, feature in enumerate(features)}
        for place, feature in enumerate(features):
            for part in feature.parts:
                raised[:, places[part]] += raised[:, place] / len(feature.parts)
        # Trees credit one of several features that say the same, so a directed feature counts a little regardless.
        weight = raised.clip(0) + 0.02 * np.abs(directions) * raised.max(axis=1, keepdims=True, initial=0.1)
    sayable = np.array([feature.sentence is not None and not feature.context for feature in features], bool)
    return np.where(sayable & (unusual >= UNUSUAL), weight * unusual**2, 0)


def _sentence(feature: Feature, value: float, usual: str | None, quote: str | None) -> str | None:
    own = feature.show(value)
    if feature.sentence is None or own == usual:
        return None
    if "{}" in feature.sentence:
        sentence = feature.sentence.format(own) + (f" (typical player: {usual})" if usual else "")
    elif value > 0:
        sentence = f"{feature.sentence} (most players do not)"
    else:
        return None
    if not quote:
        return sentence
    return f"{sentence}: “{quote if len(quote) <= _LONGEST_QUOTE else quote[: _LONGEST_QUOTE - 1] + '…'}”"
