"""The pairs that share an address, a device, a payment or an e-mail, each weighed by how rare it is."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from playtell.scorers.identity.logins.model import LoginModel
from playtell.signals.events import run_offsets
from playtell.signals.logins.visits import NETWORKS, Logins, is_crowded
from playtell.signals.shared.segments import each, ranges

PAIR = ["a", "b"]
_holders, _strength = pl.col("holders"), pl.col("strength")


@dataclass(frozen=True)
class Sharing:
    """Of one kind of identifier."""

    pairs: pl.DataFrame
    """`a` < `b`, and of the identifier that says most: its `strength` (the likelihood ratio for one person), its
    `holders`, the `days` on which each used it at least, and whether it is only a `network`."""
    private: np.ndarray
    """For each account, whether it has such identifiers and none of a crowd, so that sharing none says something."""
    crowds: list[int]
    """The holders of each crowded identifier."""
    complete: bool


def sharing(logins: Logins, model: LoginModel) -> dict[str, Sharing]:
    found = {kind: _sharing(logins, kind, model) for kind in logins.uses}
    if own := found.get("address"):
        around = [_sharing(logins, kind, model).pairs for kind in NETWORKS]
        pairs = pl.concat([own.pairs, *(rows.join(own.pairs, PAIR, "anti") for rows in around)])
        found["address"] = Sharing(_strongest(pairs), own.private, own.crowds, own.complete)
    return found


def pairs_within(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both rows of each pair that agrees in `key`, the lower `number` first."""
    rows = rows.sort("key", "number")
    offsets, place = run_offsets(rows, "key"), np.arange(rows.height)
    after = each(offsets[1:], offsets) - place - 1
    return rows[np.repeat(place, after)], rows[ranges(place + 1, after)]


def _sharing(logins: Logins, kind: str, model: LoginModel) -> Sharing:
    settings, count = model.settings, logins.accounts.height
    held = logins.holdings(kind)
    held = held.with_columns(crowded=is_crowded(held, settings.most_holders))
    crowds, rare = held.filter("crowded"), held.filter(~pl.col("crowded"))["number"]
    private = np.zeros(count, bool)
    private[rare] = True
    # Where most accounts have only common values, such as "phone", a rare one is likelier chance too.
    hidden = (~private[crowds["number"].unique()]).sum()
    chance = max(settings.chance.get(kind, settings.least_chance), (hidden / max(hidden + private.sum(), 1)) ** 2)
    private[crowds["number"]] = False

    held = held.filter(_holders > 1, ~pl.col("crowded"))
    usual = settings.habit * logins.accounts["logins"].gather(held["number"])
    held = held.select("number", "key", "days", "holders", habit=pl.col("logins") >= usual)
    cells = _cells(held, model.agreement[kind], chance, count, model)
    worth = cells.group_by(_holders).agg(_strength.max(), pl.col("pairs").sum()).sort(-_strength, _holders)
    worth = worth.filter(_strength * model.prior(count) >= settings.least_odds)
    taken = worth.filter(pl.col("pairs").cum_sum() <= settings.most_pairs)
    a, b = pairs_within(held.filter(_holders.is_in(taken["holders"].implode())))
    pairs = a.select(
        "holders",
        a="number",
        b=b["number"],
        days=pl.min_horizontal("days", b["days"]),
        habit=pl.col("habit") & b["habit"],
    )
    pairs = pairs.join(cells, ["holders", "habit"]).select(
        *PAIR, "strength", "holders", "days", network=kind in NETWORKS
    )
    sizes = crowds.unique("key")["holders"].to_list() if kind not in NETWORKS else []
    return Sharing(_strongest(pairs), private, sizes, taken.height == worth.height)


def _cells(
    held: pl.DataFrame, agreement: tuple[float, float], chance: float, count: int, model: LoginModel
) -> pl.DataFrame:
    """The `pairs` and their `strength`, by `holders` and by whether it is a `habit` of both.

    An identifier's other holders say how likely a stranger is to have it (term frequency). So does an excess of pairs
    over what people's own accounts can explain, as where a provider hands its addresses round.
    """
    keys = held.group_by("key").agg(_holders.first(), habitual=pl.col("habit").sum())
    every, habitual = ((size * (size - 1) / 2).sum() for size in (_holders, pl.col("habitual").cast(float)))
    cells = keys.group_by(_holders).agg(habit=[True, False], pairs=pl.concat_list(habitual, every - habitual))
    share = pl.when("habit").then(agreement[0]).otherwise(agreement[1])
    size = count + model.settings.spare_accounts
    excess = 2 * pl.col("pairs") / size - model.settings.partners * share
    strength = share * size / pl.max_horizontal(_holders - 2 + chance, excess)
    return cells.explode("habit", "pairs").with_columns(strength=strength.cast(pl.Float32))


def _strongest(pairs: pl.DataFrame) -> pl.DataFrame:
    pairs = pairs.sort(*PAIR, "strength", "days", "holders", descending=[False, False, True, True, False])
    return pairs[run_offsets(pairs, *PAIR)[:-1]]


def with_identifiers(pairs: pl.DataFrame, shared: dict[str, Sharing], model: LoginModel) -> pl.DataFrame:
    """Also with `<kind>_holders`, `<kind>_days` and `<kind>_network`, where a pair shares that kind."""
    settings = model.settings
    one, house, rarities = np.ones(pairs.height), np.ones(pairs.height), [np.zeros(pairs.height)]
    for kind, own in shared.items():
        found = pairs.select(PAIR).join(own.pairs, PAIR, "left", maintain_order="left")
        pairs = pairs.with_columns(found.select(pl.col("holders", "days", "network").name.prefix(f"{kind}_")))
        strength, holders = found["strength"].fill_null(0).to_numpy(), found["holders"].fill_null(2).to_numpy()
        telling = own.private[pairs["a"]] & own.private[pairs["b"]]
        share, family = sum(model.agreement[kind]) * telling, settings.housemates.get(kind, 1)
        one *= 1 - share + strength
        if kind == "address":
            moved = pl.col("timing").is_in(["hand-over", "soon"]) & pl.col("address_network").fill_null(
                pl.Series(telling)
            )
            one *= pairs.select(pl.when(moved).then(settings.moving).otherwise(1)).to_series().to_numpy()
        house *= 1 - family * share + family * strength * (holders - 1) ** settings.company
        rarities.append(np.log1p(strength))
    overlap = np.exp((1 - settings.further_kinds) * (np.sum(rarities, axis=0) - np.max(rarities, axis=0)))
    return pairs.with_columns(identifiers_one=one / overlap, identifiers_house=house / overlap)
