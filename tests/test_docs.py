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
from playtell.learning import boosting
from playtell.papers.bots import classifiers
from playtell.service.store.database import Database
from playtell.simulation.cast import Shares

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    playtell.simulate(folder, accounts=64, rows=6_000, sessions=3, shares=Shares(bots=0.15))
    return folder


@pytest.fixture
def few_trees(monkeypatch):
    """Training is most of the examples' time, and their findings are not looked at."""
    lightgbm = boosting._lightgbm()
    train = lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda settings, rows, _, **more: train(settings, rows, 10, **more))
    monkeypatch.setattr(classifiers, "FOREST_TREES", 5)


@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=name_of)
def test_the_examples_run(page, logs, tmp_path, monkeypatch):
    shutil.copytree(logs, tmp_path / "logs")
    monkeypatch.chdir(tmp_path)
    if page.stem == "operations":
        Database("playtell.db").close()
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
