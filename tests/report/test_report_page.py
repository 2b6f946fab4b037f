import numpy as np
import polars as pl
from accessibility import violations
from playwright.sync_api import expect
from report.samples import HOSTILE, answer, every_picture, findings, pairs, suspects
from service.harness import in_chromium

from playtell.pictures import Card, Dendrogram, Network, Quote, Quotes, mention
from playtell.prose import reason
from playtell.questions.answering import accounts_beyond_chance

STEAM = ["76561198000000001", "76561198000000002", "76561198000000003"]
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


def listed(page):
    return page.locator(".queue .title")


def test_players_text_stays_text_everywhere(page, show):
    rows = suspects([HOSTILE, "__proto__"], reasons=[[HOSTILE], []])
    bots = answer("bots", rows, every_picture(HOSTILE), notes=[HOSTILE], overview=every_picture(HOSTILE))
    chat = pl.DataFrame({"account": [HOSTILE], "text": [HOSTILE], "receiver": ["__proto__"]})
    skipped = [{"path": HOSTILE, "why": HOSTILE}]
    show(findings(bots, names={HOSTILE: HOSTILE + "!"}, logs={"chat": chat}, notes=[HOSTILE], skipped=skipped))
    expect(page.locator(".case .reasons")).to_contain_text("</script><script>window.hacked=1</script>")
    expect(page.locator(".finding .picture")).to_have_count(len(every_picture()))
    expect(page.locator(".transcript q")).to_contain_text("<img src=x")
    assert page.locator("img").count() == 0
    text = page.locator("main").text_content()
    assert "\u202e" not in text
    assert "\x1b" not in text


def test_one_queue_with_filters_an_order_and_a_search_of_everybody(page, show):
    accounts = [*STEAM, "17", "7", "quiet"]
    verdicts = ["flagged"] * 3 + ["clear"] * 2 + ["unknown"]
    reasons = [["Floods"], ["Is on a timer"], ["Floods"], [], [], ["It says little"]]
    takeovers = answer("takeovers", suspects(["17"], "review", session=["s"]))
    bots = answer("bots", suspects(accounts, verdicts, reasons=reasons))
    show(findings(bots, takeovers, names={STEAM[1]: "Ann"}, labels={"account": STEAM[:1]}, period=["2026-01-05"] * 2))
    expect(page.locator(".tools")).to_contain_text("3 players to look at 1 account examined, 2026-01-05.")
    expect(listed(page)).to_have_text([f"Ann {STEAM[1]}", STEAM[2], "17"])
    page.get_by_label("Order").select_option("name")
    expect(listed(page)).to_contain_text(["17", STEAM[2], "Ann"])
    page.get_by_label("Order").select_option("")
    for chip, shown in (("Takeovers 1", "17"), ("Settled 1", STEAM[0])):
        page.get_by_role("link", name=chip).click()
        expect(listed(page)).to_have_text([shown])
    for query, first in [("aNN", "Ann"), ("timer", "Ann"), ("7", "7"), ("quiet", "quiet")]:
        page.get_by_role("searchbox").fill(query)
        expect(page.locator(".who bdi")).to_have_text(first)
    expect(page.locator(".verdicts dd")).to_contain_text(["unknownIt says little.", "unknownIt has too little play"])
    page.get_by_role("searchbox").fill("nobody at all")
    expect(page.locator(".foot")).to_contain_text("Nothing matches")


def test_the_address_holds_the_view_for_back_a_reload_and_a_link(page, show):
    rows = suspects(["ann", "bob", "c&d #1", "dee"], reasons=[[reason("Copies {account}", accounts=["c&d #1"])]] * 4)
    show(findings(answer("bots", rows)))
    who = page.locator(".who")
    page.keyboard.type("jjk")
    expect(who).to_have_text("bob")
    page.locator(".reasons").get_by_role("link").click()
    expect(who).to_have_text("c&d #1")
    shared = page.url
    page.evaluate("history.back()")
    expect(who).to_have_text("bob")
    page.keyboard.type("/dee")
    page.reload()
    expect(listed(page)).to_have_text(["dee"])
    expect(page.locator("#marked")).to_be_empty()
    page.goto("about:blank")
    page.goto(shared)
    expect(who).to_have_text("c&d #1")


