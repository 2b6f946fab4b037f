"""Is this stretch of a session unnatural?"""

from playtell.detectors.anomalies.detector import Anomalies

__all__ = ["Anomalies"]
