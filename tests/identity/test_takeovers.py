import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from identity.players import CROWD, crowd, dated, plain, played, suspects

import playtell
from playtell import api
from playtell.jobs import open_job
from playtell.pictures import Timeline
from playtell.scorers.identity.embeddings import embeddings_of
from playtell.scorers.identity.takeovers import Takeovers
from playtell.simulation import World
from playtell.simulation.cast import DAY, FIRST_DAY, Shares

STRANGER = 777


def takeovers(rows, history=None, **settings):
    earlier = None if history is None else {"hands": history}
    return playtell.scan({"hands": rows}, history=earlier, only="takeovers", **settings).takeovers


def flagged(rows):
    return set(rows.filter(verdict="flagged")["session"])


def test_a_stranger_is_flagged_and_a_known_intruder_is_named():
    now = played(crowd(1) | {1: [STRANGER], 2: [9]}, first_day=6)
    found = playtell.scan({"actions": now}, history={"actions": played(crowd(6))}, only="takeovers").takeovers
    assert dict(found.filter(verdict="flagged").select("session", "resembles").rows()) == {"1-6": None, "2-6": "9"}
    assert found.height == CROWD
    said = [
        re.search(r"unlike the account's 6 other sessions: (\w+) of the (\d+) other", r) for r in found["reasons"][:2]
    ]
    assert [each.groups() for each in said] == [("none", str(CROWD - 1)), ("1", str(CROWD - 1))]


