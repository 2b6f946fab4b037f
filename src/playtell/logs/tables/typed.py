"""A sheet as one of the tables: typed, checked, and without the rows that cannot be used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from playtell.logs import limits
from playtell.logs.schema import Table
from playtell.logs.sheets import EXCUSED, FILE, LINE, NO_EVENT, OURS, OWN_PATTERN, PROBLEM, Sheet, run
from playtell.logs.values.columns import Casts, extra_columns
from playtell.logs.values.scalars import Cast, is_blank
from playtell.logs.values.times import check_seconds, clock_notes

EXAMPLES = 3
_SHOWN_CHARACTERS = 40
_A_TIME = r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T][\d:.+ -]*)?\w{0,3}$|^\d\d?:\d\d(:\d\d)?$"
_ZERO_PADDED_IDS = 5
_GROUPED = r"^[1-9]\d{0,2}((,\d{3})+|(\.\d{3}){1,2}|(\s\d{3})+)$"
_ROW, _LONGEST, _MARKED, _IDLE, _UNUSABLE, _KEPT = (
    f"{OURS}{name}" for name in ("row", "longest", "marked", "idle", "unusable", "kept")
)


class Example(NamedTuple):
    """A row that cannot be used."""

    place: str
    words: str
    among: int
    """How many such rows its file has."""


@dataclass(frozen=True)
class Part:
    """Some of a table's rows."""

    sheet: Sheet
    table: Table
    frame: pl.LazyFrame
    dated: bool
    times_of_day: bool
    sources: Mapping[str, str]
    """The file's name for each column."""
    files: pl.DataFrame
    """In order: `path`, all `lines`, usable `rows`, `unusable` ones, those of them that are `lost` and not
    `EXCUSED`, and the `first`, `earliest` and `latest` time."""
    notes: Sequence[str]
    examples: Sequence[Example] = ()
    silent: int = 0
    """Messages without text, such as pictures, which are left out and are no fault."""

    @property
    def height(self) -> int:
        return int(self.files["rows"].sum())

    @property
    def unusable(self) -> int:
        return int(self.files["unusable"].sum())


def type_sheet(sheet: Sheet, table: Table) -> Part:
    """Clean rows cost one pass, and their columns one cast each. Only a column that needs more gets more."""
    casts = Casts(sheet, table)
    chosen = {column: cast for column in casts.raw if (cast := casts.quick(column))}
    quick = _Typing(casts, chosen)
    fails = {column: quick.fails(column) & ~sheet.marked for column in chosen}
    files = quick.tally(quick.sheet.frame.with_columns(pl.lit(True).alias(_KEPT)), fails | {_MARKED: sheet.marked})
    limits.check_line(sheet.file.path, files.select(pl.col(_LONGEST).max()).item() or 0)
    odd = [column for column in casts.raw if column not in chosen or files[column].sum()]
    if not odd and not files[_MARKED].sum():
        return quick.part(quick.sheet.frame, files.with_columns(unusable=0, lost=0))

    thorough = _Typing(casts, chosen | {column: casts.thorough(column) for column in odd})
    return _sifted(thorough, odd)


