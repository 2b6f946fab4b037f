"""The options of `playtell serve`."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from playtell.errors import InputError
from playtell.options import Options

DAY = 86_400
SHORTEST_SECRET = 16


@dataclass(frozen=True)
class Settings:
    model: str | None = None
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
        address = urlsplit(self.webhook)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise InputError("--webhook must be an http:// or https:// address, with no user name in it.")
        if len(self.webhook_secret or "") < SHORTEST_SECRET:
            raise InputError(f"--webhook needs PLAYTELL_WEBHOOK_SECRET, of {SHORTEST_SECRET} characters or more.")
