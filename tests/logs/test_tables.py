import polars as pl
import pytest

from playtell.errors import InputError
from playtell.logs import TABLES, Reading, Table, convert_logs, read_logs

CHAT = "account,time,text\na,1710367200.123,hi\n"
TOTALS = "account,gold\na,5\n"


@pytest.mark.parametrize(
    ("content", "table"),
    [
        ("sender,ts,msg\na,1,hi", "chat"),
        ("user,t,x,y,button\na,1,2,3,left", "pointer"),
        ("user,t,x,y,type\na,1,2,3,mousemove", "pointer"),
        ("steamid,t,X,Y,Z\n1,1,2,3,4", "movement"),
        ("user,t,event\na,1,keydown", "keys"),
        ("player,t,action\na,1,build", "actions"),
        ("player,t,action,target,amount\na,1,hit,b,30", "actions"),
        ("sender,to,ts,msg,type,ip\na,b,1,hi,whisper,10.0.0.1", "chat"),
        ("user,t,event\na,1,Connected", "logins"),
        ("user,ip\na,10.0.0.1", "logins"),
        ("from,to,gold\na,b,5", "trades"),
        ("giver,recipient\na,b", "trades"),
        ("player,reported_by,comment\na,b,aimbot", "reports"),
        ("id,screen_name,followers,email\n1,ann,3,a@example.org", "profiles"),
        ("player_id,gold,last_ip\n1,5,10.0.0.1", "features"),
        ("id,screen_name,followers\n1,ann,3", "profiles"),
        ("player_id,gold,level\n1,5,3", "features"),
    ],
)
def test_a_table_is_known_by_its_columns(folder, content, table):
    folder.put("export.csv", content)
    assert list(folder.read().tables) == [table]


@pytest.mark.parametrize(
    ("name", "header", "columns"),
    [
        ("trades", "from,to,value,message", "account receiver amount"),
        ("trades", "from_player_id,to_player_id,qty,item_name,from_player,to_player", "account receiver amount item"),
        ("gold_transfers", "source,target,coins", "account receiver amount"),
        ("trades", "sender_id,receiver_id,receiver", "account receiver"),
        ("logins", "uuid,login_time,IP Address,HWID,E-Mail", "account time address device email"),
        ("login_history", "username,remote_addr,device_id,device", "account address device"),
        ("reports", "reported,reported_by,category", "account reporter reason"),
        ("reports", "target_id,user_id", "account reporter"),
        ("player_reports", "to,from,message", "account reporter reason"),
        ("reports", "player,sender", "account reporter"),
    ],
)
def test_the_usual_headers_of_links_are_understood(folder, name, header, columns):
    folder.put(f"{name}.csv", f"{header}\n{','.join('1' for _ in header.split(','))}\n")
    assert folder.read().files[0]["columns"] == dict(zip(header.split(","), columns.split(), strict=False))


@pytest.mark.parametrize(
    ("name", "header", "cause"),
    [
        ("trades", "seller,buyer,price", "an account column, which trades needs"),
        ("trades", "player,partner,gold", "a receiver column, which trades needs"),
        ("reports", "player,reason", "a reporter column, which reports needs"),
        ("export", "from,to,time", "--table trades"),
        ("export", "from,to,gold,message", "could be chat or trades"),
    ],
)
def test_links_that_could_be_read_two_ways_name_the_cause(folder, name, header, cause):
    folder.put(f"{name}.csv", f"{header}\n{','.join('1' for _ in header.split(','))}\n")
    assert cause in folder.refusal()


def test_what_could_be_two_tables_is_settled_by_name_or_option(folder):
    path = folder.put("export.csv", "account,time,x,y\na,1,2,3\n")
    assert "could be pointer or movement" in folder.refusal()
    assert list(folder.read(table="movement").tables) == ["movement"]
    path.rename(folder.path / "2024_Pointer_EU.csv")
    assert list(folder.read().tables) == ["pointer"]


def test_files_that_are_no_table_are_named_and_skipped(folder):
    others = {
        "README.md": "# Logs",
        "notes.txt": "Ask me about these.",
        "sessions.csv": "account,session,attempt\na,s,1\n",
        "levels.csv": "account,time,event\na,1,promoted\n",
        "bots.csv": "account,score,verdict,reasons,label\na,0.5,clear,,bot\n",
        "summary.json": '{"outputs": ["summary.json", "doubtful_labels.csv"]}',
        "doubtful_labels.csv": "account,label\na,bot\n",
        "not_banned.csv": "account\na\n",
        "empty.csv": "",
        "server.log": "[10:00:00] INFO: started\n[10:00:01] Database: ready\n",
        "totals.csv": TOTALS,
    }
    for name, content in {"chat.csv": CHAT, "old/chat.csv": CHAT, ".DS_Store": "\0", **others}.items():
        folder.put(name, content)
    logs = folder.read()
    assert (list(logs.tables), logs.labels) == (["chat"], None)
    assert {each["path"] for each in logs.skipped} == {str(folder.path / name) for name in [*others, "old"]}


