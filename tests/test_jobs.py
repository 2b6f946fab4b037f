import os
import subprocess
import sys

import polars as pl
import pytest

import playtell
from playtell import InputError
from playtell.jobs import open_job

CHAT = pl.DataFrame({"account": range(12), "name": ["Ann", "Bo", "bo", *"cdefghijk"], "text": "hi"})


def job_of(*logs, labels=None, history=None, **settings):
    with open_job(logs, settings, labels=labels, history=history) as job:
        return job


def test_like_takes_an_id_or_a_name_that_one_account_has():
    assert [job_of(CHAT, like=like).options.like for like in (2, "2", "ann")] == ["2", "2", "0"]
    with pytest.raises(InputError, match="one of 1, 2"):
        job_of(CHAT, like="Bo")
    with pytest.raises(InputError, match="no account 'Zoe'"):
        job_of(CHAT, like="Zoe")
    with pytest.raises(InputError, match="did you mean 'Ann'"):
        job_of(CHAT, like="Anne")


def test_namesakes_are_told_apart_by_their_match_and_opponent():
    games = CHAT.head(4).with_columns(session=pl.Series(["final", "final", "semi", "semi"]))
    with pytest.raises(InputError, match=r"1 \(in final, against Ann\), 2 \(in semi, against c\)"):
        job_of(games, like="Bo")


@pytest.mark.parametrize(("labels", "cause"), [(["Ann"], "such as 0 for Ann"), (CHAT, "ban 12 of the logs' 12")])
def test_labels_that_cannot_be_meant_are_refused(labels, cause):
    with pytest.raises(InputError, match=cause):
        job_of(CHAT, labels=labels)


def test_given_labels_replace_those_among_the_logs_but_not_their_exemptions():
    among = pl.DataFrame({"account": [0, 1, 2], "label": ["bot", "exempt", "exempt"]})
    job = job_of(CHAT, among, labels=[2, 3])
    assert job.labels.rows.select("account", "label").rows() == [("2", "bot"), ("3", "bot"), ("1", "exempt")]
    assert job.data.logs.skipped == [{"path": "data frame 2", "why": "--labels takes its place"}]


def test_no_file_vouches_for_itself_as_history(tmp_path):
    CHAT.write_csv(new := tmp_path / "chat-2.csv")
    with pytest.raises(InputError, match="also among the logs to scan"):
        job_of(new, history=tmp_path)
    CHAT.head(3).write_csv(tmp_path / "chat-1.csv")
    job = job_of(new, history=tmp_path)
    assert job.history.logs.tables["chat"].height == 3
    assert job.data.notes[0] == "The history holds 3 rows of chat."


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"lables": [1]}, "did you mean 'labels'"),
        ({"columns": {}}, "did you mean 'column'"),
        ({"column": {"uid": "account"}}, "account=uid"),
    ],
)
def test_a_slip_in_an_option_is_named(settings, advice):
    with pytest.raises(InputError, match=advice):
        playtell.scan(CHAT, **settings)


def test_findings_beside_the_logs_change_no_later_scan(tmp_path):
    CHAT.write_csv(tmp_path / "chat.csv")
    first, second = (playtell.scan(tmp_path / "*", out=tmp_path, only="takeovers").summary for _ in range(2))
    assert first["files"] == second["files"]
    assert {each["why"] for each in second["skipped"]} == {"it holds playtell's own findings"}


@pytest.mark.parametrize("as_labels", [True, False])
def test_findings_never_replace_the_users_own_list(tmp_path, as_labels):
    CHAT.write_csv(tmp_path / "chat.csv")
    (bans := tmp_path / "bots.csv").write_text("account\n1\n")
    logs, labels = (tmp_path / "chat.csv", bans) if as_labels else (tmp_path, None)
    with pytest.raises(InputError, match="is one of the inputs"):
        playtell.scan(logs, labels=labels, out=tmp_path, only="bots")
    assert bans.read_text() == "account\n1\n"


def test_a_place_that_cannot_be_written_is_refused_before_any_reading(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file, not a folder"):
        playtell.scan("no such logs", out=tmp_path / "file" / "out")


def test_labels_beside_the_totals_are_pointed_out():
    totals = pl.DataFrame({"account": [1, 2], "gold": [3, 4], "type": ["Bot", "Human"]})
    assert "column 'type' of features" in job_of(totals).data.logs.notes[0]
    labelled = job_of(totals, labels=totals)
    assert (labelled.data.logs.notes, labelled.labels.accounts("bot").to_list()) == ([], ["1"])


def test_a_blas_that_was_loaded_after_an_earlier_scan_keeps_to_one_thread_too():
    """Its rounding would follow the number of cores."""
    code = """
import polars as pl, playtell
from threadpoolctl import threadpool_info
from playtell.questions import ACCOUNT, Question, register
from playtell.scorers import Evidence, Scorer

class Threads(Scorer):
    name = "threads"
    def signals(self, job): return ["features"]
    def fit(self, job): print(max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"))
    def score(self, fitted, job): return [Evidence(["features"], job.data.accounts.to_frame("account"))]

register(Question("threads", "How many?", ACCOUNT, [Threads()], needs="features"))
for _ in range(2):
    playtell.scan({"features": pl.DataFrame({"account": ["a", "b"], "x": [1, 2]})}, only="threads")
    import scipy.linalg
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == ["1", "1"]


def test_a_series_starts_however_its_folder_is_spelled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert playtell.scan(CHAT, only="bots", previous=tmp_path / "nightly", out="nightly").previous is None


def test_a_conversion_refuses_options_that_it_would_ignore(tmp_path):
    with pytest.raises(InputError, match="no option 'only'"):
        playtell.convert(CHAT, out=tmp_path, only="chat")
