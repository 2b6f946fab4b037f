"""How alike two accounts are in the views that they share, and how far that stands out from their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from playtell.detectors.identity.calibration import FEWEST_ACCOUNTS
from playtell.detectors.identity.model import say_of
from playtell.detectors.identity.neighbours import nearest
from playtell.detectors.identity.portraits import Portraits
from playtell.detectors.identity.presence import Presence
from playtell.detectors.identity.vectors import cosine, dots, likeness, pool, squares, total, unit

LEAST_WEIGHT = 0.5
"""Of an account's windows in a view, for it to be compared there."""
LARGEST_GROUP = 10
COHORT = 20
OWN_DEVIATION = 0.25
"""The share of an account's own cohort in its yardstick. The rest is its peers' median, or everybody's if larger."""
FEWEST_PEERS, PEER_SHARE = 41, 0.02
"""Peers have about as much play. The more that is, the further apart an account's nearest strangers lie."""
INHUMANLY_CLOSE = 0.2
"""Of the squared distance that chance alone puts between two samples of one person's play."""
TOO_STEADY = 0.5
"""Of the usual variation between an account's windows. Few people are steadier, and most programs."""
LEAST_RELIABILITY = 0.85
"""Correcting for more chance than this would raise strangers with little play too."""
HEADROOM = 0.95
"""A corrected cosine can pass 1."""
SHARPNESS = 9
"""This power of a cosine passes the headroom only above 0.99, where it keeps the very closest pairs apart."""
SEARCH_PRODUCTS = 10**12
FEWEST_SEARCH_DIMENSIONS = 32
_ROUNDING = 1e-5
_RANDOM_PAIRS = 5000


