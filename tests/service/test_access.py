import re
import socket

import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from service.harness import bearer, on_sqlite, said

from playtell.cli import main
from playtell.service import access, server
from playtell.service.settings import ServiceSettings
from playtell.service.store import schema
from playtell.service.web import app, collector, console, following, ingest, login, managing, reviewing, rules

SAME_ORIGIN = {"Sec-Fetch-Site": "same-origin"}
MOVE = {"time": 1.8e9, "x": 1, "y": 2, "event": "move", "device": "mouse"}


def routes():
    routers = [
        *(each.router for each in (ingest, collector, reviewing, following, managing, login, console, rules)),
        app.operations,
    ]
    found = [(method, route.path) for router in routers for route in router.routes for method in route.methods]
    return [(method, re.sub(r"\{.*?\}", "1", path)) for method, path in found]


def passing(client):
    return {f"{m} {path}" for m, path in routes() if client.request(m, path).status_code not in (401, 403)}


def test_who_may_call_what(studio):
    public = {"GET /healthz", "GET /login", "POST /login", "GET /static/1", "GET /collector.js", "OPTIONS /v1/collect"}
    shared = {"GET /metrics", "GET /docs", "GET /openapi.json"}
    sending = {
        "POST /v1/events/1",
        "POST /v1/events/1/once",
        "POST /v1/events/labels/lists/1",
        "POST /v1/check",
        "POST /v1/tokens",
    }
    admin = {"DELETE /v1/accounts/1", "POST /v1/waves", "POST /v1/refresh", "GET /v1/audit", "GET /audit"}
    admin |= {"POST /v1/models/retrain", "POST /v1/models/1/promote", "POST /v1/models/rollback"}
    admin |= {"POST /v1/rules", "POST /v1/rules/trial"}
    admin |= {"POST /v1/waves/1/move", "POST /v1/waves/1/cancel", "DELETE /v1/accounts"}
    assert passing(studio.client_for(None)) == public
    assert passing(studio.client_for("ingest")) == passing(studio.client_for("labeller")) == public | shared | sending
    refused = {f"{method} {path}" for method, path in routes()} - passing(studio.client_for("reviewer"))
    assert refused == sending | admin | {"POST /v1/collect", "GET /login/1"}


def test_keys_from_the_command_line(studio, address):
    def run(*arguments):
        return CliRunner().invoke(main, ["keys", *arguments, "--db", address], env={"PLAYTELL_DEBUG": ""})

    secret = run("create", "--role", "reviewer", "--name", "night shift").stdout.removesuffix("\n")
    browser = studio.client_for(None)
    assert browser.get("/v1/cases", headers=bearer(secret)).status_code == 200
    assert browser.post("/login", json={"key": secret}, headers=SAME_ORIGIN).status_code == 200
    assert browser.get("/v1/cases").status_code == 200
    with studio.db.read() as connection:
        stored = [tuple(row) for table in schema.metadata.sorted_tables for row in connection.execute(sa.select(table))]
    assert "night shift" in str(stored)
    assert secret[3:] not in str(stored)

    number = re.search(r"(\d+)\treviewer\tin force\tnight shift", run("list").stdout)[1]
    assert [run("revoke", number).exit_code for _ in range(2)] == [0, 2]
    assert browser.get("/v1/cases", headers=bearer(secret)).status_code == 401
    assert browser.get("/v1/cases").status_code == 401


def test_the_first_link_works_once_and_sessions_end(studio, wait):
    assert access.first_start(studio.db) is None
    browser = studio.client_for(None)
    cookie = browser.get(f"/login/{studio.link}", follow_redirects=False).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert browser.get("/v1/audit").status_code == 200
    assert studio.client_for(None).get(f"/login/{studio.link}").status_code == 401
    wait(13 * 3600)
    assert browser.get("/", headers={"Accept": "text/html"}).url.path == "/login"


