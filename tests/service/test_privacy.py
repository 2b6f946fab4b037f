import time
from urllib.parse import quote

import msgspec
import pytest
import sqlalchemy as sa
from service.harness import Studio, bearer, said
from service.released import fill_as_released

from playtell.pictures import Bars, Card, Network, Quote, Quotes, mention
from playtell.prose import reason
from playtell.service import privacy
from playtell.service.cases import iso
from playtell.service.settings import DAY
from playtell.service.store import blobs, schema
from playtell.service.store.database import Database
from playtell.service.traces import ERASED, Traces

GONE, NAMES, WORDS = "player-4711", ("Zerelda", "Quixötic"), "my private words"


def everything(db):
    """Every value in the database, with the events unpacked, and SQLite's files as they lie on disk."""
    with db.read() as connection:
        rows = [tuple(row) for table in schema.metadata.sorted_tables for row in connection.execute(sa.select(table))]
        packed = [
            data for table in (schema.batches, schema.segments) for data in connection.scalars(sa.select(table.c.data))
        ]
    files = [path.read_bytes() for path in db.file.parent.glob(f"{db.file.name}*")] if db.file else []
    return b"".join([str(rows).encode(), *(blobs.unpack([data]) for data in packed), *files]), packed


def test_nothing_of_an_erased_account_remains(studio, receiver, tmp_path):
    for name in NAMES:
        studio.file()
        own = said(GONE, text=WORDS, name=name)
        studio.post(
            "chat",
            said("friend", receiver=GONE, text=f"hi {name}") + own + said("friend", receiver="third") + said("third"),
        )
    pictures = [
        Network(title="Ties", nodes=["friend", GONE], edges=[(0, 1, 1.0)], names_others=True),
        Quotes(title="Lines", quotes=[Quote(f"hi {NAMES[0].upper()}!")], names_others=True),
        Bars(title="Hours", labels=["0"], own=[1.0]),
        Card(title=f"Beside {mention(0)}", rows=[], accounts=[GONE]),
    ]
    copies = reason("Copies {account} {} times", 7, accounts=[GONE], quote=NAMES[0])
    studio.find("bots", [{"account": GONE}, {"account": "friend", "reasons": [copies]}], pictures)
    studio.find("aliases", [{"account_a": "friend", "account_b": other} for other in (GONE, "third")])
    studio.find("takeovers", [{"account": "third", "session": "1", "resembles": GONE}])
    for case in studio.queue():
        studio.act(case, "confirm", note=f"Plays with {NAMES[1]}, or {NAMES[1].swapcase()}")
    studio.post("chat", said(GONE, text=WORDS))
    traces = [word.encode() for word in (GONE, WORDS, *NAMES, NAMES[0].upper(), NAMES[1].swapcase())]
    before, packed = everything(studio.db)
    assert all(trace in before for trace in traces)
    traces += [data[-60:] for data in packed if WORDS.encode() in blobs.unpack([data])]

    assert studio.client.delete(f"/v1/accounts/{GONE}").status_code == 204

    after, _ = everything(studio.db)
    assert [trace for trace in traces if trace in after] == []
    assert studio.client.get(f"/v1/accounts/{GONE}").status_code == 404
    assert studio.window(tmp_path)["chat"]["receiver"].to_list() == [None, "third", None] * 2
    assert studio.window(tmp_path)["chat"]["text"][0] == "hi [erased 2]"
    friend = studio.account("friend")
    assert friend["bots"]["reasons"] == ["Copies [erased] 7 times: “[erased]”"]
    assert [link["other"] for link in friend["aliases"]["suspects"]] == ["third"]
    frozen = studio.get(f"/v1/cases/{friend['cases'][0]['id']}")
    assert [picture["title"] for picture in frozen["evidence"][0]] == ["Lines", "Hours"]
    assert sum(entry["action"] == "confirm" for entry in studio.get("/v1/audit")) == 5
    studio.send()
    assert sorted(message["account"] for message in receiver.messages) == ["friend", "friend", "third"]


