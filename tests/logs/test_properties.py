"""Findings depend on nothing but the rows in their sorted order, so the same rows mean the same findings."""

import gzip
import json
import os
import random
import tempfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from logs.test_formats import SAME
from logs.test_importers import MINECRAFT, TWITCH

import playtell
from playtell.errors import InputError
from playtell.logs import TABLES, Reading, read_batch, read_logs
from playtell.logs.batch import read_usual

WRITERS = {
    "csv": lambda rows, path: rows.write_csv(path),
    "tsv": lambda rows, path: path.write_text(rows.write_csv(separator="\t"), "utf-16", newline=""),
    "csv.gz": lambda rows, path: path.write_bytes(gzip.compress(rows.write_csv(separator=";").encode())),
    "jsonl": lambda rows, path: rows.write_ndjson(path),
    "json": lambda rows, path: rows.write_json(path),
    "parquet": lambda rows, path: rows.write_parquet(path),
}
CLOCKS = [
    pl.col("time"),
    (pl.col("time") * 1000).round().cast(pl.Int64),
    pl.from_epoch((pl.col("time") * 1000).round().cast(pl.Int64), "ms"),
]
MESSAGES = st.tuples(
    st.sampled_from(["007", "7", "76561198000000001", "NULL", 'a,"b"', "=1"]),
    st.text('ab ,;\t"\n\\é語', min_size=1, max_size=8),
    st.sampled_from([1710367200.0, 1710367200.001, 1710367260.0, 1710367321.123]),
)


@given(st.lists(MESSAGES, min_size=1, max_size=25), st.randoms(use_true_random=False))
def test_rows_do_not_depend_on_format_order_or_split(messages, chance):
    rows = pl.DataFrame(messages, ["account", "text", "time"], orient="row")
    places = {time: sorted(chance.random() for _ in messages) for time in rows["time"].unique().sort()}
    shuffled = rows.sort(pl.Series([places[time].pop(0) for time in rows["time"]]), maintain_order=True)
    cuts = sorted(chance.randint(0, len(rows)) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(rows)], strict=True)):
            suffix = chance.choice(list(WRITERS))
            part = shuffled[start:end].with_columns(chance.choice(CLOCKS))
            WRITERS[suffix](part, Path(folder) / f"chat-{number}.{suffix}")
        read = read_logs([folder], Reading()).tables["chat"].frame.collect()
    assert read.sort("time", maintain_order=True).equals(rows.sort("time", maintain_order=True))


def test_findings_are_the_same_from_a_messy_export(tmp_path):
    playtell.simulate(tmp_path / "clean", accounts=40, tables=("chat",), rows=3000)
    rows = pl.read_parquet(tmp_path / "clean" / "chat.parquet").sort("time", descending=True, maintain_order=True)
    rows = rows.rename({"account": "Player ID", "text": "MSG"})
    (tmp_path / "messy").mkdir()
    WRITERS["tsv"](rows[:2000], tmp_path / "messy" / "export-1.tsv")
    WRITERS["jsonl"](rows[1500:], tmp_path / "messy" / "export-2.jsonl")
    clean, messy = (playtell.scan(tmp_path / name, only="bots").bots for name in ("clean", "messy"))
    assert clean["score"].n_unique() > 1
    assert messy.equals(clean)


POSTED = st.fixed_dictionaries(
    {
        "account": st.sampled_from(["a", "007", "", "7.65612E+16"]),
        "time": st.sampled_from(
            [1710367200, 1710367200.25, 1710367200250, 5.5, "2024-03-13T22:00:00.25Z", "13/03/2024"]
        ),
        "x": st.sampled_from([1, 2.5, "3"]),
        "y": st.just(0),
    },
    optional={"event": st.sampled_from(["down", "Pressed", None]), "match": st.just("m"), "session": st.just("s")},
)


def _at(*times):
    return [{"account": "a", "time": time, "x": 1, "y": 2} for time in times]


@given(st.lists(POSTED, min_size=1, max_size=2))
@example(_at(1710367200, "1710367200"))
@example(_at(1710367200, 1e308))
@example(_at("2024-03-13T22:00:00Z", 1710367200))
@example(_at("2024-03-13T22:00:00Z", "2024-03-13T22:00:00"))
@example(_at("2024-03-13T22:00:00", "2024-03-13T22:00:00+01:00"))
@example([row | {"session_start": start} for row, start in zip(_at(2e9, 2e9), (2e9, None), strict=True)])
@example([{"account": "a", "time": "2024-03-13T22:00:00.25Z", "x": 1, "y": 2, "match": "m", "event": None}])
@example(_at(1710367200250, 1710367200))
def test_the_short_way_for_batches_agrees_with_the_general_one(records):
    def outcome(rows):
        with suppress(InputError):
            source = read_batch("pointer", json.dumps(rows).encode())
            return source.frame.collect().to_dicts(), source.dated

    assert outcome(records) == outcome([record | {"unknown": 1} for record in records])


