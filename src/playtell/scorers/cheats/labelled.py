"""Trees that learn from the sessions of accounts labelled `cheater`."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from playtell.learning.boosting import ClassSample, boost
from playtell.learning.calibration import Calibrator, from_labels
from playtell.learning.sampling import balanced_weights, out_of_fold, stratified
from playtell.learning.trees import Trees
from playtell.prose import Reason, reason, reason_lists
from playtell.runner import in_threads
from playtell.scorers import Job, calibrated, require_measured
from playtell.scorers.cheats.weighing import HABITS, pooled, scope_words
from playtell.scorers.classifier.examples import ENOUGH_INNOCENTS, Classes
from playtell.signals.cheats.aim import TRAITS as BURST_TRAITS
from playtell.signals.cheats.measuring import TRAITS, Play
from playtell.signals.cheats.signs import SIGNS
from playtell.signals.meter import percent

LABEL = "cheater"
FEW_INNOCENTS = "too few honest players are known to tell how rare that is"

_FOLDS = 5
_FEWEST_CHEATERS, _FEWEST_OTHERS = 4, 6
_MOST_SESSIONS = 20_000
_PRIOR_TRIALS = 2
_QUANTILES = np.linspace(0.005, 0.995, 100)
_SHARE = 0.5
"""Of the budget. The signs and the stretches keep theirs, so that labels take nothing from what those find."""
_LOWER_QUARTER = 0.25
_KIND_OF_A_TRAIT = {"pace": "speed", "approach": "speed", "airborne": "hopping"}


@dataclass(frozen=True)
class Labelled:
    inputs: list[str]
    quantiles: np.ndarray
    """Of each input among the honest, a row an input."""
    trees: Trees
    centre: float
    """The log-odds of the median honest session."""
    calibrator: Calibrator
    cheaters: int
    cap: str | None

    def or_among(self, table: pl.DataFrame) -> "Labelled":
        """Centred higher, if even the lower quarter of these sessions scores above the honest ones' median."""
        lower = float(np.quantile(self.trees.predict(self._values(table)), _LOWER_QUARTER))
        return replace(self, centre=max(self.centre, lower))

    def weighed(self, table: pl.DataFrame, odds: np.ndarray | None = None) -> pl.DataFrame:
        odds = self.trees.predict(self._values(table)) if odds is None else odds
        return calibrated(_pooled(table, odds - self.centre), self.calibrator).with_columns(
            cap=pl.lit(self.cap, pl.String)
        )

    def explained(self, rows: pl.DataFrame, play: Play) -> pl.DataFrame:
        """By the input that moved each session's odds the most."""
        values = self._values(rows)
        leading = np.where(np.isnan(values), -np.inf, self.trees.contributions(values)).argmax(axis=1)
        counts = {
            (at, sign): (count, trials)
            for at, sign, count, trials in play.tallies.filter(pl.col("at").is_in(rows["at"].implode()))
            .select("at", "sign", "count", "trials")
            .rows()
        }
        names, grounds = [self.inputs[column] for column in leading], []
        for row, name, own, usual in zip(
            rows.iter_rows(named=True),
            names,
            values[np.arange(rows.height), leading],
            self.quantiles[leading],
            strict=True,
        ):
            like = reason(
                "Plays like the {} known cheaters{}", self.cheaters, scope_words(row["scope"], row["sessions"])
            )
            grounds.append([like, _figure(name, counts.get((row["at"], name)), own, usual)])
        kinds = [SIGNS[name].kind if name in SIGNS else _KIND_OF_A_TRAIT.get(name, "aim") for name in names]
        return rows.select(
            reason_lists(grounds), kind=pl.Series(kinds, dtype=pl.String), pooled=pl.col("scope") != "session"
        )

    def _values(self, table: pl.DataFrame) -> np.ndarray:
        require_measured("measure of cheats", self.inputs, table.columns)
        return _matrix(table, self.inputs)


def _figure(name: str, counted: tuple[int, int] | None, own: float, usual: np.ndarray) -> Reason:
    if counted:
        return reason(SIGNS[name].says, *(f"{each:,}" for each in counted))
    side, share = max(("higher", (own > usual).mean()), ("lower", (own < usual).mean()), key=lambda each: each[1])
    words = (HABITS | TRAITS | BURST_TRAITS).get(name, name)
    return reason("Most like them in {}, which is {} than in {} of honest sessions", words, side, percent(share))


