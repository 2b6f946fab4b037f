"""From how well some play fits an account to the odds that it is a stranger's, and how rare that is for owners."""

from dataclasses import dataclass

import numpy as np

from playtell.detectors.identity.vectors import evenly, likeness, unit
from playtell.runner.threads import in_threads

FEWEST_ACCOUNTS = 4
MOST_IN_COHORT = 800
FEWEST_EXAMPLES = 20
SEPARATION_TO_FLAG = 2.0
"""Views that together tell owners from strangers less well than this (wrong about one time in six) stop at `review`."""
STRANGER_ODDS = 3.0
"""Log-odds above which play is kept out of what its account is taken to be like."""
_NEAREST_SHARE, _NEAREST_RANGE = 0.25, (6, 30)
_ROWS_A_BLOCK = 1024
_RIDGE = 1e-4
_NEWTON_STEPS = 25
_SHARES_ABOVE = np.array([0.99, 0.95, 0.8, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02])
_TAIL_KNOTS = 3
_FEWEST_BEYOND_A_KNOT = 4
_NARROWEST_DECADE = 0.5
_SMALLER_THAN_SEEN = np.log(4)


@dataclass(frozen=True)
class Fits:
    """Pieces of play, each held against one account."""

    margin: np.ndarray
    """Its likeness to the account, less its `baseline`."""
    size: np.ndarray
    known: np.ndarray
    """The weight of the play that the account is known by."""
    steadiness: np.ndarray
    """The length of the mean of that play's unit vectors: the steadier an owner, the closer a fit is expected."""

    def __getitem__(self, rows: np.ndarray) -> "Fits":
        return Fits(self.margin[rows], self.size[rows], self.known[rows], self.steadiness[rows])

    @classmethod
    def concat(cls, parts: "list[Fits]") -> "Fits":
        return cls(*map(np.concatenate, zip(*((p.margin, p.size, p.known, p.steadiness) for p in parts), strict=True)))

    def log_sizes(self) -> np.ndarray:
        return np.log(np.stack([self.size, self.known], axis=1).clip(1e-9))


class Cohort:
    """A bounded number of accounts, to tell a close fit from play that fits everybody."""

    def __init__(self, sums: np.ndarray, usable: np.ndarray) -> None:
        members = evenly(np.flatnonzero(usable), MOST_IN_COHORT)
        self.size = len(members)
        self._vectors = unit(sums[members])
        self._column = np.full(len(sums) + 1, -1)
        self._column[members] = np.arange(self.size)

    def baseline(self, pieces: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Each piece's mean likeness to the nearest accounts other than its `own`."""
        nearest = min(int(np.clip(_NEAREST_SHARE * self.size, *_NEAREST_RANGE)), self.size - 1)

        def of_block(first: int) -> np.ndarray:
            cosines = self.cosines(pieces[first : first + _ROWS_A_BLOCK], own[first : first + _ROWS_A_BLOCK])
            cosines.partition(-nearest, axis=1)
            return likeness(cosines[:, -nearest:]).mean(axis=1)

        return np.concatenate([np.zeros(0), *in_threads(of_block, range(0, len(pieces), _ROWS_A_BLOCK))])

    def cosines(self, pieces: np.ndarray, own: np.ndarray) -> np.ndarray:
        """A row a piece and a column a member, with -inf for its `own` account."""
        cosines, column = unit(pieces) @ self._vectors.T, self._column[own]
        cosines[column >= 0, column[column >= 0]] = -np.inf
        return cosines


@dataclass(frozen=True)
class Odds:
    """A logistic regression on the margin and the steadiness, each by how much play stands on either side."""

    smallest: np.ndarray
    largest: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def learn(cls, owners: Fits, strangers: Fits) -> "Odds":
        fits = Fits.concat([owners, strangers])
        smallest, largest = np.quantile(fits.log_sizes(), [0.01, 0.99], axis=0)
        terms = cls(smallest, largest, np.zeros(0))._terms(fits)
        counts = np.array([len(owners.margin), len(strangers.margin)])
        truth, weights = np.repeat([0, 1], counts), np.repeat(0.5 / counts, counts)
        ridge = _RIDGE * np.diag(np.mean(terms**2, axis=0) + 1e-3)
        coefficients = np.zeros(terms.shape[1])
        for _ in range(_NEWTON_STEPS):
            chance = 0.5 + 0.5 * np.tanh(terms @ coefficients / 2)
            curvature = (terms.T * (weights * chance * (1 - chance))) @ terms + ridge
            step = np.linalg.solve(curvature, terms.T @ (weights * (truth - chance)) - ridge @ coefficients)
            coefficients += step
            if np.abs(step).max() < 1e-4:
                break
        return cls(smallest, largest, coefficients)

    def of(self, fits: Fits) -> np.ndarray:
        """Log-odds of a stranger against the owner."""
        return self._terms(fits) @ self.coefficients

    def _terms(self, fits: Fits) -> np.ndarray:
        sizes = fits.log_sizes().clip(self.smallest - _SMALLER_THAN_SEEN, self.largest) - self.largest
        factors = np.column_stack([np.ones(len(sizes)), sizes])
        return np.hstack([factors, factors * fits.margin[:, None], factors * fits.steadiness[:, None]])


@dataclass(frozen=True)
class Calibration:
    odds: Odds
    owner_odds: np.ndarray
    """Of pieces of play against their own accounts, under projections that never saw them."""
    owner_sizes: np.ndarray
    separation: float
    """Between owners' and strangers' margins, in standard deviations."""
    one_sitting: bool
    """Most accounts had a single sitting, so nothing is known of how people change from day to day."""

    def tail(self, sizes: np.ndarray) -> "Tail":
        """For sessions of these sizes."""
        mine = np.round(np.log2(self.owner_sizes)).astype(int)
        classes, mine, counts = np.unique(mine, return_inverse=True, return_counts=True)
        # A size class that was hardly rehearsed hands its sessions to the nearest one that was.
        rehearsed = np.flatnonzero(counts >= min(FEWEST_EXAMPLES, counts.max()))
        nearest = rehearsed[np.abs(np.log2(sizes)[:, None] - classes[rehearsed]).argmin(axis=1)]
        return Tail.of(self.owner_odds, (np.bincount(nearest, minlength=len(classes)) / counts)[mine])


@dataclass(frozen=True)
class Tail:
    """Owners' odds at fixed quantiles. Beyond the last, where intruders may hide, their share falls exponentially."""

    knots: np.ndarray

    @classmethod
    def of(cls, odds: np.ndarray, weights: np.ndarray | None = None) -> "Tail":
        """Of at least `FEWEST_EXAMPLES`."""
        count = len(odds) if weights is None else max(weights.sum() ** 2 / (weights**2).sum(), FEWEST_EXAMPLES)
        shares = _SHARES_ABOVE[count * _SHARES_ABOVE >= _FEWEST_BEYOND_A_KNOT]
        knots = np.quantile(odds, 1 - shares, weights=weights, method="inverted_cdf")
        return cls(knots + 1e-6 * np.arange(len(knots)))

    def surprise(self, odds: np.ndarray) -> np.ndarray:
        levels = -np.log10(_SHARES_ABOVE[: len(self.knots)])
        decade = (self.knots[-1] - self.knots[-_TAIL_KNOTS]) / (levels[-1] - levels[-_TAIL_KNOTS])
        below, beyond = np.maximum(self.knots[0] - odds, 0), np.maximum(odds - self.knots[-1], 0)
        return np.interp(odds, self.knots, levels) / (1 + below) + beyond / max(decade, _NARROWEST_DECADE)
