"""One signal's measures, labels and forgeries, as the arrays that estimators take."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from playtell.learning.drift import Reference
from playtell.learning.sampling import fold_numbers, group_numbers, thinned
from playtell.learning.vectors import positions
from playtell.memo import cached_property
from playtell.scorers import Job, require_measured
from playtell.signals import Events, Feature, Learned, Measures, Meter
from playtell.signals.meter import FORGED_ROWS

FEWEST_ACCOUNTS = 6
FEWEST_BOTS = 4
FEWEST_INNOCENTS = 10
ENOUGH_INNOCENTS = 300
FEWEST_SOURCES_AS_FOLDS = 3
FEWEST_IN_A_COHORT = 10
MOST_FORGED = 400
LIGHTLY_FORGED = 0.375
"""Of those accounts and their rows, where each gives many windows and no level is measured against known innocents."""
MOST_IN_A_REFERENCE = 20_000
_COPY_AGREEMENT = 0.99
_WINDOWS_A_COPY = 20_000


@dataclass(frozen=True)
class Input:
    """What a model keeps of a `Feature`: its ID, and all that affects a score."""

    name: str
    direction: int
    context: bool
    batch: bool
    excusable: bool
    beyond: float | None


@dataclass(frozen=True)
class Examples:
    signal: str
    meter: Meter
    learned: Learned
    accounts: pl.DataFrame
    """`Measures.accounts`, in the order of their draw. Every per-account array follows its order."""
    features: Sequence[Feature]
    """The columns of `x`."""
    x: np.ndarray
    """One row a window, account by account."""
    owner: np.ndarray
    """Each window's place in `accounts`."""
    session: pl.Series | None = None
    """Each window's, where accounts are judged on windows of their sessions."""

    @classmethod
    def of(cls, signal: str, meter: Meter, learned: Learned, measures: Measures) -> "Examples":
        features = [feature for feature in meter.features(learned) if feature.scale is None]
        accounts, owner = measures.accounts, positions(measures.windows["account"], measures.accounts["account"])
        order = np.argsort(owner, kind="stable")[np.count_nonzero(owner < 0) :]
        x = np.empty((len(order), len(features)), np.float32)
        columns = pl.DataFrame([measures.windows[feature.name].cast(pl.Float32) for feature in features])
        for first in range(0, len(x) if features else 0, _WINDOWS_A_COPY):
            block = x[first : first + _WINDOWS_A_COPY]
            block[:] = columns[order[first : first + _WINDOWS_A_COPY]].to_numpy()
            block[np.isinf(block)] = np.nan
        by_session = meter.windowed and "session" in measures.windows.columns
        session = measures.windows["session"].gather(order) if by_session else None
        return cls(signal, meter, learned, accounts, features, x, owner[order], session)

    def __len__(self) -> int:
        return self.accounts.height

    @cached_property
    def by_account(self) -> np.ndarray:
        """`x` with one row an account: the median of its windows."""
        if np.array_equal(self.owner, np.arange(len(self))):
            return self.x
        values = np.full((len(self), self.x.shape[1]), np.nan, np.float32)
        if self.x.size:
            windows = pl.DataFrame(self.x, orient="row").fill_nan(None).with_columns(owner=self.owner)
            medians = windows.group_by("owner").median()
            values[medians["owner"].to_numpy()] = medians.drop("owner").to_numpy()
        return values

    @property
    def inputs(self) -> list[Input]:
        return [Input(f.name, f.direction, f.context, f.batch, f.excusable, f.beyond) for f in self.features]

    def each(self, attribute: str) -> np.ndarray:
        """An attribute of every feature."""
        return np.array([getattr(feature, attribute) for feature in self.features], int)

    def for_inputs(self, inputs: Sequence[Input]) -> "Examples":
        """A model's features, in its order and as it knew them, with today's wording."""
        places = {feature.name: place for place, feature in enumerate(self.features)}
        require_measured(f"{self.signal} feature", (each.name for each in inputs), places)
        columns = [places[each.name] for each in inputs]
        features = [replace(self.features[places[each.name]], **vars(each)) for each in inputs]
        return replace(self, features=features, x=self.x if columns == [*places.values()] else self.x[:, columns])

    def only(self, chosen: np.ndarray) -> "Examples":
        """The accounts that a mask picks."""
        if chosen.all():
            return self
        kept = self.of_windows(chosen[self.owner])
        return replace(kept, accounts=self.accounts.filter(chosen), owner=(np.cumsum(chosen) - 1)[kept.owner])

    def of_windows(self, kept: np.ndarray) -> "Examples":
        return replace(
            self,
            x=self.x[kept],
            owner=self.owner[kept],
            session=None if self.session is None else self.session.filter(kept),
        )

    def with_values(self, columns: np.ndarray, values: np.ndarray | float) -> "Examples":
        """With the features that a mask picks set to the same values for everyone."""
        return replace(self, x=np.where(columns, np.float32(values), self.x)) if columns.any() else self

    def pooled(self, of_windows: np.ndarray) -> np.ndarray:
        """The mean over each account's windows; 0 where it has none."""
        counts = np.bincount(self.owner, minlength=len(self))
        return np.bincount(self.owner, of_windows, len(self)) / counts.clip(1)

    def marked(self, column: str) -> np.ndarray:
        """The accounts for which one of the meter's optional columns holds."""
        if column not in self.accounts.columns:
            return np.zeros(len(self), bool)
        return self.accounts[column].cast(bool).fill_null(False).to_numpy()

    @property
    def scant(self) -> np.ndarray:
        return self.marked("scant")

    def reference(self, ordinary: np.ndarray) -> Reference:
        solid = ordinary & ~self.scant
        return Reference.of(
            self.only(thinned(solid if solid.sum() >= FEWEST_ACCOUNTS else ordinary, MOST_IN_A_REFERENCE)).by_account
        )

    def cohort_offsets(self, scores: np.ndarray, ordinary: np.ndarray) -> dict[str, float]:
        """How much higher than the largest cohort each one scores, for those with enough ordinary accounts to tell."""
        if "cohort" not in self.accounts.columns:
            return {}
        rows = self.accounts.select("cohort", score=scores).filter(ordinary)
        cohorts = rows.group_by("cohort").agg(pl.len(), pl.col("score").median()).sort("len", "cohort", descending=True)
        enough = (pl.col("len") >= FEWEST_IN_A_COHORT) | (pl.int_range(pl.len()) == 0)
        return dict(cohorts.filter(enough).select("cohort", (pl.col("score") - pl.first("score")).clip(0)).iter_rows())

    def less_offsets(self, scores: np.ndarray, offsets: dict[str, float]) -> np.ndarray:
        """NaN for an account whose cohort is not known well enough to judge it."""
        if "cohort" not in self.accounts.columns:
            return scores
        return (
            scores - self.accounts["cohort"].replace_strict(offsets, default=np.nan, return_dtype=pl.Float64).to_numpy()
        )