def test_erasing_a_namesake_leaves_the_other_players_messages_whole(studio, tmp_path):
    studio.post("chat", said(GONE, name="third") + said("third") + said("friend", receiver="third"))
    assert studio.client.delete(f"/v1/accounts/{GONE}").status_code == 204
    assert studio.window(tmp_path)["chat"].filter(account="friend")["receiver"].to_list() == ["third"]


def test_a_player_called_by_one_of_our_words_changes_no_sentence(studio, receiver):
    studio.post("chat", said("typical", name="Followers") + said("friend"))
    grounds = [reason("Copies {account} (typical player: {})", 1, accounts=["typical"], quote="hi followers")]
    card = Card(title="The typical player", header=["typical"], rows=[["Followers", Quote("my Followers")]])
    studio.find("bots", [{"account": "friend", "reasons": grounds}], [card])
    case = studio.act(studio.queue()[0], "confirm")
    assert studio.client.delete("/v1/accounts/typical").status_code == 204
    case = studio.get(f"/v1/cases/{case['id']}")
    assert case["reasons"] == ["Copies [erased] (typical player: 1): “hi [erased]”"]
    card.rows[0][1].text = "my [erased]"
    assert case["evidence"] == [[msgspec.to_builtins(card)]]
    studio.send()
    assert receiver.messages[0]["reasons"] == case["reasons"]
    assert "grounds" not in receiver.messages[0]


def test_what_the_first_release_stored_is_erased_too(address):
    fill_as_released(address, "0001")
    with Database(address) as db:
        studio = Studio(db)
        studio.post("chat", said("gold"))
        assert b"buy gold" in everything(db)[0]
        assert studio.client.delete("/v1/accounts/gold").status_code == 204
        with db.read() as connection:
            left = str([connection.execute(sa.select(table)).all() for table in (schema.cases, schema.deliveries)])
    assert "buy [erased]" in left
    assert "gold" not in left


def test_the_first_releases_prose_loses_ids_and_quoted_names_alone():
    reasons = ["Repeats 7 lines (typical player: 1): “hi player”", "It plays like the account 7"]
    row = {"reasons": reasons, "resembles": "7", "session": "7", "other_name": "typical player"}
    cleaned = ["Repeats 7 lines (typical player: 1): “hi [erased]”", "It plays like the account [erased]"]
    assert Traces("7", ("Player",)).removed_from([row], "suspects") == [row | {"reasons": cleaned, "resembles": ERASED}]


def test_an_erased_account_is_in_no_column_of_anothers_events(studio, tmp_path):
    gone, rooms = "76561198000000001", ["dm:{}:friend", "dm:{}:friend", "Zerelda's inn", "plaza"]
    studio.post("chat", said(gone, name="Zerelda") + said("other-erased") + said("ZERELDA2"))
    for room, receiver in zip(rooms, ["zerelda", gone, f"bob, {gone}", "ZERELDA2"], strict=True):
        studio.post("chat", said("friend", location=room.format(gone), receiver=receiver, channel=f"to-{gone}"))
    sessions = [f"{gone}-duel", "other-erased-duel"]
    studio.post("pointer", [{"account": "friend", "time": 1, "x": 0, "y": 0, "session": name} for name in sessions])
    studio.post("profiles", [{"account": "friend", "description": "Married to @ZERELDA!", "guild": f"of {gone}"}])
    studio.post("features", [{"account": "friend", "invited_by": float(gone), "gold": 5}])
    studio.find("takeovers", [{"account": "friend", "session": sessions[0]}])
    studio.act(studio.queue()[0], "clear")

    for account in (gone, "other-erased"):
        assert studio.client.delete(f"/v1/accounts/{account}").status_code == 204

    left = everything(studio.db)[0].lower().replace(b"zerelda2", b"")
    assert [word for word in (gone, "zerelda", "other-erased") if word.encode() in left] == []
    window = studio.window(tmp_path)
    chat = window["chat"].filter(account="friend")
    assert chat["receiver"].to_list() == [None, None, "bob, [erased 1]", "ZERELDA2"]
    assert chat["location"].to_list() == [*["dm:[erased 1]:friend"] * 2, "[erased 1]'s inn", "plaza"]
    assert window["features"].select("invited_by", "gold").row(0) == (None, 5)
    assert window["pointer"]["session"].n_unique() == 2
    studio.find("takeovers", [{"account": "friend", "session": window["pointer"]["session"][0]}])
    assert studio.queue() == []


