"""An economy. People buy from merchants, swap, use their guild's bank and make presents. Bots hand their gold to mules,
who play by hand and pass it to a banker, who sells it."""

import numpy as np
import polars as pl

ROWS = 30
PROGRAMS_A_FARM = 3
BUYERS_A_FARM = 5
GUILD = 20
_GOODS = np.array(["gold", "ore", "herbs", "potion", "cloth"])
_BUY, _SWAP, _DEPOSIT, _WITHDRAW, _PRESENT, _HAND_OVER = range(6)
_HABITS = [0.35, 0.2, 0.15, 0.1, 0.2]
_ROWS_A_DEAL = 1.5
_USUAL_GOLD = {"farmer": 600, "mule": 3_400, "banker": 9_000}


def farms(everyone: pl.DataFrame) -> pl.DataFrame:
    """Each member's `place` in the cast, `account`, `farm`, `role`, and the place that it hands its gold `to`."""
    rows = everyone.with_row_index("place").with_columns(pl.col("place").cast(pl.Int64))
    farmers = rows.filter(pl.col("program") >= 0).select("place", crew="program", role=pl.lit("farmer"))
    plain = rows.filter(pl.col("role") == "player", pl.col("intruder") < 0, pl.col("anomaly").is_null())["place"]
    crews = farmers["crew"].unique().sort()
    leads = crews.filter(crews % PROGRAMS_A_FARM == 0)
    helpers = pl.concat(
        some.to_frame().with_columns(role=pl.lit(role))
        for role, some in [("banker", leads), ("mule", crews), *[("buyer", leads)] * BUYERS_A_FARM]
    )
    if helpers.height > len(plain):
        farmers, helpers = farmers.clear(), helpers.clear()
    members = pl.concat([farmers, helpers.select(place=plain.tail(helpers.height), crew="crew", role="role")])
    members = members.with_columns(farm=pl.col("crew") // PROGRAMS_A_FARM)

    def place_of(role: str, within: str) -> pl.Expr:
        return pl.when(role=role).then("place").min().over(within)

    to = pl.when(role="farmer").then(place_of("mule", "crew")).when(role="mule").then(place_of("banker", "farm"))
    return members.select("place", pl.lit(everyone["account"]).gather("place"), "farm", "role", to=to).sort("farm")


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    count, members = max(round(rows / _ROWS_A_DEAL), 1), farms(everyone)
    deals = plays.select("account", "start")[rng.integers(plays.height, size=count)]
    deals = deals.join(everyone.select("account").with_row_index("own"), on="account", maintain_order="left")
    deals = deals.join(members, on="account", how="left", maintain_order="left")
    own, usual = deals["own"].to_numpy().astype(int), deals["role"].replace_strict(_USUAL_GOLD, default=0).to_numpy()
    deal = np.where((usual > 0) & (rng.random(count) < 0.9), _HAND_OVER, rng.choice(len(_HABITS), count, p=_HABITS))
    bank = own // GUILD * GUILD
    mate = (bank + rng.integers(GUILD, size=count)).clip(max=everyone.height - 1)
    stranger = rng.integers(everyone.height, size=count)
    merchants = np.flatnonzero(everyone["role"] == "trader")
    merchant = merchants[(len(merchants) * rng.random(count) ** 4).astype(int)] if len(merchants) else stranger
    buyers = np.r_[members.filter(role="buyer")["place"], 0]
    buyer = buyers[(deals["farm"].fill_null(0).to_numpy() * BUYERS_A_FARM + stranger % BUYERS_A_FARM) % len(buyers)]
    friend = np.where(rng.random(count) < 0.7, mate, stranger)
    other = np.choose(deal, [merchant, friend, bank, bank, friend, deals["to"].fill_null(pl.Series(buyer)).to_numpy()])
    gold = (np.where(deal == _HAND_OVER, usual, 100) * rng.lognormal(0, 0.6, count)).round()
    given = pl.DataFrame(
        {
            "account": everyone["account"].gather(np.where(deal == _WITHDRAW, other, own)),
            "receiver": everyone["account"].gather(np.where(deal == _WITHDRAW, own, other)),
            "time": deals["start"] + rng.integers(1800, size=count),
            "amount": gold,
            "item": _GOODS[0],
            "kind": pl.Series(["trade", "trade", "bank", "bank", "mail", "mail"]).gather(deal),
        }
    )
    goods = given.with_columns(
        account="receiver",
        receiver="account",
        amount=(gold / 10).round().clip(1),
        item=pl.Series(_GOODS).gather(rng.integers(1, len(_GOODS), count)),
    )
    return pl.concat([given, goods.filter(deal <= _SWAP)]).filter(pl.col("account") != pl.col("receiver"))
