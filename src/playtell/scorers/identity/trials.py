"""The identity model's records, and its unit of scoring: a *trial* holds some play against one account."""

from dataclasses import dataclass, replace

import numpy as np

from playtell.learning import linear
from playtell.learning.calibration import Calibrator
from playtell.learning.fusion import STOUFFER, Fusion
from playtell.learning.sampling import evenly
from playtell.learning.vectors import lengths, likeness, unit
from playtell.runner import in_batches
from playtell.signals import Learned

FEWEST_ACCOUNTS = 4
FEWEST_TRIALS = 20
_RIDGE = 1e-4
_SMALLER_THAN_SEEN = np.log(4)


@dataclass(frozen=True)
class IdentitySettings:
    separation_to_flag: float = 2.0
    """Signals that together tell owners from strangers less well (wrong about one time in six) stop at `review`."""
    values_for_all_windows: int = 24_000_000
    dimensions_at_any_size: int = 80
    """Embeddings get as many dimensions as fit in so many values, which bounds memory, but no fewer than these."""
    lengthening: float = 0.5
    """A window's length is its weight to minus this power, since chance adds to a mean as the root of its weight."""

    # Sessions
    fusion: Fusion = STOUFFER
    """Of a match's rounds, and of the signals' habits alone, which must confirm a flag."""
    most_impostors: int = 800
    nearest_share: float = 0.25
    nearest_range: tuple[int, int] = (6, 30)
    """Play is held against this share of the impostors, within this range: those that it could be mistaken for."""
    stranger_odds: float = 3.0
    """Log-odds above which play is kept out of what its account is taken to be like."""
    owner_odds: float = -2.0
    """Log-odds below which play is the owner's, whatever stands around it."""
    earlier_odds: float = -4.0
    """Their sum over the sessions before a lasting change, below which those show an owner."""
    most_trimmed: float = 0.15
    """Of the play. More strangers than that mean that the signal is weak, not that the accounts changed hands."""
    most_evidence: float = 20.0
    """What a full window can give, in log-odds or in surprise. So a greeting or two can neither accuse nor clear."""
    evidence_by_separation: float = 2.0
    """Nor more surprise than this times the signal's squared separation, which is four times a usual stranger's
    log-odds. Where people are hard to tell apart, a few odd lines are a greeting or a game, and it takes more."""
    least_odds: float = 1.0
    """Log-odds for `review`. The oddest of a hundred sessions is no suspect unless it looks like a stranger's."""
    size_to_clear: float = 0.9
    """A session of fewer windows is `clear` only if it is plainly the owner's."""
    least_known: float = 2.5
    """Windows of an account's other play, below which one odd window would decide what it is like."""
    fewest_other_sittings: int = 2
    """Without a history: of two sittings that differ, either could be the owner's."""
    part_handicap: float = 0.7
    """In surprise, for having tried both ends of a session at the moment where they differ most."""
    least_tail_scale: float = 0.5
    """In log-odds. Owners' odds are bunched where a signal is weak, and a slight excess must not flag."""

    # Pairs
    null_onset: float = 4.1
    null_scale: float = 1.4
    """An account has half a false link above this normalised score, and e times fewer for each scale beyond. That
    is nearly the same on every signal, however many accounts there are."""
    null_prior: float = 20.0
    """The accounts at which the null that the scanned logs show counts as much as that one."""
    few_accounts: int = 0
    least_reach: float = 0.7
    """Released models lower the null among few accounts by these."""
    freedom: float = 1.5
    """Degrees of freedom for each pair beyond the accounts' number. Among few, a deviation is itself a guess."""
    fewest_to_clear: int = 10
    """Accounts, among fewer of which a true pair would seldom stand out."""
    rival_share: float = 0.4
    usual_rival: float = 3.0
    """Where a signal confuses people, strangers come in crowds. So a pair loses this share of how far each end's best
    other candidate lies above the usual."""
    true_share_to_extend: float = 0.85
    """Where aliases are common, `review` goes on for as long as this share of it is expected to be true. Near the
    null's onset there are fewer false links than it says, so about nine in ten are."""
    fewest_sittings: int = 2
    """Of one account of a pair at least, for a flag."""
    least_weight: float = 0.5
    solid_weight: float = 0.9
    """Windows of an account in a signal: for it to be compared there, and for its links to be flagged."""
    largest_group: int = 10
    impostors_of_an_account: int = 20
    """Its nearest accounts may be its own. So many after those are its impostors."""
    own_deviation: float = 0.25
    """The share of an account's own impostors in its deviation, which is noisy. The rest is its peers' median."""
    fewest_peers: int = 41
    peer_share: float = 0.02
    """Peers have about as much play. The more that is, the further apart an account's nearest impostors lie."""
    inhumanly_close: float = 0.2
    """Of the squared distance that chance alone puts between two samples of one person's play."""
    too_steady: float = 0.5
    """Of the usual variation between an account's windows. Few people are steadier, and most programs."""
    least_reliability: float = 0.85
    """Correcting a cosine for more chance than this would raise strangers with little play too."""
    shrinkage: float = 0.95
    """Of a corrected cosine. However much they play, one person's accounts differ a little from day to day."""
    most_correction: float = 5.0
    """Both together change a cosine's distance from 1 by at most this factor, so the closest pairs keep their order."""


