import re
from dataclasses import replace

import polars as pl
from playwright.sync_api import expect
from report.samples import answer, findings, pairs, suspects, track
from service.harness import in_chromium

import playtell
from playtell.logs import Reading, read_labels
from playtell.pictures import Bars, Card, Network, Quote, Quotes, Scatter, Timeline, mention
from playtell.prose import reason


def test_marks_survive_a_reload_and_the_next_scan_reads_them_with_the_given_labels(page, show, download):
    accounts = ["76561198000000001", "=cmd()", 'a,"b"', "007", "rude"]
    given = {
        "account": ["007", "'-gone", "rude", "ruder", "disputed", "disputed"],
        "label": ["bot"] * 5 + ["human"],
        "reason": ["botting", "botting", "harassment", "harassment", None, None],
    }
    show(findings(answer("bots", suspects(accounts)), labels=given))
    page.keyboard.press("b")
    page.get_by_label("Note").fill("sells gold")
    page.keyboard.press("Enter")
    page.keyboard.type("jhje")
    for account in ("007", "rude"):
        page.get_by_role("searchbox").fill(account)
        page.get_by_role("button", name="Human").click()
    page.reload()
    expect(page.locator("#marked")).to_have_text("5 marked")

    path = download("Download labels")
    assert "\n'=cmd(),human" in path.read_text()
    labels = read_labels(path, Reading()).rows
    assert {account: rest for account, *rest in labels.select("account", "label", "banned").rows()} == {
        "76561198000000001": ["bot", True],
        "=cmd()": ["human", False],
        'a,"b"': ["exempt", False],
        "007": ["human", False],
        "'-gone": ["bot", True],
        "rude": ["human", True],
        "ruder": [None, True],
        "disputed": [None, False],
    }


def test_a_mark_can_be_taken_back_and_belongs_to_its_own_scan(page, show):
    show(findings(answer("bots", suspects(["a", "b"]))))
    page.keyboard.type("bbjh")
    expect(page.locator(".list .mark")).to_have_text(["✓ Human"])
    show(findings(answer("bots", suspects(["a", "b", "c"]))))
    expect(page.locator("#marked")).to_be_empty()


def test_a_note_needs_no_mark_and_outlasts_one(page, show):
    show(findings(answer("bots", suspects(["a", "b", "c"]))))
    note, bot = page.get_by_label("Note"), page.get_by_role("button", name="A bot")
    note.click()
    page.keyboard.type("he joked, he left")
    expect(page.locator(".list .mark")).to_have_text(["note"])
    bot.click()
    bot.dispatch_event("click", {"detail": 2})  # The second half of a double click.
    expect(page.locator(".list .mark")).to_have_text(["✓ A bot"])
    bot.click()
    expect(page.locator("#marked")).to_have_text("1 noted")
    page.reload()
    expect(note).to_have_value("he joked, he left")

    page.keyboard.type("the joker sells gold")
    expect(page.locator(".who")).to_have_text("a")
    expect(page.locator("#marked")).to_have_text("1 noted")


@in_chromium
def test_notes_come_back_unchanged_in_every_later_report(page, show, download):
    marks = {"a": ("b", "=sum"), "b": ("h", "-5 fps"), "c": ("e", "'@home"), "d": ("", "+ look"), "rude": ("h", "met")}
    bots = answer("bots", suspects(list(marks)))
    show(findings(bots, labels={"account": ["rude"], "reason": ["- harassment"]}))
    for account, (key, note) in marks.items():
        page.get_by_role("searchbox").fill(account)
        page.keyboard.press("Enter")
        page.keyboard.type(key)
        page.get_by_label("Note").fill(note)
    first = (path := download("Download labels")).read_text()
    for _ in range(2):
        show(replace(findings(bots), labels=read_labels(path, Reading())))
        for account, (_, note) in marks.items():
            page.get_by_role("searchbox").fill(account)
            expect(page.get_by_label("Note")).to_have_value(note)
        assert sorted(download("Download labels").read_text().splitlines()) == sorted(first.splitlines())
        page.evaluate("localStorage.clear()")

    page.get_by_role("searchbox").fill("a")
    page.get_by_label("Note").fill("not a bot?")
    labels = read_labels(download("Download labels"), Reading()).rows
    assert labels.filter(account="a").select("label", "reason").row(0) == ("bot", "bot: not a bot?")
    assert labels.filter(account="d").select("label", "banned").row(0) == (None, False)


def test_marks_that_were_never_downloaded_outlive_a_new_scan(page, show, download):
    show(findings(answer("bots", suspects(["a"]))))
    page.keyboard.press("b")
    show(findings(answer("bots", suspects(["b"]))))
    page.get_by_role("button", name="Bring them in").click()
    assert download("Download labels").read_text() == "account,label,reason\na,bot,\n"
    show(findings(answer("bots", suspects(["c"]))))
    expect(page.locator("#leftover")).to_be_hidden()


