"""A player's habits in the order and the rhythm of their actions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.pictures import Picture
from playtell.signals.actions.contrast import side_by_side
from playtell.signals.actions.vocabulary import SLOTS, Actions, earlier, encode, learn_vocabulary, token_count
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.fingerprint import Block, Fingerprint, Windows
from playtell.signals.shared.segments import bins_of

WINDOW_SECONDS = 180.0
WINDOW_ACTIONS = 60
"""In a slow game, a window lasts as long as this many actions usually take."""
FEWEST_ACTIONS = 12
PHASES = np.array([1 / 27, 1 / 9, 1 / 3, 2 / 3])
_LEAST_INFORMATION = 0.01
"""In bits an action, beyond what chance gives."""
GAP_BINS = 10
MOST_PATTERNS = 600
MOST_PAIRS = 60
_FEWEST_OCCURRENCES = 3
_OFF_THE_TICK = 1.1  # a quantile of a game clock's gaps lies on a tick, where rounding would choose the bin


@dataclass(frozen=True)
class _Patterns:
    """For each event: the code of the pattern that it ends, out of `size` possible, or -1."""

    events: np.ndarray
    codes: np.ndarray
    size: int

    def commonest(self, count: int) -> np.ndarray:
        codes, counts = np.unique(self.codes[self.codes >= 0], return_counts=True)
        order = np.argsort(-counts, kind="stable")[:count]
        return codes[order[counts[order] >= _FEWEST_OCCURRENCES]]

    def columns(self, vocabulary: np.ndarray) -> np.ndarray:
        table = np.zeros(self.size + 1, np.int16)
        table[vocabulary] = np.arange(1, len(vocabulary) + 1)
        return table[self.codes].astype(np.int32) - 1


class ActionsFingerprint(Fingerprint):
    contrasted_rows = 1200

    def learn(self, events: Events) -> Learned:
        rows = events.sample()
        learned = learn_vocabulary(rows)
        actions = encode(learned, rows)
        gaps = actions.gaps()[actions.follows(1)]
        gaps = gaps if len(gaps) else np.zeros(1)
        learned["gap_edges"] = np.quantile(gaps, np.arange(1, GAP_BINS) / GAP_BINS) * _OFF_THE_TICK
        usual_gap = float(gaps.clip(max=np.quantile(gaps, 0.95)).mean())
        learned["seconds"] = max(WINDOW_SECONDS, WINDOW_ACTIONS * usual_gap)
        learned["phases"] = _phases(rows, actions, learned["seconds"])
        most = {"triples": MOST_PATTERNS, "paced_pairs": MOST_PATTERNS, "pairs": MOST_PAIRS}
        return learned | {name: found.commonest(most[name]) for name, found in _patterns(learned, actions).items()}

    def contrast(
        self, events: Events, rows: pl.DataFrame, names: Sequence[Sequence[str]], alike: bool
    ) -> list[list[Picture]]:
        return side_by_side(events, rows, names, alike)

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
        index, window = _cut(rows, actions, learned["seconds"])
        patterns = _patterns(learned, actions)

        def tally(columns: np.ndarray, width: int, events: np.ndarray | slice = slice(None)) -> np.ndarray:
            counts = np.zeros(index.height * width, np.float32)
            of_window = window[events]
            np.add.at(counts, (of_window * width + columns)[(columns >= 0) & (of_window >= 0)], np.float32(1))
            return counts.reshape(index.height, width)

        def counted(name: str) -> np.ndarray:
            return np.log1p(tally(patterns[name].columns(learned[name]), len(learned[name]), patterns[name].events))

        tokens, pairs, phases = token_count(learned), len(learned["pairs"]), learned["phases"]
        elapsed = (actions.time - np.append(index["start"].to_numpy(), 0)[window]) / learned["seconds"]
        periods = tally(bins_of(elapsed, phases).astype(np.int32) * tokens + actions.token, (len(phases) + 1) * tokens)
        paces = patterns["pairs"].columns(learned["pairs"]) * GAP_BINS + bins_of(actions.gaps(), learned["gap_edges"])
        pauses = _shares(tally(paces, pairs * GAP_BINS).reshape(index.height, pairs, GAP_BINS))
        slots = np.sort(_shares(tally(actions.slot, SLOTS)))
        histograms = [part.reshape(index.height, pairs * GAP_BINS) for part in (np.sqrt(pauses), pauses.cumsum(2))]
        values = [np.log1p(periods), counted("triples"), counted("paced_pairs"), *histograms, np.sqrt(slots)]
        return Windows(index, np.hstack(values))


def _phases(rows: pl.DataFrame, actions: Actions, seconds: float) -> np.ndarray:
    """Where windows are cut into phases, as shares of their length. That is only in games whose mix of actions depends
    on the phase, as it does where windows are openings that follow a plan."""
    index, window = _cut(rows, actions, seconds)
    phase = bins_of((actions.time - np.append(index["start"].to_numpy(), 0)[window]) / seconds, PHASES)
    counts = np.full((len(PHASES) + 1, actions.kind.max(initial=0) + 1), 1.0)
    np.add.at(counts, (phase[window >= 0], actions.kind[window >= 0]), 1)
    shares = counts / counts.sum()
    information = (shares * np.log2(shares / shares.sum(0) / shares.sum(1, keepdims=True))).sum()
    return PHASES if information >= _LEAST_INFORMATION + counts.size / counts.sum() else PHASES[:0]


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / (counts.sum(-1, keepdims=True) + 1)


def _patterns(learned: Learned, actions: Actions) -> dict[str, _Patterns]:
    tokens, kinds = token_count(learned), len(learned["slotted"])
    kind_pair = np.where(actions.follows(1), earlier(actions.kind, 1) * kinds + actions.kind, -1)
    deliberate = np.flatnonzero(~learned["streams"][actions.kind])
    orders = actions.where(deliberate)
    pair = earlier(orders.token, 1) * tokens + orders.token
    triple = earlier(orders.token, 2) * tokens**2 + pair
    paced = pair * GAP_BINS + bins_of(orders.gaps(), learned["gap_edges"])
    return {
        "triples": _Patterns(deliberate, np.where(orders.follows(2), triple, -1), tokens**3),
        "paced_pairs": _Patterns(deliberate, np.where(orders.follows(1), paced, -1), tokens**2 * GAP_BINS),
        "pairs": _Patterns(np.arange(len(kind_pair)), kind_pair, kinds**2),
    }


def _cut(rows: pl.DataFrame, actions: Actions, seconds: float) -> tuple[pl.DataFrame, np.ndarray]:
    """Cut each session into windows of equal length. Return them, and each event's window or -1."""
    sessions = run_offsets(rows, "account", "session")
    opening = actions.time[sessions[:-1]]
    lasting = np.maximum(actions.time[sessions[1:] - 1] - opening, 1e-9)
    parts = np.maximum(np.round(lasting / seconds), 1)
    of = actions.session
    part = np.minimum(np.floor((actions.time - opening[of]) * (parts / lasting)[of]), parts[of] - 1)
    firsts = np.flatnonzero(~actions.follows(1) | (part != earlier(part, 1)))
    sizes = np.diff(firsts, append=len(part))
    usable = sizes >= FEWEST_ACTIONS
    window = np.repeat(np.where(usable, np.cumsum(usable) - 1, -1), sizes)
    firsts, sizes = firsts[usable], sizes[usable]
    index = rows.select("account", "session", start="time")[firsts].with_columns(
        end=actions.time[firsts + sizes - 1], weight=np.minimum(sizes / WINDOW_ACTIONS, 1.0)
    )
    return index, window
