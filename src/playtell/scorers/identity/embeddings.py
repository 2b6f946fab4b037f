"""Each session as one vector. The model is learned once and applied once, whichever questions are asked."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.projection import SKETCH_WIDTH
from playtell.learning.vectors import best_splits, pool, projected, runs_of, total
from playtell.memo import cached_property
from playtell.runner import in_threads
from playtell.scorers import Evidence, Job, Scorer
from playtell.scorers.identity.training import Layout, learn_projections
from playtell.scorers.identity.trials import (
    IdentityRecord,
    IdentitySettings,
    Projection,
    SignalIdentity,
    window_factors,
)
from playtell.scorers.identity.windows import Chunk, Sampler, Windower, joined, scattered, sittings, sorted_sessions
from playtell.signals import Block, Dataset, Events
from playtell.signals.events import sessions_of
from playtell.signals.registry import fingerprint_of
from playtell.signals.shared.segments import each, owners

FEWEST_WINDOWS_A_PART = 2
_PLAYED = pl.col("weight") > 0


@dataclass(frozen=True)
class Embeddings:
    signal: str
    projection: Projection
    habits: list[Block]
    """The first block of each of the projection's habits."""
    all_sessions: pl.DataFrame
    """Those of a `Chunk`, with `weight`. If a session is long enough to have changed hands, `change` is the likeliest
    moment and `late_weight` is the weight from then on."""
    sums: np.ndarray
    """For each of `sessions`, the weighted sum of its windows, each of unit length."""
    late_sums: np.ndarray
    """The same from `change` on, for the sessions that have a `late_weight`."""
    sketches: np.ndarray
    """Weighted sums too."""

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

    @cached_property
    def _offsets(self) -> np.ndarray:
        return runs_of(self.account)

    def sessions_of(self, account: int) -> np.ndarray:
        """None for -1."""
        return np.arange(self._offsets[account], self._offsets[account + 1])

    def sketch(self, sessions: np.ndarray) -> np.ndarray:
        """Their mean, by habit and direction."""
        return (self.sketches[sessions].sum(axis=0) / np.float32(self.weights[sessions].sum())).reshape(
            -1, SKETCH_WIDTH
        )

    def levelled(self) -> "Embeddings":
        factors = self.projection.levelling[: self.sums.shape[1]]
        return replace(self, sums=self.sums * factors, late_sums=self.late_sums * factors)


Embedded = tuple[pl.DataFrame, np.ndarray, np.ndarray, np.ndarray]
"""The sessions and the three arrays of `Embeddings`, as they leave a pass."""


def _embedded(model: SignalIdentity, dimensions: int, settings: IdentitySettings, chunk: Chunk) -> list[Embedded]:
    """For each projection."""
    matrices = [part for each in model.projections for part in (each.sketch, each.matrix[:, :dimensions])]
    points = projected(chunk.values, model.projections[0].centre, np.hstack(matrices))
    parts = np.hsplit(points, np.cumsum([each.shape[1] for each in matrices])[:-1])
    return [_pooled(chunk, *both, settings) for both in zip(parts[::2], parts[1::2], strict=True)]


def _pooled(chunk: Chunk, sketches: np.ndarray, points: np.ndarray, settings: IdentitySettings) -> Embedded:
    of, weights = chunk.windows["of"].to_numpy(), chunk.windows["weight"].to_numpy()
    count = chunk.sessions.height
    points = points * (weights * window_factors(points, weights, settings)).astype(np.float32)[:, None]

    offsets = runs_of(of)
    first, end = each(offsets[:-1], offsets), each(offsets[1:], offsets)
    place = np.arange(len(of))
    splits = best_splits(points, weights, offsets, np.minimum(place - first, end - place) >= FEWEST_WINDOWS_A_PART)
    split = each(splits, offsets)
    splits = splits[splits >= 0]
    late = np.where((split >= 0) & (place >= split), np.searchsorted(splits, split), -1)
    change, late_weight = np.full((2, count), np.nan)
    change[of[splits]] = chunk.windows["start"].to_numpy()[splits]
    late_weight[of[splits]] = total(weights, late, len(splits))
    columns = pl.DataFrame({"weight": total(weights, of, count), "change": change, "late_weight": late_weight})
    sessions = chunk.sessions.hstack(columns.fill_nan(None))
    session, played = owners(offsets), len(offsets) - 1
    sums, late_sums = pool(points, session, played), pool(points, late, len(splits))
    return sessions, sums, late_sums, pool(sketches, session, played, weights)


