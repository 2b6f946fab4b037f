"""Community profiles: settled and brand-new people, and three kinds of program, one of which takes some care."""

import numpy as np
import polars as pl

from playtell.simulation.cast import DAY, FIRST_DAY, traits

ROWS = 1
EXPORTED = FIRST_DAY + 7 * DAY
OLDEST_DAYS = 3000

_OPENINGS = [
    "Tank main",
    "I play healer",
    "Casual raider",
    "Night owl",
    "Dad of two",
    "Student",
    "Lore nerd",
    "Crafter",
]
_LIKES = ["coffee", "fishing", "speedruns", "my cats", "fan art", "cycling", "board games", "old maps", "metal", "tea"]
_PLACES = ["Lisbon", "Seoul", "Ohio", "Leeds", "Osaka", "Recife", "Lyon", "the Shire", "Gdańsk", "Cape Town"]
_ADVERTS = [
    "Cheap gold and fast levelling, safe delivery around the clock, click the link",
    "Free mounts every day for everyone who follows, follow back guaranteed",
    "Auction house prices for every realm, posted as soon as they change",
]


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    accounts = plays.unique("account", keep="first", maintain_order=True).select("account", "program")
    accounts = accounts.join(everyone.select("account", "name"), on="account", how="left", maintain_order="left")
    count, program = accounts.height, accounts["program"].to_numpy()
    shared = traits(program, 8, salt=11)
    kind = np.where(program < 0, 0, 1 + program % 3)

    def by_kind(person: float, shell: float, advertiser: float, careful: float) -> np.ndarray:
        return np.array([person, shell, advertiser, careful])[kind]

    def chance(*shares: float) -> pl.Series:
        return pl.Series(rng.random(count) < by_kind(*shares))

    def one_of(choices: list[str]) -> pl.Series:
        return pl.Series(choices).gather(rng.integers(len(choices), size=count))

    registered = shared[:, 0] * by_kind(0, 60, 200, 900) + rng.uniform(1, 1.05, count)
    age = np.where(kind == 0, 1 + OLDEST_DAYS * rng.random(count) ** 1.3, registered)
    keenness = np.where(kind == 0, rng.lognormal(0, 1, count), 1) * np.sqrt(age)

    def total(trait: int, *levels: float) -> np.ndarray:
        spread = np.where(kind == 0, rng.lognormal(0, 0.8, count), 0.5 + shared[:, trait])
        return rng.poisson(by_kind(*levels) * keenness * spread)

    bio = pl.format("{}. Into {} and {}. {}", one_of(_OPENINGS), one_of(_LIKES), one_of(_LIKES), "name")
    digits = pl.Series((10 ** rng.uniform(1, by_kind(3, 8, 6, 3))).astype(np.int64)).cast(pl.String)
    return accounts.select(
        "account",
        screen_name=pl.col("name").str.to_lowercase()
        + pl.when(chance(0.25, 0.9, 0.7, 0.3)).then(digits).otherwise(pl.lit("")),
        name="name",
        description=pl.when(pl.Series(kind == 2))
        .then(pl.Series(_ADVERTS).gather(program // 3 % len(_ADVERTS)))
        .when(chance(0.8, 0.05, 1, 0.7))
        .then(bio),
        location=pl.when(chance(0.65, 0.05, 0.2, 0.6)).then(one_of(_PLACES)),
        followers_count=total(1, 3, 0.3, 1, 1.2),
        friends_count=total(2, 4, 40, 12, 9),
        listed_count=total(3, 0.05, 0, 0.01, 0.01),
        favourites_count=total(4, 25, 0.02, 0.1, 1.5),
        statuses_count=total(5, 30, 0.3, 900, 40),
        created_at=(EXPORTED - age * DAY).round(),
        observed_at=pl.lit(float(EXPORTED)),
        verified=chance(0.02, 0, 0, 0),
        default_profile=chance(0.35, 1, 0.9, 0.5),
        default_profile_image=chance(0.06, 0.8, 0.1, 0.05),
    )
