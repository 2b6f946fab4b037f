import asyncio
import io
import json
import re
import time

import httpx2
import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from anyio.from_thread import start_blocking_portal
from polars.testing import assert_frame_equal
from service.harness import bearer, new_key, said

from playtell.logs import read_batch
from playtell.service.store import compaction, inbox, schema, window
from playtell.service.web import context, envelope, grouping


def count_of(studio, table):
    with studio.db.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_three_formats_are_counted_before_and_after_compaction(studio):
    rows, parquet = pl.DataFrame(said("007", 2) + said("7")), io.BytesIO()
    rows.write_parquet(parquet)
    for body in (rows.write_json(), rows.write_ndjson(), parquet.getvalue()):
        assert studio.client.post("/v1/events/chat", content=body).json() == {"accepted": 3, "repeated": False}
    studio.post("pointer", [{"account": "007", "time": 1, "x": 2, "y": 3}])
    studio.post("chat", [])
    for _ in ("waiting", "filed"):
        assert studio.account("007")["events"] == {"chat": 6, "pointer": 1}
        assert studio.account("7")["events"] == {"chat": 3}
        assert studio.client.get("/v1/accounts/07").status_code == 404
        studio.file()
    assert {studio.account("7")[q]["verdict"] for q in ("bots", "aliases", "takeovers", "anomalies")} == {"unknown"}


def test_retries_and_repeated_events_count_once(studio, tmp_path):
    def post(rows, key):
        return studio.client.post("/v1/events/chat", json=rows, headers={"Idempotency-Key": key})

    first = said("a", event_id="1") + said("a", 2) + said("b", event_id="1")
    assert [post(first, "k").json()["repeated"] for _ in range(2)] == [False, True]
    assert post(said("a"), "k").status_code == 409
    studio.file()
    post(said("a", event_id="1") + said("a", event_id="2") * 2, "other")
    assert studio.account("a")["events"] == {"chat": 4}
    assert studio.window(tmp_path)["chat"]["account"].to_list() == ["a", "a", "a", "b", "a"]
    assert studio.account("a")["events"] == {"chat": 4}


def test_a_bad_batch_is_refused_whole_with_its_row(studio):
    good = {"account": "a", "time": 1, "x": 2, "y": 3}
    for change in ({"x": "left"}, {"account": None}, {"account": "a" * 256}, {"account": "a\0"}):
        reply = studio.client.post("/v1/events/pointer", json=[good, good, good | change, good])
        assert reply.status_code == 422
        assert re.search(r"(row|item) 3\b", reply.json()["error"])
    for body in (b"[{", b"PAR1 and no more", b"\xff\xfe", b"[1]"):
        assert studio.client.post("/v1/events/pointer", content=body).status_code == 422
    assert studio.client.post("/v1/events/clicks", json=[good]).status_code == 404
    assert "looks like chat" in studio.client.post("/v1/events/labels", json=said("a")).json()["error"]
    assert studio.client.get("/v1/accounts/a").status_code == 404


def test_posts_that_come_at_once_share_commits_and_each_gets_its_own_answer(studio, tmp_path):
    def post(rows, key=None, secret=None):
        return {"json": rows, "headers": bearer(secret or sender) | ({"Idempotency-Key": key} if key else {})}

    async def at_once(posts):
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(studio.app), base_url="http://test") as client:
            return await asyncio.gather(*(client.post("/v1/events/chat", **each) for each in posts))

    sender = new_key(studio.db, "ingest")
    kinds = [{"time": 1.8e9}, {"time": 1.8e12}, {"time": "2026-01-05T19:00:00Z"}, {"match": "m"}, {"session": "s"}]
    good = [said(f"p{number}", **kinds[number % 5]) for number in range(100)]
    odd = {
        422: post(said("a" * 256, time=1.8e9)),
        409: post(said("other", time=1.8e9), "0"),
        401: post(said("stranger", time=1.8e9), secret="pt_unknown"),
        403: post(said("reviewer", time=1.8e9), secret=new_key(studio.db, "reviewer")),
        200: post(good[5], "5"),
    }
    with start_blocking_portal() as loop:  # In a thread, since the browser tests leave a loop running in this one.
        replies = loop.call(at_once, [*(post(rows, str(number)) for number, rows in enumerate(good)), *odd.values()])
    assert [reply.json() for reply in replies[:100]] == [{"accepted": 1, "repeated": False}] * 100
    assert [reply.status_code for reply in replies[100:]] == list(odd)
    assert replies[-1].json() == {"accepted": 1, "repeated": True}
    assert count_of(studio, schema.batches) < 20
    alone = pl.concat([read_batch("chat", pl.DataFrame(rows)).frame.collect() for rows in good], how="diagonal")
    assert_frame_equal(studio.window(tmp_path)["chat"], alone, check_row_order=False, check_column_order=False)


