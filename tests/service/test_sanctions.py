"""A confirmation says what the game should do, and nothing else ever does."""

import csv
import io
import time

import polars as pl
from service.harness import SECRET, Studio, on_sqlite, said
from service.test_privacy import everything

from playtell.logs import Labels
from playtell.service import rules
from playtell.service.bans import known_labels
from playtell.service.cases import iso
from playtell.service.scoring import refresh

BAN = {"sanction": "ban", "duration": 3600, "sanctioned": "account", "note": "=Farms all night"}
NONE = dict.fromkeys(BAN)


def sanction(told):
    return {name: told[name] for name in BAN}


def exported(studio):
    return list(csv.DictReader(io.StringIO(studio.client.get("/v1/exports/confirmed.csv").text)))


def known(studio):
    with studio.db.read() as connection:
        return {row["account"]: (row["label"], row["banned"]) for row in known_labels(connection).rows.to_dicts()}


def suspected(studio, accounts):
    studio.post("chat", [row for account in accounts for row in said(account)])
    studio.find("bots", [{"account": account} for account in accounts])
    return studio.queue()


def test_a_sanction_leaves_is_taken_back_and_is_restored(studio, receiver):
    [case] = suspected(studio, "a")
    assert sanction(studio.act(case, "confirm", **BAN)) == BAN
    studio.act(case, "note", note="For colleagues")
    [row] = exported(studio)
    assert sanction(row) == BAN | {"duration": "3600", "note": "'=Farms all night"}
    assert list(row)[10] == "wave"
    for action in ("overturn", "undo", "undo", "confirm"):
        studio.send()
        studio.act(case, action)
    studio.send()
    assert [message["type"][5:] for message in receiver.messages] == ["confirmed", "reversed"] * 2 + ["confirmed"]
    assert list(map(sanction, receiver.messages)) == [BAN] * 4 + [NONE]


@on_sqlite
def test_a_group_takes_its_sanction_into_a_wave_and_a_withdrawn_case_loses_it(studio, receiver, wait):
    cases = suspected(studio, "abc")
    wave = studio.client.post("/v1/waves", json={"due": iso(time.time() + 60)}).json()["id"]
    given = {name: BAN[name] for name in ("sanction", "duration", "note")}
    studio.client.post(
        "/v1/groups/confirm", json={"cases": [{"id": each["id"]} for each in cases], "wave": wave} | given
    )
    assert sanction(studio.act(cases[0], "withdraw")) == NONE
    studio.send()
    assert (receiver.messages, exported(studio)) == ([], [])
    assert "a ban for 1 hour" in studio.client.get("/waves").text
    wait(120)
    studio.send()
    assert list(map(sanction, receiver.messages)) == [BAN] * 2


@on_sqlite
def test_of_a_pair_the_evader_is_sanctioned_unless_the_reviewer_says_otherwise(studio):
    studio.post("chat", [row for account in "abcdef" for row in said(account)])
    pairs = ("a", "b", "b"), ("c", "d", None), ("e", "f", "f")
    studio.find("aliases", [dict(zip(("account_a", "account_b", "evader"), pair, strict=True)) for pair in pairs])
    choices = zip(sorted(studio.queue(), key=lambda case: case["account"]), [None, None, "account"], strict=True)
    decided = [studio.act(case, "confirm", sanction="ban", sanctioned=side) for case, side in choices]
    assert [case["sanctioned"] for case in decided] == ["other", "both", "account"]
    assert known(studio) == dict.fromkeys("bcde", (None, True))


def test_a_warning_or_a_mute_teaches_and_is_no_ban(studio):
    cases = {case["account"]: case for case in suspected(studio, "abcd")}
    for account, chosen in {"a": "warn", "b": "mute", "c": "ban", "d": None}.items():
        studio.act(cases[account], "confirm", sanction=chosen)
    studio.post("chat", said("e"))
    studio.find("networks", [{"account": "e"}])
    studio.act(studio.queue()[0], "confirm", sanction="warn")
    assert known(studio) == {account: ("bot", account in "cd") for account in "abcd"}
    studio.post("labels", [{"account": "b", "reason": "harassment"}])
    assert known(studio)["b"] == ("bot", True)


@on_sqlite
def test_the_labels_export_gives_back_what_was_posted_and_decided(studio):
    studio.act(suspected(studio, "a")[0], "clear")
    studio.post("labels", [{"account": "b", "reason": "harassment"}, {"account": "c", "reason": "aimbot"}])
    again = Labels.of(pl.read_csv(studio.client.get("/v1/exports/labels.csv").content)).rows
    assert again.select("account", "label", "banned").rows() == [("a", "human", 0), ("b", None, 1), ("c", "cheater", 1)]


@on_sqlite
def test_a_mistaken_sanction_decides_nothing(studio):
    suspected(studio, "a")
    mistakes = [{"sanction": "kick"}, {"duration": 60}, {"sanction": "ban", "sanctioned": "both", "note": "x"}]
    mistakes += [{"sanction": "ban", "duration": duration} for duration in (0, -1, True, "7d", 1e30)]
    assert {studio.refusal("/v1/cases/1/confirm", **mistake) for mistake in mistakes} == {422}
    assert studio.refusal("/v1/cases/1/clear", sanction="ban") == 422
    assert len(studio.queue()) == 1
    assert not [entry for entry in studio.get("/v1/audit") if entry["case_id"]]


