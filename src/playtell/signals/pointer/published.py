"""The mouse features of the article on telling bots from people by their input: one row an account."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import polars as pl

from playtell.signals.events import Learned, run_offsets
from playtell.signals.meter import Feature, Measures, percent, whole_accounts
from playtell.signals.pointer.meter import StrokePictures
from playtell.signals.pointer.shape import degrees
from playtell.signals.pointer.strokes import MOVE, Trace
from playtell.signals.shared import segments

FEWEST_STROKES = 2
"""Few enough for a login form."""
SPEED_EDGES = np.linspace(-3, 3, 25)
"""In standard deviations of log speed."""

FEATURES = (
    Feature("straightness", "curvature", "The straight line is {} as long as the mouse's path", percent),
    Feature("straightness_deviation", "curvature", "The straightness of mouse paths varies by {}", percent),
    Feature("curvature", "curvature", "The pointer turns by {} from one step to the next", degrees),
    Feature("curvature_deviation", "curvature", "The pointer's turns vary by {}", degrees),
    Feature("log_speed", "speed"),
    Feature("log_speed_deviation", "speed"),
    Feature("log_speed_skew", "speed"),
    Feature("log_normal_misfit", "speed", "Pointer speeds depart from a log-normal distribution by {}", percent),
    Feature("displacements_a_second", "displacements", "The pointer makes {} steps a second"),
    Feature("displacements_a_movement", "displacements", "A mouse movement takes {} steps"),
    Feature("displacement_length", "displacements", "The pointer's average step is {} pixels long"),
    Feature("displacement_variation", "displacements", "The length of the pointer's steps varies by {}", percent),
)


class PublishedPointer(StrokePictures):
    def features(self, learned: Learned) -> Sequence[Feature]:
        return FEATURES

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        trace, account_rows = Trace(rows), run_offsets(rows, "account")
        strokes = trace.strokes
        accounts = strokes.within(account_rows)
        points = strokes.offsets[accounts]
        log_speed = np.log(strokes.speed)
        speed, length = segments.moments(log_speed, points), segments.moments(strokes.length, points)
        standard = (log_speed - segments.each(speed[0], points)) / segments.each(speed[1] + 1e-6, points)
        moves = np.cumsum(trace.kind == MOVE)
        steps = segments.means(moves[strokes.row[strokes.last]] - moves[strokes.row[strokes.first]], accounts)
        values = (
            *segments.moments(np.abs(strokes.chord) / strokes.path, accounts),
            *segments.moments(np.abs(strokes.turn), points),
            *speed,
            segments.means(standard**3, points),
            _normal_misfit(standard, points),
            steps / segments.means(strokes.duration, accounts),
            steps,
            length[0],
            length[1] / length[0],
        )
        return whole_accounts(rows, account_rows, np.diff(accounts) >= FEWEST_STROKES, FEATURES, values)


def _normal_misfit(standard: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The Kolmogorov-Smirnov distance from the standard normal, on a grid."""
    below = np.cumsum(segments.root_shares(standard, offsets, SPEED_EDGES) ** 2, axis=1)[:, :-1]
    return np.abs(below - [NormalDist().cdf(edge) for edge in SPEED_EDGES]).max(axis=1)
