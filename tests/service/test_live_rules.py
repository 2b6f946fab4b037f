import pytest
from accessibility import violations
from playwright.sync_api import expect
from service.harness import in_chromium

from playtell.errors import InputError
from playtell.service import rules
from playtell.service.scoring.refresh import refresh

HOSTILE = "<img src=x onerror=alert(1)>"
TRADES = [{"account": f"p{n}", "receiver": f"p{n + 1}", "amount": 10 * n, "item": HOSTILE} for n in range(30)]


def toml(name="gifts", least=270, verdict="review"):
    query = f"SELECT account, amount, item FROM trades WHERE amount >= {least}"
    return (
        f'[[rule]]\nname = "{name}"\nquery = "{query}"\nsays = "Gave {{amount}} of {{item}}"\nverdict = "{verdict}"\n'
    )


def go_live(studio, text, **more):
    assert studio.client.post("/v1/rules", json={"text": text, **more}).status_code == 200
    refresh(studio.db, studio.settings)
    return {each["name"]: each for each in studio.get("/v1/rules")["rules"]}


def queued(studio):
    return {case["account"]: case for case in studio.get("/v1/cases", question="rules")}


def test_a_rule_raises_cases_is_judged_by_their_decisions_and_takes_them_along_when_it_goes(studio):
    studio.post("trades", TRADES)
    assert go_live(studio, toml() + toml("quiet", 250, "shadow"))["quiet"]["matches"] == 5
    cases = queued(studio)
    assert {account: case["reasons"] for account, case in cases.items()} == {
        f"p{n}": [f"Gave {10 * n} of {HOSTILE}"] for n in (27, 28, 29)
    }
    assert [studio.account(each)["rules"]["verdict"] for each in ("p1", "p25", "p27")] == ["clear", "clear", "review"]
    studio.act(cases["p29"], "confirm")
    studio.act(cases["p28"], "clear")
    gifts = go_live(studio, toml(least=260), seen=1)["gifts"]
    assert (gifts["matches"], gifts["decided"], gifts["upheld"]) == (4, 2, 0.5)
    assert queued(studio).keys() == {"p26", "p27"}

    assert studio.refusal("/v1/rules", text="", seen=1) == 409
    assert not go_live(studio, "")
    assert not queued(studio)
    changes = [
        (e["action"], e["detail"].partition(":")[0], e["by"]) for e in studio.get("/v1/audit") if "rule" in e["action"]
    ]
    made = [("add", "gifts"), ("add", "quiet"), ("change", "gifts"), ("remove", "quiet"), ("remove", "gifts")]
    assert changes[::-1] == [(f"{action} rule", name, "Admin") for action, name in made]


def test_a_rule_that_matches_everyone_or_is_broken_is_reported_and_queues_nobody(console):
    console.post("trades", TRADES)
    live = go_live(console, toml(least=0, verdict="flagged") + toml("bad", "nope") + toml("odd", verdict="ban"))
    assert (live["gifts"]["held_back"], live["gifts"]["matches"]) == (True, 30)
    assert ["nope" in live["bad"]["problem"], "'ban'" in live["odd"]["problem"]] == [True, True]
    assert not queued(console)
    assert console.account("p29")["rules"]["verdict"] == "unknown"
    assert "3 rules" in console.client.get("/").text
    assert console.refusal("/v1/rules", text="[[rule]") == 422


def test_a_file_takes_effect_when_it_changes_and_not_at_each_start(console, tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(toml())
    rules.install(console.db, path)
    console.client.post("/v1/rules", json={"text": toml("by hand")})
    rules.install(console.db, path)
    assert console.get("/v1/rules")["text"] == toml("by hand")
    path.write_text(toml("newer"))
    rules.install(console.db, path)
    path.write_text("rule")
    with pytest.raises(InputError, match=r"rules\.toml"):
        rules.install(console.db, path)
    assert console.get("/v1/rules")["text"] == toml("newer")


@in_chromium
def test_an_admin_tries_a_rule_and_then_makes_it_live(console, page):
    console.post("trades", TRADES)
    console.file()
    page.goto(f"{console.url}/login/{console.link}")
    page.get_by_role("link", name="Rules", exact=True).first.click()
    page.get_by_label("Change the rules").fill(toml())
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("cell", name=f"Gave 290 of {HOSTILE}")).to_be_visible()
    assert console.get("/v1/rules")["rules"] == []
    assert violations(page) == []
    page.get_by_role("button", name="Make these rules live").click()
    expect(page.get_by_role("region", name="Live rules")).to_contain_text("gifts")
    assert console.get("/v1/rules")["text"] == toml()
