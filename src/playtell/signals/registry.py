"""What a signal is, and where signals are found."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

import polars as pl

from playtell.logs import TABLES, Table
from playtell.signals.events import Events
from playtell.signals.fingerprint import Fingerprint
from playtell.signals.meter import Meter


@dataclass(frozen=True)
class Signal:
    """A table and what can be read from it. Each part that is present opens the signal to a scorer."""

    table: Table
    meter: Meter | None = None
    """For the classifier and the tells."""
    fingerprint: Fingerprint | None = None
    """For the identity model."""
    published: Meter | None = None
    """The features of the published method for this table, where they differ from the meter's."""
    also: tuple[Table, ...] = ()
    """Further tables that it reads where the logs have them. Its rows then have a `table` column."""
    partition: str | pl.Expr = "account"
    """The meter's pass gets all the rows that agree in this, such as `"match"` or `pair_with("receiver")`."""
    name: str = ""
    """Its table's, unless another signal has that."""
    parties: tuple[str, ...] = ()
    """Further columns whose accounts it judges, although they may have no row of their own."""
    transcript: Callable[[Events, pl.DataFrame], pl.DataFrame] | None = None
    """What some accounts said, for their files. See the chat signal's."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or self.table.name)


def pair_with(column: str) -> pl.Expr:
    """A partition key: the account and the one in `column`, whichever way round."""
    return pl.concat_str(pl.min_horizontal("account", column), pl.max_horizontal("account", column), separator="\x1f")


_BUILT_IN = tuple(TABLES)
_registered: dict[str, Signal] = {}


def register(signal: Signal) -> None:
    """Add a signal from outside the package. Its table is then read like any other."""
    _registered[signal.name] = signal
    TABLES.update({table.name: table for table in (signal.table, *signal.also)})


@cache
def register_installed() -> None:
    """Register the signals that installed packages name under the entry point `playtell.signals`."""
    for entry in entry_points(group="playtell.signals"):
        register(entry.load())


def signal_named(name: str) -> Signal:
    """A built-in signal is `SIGNAL` in the module named after its table, imported when that table turns up."""
    return _registered.get(name) or import_module(f"playtell.signals.{name}").SIGNAL


def meter_of(name: str) -> Meter:
    meter = signal_named(name).meter
    assert meter, f"{name} has no meter"
    return meter


def fingerprint_of(name: str) -> Fingerprint:
    fingerprint = signal_named(name).fingerprint
    assert fingerprint, f"{name} has no fingerprint"
    return fingerprint


def signals_of(tables: Collection[str]) -> list[Signal]:
    built_in = [name for name in _BUILT_IN if name in tables]
    outside = [name for name, signal in _registered.items() if signal.table.name in tables]
    return [signal_named(name) for name in dict.fromkeys(built_in + outside)]
