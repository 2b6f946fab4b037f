"""What a moderator is told and shown of a pair's logins. An identifier appears only as "Address 1"."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from playtell.pictures import Card, Lane, Picture, Quote, Strip, mention
from playtell.prose import Reason, counted, reason
from playtell.signals.logins.visits import IDENTIFIERS, NETWORKS, Logins
from playtell.signals.meter import duration

_NOUNS = {"email": "e-mail", "near": "small network", "wide": "provider's network"}
_VERBS = {"chat": "writes", "keys": "types"}
_NOTABLE_NATS = 1.0
_MOST_SHOWN, _MOST_SPANS = 3, 200
_CLOSE_UP = 3 * 3600

Row = Mapping[str, Any]
Used = Mapping[int, Mapping[int, Row]]
"""By account's number and by key."""


def reasons(row: Row, older: str, newer: str, signals: Sequence[str]) -> list[Reason]:
    """The first has all that speaks for one person. `signals` are those in which both were compared."""
    clauses = [clause for kind in IDENTIFIERS if (clause := _shared(row, kind))]
    clauses += [("similar names", [])] * (row["namesakes"] is not None and row["names_one"] > 2)
    clauses += _presence(row)
    if (row["nats"] or 0) >= _NOTABLE_NATS:
        clauses.append((f"one {_VERBS.get(signals[0], 'plays') if len(signals) == 1 else 'plays'} like the other", []))
    *others, last = [template for template, _ in clauses] or [""]
    template = f"{', '.join(others)}{',' * (len(others) > 1)} and {last}" if others else last
    said = [reason(template[:1].upper() + template[1:], *(each for _, values in clauses for each in values))]
    said = said if template else []
    if row["timing"] in ("hand-over", "soon", "after"):
        left = "logged out" if row["timing"] != "after" else "was last seen"
        pause = duration(max(row["pause"], 1))
        said.append(
            reason(f"{{account}} first logged in {{}} after {{account}} {left}", pause, accounts=[newer, older])
        )
    if row["hand_overs"] > 1:
        said.append(reason("One logged in just as the other logged out {} times", f"{row['hand_overs']:,.0f}"))
    return said


def shares(row: Row) -> bool:
    return any(_shared(row, kind) for kind in IDENTIFIERS)


def _shared(row: Row, kind: str) -> tuple[str, list[str]] | None:
    if (holders := row.get(f"{kind}_holders")) is None:
        return None
    template = "nearby addresses" if row[f"{kind}_network"] else f"same {_NOUNS.get(kind, kind)}"
    values = []
    if (days := row[f"{kind}_days"]) and kind in ("address", "device"):
        template, values = template + (" on {} days" if days > 1 else " on {} day"), [f"{days:,}"]
    if holders > 2:
        template += " (shared with {} other accounts)" if holders > 3 else " (shared with {} other account)"
        values.append(str(holders - 2))
    return template, values


def _presence(row: Row) -> list[tuple[str, list[str]]]:
    if row["together"] >= 1:
        return [("online together for {}", [duration(row["together"])])]
    return [("never online together", [])] if row["closed"] and row["timing"] != "talk" else []


def pictures(logins: Logins, pairs: Sequence[tuple[int, int]]) -> list[list[Picture]]:
    """For pairs of accounts' numbers."""
    numbers = np.ravel(pairs).tolist()
    used = {kind: _used(logins, kind, numbers) for kind in (*logins.uses, *NETWORKS * ("address" in logins.uses))}
    shown = []
    for a, b in pairs:
        drawn, accounts = _strips(logins, a, b) + _card(used, a, b), logins.accounts["account"].gather([a, b]).to_list()
        shown.append([structs.replace(picture, accounts=accounts, names_others=True) for picture in drawn])
    return shown


def _strips(logins: Logins, a: int, b: int) -> list[Picture]:
    """All their visits, and then those around the newer account's first, which the whole strip is too coarse for."""
    first, size, start, end = logins.visits
    spans = [np.c_[start[first[one] :][: size[one]], end[first[one] :][: size[one]]] for one in (a, b)]
    if not all(map(len, spans)):
        return []
    debut, earliest = max(own[0, 0] for own in spans), min(own[0, 0] for own in spans)
    near = [own[(own[:, 1] >= debut - _CLOSE_UP) & (own[:, 0] <= debut + _CLOSE_UP)] for own in spans]
    views = {"When they were online": spans}
    if all(map(len, near)) and max(own[-1, 1] for own in spans) - earliest > 4 * _CLOSE_UP:
        views["Around the newer account's first login"] = [
            own.clip(debut - _CLOSE_UP, debut + _CLOSE_UP) for own in near
        ]
    caption = "" if logins.accounts["closed"].gather([a, b]).all() else "A login without a logout is a moment."
    return [
        Strip(title=title, caption=caption, lanes=[Lane(mention(at), _fewer(own)) for at, own in enumerate(lanes)])
        for title, lanes in views.items()
    ]


def _fewer(spans: np.ndarray) -> list[tuple[float, float]]:
    """Joined across their shortest pauses, where they are too many to draw."""
    cuts = np.sort(np.argsort(spans[:-1, 1] - spans[1:, 0], kind="stable")[: _MOST_SPANS - 1])
    return list(zip(spans[np.r_[0, cuts + 1], 0].tolist(), spans[np.r_[cuts, -1], 1].tolist(), strict=True))


def _used(logins: Logins, kind: str, numbers: list[int]) -> Used:
    own, used = logins.uses_of(kind, numbers), defaultdict[int, dict[int, Row]](dict)
    uses = logins.uses["address"].select("number", key=kind) if kind in NETWORKS else logins.uses[kind]
    sharing = uses.select("number", "key").filter(pl.col("key").is_in(own["key"].implode()))
    holders = sharing.group_by("key").agg(holders=pl.col("number").n_unique())
    for row in own.join(holders, "key", maintain_order="left").iter_rows(named=True):
        used[row["number"]][row["key"]] = row
    return used


def _card(used: Mapping[str, Used], a: int, b: int) -> list[Picture]:
    rows: list[list[str | Quote]] = []
    has_address = False
    for kind, uses in used.items():
        if kind in NETWORKS and has_address:
            continue
        sides, noun = (uses[a], uses[b]), _NOUNS.get(kind, kind).capitalize()
        both = sorted((key for key in uses[a] if key in uses[b]), key=lambda key: uses[a][key]["holders"])
        for place, key in enumerate(both[:_MOST_SHOWN], 1):
            rows.append([f"{noun} {place}", *(_use(own[key]) for own in sides), f"{uses[a][key]['holders'] - 2:,}"])
        has_address |= kind in ("address", *NETWORKS) and bool(both)
        if kind not in NETWORKS and max(map(len, sides)) > len(both):
            rows.append([f"{noun}, not shared", *(f"{len(own) - len(both):,} used" for own in sides), ""])
    header = ["", mention(0), mention(1), "Other accounts"]
    caption = "Numbers stand for the identifiers, which are never shown."
    return [Card(title="What they log in with", caption=caption, header=header, rows=rows)] if rows else []


def _use(use: Row) -> str:
    return counted(use["logins"], "login") + (f" on {counted(use['days'], 'day')}" if use["days"] else "")
