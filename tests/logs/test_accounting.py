"""Each line is read, known to be no event, or counted as not understood."""

import json
import random

import pytest
from click.testing import CliRunner

import playtell
from playtell.cli import main
from playtell.logs import Reading, read_labels

PATTERN = r"""pattern = '^(?P<time>\S+ \S+) \((?P<channel>\w+)\) (?P<account>\S+) => (?P<text>.*)$'"""
LOGS = {
    "2024-03-01-1.log": (
        "[10:00:00] [Server thread/INFO]: <Ann> {}",
        "[10:00:00] [Server thread/WARN]: Can't keep up!",
        "[10:00:00] [Async Chat Thread - #1/INFO]: Nick said {}",
    ),
    "#room-2024-03-01.log": ("[10:00:00] <ann b> {}", "[10:00:00] *** Joins: bob", "ann said {}"),
    "WoWChatLog 2024.txt": ("3/1 10:00:00.000  [2. Trade] Ann: {}", "3/1 10:00:00.000  You feel rested.", "Ann: {}"),
    "raw.log": (":ann!ann@ann.tmi.twitch.tv PRIVMSG #room :{}", "PING :tmi.twitch.tv", "v PRIVMSG #room :{}"),
    "room-2024-03-01.log": ("[10:00:00] ann: {}", "# Start logging at 2024-03-01 10:00:00 CET", "ann: {}"),
    "chat.jsonl": ('{{"account": "a", "text": "{}"}}', '{{"account": "a", "text": ""}}', '{{"text": "{}"}}'),
}


def log_of(name, *counts, text="hi"):
    lines = [line.format(text) for line, count in zip(LOGS[name], counts, strict=True) for _ in range(count)]
    rest = lines[1:]
    random.Random(0).shuffle(rest)
    return "\n".join([lines[0], *rest]) + "\n"


def counts(lines):
    return lines.read, lines.no_event, lines.not_understood


@pytest.mark.parametrize("name", LOGS)
def test_every_format_counts_every_line(folder, name):
    folder.put(name, log_of(name, 50, 7, 4))
    logs = folder.read()
    assert counts(logs.lines) == (50, 7, 4)
    assert logs.tables["chat"].height == 50
    assert len(logs.lines.examples) == 3
    assert all(f"{name}, line " in example for example in logs.lines.examples)


@pytest.mark.parametrize("name", LOGS)
def test_losing_a_tenth_of_a_files_messages_stops_the_reading(folder, name):
    folder.put("other.csv", "account,text\n" + "a,hi\n" * 1000)
    folder.put(name, log_of(name, 180, 500, 20))
    assert f"20 of 200 chat rows in {folder.path / name} cannot be used" in (why := folder.refusal())
    assert "--lenient" in why
    assert ("pattern" in why.removeprefix(str(folder.path))) == (name != "chat.jsonl")
    assert folder.read(lenient=True).lines.not_understood == 20


@pytest.mark.parametrize(
    "text",
    ["/login hunter2", ".l hunter2", "7register hunter2 x", "/msg NickServ identify hunter2", "PASS oauth:hunter2"],
)
def test_examples_hold_no_passwords_addresses_or_control_characters(folder, text):
    folder.put("room.log", f"[10:00] <ann> hi\n\x1b[2Jann from 192.0.2.7 {text}\n")
    (example,) = folder.read().lines.examples
    assert "line 2:  [2Jann from (address) " in example
    assert "hunter2" not in example


def test_a_pattern_reads_any_log_and_only_counts_the_rest(folder):
    folder.put("server.out", "The gate opens.\n" * 1500 + "2024.03.01 10:00:00 (Trade) Ann => selling ore\n")
    folder.put("bans.txt", "Ann\n")
    folder.put("playtell.toml", PATTERN)
    logs = folder.read()
    assert folder.rows().rows() == [("Ann", "selling ore", 1709287200, "trade")]
    assert counts(logs.lines) == (2, 0, 1500)
    assert logs.labels.accounts("bot").to_list() == ["Ann"]
    assert read_labels(folder.put("cheaters.txt", "Bo\n"), Reading()).accounts("bot").to_list() == ["Bo"]


def test_a_pattern_reads_other_tables_and_what_it_matches_must_be_usable(folder):
    pattern = r"(?P<time>\S+) (?P<account>\w+) (moved) to (?P<x>\S+),(?P<y>\S+)"
    folder.put("playtell.toml", f"[files.'*.log']\ntable = 'movement'\npattern = '{pattern}'")
    folder.put("world.log", "1.5 ann moved to 3,4\n")
    assert folder.rows("movement").rows() == [("ann", 1.5, 3, 4)]
    folder.put("world.log", "1.5 ann moved to 3,4\n" + "2 ann moved to here,there\n" * 20)
    assert "x 'here' is not a number" in folder.refusal()
    folder.put("world.log", "ann left\n")
    assert "Nothing could be read. 1 line was not understood" in folder.refusal()


@pytest.mark.parametrize(("pattern", "cause"), [("(?P<text>", "unclosed group"), (r"(\w+)", "names no columns")])
def test_a_bad_pattern_is_named(folder, pattern, cause):
    folder.put("server.log", "hi\n")
    folder.put("playtell.toml", f"pattern = '{pattern}'")
    assert cause in folder.refusal()


def test_the_advice_for_unknown_text_can_be_pasted(folder):
    folder.put("server.log", "2024-03-01 10:00:00 ann: hi\n")
    folder.put("zero.log", "")
    advice = folder.refusal().partition("as in ")[2]
    folder.put("playtell.toml", advice[: advice.rindex("'") + 1])
    assert folder.rows().rows() == [("ann", "hi", 1709287200)]


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize(("verb", "out"), [("convert", "tables"), ("features", "features.csv"), ("scan", "out")])
def test_the_verbs_say_what_was_left_out(folder, tmp_path, verb, out):
    folder.put("room-2024-03-01.log", log_of("room-2024-03-01.log", 30, 1, 1, text="<b>hi</b>"))
    for number in range(20):
        folder.put(f"quiet-{number}.log", "")
    said = run(verb, folder.path, "--out", tmp_path / out).output
    assert said.startswith("1 line was not understood")
    assert "ann: <b>hi</b>" in said
    assert said.count("it is empty") == 1
    summary = json.loads(run(verb, folder.path, "--out", tmp_path / out, "--json").stdout)
    assert (summary["lines"]["not_understood"], len(summary["skipped"])) == (1, 20)


@pytest.mark.parametrize(("read", "leads"), [(30, True), (300, False)])
def test_more_than_one_in_a_hundred_leads_the_report(folder, tmp_path, caplog, read, leads):
    folder.put("room-2024-03-01.log", log_of("room-2024-03-01.log", read, 1, 1, text="<b>hi</b>"))
    playtell.scan(folder.path, out=tmp_path / "out", only="bots")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert (page.index("1 line was not understood") < page.index("1 account examined")) == leads
    assert "ann: &lt;b&gt;hi" in page
    assert "1 line was not understood" in caplog.text


@pytest.mark.parametrize(
    ("bans", "note"), [("[]", "name nobody"), ("", "name nobody"), ('[{"uuid": "gone"}]', "No account of the labels")]
)
def test_an_empty_or_outdated_ban_list_is_a_note(folder, tmp_path, bans, note):
    folder.put("chat.csv", "account,text\na,hi\n")
    (tmp_path / "banned-players.json").write_text(bans)
    summary = playtell.scan(folder.path, labels=tmp_path / "banned-players.json", only="bots").summary
    assert any(note in each for each in summary["notes"])
