"""Free examples of takeovers: held-out play is an owner's against its own account and a stranger's against another."""

from dataclasses import dataclass

import numpy as np

from playtell.detectors.identity.calibration import (
    FEWEST_ACCOUNTS,
    FEWEST_EXAMPLES,
    STRANGER_ODDS,
    Calibration,
    Cohort,
    Fits,
    Odds,
)
from playtell.detectors.identity.layout import FOLDS, Layout, after_handovers
from playtell.detectors.identity.space import discriminants, scatter_of
from playtell.detectors.identity.vectors import averages, dots, likeness, pool, runs_of, squares, total, unit
from playtell.runner.threads import in_threads
from playtell.signals.segments import ranges

MOST_PIECES = 4000
"""In each fold."""
MOST_DOUBTED = 0.15
"""Of the play. More strangers than that mean that the signal is weak, not that the accounts changed hands."""
SITTING_EMPHASIS = 2
"""The extra weight of differences between an owner's sittings, which do not average out as windows do."""
_WINDOWS_OF_CHANCE = 4


@dataclass(frozen=True)
class _Examples:
    owners: Fits
    thinly_known: Fits
    """The same pieces against a third of what is known of their accounts."""
    strangers: Fits
    session: np.ndarray
    """Of each owner's piece, or -1 if it spans several."""
    whole: np.ndarray
    """Whether the piece is all of its session."""


def rehearse(points: np.ndarray, layout: Layout, dimensions: int) -> tuple[np.ndarray, Calibration | None]:
    """Learn the discriminants and their calibration, apart from sessions that look like a stranger's."""
    if not layout.clean and (handed_over := after_handovers(points, layout)).any():
        points, layout = points[~handed_over], layout.where(~handed_over)
    folds = [layout.fold == fold for fold in range(FOLDS)]
    scatters = [scatter_of(points[held], layout.weight[held]) for held in folds]
    scatter = np.sum(scatters, axis=0)
    found = in_threads(lambda n: _examples(points, layout, n, scatter - scatters[n], dimensions), range(FOLDS))
    examples = [each for each in found if each is not None]
    calibration, doubted = None, np.zeros(len(points), bool)
    if sum(len(each.session) for each in examples) >= FEWEST_EXAMPLES:
        calibration, doubted = _calibrate(examples, layout)
    doubted &= not layout.clean
    scatter -= scatter_of(points[doubted], layout.weight[doubted])
    return _directions(points, layout, layout.weight * ~doubted, scatter)[:, :dimensions], calibration


def _directions(points: np.ndarray, layout: Layout, weights: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    if layout.clean:  # elsewhere this would teach that intruders do not matter
        firsts = np.unique(layout.turn, return_index=True)[1]
        amounts = total(weights, layout.turn, len(firsts))
        sittings = averages(points, layout.turn, len(firsts), weights)
        accounts = averages(points, layout.account, layout.accounts, weights)[layout.account[firsts]]
        scatter = scatter + SITTING_EMPHASIS * scatter_of(sittings - accounts, (amounts - _WINDOWS_OF_CHANCE).clip(0))
    return discriminants(points, layout.account, weights, scatter)


def _calibrate(examples: list[_Examples], layout: Layout) -> tuple[Calibration, np.ndarray]:
    owners, thin = Fits.concat([e.owners for e in examples]), Fits.concat([e.thinly_known for e in examples])
    strangers = Fits.concat([e.strangers for e in examples])
    session, whole = np.concatenate([e.session for e in examples]), np.concatenate([e.whole for e in examples])
    odds = Odds.learn(Fits.concat([owners, thin[thin.known > 0]]), strangers)
    doubted = session[whole & ((odds.of(owners) > STRANGER_ODDS) | (owners.margin < np.median(strangers.margin)))]
    if np.isin(layout.session, doubted).mean() > MOST_DOUBTED:
        doubted = doubted[:0]
    kept = ~np.isin(session, doubted)
    owners = owners[kept]
    odds = Odds.learn(Fits.concat([owners, thin[kept & (thin.known > 0)]]), strangers)
    spread = np.sqrt((owners.margin.var() + strangers.margin.var()) / 2 + 1e-9)
    separation = float((owners.margin.mean() - strangers.margin.mean()) / spread)
    arrays = odds.of(owners).astype(np.float32), owners.size.astype(np.float32)
    return Calibration(odds, *arrays, separation, layout.one_sitting), np.isin(layout.session, doubted)


def _examples(points: np.ndarray, layout: Layout, fold: int, scatter: np.ndarray, dimensions: int) -> _Examples | None:
    weights = layout.weight * (layout.fold != fold)
    known = total(weights, layout.account, layout.accounts)
    held = np.flatnonzero((layout.fold == fold) & (known[layout.account] > 0))
    if np.count_nonzero(known) < FEWEST_ACCOUNTS or not len(held):
        return None
    vectors = unit(points @ _directions(points, layout, weights, scatter)[:, :dimensions])
    rng = np.random.default_rng(fold)
    first, end = _pieces(layout.session[held], layout.account[held], rng)
    sums = np.vstack([np.zeros_like(vectors[:1]), vectors[held] * layout.weight[held, None].astype(np.float32)])
    sums, sizes = sums.cumsum(axis=0), np.append(0, layout.weight[held].cumsum())
    pieces, size, own = unit(sums[end] - sums[first]), sizes[end] - sizes[first], layout.account[held[first]]
    profiles = pool(vectors, layout.account, layout.accounts, weights)
    baseline = Cohort(profiles, known > 0).baseline(pieces, own)

    def against(known_by: np.ndarray, accounts: np.ndarray) -> Fits:
        profiles = pool(vectors, layout.account, layout.accounts, known_by)
        length, known = np.sqrt(squares(profiles))[accounts], total(known_by, layout.account, layout.accounts)[accounts]
        margin = likeness(dots(pieces, np.arange(len(pieces)), profiles, accounts) / length.clip(1e-9)) - baseline
        return Fits(margin, size, known, length / known.clip(1e-9))

    def victims() -> np.ndarray:
        present = np.flatnonzero(known)
        return present[(np.searchsorted(present, own) + rng.integers(1, len(present), len(own))) % len(present)]

    third = layout.weight * (layout.fold == (fold + 2) % FOLDS)
    thin = against(third, victims())
    strangers = Fits.concat([against(weights, victims()), thin[thin.known > 0]])
    session = layout.session[held[first]]
    single = session == layout.session[held[end - 1]]
    whole = single & (end - first == np.bincount(layout.session)[session])
    return _Examples(against(weights, own), against(third, own), strangers, np.where(single, session, -1), whole)


def _pieces(session: np.ndarray, account: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Ranges of windows: whole sessions, whole accounts, and a sample of runs of 1, 2, 4... within sessions."""
    sessions = runs_of(session)
    place = ranges(0, np.diff(sessions))
    lengths = 2 ** np.arange(int(place.max()).bit_length())
    cuts = [sessions, runs_of(account), *(np.append(np.flatnonzero(place % n == 0), len(place)) for n in lengths)]
    spans = [np.column_stack([cut[:-1], cut[1:]]) for cut in cuts]
    spans[1:] = [rng.permutation(each)[: MOST_PIECES // len(spans)] for each in spans[1:]]
    first, end = np.unique(np.vstack(spans), axis=0).T
    return first, end
