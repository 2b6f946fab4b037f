"""What a team already knows about its accounts."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from playtell.logs.names import listed
from playtell.logs.values import folded, is_blank
from playtell.logs.words import meaning

_AUTOMATION = (
    r"(^|[^a-z])((ro|aim|spam|farm|chat|trigger|self|fish)?bot(s|ting|ted|ters?|nets?|like)?|macro[a-z]*|script[a-z]*"
    r"|automat(ion|ed (play|input|farm|account|client)[a-z]*)|auto[ _-]?(click|farm|fish|play|typ|min|hot)[a-z]*)"
    r"([^a-z]|$)|^automated$"
)
_DENIED = r"\b(not|no|non)[ -](an? )?(bot|macro|script|automat)|\bby (the |an? )?(\w+ )?bot\b"


@dataclass(frozen=True)
class Labels:
    rows: pl.DataFrame
    """One row an account: `account`, `label` (bot, human, exempt, or null where it teaches `bots` nothing),
    `banned` (for whatever reason), `group` (the account itself where none is given) and a `reason`."""
    notes: list[str] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)
    """As in `Logs`, where the labels were read apart from the logs."""

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Labels":
        """From `account`, and any of `label`, `reason` and `group`. An account may have several rows."""
        absent = {"label": pl.lit("banned"), "reason": pl.lit(None), "group": pl.lit(None)}
        rows = rows.with_columns(**{name: value for name, value in absent.items() if name not in rows.columns})
        label, reason, account = meaning(pl.col("label"), "labels", "label"), pl.col("reason"), pl.col("account")
        banned = label.is_in(["bot", "banned"]).fill_null(False)
        stated = folded(reason)
        implied = stated.str.contains(_AUTOMATION) & ~stated.str.contains(_DENIED)
        automation = is_blank(reason) | stated.str.contains(r"^bot(ting)?\b") | implied
        said = rows.select(
            account.cast(pl.String),
            pl.col("group").cast(pl.String),
            reason=pl.when(~is_blank(reason)).then(reason.cast(pl.String)),
            bot=banned & automation,
            other_ban=banned & ~automation,
            human=label.eq_missing("human"),
            exempt=label.eq_missing("exempt"),
        )
        each = said.group_by("account", maintain_order=True).agg(
            pl.col(pl.Boolean).any(),
            pl.col("group").min(),
            bot_reason=pl.when("bot").then("reason").min(),
            other_reason=pl.when("other_ban").then("reason").min(),
            remark=pl.when(pl.col("human") | pl.col("exempt")).then("reason").min(),
        )
        bot, human, exempt, other_ban = map(pl.col, ("bot", "human", "exempt", "other_ban"))
        settled = pl.when(exempt).then(pl.lit("exempt")).when(bot != human)
        labels = each.select(
            account,
            label=settled.then(pl.when(bot).then(pl.lit("bot")).otherwise(pl.lit("human"))),
            banned=other_ban | (bot & ~human & ~exempt),
            group=pl.col("group").fill_null(account),
            reason=pl.when(bot & ~human & ~exempt)
            .then("bot_reason")
            .when(other_ban)
            .then("other_reason")
            .otherwise("remark"),
        )
        remarks = {
            "Labelled both bot and human, so not learned from": bot & human & ~exempt,
            "Banned for a reason other than automation, so not learned from as bots": other_ban & ~bot,
        }
        named = {remark: sorted(each.filter(which)["account"]) for remark, which in remarks.items()}
        return cls(labels, [f"{remark}: {listed(accounts)}." for remark, accounts in named.items() if accounts])

    def accounts(self, label: str) -> pl.Series:
        return self.rows.filter(label=label)["account"]

    def as_table(self) -> pl.DataFrame:
        """Rows from which `of` makes these labels again."""
        other_bans = self.rows.filter("banned", pl.col("label").ne_missing("bot"))
        rest = self.rows.filter(pl.col("label").is_not_null() | ~pl.col("banned"))
        return pl.concat([rest, other_bans.with_columns(label=pl.lit("banned"))]).drop("banned")