def window_factors(windows: np.ndarray, weights: np.ndarray, settings: IdentitySettings) -> np.ndarray:
    """A full window gets unit length. A small one is mostly chance, and at that length would hardly count."""
    return weights**-settings.lengthening / lengths(windows)


@dataclass(frozen=True)
class Trials:
    margin: np.ndarray
    """The play's likeness to the account, less the `baseline`."""
    baseline: np.ndarray
    """Its mean likeness to the nearest `Impostors`."""
    size: np.ndarray
    known: np.ndarray
    """The weight of the play that the account is known by."""
    steadiness: np.ndarray
    """The length of the mean of that play's unit vectors: the steadier an owner, the closer a fit is expected."""

    def __getitem__(self, rows: np.ndarray) -> "Trials":
        return Trials(*(column[rows] for column in vars(self).values()))

    def __add__(self, other: "Trials") -> "Trials":
        return Trials(*map(np.append, vars(self).values(), vars(other).values()))

    def lone(self) -> "Trials":
        """As they would be with no impostors."""
        return replace(self, margin=self.margin + self.baseline, baseline=np.zeros_like(self.baseline))

    def log_sizes(self) -> np.ndarray:
        return np.log(np.stack([self.size, self.known]).clip(1e-9))


class Impostors:
    """A bounded number of accounts, to tell a close fit from play that fits everybody."""

    def __init__(self, sums: np.ndarray, usable: np.ndarray, settings: IdentitySettings) -> None:
        members = evenly(np.flatnonzero(usable), settings.most_impostors)
        self.size = len(members)
        self.enough = self.size >= FEWEST_ACCOUNTS
        self._nearest = min(int(np.clip(settings.nearest_share * self.size, *settings.nearest_range)), self.size - 1)
        self._vectors = unit(sums[members])
        self._column = np.full(len(sums) + 1, -1)
        self._column[members] = np.arange(self.size)

    def baseline(self, probes: np.ndarray, own: np.ndarray, wanted: np.ndarray | bool = True) -> np.ndarray:
        """Each `wanted` probe's mean likeness to the nearest accounts but its `own`, or 0 if there are too few."""

        def of_batch(rows: np.ndarray) -> np.ndarray:
            products, column = probes[rows] @ self._vectors.T, self._column[own[rows]]
            products[column >= 0, column[column >= 0]] = -np.inf
            products.partition(-self._nearest, axis=1)
            return likeness(products[:, -self._nearest :] / length[rows, None]).mean(axis=1)

        length, baseline = lengths(probes), np.zeros(len(probes))
        if len(rows := np.flatnonzero(np.full(len(probes), self.enough) & wanted)):
            baseline[rows] = in_batches(of_batch, rows, 512)
        return baseline


