"""Tables with one row a visit, which has the times of both its login and its logout."""

import polars as pl

from playtell.logs.schema import TABLES
from playtell.logs.sheets import OURS, Sheet
from playtell.logs.tables.names import candidates, missing, plain
from playtell.logs.values.scalars import is_blank

_VERBS = "login/logout logon/logoff loggedin/loggedout connect/disconnect connected/disconnected join/leave join/quit"
_ANY_SPAN = "joined/left start/end started/ended sessionstart/sessionend"
"""These are a visit's only beside an identifier."""
_SUFFIXES = ("time", "at", "timestamp", "ts", "date")
_TIME, _EVENT = f"{OURS}time", f"{OURS}event"


def import_visits(sheet: Sheet) -> list[Sheet]:
    names, logins = {plain(name): name for name in sheet.columns}, TABLES["logins"]
    found = candidates(sheet.columns, logins, sheet.reading)
    verbs = _VERBS.split() + (_ANY_SPAN.split() if found.keys() & {"address", "payment", "email"} else [])
    spans = (
        [names.get(verb + suffix) for verb in pair.split("/")]
        for pair in verbs
        for suffix in (*_SUFFIXES, *[""] * pair.startswith("session"))
    )
    span = next((span for span in spans if all(span)), None)
    others = (table for table in TABLES.values() if table.events and table.required)
    if span is None or "account" not in found or sheet.table not in (None, "logins"):
        return []
    if any(not missing(candidates(sheet.columns, table, sheet.reading), table) for table in others):
        return []
    kept = {ours: pl.col(theirs[0]) for ours, theirs in found.items() if ours not in ("time", "event", "session_start")}
    both = [pl.concat_list(span).alias(_TIME), pl.lit(["login", "logout"]).alias(_EVENT)]
    events = sheet.then(lambda rows: rows.with_columns(both).explode(_TIME, _EVENT))
    events = events.without((pl.col(_EVENT) == "logout") & is_blank(pl.col(_TIME)))
    return [events.imported("visits", "logins", **kept, time=pl.col(_TIME), event=pl.col(_EVENT))]
