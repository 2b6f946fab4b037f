"""The evidence that needs no labels: programs and the innocents who resemble them, written out by hand."""

import itertools
import re

import msgspec
import numpy as np
import polars as pl
import pytest

import playtell
from playtell.pictures import mention
from playtell.prose import sentence
from playtell.scorers.counts import TOLERATED
from playtell.signals.chat import SIGNAL
from playtell.signals.chat.automation import MACRO, RAID, Settings

METER = SIGNAL.meter
REVIEW, FLAG = Settings().review, Settings().flag
START = 1_700_000_000
ADVERT = "Cheapest gold on the realm, delivered within five minutes, whisper me for prices"
INVITE = "This place is finished and everybody is moving to https://elsewhere.example/join so come along"
CHANT = "THE OTTER ARMY HAS ARRIVED lock up your fish and hide your boats"
SYLLABLES = ["".join(letters) for letters in itertools.product("bdfgklmnprstv", "aeiou", "lmnrs")]


def talk(rng, words=6):
    return " ".join("".join(rng.choice(SYLLABLES, 2)) for _ in range(words))


def said(account, times, texts, room="town"):
    texts = [texts] * len(times) if isinstance(texts, str) else list(texts)
    return pl.DataFrame({"account": account, "time": START + np.asarray(times, float), "text": texts, "location": room})


def by_hand(rng, count, usual=400):
    """Times with a person's uneven pauses."""
    return (130 + rng.lognormal(np.log(usual), 1.2, count).clip(max=3000)).cumsum()


@pytest.fixture(scope="module")
def town():
    rng = np.random.default_rng(0)
    return pl.concat(said(f"p{i}", rng.uniform(0, 40_000, 12), [talk(rng) for _ in range(12)]) for i in range(40))


class Room:
    """Some accounts among the town's people."""

    def __init__(self, events, population=None):
        self.counted = METER.count(events, METER.learn(events), population)
        self.nats = dict(self.counted.accounts.select("account", "nats").rows())
        self.caps = dict(self.counted.accounts.select("account", "cap").rows())

    def verdict(self, account):
        nats = self.nats[account]
        return "flagged" if nats >= FLAG and not self.caps[account] else "review" if nats >= REVIEW else "clear"

    def reasons(self, account):
        return [sentence(each) for each in self.counted.explain(pl.Series([account])).to_list()[0]]

    def pictures(self, account):
        return {picture.title: picture for picture in self.counted.illustrate(pl.Series([account]))[0]}


