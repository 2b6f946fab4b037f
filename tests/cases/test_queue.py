from dataclasses import replace

import polars as pl
import pytest
from report.samples import answer, findings, pairs, suspects

import playtell
from playtell.cases.activity import activity_of
from playtell.errors import InputError
from playtell.jobs import open_job
from playtell.logs import Labels, Reading, read_labels


def listed(found):
    return [
        (entry.group and entry.group.size, [(each.question, *each.accounts, each.settled) for each in entry.findings])
        for entry, _ in found.queue.entries(found.queue.leads)
    ]


def test_a_player_is_one_row_and_so_is_a_ring():
    bots = suspects(["r1", "solo", "r2", "r3"], ring=[1, None, 1, 1])
    takeovers = suspects(["solo"] * 3, "review", session=list("abc"), run=[1, 2, 1])
    found = findings(answer("bots", bots), answer("takeovers", takeovers))
    assert listed(found) == [
        (3, [("bots", name, None) for name in ("r1", "r2", "r3")]),
        (None, [("bots", "solo", None), ("takeovers", "solo", None), ("takeovers", "solo", None)]),
    ]
    run = list(found.queue.entries(found.queue.leads))[1][0].findings[1]
    assert [each.session for each in run.sessions] == ["a", "c"]


def test_an_evader_comes_before_a_bot_and_a_mere_alt_after_it():
    links = pairs([("alt", "main"), ("back", "gone")], evader=[None, "back"])
    found = findings(answer("bots", suspects(["bot"])), answer("aliases", links), labels={"account": ["gone"]})
    assert [each[0][1] for _, each in listed(found)] == ["back", "bot", "alt"]
    assert found.queue.leads["tag"].to_list() == ["ban evasion", None, None]


def test_whoever_is_banned_or_labelled_human_waits_for_nobody():
    labels = {"account": ["a", "b"], "label": ["bot", "human"]}
    links = pairs([("a", "c")])
    found = findings(answer("bots", suspects(list("abd"))), answer("aliases", links), labels=labels)
    assert [each[0][1:] for _, each in listed(found)] == [
        ("d", None),
        ("a", "c", None),
        ("a", "banned"),
        ("b", "labelled human"),
    ]


def test_accounts_has_everyone_with_each_verdict_in_the_order_of_the_queue():
    bots = suspects(["bot", "fine", "named", "quiet", "lent"], ["review", "clear", "clear", "unknown", "clear"])
    bots = bots.with_columns(reasons=pl.when(account="quiet").then(["It says little"]).otherwise("reasons"))
    takeovers = suspects(["lent", "lent"], ["flagged", "clear"], session=["1", "2"], reasons=[["Unlike him"], []])
    reports = pl.DataFrame({"account": ["named", "named"], "reporter": ["fine", "bot"]})
    found = findings(answer("bots", bots), answer("takeovers", takeovers), logs={"reports": reports})
    assert found.accounts.select("account", "verdict", "reasons", "bots", "takeovers", "reports").rows()[:5] == [
        ("lent", "flagged", "Unlike him.", "clear", "flagged", 0),
        ("bot", "review", "Repeats itself.", "review", "unknown", 0),
        ("named", "clear", None, "clear", "unknown", 2),
        ("fine", "clear", None, "clear", "unknown", 0),
        ("quiet", "unknown", "It says little.", "unknown", "unknown", 0),
    ]


def test_reports_move_a_suspect_up_but_not_past_a_flag():
    found = findings(answer("bots", suspects(list("abc"), ["flagged", "review", "review"])))
    reported = pl.DataFrame({"account": ["c"], "reports": [900], "weight": [300.0]})
    assert replace(found, reported=reported).accounts["account"].to_list()[:3] == list("acb")


def test_reports_move_a_whole_group_up_and_leave_its_worst_member_first():
    found = findings(answer("networks", suspects(["alone", "banker", "farmer"], network=[None, 1, 1])))
    reported = pl.DataFrame({"account": ["alone", "farmer"], "reports": [1, 9], "weight": [1.0, 9.0]})
    assert replace(found, reported=reported).accounts["account"].to_list()[:3] == ["banker", "farmer", "alone"]


def test_reports_alone_are_refused_with_what_to_add():
    with pytest.raises(InputError, match="Reports only order the queue: scan them with other logs"):
        playtell.scan({"reports": pl.DataFrame({"account": ["a"], "reporter": ["b"]})})


def test_settled_findings_ban_and_teach_nobody_and_survive_a_round_trip(tmp_path):
    (path := tmp_path / "marks.csv").write_text("account,label,question,other\na,bot,,\nb,confirmed,aliases,'=c\n")
    labels = read_labels(path, Reading())
    assert (labels.rows["account"].to_list(), labels.settled["other"].to_list()) == (["a"], ["=c"])
    assert Labels.of(labels.as_table()).settled.equals(labels.settled)
    with pytest.raises(InputError, match="name that one's question"):
        Labels.of(pl.DataFrame({"account": ["a"], "label": ["cleared"]}))


def test_activity_has_messages_among_their_neighbours_and_dealings_both_ways():
    lines = [
        ("bob", 0, "say", None, "long before"),
        ("bob", 500, "say", None, "who is there?"),
        ("cyd", 501, "whisper", "bob", "a secret"),
        ("cyd", 502, "trade", None, "another room"),
        ("ann", 503, "say", "bob", "me"),
        ("bob", 504, "say", "ann", "good"),
        ("bob", 505, "say", None, "later"),
        ("ann", 9000, "say", None, "anyone?"),
    ]
    chat = pl.DataFrame(lines, ["account", "time", "channel", "receiver", "text"], orient="row")
    trades = pl.DataFrame({"account": ["ann", "ann", "bob"], "receiver": ["bob", "bob", "ann"], "amount": [5, 7, 1]})
    logs = {"chat": chat.with_columns(pl.col("time") + 1.7e9), "trades": trades}
    with open_job([logs], {}) as job:
        wanted = pl.DataFrame({"account": ["ann", "cyd"], "messages": [5, 1], "whole": False})
        ann, cyd = activity_of(job.data, wanted).to_dicts()
    assert [(line["opens"], line["by"], line["text"]) for line in ann["lines"]] == [
        (True, "bob", "who is there?"),
        (False, None, "me"),
        (False, "bob", "good"),
        (True, None, "anyone?"),
    ]
    assert [line["text"] for line in cyd["lines"]] == ["another room"]
    assert [each["start"] - 1.7e9 for each in ann["sessions"]] == [503, 9000]
    traded = [each for each in ann["partners"] if each["table"] == "trades"]
    assert [(each["other"], each["amount_to"], each["rows_to"], each["amount_from"]) for each in traded] == [
        ("bob", 12, 2, 1)
    ]
