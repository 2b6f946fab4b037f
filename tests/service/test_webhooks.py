"""What a receiver sees, and what a bad one can do."""

import base64
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from threading import Event

import pytest
from service.harness import SECRET, Studio, receiving, said, serving
from standardwebhooks import Webhook

from playtell.errors import InputError
from playtell.service import webhooks
from playtell.service.settings import ServiceSettings
from playtell.service.store.database import Database

ENCODED = f"whsec_{base64.b64encode(bytes(range(224, 256))).decode()}"


@pytest.fixture
def confirm(tmp_path):
    """Confirm a case and try once to send it. Returns why that failed, or None."""

    def confirm_and_send(url, secret=SECRET):
        with Database(str(tmp_path / "playtell.db")) as db:
            studio = Studio(db, webhook=url, webhook_secret=secret)
            studio.post("chat", said("Ærwyn"))
            studio.find("bots", [{"account": "Ærwyn"}])
            studio.act(studio.queue()[0], "confirm")
            assert webhooks.send_next(db, url, secret)
            with db.read() as connection:
                return webhooks.overdue(connection).failure

    return confirm_and_send


@pytest.mark.parametrize(
    ("secret", "key"), [(ENCODED, ENCODED), (ENCODED.rstrip("="), ENCODED), (SECRET, SECRET.encode())]
)
def test_the_official_verifier_accepts_the_signature(confirm, receiver, secret, key):
    assert confirm(receiver.url, secret) is None
    assert Webhook(key).verify(*receiver.latest)["account"] == "Ærwyn"


@pytest.mark.parametrize(
    ("url", "secret"),
    [("http://127.0.0.1", "whsec_this is not base64"), ("http://127.0.0.1:port", SECRET), ("http://[::1", SECRET)],
)
def test_what_could_never_be_sent_is_refused_at_the_start(url, secret):
    with pytest.raises(InputError):
        ServiceSettings(webhook=url, webhook_secret=secret)


@pytest.mark.parametrize("secure", [False, True])
def test_a_receiver_that_never_finishes_its_reply_is_hung_up_on(confirm, certificate, monkeypatch, secure):
    class Trickling(BaseHTTPRequestHandler):
        def do_POST(self):
            with suppress(OSError):
                while not finished.wait(0.02):
                    self.wfile.write(b"H")

    finished = Event()
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with serving(Trickling, certificate if secure else None) as server:
        assert confirm(server.url) == "no answer in 0.3 seconds"
        finished.set()


def test_nothing_is_sent_to_a_receiver_whose_certificate_is_not_trusted(confirm, certificate):
    with receiving(certificate) as server:
        assert confirm(server.url).startswith("its certificate was refused: self")
    assert server.messages == []
