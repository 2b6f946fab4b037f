import shutil
import time

import pytest
from service.harness import SECRET, Cluster, Receiver, Studio, serving

import playtell
from playtell.service.store.database import Database
from playtell.simulation import World


@pytest.fixture(scope="session")
def cluster():
    postgres = Cluster()
    postgres.start()
    yield postgres
    postgres.crash()
    shutil.rmtree(postgres.folder)


@pytest.fixture(scope="session")
def inputs_model(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("model") / "inputs.playtell")
    playtell.train(World(60, ("pointer", "keys")).logs(), only="bots", out=path)
    return path


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "playtell.db")
    return request.getfixturevalue("cluster").new_database()


@pytest.fixture
def db(address):
    with Database(address) as opened:
        yield opened


@pytest.fixture
def receiver():
    with serving(Receiver) as server:
        server.messages, server.status = [], 204
        yield server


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
