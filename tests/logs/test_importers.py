import gzip
import json
import lzma
import shutil
from datetime import UTC, datetime

import polars as pl
import pytest

from playtell.logs import Reading, read_logs
from playtell.logs.importers import recordings
from playtell.logs.importers.counter_strike import actions_in_play, ticks_in_play
from playtell.logs.importers.starcraft import base_owners

ANN, BOB = "069a79f4-44e9-4726-a5be-fca90e38aaf5", "853c80ef-3c37-49fd-aa49-938b674adae6"
MINECRAFT = f"""\
[23:58:00] [User Authenticator #1/INFO]: UUID of player Ann is {ANN}
[23:58:01] [Server thread/INFO]: Ann joined the game
[23:58:02] [Server thread/INFO]: Ann issued server command: /login hunter2
[23:58:03] [Server thread/INFO]: Ann issued server command: /secretdoor hunter2
[23:58:04] [Server thread/INFO]: <Ann> 7login hunter2
[23:58:05] [Server thread/INFO]: [Shop] Ann: bought 3 apples
[23:58:06] [User Authenticator #2/INFO]: UUID of player Bob is {BOB}
[23:58:07] [Server thread/INFO]: Bob[/192.0.2.1:5000] logged in with entity id 7 at (0.5, 64.0, 0.5)
[23:59:00] [Async Chat Thread - #0/INFO]: \x1b[33m[Admin] §cBob§r: Ann joined the game\x1b[m
[00:00:10] [Server thread/INFO]: Bob issued server command: /msg ann see you
"""
LATEST = f"""\
[09:00:00 INFO]: UUID of player Annie is {ANN}
[09:00:01 INFO]: Annie joined the game
[09:00:02 INFO]: Kicked Bob: idle
[09:00:03 INFO]: [Not Secure] <[VIP] Annie> new name
"""


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def real(real_data, path, table, **options):
    return read_logs([real_data / path], Reading(**options)).tables[table].frame.collect()


def test_minecraft(folder):
    folder.put("2024-03-13-1.log.gz", gzip.compress(MINECRAFT.encode()))
    folder.put("latest.log", LATEST)
    rows = folder.rows()
    assert rows.select("account", "name", "text", "time", "receiver").rows() == [
        (ANN, "Ann", "7login", at("2024-03-13 23:58:04"), None),
        (BOB, "Bob", "Ann joined the game", at("2024-03-13 23:59:00"), None),
        (BOB, "Bob", "see you", at("2024-03-14 00:00:10"), ANN),
        (ANN, "Annie", "new name", at("2024-03-14 09:00:03"), None),
    ]
    assert rows["session"].rle_id().to_list() == [0, 1, 1, 2]
    assert "hunter2" not in rows.write_csv()


@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("#help_20240313.log", "[23:59:00] *** Joins: bob\n[23:59:00] <ann> hi\n[00:01:00] <@bob> ann: \x02yo\x02\n"),
        (
            "#help.log",
            "--- Log opened Wed Mar 13 23:00:00 2024\n23:59 < ann> hi\n00:01 <+bob> ann: yo\n00:02 Irssi: x\n",
        ),
        (
            "#help.weechatlog",
            "2024-03-13 23:58:00\t-->\tbob\n2024-03-13 23:59:00\tann\thi\n2024-03-14 00:01:00\t@bob\tann: yo\n",
        ),
        ("#help/2024-03-13.log", "[23:59] ann: hi\r\n[00:01] bob: ann: yo\r\n"),
    ],
)
def test_irc(folder, name, log):
    rows = read_logs([folder.put(name, log)], Reading()).tables["chat"].frame.collect()
    assert rows.select("account", "text", "time", "receiver", "location").rows() == [
        ("ann", "hi", at("2024-03-13 23:59"), None, "#help"),
        ("bob", "ann: yo", at("2024-03-14 00:01"), "ann", "#help"),
    ]


