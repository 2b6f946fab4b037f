import numpy as np
import pandas as pd
import polars as pl
import pytest

from playtell.errors import InputError
from playtell.logs import Labels, Reading, read_labels
from playtell.report.text import spreadsheet_safe


def labelled(item, **options):
    return {
        account: (label, banned) for account, label, banned, *_ in read_labels(item, Reading(**options)).rows.rows()
    }


def test_any_case_and_spelling(folder):
    spellings = {"Bot": "bot", " TRUE": "bot", "1": "bot", "Human": "human", "0": "human", "not a bot": "human"}
    spellings |= {"EXEMPT": "exempt", "": None, "unknown": None}
    path = folder.put("known.csv", "User,Is Bot\n" + "".join(f"a{n},{each}\n" for n, each in enumerate(spellings)))
    assert [label for label, _ in labelled(path).values()] == list(spellings.values())


def test_a_word_that_is_no_label_is_named(folder):
    with pytest.raises(InputError, match="line 3: label '-1' is not one of"):
        labelled(folder.put("labels.csv", "account,label\na,1\nb,-1\n"))


@pytest.mark.parametrize("content", ["account\n007\nuser\n", "007\nuser\n", "Banned today\n\nsteamid\n007\nuser\n"])
def test_a_ban_list_needs_no_label_and_no_header(folder, content):
    assert labelled(folder.put("list.txt", content)) == {"007": ("bot", True), "user": ("bot", True)}


def test_labels_under_another_header_are_not_taken_for_a_ban_list(folder):
    path = folder.put("known.csv", "account,Type\na,Bot\nb,Human\n")
    assert labelled(path) == {"a": ("bot", True), "b": ("human", False)}
    folder.put("known.csv", "account,cheats\na,1\nb,0\n")
    with pytest.raises(InputError, match="--column label=cheats"):
        labelled(path)
    assert labelled(path, column=["label=cheats"])["b"] == ("human", False)
    assert labelled(path, column=["label="])["b"] == ("bot", True)


def test_only_bans_for_automation_teach_bots():
    automation = [None, "", "Botting", "fishing_bot", "use of macros", "auto-clicker", "bot: not a macro after all"]
    others = ["harassment", "sabotage", "both spam and abuse", "subscription fraud", "not a bot", "banned by ModBot"]
    reasons = automation + others
    labels = Labels.of(pl.DataFrame({"account": range(len(reasons)), "reason": reasons}))
    assert labels.rows["label"].to_list() == ["bot"] * len(automation) + [None] * len(others)
    assert labels.rows["banned"].all()


def test_cheaters_and_bans_for_cheats_teach_anomalies_and_not_bots():
    cheats = ["Aimbot", "aim-bot", "speed_hack", "Flying", "recoil macro", "bhop script", "cheating", "Hacked client"]
    reasons = dict.fromkeys(cheats, "cheater") | {"macros and a wallhack": "bot"}
    reasons |= dict.fromkeys(["not a cheater, but rude", "account hacking", "account hacked", "flyer spam"])
    labels = Labels.of(pl.DataFrame({"account": list(reasons), "reason": list(reasons)}))
    assert dict(labels.rows.select("account", "label").rows()) == reasons
    assert Labels.of(labels.as_table()).rows.sort("account").equals(labels.rows.sort("account"))
    said = pl.DataFrame({"account": list("abcc"), "label": ["Cheater"] * 3 + ["human"], "reason": [None, "bot"] * 2})
    assert labelled(said) == {"a": ("cheater", True), "b": ("cheater", True), "c": (None, True)}


def test_conflicts_between_files_are_listed_and_not_learned_from(folder):
    paths = [folder.put("old.csv", "account\na\nb\nc\n"), folder.put("marks.csv", "account,label\na,human\nb,exempt\n")]
    assert labelled(paths) == {"a": (None, False), "b": ("exempt", False), "c": ("bot", True)}
    assert read_labels(paths, Reading()).notes == ["Labelled both bot and human, so not learned from: a."]


