"""Pairs key events into presses, leaves out those whose timing is not a hand's, and learns each key's norms."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.memo import cached_property
from playtell.runner import once_a_visit
from playtell.signals.events import Learned, numbered, run_offsets
from playtell.signals.keys import layout
from playtell.signals.shared import segments

LONGEST_HOLD = 5.0
LONGEST_REPEAT_DELAY = 1.1
LONGEST_GAP = 3.0
"""Seconds. After a longer one, typing starts afresh."""
BURST_GAP = 0.01
INSTANT_HOLD, INSTANT_FLIGHT = 0.005, 0.0015
SLOWEST_REPEAT = 0.06
LOG_OFFSET = 0.02
"""Added before a logarithm, so that the rounding of short times matters little."""
GRAINS = (0.1, 0.05, 1 / 30, 0.02, 1 / 60, 1 / 64, 0.01, 0.008, 0.004, 0.001)
"""The steps in which clocks and keyboards are known to tick."""
GRAIN_SAMPLE = 48
ON_THE_GRAIN = 0.75


@dataclass(frozen=True)
class Presses:
    """An entry a press, in order."""

    row: np.ndarray
    time: np.ndarray
    hold: np.ndarray
    opens: np.ndarray
    """It does not follow on from the press before."""
    key: np.ndarray
    """A position in `names`."""
    names: pl.Series
    """The distinct keys. The first is null, for rows that name none."""
    session_rows: np.ndarray
    account_rows: np.ndarray
    """Offsets in the rows that the presses came from."""

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def gap(self) -> np.ndarray:
        """Since the press before."""
        return segments.only(self.time - segments.before(self.time), ~self.opens)

    @cached_property
    def flight(self) -> np.ndarray:
        """Since the release of the press before; negative where they overlap."""
        return self.gap - segments.before(self.hold)

    @cached_property
    def log_gap(self) -> np.ndarray:
        return log_time(self.gap)

    @cached_property
    def log_hold(self) -> np.ndarray:
        return log_time(self.hold)

    @cached_property
    def role(self) -> np.ndarray:
        return layout.roles(self.names)[self.key]

    @cached_property
    def vague(self) -> np.ndarray:
        """Its name stands for many keys."""
        return layout.stand_for_many(self.names)[self.key]

    @cached_property
    def again(self) -> np.ndarray:
        """It is known to be of the same key as the press before."""
        return (self.key == np.roll(self.key, 1)) & ~self.vague & ~self.opens

    @cached_property
    def sessions(self) -> np.ndarray:
        return self.within(self.session_rows)

    @cached_property
    def accounts(self) -> np.ndarray:
        return self.within(self.account_rows)

    def within(self, row_offsets: np.ndarray) -> np.ndarray:
        """Offsets of the presses in each run of rows."""
        return np.searchsorted(self.row, row_offsets)

    def take(self, chosen: np.ndarray, joined: bool = False) -> "Presses":
        """Those at some rising positions. Unless `joined`, no gap is measured across the others."""
        if len(chosen) == len(self):
            return self
        run = np.cumsum(self.opens)[chosen]
        opens = np.diff(run, prepend=-1) > 0
        if not joined:
            opens |= np.diff(chosen, prepend=-1) > 1
        kept = {name: getattr(self, name)[chosen] for name in ("row", "time", "hold", "key")}
        return replace(self, opens=opens, **kept)

    def of_accounts(self, chosen: np.ndarray) -> "Presses":
        """Those of the accounts in a mask, which are then the only ones that `accounts` counts."""
        kept = self.take(np.flatnonzero(segments.each(chosen, self.accounts)))
        return replace(kept, account_rows=self.account_rows[np.append(chosen, True)])

    @cached_property
    def without_modifiers(self) -> "Presses":
        # Never this object itself: in its own cache, that would keep a part's arrays until the next collection.
        return replace(self.take(np.flatnonzero(self.role != layout.MODIFIER), joined=True))

    def grains(self) -> np.ndarray:
        """The step of each account's clock, in seconds."""
        chosen = segments.spread(self.accounts, GRAIN_SAMPLE)
        sampled = np.searchsorted(chosen, self.accounts)
        times = np.column_stack([self.gap[chosen], self.hold[chosen]]).ravel()
        # Equal times fit many grains, and show a timer in the typist rather than in the clock.
        varied = segments.deviations(self.gap[chosen], sampled)
        fits = [
            (segments.means(np.cos(times * np.float32(2 * np.pi / grain)), 2 * sampled) > ON_THE_GRAIN)
            & (varied > grain / 4)
            for grain in GRAINS
        ]
        return np.select(fits, GRAINS, GRAINS[-1])


