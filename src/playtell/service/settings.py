"""The options of `playtell serve`."""

import base64
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from playtell.errors import InputError
from playtell.options import Options

DAY = 86_400
SHORTEST_SECRET = 16
ENCODED_SECRET = "whsec_"
GAME, DISCORD, SLACK = CHANNELS = "game", "discord", "slack"
"""Where decisions can be sent."""

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):(.*)", re.ASCII | re.DOTALL)
_OWN_HEADER = re.compile(
    "webhook-(id|timestamp|signature)|content-(type|length|encoding)|transfer-encoding|connection|host", re.IGNORECASE
)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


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
    webhook: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    webhook_header: tuple[str, ...] = field(default=(), repr=False)
    """Each is `Name: value`, where `${NAME}` stands for that variable of the environment."""
    discord_webhook: str | None = field(default=None, repr=False)
    slack_webhook: str | None = field(default=None, repr=False)
    scoring: bool = True
    simulated: bool = False

    def __post_init__(self) -> None:
        Options(false_alarms=self.false_alarms)
        for channel, address in self.addresses.items():
            if not _is_web_address(address):
                option = "--webhook" if channel == GAME else f"--{channel}-webhook"
                raise InputError(f"{option} must be an http:// or https:// address, with no user name or space in it.")
        if self.headers and not self.webhook:
            raise InputError("--webhook-header needs --webhook. Discord and Slack get no headers of yours.")
        if self.webhook is None:
            return
        if len(self.webhook_secret or "") < SHORTEST_SECRET:
            raise InputError(f"--webhook needs PLAYTELL_WEBHOOK_SECRET, of {SHORTEST_SECRET} characters or more.")
        signing_key(self.webhook_secret or "")

    @property
    def addresses(self) -> dict[str, str]:
        """Of the channels that are set."""
        given = {GAME: self.webhook, DISCORD: self.discord_webhook, SLACK: self.slack_webhook}
        return {channel: address for channel, address in given.items() if address is not None}

    @cached_property
    def headers(self) -> dict[str, str]:
        return dict(_header(line.strip()) for line in self.webhook_header if line.strip())


def _header(line: str) -> tuple[str, str]:
    """An error never quotes more than a valid name: the rest may be a secret."""
    if not (parts := _HEADER.fullmatch(line)):
        raise InputError("A --webhook-header must read Name: value.")
    name, written = parts.groups()
    if _OWN_HEADER.fullmatch(name):
        raise InputError(f"--webhook-header cannot set {name}: playtell sets it.")
    if unset := [variable for variable in _VARIABLE.findall(written) if not os.environ.get(variable)]:
        raise InputError(f"The header {name} needs the environment variable {unset[0]}.")
    value = _VARIABLE.sub(lambda found: os.environ[found[1]], written).strip()
    if not (value and value.isascii() and value.isprintable()):
        raise InputError(f"The header {name} needs a value of printable ASCII, on one line.")
    return name, value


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
