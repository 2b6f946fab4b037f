"""What a team already knows about its accounts."""

from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class Labels:
    rows: pl.DataFrame
    """One row an account: `account`, `label` (bot, human, exempt, or null where it teaches `bots` nothing),
    `banned` (for whatever reason) and `group` (the account itself where none is given)."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Labels":
        label = pl.col("label") if "label" in rows.columns else pl.lit("bot")
        group = pl.col("group") if "group" in rows.columns else pl.col("account")
        rows = rows.select("account", label=label, banned=label == "bot", group=group.fill_null(pl.col("account")))
        return cls(rows.unique("account", maintain_order=True))

    def accounts(self, label: str) -> pl.Series:
        return self.rows.filter(label=label)["account"]
