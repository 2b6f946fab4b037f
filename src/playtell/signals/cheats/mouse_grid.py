"""A mouse turns the view by whole counts, each of one small angle. A program that sets the view does not.

The angle of a count is the player's sensitivity. Each scope has another, so an account has a few such grids.
"""

import numpy as np

from playtell.signals.cheats.views import Views
from playtell.signals.events import run_offsets
from playtell.signals.movement.forgeries import true_runs
from playtell.signals.shared.segments import each, offsets_of, owners, quantiles, ranges, spread, sums

_MOST_GRIDS = 4
_SMALL_TURN = 1.0
"""Degrees. Grids are found among the turns below it, which are few counts."""
_ROUNDING = 1e-3
"""Degrees. A game rounds its angles to less."""
_SAMPLE = 192
_ONE_COUNT = (0.02, 0.06, 0.12, 0.25, 0.5)
"""One of these quantiles of the small turns is likely a single count, or two."""
_REFINED_ON = (3, 10, 40)
_MOST_COUNTS = 200
_TOLERANCE = 0.1
"""Of a count. So a fifth of random turns fit on one axis."""
_FEWEST_FITS, _LEAST_SHARE = 6, 0.25
_HOLDS = 0.5


def off_grid(views: Views) -> np.ndarray:
    """For each row: 1 if its turn fits none of the account's grids, and 0 if it fits one.

    NaN where the view rests or turns too far to tell, and in sessions that mostly fit none: with a gamepad, mouse
    acceleration or resampled angles there is no grid to leave.
    """
    accounts, off = run_offsets(views.tracks.rows, "account"), np.full(len(views.turns), np.nan, np.float32)
    sizes = np.abs(views.turns.view(np.float64).reshape(-1, 2)).astype(np.float32)
    largest = np.maximum(sizes[:, 0], sizes[:, 1])
    rows, which = np.flatnonzero(largest > _ROUNDING), np.zeros(len(off), np.int8)
    for number in range(_MOST_GRIDS):
        small = rows[largest[rows] < _SMALL_TURN]
        if not len(small):
            break
        offsets = np.searchsorted(small, accounts)
        values = sizes[small[spread(offsets, _SAMPLE // 2)]].ravel()
        offsets = offsets_of(2 * np.minimum(np.diff(offsets), _SAMPLE // 2))
        kept = np.flatnonzero(values > _ROUNDING)
        grid = each(_grids(values[kept], np.searchsorted(kept, offsets)), np.searchsorted(rows, accounts))
        near = largest[rows] < _MOST_COUNTS * grid
        slack = (_ROUNDING / 2 / grid).clip(_TOLERANCE, 2 * _TOLERANCE)
        fits = near & _whole(sizes[rows, 0] / grid, slack) & _whole(sizes[rows, 1] / grid, slack)
        off[rows[near]], which[rows[fits]] = ~fits[near], number
        rows = rows[~fits & (near if number == 0 else np.isfinite(grid))]
    off[_zooming(views, off, which)] = np.nan
    offsets = views.tracks.offsets
    holds = sums(off == 0, offsets) > _HOLDS * sums(off >= 0, offsets)
    return np.where(each(holds, offsets), off, np.nan)


def count_of(turns: np.ndarray) -> float:
    """The degrees of a count in a few turns of one account, or NaN."""
    turns = np.abs(turns.view(np.float64)).astype(np.float32)
    turns = turns[(turns > _ROUNDING) & (turns < _SMALL_TURN)]
    return float(_grids(turns, np.array([0, len(turns)]))[0])


def _zooming(views: Views, off: np.ndarray, which: np.ndarray) -> np.ndarray:
    """The rows off the grid on the way from one grid to another: a scope changes the sensitivity gradually."""
    turned, strays = np.flatnonzero(off >= 0), np.flatnonzero(off == 1)
    grids = np.where(off[turned] == 0, which[turned], -1)
    # One turn alone may fit by chance.
    settled = turned[(grids >= 0) & ((grids == np.roll(grids, 1)) | (grids == np.roll(grids, -1)))]
    if not len(settled):
        return settled
    later = np.searchsorted(settled, strays)
    before, after = settled[(later - 1).clip(0)], settled[later.clip(max=len(settled) - 1)]
    return strays[(which[before] != which[after]) & (views.piece_of(before) == views.piece_of(after))]


def in_runs(off: np.ndarray, least: int) -> np.ndarray:
    """Only the turns off the grid of which so many follow one another.

    A game may set one row's view between two counts, at a shot, and a scope two.
    """
    turned = np.flatnonzero(off >= 0)
    runs = true_runs(off[turned] == 1)
    first, stop = runs[np.diff(runs)[:, 0] < least].T
    kept = off.copy()
    kept[turned[ranges(first, stop - first)]] = 0
    return kept


def _whole(counts: np.ndarray, slack: np.ndarray | float = _TOLERANCE) -> np.ndarray:
    return np.abs(counts - np.rint(counts)) < slack


def _grids(turns: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each segment, the angle that most of its turns are multiples of, or NaN."""
    owner, sizes = owners(offsets), np.diff(offsets)
    best, support = np.full(len(sizes), np.nan, np.float32), np.maximum(_FEWEST_FITS, _LEAST_SHARE * sizes)
    guesses = quantiles(turns, offsets, _ONE_COUNT)
    with np.errstate(invalid="ignore", divide="ignore"):
        for grid in (*guesses[::-1], *guesses[:2] / 2):
            for most in _REFINED_ON:
                counts = turns / grid[owner]
                whole = np.rint(counts) * ((counts < most + 0.5) & _whole(counts))
                grid = sums(turns * whole, offsets) / sums(whole * whole, offsets)
            beyond_chance = (sums(whole > 0, offsets) - 2 * _TOLERANCE * sizes) / (1 - 2 * _TOLERANCE)
            better = beyond_chance > support
            best[better], support[better] = grid[better], beyond_chance[better] + 1
    return best
