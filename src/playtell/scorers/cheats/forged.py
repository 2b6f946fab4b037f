"""Trees that tell the log's own bursts from the same bursts with an aimbot put in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.learning.boosting import ClassSample, boost
from playtell.learning.sampling import thinned, trimmed
from playtell.learning.trees import Trees
from playtell.runner import in_threads
from playtell.scorers.folds import FOLDS, fold_of, odds_of, reading
from playtell.signals import Events
from playtell.signals.cheats.aim import SHAPE, ShotViews, bursts_of
from playtell.signals.cheats.forgeries import AIMBOTS, far_apart, with_aimbots
from playtell.signals.cheats.measuring import Play
from playtell.signals.cheats.views import Views

_FEWEST_BURSTS, _MOST_BURSTS = 60, 6_000
_MOST_FORGINGS = 3
_TRIMMED_ODDS = 2.0


@dataclass(frozen=True)
class Aimbots:
    inputs: list[str]
    trees: list[Trees]
    """One for each fold of accounts, learned from the others."""


def learn(events: Events, sample: Views, actions: pl.DataFrame) -> Aimbots | None:
    bursts, rng = bursts_of(sample, actions), np.random.default_rng(0)
    bursts = bursts.filter(far_apart(sample, bursts["row"].to_numpy()))
    bursts = bursts.filter(thinned(np.ones(bursts.height, bool), _MOST_BURSTS))
    shots, fold = bursts["row"].to_numpy(), fold_of(bursts["account"], events.sizes)
    if np.bincount(fold, minlength=FOLDS).min() < _FEWEST_BURSTS:
        return None
    real, rounds = ShotViews.of(sample, shots).shape(), min(_MOST_BURSTS // len(shots), _MOST_FORGINGS)
    forgeries = (with_aimbots(sample, shots, rng.choice(AIMBOTS, len(shots)).tolist(), rng) for _ in range(rounds))
    forged = np.array([ShotViews.of(Views.of(rows, sample.game), shots).shape() for rows in forgeries])

    def fit(left_out: np.ndarray, trees: int) -> list[Trees]:
        def without(number: int) -> Trees:
            kept = fold != number
            samples = ClassSample(real[kept & ~left_out], False), ClassSample(np.concatenate(forged[:, kept]), True)
            return boost(samples, trees, learning_rate=0.15)

        return in_threads(without, range(FOLDS))

    left_out = trimmed(len(real), lambda out: odds_of(fit(out, 30), real, fold) > _TRIMMED_ODDS)
    return Aimbots(SHAPE, fit(left_out, 80))


def odds(model: Aimbots | None, play: Play, learned_from: Events | None) -> np.ndarray:
    """The log-odds of an aimbot in each burst, by trees that never saw its account. NaN where there are none."""
    if not model or not len(play.shapes):
        return np.full(len(play.shapes), np.nan)
    fold = fold_of(play.bursts.rows["account"], learned_from.sizes) if learned_from else None
    return odds_of(reading(model.trees, model.inputs, SHAPE), play.shapes, fold)
