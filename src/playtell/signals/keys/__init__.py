"""Key presses and releases. Which characters were typed need not be known."""

from playtell.logs import TABLES
from playtell.signals.keys.fingerprint import KeysFingerprint
from playtell.signals.keys.meter import KeysMeter
from playtell.signals.keys.published import PublishedKeys
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["keys"], meter=KeysMeter(), fingerprint=KeysFingerprint(), published=PublishedKeys())
