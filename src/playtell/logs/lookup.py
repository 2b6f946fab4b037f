"""The account that a person means by an ID or a name."""

from difflib import get_close_matches

import polars as pl

from playtell.errors import InputError
from playtell.logs.read import Logs
from playtell.prose import listed

_SHOWN = 5
_MOST_OPPONENTS = 3


def account_called(text: str, logs: Logs, accounts: pl.Series, names: pl.DataFrame) -> str:
    """The account with this ID, or else the only one with this display name. `names` has `account` and `name`."""
    if text in accounts:
        return text
    # An account without a display name goes by its ID.
    called = dict(zip(accounts, accounts, strict=True)) | dict(names.select("account", "name").rows())
    namesakes = sorted(account for account, name in called.items() if name.casefold() == text.casefold())
    if len(namesakes) > 1:
        described = [account + _where_seen(account, logs, called) for account in namesakes[:_SHOWN]]
        choices = listed([*described, *namesakes[_SHOWN:]], _SHOWN, width=None)
        raise InputError(f"Several accounts are called {text!r}: give one of {choices}.")
    if namesakes:
        return namesakes[0]
    spellings = {name.casefold(): name for name in sorted(called.values())}
    # Players' names often carry a clan's tag, which people leave out.
    close = get_close_matches(text.casefold(), spellings, _SHOWN) + [key for key in spellings if text.casefold() in key]
    advice = " or ".join(repr(spellings[key]) for key in list(dict.fromkeys(close))[:_SHOWN])
    raise InputError(
        f"These logs have no account {text!r}, by ID or by name" + (f": did you mean {advice}?" if close else ".")
    )


def _where_seen(account: str, logs: Logs, called: dict[str, str]) -> str:
    """Its first session, which for a replay is named after the file, and who else played in it."""
    for source in logs.tables.values():
        own = source.frame.filter(account=account)
        if "session" in source.frame.collect_schema():
            for (session,) in own.select("session").drop_nulls().head(1).collect().rows():
                present = source.frame.filter(session=session).select(pl.col("account").unique().sort()).collect()
                others = [called[other] for other in present["account"] if other != account]
                return f" (in {session}" + (f", against {listed(others, _MOST_OPPONENTS)})" if others else ")")
    return ""
