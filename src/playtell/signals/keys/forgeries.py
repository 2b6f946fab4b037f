"""Retypes real text as a script would have, at the person's speed and on their clock.

Many forge one aspect and leave the rest human. If everything changed at once, a learner would find the easiest
difference and pass any bot that lacked it.
"""

import numpy as np
import polars as pl

from playtell.signals.events import Learned
from playtell.signals.keys import layout
from playtell.signals.keys.presses import LOG_OFFSET, LONGEST_GAP, Contexts, Presses, log_time, typed_presses
from playtell.signals.shared import segments

CONSTANT, UNIFORM, NORMAL, LOG_NORMAL = TIMERS = range(4)
SHORTEST = 0.001


def timed(
    timers: np.ndarray, centre: np.ndarray, spread: np.ndarray, offsets: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A time for each press, from its segment's timer, centre in seconds and relative spread."""
    timer, width = segments.each(timers, offsets), segments.each(spread, offsets)
    even, bell = rng.uniform(-1, 1, offsets[-1]), rng.standard_normal(offsets[-1])
    factors = [1 + 0.02 * even, 1 + np.minimum(np.sqrt(3) * width, 0.9) * even, 1 + width * bell, np.exp(width * bell)]
    return np.maximum(segments.each(centre, offsets) * np.choose(timer, factors), SHORTEST)


def events_of(presses: pl.DataFrame, down: np.ndarray, up: np.ndarray) -> pl.DataFrame:
    """Two rows for each of `presses`, with `time` and `event`. A release stays ahead of a later press at its time."""
    twice = presses[np.repeat(np.arange(presses.height), 2)]
    event = pl.Series(["down", "up"]).gather(np.tile([0, 1], presses.height))
    return twice.with_columns(time=np.column_stack([down, up]).ravel(), event=event)


TABLE = 4093
"""Random numbers, from which each account's script takes its times for keys and pairs."""
TABLED_SHARE = 0.35
OWN_GAPS_SHARE = 0.15
"""Of forged holds. Some people hold all keys alike too, so forged holds alone must not be the usual forgery."""
TIMER_SHARES = (0.2, 0.25, 0.3, 0.25)
SHORTEST_GAP = 0.015
SHORTEST_FLIGHT = 0.012
"""A key has to come up before it can go down again."""


def forge(learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    presses = typed_presses(rows).without_modifiers
    forger = _Forger(presses, learned, rng)
    kinds = {
        "timers": (forger.either(forger.timed_holds(), np.array(SHORTEST), 0.7), forger.timed_gaps()),
        "redrawn": (forger.redrawn_holds(), forger.redrawn_gaps()),
        "holds": (
            forger.either(forger.timed_holds(), forger.redrawn_holds()),
            forger.either(presses.gap, forger.tabled_gaps(), OWN_GAPS_SHARE),
        ),
        "gaps": (
            presses.hold,
            forger.either(
                forger.tabled_gaps(), forger.either(forger.timed_gaps(), forger.redrawn_gaps()), TABLED_SHARE
            ),
        ),
    }
    typed = rows.select("account", "session")[presses.row].with_columns(key=_names_of(presses))
    grain = segments.each(presses.grains(), presses.accounts)
    forged = []
    for kind, (hold, gap) in kinds.items():
        down = segments.running_sums(np.where(presses.opens, 2 * LONGEST_GAP, gap), presses.sessions)
        longest = np.maximum(np.roll(segments.only(gap, presses.again), -1) - SHORTEST_FLIGHT, SHORTEST)
        hold = np.fmin(hold, longest)
        down, up = (np.round(time / grain) * grain for time in (down, down + hold))
        forged.append(events_of(typed, down, up).with_columns(forgery=pl.lit(kind)))
    return pl.concat(forged)


def _names_of(presses: Presses) -> pl.Series:
    """With slots dealt in turn, since the new times overlap in other places than the old."""
    slots = pl.Series(layout.SLOTS)
    in_slot = layout.matching(presses.names, layout.SLOT)[presses.key]
    return pl.concat([presses.names, slots]).gather(
        np.where(in_slot, len(presses.names) + np.arange(len(presses)) % len(slots), presses.key)
    )


class _Forger:
    def __init__(self, presses: Presses, learned: Learned, rng: np.random.Generator) -> None:
        self.presses, self.accounts, self.rng = presses, presses.accounts, rng
        contexts = Contexts.of(presses, learned["keys"])
        self.usual_hold = np.nan_to_num(learned["hold"][contexts.key])
        self.usual_gap = np.nan_to_num(learned["gap"][contexts.pair])

    def either(self, first: np.ndarray, second: np.ndarray, share: float = 0.5) -> np.ndarray:
        """The first for a share of the accounts."""
        return np.where(self._uniform(0, 1) < share, first, second)

    def timed_holds(self) -> np.ndarray:
        return self._timed(self.presses.hold)

    def timed_gaps(self) -> np.ndarray:
        """Some scripts rest between words, hesitate before a correction, or know which pairs of keys are quick."""
        role = self.presses.role
        corrects = (role == layout.CORRECTION) & (np.roll(role, 1) != layout.CORRECTION)
        gaps = self._timed(self.presses.gap) * np.exp(self.either(self._uniform(0.2, 1) * self.usual_gap, np.zeros(1)))
        for slower, most in ((np.roll(role == layout.SPACE, 1), 2.5), (corrects, 4)):
            gaps *= np.where(slower, self.either(self._uniform(1, most), np.ones(1)), 1)
        return gaps.clip(SHORTEST_GAP, LONGEST_GAP)

    def tabled_gaps(self) -> np.ndarray:
        """Some scripts take the time for each key from a table of their own, which is only partly like people's."""
        table, keys = self.rng.uniform(-1, 1, TABLE), len(self.presses.names)
        key = segments.owners(self.accounts) * keys + self.presses.key
        pair = key * keys + np.roll(self.presses.key, 1)
        quirks = table[key % TABLE] + self._uniform(0, 1) * table[pair % TABLE]
        quirks += self._uniform(-1, 3) * (self.presses.role == layout.SPACE)
        shift = self._uniform(0.15, 0.6) * quirks + self._uniform(0, 0.8) * self.usual_gap
        return (self._timed(self.presses.gap, 0.15, 0.7) * np.exp(shift)).clip(SHORTEST_GAP, LONGEST_GAP)

    def redrawn_holds(self) -> np.ndarray:
        return self._redrawn(self.presses.hold, self.usual_hold)

    def redrawn_gaps(self) -> np.ndarray:
        return self._redrawn(self.presses.gap, self.usual_gap).clip(max=LONGEST_GAP)

    def _uniform(self, low: float, high: float) -> np.ndarray:
        """One draw an account."""
        return segments.each(self.rng.uniform(low, high, len(self.accounts) - 1), self.accounts)

    def _timed(self, times: np.ndarray, least: float = 0.4, most: float = 1.3) -> np.ndarray:
        """Around the account's own pace, with from `least` to `most` of its spread."""
        count = len(self.accounts) - 1
        mean, deviation = np.nan_to_num(segments.moments(log_time(times), self.accounts))
        timers = self.rng.choice(TIMERS, count, p=TIMER_SHARES)
        spread = deviation * self.rng.uniform(least, most, count)
        return timed(timers, np.exp(mean) - LOG_OFFSET, spread, self.accounts, self.rng)

    def _redrawn(self, times: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """The account's own times in a random order; for half of the accounts, shifted as people's are by key."""
        usual = self.either(usual, np.zeros(1))
        known = np.flatnonzero(~np.isnan(times))
        shuffled = known[np.argsort(segments.owners(self.accounts)[known] + self.rng.random(len(known)))]
        redrawn = np.zeros(len(times))
        redrawn[known] = np.exp((log_time(times) - usual)[shuffled] + usual[known]) - LOG_OFFSET
        return redrawn.clip(min=0)
