import time

import pytest
from service.harness import SECRET, Studio, said

from playtell.service.cases import iso

HOUR = 3600


def schedule(studio, hours=1):
    return studio.client.post("/v1/waves", json={"due": iso(time.time() + hours * HOUR)}).json()["id"]


def fill_wave(studio):
    """A wave that is due in an hour, with confirmed cases on a and =b."""
    studio.post("chat", said("a") + said("=b") + said("c"))
    studio.find("bots", [{"account": "a"}, {"account": "=b", "score": 0.6}])
    wave_id = schedule(studio)
    for case in studio.queue():
        studio.act(case, "confirm", wave=wave_id)
    return studio.get("/v1/waves")[0]


@pytest.fixture
def wave(studio):
    return fill_wave(studio)


def sent(studio, receiver):
    studio.send()
    return [message["account"] for message in receiver.messages]


def exported(studio):
    return [line.split(",")[2] for line in studio.client.get("/v1/exports/confirmed.csv").text.splitlines()[1:]]


def test_a_wave_leaves_together_without_the_withdrawn(studio, wave, receiver, wait):
    first, second = wave["cases"]
    withdrawn = studio.act(first, "withdraw")
    assert (withdrawn["state"], withdrawn["claimed"], withdrawn["reviewer"]) == ("open", False, None)
    assert (sent(studio, receiver), exported(studio)) == ([], [])
    wait(HOUR)
    assert (sent(studio, receiver), exported(studio), studio.get("/v1/waves")) == (["=b"], ["'=b"], [])
    log = [(entry["action"], entry["account"], entry["detail"]) for entry in studio.get("/v1/audit")[:2]]
    assert log == [("release wave", None, "1, cases: 1"), ("leave", "=b", "wave 1")]
    assert studio.refusal(f"/v1/cases/{second['id']}/withdraw") == 409
    assert studio.refusal(f"/v1/cases/{first['id']}/confirm", wave=wave["id"]) == 409
    assert studio.refusal(f"/v1/waves/{wave['id']}/cancel") == 409


def test_a_wave_is_moved_as_it_was_seen(studio, wave, receiver, wait):
    move = f"/v1/waves/{wave['id']}/move"
    for due in ("2001-01-01T00:00:00Z", "9999-12-31T23:59:59-12:00", "0001-01-01T00:00:00+12:00", "2099-01-01T00:00"):
        assert (studio.refusal(move, due=due), studio.refusal("/v1/waves", due=due)) == (422, 422)
    assert studio.client.post(move, json={"due": iso(wave["due"] + HOUR), "seen": wave["due"]}).status_code == 204
    assert studio.refusal(move, due=iso(wave["due"]), seen=wave["due"]) == 409
    wait(HOUR)
    assert sent(studio, receiver) == []
    wait(HOUR)
    assert sent(studio, receiver) == ["a", "=b"]


def test_a_cancelled_wave_gives_its_cases_back(studio, wave, receiver, wait):
    cancel, ids = f"/v1/waves/{wave['id']}/cancel", [case["id"] for case in wave["cases"]]
    assert studio.refusal(cancel, cases=ids[:1]) == 409
    assert studio.client.post(cancel, json={"cases": ids, "seen": wave["due"]}).status_code == 204
    assert [(case["id"], case["claimed"]) for case in studio.queue()] == [(each, False) for each in ids]
    assert studio.refusal(f"/v1/cases/{ids[0]}/confirm", wave=wave["id"]) == 409
    wait(HOUR)
    assert (sent(studio, receiver), exported(studio), studio.refusal(cancel)) == ([], [], 404)


def test_a_webhook_that_is_set_later_gets_the_wave(db, receiver, wait):
    fill_wave(Studio(db))
    wait(HOUR)
    assert sent(Studio(db, webhook=receiver.url, webhook_secret=SECRET), receiver) == ["a", "=b"]


def test_a_wave_stays_listed_until_it_is_delivered(studio, wave, receiver, wait):
    receiver.status = 500
    wait(HOUR)
    studio.send()
    [stuck] = studio.get("/v1/waves")
    assert (stuck["departed"] >= wave["due"], len(stuck["cases"])) == (True, 2)
    for page in ("/waves", f"/cases/{stuck['cases'][0]['id']}"):
        assert "HTTP 500" in studio.client.get(page).text
    receiver.status = 200
    wait(10)
    studio.send()
    assert studio.get("/v1/waves") == []


def test_an_exemption_stops_every_ban_that_waits_and_undoing_it_reopens_them(studio, wave, receiver, wait):
    studio.find("aliases", [{"account_a": "a", "account_b": other} for other in ("=b", "c")])
    studio.act(studio.queue()[0], "confirm", wave=wave["id"])
    studio.find("takeovers", [{"account": "=b", "session": "1"}])
    studio.find("anomalies", [{"account": "=b", "session": "1"}])
    exemption = studio.act(studio.get("/v1/cases", question="takeovers")[0], "exempt")
    assert [(case["account"], case["other"]) for case in studio.queue()] == [("a", "c")]
    assert studio.refusal(f"/v1/cases/{wave['cases'][1]['id']}/claim") == 409
    assert studio.refusal("/v1/cases", account="=b") == 409
    wait(HOUR)
    assert (sent(studio, receiver), exported(studio)) == (["a"], ["a"])
    studio.act(exemption, "undo")
    assert [case["state"] for case in studio.account("=b")["cases"]] == ["open"] * 4


def test_undoing_an_overturn_puts_the_case_back_in_its_wave(studio, wave, receiver, wait):
    studio.act(wave["cases"][0], "overturn")
    assert studio.act(wave["cases"][0], "undo")["waiting"]
    assert sent(studio, receiver) == []
    wait(HOUR)
    assert sent(studio, receiver) == ["a", "=b"]