def test_too_large_and_too_much(studio, monkeypatch):
    monkeypatch.setattr(envelope, "LARGEST_BATCH", 1000)
    body = json.dumps(said("a", 100)).encode()
    assert studio.client.post("/v1/events/chat", content=body).status_code == 413
    assert studio.client.post("/v1/events/chat", content=iter([body[:900], body[900:]])).status_code == 413

    monkeypatch.setattr(inbox, "MOST_WAITING_ROWS", 2)
    studio.post("chat", said("a", 3))
    request = {"url": "/v1/events/chat", "json": said("a"), "headers": {"Idempotency-Key": "k"}}
    refused = studio.client.post(**request)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    studio.file()
    assert studio.client.post(**request).json() == {"accepted": 1, "repeated": False}
    monkeypatch.setattr(context, "MOST_WAITING", -4)
    monkeypatch.setattr(grouping, "MOST_POSTS", 0)
    assert studio.client.post(**request).status_code == 429


@pytest.mark.parametrize("rows_in_memory", [10**6, 150])
def test_the_window_is_the_batches_in_order_however_they_are_stored(studio, tmp_path, monkeypatch, rows_in_memory):
    monkeypatch.setattr(compaction, "MERGE_AFTER", 4)
    monkeypatch.setattr(window, "ROWS_IN_MEMORY", rows_in_memory)
    monkeypatch.setattr(window, "ROWS_A_PART", rows_in_memory)
    rng, batches = np.random.default_rng(0), []
    for number in range(12):
        rows = pl.DataFrame({"account": rng.choice(["a", "b/c", "é\n", "4"], 40), "time": rng.integers(0, 9, 40) * 1.0})
        rows = rows.with_columns(text=pl.format("{} {}", pl.lit(number), pl.int_range(40)))
        batches.append(rows.with_columns(channel=pl.lit("say")) if number % 5 == 0 else rows)
        studio.post("chat", batches[-1])
        studio.file()
    assert count_of(studio, schema.segments) <= 4 * 3
    assert_frame_equal(studio.window(tmp_path)["chat"], pl.concat(batches, how="diagonal"), check_column_order=False)


def test_the_window_is_bounded_in_rows_and_in_time(studio, tmp_path, monkeypatch, wait):
    monkeypatch.setattr(window, "ROWS_AN_ACCOUNT", 5)
    studio.post("chat", said("old", 2))
    studio.post("features", [{"account": "busy", "gold": 1, "level": 9}])
    studio.post("features", [{"account": "busy", "gold": 2}])
    studio.file()
    wait(100)
    for _ in range(3):
        studio.post("chat", said("busy", 4))
        studio.file()
    recent = studio.window(tmp_path, since=time.time() - 50)
    assert recent["chat"]["text"].to_list() == ["line 3", "line 0", "line 1", "line 2", "line 3"]
    assert recent["features"].rows() == [("busy", 2, 9)]
    assert studio.account("busy")["events"]["chat"] == 12


def test_search_by_id_or_any_past_name(studio):
    for name in ("Ærwyn", "100%_new\0"):
        studio.post("chat", said("a/1", name=name) + said("a/12"))
        studio.file()
    assert studio.account("a%2F1")["names"] == ["100%_new\ufffd", "Ærwyn"]
    found = {q: [each["account"] for each in studio.get("/v1/accounts", q=q)] for q in ("ærw", "%", "A/1", "\0x")}
    assert found == {"ærw": ["a/1"], "%": ["a/1"], "A/1": ["a/1", "a/12"], "\0x": []}


def test_an_exact_past_name_comes_before_any_number_of_partial_matches(studio):
    studio.post("chat", [row for number in range(60) for row in said(str(number), name=f"ann{number}")])
    studio.post("chat", said("wanted", name="Ann") + said("wanted", name="A much longer name"))
    studio.file()
    assert studio.get("/v1/accounts", q="ann")[0]["account"] == "wanted"
    assert "Only the closest 50" in studio.client.get("/search?q=ann&inside=true").text


def test_the_start_of_a_name_finds_it_and_a_search_inside_finds_more(studio):
    named = {"1": "Marigold", "2": "marius", "3": "Rosemarie", "4": "Mark"}
    studio.post("chat", [{"account": account, "name": name, "text": "hi"} for account, name in named.items()])
    studio.file()
    for query, found in (("MARI", "12"), ("MARI&inside=true", "123"), ("ari", "123")):
        assert "".join(sorted(re.findall(r"account\?id=(\d)", studio.client.get(f"/search?q={query}").text))) == found
