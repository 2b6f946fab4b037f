"""Profiles: what an account says about itself, its totals, and who registered beside it."""

from playtell.logs import TABLES
from playtell.signals.profiles.meter import Profiles, PublishedProfiles
from playtell.signals.registry import Signal

SIGNAL = Signal(TABLES["profiles"], meter=Profiles(), published=PublishedProfiles())
