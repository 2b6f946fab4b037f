"""Where the windows of a sample belong, and which of them are no longer the first owner's."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from playtell.detectors.identity.portraits import sittings, when_played
from playtell.detectors.identity.sampling import Stretch
from playtell.detectors.identity.space import scatter_of, within_whitener
from playtell.detectors.identity.vectors import best_splits, pool, runs_of, squares, total
from playtell.signals.segments import each, ranges

FOLDS = 4
HANDOVER_CONTRAST = 3
"""Times the median account's contrast between its earlier and later sittings."""
HANDOVER_DISTANCE = 0.5
"""Of the squared distance between two strangers."""
_FEWEST_SITTINGS_A_SIDE = 2


@dataclass(frozen=True)
class Layout:
    """Where each window of a sample belongs."""

    account: np.ndarray
    session: np.ndarray
    turn: np.ndarray
    """The sitting, numbered account by account and earliest first."""
    weight: np.ndarray
    fold: np.ndarray
    one_sitting: bool
    clean: bool
    """It is a history, so even odd sessions are the owners' and teach what may change."""

    @classmethod
    def of(cls, sample: Stretch, dated: bool, clean: bool) -> "Layout":
        sessions = sample.sessions.with_columns(sitting=sittings(sample.sessions), when=when_played(dated))
        windows = sessions[sample.windows["of"]].select(
            pl.col("account").rle_id(), "sitting", pl.col("when").min().over("sitting").fill_null(0)
        )
        turn, turns = pl.col("turn"), pl.col("turn").max().over("account")
        windows = windows.with_columns(turn=pl.struct("when", "sitting").rank("dense").over("account"))
        by_sitting = (turn - 1) * FOLDS // turns
        by_stretch = (pl.int_range(pl.len()) * FOLDS // pl.len()).over("account")
        fold = (pl.when(turns > 1).then(by_sitting).otherwise(by_stretch) + pl.col("account")) % FOLDS
        turn = pl.struct("account", "turn").rank("dense") - 1
        windows = windows.select(
            "account", turn=turn, fold=fold, alone=turns == 1, several=pl.len().over("account") > 1
        )
        account, turned, folds = (windows[name].to_numpy().astype(np.int64) for name in ("account", "turn", "fold"))
        alone = windows.filter("several")["alone"]
        session, weight = sample.windows["of"].to_numpy(), sample.windows["weight"].to_numpy()
        return cls(account, session, turned, weight, folds, 2 * int(alone.sum()) > len(alone), clean)

    def where(self, kept: np.ndarray) -> "Layout":
        return replace(
            self, **{name: getattr(self, name)[kept] for name in ("account", "session", "turn", "weight", "fold")}
        )

    @property
    def accounts(self) -> int:
        return int(self.account.max()) + 1


def after_handovers(points: np.ndarray, layout: Layout) -> np.ndarray:
    """The windows from the point on where an account became somebody else's.

    Learning from both players would teach that their differences do not matter, and so hide the change.
    """
    count = int(layout.turn.max()) + 1
    owner, weights = np.zeros(count, np.int64), total(layout.weight, layout.turn, count)
    owner[layout.turn] = layout.account
    offsets = runs_of(owner)
    place = ranges(0, np.diff(offsets))
    allowed = np.minimum(place, each(np.diff(offsets), offsets) - place) >= _FEWEST_SITTINGS_A_SIDE
    if not allowed.any():
        return np.zeros(len(points), bool)
    whitener = within_whitener(points, layout.account, layout.weight, scatter_of(points, layout.weight))
    sums = pool(points, layout.turn, count, layout.weight) @ whitener
    splits = best_splits(sums, weights, offsets, allowed)
    late = np.arange(count) >= each(np.where(splits < 0, count, splits), offsets)
    amounts = total(weights, 2 * owner + late, 2 * layout.accounts).clip(1e-9)
    means = pool(sums, 2 * owner + late, 2 * layout.accounts) / amounts[:, None]
    distance, say = squares(means[::2] - means[1::2]), 1 / (1 / amounts[::2] + 1 / amounts[1::2])
    # The whitener has learned part of each contrast as usual. Undo that, as if the account had been left out.
    distance /= (1 - say * distance / (len(points) - layout.accounts)).clip(0.01)
    strangers = np.median(squares(means[::2] - np.roll(means[::2], 1, axis=0)))
    usual = np.median((say * distance)[splits >= 0]) if (splits >= 0).any() else np.inf
    changed = (say * distance > HANDOVER_CONTRAST * usual) & (distance > HANDOVER_DISTANCE * strangers)
    return (late & changed[owner])[layout.turn]