def test_irc_files_without_dates_do_not_share_a_clock(folder):
    folder.put("monday.log", "[10:00] <ann> hi\n")
    folder.put("tuesday.log", "[10:00] <ann> hi\n")
    assert folder.rows()["session"].n_unique() == 2
    assert not folder.read().tables["chat"].dated


def test_warcraft(folder):
    folder.put(
        "WoWChatLog-2024.txt",
        "12/31 23:59:00.500  [2. Trade - City] Ann-Realm: WTS |cff0070dd|Hitem:1|h[Axe]|h|r \n"
        "12/31 23:59:01.000  Thrall yells: For the Horde!\n"
        "12/31 23:59:02.000  Bob creates Helm: of Might.\n"
        "1/1 00:00:01.000  |Hchannel:GUILD|h[Guild]|h Bob-Realm: hny\n"
        "1/1 00:00:02.000  Ann-Realm whispers: psst\n",
    )
    assert folder.rows().select("account", "text", "time", "channel").rows() == [
        ("Ann-Realm", "WTS [Axe]", at("2023-12-31 23:59:00.5"), "trade"),
        ("Bob-Realm", "hny", at("2024-01-01 00:00:01"), "guild"),
        ("Ann-Realm", "psst", at("2024-01-01 00:00:02"), "whisper"),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ("Ann sagt: a", "Ann schreit: b", "Ann flüstert: c", "An Ann: d", "Ann erhält Beute: [Axt]."),
        ("Ann dit\xa0: a", "Ann crie : b", "Ann chuchote\xa0: c", "À Ann : d"),
        ("Ann dice: a", "Ann grita: b", "Ann susurra: c", "Para Ann: d"),
        ("Ann diz: a", "Ann urla: b", "Ann sussurra: c", "A Ann: d"),
        ("Ann говорит: a", "Ann кричит: b", "Ann шепчет: c", "Смена канала: |Hchannel:7|h[(null)]|h.", "Результат: "),
        ("Ann说： a", "Ann喊道： b", "Ann悄悄地说：c", "发送给Ann： d", "[1. 综合] 频道所有者被设定为Ann。"),
        ("Ann說: a", "<離開>Ann大喊: b", "Ann悄悄地說: c", "發送給Ann: d", "加入頻道:|Hchannel:1|h[綜合]|h"),
        ("Ann: a", "Ann님의 외침: b", "Ann님의 귓속말: c", "Ann님에게 귓속말: d"),
    ],
    ids=lambda lines: ascii(lines[0]),
)
def test_warcraft_in_every_language(folder, lines):
    entries = ["[2. Trade] Ann: z", *lines, "Baradin Grunt yells: Victory!"]
    folder.put("WoWChatLog 2024.txt", "".join(f"3/1 10:00:00.000  {entry}\n" for entry in entries))
    expected = [("Ann", "z", "trade"), ("Ann", "a", "say"), ("Ann", "b", "yell"), ("Ann", "c", "whisper")]
    assert folder.rows().select("account", "text", "channel").rows() == expected
    assert folder.read().lines.not_understood == 0


def test_warcraft_players_of_the_own_realm_have_none_in_their_name(folder):
    entries = ["[2. Trade] Ann: a", "|Hchannel:PARTY|h[Party]|h Bob-Far: b", "Cy says: c", "Bob-Far mumbles: d"]
    folder.put("WoWChatLog 2024.txt", "".join(f"3/1 10:00:00.000  {entry}\n" for entry in entries))
    assert folder.rows()["account"].to_list() == ["Ann", "Bob-Far", "Cy"]
    assert folder.read().lines.not_understood == 1


