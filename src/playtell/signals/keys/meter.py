"""Is a program typing? A window is a block of about 300 presses. The pictures never show which keys were pressed."""

from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from playtell.pictures import Picture, Point, Scatter
from playtell.signals.events import Events, Learned
from playtell.signals.keys import forgeries, rhythm
from playtell.signals.keys.evenness import Evenness
from playtell.signals.keys.presses import Presses, learn_norms, typed_presses
from playtell.signals.meter import Counted, Feature, Measures, Meter, percent, small_size
from playtell.signals.shared import segments
from playtell.signals.shared.odds import strongest
from playtell.signals.shared.pictures import compared, distribution
from playtell.signals.shared.tells import Twins, find_twins

RUN = 12
PROBES = 16
LIKENESS = 0.15
"""A twin differs by less than this share of the run's own unevenness. Steady tapping is alike by nature."""
FURTHEST = 0.006
"""Seconds, as a root mean square."""
LONGEST_TIME = 0.3
"""Longer times count as this in the unevenness, or one pause would make up all of it."""


def _twins(presses: Presses) -> Twins:
    run = np.cumsum(presses.opens)
    starts = np.flatnonzero(run[:-RUN] == run[RUN:]) + 1
    times = np.column_stack([presses.gap, presses.hold])
    change = np.nan_to_num(np.abs(np.diff(presses.gap.clip(max=LONGEST_TIME), prepend=0)))
    total = np.cumsum(np.round(change * 1e6).astype(np.int64))
    unevenness = (total[starts + RUN - 1] - total[starts]) / (1e6 * (RUN - 1))
    tolerances = np.minimum(LIKENESS * unevenness, FURTHEST) * np.sqrt(2 * RUN)
    pieces = np.searchsorted(starts, presses.accounts)
    return find_twins(times, 2 * starts, 2 * RUN, tolerances, presses.time[starts], pieces, PROBES)


MOST_ROWS = 4_000
DOTS = 150
HOLDS = range(0, 240, 20)
GAPS = range(0, 650, 50)
"""Milliseconds."""


class TypingPictures(Meter):
    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        return compared(events, suspects, typical, MOST_ROWS, timings, presses_beside, with_timings)


