"""An earlier scan's folder: which findings are new since then, and the marks and notes that go on."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.files import SUMMARY_FILE, PathLike, checksum
from playtell.logs import Labels, Reading, read_labels
from playtell.questions import PAIR, QUESTIONS, Answer, is_suspect

USED = "labels_used"
"""The table of a scan's labels. `mark` is true where a moderator set one in a report, and no list gave it. `note` is
what a moderator wrote on the account, which outlasts a change of its label."""
MOST_REPORTS = 60
"""So many earlier reports' marks are looked for in the browser."""
_DOWNLOADS = ("labels.csv", "marks-only.csv")
_KEY = ["account", "question", "session", "other"]
_BOT_REASON = "bot: "
"""As the report writes a bot's note, so that no words in it change what the ban teaches."""
_ROW = dict.fromkeys([*_KEY, "label", "reason"], pl.String)


@dataclass(frozen=True)
class Previous:
    folder: Path
    suspects: dict[str, pl.DataFrame]
    """By question, the keys of its suspects."""
    labels: pl.DataFrame
    """As `USED`, with the marks that were downloaded into the folder since."""
    summary: dict[str, Any]
    """What the new summary says of it."""

    @classmethod
    def read(cls, folder: PathLike) -> "Previous":
        """Whole, so that the new scan may replace it."""
        path = Path(folder)
        try:
            summary = json.loads((path / SUMMARY_FILE).read_text("utf-8"))
            asked = [name for name in summary["questions"] if name in QUESTIONS]
            suspects = {name: pl.scan_parquet(path / f"{name}.parquet", glob=False) for name in asked}
            suspects = {name: rows.filter(is_suspect()).select(_key(name)) for name, rows in suspects.items()}
            keys = dict(zip(suspects, pl.collect_all(suspects.values()), strict=True))
            has_labels = f"{USED}.parquet" in summary["outputs"]
            labels = pl.read_parquet(path / f"{USED}.parquet", glob=False) if has_labels else used_table(None)
        except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise InputError(f"--previous takes the --out folder of an earlier scan, and {folder} is none.") from error
        before = summary.get("previous") or {}
        read = {name: checksum(path / name) for name in _DOWNLOADS if (path / name).is_file()}
        # In a folder that each scan replaces, a download stays behind after its marks have been taken over.
        for name in (name for name in read if read[name] != before.get("marks", {}).get(name)):
            labels = _with_download(
                labels, used_table(read_labels(path / name, Reading())), whole=name == _DOWNLOADS[0]
            )
        reports = [*filter(None, [summary.get("identity")]), *before.get("reports", [])][:MOST_REPORTS]
        about = {"folder": str(folder), "period": summary.get("period"), "reports": reports, "marks": read}
        return cls(path, keys, labels, about)

    def carried_into(self, now: Labels | None) -> Labels | None:
        """Today's labels come first. A ban that today's list no longer has was lifted, unless a moderator marked it."""
        earlier = self.labels
        if now is not None:
            listed = Labels.of(earlier.filter(~pl.col("mark")).drop("mark")).rows.filter("banned")["account"].implode()
            is_ban = pl.col("account").is_in(listed) & pl.col("question").is_null() & ~pl.col("mark")
            earlier = earlier.filter(~is_ban).join(used_table(now), on=_KEY, how="anti", nulls_equal=True)
        stranded = _notes(self.labels).join(_notes(earlier), on="account", how="anti")
        if not (count := earlier.height + stranded.height):
            return now
        more = Labels.of(earlier.drop("mark"))
        note = f"Marks, notes and labels carried forward from {self.folder}: {count:,}."
        if now is None:
            return replace(more, notes=[note])
        rows, settled = pl.concat([now.rows, more.rows]), pl.concat([now.settled, more.settled])
        return replace(now, rows=_with_notes(rows, stranded), settled=settled, notes=[*now.notes, note])

    def with_new(self, answer: Answer) -> Answer:
        """A finding is `new` if it is a suspect now, and was none then."""
        key = _key(answer.question)
        before = self.suspects.get(answer.question, answer.rows.clear().select(key))
        was = pl.struct(key).is_in(before.select(pl.struct(pl.all())).to_series().implode())
        rows = answer.rows.with_columns(new=is_suspect() & ~was)
        return replace(answer, rows=rows, figures=answer.figures | {"new": rows["new"].sum()})


