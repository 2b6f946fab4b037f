import numpy as np
import polars as pl
from playwright.sync_api import expect
from report.samples import HOSTILE, answer, every_picture, findings, suspects, track
from service.harness import in_chromium

from playtell.pictures import Card, Dendrogram, Network, mention
from playtell.prose import reason
from playtell.questions.answering import accounts_beyond_chance

STEAM = ["76561198000000001", "76561198000000002", "76561198000000003"]


def listed(page):
    return page.locator(".view:visible .list tbody td:first-child bdi")


def test_players_text_stays_text_everywhere(page, show):
    rows = suspects([HOSTILE, "__proto__"], reasons=[[HOSTILE], []], label=[HOSTILE, None])
    bots = answer("bots", rows, every_picture(HOSTILE), notes=[HOSTILE], overview=every_picture(HOSTILE))
    show(findings(bots, names={HOSTILE: HOSTILE + "!"}, notes=[HOSTILE], skipped=[{"path": HOSTILE, "why": HOSTILE}]))
    expect(page.locator(".case .reasons")).to_contain_text("</script><script>window.hacked=1</script>")
    expect(page.locator(".case .picture")).to_have_count(9)
    assert page.locator("img").count() == 0
    text = page.locator("main").text_content()
    assert "\u202e" not in text
    assert "\x1b" not in text


def test_search_sort_and_filters(page, show):
    accounts = [*STEAM, "17", "7", "quiet"]
    verdicts = ["flagged"] * 3 + ["clear"] * 2 + ["unknown"]
    scores = {"chat_score": [0.9, 0.1, 0.5, 0.2, 0.0, None], "keys_score": [0.1] * 6}
    rows = suspects(accounts, verdicts, **scores, ring=[1, None, 1, None, None, None])
    show(findings(answer("bots", rows), names={STEAM[1]: "Ann"}, labels={"account": STEAM[:1]}))
    expect(listed(page)).to_have_text(["Ann", STEAM[2]])
    expect(page.locator(".who")).to_contain_text(f"Ann {STEAM[1]}")

    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name="chat").click()
    expect(listed(page)).to_have_text([STEAM[0], STEAM[2], "17", "Ann", "7", "quiet"])
    page.get_by_role("link", name="2 accounts").click()
    expect(listed(page)).to_have_text([STEAM[0], STEAM[2]])

    page.reload()
    for query, first in [("aNN", "Ann"), (STEAM[2], STEAM[2]), ("7", "7"), ("quiet", "quiet")]:
        page.get_by_role("searchbox").fill(query)
        expect(listed(page).first).to_have_text(first)
    expect(page.locator(".standing")).to_have_text("unknown too little data to say")
    page.get_by_role("searchbox").fill("nobody")
    expect(page.locator(".foot")).to_contain_text("Nothing matches")


def test_the_keyboard_moves_between_cases_and_a_reload_keeps_the_place(page, show):
    show(findings(answer("bots", suspects(["a1", "b2", "c3"]))))
    for key in "jjk":
        page.keyboard.press(key)
    expect(page.locator(".who")).to_have_text("b2")
    page.reload()
    expect(page.locator(".who")).to_have_text("b2")
    page.keyboard.type("/b")
    expect(listed(page)).to_have_text(["b2"])
    expect(page.locator("#marked")).to_be_empty()


def test_back_returns_to_the_player_who_was_shown(page, show):
    rows = suspects(["ann", "bob", "cyd", "dee"], ring=[1, None, None, 1])
    show(findings(answer("bots", rows), answer("takeovers", suspects(["cyd"], session=["s"]))))
    who = page.locator(".view:visible .who")
    page.keyboard.press("j")
    page.get_by_role("searchbox").fill("dee")
    page.get_by_role("link", name="2 accounts").click()
    expect(who).to_have_text("ann")
    page.get_by_role("link", name="Takeovers 1").click()
    page.locator(".view:visible .elsewhere").get_by_role("link", name="bots").click()
    expect(listed(page)).to_have_text(["cyd"])
    for player, others in (("cyd", ["cyd"]), ("ann", ["ann", "dee"]), ("dee", ["dee"])):
        page.evaluate("history.back()")
        expect(listed(page)).to_have_text(others)
        expect(who).to_have_text(player)
    expect(page.get_by_role("searchbox")).to_have_value("dee")


@in_chromium
def test_an_unknown_verdict_gives_its_reason(page, show):
    show(findings(answer("bots", suspects(["a"], "unknown", reasons=[["It is exempt"]]))))
    expect(page.locator(".standing")).to_have_text("unknown")
    expect(page.locator(".reasons")).to_have_text("It is exempt.")


