"""Who logs in, when and from where. `aliases` weighs it, and `networks` links accounts by it."""

from playtell.logs import TABLES
from playtell.signals.logins.visits import Logins, logins_of, shared_identifiers
from playtell.signals.registry import Signal

__all__ = ["SIGNAL", "Logins", "logins_of", "shared_identifiers"]

SIGNAL = Signal(TABLES["logins"])
