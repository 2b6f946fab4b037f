"""Recognise a person by how they play. Aliases and takeovers are two uses of one model, learned without labels."""

from playtell.detectors.identity.aliases import Aliases
from playtell.detectors.identity.takeovers import Takeovers

__all__ = ["Aliases", "Takeovers"]
