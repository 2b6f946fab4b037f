import io
import time

import polars as pl
import pytest
import sqlalchemy as sa
from service.harness import said

from playtell.pictures import Card
from playtell.service.cases import CLAIM_SECONDS, iso
from playtell.service.scoring.publishing import publish
from playtell.service.scoring.rounds import Round
from playtell.service.store import schema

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


def test_a_case_leaves_the_queue_when_its_question_is_no_longer_answered(studio, case):
    publish(studio.db, Round(studio.held(), "second", time.time(), 0, provisional=False), "bots", None)
    assert (studio.queue(), studio.account(case["account"])["bots"]["verdict"]) == ([], "unknown")


def test_the_queue_follows_the_scores(studio, case):
    studio.find(
        "bots", [{"account": "b", "score": 0.9, "verdict": "review"}, {"account": "=c"}, {"account": "a"} | CLEAR]
    )
    assert accounts_in(studio.queue()) == ["=c", "b"]
    studio.find("bots", [{"account": "a"}])
    assert [each["id"] for each in studio.queue()] == [case["id"]]
    assert studio.account("b")["bots"]["verdict"] == "unknown"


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


def test_a_wave_leaves_together_without_the_withdrawn(studio, case, receiver, wait):
    studio.find("bots", [{"account": "a"}, {"account": "=c"}])
    assert studio.client.post("/v1/waves", json={"due": iso(time.time() - 5)}).status_code == 422
    wave = studio.client.post("/v1/waves", json={"due": iso(time.time() + 600)}).json()["id"]
    for each in studio.queue():
        last = studio.act(each, "confirm", wave=wave)
    studio.act(case, "withdraw")
    studio.send()
    assert (receiver.messages, exported(studio, "confirmed").height) == ([], 0)
    assert accounts_in(studio.get("/v1/waves")[0]["cases"]) == ["=c"]
    wait(601)
    studio.send()
    assert accounts_in(receiver.messages) == ["=c"]
    assert exported(studio, "confirmed")["account"].to_list() == ["'=c"]
    assert studio.client.post(f"/v1/cases/{last['id']}/withdraw").status_code == 409
    assert studio.client.post(f"/v1/cases/{case['id']}/confirm", json={"wave": wave}).status_code == 409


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


def test_a_case_opened_by_hand_becomes_a_label(studio, case):
    studio.act(studio.client.post("/v1/cases", json={"account": "b"}).json(), "confirm")
    assert studio.account("b")["label"] == "bot"


def test_the_audit_log_is_append_only(studio, case):
    for change in (schema.audit.delete(), schema.audit.update().values(action="nothing")):
        with pytest.raises(sa.exc.DBAPIError, match="append-only"), studio.db.write() as connection:
            connection.execute(change)