class Gallery:
    """The accounts of one view. Methods take positions in the list of all compared accounts."""

    def __init__(self, portraits: Portraits, accounts: pl.Series) -> None:
        self.portraits = portraits
        count = len(portraits.accounts)
        self.weights = total(portraits.weights, portraits.account, count)
        self.means = pool(portraits.sums, portraits.account, count)
        self.means /= self.weights[:, None]
        self._squares = squares(self.means)
        several = self.weights >= 2
        variances = (1 - self._squares) * self.weights / np.where(several, self.weights - 1, np.nan)
        usual = np.median(variances[several]) if several.any() else 0
        self._steadier_by = TOO_STEADY * usual - variances
        self._noise = usual / self.weights
        """The part of each mean's squared length that is chance."""
        self._true_squares = np.maximum(self._squares - self._noise, LEAST_RELIABILITY * self._squares)
        rows = positions(accounts, portraits.accounts)
        self.row = np.where(self.weights[rows] >= LEAST_WEIGHT, rows, -1)
        present = np.flatnonzero(self.row >= 0)
        left, right = np.random.default_rng(0).choice(present, (2, _RANDOM_PAIRS))
        strangers = self._likeness(left[left != right], right[left != right])
        self._usual, self.deviation = strangers.mean(), strangers.std() + 1e-3
        self.say = say_of(portraits.view)

    def shared(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (self.row[left] >= 0) & (self.row[right] >= 0)

    def cosines(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        a, b = self.row[left], self.row[right]
        return cosine(dots(self.means, a, self.means, b), self._squares[a], self._squares[b])

    def standardised(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Likeness in deviations from that of two strangers; 0 where either lacks this view."""
        deviations = (self._likeness(left, right) - self._usual) / self.deviation
        return np.where(self.shared(left, right), deviations, 0)

    def identical(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether two accounts are more alike than a person is to themself, as those of one program are."""
        a, b = self.row[left], self.row[right]
        distance = self._squares[a] + self._squares[b] - 2 * dots(self.means, a, self.means, b)
        # In a view with few habits, one person's accounts come this close by chance, but they vary as people do.
        varied = self._steadier_by[a] + self._steadier_by[b] < 0
        limit = np.where(varied, 0, INHUMANLY_CLOSE) * (self._noise[a] + self._noise[b])
        return self.shared(left, right) & (distance <= limit + _ROUNDING)

    def too_steady(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self.shared(left, right) & (self._steadier_by[self.row[left]] + self._steadier_by[self.row[right]] > 0)

    def _likeness(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """As it would be with more play: chance lengthens the mean of a few windows, and so lowers its cosines."""
        a, b = self.row[left], self.row[right]
        dot = dots(self.means, a, self.means, b)
        corrected = HEADROOM * cosine(dot, self._true_squares[a], self._true_squares[b])
        plain = cosine(dot, self._squares[a], self._squares[b])
        return likeness(np.where(plain > 0, np.maximum(corrected, plain**SHARPNESS), corrected))


@dataclass(frozen=True)
class Neighbourhoods:
    """For each account, its nearest others that it never met, nearest first."""

    others: np.ndarray
    """-1 where there are no more."""
    likeness: np.ndarray
    """Fused over the views; NaN where there are no more."""

    @classmethod
    def of(cls, galleries: Sequence[Gallery], presence: Presence) -> "Neighbourhoods":
        others = _search(galleries)
        left, right = np.nonzero(others >= 0)[0], others[others >= 0]
        evidence = sum(gallery.say * gallery.standardised(left, right) for gallery in galleries)
        fused = np.full(others.shape, np.nan)
        fused[others >= 0] = np.where(presence.met(left, right), np.nan, evidence / joint_say(galleries, left, right))
        order = np.argsort(-fused, axis=1, kind="stable")
        fused = np.take_along_axis(fused, order, axis=1)
        return cls(np.where(np.isnan(fused), -1, np.take_along_axis(others, order, axis=1)), fused)

    def standing(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many deviations each pair lies above both ends' cohorts, and each cohort's first column.

        An account's own group ends at the widest gap among its first neighbours; the next ones are its cohort.
        """
        listed = (self.others >= 0).sum(axis=1)
        ranks = np.arange(1, LARGEST_GROUP + 1)
        gaps = -np.diff(self.likeness[:, : LARGEST_GROUP + 1], axis=1) / np.sqrt(ranks)
        group = np.where(ranks <= listed[:, None] // 2, gaps, -1).argmax(axis=1) + 1
        cohort = np.ma.masked_invalid(np.take_along_axis(self.likeness, group[:, None] + np.arange(COHORT), axis=1))
        cohort[listed < FEWEST_ACCOUNTS - 1] = np.ma.masked
        mean, deviation = cohort.mean(axis=1).filled(np.nan), cohort.std(axis=1).filled(np.nan)
        order, peers = np.argsort(weights, kind="stable"), max(FEWEST_PEERS, int(PEER_SHARE * len(weights)))
        ranked = pl.Series(deviation[order]).fill_nan(None)
        usual = ranked.rolling_median(peers, center=True, min_samples=1).to_numpy()[order.argsort()]
        usual = np.maximum(usual, cast(float, ranked.median() or 0))
        yardstick = OWN_DEVIATION * deviation + (1 - OWN_DEVIATION) * usual + 1e-3
        own = (self.likeness - mean[:, None]) / yardstick[:, None]
        return (own + (self.likeness - mean[self.others]) / yardstick[self.others]) / 2, group


def joint_say(galleries: Sequence[Gallery], left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """How well people are told apart by all the views that each pair shares."""
    return np.sqrt(sum(gallery.say**2 * gallery.shared(left, right) for gallery in galleries))


def comparable(portraits: Portraits) -> pl.Series:
    """The accounts with enough play in this view, if there are enough of them."""
    accounts = portraits.accounts
    accounts = accounts.filter(total(portraits.weights, portraits.account, len(accounts)) >= LEAST_WEIGHT)
    return accounts if len(accounts) >= FEWEST_ACCOUNTS else accounts.clear()


def positions(wanted: pl.Series, among: pl.Series) -> np.ndarray:
    """Of each wanted value in a series of distinct ones, or -1."""
    numbered = among.to_frame("key").with_row_index("position")
    found = wanted.to_frame("key").join(numbered, on="key", how="left", maintain_order="left")
    return found["position"].cast(pl.Int64).fill_null(-1).to_numpy()


def _search(galleries: Sequence[Gallery]) -> np.ndarray:
    count = len(galleries[0].row)
    dimensions = max(SEARCH_PRODUCTS // count**2 // len(galleries), FEWEST_SEARCH_DIMENSIONS)
    parts, has = [], np.zeros(count, np.int64)
    for bit, gallery in enumerate(galleries):
        present = gallery.row >= 0
        scale = present * np.sqrt(gallery.say / gallery.deviation)
        parts.append(unit(gallery.means[gallery.row, :dimensions]) * scale.astype(np.float32)[:, None])
        has |= present.astype(np.int64) << bit
    bits = np.arange(2 ** len(galleries))[:, None] >> np.arange(len(galleries)) & 1
    noise = np.sqrt(bits @ np.array([gallery.say**2 for gallery in galleries]))
    return nearest(np.hstack(parts), has, 1 / noise.clip(1e-9))
