"""What a signal is, and where signals are found."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from playtell.logs import TABLES, Table
from playtell.signals.fingerprint import Fingerprint
from playtell.signals.meter import Meter
from playtell.signals.tracker import Tracker


@dataclass(frozen=True)
class Signal:
    """A table and what can be read from it. Each part that is present opens the signal to a question."""

    table: Table
    meter: Meter | None = None
    """For `bots`."""
    fingerprint: Fingerprint | None = None
    """For `aliases` and `takeovers`."""
    tracker: Tracker | None = None
    """For `anomalies`."""
    published: Meter | None = None
    """The features of the published method for this table, where they differ from the meter's."""

    @property
    def name(self) -> str:
        return self.table.name


_registered: dict[str, Signal] = {}


def register(signal: Signal) -> None:
    """Add a signal from outside the package. Its table is then read like any other."""
    _registered[signal.name] = signal
    TABLES[signal.name] = signal.table


@cache
def register_installed() -> None:
    """Register the signals that installed packages name under the entry point `playtell.signals`."""
    for entry in entry_points(group="playtell.signals"):
        register(entry.load())


def signal_named(name: str) -> Signal:
    """A built-in signal is `SIGNAL` in the module named after its table, imported when that table turns up."""
    return _registered.get(name) or import_module(f"playtell.signals.{name}").SIGNAL
