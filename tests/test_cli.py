import html
import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import playtell
from playtell.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), env={"PLAYTELL_DEBUG": ""})


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    assert run("simulate", "--out", folder, "--accounts", 120, "--tables", "chat,features").exit_code == 0
    return folder


@pytest.fixture(scope="module")
def labels(logs):
    path = logs / "truth" / "ungrouped.csv"
    pl.read_csv(logs / "truth" / "labels.csv").select("account", "label").write_csv(path)
    return path


def with_earlier_findings(folder):
    folder.mkdir(exist_ok=True)
    (folder / "bots.csv").write_text("last week")
    (folder / "summary.json").write_text('{"outputs": ["summary.json", "bots.csv"]}')
    return contents(folder)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_scan_writes_the_findings_and_prints_its_summary(logs, labels, tmp_path):
    result = run("scan", logs, "--labels", labels, "--out", tmp_path, "--json")
    assert json.loads(result.stdout) == json.loads((tmp_path / "summary.json").read_text())
    assert {"report.html", "bots.csv", "bots.parquet", "aliases.csv", "takeovers.csv"} <= set(contents(tmp_path))
    bots = pl.read_parquet(tmp_path / "bots.parquet")
    assert bots.columns[:8] == [
        "account",
        "score",
        "verdict",
        "reasons",
        "chat_score",
        "features_score",
        "label",
        "ring",
    ]
    assert bots.height == 120
    assert bots["label"][0] == "bot"


def test_a_trained_model_scans_and_names_what_it_cannot_answer(logs, labels, tmp_path):
    model = tmp_path / "m.playtell"
    assert run("train", logs, "--labels", labels, "--only", "bots", "--out", model).exit_code == 0
    assert "players to look at" in run("scan", logs, "--model", model, "--out", tmp_path / "out").stdout
    refused = run("scan", logs, "--model", model, "--only", "aliases")
    assert (refused.exit_code, refused.stderr) == (2, "playtell: The model was trained for bots, not for aliases.\n")


def test_features_has_a_row_an_account_and_obeys_families(logs, tmp_path):
    assert run("features", logs, "--families", "network", "--out", tmp_path / "f.csv").exit_code == 0
    table = pl.read_csv(tmp_path / "f.csv")
    assert table.shape == (120, 5)


def test_frames_of_every_library_give_the_same_findings_as_the_file(logs):
    path = logs / "chat.parquet"
    expected = playtell.scan(path, only="bots").bots
    for frame in (pl.read_parquet(path), pd.read_parquet(path), pl.read_parquet(path).to_arrow()):
        assert_frame_equal(playtell.scan(frame, only=["bots"]).bots, expected)


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({"chat.csv": ""}, [], "empty"),
        ({"chat.csv": "account,time\na,1\n"}, [], "text"),
        ({}, [], "chat.csv"),
        ({"chat.csv": "account,text\na,hi\n", "m": "junk"}, ["--model", "m"], "damaged"),
        ({"chat.csv": "account,text\na,hi\n"}, ["--only", "anomalies"], "needs movement"),
        ({"chat.csv": "account,text\na,hi\n"}, ["--only", "wallhacks"], "no question 'wallhacks'"),
        ({"chat.csv": "account,text\na,hi\n"}, ["--method", "magic"], "no method 'magic'"),
        ({"chat.csv": "account,text\na,hi\n"}, ["--false-alarms", "5"], "--false-alarms"),
        ({"chat.csv": "account,text\na,hi\n"}, ["--families", "text"], "published"),
    ],
)
def test_bad_input_gets_one_sentence_and_leaves_earlier_findings(files, options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    before = with_earlier_findings(tmp_path / "out")
    result = run("scan", "chat.csv", "--out", "out", *options)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
    assert contents(tmp_path / "out") == before


def test_no_result_replaces_an_input(logs, tmp_path):
    source = tmp_path / "features.parquet"
    source.write_bytes(before := (logs / "features.parquet").read_bytes())
    for command in ("features", "train"):
        assert run(command, tmp_path, "--out", source).exit_code == 2
    assert source.read_bytes() == before


def test_a_simulation_replaces_only_what_was_simulated(tmp_path):
    def simulate():
        return run("simulate", "--out", tmp_path, "--tables", "features", "--accounts", 20).exit_code

    assert [simulate(), simulate()] == [0, 0]
    (own := pl.DataFrame({"account": ["mine"]})).write_parquet(tmp_path / "features.parquet")
    assert simulate() == 2
    assert pl.read_parquet(tmp_path / "features.parquet").equals(own)
    for name in ("features.parquet", "truth/sessions.csv"):
        (tmp_path / name).unlink()
    assert simulate() == 2  # What is left may be somebody's own truth.


def test_a_terminal_shows_progress_and_an_interrupted_run_leaves_earlier_findings(logs, tmp_path):
    before = with_earlier_findings(tmp_path)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "playtell", "scan", logs, "--out", tmp_path]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown, deadline = b"", time.monotonic() + 60
        while b"Looking for" not in shown and time.monotonic() < deadline:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGTERM)
        with suppress(OSError):  # A full screen would block the program.
            while os.read(screen, 4096):
                pass
    os.close(screen)
    assert b"Looking for" in shown
    assert process.returncode == 1
    assert contents(tmp_path) == before


def test_help_loads_no_heavy_library():
    code = "import sys, playtell.cli; print([m for m in ('polars', 'numpy', 'numba', 'rich') if m in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_each_command_has_its_own_help():
    assert len({command.help for command in main.commands.values()}) == len(main.commands)


def test_an_account_is_asked_for_by_name_and_a_misspelt_one_is_refused(logs, tmp_path):
    account, name = pl.read_parquet(logs / "chat.parquet").select("account", "name").row(0)
    assert run("scan", logs, "--account", name.upper(), "--out", tmp_path).exit_code == 0
    assert f'"asked": ["{account}"]' in html.unescape((tmp_path / "report.html").read_text("utf-8"))
    refused = run("scan", logs, "--account", name + "x", "--out", tmp_path)
    assert f"did you mean {name!r}" in refused.output
