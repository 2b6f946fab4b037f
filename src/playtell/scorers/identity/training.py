"""Learning a signal's projections from a sample of its windows, with trials that cost no labels.

Held-out play is an owner's against its own account, and a stranger's against another.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from playtell.learning.projection import (
    SKETCH_WIDTH,
    Accounts,
    dimensions_for,
    principal_directions,
    scatter_of,
    sketch_directions,
    standardise,
)
from playtell.learning.sampling import trimmed
from playtell.learning.vectors import (
    averages,
    best_splits,
    dots,
    lengths,
    likeness,
    pool,
    product,
    runs_of,
    squares,
    total,
    unit,
)
from playtell.runner import in_threads
from playtell.scorers.identity.trials import (
    FEWEST_ACCOUNTS,
    FEWEST_TRIALS,
    IdentitySettings,
    Impostors,
    Odds,
    Projection,
    TrialResults,
    Trials,
    window_factors,
)
from playtell.scorers.identity.windows import Chunk, sittings
from playtell.signals import Block
from playtell.signals.events import when_played
from playtell.signals.shared.segments import each, ranges

MOST_KEPT = 320
"""Dimensions of an embedding. More tell people apart no better."""
CHOICE_OF_DIMENSIONS = 4
"""The dimensions that are kept are chosen from at most this many times as many."""
DIMENSIONS_OF_HABITS_ALONE = 80
"""The projection without the device only confirms what the other finds, so it can be small."""


def learn_projections(
    values: np.ndarray, layout: "Layout", by_id: Mapping[str, Block], dimensions: int, settings: IdentitySettings
) -> list[Projection]:
    """The sample's `values` are overwritten."""
    blocks = list(by_id.values())
    widths = [block.width for block in blocks]
    centre, scale = standardise(values, layout.weight, widths)

    def projection(columns: np.ndarray, kept: int, habits: list[str], sketch: np.ndarray) -> Projection:
        points = values if columns.all() else values.compress(columns, axis=1)
        basis = principal_directions(points, dimensions_for(len(points), layout.accounts, CHOICE_OF_DIMENSIONS * kept))
        if basis.shape[1] < points.shape[1]:
            points = product(points, basis)
        directions, levelling, trials = _learn(points, layout, kept, settings)
        matrix = np.zeros((len(columns), directions.shape[1]), np.float32)
        matrix[columns] = basis @ directions
        return Projection(centre, matrix * scale[:, None], levelling, habits, sketch * scale[:, None], *trials)

    wordings = [block.habit for block in blocks]
    firsts, habit_of = np.unique([wordings.index(wording) for wording in wordings], return_inverse=True)
    habits, sketch = [list(by_id)[first] for first in firsts], _sketch(values, layout, np.repeat(habit_of, widths))
    personal = np.repeat([not block.device for block in blocks], widths)
    projections = [projection(np.ones_like(personal), min(dimensions, MOST_KEPT), habits, sketch)]
    if personal.any() and not personal.all():
        projections.append(projection(personal, DIMENSIONS_OF_HABITS_ALONE, [], sketch[:, :0]))
    return projections


