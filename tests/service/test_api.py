"""What the API says of itself, and what it says when it is misused."""

import re
import time

import pytest
from pydantic import TypeAdapter
from service.harness import on_sqlite, said

from playtell.service.cases import iso
from playtell.service.scoring import refresh
from playtell.service.web import app, collector, following, ingest, managing, reviewing
from playtell.service.web.reference import reference

HTML = {"Accept": "text/html"}


pytestmark = on_sqlite


def test_replies_have_just_the_fields_that_the_api_page_gives(studio):
    refresh.refresh(studio.db, studio.settings)
    studio.post("chat", said("a", name="A") + said("b"))
    studio.find("aliases", [{"account_a": "a", "account_b": "b"}])
    routers = [ingest.router, collector.router, reviewing.router, following.router, managing.router, app.operations]
    described = {(*route.methods, route.path): route.responses for router in routers for route in router.routes}
    posts = {
        "/v1/waves": {"due": iso(time.time() + 60)},
        "/v1/cases/{case_id}/{action}": {"wave": 1, "sanction": "mute", "duration": 60},
        "/v1/cases": {"account": "a"},
        "/v1/watchlist": {"account": "b"},
        "/v1/events/{table}": said("a"),
        "/v1/events/{table}/once": said("a"),
        "/v1/check": {"keys": []},
        "/v1/tokens": {"account": "a"},
    }
    gets = [path for (method, path), replies in described.items() if method == "GET" and "model" in replies[200]]
    for method, path in [*(("POST", path) for path in posts), *(("GET", path) for path in gets)]:
        url = path.replace(":anything", "").format(case_id=1, action="confirm", table="chat", account="a")
        reply = studio.client.request(method, f"{url}?q=a", json=posts.get(path) if method == "POST" else None)
        assert (reply.status_code, bool(reply.json())) == (200, True), path
        TypeAdapter(described[method, path][200]["model"]).validate_json(reply.content, strict=True)


def test_the_api_page_gives_roles_fields_and_replies(studio):
    page = reference(studio.app.openapi())
    routes = {(route["method"], route["path"]): route for routes in page["topics"].values() for route in routes}
    paths = "/v1/check", "/v1/collect", "/v1/cases", "/v1/waves"
    callers = [routes["POST", path]["callers"] for path in paths]
    assert callers == ["ingest, labeller, admin", "a collector token", "reviewer, admin", "admin"]
    assert routes["GET", "/healthz"]["callers"] == "anyone"
    assert routes["GET", "/v1/cases"]["reply"][:3] == ("200", "list of Case", "Case")
    assert [key for key, route in routes.items() if key[0] == "POST" and not route["fields"]] == [
        ("POST", "/v1/refresh"),
        ("POST", "/v1/models/retrain"),
    ]
    assert all(field.meaning for route in routes.values() for field in route["fields"])
    assert all(field.meaning for fields in page["shapes"].values() for field in fields)
    assert "Without one, the case leaves at once." in studio.client.get("/docs").text


def test_a_mistaken_request_gets_a_sentence(studio):
    studio.post("chat", said("a"))
    studio.find("bots", [{"account": "a"}])
    confirm, as_json = "/v1/cases/1/confirm", {"Content-Type": "application/json"}
    for url, body, sentence in (
        (confirm, '{"wav": 1}', "The field 'wav' is not one that this route takes."),
        (confirm, '{"wave": "next"}', "The field 'wave' should be a whole number."),
        (confirm, '{"wave": 0}', "The field 'wave' should be greater than or equal to 1."),
        (confirm, f'{{"note": "{"x" * 5001}"}}', "The field 'note' should have at most 5000 characters."),
        (confirm, r'{"note": "\ud800"}', "The field 'note' holds a character that is not allowed."),
        (confirm, '{"note": ', "The body is not valid JSON."),
        (confirm, "[]", "Send a JSON object, with the header Content-Type: application/json."),
        ("/v1/cases/one/confirm", "{}", "The parameter 'case_id' should be a whole number."),
        ("/v1/cases", "{}", "The field 'account' is missing."),
        ("/v1/cases", r'{"account": "\ud800"}', "The field 'account' holds a character that is not allowed."),
        ("/v1/models/rollback", r'{"to": "\ud800"}', "The field 'to' holds a character that is not allowed."),
        ("/v1/tokens", r'{"account": "\u0000"}', "The field 'account' holds a character that is not allowed."),
        ("/v1/waves", '{"due": "soon"}', "should be a date and time with its zone, such as 2030-01-05T19:00:00Z."),
        ("/v1/nothing", "{}", "There is nothing at this address."),
    ):
        reply = studio.client.post(url, content=body, headers=as_json)
        assert (reply.status_code // 100, reply.json()["error"][-len(sentence) :]) == (4, sentence)
    assert "Content-Type" in studio.client.post("/v1/waves", data={"due": "soon"}).json()["error"]
    assert studio.queue()[0]["state"] == "open"
    assert "should be &#39;open&#39;" in studio.client.get("/?state=any", headers=HTML).text


@pytest.mark.parametrize(
    "body", [{}, [], {"events": {"pointer": []}}, {"pointer": [], "key": []}, {"pointer": {"x": [1]}}, {"keys": "abc"}]
)
def test_a_login_that_is_wrapped_wrongly_gets_no_verdict(studio, body):
    reply = studio.client.post("/v1/check", json=body)
    assert (reply.status_code, reply.json()["error"][:14]) == (422, "Send an object")


def test_a_login_leads_back_to_the_page_that_was_asked_for_and_never_off_the_site(studio):
    def then(reply):
        return re.search(r'data-then="(.*?)"', reply.text)[1]

    browser = studio.client_for(None)
    assert then(browser.get("/account?id=a%2F%C3%A9", headers=HTML)) == "/account?id=a%2F%C3%A9"
    for elsewhere in ("//other.test", "/\\other.test", "/\t/other.test", "https://other.test", "javascript:1"):
        assert then(browser.get("/login", params={"next": elsewhere})) == "/"
