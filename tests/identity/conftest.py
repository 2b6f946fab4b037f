import pytest
from identity.players import plain_signal

from playtell.logs import TABLES
from playtell.signals import registry


@pytest.fixture(autouse=True)
def plain_signals(monkeypatch):
    for name in ("hands", "feet"):
        signal = plain_signal(name)
        monkeypatch.setitem(registry._registered, name, signal)
        monkeypatch.setitem(TABLES, name, signal.table)
