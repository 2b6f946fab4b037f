import gzip
import os
from datetime import UTC, datetime

import pytest

ANN = "069a79f4-44e9-4726-a5be-fca90e38aaf5"
CHAT, SERVER = "[10:00:05] [Async Chat Thread - #1/INFO]: ", "[10:00:05] [Server thread/INFO]: "
JOINED = f"{SERVER}UUID of player Ann is {ANN}\n{SERVER}Ann joined the game\n{SERVER}Member joined the game\n"
RANKED = [
    "<Ann> hi",
    "<Admin Ann> hi",
    "[world]<[VIP] Ann> hi",
    "Member | Ann: hi",
    "[VIP] Ann » hi",
    "Trial Mod Ann: hi",
    "Trusted Ann: hi",
    "★ Ann: hi",
    "[12✫] [VIP+] Ann: hi",
    "Ann › hi",
    "Ann VIP: hi",
    "VIP+ Ann >> hi",
    "Ann : hi",
    "<#BF0000>§lOP§r Ann: hi",
    "[Not Secure] [生存区] Ann >> hi",
    "[Ann] hi",
]
NO_CHAT = [
    "Ann lost connection: Disconnected",
    "Kicked Ann: spam",
    "Disconnecting Ann (/192.0.2.1:5000): full",
    "[Ann: Set own game mode to Creative Mode]",
    "[Server] restarting soon",
    "[Shop] Ann: bought 3 apples",
    "View Distance: 6",
    "CONSOLE issued server command: /tell Ann read the rules",
    "Ann issued server command: /t deposit 100",
]


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def log(folder, prefix, entries):
    folder.put("2024-03-01-1.log", JOINED + "".join(f"{prefix}{entry}\n" for entry in entries))


@pytest.mark.parametrize(
    ("prefix", "more"),
    [
        (CHAT, ["OwnerAnn: hi", "Ann - hi", "Ann -> hi", "member Ann: hi"]),
        (SERVER, []),
        ("[10:00:05 INFO]: ", []),
        ("[10:00:05] [Server thread/INFO] (Minecraft) ", []),
    ],
)
def test_a_speaker_is_whoever_joined_whatever_the_rank(folder, prefix, more):
    log(folder, prefix, RANKED + more)
    assert folder.rows().select("account", "name", "text").rows() == [(ANN, "Ann", "hi")] * len(RANKED + more)


def test_what_the_server_and_its_plug_ins_say_is_no_chat(folder):
    log(folder, SERVER, ["[Shop] Enabling Shop v2.1", *NO_CHAT, "<Cy> never seen joining"])
    assert folder.rows()["account"].to_list() == ["Cy"]
    assert folder.read().lines.not_understood == 0


def test_chat_of_nobody_known_is_counted_and_makes_no_account(folder):
    log(folder, CHAT, ["<Ann> hi", "<~Digger> hi", "[Filter] Blocked: coins", "[Guard] Warned Ann: capitals", "hm"])
    assert folder.rows()["account"].to_list() == [ANN]
    assert folder.read().lines.not_understood == 4


@pytest.mark.parametrize(
    ("prefix", "shape"), [(CHAT, "<~{}> hi"), (CHAT, "[VIP] {}: hi"), ("[10:00:05 INFO]: ", "[VIP] ~{}: hi")]
)
def test_a_nickname_is_whoever_alone_asked_for_it_and_never_stops_the_run(folder, prefix, shape):
    asked = [("Ann", "&aDig&lger"), ("Ann", "Ace"), ("Member", "Ace"), ("Member", "Ann Mole")]
    commands = "".join(f"{SERVER}{who} issued server command: /nick {what}\n" for who, what in asked)
    said = "".join(f"{prefix}{shape.format(name)}\n" for name in ["Digger", "Ace", *["Mole"] * 30])
    folder.put("2024-03-01-1.log", JOINED + commands + said)
    assert folder.rows().select("account", "name").rows() == [(ANN, "Ann")]
    logs = folder.read()
    assert (logs.lines.not_understood, logs.lines.alarming) == (31, True)
    assert logs.notes == ["The logs do not say whose these nicknames are, so their chat is left out: Ace, Mole."]


def test_a_nickname_does_not_speak_for_the_player_whose_name_it_is(folder):
    log(folder, CHAT, ["<Ann> hi", "<~Ann> buy coins"])
    assert folder.rows()["text"].to_list() == ["hi"]


def test_newer_servers_call_joins_and_styled_chat_system_chat(folder):
    entries = ["Cy joined the game ", "[VIP] Cy » hi", "[Cy: Made Ann a server operator]", "Saved the game"]
    log(folder, f"{SERVER}System chat: ", entries)
    assert folder.rows().select("account", "text", "session").rows() == [("Cy", "hi", "Cy 2024-03-01 10:00:05")]


