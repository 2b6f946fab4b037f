"""The options of `playtell serve`."""

import base64
from dataclasses import dataclass
from urllib.parse import urlsplit

from playtell.errors import InputError
from playtell.options import Options

DAY = 86_400
SHORTEST_SECRET = 16
ENCODED_SECRET = "whsec_"


@dataclass(frozen=True)
class ServiceSettings:
    model: str | None = None
    rules: str | None = None
    window: float = 14.0
    """The days for which an event counts towards verdicts, from its arrival."""
    retain: float | None = None
    """The days for which an event is kept. Unset, it is kept until it is erased."""
    refresh: float = 300.0
    """The seconds between refreshes. A window that is quick to score is refreshed sooner."""
    false_alarms: float = Options.false_alarms
    webhook: str | None = None
    webhook_secret: str | None = None
    scoring: bool = True
    simulated: bool = False

    def __post_init__(self) -> None:
        Options(false_alarms=self.false_alarms)
        if self.webhook is None:
            return
        if not _is_web_address(self.webhook):
            raise InputError("--webhook must be an http:// or https:// address, with no user name or space in it.")
        if len(self.webhook_secret or "") < SHORTEST_SECRET:
            raise InputError(f"--webhook needs PLAYTELL_WEBHOOK_SECRET, of {SHORTEST_SECRET} characters or more.")
        signing_key(self.webhook_secret or "")


def signing_key(secret: str) -> bytes:
    """Standard Webhooks writes a key as whsec_ and base64. Any other secret is its own key."""
    if not secret.startswith(ENCODED_SECRET):
        return secret.encode()
    encoded = secret.removeprefix(ENCODED_SECRET).strip()
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError as error:
        raise InputError(
            f"A PLAYTELL_WEBHOOK_SECRET that starts with {ENCODED_SECRET} must go on in base64."
        ) from error


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return (
            url.scheme in ("http", "https")
            and bool(url.hostname)
            and url.port != 0
            and not url.username
            and " " not in text
        )
    except ValueError:
        return False
