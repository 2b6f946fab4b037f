"""Whether scanned accounts are like the ones that a model learned from."""

import numpy as np

from playtell.detectors.bots.examples import Examples, some_of
from playtell.detectors.bots.typical import Typical

FEWEST_ACCOUNTS = 30
CALMEST_SHARE = 0.3
MOST_SHIFTED_SHARE = 0.15
_MOST_ACCOUNTS = 5_000


def shifted_share(examples: Examples, typical: Typical, scores: np.ndarray) -> float:
    """The share of features on which the least suspicious accounts lie over a deviation from the model's innocents."""
    if np.isnan(scores).mean() > 0.5:
        return 1.0
    calm = examples.only(some_of(scores <= np.nanquantile(scores, CALMEST_SHARE), _MOST_ACCOUNTS))
    own = np.array([not (feature.batch or feature.context) for feature in examples.features])
    shifted = np.abs(np.median(typical.normal_scores(calm.by_account), axis=0)) > 1
    vanished = np.isnan(calm.by_account).all(axis=0) & ~np.isnan(typical.medians)
    return float((shifted | vanished)[own].mean()) if own.any() else 0.0
