"""What players did, whatever their verdicts: sessions, messages, dealings and reports. One pass serves all of them."""

from collections.abc import Iterator

import polars as pl

from playtell.logs import TABLES
from playtell.signals import Dataset
from playtell.signals.reports import weighed

MOST_SESSIONS, MOST_PARTNERS, MOST_REPORTS = 300, 10, 20
"""In a brief file. A whole one has `WHOLE` times as many."""
WHOLE = 10


def activity_of(data: Dataset, wanted: pl.DataFrame) -> pl.DataFrame:
    """`wanted` has each `account`, how many of its latest `messages` to give, and whether its file is `whole`.

    A row for each, in order, with a list of records in each of `events`, `sessions`, `lines`, `partners` and
    `reports`, and the number of sessions `played`.
    """
    accounts, scale = wanted["account"], wanted.select("account", scale=pl.when("whole").then(WHOLE).otherwise(1))

    def first(rows: pl.DataFrame, most: int) -> pl.DataFrame:
        rows = rows.join(scale, on="account", maintain_order="left")
        return rows.filter(pl.row_index().over("account") < most * pl.col("scale")).drop("scale")

    sessions = data.sessions_played(accounts)
    sections = {
        "events": [
            data.events(signal.name).sizes.select("account", "rows", table=pl.lit(signal.table.name))
            for signal in data.signals
            if signal.table.events and signal.name == signal.table.name and not (signal.also or signal.parties)
        ],
        "sessions": [first(sessions.reverse(), MOST_SESSIONS).reverse().with_columns(pl.col("start", "end").round())],
        "lines": [signal.transcript(data.events(signal.name), wanted) for signal in data.signals if signal.transcript],
        "partners": [first(rows, MOST_PARTNERS) for rows in _partners(data, accounts)],
        "reports": [first(weighed(data).each.drop("trust"), MOST_REPORTS)] if "reports" in data.logs.tables else [],
    }
    files = wanted.select("account").join(
        sessions.group_by("account").len("played"), on="account", how="left", maintain_order="left"
    )
    for name, parts in sections.items():
        if parts:
            rows = pl.concat(parts, how="diagonal_relaxed").filter(pl.col("account").is_in(accounts.implode()))
            lists = rows.group_by("account").agg(pl.struct(pl.exclude("account")).alias(name))
            files = files.join(lists, on="account", how="left", maintain_order="left")
    return files


def past_names(data: Dataset) -> pl.DataFrame:
    """`account` and its other `names`, for those that have had several."""
    named = [
        data.runner.collect(source.frame.select("account", "name").drop_nulls().unique())
        for table, source in data.logs.tables.items()
        if "name" in TABLES[table].columns and "name" in source.frame.collect_schema()
    ]
    every = pl.concat([data.names, *named]).join(data.names, on=["account", "name"], how="anti")
    return every.group_by("account").agg(names=pl.col("name").unique().sort())


def _partners(data: Dataset, accounts: pl.Series) -> Iterator[pl.DataFrame]:
    """For each table that refers to other accounts, the rows and amounts `to` and `from` each `other`, most first."""
    for table, source in data.logs.tables.items():
        columns = source.frame.collect_schema()
        for column in filter(columns.__contains__, TABLES[table].references if table != "reports" else ()):
            account, other, among = pl.col("account"), pl.col(column), accounts.implode()
            rows = source.frame.filter(account.is_in(among) | other.is_in(among), other != account, other != "")
            amounts = {"amount": pl.col("amount").sum()} if "amount" in columns else {}
            links = data.runner.collect(rows.group_by(account, other=other).agg(rows=pl.len(), **amounts))
            counts = pl.col("rows", *amounts)
            both = pl.concat(
                [
                    links.select("account", "other", counts.name.suffix("_to")),
                    links.select(counts.name.suffix("_from"), account="other", other="account"),
                ],
                how="diagonal",
            )
            both = both.filter(account.is_in(among)).group_by("account", "other").sum()
            size = pl.sum_horizontal(pl.col("^amount_.*$" if amounts else "^rows_.*$"))
            yield both.sort(size, "other", descending=[True, False]).with_columns(table=pl.lit(table))
