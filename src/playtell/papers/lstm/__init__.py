"""Irvan et al., "Anomaly Detection in eSport Games Through Periodical In-Game Movement Analysis with Deep Recurrent
Neural Network" (2024).

`scorer` is the method for scans, and `LiveScorer` applies it to play as it happens.
"""

import numpy as np
import polars as pl

from playtell.papers.lstm.scorer import SEGMENT, FittedLstm
from playtell.signals.shared.segments import each

THRESHOLD = 3.09
"""Deviations above the mean that one normal session in a thousand would reach, if scores were normally distributed."""

_SESSION = ["account", "session"]
_SCHEMA = {"account": pl.String, "session": pl.String, "time": pl.Float64, "x": pl.Float64, "y": pl.Float64}
_OPTIONAL = {"map": pl.String, "event": pl.String}


class LiveScorer:
    """Scores each step as soon as it arrives, as a scan of the finished log would.

    It keeps at most two segments of each session, and forgets a session that falls `forget_after` pushes behind.
    """

    def __init__(self, fitted: FittedLstm, threshold: float = THRESHOLD, forget_after: int = 1_000) -> None:
        self.fitted, self.threshold, self.forget_after = fitted, threshold, forget_after
        self._pushes = 0
        self._kept = pl.DataFrame(schema={**_SCHEMA, **_OPTIONAL, "push": pl.Int64})

    def push(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Take new rows, with `time` in seconds. Return `account`, `session`, `time`, `deviations` above normal play
        (null at the start of a track) and `anomalous` for each step that they complete."""
        self._pushes += 1
        columns = _SCHEMA | {name: kind for name, kind in _OPTIONAL.items() if name in rows.columns}
        new = rows.select(pl.col(name).cast(kind) for name, kind in columns.items())
        new = new.with_columns(push=pl.lit(self._pushes, pl.Int64))
        waiting = self._kept.join(new, on=_SESSION, how="anti", maintain_order="left")
        active = pl.concat([self._kept.join(new, on=_SESSION, how="semi", maintain_order="left"), new], how="diagonal")
        active = active.sort(*_SESSION, "time", maintain_order=True)
        segments = self.fitted.scaler.segments(active)
        tracks, steps = segments.tracks, segments.tracks.steps
        deviations = pl.Series(self.fitted.deviations(self.fitted.scores(segments))).fill_nan(None)
        scored = active[steps.last].with_columns(deviations=deviations).filter(push=self._pushes)

        # Keep each session from the start of its last piece, or of the segment before the one under way.
        keep_from = np.flatnonzero(tracks.broken)
        keep_from = keep_from[np.searchsorted(keep_from, tracks.offsets[1:]) - 1]
        starts = steps.first[segments.place % SEGMENT == 0]
        previous = np.searchsorted(starts, tracks.offsets[1:]) - 2
        keep_from = np.maximum(keep_from, np.append(starts, 0)[previous.clip(-1)])
        recent = active.filter(np.arange(active.height) >= each(keep_from, tracks.offsets))
        alive = pl.col("push").max().over(_SESSION) > self._pushes - self.forget_after
        self._kept = pl.concat([waiting.filter(alive), recent])
        anomalous = (pl.col("deviations") >= self.threshold).fill_null(False)
        return scored.select(*_SESSION, "time", "deviations", anomalous=anomalous)
