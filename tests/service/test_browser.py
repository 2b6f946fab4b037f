import re
import ssl
from contextlib import ExitStack

import httpx2
import pytest
from accessibility import violations
from playwright.sync_api import expect
from service.harness import (
    Studio,
    bearer,
    client_of,
    eventually,
    in_chromium,
    new_key,
    receiving,
    said,
    served,
    site_with_collector,
)
from service.proxies import behind_tls, pooled

from playtell.pictures import Bars, Card, Quote, Quotes, mention
from playtell.prose import reason
from playtell.service.demo import EARLIER_WEEKS, invent_earlier_weeks
from playtell.service.store import schema
from playtell.service.store.database import Database

HOSTILE = "<img src=x onerror=alert(1)>"
DECIDE = "Control+Enter"

expect.set_options(timeout=60_000)


def press(page, *keys):
    page.wait_for_load_state()
    for key in keys:
        page.keyboard.press(key)


def decide(page, words):
    page.wait_for_load_state()
    page.get_by_role("button", name=words).first.click()
    page.get_by_role("dialog").get_by_role("button", name=words).click()


def actions(studio):
    return [entry["action"] for entry in reversed(studio.get("/v1/audit")) if entry["case_id"]]


@pytest.fixture
def at_first_case(page, console):
    """An admin's page, on the first of two cases: a's."""
    console.post("chat", said("a") + said("b"))
    console.find("bots", [{"account": "a", "score": 0.9}, {"account": "b"}])
    page.goto(f"{console.url}/login/{console.link}")
    page.goto(f"{console.url}/cases/next")
    return console.queue()[0]


@in_chromium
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
        press(page, DECIDE)
        expect(page.get_by_role("status")).to_contain_text("is confirmed")
        eventually(lambda: receiver.messages)
        assert backend.post("/v1/refresh").status_code == 200
    assert [(message["type"], message["account"]) for message in receiver.messages] == [("case.confirmed", "visitor")]


def test_a_reviewer_works_by_keyboard(page, console):
    console.post("chat", said("a", name="Former") + said("a", name=HOSTILE) + said("b"))
    pictures = [
        Quotes(title="Lines", quotes=[Quote(HOSTILE)]),
        Bars(title="Hours", labels=["0"], own=[float("nan")]),
    ]
    console.find("bots", [{"account": "a", "score": 0.9, "reasons": [HOSTILE]}, {"account": "b"}], pictures)
    page.goto(console.url)
    page.get_by_label("Your key").fill(new_key(console.db, "reviewer", "Night shift"))
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("2 open cases")
    press(page, "j", "j", "k", "Enter")
    expect(page.locator(".finding q")).to_have_text(HOSTILE)
    assert page.locator("img").count() == 0

    press(page, "a", DECIDE)
    expect(page.locator("main")).to_contain_text("claimed by Night shift")
    press(page, "c", "Escape", "x", "o", "k", DECIDE)
    expect(page.locator("h1")).to_have_text("b")
    assert [(entry["action"], entry["note"]) for entry in console.get("/v1/audit")[:1]] == [("clear", "ok")]
    press(page, "u", DECIDE)
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    press(page, "e", DECIDE)
    expect(page.get_by_role("status")).to_contain_text("is exempt")

    press(page, "/", *"former", "Enter")
    expect(page.locator("main")).to_contain_text("Exempt by Night shift")
    for title in ("Waves", "Quality", "Models", "API"):
        page.get_by_role("link", name=title).click()
        expect(page).to_have_title(f"{title} · playtell")


@in_chromium
def test_a_ring_is_one_row_decided_at_once_and_a_file_has_everything(page, console):
    ann = "069a79f4-44e9-4726-a5be-fca90e38aaf5"
    console.post("chat", [row for name in "abc" for row in said(name, receiver=ann)] + said(ann, name="Ann"))
    ring = [{"account": name, "ring": 1, "reasons": [reason("Copies {account}", accounts=[ann])]} for name in "abc"]
    console.find("bots", [row | {"score": 0.6} for row in ring], model="earlier")
    console.find("bots", ring, [Card(title=f"Beside {mention(0)}", rows=[], accounts=[ann])])
    console.find("takeovers", [{"account": "b", "session": "1", "verdict": "review"}])
    page.goto(f"{console.url}/login/{console.link}")
    expect(page.locator(".queue .title")).to_contain_text(["Ring of 3 accounts", "b"])
    assert violations(page) == []
    press(page, "n")
    page.get_by_label("Include b").uncheck()
    assert violations(page) == []
    press(page, "c")
    expect(page.get_by_role("dialog")).to_contain_text("Confirm 2 cases on 2 accounts?")
    press(page, *"farm", DECIDE)
    expect(page.locator("h1")).to_have_text("b")
    assert sorted(case["account"] for case in console.get("/v1/cases", state="confirmed")) == ["a", "c"]

    page.goto(f"{console.url}/account?id=a")
    expect(page.locator(".reasons")).to_have_text("Copies Ann.")
    expect(page.locator(".finding figcaption a")).to_have_text("Ann")
    expect(page.locator(".timeline .dot")).to_contain_text([": 0.6", ": 0.7"])
    expect(page.locator(".own-line").first).to_be_visible()
    expect(page.locator("aside")).to_contain_text("farm")
    assert violations(page) == []
    page.get_by_role("group", name="Contacts").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Ann")


