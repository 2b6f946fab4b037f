import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import playtell
from playtell.cli import main
from playtell.errors import InputError
from playtell.runner import sandbox
from playtell.scorers import rules as scorer

EXAMPLES = Path(__file__).parents[1] / "examples" / "rules.toml"
DAY = 1_700_000_000.0
PLAYERS = [f"p{n:02}" for n in range(40)]
CHAT = pl.DataFrame(
    [(player, DAY + 60 * n, f"line {n}") for player in PLAYERS for n in range(4)]
    + [("p07", DAY + 3600 * n, "buy cheap gold at shop.com") for n in range(1, 25)],
    ["account", "time", "text"],
    orient="row",
)
TRADES = pl.DataFrame(
    [("p01", "p02", 900_000.0), ("p01", "p03", 800_000.5), ("p04", "p02", 5.0)],
    ["account", "receiver", "amount"],
    orient="row",
)
LOGINS = pl.DataFrame({"account": ["p05", "p06", "p08"], "address": ["203.0.113.7", "203.0.113.7", "198.51.100.2"]})
LOGS = {"chat": CHAT, "trades": TRADES}
LABELS = {"p01": "bot", "p02": "human", "p09": "exempt"}


def rule(name, query, says="Matched", **more):
    return {"name": name, "query": query, "says": says, **more}


def only(*accounts):
    return f"SELECT account FROM chat WHERE account IN ({', '.join(map(repr, accounts))})"


@pytest.fixture(scope="module")
def mixed():
    rules = [
        rule("unparsed", "SELEC account"),
        rule("flags", only("p01", "p09"), verdict="flagged"),
        rule("no column", "SELECT nope FROM chat"),
        rule("no account", "SELECT text FROM chat"),
        rule("no table", "SELECT account FROM keys"),
        rule("no value", only("p01"), "Has {much}"),
        rule("no verdict", only("p01"), verdict="ban"),
        rule("flags", only("p02")),
        rule("everyone", "SELECT account FROM chat", verdict="flagged"),
        rule("most", "SELECT account FROM chat WHERE account < 'p20'", at_most=0.5),
        rule("texts", "SELECT text AS account FROM chat"),
        rule("file", "SELECT * FROM READ_CSV ('anything.csv')"),
        rule(
            "shouted",
            "SELECT ACCOUNT, MAX(Text) AS Line, 'It''s SUM(' AS \"Odd\" -- who's (this\nFROM CHAT "
            "WHERE UPPER(TEXT) LIKE '%GOLD%' GROUP BY ACCOUNT;",
            "{ Line }, {Odd}",
        ),
        rule(
            "balance",
            "SELECT account, sum(text LIKE '%gold%') - SUM (length(text) = 6) AS lead, sum(DISTINCT length(text)) AS n "
            "FROM chat GROUP BY account HAVING sum(text LIKE '%gold%') - sum(length(text) = 6) > 0",
            "Leads by {lead} of {n}",
        ),
        rule("quiet", only("p03"), verdict="shadow"),
        rule(
            "values",
            "SELECT account, text, utc, time > 0 AS late, upper(text) AS loud, 'p03' AS other FROM chat "
            "WHERE account = 'p04' ORDER BY time DESC",
            "To {other} at {utc} ({late}) said {text}, or {loud}.",
        ),
        rule(
            "shares",
            "SELECT a.account, a.address FROM logins a JOIN logins b ON a.address = b.address "
            "WHERE a.account <> b.account",
            "Shares the address {address}",
        ),
    ]
    return playtell.scan(LOGS | {"logins": LOGINS}, labels=LABELS, rules=rules, only="rules")


def verdicts(findings, name):
    return dict(findings.rules.filter(rule=name).select("account", "verdict").rows())


