"""`send`, into a service on loopback. What it then holds is compared with what a scan reads."""

import gzip
import json
import os
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler

import polars as pl
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from service.harness import Studio, free_port, listening, new_key, on_sqlite, serving

import playtell
from playtell.cli import main
from playtell.errors import InputError, PlaytellError
from playtell.logs import Reading, read_logs
from playtell.sending import client, delivery, following, identity, tails
from playtell.service import privacy
from playtell.service.settings import DAY
from playtell.service.store import inbox, listings, schema
from playtell.service.web import envelope
from playtell.simulation import World

ANN, BOB = "069a79f4-44e9-4726-a5be-fca90e38aaf5", "853c80ef-3c37-49fd-aa49-938b674adae6"
NOTHING = dict.fromkeys(delivery.OUTCOMES, 0)


@contextmanager
def sent_to(db, tmp_path, **settings):
    with listening(Studio(db, **settings)) as studio:
        studio.key, studio.logs = new_key(db, "labeller"), tmp_path / "logs"
        studio.logs.mkdir()
        studio.take = lambda *logs, **options: playtell.send(*logs, url=studio.url, key=studio.key, **options)
        studio.rows = lambda table="chat": studio.window(tmp_path).get(table, pl.DataFrame())
        yield studio


@pytest.fixture
def service(db, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "REST_FACTOR", 0)
    with sent_to(db, tmp_path) as studio:
        yield studio


def added(totals):
    return {table: tally["added"] for table, tally in totals.items()}


def labels_of(service):
    with service.db.read() as connection:
        return dict(listings.read_labels(connection).select("account", "label").rows())


def assert_holds(service, *logs, **options):
    for table, source in read_logs(logs, Reading(**options)).tables.items():
        expected = source.frame.drop("address", strict=False).collect()
        assert_frame_equal(service.rows(table).select(expected.columns), expected)
        assert service.held().filter(table_name=table)["filed"].sum() == source.height


def chat(*rows):
    return pl.DataFrame(rows, ["account", "time", "text"], orient="row")


def append(path, text, saved=None):
    with path.open("a") as file:
        file.write(text)
    if saved:
        os.utime(path, (datetime.fromisoformat(saved).replace(tzinfo=UTC).timestamp(),) * 2)


def logged(clock, *entries):
    return "".join(f"[{clock}] [Server thread/INFO]: {entry}\n" for entry in entries)


def joins(clock, name, uuid):
    login = f"{name}[/192.0.2.7:5000] logged in with entity id 1"
    return logged(clock, f"UUID of player {name} is {uuid}", login, f"{name} joined the game")


def rotate(latest, name):
    latest.with_name(name).write_bytes(gzip.compress(latest.read_bytes()))
    latest.unlink()


class Steps(threading.Event):
    """Stops a follower once the generator is through. Each `yield` in it is one look at the files."""

    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def wait(self, timeout=None):
        return next(self.steps, True)


@on_sqlite
def test_every_table_arrives_as_a_scan_reads_it_and_only_once(service, monkeypatch):
    monkeypatch.setattr(delivery, "BATCH_ROWS", 400)
    world = World(20, rows=600, sessions=2).logs() | {"features": pl.DataFrame({"account": ["007"], "gold": [1.5]})}
    known = {"owners": pl.DataFrame({"account": ["a", "b"], "owner": ["x", "x"]})}
    first = service.take(world, known, labels={"a": "bot", "b": "exempt"})
    assert labels_of(service) == {"a": "bot", "b": "exempt"}
    monkeypatch.setattr(delivery, "BATCH_ROWS", 1000)
    again = service.take(world)
    assert again == {table: NOTHING | {"known": first[table]["added"]} for table in world}
    for table, source in read_logs([world], Reading()).tables.items():
        expected = source.frame.drop("address", "device", "payment", "email", strict=False).collect()
        assert_frame_equal(service.rows(table).select(expected.columns), expected, check_row_order=table != "profiles")
    with service.db.read() as connection:
        assert_frame_equal(listings.read_owners(connection), known["owners"])


