import os
import shutil
import signal
import subprocess
import sys

import pytest
from service.harness import eventually

from playtell.scratch import ScratchFolder

HOLDER = """
import sys
from playtell.scratch import ScratchFolder, stop_as_if_interrupted
stop_as_if_interrupted()
with ScratchFolder() as folder:
    (folder / "logs").write_text("private")
    print(flush=True)
    sys.stdin.read()
"""


def holder(folder, *before):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE) | {"stderr": subprocess.DEVNULL}
    command = [*before, sys.executable, "-c", HOLDER]
    process = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(folder)}, start_new_session=True, **pipes)
    process.stdout.readline()
    assert [path.read_text() for path in folder.rglob("logs")] == ["private"]
    return process


@pytest.mark.parametrize("end", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_no_logs_are_left_however_the_process_ends(tmp_path, end):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests themselves may run under nohup.
    with holder(tmp_path) as process:
        signal.signal(signal.SIGHUP, before)
        os.killpg(process.pid, end)
        process.wait()
    eventually(lambda: not any(tmp_path.iterdir()))


def test_nohup_still_holds(tmp_path):
    with holder(tmp_path, "nohup") as process:
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 0


def test_what_a_power_cut_left_is_cleared_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with holder(tmp_path):
        (running,) = tmp_path.iterdir()
        shutil.copytree(running, tmp_path / "playtell-abandoned")
        (tmp_path / "playtell-out").mkdir()
        ScratchFolder().cleanup()
        assert set(tmp_path.iterdir()) == {running, tmp_path / "playtell-out"}
