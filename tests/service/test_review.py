import io
import re
import time

import polars as pl
import pytest
import sqlalchemy as sa
from service.harness import on_sqlite, said

from playtell.logs import Labels
from playtell.pictures import Card
from playtell.service import cases, privacy
from playtell.service.cases import CLAIM_SECONDS
from playtell.service.scoring.publishing import Round, publish
from playtell.service.settings import DAY
from playtell.service.store import database, schema, window

CLEAR = {"verdict": "clear", "score": 0.1, "reasons": []}


@pytest.fixture
def case(studio):
    """An open case on the account a. There are also b and c."""
    studio.post("chat", said("a") + said("b") + said("=c"))
    studio.find("bots", [{"account": "a"}], [Card(title="First", rows=[])])
    return studio.queue()[0]


def accounts_in(queue):
    return [case["account"] for case in queue]


def exported(studio, name):
    return pl.read_csv(io.StringIO(studio.client.get(f"/v1/exports/{name}.csv").text))


def test_the_queue_puts_flagged_first_and_then_higher_scores(studio, case):
    studio.find("bots", [{"account": "b", "score": 0.9, "verdict": "review"}, {"account": "=c", "score": 0.8}])
    assert accounts_in(studio.queue()) == ["=c", "a", "b"]


def test_a_case_keeps_its_evidence_whatever_later_scoring_finds(studio, case):
    before = studio.get(f"/v1/cases/{case['id']}")
    for later in ({"verdict": "review", "score": 0.5}, CLEAR):
        studio.find("bots", [{"account": "a"} | later], [Card(title="Second", rows=[])], model="second")
        assert studio.get(f"/v1/cases/{case['id']}") == before
        assert "The latest scoring finds less" in studio.client.get(f"/cases/{case['id']}").text
    publish(studio.db, Round(studio.held(), "second", time.time(), 0, provisional=False), "bots", None)
    assert (studio.get(f"/v1/cases/{case['id']}"), studio.account("a")["bots"]["verdict"]) == (before, "flagged")
    studio.find("bots", [{"account": "a", "reasons": ["As grave"]}], model="second")
    assert [(each["id"], each["reasons"]) for each in studio.queue()] == [(case["id"], ["As grave"])]


def test_an_account_answers_with_what_its_open_cases_keep_until_they_are_decided(studio, case):
    def answer(account, question):
        found = studio.account(account)[question]
        return found["verdict"], found["reasons"], found["model"], found["kept"]

    pair = {"account_a": "a", "account_b": "b"}
    studio.find("aliases", [pair])
    assert answer("a", "bots") == answer("b", "aliases") == ("flagged", ["Repeats itself"], "first", False)
    studio.find("bots", [{"account": "a"} | CLEAR], model="second")
    studio.find("aliases", [pair | CLEAR], model="second")
    assert answer("a", "bots") == answer("b", "aliases") == ("flagged", ["Repeats itself"], "first", True)
    assert [studio.account(name)["aliases"]["suspects"][0]["other"] for name in "ab"] == ["b", "a"]
    studio.act(case, "clear")
    assert answer("a", "bots") == ("clear", [], "second", False)


def test_a_session_stays_in_its_case_beside_later_ones_until_retention_ends(studio, wait):
    def held():
        case = studio.get(f"/v1/cases/{studio.queue()[0]['id']}")
        shown = zip(case["suspects"], case["evidence"], strict=True)
        return case["verdict"], [(row["session"], pictures[0]["title"]) for row, pictures in shown]

    studio.post("chat", said("a"))
    studio.find("takeovers", [{"account": "a", "session": "1"}], [Card(title="First", rows=[])])
    wait(20 * DAY)
    studio.post("chat", said("a"))
    later = [{"account": "a", "session": "2", "verdict": "review", "score": 0.5}]
    studio.find("takeovers", later, [Card(title="Second", rows=[])], model="second")
    [both] = studio.queue()
    studio.find("takeovers", later, model="second")
    assert (studio.queue(), held()) == ([both], ("flagged", [("1", "First"), ("2", "Second")]))
    assert "by model <code>first</code>" in studio.client.get(f"/cases/{both['id']}").text
    assert cases.outgoing(both | {"decided": 0})["model"] == "first"
    wait(11 * DAY)
    privacy.expire(studio.db, 30)
    assert held() == ("review", [("2", "Second")])