def test_warcraft_characters_of_one_word_are_no_players(folder):
    entries = ["Thrall yells: For the Horde!", "Seller says: cheap gold here", "Ann says: Well met."] * 3
    entries += [
        "Kel'Thuzad yells: Die!",
        "VanCleef says: Fools!",
        "Bard says: Good evening.",
        "[2. Trade] Ann: wts ore",
    ]
    entries += ["|Hchannel:PARTY|h[Party]|h Jaina: Follow me!"] * 2
    folder.put("WoWChatLog 2024.txt", "".join(f"3/1 10:00:00.000  {entry}\n" for entry in entries))
    assert folder.read().lines.not_understood == 0
    assert set(folder.rows()["account"]) == {"Seller", "Ann", "Bard"}
    assert "Taken for the game's own characters, who recite their lines: Thrall, Jaina." in folder.read().notes


def test_names_with_spaces_and_rooms_in_which_nobody_joins(folder):
    folder.put("live/2024-03-01.txt", "[20:00:01] <T. Ann <3 !> hi\n[20:00:04] <bob> @T. Ann <3 !, yes > no\n")
    folder.put("irc/#room.weechatlog", "2024-03-01 20:00:05\t@cy\thello\n2024-03-01 20:00:06\t *\tcy waves\n")
    assert folder.rows().select("account", "receiver").rows() == [
        ("cy", None),
        ("T. Ann <3 !", None),
        ("bob", "T. Ann <3 !"),
    ]


TWITCH = {
    "tags.log": "@display-name=Ann;id=1;tmi-sent-ts=1709287201000;user-id=7 "
    ":ann!ann@ann.tmi.twitch.tv PRIVMSG #room :a: b\r\n"
    "@login=cy;msg-id=sub;tmi-sent-ts=1709287202000 :tmi.twitch.tv USERNOTICE #room\r\n"
    "@id=2;tmi-sent-ts=1709287201000 :9bob!9bob@9bob.tmi.twitch.tv PRIVMSG #room :\x01ACTION @Ann hi\x01\r\n",
    "logger.log": "2024-03-01_10:00:00 — :tmi.twitch.tv 001 me :Welcome, GLHF!\n\n"
    "2024-03-01_10:00:01 — :ann!ann@ann.tmi.twitch.tv PRIVMSG #room :a: b\r\n"
    ":9bob!9bob@9bob.tmi.twitch.tv PRIVMSG #room :@Ann hi\r\n\n2024-03-01_10:05:00 — PING :tmi.twitch.tv\n",
    "epoch.txt": "1709287201 :ann!ann@ann.tmi.twitch.tv PRIVMSG #room :a: b\n"
    "[2024-03-01T12:00:01+02:00] :9bob!9bob@9bob.tmi.twitch.tv PRIVMSG #room :@Ann hi\n",
    "room-2024-03-01.log": "# Start logging at 2024-03-01 10:00:00 UTC\n[10:00:00] connected\n[10:00:01]  ann: a: b\n"
    "[10:00:01] 밥 9bob: @Ann hi\n[10:00:02] cy has been timed out for 10s.\n[10:00:03] AutoMod: Held a message\n",
    "vod.json": json.dumps(
        {
            "streamer": {"name": "Room", "id": 1},
            "comments": [
                {
                    "_id": text,
                    "created_at": "2024-03-01T10:00:01Z",
                    "commenter": {"_id": "7", "name": name, "display_name": name.title()},
                    "message": {"body": text, "fragments": [{"text": text}]},
                }
                for name, text in (("ann", "a: b"), ("cy", "Cy subscribed with Prime. "), ("9bob", "@Ann hi"))
            ],
        }
    ),
}


@pytest.mark.parametrize("name", TWITCH)
def test_twitch_exports_agree(folder, name):
    folder.put(name, TWITCH[name])
    assert folder.rows().select("account", "text", "time", "receiver", "location").rows() == [
        ("ann", "a: b", at("2024-03-01 10:00:01"), None, "room"),
        ("9bob", "@Ann hi", at("2024-03-01 10:00:01"), "ann", "room"),
    ]
    assert folder.read().lines.not_understood == 0


