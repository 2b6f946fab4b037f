"""What a team already knows about its accounts, in the forms in which people hand it over."""

import os
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from playtell.errors import InputError
from playtell.logs.schema import LABELS, TABLES, Source
from playtell.logs.sheets import SAMPLE_ROWS, Sheet
from playtell.logs.tables.names import candidates, plain, words_in
from playtell.logs.values.scalars import FALSE, TRUE, folded, is_blank, meaning
from playtell.prose import listed

_AUTOMATION = (
    r"(^|[^a-z])((ro|spam|farm|chat|self|fish)?bot(s|ting|ted|ters?|nets?|like)?|macro[a-z]*|script[a-z]*"
    r"|automat(ion|ed (play|input|farm|account|client)[a-z]*)|auto[ _-]?(click|farm|fish|play|typ|min|hot)[a-z]*)"
    r"([^a-z]|$)|^automated$"
)
_DENIED = r"\b(not|no|non)[ -](an? )?(bot|macro|script|automat)|\bby (the |an? )?(\w+ )?bot\b"
_CHEAT = (
    r"\b((aim|trigger|spin|rage|wall|speed|fly|timer|recoil|strafe|b(unny)? ?hop) ?"
    r"(bot|hack|lock|assist|script|macro|cheat)\w*|cheat(s|ers?|ing|ed)?|hack(s|ers?|ing)|hacked client|hax"
    r"|(auto|silent|anti) ?aim|no ?(clip|recoil|spread)|kill ?aura|b(unny)? ?hop\w*|fly(ing)?|x ?ray\w*|esp|vac)\b"
)
_NO_CHEAT = r"\b(not|no|non) (an? )?(cheat|hack|aim ?bot)\w*|\b(account|acc|server|site) hack\w*"

_INNOCENT = re.compile(
    r"\b((white|allow) ?list(ed)?|humans?|legit(imate)?|genuine|innocents?|exempt(ed)?|trusted|staff"
    r"|(not|non|un) ?(bots?|ban(s|ned)?))\b"
)
_GUILTY = re.compile(r"\b(bots?|ban(s|ned)?)\b")
_BAN_FLAG = re.compile(r"\b(is)?(ban|banned|suspended)\b")
_JUDGEMENT = re.compile(r"^(bot )?(score|prob|probability)$")
_LIFTED = r"^(unban(ned)?|pardon(ed)?|overturned|revoked|lifted|reversed|cleared)$"
_FILE_NAME = re.compile(r"(?i).*\.(csv|tsv|txt|jsonl?|parquet|xlsx?|gz|zst)")
FORMULA = r"^'*(?:\s*[=+\-@]|[\t\r])"
"""What gains an apostrophe in CSV. Apostrophes before a formula do too, so that exactly one can be taken away."""
_SETTLING = ("cleared", "confirmed")
_SETTLED = dict.fromkeys(["account", "label", "reason", "question", "session", "other"], pl.String)


