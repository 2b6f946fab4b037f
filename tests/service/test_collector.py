import json

import pytest
from service.harness import eventually, site_with_collector

SHADOWS = """<script>
for (const mode of ["open", "closed"]) {
  const root = document.getElementById(mode).attachShadow({mode, delegatesFocus: true});
  root.innerHTML = `<input type=${mode === "open" ? "text" : "password"}>`;
}
</script>"""
FIELDS = f"""
<p><input id=chat> <textarea id=area></textarea> <canvas id=game tabindex=0 width=9 height=9></canvas>
<p><input id=plain type=password>
<p><input id=shown type=password><button id=show onclick="shown.type = 'text'">Show</button>
<p><input id=old type=password><button id=swap onclick="old.outerHTML = '<input id=swapped>'">Show</button>
<p><input type=password hidden><input id=twin>
<p><input id=named name=user_pw> <input id=card autocomplete=cc-number>
<p><input id=masked style="-webkit-text-security: disc">
<div id=open></div><div id=closed></div>{SHADOWS}"""


def token_of(console, account, **more):
    return console.client.post("/v1/tokens", json={"account": account, **more}).json()


def events_of(console, account, table="keys"):
    """Of one table, since Chromium now and then reports a move to where the pointer rests."""
    return console.client.get(f"/v1/accounts/{account}").json().get("events", {}).get(table, 0)


def taken(page, table, *fields):
    rows = page.evaluate("playtell.take()")[table]
    return [" ".join(str(row[field]) for field in fields if field in row) for row in rows]


def test_the_collector_sends_timing_and_nothing_typed(page, console, tmp_path):
    attributes, form = 'data-token="expired" data-token-url="/renew"', "<input id=text><input id=secret type=password>"
    with site_with_collector(page, console.url, attributes, token_of(console, "a", session="visit"), form):
        page.evaluate(
            "stamps = []; addEventListener('keydown', (e) => stamps.push(performance.timeOrigin + e.timeStamp))"
        )
        page.evaluate("dispatchEvent(new KeyboardEvent('keydown', {key: 'z'})); stamps = []")
        page.focus("#text")
        page.keyboard.type("ab c")
        page.focus("#secret")
        for step, key in (("down", "Shift"), ("down", "Space"), ("down", "Space"), ("up", "Shift"), ("up", "Space")):
            getattr(page.keyboard, step)(key)
        stamps = page.evaluate("stamps")
        eventually(lambda: page.evaluate("playtell.flush()") or events_of(console, "a") == 12)
        page.mouse.click(30, 40)
        page.goto("about:blank")
        eventually(lambda: events_of(console, "a", "pointer") >= 3)
    stored = console.window(tmp_path)
    assert " ".join(stored["keys"]["key"]) == "k0 k0 k0 k0 space space k0 k0 k0 k1 k0 k1"
    assert stored["keys"].filter(event="down")["time"].to_list() == pytest.approx(
        [ms / 1000 for ms in stamps[:6]], abs=2e-4
    )
    assert stored["pointer"].filter(event="down").select("x", "button", "session").rows() == [(30, "left", "visit")]


def test_queued_events_go_only_to_the_account_that_made_them(page, console, wait):
    def flush():
        page.evaluate("playtell.flush()")

    def renewed_as(reply):
        """Two presses are queued under a token that has expired. Then the site answers with `reply`."""
        wait(1000)
        site.pages["/renew"] = 503
        page.keyboard.type("ab")
        site.asked.clear()
        eventually(lambda: flush() or site.asked)
        site.pages["/renew"] = reply if isinstance(reply, int) else json.dumps(token_of(console, reply))
        site.asked.clear()
        eventually(lambda: flush() or site.asked)
        page.wait_for_function("replies === requests")

    def settles(account, keys):
        page.keyboard.type("c")
        eventually(lambda: flush() or events_of(console, account) >= keys)
        assert events_of(console, account) == keys

    counting = """<script>
    var requests = 0, replies = 0, plain = fetch;
    fetch = (...given) => (requests++, plain(...given).finally(() => setTimeout(() => replies++, 50)));
    </script>"""
    attributes = f'data-token="{token_of(console, "alice")["token"]}" data-token-url="/renew"'
    with site_with_collector(page, console.url, attributes, body=counting) as site:
        renewed_as("alice")
        settles("alice", 6)
        renewed_as("bob")
        settles("bob", 2)
        renewed_as(401)
        renewed_as("bob")
        settles("bob", 4)
    assert events_of(console, "alice") == 6


