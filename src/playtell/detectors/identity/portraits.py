"""Each session as one vector in a view."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from playtell.detectors.identity.calibration import Calibration
from playtell.detectors.identity.sampling import Stretch, scattered, sorted_sessions
from playtell.detectors.identity.vectors import best_splits, pool, runs_of, total, unit
from playtell.signals.segments import each, owners

FEWEST_WINDOWS_A_PART = 2
_ROWS_A_BLOCK = 512
_PLAYED = pl.col("weight") > 0


@dataclass(frozen=True)
class View:
    """What was learned about some or all of a signal's blocks."""

    centre: np.ndarray
    projection: np.ndarray
    """From a centred window to the space in which people are compared, best columns first."""
    habits: dict[str, bool]
    """Each with whether it marks the device more than the person."""
    sketch: np.ndarray
    """From a centred window to a few numbers for each habit, for explanations."""
    calibration: Calibration | None
    """None where too few accounts had play to spare."""


@dataclass(frozen=True)
class Portraits:
    signal: str
    view: View
    all_sessions: pl.DataFrame
    """Those of a `Stretch`, with `weight`. If a session is long enough to have changed hands, `change` is the likeliest
    moment and `late_weight` is the weight from then on."""
    sums: np.ndarray
    """For each of `sessions`, the weighted sum of its windows, each of unit length."""
    late_sums: np.ndarray
    """The same from `change` on, for the sessions that have a `late_weight`."""
    sketches: np.ndarray
    """Weighted sums too."""

    @classmethod
    def of(cls, signal: str, view: View, dimensions: int, stretch: Stretch) -> "Portraits":
        of, weights = stretch.windows["of"].to_numpy(), stretch.windows["weight"].to_numpy()
        count = stretch.sessions.height
        projected = _projected(stretch.values, view.centre, np.hstack([view.sketch, view.projection[:, :dimensions]]))
        sketches, points = np.hsplit(projected, [view.sketch.shape[1]])
        points = unit(points) * weights.astype(np.float32)[:, None]

        offsets = runs_of(of)
        first, end = each(offsets[:-1], offsets), each(offsets[1:], offsets)
        place = np.arange(len(of))
        splits = best_splits(points, weights, offsets, np.minimum(place - first, end - place) >= FEWEST_WINDOWS_A_PART)
        split = each(splits, offsets)
        splits = splits[splits >= 0]
        late = np.where((split >= 0) & (place >= split), np.searchsorted(splits, split), -1)
        change, late_weight = np.full((2, count), np.nan)
        change[of[splits]] = stretch.windows["start"].to_numpy()[splits]
        late_weight[of[splits]] = total(weights, late, len(splits))
        columns = pl.DataFrame({"weight": total(weights, of, count), "change": change, "late_weight": late_weight})
        sessions = stretch.sessions.hstack(columns.fill_nan(None))
        session, played = owners(offsets), len(offsets) - 1
        sums, late_sums = pool(points, session, played), pool(points, late, len(splits))
        return cls(signal, view, sessions, sums, late_sums, pool(sketches, session, played, weights))

    @cached_property
    def sessions(self) -> pl.DataFrame:
        """Those with a window."""
        return self.all_sessions.filter(_PLAYED)

    @cached_property
    def accounts(self) -> pl.Series:
        return self.sessions["account"].unique(maintain_order=True)

    @cached_property
    def account(self) -> np.ndarray:
        """Each session's position in `accounts`."""
        return self.sessions["account"].rle_id().to_numpy().astype(np.int64)

    @cached_property
    def sitting(self) -> np.ndarray:
        return sittings(self.sessions)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.sessions["weight"].to_numpy()

    @cached_property
    def split_sessions(self) -> np.ndarray:
        """The session of each row of `late_sums`."""
        return np.flatnonzero(self.sessions["late_weight"].is_not_null())


Drawn = tuple[pl.DataFrame, np.ndarray, np.ndarray, np.ndarray]
"""The sessions and the three arrays of `Portraits`, as they leave a pass."""


def _projected(values: np.ndarray, centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """In double precision, since a float32 product depends on its row's place in the batch, and so on partitions."""
    matrix = matrix.astype(float)
    offset, blocks = centre @ matrix, np.array_split(values, 1 + len(values) // _ROWS_A_BLOCK)
    return np.vstack([(block @ matrix - offset).astype(np.float32) for block in blocks])


def assembled(signal: str, view: View, parts: Sequence[Drawn]) -> Portraits:
    """Sorted by account and session, whatever the partitions were."""
    frames, sums, late_sums, sketches = zip(*parts, strict=True)
    sessions, position = sorted_sessions(frames)
    kept = pl.concat(frames).select(_PLAYED, pl.col("late_weight").is_not_null())
    played, late = (position[column.to_numpy()].argsort().argsort() for column in kept)
    arrays = scattered(sums, played), scattered(late_sums, late), scattered(sketches, played)
    return Portraits(signal, view, sessions, *arrays)


def sittings(sessions: pl.DataFrame) -> np.ndarray:
    """A number for each account's match, or for its session where that has none. A sitting cannot vouch for itself."""
    first = pl.when(pl.col("match").is_null()).then("row").otherwise(pl.col("row").min().over("account", "match"))
    return sessions.with_row_index("row").select(first.rank("dense")).to_series().to_numpy().astype(np.int64) - 1


def when_played(dated: bool) -> pl.Expr:
    """What orders sessions, or null. Their IDs never do, nor does a clock that may restart."""
    return pl.coalesce("session_start", "start") if dated else pl.col("session_start")
