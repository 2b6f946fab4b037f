import time

import sqlalchemy as sa
from service.harness import said

from playtell.pictures import Bars, Network, Quote, Quotes
from playtell.service import privacy
from playtell.service.cases import iso
from playtell.service.settings import DAY
from playtell.service.store import blobs, schema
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
        studio.post("chat", said("friend", receiver=GONE) + own + said("friend", receiver="third") + said("third"))
    pictures = [
        Network(title="Ties", nodes=["friend", GONE], edges=[(0, 1, 1.0)], names_others=True),
        Quotes(title="Lines", quotes=[Quote(f"hi {NAMES[0].upper()}!", "hi!")], names_others=True),
        Bars(title="Hours", labels=["0"], own=[1.0]),
    ]
    studio.find("bots", [{"account": GONE}, {"account": "friend", "reasons": [f"Copies {GONE} 7 times"]}], pictures)
    studio.find("aliases", [{"account_a": "friend", "account_b": other} for other in (GONE, "third")])
    studio.find("takeovers", [{"account": "third", "session": "1", "resembles": GONE}])
    for case in studio.queue():
        studio.act(case, "confirm", note=f"Plays with {NAMES[1]}")
    studio.post("chat", said(GONE, text=WORDS))
    traces = [word.encode() for word in (GONE, WORDS, *NAMES, NAMES[0].upper())]
    before, packed = everything(studio.db)
    assert all(trace in before for trace in traces)
    traces += [data[-60:] for data in packed if WORDS.encode() in blobs.unpack([data])]

    assert studio.client.delete(f"/v1/accounts/{GONE}").status_code == 204

    after, _ = everything(studio.db)
    assert [trace for trace in traces if trace in after] == []
    assert studio.client.get(f"/v1/accounts/{GONE}").status_code == 404
    assert studio.window(tmp_path)["chat"]["receiver"].to_list() == [None, "third", None] * 2
    friend = studio.account("friend")
    assert friend["bots"]["reasons"] == ["Copies [erased] 7 times"]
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


def test_an_id_or_name_that_is_also_a_word_leaves_our_own_sentences_whole():
    reasons = ["Repeats 7 lines (typical player: 1): “hi player”", "It plays like the account 7"]
    row = {"reasons": reasons, "resembles": "7", "session": "7", "other_name": "typical player"}
    cleaned = ["Repeats 7 lines (typical player: 1): “hi [erased]”", "It plays like the account [erased]"]
    assert Traces("7", ("Player",)).removed_from([row], "suspects") == [row | {"reasons": cleaned, "resembles": ERASED}]


def test_old_events_expire_and_decisions_stay(studio, wait):
    now = time.time()
    studio.post("chat", said("late", time=iso(now - 40 * DAY)) + said("late", 2, time=iso(now)))
    studio.post("chat", said("quiet", text=WORDS, name=NAMES[0]) + said("banned", text=WORDS, name=NAMES[1]))
    rows = [{"account": name, "reasons": [f"Says {WORDS}"]} for name in ("banned", "quiet")]
    studio.find("bots", rows, [Quotes(title="Lines", quotes=[Quote(WORDS, WORDS)])])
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