def test_a_provisional_case_lapses_unless_its_window_has_overflowed(studio, monkeypatch):
    monkeypatch.setattr(window, "ROWS_AN_ACCOUNT", 5)
    studio.post("chat", said("a") + said("flood"))
    studio.find("bots", [{"account": name, "verdict": "review"} for name in ("a", "flood")], provisional=True)
    studio.post("chat", said("flood", 5))
    studio.find("bots", [{"account": name} | CLEAR for name in ("a", "flood")])
    assert (accounts_in(studio.queue()), accounts_in(studio.queue("lapsed"))) == (["flood"], ["a"])


def test_the_cases_of_a_model_that_is_rolled_back_lapse(studio, case):
    studio.make_live("first")
    studio.make_live("faulty")
    studio.find("bots", [{"account": "b"}], model="faulty")
    assert accounts_in(studio.queue()) == ["a", "b"]
    studio.client.post("/v1/models/rollback")
    studio.find("bots", [{"account": name} | CLEAR for name in "ab"])
    assert accounts_in(studio.queue()) == ["a"]


def test_a_claim_keeps_others_out_and_the_evidence_still(studio, case, wait):
    other = studio.client_for("reviewer", "Other")
    studio.act(case, "claim")
    assert "claimed by Admin" in other.post(f"/v1/cases/{case['id']}/clear").json()["error"]
    studio.find("bots", [{"account": "a"}], model="second")
    assert studio.queue()[0]["model"] == "first"
    wait(CLAIM_SECONDS + 1)
    studio.find("bots", [{"account": "a"}], model="second")
    assert other.post(f"/v1/cases/{case['id']}/confirm", json={"seen": case["scored"]}).status_code == 409
    assert other.post(f"/v1/cases/{case['id']}/confirm").json()["model"] == "second"


def test_confirming_freezes_and_overturning_reverses(studio, case, receiver):
    studio.send()
    assert receiver.messages == []
    studio.act(case, "confirm", note="Same line all night")
    assert studio.client.post(f"/v1/cases/{case['id']}/confirm").status_code == 409
    studio.find("bots", [{"account": "a", "reasons": ["Else"]}], [Card(title="Second", rows=[])], model="second")
    frozen = studio.get(f"/v1/cases/{case['id']}")
    assert (frozen["model"], frozen["reasons"], frozen["evidence"][0][0]["title"]) == (
        "first",
        case["reasons"],
        "First",
    )
    assert (studio.queue(), studio.account("a")["label"]) == ([], "bot")
    studio.send()

    studio.act(case, "overturn", note="A macro")
    studio.send()
    confirmation, reversal = receiver.messages
    assert (confirmation["type"], confirmation["account"], confirmation["model"]) == ("case.confirmed", "a", "first")
    assert (reversal["type"], reversal["reverses"]) == ("case.reversed", confirmation["id"])
    assert exported(studio, "labels").rows() == [("a", "human")]
    assert exported(studio, "confirmed").is_empty()
    log = [(entry["action"], entry["by"], entry["account"], entry["note"]) for entry in studio.get("/v1/audit")[:2]]
    assert log == [("overturn", "Admin", "a", "A macro"), ("confirm", "Admin", "a", "Same line all night")]


def test_a_confirmed_anomaly_makes_a_cheater_and_a_cleared_one_no_human(studio, case):
    studio.act(case, "clear")
    studio.find("anomalies", [{"account": account, "session": "1"} for account in "ab"])
    for each in studio.queue():
        studio.act(each, "confirm" if each["account"] == "a" else "clear")
    assert exported(studio, "labels").rows() == [
        ("a", "cheater", None, None, None),
        ("a", "confirmed", "anomalies", 1, None),
        ("b", "cleared", "anomalies", 1, None),
    ]


def test_undo_before_sending_sends_nothing(studio, case, receiver):
    studio.act(case, "confirm")
    studio.act(case, "undo")
    studio.send()
    assert (receiver.messages, accounts_in(studio.queue()), studio.account("a")["label"]) == ([], ["a"], None)


