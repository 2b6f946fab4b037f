"""Trees that tell the log's own bursts from the same bursts with an aimbot put in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.errors import InputError
from playtell.learning.boosting import ClassSample, boost
from playtell.learning.sampling import out_of_fold, thinned, trimmed
from playtell.learning.trees import Trees
from playtell.learning.vectors import positions
from playtell.signals import Events
from playtell.signals.cheats.aim import SHAPE, Paths, bursts_of
from playtell.signals.cheats.forgeries import AIMBOTS, far_apart, with_aimbots
from playtell.signals.cheats.measuring import Play
from playtell.signals.cheats.views import Views

FOLDS = 2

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
    shots, fold = bursts["row"].to_numpy(), _folds(events, bursts["account"])
    if np.bincount(fold, minlength=FOLDS).min() < _FEWEST_BURSTS:
        return None
    real, rounds = Paths.of(sample, shots).shape(), min(_MOST_BURSTS // len(shots), _MOST_FORGINGS)
    forgeries = (with_aimbots(sample, shots, rng.choice(AIMBOTS, len(shots)).tolist(), rng) for _ in range(rounds))
    forged = np.array([Paths.of(Views.of(rows, sample.game), shots).shape() for rows in forgeries])

    def fit(left_out: np.ndarray, trees: int) -> list[Trees]:
        return [
            boost(
                [
                    ClassSample(real[(fold != number) & ~left_out], False),
                    ClassSample(np.concatenate(forged[:, fold != number]), True),
                ],
                trees,
                learning_rate=0.15,
            )
            for number in range(FOLDS)
        ]

    left_out = trimmed(len(real), lambda out: _held_out(fit(out, 30), real, fold) > _TRIMMED_ODDS)
    return Aimbots(SHAPE, fit(left_out, 80))


def odds(model: Aimbots | None, play: Play, learned_from: Events | None) -> np.ndarray:
    """The log-odds of an aimbot in each burst, by trees that never saw its account. NaN where there are none."""
    if not model or not len(play.shapes):
        return np.full(len(play.shapes), np.nan)
    if missing := set(model.inputs).difference(SHAPE):
        raise InputError(f"The model needs the measure {min(missing)} of aim, which is not taken here.")
    trees = [each.on_columns(np.array([SHAPE.index(name) for name in model.inputs])) for each in model.trees]
    if learned_from is None:
        return Trees.sum(trees, 1 / len(trees)).predict(play.shapes)
    return _held_out(trees, play.shapes, _folds(learned_from, play.bursts.rows["account"]))


def _held_out(trees: list[Trees], shapes: np.ndarray, fold: np.ndarray) -> np.ndarray:
    return out_of_fold(fold, lambda number, held: trees[number].predict(shapes[held]))


def _folds(events: Events, accounts: pl.Series) -> np.ndarray:
    return events.sizes["draw"].to_numpy()[positions(accounts, events.sizes["account"])] % FOLDS