def test_totals_beside_chat_are_features_when_named_so_or_given_by_themselves(folder):
    paths = [folder.put("chat.csv", CHAT), folder.put("totals.csv", TOTALS)]
    assert list(read_logs(paths, Reading()).tables) == ["chat", "features"]
    paths[1].rename(folder.path / "chat_features.csv")
    assert list(folder.read().tables) == ["chat", "features"]


def test_the_mapping_is_shown_and_a_name_is_no_account(folder):
    folder.put("chat.csv", "player_name,player_id,timestamp,message\nAnn,1,5,hi\nAnn,2,6,yo\n")
    assert folder.rows().select("account", "name").rows() == [("1", "Ann"), ("2", "Ann")]
    mapping = {"player_id": "account", "player_name": "name", "timestamp": "time", "message": "text"}
    assert folder.read().files == [
        {"path": str(folder.path / "chat.csv"), "table": "chat", "rows": 2, "columns": mapping}
    ]


@pytest.mark.parametrize("header", ["user,sender,text", "sender,sender,text"])
def test_two_candidate_columns_are_an_error_that_names_both(folder, header):
    folder.put("chat.csv", f"{header}\na,b,hi\n")
    assert f"account could be the column '{header.split(',')[0]}' or 'sender" in folder.refusal()


def test_settings_beside_the_logs_give_way_to_options(folder):
    folder.put("chat.csv", "who,whom,when,text\na,b,1500,hi\n")
    folder.put("keys.csv", "who,when,event\na,1500,down\n")
    folder.put("playtell.toml", '[columns]\naccount = "who"\ntime = "when"\n[files."key*"]\ntime_unit = "ms"\n')
    assert folder.rows().row(0) == ("a", "hi", 1500)
    assert folder.rows("keys")["time"][0] == 1.5
    assert folder.rows(column=["account=whom"])["account"][0] == "b"
    assert "'typo'" in folder.read(column={"receiver": "typo"}).notes[0]


@pytest.mark.parametrize("settings", ["time_unit = 'hours'", "colour = 1", "columns = 3", "[columns]\nwho = 'a'", "["])
def test_bad_settings_name_their_file(folder, settings):
    folder.put("chat.csv", CHAT)
    folder.put("playtell.toml", settings)
    assert "playtell.toml cannot be used" in folder.refusal()


@pytest.mark.parametrize("option", ["encoding", "column", "table", "time_unit", "time_zone", "date_order", "decimal"])
def test_a_bad_option_is_named(folder, option):
    assert "'rot13'" in folder.refusal(**{option: "rot13"})


def test_daily_files_whose_columns_differ_keep_their_order(folder):
    folder.put("chat-2.csv", "text,user,channel\ntwo,a,Trade\n")
    folder.put("chat-10.csv", "account,text\na,ten\n")
    folder.put("chat-1.csv", "account,text\na,one\n")
    assert folder.rows().rows() == [("a", "one", None), ("a", "two", "trade"), ("a", "ten", None)]


def test_hive_partitions_give_columns_as_text(folder):
    for account in ("007", "7", "a%2Fb"):
        folder.put(f"date=2024-03-13/account={account}/part-0.csv", "text\nhi\n")
    assert folder.rows().rows() == [("007", "hi"), ("7", "hi"), ("a/b", "hi")]


def test_rounds_of_a_match_are_sessions_of_their_own(folder):
    folder.put("movement.csv", "account,match_id,round,time,x,y\na,m,1,0,0,0\na,m,2,0,9,9\n")
    assert folder.rows("movement").select("session", "match").rows() == [("m/1", "m"), ("m/2", "m")]


def test_other_columns_of_an_open_table_get_real_types(folder):
    folder.put(
        "features.csv", ',Account,Gold Earned,premium,region,joined\n0,007,"1,500.5",yes,eu,1970-01-02\n1,7,n/a,no,,\n'
    )
    rows = folder.rows("features")
    assert rows.row(0, named=True) == {
        "account": "007",
        "gold_earned": 1500.5,
        "joined": 86400,
        "premium": True,
        "region": "eu",
    }
    assert rows.row(1) == ("7", None, None, False, None)
    assert rows.dtypes == [pl.String, pl.Float64, pl.Float64, pl.Boolean, pl.String]


def test_a_spoilt_cell_and_a_row_of_sums_are_reported(folder):
    folder.put("features.csv", "account,gold\na,1\nb,2\nc,3\nd,#DIV/0!\nTotal,6\n")
    assert folder.rows("features").rows() == [("a", 1), ("b", 2), ("c", 3), ("d", None)]
    spoilt, sums = folder.read().notes
    assert "'#DIV/0!', of account d" in spoilt
    assert "'Total'" in sums