def learn(job: Job, signal: str, meter: Meter) -> Learned:
    learned = job.data.once(("learned", meter), lambda: meter.learn(job.data.events(signal)))
    return meter.for_labels(learned) if job.labelled("bot") else learned


def measure(job: Job, signal: str, meter: Meter, learned: Learned | None = None) -> Examples:
    """By what a model `learned`, or else by what these logs teach. Scorers that ask for the same share the work."""
    learned = learn(job, signal, meter) if learned is None else learned

    def measured() -> tuple[Examples, tuple[str, ...]]:
        parts = []
        for number, events in _folders(job, signal):
            part = meter.measure(events, learned)
            accounts = part.accounts.join(events.sizes.select("account", "draw"), on="account", maintain_order="left")
            parts.append(replace(part, accounts=accounts.with_columns(folder=pl.lit(number, pl.UInt16))))
        whole = Measures.concat(parts) if len(parts) > 1 else parts[0]
        whole = replace(whole, accounts=whole.accounts.sort("draw", maintain_order=True))
        return Examples.of(signal, meter, learned, whole), whole.notes

    examples, notes = job.data.once(("measured", meter, pickle.dumps(learned)), measured)
    job.notes.extend(notes)
    return examples


def _folders(job: Job, signal: str) -> list[tuple[int, Events]]:
    """Each is measured and forged apart: some features depend on who else is there, and on which columns are."""
    numbered = enumerate(job.sources or [job.data])
    return [(number, data.events(signal)) for number, data in numbered if data.has(signal)]