def test_each_question_has_its_own_decisions_and_a_group_is_decided_at_once(page, show, download):
    ring = answer("bots", suspects(["r1", "r2", "r3"], ring=[1] * 3))
    run = answer("takeovers", suspects(["lent"] * 3, session=["=1", "2", "3"], run=[1] * 3))
    cheats = answer("anomalies", suspects(["aims"], "review", session=["m"]))
    person = answer("aliases", pairs([("b", "a"), ("a", "c")], "review", person=[1, 1]))
    given = {"account": ["x"], "label": ["cleared"], "question": ["aliases"], "other": ["y"]}
    show(findings(ring, person, run, cheats, labels=given))
    page.get_by_label("Include r2").uncheck()
    page.keyboard.type("bj")
    page.get_by_role("checkbox", name="3").uncheck()
    page.get_by_role("button", name="The owner").click()
    page.keyboard.type("jcj")
    page.get_by_label("Include c").uncheck()
    page.get_by_role("button", name="Different people").click()
    expect(page.locator(".list .mark")).to_have_text(["partly decided"] * 2 + ["✓ Cheating", "partly decided"])
    labels = read_labels(download("Download labels"), Reading())
    assert dict(labels.rows.select("account", "label").rows()) == {"r1": "bot", "r3": "bot", "aims": "cheater"}
    assert labels.settled.drop("reason").rows() == [
        ("x", "cleared", "aliases", None, "y"),
        ("lent", "cleared", "takeovers", "=1", None),
        ("lent", "cleared", "takeovers", "2", None),
        ("aims", "confirmed", "anomalies", "m", None),
        ("a", "cleared", "aliases", None, "b"),
    ]


@in_chromium
def test_a_group_spares_whoever_was_left_out_or_decided_alone_while_its_members_were_looked_at(page, show, download):
    show(findings(answer("bots", suspects(["r1", "r2", "r3"], ring=[1] * 3))))
    page.get_by_label("Include r2").uncheck()
    page.locator(".members").get_by_role("link", name="r3").click()
    page.get_by_role("button", name="Human").click()
    page.get_by_role("link", name="Ring of 3 accounts", exact=True).click()
    expect(page.get_by_label("Include r2")).not_to_be_checked()
    page.keyboard.press("b")
    assert download("Download labels").read_text() == "account,label,reason\nr3,human,\nr1,bot,\n"


@in_chromium
def test_one_click_on_a_large_group_decides_only_the_flagged_until_all_are_ticked(page, show, download):
    members = suspects([f"m{n}" for n in range(60)], ["flagged"] * 2 + ["review"] * 58, ring=[1] * 60)
    show(findings(answer("bots", members)))
    page.keyboard.press("b")
    assert download("Download labels").read_text() == "account,label,reason\nm0,bot,\nm1,bot,\n"
    page.get_by_role("button", name="Tick all", exact=True).click()
    expect(page.locator(".marking")).to_contain_text("60 accounts")
    page.reload()
    expect(page.get_by_label("Include m59")).to_be_checked()


@in_chromium
def test_a_confirmed_network_or_evader_is_banned_until_that_is_taken_back(page, show, download):
    links = answer("aliases", pairs([("gone", "back"), ("alt", "main")], evader=["back", None]))
    farm = answer("networks", suspects(["mule", "banker"], network=[1, 1]))
    show(findings(links, farm, labels={"account": ["gone"], "reason": ["abuse"]}))
    page.keyboard.type("cjcjc")
    labels = read_labels(download("Download labels"), Reading())
    assert labels.settled.height == 4
    assert dict(labels.rows.filter("banned").select("account", "reason").rows()) == {
        "gone": "abuse",
        "back": "confirmed under aliases",
        "mule": "confirmed under networks",
        "banker": "confirmed under networks",
    }
    show(replace(findings(links, farm), labels=labels))
    page.get_by_role("searchbox").fill("mule")
    page.get_by_role("button", name="Innocent").click()
    banned = read_labels(download("Download labels"), Reading()).rows.filter("banned")["account"]
    assert set(banned) == {"gone", "back", "banker"}