def test_erasure_spares_the_games_words_and_ids_that_look_alike(studio, tmp_path):
    studio.post("chat", said("kim", name="jump") + said("Kim") + said("kim-2", session="kim-2:1"))
    studio.post("chat", [row for name in ("Kim", "KIM", "kim-2") for row in said("friend", receiver=name)])
    studio.post("actions", [{"account": "friend", "time": 1, "action": "long jump"}])
    assert studio.client.delete("/v1/accounts/kim").status_code == 204
    window = studio.window(tmp_path)
    assert window["chat"].filter(account="friend")["receiver"].to_list() == ["Kim", None, "kim-2"]
    assert window["chat"]["session"].drop_nulls().to_list() == ["kim-2:1"]
    assert window["actions"]["action"].to_list() == ["long jump"]


def test_a_name_that_was_a_word_before_its_player_came_stays_in_messages(studio, tmp_path):
    def on(day, accounts, text, **more):
        moment = iso(time.time() - day * DAY)
        studio.post("chat", [row for each in accounts for row in said(each, text=text, time=moment, **more)])

    crowd = [f"p{number}" for number in range(12)]
    on(6, [GONE], "hello", name="Quixotic")
    on(5, crowd, "selling gold, ask Quixotic")
    for _ in range(3):
        on(4, crowd, "selling gold")
    on(4, crowd, "is Zerelda back?")
    for name in ("gold", "Zerelda"):
        on(2, [GONE], "hello", name=name)
        studio.file()
    on(1, crowd, "@gold Zerelda has gold", receiver="gold")
    studio.find("bots", [{"account": "p0", "reasons": [reason("Repeats", quote="selling gold")]}])
    assert studio.client.delete(f"/v1/accounts/{GONE}").status_code == 204
    chat = studio.window(tmp_path)["chat"]
    assert set(chat["text"].str.replace_all(r"\[erased \d+\]", "X")) == {
        "selling gold, ask X",
        "selling gold",
        "is X back?",
        "@X X has gold",
    }
    assert chat["receiver"].count() == 0
    assert studio.account("p0")["bots"]["reasons"] == ["Repeats: “selling gold”"]


def test_only_an_account_that_has_been_seen_is_erased(studio, tmp_path):
    studio.post("chat", said("a", location="plaza", receiver="silent") + said("b", name="Bea", receiver="Bea"))
    assert studio.client.delete("/v1/accounts/Bea").status_code == 404
    statuses = [studio.client.delete(f"/v1/accounts/{name}").status_code for name in ("plaza", "silent", "silent")]
    assert statuses == [404, 204, 404]
    assert [entry["action"] for entry in studio.get("/v1/audit")].count("erase") == 1
    assert studio.window(tmp_path)["chat"].select("location", "receiver").row(0) == ("plaza", None)


def test_any_id_that_can_be_posted_can_be_read_and_erased(studio):
    odd = ["bob\n", "\nbob", "b\r\nob", "bob/", "/bob", "bob ", "bob?#"]
    studio.post("chat", [row for account in ("bob", *odd) for row in said(account)])
    for account in odd:
        path = f"/v1/accounts/{quote(account, safe='')}"
        assert studio.get(path)["account"] == account
        assert (studio.client.delete(path).status_code, studio.client.get(path).status_code) == (204, 404)
    assert studio.account("bob")["events"] == {"chat": 1}


