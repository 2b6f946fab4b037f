"""A team's own rules: each is a query over the tables, and its matches are evidence that needs no budget."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from playtell.learning.calibration import FLAG, REVIEW
from playtell.logs import TABLES
from playtell.logs.schema import DTYPES
from playtell.pictures import Card, Picture, Quote
from playtell.prose import QUOTE, Reason, reason, reason_lists
from playtell.rules import Rule
from playtell.runner.sandbox import Limits, QueryError, Sandbox
from playtell.scorers import Evidence, Job, Scorer
from playtell.scratch import ScratchFolder
from playtell.signals import Dataset
from playtell.signals.meter import number

LIMITS = Limits()
MEASURES = "measures"
MOST_CHARACTERS, MOST_COLUMNS = 200, 8
_ROWS_A_FILE = 1_000_000
_EVERY_COLUMN = re.compile(r"(?<!\()\*|\b(natural|columns)\b", re.IGNORECASE)
_HELD_BACK = "The rule is held back, since it matches too many accounts"
_SURPRISE = {"shadow": 0.0, "review": REVIEW, "flagged": FLAG}


@dataclass(frozen=True)
class Outcome:
    name: str
    rule: Rule | None = None
    rows: pl.DataFrame | None = None
    """As `Sandbox.rows` gives them, of the accounts that can be judged."""
    problem: str | None = None
    held_back: bool = False
    strangers: int = 0
    """The values of its `account` that are none in the logs."""

    @property
    def accounts(self) -> pl.Series:
        return pl.Series("account", [], pl.String) if self.rows is None else self.rows["account"].unique().sort()

    @property
    def verdict(self) -> str:
        return "shadow" if self.held_back or not self.rule else self.rule.verdict

    def notes(self, accounts: int) -> Iterator[str]:
        opening = f"The rule “{self.name}”"
        if self.problem:
            yield f"{opening} did not run: {self.problem}."
        if self.held_back and self.rule:
            yield (
                f"{opening} is held back, and queues nobody: it matches {len(self.accounts):,} of "
                f"{accounts:,} accounts. If that is meant, raise its at_most from {self.rule.at_most:g}."
            )
        if self.strangers:
            yield f"{opening} returns accounts that have no rows in these logs, and are left out: {self.strangers:,}."

    def said(self, accounts: pl.Series, everyone: pl.Series) -> list[Reason]:
        """The rule's sentence for each of some accounts, from its first row."""
        assert self.rule and self.rows is not None  # noqa: PT018
        first = self.rows.unique("account", keep="first")
        first = accounts.to_frame("account").join(first, on="account", maintain_order="left")
        texts = [column for column in self.rows.select(pl.col(pl.String)) if column.name in self.rule.pieces[1::2]]
        players = {column.name for column in texts if column.drop_nulls().is_in(everyone.implode()).all()}
        return [_reason(self.rule, row, players) for row in first.iter_rows(named=True)]


class OwnRules(Scorer[None]):
    name, record = "rules", type(None)

    def signals(self, job: Job) -> list[str]:
        return list(job.data.logs.tables) if job.options.rules and not job.partial else []

    def fit(self, job: Job) -> None:
        return None

    def score(self, fitted: None, job: Job) -> list[Evidence]:
        found, parts = {}, [pl.DataFrame(schema={"account": pl.String, "rule": pl.String, "shadow": pl.Boolean})]
        for each in outcomes(job):
            job.notes.extend(each.notes(len(job.data.judged)))
            if each.problem:
                continue
            shadow, found[each.name] = each.verdict == "shadow", each
            least = pl.lit(None if shadow else each.verdict, pl.String)
            blind = pl.lit(_HELD_BACK if each.held_back else None, pl.String)
            parts.append(
                each.accounts.to_frame().with_columns(
                    rule=pl.lit(each.name), shadow=shadow, surprise=_SURPRISE[each.verdict], least=least, blind=blind
                )
            )
        rows = pl.concat(parts, how="diagonal")
        explain, draw = partial(explained, job), partial(_illustrate, found)
        details = rows.select("account", "rule", "shadow")
        return [Evidence(self.signals(job), rows, explain, draw, details=details, budgeted=False)]