def test_a_phone_keeps_numbers_whole_and_goes_back_to_the_list(page, show):
    header = ["Signal", *(f"Sessions of {account}" for account in STEAM[:2]), "Likeness", "Nearest strangers"]
    cards = [
        Card(title="Wide", header=header, rows=[["movement", "1,204", "12", "0.87", "-0.05"]]),
        Card(title="Profile", rows=[["Bio", "w" * 200, ""], ["Followers", "1,234,567", "10,432"]]),
    ]
    page.set_viewport_size({"width": 390, "height": 700})
    show(findings(answer("bots", suspects(["a"]), cards)))
    listed(page).click()
    lines = page.locator(".case td bdi").evaluate_all("(all) => all.map((cell) => cell.getClientRects().length)")
    assert [count > 1 for count in lines] == [False] * 6 + [True] + [False] * 4
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
    page.evaluate("history.back()")
    expect(listed(page)).to_be_visible()


def test_the_slider_replays_a_track(page, show):
    show(findings(answer("anomalies", suspects(["a"], session=["s"]), [track()])), "anomalies")
    cursor, reading = page.locator(".cursor").first, page.locator(".replay .reading")
    before = float(cursor.get_attribute("cx"))
    page.get_by_role("slider").press("ArrowRight")
    expect(reading).to_contain_text("10.0 s, speed 1,641")
    assert float(cursor.get_attribute("cx")) > before + 100
    page.get_by_role("slider").fill("77")
    page.get_by_role("button", name="Play").click()
    expect(reading).to_contain_text("19.8 s")


@in_chromium
def test_accounts_are_ranked_beyond_chance_and_lead_to_their_sessions(page, show):
    accounts = ["busy", "boosted", "boosted", *["busy"] * 50]
    rows = suspects(accounts, ["flagged"] * 3 + ["clear"] * 50, session=[f"s{at}" for at in range(53)])
    tables = {"takeover_accounts": accounts_beyond_chance(rows, 0.001)}
    show(findings(answer("takeovers", rows, tables=tables)), "takeovers")
    page.get_by_role("link", name="By account").click()
    expect(listed(page)).to_have_text(["boosted", "busy"])
    page.get_by_role("link", name="boosted").click()
    expect(listed(page)).to_have_text(["boosted", "boosted"])


def test_a_phone_shows_the_list_or_the_case_and_never_scrolls_sideways(page, show):
    page.set_viewport_size({"width": 360, "height": 700})
    show(findings(answer("bots", suspects(["x" * 300]), every_picture("y" * 300))))
    overflow = "document.documentElement.scrollWidth - innerWidth"
    expect(page.locator(".case")).to_be_hidden()
    for link in (listed(page), page.get_by_role("button", name="List"), page.get_by_role("link", name="Overview")):
        link.click()
        assert page.evaluate(overflow) <= 0


@in_chromium
def test_a_question_with_no_rows(page, show):
    rows = suspects([]).with_columns(account_b=pl.col("account")).rename({"account": "account_a"})
    show(findings(answer("aliases", rows)), "aliases")
    expect(page.locator(".foot")).to_contain_text("Nothing matches")
    page.keyboard.type("jb")


def crowd(count, digits):
    random = np.random.default_rng(0)
    accounts = pl.Series([random.bytes(digits // 2).hex() for _ in range(count)])
    rows = suspects(["", ""], ["flagged", "clear"])[[0] * 2000 + [1] * (count - 2000)]
    scores = {"chat_score": random.random(count), "keys_score": random.random(count)}
    return rows.with_columns(account=accounts, score=0.9 - pl.int_range(count) / 1e7, **scores)


@in_chromium
def test_a_hundred_thousand_accounts_are_all_there_within_ten_megabytes(page, show, tmp_path):
    rows = crowd(100_000, 32)
    show(findings(answer("bots", rows, every_picture()[:3])))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page.get_by_role("searchbox").fill(rows["account"][-1])
    expect(listed(page)).to_have_text([rows["account"][-1]])


@in_chromium
def test_what_does_not_fit_is_left_out_and_said(page, show, download, tmp_path):
    rows = crowd(20_000, 800)
    show(findings(answer("bots", rows), labels={"account": rows["account"][10_000:]}))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    expect(page.locator(".foot")).to_contain_text("of 20,000 rows; bots.csv has all")
    page.keyboard.press("b")
    assert download("Download labels").name == "marks-only.csv"
    expect(page.get_by_role("alert")).to_contain_text("only your marks")


@in_chromium
def test_reasons_and_pictures_call_players_by_name_and_by_uuid_only_among_namesakes(page, show):
    ann, bob, twin = (f"069a79f4-44e9-4726-a5be-fca90e38aaf{digit}" for digit in "123")
    rows = suspects(["a"], reasons=[[reason("Copies {account} and {account}", accounts=[ann, bob])]])
    shown = [
        Card(title=f"Beside {mention(0)}", rows=[], accounts=[ann]),
        Network(title="Ties", nodes=["a", ann], edges=[(0, 1, 1.0)]),
        Dendrogram(title="Kin", leaves=["a", ann], merges=[(0, 1, 1.0)]),
    ]
    show(findings(answer("bots", rows, shown), names={ann: "Ann", bob: "Bob", twin: "Bob"}))
    assert page.locator("#bots .reasons").inner_text() == f"Copies Ann and Bob ({bob})."
    drawn = " ".join(page.locator("#bots .gallery :is(text, figcaption)").all_text_contents())
    assert (drawn.count("Ann"), drawn.count("069a")) == (3, 0)
