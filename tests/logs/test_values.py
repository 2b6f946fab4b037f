from datetime import datetime

import polars as pl
import pytest

from playtell.errors import InputError
from playtell.logs import Reading, read_batch, read_logs

MOMENT = 1710367200.0
SPELLINGS = [
    "2024-03-13T22:00:00Z",
    "2024-03-13 22:00:00",
    "2024-03-13 22:00",
    "2024-03-14T03:30:00.000+05:30",
    "2024-03-13 17:00:00 -0500",
    "2024-03-13 22:00:00,000 UTC",
    "2024/3/13 22:00",
    "13.03.2024 22:00:00",
    "13/03/24 22:00",
    "3/13/2024, 10:00:00 PM",
    "13-Mar-24 10:00 pm",
    "March 13, 2024 at 10:00 PM",
    "Wed, 13 Mar 2024 22:00:00 GMT",
    "Wed Mar 13 22:00:00 +0000 2024",
    "2024年3月13日 22:00",
    "20240313220000",
    "1710367200",
    "1710367200000",
    "1710367200000000",
    "1710367200000000000",
]


def chat_at(folder, *times, name="time"):
    folder.put("chat.csv", f"account,{name},text\n" + "".join(f'a,"{time}",hi\n' for time in times))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_one_moment_in_every_spelling(folder, spelling):
    chat_at(folder, spelling)
    source = folder.read().tables["chat"]
    assert source.dated
    assert source.frame.collect()["time"].to_list() == [MOMENT]


def test_spellings_may_mix_in_one_column(folder):
    chat_at(folder, *(each for each in SPELLINGS if not each.startswith("3/")), "")
    assert folder.rows()["time"].unique(maintain_order=True).to_list() == [MOMENT, None]


