import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import playtell
from playtell.prose import sentence
from playtell.scorers.classifier.explanations import worded
from playtell.signals.chat import SIGNAL
from playtell.signals.chat.automation import Settings
from playtell.signals.chat.context import order_of
from playtell.signals.chat.groups import sameness
from playtell.signals.chat.text import copy_keys, first_words
from playtell.simulation import World

NOON = 1_767_614_400
DAY = 86_400
ADVERT = "Cheap gold for sale, visit our shop today"
TALK = ["where is the bank", "no idea, sorry", "found it behind those stairs", "good luck everyone!"]


@pytest.fixture(scope="module")
def simulated():
    return World(40, ("chat",), rows=3000).logs()["chat"].with_columns(pl.col("time").dt.epoch("ms") / 1000)


def test_repeats_are_counted_and_quoted(measured):
    found = measured({"a": [ADVERT] * 3 + ["hello"], "b": TALK})
    assert (found["a"]["text_top"], found["a"]["text_repeats"], found["a"]["text_match"]) == (0.75, 0.5, 0.5)
    assert found["a"]["repeated_text"] == ADVERT
    assert (found["b"]["text_top"], found["b"]["repeated_text"]) == (0, None)


def test_a_template_shows_through_its_numbers_and_links(measured):
    found = measured({"a": [f"{n * 37} gold at https://{'x' * n}.example now" for n in range(1, 9)]})["a"]
    assert (found["text_top"], found["wording_top"], found["with_link"]) == (0, 1, 1)


@pytest.mark.parametrize(("first", "letters"), [(0x4E00, 3000), (0x0E01, 46), (0xAC00, 3000), (0x20000, 900)])
def test_different_lines_in_other_scripts_are_no_repeats(measured, first, letters):
    rng = np.random.default_rng(0)
    lines = ["".join(map(chr, first + rng.integers(letters, size=20))) for _ in range(60)]
    found = measured({"a": lines[:30], "b": lines[30:], "c": lines[30:31] * 30})
    for feature in ("wording_top", "shape_top", "long_opening_top", "phrases_reused", "copied", "disguised"):
        assert found["a"][feature] == 0, feature
    assert (found["c"]["wording_top"], found["c"]["copied"]) == (1, 1)


@pytest.mark.parametrize(
    "disguised",
    [
        "Сhеар gоld fоr sаlе, visit оur shор tоdау",
        "Ch\u200beap go\u2060ld for sale, vi\U000e0041sit our shop today",
        "ＣＨＥＡＰ 𝐠𝐨𝐥𝐝 ⓕⓞⓡ ѕalé... vis1t our sh0p today 123",
        "C h e a p g.o.l.d for saIe visit our shop today https://x.example",
    ],
)
def test_a_disguise_keeps_the_copy_key(disguised):
    plain, hidden, other, short = copy_keys(pl.Series([ADVERT, disguised, ADVERT.replace("gold", "food"), "good game"]))
    assert plain == hidden != other
    assert short == 0


def test_only_hidden_characters_inside_words_are_a_disguise(measured):
    honest = ["привет, как дела у всех", "купил iPhoneы вчера", "می\u200cخواهم", "👨\u200d👩\u200d👧 cafe\u0301s"]
    found = measured({"honest": honest * 3, "spam": ["gоld here", "go\u200bld here"] * 2, "meme": ["gоld", *TALK]})
    assert [found[account]["disguised"] for account in ("honest", "spam", "meme")] == [0, 1, 0]


def test_copies_count_other_accounts_on_the_same_day(measured):
    def sent(day, texts):
        return [(NOON + day * DAY + place, text) for place, text in enumerate(texts)]

    found = measured(
        {"a": sent(0, [ADVERT] * 3 + ["hi"]), "b": sent(0, [ADVERT] * 3), "c": sent(0, [ADVERT])}
        | {"later": sent(1, [ADVERT] * 3), "meme": sent(0, [ADVERT, *TALK])}
    )
    assert (found["a"]["copied"], found["b"]["copied_by"], found["later"]["copied"]) == (0.75, 3, 0)
    assert found["a"]["copied_text"] == ADVERT
    assert found["a"]["marks"] == found["b"]["marks"] != []
    assert found["meme"]["marks"] == []