def test_tables_of_accounts_get_one_row_an_account(folder):
    folder.put("features_a.csv", "account,gold\na,1\nb,2\n")
    folder.put("features_b.csv", "account,level\nb,9\n")
    folder.put("profiles.csv", "account,followers,observed_at\na,20,2024-02-01\na,10,2024-01-01\n")
    assert folder.rows("features").rows() == [("a", 1, None), ("b", 2, 9)]
    assert folder.rows("profiles")["followers_count"].to_list() == [20]
    folder.put("features_b.csv", "account,level\nb,9\nb,8\n")
    assert "features_b.csv has different rows for the account 'b'" in folder.refusal()


def test_a_table_from_outside_is_read_like_any_other(folder, monkeypatch):
    monkeypatch.setitem(TABLES, "gold_trades", Table("gold_trades", {"time": "time", "amount": "number"}))
    folder.put("export.csv", "User;Timestamp;Amount\na;5;1,5\n")
    assert folder.rows("gold_trades").rows() == [("a", 5, 1.5)]


def test_converted_logs_read_back_the_same(folder, tmp_path):
    folder.put("chat.csv", CHAT)
    folder.put("keys.csv", "account,time,event,session_start\na,0.1,Pressed,2024-03-13\n")
    folder.put("profiles.csv", "account,created_at,karma\na,1980-01-01,3\nb,2024-01-01,\n")
    folder.put(
        "labels.csv", "account,label,reason\na,bot,\nb,bot,abuse\nb,human,\nc,1,\nc,0,\nd,exempt,\ne,banned,rmt\n"
    )
    folder.put("owners.csv", "account,owner\na,007\n")
    logs = folder.read()
    assert convert_logs(logs, tmp_path / "out")["chat"] == 1
    again = read_logs([tmp_path / "out"], Reading())
    assert list(again.tables) == list(logs.tables)
    for name, source in logs.tables.items():
        assert again.tables[name].frame.collect().equals(source.frame.collect())
        assert again.tables[name].dated == source.dated
    assert again.labels.rows.sort("account").equals(logs.labels.rows)
    assert again.owners.rows() == [("a", "007")]
    assert pl.read_parquet_schema(tmp_path / "out" / "chat.parquet")["time"] == pl.Datetime("us", "UTC")
    with pytest.raises(InputError, match="one of the inputs"):
        convert_logs(again, tmp_path / "out")


def test_ids_in_one_file_and_names_in_another_do_not_split_a_player(folder):
    folder.put("chat-1.csv", "user_id,username,text\n1,ann,hi\n")
    folder.put("chat-2.csv", "username,text\nann,bye\n")
    assert "--column account=username" in folder.refusal()
    assert folder.rows(column=["account=username"])["account"].to_list() == ["ann", "ann"]


def test_a_y_that_is_the_height_is_not_taken_for_the_ground(folder):
    folder.put("movement.csv", "account,time,x,y,z\n" + "".join(f"a,{t},{3 * t},64,{2 * t}\n" for t in range(300)))
    assert "--column y=z --column z=y" in folder.refusal()
    assert folder.rows("movement", column=["y=z", "z=y"]).select("y", "z").row(1) == (2, 64)
    assert folder.rows("movement", column=["y=y"])["y"][1] == 64


def test_a_folder_without_logs_is_searched_through_its_subfolders(folder):
    others = {"README.txt": "One folder a match.", "bans.txt": "b\n", "day 2/b/old/chat.csv": "account,text\nx,hi\n"}
    for name, content in others.items():
        folder.put(name, content)
    folder.put("day 1/chat.csv", "account,text\na,hi\n")
    folder.put("day 2/b/chat.csv", "who,text\nb,hi\n")
    folder.put("day 2/b/playtell.toml", "columns.account = 'who'")
    logs = folder.read()
    assert folder.rows()["account"].to_list() == ["a", "b"]
    assert logs.labels.accounts("bot").to_list() == ["b"]
    assert {each["path"] for each in logs.skipped} == {
        str(folder.path / name) for name in ("README.txt", "day 2/b/old")
    }


@pytest.mark.parametrize(
    "content",
    [
        "ann,2024-01-01 10:00,login,192.0.2.1,SECRET\nbob,2024-01-01 10:05,login,192.0.2.1,SECRET\n",
        "ann,SECRET\nbob,SECRET\n",
        "account,time,device\nann,2024-01-01 10:00,pc\nbob,SECRET,\n",
    ],
)
def test_a_refusal_of_logins_quotes_no_identifier(folder, content):
    folder.put("logins.csv", content)
    assert "logins.csv" in (refusal := folder.refusal())
    assert "SECRET" not in refusal
    assert "192" not in refusal


def test_lines_that_a_pattern_of_logins_misses_are_not_quoted(folder):
    folder.put("auth.log", "ann on pc\nbob from SECRET\n")
    folder.put(
        "playtell.toml", """[files."auth.log"]\ntable = "logins"\npattern = '^(?P<account>.+) on (?P<device>.+)'"""
    )
    assert folder.read().lines.examples == [f"{folder.path / 'auth.log'}, line 2: does not fit the pattern"]
