"""A signal's part in the classifier: features with their sentences, forgeries, and evidence."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from playtell.pictures import Picture
from playtell.signals.events import Events, Learned

FORGED_ROWS = 600_000
_FORGED = "\x1f"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else np.format_float_positional(value + 0.0, 3, False, False, "-")


def percent(value: float) -> str:
    value = round(value, 3)
    return f"{value:.1%}" if 0 < abs(value) < 0.01 or 0.99 < value < 1 else f"{value:z.0%}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if abs(seconds) >= 2 * size:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds)} s" if abs(seconds) >= 1 else f"{number(seconds * 1000)} ms"


@dataclass(frozen=True)
class Feature:
    name: str
    """Its ID, by which models select it. A changed computation, direction or scale needs a new one."""
    family: str
    """Reasons come from different families where they can."""
    sentence: str | None = None
    """For a moderator, with `{}` for the value: "Is on the move {} of the time". Without `{}` it states
    a trait that an account has (1) or lacks (0). A feature with no sentence is never a reason."""
    show: Callable[[float], str] = number
    direction: Literal[-1, 0, 1] = 0
    """1 if programs lie higher than people, -1 if lower. If a meter directs any feature, learning from forgeries
    uses only its directed features and those marked `context`."""
    context: bool = False
    """It says how much data there is, which tells a learner how far to trust the others."""
    batch: bool = False
    """It depends on who else is scanned, so it cannot show whether two populations differ."""
    excusable: bool = False
    """People do this too, with macros. Without labels it cannot flag an account alone."""
    beyond: float | None = None
    """A value that no person with a macro reaches. An account at or above it has no such excuse."""
    scale: tuple[float, float] | None = None
    """Makes this a *tell*: a column of `Measures.accounts` that needs no learner, with the values of a typical person
    and of a typical program. Three quarters of the way is enough to flag."""
    quote: str | None = None
    """A text column of `Measures.accounts` to show after the sentence."""
    origin: str | None = None
    """The user's own column that it was taken from. Such a feature is checked for being a copy of the label."""
    parts: tuple[str, ...] = ()
    """The features that it was worked out from. Where it has no sentence, they are given as the reason."""
    term: str | None = None
    """A word or a value from the logs, which the sentence shows in place of `{quote}`. It may be a player's name."""
    among: str = "read"
    """Where the sentence has a second `{}`, as in "{} of {} messages have a link", the value is a share of this column
    of `Measures.accounts`, and is given as a count. The column `<among>_sampled` says if there are more."""
    facts: tuple[str, ...] = ()
    """Columns of `Measures.accounts` with the counts behind the value, one for each `{}`, which are given in its place.
    Where features have these names too, the typical player's are given beside them."""
    compared: bool = True
    """The typical player's value follows the sentence."""
    odd: Literal[-1, 0, 1] = 0
    """Without a `direction`: the side of the typical value on which the sentence speaks against an account."""

    def alone(self) -> "Feature":
        """Worded without its account's quotes and counts."""
        return replace(self, quote=None, sentence=self.sentence and self.sentence.replace("{} of {}", "{} of its"))


@dataclass(frozen=True)
class Measures:
    windows: pl.DataFrame
    """`account`, `session` where it applies, and a Float32 column for each feature but the tells (NaN or null where
    missing). A window is whatever the learner judges: a stroke, a block of typing, or the whole account. Each account
    has a bounded number of them, in a fixed order."""
    accounts: pl.DataFrame
    """One row for each account with enough data to judge; the others are `unknown`. `account`, `size` (the events
    behind it), tells and quotes. Optional: `scant` (too little to flag or to clear), `support` (its size as a
    share, up to 1, of those that were learned from), `thin` (enough to review but not to flag without labels), `cohort`
    (equipment that changes how people look; an account is held against its own cohort), `document`
    (up to 4,000 characters to learn wording from) and `marks` (a short list of UInt64 hashes of things that accounts
    share only if one program runs them)."""
    notes: tuple[str, ...] = ()

    @classmethod
    def concat(cls, parts: Sequence["Measures"]) -> "Measures":
        """Sorted by account, so that the result does not depend on the partitions.

        An account that is in several parts has all their windows, and the other columns of its largest.
        """
        windows = pl.concat([part.windows for part in parts], how="diagonal_relaxed")
        accounts = pl.concat([part.accounts for part in parts], how="diagonal_relaxed")
        if accounts["account"].n_unique() < accounts.height:
            accounts = accounts.group_by("account").agg(pl.exclude("size").sort_by("size").last(), pl.col("size").sum())
            windows = windows.sort(pl.all())
        notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        return cls(windows.sort("account", maintain_order=True), accounts.sort("account"), notes)

    def by_account(self, names: Sequence[str]) -> pl.DataFrame:
        """`account` and the named features for each judged account: a tell as it is, any other as its median."""
        pooled = [pl.selectors.by_name(name) for name in names if name in self.windows.columns]
        values = self.windows.select("account", *(column.as_expr().fill_nan(None) for column in pooled))
        if values["account"].n_unique() < values.height:
            values = values.group_by("account").median()
        tells = self.accounts.select("account", *(name for name in names if name not in values.columns))
        return tells.join(values, on="account", how="left", maintain_order="left")


