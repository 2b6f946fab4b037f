"""A watched account stays out of the queue until there is more against it."""

import pytest
from service.harness import on_sqlite, said
from service.test_privacy import everything

from playtell.prose import reason
from playtell.service import privacy
from playtell.service.settings import DAY

MILD = {"account": "a", "verdict": "review", "score": 0.52}
PAIR = {"account_a": "a", "account_b": "b"}
EVENING, EARLIER = "2026-01-05T19:00:00Z", "2026-01-05T18:55:00Z"


@pytest.fixture
def watching(studio):
    studio.post("chat", said("a") + said("b") + said("c"))
    studio.find("bots", [MILD])
    studio.find("aliases", [PAIR])
    studio.find("takeovers", [MILD | {"session": EVENING}])
    studio.find("rules", [MILD | {"rule": "gifts"}])
    studio.watch("a", note="Odd hours")
    return studio


def test_a_watch_decides_nothing_and_can_be_undone(watching, receiver):
    studio = watching
    [watch] = studio.get("/v1/watchlist")
    assert (watch["account"], watch["note"], watch["reviewer"], len(watch["cases"])) == ("a", "Odd hours", "Admin", 4)
    assert (studio.queue(), studio.account("a")["label"], studio.account("a")["watched"]) == ([], None, watch["since"])
    assert studio.client.get("/v1/exports/labels.csv").text == "account,label\n"
    assert [studio.refusal("/v1/watchlist", account=account) for account in ("a", "nobody")] == [409, 404]
    ends = [studio.client.delete(f"/v1/watchlist?account=a{more}").status_code for more in ("&since=1", "", "")]
    assert (ends, len(studio.queue())) == ([409, 204, 404], 4)
    studio.act(studio.watch("a")["cases"][0], "undo")
    assert (studio.get("/v1/watchlist"), len(studio.queue())) == ([], 4)
    log = [(entry["action"], entry["note"]) for entry in reversed(studio.get("/v1/audit")) if entry["account"] == "a"]
    assert log == [("watch", "Odd hours"), ("unwatch", None), ("watch", None), ("undo", None), ("unwatch", None)]
    studio.send()
    assert receiver.requests == []


@on_sqlite
@pytest.mark.parametrize(
    ("question", "rows", "grew"),
    [
        ("bots", [MILD | {"verdict": "flagged", "score": 0.6}], "the verdict went from review to flagged"),
        ("bots", [MILD | {"score": 0.65}], "the score rose from 0.52 to 0.65"),
        ("takeovers", [MILD | {"session": name} for name in (EVENING, "later")], "it has 1 new suspect session"),
        ("aliases", [PAIR, PAIR | {"account_b": "c"}], "it is in 1 new pair"),
        ("rules", [MILD | {"rule": name} for name in ("gifts", "mail")], "it now matches the rule “mail”"),
        ("networks", [MILD], "there is a new case, at review"),
    ],
)
def test_it_comes_back_and_says_what_grew(watching, question, rows, grew):
    watching.post("chat", said("a"))
    watching.find(question, rows)
    assert {case["grew"] for case in watching.queue()} == {f"In {question}, {grew}"}
    assert (watching.queue("watched"), watching.get("/v1/watchlist")) == ([], [])
    assert watching.get("/v1/audit")[0]["action"] == "return from watch"
    assert "Back from watch" in watching.client.get("/cases/1").text


def test_time_rescoring_and_small_changes_bring_nothing_back_until_they_add_up(watching, wait):
    studio = watching
    wait(9 * DAY)
    privacy.expire(studio.db, 30)
    studio.find("bots", [MILD | {"verdict": "flagged", "score": 0.7}], model="the same events by another")
    assert studio.queue() == []
    studio.find("aliases", [PAIR], model="another")
    studio.find("networks", [MILD], provisional=True)
    studio.post("chat", said("a"))
    studio.find("takeovers", [MILD | {"session": EARLIER}])
    studio.find("networks", [MILD | {"verdict": "clear"}])
    for score in (0.56, 0.6):
        studio.find("takeovers", [MILD | {"session": EARLIER, "score": score}])
    assert (studio.queue(), len(studio.queue("watched"))) == ([], 4)
    studio.find("takeovers", [MILD | {"session": EARLIER, "score": 0.64}])
    assert {case["grew"] for case in studio.queue()} == {"In takeovers, the score rose from 0.52 to 0.64"}


