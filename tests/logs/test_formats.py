import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import sqlite3
import sys
import threading
from contextlib import closing
from datetime import datetime, time
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

import pandas as pd
import polars as pl
import pyarrow
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from playtell.errors import InputError
from playtell.logs import Reading, limits, read_logs
from playtell.logs.formats import json_rows

CSV = 'account,time,text\n007,5,"café, anyone?"\n7,6.5,no\n'
ROWS = [("007", "café, anyone?", 5.0), ("7", "no", 6.5)]
OBJECTS = [{"account": "007", "time": 5, "text": "café, anyone?"}, {"account": 7, "time": 6.5, "text": "no"}]
LINES = "\n".join(map(json.dumps, OBJECTS))
SAME = {
    "chat.csv": CSV,
    "CHAT.CSV": CSV.replace("account,time,text", "Account , TIME,Text"),
    "export.txt": CSV,
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "wide.csv": CSV.encode("utf-16"),
    "titled.csv": "Weekly report,,\n# Exported: today\nUser,Ann\n\n" + CSV,
    "gaps.csv": CSV.replace("\n7", "\n\n,,\n  \n7") + "\n\n",
    "joined.csv": CSV.replace("\n7", "\n\ufeffaccount,time,text\n7"),
    "german.csv": "sep=;\naccount;time;text\n007;5;café, anyone?\n7;6,5;no\n",
    "spaced.csv": 'account, time, text\n007, 5, "café, anyone?"\n7, 6.5, no\n',
    "trailing.csv": CSV.replace("\n", ",\n"),
    "chat.tsv": "account\ttime\ttext\n007\t5\tcafé, anyone?\n7\t6.5\tno",
    "odd [1].csv": CSV,
    "chat.csv.gz": gzip.compress(CSV.encode()),
    "chat.csv.zst": pyarrow.compress(CSV.encode(), "zstd", asbytes=True),
    "chat.csv.xz": lzma.compress(CSV.encode()),
    "chat.csv.bz2": bz2.compress(CSV.encode()),
    "chat.jsonl": LINES,
    "lines.json": LINES,
    "chat.jsonl.gz": gzip.compress(LINES.encode()),
    "array.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"count": 2, "messages": OBJECTS}),
    "nested.json": json.dumps([{"user": {"id": o["account"]}, "ts": o["time"], "msg": o["text"]} for o in OBJECTS]),
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_same_rows(folder, monkeypatch, name, large):
    if large:
        monkeypatch.setattr(json_rows, "LAZY_BYTES", 0)
        monkeypatch.setattr(limits, "HELD_TEXT_BYTES", 0)
    folder.put(name, SAME[name])
    assert folder.rows().rows() == ROWS


@pytest.mark.parametrize("name", ["chat.jsonl", "chat.jsonl.gz", "odd [1].jsonl"])
def test_large_json_lines_are_scanned_with_the_same_result(folder, monkeypatch, name):
    monkeypatch.setattr(json_rows, "LAZY_BYTES", 0)
    monkeypatch.setattr(limits, "HELD_TEXT_BYTES", 0)
    late = json.dumps({"account": 76561198000000001, "time": 7, "text": "psst", "to": {"id": 7}, "tags": [1]})
    lines = f"{LINES}\n\n{late}\n".encode()
    folder.put(name, gzip.compress(lines) if name.endswith("gz") else lines)
    assert "NDJson SCAN" in folder.read().tables["chat"].frame.explain()
    assert folder.rows().rows() == [*((*row, None) for row in ROWS), ("76561198000000001", "psst", 7.0, "7")]


@pytest.mark.parametrize("lazy_bytes", [0, 10**9])
@pytest.mark.parametrize(("last", "why"), [('{"account": "a", "ti', "not a JSON"), ('{"text": "a"}', "account has no")])
def test_a_bad_json_line_is_named(folder, monkeypatch, lazy_bytes, last, why):
    monkeypatch.setattr(json_rows, "LAZY_BYTES", lazy_bytes)
    folder.put("chat.jsonl", f"{LINES}\n\n{last}")
    assert f"chat.jsonl, line 4: {why}" in folder.refusal()


@pytest.mark.parametrize("lazy_bytes", [0, 10**9])
def test_keys_that_are_data_make_no_columns(folder, monkeypatch, lazy_bytes):
    monkeypatch.setattr(json_rows, "LAZY_BYTES", lazy_bytes)
    monkeypatch.setattr(limits, "COLUMNS", 250)
    folder.put("chat.jsonl", "\n".join(json.dumps(OBJECTS[0] | {"bag": {item: 1}}) for item in range(300)))
    assert folder.rows().shape == (300, 3)
    folder.put("chat.jsonl", "\n".join(json.dumps(OBJECTS[0] | {item: 1}) for item in range(300)))
    assert "303 different keys" in folder.refusal()


def test_half_an_emoji_does_not_stop_the_file(folder):
    folder.put("chat.jsonl", r'{"account": "a", "text": "hi \ud83d"}')
    assert folder.rows()["text"].to_list() == ["hi ?"]


def test_a_legacy_encoding_must_be_named(folder):
    folder.put("chat.csv", "account,text\na,hello\nb,안녕하세요\n".encode("cp949"))
    assert "chat.csv is not UTF-8 text (line 3)" in folder.refusal()
    assert folder.rows(encoding="cp949")["text"].to_list() == ["hello", "안녕하세요"]


def test_files_of_different_encodings_are_named_with_the_setting_for_them(folder):
    folder.put("new.csv", "account,text\na,привет\n")
    folder.put("old [1].csv", "account,text\nb,пока\n".encode("cp1251"))
    why = folder.refusal()
    assert "old [1].csv is not UTF-8 text (line 2), but " in why
    assert not re.search("latin|cp12", why)
    assert "new.csv. Leave out --encoding" in folder.refusal(encoding="cp1251")
    folder.put("playtell.toml", why.partition("such as ")[2].replace("NAME", "cp1251"))
    assert folder.rows()["text"].to_list() == ["привет", "пока"]


@pytest.mark.parametrize(
    ("name", "start", "line"),
    [
        ("chat.csv", "account,text\n", "a,{}\n"),
        ("chat.jsonl", "", '{{"account": "a", "text": "{}"}}\n'),
        ("room.log", "", "[10:00] <a> {}\n"),
    ],
)
@pytest.mark.parametrize("lines", [30, 70_000])
def test_a_stray_byte_costs_its_line(folder, name, start, line, lines):
    text = start + line.format("\ufffd") + line.format("hi") * lines + line.format("h?i") + line.format("hi")
    folder.put(name, text.encode().replace(b"?", b"\xff"))
    counted = folder.read().lines
    assert (counted.read, counted.not_understood) == (lines + 2, 1)
    assert f"line {lines + 2 + bool(start)}: a byte that is no text" in counted.examples[0]


def test_parquet_and_sqlite_are_known_by_their_contents(folder):
    with closing(sqlite3.connect(folder.path / "chat.db")) as database:
        database.execute("CREATE TABLE chat (account, text)")
    assert "it is an SQLite database" in folder.refusal()
    for name in ("chat-1.snappy", "chat-2.csv"):
        pl.DataFrame({"account": [name], "text": "hi"}).write_parquet(folder.path / name)
    assert len(folder.rows()) == 2


def test_a_signed_url_is_read_and_its_signature_never_shown(folder):
    class Files(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            data = (folder.path / "chat.csv").read_bytes()
            first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
            part = data[int(first) : int(last or len(data)) + 1]
            self.send_response(403 if "sig=secret" not in self.path else 206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}")
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            self.wfile.write(part)

    folder.put("chat.csv", CSV + "a,soon,hi\n" + "b,7,hi\n" * 20)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder.path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/chat.csv"
            logs = read_logs([f"{url}?sig=secret&as=x.y"], Reading())
            assert logs.tables["chat"].frame.collect().rows()[:2] == ROWS
            with pytest.raises(InputError) as refused:
                read_logs([f"{url}?key=secret"], Reading())
        finally:
            server.shutdown()
    assert logs.lines.examples[0].startswith(f"{url}, line 4")
    assert "secret" not in json.dumps(logs.summary) + str(refused.value)


def test_stray_quotes_swallow_no_rows(folder):
    texts = ['he is 5" tall', '"hi" he said', '"unclosed', "plain"]
    folder.put("chat.tsv", "account\ttext\n" + "".join(f"a\t{text}\n" for text in texts))
    assert folder.rows()["text"].to_list() == texts


@pytest.mark.parametrize(
    ("name", "pasted"),
    [
        ("logins.csv", "```csv\r\naccount,address\r\nann,a\r\n```\r\n```\r\nbob,b\r\n```"),
        ("features.csv", "account,gold\nann,1\nbob,2\n```\n"),
        ("chat.jsonl", '```json\n{"account": "ann", "text": "a"}\n{"account": "bob", "text": "b"}\n```\n'),
        ("chat.json", '```\n[{"account": "ann", "text": "a"}, {"account": "bob", "text": "b"}]\n```\n'),
        ("2024-03-01.log", '```\n[10:00] <ann> a 5" disk\n[10:01] <bob> b\n```\n'),
    ],
)
def test_markdown_fences_around_a_pasted_log_are_no_accounts(folder, name, pasted):
    folder.put(name, pasted)
    folder.put("bans.txt", "```\nann\n```\n")
    logs = folder.read()
    (source,) = logs.tables.values()
    assert source.frame.collect()["account"].to_list() == ["ann", "bob"]
    assert (logs.labels.rows["account"].to_list(), logs.lines.not_understood) == (["ann"], 0)


def test_a_players_own_fences_stay(folder):
    folder.put("chat.csv", '````\naccount,text\nann,"see\n```\ncode\n```\n"\n```,hi\n````\n')
    assert folder.rows().select("account", "text").rows() == [("ann", "see\n```\ncode\n```\n"), ("```", "hi")]


def test_a_pasted_log_in_a_message_does_not_change_the_format(folder):
    folder.put("export.txt", 'account,text\na,"look:\n[10:00] <bob> hi"\n')
    assert folder.rows()["account"].to_list() == ["a"]


def workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for place, row in enumerate(rows):
                sheet.write_row(place + 1, 1, row)


def test_a_workbook_with_a_title_notes_and_two_tables(folder):
    stamp = datetime(2024, 3, 13, 10)
    chat = [["Report"], [], ["Player", "Time", "Message"], ["007", stamp, "hi"], [7, stamp, 42]]
    workbook(folder.path / "chat.xlsx", {"Notes": [["Made today"]], "Data": chat, "Bans": [["account"], [7]]})
    logs = folder.read()
    assert folder.rows().rows() == [("007", "hi", 1710324000.0), ("7", "42", 1710324000.0)]
    assert logs.labels.accounts("bot").to_list() == ["7"]
    assert logs.skipped[0]["path"].endswith("chat.xlsx (Notes)")


def test_a_workbook_with_date_and_time_apart(folder):
    rows = [["account", "date", "time", "text"], ["a", datetime(2024, 3, 13), time(10), "hi"]]
    workbook(folder.path / "chat.xlsx", {"Data": rows})
    assert folder.rows()["time"].to_list() == [1710324000.0]


@pytest.mark.parametrize("other", ["bob", 7])
def test_ids_that_a_workbook_has_rounded_are_refused(folder, other):
    workbook(folder.path / "chat.xlsx", {"Data": [["account", "text"], [other, "hi"], [76561198000000001, "yo"]]})
    assert "sheet Data row 4: account '7.656119" in (why := folder.refusal())
    assert "rounded" in why


@pytest.mark.parametrize(
    "convert", [lambda rows: rows, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow]
)
def test_data_frames(convert):
    given = convert(pl.DataFrame(ROWS, ["user", "text", "time"], orient="row"))
    assert read_logs([given], Reading()).tables["chat"].frame.collect().rows() == ROWS


def test_pandas_with_an_index_and_mixed_ids():
    given = pd.DataFrame(OBJECTS).set_index("account")
    assert read_logs([{"chat": given}], Reading()).tables["chat"].frame.collect().rows() == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(LINES.encode()))))
    assert read_logs(["-"], Reading()).tables["chat"].frame.collect().rows() == ROWS


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_clean_files_stay_a_plain_scan_that_a_worker_can_run(folder, monkeypatch, suffix):
    getattr(pl.read_csv(CSV.encode(), infer_schema=False), f"write_{suffix}")(folder.path / f"chat.{suffix}")
    monkeypatch.chdir(folder.path)
    queries = []
    logs = read_logs([f"chat.{suffix}"], Reading(), lambda query: queries.append(query) or query.collect())
    monkeypatch.chdir(folder.path.parent)
    frame = pickle.loads(pickle.dumps(logs.tables["chat"].frame))
    assert frame.collect().rows() == ROWS
    assert "SCAN" in frame.explain()
    assert not {"FILTER", "SELECTION:"} & set(frame.explain().split())
    assert len(queries) == 1
    assert logs.files[0]["path"] == f"chat.{suffix}"