@dataclass(frozen=True)
class Counted:
    accounts: pl.DataFrame
    """Every `account`, however few its events: `nats`, the log-likelihood ratio for a program; a `cap`, the clause
    that says why a person could do the same, or null; and a `mark` as in `Measures.accounts`, or null.
    Minus infinity is no evidence. An optional `doubt` is the sentence that says why it cannot be cleared."""
    levels: tuple[float, float]
    """The nats for `review` and for `flagged` at the default budget."""
    population: Learned
    """What the accounts as a whole showed, for judging a few of them apart."""
    explain: Callable[[pl.Series], pl.Series]
    """A list of `prose.Reason` for each of some accounts."""
    illustrate: Callable[[pl.Series], list[list[Picture]]]
    """What those reasons counted."""


class Meter(ABC):
    windowed: ClassVar[bool] = False
    """It measures stretches of play, such as strokes, and an account's score is the mean of theirs."""
    counts: ClassVar[bool] = False
    """It has `count`. Unless it is `windowed`, that does the accusing, and forgeries only order the others."""

    def learn(self, events: Events) -> Learned:
        """Vocabularies and typical values. They are frozen in the model."""
        return {}

    def for_labels(self, learned: Learned) -> Learned:
        """What it measures by where known bots can teach, if more is worth measuring then."""
        return learned

    @abstractmethod
    def features(self, learned: Learned) -> Sequence[Feature]: ...

    @abstractmethod
    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        """The pass over one partition: whole accounts, or whole groups of the signal's own key."""

    def measure(self, events: Events, learned: Learned) -> Measures:
        """Override to add passes by other keys."""
        return Measures.concat(events.parts.map_accounts(partial(self.measure_part, learned)))

    def tally(self, learned: Learned, alone: bool, rows: pl.DataFrame) -> Any:
        """The pass over one partition that `count` starts with, if it has one: frames with `account`."""
        return ()

    def tallies(self, events: Events, learned: Learned, population: Learned | None) -> list[Any]:
        return events.parts.map_accounts(partial(self.tally, learned, population is not None))

    def count(self, events: Events, learned: Learned, population: Learned | None = None) -> Counted:
        """Evidence that needs no learner. With an earlier `population`, each account is judged apart from the rest."""
        raise NotImplementedError

    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame | None:
        """What scripts would have produced in these accounts' place, on the same clock and task.

        The rows keep the `account` that they imitate and gain `forgery`, the kind of script. An account may be
        forged once for each kind. None means that this signal cannot be forged.
        """
        return None

    def forgeries(
        self, events: Events, learned: Learned, accounts: pl.Series, most: int = FORGED_ROWS
    ) -> Measures | None:
        """Measured forgeries of up to `most` rows of `accounts`, with `source` (the one imitated) and `forgery`."""
        rows = events.of_accounts(accounts, most // max(len(accounts), 1))
        forged = self.forge(learned, rows, np.random.default_rng(0))
        if forged is None:
            return None
        renamed = forged.with_columns(account=pl.concat_str("forgery", "account", separator=_FORGED)).drop("forgery")
        measures = self.measure_forged(events, learned, Events.of(renamed, events.source.dated))
        origin = pl.col("account").str.splitn(_FORGED, 2).struct.rename_fields(["forgery", "source"]).struct.unnest()
        return replace(measures, accounts=measures.accounts.with_columns(origin))

    def measure_forged(self, real: Events, learned: Learned, forged: Events) -> Measures:
        """Override where forgeries have to be measured among the real accounts."""
        return self.measure(forged, learned)

    def illustrate(
        self, events: Events, learned: Learned, suspects: Sequence[str], typical: Sequence[str]
    ) -> dict[str, list[Picture]]:
        """Evidence for each of up to a few hundred suspects. `typical` are some ordinary accounts, or none."""
        return {}


Columns = dict[str, np.ndarray]


def share(name: str, family: str, sentence: str, direction: Literal[-1, 0, 1] = 1, **traits: Any) -> Feature:
    """One that is told as "{} of {}", from the accounts' `<name>_hits` and `<name>_trials`."""
    return Feature(name, family, sentence, percent, direction, facts=(f"{name}_hits", f"{name}_trials"), **traits)


def small_size(sizes: np.ndarray, most: float) -> float:
    """The size from which an account has full `support`: somewhat under the lower quartile of those learned from."""
    return 0.8 * float(min(np.quantile(sizes, 0.25), most) if len(sizes) else most)


def unworded(family: str, names: str) -> list[Feature]:
    """Features that help a learner, and that no moderator could check."""
    return [Feature(name, family) for name in names.split()]


def whole_accounts(
    rows: pl.DataFrame,
    offsets: np.ndarray,
    judged: np.ndarray,
    features: Sequence[Feature],
    values: Sequence[np.ndarray],
) -> Measures:
    """Measures with one window an account. `offsets` are the accounts' in `rows`; `values` has a column a feature."""
    accounts = rows.select("account")[offsets[:-1]]
    columns = {feature.name: column.astype(np.float32) for feature, column in zip(features, values, strict=True)}
    return Measures(
        accounts.with_columns(**columns).filter(judged), accounts.with_columns(size=np.diff(offsets)).filter(judged)
    )
