"""Accounts whose owner has had another one banned for automation."""

from dataclasses import dataclass

import polars as pl

from playtell.prose import listed, stated
from playtell.scorers import TOO_LITTLE, Evidence, Job, Scorer

OWNERS = "owners"
_CAP = "an owner's other accounts may be played by hand"


@dataclass(frozen=True)
class SiblingSettings:
    surprise: float = 12.0
    """Ahead of what behaviour alone leaves at `review`. The owner's banned share is added, to rank the siblings."""
    most_accounts: int = 20
    """An owner with more may be a publisher, a café or a placeholder, of which a few bans say nothing..."""
    least_share: float = 0.2
    """...unless this share of its accounts is banned."""


class Siblings(Scorer[SiblingSettings]):
    name, record = "siblings", SiblingSettings

    def signals(self, job: Job) -> list[str]:
        """It runs wherever behaviour is judged, so that a model trained without `owners` can still use them."""
        return [OWNERS] if any(signal.meter for signal in job.data.signals) else []

    def fit(self, job: Job) -> SiblingSettings:
        return SiblingSettings()

    def score(self, fitted: SiblingSettings, job: Job) -> list[Evidence]:
        if job.data.logs.owners is None or not job.labels:
            return []
        rows = job.data.logs.owners.drop_nulls().join(job.labels.rows, on="account", how="left")
        bot, banned = pl.col("label").eq_missing("bot"), pl.col("banned").fill_null(False)
        owners = rows.group_by("owner").agg(
            size=pl.len(), bots=bot.sum(), bans=banned.sum(), example=pl.when(bot).then("account").min()
        )
        # An account with a label of its own has been looked at, and `evaluate` must not find it by its owner's.
        rows = rows.filter(pl.col("label").is_null(), ~banned, pl.col("account").is_in(job.data.judged.implode()))
        rows = rows.select("account", "owner").join(owners.filter(pl.col("bans") > 0), on="owner").sort("account")
        bots, size = pl.col("bots"), pl.col("size")
        telling = (size <= fitted.most_accounts) | (bots / size >= fitted.least_share)
        passed_over = {
            "Their owner's bans are not for automation, so they are judged by their own play": bots == 0,
            "Their owner has too many accounts for its few bans to count against them": (bots > 0) & ~telling,
        }
        for why, which in passed_over.items():
            if accounts := rows.filter(which)["account"].to_list():
                job.notes.append(f"{why}: {listed(accounts)}.")
        named = [pl.col("example")]
        one = stated("Has the same owner as {account}, which is banned as a bot", accounts=named)
        many = stated(
            "{} of its owner's {} accounts are banned as bots, among them {account}", bots, size, accounts=named
        )
        rows = rows.filter(bots > 0, telling).select(
            "account",
            surprise=fitted.surprise + bots / size,
            weight=0.0,
            cap=pl.lit(_CAP),
            blind=pl.lit(TOO_LITTLE),
            grounds=pl.concat_list(pl.when(bots == 1).then(one).otherwise(many)),
        )
        return [Evidence([OWNERS], rows)] if rows.height else []
