"""Figures of merit and their 95% intervals, the same for every question.

`guilty` and `alarms` are Boolean arrays. A higher score is more suspicious, and a missing one (NaN) ranks last.
A figure with nothing to count, such as precision without an alarm, is NaN.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

PAPER_PRECISION_WEIGHT = 0.6
"""Kang et al. weigh precision above recall, because a false accusation costs more than a missed bot."""
RESAMPLES = 200
_Z_95 = 1.959964


@dataclass(frozen=True)
class Tally:
    true_alarms: int
    false_alarms: int
    missed: int
    cleared: int = 0

    @classmethod
    def of(cls, guilty: np.ndarray, alarms: np.ndarray, weights: np.ndarray | None = None) -> "Tally":
        cleared, missed, false, true = np.bincount(2 * alarms.astype(int) + guilty, weights, minlength=4)
        return cls(int(true), int(false), int(missed), int(cleared))

    @property
    def precision(self) -> float:
        return _share(self.true_alarms, self.true_alarms + self.false_alarms)

    @property
    def recall(self) -> float:
        return _share(self.true_alarms, self.true_alarms + self.missed)

    @property
    def false_alarm_rate(self) -> float:
        return _share(self.false_alarms, self.false_alarms + self.cleared)

    @property
    def f1(self) -> float:
        return self._f(0.5)

    @property
    def paper_f(self) -> float:
        """1 / (0.6 / precision + 0.4 / recall)."""
        return self._f(PAPER_PRECISION_WEIGHT)

    def _f(self, weight: float) -> float:
        return _share(self.true_alarms, self.true_alarms + weight * self.false_alarms + (1 - weight) * self.missed)


@dataclass(frozen=True)
class Ranking:
    """How many of the guilty and of the innocent are accused at each threshold, from none of them to all."""

    caught: np.ndarray
    accused: np.ndarray

    @classmethod
    def of(cls, guilty: np.ndarray, scores: np.ndarray) -> "Ranking":
        return cls.of_places(guilty, _places(scores))

    @classmethod
    def of_places(cls, guilty: np.ndarray, places: np.ndarray, weights: np.ndarray | None = None) -> "Ranking":
        counts = np.bincount(2 * places + guilty, weights, minlength=2 * places.max(initial=0) + 2)
        accused, caught = counts.reshape(-1, 2).cumsum(axis=0).T
        return cls(caught, accused)

    @property
    def auc(self) -> float:
        return _share(float(np.trapezoid(self.caught, self.accused)), self.caught[-1] * self.accused[-1])

    @property
    def average_precision(self) -> float:
        precision = self.caught / np.maximum(self.caught + self.accused, 1)
        return _share(np.diff(self.caught) @ precision[1:], self.caught[-1])

    @property
    def equal_error_rate(self) -> float:
        """The lowest that the worse of the two error rates gets."""
        if not (self.caught[-1] and self.accused[-1]):
            return math.nan
        return float(np.maximum(self.accused / self.accused[-1], 1 - self.caught / self.caught[-1]).min())

    def recall_at(self, false_alarm_rate: float) -> float:
        if not self.accused[-1]:
            return math.nan
        return _share(self.caught[self.accused / self.accused[-1] <= false_alarm_rate].max(), self.caught[-1])


def share_interval(count: float, total: float) -> tuple[float, float]:
    """Wilson's interval, which stays wide for a perfect record on few cases."""
    if not total:
        return math.nan, math.nan
    centre, spread = count + _Z_95**2 / 2, _Z_95 * math.sqrt(count * (total - count) / total + _Z_95**2 / 4)
    return max((centre - spread) / (total + _Z_95**2), 0.0), min((centre + spread) / (total + _Z_95**2), 1.0)


def figures(
    guilty: np.ndarray,
    scores: np.ndarray,
    alarms: np.ndarray,
    groups: np.ndarray | None = None,
    names: Sequence[str] = (),
) -> dict[str, float]:
    """The figures with these `names`, or else all, as `x`, `x_low` and `x_high`, ready for a `Comparison`.

    They are `precision`, `recall`, `false_alarm_rate`, `f1`, `paper_f` (all of `alarms`), `auc`, `average_precision`,
    `equal_error_rate`, `recall_at_1pct` and `recall_at_0.1pct`. Intervals come from resampling whole `groups`, since
    the accounts of one campaign or the sessions of one player are not independent.
    """
    places = _places(scores)

    def measured(weights: np.ndarray | None) -> dict[str, float]:
        return _figures(Tally.of(guilty, alarms, weights), Ranking.of_places(guilty, places, weights))

    values = measured(None)
    draws = [measured(weights) for weights in _resamples(np.arange(len(guilty)) if groups is None else groups)]
    # Resampling a perfect record gives a perfect record, so a share's interval is never narrower than Wilson's.
    totals = dict.fromkeys(("recall", "recall_at_1pct", "recall_at_0.1pct"), guilty.sum())
    totals |= {"precision": alarms.sum(), "false_alarm_rate": (~guilty).sum()}
    result: dict[str, float] = {}
    for name in names or values:
        value = values[name]
        ends = [value]
        if not math.isnan(value):
            ends += list(np.nanquantile([value, *(draw[name] for draw in draws)], [0.025, 0.975]))
            ends += share_interval(value * totals[name], totals[name]) if name in totals else ()
        result |= {name: value, f"{name}_low": float(min(ends)), f"{name}_high": float(max(ends))}
    return result


def _figures(tally: Tally, ranking: Ranking) -> dict[str, float]:
    return {
        "precision": tally.precision,
        "recall": tally.recall,
        "false_alarm_rate": tally.false_alarm_rate,
        "f1": tally.f1,
        "paper_f": tally.paper_f,
        "auc": ranking.auc,
        "average_precision": ranking.average_precision,
        "equal_error_rate": ranking.equal_error_rate,
        "recall_at_1pct": ranking.recall_at(0.01),
        "recall_at_0.1pct": ranking.recall_at(0.001),
    }


def _resamples(groups: np.ndarray) -> Iterator[np.ndarray]:
    """How many times each row is drawn, when its group is drawn with replacement."""
    distinct, group = np.unique(groups, return_inverse=True)
    rng, count = np.random.default_rng(0), len(distinct)
    for _ in range(RESAMPLES if count else 0):
        yield np.bincount(rng.integers(count, size=count), minlength=count)[group]


def _places(scores: np.ndarray) -> np.ndarray:
    """1 for the highest score. Equal scores share a place."""
    return np.unique(-np.asarray(scores, float), return_inverse=True)[1] + 1


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