@dataclass(frozen=True)
class Forged:
    """Synthetic positives."""

    examples: Examples
    original: np.ndarray
    """The place, among the real accounts, of the one that each imitates."""

    @classmethod
    def of(cls, job: Job, real: Examples, ordinary: np.ndarray, measured: bool = False) -> "Forged | None":
        if ordinary.sum() < FEWEST_ACCOUNTS or not real.features:
            return None
        share = LIGHTLY_FORGED if real.meter.windowed and not measured else 1
        chosen = real.accounts.filter(thinned(ordinary, int(share * MOST_FORGED)))
        parts = [
            part
            for number, events in _folders(job, real.signal)
            if len(own := chosen.filter(folder=number)["account"])
            and (part := real.meter.forgeries(events, real.learned, own, int(share * FORGED_ROWS))) is not None
        ]
        if not parts or (measures := Measures.concat(parts)).accounts["source"].n_unique() < FEWEST_ACCOUNTS:
            return None
        original = positions(measures.accounts["source"], real.accounts["account"])
        measures = replace(
            measures, accounts=measures.accounts.with_columns(original=original).sort("forgery", "original")
        )
        examples = Examples.of(real.signal, real.meter, real.learned, measures).for_inputs(real.inputs)
        return cls(examples, measures.accounts["original"].to_numpy())


@dataclass(frozen=True)
class Classes:
    """What the labels say about some accounts."""

    bot: np.ndarray
    human: np.ndarray
    groups: np.ndarray
    folder: np.ndarray
    innocents_known: bool
    """The humans can stand for all people. A few that moderators cleared are the oddest ones, and cannot."""

    @classmethod
    def of(cls, job: Job, accounts: pl.DataFrame, guilt: str = "bot") -> "Classes":
        """`accounts` may have `folder`, the number of the source that each came from. `bot` is the label `guilt`."""
        rows = accounts.select("account", label=pl.lit(None, pl.String), group="account")
        if job.labels:
            rows = accounts.select("account").join(job.labels.rows, on="account", how="left", maintain_order="left")
        bot, human = (rows["label"].eq_missing(label).to_numpy() for label in (guilt, "human"))
        folder = accounts["folder"].to_numpy() if "folder" in accounts.columns else np.zeros(rows.height, int)
        known = human.sum() >= min(ENOUGH_INNOCENTS, max(FEWEST_INNOCENTS, (~bot).sum() / 2))
        return cls(bot, human, group_numbers(rows["group"].fill_null(rows["account"])), folder, bool(known))

    def only(self, chosen: np.ndarray) -> "Classes":
        return replace(self, **{name: getattr(self, name)[chosen] for name in ("bot", "human", "groups", "folder")})

    @property
    def negative(self) -> np.ndarray:
        """The accounts that bots are learned against."""
        return self.human if self.innocents_known else ~self.bot

    @property
    def learnable(self) -> bool:
        bots, others = (pl.Series(self.groups[side]).n_unique() for side in (self.bot, self.negative))
        return (
            self.bot.sum() >= FEWEST_BOTS and bots >= (2 if self.innocents_known else 3) and others >= FEWEST_INNOCENTS
        )

    @cached_property
    def by_folder(self) -> bool:
        """Whole sources are held out, so that the thresholds hold on a new one."""
        return min(len(np.unique(self.folder[side])) for side in (self.bot, self.negative)) >= FEWEST_SOURCES_AS_FOLDS

    def folds(self, count: int) -> np.ndarray:
        if self.by_folder:
            return np.unique(self.folder, return_inverse=True)[1]
        return fold_numbers(self.groups, count, self.bot)


def without_label_copies(job: Job, examples: Examples, classes: Classes) -> Examples:
    """Blank each of the user's own columns that only restates the label, by its value or by being filled in."""
    sides = classes.bot, classes.negative

    def restates(column: np.ndarray) -> bool:
        usual = (np.partition(column[side], side.sum() // 2)[side.sum() // 2] for side in sides)
        flags = np.isnan(column), *(column == value for value in usual)
        return any(abs(flag[classes.bot].mean() - flag[classes.negative].mean()) >= _COPY_AGREEMENT for flag in flags)

    columns = zip(examples.features, examples.by_account.T, strict=True)
    copies = dict.fromkeys(feature.origin for feature, values in columns if feature.origin and restates(values.copy()))
    job.notes.extend(f"The column {name} was left out: it is a copy of the label." for name in copies)
    names = {feature.name for feature in examples.features if feature.origin in copies}
    blanked = [feature.name in names or bool(names.intersection(feature.parts)) for feature in examples.features]
    return examples.with_values(np.array(blanked), np.nan)
