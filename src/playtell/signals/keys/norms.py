"""How much longer or shorter than their own average people hold each key and take over each pair of keys."""

from dataclasses import dataclass

import numpy as np

from playtell.signals import segments
from playtell.signals.events import Learned
from playtell.signals.keys.presses import Presses

MOST_KEYS = 64
FEWEST_ACCOUNTS = 5
"""A key or pair that fewer accounts use is not kept: it could spell out what one of them typed."""
PRIOR_PRESSES = 10
FURTHEST = 1.0


@dataclass(frozen=True)
class Contexts:
    """Each press's key, and its pair with the key before, as positions in the learned tables."""

    key: np.ndarray
    pair: np.ndarray

    @classmethod
    def of(cls, presses: Presses, vocabulary: list[str]) -> "Contexts":
        positions = {name: position for position, name in enumerate(vocabulary)}
        key = np.array([positions.get(name, len(vocabulary)) for name in presses.names])[presses.key]
        return cls(key, np.roll(key, 1) * (len(vocabulary) + 1) + key)


def learn_norms(presses: Presses) -> Learned:
    """`keys` (commonest first), and tables by key or pair: `hold`, `gap`, `overlap` and `pair_counts`."""
    accounts = presses.accounts
    account = segments.owners(accounts)
    counts = np.bincount(presses.key, minlength=len(presses.names))
    counts[0] = 0
    counts *= _shared(presses.key, account, len(counts))
    vocabulary = presses.names.gather(np.argsort(-counts, kind="stable")[: min(MOST_KEYS, np.count_nonzero(counts))])
    contexts, size = Contexts.of(presses, vocabulary.to_list()), len(vocabulary) + 1
    listed = np.arange(size) < len(vocabulary)
    pairs = np.outer(listed, listed).ravel() & _shared(contexts.pair, account, size * size)

    def table(values: np.ndarray, context: np.ndarray, kept: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values)
        total = np.bincount(context[known], centred(values, accounts)[known], len(kept))
        return segments.only(total / (np.bincount(context[known], minlength=len(kept)) + PRIOR_PRESSES), kept)

    return {
        "keys": vocabulary.to_list(),
        "hold": table(presses.log_hold, contexts.key, listed),
        "gap": table(presses.log_gap, contexts.pair, pairs),
        "overlap": table(overlaps(presses), contexts.pair, pairs),
        "pair_counts": np.bincount(contexts.pair[~presses.opens], minlength=len(pairs)) * pairs,
    }


def overlaps(presses: Presses) -> np.ndarray:
    return segments.only(presses.flight < 0, ~presses.opens)


def centred(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return (values - segments.each(segments.means(values, offsets), offsets)).clip(-FURTHEST, FURTHEST)


def _shared(context: np.ndarray, account: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(np.unique(account * size + context) % size, minlength=size) >= FEWEST_ACCOUNTS