def _sketch(values: np.ndarray, layout: "Layout", habit_of: np.ndarray) -> np.ndarray:
    means = pool(values, layout.account, layout.accounts, layout.weight)
    means /= total(layout.weight, layout.account, layout.accounts)[:, None] + 1
    sketch = np.zeros((len(habit_of), habit_of.max() + 1, SKETCH_WIDTH), np.float32)
    for habit in range(habit_of.max() + 1):
        sketch[habit_of == habit, habit] = sketch_directions(means[:, habit_of == habit])
    return sketch.reshape(len(habit_of), -1)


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
    def of(cls, sample: Chunk, dated: bool, clean: bool) -> "Layout":
        sessions = sample.sessions.with_columns(sitting=sittings(sample.sessions), when=when_played(dated))
        windows = sessions[sample.windows["of"]].select(
            pl.col("account").rle_id(), "sitting", pl.col("when").min().over("sitting").fill_null(0)
        )
        turn, turns = pl.col("turn"), pl.col("turn").max().over("account")
        windows = windows.with_columns(turn=pl.struct("when", "sitting").rank("dense").over("account"))
        by_sitting = (turn - 1) * FOLDS // turns
        by_window = (pl.int_range(pl.len()) * FOLDS // pl.len()).over("account")
        fold = (pl.when(turns > 1).then(by_sitting).otherwise(by_window) + pl.col("account")) % FOLDS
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


def after_handovers(points: np.ndarray, layout: Layout, scatter: np.ndarray) -> np.ndarray:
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
    whitener = Accounts(points, layout.account, layout.weight, scatter).whitener
    sums = product(pool(points, layout.turn, count, layout.weight), whitener)
    splits = best_splits(sums, weights, offsets, allowed)
    late = np.arange(count) >= each(np.where(splits < 0, count, splits), offsets)
    amounts = total(weights, 2 * owner + late, 2 * layout.accounts).clip(1e-9)
    means = pool(sums, 2 * owner + late, 2 * layout.accounts) / amounts[:, None]
    distance, precision = squares(means[::2] - means[1::2]), 1 / (1 / amounts[::2] + 1 / amounts[1::2])
    # The whitener has learned part of each contrast as usual. Undo that, as if the account had been left out.
    distance /= (1 - precision * distance / (len(points) - layout.accounts)).clip(0.01)
    strangers = np.median(squares(means[::2] - np.roll(means[::2], 1, axis=0)))
    usual = np.median((precision * distance)[splits >= 0]) if (splits >= 0).any() else np.inf
    changed = (precision * distance > HANDOVER_CONTRAST * usual) & (distance > HANDOVER_DISTANCE * strangers)
    return (late & changed[owner])[layout.turn]


MOST_PROBES = 4000
"""In each fold."""
MANY_ACCOUNTS = 200
"""Among so many, one intruder teaches next to nothing, and half of the folds give trials enough."""
SITTING_EMPHASIS = 2
"""The extra weight of differences between an owner's sittings, which do not average out as windows do."""
_WINDOWS_OF_CHANCE = 4


@dataclass(frozen=True)
class _FoldTrials:
    owners: Trials
    thinly_known: Trials
    """The same probes against a third of what is known of their accounts."""
    strangers: Trials
    session: np.ndarray
    """Of each owner's probe, or -1 if it spans several."""
    whole: np.ndarray
    """Whether the probe is all of its session."""


def _learn(
    points: np.ndarray, layout: Layout, dimensions: int, settings: IdentitySettings
) -> tuple[np.ndarray, np.ndarray, tuple[TrialResults, TrialResults] | tuple[None, None]]:
    """The discriminants and what their trials showed, learned without the sessions that look like a stranger's."""

    def by_fold(weights: np.ndarray) -> np.ndarray:
        return np.array(in_threads(lambda fold: scatter_of(points, weights * (layout.fold == fold)), range(FOLDS)))

    scatters = by_fold(layout.weight)
    if not layout.clean and (handed_over := after_handovers(points, layout, scatters.sum(axis=0))).any():
        scatters -= by_fold(layout.weight * handed_over)
        points, layout = points[~handed_over], layout.where(~handed_over)
    scatter = scatters.sum(axis=0)

    def trials_of(fold: int) -> _FoldTrials | None:
        return _fold_trials(points, layout, fold, scatter - scatters[fold], dimensions, settings)

    folds_tried = list(filter(None, in_threads(trials_of, range(FOLDS // 2))))
    if layout.accounts < MANY_ACCOUNTS or sum(len(each.session) for each in folds_tried) < MOST_PROBES:
        folds_tried += filter(None, in_threads(trials_of, range(FOLDS // 2, FOLDS)))
    if sum(len(each.session) for each in folds_tried) < FEWEST_TRIALS:
        return *_directions(points, layout, layout.weight, scatter, dimensions), (None, None)
    results, left_out = _calibrate(folds_tried, layout, settings)
    left_out &= not layout.clean
    scatter -= scatter_of(points, layout.weight * left_out)
    return *_directions(points, layout, layout.weight * ~left_out, scatter, dimensions), results


def _directions(
    points: np.ndarray, layout: Layout, weights: np.ndarray, scatter: np.ndarray, dimensions: int
) -> tuple[np.ndarray, np.ndarray]:
    """The discriminants and their `Projection.levelling`."""
    if layout.clean:  # elsewhere this would teach that intruders do not matter
        firsts = np.unique(layout.turn, return_index=True)[1]
        amounts = total(weights, layout.turn, len(firsts))
        sittings = averages(points, layout.turn, len(firsts), weights)
        accounts = averages(points, layout.account, layout.accounts, weights)[layout.account[firsts]]
        scatter = scatter + SITTING_EMPHASIS * scatter_of(sittings - accounts, (amounts - _WINDOWS_OF_CHANCE).clip(0))
    matrix, stretch = Accounts(points, layout.account, weights, scatter).discriminants(dimensions)
    leak = 0 if layout.clean else points.shape[1] / (points.shape[1] + layout.accounts)
    levelling = stretch**-leak
    return matrix, (levelling / np.sqrt(np.average(levelling**2, weights=stretch**2))).astype(np.float32)


def _calibrate(
    folds: list[_FoldTrials], layout: Layout, settings: IdentitySettings
) -> tuple[tuple[TrialResults, TrialResults], np.ndarray]:
    """With impostors and without. Then the windows of the sessions that look like a stranger's, which are left out."""
    owners, thin, strangers = (
        reduce(add, (getattr(each, name) for each in folds)) for name in ("owners", "thinly_known", "strangers")
    )
    session, whole = np.concatenate([each.session for each in folds]), np.concatenate([each.whole for each in folds])

    def fit(left_out: np.ndarray, owners: Trials, thin: Trials, strangers: Trials) -> TrialResults:
        odds, owners = Odds.learn(owners[~left_out] + thin[~left_out & (thin.known > 0)], strangers), owners[~left_out]
        spread = np.sqrt((owners.margin.var() + strangers.margin.var()) / 2 + 1e-9)
        separation = float((owners.margin.mean() - strangers.margin.mean()) / spread)
        arrays = odds.of(owners, settings).astype(np.float32), owners.size.astype(np.float32)
        return TrialResults(odds, *arrays, separation, layout.one_sitting)

    def doubts(left_out: np.ndarray) -> np.ndarray:
        strange = fit(left_out, owners, thin, strangers).odds.of(owners, settings) > settings.stranger_odds
        strange |= owners.margin < np.median(strangers.margin)
        sessions = session[whole & strange]
        return np.isin(session, sessions) & (np.isin(layout.session, sessions).mean() <= settings.most_trimmed)

    left_out = trimmed(len(session), doubts)
    lone = fit(left_out, owners.lone(), thin.lone(), strangers.lone())
    return (fit(left_out, owners, thin, strangers), lone), np.isin(layout.session, session[left_out])


def _fold_trials(
    points: np.ndarray, layout: Layout, fold: int, scatter: np.ndarray, dimensions: int, settings: IdentitySettings
) -> _FoldTrials | None:
    weights = layout.weight * (layout.fold != fold)
    known = total(weights, layout.account, layout.accounts)
    held = np.flatnonzero((layout.fold == fold) & (known[layout.account] > 0))
    if np.count_nonzero(known) < FEWEST_ACCOUNTS or not len(held):
        return None
    matrix, levelling = _directions(points, layout, weights, scatter, dimensions)
    vectors = points @ matrix
    factors = window_factors(vectors, layout.weight, settings)
    vectors *= levelling
    rng = np.random.default_rng(fold)
    first, end = _probes(layout.session[held], layout.account[held], rng)
    sizes, own = np.append(0, layout.weight[held].cumsum()), layout.account[held[first]]
    rows, probe = held[ranges(first, end - first)], np.repeat(np.arange(len(first)), end - first)
    probes = unit(pool(vectors, probe, len(first), layout.weight * factors, rows))
    third = layout.weight * (layout.fold == (fold + 2) % FOLDS)
    well, thinly = (
        (pool(vectors, layout.account, layout.accounts, by * factors), total(by, layout.account, layout.accounts))
        for by in (weights, third)
    )
    baseline = Impostors(well[0], known > 0, settings).baseline(probes, own)

    def against(sums: np.ndarray, known: np.ndarray, accounts: np.ndarray) -> Trials:
        length, known = lengths(sums)[accounts], known[accounts]
        margin = likeness(dots(probes, np.arange(len(probes)), sums, accounts) / length) - baseline
        return Trials(margin, baseline, sizes[end] - sizes[first], known, length / known.clip(1e-9))

    def victims() -> np.ndarray:
        present = np.flatnonzero(known)
        return present[(np.searchsorted(present, own) + rng.integers(1, len(present), len(own))) % len(present)]

    thin = against(*thinly, victims())
    strangers = against(*well, victims()) + thin[thin.known > 0]
    session = layout.session[held[first]]
    single = session == layout.session[held[end - 1]]
    whole = single & (end - first == np.bincount(layout.session)[session])
    return _FoldTrials(against(*well, own), against(*thinly, own), strangers, np.where(single, session, -1), whole)


def _probes(session: np.ndarray, account: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Ranges of windows: whole sessions, whole accounts, and a sample of runs of 1, 2, 4... within sessions."""
    sessions = runs_of(session)
    place = ranges(0, np.diff(sessions))
    runs = 2 ** np.arange(int(place.max()).bit_length())
    cuts = [sessions, runs_of(account), *(np.append(np.flatnonzero(place % n == 0), len(place)) for n in runs)]
    spans = [np.column_stack([cut[:-1], cut[1:]]) for cut in cuts]
    spans[1:] = [rng.permutation(each)[: MOST_PROBES // len(spans)] for each in spans[1:]]
    first, end = np.unique(np.vstack(spans), axis=0).T
    return first, end
