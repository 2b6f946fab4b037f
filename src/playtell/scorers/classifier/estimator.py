"""What a classifier keeps of its training, and how that scores an account."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.learning import linear
from playtell.learning.calibration import Calibrator
from playtell.learning.drift import Reference
from playtell.learning.trees import Trees
from playtell.scorers.classifier.examples import Examples


@dataclass(frozen=True)
class ClassifierSettings:
    most_log_odds: float = 8.0
    """A stroke's or block's score is clipped to this, so that a few odd ones cannot carry an account."""
    prior_share: float = 1 / 40
    block_share: float = 1 / 8
    """Of a typical account's windows, for `Pooling`: a program must have made an eighth of the play to be found."""
    apart: float = 4.0
    """In deviations, between two groups of scores. One bell-shaped group cut in two gives 2.7."""
    fewest_wrong_labels: float = 0.03
    """A smaller share of each label among the other's accounts may be true, and still leaves room for a queue."""
    synthetic_share: float = 0.25
    """Of a signal's budget, for what forgeries teach where labels teach too. Real bots are the better guide."""
    outlying_weight: float = 0.5
    """Without labels: of lying far out in the features' directions, which finds what no forgery imitates."""
    trimmed_share: float = 0.2
    """Without labels: the share of the most bot-like real accounts that sits out a round of learning."""
    review_deviations: float = 3.0
    flag_deviations: float = 5.0
    """Without labels: how far above the typical account each level lies at least, however close the forgeries are."""
    fewest_to_flag: int = 30
    """Fewer accounts do not show what is ordinary, nor whether they have drifted from a model's."""
    calmest_share: float = 0.3
    """Drift is tested on this least suspicious share of the accounts, so that bots do not count as drift."""
    most_drift: float = 0.15
    """The share of features that may shift before a model's calibration is no longer trusted."""


@dataclass(frozen=True)
class Pooling:
    """An account's score is that of its most suspect sessions: the best mean of any set of them, shrunk toward the
    usual score. So another session never lowers it, and a person who also plays does not clear the program."""

    usual: float
    prior: float
    """In windows: the weight of the usual score."""
    block: float
    """In windows. Shorter sessions count together with their neighbours, or chance would pick the oddest."""

    @classmethod
    def of(
        cls, examples: Examples, means: np.ndarray, ordinary: np.ndarray, settings: ClassifierSettings
    ) -> "Pooling | None":
        if examples.session is None or not ordinary.any():
            return None
        windows = float(np.median(np.bincount(examples.owner, minlength=len(examples))[ordinary]))
        return cls(
            float(np.median(means[ordinary])), settings.prior_share * windows, max(settings.block_share * windows, 1)
        )

    def best(self, examples: Examples, scores: np.ndarray, padded: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """From the windows' scores: each account's, and the windows that it rests on.

        A short session after a long one makes a block alone. If `padded`, usual windows make up what that lacks.
        """
        windows = self._blocked(examples).with_columns(excess=scores - self.usual)
        blocks = windows.group_by("owner", "block").agg(pl.col("excess").sum(), pl.len())
        mean = pl.col("excess") / pl.col("len")
        blocks = blocks.sort("owner", -mean, "block")
        fewest = pl.col("len").sum().clip(upper_bound=int(self.block) if padded else 0)
        shrunk = (pl.col("excess").cum_sum() / (pl.col("len").cum_sum().clip(fewest) + self.prior)).over("owner")
        blocks = blocks.with_columns(shrunk=shrunk).with_columns(best=pl.col("shrunk").max().over("owner"))
        # Sessions that lie nearer to the best than to the usual are the program's too.
        blocks = blocks.with_columns(counted=mean >= pl.min_horizontal(pl.col("best") / 2, mean.max().over("owner")))
        best = np.zeros(len(examples))
        best[blocks["owner"]] = blocks["best"]
        counted = windows.join(blocks, on=["owner", "block"], maintain_order="left")["counted"]
        return self.usual + best, counted.to_numpy()

    def has_scraps(self, examples: Examples) -> np.ndarray:
        """The accounts with a block that is too short."""
        short = self._blocked(examples).group_by("owner", "block").len().filter(pl.col("len") < int(self.block))
        return np.isin(np.arange(len(examples)), short["owner"].to_numpy())

    def _blocked(self, examples: Examples) -> pl.DataFrame:
        windows = pl.DataFrame({"owner": examples.owner, "session": examples.session}).with_row_index()
        start = pl.col("index").min().over("owner", "session") - pl.col("index").min().over("owner")
        last = (pl.len().over("owner") // self.block - 1).clip(0)
        return windows.with_columns(block=pl.min_horizontal(start // self.block, last))


@dataclass(frozen=True)
class Estimator:
    trees: Trees
    calibrator: Calibrator
    offsets: dict[str, float]
    """Of the cohorts."""
    supervised: bool
    """It learned from labelled bots, and not from forgeries alone."""
    ngrams: linear.NgramModel | None = None
    outlying: float = 0.0
    """The weight of `Reference.outlyingness`."""
    cap: str | None = None
    pooling: Pooling | None = None
    """Without it, an account's score is the mean of its windows'."""
    mislabelled_from: float | None = None
    """Where so many known innocents score like the bots that some labels must be wrong: the score from which an account
    goes to review all the same."""
    flags_from: float | None = None
    """After a ban list: the score below which that was too short to support a flag."""

    def counted_windows(self, settings: ClassifierSettings, examples: Examples) -> np.ndarray:
        assert self.pooling
        return self.pooling.best(examples, _clipped(examples, self.trees.predict(examples.x), settings), padded=True)[1]

    def owed_to_scraps(self, settings: ClassifierSettings, examples: Examples) -> np.ndarray:
        """The part of each raw score that rests on less than a block, such as the first stroke of a new session."""
        assert self.pooling
        scores = _clipped(examples, self.trees.predict(examples.x), settings)
        return self.pooling.best(examples, scores)[0] - self.pooling.best(examples, scores, padded=True)[0]

    def raw_scores(self, examples: Examples, reference: Reference, settings: ClassifierSettings) -> np.ndarray:
        scores = account_scores(examples, self.trees.predict(examples.x), settings, self.pooling)
        if self.ngrams and "document" in examples.accounts.columns:
            scores += self.ngrams.score(examples.accounts["document"])
        if self.outlying:
            scores += self.outlying * reference.outlyingness(examples.by_account, examples.each("direction"))
        return examples.less_offsets(scores, self.offsets)


Trained = tuple[Estimator, np.ndarray]
"""With each account's raw score from a model that never saw it."""


def account_scores(
    examples: Examples, of_windows: np.ndarray, settings: ClassifierSettings, pooling: Pooling | None = None
) -> np.ndarray:
    scores = _clipped(examples, of_windows, settings)
    return pooling.best(examples, scores)[0] if pooling else examples.pooled(scores)


def _clipped(examples: Examples, scores: np.ndarray, settings: ClassifierSettings) -> np.ndarray:
    return scores.clip(-settings.most_log_odds, settings.most_log_odds) if examples.meter.windowed else scores