@pytest.mark.parametrize("timed", [True, False])
@on_sqlite
def test_real_repeats_stay_and_overlaps_do_not(service, monkeypatch, timed):
    for module, name in ((delivery, "BATCH_ROWS"), (identity, "ROWS_IN_MEMORY"), (identity, "KEYS_AT_ONCE")):
        monkeypatch.setattr(module, name, 2)
    rows = chat(*[("a", 1.7e9, "hi")] * 3, ("b", 1.7e9, "hi"), ("a", 1.7e9, "hi"), ("a", 1.7e9 + 1, "bye"))
    rows = rows if timed else rows.drop("time")
    assert [added(service.take(part))["chat"] for part in (rows[:2], rows[:4], rows[3:], rows)] == [2, 2, 1, 1]
    assert_frame_equal(service.rows(), rows, check_row_order=False, check_column_order=False)


@on_sqlite
def test_what_tells_events_apart(service):
    one = pl.DataFrame({"account": ["a"], "time": [10.0], "action": ["jump"], "session": ["1"]})
    visit = {"logins": pl.DataFrame({"account": ["a"], "address": ["192.0.2.1"]})}
    gold = [{"features": pl.DataFrame({"account": ["a"], "gold": [amount]})} for amount in (1, 1, 2, 1)]
    for logs, count in (
        (one, 1),
        (one.with_columns(name=pl.lit("Ann")), 0),
        (one.with_columns(session=pl.lit("2")), 1),
        (one.with_columns(event_id=pl.lit("1")), 1),
        (one.with_columns(event_id=pl.lit("1"), action=pl.lit("corrected")), 0),
        (one.with_columns(event_id=pl.lit("2")), 1),
        (visit, 1),
        ({"logins": visit["logins"].with_columns(address=pl.lit("192.0.2.2"))}, 1),
        (visit, 0),
        *zip(gold, (1, 0, 1, 1), strict=True),
    ):
        assert sum(added(service.take(logs)).values()) == count, logs
    assert service.rows("features")["gold"].to_list() == [1]
    slow = pl.DataFrame({"account": "a", "time": range(0, 3000, 100), "x": 1, "y": 2})
    assert added(service.take({"pointer": slow}, time_unit="s")) == {"pointer": 30}
    assert service.take(chat(("a" * 256, 1.7e9, "hi"), ("a", 1.7e9, "hi")))["chat"] == NOTHING | {
        "added": 1,
        "unfit": 1,
    }


@on_sqlite
def test_a_log_that_grows_and_is_rotated_adds_only_its_new_lines(service):
    latest, take = service.logs / "latest.log", lambda *logs: added(service.take(*logs, time_zone="UTC"))
    append(latest, joins("10:00:00", "Ann", ANN) + logged("10:00:05", "<Ann> hi"), "2024-03-01 10:00:05")
    assert take(service.logs) == {"chat": 1, "logins": 1}
    append(latest, logged("10:00:05", "<Ann> hi", "Ann left the game"), "2024-03-01 10:00:05")
    assert take(service.logs) == {"chat": 1, "logins": 1}
    # The server comes back days later, and packs its old log as it starts.
    rotate(latest, "2024-03-01-1.log.gz")
    append(service.logs / "2024-03-01-1.log.gz", "", "2024-03-05 12:00:00")
    append(latest, joins("12:00:20", "Ann", ANN) + logged("12:00:30", "<Ann> back"), "2024-03-05 12:00:30")
    assert take(service.logs) == {"chat": 1, "logins": 1}
    rotate(latest, "2024-03-05-1.log.gz")
    assert take(service.logs / "2024-03-05-1.log.gz") == take(service.logs) == {"chat": 0, "logins": 0}
    assert_holds(service, service.logs)


def test_copies_of_a_log_that_lost_its_time_are_sent_once(service):
    latest, take = service.logs / "latest.log", lambda: added(service.take(service.logs, time_zone="UTC"))
    append(latest, joins("10:00:00", "Ann", ANN) + logged("10:00:05", "<Ann> hi", "<Ann> hi"), "2024-03-02 09:30:40")
    assert take() == {"chat": 2, "logins": 1}
    append(latest, joins("10:01:00", "Bob", BOB) + logged("10:01:05", "<Bob> hi", "<Ann> bye"), "2024-03-03 08:15:30")
    assert take() == {"chat": 2, "logins": 1}
    # It turns out to be of the first of March. In the next log, one line comes again at the same time of day.
    rotate(latest, "2024-03-01-1.log.gz")
    again = logged("10:00:30", "<Bob> morning") + logged("10:01:05", "<Bob> hi")
    append(latest, joins("09:00:00", "Bob", BOB) + again, "2024-03-06 07:45:50")
    assert take() == {"chat": 2, "logins": 1}
    assert take() == {"chat": 0, "logins": 0}


