"""What the labels say about the accounts that a signal can judge."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from playtell.detectors.base import Job
from playtell.detectors.bots.examples import Examples
from playtell.detectors.folds import fold_numbers, group_numbers
from playtell.errors import InputError

FEWEST_BOTS = 4
FEWEST_INNOCENTS = 10
ENOUGH_INNOCENTS = 300
FEWEST_SOURCES_AS_FOLDS = 3
_COPY_AGREEMENT = 0.99
_NAMES_LISTED = 10


@dataclass(frozen=True)
class Known:
    bot: np.ndarray
    human: np.ndarray
    groups: np.ndarray
    source: np.ndarray
    measured: bool
    """The innocents can stand for all people. A few that moderators cleared are the oddest ones, and cannot."""

    @classmethod
    def of(cls, job: Job, accounts: pl.DataFrame) -> "Known":
        """`accounts` may have `source`, the number of the folder that each came from."""
        rows = accounts.select("account", label=pl.lit(None, pl.String), group="account")
        if job.labels:
            rows = accounts.select("account").join(job.labels.rows, on="account", how="left", maintain_order="left")
        bot, human = (rows["label"].eq_missing(label).to_numpy() for label in ("bot", "human"))
        source = accounts["source"].to_numpy() if "source" in accounts.columns else np.zeros(rows.height, int)
        measured = human.sum() >= min(ENOUGH_INNOCENTS, max(FEWEST_INNOCENTS, (~bot).sum() / 2))
        return cls(bot, human, group_numbers(rows["group"].fill_null(rows["account"])), source, bool(measured))

    def only(self, chosen: np.ndarray) -> "Known":
        return replace(self, **{name: getattr(self, name)[chosen] for name in ("bot", "human", "groups", "source")})

    @property
    def contrast(self) -> np.ndarray:
        """The accounts that bots are learned against."""
        return self.human if self.measured else ~self.bot

    @property
    def teaches(self) -> bool:
        bots, others = (pl.Series(self.groups[side]).n_unique() for side in (self.bot, self.contrast))
        return self.bot.sum() >= FEWEST_BOTS and bots >= (2 if self.measured else 3) and others >= FEWEST_INNOCENTS

    @cached_property
    def by_source(self) -> bool:
        """Whole sources are held out, so that the thresholds hold on a new one."""
        return min(len(np.unique(self.source[side])) for side in (self.bot, self.contrast)) >= FEWEST_SOURCES_AS_FOLDS

    def folds(self, count: int) -> np.ndarray:
        if self.by_source:
            return np.unique(self.source, return_inverse=True)[1]
        return fold_numbers(self.groups, count, self.bot)


def check_labels(job: Job) -> None:
    """Labels that say nothing about these logs are more likely the wrong file than meant."""
    if job.labels:
        here = job.labels.rows.filter(pl.col("account").is_in(job.data.accounts.implode()))
        if not (here["banned"].any() or here["label"].is_in(["bot", "exempt"]).any()):
            raise InputError(
                f"The labels name no bot among the logs' accounts ({here.height:,} of their "
                f"{job.labels.rows.height:,} accounts appear in the logs)."
            )


def without_label_copies(examples: Examples, known: Known) -> tuple[Examples, list[str]]:
    """Blank each of the user's own columns that only restates the label, by its value or by being filled in."""
    values, copies = examples.by_account, {}

    def restates(flag: np.ndarray) -> bool:
        return bool(abs(flag[known.bot].mean() - flag[known.contrast].mean()) >= _COPY_AGREEMENT)

    for place, feature in enumerate(examples.features):
        column = values[:, place].copy() if feature.origin else None
        if column is not None and (restates(np.isnan(column)) or _is_constant_apart(column, known)):
            copies[feature.origin] = f"The column {feature.origin} was left out: it is a copy of the label."
    if not copies:
        return examples, []
    names = {feature.name for feature in examples.features if feature.origin in copies}
    blanked = [feature.name in names or bool(names.intersection(feature.parts)) for feature in examples.features]
    return examples.with_values(np.array(blanked), np.nan), list(copies.values())


def _is_constant_apart(column: np.ndarray, known: Known) -> bool:
    """One class has a single value, which the other never has."""
    for one, other in ((known.bot, known.contrast), (known.contrast, known.bot)):
        same = column == np.partition(column[one], one.sum() // 2)[one.sum() // 2]
        if same[one].mean() - same[other].mean() >= _COPY_AGREEMENT:
            return True
    return False


def label_notes(job: Job, rows: pl.DataFrame) -> tuple[list[str], pl.DataFrame]:
    """Sentences on the labels that match no account or look wrong, and all of those as a table."""
    if not job.labels:
        return [], pl.DataFrame()
    doubts = {
        "match no account in the logs": job.labels.rows.join(rows, on="account", how="anti").sort("account"),
        "say human, but the account is flagged": rows.filter(label="human", verdict="flagged"),
        "say bot, but the account looks more human than most": rows.filter(
            pl.col("label") == "bot",
            pl.col("score") < pl.col("score").filter(pl.col("label").ne_missing("bot")).median(),
        ),
    }
    notes = [f"Labels that {doubt}: {_listed(found['account'])}." for doubt, found in doubts.items() if found.height]
    return notes, pl.concat([found.select("account", "label", doubt=pl.lit(doubt)) for doubt, found in doubts.items()])


def _listed(accounts: pl.Series) -> str:
    more = len(accounts) - _NAMES_LISTED
    return ", ".join(accounts.head(_NAMES_LISTED)) + (f" and {more:,} more" if more > 0 else "")