@in_chromium
def test_a_players_file_has_every_answer_and_what_he_did(page, show):
    days = [1.7e9 + 86400 * day for day in range(3)]
    chat = pl.DataFrame(
        {
            "account": "lent",
            "name": ["Old", "Old", "New"],
            "time": days,
            "session": list("abc"),
            "text": "hi",
            "receiver": "pal",
        }
    )
    reports = pl.DataFrame({"account": ["lent"], "reporter": ["pal"], "reason": ["boosting"]})
    rows = suspects(["lent"] * 3, ["flagged", "review", "clear"], session=list("bca"), run=[1, 1, None])
    takeovers = answer("takeovers", rows, tables={"takeover_accounts": accounts_beyond_chance(rows, 0.001)})
    bots = answer("bots", suspects(["lent", "pal"], "clear"))
    show(findings(bots, takeovers, names={"lent": "New"}, logs={"chat": chat, "reports": reports}), "queue?q=old")
    expect(page.locator(".identity")).to_contain_text("New lentAlso called Old")
    expect(page.locator(".verdicts dd")).to_contain_text(["clear", "flagged0.902 of 3 sessions, like 1 innocent in"])
    expect(page.locator(".finding .subject")).to_have_text("2 sessions")
    expect(page.locator(".strip svg .suspect")).to_have_count(2)
    expect(page.locator(".transcript q")).to_have_text(["hi"] * 3)
    expect(page.get_by_role("group", name="Reports")).to_contain_text("boosting")
    page.get_by_role("group", name="Contacts").get_by_role("link").click()
    expect(page.locator(".who")).to_have_text("pal")


@in_chromium
def test_an_account_that_is_asked_for_gets_its_whole_file_whatever_its_verdict(page, show):
    chat = pl.DataFrame({"account": ["fine"] * 300 + ["other"] * 300, "text": "hi", "time": np.arange(600) * 1e3})
    bots = answer("bots", suspects(["bot", "fine", "other"], ["flagged", "clear", "clear"]), every_picture()[:1])
    show(findings(bots, logs={"chat": chat}), "", asked=["fine"])
    expect(page.locator(".transcript q")).to_have_count(300)
    page.get_by_role("button", name="Bots").click()
    expect(page.locator(".finding .picture")).to_have_count(1)
    expect(listed(page)).to_have_text(["bot"])
    page.get_by_role("searchbox").fill("other")
    expect(page.locator(".activity")).to_contain_text("The latest 50 of 300")


def test_a_phone_shows_the_queue_or_a_file_keeps_numbers_whole_and_never_scrolls_sideways(page, show):
    header = ["Signal", *(f"Sessions of {account}" for account in STEAM[:2]), "Likeness", "Nearest strangers"]
    cards = [
        Card(title="Wide", header=header, rows=[["movement", "1,204", "12", "0.87", "-0.05"]]),
        Card(title="Profile", rows=[["Bio", "w" * 200, ""], ["Followers", "1,234,567", "10,432"]]),
    ]
    page.set_viewport_size({"width": 360, "height": 700})
    show(findings(answer("bots", suspects(["x" * 300]), cards + every_picture("y" * 300))))
    expect(page.locator(".case")).to_be_hidden()
    listed(page).click()
    page.get_by_text("more pictures").click()
    lines = page.locator(".finding td bdi").evaluate_all("(all) => all.map((cell) => cell.getClientRects().length)")
    assert [count > 1 for count in lines[:11]] == [False] * 6 + [True] + [False] * 4
    assert page.evaluate(OVERFLOW) <= 0
    page.evaluate("history.back()")
    expect(listed(page)).to_be_visible()
    assert page.evaluate(OVERFLOW) <= 0
    page.get_by_role("link", name="About this scan").click()
    assert page.evaluate(OVERFLOW) <= 0