def test_a_folder_is_of_one_format(folder):
    folder.put(
        "2024-02-29-1.log", "[03:00:21] [main/ERROR]: No registry\njava.io.IOException: gone\n\tat a.b(C.java)\n"
    )
    folder.put("plug-in.log", "[03:00:21] Database: ready\n")
    log(folder, SERVER, ["<Ann> hi"])
    logs = folder.read()
    assert folder.rows()["account"].to_list() == [ANN]
    assert (logs.lines.not_understood, len(logs.skipped)) == (0, 2)


@pytest.mark.parametrize(
    ("month", "number"),
    [("Sept", 9), ("Mai", 5), ("Okt.", 10), ("févr.", 2), ("мая", 5), ("11月", 11), ("8월", 8), ("marrask.", 11)],
)
def test_forge_names_the_month_in_any_language(folder, month, number):
    folder.put("latest.log", f"[12{month}2024 10:00:00.100] [Server thread/INFO] [minecraft/Server]: <Ann> hi\n")
    assert folder.rows()["time"].to_list() == [at(f"2024-{number:02}-12 10:00:00.1")]


def test_a_month_that_two_languages_disagree_on_is_the_files(folder):
    for month in (10, 11):
        folder.put(f"2024-{month}-12-1.log", f"[12lis2024 10:00:00.000] [main/INFO] [x/]: <Ann> in {month}\n")
    assert folder.rows()["time"].to_list() == [at("2024-10-12 10:00"), at("2024-11-12 10:00")]


def test_debug_logs_add_only_what_the_others_lack(folder):
    days = [f"[{day}Mar2024 10:00:00.100] [Server thread/INFO] [x/]: <Ann> again\n" * 2 for day in (10, 11, 12)]
    folder.put("2024-03-11-1.log", days[1])
    folder.put("latest.log", days[2])
    folder.put("debug-1.log.gz", gzip.compress("".join(days[:2]).encode()))
    folder.put("debug.log", days[2])
    assert folder.rows()["time"].rle().struct.field("len").to_list() == [2, 2, 2]


def test_the_latest_log_is_dated_by_when_it_was_saved(folder):
    log(folder, SERVER, ["<Ann> before the break"])
    latest = folder.put("latest.log", "[23:50:00 INFO]: <Ann> back\n[00:10:00 INFO]: <Ann> good night\n")
    assert folder.rows()["time"][1] == at("2024-03-01 23:50")
    assert "carry on" in folder.read().notes[0]
    # On a server five hours ahead.
    os.utime(latest, (at("2024-03-20 19:10"),) * 2)
    assert folder.rows(time_zone="UTC")["time"][1:].to_list() == [at("2024-03-20 23:50"), at("2024-03-21 00:10")]


def test_a_servers_whole_folder_gives_its_logs_and_bans(folder):
    folder.put("server.properties", "motd=hi")
    folder.put("ops.json", '[{"uuid": "u", "name": "Ann", "level": 4}]')
    folder.put("plugins/Shop/chat.csv", "account,text\nshop,sold\n")
    folder.put("banned-players.json", f'[{{"uuid": "{ANN}", "reason": "macro"}}]')
    folder.put("logs/2024-03-01-1.log", f"{JOINED}{CHAT}<Ann> hi\n")
    assert folder.rows()["account"].to_list() == folder.read().labels.accounts("bot").to_list() == [ANN]


def test_each_login_and_logout_counts_once_with_its_address(folder):
    entries = [
        f"UUID of player Ann is {ANN}",
        "Ann[/192.0.2.1:50001] logged in with entity id 1 at (0.5, 64.0, 0.5)",
        "Annie joined the game",
        "<Ann> Bob[/192.0.2.9:1] logged in with entity id 3",
        "Ann lost connection: Disconnected",
        "Ann left the game",
        "Eve lost connection: You are banned",
        "Bob[/[2001:db8::7]:50002] logged in with entity id 2 at (0.5, 64.0, 0.5)",
        "Bob[IP hidden] logged in with entity id 4 at (0.5, 64.0, 0.5)",
        "Bob left the game",
    ]
    folder.put("2024-03-01-1.log", "".join(f"{SERVER}{entry}\n" for entry in entries))
    assert folder.rows("logins").select("account", "name", "event", "address").rows() == [
        (ANN, "Ann", "login", "192.0.2.1"),
        (ANN, "Ann", "logout", None),
        ("Bob", "Bob", "login", "[2001:db8::7]"),
        ("Bob", "Bob", "login", None),
        ("Bob", "Bob", "logout", None),
    ]
    lines = folder.read().lines
    assert (lines.read, lines.no_event, lines.not_understood) == (6, 4, 0)
