"""Where players stand and look, over time."""

from playtell.logs import TABLES
from playtell.signals.movement.fingerprint import MovementFingerprint
from playtell.signals.movement.tracker import MovementTracker
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["movement"], fingerprint=MovementFingerprint(), tracker=MovementTracker())