def outcomes(job: Job) -> list[Outcome]:
    """Of the job's rules, each run once."""
    rules = job.options.rules
    broken = [Outcome(name, problem=cause) for name, cause in rules.broken]
    return job.data.once(("rules", rules), lambda: [*_run(rules.usable, job.data), *broken])


def explained(job: Job, rows: pl.DataFrame) -> pl.DataFrame:
    """The `grounds` of some matches."""
    by_name = {each.name: each for each in outcomes(job) if not each.problem}
    grounds: list[list[Reason]] = [[] for _ in range(rows.height)]
    for (name,), some in rows.select("account", "rule").with_row_index().partition_by("rule", as_dict=True).items():
        for place, said in zip(some["index"], by_name[name].said(some["account"], job.data.accounts), strict=True):
            grounds[place].append(said)
    return reason_lists(grounds).to_frame()


def _run(rules: Sequence[Rule], data: Dataset) -> Iterator[Outcome]:
    offered = _tables(rules, data)
    with ScratchFolder() as folder:
        files = {name: _by_account(rows, folder / name) for name, rows in offered.items()}
        with Sandbox(files, LIMITS) as sandbox:
            for rule in rules:
                try:
                    rows = sandbox.rows(rule.sql)
                    if missing := [name for name in rule.pieces[1::2] if name not in rows.columns]:
                        raise QueryError(f"its sentence has {{{missing[0]}}}, which its query does not return")
                except QueryError as error:
                    lacking = [name for name in TABLES if name not in offered and f"relation '{name}'" in str(error)]
                    yield Outcome(
                        rule.name, rule, problem=f"these logs have no {lacking[0]}" if lacking else str(error)
                    )
                    continue
                # So no text that a query returns as `account`, such as a message, is taken for a player.
                strangers = (~rows["account"].unique().is_in(data.accounts.implode())).sum()
                rows = rows.filter(pl.col("account").is_in(data.judged.implode()))
                many = rule.verdict != "shadow" and rule.overreaches(rows["account"].n_unique(), len(data.judged))
                yield Outcome(rule.name, rule, rows, held_back=many, strangers=int(strangers))


def _tables(rules: Sequence[Rule], data: Dataset) -> dict[str, pl.LazyFrame]:
    """Those that some rule names, with the columns that it names. One that the logs lack is all nulls."""
    tables = {}
    for name, source in data.logs.tables.items():
        table, given = TABLES[name], source.frame.collect_schema()
        absent = {column: pl.lit(None, DTYPES[kind]) for column, kind in table.columns.items() if column not in given}
        # Numbered, so that a rule can compare identifiers and cannot print them.
        rows = source.frame.with_columns(**absent).with_columns(pl.col(table.personal).rank("dense"))
        if "time" in table.columns:
            microseconds = (pl.when(source.dated).then("time") * 1e6).round().cast(pl.Int64, strict=False)
            rows = rows.with_columns(utc=microseconds.cast(pl.Datetime("us")))
        tables[name] = rows
    known = data.logs.labels.rows if data.logs.labels else None
    tables["labels"] = _or_empty(known, {"account": pl.String, "label": pl.String, "banned": pl.Boolean})
    tables["owners"] = _or_empty(data.logs.owners, {"account": pl.String, "owner": pl.String})
    if measuring := [rule for rule in rules if rule.mentions(MEASURES)]:
        tables[MEASURES] = data.measures(lambda name, _: any(rule.mentions(name) for rule in measuring)).lazy()
    narrowed = {}
    for name, rows in tables.items():
        if users := [rule for rule in rules if rule.mentions(name)]:
            everything = any(_EVERY_COLUMN.search(rule.query) for rule in users)
            columns = (each for each in rows.collect_schema() if everything or any(r.mentions(each) for r in users))
            narrowed[name] = rows.select(dict.fromkeys(["account", *columns]).keys())
    return narrowed


