"""Where players stand and look, over time."""

from playtell.logs import TABLES
from playtell.signals.movement.fingerprint import MovementFingerprint
from playtell.signals.movement.meter import MovementMeter
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["movement"], meter=MovementMeter(), fingerprint=MovementFingerprint())