def test_webhooks_are_retried_in_order_under_one_id(studio, case, receiver, wait):
    receiver.status = 500
    studio.act(case, "confirm")
    studio.send()
    wait(2)
    studio.send()
    studio.act(case, "undo")
    studio.act(case, "confirm")
    studio.send()
    assert "playtell_failing_webhooks 1.0" in studio.client.get("/metrics").text
    receiver.status = 200
    wait(10)
    studio.send()
    assert [message["type"][5:] for message in receiver.messages] == [
        *["confirmed"] * 2,
        *["reversed"] * 2,
        "confirmed",
    ]
    assert len({message["id"] for message in receiver.messages}) == 3


def test_a_decision_on_a_pair_survives_rescoring(studio, case):
    pairs = [{"account_a": "b", "account_b": "a"}, {"account_a": "b", "account_b": "=c", "verdict": "review"}]
    studio.find("aliases", pairs)
    flagged, doubtful = studio.get("/v1/cases", question="aliases")
    studio.act(flagged, "clear")
    studio.act(doubtful, "confirm")
    studio.find(
        "aliases", [pair | {"account_a": pair["account_b"], "account_b": "b"} for pair in pairs], model="second"
    )
    assert studio.get("/v1/cases", question="aliases") == []
    assert [studio.account(name)["aliases"]["verdict"] for name in "ab"] == ["clear", "review"]
    assert studio.account("b")["aliases"]["decisions"] == {"a": "different people", "=c": "same person"}


def test_what_a_decision_settles(studio, case):
    studio.find("takeovers", [{"account": "b", "session": "1"}, {"account": "b", "session": "2"} | CLEAR])
    for each in studio.queue():
        studio.act(each, "clear")
    studio.find("takeovers", [{"account": "b", "session": "1"}, {"account": "b", "session": "3"}])
    studio.find("bots", [{"account": "a"}])
    assert [[row["session"] for row in each["suspects"]] for each in studio.queue()] == [["3"]]

    studio.act(studio.queue()[0], "exempt")
    studio.find("bots", [{"account": "a"}, {"account": "b"}], since=time.time())
    assert accounts_in(studio.queue()) == ["a"]
    studio.act(studio.queue()[0], "confirm")
    assert [(row["question"], row["upheld"]) for row in studio.get("/v1/quality")["upheld"]] == [
        ("bots", 0.5),
        ("takeovers", 0),
    ]


def test_a_case_opened_by_hand_keeps_its_note_and_stays_until_it_is_decided(studio):
    studio.post("chat", said("new"))
    opened = studio.client.post("/v1/cases", json={"account": "new", "note": "Reported twice"}).json()
    studio.act(opened, "release")
    studio.find("bots", [{"account": "new"} | CLEAR])
    assert accounts_in(studio.queue()) == ["new"]
    studio.act(opened, "confirm")
    assert (studio.account("new")["label"], studio.get("/v1/audit")[2]["note"]) == ("bot", "Reported twice")


def test_a_case_opened_by_hand_does_not_take_over_evidence_that_has_lapsed(studio):
    studio.post("chat", said("a"))
    studio.find("bots", [{"account": "a", "verdict": "review"}], provisional=True)
    [old] = studio.queue()
    studio.find("bots", [{"account": "a"} | CLEAR])
    opened = studio.act(studio.client.post("/v1/cases", json={"account": "a"}).json(), "release")
    assert (opened["verdict"], opened["suspects"], opened["model"]) == ("unknown", [], None)
    assert studio.refusal(f"/v1/cases/{old['id']}/claim") == 409
    studio.find("bots", [{"account": "a"}])
    assert [(each["id"], each["verdict"]) for each in studio.queue()] == [(opened["id"], "flagged")]


def test_no_two_cases_contradict_each_other(studio, case):
    studio.act(case, "clear")
    second = studio.client.post("/v1/cases", json={"account": "a"}).json()
    assert studio.client.post("/v1/cases", json={"account": "a"}).json()["id"] == second["id"]
    assert studio.refusal(f"/v1/cases/{case['id']}/undo") == 409
    studio.act(second, "confirm")
    assert (studio.refusal(f"/v1/cases/{case['id']}/undo"), studio.refusal("/v1/cases", account="a")) == (409, 409)
    assert [each["state"] for each in studio.account("a")["cases"]] == ["cleared", "confirmed"]


