"""Typed tables to the service, a batch at a time, and the count of what became of their rows."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

import polars as pl

from playtell import progress
from playtell.logs import TABLES, Labels, Logs, Source, Table, limits
from playtell.logs.convert import with_timestamps
from playtell.logs.schema import LABELS, OWNERS
from playtell.sending.client import LOGGER, Client, TooLargeError
from playtell.sending.identity import KEY, OCCURRENCE, Rooms, numbered

BATCH_ROWS = 200_000
"""A batch costs the service by the account, so large ones are cheaper."""
LISTED_ROWS = 20_000
REMEMBERED_ROWS = 200_000
OUTCOMES = ("added", "known", "expired", "erased", "unfit")
_BATCH_BYTES = limits.FREELY_UNPACKED_BYTES // 4
_COUNT = "_count"

Counts = Mapping[str, pl.DataFrame]
"""By table: the `KEY` of each of the latest rows, and how often it had occurred by then."""


class Delivery:
    def __init__(self, client: Client, origin: str) -> None:
        """`origin` names these logs, on this machine, to the service."""
        self.tally: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By table: how many rows had each of the `OUTCOMES`."""
        self._client, self._origin = client, origin
        self._most_rows = BATCH_ROWS
        self._told: set[str] = set()
        self._rooms = Rooms()

    @property
    def totals(self) -> dict[str, dict[str, int]]:
        return {table: {outcome: tally[outcome] for outcome in OUTCOMES} for table, tally in self.tally.items()}

    def everything(self, logs: Logs) -> Counts:
        """Labels go first, so that an exempt account never has a case."""
        if logs.labels:
            self.labels(logs.labels.as_table())
        return self.tables(logs, {})

    def labels(self, rows: pl.DataFrame) -> None:
        self._listed(LABELS, rows.with_columns(pl.col("label").fill_null("unknown")))

    def lift_others(self, labels: Labels | None) -> None:
        """These are all the bans that the logs have now."""
        banned = _parquet(labels.rows.filter("banned").select("account")) if labels else b"[]"
        if lifted := self._client.post_ban_list(self._origin, banned):
            LOGGER.info("Bans that have left their list are lifted: %s.", f"{lifted:,}")

    def tables(self, logs: Logs, before: Counts, continued: bool = False) -> Counts:
        """The logs hold the rows that were counted `before` over again, unless they are `continued` from those."""
        if logs.owners is not None:
            self._listed(OWNERS, logs.owners)
        counts, path = dict(before), logs.files[0]["path"] if len(logs.files) == 1 else None
        for name, source in logs.tables.items():
            with progress.stage(f"Sending {name}", -(-source.height // BATCH_ROWS)) as advance:
                counts[name] = self._table(TABLES[name], source, before.get(name), continued, path, advance)
        return counts

    def _table(
        self,
        table: Table,
        source: Source,
        before: pl.DataFrame | None,
        continued: bool,
        path: str | None,
        advance: progress.Advance,
    ) -> pl.DataFrame:
        if table.events and not {"time", "event_id"} & set(source.frame.collect_schema()):
            self._tell(
                f"Rows of {table.name} have neither a time nor an event_id, so one that says the same as a row "
                "of an earlier run is taken for that row."
            )
        has_grown = before is not None
        if before is None or not table.events:
            before = pl.DataFrame(schema={KEY: pl.UInt64, _COUNT: pl.UInt32})
        latest, number, earlier = before, pl.col(OCCURRENCE), pl.col(_COUNT).fill_null(0)
        for batch in numbered(table, source, BATCH_ROWS):
            seen = before.filter(pl.col(KEY).is_in(batch[KEY].implode())) if before.height else before
            rows = batch.join(seen.unique(KEY, keep="last"), on=KEY, how="left", maintain_order="left")
            rows = rows.with_columns(number + earlier) if continued else rows
            counted = rows.select(KEY, (number + 1).alias(_COUNT))
            latest = pl.concat([latest, counted]).tail(REMEMBERED_ROWS).rechunk()
            rows = rows.filter(number >= earlier)
            # A new file with rows of several times may be an old one under another name.
            if path and {"location", "time"} <= set(rows.columns) and (has_grown or rows["time"].n_unique() == 1):
                rows = self._rooms.numbered_on(rows, path)
            rows = rows.drop(KEY, _COUNT)
            rows = with_timestamps(table.name, Source(rows.lazy(), rows.height, source.dated)).collect()
            self._post(table, rows, source.days_guessed)
            advance()
        return latest

    def _listed(self, table: Table, rows: pl.DataFrame) -> None:
        self._post(table, rows.sort("account", maintain_order=True))

    def _post(self, table: Table, rows: pl.DataFrame, days_guessed: bool = False) -> None:
        for part in self._parts(table, rows):
            try:
                reply = self._client.post(table.name, _parquet(part), days_guessed)
            except TooLargeError:
                if part.height == 1 or (table is LABELS and part["account"].n_unique() == 1):
                    raise
                self._most_rows = min(self._most_rows, part.height) // 2 or 1
                self._post(table, part, days_guessed)
            else:
                self._count(table.name, reply)

    def _parts(self, table: Table, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        most = min(self._most_rows, BATCH_ROWS if table.name in TABLES else LISTED_ROWS)
        fitting = rows.height * _BATCH_BYTES // (int(rows.estimated_size()) + 1)
        starts = pl.int_range(0, rows.height, max(min(most, fitting, limits.BATCH_VALUES // rows.width), 1), eager=True)
        if table is LABELS and rows.height:
            # A batch replaces all that was said of its accounts, so an account's rows stay together.
            firsts = rows["account"].is_first_distinct().arg_true().cast(pl.Int64)
            starts = firsts.gather(firsts.search_sorted(starts).clip(upper_bound=len(firsts) - 1)).unique().sort()
        return (rows[start:end] for start, end in pairwise([*starts, rows.height]))

    def _count(self, table: str, reply: Mapping[str, int]) -> None:
        self.tally[table].update({outcome: reply[outcome] for outcome in OUTCOMES})
        if reply["expired"]:
            self._tell(
                f"Some rows of {table} are not stored: they are older than the {reply['retain']:g} days for which "
                "the service keeps events. To have them judged, raise its --retain and send them again."
            )
        if reply["unfit"]:
            self._tell(f"Some rows of {table} are not stored: an account's ID is too long, or holds a NUL.")

    def _tell(self, sentence: str) -> None:
        if sentence not in self._told:
            self._told.add(sentence)
            LOGGER.warning("%s", sentence)


def _parquet(rows: pl.DataFrame) -> bytes:
    body = io.BytesIO()
    rows.write_parquet(body, compression_level=1, statistics=False)
    return body.getvalue()


def sentences(totals: Mapping[str, Mapping[str, int]]) -> list[str]:
    words = {
        "known": "already there",
        "expired": "older than the service keeps",
        "erased": "of erased accounts",
        "unfit": "with an unfit ID",
    }
    return [
        f"{table}: {tally['added']:,} {'added' if table in TABLES else 'set'}"
        + "".join(f", {tally[outcome]:,} {said}" for outcome, said in words.items() if tally[outcome])
        for table, tally in totals.items()
    ] or ["There was nothing to send."]
