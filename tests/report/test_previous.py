import polars as pl
import pytest
from playwright.sync_api import expect
from service.harness import in_chromium

import playtell
from playtell.errors import InputError
from playtell.previous import Previous
from playtell.questions import Answer
from playtell.report.overview import overview

RULES = [{"name": "rich", "query": "SELECT account FROM features WHERE gold > 100", "says": "Is rich"}]


def scan(rich, out, **options):
    accounts = [f"p{n}" for n in range(30)]
    rows = pl.DataFrame({"account": accounts, "gold": [500 if each in rich else 5 for each in accounts]})
    return playtell.scan({"features": rows}, rules=RULES, only="rules", out=out, **options)


def labels_of(findings):
    return {account: rest for account, *rest in findings.labels.as_table().select("account", "label", "reason").rows()}


def test_only_what_was_no_suspect_before_is_new_also_in_one_folder(tmp_path):
    assert "new" not in scan(["p1", "p2"], tmp_path).rules.columns
    found = scan(["p2", "p3"], tmp_path, previous=tmp_path)
    assert dict(pl.read_csv(tmp_path / "rules.csv").select("account", "new").rows()) == {"p2": False, "p3": True}
    assert found.accounts.filter("new")["account"].to_list() == ["p3"]
    assert found.summary["questions"]["rules"]["new"] == 1
    assert not scan(["p2", "p3"], tmp_path, previous=tmp_path).rules["new"].any()


def test_a_pair_is_the_same_either_way_round_and_a_clear_one_is_not_new(tmp_path):
    before = Previous(tmp_path, {"aliases": pl.DataFrame({"a": ["x"], "b": ["y"]})}, pl.DataFrame(), {})
    rows = pl.DataFrame(
        {"account_a": ["y", "x", "z"], "account_b": ["x", "z", "y"], "verdict": ["flagged", "review", "clear"]}
    )
    assert before.with_new(Answer("aliases", rows, [])).rows["new"].to_list() == [False, True, False]


def test_marks_go_on_from_scan_to_scan_and_lifted_bans_do_not(tmp_path):
    scan(["p1", "p2"], tmp_path, labels=["p8", "p9"])
    (tmp_path / "labels.csv").write_text(
        "account,label,reason,question,session\np8,bot,,,\np9,bot,,,\np4,bot,bot: sells gold,,\n"
        "p5,,ask his guild,,\np1,cleared,won a lottery,rules,rich\n"
    )
    marks = {"p4": ["bot", "bot: sells gold"], "p5": [None, "ask his guild"], "p1": ["cleared", "won a lottery"]}
    for _ in range(2):
        found = scan(["p1", "p2"], tmp_path, labels=["p9"], previous=tmp_path)
        assert labels_of(found) == marks | {"p9": ["bot", None]}
        assert found.queue.waiting["accounts"].to_list() == [["p2"]]
        assert {each.table: each.rows for each in overview(found).read}["labels"] == 1
        assert f"Marks, notes and labels carried forward from {tmp_path}: 3." in found.summary["notes"]
    scan(["p1"], tmp_path, labels={"p4": "human", "p9": "bot"}, previous=tmp_path)
    kept = labels_of(scan(["p1"], tmp_path, previous=tmp_path))
    assert kept == marks | {"p4": ["human", "sells gold"], "p9": ["bot", None]}


@pytest.mark.parametrize(
    ("name", "emptied"), [("banned-players.json", "[]"), ("bans.csv", "account\n"), ("bans.txt", "")]
)
def test_the_last_ban_to_leave_a_list_among_the_logs_is_lifted_too(tmp_path, name, emptied):
    def banned(text):
        (tmp_path / name).write_text(text)
        found = playtell.scan(tmp_path, only="bots", out=tmp_path / "out", previous=tmp_path / "out")
        return found.labels.rows.filter("banned")["account"].to_list()

    (tmp_path / "chat.csv").write_text("account,text\np1,hello\np2,hi\n")
    assert banned('[{"uuid": "p1"}]' if name.endswith("json") else "account\np1\n") == ["p1"]
    assert banned(emptied) == []


def test_a_note_outlasts_whatever_the_ban_list_comes_to_say(tmp_path):
    def bans(**reasons):
        return pl.DataFrame({"account": list(reasons), "reason": list(reasons.values())})

    scan([], tmp_path, labels=bans(p1=None, p2="botting", p3="abuse", p4="botting", p6="macros"))
    (tmp_path / "labels.csv").write_text(
        "account,label,reason\np1,bot,bot: appealed\np2,bot,bot: botting since May\np3,banned,abuse\np3,,said sorry\n"
        "p4,bot,bot: his brother?\np5,,ask his guild\np6,bot,macros\n"
    )
    for _ in range(2):
        today = bans(p1=None, p2="botting", p3="abuse", p5="aimbot", p6="scripts")
        scan([], tmp_path, labels=today, previous=tmp_path)
        assert set(pl.read_csv(tmp_path / "labels_used.csv").select("account", "label", "reason").rows()) == {
            ("p1", "bot", "bot: appealed"),
            ("p2", "bot", "bot: botting since May"),
            ("p3", "banned", "abuse"),
            ("p3", None, "said sorry"),
            ("p4", None, "his brother?"),
            ("p5", "cheater", "aimbot; ask his guild"),
            ("p6", "bot", "scripts"),
        }


def test_a_folder_that_holds_no_scan_is_refused(tmp_path):
    with pytest.raises(InputError, match="earlier scan"):
        scan([], tmp_path / "out", previous=tmp_path)


@in_chromium
def test_the_report_filters_what_is_new_and_has_the_marks_that_were_never_downloaded(tmp_path, page):
    scan(["p1", "p2"], tmp_path / "first")
    page.goto((tmp_path / "first" / "report.html").as_uri())
    page.get_by_role("button", name="No offence").click()
    expect(page.locator("#marked")).to_have_text("1 marked")
    scan(["p1", "p2"], tmp_path / "second", previous=tmp_path / "first")
    scan(["p1", "p2", "p3"], tmp_path / "third", previous=tmp_path / "second")
    page.goto((tmp_path / "third" / "report.html").as_uri())
    expect(page.locator("#marked")).to_have_text("1 marked")
    expect(page.get_by_text("3 players to look at, 1 with something new").first).to_be_visible()
    page.get_by_role("link", name="New 1").click()
    expect(page.locator(".queue .title")).to_have_text(["p3"])
