"""What a receiver sees, and what a bad one can do."""

import base64
import json
import logging
import shutil
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from threading import Event

import pytest
from click.testing import CliRunner
from service.harness import SECRET, Studio, on_sqlite, receiving, said, serving
from standardwebhooks import Webhook

from playtell.cli import main
from playtell.errors import InputError
from playtell.prose import reason
from playtell.service import server, webhooks
from playtell.service.settings import GAME, ServiceSettings
from playtell.service.store.database import Database

ENCODED = f"whsec_{base64.b64encode(bytes(range(224, 256))).decode()}"


@pytest.fixture
def confirm(installed_file, tmp_path):
    """Confirm a case and try once to send it. Returns why that failed, or None."""
    path = shutil.copy(installed_file, str(tmp_path / "playtell.db"))

    def confirm_and_send(url, secret=SECRET):
        with Database(path, migrate=False) as db:
            studio = Studio(db, webhook=url, webhook_secret=secret)
            studio.post("chat", said("Ærwyn"))
            studio.find("bots", [{"account": "Ærwyn"}])
            studio.act(studio.queue()[0], "confirm")
            assert webhooks.send_next(db, studio.settings, GAME)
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


def confirmed(studio, name="Ærwyn", reasons=("Repeats itself",), account="1001", **remarks):
    studio.post("chat", said(account, name=name))
    studio.find("bots", [{"account": account, "reasons": list(reasons)}])
    return studio.act(studio.queue()[0], "confirm", **remarks)