@dataclass(frozen=True)
class Labels:
    rows: pl.DataFrame
    """One row an account: `account`, `label` (bot, cheater, human, exempt, or null where it teaches nothing),
    `banned` (for whatever reason), `group` (the account itself where none is given), a `reason`, and the `remark`
    of a row that is no ban."""
    notes: list[str] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)
    """As in `Logs`, where the labels were read apart from the logs."""
    settled: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_SETTLED))
    """Decisions on single findings: `account`, `label` (cleared or confirmed), `reason`, `question`, and the `session`
    or the `other` account where the question is about one. They teach nothing."""

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Labels":
        """From `account`, and any of `label`, `reason`, `group` and `settled`'s columns, in any number of rows each."""
        absent = dict.fromkeys([*_SETTLED, "group"], pl.lit(None)) | {"label": pl.lit("banned")}
        rows = rows.with_columns(**{name: value for name, value in absent.items() if name not in rows.columns})
        label, reason, account = meaning(pl.col("label"), "labels", "label"), pl.col("reason"), pl.col("account")
        settles = label.is_in(_SETTLING).fill_null(False)
        findings = rows.filter(settles).with_columns(label=label).select(pl.col(*_SETTLED).cast(pl.String))
        for account_id, word in findings.filter(is_blank(pl.col("question"))).select("account", "label").head(1).rows():
            raise InputError(f"The label {word} of {account_id!r} settles one finding: name that one's question too.")
        rows = rows.filter(~settles)
        banned = label.is_in(["bot", "cheater", "banned"]).fill_null(False)
        stated = folded(reason).str.replace_all("[_-]", " ").str.replace_all(_NO_CHEAT, "")
        # An aimbot or a recoil macro is a cheat, whatever its name says: a person still plays.
        implied = stated.str.replace_all(_CHEAT, "").str.contains(_AUTOMATION) & ~stated.str.contains(_DENIED)
        automation = (is_blank(reason) | stated.str.contains(r"^bot(ting)?\b") | implied) & (label != "cheater")
        said = rows.select(
            account.cast(pl.String),
            pl.col("group").cast(pl.String),
            reason=pl.when(~is_blank(reason)).then(reason.cast(pl.String)),
            bot=banned & automation,
            other_ban=banned & ~automation,
            cheater=banned & ~automation & ((label == "cheater") | stated.str.contains(_CHEAT)),
            human=label.eq_missing("human"),
            exempt=label.eq_missing("exempt"),
        )
        each = said.group_by("account", maintain_order=True).agg(
            pl.col(pl.Boolean).any(),
            pl.col("group").min(),
            bot_reason=pl.when("bot").then("reason").min(),
            other_reason=pl.coalesce(pl.when(ban).then("reason").min() for ban in ("cheater", "other_ban")),
            remark=pl.when(~pl.col("bot") & ~pl.col("other_ban")).then("reason").min(),
        )
        bot, cheater, human, exempt, other_ban = map(pl.col, ("bot", "cheater", "human", "exempt", "other_ban"))
        settled = pl.when(exempt).then(pl.lit("exempt")).when((bot | cheater) != human)
        labels = each.select(
            account,
            label=settled.then(pl.coalesce(pl.when(word).then(pl.lit(word)) for word in ("bot", "cheater", "human"))),
            banned=other_ban | (bot & ~human & ~exempt),
            group=pl.col("group").fill_null(account),
            reason=pl.when(bot & ~human & ~exempt)
            .then("bot_reason")
            .when(other_ban)
            .then("other_reason")
            .otherwise("remark"),
            remark="remark",
        )
        remarks = {
            "Labelled both bot and human, so not learned from": bot & human & ~exempt,
            "Labelled both cheater and human, so not learned from": cheater & human & ~bot & ~exempt,
            "Banned for a reason other than automation or a cheat, so not learned from": other_ban & ~bot & ~cheater,
        }
        named = {remark: sorted(each.filter(which)["account"]) for remark, which in remarks.items()}
        notes = [f"{remark}: {listed(accounts)}." for remark, accounts in named.items() if accounts]
        return cls(labels, notes, settled=findings.unique(maintain_order=True))

    @classmethod
    def of_nobody(cls) -> "Labels":
        return cls.of(pl.DataFrame(schema={"account": pl.String}))

    def accounts(self, label: str) -> pl.Series:
        return self.rows.filter(label=label)["account"]

    def as_table(self) -> pl.DataFrame:
        """Rows from which `of` makes these labels again."""
        is_ban = pl.col("label").is_in(["bot", "cheater"]).fill_null(False)
        other_bans = self.rows.filter("banned", ~is_ban)
        rest = self.rows.filter(pl.col("label").is_not_null() | ~pl.col("banned") | pl.col("remark").is_not_null())
        rest = rest.with_columns(reason=pl.when(is_ban).then("reason").otherwise("remark"))
        rows = pl.concat([rest, other_bans.with_columns(label=pl.lit("banned"))]).drop("banned", "remark")
        return pl.concat([rows, self.settled], how="diagonal") if self.settled.height else rows


def labels_as_input(item: Any) -> Any:
    """A table in place of a collection of banned IDs, or of a mapping from IDs to labels. Other inputs stay."""
    if isinstance(item, Mapping) and item.keys() != {LABELS.name}:
        return pl.DataFrame({"account": list(item), "label": list(map(str, item.values()))}, strict=False)
    if isinstance(item, Set) or (isinstance(item, list | tuple) and not (item and all(map(_is_source, item)))):
        item = pl.Series(sorted(item, key=str), strict=False)
    elif getattr(item, "ndim", None) == 1:
        item = pl.Series(item, strict=False)
    if not isinstance(item, pl.Series):
        return item
    accounts = item.to_frame("account")
    if item.is_duplicated().any() and not accounts.select(meaning(pl.first(), "labels", "label").has_nulls()).item():
        raise InputError("These labels name no accounts: give the banned IDs, or a table with account and label.")
    return accounts


