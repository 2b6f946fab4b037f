"""Requests to the service, repeated until it takes them. No redirect is followed and no proxy is asked."""

import http.client
import logging
import math
import re
import ssl
import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import msgspec

from playtell.errors import InputError, PlaytellError

LOGGER = logging.getLogger("playtell.sending")

FIRST_WAIT, LATER_WAIT = 20.0, 600.0
"""Seconds. An address that has never answered is more likely wrong than restarting, and a 500 seldom passes."""
SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 5.0
REPLY_SECONDS = 120
_PASSING = (408, 429, 500, 502, 503, 504)
_LONGEST_REPLY = 1 << 16


class TooLargeError(InputError):
    """The service, or a proxy before it, wants smaller batches."""


class StoppedError(PlaytellError):
    """The caller has asked to stop."""


class Client:
    def __init__(self, url: str, wait: float | None, stop: threading.Event) -> None:
        """`wait` is the seconds for which one request is tried."""
        self.url, self.stop = url.rstrip("/"), stop
        self._wait, self._key, self._has_answered = wait, "", False
        self._connection, self._prefix = _connection(self.url)

    def close(self) -> None:
        self._connection.close()

    def await_service(self) -> None:
        if self._call("GET", "/healthz") != {"status": "ok"}:
            raise self._not_ours()

    def log_in(self, key: str) -> None:
        """Try the key, before the time goes into reading the logs."""
        self._key = key.strip()
        if not re.fullmatch(r"[!-~]+", self._key):
            raise InputError("PLAYTELL_KEY does not hold a key as `playtell keys create` prints it.")
        self.post("chat", b"[]")

    def post(self, table: str, body: bytes, days_guessed: bool = False) -> dict[str, Any]:
        """The service stores each row once, so a request whose reply was lost is simply made again."""
        return self._expect("added", f"/v1/events/{table}/once" + "?days_guessed=true" * days_guessed, body)

    def post_ban_list(self, name: str, body: bytes) -> int:
        """Return how many bans have been lifted."""
        return self._expect("lifted", f"/v1/events/labels/lists/{name}", body)["lifted"]

    def _expect(self, field: str, path: str, body: bytes) -> dict[str, Any]:
        reply = self._call("POST", path, body)
        if field not in reply:
            raise self._not_ours()
        return reply

    def _call(self, method: str, path: str, body: bytes | None = None) -> dict[str, Any]:
        started, pause, told = time.monotonic(), SHORTEST_PAUSE, False
        while not self.stop.is_set():
            asked = status = None
            try:
                status, asked, reply = self._exchange(method, path, body)
            except ssl.SSLCertVerificationError as error:
                raise InputError(f"The certificate of {self.url} is not trusted: {error.verify_message}.") from None
            except (OSError, http.client.HTTPException) as error:
                self.close()
                why = getattr(error, "strerror", None) or type(error).__name__
            else:
                self._has_answered = True
                if status == 200:
                    if told:
                        LOGGER.info("The service answers again.")
                    return reply
                why = self._said(reply) or f"status {status}"
                if status not in _PASSING:
                    raise self._refusal(status, why)
            usual = LATER_WAIT if self._has_answered and status != 500 else FIRST_WAIT
            wait = usual if self._wait is None else self._wait
            left = started + wait - time.monotonic()
            if left <= 0:
                raise PlaytellError(f"Gave up on {self.url} after {wait:g} s ({why}): send again to carry on.")
            if not told and status != 429 and pause > SHORTEST_PAUSE:
                LOGGER.warning("Waiting for the service at %s: %s.", self.url, why)
                told = True
            self.stop.wait(min(pause if asked is None else max(asked, SHORTEST_PAUSE), left, LATER_WAIT))
            pause = min(2 * pause, LONGEST_PAUSE)
        raise StoppedError

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, float | None, dict[str, Any]]:
        """The status, the seconds that the service asks for, and its reply."""
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._connection.request(method, self._prefix + path, body, headers)
        response = self._connection.getresponse()
        text = response.read(_LONGEST_REPLY)
        if not response.isclosed():
            self.close()
        if response.length and len(text) < _LONGEST_REPLY:
            raise http.client.IncompleteRead(b"")
        reply: dict[str, Any] = {}
        with suppress(msgspec.DecodeError, UnicodeError):
            reply = msgspec.json.decode(text, type=dict[str, Any])
        return response.status, _seconds(response.getheader("Retry-After", "")), reply

    def _said(self, reply: dict[str, Any]) -> str:
        text = str(reply.get("error", ""))
        text = text.replace(self._key, "…") if self._key else text
        return "".join(filter(str.isprintable, text)).rstrip(".")

    def _refusal(self, status: int, why: str) -> InputError:
        if status in (401, 403):
            return InputError(f"The service refuses the key, which needs the role ingest or labeller: {why}.")
        if 300 <= status < 400:
            return InputError(f"{self.url} redirects elsewhere, where the key does not follow: give that as --url.")
        if status in (404, 405):
            return self._not_ours()
        return (TooLargeError if status == 413 else InputError)(f"The service refuses the rows: {why}.")

    def _not_ours(self) -> InputError:
        return InputError(f"{self.url} is no playtell service, or an older one that cannot take these rows.")


def _connection(url: str) -> tuple[http.client.HTTPConnection, str]:
    with suppress(ValueError, http.client.InvalidURL):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and re.fullmatch(r"(?:(?![@?#])[!-~])+", url):
            kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
            return kind(parts.hostname, parts.port or kind.default_port, timeout=REPLY_SECONDS), parts.path
    raise InputError("--url is the service's address, such as http://127.0.0.1:8000, with no user name or query.")


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError):
        seconds = float(retry_after)
        return seconds if math.isfinite(seconds) else None
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None