def log_time(seconds: np.ndarray) -> np.ndarray:
    return np.log(seconds + np.float32(LOG_OFFSET))


def soft_log(seconds: np.ndarray) -> np.ndarray:
    """Like `log_time`, for times that can be negative."""
    return np.copysign(np.log(1 + np.abs(seconds) / np.float32(3 * LOG_OFFSET)), seconds)


def presses_of(rows: pl.DataFrame) -> Presses:
    """Every press of whole sessions that is released."""
    keys = rows["key"] if "key" in rows.columns else pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    key, named = numbered(keys)
    key, named = key + (not named.null_count()), named.drop_nulls()
    time, sessions = rows["time"].to_numpy(writable=True), run_offsets(rows, "account", "session")
    down, up = (rows["event"].eq_missing(event).to_numpy() & np.isfinite(time) for event in ("down", "up"))
    (release, link), (head, tail) = np.full((2, len(time)), -1), np.full((2, len(named) + 1), -1)
    _pair(time, key, down, up, sessions, release, link, head, tail, np.zeros(len(time), bool))
    row = np.flatnonzero(release >= 0)
    opens = np.diff(time[row], prepend=-np.inf) > LONGEST_GAP
    first = np.searchsorted(row, sessions)
    opens[first[first < len(row)]] = True
    hold = (time[release[row]] - time[row]).astype(np.float32)
    # Which slot a press gets follows from the timing, so it would give any change of timing away: they count as one.
    names = pl.concat([pl.Series([None], dtype=pl.String), named]).str.replace(layout.SLOT, layout.SLOTS[0])
    slots = layout.matching(names, layout.SLOT)
    merged = np.where(slots, slots.argmax(), np.arange(len(names)))
    accounts = sessions[run_offsets(rows.select("account")[sessions[:-1]], "account")]
    return Presses(row, time[row], hold, opens, merged[key[row]], names, sessions, accounts)


@once_a_visit
def typed_presses(rows: pl.DataFrame) -> Presses:
    """Without bursts, which come from lag spikes, stenographers' chords and text expanders as well as from bots."""
    presses = presses_of(rows)
    close = presses.gap < BURST_GAP
    next_close, instant = np.roll(close, -1), presses.hold < INSTANT_HOLD
    middle = close & next_close
    burst = middle | np.roll(middle, 1) | np.roll(middle, -1) | (instant & (close | next_close))
    # Some systems report a held key as a release and a new press at the same moment, many times a second.
    repeated = (presses.key == np.roll(presses.key, 1)) & (np.abs(presses.flight) < INSTANT_FLIGHT)
    repeated &= (presses.hold < SLOWEST_REPEAT) & (presses.hold > INSTANT_HOLD)
    repeated &= np.roll(repeated, 1) | np.roll(repeated, -1)
    mostly = segments.each(segments.means(burst, presses.sessions) > 0.5, presses.sessions)
    return presses.take(np.flatnonzero(~(burst | repeated | (mostly & instant))))


