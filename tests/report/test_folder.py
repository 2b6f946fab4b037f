import json
from datetime import UTC, datetime

import polars as pl
import pytest
from report.samples import answer, every_picture, findings, suspects

import playtell
import playtell.api
from playtell.errors import InputError
from playtell.evaluation import Comparison
from playtell.report import check_evaluation_folder, write_evaluation, write_findings
from playtell.report.overview import Read

BOTS = answer("bots", suspects(["007", "7"]))
START = datetime(2026, 1, 5, 12, 30, 1, 250_000, tzinfo=UTC)
STRETCHES = pl.DataFrame({"account": ["7"], "start": [START]})
ANOMALIES = answer("anomalies", suspects(["7"], session=["s"], start=[START]), tables={"stretches": STRETCHES})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_every_table_has_a_csv_with_iso_times_and_an_exact_twin(tmp_path):
    written = write_findings(findings(BOTS, ANOMALIES), tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text()) == written.summary
    assert set(contents(tmp_path)) == set(written.summary["outputs"])
    assert (tmp_path / "stretches.csv").read_text() == "account,start\n7,2026-01-05T12:30:01.250Z\n"
    assert pl.read_parquet(tmp_path / "anomalies.parquet").equals(written.anomalies)
    assert pl.read_csv(tmp_path / "bots.csv", infer_schema=False)["account"].to_list() == ["007", "7"]


def test_players_text_is_no_formula_and_steers_no_terminal(tmp_path):
    accounts = ["=cmd()", " +1", "-1", "@a", "\tb", "\x1bc", "plain"]
    names = {"plain": "\x1b[2J\u202eevil", "@a": "=cmd()"}
    write_findings(findings(answer("bots", suspects(accounts)), names=names), tmp_path)
    cells = pl.read_csv(tmp_path / "bots.csv", infer_schema=False)
    assert cells["account"].to_list() == ["'=cmd()", "' +1", "'-1", "'@a", "'\tb", r"\u001bc", "plain"]
    assert cells["name"].drop_nulls().to_list() == ["'=cmd()", r"\u001b[2J\u202eevil"]
    exact = pl.read_parquet(tmp_path / "bots.parquet")
    assert exact["account"].to_list() == accounts
    assert exact["name"][-1] == names["plain"]


def test_an_earlier_scans_tables_go_and_other_files_stay(tmp_path):
    write_findings(findings(BOTS, ANOMALIES), tmp_path)
    (tmp_path / "aliases.csv").write_text("mine")
    written = write_findings(findings(BOTS), tmp_path)
    assert set(contents(tmp_path)) == {*written.summary["outputs"], "aliases.csv"}


def test_a_summary_deletes_nothing_but_tables_in_its_folder(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "summary.json").write_text('{"outputs": ["summary.json", "../kept.csv", "notes.txt"]}')
    kept = [tmp_path / "kept.csv", out / "notes.txt"]
    for path in kept:
        path.touch()
    write_findings(findings(BOTS), out)
    assert all(path.exists() for path in kept)


