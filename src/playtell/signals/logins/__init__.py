"""Who logs in, when and from where."""

from playtell.logs import TABLES
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["logins"])