def test_a_token_from_before_the_erasure_brings_nothing_back(studio, wait):
    def token(account):
        return bearer(studio.client.post("/v1/tokens", json={"account": account}).json()["token"])

    def collect(headers):
        events = {"keys": [{"time": time.time(), "event": "down", "key": "k0"}]}
        return studio.client.post("/v1/collect", json=events, headers=headers).status_code

    old, anothers = token(GONE), token("friend")
    assert collect(old) == 200
    assert studio.client.delete(f"/v1/accounts/{GONE}").status_code == 204
    assert (collect(old), collect(anothers)) == (403, 200)
    assert studio.client.get(f"/v1/accounts/{GONE}").status_code == 404
    assert collect(token(GONE)) == 200
    wait(3601)
    privacy.expire(studio.db, None)
    with studio.db.read() as connection:
        assert not any("revoked" in name for name in connection.scalars(sa.select(schema.state.c.name)))


def test_a_reversal_outlives_the_erasure_until_it_is_delivered(studio, receiver, wait):
    studio.post("chat", said(GONE))
    studio.find("bots", [{"account": GONE, "reasons": [f"Says {WORDS}"]}])
    case = studio.act(studio.queue()[0], "confirm")
    studio.send()
    studio.act(case, "overturn")
    assert studio.client.delete(f"/v1/accounts/{GONE}").status_code == 204
    assert WORDS.encode() not in everything(studio.db)[0]
    for receiver.status in (500, 204):
        studio.send()
        wait(10)
    confirmed, _, reversed_ = receiver.messages
    assert (reversed_["type"], reversed_["account"], reversed_["reverses"]) == ("case.reversed", GONE, confirmed["id"])
    privacy.expire(studio.db, None)
    assert GONE.encode() not in everything(studio.db)[0]


@pytest.mark.parametrize("by", ["erasure", "expiry"])
def test_a_large_sqlite_file_is_rebuilt_too(tmp_path, monkeypatch, wait, by):
    monkeypatch.setattr(privacy, "LARGEST_REWRITE", 0)
    with Database(str(tmp_path / "playtell.db")) as db:
        studio = Studio(db)
        studio.post("chat", said(GONE))
        privacy.expire(db, 1)
        with db.between_writes() as connection:  # A stale copy, such as a page keeps of rows that have moved.
            for statement in ("PRAGMA secure_delete = OFF", "CREATE TABLE moved (text)"):
                connection.exec_driver_sql(statement)
            connection.exec_driver_sql("INSERT INTO moved VALUES (?)", (GONE * 50_000,))
            connection.exec_driver_sql("DROP TABLE moved")
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        if by == "erasure":
            assert studio.client.delete(f"/v1/accounts/{GONE}").status_code == 204
        else:
            wait(2 * DAY)
            privacy.expire(db, 1)
        assert GONE.encode() not in everything(db)[0]


def test_old_events_expire_and_decisions_stay(studio, wait):
    now = time.time()
    studio.post("chat", said("late", time=iso(now - 40 * DAY)) + said("late", 2, time=iso(now)))
    studio.post("chat", said("quiet", text=WORDS, name=NAMES[0]) + said("banned", text=WORDS, name=NAMES[1]))
    rows = [{"account": name, "reasons": [f"Says {WORDS}"]} for name in ("banned", "quiet")]
    studio.find("bots", rows, [Quotes(title="Lines", quotes=[Quote(WORDS)])])
    studio.act(next(case for case in studio.queue() if case["account"] == "banned"), "confirm")
    studio.send()
    privacy.expire(studio.db, None)
    assert studio.account("late")["events"] == {"chat": 3}
    privacy.expire(studio.db, 30)
    assert (studio.account("late")["events"], len(studio.queue())) == ({"chat": 2}, 1)

    wait(32 * DAY)
    studio.post("chat", said("late"))
    studio.file()
    privacy.expire(studio.db, 30)
    assert studio.account("late")["events"] == {"chat": 1}
    assert studio.client.get("/v1/accounts/quiet").status_code == 404
    assert (studio.account("banned")["events"], studio.account("banned")["label"]) == ({}, "bot")
    left, _ = everything(studio.db)
    assert [word for word in (WORDS, *NAMES) if word.encode() in left] == []
