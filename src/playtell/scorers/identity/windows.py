"""Windows and the sessions that they come from, a bounded number at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from playtell.learning.vectors import positions
from playtell.memo import cached_property
from playtell.scorers import require_measured
from playtell.signals import Block, Events, Fingerprint, Learned
from playtell.signals.events import SAMPLE_ROWS, run_offsets, sessions_of
from playtell.signals.fingerprint import blocks_by_id
from playtell.signals.shared.segments import ranges

SESSION = ["account", "session"]
MOST_WINDOWS = 24_000
MOST_VALUES = 40_000_000
"""Of the windows that are learned from."""
THINNED_SHARE = 0.5
"""Of those limits, for logs that exceed them: there the pass over all rows needs the time."""
LEAST_FROM_A_FOLDER = 2000
"""Windows. Folders are cut down to the smallest of them, but a tiny one does not starve the model."""
WINDOWS_AN_ACCOUNT = 16
SESSIONS_AN_ACCOUNT = 6
VALUES_A_CHUNK = 2_500_000
_LEAST_WEIGHT = 1e-6
_PROBES = 24
_PROBED_ROWS = 4000


@dataclass(frozen=True)
class Chunk:
    """Whole sessions and their windows."""

    sessions: pl.DataFrame
    """As from `sessions_of`."""
    windows: pl.DataFrame
    """`of` (a row of `sessions`, ascending), `start` and `weight`."""
    values: np.ndarray


@dataclass(frozen=True)
class Windower:
    fingerprint: Fingerprint
    learned: Learned
    inputs: list[str]
    """The IDs of the blocks that are wanted, in order."""
    rows_a_window: float

    @classmethod
    def of(cls, fingerprint: Fingerprint, events: Events, folders: Sequence[Events] = ()) -> "Windower":
        """The rows that go to a window are estimated on accounts drawn in proportion to their rows."""
        learned, sizes = fingerprint.learn(_mixed(folders) if folders else events), events.drawn
        places = (np.arange(_PROBES) + 0.5) / _PROBES * sizes["rows"].sum()
        drawn = sizes[np.searchsorted(sizes["rows"].cum_sum(), places)] if sizes.height else sizes
        rows = events.of_accounts(drawn["account"], _PROBED_ROWS)
        windows = fingerprint.windows(learned, rows).index.group_by("account").len()
        drawn = drawn.join(windows, on="account", how="left", maintain_order="left").fill_null(0)
        rate = (drawn["len"] / drawn["rows"].clip(upper_bound=_PROBED_ROWS)).sum() / _PROBES
        inputs = [name for name, block in blocks_by_id(fingerprint, learned).items() if block.width]
        return cls(fingerprint, learned, inputs, 1 / max(float(rate), 1 / _PROBED_ROWS))

    @cached_property
    def blocks(self) -> dict[str, Block]:
        measured = blocks_by_id(self.fingerprint, self.learned)
        require_measured("habit", self.inputs, measured)
        return {name: measured[name] for name in self.inputs}

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks.values())

    @cached_property
    def _columns(self) -> np.ndarray | slice:
        measured = blocks_by_id(self.fingerprint, self.learned)
        starts = dict(zip(measured, np.cumsum([0, *(block.width for block in measured.values())]), strict=False))
        columns = np.array([starts[name] + n for name, block in self.blocks.items() for n in range(block.width)], int)
        return slice(len(columns)) if np.array_equal(columns, np.arange(len(columns))) else columns

    def chunks(self, rows: pl.DataFrame, least_weight: float = 0) -> Iterator[Chunk]:
        """At least one. An account that fits in one keeps its windows only if they weigh `least_weight` in all."""
        offsets, accounts = run_offsets(rows, *SESSION), run_offsets(rows, "account")
        most = max(VALUES_A_CHUNK / max(self.width, 1) * self.rows_a_window, 1)
        account = accounts.searchsorted(offsets[:-1], side="right") - 1
        fits = np.diff(accounts)[account] <= most
        chunk = np.where(fits, accounts[account], offsets[:-1]) // most
        everyone = sessions_of(rows, offsets)
        for first, end in pairwise([0, *(np.flatnonzero(np.diff(chunk)) + 1).tolist(), len(chunk)]):
            sessions = everyone[first:end]
            own = rows if sessions.height == everyone.height else rows[int(offsets[first]) : int(offsets[end])]
            windows = self.fingerprint.windows(self.learned, own)
            numbered = sessions.select(SESSION).with_row_index("of")
            index = windows.index.join(numbered, on=SESSION, how="left", maintain_order="left")
            typed = index.select(pl.col("of").cast(pl.Int64), pl.col("start", "weight").cast(pl.Float64))
            typed = typed.with_columns(pl.col("weight").clip(_LEAST_WEIGHT))
            values, of = windows.values[:, self._columns], first + typed["of"].to_numpy()
            if least_weight:
                kept = (np.bincount(account[of], typed["weight"])[account[of]] >= least_weight) | ~fits[of]
                typed, values = (typed, values) if kept.all() else (typed.filter(kept), values[kept])
            yield Chunk(sessions, typed, values)

    def sampler(self, events: Events, folders: Sequence[Events] = ()) -> "Sampler":
        """Each of the `folders` gives as many windows."""
        sizes = [each.drawn for each in folders or [events]]
        rows = [int(each["rows"].sum()) for each in sizes]
        budget = min(MOST_WINDOWS, MOST_VALUES / max(self.width, 1)) * self.rows_a_window / len(sizes)
        budget *= THINNED_SHARE if min(rows) > budget else 1
        budget = min(budget, max(min(rows), LEAST_FROM_A_FOLDER * self.rows_a_window))
        quotas = pl.concat([self._quotas(each, budget) for each in sizes]).group_by("account").sum()
        return Sampler(self, quotas, max(rows) <= budget)

    def _quotas(self, sizes: pl.DataFrame, budget: float) -> pl.DataFrame:
        """The accounts to learn from, with the `most` rows of each."""
        if sizes["rows"].sum() <= budget:
            return sizes.select("account", most=pl.col("rows").cast(pl.Float64))
        most = max(budget / sizes.height, WINDOWS_AN_ACCOUNT * self.rows_a_window)
        too_small = pl.col("rows") < 2 * self.rows_a_window
        sizes = sizes.sort(too_small, maintain_order=True)
        return sizes.filter(pl.col("rows").clip(upper_bound=int(most)).cum_sum() <= budget).select("account", most=most)


@dataclass(frozen=True)
class Sampler:
    """The pass that gives the windows to learn from."""

    windower: Windower
    quotas: pl.DataFrame
    complete: bool
    """They are all that there are."""

    def __call__(self, rows: pl.DataFrame) -> list[Chunk]:
        return list(self.windower.chunks(_thinned(rows, self.quotas)))


def _mixed(folders: Sequence[Events]) -> Events:
    """An equal sample of each."""
    samples = [folder.sample(rows=SAMPLE_ROWS // len(folders)) for folder in folders]
    return Events.of(pl.concat(samples, how="diagonal_relaxed"), folders[0].source.dated)


def joined(chunks: Sequence[Chunk], accounts: pl.Series) -> Chunk:
    """A copy whose windows follow the `accounts`, whatever the partitions were. So its `of` does not ascend."""
    sessions, position = sorted_sessions([chunk.sessions for chunk in chunks])
    firsts = np.cumsum([0] + [chunk.sessions.height for chunk in chunks])
    of = np.concatenate([position[s.windows["of"].to_numpy() + n] for s, n in zip(chunks, firsts, strict=False)])
    order = np.lexsort([of, positions(sessions["account"], accounts)[of]])
    windows = pl.concat([chunk.windows for chunk in chunks]).with_columns(of=of)[order]
    return Chunk(sessions, windows, scattered([chunk.values for chunk in chunks], np.argsort(order)))


def sorted_sessions(parts: Sequence[pl.DataFrame]) -> tuple[pl.DataFrame, np.ndarray]:
    """One sorted frame, and where each row of the parts went."""
    sessions = pl.concat(parts).with_row_index("_was").sort(SESSION)
    return sessions.drop("_was"), np.argsort(sessions["_was"].to_numpy())


def scattered(parts: Sequence[np.ndarray], position: np.ndarray) -> np.ndarray:
    """The rows of all parts, each moved to its `position`."""
    rows = np.empty((len(position), parts[0].shape[1]), np.float32)
    for part, places in zip(parts, np.split(position, np.cumsum([len(part) for part in parts])), strict=False):
        rows[places] = part
    return rows


def _thinned(rows: pl.DataFrame, quotas: pl.DataFrame) -> pl.DataFrame:
    """About the `most` rows of each account in `quotas`: the openings of sessions spread over all that it has."""
    accounts = _runs(rows, "account").join(quotas, on="account", maintain_order="left")
    rows = _kept(rows, accounts)
    if (accounts["size"] <= accounts["most"]).all():
        return rows
    size, most_rows = pl.col("size"), pl.col("most")
    longest = (most_rows / pl.len().clip(upper_bound=SESSIONS_AN_ACCOUNT)).ceil().cast(pl.Int64)
    cut = pl.when(size.sum() > most_rows).then(pl.min_horizontal(size, longest)).otherwise(size)
    turn = (pl.int_range(pl.len()) * (most_rows / size.sum()).clip(upper_bound=1)).floor()
    sessions = (
        _runs(rows, *SESSION)
        .join(quotas, on="account", maintain_order="left")
        .with_columns(cut.over("account"))
        .filter(turn.is_first_distinct().over("account"))
    )
    return _kept(rows, sessions)


def _runs(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """The `account`, `first` row and `size` of each run of equal values."""
    offsets = run_offsets(rows, *columns)
    return rows.select("account")[offsets[:-1]].with_columns(first=offsets[:-1], size=np.diff(offsets))


def _kept(rows: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    firsts, sizes = runs["first"].to_numpy(), runs["size"].to_numpy()
    return rows if sizes.sum() == rows.height else rows[ranges(firsts, sizes)]


def sittings(sessions: pl.DataFrame) -> np.ndarray:
    """A number for each account's match, or for its session where that has none. A sitting cannot vouch for itself."""
    first = pl.when(pl.col("match").is_null()).then("row").otherwise(pl.col("row").min().over("account", "match"))
    return sessions.with_row_index("row").select(first.rank("dense")).to_series().to_numpy().astype(np.int64) - 1
