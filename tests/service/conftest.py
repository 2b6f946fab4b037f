import shutil
import time

import pytest
from service.harness import SECRET, Studio, listening, receiving
from service.proxies import make_certificate

import playtell
from playtell.service.store.database import Database
from playtell.simulation import World
from playtell.simulation.cast import Shares


@pytest.fixture(scope="session")
def inputs_model(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("model") / "inputs.playtell")
    playtell.train(World(60, ("pointer", "keys")).logs(), only="bots", out=path)
    return path


@pytest.fixture(scope="session")
def played():
    """Logs with a case for every question, and a model of them."""
    shares = Shares(bots=0.1, aliases=0.1, takeovers=0.1, anomalies=0.1)
    logs = World(40, ("chat", "movement", "actions"), shares=shares).logs()
    return logs, playtell.train(logs)


@pytest.fixture(scope="session")
def installed_file(tmp_path_factory):
    Database(path := str(tmp_path_factory.mktemp("installed") / "playtell.db")).close()
    return path


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, installed_file, tmp_path):
    """It has playtell's tables already in a test that takes `db`, and none otherwise."""
    is_installed, path = "db" in request.fixturenames, str(tmp_path / "playtell.db")
    if request.param == "sqlite":
        return shutil.copy(installed_file, path) if is_installed else path
    cluster = request.getfixturevalue("cluster")
    return cluster.installed_database() if is_installed else cluster.empty_database()


@pytest.fixture
def db(address):
    with Database(address, migrate=False) as opened:
        yield opened


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "loopback.pem")


@pytest.fixture
def studio(db, receiver):
    return Studio(db, webhook=f"{receiver.url}/hook", webhook_secret=SECRET)


@pytest.fixture
def wait(monkeypatch):
    """Move this process's clock on by some seconds."""

    def move_on(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return move_on


@pytest.fixture
def page(browser):
    """A page that must end without a script error or a breach of its content security policy."""
    with browser.new_context() as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        yield page
    assert problems == []


@pytest.fixture
def console(installed_file, tmp_path):
    path = shutil.copy(installed_file, str(tmp_path / "playtell.db"))
    with Database(path, migrate=False) as db, listening(Studio(db)) as studio:
        yield studio