@pytest.mark.parametrize("name", ["bots.csv", "bots.parquet", "report.html", "summary.json"])
@pytest.mark.parametrize("scanned_before", [False, True])
def test_a_file_that_playtell_did_not_write_is_never_replaced(tmp_path, name, scanned_before):
    if scanned_before:
        write_findings(findings(BOTS), tmp_path)
    (tmp_path / name).write_text('{"outputs": 3}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match="was not written by playtell"):
        write_findings(findings(BOTS), tmp_path)
    assert contents(tmp_path) == before


def test_an_outdated_table_that_somebody_has_edited_stays(tmp_path):
    write_findings(findings(BOTS, ANOMALIES), tmp_path)
    (tmp_path / "anomalies.csv").write_text("my remarks")
    write_findings(findings(BOTS), tmp_path)
    assert [path.name for path in tmp_path.glob("anomalies.*")] == ["anomalies.csv"]


def test_the_first_releases_folder_is_replaced(tmp_path):
    (tmp_path / "summary.json").write_text('{"outputs": ["summary.json", "bots.csv", "aliases.csv"]}')
    for name in ("bots.csv", "aliases.csv"):
        (tmp_path / name).touch()
    assert set(write_findings(findings(BOTS), tmp_path).summary["outputs"]) == set(contents(tmp_path))


def test_an_evaluation_and_a_conversion_replace_only_their_own_files(tmp_path):
    comparisons = [Comparison("bots", "Bots", pl.DataFrame({"auc": [0.9]}), [], [])] * 2
    chat = {"chat": pl.DataFrame({"account": ["a"], "text": ["hi"]})}
    for _ in range(2):
        write_evaluation(comparisons[:1], tmp_path)
        playtell.convert(chat, out=tmp_path)
    (tmp_path / "bots-2.csv").write_text("mine")
    chat["chat"].write_parquet(tmp_path / "chat.parquet")
    with pytest.raises(InputError, match=r"bots-2\.csv was not written by playtell"):
        write_evaluation(comparisons, tmp_path)
    with pytest.raises(InputError, match=r"chat\.parquet was not written by playtell"):
        playtell.convert(chat, out=tmp_path)


def test_an_earlier_evaluations_tables_go_unless_they_were_edited(tmp_path):
    bots, aliases = (Comparison(name, name, pl.DataFrame({"auc": [0.9]})) for name in ("bots", "aliases"))
    write_evaluation([bots, bots, aliases], tmp_path)
    (tmp_path / "bots-2.csv").write_text("my remarks")
    with pytest.raises(InputError, match=r"bots-2\.csv .* has been changed"):
        write_evaluation([bots, bots], tmp_path)
    write_evaluation([aliases], tmp_path)
    assert set(contents(tmp_path)) == {"evaluation.html", "aliases-1.csv", "bots-2.csv"}
    check_evaluation_folder(tmp_path, ["aliases"])


def test_an_interrupted_run_leaves_the_earlier_folder(tmp_path):
    def interrupt(rows):
        raise KeyboardInterrupt

    write_findings(findings(BOTS, ANOMALIES), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write_findings(findings(type(BOTS)("bots", suspects(["new"]), ["chat"], illustrate=interrupt)), tmp_path)
    assert contents(tmp_path) == before


def test_a_run_that_is_interrupted_as_its_files_move_leaves_all_of_them(tmp_path, monkeypatch):
    def interrupted(path, target):
        monkeypatch.undo()
        path.replace(target)
        raise KeyboardInterrupt

    def write_new(folder):
        write_findings(findings(answer("bots", suspects(["new"]))), folder)

    write_new(tmp_path)
    new = contents(tmp_path)
    write_findings(findings(BOTS), tmp_path)
    monkeypatch.setattr(type(tmp_path), "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_new(tmp_path)
    assert contents(tmp_path) == new


def test_the_same_findings_give_the_same_files(tmp_path):
    write_findings(findings(BOTS, ANOMALIES), tmp_path)
    first = contents(tmp_path)
    write_findings(findings(BOTS, ANOMALIES), tmp_path)
    assert contents(tmp_path) == first


def test_an_evaluation_has_its_tables_and_pictures(tmp_path):
    rows = pl.DataFrame({"method": ["<b>tree"], "auc": [0.91234], "auc_low": [0.9], "auc_high": [0.95]})
    write_evaluation(
        [Comparison("bots", "Bots in chat", rows, ["A note."], every_picture())],
        tmp_path,
        [Read("chat", 9, "day1.csv", "")],
    )
    assert pl.read_csv(tmp_path / "bots-1.csv").equals(rows)
    page = (tmp_path / "evaluation.html").read_text(encoding="utf-8")
    for expected in (
        "&lt;b&gt;tree",
        "0.912 <small>(0.900–0.950)",
        "A note.",
        "Dendrogram",
        "0.5 is chance",
        "9 rows from day1.csv",
    ):
        assert expected in page


@pytest.mark.parametrize(("verb", "name"), [("scan", "bots.csv"), ("scan", "accounts.csv"), ("evaluate", "bots-1.csv")])
def test_a_foreign_file_is_refused_before_the_work(tmp_path, monkeypatch, verb, name):
    monkeypatch.setattr(playtell.api, "answer", pytest.fail)
    monkeypatch.setattr(playtell.api, "resolve_name", pytest.fail)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="was not written by playtell"):
        getattr(playtell, verb)({"chat": pl.DataFrame({"account": ["a"], "text": ["hi"]})}, out=tmp_path)