def test_urls_go_to_polars(folder):
    folder.put("chat.csv", CSV)
    (folder.path / "account=007").mkdir()
    pl.DataFrame({"text": ["hi"]}).write_parquet(folder.path / "account=007" / "0.parquet")
    for url, accounts in (("chat.csv", ["007", "7"]), ("*/*.parquet", ["007"])):
        logs = read_logs([f"{folder.path.as_uri()}/{url}"], Reading())
        assert logs.tables["chat"].frame.collect()["account"].to_list() == accounts
        assert not logs.skipped


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("chat.csv", "", "it is empty"),
        ("chat.csv", "account,text\n", "it has no rows"),
        ("chat.csv", "account,time\na,1\n", "a text column, which chat needs, is not among its columns"),
        ("chat.csv", CSV.encode("utf-16-le"), "--encoding"),
        ("chat.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-12], "damaged or cut short"),
        ("chat.parquet", "PAR1 and then nothing", "Cannot read"),
        ("chat.xlsx", "PK\3\4 and then nothing", "damaged"),
        ("chat.json", json.dumps(OBJECTS)[:-9], "not valid JSON (line 1"),
        ("chat.json", "[" * 100_000, "nests values more than 32 deep"),
        ("chat.jsonl", '{"a":' * 40 + "1" + "}" * 40, "nests values more than 32 deep"),
        ("chat.csv", "account," * 6000, "more than 5,000 columns"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_useless_file_gets_one_sentence(folder, name, content, cause):
    path = folder.put(name, content)
    assert cause in (why := folder.refusal())
    assert str(path) in why


@pytest.mark.parametrize(
    ("limit", "row", "cause"), [("LINE_BYTES", "x", "a line of"), ("FREELY_UNPACKED_BYTES", "a,b\n", "unpacks")]
)
def test_a_packed_file_is_held_to_the_limits(folder, monkeypatch, limit, row, cause):
    monkeypatch.setattr(limits, limit, limits.MEGABYTE)
    folder.put("chat.csv.gz", gzip.compress(b"account,text\n" + row.encode() * 3 * limits.MEGABYTE))
    assert cause in folder.refusal()


def test_a_workbook_with_one_far_cell_is_refused_before_it_fills_memory(folder):
    with xlsxwriter.Workbook(folder.path / "chat.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "account")
        sheet.write("XFD1000000", "far")
    assert "cells, which is the limit" in folder.refusal()


def test_what_is_no_path_or_table():
    with pytest.raises(InputError, match=r"no file or folder nowhere/\*\.csv"):
        read_logs(["nowhere/*.csv"], Reading())
    with pytest.raises(InputError, match="not int"):
        read_logs([3], Reading())


def test_the_types_of_databases_and_a_half_hour_zone(folder, capfd):
    given = pa.table(
        {
            "account": pa.array([UUID(int=2**128 - 7).bytes], pa.uuid()),
            "session": pa.array([Decimal(76561198000000001)], pa.decimal128(38, 9)),
            "time": pa.array([1_700_000_000_000], pa.timestamp("ms", "+05:30")),
            "text": ["hi"],
        }
    )
    pq.write_table(given, folder.path / "chat.parquet")
    expected = [(str(UUID(int=2**128 - 7)), "hi", "76561198000000001", 1.7e9)]
    assert folder.rows().rows() == expected
    assert read_logs([given], Reading()).tables["chat"].frame.collect().rows() == expected
    assert capfd.readouterr().err == ""


def test_polars_never_meets_a_row_past_the_limits(folder, monkeypatch):
    monkeypatch.setattr(pl, "scan_csv", None)
    folder.put("chat.csv", "account,text\na,hi" + "," * limits.COLUMNS)
    assert "more than 5,000 columns" in folder.refusal()
    folder.put("chat.csv", "account,text\na,hi\nb," + "x" * (limits.LINE_BYTES + limits.MEGABYTE))
    assert "line of more than 16 MB" in folder.refusal()