@in_chromium
def test_axe_finds_nothing_in_a_file_a_group_or_the_page_about_the_scan(page, show):
    bots = answer("bots", suspects(["r1", "r2", "r3"], ring=[1] * 3), every_picture()[:1])
    takeovers = answer("takeovers", suspects(["somebody"] * 2, session=["1", "2"], run=[1, 1]), every_picture())
    show(findings(bots, takeovers, simulated=True))
    assert violations(page) == []
    page.keyboard.type("jc")
    page.get_by_text("more pictures").click()
    assert violations(page) == []
    page.get_by_role("link", name="About this scan").click()
    assert violations(page) == []


@in_chromium
def test_a_question_with_no_rows(page, show):
    show(findings(answer("aliases", pairs([]))), "aliases")
    expect(page.locator(".foot")).to_contain_text("There is nobody here")
    page.keyboard.type("jc")


@in_chromium
def test_that_no_rule_matched_does_not_show_an_account_as_clear(page, show):
    rules = answer("rules", suspects(["caught"]).with_columns(rule=pl.lit("gifts"), shadow=False))
    show(findings(answer("bots", suspects(["caught", "quiet"], ["clear", "unknown"])), rules), "everyone")
    expect(page.locator(".queue li", has_text="quiet").locator(".verdict")).to_have_text("unknown")


def crowd(count, digits):
    random = np.random.default_rng(0)
    accounts = pl.Series([random.bytes(digits // 2).hex() for _ in range(count)])
    rows = suspects(["", ""], ["flagged", "clear"])[[0] * 1000 + [1] * (count - 1000)]
    return rows.with_columns(account=accounts, score=0.9 - pl.int_range(count) / 2e5)


@in_chromium
def test_a_hundred_thousand_accounts_and_every_suspects_evidence_fit_in_ten_megabytes(page, show, tmp_path):
    rows = crowd(100_000, 32)
    show(findings(answer("bots", rows, [Quotes(title="Lines", quotes=[Quote("buy gold")])])))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page.get_by_role("searchbox").fill(rows["account"][999])
    expect(page.locator(".finding q")).to_have_text("buy gold")
    page.get_by_role("searchbox").fill(rows["account"][-1])
    expect(page.locator(".verdicts dd")).to_have_text("clear0.40")
    expect(page.locator(".activity")).to_contain_text("leaves out this player's activity: scan with --account")


@in_chromium
def test_what_does_not_fit_is_left_out_and_said(page, show, download, tmp_path):
    rows = crowd(16_000, 800)
    show(findings(answer("bots", rows), labels={"account": rows["account"][8_000:]}))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    expect(page.locator(".foot")).to_contain_text("of 16,001 accounts; accounts.csv has all")
    page.keyboard.press("b")
    assert download("Download labels").name == "marks-only.csv"
    expect(page.get_by_role("alert")).to_contain_text("only your marks")


@in_chromium
def test_reasons_and_pictures_link_players_by_name_and_by_uuid_only_among_namesakes(page, show):
    ann, bob, twin = (f"069a79f4-44e9-4726-a5be-fca90e38aaf{digit}" for digit in "123")
    reasons = [[reason("Copies {account} and {account}", accounts=[ann, bob])], [], [], []]
    rows = suspects(["a", ann, bob, twin], ["flagged"] + ["clear"] * 3, reasons=reasons)
    shown = [
        Card(title=f"Beside {mention(0)}", rows=[], accounts=[ann]),
        Network(title="Ties", nodes=["a", ann], edges=[(0, 1, 1.0)]),
        Dendrogram(title="Kin", leaves=["a", ann], merges=[(0, 1, 1.0)]),
    ]
    show(findings(answer("bots", rows, shown), names={ann: "Ann", bob: "Bob", twin: "Bob"}))
    expect(page.locator(".reasons")).to_have_text(f"Copies Ann and Bob {bob}.")
    expect(page.locator(f".finding .gallery a[href*='{ann}']")).to_have_text(["Ann"] * 3)


@in_chromium
def test_a_reason_reads_as_it_does_in_the_tables(page, show):
    said = reason("Sent {} messages to {} other accounts in {} sessions", 1, 1, 11)
    found = findings(answer("bots", suspects(["a"], reasons=[[said]])))
    show(found)
    assert found.bots["reasons"][0] == "Sent 1 message to 1 other account in 11 sessions."
    expect(page.locator(".reasons li")).to_have_text(found.bots["reasons"][0])