def table_of(play: Play, weighed: pl.DataFrame) -> pl.DataFrame:
    """Each session with its traits, its mean habits, its rate of each sign and the moment to look at. `unlabelled` is
    the surprise that `weighed` gives it."""
    rate = pl.col("count") / (pl.col("trials") + _PRIOR_TRIALS)
    rates = play.tallies.group_by("at").agg(rate.filter(pl.col("sign") == sign).first().alias(sign) for sign in SIGNS)
    habits = play.bursts.rows.group_by("at").agg(pl.col(*HABITS, *BURST_TRAITS).mean(), moments=pl.col("time").head(6))
    strongest = play.tallies.filter(pl.col("count") > 0).sort(-rate, "sign").unique("at", keep="first")
    table = play.sessions.with_row_index("at").with_columns(pl.col("at").cast(pl.Int64))
    for more in rates, habits, weighed.group_by("at").agg(unlabelled=pl.col("surprise").max()):
        table = table.join(more, on="at", how="left", maintain_order="left")
    return table.update(strongest.select("at", "start", "end", "moments"), on="at")


def learn(job: Job, table: pl.DataFrame, draws: pl.DataFrame) -> tuple[Labelled, np.ndarray] | None:
    """The model, and each session's log-odds by trees that never saw its label. `draws` orders the accounts."""
    accounts = draws.sort("draw", "rows").select("account")
    classes = Classes.of(job, accounts, LABEL)
    if not classes.bot.any():
        return None
    groups = [len(np.unique(classes.groups[side])) for side in (classes.bot, classes.negative)]
    if classes.bot.sum() < _FEWEST_CHEATERS or classes.negative.sum() < _FEWEST_OTHERS or min(groups) < 2:
        job.notes.append(
            f"Too few accounts are labelled to learn from: it takes {_FEWEST_CHEATERS} cheaters "
            f"of two groups or more, and {_FEWEST_OTHERS} other players."
        )
        return None
    sides = accounts.with_row_index("place").with_columns(
        guilty=classes.bot, honest=classes.negative, fold=classes.folds(_FOLDS)
    )
    rows = table.join(sides, on="account").sort("place", "start", "at")
    inputs = [name for name in (*SIGNS, *HABITS, *TRAITS, *BURST_TRAITS) if rows[name].drop_nulls().n_unique() > 1]
    if not inputs:
        return None
    values = _matrix(rows, inputs)
    guilty, honest, fold = (rows[name].to_numpy() for name in ("guilty", "honest", "fold"))
    # Each account counts the same, however much it plays.
    weights, used = balanced_weights(rows["place"].to_numpy()), stratified(guilty, honest, _MOST_SESSIONS)
    rising = [int(name in SIGNS) for name in inputs]

    def without(number: int) -> Trees:
        kept = [
            (side & used & ((fold != number) | (len(np.unique(fold[side])) < 2)), side is guilty)
            for side in (guilty, honest)
        ]
        samples = [ClassSample(values[chosen], positive, 1.0, weights[chosen]) for chosen, positive in kept]
        return boost(samples, 200, num_leaves=6, learning_rate=0.08, monotone_constraints=rising, min_data_in_leaf=3)

    trees = in_threads(without, range(fold.max() + 1))
    odds = out_of_fold(fold, lambda number, held: trees[number].predict(values[held]))
    centre = float(np.median(odds[honest]))
    raw = _pooled(rows, odds - centre)["raw"].to_numpy()
    known = classes.innocents_known or classes.human.sum() >= classes.negative.sum() / 2
    innocents = int(classes.negative.sum()) * known
    whole = from_labels(raw[guilty], raw[honest], bool(known))
    calibrator = Calibrator(whole.scores, np.log10(1 + _SHARE * (10 ** whole.surprise.clip(max=300) - 1)), innocents)
    usual = [column[~np.isnan(column)] for column in values[honest].T]
    quantiles = np.array([np.quantile(column if len(column) else [0], _QUANTILES) for column in usual])
    cap = None if classes.negative.sum() >= ENOUGH_INNOCENTS else FEW_INNOCENTS
    model = Labelled(
        inputs, quantiles, Trees.sum(trees, 1 / len(trees)), centre, calibrator, int(classes.bot.sum()), cap
    )
    return model, odds[rows["at"].arg_sort()]


def _matrix(table: pl.DataFrame, inputs: list[str]) -> np.ndarray:
    return table.select(pl.col(inputs).cast(pl.Float32)).to_numpy().round(4)


def _pooled(table: pl.DataFrame, odds: np.ndarray) -> pl.DataFrame:
    """The mean of the sessions' log-odds, beside one honest session's, so that it grows with their number. What the
    signs say without labels is added, since trees that saw few cheaters level off where the counts go on."""

    def judge(summed: pl.DataFrame) -> np.ndarray:
        return (summed["odds"] / (summed["sessions"] + 1)).to_numpy()

    own = pl.col("odds")
    rows = pooled(table.with_columns(odds=odds), ["odds"], judge, own >= own.mean().over("account"))
    return rows.with_columns(raw=pl.col("strength") + pl.col("unlabelled").fill_null(0))