def test_a_timer_is_not_a_coarse_clock_or_a_daily_habit(measured):
    rng = np.random.default_rng(0)
    times = {
        "timer": np.arange(30) * 300,
        "by the minute": np.cumsum(rng.integers(3, size=30)) * 60,
        "mornings": np.arange(30) * DAY + rng.integers(900, size=30),
    }
    found = measured({account: [(NOON + time, "hi") for time in own] for account, own in times.items()})
    assert [found[account]["timer"] for account in times] == [1, 0, 0]
    assert found["timer"]["pause"] == 300
    assert found["by the minute"]["second_match"] == found["by the minute"]["too_fast"] == 0


def test_days_without_a_break_are_measured(measured):
    hours = {"always": range(73), "sleeps": [hour for hour in range(73) if hour % 24 < 18]}
    found = measured({account: [(NOON + hour * 3600, "hi") for hour in own] for account, own in hours.items()})
    assert (found["always"]["sleepless"], found["always"]["hours"]) == (3 * DAY, 24)
    assert (found["sleeps"]["sleepless"], found["sleeps"]["night"]) == (0, 0)


def test_a_responder_follows_its_cue_in_its_own_room(measured):
    def lines(delay, text, location):
        return [{"time": NOON + 100.0 * n + delay, "text": f"{text} {n}", "location": location} for n in range(6)]

    found = measured(
        {"asker": lines(0, "!roll", "inn"), "bot": lines(0.5, "you got", "inn"), "far": lines(0.2, "hm", "cave")}
    )
    assert (found["bot"]["cue"], found["bot"]["instant"], found["bot"]["delay"]) == (1, 1, 0.5)
    assert found["asker"]["cue"] == found["far"]["follows"] == 0


def test_whispers_are_a_room_for_two(measured):
    def whispers(delay, receiver, location):
        line = {"text": "hey", "channel": "whisper", "receiver": receiver, "location": location}
        return [line | {"time": NOON + 1000.0 * n + delay} for n in range(4)]

    found = measured({"a": whispers(0, "b", "inn"), "b": whispers(5, "a", "cave"), "c": whispers(2, "d", "inn")})
    assert (found["a"]["answered"], found["b"]["replies"], found["b"]["delay"]) == (1, 1, 5)
    assert found["c"]["follows"] == found["c"]["answered"] == 0


def test_little_text_is_thin_and_less_is_not_judged(measured):
    found = measured({"two": TALK[:2], "four": TALK, "many": TALK * 5})
    assert {account: facts["thin"] for account, facts in found.items()} == {"four": True, "many": False}
    assert math.isnan(found["many"]["pause"])


def test_the_date_and_the_partitions_change_nothing(events_of, simulated):
    whole = SIGNAL.meter.measure(events_of(simulated.with_columns(pl.col("time").round())), {})
    moved = simulated.with_columns(pl.col("time").round() + 400 * DAY)
    split = SIGNAL.meter.measure(events_of(moved, rows_per_part=700, rows_in_memory=0), {})
    assert_frame_equal(whole.windows, split.windows, check_exact=True)
    assert_frame_equal(whole.accounts, split.accounts)