def test_the_demo_prints_a_key_to_log_in_again_and_a_real_service_none(studio, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for simulated in (False, True):
            server.greet(studio.db, ServiceSettings(simulated=simulated), listener)
    [key] = re.findall(r"pt_\S+", capsys.readouterr().out)
    assert studio.client_for(None).post("/login", json={"key": key}, headers=SAME_ORIGIN).status_code == 200


def test_a_cookie_acts_only_from_the_console(studio):
    studio.post("chat", said("a"))
    browser = studio.client_for(None)
    browser.get(f"/login/{studio.link}", follow_redirects=False)
    others = [{}, {"Origin": "http://other.test"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]
    assert [browser.delete("/v1/accounts/a", headers=headers).status_code for headers in others] == [403] * 4
    assert browser.post("/login", json={"key": "any"}, headers=others[1]).status_code == 403
    assert browser.delete("/v1/accounts/a", headers={"Origin": "http://testserver"}).status_code == 204
    session = dict(browser.cookies)
    browser.post("/logout", headers=SAME_ORIGIN)
    browser.cookies = session
    assert browser.get("/v1/cases").status_code == 401


def test_a_token_speaks_for_one_account_for_a_while(studio, wait):
    def collect(token, body):
        return studio.client.post("/v1/collect", json=body, headers=bearer(token)).status_code

    mine, theirs = (studio.client.post("/v1/tokens", json={"account": name}).json()["token"] for name in "ab")
    assert collect(mine, {"pointer": [MOVE]}) == 200
    assert collect(mine, {"pointer": [MOVE | {"account": "b"}]}) == 422
    assert collect(mine, {"pointer": [MOVE | {"time": day * 86_400} for day in range(40)]}) == 422
    assert collect(mine, {"keys": [{"time": 1.8e9, "event": "down", "key": "q"}]}) == 422
    assert collect(f"{theirs.split('.')[0]}.{mine.split('.')[1]}", {"pointer": [MOVE]}) == 401
    assert studio.client.post("/v1/events/chat", json=said("b"), headers=bearer(mine)).status_code == 401
    wait(collector.TOKEN_SECONDS + 1)
    assert collect(mine, {"pointer": [MOVE]}) == 401
    assert studio.account("a")["events"] == {"pointer": 1}
    assert studio.client.get("/v1/accounts/b").status_code == 404


def test_metrics_and_offline_docs(studio):
    studio.post("chat", said("private", 3))
    studio.account("private")
    metrics = studio.client.get("/metrics").text
    assert 'playtell_events_total{table="chat"} 3.0' in metrics
    assert "playtell_unfiled_events 3.0" in metrics
    assert "private" not in metrics
    docs = studio.client.get("/docs")
    assert all(path in docs.text for path in studio.get("/openapi.json")["paths"])
    assert "://" not in docs.text
    assert docs.headers["Content-Security-Policy"].startswith("default-src 'none'")


@pytest.mark.parametrize("route", ["/v1/events/labels", "/v1/events/labels/once"])
@on_sqlite
def test_a_game_servers_key_may_ban_and_vouches_for_nobody(studio, route):
    server, labeller = studio.client_for("ingest"), studio.client_for("labeller")
    bans = [{"account": label, "label": label} for label in ("banned", "cheater", "yes", "unknown")]
    assert [server.post(route, json=rows).status_code for rows in (bans, [{"account": "bare"}])] == [200, 200]
    for claim in ({"label": "Whitelisted"}, {"is_bot": 0}, {"label": "cleared", "question": "networks"}):
        refused = server.post(route, json=[{"account": "friend"} | claim])
        assert (refused.status_code, "labeller" in refused.json()["error"]) == (403, True)
    assert "friend" not in studio.client.get("/v1/exports/labels.csv").text
    assert labeller.post(route, json=[{"account": "friend", "label": "exempt"}]).status_code == 200
    assert "friend,exempt" in studio.client.get("/v1/exports/labels.csv").text
