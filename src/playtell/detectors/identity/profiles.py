"""What each account is like, going by some of its sessions."""

from dataclasses import dataclass

import numpy as np

from playtell.detectors.identity.calibration import Fits
from playtell.detectors.identity.portraits import Portraits
from playtell.detectors.identity.vectors import cosine, dots, likeness, pool, squares, total


@dataclass(frozen=True)
class Pieces:
    """Play to be held against accounts."""

    sums: np.ndarray
    sizes: np.ndarray
    account: np.ndarray
    """-1 for an account of which nothing is known."""
    baseline: np.ndarray
    without: np.ndarray
    """The group of sessions that may not vouch for each piece, or -1."""
    groups: np.ndarray
    """The group of each session that profiles are made of, or -1."""


class Profiles:
    def __init__(self, portraits: Portraits, trusted: np.ndarray) -> None:
        self.portraits, self.trusted = portraits, trusted
        count = len(portraits.accounts)
        self.sums = pool(portraits.sums, portraits.account, count, trusted)
        self.weights = total(portraits.weights * trusted, portraits.account, count)

    def compare(self, pieces: Pieces) -> tuple[Fits, np.ndarray]:
        """How each piece fits its account, and the cosine between them."""
        account, without, rows = pieces.account, pieces.without, np.arange(len(pieces.sums))
        count = int(without.max(initial=-1)) + 1
        groups = np.where(pieces.groups < count, pieces.groups, -1)
        apart = pool(self.portraits.sums, groups, count, self.trusted)
        dot = dots(pieces.sums, rows, self.sums, account) - dots(pieces.sums, rows, apart, without)
        square = squares(self.sums)[account] + np.append(squares(apart), 0)[without]
        square = (square - 2 * dots(self.sums, account, apart, without)).clip(0)
        left_out = np.append(total(self.portraits.weights * self.trusted, groups, count), 0)[without]
        known = np.where(account >= 0, self.weights[account] - left_out, 0)
        cosines = cosine(dot, squares(pieces.sums), square)
        steadiness = np.sqrt(square) / known.clip(1e-9)
        return Fits(likeness(cosines) - pieces.baseline, pieces.sizes, known, steadiness), cosines