def test_marks_guarded_for_a_spreadsheet_come_back_to_their_accounts(folder):
    marks = pl.DataFrame({"account": ["=cmd()", "-gone", " @home", "'quoted'", "+1"], "label": "bot"})
    assert list(labelled(folder.put("marks.csv", spreadsheet_safe(marks).write_csv()))) == marks["account"].to_list()


def test_labels_and_owners_among_the_logs(folder):
    folder.put("known.csv", "account,label\na,human\n")
    assert "hold only labels" in folder.refusal()
    folder.put("chat.csv", "account,text\na,hi\n")
    folder.put("banned-players.json", '[{"uuid": "b", "name": "Bo", "reason": "Botting"}]')
    folder.put("mains.csv", "account,owner\na,p\nb,p\n")
    logs = folder.read()
    assert dict(logs.labels.rows.select("account", "label").rows()) == {"a": "human", "b": "bot"}
    assert logs.owners.rows() == [("a", "p"), ("b", "p")]
    folder.put("owners.csv", "account,owner\na,q\n")
    assert "two owners" in folder.refusal()


def test_findings_are_no_labels(folder):
    with pytest.raises(InputError, match="playtell's own findings"):
        labelled(folder.put("bots.csv", "account,score,verdict,reasons\na,0.1,clear,\n"))


@pytest.mark.parametrize(
    "given",
    [[7, 8], ("7", "8"), {8, 7}, np.array([7, 8]), pd.Series([7.0, 8.0]), pd.Index([7, 8]), pl.Series([7, 8])],
    ids=lambda given: type(given).__name__,
)
def test_banned_ids_in_any_collection(given):
    assert labelled(given) == {"7": ("bot", True), "8": ("bot", True)}


def test_a_mapping_gives_labels_and_a_mask_is_refused():
    assert labelled({7: True, 8: "human"}) == {"7": ("bot", True), "8": ("human", False)}
    with pytest.raises(InputError, match="name no accounts"):
        labelled(pd.Series([0, 1, 0], index=["a", "b", "c"]))
    with pytest.raises(InputError, match=r"no file or folder bans\.csv"):
        labelled(["bans.csv"])


def test_a_bare_list_may_have_comments_and_padding(folder):
    path = folder.put("list.txt", '# bans, by hand\n007 \r\n\n Ann#12  # farming, twice\n"8"\n')
    assert list(labelled(path)) == ["007", "Ann#12", "8"]


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("is_human", "human", "bot"),
        ("whitelisted", "human", None),
        ("isBanned", "bot", None),
        ("cheats", "bot", "human"),
        ("is_cheater", "cheater", "human"),
    ],
)
def test_yes_and_no_mean_what_the_header_says(column, yes, no):
    rows = pl.DataFrame({"account": ["a", "b"], column: [True, False]})
    assert [label for label, _ in labelled(rows, column={"label": column}).values()] == [yes, no]


@pytest.mark.parametrize("name", ["whitelist.txt", "known_humans.txt", "not-banned.txt"])
def test_a_list_of_innocents_is_no_ban_list(folder, name):
    with pytest.raises(InputError, match="no label column"):
        labelled(folder.put(name, "a\nb\n"))
    assert labelled(folder.put("banned_by_staff.txt", "a\n")) == {"a": ("bot", True)}


def test_a_log_is_no_labels_file(folder):
    with pytest.raises(InputError, match="holds chat, not labels"):
        labelled(folder.put("latest.log", "[10:00:00] [Server thread/INFO]: <Ann> hi\n"))


def test_the_note_on_a_cleared_account_is_kept():
    rows = pl.DataFrame({"account": ["a", "b"], "label": ["human", "exempt"], "reason": ["met her", "our bot"]})
    assert Labels.of(rows).as_table().select(rows.columns).equals(rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("account,action\na,ban\na,Unban\n", "says 'unban'"),
        ("account,kind\na,ok\nb,ok\nc,farmer\n", "--column label=kind"),
        ("account,bot_score\na,0.01\nb,0.97\n", "'bot_score' is no label"),
        ("user,target\nmoderator,a\n", "could be the column 'user' or 'target'"),
    ],
)
def test_a_file_that_also_names_innocents_is_no_ban_list(folder, content, cause):
    with pytest.raises(InputError, match=cause):
        labelled(folder.put("list.csv", content))