def with_timings(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of presses gain their `gap` and `hold` in milliseconds."""
    presses, times = typed_presses(rows).without_modifiers, np.full((2, rows.height), np.nan, np.float32)
    times[:, presses.row] = 1000 * presses.gap, 1000 * presses.hold
    return rows.with_columns(gap=times[0], hold=times[1])


def timings(rows: pl.DataFrame) -> np.ndarray:
    """A row a press."""
    times = np.column_stack([rows["gap"].to_numpy(), rows["hold"].to_numpy()])
    return times[~np.isnan(times[:, 1])]


def presses_beside(own: np.ndarray, other: np.ndarray) -> list[Picture]:
    if not len(own):
        return []
    groups = {name: dots for name, dots in (("this account", _dots(own)), ("typical player", _dots(other))) if dots}
    axes = ("ms since the key before", "ms held")
    return [
        Scatter(title="Typing rhythm", caption="A dot is one key press.", groups=groups, axes=axes),
        distribution("How long keys are held", "ms", HOLDS, own[:, 1], other[:, 1]),
        distribution("Gaps between keys", "ms", GAPS, own[:, 0], other[:, 0]),
    ]


def _dots(times: np.ndarray) -> list[Point]:
    """Sorted, because timings in their order can give away what was typed."""
    gaps, holds = times[(times < GAPS.stop).all(axis=1)][:DOTS].round().T
    order = np.lexsort([holds, gaps])
    return list(zip(gaps[order].tolist(), holds[order].tolist(), strict=True))


BLOCK = 300
FEWEST_PRESSES = 60
MOST_BLOCKS = 8
COARSE_GRAIN = 0.03
"""Seconds. A clock with longer steps hides how long keys are held."""
UNEVEN_GAPS = 0.15
"""On-screen keyboards and input methods release a key at once, after gaps as uneven as anyone's."""
HESITATION, FEWEST_HESITATIONS, PAIR_CONSISTENCY = 2.1, 0.01, 0.25
"""So do simple scripts, but their gaps never reach twice the mean, and do not depend on the keys."""

REPLAYED = Feature(
    "replayed_typing",
    "replay",
    f"{{}} of {{}} runs of {RUN} keys examined repeat the exact rhythm of another of its own",
    percent,
    scale=(0.0, 0.6),
    facts=("twins", "probed"),
)
METRONOME = Feature(
    "metronome",
    "gaps",
    "{} of {} gaps examined between different keys are within 10 ms of its usual one",
    percent,
    scale=(0.2, 1.0),
    facts=("on_the_beat", "gaps"),
    excusable=True,
)
BEAT_TOLERANCE = 0.0105


class KeysMeter(TypingPictures):
    windowed = counts = True

    def learn(self, events: Events) -> Learned:
        presses = typed_presses(events.sample()).without_modifiers
        sizes = np.diff(presses.accounts)
        small = small_size(sizes[sizes > FEWEST_PRESSES], BLOCK)
        return learn_norms(presses) | {"small": small, "evenness": msgspec.to_builtins(Evenness())}

    def tally(self, learned: Learned, alone: bool, rows: pl.DataFrame) -> pl.DataFrame:
        series = msgspec.convert(learned["evenness"], Evenness).series(typed_presses(rows).without_modifiers)
        return series.with_columns(rows["account"].gather(series["row"]))

    def count(self, events: Events, learned: Learned, population: Learned | None = None) -> Counted:
        series = pl.concat(self.tallies(events, learned, population))
        return strongest(events, [msgspec.convert(learned["evenness"], Evenness).sightings(series)])

    def features(self, learned: Learned) -> Sequence[Feature]:
        return (*rhythm.FEATURES, REPLAYED, METRONOME)

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        presses = typed_presses(rows).without_modifiers
        judged = segments.sums(~presses.opens, presses.accounts) >= FEWEST_PRESSES
        starts, sizes = presses.account_rows[:-1][judged], np.diff(presses.account_rows)[judged]
        presses = presses.of_accounts(judged)
        accounts, (sampled, blocks) = presses.accounts, _blocks(presses)
        rhythms = rhythm.rhythms(sampled, blocks, learned)
        coarse, soft = presses.grains() > COARSE_GRAIN, _releases_at_once(presses)
        by_pair = segments.means(rhythms["own_gaps"], np.searchsorted(blocks, sampled.accounts))
        cohorts = {
            "coarse clock": coarse,
            "on-screen keyboard": soft & (_hesitates(presses) | (by_pair > PAIR_CONSISTENCY)),
            "unkeyed": segments.means(presses.key == 0, accounts) > 0.5,
            "classes of keys": segments.means(presses.vague, accounts) > 0.5,
        }
        twins, (on_the_beat, gaps) = _twins(presses), _on_the_beat(sampled, blocks)
        summary = {
            "account": rows["account"].gather(starts),
            "size": sizes,
            "cohort": pl.Series(np.select(list(cohorts.values()), list(cohorts), "keyed"), dtype=pl.String),
            "thin": soft,
            "support": (np.diff(accounts) / learned["small"]).clip(max=1),
            REPLAYED.name: np.where(coarse, np.float32(0), twins.share),
            METRONOME.name: np.where(coarse, 0, on_the_beat / gaps.clip(min=FEWEST_PRESSES)).astype(np.float32),
            **{"twins": twins.found, "probed": twins.probed, "on_the_beat": on_the_beat, "gaps": gaps},
        }
        return Measures(rows.select("account")[sampled.row[blocks[:-1]]].with_columns(**rhythms), pl.DataFrame(summary))

    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        return forgeries.forge(learned, rows, rng)


def _blocks(presses: Presses) -> tuple[Presses, np.ndarray]:
    """The presses of at most `MOST_BLOCKS` blocks an account, and the blocks' offsets among them."""
    accounts = presses.accounts
    blocks = segments.cut(accounts, BLOCK)
    chosen = segments.spread(np.searchsorted(blocks, accounts), MOST_BLOCKS)
    sizes = np.diff(blocks)[chosen]
    return presses.take(segments.ranges(blocks[chosen], sizes)), segments.offsets_of(sizes)


def _on_the_beat(presses: Presses, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gap = segments.only(presses.gap, ~presses.again)
    off_beat = np.abs(gap - segments.each(segments.quantiles(gap, blocks, [0.5])[0], blocks))
    return segments.sums(off_beat < BEAT_TOLERANCE, presses.accounts), segments.sums(~np.isnan(gap), presses.accounts)


def _releases_at_once(presses: Presses) -> np.ndarray:
    accounts = presses.accounts
    uneven = segments.deviations(presses.log_gap, accounts) > UNEVEN_GAPS
    return uneven & (segments.means(presses.hold < rhythm.SOFT_HOLD, accounts) > 0.5)


def _hesitates(presses: Presses) -> np.ndarray:
    accounts = presses.accounts
    slow = presses.gap > HESITATION * segments.each(segments.means(presses.gap, accounts), accounts)
    return segments.means(slow, accounts) > FEWEST_HESITATIONS