def test_an_admin_runs_a_wave_and_erases(page, console):
    console.post("chat", said("a/\u202e?+ &"))
    console.find("bots", [{"account": "a/\u202e?+ &"}])
    page.goto(f"{console.url}/login/{console.link}")
    page.get_by_role("link", name="Waves").click()
    for due, shown in (("2001-01-01T00:00", "must be due in the future"), ("2099-01-01T00:00", "UTC: 0 cases")):
        page.get_by_label("Due").fill(due)
        page.get_by_role("button", name="Schedule").click()
        expect(page.locator("main")).to_contain_text(shown)
    page.goto(f"{console.url}/cases/next")
    press(page, "c")
    expect(page.get_by_label("It leaves")).to_have_value("")
    page.get_by_label("It leaves").select_option(index=1)
    press(page, DECIDE)
    expect(page.get_by_role("status")).to_contain_text("is confirmed")
    page.get_by_role("link", name="Waves").click()
    page.wait_for_load_state()
    page.get_by_role("button", name="Move").click()
    page.get_by_label("New time").fill("2098-01-01T00:00")
    press(page, DECIDE)
    expect(page.locator("h2").first).to_contain_text("2098-01-01 00:00 UTC: 1 case")
    decide(page, "Cancel the wave")
    expect(page.locator("main")).to_contain_text("No wave is scheduled")

    page.goto(f"{console.url}/cases/next")
    decide(page, "Erase")
    expect(page.locator("h1")).to_have_text("0 open cases")
    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("row").nth(3)).to_contain_text(re.compile(r"withdraw.*erased", re.DOTALL))


def test_an_account_whose_id_no_path_can_hold_is_erased(page, console):
    console.post("chat", said("..") + said("b"))
    console.find("bots", [{"account": ".."}])
    page.goto(f"{console.url}/login/{console.link}")
    page.goto(f"{console.url}/cases/next")
    decide(page, "Erase")
    expect(page.locator("h1")).to_have_text("0 open cases")
    assert console.held()["account"].to_list() == ["b"]


