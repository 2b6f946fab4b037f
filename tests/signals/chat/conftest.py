import polars as pl
import pytest

from playtell.logs import Logs, Source
from playtell.runner import LocalRunner
from playtell.signals import Dataset
from playtell.signals.chat import SIGNAL


@pytest.fixture
def events_of():
    """Events from `{account: [text or (time, text) or a row's dict, ...]}`, or from a frame."""

    def row(account, message):
        if isinstance(message, tuple):
            message = {"time": float(message[0]), "text": message[1]}
        return {"account": account} | ({"text": message} if isinstance(message, str) else message)

    def events(chat, **runner):
        if isinstance(chat, dict):
            rows = [row(account, message) for account, messages in chat.items() for message in messages]
            chat = pl.DataFrame(rows, infer_schema_length=None)
        source = Source(chat.lazy(), chat.height, dated="time" in chat.columns)
        return Dataset(Logs({"chat": source}), LocalRunner(**runner)).events("chat")

    return events


@pytest.fixture
def measured(events_of):
    """Each judged account's features and facts."""

    def measure(chat, meter=SIGNAL.meter):
        events = events_of(chat)
        measures = meter.measure(events, meter.learn(events))
        return measures.windows.join(measures.accounts, on="account").rows_by_key("account", named=True, unique=True)

    return measure
