"""Take other players' names and relayed words out of text from the logs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from playtell.logs import TABLES, Logs
from playtell.memo import cached_property
from playtell.runner import Runner
from playtell.signals.dataset import Dataset
from playtell.signals.events import Events

PLAYER = "[player]"

# A name is a run of pieces: words, signs, and single characters of the scripts that have no spaces.
_PIECE = re.compile(r"[^\W_\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]+|.", re.DOTALL)
_HANDLE = re.compile(r"(?<![a-zA-Z0-9])[@＠](\w+)")
_CUT_SHORT = re.compile(r"\w+…")
_RELAYED = re.compile(rf"<.?{re.escape(PLAYER)}>.*", re.DOTALL)
_NO_WORD = re.compile(r"(?=.*[^\W\d_])(?=.*[\d_]).{4,}|\d{7,}")


@dataclass(frozen=True)
class Mentions:
    """The IDs and names that may occur in some texts."""

    owners: Mapping[str, set[str | None]]
    """By name in lower case, the accounts that have gone by it. None is one that the logs only refer to."""

    @classmethod
    def among(cls, datasets: Sequence[Dataset], texts: Iterable[str]) -> "Mentions":
        return cls._of(((data.logs, data.accounts, data.runner) for data in datasets), texts)

    @classmethod
    def in_table(cls, table: str, events: Events, texts: Iterable[str]) -> "Mentions":
        return cls._of([(Logs({table: events.source}), events.sizes["account"], events.runner)], texts)

    @classmethod
    def _of(cls, sources: Iterable[tuple[Logs, pl.Series, Runner]], texts: Iterable[str]) -> "Mentions":
        pieces = set().union(*map(_PIECE.findall, set(texts)))
        words = pl.Series(list({piece.lower() for piece in pieces}), dtype=pl.String).implode()
        name = pl.col("name").str.strip_chars().str.to_lowercase()
        initials = pl.Series(list({piece.lower()[0] for piece in pieces}), dtype=pl.String).implode()
        # A plain name can occur only if its runs of letters and digits do, and any other only if its initial does.
        is_plain = ~name.str.contains(r"[^\x00-\x7f]")
        runs = name.str.extract_all("[a-z0-9]+").list.eval(pl.element().is_in(words)).list.all()
        could_occur = (name.str.len_chars() > 1) & pl.when(is_plain).then(runs).otherwise(
            name.str.head(1).is_in(initials)
        )
        owners: defaultdict[str, set[str | None]] = defaultdict(set)
        for logs, accounts, runner in sources if pieces else ():
            for named in _directories(logs, accounts):
                for word, account in runner.collect(named.filter(could_occur).select(name, "account")).iter_rows():
                    owners[word].add(account)
        return cls(dict(owners))

    def redacted(self, text: str, reader: str) -> str:
        """One of the texts, as the account `reader` may see it."""

        def handle(found: re.Match[str]) -> str:
            return found[0] if reader in self.owners.get(found[1].lower(), ()) else PLAYER

        # What is left of a word that was cut short could be the start of anybody's name.
        text = self._without_names(_HANDLE.sub(handle, _CUT_SHORT.sub("…", text)), reader, words_too=True)
        return _RELAYED.sub("[another player's words]", text)

    def without_ids(self, text: str, reader: str) -> str:
        """For playtell's own words, of which none looks like "kim_77" or a Steam ID."""
        return self._without_names(text, reader, words_too=False)

    @cached_property
    def _beginnings(self) -> set[str]:
        return {start for name in self.owners for start in accumulate(_PIECE.findall(name))}

    @cached_property
    def _read(self) -> dict[str, tuple[list[str], list[tuple[int, str, int]]]]:
        """By text, its pieces and the names among them, each between its first piece and its end."""
        return {}

    def _without_names(self, text: str, reader: str, words_too: bool) -> str:
        if text not in self._read:
            pieces = []
            for number, part in enumerate(text.split(PLAYER)):
                pieces += [PLAYER] * (number > 0) + _PIECE.findall(part)
            beginnings = self._beginnings
            firsts = [at for at, piece in enumerate(pieces) if piece.lower() in beginnings]
            self._read[text] = pieces, [(first, *self._longest_name(pieces, first)) for first in firsts]
        (pieces, names), hidden, own_until = self._read[text], set[int](), 0
        for first, name, end in names:
            if name and reader in self.owners[name]:
                own_until = max(own_until, end)
            elif name and end > own_until and (words_too or _NO_WORD.fullmatch(name)):
                hidden.update(range(first, end))
        if not hidden:
            return text
        return "".join(
            piece if at not in hidden else "" if at - 1 in hidden else PLAYER for at, piece in enumerate(pieces)
        )

    def _longest_name(self, pieces: list[str], first: int) -> tuple[str, int]:
        """The one that starts at this piece, if any, and where it ends."""
        longest, start = ("", first), ""
        for at in range(first, len(pieces)):
            if (start := start + pieces[at].lower()) not in self._beginnings:
                break
            if start in self.owners:
                longest = start, at + 1
        return longest


def _directories(logs: Logs, accounts: pl.Series) -> Iterator[pl.LazyFrame]:
    """Every `name` that any table knows a player by, with its `account` where that is known."""
    known = [accounts, *([logs.labels.rows["account"]] if logs.labels else [])]
    yield pl.LazyFrame({"account": pl.concat(known)}).with_columns(name="account")
    for table, source in logs.tables.items():
        columns = source.frame.collect_schema()
        for column in filter(columns.__contains__, TABLES[table].names):
            yield source.frame.select("account", name=column).unique()
        for column in filter(columns.__contains__, TABLES[table].references):
            yield source.frame.select(name=column).unique().with_columns(account=pl.lit(None, pl.String))