def test_no_session_is_in_two_open_cases(studio, case):
    rows = [{"account": "b", "session": session} for session in "123"]
    studio.find("takeovers", rows[:1])
    first = studio.act(studio.get("/v1/cases", question="takeovers")[0], "clear")
    studio.find("takeovers", rows[:2])
    studio.act(first, "undo")
    studio.act(first, "release")
    studio.find("takeovers", rows)
    held = [[row["session"] for row in each["suspects"]] for each in studio.get("/v1/cases", question="takeovers")]
    assert sorted(held) == [["1"], ["2", "3"]]


def test_no_decision_settles_what_the_reviewer_has_not_seen(studio, case):
    studio.find("takeovers", [{"account": "b", "session": "1"}])
    [shown] = studio.get("/v1/cases", question="takeovers")
    studio.find("takeovers", [{"account": "b", "session": session} for session in "12"])
    for action in ("confirm", "clear", "exempt"):
        assert studio.refusal(f"/v1/cases/{shown['id']}/{action}", seen=shown["scored"], note="Unseen") == 409
    assert "Unseen" not in str(studio.get("/v1/audit"))


def test_taking_one_decision_back_never_takes_back_another(studio, case):
    cleared = studio.act(case, "clear")
    studio.act(case, "undo", decided=cleared["decided"])
    confirmed = studio.act(case, "confirm")
    for action in ("undo", "overturn", "withdraw"):
        assert studio.refusal(f"/v1/cases/{case['id']}/{action}", decided=cleared["decided"]) == 409

    def offers_undo(client, decision):
        return "/undo" in client.get("/", params={"done": case["id"], "decided": decision["decided"]}).text

    asked = (studio.client, confirmed), (studio.client, cleared), (studio.client_for("reviewer"), confirmed)
    assert [offers_undo(*each) for each in asked] == [True, False, False]


def test_undoing_an_overturn_restores_the_confirmation(studio, case, receiver):
    studio.client_for("reviewer", "Night shift").post(f"/v1/cases/{case['id']}/confirm")
    studio.send()
    studio.act(case, "overturn")
    studio.act(studio.client.post("/v1/cases", json={"account": "a"}).json(), "clear")
    restored = studio.act(case, "undo")
    studio.send()
    assert (restored["state"], restored["reviewer"], studio.account("a")["label"]) == (
        "confirmed",
        "Night shift",
        "bot",
    )
    assert [message["type"][5:] for message in receiver.messages] == ["confirmed", "reversed", "confirmed"]


def test_a_note_changes_nothing_else_whoever_holds_the_case(studio, case):
    other = studio.client_for("reviewer", "Other")
    for action in ("claim", "confirm"):
        before = studio.act(case, action)
        assert other.post(f"/v1/cases/{case['id']}/note", json={"note": f"After {action}"}).json() == before
        assert f"After {action}" in studio.client.get(f"/cases/{case['id']}").text
    assert studio.refusal(f"/v1/cases/{case['id']}/note", note=" ") == 422


def test_each_account_of_a_pair_names_the_other(studio, case):
    studio.find("aliases", [{"account_a": "b", "account_b": "=c"}])
    for own, other in (("b", "=c"), ("=c", "b")):
        page = studio.client.get("/account", params={"id": own}).text
        assert re.search(r"The other account is <a [^>]*><bdi>(.*?)<", page)[1] == other


def test_next_keeps_the_filter_and_goes_once_through_the_whole_queue(studio, monkeypatch):
    def following(case):
        query = {"question": "takeovers", "after": case["id"] if case else 0}
        return studio.client.get("/cases/next", params=query, follow_redirects=False).headers["location"]

    studio.post("chat", [row for name in "abcde" for row in said(name)])
    studio.find("bots", [{"account": name} for name in "abcde"])
    studio.find(
        "takeovers", [{"account": name, "session": "1", "score": 0.5 + "abcde".index(name) / 10} for name in "abcde"]
    )
    skipped, decided, claimed, fourth, last = studio.get("/v1/cases", question="takeovers")
    monkeypatch.setattr(database, "PAGE", 2)
    studio.act(decided, "clear")
    studio.client_for("reviewer").post(f"/v1/cases/{claimed['id']}/claim")
    assert [following(case) for case in (None, skipped, decided, fourth, last)] == [
        *(f"/cases/{case['id']}?question=takeovers" for case in (skipped, fourth, fourth, last)),
        "/?question=takeovers",
    ]
    monkeypatch.undo()
    assert studio.get("/v1/cases", page=2**31) == []


