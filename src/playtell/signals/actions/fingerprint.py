"""A player's habits in the order and the rhythm of their actions."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.pictures import Bars, Card, Picture, Quote
from playtell.signals.actions.vocabulary import SLOTS, Actions, earlier, encode, learn_vocabulary, token_count
from playtell.signals.events import Events, Learned
from playtell.signals.fingerprint import Block, Fingerprint, Windows
from playtell.signals.shared.segments import bins_of, each
from playtell.signals.shared.traits import others_in, telling

WINDOW_SECONDS = 180.0
WINDOW_ACTIONS = 60
"""In a slow game, a window lasts as long as this many actions usually take."""
FEWEST_ACTIONS = 12
PHASES = np.array([1 / 27, 1 / 9, 1 / 3, 2 / 3])
_LEAST_INFORMATION = 0.01
"""In bits an action, beyond what chance gives."""
GAP_BINS = 10
PATTERNS = {"triples": 600, "paced_pairs": 600, "pairs": 60}
"""With how many of the commonest are counted."""
MOST_BARS, COMBINATION = 10, 3
_FEWEST_OCCURRENCES = 3
_OFF_THE_TICK = 1.1  # a quantile of a game clock's gaps lies on a tick, where rounding would choose the bin


class ActionsFingerprint(Fingerprint):
    contrasted_rows = 1200

    def learn(self, events: Events) -> Learned:
        rows = events.sample()
        learned = learn_vocabulary(rows)
        actions = encode(learned, rows)
        gaps = np.diff(actions.time)[np.diff(actions.session) == 0]
        gaps = gaps if len(gaps) else np.zeros(1)
        learned["gap_edges"] = np.quantile(gaps, np.arange(1, GAP_BINS) / GAP_BINS) * _OFF_THE_TICK
        usual_gap = float(gaps.clip(max=np.quantile(gaps, 0.95)).mean())
        learned["seconds"] = max(WINDOW_SECONDS, WINDOW_ACTIONS * usual_gap)
        learned["phases"] = _phases(actions, learned["seconds"])
        patterns = zip(PATTERNS.items(), _patterns(learned, actions), strict=False)
        return learned | {name: _commonest(codes, most) for (name, most), codes in patterns}

    def contrast(
        self, events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
    ) -> list[list[Picture]]:
        return _side_by_side(events, rows, names, alike)

    def blocks(self, learned: Learned) -> Sequence[Block]:
        pauses = len(learned["pairs"]) * GAP_BINS
        return [
            Block("the mix of actions", (len(learned["phases"]) + 1) * token_count(learned), id="mix"),
            Block("the order of actions", len(learned["triples"]), id="triples"),
            Block("the pace of favourite combinations", len(learned["paced_pairs"]), id="paced_pairs"),
            Block("the pauses between actions", pauses, id="pauses"),
            Block("the pauses between actions", pauses, id="cumulative_pauses"),
            Block("how work is spread over hotkeys", SLOTS, id="slots"),
        ]

    def windows(self, learned: Learned, rows: pl.DataFrame) -> Windows:
        actions = encode(learned, rows)
        first, sizes, window, elapsed = _cut(actions, learned["seconds"])
        index = rows.select("account", "session", start="time")[first]
        index = index.with_columns(end=actions.time[first + sizes - 1], weight=np.minimum(sizes / WINDOW_ACTIONS, 1.0))

        *patterns, pace = _patterns(learned, actions)
        tokens, kinds = token_count(learned), len(learned["slotted"])
        possible = tokens**3, tokens**2 * GAP_BINS, kinds**2
        triple, paced, pair = map(_places, patterns, (learned[name] for name in PATTERNS), possible)
        mix = bins_of(elapsed, learned["phases"]).astype(np.int32) * tokens + actions.token
        pause = pair * GAP_BINS + pace
        starts = np.cumsum([0, *(block.width for block in self.blocks(learned))])
        values = np.zeros((len(first), starts[-1]), np.float32)
        *counted, pauses, cumulative, last, _ = starts
        for columns, start in zip((mix, triple, paced, pause, actions.slot), (*counted, pauses, last), strict=True):
            _count(window, columns.astype(np.int32, copy=False), start, values)

        _finish(values, pauses, cumulative, np.log1p(np.arange(sizes.max(initial=0) + 1, dtype=np.float32)))
        slots = values[:, last:]
        slots[:] = np.sqrt(np.sort(slots / (slots.sum(axis=1, keepdims=True) + 1)))
        return Windows(index, values)


def _phases(actions: Actions, seconds: float) -> np.ndarray:
    """Where windows are cut into phases, as shares of their length. That is only in games whose mix of actions depends
    on the phase, as it does where windows are openings that follow a plan."""
    *_, window, elapsed = _cut(actions, seconds)
    phase = bins_of(elapsed, PHASES)
    counts = np.full((len(PHASES) + 1, actions.kind.max(initial=0) + 1), 1.0)
    np.add.at(counts, (phase[window >= 0], actions.kind[window >= 0]), 1)
    shares = counts / counts.sum()
    information = (shares * np.log2(shares / shares.sum(0) / shares.sum(1, keepdims=True))).sum()
    return PHASES if information >= _LEAST_INFORMATION + counts.size / counts.sum() else PHASES[:0]


def _commonest(codes: np.ndarray, most: int) -> np.ndarray:
    codes, counts = np.unique(codes[codes >= 0], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:most]
    return codes[order[counts[order] >= _FEWEST_OCCURRENCES]]


def _places(codes: np.ndarray, vocabulary: np.ndarray, possible: int) -> np.ndarray:
    """In the vocabulary, or -1."""
    table = np.zeros(possible + 1, np.int16)
    table[vocabulary] = np.arange(1, len(vocabulary) + 1)
    return table.take(codes) - 1


def _cut(actions: Actions, seconds: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Cut each session into windows of equal length. Return their first events and sizes, then each event's window or
    -1, and how far into that it lies."""
    sessions = actions.sessions
    opening = actions.time[sessions[:-1]]
    lasting = np.maximum(actions.time[sessions[1:] - 1] - opening, 1e-9)
    parts = np.maximum(np.round(lasting / seconds), 1)
    part = np.floor((actions.time - each(opening, sessions)) * each(parts / lasting, sessions))
    np.minimum(part, each(parts - 1, sessions), out=part)
    cuts = np.union1d(sessions, np.flatnonzero(part != earlier(part, 1)))
    first, sizes = cuts[:-1], np.diff(cuts)
    usable = sizes >= FEWEST_ACTIONS
    window = each(np.where(usable, np.cumsum(usable) - 1, -1), cuts)
    return first[usable], sizes[usable], window, (actions.time - each(actions.time[first], cuts)) / seconds