@pytest.mark.parametrize("whole_account", [False, True])
def test_telegram(folder, whole_account):
    def message(id, author, text, **more):
        when = {"date": "2024-03-01T13:00:00", "date_unixtime": "1709287200"}
        return {"id": id, "type": "message", **when, "from": author.title(), "from_id": author, "text": text, **more}

    messages = [
        {"id": 1, "type": "service", "date": "2024-03-01T13:00:00", "actor_id": "user1", "text": ""},
        message(2, "user1", "hi"),
        message(3, "user2", ["at ", {"type": "link", "text": "https://a.example"}, "!"], reply_to_message_id=2),
        message(4, "user2", "", photo="photos/1.jpg"),
        message(5, "channel9", "rules", reply_to_message_id=2, reply_to_peer_id="channel8"),
        message(6, "user1", "patch notes", forwarded_from="News"),
        message(7, "user1", "rolled a 6", via_bot="@dice"),
    ]
    chat = {"name": "Guild", "type": "private_supergroup", "id": 9, "messages": messages}
    folder.put("result.json", json.dumps({"about": "", "chats": {"list": [chat]}} if whole_account else chat, indent=1))
    logs = folder.read()
    assert folder.rows().select("account", "name", "text", "receiver", "location", "time").rows() == [
        ("user1", "User1", "hi", None, "Guild", 1709287200),
        ("user2", "User2", "at https://a.example!", "user1", "Guild", 1709287200),
        ("channel9", "Channel9", "rules", None, "Guild", 1709287200),
    ]
    assert logs.labels.accounts("exempt").to_list() == ["channel9"]
    assert (logs.lines.read, logs.lines.no_event) == (3, 4)


def test_twarc_pages_and_flat_tweets_agree(folder):
    user = {"id": "7", "username": "ann", "description": "x" * 300_000, "public_metrics": {"followers_count": 3}}
    tweet = {"id": "50", "author_id": "7", "text": "hi", "created_at": "2024-03-01T10:00:00.000Z"}
    page = {"data": [tweet], "includes": {"users": [user]}, "meta": {}}
    for records in ([tweet | {"author": user}], [page], [page, {"meta": {"result_count": 0}}, page | {"data": tweet}]):
        folder.put("tweets.json", "\n".join(map(json.dumps, records)))
        assert folder.rows().select("account", "text", "time").rows() == [("7", "hi", at("2024-03-01 10:00"))]
        assert folder.rows("profiles").select("account", "followers_count").rows() == [("7", 3)]
        assert folder.read().lines.not_understood == 0
    folder.put("tweets.json", json.dumps([page, page]))
    assert folder.rows()["text"].to_list() == ["hi"]


def test_twarc_without_an_author_with_retweets_and_with_errors_alone(folder):
    author = {"id": "7", "username": "ann", "public_metrics": {"followers_count": 3}}
    tweet = {"author": author, "id": "50", "author_id": "7", "text": "hi", "created_at": "2024-03-01T10:00:00.000Z"}
    others = {"id": "51", "author_id": "8", "author": {}}, {"id": "52", "text": "RT @cy: news"}
    records = [tweet, *(tweet | other for other in others), {"errors": [{"title": "Not Found"}], "__twarc": {}}]
    folder.put("tweets.jsonl", "\n".join(map(json.dumps, records)))
    assert folder.rows().select("account", "text").rows() == [("7", "hi"), ("8", "hi")]
    assert folder.read().lines.not_understood == 0


def test_discord_json(folder):
    def message(id, type, author, **more):
        stamp = "2024-03-13T23:00:00.5+01:00"
        return {"id": id, "type": type, "timestamp": stamp, "content": "hi", "author": author, "mentions": [], **more}

    ann, bob = {"id": "1", "name": "ann", "nickname": "Ann"}, {"id": "2", "name": "bob", "isBot": True}
    messages = [
        message("10", "Default", ann),
        message("11", "GuildMemberJoin", bob),
        message("12", "Reply", bob, reference={"messageId": "10"}),
    ]
    folder.put("export.json", json.dumps({"guild": {}, "channel": {"name": "help"}, "messages": messages}, indent=2))
    rows = folder.rows()
    assert rows.select("account", "name", "receiver", "location").rows() == [
        ("1", "Ann", None, "help"),
        ("2", "bob", "1", "help"),
    ]
    assert rows["time"][0] == at("2024-03-13 22:00:00.5")
    assert folder.read().labels.accounts("exempt").to_list() == ["2"]