@dataclass(frozen=True)
class Odds:
    """A logistic regression on the margin and the steadiness, each by how much play stands on either side."""

    smallest: np.ndarray
    largest: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def learn(cls, owners: Trials, strangers: Trials) -> "Odds":
        both = owners + strangers
        smallest, largest = np.quantile(both.log_sizes(), [0.01, 0.99], axis=1)
        terms = cls(smallest, largest, np.zeros(0))._terms(both)
        counts = np.array([len(owners.margin), len(strangers.margin)])
        ridge = _RIDGE * np.diag(np.mean(terms**2, axis=0) + 1e-3)
        return cls(
            smallest, largest, linear.logistic(terms, np.repeat([0, 1], counts), np.repeat(0.5 / counts, counts), ridge)
        )

    def of(self, trials: Trials, settings: IdentitySettings) -> np.ndarray:
        """Log-odds of a stranger against the owner."""
        most = settings.most_evidence * trials.size
        return (self._terms(trials) @ self.coefficients).clip(-most, most)

    def _terms(self, trials: Trials) -> np.ndarray:
        sizes = trials.log_sizes().T.clip(self.smallest - _SMALLER_THAN_SEEN, self.largest) - self.largest
        factors = np.vstack([np.ones(len(sizes)), sizes.T])
        return np.vstack([factors, factors * trials.margin, factors * trials.steadiness]).T


@dataclass(frozen=True)
class TrialResults:
    """What the calibration trials showed."""

    odds: Odds
    owner_odds: np.ndarray
    """Of play against its own account, under projections that never saw it."""
    owner_sizes: np.ndarray
    separation: float
    """Between owners' and strangers' margins, in standard deviations."""
    one_sitting: bool
    """Most accounts had a single sitting, so nothing is known of how people change from day to day."""

    def calibrator(self, sizes: np.ndarray, settings: IdentitySettings) -> Calibrator:
        """For sessions of these sizes."""
        mine = np.round(np.log2(self.owner_sizes)).astype(int)
        classes, mine, counts = np.unique(mine, return_inverse=True, return_counts=True)
        # A size class that was hardly tried hands its sessions to the nearest one that was.
        tried = np.flatnonzero(counts >= min(FEWEST_TRIALS, counts.max()))
        nearest = tried[np.abs(np.log2(sizes)[:, None] - classes[tried]).argmin(axis=1)]
        weights = (np.bincount(nearest, minlength=len(classes)) / counts)[mine]
        return Calibrator.by_quantiles(self.owner_odds, weights, settings.least_tail_scale)


@dataclass(frozen=True)
class Projection:
    centre: np.ndarray
    """The same in all projections of a signal."""
    matrix: np.ndarray
    """From a centred window to the space in which people are compared, best columns first."""
    levelling: np.ndarray
    """A factor for each column, for judging sessions. Discriminants learned from few accounts are bent toward each
    account's sessions, an intruder's too, and this takes their stretch back. All ones after a clean history."""
    habits: list[str]
    """The ID of each habit's first block."""
    sketch: np.ndarray
    """From a centred window to a few numbers for each habit, for explanations."""
    trials: TrialResults | None
    """None where too few accounts had play to spare."""
    lone_trials: TrialResults | None
    """The same without impostors, for logs of too few accounts to have any."""

    @property
    def fusion_weight(self) -> float:
        return max(self.trials.separation if self.trials else 0, 0.1)


@dataclass(frozen=True)
class SignalIdentity:
    learned: Learned
    inputs: list[str]
    """The IDs of the blocks that a window is made of."""
    rows_a_window: float
    projections: list[Projection]
    """One of all blocks, then one of the habits alone if some blocks mark the device. None without a usable window."""


@dataclass(frozen=True)
class IdentityRecord:
    signals: dict[str, SignalIdentity]
    settings: IdentitySettings
