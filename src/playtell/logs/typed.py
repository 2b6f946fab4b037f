"""A sheet as one of the tables: typed, checked, and without the rows that cannot be used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from playtell.errors import InputError
from playtell.logs import limits
from playtell.logs.casts import Casts
from playtell.logs.clocks import check_seconds
from playtell.logs.extras import extra_columns
from playtell.logs.queries import run
from playtell.logs.schema import Table
from playtell.logs.sheets import FILE, LINE, OURS, PROBLEM, Sheet
from playtell.logs.values import Cast, is_blank

_EXAMPLES = 3
_SHOWN_CHARACTERS = 40
_ROW, _LONGEST, _UNUSABLE, _SILENT = (f"{OURS}{name}" for name in ("row", "longest", "unusable", "silent"))
_ZERO_PADDED_IDS = 5


@dataclass(frozen=True)
class Part:
    """Some of a table's rows."""

    sheet: Sheet
    table: Table
    frame: pl.LazyFrame
    dated: bool
    sources: Mapping[str, str]
    """The file's name for each column."""
    files: pl.DataFrame
    """In order: `path`, usable `rows`, and the `first`, `earliest` and `latest` time."""
    unusable: int
    examples: Sequence[str]
    silent: int
    """Messages without text, such as pictures, which are left out and are no fault."""
    notes: Sequence[str]

    @property
    def height(self) -> int:
        return int(self.files["rows"].sum())


def type_sheet(sheet: Sheet, table: Table) -> Part:
    """Clean rows cost one pass, and their columns one cast each. Only a column that needs more gets more."""
    casts = Casts(sheet, table)
    chosen = {column: casts.quick(column) or casts.thorough(column) for column in casts.raw}
    fails = {column: _fails(casts, column, cast) for column, cast in chosen.items()}
    if PROBLEM in sheet.schema:
        fails[PROBLEM] = pl.col(PROBLEM).is_not_null()
    files = _tally(casts, chosen, fails, pl.lit(True))
    limits.check_line(sheet.file.path, files.select(pl.col(_LONGEST).max()).item() or 0)
    rows, examples, unusable, silent = sheet.frame, [], 0, 0

    if odd := [column for column in fails if files[column].sum()]:
        chosen |= {column: casts.thorough(column) for column in odd if column in chosen}
        problem, idle, textless = _problem(casts, chosen, odd), _idle(casts), _textless(casts)
        faulty = ~idle & pl.any_horizontal(False, *(wrong for wrong, _ in problem))
        usable = ~(idle | faulty | textless)
        files = _tally(casts, chosen, {_UNUSABLE: faulty, _SILENT: textless & ~idle & ~faulty}, usable)
        unusable, silent = int(files[_UNUSABLE].sum()), int(files[_SILENT].sum())
        examples = _examples(sheet, files.filter(pl.col(_UNUSABLE) > 0)[FILE], faulty, problem) if unusable else []
        if files["rows"].sum() < files["all"].sum():
            rows = rows.filter(usable)

    columns = {column: chosen[column].value for column in table.columns if column in chosen}
    dated = "time" in chosen and chosen["time"].dated
    sample = sheet.sample.select(**{name: columns[name] for name in ("account", "session", "time") if name in columns})
    if "time" in chosen and not dated and not casts.unit:
        check_seconds(sample, table.name, sheet.file.path)
    if table.open:
        columns |= extra_columns(sheet, casts.sources.values(), table)
    paths = pl.Series("path", [sheet.path(location) for location in files[FILE]], pl.String)
    files = files.select(paths, "rows", "first", "earliest", "latest")
    notes = [*sheet.notes, *_padded_ids(sample["account"], sheet.file.path)]
    return Part(sheet, table, rows.select(**columns), dated, casts.sources, files, unusable, examples, silent, notes)


def left_out(parts: Sequence[Part]) -> list[str]:
    """Say which of a table's rows were left out, or refuse the table if they are too many."""
    table = parts[0].table.name
    unusable, silent = sum(part.unusable for part in parts), sum(part.silent for part in parts)
    total = unusable + silent + sum(part.height for part in parts)
    examples = "; ".join([example for part in parts for example in part.examples][:_EXAMPLES])
    count = f"{unusable:,} of {total:,} {table} rows cannot be used"
    if unusable > limits.UNUSABLE_SHARE * total:
        raise InputError(f"{count}, which is more than {limits.UNUSABLE_SHARE:.0%}: {examples}.")
    notes = [f"{count} and are left out: {examples}."] if unusable else []
    return notes + ([f"Messages without text are left out: {silent:,}."] if silent else [])


