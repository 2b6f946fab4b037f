import re

import polars as pl
import pytest
from report.samples import HOSTILE, answer, findings, pairs, suspects

from playtell.cli.terminal import print_comparisons, print_findings
from playtell.evaluation import Comparison


@pytest.fixture(autouse=True)
def _eighty_plain_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")


def test_the_summary_says_what_was_read_skipped_and_found(capsys):
    files = [
        {"path": f"day{day:02}.csv", "table": "chat", "rows": 9, "columns": {"uid": "account"}} for day in range(30)
    ]
    found = findings(
        answer("bots", suspects(["old", "new", "fine"], ["flagged", "review", "clear"]), notes=["Mind this."]),
        names={"new": "Ann"},
        labels={"account": ["old"]},
        tables={"chat": 270},
        files=[*files, {"path": "bans.txt", "table": "labels", "rows": 1, "columns": {}}],
        skipped=[{"path": "README.md", "why": "It is no table."}] * 25,
        report="out/report.html",
        simulated=True,
    )
    print_findings(found)
    out = capsys.readouterr().out
    for expected in (
        "This data is simulated",
        "1 player to look at (1 account examined)\n  review   Ann (new)  bots  0.90\n           Repeats itself.",
        "chat: 270 rows from 30 files, day00.csv to day29.csv",
        "uid → account",
        "labels: 1 row from bans.txt",
        "README.md and 22 more: It is no table.",
        "1 innocent in 1,000 at flagged; the rate is estimated",
        "Mind this.",
        "anomalies, ",
        "wallhacks and X-ray",
        "Report: out/report.html",
    ):
        assert expected in out


def test_a_terminal_gets_each_player_once_on_one_screen(capsys, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "NO_COLOR": "1", "LINES": "24", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    names = [f"bot{at}" for at in range(60)]
    bots = suspects(names, ring=[1] * 50 + [None] * 10, reasons=[["long " * 60]] * 60)
    others = answer("takeovers", suspects(["bot0", "bot50"], session=["s"] * 2)), answer("aliases", pairs([]))
    print_findings(findings(answer("bots", bots, notes=["A note."] * 30), *others, report="report.html"))
    lines = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) == 80
    assert [line.split(maxsplit=1)[1].removesuffix("  0.90") for line in lines[1:7:2]] == [
        "bot0, bot1 and 48 more  bots",
        "bot50  takeovers, bots",
        "bot51  bots",
    ]


def test_players_text_stays_text(capsys):
    rows = suspects(["[clan]Bob"], reasons=[[HOSTILE]])
    print_findings(findings(answer("bots", rows), names={"[clan]Bob": ":smile:\x07"}, notes=[HOSTILE]))
    out = capsys.readouterr().out
    assert r":smile:\x07 ([clan]Bob)" in out
    assert out.count(r"[/b]\x1b[2J\u202eevil") == 2


def test_too_little_data_does_not_read_as_no_suspects(capsys):
    print_findings(findings(answer("bots", suspects(["a"], "unknown"))))
    assert "Too little data to say" in capsys.readouterr().out


def test_like_lists_the_nearest_accounts_even_when_they_are_clear(capsys):
    rows = suspects(["a", "a"], "clear", account_b=["b", "c"]).rename({"account": "account_a"})
    print_findings(findings(answer("aliases", rows), like="a"))
    assert "clear    a and b  aliases  0.90\n  clear    a and c" in capsys.readouterr().out


def test_a_wide_comparison_fits_and_loses_no_figure(capsys):
    figures = {
        f"figure_{at}{end}": [0.1 * at + shift, None]
        for at in range(1, 9)
        for end, shift in [("", 0.05), ("_low", 0.01), ("_high", 0.09)]
    }
    rows = pl.DataFrame({"method": ["forest", "forest"], "share": [0.1, 0.0002], **figures, "seconds": [1234.5, 2.0]})
    print_comparisons([Comparison("bots", "Bots", rows, ["A note."])])
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    first_row = " ".join(line for line in lines if line.split()[:2] == ["forest", "0.100"])
    for figure in [*(f"0.{at}50 (0.{at}10–0.{at}90)" for at in range(1, 9)), "1,234.5"]:
        assert figure in first_row
    assert any(line.startswith("forest  0.0002") for line in lines)


def test_a_uuid_is_shown_only_to_tell_namesakes_apart(capsys):
    names = {f"0000000{number}-0000-4000-8000-000000000000": name for number, name in enumerate(["Ann", "Bo", "Bo"])}
    print_findings(findings(answer("bots", suspects(list(names))), names=names))
    out = capsys.readouterr().out
    assert " Ann  " in out
    assert " Bo (00000001-" in out