def _patterns(learned: Learned, actions: Actions) -> np.ndarray:
    """For each event, the code of each of `PATTERNS` that it ends, or -1. Then the bin of the pause before it."""
    codes, edges = np.full((len(PATTERNS) + 1, len(actions.time)), -1, np.int32), np.array(learned["gap_edges"])
    events = np.require(actions.time, requirements="W"), actions.kind, actions.token, actions.sessions
    _find_patterns(*events, np.array(learned["streams"]), token_count(learned), edges, codes)
    return codes


@kernel
def _find_patterns(
    time: np.ndarray,
    kind: np.ndarray,
    token: np.ndarray,
    sessions: np.ndarray,
    streams: np.ndarray,
    tokens: int,
    edges: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Triples and paced pairs are of deliberate actions, which `streams` are not."""
    for session in range(len(sessions) - 1):
        first, last, second_last = sessions[session], -1, -1
        for event in range(first, sessions[session + 1]):
            gap, since, pause, pace = time[event] - time[max(event - 1, 0)], time[event] - time[last], 0, 0
            for edge in range(GAP_BINS - 1):
                pause += gap > edges[edge]
                pace += since > edges[edge]
            codes[3, event] = pause
            if event > first:
                codes[2, event] = kind[event - 1] * len(streams) + kind[event]
            if not streams[kind[event]]:
                pair = token[last] * tokens + token[event]
                codes[0, event] = token[second_last] * tokens * tokens + pair if second_last >= 0 else -1
                codes[1, event] = pair * GAP_BINS + pace if last >= 0 else -1
                last, second_last = event, last


@kernel
def _count(window: np.ndarray, columns: np.ndarray, start: int, values: np.ndarray) -> None:
    for event in range(len(window)):
        if window[event] >= 0:
            values[window[event], start + max(columns[event], 0)] += columns[event] >= 0


@kernel
def _finish(values: np.ndarray, pauses: int, cumulative: int, logarithms: np.ndarray) -> None:
    """Counts become logarithms. Those of pauses become shares: their roots, and their running sums."""
    for row in range(len(values)):
        for column in range(pauses):
            values[row, column] = logarithms[np.uint32(values[row, column])]
        for first in range(pauses, cumulative, GAP_BINS):
            total, so_far = np.float32(1), np.float32(0)
            for column in range(first, first + GAP_BINS):
                total += values[row, column]
            for column in range(first, first + GAP_BINS if total > 1 else first):
                share = values[row, column] / total
                so_far += share
                values[row, column], values[row, column - pauses + cumulative] = np.sqrt(share), so_far


def _side_by_side(
    events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
) -> list[list[Picture]]:
    """Their hotkeys, and the combinations that they share or differ in."""
    habits, side = telling(others_in(events), rows, _with_combinations, alike), pl.col("side")
    counts = rows.group_by("pair", "action").agg(own=(side == 0).sum(), other=side.sum())
    shares = counts.with_columns((pl.col("own", "other") * 100 / pl.col("own", "other").sum().over("pair")).round(1))
    numbered = pl.col("action").str.contains("[0-9]")
    shares = shares.filter(numbered | ~numbered.any().over("pair"))
    commonest = shares.sort(pl.col("own") + pl.col("other"), "action", descending=True).group_by("pair").head(MOST_BARS)
    bars = {
        pair: rest for pair, *rest in commonest.sort("action").group_by("pair").agg("action", "own", "other").rows()
    }

    def pictures(pair: int, own: str, other: str) -> list[Picture]:
        actions, first, second = bars.get(pair, ([], [], []))
        mix = Bars(
            title="Hotkeys and actions",
            labels=list(map(Quote, actions)),
            own=first,
            other=second,
            own_name=own,
            other_name=other,
            axis="% of all actions",
            peers=alike,
        )
        combinations = Card(
            title="Combinations that both use, and few others do" if alike else "Combinations that changed",
            header=["Actions", own, other, "Other accounts that have it"],
            rows=[[Quote(each.text), *each.uses] for each in habits[pair]],
            marked=list(range(len(habits[pair]))),
        )
        return [combinations, mix] if habits[pair] else [mix]

    return [pictures(pair, *own) for pair, own in enumerate(names)]


def _with_combinations(rows: pl.DataFrame) -> pl.DataFrame:
    """An action that is repeated counts once."""
    action, apart = pl.col("action"), pl.col("account").ne_missing(pl.col("account").shift(COMBINATION - 1))
    steps = pl.concat_str([action.shift(back) for back in reversed(range(COMBINATION))], separator=" → ")
    rows = rows.filter(action.ne_missing(action.shift())).with_columns(trait=pl.when(~apart).then(steps))
    return rows.drop_nulls("trait").with_columns(pl.concat_list("trait"))