def test_a_second_script_tag_adds_no_events_and_brings_its_token(page, console):
    def load(account):
        script = {"src": f"{console.url}/collector.js", "token": token_of(console, account)["token"]}
        page.evaluate(
            """({src, token}) => new Promise((onload) => {
              const script = Object.assign(document.createElement("script"), {src, onload: () => onload()});
              script.dataset.token = token;
              document.body.append(script);
            })""",
            script,
        )

    with site_with_collector(page, console.url):
        page.keyboard.type("nobody's")
        for account in ("alice", "alice", "bob"):
            load(account)
            page.keyboard.type("x")
        eventually(lambda: page.evaluate("playtell.flush()") or events_of(console, "bob"))
        eventually(lambda: events_of(console, "alice") == 4)
    assert events_of(console, "bob") == 2


def test_no_key_is_named_where_a_secret_may_be_typed(page, console):
    def names(field):
        if field:
            page.evaluate("(id) => document.getElementById(id).focus()", field)
        page.keyboard.press("Shift")
        page.keyboard.press("Space")
        return set(taken(page, "keys", "key"))

    with site_with_collector(page, console.url, body=FIELDS):
        assert names(None) == {"shift", "space"}
        page.click("#show")
        page.click("#swap")
        for field in ("plain", "shown", "swapped", "twin", "named", "card", "masked", "open", "closed"):
            assert names(field) == {"k0"}, field
        for field in ("chat", "area", "game"):
            assert names(field) == {"shift", "space"}, field


def test_a_click_while_another_button_is_held_is_a_click(page, console):
    with site_with_collector(page, console.url, body="<body oncontextmenu='return false' style='height: 99vh'>"):
        page.mouse.move(50, 50)
        page.mouse.down(button="right")
        page.mouse.down()
        page.mouse.move(60, 50)
        page.mouse.up()
        page.mouse.up(button="right")
        expected = ["move 50", "down right 50", "down left 50", "move 60", "up left 60", "up right 60"]
        assert taken(page, "pointer", "event", "button", "x") == expected


def test_a_locked_pointer_moves(page, console):
    body = """<canvas onclick="requestPointerLock()"></canvas><script>
    var moved = 0;
    addEventListener("pointermove", (event) => (moved += event.movementX));
    </script>"""
    with site_with_collector(page, console.url, body=body):
        page.mouse.click(50, 50)
        page.wait_for_function("document.pointerLockElement")
        page.mouse.move(55, 55)
        start = float(taken(page, "pointer", "x")[-1])
        page.evaluate("moved = 0")
        page.mouse.move(155, 80, steps=5)
        places, moved = page.evaluate("[playtell.take().pointer.map(({x}) => x), moved]")
    assert len(set(places)) > 1
    assert places[-1] - start == moved


def test_a_press_whose_release_never_comes_is_closed(page, console):
    body = "<p draggable=true style='height: 99px; margin: 0'>drag</p><input id=text><iframe srcdoc='<input>'></iframe>"
    with site_with_collector(page, console.url, body=body):
        page.focus("#text")
        page.keyboard.down("KeyW")
        page.frame_locator("iframe").locator("input").focus()
        page.keyboard.up("KeyW")
        page.focus("#text")
        page.keyboard.down("Meta")
        page.keyboard.down("KeyJ")
        page.keyboard.up("Meta")
        assert taken(page, "keys", "event", "key") == ["down k0", "up k0", "down meta", "down k0", "up meta", "up k0"]

        page.mouse.move(20, 20)
        page.mouse.down()
        page.mouse.move(90, 60, steps=4)  # The drag cancels the pointer.
        page.mouse.up()
        presses = [row for row in page.evaluate("playtell.take().pointer") if row["event"] != "move"]
    assert [row["event"] for row in presses] == ["down", "up"]
    assert presses[1]["x"] >= 20
