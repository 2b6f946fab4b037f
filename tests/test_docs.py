"""The manual's examples run, in order, in a folder that holds simulated `logs`. Blocks fenced as `text` are not run.

Those fenced as `console` need a server, and are run by test_everyday.py.
"""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import playtell
from playtell.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    playtell.simulate(folder, accounts=160, rows=20_000, sessions=4)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=name_of)
def test_the_examples_run(page, logs, tmp_path, monkeypatch):
    shutil.copytree(logs, tmp_path / "logs")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, example in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(compile(example, name_of(page), "exec"), names)
        elif all(line.startswith("playtell ") for line in example.replace("\\\n", "").splitlines()):
            for line in example.replace("\\\n", "").splitlines():
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, f"{line}\n{result.output}"
        else:
            subprocess.run(["bash", "-euc", example], check=True)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_command_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "generate_commands.py"))["reference"]()
    assert (ROOT / "docs" / "commands.md").read_text() == generated, "run `make commands`"
