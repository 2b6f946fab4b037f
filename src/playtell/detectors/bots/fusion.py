"""Several views of an account, within one false-alarm budget."""

from collections.abc import Sequence

import numpy as np

from playtell.detectors.verdicts import levels


def fuse(surprises: Sequence[np.ndarray], shares: Sequence[float] | None = None) -> np.ndarray:
    """Each view that has an account (is not NaN) gets its share of that account's budget.

    This is the weighted harmonic mean of the views' false-alarm rates, which holds also when views agree by chance.
    """
    stacked = np.array(surprises)
    if len(stacked) == 1:
        return stacked[0]
    weights = np.where(np.isnan(stacked), 0, np.array(shares or [1.0] * len(stacked))[:, None])
    top = np.fmax.reduce(stacked)
    with np.errstate(invalid="ignore", divide="ignore"):
        return top + np.log10((weights * 10 ** np.nan_to_num(stacked - top)).sum(axis=0) / weights.sum(axis=0))


def stopped_at_review(surprise: np.ndarray, stopped: np.ndarray | bool, false_alarms: float) -> np.ndarray:
    """Squeeze the chosen accounts' surprise under the level for a flag, keeping their order."""
    review, flag = levels(false_alarms)
    excess = (surprise - review).clip(0)
    return np.where(stopped & (excess > 0), review + (flag - review) * 0.99 * excess / (excess + 1), surprise)
