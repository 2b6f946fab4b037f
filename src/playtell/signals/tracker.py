"""A signal's part in `anomalies`."""


class Tracker:
    """Turns rows into tracks through a plane."""