@on_sqlite
def test_a_player_whose_uuid_comes_later_or_has_gone_is_not_sent_twice(service):
    first, second = service.logs / "2024-03-01-1.log", service.logs / "2024-03-02-1.log"
    append(first, logged("10:00:00", "<Ann> online already"))
    assert added(service.take(first)) == {"chat": 1}
    append(first, joins("11:00:00", "Ann", ANN))
    append(second, logged("00:00:01", *["<Ann> past midnight"] * 2))
    assert added(service.take(service.logs)) == {"chat": 2, "logins": 1}
    service.file()
    assert added(service.take(second)) == {"chat": 0}


def test_a_pardon_lifts_a_ban_that_no_other_server_holds(service):
    one, other, plain = (service.logs / name for name in ("banned-players.json", "2/banned-players.json", "bans.txt"))
    other.parent.mkdir()
    for path, banned, left in (
        (one, "abc", "abc"),
        (other, "b", "abc"),
        (plain, "d", "abcd"),
        (plain, "e", "abcde"),
        (one, "c", "bcde"),
        (one, "", "bde"),
        (other, "", "de"),
    ):
        path.write_text(banned if path is plain else json.dumps([{"uuid": each} for each in banned]))
        service.take(path) if path is other else service.take(labels=path)
        assert "".join(sorted(labels_of(service))) == left


@on_sqlite
@pytest.mark.parametrize(("where", "lifts"), [("", True), ("WHERE :since IS NOT NULL", False)])
def test_a_query_for_all_bans_lifts_those_that_it_no_longer_gives(service, where, lifts):
    settings = service.logs / "playtell.toml"
    settings.write_text(f'sources.labels = {{url = "sqlite:///game.db", query = "SELECT account FROM bans {where}"}}')
    with closing(sqlite3.connect(service.logs / "game.db", isolation_level=None)) as game:
        game.execute("CREATE TABLE bans AS SELECT 'a' AS account UNION SELECT 'b'")
        for pardoned, left in ("", "ab"), ("a", "b"), ("b", ""):
            game.execute("DELETE FROM bans WHERE account = ?", [pardoned])
            service.take(settings)
            assert "".join(sorted(labels_of(service))) == (left if lifts else "ab")


def test_sending_again_does_not_bring_an_erased_account_back(service):
    then = time.time() // 1 - 100
    said = chat(("gone-1", then, "mine"), ("friend", then, "hi gone-1")).with_columns(
        receiver=pl.Series([None, "gone-1"])
    )
    trades = pl.DataFrame({"account": ["friend"], "receiver": ["gone-1"], "time": [then]})
    owners = pl.DataFrame({"account": ["gone-1", "friend"], "owner": "gone-1"})
    logs = {"chat": said, "trades": trades, "owners": owners, "features": pl.DataFrame({"account": ["gone-1"], "x": 1})}
    service.take(logs, labels=["gone-1"])
    assert service.client.delete("/v1/accounts/gone-1").status_code == 204
    logs["chat"] = pl.concat([said, said.with_columns(text=pl.lit("never sent before"))])
    totals = service.take(logs, labels=["gone-1"])
    assert totals["chat"] == NOTHING | {"added": 1, "known": 1, "erased": 2}
    assert service.rows().select("text", "receiver").rows()[1:] == [("never sent before", None)]
    with service.db.read() as connection:
        stored = [connection.execute(sa.select(table)).all() for table in schema.metadata.sorted_tables]
    assert "gone-1" not in str([stored, service.rows().rows(), service.rows("trades").rows()])
    # He plays again, and is banned again.
    assert added(service.take(chat(("gone-1", time.time() + 1, "back")))) == {"chat": 1}
    service.file()
    service.take(logs, labels=["gone-1"])
    assert (service.account("gone-1")["events"]["chat"], labels_of(service)) == (1, {"gone-1": "bot"})