_TIMES = ["22:00:00Z", "22:00:00.1234567+05:30", "22:00:00.999999-0800", "22:00:00", "22:00:60Z", "22:00", "24:00:00"]
_TEXTS = ["a b", "", " ", "a ", "NULL", "None", "-", "7.0", "7.65612E+16", "C++", "Say", "É", "/login pw", "/me waves"]


@pytest.mark.parametrize(
    ("column", "values", "short"),
    [
        ("time", [f"2024-03-13{between}{time}" for time in _TIMES for between in "T "], 8),
        (
            "time",
            [1710367200.1234567, 1710367200250.5, 1710367200250123, 1.7103672e18, 5e9, 0, "1969-01-01T00:00:00"],
            4,
        ),
        *((column, _TEXTS, 5) for column in ("account", "receiver", "name", "channel", "text")),
    ],
)
def test_the_short_way_reads_each_value_alike_or_leaves_it(column, values, short):
    rows = [[{"account": "a", "text": "hi", column: value}] for value in values]
    taken = [(row, usual) for row in rows if (usual := read_usual(TABLES["chat"], json.dumps(row).encode()))]
    assert len(taken) >= short
    for row, usual in taken:
        general = read_batch("chat", json.dumps([row[0] | {"unknown": 1}]).encode())
        assert (usual.frame.collect().to_dicts(), usual.dated) == (general.frame.collect().to_dicts(), general.dated)


SEEDS = {
    **{name: SAME[name] for name in ("titled.csv", "german.csv", "spaced.csv", "chat.jsonl", "nested.json")},
    **TWITCH,
    "2024-03-13-1.log": MINECRAFT,
    "debug.log": "[10Mai2024 10:00:00.100] [Server thread/INFO] [x/]: <Ann> hi\n[10:00:01 INFO]: [VIP] Ann: yo\n",
    "result.json": '{"type": "private_group", "messages": [{"id": 1, "type": "message", "date": "2024-03-01T10:00:00",'
    ' "from_id": "user1", "text": ["a", {"text": "b"}], "reply_to_message_id": 1}]}',
    "room.log": "--- Day changed Wed Mar 13 2024\n23:59 < ann> hi\n[2024-03-14 00:01:00] <bob> ann: yo\n",
    "WoWChatLog.txt": "2/28 23:59:00.500  [2. Trade] Ann-R: hi\n3/1/2024 00:00:01.000  Bob-R says: yo\n",
    "dates.csv": "user,date,time,text\na,13/03/2024,10:00 PM,hi\nb,1 Mar 2024,22:00:01.5+01:00,yo\n",
    "features.csv": 'account,gold,vip,joined\na,"1,5",yes,2024-01-13\nb,2,no,13.01.2024\n',
    "typing.tsv": "user\tpress_time\trelease_time\tkeycode\na\t0.1\t0.2\t65\n",
    "users.json": '[{"id_str": "1", "screen_name": "a", "followers_count": 3, "verified": true, "created_at": "1L"}]',
    "discord.json": '{"guild": {}, "messages": [{"type": "Reply", "author": {"id": "1"}, "content": "a"}]}',
}
SCRAPS = [*(bytes([each]) for each in b'",;\t\r\n\0{}[]:./-+<> 09\xff'), b"9" * 30, b"null", b"1e999", b"^.*$", b"*"]


@pytest.mark.parametrize("name", SEEDS)
def test_damaged_files_give_rows_or_a_clean_error(tmp_path, name):
    chance, seed, path = random.Random(name), SEEDS[name].encode(), tmp_path / name
    for _ in range(int(os.environ.get("PLAYTELL_FUZZ_ROUNDS", "6"))):
        data = bytearray(seed)
        for _ in range(chance.randint(1, 3)):
            start, other = chance.randrange(len(data) + 1), chance.randrange(len(seed))
            data[start : start + chance.choice([0, 1, 1, 4])] = chance.choice([*SCRAPS, seed[other : other + 12]])
        path.write_bytes(data)
        with suppress(InputError):
            read_batch("chat", bytes(data))
        with suppress(InputError):
            for source in read_logs([path], Reading()).tables.values():
                rows = source.frame.collect()
                assert len(rows) == source.height > 0
                assert not rows["account"].has_nulls()