@on_sqlite
@pytest.mark.parametrize("warned", [False, True])
def test_a_rules_evidence_grows_by_the_numbers_in_its_sentence(studio, warned):
    def gave(coins):
        studio.find("rules", [MILD | {"rule": "gifts", "reasons": [reason("Gave {} on {}", coins, "2026-01-05")]}])
        return studio.queue()

    studio.post("chat", said("a"))
    [case] = gave("1,500")
    if warned:
        studio.act(case, "confirm", sanction="warn")
    studio.watch("a")
    assert gave("2,900") == []
    [back] = gave("3,000")
    assert back["grew"] == "In rules, a number of the rule “gifts” went from 1,500 to 3,000"


@on_sqlite
def test_what_others_did_can_be_new_evidence(watching):
    watching.find("bots", [MILD | {"score": 0.9, "reasons": [reason("Copies {account}", accounts=["b"])]}])
    assert len(watching.queue()) == 4


@on_sqlite
def test_a_pair_is_held_by_either_watch_and_freed_by_either_ones_growth(watching):
    watching.watch("b")
    watching.client.delete("/v1/watchlist?account=a")
    assert [case["question"] for case in watching.queue("watched")] == ["aliases"]
    watching.watch("c")
    watching.find("bots", [MILD | {"account": "c"}])
    watching.find("aliases", [PAIR, {"account_a": "b", "account_b": "c"}])
    assert (watching.queue("watched"), len(watching.queue())) == ([], 6)


@on_sqlite
def test_a_watch_respects_claims_newer_evidence_and_exemptions(studio):
    studio.post("chat", said("a"))
    studio.find("bots", [MILD])
    studio.find("networks", [MILD])
    first, second = sorted(studio.queue(), key=lambda case: case["id"])
    assert studio.refusal("/v1/watchlist", account="a", seen=first["scored"]) == 409
    studio.act(first, "claim")
    assert studio.client_for("reviewer").post("/v1/watchlist", json={"account": "a"}).status_code == 409
    studio.watch("a", seen=second["scored"])
    studio.act(first, "exempt")
    assert (studio.get("/v1/watchlist"), studio.queue(), studio.queue("watched")) == ([], [], [])
    assert studio.refusal("/v1/watchlist", account="a") == 409


def test_erasure_and_retention_reach_watches(studio, wait):
    studio.post("chat", said("gone", name="Zerelda") + said("a") + said("quiet") + said("ended"))
    studio.find("takeovers", [MILD | {"session": "old-dm-Zerelda"}])
    notes = {"gone": "Lives in Tarnwick", "a": "Knows Zerelda", "quiet": "Hardly plays", "ended": "Was rude"}
    for account, note in notes.items():
        studio.watch(account, note=note)
    studio.client.delete("/v1/watchlist?account=ended")
    studio.client.delete("/v1/accounts/gone")
    assert [word for word in (b"Zerelda", b"Tarnwick") if word in everything(studio.db)[0]] == []
    wait(32 * DAY)
    studio.post("chat", said("a") + said("ended"))
    privacy.expire(studio.db, 30)
    assert [(each["account"], each["note"]) for each in studio.get("/v1/watchlist")] == [("a", "Knows [erased]")]
    assert [word for word in (b"Hardly", b"Was rude", b"old-dm") if word in everything(studio.db)[0]] == []
    assert studio.queue() == []


@on_sqlite
@pytest.mark.parametrize(("action", "remarks"), [("clear", {}), ("confirm", {"sanction": "warn"})])
def test_an_account_that_was_let_go_and_watched_comes_back_with_more_than_its_case_held(studio, action, remarks):
    studio.post("chat", said("a"))
    studio.find("bots", [MILD])
    studio.act(studio.queue()[0], action, **remarks)
    studio.watch("a")
    studio.post("chat", said("a"))
    studio.find("bots", [MILD | {"score": 0.55}])
    assert (studio.queue(), studio.queue("watched")) == ([], [])
    for _ in range(2):
        studio.find("bots", [MILD | {"score": 0.8}])
    [case] = studio.queue()
    assert (case["id"], case["grew"]) == (2, "In bots, the score rose from 0.52 to 0.80")
    assert studio.act(case, "confirm", sanction="ban")["state"] == "confirmed"