def _assembled(signal: str, model: SignalIdentity, chunks: Sequence[list[Embedded]]) -> list[Embeddings]:
    """Sorted by account and session, whatever the partitions were."""
    blocks, embeddings = _windower(signal, model).blocks, []
    for projection, parts in zip(model.projections, zip(*chunks, strict=True), strict=True):
        frames, sums, late_sums, sketches = zip(*parts, strict=True)
        sessions, position = sorted_sessions(frames)
        kept = pl.concat(frames).select(_PLAYED, pl.col("late_weight").is_not_null())
        played, late = (position[column.to_numpy()].argsort().argsort() for column in kept)
        arrays = scattered(sums, played), scattered(late_sums, late), scattered(sketches, played)
        habits = [blocks[name] for name in projection.habits]
        embeddings.append(Embeddings(signal, projection, habits, sessions, *arrays))
    return embeddings


class IdentityScorer(Scorer[IdentityRecord], ABC):
    name, record = "identity", IdentityRecord

    def signals(self, job: Job) -> list[str]:
        return fingerprinted(job)

    def reference(self, job: Job, signal: str) -> Dataset | None:
        """Clean logs to learn from and compare with, in place of the scanned ones."""
        return None

    def expect(self, fitted: IdentityRecord | None, job: Job) -> None:
        for name in fingerprinted(job):
            parts, history = job.data.events(name).by_account, self.reference(job, name)
            if fitted is None and not history and (sampler := _sampler(job.data, job.sources, name)).complete:
                parts.expect(sampler, without=None)
                continue
            record = fitted or IdentityRecord({name: self._learned(job, name)}, IdentitySettings())
            if name in record.signals and record.signals[name].projections:
                parts.expect(_embedder(job, job.data, name, record, history or job.data), _without_accounts)

    def fit(self, job: Job) -> IdentityRecord:
        return IdentityRecord({name: self._learned(job, name) for name in fingerprinted(job)}, IdentitySettings())

    def _learned(self, job: Job, name: str) -> SignalIdentity:
        history = self.reference(job, name)
        data, sources = (history, ()) if history else (job.data, job.sources)
        return data.once(("identity", name), partial(_learn, data, sources, bool(history), name, IdentitySettings()))

    def score(self, fitted: IdentityRecord, job: Job) -> list[Evidence]:
        embedded = {}
        for name in fingerprinted(job):
            if name in fitted.signals:
                embedded[name] = embeddings_of(job, job.data, name, fitted, self.reference(job, name) or job.data)
            else:
                job.notes.append(f"Nothing was learned about {name}, so it was not examined.")
        evidence = self.compare(fitted, job, embedded)
        for name, own in embedded.items():
            if own and own[0].projection.fusion_weight < fitted.settings.separation_to_flag:
                job.notes.append(f"People could not be told apart well by {name}, so {name} alone stops at review.")
        return evidence

    @abstractmethod
    def compare(self, fitted: IdentityRecord, job: Job, embedded: dict[str, list[Embeddings]]) -> list[Evidence]: ...


def fingerprinted(job: Job) -> list[str]:
    return [signal.name for signal in job.data.signals if signal.fingerprint]


def embeddings_of(job: Job, data: Dataset, name: str, record: IdentityRecord, like: Dataset) -> list[Embeddings]:
    """Of the job's logs or its history: one for each projection."""
    model = record.signals[name]
    if not model.projections:
        return []
    embedder = _embedder(job, data, name, record, like)

    def embed() -> list[Embeddings]:
        parts = data.events(name).by_account.map_accounts(embedder, without=_without_accounts)
        return _assembled(name, model, [chunk for part in parts for chunk in part])

    return data.once(_key(name, model, embedder.dimensions, embedder.least_weight), embed)