def used_table(labels: Labels | None, previous: Previous | None = None) -> pl.DataFrame:
    rows = pl.concat([pl.DataFrame(schema=_ROW), *([labels.as_table()] if labels else [])], how="diagonal")
    marks = previous.labels.filter("mark") if previous else rows.clear()
    marks = marks.select(*_ROW, mark=True).unique()
    rows = rows.join(marks, on=list(_ROW), how="left", nulls_equal=True, maintain_order="left")
    notes = _notes(previous.labels) if previous else rows.clear().select("account", note="reason")
    rows = rows.join(notes, on="account", how="left", maintain_order="left")
    return rows.with_columns(pl.col("mark").fill_null(False), note=pl.when(pl.col("question").is_null()).then("note"))


def _notes(used: pl.DataFrame) -> pl.DataFrame:
    return used.select("account", "note").drop_nulls().unique("account", keep="first", maintain_order=True)


def _with_notes(rows: pl.DataFrame, notes: pl.DataFrame) -> pl.DataFrame:
    """`Labels.rows` with each note after the account's own reason, unless one of the two holds the other."""
    note, is_bot = pl.col("note"), pl.col("label").eq_missing("bot")
    is_remark = ~pl.col("label").is_in(["bot", "cheater"]).fill_null(False)
    own = pl.when(is_remark).then("remark").otherwise(pl.col("reason").str.strip_prefix(_BOT_REASON))
    both = (
        pl.when(note.str.contains(own, literal=True))
        .then(note)
        .when(own.str.contains(note, literal=True))
        .then(own)
        .otherwise(pl.concat_str(own, note, separator="; ", ignore_nulls=True))
    )
    rows = rows.join(notes, on="account", how="full", coalesce=True, maintain_order="left_right")
    rows = rows.with_columns(pl.col("banned").fill_null(False), pl.col("group").fill_null(pl.col("account")))
    return rows.with_columns(
        reason=pl.when(note.is_null() | (is_remark & pl.col("banned")))
        .then("reason")
        .otherwise(pl.when(is_bot).then(_BOT_REASON + both).otherwise(both)),
        remark=pl.when(note.is_not_null() & is_remark).then(both).otherwise("remark"),
    ).drop("note")


def _with_download(used: pl.DataFrame, download: pl.DataFrame, whole: bool) -> pl.DataFrame:
    """A `whole` download also has the labels that the report was given, less those that were taken back."""
    listed = used.filter(~pl.col("mark")).select(*_KEY, "label", mark=False).unique()
    given = used.select(*_KEY, "reason", "note", given=True).unique([*_KEY, "reason"], keep="first")
    rows = download.drop("mark", "note")
    for known, column in (listed, "label"), (given, "reason"):
        rows = rows.join(known, on=[*_KEY, column], how="left", nulls_equal=True, maintain_order="left")
    written = pl.when(pl.col("question").is_null()).then(pl.col("reason").str.strip_prefix(_BOT_REASON))
    rows = rows.with_columns(note=pl.when("given").then("note").otherwise(written)).drop("given")
    rest = used.clear() if whole else used.join(download, on=_KEY, how="anti", nulls_equal=True)
    return pl.concat([rows.with_columns(pl.col("mark").fill_null(True)), rest], how="diagonal")


def _key(question: str) -> list[pl.Expr]:
    """A pair is the same whichever way round."""
    subject = QUESTIONS[question].subject
    columns = [pl.col(column).cast(pl.String) for column in subject.key]
    return (
        [pl.min_horizontal(columns).alias("a"), pl.max_horizontal(columns).alias("b")] if subject == PAIR else columns
    )