def test_erasure_reaches_notes_in_stored_messages(db, receiver):
    studio = Studio(db, webhook=receiver.url, webhook_secret=SECRET, slack_webhook=receiver.url)
    studio.post("chat", said("gone", name="Zerelda"))
    gone, stays = sorted(suspected(studio, ["gone", "stays"]), key=lambda case: case["account"])
    studio.act(gone, "confirm", sanction="ban", note="Lives in Tarnwick")
    studio.act(stays, "confirm", note="A friend of ZERELDA")
    studio.send()
    studio.act(gone, "overturn")
    assert studio.client.delete("/v1/accounts/gone").status_code == 204
    assert [word for word in (b"zerelda", b"tarnwick") if word in everything(db)[0].lower()] == []
    studio.act(stays, "undo")
    studio.send()
    reversals = [(each["account"], each["sanction"], each["note"]) for each in receiver.messages[2:]]
    assert reversals == [("gone", "ban", None), ("stays", None, "A friend of [erased]")]


@on_sqlite
def test_no_score_rule_refresh_or_watch_sends_anything(db, receiver, wait):
    chats = {"discord_webhook": receiver.url, "slack_webhook": receiver.url}
    studio = Studio(db, webhook=receiver.url, webhook_secret=SECRET, **chats)
    suspected(studio, "abc")
    studio.watch("b")
    studio.client.post("/v1/waves", json={"due": iso(time.time() + 60)})
    studio.post("labels", [{"account": "c", "label": "bot"}])
    rule = """[[rule]]\nname = "ban"\nquery = "SELECT account FROM chat WHERE account = 'b'"\nsays = "Ban it"\n"""
    with db.write() as connection:
        rules.save(connection, None, f'{rule}verdict = "flagged"')
    refresh.refresh(db, studio.settings)
    wait(120)
    studio.send()
    assert {(case["question"], case["verdict"]) for case in studio.queue()} == {
        ("bots", "flagged"),
        ("rules", "flagged"),
    }
    assert [sanction(case) for case in studio.queue()] == [NONE] * 3
    assert (receiver.requests, exported(studio)) == ([], [])
    assert studio.client_for("ingest").post("/v1/cases/1/confirm", json=BAN).status_code == 403


def test_an_account_that_may_play_on_gets_a_new_case_for_what_it_does_after_its_sanction(studio, receiver, wait):
    cases = {case["account"]: case for case in suspected(studio, "abcde")}
    wave = studio.client.post("/v1/waves", json={"due": iso(time.time() + 60)}).json()["id"]
    chosen = [{"sanction": "warn"}, {"sanction": "ban", "duration": 5}, {"sanction": "ban"}, {}]
    for account, remarks in zip("abcde", [*chosen, {"sanction": "mute", "wave": wave}], strict=True):
        studio.act(cases[account], "confirm", **remarks)
    rows = [{"account": account} for account in cases]
    studio.find("bots", rows)
    assert studio.queue() == []
    assert ["Open a bots case" in studio.client.get(f"/account?id={each}").text for each in "ac"] == [True, False]
    assert [studio.refusal("/v1/cases", account=account) for account in "cde"] == [409] * 3
    since = time.time() + 1
    wait(120)
    studio.send()
    studio.find("bots", rows, since=since)
    assert sorted(case["account"] for case in studio.queue()) == ["a", "b"]
    studio.act(next(case for case in studio.queue() if case["account"] == "a"), "confirm", sanction="ban")
    studio.send()
    assert [each["sanction"] for each in receiver.messages if each["account"] == "a"] == ["warn", "ban"]
    assert known(studio)["a"] == ("bot", True)


@on_sqlite
def test_a_rule_can_be_broken_again_after_a_warning(studio, receiver):
    studio.post("chat", said("a") + said("b"))
    rows = [{"account": account, "rule": "adverts"} for account in "ab"]
    studio.find("rules", rows)
    first, second = studio.queue()
    studio.act(first, "confirm", sanction="warn")
    studio.act(second, "confirm")
    studio.find("rules", rows)
    assert studio.queue() == []
    studio.find("rules", rows, since=time.time() + 1)
    assert [case["account"] for case in studio.queue()] == [first["account"]]
    studio.send()
    assert [(each["rules"], each["sessions"]) for each in receiver.messages] == [(["adverts"], [])] * 2
    assert exported(studio)[0]["rules"] == "adverts"


def test_no_case_is_opened_on_those_who_are_banned_already(studio):
    [case] = suspected(studio, "a")
    studio.act(case, "confirm", sanction="ban")
    studio.post("chat", said("b") + said("c"))
    studio.post("labels", [{"account": "b", "reason": "griefing"}])
    studio.find("networks", [{"account": account} for account in "abc"])
    studio.find("aliases", [{"account_a": "a", "account_b": "b"}, {"account_a": "b", "account_b": "c"}])
    assert {(case["account"], case["other"]) for case in studio.queue()} == {("c", None), ("b", "c")}


@on_sqlite
def test_a_trial_counts_a_muted_bot_as_guilty_and_names_it(studio):
    studio.post("chat", said("a", name="Ann"))
    studio.find("bots", [{"account": "a"}])
    studio.act(studio.queue()[0], "confirm", sanction="mute")
    text = '[[rule]]\nname = "all"\nquery = "SELECT account FROM chat"\nsays = "Spoke"'
    [example] = studio.client.post("/v1/rules/trial", json={"text": text}).json()["tables"][1]["rows"]
    assert (example["name"], example["known_as"]) == ("Ann", "guilty")
