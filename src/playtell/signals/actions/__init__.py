"""What players do, in any game's vocabulary: orders, abilities, hotkeys."""

from playtell.logs import TABLES
from playtell.signals.actions.fingerprint import ActionsFingerprint
from playtell.signals.actions.meter import ActionsMeter
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["actions"], meter=ActionsMeter(), fingerprint=ActionsFingerprint())