def test_discord_csv(folder):
    texts = ("Joined the server.", "hi", "", "Started a call that lasted 3 minutes.", "Changed the channel name: x")
    said = [*(("1", text) for text in texts), ("456226577798135808", "of somebody who has gone")]
    rows = [f'"{author}","ann","2024-03-13T23:00:00.0000000+01:00","{text}","",""' for author, text in said]
    header = "AuthorID,Author,Date,Content,Attachments,Reactions"
    folder.put("Guild [EU] - Text - help [99].csv", "\n".join([header, *rows]))
    assert folder.rows().rows() == [("1", "hi", "ann", at("2024-03-13 22:00"), "help")]
    assert "deleted users" in folder.read().notes[0]


def test_discords_notices_are_known_also_after_a_spreadsheet_has_changed_the_header(folder):
    rows = "1,ann,2024-03-01 10:00,Pinned a message.,\n1,ann,2024-03-01 10:01,hi,\n"
    folder.put("general.csv", f"Author ID,author,DATE,Content,Reactions\n{rows}")
    assert folder.rows()["text"].to_list() == ["hi"]


def test_twitter_versions_agree(folder):
    first = {"id": 9007199254740993, "id_str": "9007199254740993", "screen_name": "ann", "followers_count": 3}
    first |= {"friends_count": 4, "created_at": "Wed Mar 13 22:00:00 +0000 2024", "default_profile_image": True}
    second = {"id": "9007199254740993", "username": "ann", "created_at": "2024-03-13T22:00:00.000Z"}
    second |= {"public_metrics": {"followers_count": 3, "following_count": 4}}
    second |= {"profile_image_url": "https://abs.twimg.com/sticky/default_profile_images/default_profile_normal.png"}
    for content in (json.dumps([first]), json.dumps({"data": [second]}), (json.dumps({"data": [second]}) + "\n") * 2):
        folder.put("users.json", content)
        assert folder.rows("profiles").rows() == [("9007199254740993", "ann", 3, 4, at("2024-03-13 22:00"), True)]


def test_twitter_users_that_went_through_python_and_a_spreadsheet(folder):
    dumped = repr({"entities": {"hashtags": [{"text": "hi"}]}, "text": 'it\'s "on" #hi'})
    users = {"id_str": ["8.41E+17", "8.41E+17", "7"], "screen_name": ["a", "b", "c"], "followers_count": 1}
    folder.put("users.csv", pl.DataFrame(users | {"status": [dumped, "Status(text=u'yo', id=1)", "{so}"]}).write_csv())
    assert folder.rows("profiles").select("account", "status").rows() == [
        ("@a", 'it\'s "on" #hi'),
        ("@b", "yo"),
        ("7", "{so}"),
    ]


def test_balabit_and_sapimouse(folder):
    balabit = "record timestamp,client timestamp,button,state,x,y\n0,0.5,Left,Pressed,1,2\n0,0.6,Scroll,Down,0,0\n"
    folder.put("user7/session_1", balabit + "0,0.7,NoButton,Move,65535,65535\n")
    folder.put("user8/session_1.csv", "client timestamp,button,state,x,y\n500,NoButton,Drag,1,2\n")
    assert read_logs([folder.path / "*"], Reading()).tables["pointer"].frame.collect().rows() == [
        ("user7", 0.5, 1, 2, "user7/session_1", "down", "left"),
        ("user7", 0.6, 0, 0, "user7/session_1", "scroll", None),
        ("user8", 0.5, 1, 2, "user8/session_1", "move", None),
    ]