@on_sqlite
def test_headers_and_addresses_reach_their_own_receiver_and_nothing_else(db, receiver, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("GAME_TOKEN", "hush-token")
    with receiving() as chat, receiving() as elsewhere:
        addresses = {f"{app}_webhook": f"{chat.url}/hush-{app}" for app in ("discord", "slack")}
        headers = ("Authorization: Bearer ${GAME_TOKEN}", "X-Realm: $5 eu")
        studio = Studio(db, webhook=receiver.url, webhook_secret=SECRET, webhook_header=headers, **addresses)
        for each in (receiver, chat):
            each.status, each.reply_headers = 307, {"Location": elsewhere.url}
        confirmed(studio)
        studio.send()
    [(_, sent, _)] = receiver.requests
    assert (sent["Authorization"], sent["X-Realm"], len(receiver.messages)) == ("Bearer hush-token", "$5 eu", 1)
    assert [path for path, _, _ in chat.requests] == ["/hush-discord?wait=true", "/hush-slack"]
    assert not any({"Authorization", "X-Realm", "Webhook-Signature"} & set(sent) for _, sent, _ in chat.requests)
    assert elsewhere.requests == []
    shown = "".join(studio.client.get(path).text for path in ("/", "/cases/1", "/waves", "/audit", "/metrics"))
    stored = b"".join(path.read_bytes() for path in db.file.parent.glob("*.db*")).decode("latin-1")
    assert "HTTP 307" in shown
    assert "hush" not in shown + stored + caplog.text + repr(studio.settings)


@pytest.mark.parametrize(
    "given",
    [
        {"webhook_header": ("webhook-SIGNATURE: hush",)},
        {"webhook_header": ("Host: hush",)},
        {"webhook_header": ("Bearer hush",)},
        {"webhook_header": ("X-Key: hush\r\nWebhook-Id: 1",)},
        {"webhook_header": ("X-Key: hush ${PLAYTELL_NOT_SET}",)},
        {"webhook_header": ("X-Key: hush",), "webhook": None},
        {"discord_webhook": "127.0.0.1/hush"},
    ],
)
def test_a_bad_header_or_address_is_refused_without_being_quoted(given):
    with pytest.raises(InputError) as refusal:
        ServiceSettings(**{"webhook": "http://127.0.0.1", "webhook_secret": SECRET} | given)
    assert "hush" not in str(refusal.value)


def test_headers_and_chats_come_from_the_environment(tmp_path, monkeypatch):
    given = []
    monkeypatch.setattr(server, "serve", lambda _, settings, *__: given.append(settings))
    variables = {"WEBHOOK": "http://127.0.0.1", "WEBHOOK_SECRET": SECRET, "SLACK_WEBHOOK": "http://127.0.0.1/s"}
    variables |= {"WEBHOOK_HEADERS": "Authorization: Bearer a b\nX-Realm: eu\n", "DISCORD_WEBHOOK": ""}
    environment = {f"PLAYTELL_{name}": value for name, value in variables.items()}
    CliRunner().invoke(main, ["serve", "--db", str(tmp_path / "playtell.db")], env=environment)
    assert given[0].headers == {"Authorization": "Bearer a b", "X-Realm": "eu"}
    assert list(given[0].addresses) == ["game", "slack"]


@on_sqlite
@pytest.mark.parametrize("padding", ["", "&" * 3000, "\N{ROBOT FACE}" * 3000], ids=["short", "escaped", "astral"])
def test_players_text_pings_nobody_and_makes_no_link_or_markup(db, receiver, padding):
    text = f"@everyone <!channel> <@1> ```\n# *a* [b](https://gold.example) gold.example 10.0.0.1\u202e {padding}"
    studio = Studio(db, discord_webhook=f"{receiver.url}?thread_id=5", slack_webhook=receiver.url)
    confirmed(studio, text, [text] * 3, note=text, sanction="ban", duration=7 * 86_400)
    studio.send()
    (path, _, discord), (_, _, slack) = receiver.requests
    [embed], (header, *sections) = discord["embeds"], slack["blocks"]
    assert (path, discord["allowed_mentions"]) == ("/?thread_id=5&wait=true", {"parse": []})
    assert embed["title"] == slack["text"] == header["text"]["text"] == "Case 1 confirmed: a ban for 7 days"
    headings = ["Account", "Is a program playing?", "Also", "Also", "Note", "Confirmed by"]
    assert [field["name"] for field in embed["fields"]] == headings
    sizes = [len((field["name"] + field["value"]).encode("utf-16-le")) // 2 for field in embed["fields"]]
    assert max(sizes) <= 1024
    assert sum(sizes) + len(embed["title"]) <= 6000
    for value in (field["value"] for field in embed["fields"]):
        assert (value[:4], value[-4:], value.count("`"), value.count("\n")) == ("```\n", "\n```", 6, 2)
    for said_there in (section["text"] for section in sections):
        assert (said_there["type"], said_there["emoji"], len(said_there["text"]) <= 3000) == ("plain_text", False, True)
        assert not {"<", ">"} & set(said_there["text"])
    both = json.dumps([discord, slack], ensure_ascii=False)
    assert "gold[.]example" in both
    assert not any(link in both for link in ("://", "gold.example", "10.0.0.1", "\u202e"))


def test_a_chat_that_asks_for_a_rest_gets_it_and_holds_up_no_other_channel(db, receiver, wait):
    with receiving() as chat:
        studio = Studio(db, webhook=receiver.url, webhook_secret=SECRET, slack_webhook=chat.url)
        chat.status, chat.reply_headers = 429, {"Retry-After": "300"}
        case = confirmed(studio, sanction="mute")
        confirmed(studio, account="1002")
        studio.send()
        chat.status, chat.reply_headers = 200, {}
        wait(200)
        studio.send()
        assert (len(receiver.messages), len(chat.requests)) == (2, 1)
        assert "Slack: HTTP 429" in studio.client.get("/").text
        for action in (None, None, "overturn"):
            wait(101)
            if action:
                studio.act(case, action)
            studio.send()
    assert [body["text"] for _, _, body in chat.requests[1:]] == [
        "Case 2 confirmed: no sanction",
        "Case 1 confirmed: a permanent mute",
        "Case 1 overturned on appeal: a permanent mute is taken back",
    ]
    assert receiver.messages[-1]["reverses"] == receiver.messages[0]["id"]


@on_sqlite
def test_a_chat_message_names_the_rule_and_the_players_in_its_reason(db, receiver):
    studio = Studio(db, slack_webhook=receiver.url)
    studio.post("chat", said("1") + said("2", name="Bo"))
    studio.find("rules", [{"account": "1", "rule": "gifts", "reasons": [reason("Paid {account}", accounts=["2"])]}])
    studio.act(studio.queue()[0], "confirm")
    studio.send()
    texts = [block["text"]["text"] for block in receiver.requests[0][2]["blocks"]]
    assert texts[2:4] == ["Rule\ngifts", "Did one of your rules match?\nPaid Bo (2)"]


@on_sqlite
def test_a_chat_is_given_up_on_and_the_game_is_not(db, receiver, wait, monkeypatch):
    monkeypatch.setattr(webhooks, "CHAT_ATTEMPTS", 2)
    chats = {"discord_webhook": receiver.url, "slack_webhook": receiver.url}
    studio, receiver.status = Studio(db, webhook=receiver.url, webhook_secret=SECRET, **chats), 404
    confirmed(studio)
    studio.send()
    webhooks.drop_unwanted(db, ["slack"])
    for _ in range(2):
        wait(60)
        studio.send()
    senders = [next(iter(body)) for _, _, body in receiver.requests]
    assert [senders.count(first_field) for first_field in ("type", "embeds", "text")] == [3, 1, 2]
