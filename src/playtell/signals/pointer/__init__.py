"""Mouse, pen and touch events."""

from playtell.logs import TABLES
from playtell.signals.pointer.fingerprint import PointerFingerprint
from playtell.signals.pointer.meter import PointerMeter
from playtell.signals.pointer.published import PublishedPointer
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["pointer"], meter=PointerMeter(), fingerprint=PointerFingerprint(), published=PublishedPointer())