def _or_empty(rows: pl.DataFrame | None, schema: dict[str, Any]) -> pl.LazyFrame:
    return pl.LazyFrame(schema=schema) if rows is None else rows.lazy().select(schema.keys())


def _by_account(rows: pl.LazyFrame, folder: Path) -> list[Path]:
    """Sorted, in bounded memory. Most rules group by account, which is then nine times as fast."""
    sizes = rows.group_by("account").len().sort("account").with_row_index("_rank").collect()
    places = sizes.select("account", "_rank", _part=(pl.col("len").cum_sum() // _ROWS_A_FILE).rle_id())
    rows, count = rows.join(places.lazy(), on="account", maintain_order="left"), places["_part"].n_unique()
    folder.mkdir()
    pieces = [rows.drop("_part")]
    if count > 1:
        rows.sink_ipc(pl.PartitionBy(folder, key="_part", include_key=False, approximate_bytes_per_file=None))
        pieces = [pl.scan_ipc(folder / f"_part={n}" / "*", hive_partitioning=False) for n in range(count)]
    paths = [folder / f"{n}.arrow" for n in range(len(pieces))]
    for path, piece in zip(paths, pieces, strict=True):
        part = piece.sort("_rank", maintain_order=True).drop("_rank").collect()
        part.write_ipc(path, record_batch_size=max(part.height, 1))
    return paths


def _shown(value: Any) -> str:
    match value:
        case None:
            return "nothing"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if math.isfinite(value):
            return number(value)
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S} UTC"
        case date():
            return value.isoformat()
    return str(value)[:MOST_CHARACTERS]


def _reason(rule: Rule, row: dict[str, Any], players: set[str]) -> Reason:
    """Text from the logs is the reason's quote, so that an appeal or an erasure can find it. A reason has one, so it
    runs from the first such value to the last."""
    pieces = rule.pieces
    slots = range(1, len(pieces), 2)
    texts = [n for n in slots if isinstance(row[pieces[n]], str) and pieces[n] not in players]
    quoted = range(texts[0], texts[-1] + 1) if texts else range(0)
    template, quote, values, accounts = "", "", list[str](), list[str]()
    for n, piece in enumerate(pieces):
        if n in quoted:
            template += QUOTE * (n == quoted[0])
            quote += _shown(row[piece]) if n in slots else piece
        elif n not in slots:
            template += piece.replace("{", "{{").replace("}", "}}")
        elif piece in players and row[piece] is not None:
            template, accounts = template + "{account}", [*accounts, row[piece]]
        else:
            template, values = template + "{}", [*values, _shown(row[piece])]
    return reason(template, *values, accounts=accounts, quote=quote or None)


def _illustrate(found: dict[str, Outcome], rows: pl.DataFrame, findings: pl.DataFrame) -> list[list[Picture]]:
    def cards(account: str, name: str) -> list[Picture]:
        rule, matched = found[name].rule, found[name].rows
        assert rule and matched is not None  # noqa: PT018
        own = matched.filter(account=account)
        shown = own.drop("account", "_rows")[:, :MOST_COLUMNS]
        cells: list[list[str | Quote]] = [
            [Quote(_shown(value)) if isinstance(value, str) else _shown(value) for value in row] for row in shown.rows()
        ]
        count = own["_rows"][0]
        caption = f"The first {own.height} of {count:,} rows." if count > own.height else ""
        # Any text that a query returns may be another player's.
        others = pl.String in shown.dtypes
        returned = Card(
            title="What its query found", caption=caption, header=shown.columns, rows=cells, names_others=others
        )
        # A player who appeals is not taught how to slip under it.
        query = Card(title=f"The rule “{name}”", rows=[[" ".join(rule.query.split())]], names_others=True)
        return [returned, query] if shown.width else [query]

    return [cards(*each) for each in rows.select("account", "rule").rows()]