def test_crowded_logs_keep_no_vectors_for_accounts_that_nothing_could_judge():
    regulars = World(30, ("chat",), sessions=4).logs()["chat"]
    viewers = regulars.head(600).with_columns(account=pl.format("viewer {}", pl.row_index() // 2))
    logs, scorer = {"chat": pl.concat([regulars, viewers])}, Takeovers()

    def embedded(bound, **history):
        with open_job([logs], {}, **history) as job:
            record = scorer.fit(job)
            record = replace(record, settings=replace(record.settings, values_for_all_windows=bound))
            rows = scorer.score(record, job)[0].rows
            assert rows["account"].n_unique() == 330
            sessions = embeddings_of(job, job.data, "chat", record, job.data)[0].sessions
            return sessions.group_by("account", maintain_order=True).agg(pl.col("weight").sum())

    everyone, crowded = embedded(10**9), embedded(1)
    assert crowded.equals(everyone.filter(pl.col("weight") >= 0.5))
    assert 20 < crowded.height <= 30
    assert everyone.height == embedded(1, history={"chat": regulars}).height > 300


def test_the_queue_is_not_filled_with_sessions_that_look_like_their_owners():
    people = {account: [account] * 10 for account in range(100)}
    found = takeovers(dated(plain(people, first_day=10)), dated(plain(people)))
    assert found["verdict"].to_list() == ["clear"] * 1000


WORDS = [a + b + c for a in "bdgkmst" for b in "aeiou" for c in "lnr"]


def talkers(likeness):
    """Each person's taste in words, the log of forty regulars, and a way to write more of it."""
    rng = np.random.default_rng(0)
    tastes = rng.dirichlet(np.full(len(WORDS), likeness), 42)

    def chat(account, person, day, count):
        lines = (" ".join(rng.choice(WORDS, 4, p=tastes[person])) for _ in range(count))
        return [(str(account), f"{account}-{day}", line) for line in lines]

    rows = [row for account in range(40) for day in range(20) for row in chat(account, account, day, 3 + day % 4 * 6)]
    return tastes, rows, chat


def takeovers_in_chat(rows):
    logs = {"chat": pl.DataFrame(rows, ["account", "session", "text"], orient="row")}
    return playtell.scan(logs, only="takeovers").takeovers


def test_a_few_odd_lines_accuse_nobody_where_people_write_much_alike():
    tastes, rows, chat = talkers(3)
    likelier = np.argsort(tastes[0] / tastes[1])
    rows += [("0", "odd", " ".join(np.array(WORDS)[likelier[n : n + 12 : 3]])) for n in range(4)]
    rows += chat(2, 3, "taken", 100)
    found = takeovers_in_chat(rows)
    assert found.filter(session="odd")["verdict"].item() == "unknown"
    assert "2-taken" in suspects(found)["session"]


def test_a_flag_and_a_name_take_more_than_a_few_lines():
    _, rows, chat = talkers(1.5)
    long, brief = chat(2, 40, "long", 100), chat(3, 4, "brief", 10)
    passer_by = [("passer-by", "only", text) for *_, text in long[:40]]
    found = takeovers_in_chat(rows + long + brief + passer_by)
    assert found.head(2).select("session", "verdict", "resembles").rows() == [
        ("2-long", "flagged", None),
        ("3-brief", "review", None),
    ]
    assert "because there is so little of it" in found["reasons"][1]


def test_clean_sessions_stay_within_the_budget():
    people = {account: [account] * 10 for account in range(200)}
    for found in (
        takeovers(dated(plain(people, first_day=10, noise=2)), dated(plain(people, noise=2))),
        takeovers(dated(plain(people, noise=2))),
    ):
        assert len(flagged(found)) <= 6
        assert suspects(found).height <= 42


def test_without_history_the_odd_session_is_found():
    assert flagged(takeovers(plain(crowd(6) | {1: [1, 1, STRANGER, 1, 1, 1]}))) == {"1-2"}


def test_a_change_for_good_is_blamed_on_the_later_player():
    found = takeovers(dated(plain(crowd(8) | {1: [1] * 3 + [STRANGER] * 5})))
    assert set(suspects(found.filter(account="1"))["session"]) == flagged(found) == {f"1-{day}" for day in range(3, 8)}


@pytest.mark.parametrize("order", ["session_start", "dated"])
def test_weak_sessions_are_pooled_only_where_their_order_is_known(order):
    history = plain(crowd(20), windows=1, noise=1.9)
    now = plain(crowd(12) | {n: [n] * 4 + [STRANGER + n] * 8 for n in range(5)}, first_day=20, windows=1, noise=1.9)
    ordered = now.with_columns(session_start="time") if order == "session_start" else dated(now)

    def caught(rows):
        found = suspects(takeovers(rows, history)).filter(pl.col("account").cast(int) < 5)
        return found.height, found["reasons"].str.contains("in a row").any()

    (alone, said_alone), (pooled, said_pooled) = caught(now), caught(ordered)
    assert pooled >= alone + 8
    assert said_pooled
    assert not said_alone


def test_a_change_inside_a_session_is_placed_on_the_logs_clock():
    history, now = plain(crowd(6)), plain(crowd(1) | {1: [[1] * 14 + [STRANGER] * 6]}, first_day=6)
    change = 6 * DAY + 14 * 60
    assert takeovers(now, history).filter(verdict="flagged").select("session", "start").rows() == [("1-6", change)]
    first = takeovers(dated(now), dated(history)).row(0, named=True)
    assert first["start"] == datetime.fromtimestamp(FIRST_DAY + change, UTC)
    assert "from 2026-01-11 00:14:00 UTC" in first["reasons"]


def test_the_first_reason_for_a_change_inside_a_session_names_the_habits():
    now = plain(crowd(1) | {1: [[1] * 5 + [STRANGER] * 15]}, first_day=6)
    first = takeovers(now, plain(crowd(6)))["reasons"][0]
    assert re.match(r"Judged by hands, somebody else seems to play [^.]+, most of all in (left|right) hand", first)


def test_rounds_of_one_match_cannot_vouch_for_each_other():
    day = pl.col("session").str.split("-").list.last().cast(int)
    rows = plain(crowd(12) | {1: [1] * 4 + [STRANGER] * 4 + [1] * 4, 2: [2] * 4})
    found = takeovers(rows.with_columns(match=(day // 4).cast(str)))
    assert flagged(found) == {"1-4", "1-5", "1-6", "1-7"}
    assert set(found.filter(account="2")["verdict"]) == {"unknown"}


def test_a_stand_ins_match_is_one_finding_far_above_an_odd_round():
    people = crowd(56) | {1: [1] * 42 + [STRANGER] * 14, 2: [2] * 50 + [778] + [2] * 5}
    day = pl.col("session").str.split("-").list.last().cast(int)
    rows = plain(people, windows=1, noise=0.6).with_columns(match=(day // 14).cast(str))
    findings = playtell.scan({"hands": rows}, only="takeovers")
    stand_in, odd = findings.takeovers.filter(account="1", match="3"), findings.takeovers.filter(session="2-50")
    assert stand_in["verdict"].to_list() == ["flagged"] * 14
    assert stand_in["reasons"].str.contains("it is one of 14 rounds of the same match").all()
    assert stand_in["score"].min() > odd["score"].item()
    assert odd["verdict"].item() == "review"
    assert "most rounds of the same match look like the owner's" in odd["reasons"].item()
    first, second = findings.tables["takeover_accounts"].head(2).rows(named=True)
    assert (first["account"], first["flagged"]) == ("1", 14)
    assert first["chance"] < second["chance"] / 1000
    assert stand_in["run"].n_unique() == 1


def test_a_strangers_first_sessions_do_not_make_the_owner_the_intruder():
    found = takeovers(dated(plain(crowd(12) | {1: [STRANGER, 778] + [1] * 10})))
    assert set(suspects(found.filter(account="1"))["session"]) == {"1-0", "1-1"}


def test_one_account_alone_is_checked_with_a_history_or_a_model():
    now = plain({1: [1, STRANGER]}, first_day=6)
    model = playtell.train({"hands": plain({n: [n] * 6 for n in range(500, 560)})}, only="takeovers")
    model = playtell.Model.from_bytes(model.to_bytes())
    for found in (
        takeovers(now, plain(crowd(6))),
        takeovers(now, plain({1: [1] * 6}), model=model),
        takeovers(pl.concat([plain({1: [1] * 6}), now]), model=model),
    ):
        assert found.select("session", "verdict").row(0) == ("1-7", "flagged")
        assert set(found["verdict"][1:]) == {"clear"}


def test_two_words_neither_accuse_nor_clear():
    chat = World(30, ("chat",), rows=9000, sessions=6, shares=Shares(bots=0, aliases=0, takeovers=0)).logs()["chat"]
    last = chat.sort("time").group_by("account", maintain_order=True).last()
    last = last.with_columns(pl.col("time") + pl.duration(days=9), session=pl.lit("short"))
    words = [last.with_columns(text=pl.lit(word)) for word in ("hi", "late")]
    found = playtell.scan({"chat": pl.concat([chat, *words], how="diagonal")}, only="takeovers").takeovers
    assert found.filter(session="short")["verdict"].to_list() == ["unknown"] * 30
    assert found.filter(session="short")["score"].count() >= 20
    assert (found.filter(pl.col("session") != "short")["verdict"] == "clear").mean() > 0.6


def test_a_new_device_is_said_to_be_one_and_stops_at_review():
    history = plain(crowd(8), machines={})
    now = plain(crowd(1) | {2: [STRANGER]}, first_day=8, machines={1: 901, 2: 902})
    found = takeovers(now, history)
    assert flagged(found) == {"2-8"}
    assert found.filter(account="1")["verdict"].item() == "review"
    assert found.filter(account="1")["reasons"].item().startswith("The device seems to have changed")


def test_a_history_vouches_for_both_of_an_owners_ways_of_playing():
    history = plain(crowd(8) | {1: [1] * 7 + [501]})
    assert not flagged(takeovers(plain(crowd(1) | {1: [501]}, first_day=8), history))


def test_a_history_of_single_sittings_stops_at_review():
    found = takeovers(plain(crowd(1) | {1: [STRANGER]}, first_day=1), plain(crowd(1), windows=24))
    assert found.select("session", "verdict").row(0) == ("1-1", "review")


def test_a_signal_that_tells_people_apart_poorly_flags_and_names_nobody():
    now = plain(crowd(1) | {1: [9]}, first_day=12, windows=30, noise=3.2)
    found = takeovers(now, plain(crowd(12), windows=2, noise=3.2), false_alarms=0.02)
    assert found.filter(account="1").select("verdict", "resembles").row(0) == ("review", None)


def test_too_little_history_is_unknown():
    history = plain(crowd(6) | {1: [[1]]})
    found = takeovers(plain(crowd(1) | {1: [STRANGER], 200: [200]}, first_day=6), history)
    assert set(found.filter(verdict="unknown")["account"]) == {"1", "200"}


@pytest.mark.parametrize(
    "rows",
    [played({1: [1] * 6}), played(crowd(1)), played(crowd(2)), played(crowd(4), size=3)],
    ids=["one account", "one session each", "two sessions each", "no usable window"],
)
def test_logs_with_nothing_to_compare_are_unknown(rows):
    findings = playtell.scan({"actions": rows}, only="aliases,takeovers")
    assert findings.takeovers["verdict"].to_list() == ["unknown"] * rows["session"].n_unique()
    assert "flagged" not in findings.aliases["verdict"]


def test_a_signal_that_one_side_lacks_is_no_evidence():
    people = crowd(6) | {1: [1] * 5 + [STRANGER], 2: [2] * 5 + [STRANGER]}
    hands, feet = (plain(people, salt=n).filter(pl.col("account") != str(n)) for n in (1, 2))
    assert flagged(playtell.scan({"hands": hands, "feet": feet}, only="takeovers").takeovers) == {"1-5", "2-5"}


def test_a_model_of_steadier_people_is_recalibrated():
    model = playtell.train({"hands": plain({n: [n] * 6 for n in range(500, 560)}, noise=0.1)}, only="takeovers")
    found = takeovers(plain(crowd(8) | {1: [1] * 7 + [STRANGER]}, noise=1.2), model=model)
    assert found["session"][0] == "1-7"
    assert suspects(found).height <= 8


def test_accounts_are_ranked_and_their_sessions_drawn():
    people = crowd(8) | {1: [1] * 7 + [STRANGER], 2: [2] * 6 + [778] * 2}
    with open_job([{"hands": dated(plain(people))}], {"only": "takeovers"}) as job:
        answer = api.answer(job).answers["takeovers"]
        (pictures,) = answer.illustrate(answer.rows.filter(session="2-7"))
    assert answer.tables["takeover_accounts"]["account"].head(2).to_list() == ["2", "1"]
    assert isinstance(pictures[0], Timeline)
    assert pictures[0].marked == [6, 7]


def test_accounts_with_too_little_play_change_no_other_finding():
    rows = dated(plain(crowd(8) | {1: [1] * 3 + [STRANGER] * 5}))
    passers_by = dated(plain({500 + n: [500 + n] for n in range(5)})).group_by("account").head(1)
    alone, among = takeovers(rows), takeovers(pl.concat([rows, passers_by.select(rows.columns)]))
    assert flagged(among) == flagged(alone) != set()
    assert set(among.filter(pl.col("account").cast(int) >= 500)["verdict"]) == {"unknown"}