def test_one_row_a_press(folder):
    folder.put("typing.csv", "user,press_time_ms,release_time_ms,keycode\na,100,250,65\n")
    assert folder.rows("keys").rows() == [("a", 0.1, "down", "a"), ("a", 0.25, "up", "a")]


def test_esta_and_demos_that_cannot_be_read(folder):
    def player(steam_id, alive=True):
        return {
            "steamID": steam_id,
            "name": "Ann",
            "x": 1,
            "y": 2.5,
            "z": 3,
            "viewX": 270,
            "viewY": 350,
            "isAlive": alive,
        }

    players = [player(76561198000000001), player(76561198000000002, alive=False), player(0)]
    frames = [{"tick": 64, "t": {"players": players}, "ct": {"players": None}}]
    ann, bo = 76561198000000001, 76561198000000002
    attacks = {
        "weaponFires": [{"tick": 96, "playerSteamID": ann, "weapon": each} for each in ("AK-47", "Incendiary Grenade")],
        "damages": [{"tick": 96, "attackerSteamID": by, "victimSteamID": bo, "weapon": "AK-47"} for by in (ann, None)],
        "kills": None,
    }
    rounds = [{"roundNum": number, "isWarmup": not number, "frames": frames, **attacks} for number in (0, 1)]
    demo = lzma.compress(json.dumps({"mapName": "de_nuke", "tickRate": 128, "gameRounds": rounds}).encode())
    for name, content in {
        "a.json.xz": demo,
        "b.json.xz": demo,
        "c.json.xz": demo[:90],
        "d.dem": "x" * 99,
        "e.SC2Replay": "x",
    }.items():
        folder.put(name, content)
    assert folder.rows("movement").select("account", "time", "yaw", "pitch", "team", "map").rows() == [
        ("76561198000000001", 0.5, -90, -10, "t", "de_nuke")
    ]
    assert folder.rows("movement")["demo_tick"].to_list() == [64]
    actions = folder.rows("actions")
    assert actions.select("action", "time", "target").rows() == [("shot", 0.75, None), ("hit", 0.75, str(bo))]
    assert set(actions["session"]) == set(folder.rows("movement")["session"])
    assert [each["why"][:17] for each in folder.read().skipped] == ["it is the same ma", *["it cannot be read"] * 3]


def test_a_demo_is_cut_into_rounds_and_respawns_are_marked():
    ticks = pl.DataFrame(
        {
            "x": [0, 0, 5, 5, 5, 90, 95],
            "is_warmup_period": [True, *[False] * 6],
            "is_freeze_period": [False, True, False, False, True, True, False],
            "is_alive": [True, True, True, False, True, True, True],
            "total_rounds_played": [0, 6, 7, 7, 7, 7, 7],
        }
    ).with_columns(y=0, steamid=1, team_num=2, tick=pl.int_range(pl.len()))
    expected = [(1, 7, "spawn"), (2, 7, None), (4, 8, "spawn"), (5, 8, "spawn"), (6, 8, None)]
    assert ticks_in_play(ticks).select("tick", "round", "event").rows() == expected


def test_a_demos_events_become_actions_of_their_round():
    ticks = pl.DataFrame({"z": [0.0, 0, 4.5, 8.8, 12.9], "is_airborne": [False, False, True, True, True]}).with_columns(
        steamid=pl.lit(7, pl.UInt64),
        tick=pl.int_range(100, 105, dtype=pl.Int32),
        round=3,
        event=pl.lit(None, pl.String),
    )
    fired = pl.DataFrame({"tick": [5, 101], "user_steamid": "7", "weapon": "weapon_ak47"})
    hurt = pl.DataFrame({"tick": [101], "attacker_steamid": "7", "user_steamid": "8", "weapon": "ak47"})
    actions = actions_in_play(ticks, [("weapon_fire", fired), ("player_hurt", hurt)])
    expected = [("shot", 101, 7, None, 3), ("hit", 101, 7, 8, 3), ("jump", 102, 7, None, 3)]
    assert actions.drop("weapon").rows() == expected