@dataclass(frozen=True)
class _Embedder:
    signal: str
    model: SignalIdentity
    dimensions: int
    least_weight: float
    """An account with less play gets no vectors, as if it had no window."""
    settings: IdentitySettings

    def __call__(self, rows: pl.DataFrame) -> list[list[Embedded]]:
        chunks = _windower(self.signal, self.model).chunks(rows, self.least_weight)
        return [_embedded(self.model, self.dimensions, self.settings, chunk) for chunk in chunks]


def _embedder(job: Job, data: Dataset, name: str, record: IdentityRecord, like: Dataset) -> _Embedder:
    """In as many dimensions as the larger of `data` and `like` allows.

    Where even the fewest exceed the bound on memory, as in a large channel whose viewers each say a line or two, the
    accounts that no question could judge go without. Against a history, any session can be judged.
    """
    model, settings = record.signals[name], record.settings
    dimensions = min(_dimensions(each.events(name), model.rows_a_window, settings) for each in (data, like))
    crowded = dimensions == settings.dimensions_at_any_size and not job.known_from(name)
    least = min(settings.least_weight, settings.least_known) if crowded else 0
    return _Embedder(name, model, _usable(model, dimensions), least, settings)


def all_sessions(data: Dataset, name: str, embeddings: Sequence[Embeddings] = ()) -> pl.DataFrame:
    """The sessions of a signal, with or without a usable window."""
    if embeddings:
        return embeddings[0].all_sessions
    return data.events(name).by_account.gather(sessions_of).sort("account", "session")


def _key(name: str, model: SignalIdentity, dimensions: int, least_weight: float = 0) -> tuple[object, ...]:
    matrix = zlib.crc32(model.projections[0].matrix.tobytes())
    return "embeddings", name, _usable(model, dimensions), least_weight, matrix


def _usable(model: SignalIdentity, dimensions: int) -> int:
    return min(dimensions, max(projection.matrix.shape[1] for projection in model.projections))


def _dimensions(events: Events, rows_a_window: float, settings: IdentitySettings) -> int:
    windows = max(events.source.height / rows_a_window, 1)
    return max(int(settings.values_for_all_windows / windows), settings.dimensions_at_any_size)


def _windower(name: str, model: SignalIdentity) -> Windower:
    return Windower(fingerprint_of(name), model.learned, model.inputs, model.rows_a_window)


def _without_accounts(chunks: list[list[Embedded]], gone: pl.Series) -> list[list[Embedded]]:
    stays = ~pl.col("account").is_in(gone.implode())

    def rest(sessions: pl.DataFrame, sums: np.ndarray, late_sums: np.ndarray, sketches: np.ndarray) -> Embedded:
        having = _PLAYED, pl.col("late_weight").is_not_null()
        played, late = (sessions.select(stays.filter(has)).to_series().to_numpy() for has in having)
        return sessions.filter(stays), sums[played], late_sums[late], sketches[played]

    return [[rest(*embedded) for embedded in chunk] for chunk in chunks]


def _sampler(data: Dataset, sources: Sequence[Dataset], name: str) -> Sampler:
    events, folders = data.events(name), [source.events(name) for source in sources if source.has(name)]
    return data.once(
        ("sampler", name), lambda: Windower.of(fingerprint_of(name), events, folders).sampler(events, folders)
    )


def _learn(
    data: Dataset, sources: Sequence[Dataset], clean: bool, name: str, settings: IdentitySettings
) -> SignalIdentity:
    events, sampler = data.events(name), _sampler(data, sources, name)
    windower = sampler.windower
    chunks = [chunk for part in events.by_account.map_accounts(sampler, without=None) for chunk in part]
    model = SignalIdentity(windower.learned, windower.inputs, windower.rows_a_window, [])
    if not any(chunk.windows.height for chunk in chunks):
        return model
    sample, dimensions = joined(chunks, events.drawn["account"]), _dimensions(events, model.rows_a_window, settings)
    layout = Layout.of(sample, events.source.dated, clean)
    model.projections.extend(learn_projections(sample.values, layout, windower.blocks, dimensions, settings))
    if sampler.complete:  # the windows are at hand, which spares a second pass
        embedded = in_threads(partial(_embedded, model, dimensions, settings), chunks)
        data.once(_key(name, model, dimensions), partial(_assembled, name, model, embedded))
    return model