def test_stray_typing_and_double_clicks_decide_nothing(page, console, at_first_case):
    for typed in ("cx\n", "clean player\n\n", "x\t\n", "e \n", "and\n"):
        press(page, *({"\n": "Enter", "\t": "Tab"}.get(key, key) for key in typed), "Escape")
    page.get_by_role("button", name="A bot").dblclick()
    deciding = page.get_by_role("dialog").get_by_role("button", name="A bot")
    deciding.dispatch_event("click", {"detail": 2})  # Wherever the dialog puts its button, it may be under the pointer.
    expect(page.get_by_role("dialog")).to_contain_text("Confirm the case on a?")
    page.get_by_role("dialog").get_by_label("Note").fill("Meant")
    deciding.dblclick()
    expect(page.get_by_role("status")).to_contain_text("on a is confirmed")
    press(page, *"Luca")
    expect(page.get_by_role("dialog")).to_contain_text("Undo the decision on a?")
    press(page, "Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert (actions(console), console.get("/v1/audit")[0]["note"]) == (["confirm"], "Meant")


def test_a_stale_page_is_refused_and_keeps_the_note(page, console, at_first_case):
    console.find("bots", [{"account": "a", "score": 0.95, "reasons": ["Something new"]}, {"account": "b"}])
    press(page, "x", *"fine", DECIDE)
    expect(page.get_by_role("alert")).to_contain_text("The evidence has changed")
    page.get_by_role("link", name="Reload").click()
    expect(page.locator(".reasons").first).to_contain_text("Something new")
    press(page, "x", DECIDE)
    expect(page.get_by_role("status")).to_contain_text("on a is cleared")
    assert console.get("/v1/audit")[0]["note"] == "fine"

    console.act(at_first_case, "undo")
    console.act(at_first_case, "confirm")
    press(page, "u", DECIDE)
    expect(page.get_by_role("alert")).to_contain_text("no longer stands")
    assert actions(console) == ["clear", "undo", "confirm"]


def test_rolling_back_names_both_models(page, console):
    console.make_live("v1")
    console.make_live("v2")
    page.goto(f"{console.url}/login/{console.link}")
    page.goto(f"{console.url}/models")
    console.make_live("v3")
    decide(page, "Roll back")
    expect(page.get_by_role("alert")).to_contain_text("The live model is now v3, not v2")
    assert console.refusal("/v1/models/rollback", live="v3", to="v1") == 409
    assert console.refusal("/v1/models/1/promote", live="v2") == 409
    page.reload()
    decide(page, "Roll back")
    expect(page.locator("h2").first).to_have_text("v2 live")


def test_an_ended_session_leads_to_the_login_and_back(page, console, at_first_case):
    with console.db.write() as connection:
        connection.execute(schema.passes.update().values(expires=0))
    press(page, "c", *"sure", DECIDE)
    expect(page.locator("main")).to_contain_text("nothing was saved")
    page.get_by_label("Your key").fill(new_key(console.db, "reviewer"))
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("a")
    page.wait_for_load_state()
    page.get_by_label("Note").first.fill("Only a note")
    page.get_by_role("button", name="Save note").click()
    expect(page.locator("aside")).to_contain_text("Only a note")
    expect(page.get_by_label("Note").first).to_have_value("")
    assert actions(console) == ["note"]


def test_a_lost_connection_is_put_in_words(page, at_first_case):
    page.route("**/v1/**", lambda route: route.abort())
    press(page, "a", DECIDE)
    expect(page.get_by_role("alert")).to_contain_text("playtell did not answer")


def test_opening_a_case_shows_that_case(page, console):
    console.post("chat", said("a"))
    console.find("takeovers", [{"account": "a", "session": "1"}])
    page.goto(f"{console.url}/login/{console.link}")
    page.goto(f"{console.url}/account?id=a")
    decide(page, "Open a bots case")
    expect(page.locator("main")).to_contain_text("This case was opened by hand")


@in_chromium
def test_two_servers_behind_a_tls_proxy_and_a_pooler(browser, cluster, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with ExitStack() as stack:
        address = stack.enter_context(pooled(cluster, cluster.new_database()))
        receiver = stack.enter_context(receiving(certificate))
        studio = Studio(stack.enter_context(Database(address)))
        servers = [stack.enter_context(served(address, "--no-scoring", "--webhook", receiver.url)) for _ in range(2)]
        url = stack.enter_context(behind_tls(certificate, [server.url for server in servers]))
        sender = bearer(new_key(studio.db, "ingest")) | {"Idempotency-Key": "once"}
        with httpx2.Client(
            verify=ssl.create_default_context(cafile=certificate), headers=sender, trust_env=False
        ) as game:
            replies = [game.post(f"{url}/v1/events/chat", json=said("a") + said("b"), timeout=60) for _ in servers]
        assert [reply.json()["repeated"] for reply in replies] == [False, True]
        studio.find("bots", [{"account": "a", "score": 0.9}, {"account": "b"}])

        context = stack.enter_context(browser.new_context(ignore_https_errors=True))
        page = context.new_page()
        page.goto(f"{url}/login/{studio.link}")
        assert [cookie["secure"] for cookie in context.cookies()] == [True]
        page.goto(f"{url}/cases/next")
        press(page, "c", DECIDE)
        expect(page.get_by_role("status")).to_contain_text("on a is confirmed")
        eventually(lambda: receiver.messages)

        for server in servers:
            server.kill()
            server.wait()
        press(page, "c", DECIDE)  # The proxy answers with an error page of its own.
        expect(page.get_by_role("alert")).to_contain_text("playtell did not answer")
    assert [message["account"] for message in receiver.messages] == ["a"]


@in_chromium
def test_a_reviewer_watches_sanctions_and_sees_the_trends(page, console, at_first_case):
    press(page, "v", *"Wait", DECIDE)
    expect(page.get_by_role("status")).to_have_text("a is on watch.")
    expect(page.locator("h1")).to_have_text("b")
    press(page, "u", DECIDE)
    expect(page.locator("h1")).to_have_text("a")
    press(page, "v", *"Again", DECIDE)
    expect(page.locator("h1")).to_have_text("b")
    page.get_by_role("link", name="Watchlist").click()
    expect(page.locator(".note")).to_have_text("Again")
    assert violations(page) == []

    console.find("networks", [{"account": "a"}])
    page.get_by_role("link", name="Queue").click()
    page.get_by_role("link", name="Back from watch. In networks").click()
    press(page, "c")
    expect(page.get_by_label("For how long")).to_be_disabled()
    page.get_by_label("Sanction").select_option("Warn")
    expect(page.get_by_label("For how long")).to_be_disabled()
    page.get_by_label("Sanction").select_option("Mute")
    page.get_by_label("For how long").select_option("for 3 days")
    press(page, DECIDE)
    expect(page.get_by_role("status")).to_contain_text("is confirmed")
    assert [(case["sanction"], case["duration"]) for case in console.queue("confirmed")] == [("mute", 3 * 86_400)]

    invent_earlier_weeks(console.db)
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_role("link", name="Trends").click()
    expect(page.get_by_role("img")).to_have_count(4)
    expect(page.get_by_role("rowheader")).to_have_count(EARLIER_WEEKS + 1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert violations(page) == []
    page.set_viewport_size({"width": 718, "height": 1046})  # A4, inside its margins.
    page.emulate_media(media="print", color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert page.locator(".scrolls").evaluate("(panel) => panel.scrollWidth <= panel.clientWidth")
