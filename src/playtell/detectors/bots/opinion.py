"""An opinion is one learner's view of one signal, calibrated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playtell.detectors.bots.cohorts import allowance_of
from playtell.detectors.bots.curves import Curve
from playtell.detectors.bots.examples import Examples
from playtell.detectors.bots.typical import Typical
from playtell.detectors.bots.wording import Wording
from playtell.detectors.trees import Trees, boost
from playtell.runner import in_threads

MOST_LOG_ODDS = 8
"""A window's score is clipped to this, so that a few odd strokes cannot carry an account."""
_ROWS_A_THREAD = 20_000


@dataclass(frozen=True)
class Opinion:
    trees: Trees
    curve: Curve
    allowances: dict[str, float]
    taught: bool
    """It learned from labelled bots, and not from forgeries alone."""
    wording: Wording | None = None
    tails: float = 0.0
    """The weight of `directed_tails`."""
    review_only: bool = False

    def raw_scores(self, examples: Examples, typical: Typical) -> np.ndarray:
        """NaN for an account whose cohort it cannot judge."""
        scores = tree_scores(self.trees, examples)
        if self.wording and "document" in examples.accounts.columns:
            scores += self.wording.score(examples.accounts["document"])
        if self.tails:
            scores += self.tails * directed_tails(examples, typical)
        return scores - allowance_of(examples, self.allowances)


@dataclass(frozen=True)
class Side:
    """Some accounts on one side of a lesson."""

    examples: Examples
    chosen: np.ndarray
    is_bot: bool
    share: float = 1.0
    """Its part of the total weight."""
    weights: np.ndarray | None = None
    """Of each account."""


def grow(sides: Sequence[Side], most_windows: int, only: np.ndarray | None = None, **settings: Any) -> Trees:
    """Boosted trees that tell the sides apart by the given columns, or by all."""
    used = np.arange(sides[0].examples.x.shape[1]) if only is None else only
    x, y, weights = [], [], []
    for side in sides:
        rows = side.examples.windows_of(side.chosen, most_windows)
        weight = np.ones(len(rows)) if side.weights is None else side.weights[side.examples.owner[rows]]
        x.append(side.examples.x[np.ix_(rows, used)])
        y.append(np.full(len(rows), side.is_bot))
        weights.append(weight * side.share / (weight.sum() or 1))
    weight = np.concatenate(weights)
    return boost(np.concatenate(x), np.concatenate(y), weight / weight.mean(), **settings).on_columns(used)


def tree_scores(trees: Trees, examples: Examples) -> np.ndarray:
    scores = _in_batches(trees.predict, examples.x)
    return examples.pooled(scores.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS) if examples.windowed else scores)


def held_out(models: Sequence[Trees], fold: np.ndarray, examples: Examples) -> np.ndarray:
    """Each account's score from the model of its own fold, which did not learn from it."""
    scores = np.zeros(len(examples))
    for number, trees in enumerate(models):
        scores[fold == number] = tree_scores(trees, examples.only(fold == number))
    return scores


def by_fold(fold: np.ndarray, fit: Callable[[int], Trees]) -> list[Trees]:
    return in_threads(fit, range(fold.max() + 1))


def directed_tails(examples: Examples, typical: Typical) -> np.ndarray:
    """How far an account lies from ordinary ones in the directions that programs take."""
    directions = np.array([feature.direction for feature in examples.features], np.float32)
    directed = np.flatnonzero(directions)
    own = Typical(typical.quantiles[directed], {})

    def tails(values: np.ndarray) -> np.ndarray:
        outward = (own.normal_scores(values[:, directed]) * directions[directed]).clip(0)
        return np.sqrt(np.einsum("ij,ij->i", outward, outward, dtype=np.float64))

    return _in_batches(tails, examples.by_account)


def _in_batches(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.concatenate(in_threads(function, np.array_split(rows, len(rows) // _ROWS_A_THREAD + 1)))