@kernel
def _pair(
    time: np.ndarray,
    key: np.ndarray,
    down: np.ndarray,
    up: np.ndarray,
    sessions: np.ndarray,
    release: np.ndarray,
    link: np.ndarray,
    head: np.ndarray,
    tail: np.ndarray,
    paired: np.ndarray,
) -> None:
    """Finds the row that releases each press. One code may stand for many keys, so several can be down at once: they
    `link` up from the key's `head` to its `tail`."""
    for session in range(len(sessions) - 1):
        start, end = sessions[session], sessions[session + 1]
        # Backwards, matching like brackets, so that a lost event does not shift the pairs after it.
        for i in range(end - 1, start - 1, -1):
            later, following = head[key[i]], min(i + 1, end - 1)
            if up[i]:
                link[i], head[key[i]] = later, i
            elif down[i] and i < later < end and time[later] - time[i] < LONGEST_HOLD:
                paired[i] = paired[later] = True
                head[key[i]] = link[later]
            elif down[i] and down[following] and key[following] == key[i]:
                repeats = time[following] - time[i] < LONGEST_REPEAT_DELAY  # as a held key does
                paired[i], paired[following] = paired[following] and repeats, paired[following] and not repeats
        for i in range(start, end):
            head[key[i]] = -1
        # Forwards: fingers come up in the order in which they went down.
        for i in range(start, end):
            if paired[i] and down[i]:
                link[i] = -1
                if head[key[i]] < 0:
                    head[key[i]] = i
                else:
                    link[tail[key[i]]] = i
                tail[key[i]] = i
            elif paired[i]:
                release[head[key[i]]] = i
                head[key[i]] = link[head[key[i]]]


MOST_KEYS = 64
FEWEST_ACCOUNTS = 5
"""A key or pair that fewer accounts use is not kept: it could spell out what one of them typed."""
PRIOR_PRESSES = 10
FURTHEST = 1.0


@dataclass(frozen=True)
class Contexts:
    """Each press's key, and its pair with the key before, as positions in the learned tables."""

    key: np.ndarray
    pair: np.ndarray

    @classmethod
    def of(cls, presses: Presses, vocabulary: list[str]) -> "Contexts":
        positions = {name: position for position, name in enumerate(vocabulary)}
        key = np.array([positions.get(name, len(vocabulary)) for name in presses.names])[presses.key]
        return cls(key, np.roll(key, 1) * (len(vocabulary) + 1) + key)


def learn_norms(presses: Presses) -> Learned:
    """`keys` (commonest first), and tables by key or pair: `hold`, `gap`, `overlap` and `pair_counts`."""
    accounts = presses.accounts
    account = segments.owners(accounts)
    counts = np.bincount(presses.key, minlength=len(presses.names))
    counts[0] = 0
    counts *= _shared(presses.key, account, len(counts))
    vocabulary = presses.names.gather(np.argsort(-counts, kind="stable")[: min(MOST_KEYS, np.count_nonzero(counts))])
    contexts, size = Contexts.of(presses, vocabulary.to_list()), len(vocabulary) + 1
    listed = np.arange(size) < len(vocabulary)
    pairs = np.outer(listed, listed).ravel() & _shared(contexts.pair, account, size * size)

    def table(values: np.ndarray, context: np.ndarray, kept: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values)
        total = np.bincount(context[known], centred(values, accounts)[known], len(kept))
        return segments.only(total / (np.bincount(context[known], minlength=len(kept)) + PRIOR_PRESSES), kept)

    return {
        "keys": vocabulary.to_list(),
        "hold": table(presses.log_hold, contexts.key, listed),
        "gap": table(presses.log_gap, contexts.pair, pairs),
        "overlap": table(overlaps(presses), contexts.pair, pairs),
        "pair_counts": np.bincount(contexts.pair[~presses.opens], minlength=len(pairs)) * pairs,
    }


def overlaps(presses: Presses) -> np.ndarray:
    return segments.only(presses.flight < 0, ~presses.opens)


def centred(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return (values - segments.each(segments.means(values, offsets), offsets)).clip(-FURTHEST, FURTHEST)


def _shared(context: np.ndarray, account: np.ndarray, size: int) -> np.ndarray:
    return (
        np.bincount(pl.Series(account * size + context).unique().to_numpy() % size, minlength=size) >= FEWEST_ACCOUNTS
    )