def test_day_or_month_first_is_never_guessed(folder):
    chat_at(folder, "01/02/2024 10:00")
    assert "--date-order day-first or --date-order month-first" in folder.refusal()
    days = [folder.rows(date_order=order)["time"][0] // 86400 for order in ("day-first", "month-first")]
    assert days[0] - days[1] == 30
    chat_at(folder, "01/02/2024 10:00", "13/02/2024 10:00")
    assert folder.rows()["time"][0] // 86400 == days[0]
    chat_at(folder, "13/02/2024 10:00", "02/14/2024 10:00")
    assert "13/02/2024 and 02/14/2024" in folder.refusal()


def test_a_zone_applies_only_to_times_that_name_none(folder):
    chat_at(folder, "2024-03-13 23:00:00", "2024-03-13T22:00:00Z", "1710367200")
    assert folder.rows(time_zone="Europe/Paris")["time"].to_list() == [MOMENT] * 3
    naive = pl.DataFrame({"account": ["a"], "time": [datetime(2024, 3, 13, 23)], "text": ["hi"]})
    assert read_logs([naive], Reading(time_zone="Europe/Paris")).tables["chat"].frame.collect()["time"][0] == MOMENT


@pytest.mark.parametrize(
    ("name", "value", "options", "seconds"),
    [
        ("time", "1500", {}, 1500),
        ("time", "1500", {"time_unit": "ms"}, 1.5),
        ("Time (ms)", "1500", {}, 1.5),
        ("tick", "96", {"time_unit": "64hz"}, 1.5),
        ("time", "00:01:30.5", {}, 90.5),
        ("time", "45364.916666667", {"time_unit": "days"}, MOMENT),
    ],
)
def test_bare_times(folder, name, value, options, seconds):
    chat_at(folder, value, name=name)
    source = folder.read(**options).tables["chat"]
    assert (source.frame.collect()["time"][0], source.dated) == (seconds, seconds == MOMENT)


@pytest.mark.parametrize(("name", "value", "fix"), [("tick", "96", "64hz"), ("time", "45364.916666667", "days")])
def test_a_bare_time_that_is_not_seconds_is_refused(folder, name, value, fix):
    chat_at(folder, value, name=name)
    assert f"--time-unit {fix}" in folder.refusal()


def test_a_pointer_in_milliseconds_is_not_taken_for_a_slow_hand(folder):
    folder.put("pointer.csv", "account,time,x,y\n" + "".join(f"a,{16 * step},{step},1\n" for step in range(50)))
    assert "--time-unit ms" in folder.refusal()
    assert folder.rows("pointer", time_unit="ms")["time"][1] == 0.016


def test_date_and_time_in_two_columns(folder):
    folder.put("chat.csv", "Date,Time,User,Message\n13.03.2024,22:00,a,hi\n")
    assert folder.rows()["time"].to_list() == [MOMENT]


@pytest.mark.parametrize("numbers", [("1.234,5", "7"), ("1 234,5", "7,0"), ("1,234.5", "7"), (" 1234.5", "７")])
def test_numbers(folder, numbers):
    folder.put("movement.csv", "account;time;x;y\na;0;{};{}\n".format(*numbers))
    assert folder.rows("movement").select("x", "y").row(0) == (1234.5, 7)


def test_a_lone_comma_is_never_guessed(folder):
    folder.put("movement.csv", "account;time;x;y\na;0;1,234;7\n")
    assert "--decimal" in folder.refusal()
    assert [folder.rows("movement", decimal=mark)["x"][0] for mark in ("comma", "point")] == [1.234, 1234]


def test_ids_stay_exact(folder):
    ids = [76561198000000001, 76561198000000002]
    pl.DataFrame({"account": ids, "receiver": [ids[1], None], "session": [7.0, None], "text": "hi"}).write_parquet(
        folder.path / "chat.parquet"
    )
    assert folder.rows().select("account", "receiver", "session").rows() == [
        ("76561198000000001", "76561198000000002", "7"),
        ("76561198000000002", None, None),
    ]


def test_rounded_ids_are_reported(folder):
    folder.put("chat.csv", "account,text\n7.65612E+16,hi\n")
    assert "line 2: account '7.65612E+16' was rounded" in folder.refusal()
    folder.put("chat.csv", "account,text\n" + "".join(f"76561198000000{n}00,hi\n" for n in range(9)))
    assert "rounded" in folder.read().notes[0]
    with pytest.raises(InputError, match="rounded"):
        read_batch("chat", pl.DataFrame({"account": [76561198000000001.0], "text": "hi"}))


def test_ids_with_thousands_marks_get_a_note(folder):
    folder.put("reports.csv", 'account,reporter\n"1,001","1,002"\n')
    assert "1,001 are written as amounts" in folder.read().notes[0]


@pytest.mark.parametrize("nobody", ["NULL", "\\N", "-"])
def test_a_placeholder_is_no_account_that_everybody_has_ties_to(folder, nobody):
    folder.put("trades.csv", f"account,receiver,amount\na,b,1\na,{nobody},2\n{nobody},b,3\n")
    folder.put("logins.csv", f"account,ip\na,192.0.2.1\n{nobody},192.0.2.1\n")
    assert "has no value" in folder.refusal()
    assert folder.rows("trades", lenient=True).rows() == [("a", "b", 1)]
    assert folder.rows("logins", lenient=True)["account"].to_list() == ["a"]
    folder.put("owners.csv", f"account,owner\na,{nobody}\nb,{nobody}\nc,1\n")
    assert folder.read(lenient=True).owners.rows() == [("c", "1")]


def test_event_words(folder):
    folder.put("keys.csv", "account,time,event,key\na,0,KeyDown, \na,1,released,A\n")
    folder.put("pointer.csv", "account,time,x,y,event\na,0,1,1,Mouse Down\na,1,1,1,Drag\na,2,1,1,wheel\na,3,1,1,\n")
    assert folder.rows("keys").select("event", "key").rows() == [("down", "space"), ("up", "a")]
    assert folder.rows("pointer")["event"].to_list() == ["down", "move", "scroll", None]


def test_passwords_are_cut_from_any_chat(folder):
    folder.put("chat.csv", "account,text\na,/LOGIN hunter2\na,/wave at you\na,login is slow\n")
    assert folder.rows()["text"].to_list() == ["/LOGIN", "/wave at you", "login is slow"]


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        ("a,1,NaN,2,", "x has no value"),
        ("a,1,inf,2,", "x 'inf' is not a number"),
        (" ,1,1,2,", "account has no value"),
        ("a,soon,1,2,", "time 'soon' is not a date"),
        ("a,1,1,2,m,surplus", "more values than there are columns"),
    ],
)
def test_unusable_rows_are_named_by_line_and_refused_from_one_in_ten(folder, bad, why):
    start = f'Title\naccount,time,x,y,map\na,0,0,0,"two\nlines"\n\n{bad}\n'
    path = folder.put("movement.csv", start + "".join(f"a,{step},1,2,\n" for step in range(2, 100)))
    lines = folder.read().lines
    assert (lines.read, lines.not_understood, len(folder.rows("movement"))) == (99, 1, 99)
    assert lines.examples[0].startswith(f"{path}, line 6: {why}")
    folder.put("movement.csv", start)
    assert f"10% or more: {path}, line 6: {why}" in folder.refusal()
    assert folder.read(lenient=True).lines.not_understood == 1


def test_messages_without_text_are_no_fault(folder):
    folder.put("chat.csv", 'account,text,session\na,,\na,"",\na,None,\n')
    assert folder.rows().rows() == [("a", "None")]
    assert folder.read().notes == ["Messages without text are left out: 2."]


def test_a_batch_is_refused_for_its_first_bad_row():
    good = b'{"account": 7, "time": 1710367200000, "x": 1, "y": 2}'
    source = read_batch("pointer", b"[%s]" % good)
    assert (source.frame.collect().rows(), source.dated) == ([("7", MOMENT, 1, 2)], True)
    assert read_batch("pointer", b" [ ] ").height == 0
    with pytest.raises(InputError, match="item 201: y has no value"):
        read_batch("pointer", b"[%s]" % b",".join([good] * 200 + [good.replace(b"2}", b"null}")]))