@on_sqlite
def test_a_case_is_drawn_again_only_when_it_says_something_new(studio):
    def shown(picture, **row):
        studio.find("bots", [{"account": "a", **row}], [picture])
        case = studio.get(f"/v1/cases/{studio.queue()[0]['id']}")
        return case["score"], case["evidence"]

    studio.post("chat", said("a"))
    assert shown({"type": "First"}, score=0.7) == (0.7, [[{"type": "First"}]])
    assert shown({"type": "Second"}, score=0.71) == (0.71, [[{"type": "First"}]])
    assert shown({"type": "Third"}, score=0.71, reasons=["Posts links"]) == (0.71, [[{"type": "Third"}]])


def test_the_audit_log_is_append_only(studio, case):
    for change in (schema.audit.delete(), schema.audit.update().values(action="nothing")):
        with pytest.raises(sa.exc.DBAPIError, match="append-only"), studio.db.write() as connection:
            connection.execute(change)


def test_an_evader_leads_the_queue_and_a_group_is_decided_whole_or_not_at_all(studio):
    studio.post("chat", [row for name in "abcdef" for row in said(name)])
    studio.find("bots", [{"account": "f", "score": 0.9}])
    ends = [("a", "b", 1, None), ("a", "c", 1, None), ("d", "e", None, "e")]
    studio.find(
        "aliases", [dict(zip(("account_a", "account_b", "person", "evader"), each, strict=True)) for each in ends]
    )
    evader, bot, *person = studio.get("/v1/cases")
    assert (evader["tag"], bot["account"], person[0]["group_key"]) == ("ban evasion", "f", person[1]["group_key"])
    after = studio.client.get("/cases/next", params={"after": bot["id"]}, follow_redirects=False)
    assert after.headers["location"] == f"/groups/{person[0]['group_key']}"

    for page in ("/", after.headers["location"], "/account?id=a", "/account/activity?id=a", "/search?q=a"):
        assert studio.client.get(page).status_code == 200

    chosen = [{"id": case["id"], "seen": case["scored"]} for case in person]
    assert studio.refusal("/v1/groups/clear", cases=[chosen[0], chosen[1] | {"seen": 1}]) == 409
    assert studio.refusal("/v1/groups/clear", cases=[]) == 422
    assert len(studio.queue()) == 4
    assert studio.client.post("/v1/groups/clear", json={"cases": chosen}).status_code == 200
    settled = Labels.of(exported(studio, "labels")).settled
    assert [{*row} - {None} for row in settled.rows()] == [{"a", other, "aliases", "cleared"} for other in "bc"]


def test_a_finding_that_the_labels_settle_raises_no_case(studio):
    studio.post("chat", said("a"))
    rows = [{"account": "a", "session": "1", "settled": "confirmed"}, {"account": "a", "session": "2", "settled": None}]
    studio.find("takeovers", rows)
    assert [[row["session"] for row in case["suspects"]] for case in studio.queue()] == [["2"]]


def test_next_passes_a_group_once_and_skips_nobody_for_a_players_lesser_case(studio):
    studio.post("chat", [row for name in "abcd" for row in said(name)])
    scores = {"a": (0.9, 1), "b": (0.1, 1), "c": (0.8, None), "d": (0.3, None)}
    studio.find("bots", [{"account": name, "score": score, "ring": ring} for name, (score, ring) in scores.items()])
    studio.find("takeovers", [{"account": "c", "session": "1", "verdict": "review"}])
    a, c, _, d, lesser = studio.queue()
    met = [studio.client.get(f"/cases/next?after={case['id']}", follow_redirects=False) for case in (a, c, d)]
    assert [reply.headers["location"] for reply in met] == [f"/cases/{case['id']}" for case in (c, d, lesser)]
