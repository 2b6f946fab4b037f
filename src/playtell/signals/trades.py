"""Who gives what to whom."""

from playtell.logs import TABLES
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["trades"])
