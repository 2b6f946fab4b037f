"""The identity model: learned once from some logs, and applied once to others, whichever questions are asked."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from playtell.detectors.base import Answer, Detector, Job
from playtell.detectors.identity.calibration import SEPARATION_TO_FLAG
from playtell.detectors.identity.layout import Layout
from playtell.detectors.identity.portraits import Drawn, Portraits, View, assembled
from playtell.detectors.identity.sampling import Reader, sessions_of
from playtell.detectors.identity.space import MOST_DIMENSIONS
from playtell.detectors.identity.views import learn_views
from playtell.signals import Dataset, Events, Learned, signal_named

VALUES_FOR_ALL_WINDOWS = 24_000_000
DIMENSIONS_AT_ANY_SIZE = 80
LEAST_SEPARATION = 0.1


@dataclass(frozen=True)
class SignalModel:
    learned: Learned
    rows_a_window: float
    views: list[View]
    """One of all blocks, then one of the habits alone if some blocks mark the device. None without a usable window."""


@dataclass(frozen=True)
class Identity:
    signals: dict[str, SignalModel]


class IdentityDetector(Detector[Identity], ABC):
    fitted_type = Identity

    def signals(self, data: Dataset) -> list[str]:
        return [signal.name for signal in data.signals if signal.fingerprint]

    def score(self, fitted: Identity, job: Job) -> Answer:
        with _one_blas_thread():
            return self.compare(fitted, job)

    @abstractmethod
    def compare(self, fitted: Identity, job: Job) -> Answer: ...

    def learn(self, data: Dataset, job: Job, known: Identity | None = None) -> Identity:
        """From `data`, the job's signals that are not `known` already."""
        exempt, skipped = exempt_accounts(job), known.signals if known else {}
        names = [name for name in self.signals(data) if name in job.data.logs.tables and name not in skipped]
        clean = data is job.history
        learn = partial(_learn, data, () if clean else job.sources, exempt, clean)
        return Identity({name: data.once(("identity", name, *exempt), partial(learn, name)) for name in names})

    def examined(self, identity: Identity, data: Dataset) -> tuple[list[str], list[str]]:
        """The signals that both the logs and the model have, and a note on each of the logs' others."""
        names = self.signals(data)
        notes = [f"Nothing was learned about {n}, so it was not examined." for n in names if n not in identity.signals]
        return [name for name in names if name in identity.signals], notes


def exempt_accounts(job: Job) -> pl.Series:
    return job.labels.accounts("exempt") if job.labels else pl.Series("account", [], pl.String)


def say_of(view: View) -> float:
    """A view's weight when several are fused."""
    return max(view.calibration.separation, LEAST_SEPARATION) if view.calibration else LEAST_SEPARATION


def weak_signals(portraits: Sequence[Portraits]) -> list[str]:
    """A note on each signal that cannot flag by itself."""
    weak = [each.signal for each in portraits if say_of(each.view) < SEPARATION_TO_FLAG]
    return [f"People could not be told apart well by {name}, so {name} alone stops at review." for name in weak]


def portraits_of(data: Dataset, name: str, model: SignalModel, exempt: pl.Series, like: Dataset) -> list[Portraits]:
    """One for each view, in as many dimensions as the larger of `data` and `like` allows."""
    if not model.views:
        return []
    dimensions = min(_dimensions(each.events(name), model.rows_a_window) for each in (data, like))

    def draw() -> list[Portraits]:
        parts = data.events(name).by_account.map(partial(_draw, name, model, dimensions, exempt))
        drawn = zip(*(stretch for part in parts for stretch in part), strict=True)
        return [assembled(name, view, each) for view, each in zip(model.views, drawn, strict=True)]

    return data.once(_portraits_key(name, model, dimensions, exempt), draw)


def all_sessions(data: Dataset, name: str, portraits: Sequence[Portraits]) -> pl.DataFrame:
    """The sessions of a signal, with or without a usable window."""
    if portraits:
        return portraits[0].all_sessions
    return data.events(name).by_account.gather(sessions_of).sort("account", "session")


def _one_blas_thread() -> threadpool_limits:
    """The work is spread over threads already, and rounding would otherwise follow the number of cores."""
    return threadpool_limits(1, "blas")


def _portraits_key(name: str, model: SignalModel, dimensions: int, exempt: pl.Series) -> tuple[object, ...]:
    kept = min(dimensions, max(view.projection.shape[1] for view in model.views))
    return "portraits", name, kept, zlib.crc32(model.views[0].projection.tobytes()), *exempt


def _dimensions(events: Events, rows_a_window: float) -> int:
    windows = max(events.source.height / rows_a_window, 1)
    return int(np.clip(VALUES_FOR_ALL_WINDOWS / windows, DIMENSIONS_AT_ANY_SIZE, MOST_DIMENSIONS))


def _draw(name: str, model: SignalModel, dimensions: int, exempt: pl.Series, rows: pl.DataFrame) -> list[list[Drawn]]:
    fingerprint = signal_named(name).fingerprint
    assert fingerprint
    rows = rows.filter(~pl.col("account").is_in(exempt.implode())) if len(exempt) else rows
    drawn = []
    for stretch in Reader(fingerprint, model.learned, model.rows_a_window).stretches(rows):
        portraits = (Portraits.of(name, view, dimensions, stretch) for view in model.views)
        drawn.append([(each.all_sessions, each.sums, each.late_sums, each.sketches) for each in portraits])
    return drawn


def _learn(data: Dataset, sources: Sequence[Dataset], exempt: pl.Series, clean: bool, name: str) -> SignalModel:
    events, fingerprint = data.events(name), signal_named(name).fingerprint
    assert fingerprint
    folders = [source.events(name) for source in sources if name in source.logs.tables]
    reader = Reader.of(fingerprint, events, folders)
    sample, complete = reader.sample(events, exempt, folders)
    blocks, dimensions = fingerprint.blocks(reader.learned), _dimensions(events, reader.rows_a_window)
    if sample.windows.is_empty():
        return SignalModel(reader.learned, reader.rows_a_window, [])
    with _one_blas_thread():
        views = learn_views(sample, Layout.of(sample, events.source.dated, clean), blocks, dimensions)
    model = SignalModel(reader.learned, reader.rows_a_window, views)
    if complete:  # the windows are at hand, which spares a second pass
        key = _portraits_key(name, model, dimensions, exempt)
        data.once(key, lambda: [Portraits.of(name, view, dimensions, sample) for view in views])
    return model
