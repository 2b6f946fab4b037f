import numpy as np
import polars as pl
import pytest

from playtell.jobs import open_job
from playtell.pictures import Bars, Habit, SideBySide, Strip, mention
from playtell.scorers.identity.contrast import Played, before_and_after, pairs_of_accounts
from playtell.scorers.identity.embeddings import all_sessions
from playtell.signals.chat.meter import ChatMeter
from playtell.simulation import World

DAY, START = 86400, 1_767_571_200  # 2026-01-05


def chat(account, texts, day):
    time = START + DAY * day + 30.0 * np.arange(len(texts))
    return pl.DataFrame({"account": account, "session": f"day {day}", "time": time, "text": texts})


CROWD = [chat(f"p{at}", ["Well, that is fine."] * 20, at) for at in range(30)]
ODD = ["teh boss is down ..", "that is fine"] * 10


class Known:
    """Stands in for the embeddings of a signal, of which only the sessions are needed."""

    def __init__(self, data, signal):
        self.signal = signal
        self.sessions = self.all_sessions = all_sessions(data, signal)


def test_a_pair_shows_its_messages_with_the_rare_habits_that_they_share_and_its_hours():
    twins = [chat("ann", ODD, 1), chat("bob", [text.replace("boss", "map").replace("down", "up") for text in ODD], 5)]
    with open_job([{"chat": pl.concat(CROWD + twins)}], {}) as job:
        [(messages, manners, strip)] = pairs_of_accounts(job.data, [Known(job.data, "chat")], [("ann", "bob")])
    assert messages.habits == [Habit(text, ["10 of 20", "10 of 20", "0 of 30"]) for text in ("teh", " ..")]
    assert [side.quotes[0].text for side in messages.sides] == ["teh boss is down ..", "teh map is up .."]
    assert [(quote.text, quote.times) for quote in messages.sides[0].quotes] == [(text, 10) for text in ODD[:2]]
    assert (messages.accounts, messages.names_others) == (["ann", "bob"], True)
    assert ["contain a capital letter", "0 of 20", "0 of 20", "100%"] in manners.rows
    assert isinstance(strip, Strip)
    assert [lane.spans for lane in strip.lanes] == [[(START + DAY * day, START + DAY * day + 570)] for day in (1, 5)]


def test_a_takeover_shows_the_owner_before_it_and_only_the_part_in_question():
    usual = ["Well, that is fine."] * 20
    days = [chat("ann", usual, 0), chat("ann", usual[:4] + ODD, 2), chat("ann", ["Later."] * 20, 4)]
    with open_job([{"chat": pl.concat(CROWD + days)}], {}) as job:
        events = job.data.events("chat")
        first, second, third = (Played("ann", f"day {day}", float(START + DAY * day)) for day in (0, 2, 4))
        suspect = [second._replace(since=second.when + 120)], [first, third]
        [(shown, _)] = before_and_after("chat", events, events, [suspect])
    assert isinstance(shown, SideBySide)
    assert [side.name for side in shown.sides] == ["the owner, before", "in question, 2026-01-07"]
    assert [
        {quote.text for quote in side.quotes} <= set(texts)
        for side, texts in zip(shown.sides, (usual, ODD), strict=True)
    ] == [True] * 2
    assert ["20 of 20", "0 of 20"] in [habit.uses[:2] for habit in shown.habits]


def test_a_pair_of_players_shows_the_combination_that_only_they_use():
    def played(account, cycle):
        return pl.DataFrame({"account": account, "session": "1", "time": np.arange(60.0), "action": cycle * 20})

    rows = [played(f"p{at}", ["key1", "move", "key2"]) for at in range(20)]
    rows += [played(account, ["key7", "key9", "stop"]) for account in ("ann", "bob")]
    with open_job([{"actions": pl.concat(rows)}], {}) as job:
        [(combinations, hotkeys)] = pairs_of_accounts(job.data, [Known(job.data, "actions")], [("ann", "bob")])
    assert [combinations.rows[0][0].text, *combinations.rows[0][1:]] == [
        "key7 → key9 → stop",
        "20 of 58",
        "20 of 58",
        "0 of 20",
    ]
    assert ([label.text for label in hotkeys.labels], hotkeys.own, hotkeys.other) == (
        ["key7", "key9"],
        [33.3] * 2,
        [33.3] * 2,
    )


def test_a_copy_is_shown_with_the_other_text():
    advert = "Cheap gold at goldshop, fast delivery to your mailbox"
    rows = [
        chat("ann", [advert], 1),
        chat("bob", [advert.upper()], 1),
        chat("cyd", ["Nobody else would write this line"], 1),
    ]
    with open_job([{"chat": pl.concat(rows)}], {}) as job:
        shown = ChatMeter().illustrate(job.data.events("chat"), {}, ["ann", "cyd"], [])
    assert ([quote.text for quote in shown["ann"][0].quotes], shown["ann"][0].accounts) == (
        [advert, advert.upper()],
        ["bob"],
    )
    assert not any(picture.accounts for picture in shown["cyd"])


@pytest.mark.parametrize("signal", ["pointer", "keys", "movement"])
def test_strokes_typing_and_routes_are_drawn_for_each_of_a_pair(signal):
    rows = World(4, (signal,), sessions=1).logs()[signal]
    a, b = rows["account"].unique(maintain_order=True)[:2]
    with open_job([{signal: rows}], {}) as job:
        one, other = pairs_of_accounts(job.data, [Known(job.data, signal)], [(a, b), (b, a)])
    first, second = (next(each for each in own if isinstance(each, Bars)) for own in (one, other))
    assert (first.own, first.other) == (second.other, second.own)
    assert first.own != first.other
    assert (first.own_name, first.other_name, first.accounts) == (mention(0), mention(1), [a, b])
