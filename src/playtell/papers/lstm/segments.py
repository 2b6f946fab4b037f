"""Tracks scaled and cut into the sequences that the network reads."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np
import polars as pl

from playtell.errors import InputError, import_extra
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.segments import ranges

SEGMENT = 32
INPUTS = ("velocities", "positions")

_CHANGE_GAIN = 10


def network() -> ModuleType:
    return import_extra("playtell.papers.lstm.network", "lstm")


@dataclass(frozen=True)
class Segments:
    tracks: Tracks
    x: np.ndarray
    """Segments by steps by inputs. The last segment of each piece is padded."""
    place: np.ndarray
    """Where each of the tracks' steps lies, counting through the segments."""

    def log_odds(self, weights: dict[str, np.ndarray]) -> np.ndarray:
        return network().log_odds(weights, self.x).ravel()[self.place].astype(np.float64)

    def labels(self, of_rows: np.ndarray) -> np.ndarray:
        y = np.full(self.x.shape[:2], np.nan, np.float32)
        y.ravel()[self.place] = of_rows[self.tracks.steps.last]
        return y


@dataclass(frozen=True)
class Scaler:
    inputs: str
    scale: Scale
    centre: tuple[float, float]
    spread: float

    @classmethod
    def of(cls, rows: pl.DataFrame, inputs: str | None) -> "Scaler":
        if inputs not in (None, *INPUTS):
            raise InputError(f"--inputs is {' or '.join(INPUTS)}, not {inputs!r}.")
        x, y = rows.select(pl.col("x", "y").mean().fill_null(0)).row(0)
        spread = max(rows.select(pl.col("x", "y").std().fill_null(0)).row(0)) or 1.0
        return cls(inputs or INPUTS[0], Scale.measure(rows), (x, y), spread)

    def segments(self, rows: pl.DataFrame) -> Segments:
        """No speed limit is applied: the network has to see a jump for itself."""
        tracks = Tracks.of(rows, self.scale.interval, self.scale.period, top=0.0)
        steps = tracks.steps
        sizes = np.diff(steps.pieces)
        padded = -(-sizes // SEGMENT) * SEGMENT
        place = ranges(np.cumsum(padded) - padded, sizes)
        position = (tracks.position[steps.last] - complex(*self.centre)) / self.spread
        columns = [position.real, position.imag]
        if self.inputs == "velocities":
            now = (steps.velocity / self.scale.speed).astype(np.complex64)
            speed, going = np.abs(now), place % SEGMENT > 0
            changes = (speed - np.roll(speed, 1), np.abs(now - np.roll(now, 1)))
            columns += [np.arcsinh(values) for values in (now.real, now.imag, speed)]
            columns += [np.arcsinh(_CHANGE_GAIN * values) * going for values in changes]
        x = np.zeros((padded.sum(), len(columns)), np.float32)
        x[place] = np.stack(columns, axis=1, dtype=np.float32)
        return Segments(tracks, x.reshape(-1, SEGMENT, len(columns)), place)