def test_retention_is_told_and_takes_the_marks_along(db, tmp_path, caplog, wait):
    now = time.time() // 1
    rows = chat(("a", now - 40 * DAY, "old"), ("a", now - 20 * DAY, "recent"))
    with sent_to(db, tmp_path, retain=30) as service:
        assert service.take(rows)["chat"] == NOTHING | {"added": 1, "expired": 1}
        assert "older than the 30 days" in caplog.text
        # Older than the window, which counts from arrival.
        assert service.window(tmp_path, since=now - 14 * DAY)["chat"]["text"].to_list() == ["recent"]
        wait(12 * DAY)
        privacy.expire(db, 30)
        assert service.take(rows)["chat"] == NOTHING | {"expired": 2}
    with db.read() as connection:
        assert connection.execute(sa.select(schema.marks)).all() == []


@on_sqlite
def test_a_full_batch_of_named_rows_without_dates_is_taken(db, tmp_path):
    rows = pl.select(event_id=pl.int_range(delivery.BATCH_ROWS)).with_columns(account=1, name=pl.lit("Ann"), text=0)
    with sent_to(db, tmp_path, retain=30) as service:
        assert added(service.take({"chat": rows}, wait=0)) == {"chat": rows.height}


@on_sqlite
def test_lost_replies_overload_and_small_limits_lose_and_add_nothing(service, monkeypatch):
    rows = chat(*[("a", 1.7e9 + number // 2, os.urandom(200).hex()) for number in range(40)])
    monkeypatch.setattr(envelope, "LARGEST_BATCH", 5000)
    monkeypatch.setattr(inbox, "MOST_WAITING_ROWS", 15)
    exchange, statuses, pauses = client.Client._exchange, [], []

    def unreliable(*arguments):
        statuses.append((reply := exchange(*arguments))[0])
        if reply[0] == 200 and len(statuses) % 3 == 0:
            raise ConnectionResetError
        return reply

    class Compaction(threading.Event):
        def wait(self, timeout=None):
            pauses.append((statuses[-1], timeout))
            if statuses[-1] == 429:
                service.file()

    monkeypatch.setattr(client.Client, "_exchange", unreliable)
    tally = service.take(rows, stop=Compaction())["chat"]
    assert (tally["added"] + tally["known"], {413, 429} <= set(statuses), tally["known"] > 0) == (40, True, True)
    assert {pause for status, pause in pauses if status == 429} == {1}
    assert_holds(service, rows)


@on_sqlite
def test_a_service_that_is_down_is_waited_for(db, tmp_path):
    studio, port, rows = Studio(db), free_port(), chat(("a", 1.7e9, "hi"))
    given = {"url": f"http://127.0.0.1:{port}", "key": new_key(db, "ingest")}
    with pytest.raises(PlaytellError, match=r"Gave up .* send again"):
        playtell.send(rows, wait=0, **given)

    def restart():
        yield
        with listening(studio, port):
            yield

    stop = Steps(restart())
    assert added(playtell.send(rows, stop=stop, **given)) == {"chat": 1}
    stop.steps.close()


def test_the_key_is_never_shown_and_follows_no_redirect(tmp_path, monkeypatch):
    class Answering(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.server.asked.append(self.path)
            self.send_response(int(self.path.split("/")[1]))
            self.send_header("Location", "/200/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps({"error": f"\x1b[2J{self.headers['Authorization']}"}).encode())

    (tmp_path / "chat.csv").write_text("account,text\na,hi\n")
    with serving(Answering) as server:
        server.asked = []
        for url, key, status, cause in (
            (f"{server.url}/307", "pt_secret", 2, "redirects"),
            (f"{server.url}/401/", "pt_secret\n", 2, "refuses the key"),
            (f"{server.url}/200", "pt_secret", 2, "no playtell service"),
            (f"{server.url}/503", "pt_secret", 1, "Gave up"),
            (f"{server.url}/200", "pt_secret\nmore", 2, "does not hold a key"),
            (f"{server.url}/200", "", 2, "Set PLAYTELL_KEY"),
            (server.url.replace("//", "//me:pt_secret@"), "pt_secret", 2, "no user name"),
        ):
            arguments = ["send", str(tmp_path), "--url", url, "--wait", "0"]
            result = CliRunner().invoke(main, arguments, env={"PLAYTELL_KEY": key, "PLAYTELL_DEBUG": ""})
            assert (result.exit_code, cause in result.output) == (status, True), result.output
            assert "pt_secret" not in result.output
            assert "\x1b" not in result.output
        monkeypatch.setattr(client, "FIRST_WAIT", 0)
        with pytest.raises(PlaytellError, match=r"Gave up .* after 0 s"):
            playtell.send(tmp_path, url=f"{server.url}/500", key="pt_secret")
    assert server.asked == [f"/{status}/v1/events/chat/once" for status in (307, 401, 200, 503, 500)]
    assert client._seconds(formatdate(time.time() + 3600, usegmt=True)) > 3000


@on_sqlite
def test_the_wrong_ban_list_is_refused_before_anything_is_sent(service):
    rows = chat(*[(f"p{number}", 1.7e9, "hi") for number in range(20)])
    with pytest.raises(InputError, match="ban 20 of"):
        service.take(rows, labels=rows.select("account"))
    with pytest.raises(InputError, match="such as p0 for Ann"):
        service.take(rows[:1].with_columns(name=pl.lit("Ann")), labels=["Ann"])
    assert (labels_of(service), service.held().height) == ({}, 0)


@on_sqlite
def test_following_a_minecraft_server(service, monkeypatch, caplog):
    server = service.logs
    (server / "server.properties").touch()
    (server / "logs").mkdir()
    latest, bans = server / "logs" / "latest.log", server / "banned-players.json"
    bans.write_text("[]")
    append(server / "logs" / "2024-02-01-1.log", logged("09:00:00", "Bob issued server command: /nick Bobby"))
    monkeypatch.setattr(tails, "RECENT_SECONDS", float("inf"))
    append(latest, joins("23:00:00", "Ann", ANN) + logged("23:00:05", *["<Ann> hi"] * 50), "2024-03-01 23:00:05")
    read, lines = [], tails.Tail._lines
    monkeypatch.setattr(tails.Tail, "_lines", lambda *given: read.append(file := lines(*given)) or file)

    def play():
        append(latest, logged("23:00:05", "<Ann> hi") + "[23:59:58] [Server thread/INFO]: [VIP] Ann: half a l")
        yield
        assert (service.rows().height, read[-1].data.decode()) == (51, logged("23:00:05", "<Ann> hi"))
        append(latest, "ine\n" + joins("23:59:59", "Bob", BOB))
        yield
        append(latest, logged("00:00:01", "<~Bobby> past midnight", "Ann lost connection: Disconnected"))
        bans.write_text(f'[{{"uuid": "{BOB}", "name": "Bob", "reason": "mac')
        yield
        append(latest, logged("00:00:02", "Ann left the game"))
        bans.write_text(f'[{{"uuid": "{BOB}", "name": "Bob", "reason": "macro"}}]')
        yield
        assert labels_of(service) == {BOB: "bot"}
        append(latest, logged("00:00:03", "<Bob> just before the rotation"))
        rotate(latest, "2024-03-01-1.log.gz")
        append(latest, logged("00:10:00", "<Bob> still here"), "2024-03-02 00:10:00")
        bans.write_text("")
        yield
        assert labels_of(service) == {BOB: "bot"}
        append(latest, logged("00:10:00", "<Bob> still here", "Bob left the game"), "2024-03-02 00:10:00")
        bans.write_text("[]")
        yield

    totals = service.take(server, follow=True, stop=Steps(play()), time_zone="UTC")
    assert (totals["chat"]["added"], labels_of(service)) == (56, {})
    assert_holds(service, server, time_zone="UTC")
    assert added(service.take(server, time_zone="UTC")) == {"chat": 0, "logins": 0}
    assert [
        record.message
        for record in caplog.records
        if record.name == "playtell.sending" and record.levelname == "WARNING"
    ] == []


@on_sqlite
def test_following_a_table_through_quotes_rotation_and_truncation(service, monkeypatch, caplog):
    monkeypatch.setattr(tails, "BYTES_AT_ONCE", 80)
    path, bans, header = service.logs / "chat.csv", service.logs / "bans.txt", "account,time,text\n"
    path.write_text(header + "a,13/02/2024 10:00,hi\n" * 5)
    bans.write_text("a\n")

    def play():
        yield
        assert service.rows().height == 5
        append(path, 'a,01/03/2024 10:00,"two\n')
        yield
        append(path, 'lines"\n')
        yield
        append(path, "a,,\n,14/03/2024 10:00,of nobody\n")
        bans.write_text("b\n")
        yield
        append(path, "a,14/03/2024 10:00,last\n")
        path.rename(path.with_name("moved"))
        yield
        path.write_text(header + "a,15/03/2024 10:00,new file\n")
        yield
        path.write_text(header + "a,16/03/2024 10:00,cut short\na,16/03/2024 10:00,and longer\n")
        yield

    service.take(path, labels=bans, follow=True, stop=Steps(play()))
    assert service.rows()["text"].to_list() == [
        *["hi"] * 5,
        "two\nlines",
        "last",
        "new file",
        "cut short",
        "and longer",
    ]
    assert service.rows()["time"][5] == datetime(2024, 3, 1, 10, tzinfo=UTC).timestamp()
    assert labels_of(service) == {"b": "bot"}
    assert "account has no value" in caplog.text


@on_sqlite
def test_following_a_folder_from_which_files_go(service, tmp_path):
    log, old, new = (service.logs / name for name in ("chat.csv", "2024 labels.csv", "2025 labels.csv"))
    log.write_text("account,time,text\na,1700000000,first\n")
    old.write_text("account,label\na,bot\n")

    def play():
        yield
        append(log, "a,1700000001,just before the rotation\n")
        log.rename(tmp_path / "elsewhere")
        old.unlink()
        yield
        assert labels_of(service) == {"a": "bot"}
        new.write_text("account,label\nb,bot\n")
        yield

    assert added(service.take(service.logs, follow=True, stop=Steps(play())))["chat"] == 2
    assert labels_of(service) == {"b": "bot"}


@on_sqlite
def test_following_rooms_keeps_what_is_said_in_several_at_once(service):
    rooms = [service.logs / f"{room}-2024-03-01.log" for room in ("inn", "docks", "arena")]
    for room in rooms[:2]:
        room.write_text(f"[10:00] <ann> who is in {room.name}?\n")

    def play():
        for room in rooms:
            append(room, "[10:05] <spam> cheap gold\n")
            yield
        (service.logs / "copy-2024-03-01.log").write_text(rooms[0].read_text())
        yield
        (service.logs / "copy-2024-03-01.log").unlink()

    assert added(service.take(service.logs, follow=True, stop=Steps(play()))) == {"chat": 5}
    assert set(service.rows().filter(account="spam")["location"]) == {"inn", "docks", "arena"}
    assert added(service.take(service.logs)) == {"chat": 0}


def test_following_an_empty_folder_takes_whatever_comes(service, caplog):
    irc, packed = service.logs / "#lobby.log", gzip.compress(b"account,time,text\ncy,1700000000,packed\n")

    def play():
        append(irc, "--- Log opened Fri Mar 01 10:00:00 2024\n10:00 <ann> bob: hi\n")
        (service.logs / "chat.csv.gz").write_bytes(packed[:20])
        yield
        append(irc, "--- Day changed Sat Mar 02 2024\n10:00 <bob> ann: hi\n10:00 <bob> ann: hi\n10:00 <bob> a")
        (service.logs / "chat.csv.gz").write_bytes(packed)
        (service.logs / "broken.json").write_text("[{")
        yield
        yield
        yield

    assert added(service.take(service.logs, follow=True, stop=Steps(play()))) == {"chat": 4}
    assert sorted(service.rows()["text"]) == ["ann: hi", "ann: hi", "bob: hi", "packed"]
    assert (caplog.text.count("broken.json is not valid JSON"), "chat.csv.gz" in caplog.text) == (1, False)