@pytest.fixture
def room(events_of, town):
    def among_people(*parts, tick=0.001, **runner):
        chat = pl.concat([town, *parts], how="diagonal").sort("time", maintain_order=True)
        return Room(events_of(chat.with_columns((pl.col("time") // tick * tick).round(3)), **runner))

    return among_people


def test_evidence_grows_with_the_count(room):
    rng = np.random.default_rng(1)

    def repeats(account, count, total):
        line = talk(rng, 8)
        return said(
            account, by_hand(rng, total), rng.permutation([line] * count + [talk(rng) for _ in range(total - count)])
        )

    found = room(repeats("asker", 2, 3), repeats("some", 10, 11), repeats("many", 100, 110), said("once", [5], "hello"))
    assert found.nats["once"] < 0
    assert found.nats["asker"] < 1
    assert found.nats["asker"] < found.nats["some"] < found.nats["many"]
    assert found.nats["many"] > FLAG
    assert found.caps["many"] == MACRO
    assert found.reasons("many")[0].startswith("100 of its 110 messages are one line, word for word: ")
    assert max(nats for account, nats in found.nats.items() if account.startswith("p")) < 0


@pytest.mark.parametrize(
    "template",
    [
        "{} has reached level {} and earned a new title",
        "Игрок {} получает уровень {} и новый титул",
        "恭喜玩家{}达到了{}级并且获得了一个全新的称号",
        "プレイヤー{}がレベル{}に到達して新しい称号を獲得しました",
        "{} 님이 레벨 {} 달성하여 새로운 칭호를 얻었습니다",
        "ผู้เล่น{}ไปถึงเลเวล{}แล้วและได้รับฉายาใหม่จากการต่อสู้",
        "وصل اللاعب {} إلى المستوى {} وحصل على لقب جديد",
    ],
)
def test_a_template_with_slots_is_flagged_in_any_script(room, template):
    rng = np.random.default_rng(2)
    texts = [template.format(talk(rng, 1), level) for level in range(40)] + [talk(rng) for _ in range(3)]
    found = room(said("herald", by_hand(rng, 43), texts))
    assert found.verdict("herald") == "flagged"
    assert found.reasons("herald")[0].startswith("40 of its 43 messages follow one template")
    assert {quote.text for quote in found.pictures("herald")["Its templates"].quotes} <= set(texts[:40])


def test_a_talkers_many_stock_phrases_are_no_templates_with_slots(room):
    rng = np.random.default_rng(19)
    phrases = [talk(rng, 5) for _ in range(150)]
    texts = [f"{rng.choice(phrases)} {talk(rng, 1)}" if rng.random() < 0.45 else talk(rng) for _ in range(1500)]
    days = [86_400 * day + by_hand(rng, 50, 60) for day in range(30)]
    assert room(said("talker", np.concatenate(days), texts)).verdict("talker") == "clear"


def test_a_relay_is_known_by_its_tag(room):
    rng = np.random.default_rng(3)
    found = room(said("relay", by_hand(rng, 50), [f"[irc] <{talk(rng, 1)}> {talk(rng)}" for _ in range(50)]))
    assert found.verdict("relay") == "flagged"
    assert found.reasons("relay")[0].startswith("50 of its 50 messages open with the same tag")


@pytest.mark.parametrize(("tick", "period"), [(0.001, 25), (1, 47), (1, 300), (60, 300), (60, 450)])
def test_an_exact_timer_is_flagged_on_any_clock(room, tick, period):
    rng = np.random.default_rng(4)
    times = period * np.arange(60) + rng.uniform(0, 0.05, 60)
    found = room(said("timer", times, ADVERT), said("seller", by_hand(rng, 60, period), talk(rng, 9)), tick=tick)
    assert found.verdict("timer") == "flagged"
    assert found.verdict("seller") != "flagged"

    text = next(each for each in found.reasons("timer") if "pauses" in each)
    if slip := re.search(r"to within ([\d.]+) s", text):
        steps = np.abs(np.diff((START + times) // tick * tick, 2)).round(3)
        assert text.startswith(f"{(steps <= float(slip[1])).sum()} of 58 pauses between repeats of a line")
        assert float(slip[1]) >= tick
    else:
        assert text.startswith("58 of 58 pauses between repeats of a line are within a factor of 1.5")
    assert all("s after the last" in quote.when for quote in found.pictures("timer")["On a timer"].quotes)


@pytest.mark.parametrize("disguise", ["rotation", "noise", "free text"])
def test_a_random_wait_is_flagged_whatever_the_lines(room, disguise):
    rng = np.random.default_rng(5)
    stock = [talk(rng, 9) for _ in range(7)]
    texts = {
        "rotation": [stock[i % 7] for i in range(150)],
        "noise": [f"{talk(rng, 1)} {ADVERT} {talk(rng, 1)}" for _ in range(150)],
        "free text": [talk(rng) for _ in range(150)],
    }[disguise]
    found = room(said("spammer", rng.uniform(100, 140, 150).cumsum(), texts), tick=1)
    assert found.verdict("spammer") == "flagged"


def test_leaning_on_the_key_is_no_timer(room):
    rng = np.random.default_rng(6)
    found = room(said("fan", rng.uniform(1.2, 2.2, 80).cumsum(), "POG POG"), tick=1)
    assert found.nats["fan"] < 0


@pytest.mark.parametrize(("tick", "soon"), [(1, "within 3 s of"), (60, "straight after")])
def test_answers_to_commands_are_flagged_and_voters_are_not(room, tick, soon):
    rng = np.random.default_rng(7)
    asked = by_hand(rng, 12)
    parts = [said(f"p{i}", [at], "!rank") for i, at in enumerate(asked)]
    parts += [said("helper", asked + 0.3, [f"#{rank}" for rank in range(12)]), said("helper", [50_000], "restarted")]
    parts += [said(f"voter{i}", 60_000 + 300 * np.arange(20) + rng.uniform(0, 40, 20), "!vote 2") for i in range(30)]
    found = room(*parts, tick=tick)
    assert found.verdict("helper") == "flagged"
    expected = f"12 of its 13 messages come {soon} another player's command, as this answer does: “#0”"
    assert found.reasons("helper") == [expected]
    shown = found.pictures("helper")["Commands and its answers"]
    assert [quote.text for quote in shown.quotes[:4]] == ["!rank", "#0", "!rank", "#1"]
    assert shown.names_others
    assert shown.accounts[0] == "p0"
    assert shown.quotes[0].when.endswith(f"by {mention(0)}")
    assert {found.verdict(f"voter{i}") for i in range(30)} == {"clear"}


@pytest.mark.parametrize("tick", [1, 60])
@pytest.mark.parametrize("players", [1, 6])
def test_quiz_players_keep_the_quizmasters_rhythm(room, tick, players):
    rng = np.random.default_rng(17)
    asked = 300 * np.arange(60)
    parts = [said("quiz", asked, [f"Question {i}: {talk(rng)}?" for i in range(60)], "quiz")]
    parts.append(said("quiz", asked + 45, [f"Time is up, the answer was {talk(rng, 1)}" for _ in asked], "quiz"))
    for i in range(players):
        answered = (asked + rng.lognormal(1.6, 0.3, 60))[rng.random(60) < 0.85]
        parts.append(said(f"player{i}", answered, [talk(rng, 3) for _ in answered], "quiz"))
    found = room(*parts, tick=tick)
    assert found.verdict("quiz") == "flagged"
    assert {found.verdict(f"player{i}") for i in range(players)} == {"clear"}


def test_stock_replies_are_matched_by_display_name(room):
    rng = np.random.default_rng(8)
    times = by_hand(rng, 5)
    parts = [said(f"id{i}", [at], "AAAAAAAAAA").with_columns(name=pl.lit(f"Loud{i}")) for i, at in enumerate(times)]
    found = room(*parts, said("guard", times + 1, [f"No need to shout here, @loud{i}" for i in range(5)]))
    assert found.verdict("guard") == "flagged"
    assert any(each.startswith("5 of its 5 messages are stock replies") for each in found.reasons("guard"))


def test_a_flood_of_one_message_each_reaches_review_and_a_raid_does_not(room):
    rng = np.random.default_rng(9)
    parts = [said(f"burner{i}", [rng.uniform(0, 40)], f"{INVITE} {talk(rng, 1)}") for i in range(25)]
    for i in range(30):
        texts = [CHANT, CHANT, CHANT, talk(rng), talk(rng)]
        parts.append(said(f"raider{i}", 9_000 + rng.lognormal(2.5, 0.9, 5).cumsum(), texts))
    found = room(*parts)
    assert {(found.verdict(f"burner{i}"), found.caps[f"burner{i}"]) for i in range(25)} == {("review", RAID)}
    assert {found.verdict(f"raider{i}") for i in range(30)} == {"clear"}

    (only,) = found.counted.explain(pl.Series(["burner0"])).to_list()[0]
    assert only["values"] == ["25", "25"]
    assert only["quote"].startswith(INVITE[:60])
    assert only["accounts"][0].startswith("burner")
    assert only["accounts"] != ["burner0"]
    copies = found.pictures("burner0")["The same text from many accounts"]
    assert len({quote.when for quote in copies.quotes}) == 6
    assert copies.names_others


def test_burners_that_hop_between_rooms_are_flagged(room):
    rooms = ["town", "trade", "help", "art"]
    found = room(*(said(f"b{i}", [i + at], INVITE, place) for i in range(10) for at, place in enumerate(rooms)))
    assert found.verdict("b3") == "flagged"
    assert "line to 4 rooms within 10 s" in " ".join(found.reasons("b3"))


def test_a_meme_is_nobodys_template(room):
    rng = np.random.default_rng(10)
    fan = said("fan", by_hand(rng, 12), CHANT)
    crowd = [said(f"p{i}", [rng.uniform(0, 9_000)], CHANT) for i in range(10)]
    assert room(fan).verdict("fan") == "review"
    assert room(fan, *crowd).verdict("fan") == "clear"


def test_where_many_paste_only_the_timer_stands_out(events_of, room):
    rng = np.random.default_rng(11)
    sellers = [said(f"s{i}", by_hand(rng, 30), talk(rng, 9)) for i in range(40)]
    found = room(*sellers, said("timer", 200 * np.arange(40) + rng.uniform(0, 0.1, 40), ADVERT))
    assert {found.verdict(f"s{i}") for i in range(40)} == {"clear"}
    assert found.verdict("timer") == "flagged"
    # Scored apart, a seller is still held against the channel that it came from.
    assert Room(events_of(sellers[0])).verdict("s0") == "review"
    assert Room(events_of(sellers[0]), found.counted.population).verdict("s0") == "clear"


def test_rates_that_no_hand_keeps_up(room):
    rng = np.random.default_rng(12)
    fast, days = rng.uniform(0.2, 3.8, 1000).cumsum(), rng.lognormal(7, 0.9, 400).clip(max=10_000).cumsum()
    found = room(
        said("firehose", fast, [talk(rng) for _ in fast]),
        said("sleepless", days, [talk(rng) for _ in days]),
        said("paster", np.arange(100) / 2, [talk(rng) for _ in range(100)]),
    )
    assert [found.verdict(each) for each in ("firehose", "sleepless", "paster")] == ["flagged", "flagged", "clear"]
    minutes = (fast[-1] - fast[11]) / 60
    assert found.reasons("firehose") == [f"Sent more than 12 messages a minute for {minutes:.3g} min on end"]
    assert found.reasons("sleepless") == [f"Chatted for {np.ptp(days) / 86400:.3g} days without a four-hour break"]


def test_innocent_sittings_do_not_clear_a_programs(room):
    rng = np.random.default_rng(13)
    duty = said(
        "part", by_hand(rng, 30, 100), [f"Round {i} was won by team {talk(rng, 1)}, well done" for i in range(30)]
    )
    days = [said("part", 86_400 * day + by_hand(rng, 40, 60), [talk(rng) for _ in range(40)]) for day in range(1, 8)]
    found = room(duty, *days)
    assert found.verdict("part") == "flagged"
    assert found.reasons("part")[0].startswith("In 1 of its 8 sittings, 30 of 30 messages follow one template")


def test_what_must_not_matter_does_not(room, town, events_of):
    rng = np.random.default_rng(14)
    parts = [said("timer", 300 * np.arange(30) + 7, ADVERT), *(said(f"b{i}", [i], INVITE) for i in range(8))]
    chat = pl.concat([town, *parts]).with_columns(pl.col("time") // 60 * 60).sort("time", maintain_order=True)
    usual = Room(events_of(chat)).nats
    variants = [
        events_of(chat, rows_per_part=100, rows_in_memory=0),
        events_of(chat.with_columns(pl.col("time") + 17.25)),
        events_of(chat.with_columns(session=pl.Series(rng.integers(5, size=chat.height)).cast(pl.String))),
        events_of(pl.concat([chat, said("stray", [1234.567], "hi")])),
    ]
    for events in variants:
        nats = Room(events).nats
        assert {account: nats[account] for account in usual} == pytest.approx(usual, abs=0.05)


def test_without_times_templates_still_count(events_of, town):
    herald = said("herald", range(40), [f"Player {i} has reached a new level today" for i in range(40)])
    found = Room(events_of(pl.concat([town, herald]).drop("time")))
    assert found.verdict("herald") == "flagged"
    assert len(found.reasons("herald")) == 1


def test_a_models_settings_decide(events_of):
    events = events_of(said("seller", by_hand(np.random.default_rng(15), 30), ADVERT))
    tolerant = {"automation": msgspec.to_builtins(Settings(tiring=0))}
    assert METER.count(events, tolerant).accounts["nats"].item() < Room(events).nats["seller"] - 2


def test_names_that_imitate_another_are_pointed_out(events_of):
    names = [
        "Tomoki",
        "Tom\u200boki",
        "Τomoki",
        "Tomoki",
        "tomoki",
        "โต๊ะ",
        "Ｗill",
        "Will",
        "WiIl",
        "Zoé",
        "Zoe\u0301",
        "Zoe",
    ]
    chat = {f"a{i:02}": [{"text": "hi", "name": name}] * (1 + (name == "Will")) for i, name in enumerate(names)}
    events = events_of(chat)
    assert METER.measure(events, METER.learn(events)).notes[-1].split(": ")[1] == (
        "a01 (U+200B) looks like a00, a02 (U+03A4) looks like a00, "
        "a06 (U+FF37) looks like a07, a08 (U+0049) looks like a07."
    )


def test_a_scan_queues_the_programs_and_nobody_else(town):
    rng = np.random.default_rng(16)
    parts = [said("timer", 300 * np.arange(50), ADVERT), said("asker", [0, 500, 900], [CHANT, CHANT, "anyone?"])]
    parts += [said("laugher", by_hand(rng, 40), "ㅋㅋㅋㅋㅋ"), said("brief", [77], "hello")]
    parts += [said(f"burner{i}", [i], INVITE) for i in range(8)]
    rows = playtell.scan({"chat": pl.concat([town, *parts])}, only=["bots"]).answers["bots"].rows
    queue = dict(rows.filter(pl.col("verdict").is_in(["flagged", "review"])).select("account", "verdict").rows())
    assert queue == {"timer": "flagged"} | {f"burner{i}": "review" for i in range(8)}
    assert rows.filter(pl.col("account").str.starts_with("burner"))["ring"].to_list() == [1] * 8
    brief = rows.filter(account="brief").row(0, named=True)
    assert brief["verdict"] == "unknown"
    assert brief["score"] is not None


@pytest.mark.parametrize(("humans_known", "verdict"), [(True, "flagged"), (False, "review")])
def test_labels_of_another_kind_do_not_hide_a_timer(town, humans_known, verdict):
    rng = np.random.default_rng(18)
    posers = [said(f"poser{i}", by_hand(rng, 12), [f"{talk(rng, 14).title()}!" for _ in range(12)]) for i in range(12)]
    chat = pl.concat([town, *posers])
    labels = chat.select(pl.col("account").unique().sort()).with_columns(
        label=pl.when(pl.col("account").str.starts_with("poser")).then(pl.lit("bot")).otherwise(pl.lit("human"))
    )
    labels = labels if humans_known else labels.filter(label="bot")
    logs = {"chat": pl.concat([chat, said("timer", 300 * np.arange(50), ADVERT)])}
    timer = playtell.scan(logs, labels=labels, only=["bots"]).answers["bots"].rows.filter(account="timer")
    assert timer["verdict"].item() == verdict
    assert (TOLERATED in timer["reasons"].item()[-1]) != humans_known
    assert any(each.startswith("50 of its 50 messages are one line") for each in timer["reasons"].item())


def test_with_labels_the_wording_of_one_message_can_queue_but_not_flag():
    rng = np.random.default_rng(1)
    people = {f"p{i}": [talk(rng) for _ in range(6)] for i in range(200)}
    sellers = {
        f"s{i}": [f"{talk(rng, 2)} cheap gold fast delivery {talk(rng, 2)}" for _ in range(6)] for i in range(30)
    }
    brief = {"seller": [f"cheap gold fast delivery {talk(rng, 2)}"], "newcomer": [talk(rng)]}
    chat = pl.concat(said(name, by_hand(rng, len(texts)), texts) for name, texts in (people | sellers | brief).items())
    labels = pl.DataFrame({"account": [*people, *sellers], "label": ["human"] * 200 + ["bot"] * 30})
    rows = playtell.scan({"chat": chat}, labels=labels, only=["bots"]).answers["bots"].rows
    assert [rows.filter(account=name)["verdict"].item() for name in brief] == ["review", "unknown"]


def test_a_reason_that_counts_links_quotes_one_and_no_row_of_names(room):
    texts = [ADVERT, f"@ann @bob @cid {ADVERT} https://gold.example", *[f"{ADVERT} https://gold.example"] * 20]
    first = room(said("seller", by_hand(np.random.default_rng(0), 22), texts)).reasons("seller")[0]
    assert first.endswith(f"of those have a link: “{ADVERT} https://gold.exampl…”")