def test_the_examples_give_the_counts_of_the_rows_beside_the_other_questions(tmp_path):
    for name, rows in LOGS.items():
        rows.write_csv(tmp_path / f"{name}.csv")
    (tmp_path / "labels.csv").write_text("account,label\np01,bot\n")
    out = tmp_path / "out"
    run = CliRunner().invoke(main, ["scan", str(tmp_path), "--rules", str(EXAMPLES), "--out", str(out)])
    assert run.exit_code == 0, run.output
    assert pl.read_csv(out / "rules.csv").select("account", "rule", "verdict", "shadow", "reasons").rows() == [
        ("p01", "big gifts", "review", False, "Gave away 1,700,000 coins."),
        ("p02", "paid by a banned account", "review", False, "Received 900,000 coins from p01, which is banned."),
        ("p03", "paid by a banned account", "review", False, "Received 800,000 coins from p01, which is banned."),
        ("p07", "gold adverts", "review", False, "Advertised gold 24 times: “buy cheap gold at shop.com”."),
        ("p07", "around the clock", "clear", True, "Sent 28 messages, in 24 of the day's 24 hours."),
    ]
    assert {"bots", "rules"} <= json.loads((out / "summary.json").read_text())["questions"].keys()


def test_each_broken_rule_is_named_with_its_cause_and_stops_no_other(mixed):
    problems = {each["name"]: each["problem"] for each in mixed.summary["questions"]["rules"]["rules"]}
    causes = {
        "unparsed": "found: selec",
        "no column": "nope",
        "no account": "no column named account",
        "no table": "these logs have no keys",
        "no value": "{much}",
        "no verdict": "its verdict is 'ban', and not shadow, review or flagged",
        "flags": "same name",
        "file": "only playtell's tables",
    }
    assert {name for name, problem in problems.items() if problem} == causes.keys()
    notes = mixed.summary["questions"]["rules"]["notes"]
    assert all(any(f"“{name}”" in note and cause in note for note in notes) for name, cause in causes.items())
    assert verdicts(mixed, "flags") == {"p01": "flagged"}


def test_a_rule_that_matches_a_large_share_is_held_back_unless_it_says_so(mixed):
    assert set(mixed.rules.filter(rule="everyone").select("verdict", "shadow").rows()) == {("unknown", True)}
    assert mixed.rules.filter(rule="everyone")["reasons"].str.contains(r"^The rule is held back.*\. \w").all()
    assert any("matches 39 of 39 accounts" in note for note in mixed.summary["questions"]["rules"]["notes"])
    assert list(verdicts(mixed, "most").values()) == ["review"] * 19


def test_only_accounts_are_matched(mixed):
    assert not verdicts(mixed, "texts")
    assert any("“texts”" in note and "left out: 5" in note for note in mixed.summary["questions"]["rules"]["notes"])


def test_a_sentence_keeps_players_names_and_words_apart(mixed):
    row = mixed.answers["rules"].rows.filter(rule="values").row(0, named=True)
    assert row["reasons"] == ["To p03 at 2023-11-14 22:16:20 UTC (yes) said line 3, or LINE 3"]
    assert (row["grounds"][0]["accounts"], row["grounds"][0]["quote"]) == (["p03"], "line 3, or LINE 3")


def test_case_counts_only_within_quotes(mixed):
    assert mixed.answers["rules"].rows.filter(rule="shouted").select("account", "reasons").rows() == [
        ("p07", ["buy cheap gold at shop.com, It's SUM("])
    ]


def test_a_difference_of_counted_conditions_can_be_negative(mixed):
    assert mixed.rules.filter(rule="balance").select("account", "reasons").rows() == [("p07", "Leads by 20 of 32.")]


def test_identifiers_can_be_compared_and_not_printed(mixed):
    assert verdicts(mixed, "shares") == {"p05": "review", "p06": "review"}
    assert all(re.fullmatch(r"Shares the address \d\.", each) for each in mixed.rules.filter(rule="shares")["reasons"])


