"""Chat: what accounts write, when, to whom, and who else writes the same."""

from playtell.logs import TABLES
from playtell.signals.chat.fingerprint import WritingStyle
from playtell.signals.chat.meter import ChatMeter
from playtell.signals.chat.published import PublishedMeter
from playtell.signals.chat.transcript import transcript
from playtell.signals.registry import Signal

SIGNAL = Signal(
    TABLES["chat"], meter=ChatMeter(), fingerprint=WritingStyle(), published=PublishedMeter(), transcript=transcript
)