def test_an_appeal_holds_the_evidence_and_no_other_player(page, show, download):
    profile = [["Bio", Quote("The best, with @stranger and Ringo S.")], ["Followers", "1,094"], ["Seen by", "mate_77"]]
    shown = [
        Quotes(title="Messages", quotes=[Quote("hi Zelda, buy gold")]),
        Quotes(title="Replies", quotes=[Quote("secret words")], names_others=True),
        Network(title="Network", nodes=["accused", "friend"], edges=[(0, 1, 1.0)], names_others=True),
        Bars(
            title="The player on",
            about="zelda's map",
            labels=["1"],
            own=[1],
            other=[2],
            other_name=mention(0),
            accounts=["friend"],
        ),
        Card(title="Profile", rows=profile),
        Timeline(title="Sessions", labels=["zelda-duel", "from 94"], values=[0, 1]),
        track(),
    ]
    reasons = [
        reason("Copies {account} {} of the time (typical player: 1)", "94%", accounts=["mate_77"]),
        reason("Repeats one message", quote="hi Zelda, buy gold"),
        reason("Its sponsor is {quote}", quote="zelda"),
    ]
    profiles = {
        "account": ["mate_77", "94", "094", "from", "p"],
        "name": ["Ringo S.", "the", "Followers", "Player", None],
        "screen_name": [None, None, None, None, "ZELDA"],
    }
    bots = answer("bots", suspects(["accused"], reasons=[reasons]), shown)
    show(findings(bots, logs={"profiles": pl.DataFrame(profiles)}))
    page.keyboard.press("b")
    page.get_by_label("Note").fill("private note")
    path = download("Export for an appeal")
    source = path.read_text(encoding="utf-8")
    for other in ("zelda", "secret words", "friend", "ringo", "mate_77", "stranger", "private note"):
        assert other not in source.lower()

    page.goto(path.as_uri())
    expect(page.locator(".reasons li")).to_have_text(
        [
            "Copies [another player] 94% of the time (typical player: 1).",
            "Repeats one message.",
            "Its sponsor is [player].",
        ]
    )
    expect(page.locator("q")).to_have_text("hi [player], buy gold")
    expect(page.locator(".bars strong")).to_have_text("The player on [player]'s map")
    expect(page.locator(".card tr").nth(1).locator("td")).to_have_text(["Followers", "1,094"])
    expect(page.locator(".timeline")).to_contain_text("from 94")
    page.get_by_role("slider").fill("0")
    expect(page.locator(".reading")).to_contain_text("0.0 s")


@in_chromium
def test_each_account_of_a_pair_gets_an_appeal_without_the_other(page, show, download):
    reasons = [[reason("{account} plays like {account}, which is banned", accounts=["kim-2", "kim"])]]
    sides = Scatter(title="Habit", groups={mention(0): [(0, 0)], mention(1): [(1, 1)]}, accounts=["kim", "kim-2"])
    rows = suspects(["kim"], reasons=reasons, account_b=["kim-2"], evader=["kim-2"]).rename({"account": "account_a"})
    show(findings(answer("aliases", rows, [sides]), names={"kim": "Elder"}))
    expect(page.locator(".case .legend li")).to_have_text(["kim-2", "Elder"])
    newer, older = (download(f"Appeal of {who}").read_text(encoding="utf-8") for who in ("kim-2", "Elder"))
    assert "kim-2 plays like [another player]" in re.sub("<.*?>", "", newer)
    assert "Elder" not in newer
    assert "[another player] plays like Elder kim," in re.sub("<.*?>", "", older)
    assert "kim-2" not in older


@in_chromium
def test_a_takeover_appeal_does_not_say_whom_the_session_resembles(page, show, download):
    reasons = [[reason("It plays like the account {account}", accounts=["4711"])]]
    rows = suspects(["owner"], reasons=reasons, session=["s1 with Somebody"], resembles=["4711"])
    rows = pl.concat([rows, suspects(["4711"], "clear", session=["s"])], how="diagonal")
    show(findings(answer("takeovers", rows), names={"4711": "Booster"}), "takeovers")
    expect(page.locator(".particulars")).to_contain_text("Booster 4711")
    source = download("Export for an appeal").read_text(encoding="utf-8")
    assert "s1 with [player]" in source
    assert "4711" not in source
    assert "Booster" not in source


@in_chromium
def test_a_real_scans_appeal_names_no_other_account(page, download, tmp_path):
    playtell.simulate(tmp_path / "logs", accounts=60, tables=("chat",))
    found = playtell.scan(tmp_path / "logs", labels=tmp_path / "logs/truth/labels.csv", only="bots", out=tmp_path)
    page.goto(f"{(tmp_path / 'report.html').as_uri()}#bots")
    accused = found.bots["account"][0]
    page.goto(f"{page.url}?account={accused}".replace("#bots", "#everyone"))
    expect(page.locator(".who code")).to_have_text(accused)
    expect(page.locator(".case .network")).to_be_attached()
    page.goto(download("Export for an appeal").as_uri())
    expect(page.locator("q").first).to_be_visible()
    words = set(re.findall(r"\w+", page.locator("#case").evaluate("(all) => all.outerHTML")))
    named = {account for account, name in found.names.iter_rows() if words & {account, name}}
    assert named == {accused}