def _fails(casts: Casts, column: str, cast: Cast) -> pl.Expr:
    fails = cast.fails.fill_null(False)
    return fails | cast.value.is_null() if casts.required(column) else fails


def _tally(casts: Casts, chosen: Mapping[str, Cast], counted: Mapping[str, pl.Expr], usable: pl.Expr) -> pl.DataFrame:
    """One streaming pass: for each file, in order, its rows, its times and how often each of `counted` holds."""
    sheet = casts.sheet
    one_file = len(sheet.files) == 1 and not sheet.file.remote
    timed = "time" in chosen and casts.table.events
    free_text = [casts.raw[column] for column in ("text", "description") if casts.dtypes.get(column) == pl.String]
    flags = sheet.frame.select(
        FILE,
        pl.when(usable).then(chosen["time"].value if timed else pl.lit(None, pl.Float64)).alias("first"),
        pl.max_horizontal(0, *(text.str.len_bytes() for text in free_text)).alias(_LONGEST),
        usable.alias("rows"),
        **counted,
    )
    time = pl.col("first")
    totals = [
        pl.col("rows", *counted).sum(),
        pl.len().alias("all"),
        pl.col(_LONGEST).max(),
        time.first(),
        time.min().alias("earliest"),
        time.max().alias("latest"),
    ]
    if one_file:
        return run(flags.select(*totals, pl.lit(sheet.file.location).alias(FILE)))
    return run(flags.with_row_index(_ROW).group_by(FILE).agg(*totals, pl.col(_ROW).min())).sort(_ROW)


def _problem(casts: Casts, chosen: Mapping[str, Cast], odd: Sequence[str]) -> list[tuple[pl.Expr, pl.Expr]]:
    """Each test that a row can fail, with the words for it."""
    tests = [(pl.col(PROBLEM).is_not_null(), pl.col(PROBLEM))] if PROBLEM in odd else []
    for column in odd:
        if column in chosen and column != "text":
            raw, cast, name = casts.raw[column], chosen[column], casts.sources[column]
            shown = raw.cast(pl.String).str.head(_SHOWN_CHARACTERS)
            wrong = pl.concat_str(pl.lit(f"{name} '"), shown, pl.lit(f"' {cast.why}"))
            words = pl.when(is_blank(raw)).then(pl.lit(f"{name} has no value")).otherwise(wrong)
            tests.append((_fails(casts, column, cast), words))
    return tests


def _idle(casts: Casts) -> pl.Expr:
    """Empty rows, and the header over again where files were joined end to end."""
    texts = {column: raw.cast(pl.String) for column, raw in casts.raw.items() if not casts.dtypes[column].is_temporal()}
    stamps = [raw for column, raw in casts.raw.items() if column not in texts]
    empty = pl.all_horizontal(
        *(text.str.strip_chars().fill_null("") == "" for text in texts.values()),
        *(stamp.is_null() for stamp in stamps),
        *([pl.col(PROBLEM).is_null()] if PROBLEM in casts.sheet.schema else []),
    )
    header = pl.all_horizontal(
        len(texts) > 1, *(text.eq_missing(casts.sources[column]) for column, text in texts.items())
    )
    return empty | header


def _textless(casts: Casts) -> pl.Expr:
    return casts.raw["text"].cast(pl.String).fill_null("") == "" if "text" in casts.raw else pl.lit(False)


def _examples(sheet: Sheet, files: pl.Series, faulty: pl.Expr, tests: list[tuple[pl.Expr, pl.Expr]]) -> list[str]:
    why = pl.coalesce(pl.when(wrong).then(words) for wrong, words in tests)
    return [
        f"{sheet.path(location)} {sheet.layout.counted_in} {line}: {words}"
        for location in files.head(_EXAMPLES)
        for line, words in run(sheet.numbered(location).filter(faulty).select(LINE, why=why).head(_EXAMPLES)).rows()
    ]


def _padded_ids(accounts: pl.Series, path: str) -> list[str]:
    long = accounts.filter(accounts.str.contains(r"^\d{16,}$")).unique(maintain_order=True)
    if len(long) < _ZERO_PADDED_IDS or not long.str.contains(r"^\d{15}0+$").all():
        return []
    return [
        f"In {path}, IDs such as {long[0]} have only zeros after 15 digits: "
        "a spreadsheet has probably rounded them, and so joined neighbouring accounts."
    ]
