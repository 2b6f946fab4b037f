"""Tables in, features out. A signal is the only place that knows its table."""

from playtell.signals.dataset import Dataset
from playtell.signals.events import Events, Learned
from playtell.signals.fingerprint import Block, Fingerprint, Windows
from playtell.signals.meter import Feature, Measures, Meter
from playtell.signals.registry import Signal, pair_with, register, signal_named

__all__ = [
    "Block",
    "Dataset",
    "Events",
    "Feature",
    "Fingerprint",
    "Learned",
    "Measures",
    "Meter",
    "Signal",
    "Windows",
    "pair_with",
    "register",
    "signal_named",
]