def test_a_small_batch_that_unpacks_hugely_is_refused(tmp_path):
    pl.select(account=pl.lit("a"), text=pl.repeat("x" * 2**20, 200, dtype=pl.Categorical)).write_parquet(tmp_path / "b")
    with pytest.raises(InputError, match="unpacks"):
        read_batch("chat", (tmp_path / "b").read_bytes())


def test_a_given_order_yields_to_the_few_dates_that_cannot_have_it(folder):
    chat_at(folder, "1/2/2024 10:00", "1/13/2024 10:00", "1/14/2024 10:00", "15/01/2024 10:00")
    days = folder.rows(date_order="month-first")["time"] // 86400
    assert (days - days[0]).to_list() == [0, 11, 12, 13]
    assert "2 of 4 chat rows cannot be used" in folder.refusal(date_order="day-first")


def test_ids_that_pandas_and_r_have_written(folder):
    folder.put("chat.csv", "account,receiver,text\n7,8.0,a\n8,NA,b\n7.0,nan,c\n8,7.0,d\n")
    assert folder.rows().select("account", "receiver").rows() == [("7", "8"), ("8", None), ("7.0", None), ("8", "7")]
    folder.put("chat.csv", "account,text\n76561198000000000.0,a\n")
    assert "was rounded" in folder.refusal()


def test_a_spreadsheets_day_numbers_date_a_profile(folder):
    folder.put("profiles.csv", "account,created_at\na,45292.5\n")
    assert folder.rows("profiles")["created_at"].to_list() == [1704110400]


def test_dates_under_an_unknown_name_are_pointed_out(folder):
    folder.put("chat.csv", "account,wann,text\na,2024-01-01 10:00,hi\n")
    assert "--column time=wann" in folder.read().notes[0]


def test_a_match_clock_counts_minutes(folder):
    chat_at(folder, "12:30", "45:10", "1:00:05")
    assert folder.rows()["time"].to_list() == [750, 2710, 3605]


@pytest.mark.parametrize("time", ["1.70407E+12", "638400000000000000"])
def test_rounded_times_and_dotnet_ticks_are_no_dates(folder, time):
    chat_at(folder, time)
    assert f"time '{time}' is not a date" in folder.refusal()


def test_times_of_day_take_their_dates_from_the_files_names(folder):
    for day in (1, 2):
        folder.put(f"chat-2024-01-0{day}.csv", "account,time,text\na,10:00:00,hi\n")
    assert folder.rows()["time"].to_list() == [1704103200, 1704103200 + 86400]


def test_a_match_in_milliseconds_is_not_taken_for_days_without_rest(folder):
    folder.put("movement.csv", "account,time,x,y\n" + "".join(f"a,{125 * step},{step},0\n" for step in range(50)))
    assert "--time-unit ms" in folder.refusal()
    assert folder.rows("movement", time_unit="ms")["time"].max() == 6.125


def test_files_with_only_times_of_day_are_not_put_on_one_clock(folder):
    folder.put("chat-monday.csv", "account,time,text\na,10:00:00,hi\na,23:00:00,bye\n")
    folder.put("chat-tuesday.csv", "account,time,text\nb,10:00:00,hi\n")
    rows = folder.rows()
    assert rows["session"].rle_id().to_list() == [0, 0, 1]
    assert (rows["time"] % 86400).to_list() == [36000, 82800, 36000]
    assert rows["time"][2] - rows["time"][1] > 86400


@pytest.mark.parametrize("day", ["13 März 2024", "13 de marzo de 2024", "13 марта 2024", "13-mrt-2024"])
def test_months_in_other_languages(folder, day):
    chat_at(folder, f"{day} 22:00")
    assert folder.rows()["time"].to_list() == [MOMENT]


@pytest.mark.parametrize(
    ("times", "options", "note"),
    [
        ([MOMENT + step // 30 for step in range(90)], {}, "whole seconds"),
        ([step * 0.016 for step in range(90)], {"time_unit": "ms"}, "1.6e-05 seconds apart"),
        ([step * 16 for step in range(90)], {"time_unit": "s"}, "16 seconds apart"),
        ([step * 0.016 for step in range(90)], {}, None),
    ],
)
def test_a_clock_by_which_nothing_can_be_judged_is_named(folder, times, options, note):
    folder.put("pointer.csv", "account,time,x,y\n" + "".join(f"a,{time},1,1\n" for time in times))
    assert [note in each for each in folder.read(**options).notes] == ([True] if note else [])


def test_durations_are_seconds(folder):
    pl.select(account=pl.lit("a"), text=pl.lit("hi"), time=pl.duration(seconds=90)).write_parquet(folder.path / "chat")
    assert folder.rows()["time"].to_list() == [90]
