"""Is a program playing?"""

from playtell.detectors.bots.detector import Bots

__all__ = ["Bots"]