def test_a_query_that_slipped_past_the_words_could_still_open_no_file(tmp_path, monkeypatch):
    (tmp_path / "private.csv").write_text("account\np01\n")
    monkeypatch.setattr(sandbox, "_READS_FILES", re.compile("never"))
    with sandbox.Sandbox({}, sandbox.Limits()) as box, pytest.raises(sandbox.QueryError, match="open files"):
        box.rows(f"SELECT account FROM read_csv('{tmp_path / 'private.csv'}')")


@pytest.mark.parametrize(
    ("limits", "cause"), [({"seconds": 0.5, "gigabytes": 99}, "0.5 seconds"), ({"gigabytes": 0.3}, "0.3 GB of memory")]
)
def test_a_runaway_query_is_stopped_and_the_next_runs(monkeypatch, limits, cause):
    monkeypatch.setattr(scorer, "LIMITS", sandbox.Limits(**limits))
    endless = "SELECT a.account FROM chat a CROSS JOIN chat b CROSS JOIN chat c CROSS JOIN chat d"
    found = playtell.scan(LOGS, rules=[rule("endless", endless), rule("next", only("p01"))], only="rules")
    assert found.summary["questions"]["rules"]["notes"] == [
        f"The rule “endless” did not run: it took more than {cause}."
    ]
    assert verdicts(found, "next") == {"p01": "review"}


def test_a_table_in_many_files_gives_the_same_sums(monkeypatch):
    monkeypatch.setattr(scorer, "_ROWS_A_FILE", 300)
    rng = np.random.default_rng(0)
    ends = {end: rng.choice([*PLAYERS, "Ünal", "Z", "é"], 2000) for end in ("account", "receiver")}
    trades = pl.DataFrame(ends | {"amount": rng.integers(1, 10, 2000)})
    query = "SELECT account, sum(amount) AS n FROM trades GROUP BY account"
    found = playtell.scan({"trades": trades}, rules=[rule("sums", query, "{n}", at_most=1)], only="rules").rules
    sums = trades.group_by("account").agg(pl.col("amount").sum()).rows()
    assert dict(found.select("account", "reasons").rows()) == {account: f"{n}." for account, n in sums}


def test_evaluate_counts_the_known_accounts_that_each_rule_would_have_caught():
    rules = [rule("some", only("p01", "p02", "p03", "p04")), rule("none", only("nobody")), rule("bad", "SELEC")]
    counts, examples = playtell.evaluate(LOGS, labels=LABELS | {"p05": "human"}, rules=rules)
    assert counts.rows.rows() == [("some", "review", 4, 1, 1, 2, 1.0, 0.5), ("none", "review", 0, 0, 0, 0, 0.0, 0.0)]
    assert any("“bad” did not run" in note for note in counts.notes)
    assert examples.rows.select("account", "known_as").rows() == [
        ("p01", "guilty"),
        ("p02", "innocent"),
        ("p03", "unlabelled"),
        ("p04", "unlabelled"),
    ]


def test_evaluate_warns_of_a_shadow_rule_that_would_be_held_back():
    counts, _ = playtell.evaluate(LOGS, rules=[rule("all", "SELECT account FROM chat", verdict="shadow")])
    assert any("“all” would be held back" in note for note in counts.notes)


def test_rules_are_no_part_of_a_model_and_run_beside_one():
    model = playtell.train({"chat": CHAT}, only="bots")
    found = playtell.scan({"chat": CHAT}, model=model, rules=[rule("one", only("p01"))])
    assert (list(model.questions), list(found.answers)) == (["bots"], ["bots", "rules"])
    assert "rules" not in playtell.scan({"chat": CHAT}, model=model).summary["not_examined"]


@pytest.mark.parametrize(
    ("content", "said"),
    [(None, "no file of rules"), ("[[rule]\n", "not TOML.*line 1"), ("[rule]\nname='a'", r"\[\[rule\]\]")],
)
def test_a_file_that_holds_no_rules_is_refused(tmp_path, content, said):
    if content:
        (tmp_path / "rules.toml").write_text(content)
    with pytest.raises(InputError, match=said):
        playtell.scan(LOGS, rules=tmp_path / "rules.toml")