class _Typing:
    """A sheet with the typed values beside the given ones."""

    def __init__(self, casts: Casts, chosen: dict[str, Cast]) -> None:
        self.casts, self.chosen = casts, chosen
        self.sheet = casts.sheet.then(self._with_values)

    def value(self, column: str) -> pl.Expr:
        return pl.col(f"{OURS}typed_{column}")

    @property
    def _optional(self) -> list[str]:
        return [column for column in self.chosen if self.casts.table.events and not self.casts.required(column)]

    def _is_kept(self, column: str) -> pl.Expr:
        return pl.col(_KEPT) & self.value(column).is_not_null()

    def fails(self, column: str) -> pl.Expr:
        fails = replace(self.chosen[column], value=self.value(column)).fails.fill_null(False)
        return fails | self.value(column).is_null() if self.casts.required(column) else fails

    def tally(self, rows: pl.LazyFrame, counted: Mapping[str, pl.Expr]) -> pl.DataFrame:
        """One streaming pass: for each file, its kept rows, their times, and how often each of `counted` holds."""
        casts, file = self.casts, self.sheet.file
        timed = "time" in self.chosen and casts.table.events
        texts = [raw for column, raw in casts.raw.items() if casts.dtypes[column] == pl.String]
        counted = {**counted, **{_filled(column): self._is_kept(column) for column in self._optional}}
        flags = rows.select(
            FILE,
            pl.when(_KEPT).then(self.value("time") if timed else pl.lit(None, pl.Float64)).alias("first"),
            pl.max_horizontal(0, *(text.str.len_bytes() for text in texts)).alias(_LONGEST),
            pl.col(_KEPT).alias("rows"),
            **counted,
        )
        time = pl.col("first")
        totals = [pl.col("rows", *counted).sum(), pl.len().alias("lines"), pl.col(_LONGEST).max()]
        totals += [time.first(), time.min().alias("earliest"), time.max().alias("latest")]
        if len(self.sheet.files) == 1 and not file.remote:
            return run(flags.select(*totals, pl.lit(file.location).alias(FILE)))
        return run(flags.with_row_index(_ROW).group_by(FILE).agg(*totals, pl.col(_ROW).min())).sort(_ROW)

    def part(self, rows: pl.LazyFrame, files: pl.DataFrame) -> Part:
        sheet, table = self.casts.sheet, self.casts.table
        # A column with nothing in it means the same as none, which is all that JSON can say.
        present = self.chosen.keys() - {column for column in self._optional if not files[_filled(column)].sum()}
        columns = {column: self.value(column) for column in table.columns if column in present}
        sample = self._with_values(sheet.sample.lazy()).select(**columns).collect()
        dated = "time" in columns and self.chosen["time"].dated
        if "time" in columns and not dated and not self.casts.unit:
            check_seconds(sample, table.name, sheet.file.path)
        notes = [*sheet.notes, *self.casts.unused_clock(), *_spoilt_ids(sample["account"], sheet.file.path)]
        notes += clock_notes(sample, table.name, dated) if "time" in columns else []
        if table.open:
            columns |= extra_columns(sheet, self.casts.sources.values(), table)
        paths = pl.Series("path", [sheet.path(location) for location in files[FILE]], pl.String)
        files = files.select(
            paths, pl.col("lines", "rows", "unusable", "lost").cast(pl.Int64), "first", "earliest", "latest"
        )
        typed = rows.select(**columns) if sheet.parsed is None else rows.select(**columns).collect().lazy()
        return Part(sheet, table, typed, dated, self.casts.times_of_day, self.casts.sources, files, notes)

    def _with_values(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.with_columns(cast.value.alias(f"{OURS}typed_{column}") for column, cast in self.chosen.items())


def _filled(column: str) -> str:
    return f"{OURS}filled_{column}"


def _sifted(typing: _Typing, odd: Sequence[str]) -> Part:
    casts, tests = typing.casts, _tests(typing, odd)
    faulty = pl.any_horizontal(False, *(wrong for wrong, _ in tests))
    textless = typing.value("text").is_null() if "text" in casts.raw else pl.lit(False)
    idle, unusable = pl.col(_IDLE), pl.col(_UNUSABLE)
    judged = typing.sheet.then(
        lambda rows: (
            rows.with_columns(_idle(casts).alias(_IDLE))
            .with_columns((~idle & faulty).alias(_UNUSABLE))
            .with_columns((~idle & ~unusable & ~textless).alias(_KEPT))
        )
    )
    lost = unusable & ~pl.col(EXCUSED) if EXCUSED in casts.sheet.schema else unusable
    files = typing.tally(judged.frame, {"unusable": unusable, "lost": lost, "silent": ~idle & ~unusable & textless})
    all_kept = files["rows"].sum() == files["lines"].sum()
    part = typing.part(typing.sheet.frame if all_kept else judged.frame.filter(_KEPT), files)
    return replace(part, examples=_examples(judged, files, tests), silent=int(files["silent"].sum()))


def _tests(typing: _Typing, odd: Sequence[str]) -> list[tuple[pl.Expr, pl.Expr]]:
    """Each test that a row can fail, with the words for it."""
    casts = typing.casts
    # Beside personal columns, any line or stray value may be an identifier.
    personal = bool(casts.table.personal)
    problem = pl.lit("does not fit the pattern") if personal and casts.sheet.format == OWN_PATTERN else pl.col(PROBLEM)
    tests = [(pl.col(PROBLEM).is_not_null(), problem)] if PROBLEM in casts.sheet.schema else []
    for column in (column for column in odd if column != "text"):
        raw, name = casts.raw[column], casts.sources[column]
        shown = raw.cast(pl.String).str.head(_SHOWN_CHARACTERS).str.replace_all(r"\p{Cc}", " ")
        shown = pl.when(shown.str.contains(_A_TIME)).then(shown).otherwise(pl.lit("…")) if personal else shown
        wrong = pl.concat_str(pl.lit(f"{name} '"), shown, pl.lit(f"' {typing.chosen[column].why}"))
        tests.append(
            (typing.fails(column), pl.when(is_blank(raw)).then(pl.lit(f"{name} has no value")).otherwise(wrong))
        )
    return tests


def _idle(casts: Casts) -> pl.Expr:
    """What an importer knows to be no event, empty rows, and the header over again where files were joined."""
    texts = {column: raw for column, raw in casts.raw.items() if casts.dtypes[column] == pl.String}
    empty = pl.all_horizontal(
        *(text.str.strip_chars().fill_null("") == "" for text in texts.values()),
        *(raw.is_null() for column, raw in casts.raw.items() if column not in texts),
        *([pl.col(PROBLEM).is_null()] if PROBLEM in casts.sheet.schema else []),
    )
    if NO_EVENT in casts.sheet.schema:
        empty |= pl.col(NO_EVENT).is_not_null()
    if len(texts) < max(len(casts.raw), 2):
        return empty
    # Each of the joined files may have begun with a byte-order mark.
    return empty | pl.all_horizontal(
        text.str.strip_prefix("\ufeff").eq_missing(casts.sources[column]) for column, text in texts.items()
    )


def _examples(sheet: Sheet, files: pl.DataFrame, tests: list[tuple[pl.Expr, pl.Expr]]) -> list[Example]:
    worst = files.filter(pl.col("unusable") > 0).sort("unusable", descending=True, maintain_order=True)
    why = pl.coalesce(None, *(pl.when(wrong).then(words) for wrong, words in tests))
    return [
        Example(f"{sheet.path(location)}, {sheet.layout.counted_in} {line}", words, count)
        for location, count in worst.select(FILE, "unusable").head(EXAMPLES).rows()
        for line, words in run(sheet.numbered(location).filter(_UNUSABLE).select(LINE, why=why).head(EXAMPLES)).rows()
    ]


def _spoilt_ids(accounts: pl.Series, path: str) -> list[str]:
    grouped = accounts.filter(accounts.str.contains(_GROUPED))
    if 2 * len(grouped) > len(accounts):
        return [f"In {path}, IDs such as {grouped[0]} are written as amounts, and match none that are written plainly."]
    long = accounts.filter(accounts.str.contains(r"^\d{16,}$")).unique(maintain_order=True)
    if len(long) < _ZERO_PADDED_IDS or not long.str.contains(r"^\d{15}0+$").all():
        return []
    return [
        f"In {path}, IDs such as {long[0]} have only zeros after 15 digits: "
        "a spreadsheet has probably rounded them, and so joined neighbouring accounts."
    ]
