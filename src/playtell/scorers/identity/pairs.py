"""How alike two accounts are in the signals that they share, and how far that stands out from their impostors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from playtell.learning.calibration import REVIEW, Calibrator
from playtell.learning.neighbours import nearest
from playtell.learning.vectors import cosine, dots, likeness, pool, positions, squares, total, unit
from playtell.runner import in_batches
from playtell.scorers.identity.embeddings import Embeddings
from playtell.scorers.identity.presence import Presence
from playtell.scorers.identity.trials import FEWEST_ACCOUNTS, IdentitySettings

SEARCH_PRODUCTS = 10**12
FEWEST_SEARCH_DIMENSIONS = 80
_ROUNDING = 1e-5
_RANDOM_PAIRS = 5000
_LINKS_BY_SHARE = {0.5: 1.68, 0.9: 0.53}
"""The mean of a Poisson count that stays below two for each share of the accounts."""


class Gallery:
    """The accounts of one signal. Methods take positions in the list of all compared accounts."""

    def __init__(self, embeddings: Embeddings, accounts: pl.Series, settings: IdentitySettings) -> None:
        self.embeddings, self._settings = embeddings, settings
        count = len(embeddings.accounts)
        self.weights = total(embeddings.weights, embeddings.account, count)
        self.means = pool(embeddings.sums, embeddings.account, count)
        self.means /= self.weights[:, None]
        self._squares = squares(self.means)
        several = self.weights >= 2
        variances = (1 - self._squares) * self.weights / np.where(several, self.weights - 1, np.nan)
        usual = np.median(variances[several]) if several.any() else 0
        self._steadier_by = settings.too_steady * usual - variances
        self._noise = usual / self.weights
        """The part of each mean's squared length that is chance."""
        self._true_squares = np.maximum(self._squares - self._noise, settings.least_reliability * self._squares)
        rows = positions(accounts, embeddings.accounts)
        self.row = np.where(self.weights[rows] >= settings.least_weight, rows, -1)
        present = np.flatnonzero(self.row >= 0)
        left, right = np.random.default_rng(0).choice(present, (2, _RANDOM_PAIRS))
        strangers = self._likeness(left[left != right], right[left != right])
        self._usual, self.deviation = strangers.mean(), strangers.std() + 1e-3
        self.fusion_weight = embeddings.projection.fusion_weight

    def shared(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (self.row[left] >= 0) & (self.row[right] >= 0)

    def standardised(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Likeness in deviations from that of two strangers; 0 where either lacks this signal."""
        deviations = (self._likeness(left, right) - self._usual) / self.deviation
        return np.where(self.shared(left, right), deviations, 0)

    def identical(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether two accounts are more alike than a person is to themself, as those of one program are."""
        a, b = self.row[left], self.row[right]
        distance = self._squares[a] + self._squares[b] - 2 * dots(self.means, a, self.means, b)
        # In a signal with few habits, one person's accounts come this close by chance, but they vary as people do.
        varied = self._steadier_by[a] + self._steadier_by[b] < 0
        limit = np.where(varied, 0, self._settings.inhumanly_close) * (self._noise[a] + self._noise[b])
        return self.shared(left, right) & (distance <= limit + _ROUNDING)

    def too_steady(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self.shared(left, right) & (self._steadier_by[self.row[left]] + self._steadier_by[self.row[right]] > 0)

    def _likeness(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """As it would be with more play: chance lengthens the mean of a few windows, and so lowers its cosines."""
        a, b = self.row[left], self.row[right]
        dot = dots(self.means, a, self.means, b)
        distance = (1 - cosine(dot, self._squares[a], self._squares[b])).clip(0)
        corrected = 1 - self._settings.shrinkage * cosine(dot, self._true_squares[a], self._true_squares[b])
        most = self._settings.most_correction
        return likeness(1 - corrected.clip(distance / most, distance * most))


@dataclass(frozen=True)
class Neighbourhoods:
    """For each account, its nearest others that it never met, nearest first."""

    others: np.ndarray
    """-1 where there are no more."""
    likeness: np.ndarray
    """Fused over the signals; NaN where there are no more."""

    @classmethod
    def of(cls, galleries: Sequence[Gallery], presence: Presence) -> "Neighbourhoods":
        found = nearest(*search_space(galleries))

        def sorted_likeness(accounts: np.ndarray) -> np.ndarray:
            others, fused = found[accounts], np.full(found[accounts].shape, np.nan)
            left, right = accounts[np.nonzero(others >= 0)[0]], others[others >= 0]
            fused[others >= 0] = np.where(presence.met(left, right), np.nan, fused_likeness(galleries, left, right))
            order = np.argsort(-fused, axis=1, kind="stable")
            found[accounts] = np.take_along_axis(np.where(np.isnan(fused), -1, others), order, axis=1)
            return np.take_along_axis(fused, order, axis=1)

        return cls(found, _for_all(sorted_likeness, len(found)))

    def normalised(self, weights: np.ndarray, settings: IdentitySettings) -> np.ndarray:
        """How many deviations each pair lies above both ends' impostors (AS-norm)."""
        count = len(weights)
        mean, deviation = _for_all(partial(self._impostors, settings), count).T
        order, peers = np.argsort(weights, kind="stable"), max(settings.fewest_peers, int(settings.peer_share * count))
        ranked = pl.Series(deviation[order]).fill_nan(None)
        usual = ranked.rolling_median(peers, center=True, min_samples=1).to_numpy()[order.argsort()]
        usual = np.maximum(usual, cast(float, ranked.median() or 0))
        yardstick = settings.own_deviation * deviation + (1 - settings.own_deviation) * usual + 1e-3
        freedom = settings.freedom * count * (count - 3) / 2

        def scores(accounts: np.ndarray) -> np.ndarray:
            ends = accounts[:, None], self.others[accounts]
            both = np.mean([(self.likeness[accounts] - mean[end]) / yardstick[end] for end in ends], axis=0)
            # From Student's t to normal deviations, by Wallace's approximation.
            return np.sign(both) * np.sqrt(freedom * np.log1p(both**2 / freedom))

        return _for_all(scores, count)

    def _impostors(self, settings: IdentitySettings, accounts: np.ndarray) -> np.ndarray:
        """Their mean likeness and its deviation.

        An account's own group ends at the widest gap among its first neighbours; the next ones are its impostors.
        """
        listed, alike = (self.others[accounts] >= 0).sum(axis=1), self.likeness[accounts]
        ranks = np.arange(1, settings.largest_group + 1)
        gaps = -np.diff(alike[:, : settings.largest_group + 1], axis=1) / np.sqrt(ranks)
        group = np.where(ranks <= listed[:, None] // 2, gaps, -1).argmax(axis=1) + 1
        impostors = np.take_along_axis(alike, group[:, None] + np.arange(settings.impostors_of_an_account), axis=1)
        enough, moments = listed >= FEWEST_ACCOUNTS - 1, np.full((len(accounts), 2), np.nan)
        moments[enough] = np.column_stack([moment(impostors[enough], axis=1) for moment in (np.nanmean, np.nanstd)])
        return moments

    def against_rivals(
        self, scores: np.ndarray, galleries: Sequence[Gallery], settings: IdentitySettings
    ) -> tuple[np.ndarray, "Null"]:
        """Each pair's score, less a share of how far both ends' best other candidates stand out. Then their null."""

        def best_two(accounts: np.ndarray) -> np.ndarray:
            own = np.nan_to_num(scores[accounts], nan=-np.inf)
            return np.column_stack([np.sort(own)[:, -2:], self.others[accounts, own.argmax(axis=1)]])

        def lowered(accounts: np.ndarray) -> np.ndarray:
            a, b = accounts[:, None], self.others[accounts]
            rivals = [np.where(favourite[one] == other, second[one], first[one]) for one, other in ((a, b), (b, a))]
            excess = np.nan_to_num(np.mean(rivals, axis=0), neginf=0) - settings.usual_rival
            return scores[accounts] - settings.rival_share * confusion(galleries, a, b, settings) * excess

        count = len(scores)
        second, first, favourite = _for_all(best_two, count).T
        trust = confusion(galleries, np.arange(count), self.others[:, 0], settings).mean()
        return _for_all(lowered, count), Null.checked(second, float(trust), settings)


def _for_all(function: Callable[[np.ndarray], np.ndarray], accounts: int) -> np.ndarray:
    """Some accounts at a time, since each has dozens of neighbours."""
    return in_batches(function, np.arange(accounts), 4000)


@dataclass(frozen=True)
class Null:
    """An account has half a false link above `onset`, and e times fewer for each `scale` beyond."""

    onset: float
    scale: float

    @classmethod
    def checked(cls, runners_up: np.ndarray, trust: float, settings: IdentitySettings) -> "Null":
        """The settings' null, moved toward the one that these accounts' second-best candidates show.

        A pair of aliases leaves those alone. A person with three accounts does not, so plain links are left out, and
        the rest count by `trust`: how likely it is that a crowd of lookalikes is several people.
        """
        reach = max(len(runners_up) / (len(runners_up) + settings.few_accounts), settings.least_reach)
        usual = cls(reach * settings.null_onset, reach * settings.null_scale)
        strangers = runners_up[np.isfinite(runners_up) & (usual.calibrator(runners_up) < REVIEW)]
        if not len(strangers):
            return usual
        median, high = np.quantile(strangers, list(_LINKS_BY_SHARE))
        many, few = _LINKS_BY_SHARE.values()
        scale = (high - median) / math.log(many / few)
        share = trust * len(strangers) / (len(strangers) + settings.null_prior)
        onset = high + scale * math.log(few / 0.5)
        return cls(usual.onset + share * (onset - usual.onset), usual.scale + share * (scale - usual.scale))

    @property
    def calibrator(self) -> Calibrator:
        return Calibrator.exponential(self.onset - self.scale * math.log(2), self.scale)


def confusion(
    galleries: Sequence[Gallery], left: np.ndarray, right: np.ndarray, settings: IdentitySettings
) -> np.ndarray:
    """Each pair's equal error rate, over that of the weakest signal that may flag, and at most 1."""
    from scipy.special import ndtr

    return (ndtr(-joint_weight(galleries, left, right) / 2) / ndtr(-settings.separation_to_flag / 2)).clip(max=1)


def fused_likeness(galleries: Sequence[Gallery], left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """In deviations from that of two strangers, over the signals that each pair shares."""
    evidence = sum(gallery.fusion_weight * gallery.standardised(left, right) for gallery in galleries)
    return evidence / joint_weight(galleries, left, right)


def joint_weight(galleries: Sequence[Gallery], left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """How well people are told apart by all the signals that each pair shares."""
    return np.sqrt(sum(gallery.fusion_weight**2 * gallery.shared(left, right) for gallery in galleries))


def comparable(embeddings: Embeddings, settings: IdentitySettings) -> pl.Series:
    """The accounts with enough play in this signal, if there are enough of them."""
    accounts = embeddings.accounts
    accounts = accounts.filter(total(embeddings.weights, embeddings.account, len(accounts)) >= settings.least_weight)
    return accounts if len(accounts) >= FEWEST_ACCOUNTS else accounts.clear()


def search_space(galleries: Sequence[Gallery]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arguments of `nearest`, whose products are then about the `fused_likeness`."""
    count = len(galleries[0].row)
    dimensions = max(SEARCH_PRODUCTS // count**2 // len(galleries), FEWEST_SEARCH_DIMENSIONS)
    parts, has = [], np.zeros(count, np.int64)
    for bit, gallery in enumerate(galleries):
        present = gallery.row >= 0
        scale = present * np.sqrt(gallery.fusion_weight / gallery.deviation)
        parts.append(unit(gallery.means[gallery.row, :dimensions]) * scale.astype(np.float32)[:, None])
        has |= present.astype(np.int64) << bit
    bits = np.arange(2 ** len(galleries))[:, None] >> np.arange(len(galleries)) & 1
    noise = np.sqrt(bits @ np.array([gallery.fusion_weight**2 for gallery in galleries]))
    return np.hstack(parts), has, 1 / noise.clip(1e-9)
