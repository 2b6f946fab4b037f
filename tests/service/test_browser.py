import re

from playwright.sync_api import expect
from service.harness import client_of, eventually, new_key, said, served, site_with_collector

from playtell.pictures import Bars, Quote, Quotes
from playtell.service.store.database import Database

HOSTILE = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=60_000)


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
