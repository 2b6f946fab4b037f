"""When two accounts were there: together, in turns, or one after the other."""

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.logs.values.times import DAY
from playtell.scorers.identity.logins.model import LoginModel
from playtell.signals.logins.visits import BREAK, Logins, Spans

_SLACK = 5.0
"""Seconds by which a logout may be written after the login that followed it."""
_SHORTEST_LOG = 30 * DAY


def with_timing(pairs: pl.DataFrame, logins: Logins, messages: Spans | None, model: LoginModel) -> pl.DataFrame:
    """Also with the `timing` that describes a pair, if any, and the counts behind it.

    Those are the seconds `together`, `hand_overs`, `answers` (the fewer of each one's) and the `pause` before the
    first login of the `newer` account. `closed` says that logouts show when both were online.
    """
    settings, accounts = model.settings, logins.accounts
    first, last, online, closed = (accounts[name].to_numpy() for name in ("first", "last", "online", "closed"))
    a, b = (pairs[end].to_numpy().astype(np.int64) for end in "ab")
    turned = (first[a] > first[b]) | ((first[a] == first[b]) & (last[a] > last[b]))
    old, new = np.where(turned, b, a), np.where(turned, a, b)
    together, there, back, pause = _meetings(old, new, logins.visits, -_SLACK, settings.hand_over)
    answers = np.minimum(*_meetings(old, new, messages, 0.0, settings.answer)[1:3]) if messages else np.zeros(len(a))
    gap, known, visits = first[new] - last[old], closed[old] & closed[new], logins.visits.size
    hand_overs = (there + back) * known
    seconds, share = settings.together
    follows = closed[old] & (pause >= -_SLACK)
    conditions = {
        "talk": answers >= settings.fewest_answers,
        "together": together >= np.maximum(seconds, share * np.minimum(online[old], online[new])),
        "hand-over": follows & (pause <= settings.hand_over),
        "soon": follows & (pause <= settings.soon),
        # Without logouts, whoever logged in a while ago may be there still.
        "after": gap > np.where(closed[old], 0, BREAK),
        "turns": hand_overs >= np.maximum(2, 0.1 * np.minimum(visits[old], visits[new])),
        "apart": known,
        "unseen": np.isfinite(gap),
    }
    level = np.select(list(conditions.values()), range(len(conditions)), len(conditions))
    one, house = np.ones((2, len(a)))
    debuts = _Debuts(first, settings.spare_accounts)
    for number, timing in enumerate(conditions):
        own = np.flatnonzero(level == number)
        shares, chance = _shares(timing, old[own], new[own], logins, debuts, model)
        # Half, because either of a person's accounts may be the older one.
        ratios = np.array(shares).reshape(2, -1) / (2 * chance)
        most = min(settings.most_timing, settings.odds_alone / model.prior(accounts.height))
        one[own], house[own] = ratios / np.maximum(ratios.max(axis=0) / most, 1)
    timings = pl.Series([*conditions, None], dtype=pl.Enum(list(conditions))).gather(level)
    counts = {"together": together, "hand_overs": hand_overs, "answers": answers, "pause": pause}
    return pairs.with_columns(
        **{name: values.astype(np.float32) for name, values in counts.items()},
        timing=timings,
        newer=new.astype(np.uint32),
        succeeds=gap >= -_SLACK,
        closed=known,
        timing_one=one,
        timing_house=house,
    )


class _Debuts:
    """When accounts were first seen, which says how likely a stranger is to turn up at any time."""

    def __init__(self, first: np.ndarray, spare: float) -> None:
        self._times, self._spare = np.sort(first[np.isfinite(first)]), spare
        self._length = max(np.ptp(self._times), _SHORTEST_LOG) if len(self._times) else _SHORTEST_LOG

    def share(self, start: np.ndarray, end: np.ndarray, own: int) -> np.ndarray:
        """Of strangers, between two times. So many of the debuts there are the pair's `own`."""
        count = np.searchsorted(self._times, end, "right") - np.searchsorted(self._times, start) - own
        even = ((end - start) / self._length).clip(0, 1)
        return (count.clip(0) + self._spare * even) / (len(self._times) + self._spare)


def _shares(
    timing: str, old: np.ndarray, new: np.ndarray, logins: Logins, debuts: _Debuts, model: LoginModel
) -> tuple[tuple[np.ndarray | float, np.ndarray | float], np.ndarray]:
    """How often this timing is seen: for one person and for housemates, and then for strangers."""
    settings = model.settings
    first, last = (logins.accounts[name].to_numpy() for name in ("first", "last"))
    if timing == "after":
        edges = np.array(settings.pause_edges)
        at = np.searchsorted(edges[1:-1], first[new] - last[old])
        one, house = settings.timings[timing]
        chance = debuts.share(last[old] + edges[at], np.maximum(last[old] + edges[at + 1], first[new]), own=1)
        return (one * np.array(model.pauses)[at], house * np.array(settings.housemates_pauses)[at]), chance
    if timing in ("hand-over", "soon"):
        a_second = debuts.share(first[new] - DAY / 2, first[new] + DAY / 2, own=1) / DAY
        width = settings.hand_over if timing == "hand-over" else settings.soon
        return settings.timings[timing], (a_second * width * logins.visits.size[old]).clip(max=1)
    meanwhile = debuts.share(first[old], last[old] + BREAK, own=2)
    if timing != "unseen":
        return settings.timings[timing], settings.strangers_meet[timing] * meanwhile
    one, house = np.sum([shares for name, shares in settings.timings.items() if name not in ("after", "talk")], axis=0)
    return (one, house), meanwhile


def _meetings(left: np.ndarray, right: np.ndarray, spans: Spans, least: float, most: float) -> np.ndarray:
    """Four rows, a column a pair: the seconds of overlap, how often each began within some seconds of the other's end,
    and the seconds from the left one's last end to the right one's first start."""
    counts = np.zeros((4, len(left)))
    _meet(left, right, *spans, least, most, counts)
    return counts


@kernel
def _after(times: np.ndarray, low: int, high: int, time: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if times[middle] <= time else (low, middle)
    return low


@kernel
def _meet(
    left: np.ndarray,
    right: np.ndarray,
    first: np.ndarray,
    size: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    least: float,
    most: float,
    counts: np.ndarray,
) -> None:
    """The cost follows the smaller account."""
    overlap, before, after, pause = counts[0], counts[1], counts[2], counts[3]
    for pair in range(len(left)):
        few, many = left[pair], right[pair]
        low, high = first[few], first[few] + size[few]
        pause[pair] = np.nan
        if size[few] and size[many]:
            debut = start[first[many]]
            pause[pair] = debut - end[max(_after(start, low, high, debut) - 1, low)]
        if size[few] > size[many]:
            few, many = many, few
        low, high = first[many], first[many] + size[many]
        for own in range(first[few], first[few] + size[few]):
            at = _after(start, low, high, start[own])
            if at > low:
                overlap[pair] += max(min(end[own], end[at - 1]) - start[own], 0)
                latest = own == first[few] or start[own - 1] < start[at - 1]
                before[pair] += latest and least <= start[own] - end[at - 1] <= most
            if at < high and (own + 1 == first[few] + size[few] or start[own + 1] >= start[at]):
                after[pair] += least <= start[at] - end[own] <= most
            while at < high and start[at] < end[own]:
                overlap[pair] += min(end[own], end[at]) - start[at]
                at += 1