def _is_source(item: object) -> bool:
    if isinstance(item, str):
        return os.path.exists(item) or _FILE_NAME.fullmatch(item) is not None  # noqa: PTH110 (never raises)
    return isinstance(item, os.PathLike | Mapping | pl.LazyFrame) or hasattr(item, "__len__")


def with_label_column(sheet: Sheet) -> Sheet:
    """The sheet with its labels found, under whatever header, and their yes and no put into words."""
    if ("label", "") in sheet.reading.chosen_columns:
        return sheet
    found = candidates(sheet.columns, LABELS, sheet.reading)
    if "label" in found:
        return _in_words(sheet, found["label"][0])
    used = {name for names in found.values() for name in names}
    for name in (name for name in sheet.columns if name not in used and not sheet.schema[name].is_nested()):
        raw = pl.col(name)
        counts = sheet.frame.filter(~is_blank(raw)).group_by(word=meaning(raw, "labels", "label")).len().collect()
        words = dict(counts.rows())
        if (
            _JUDGEMENT.search(words_in(name))
            and not words.keys() & {"human", "bot", "cheater"}
            and sheet.sample[name].count()
        ):
            raise _no_ban_list(sheet, f"the column {name!r} is no label, which makes it a ban list: add one")
        for (lifted,) in sheet.frame.select(folded(raw)).filter(raw.str.contains(_LIFTED)).head(1).collect().rows():
            raise _no_ban_list(sheet, f"the column {name!r} says {lifted!r}: leave out the bans that were lifted")
        if ("human" in words or (words and _says_innocent(name))) and words.get(None, 0) < counts["len"].sum() / 2:
            if sheet.frame.select((folded(raw) == "human").any()).collect().item():
                return replace(sheet, reading=replace(sheet.reading, column=(*sheet.reading.column, f"label={name}")))
            raise _no_ban_list(sheet, f"the column {name!r} may hold the labels: give --column label={name}")
    if _says_innocent(sheet.pieces[0].title or sheet.file.stem):
        raise _no_ban_list(sheet, "there is no label column, which makes it a ban list: add one (human or exempt)")
    return sheet


def _says_innocent(name: str) -> bool:
    rest, count = _INNOCENT.subn("", words_in(name))
    return bool(count) and not _GUILTY.search(rest)


def _no_ban_list(sheet: Sheet, why: str) -> InputError:
    return InputError(f"In {sheet.file.path}, {why}, or give --column label= if every account in it is banned.")


def _in_words(sheet: Sheet, name: str) -> Sheet:
    """Yes under `is_human` is no bot, and no under `banned` is not yet a human."""
    if _says_innocent(name):
        yes, no = "human", "bot" if re.search("human|legit|genuine|bot", name.lower()) else "unknown"
    elif re.search(r"\b(is)?cheater\b", words_in(name)):
        yes, no = "cheater", "human"
    elif _BAN_FLAG.search(words_in(name)):
        yes, no = "banned", "unknown"
    else:
        return sheet
    words = dict.fromkeys(TRUE, yes) | dict.fromkeys(FALSE, no)
    return sheet.then(lambda rows: rows.with_columns(folded(pl.col(name)).replace(words)))


def unused_labels(tables: Mapping[str, Source]) -> list[str]:
    """Notes on labels that stand beside the accounts' totals, where nothing learns from them."""
    notes = []
    for table in (table for table in tables if TABLES[table].open):
        rows = tables[table].frame.head(SAMPLE_ROWS).collect()
        for column in rows.drop("account"):
            worded = column.dtype == pl.String and column.str.contains("(?i)^(bot|human)$").all() and column.count()
            if worded or plain(column.name) in ("label", "isbot", "bot"):
                notes.append(f"To learn from the column {column.name!r} of {table}, also give its file as --labels.")
    return notes


def unguarded(rows: pl.DataFrame) -> pl.DataFrame:
    """Undo the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    guarded = pl.col("^(account|reason|group|session|other)$")
    return rows.with_columns(guarded.str.replace(f"^'({FORMULA.removeprefix('^')})", "$1"))