def test_forgeries_keep_to_the_logs_clock(events_of, simulated):
    events = events_of(simulated.with_columns(pl.col("time") // 60 * 60))
    forged = SIGNAL.meter.forge({}, events.sample(), np.random.default_rng(0))
    assert (forged["time"] % 60 == 0).all()
    measures = SIGNAL.meter.forgeries(events, {}, events.sizes["account"])
    usual = (
        measures.windows.drop("account")
        .group_by(measures.accounts["forgery"])
        .median()
        .rows_by_key("forgery", named=True)
    )
    marks = {"timer": "steady", "advertiser": "wording_repeats", "flood": "copied", "responder": "cue"}
    marks |= {"feed": "phrase_top", "templates": "long_opening_repeats"}
    assert usual.keys() == marks.keys()
    assert all(usual[kind][0][feature] > 0.5 for kind, feature in marks.items())


def test_without_labels_spammers_are_listed_and_no_trader_is_flagged():
    world = World(300, ("chat",), rows=30_000)
    found = playtell.scan(world.logs(), only=["bots"]).frame("bots").join(world.cast, on="account")
    assert set(found.filter(program=0)["verdict"]) <= {"flagged", "review"}
    assert "flagged" not in found.filter(pl.col("role") != "bot")["verdict"]


@given(st.lists(st.lists(st.text(), min_size=3, max_size=6), min_size=1, max_size=3))
def test_any_text_gives_shares(accounts):
    rows = pl.DataFrame({"account": list("abc")[: len(accounts)], "text": accounts}).explode("text")
    windows = SIGNAL.meter.measure_part({}, rows).windows
    shares = windows.select(pl.col("^(.*_top|.*_repeats|.*_reused|with_.*|likeness)$")).to_numpy()
    assert ((shares >= 0) & (shares <= 1)).all()


@given(st.lists(st.integers(1, 5), min_size=2, max_size=40))
def test_sameness_agrees_with_counting(keys):
    found, counts = sameness(np.array(keys * 2), np.array([0, 1, 2]) * len(keys)), Counter(keys).values()
    assert found.match.tolist() == pytest.approx([sum(math.comb(n, 2) for n in counts) / math.comb(len(keys), 2)] * 2)
    assert found.repeats.tolist() == pytest.approx([1 - len(counts) / len(keys)] * 2)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 7, 2**32 - 1])), unique=True))
def test_the_order_of_lines_agrees_with_lexsort(pairs):
    keys, rows = np.array(pairs, np.uint32).reshape(-1, 2).T
    assert order_of(keys, rows).tolist() == np.lexsort((rows, keys)).tolist()


def test_a_learners_reasons_give_counts_and_two_are_no_reason(events_of):
    linked = ["see https://a.example"]
    events = events_of({"few": [*linked * 2, "hi"], "some": [*linked * 5, "hi"], "very many": linked * 400})
    measures = SIGNAL.meter.measure(events, {})
    feature = next(each for each in SIGNAL.meter.features({}) if each.name == "with_link")
    said = worded(feature, measures.windows["with_link"].to_numpy(), 0.02, measures.accounts)
    assert [each and sentence(each) for each in said] == [
        None,
        "5 of its 6 messages contain a link (typical player: 2%)",
        "150 of 150 sampled messages contain a link (typical player: 2%)",
    ]


@pytest.mark.parametrize(
    ("text", "called"),
    [
        ("Ann_7: your turn", "ann_7"),
        ("** ann_7 **", "ann_7"),
        ("well done, @Bob!", "bob"),
        ("bob@mail.example, says @ann_7", "bob"),
        ("ann_8", "ann_8"),
        ("Юля, привет", "юля"),
        ("?!", ""),
    ],
)
def test_a_line_calls_its_first_handle_or_else_its_first_word(text, called):
    names = ["ann_7", "ann_8", "bob", "юля", ""]
    own, *others = first_words(pl.Series([text, *names]))
    assert [name for name, key in zip(names, others, strict=True) if key == own] == [called]


def test_an_account_in_no_flood_has_exactly_no_evidence_of_one():
    """Sending to several rooms counts only in a flood, so rounding must not leave a trace of one."""
    none, flood = np.zeros(1), Settings().flood
    assert [flood.nats(none, none, pasters)[0] for pasters in np.linspace(0, 0.9, 31).tolist()] == [0] * 31