@pytest.mark.parametrize(
    ("path", "table", "height", "column", "first"),
    [
        ("irc/raw/perl6-2012-03-06.log", "chat", 110, "time", at("2012-03-06 00:12")),
        ("wow_trade/raw/WoWChatLog.head.txt", "chat", 183, "channel", "trade"),
        ("pointer_balabit/raw/session.csv", "pointer", 2245, "x", 561),
        ("pointer_sapimouse/raw/session.csv", "pointer", 3525, "time", 0.05),
        ("keys_aalto/raw/keystrokes.txt", "keys", 1248, "key", "shift"),
        ("profiles-cresci17/raw/traditional_spambots_1_users.csv", "profiles", 30, "created_at", 1183552203),
        ("profiles-feedback/raw/botometer-feedback-2019_tweets.json", "profiles", 20, "followers_count", 790),
        ("profiles-twibot/raw/Twibot20-anno_study.json", "profiles", 20, "friends_count", 513),
        ("cs2-league/raw/14132.dem", "movement", 125, "account", "76561197966986733"),
    ],
)
def test_real_samples(real_data, path, table, height, column, first):
    rows = real(real_data, path, table)
    assert (len(rows), rows[column][0]) == (height, first)


def test_a_replays_players_are_those_with_a_base(real_data):
    assert base_owners((real_data / "sc2-pro" / "raw" / "2.0.9.SC2Replay").read_bytes()) == {1, 2}


def test_real_replays_on_several_cores(real_data, folder, monkeypatch):
    monkeypatch.setattr(recordings, "_BYTES_WORTH_PROCESSES", 0)
    shutil.copytree(real_data / "sc2-pro" / "raw", folder.path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    folder.path.chmod(0o700)
    folder.put("cut.SC2Replay", (folder.path / "5.0.0.SC2Replay").read_bytes()[:9000])
    logs = folder.read()
    rows = logs.tables["actions"].frame.collect()
    assert [each["path"] for each in logs.skipped] == [str(folder.path / "cut.SC2Replay")]
    assert "it is damaged, cut short" in logs.skipped[0]["why"]
    assert (rows["session"].n_unique(), rows["account"].n_unique()) == (6, 11)
    assert rows["account"].str.contains(r"^\d-S2-\d-\d+$").all()
    assert {"base", "mineral", "right_click", "repeat", "camera_save", "hotkey1_get"} <= set(rows["action"])
    # sc2reader gives this match's length as 18:31.
    assert rows.filter(pl.col("session").str.starts_with("5.0.0"))["time"].max() == pytest.approx(1111, abs=10)


def test_a_row_with_both_times_is_a_login_and_a_logout(folder):
    folder.put("sessions.csv", "user,ip,login_time,logout_time\na,192.0.2.1,1710000000,1710000060\nb,,1710000100,\n")
    assert folder.rows("logins").select("account", "event", pl.col("time") - 1710000000, "address").rows() == [
        ("a", "login", 0, "192.0.2.1"),
        ("a", "logout", 60, "192.0.2.1"),
        ("b", "login", 100, None),
    ]


@pytest.mark.parametrize("channel", ["bananas", "ban_appeals", "labelsmith"])
def test_a_room_whose_name_starts_like_a_ban_list_is_still_a_log(tmp_path, channel):
    lines = "# Start logging at 2024-01-01 10:00:00 CET\n[10:00:01]  ann: hello\n[10:00:05]  bob: hi, ann\n"
    (tmp_path / f"{channel}-2024-01-01.log").write_text(lines)
    (tmp_path / "bans.txt").write_text("# 2024-01-01 10:30\nSTEAM_0:1:12345\nbob # at 10:45\n")
    logs = read_logs([tmp_path], Reading())
    assert logs.tables["chat"].frame.collect()["account"].to_list() == ["ann", "bob"]
    assert logs.labels.rows["account"].to_list() == ["STEAM_0:1:12345", "bob"]
