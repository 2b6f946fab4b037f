import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect
from service.harness import Studio, client_of, eventually, free_port, new_key, said, served, serving

from playtell.pictures import Bars, Quote, Quotes
from playtell.service.server import web_server
from playtell.service.store.database import Database

HOSTILE = "<img src=x onerror=alert(1)>"
FORM = "<input id=text><input id=secret type=password>"

expect.set_options(timeout=60_000)


class Site(BaseHTTPRequestHandler):
    """A studio's own site, on another origin: `server.pages` by path."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(self.server.pages.get(self.path, "").encode())


@pytest.fixture
def page(browser):
    """A page that must end without a script error or a breach of its content security policy."""
    with browser.new_context() as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(120_000)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        yield page
    assert problems == []


@pytest.fixture
def console(tmp_path):
    with Database(str(tmp_path / "playtell.db")) as db:
        studio = Studio(db)
        server = web_server(db, studio.settings)
        server.config.port = free_port()
        thread = threading.Thread(target=server.run)
        thread.start()
        eventually(lambda: server.started)
        studio.url = f"http://127.0.0.1:{server.config.port}"
        yield studio
        server.should_exit = True
        thread.join()


@contextmanager
def site_with_collector(page, service_url, attributes, renewal=None):
    with serving(Site) as site:
        script = f'<script src="{service_url}/collector.js" {attributes}></script>'
        site.pages = {"/": f"<!doctype html>{FORM}{script}", "/renew": json.dumps(renewal)}
        page.goto(site.url)
        yield


def press(page, *keys):
    page.wait_for_load_state()
    for key in keys:
        page.keyboard.press(key)


def test_a_scripted_visitor_is_caught_confirmed_and_sent(page, receiver, inputs_model, tmp_path):
    with Database(address := str(tmp_path / "playtell.db")) as db:
        key = new_key(db, "admin")
    options = "--model", inputs_model, "--webhook", receiver.url
    with served(address, *options) as server, client_of(server, key) as backend:
        token = backend.post("/v1/tokens", json={"account": "visitor"}).json()["token"]
        with site_with_collector(page, server.url, f'data-token="{token}"'):
            for stroke in range(24):
                page.mouse.move(100 + 700 * (stroke % 2), 100 + 83 * (stroke % 7), steps=15)
                page.mouse.down()
                page.mouse.up()
            page.focus("#text")
            page.keyboard.type("the quick brown fox jumps over the lazy dog " * 4, delay=20)
            eventually(lambda: backend.get("/v1/accounts/visitor").json().get("events", {}).get("keys") == 352)
        assert backend.post("/v1/refresh").json()["accounts"] == 1
        assert receiver.messages == []

        page.goto(re.search(r"\S+/login/\S+", server.greeting)[0])
        page.get_by_role("link", name="visitor").click()
        expect(page.locator(".reasons li").first).to_be_visible()
        press(page, "c")
        page.keyboard.type("Straight lines")
        press(page, "Enter")
        expect(page.get_by_role("status")).to_contain_text("is confirmed")
        eventually(lambda: receiver.messages)
        assert backend.post("/v1/refresh").status_code == 200
    assert [(message["type"], message["account"]) for message in receiver.messages] == [("case.confirmed", "visitor")]


def test_the_collector_sends_timing_and_nothing_typed(page, console, tmp_path):
    renewal = console.client.post("/v1/tokens", json={"account": "a", "session": "visit"}).json()
    with site_with_collector(page, console.url, 'data-token="expired" data-token-url="/renew"', renewal):
        page.evaluate(
            "stamps = []; addEventListener('keydown', (e) => stamps.push(performance.timeOrigin + e.timeStamp))"
        )
        page.evaluate("dispatchEvent(new KeyboardEvent('keydown', {key: 'z'})); stamps = []")
        page.focus("#text")
        page.keyboard.type("ab c")
        page.focus("#secret")
        for step, key in (("down", "Shift"), ("down", "KeyX"), ("down", "KeyX"), ("up", "Shift"), ("up", "KeyX")):
            getattr(page.keyboard, step)(key)
        stamps = page.evaluate("stamps")
        eventually(lambda: console.client.get("/v1/accounts/a").json().get("events") == {"keys": 12})
        page.mouse.click(30, 40)
        page.goto("about:blank")
        eventually(lambda: console.account("a")["events"].get("pointer") == 3)
    stored = console.window(tmp_path)
    assert " ".join(stored["keys"]["key"]) == "k0 k0 k0 k0 space space k0 k0 k0 k1 k0 k1"
    assert stored["keys"].filter(event="down")["time"].to_list() == pytest.approx(
        [ms / 1000 for ms in stamps[:6]], abs=2e-4
    )
    assert stored["pointer"].select("event", "x", "button", "session").row(1) == ("down", 30, "left", "visit")


def test_a_reviewer_works_by_keyboard(page, console):
    console.post("chat", said("a", name="Former") + said("a", name=HOSTILE) + said("b"))
    pictures = [
        Quotes(title="Lines", quotes=[Quote(HOSTILE, "")]),
        Bars(title="Hours", labels=["0"], own=[float("nan")]),
    ]
    console.find("bots", [{"account": "a", "score": 0.9, "reasons": [HOSTILE]}, {"account": "b"}], pictures)
    page.goto(console.url)
    page.get_by_label("Your key").fill(new_key(console.db, "reviewer", "Night shift"))
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("2 open cases")
    press(page, "j", "j", "k", "Enter")
    expect(page.locator("q")).to_have_text(HOSTILE)
    assert page.locator("img").count() == 0

    press(page, "a")
    expect(page.locator("main")).to_contain_text("claimed by Night shift")
    press(page, "c", "Escape", "x", "o", "k", "Enter")
    expect(page.locator("h1")).to_have_text("b")
    assert [(entry["action"], entry["note"]) for entry in console.get("/v1/audit")[:1]] == [("clear", "ok")]
    press(page, "u")
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    press(page, "e", "Enter")
    expect(page.get_by_role("status")).to_contain_text("is exempt")

    press(page, "/", *"former", "Enter")
    expect(page.locator("main")).to_contain_text("Exempt by Night shift")
    for title in ("Waves", "Quality", "Models", "API"):
        page.get_by_role("link", name=title).click()
        expect(page).to_have_title(f"{title} · playtell")


def test_an_admin_runs_a_wave_and_erases(page, console):
    console.post("chat", said("a/\u202e?"))
    console.find("bots", [{"account": "a/\u202e?"}])
    page.goto(f"{console.url}/login/{console.link}")
    page.get_by_role("link", name="Waves").click()
    for due, shown in (("2001-01-01T00:00", "must be due in the future"), ("2099-01-01T00:00", "UTC: 0 cases")):
        page.get_by_label("Due").fill(due)
        page.get_by_role("button", name="Schedule").click()
        expect(page.locator("main")).to_contain_text(shown)
    page.goto(f"{console.url}/cases/next")
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("status")).to_contain_text("is confirmed")
    page.get_by_role("link", name="Waves").click()
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("main")).to_contain_text("UTC: 0 cases")

    page.goto(f"{console.url}/cases/next")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Erase").click()
    expect(page.locator("h1")).to_have_text("0 open cases")
    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("row").nth(2)).to_contain_text(re.compile(r"withdraw.*erased", re.DOTALL))
