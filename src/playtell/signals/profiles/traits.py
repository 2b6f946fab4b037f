"""What one profile shows by itself. Each feature stands beside the expression that measures it on cleaned rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from playtell.logs import TABLES
from playtell.logs.schema import DTYPES
from playtell.signals.events import Events
from playtell.signals.meter import Feature, number

DAY = 86_400
COUNTS = ("followers_count", "friends_count", "listed_count", "favourites_count", "statuses_count")
KNOWN = TABLES["profiles"].optional
TEXTS = tuple(column for column, kind in KNOWN.items() if kind == "text")
MOST_CHARACTERS = 1000
"""Read of each text."""
YOUNGEST_DAYS = 1.0
YOUNGEST_INFERRED_DAYS = 30.0
"""Without `observed_at`, the newest accounts may be older than they seem, and their daily rates lower."""
LATEST_QUANTILE = 0.999
"""Not the maximum, so that one mistyped year does not age everybody."""


def filled_columns(events: Events) -> list[str]:
    """A column with no value at all was not exported: it does not mean that everyone left it blank."""
    filled = events.runner.collect(events.source.frame.select(pl.all().is_not_null().any())).row(0, named=True)
    return [column for column, any_value in filled.items() if any_value or column == "account"]


def latest_date(events: Events) -> float | None:
    """When the profiles were exported, as far as they show."""
    dates = [pl.col(column).fill_nan(None) for column in events.present("created_at", "observed_at")]
    if not dates:
        return None
    latest = pl.max_horizontal(date.quantile(LATEST_QUANTILE, "higher") for date in dates)
    return events.runner.collect(events.source.frame.select(latest)).item()


def cleaned(rows: pl.DataFrame, latest: float | None) -> pl.DataFrame:
    """Also adds `age_days`: as given, or measured at `observed_at` or else at `latest`. Scores take it to
    be no less than the youngest, and `_age` is what people are told."""

    def column(name: str) -> pl.Expr:
        value = pl.col(name)
        if name not in rows.columns:
            return pl.lit(None, DTYPES[KNOWN[name]])
        if name in TEXTS:
            return value.fill_null("").str.head(MOST_CHARACTERS).str.strip_chars()
        if name in COUNTS:
            return pl.when(value.is_finite() & (value >= 0)).then(value)
        return pl.when(value.is_finite()).then(value) if KNOWN[name] == "time" else value

    created = pl.col("created_at")
    observed = (pl.col("observed_at") - created) / DAY
    inferred = (pl.lit(latest, pl.Float64) - created) / DAY
    age: pl.Expr = (
        pl.when(observed.is_null())
        .then(inferred.clip(YOUNGEST_INFERRED_DAYS))
        .when(observed > -YOUNGEST_DAYS)
        .then(observed.clip(YOUNGEST_DAYS))
    )
    true_age: pl.Expr = pl.when(age.is_not_null()).then(observed.fill_null(inferred).clip(0))
    if "age_days" in rows.columns:
        given: pl.Expr = pl.col("age_days").cast(pl.Float64, strict=False)
        given = pl.when(given.is_finite() & (given >= 0)).then(given)
        age, true_age = given.clip(YOUNGEST_DAYS).fill_null(age), given.fill_null(true_age)
    rows = rows.with_columns(column(name).alias(name) for name in KNOWN)
    return rows.with_columns(age_days=age, _age=true_age.floor())


Direction = Literal[-1, 0, 1]


def _any_word(patterns: str) -> str:
    # ASCII word boundaries keep the search on the fast engine in any script.
    return rf"(?i)(?-u:\b)({'|'.join(patterns.split())})(?-u:\b)"


# "Abbot" and "robotics" do not count. "WeatherBot", "weather_bot" and "weatherbot" do.
BOT_IN_NAME = r"(?i:(^|[^a-z])b[o0]ts?([^a-z]|$)|[^b\W]b[o0]t[\W\d_]*$|ebooks)|Bot([^a-z]|$)|^Bot[A-Z]"
AUTOMATION = _any_word(r"(ro|chat)?bot automat(ed|ic|ically) generat(ed|or) every\s(\w+\s)?(hour|minute)s? hourly")
PROMOTION = _any_word(
    r"follow\s?(back|me|us|4|for) free cheap promo discounts? coupons? deals giveaways? buy earn click shop "
    "xxx sexy? porn casino crypto forex"
)
BROADCAST = _any_word("news updates? latest daily official best feed quotes tips videos? online account we our your")
FIRST_PERSON = _any_word("i my me im yo soy je eu ich sono")
LINK = r"https?://|www\."


@dataclass(frozen=True)
class Trait:
    feature: Feature
    value: pl.Expr


def whole(value: float) -> str:
    return f"{math.expm1(value):,.0f}"


def times(value: float) -> str:
    return number(math.exp(value))


def yes_no(value: float) -> str:
    return "yes" if value > 0.5 else "no"


FACTS = {
    "followers": "followers_count",
    "following": "friends_count",
    "lists": "listed_count",
    "likes": "favourites_count",
    "posts": "statuses_count",
    "age": "_age",
}
"""What reasons give, and from which column. Rates and ratios are smoothed, so their own values would be untrue."""


def _count(name: str, sentence: str, direction: Direction = 0) -> Trait:
    value = pl.col("age_days" if name == "age" else FACTS[name]).log1p()
    return Trait(Feature(name, "counts", sentence, whole, direction, facts=(name,)), value)


def _rate(count: str, sentence: str | None = None, direction: Direction = 0) -> Trait:
    feature = Feature(f"{count}_a_day", "rates", sentence, times, direction, facts=(count, "age"))
    return Trait(feature, (pl.col(FACTS[count]) / pl.col("age_days")).log1p())


def _ratio(name: str, above: str, below: str, sentence: str | None = None, direction: Direction = 0) -> Trait:
    feature = Feature(name, "ratios", sentence, times, direction, facts=(above, below))
    return Trait(feature, pl.col(FACTS[above]).log1p() - pl.col(FACTS[below]).log1p())


def _flag(name: str, family: str, value: pl.Expr, sentence: str | None = None, direction: Direction = 0) -> Trait:
    return Trait(Feature(name, family, sentence, yes_no, direction), value)


def _shape(name: str, family: str, value: pl.Expr, sentence: str | None = None, direction: Direction = 0) -> Trait:
    return Trait(Feature(name, family, sentence, number, direction), value)


_handle, _name, _bio, _status = (pl.col(column).str for column in ("screen_name", "name", "description", "status"))
_followers, _friends = pl.col("followers_count"), pl.col("friends_count")
_first_name = _name.extract(r"([A-Za-z]{3,})").str.to_lowercase()

TRAITS = (
    _count("followers", "Has {} followers", -1),
    _count("following", "Follows {} accounts"),
    _count("lists", "Is on {} lists", -1),
    _count("likes", "Has liked {} posts", -1),
    _count("posts", "Has made {} posts", -1),
    _count("age", "The account is {} days old", -1),
    _rate("posts", "Has made {} posts in {} days", 1),
    _rate("followers", "Has gained {} followers in {} days"),
    _rate("following", "Has followed {} accounts in {} days", 1),
    _rate("likes", "Has liked {} posts in {} days"),
    _rate("lists"),
    _ratio("following_per_follower", "following", "followers", "Follows {} accounts and has {} followers", 1),
    _ratio("posts_per_follower", "posts", "followers", "Has made {} posts and has {} followers", 1),
    _ratio("posts_per_like", "posts", "likes", "Has made {} posts and liked {}", 1),
    _ratio("posts_per_following", "posts", "following", "Has made {} posts and follows {} accounts"),
    _ratio("following_per_like", "following", "likes", "Follows {} accounts and has liked {} posts", 1),
    _ratio("likes_per_follower", "likes", "followers", "Has liked {} posts and has {} followers", 1),
    Trait(
        Feature(
            "mutual_following",
            "counts",
            "Follows {} accounts and is followed by as many as {}",
            whole,
            1,
            facts=("following", "followers"),
        ),
        pl.min_horizontal(_followers, _friends).log1p() + 0 * _followers * _friends,
    ),
    _ratio("followers_per_list", "followers", "lists"),
    _flag("verified", "care", pl.col("verified"), None, -1),
    _flag("default_profile", "care", pl.col("default_profile"), "Keeps the default theme", 1),
    _flag("default_profile_image", "care", pl.col("default_profile_image"), "Keeps the default picture", 1),
    _flag("has_url", "care", pl.col("url") != ""),
    _flag("has_location", "care", pl.col("location") != "", None, -1),
    _shape("screen_name_length", "name", _handle.len_chars(), "The user name has {} characters"),
    _shape("screen_name_digits", "name", _handle.count_matches("[0-9]"), "The user name has {} digits", 1),
    _shape("screen_name_capitals", "name", _handle.count_matches("[A-Z]")),
    _shape("screen_name_underscores", "name", _handle.count_matches("_", literal=True)),
    _shape("name_length", "name", _name.len_chars()),
    _shape("name_digits", "name", _name.count_matches("[0-9]"), "The display name has {} digits"),
    _shape("name_spaces", "name", _name.count_matches(" ", literal=True)),
    _flag("names_agree", "name", _handle.to_lowercase().str.contains(_first_name, literal=True)),
    _flag(
        "named_bot",
        "wording",
        _handle.contains(BOT_IN_NAME) | _name.contains(BOT_IN_NAME).fill_null(False),
        'Has "bot" in its name',
        1,
    ),
    _shape("description_length", "care", _bio.len_chars(), "The bio has {} characters", -1),
    _shape("description_words", "care", _bio.count_matches(" ", literal=True) + (_bio.len_bytes() > 0), None, -1),
    _shape("description_hashtags", "wording", _bio.count_matches("#", literal=True), "The bio has {} hashtags"),
    _shape("description_mentions", "wording", _bio.count_matches("@", literal=True)),
    _flag("description_link", "wording", _bio.contains(LINK), "Has a link in its bio"),
    _flag("first_person", "wording", _bio.contains(FIRST_PERSON), None, -1),
    _shape(
        "broadcast_words",
        "wording",
        _bio.count_matches(BROADCAST),
        "The bio has {} words typical of feeds and shops",
        1,
    ),
    _flag("says_automated", "wording", _bio.contains(AUTOMATION), "Speaks of bots or automation in its bio", 1),
    _flag("promotes", "wording", _bio.contains(PROMOTION), "Uses advertising words in its bio", 1),
    _flag("reposts", "last post", _status.starts_with("RT @"), "Its last post is a repost"),
    _flag("replies", "last post", _status.starts_with("@"), "Its last post is a reply"),
    _flag("posts_link", "last post", _status.contains(LINK), "Its last post has a link"),
    _shape("status_length", "last post", _status.len_chars()),
)

READY_MADE = frozenset(
    {"has_url", "has_location", "screen_name_length", "screen_name_digits", "name_length", "name_digits"}
    | {"description_length", "description_words", "age_days"}
)
"""An export that leaves out personal text and dates may give these measures of them."""


_PUBLISHED_NAMES = (
    "followers following lists likes posts age posts_a_day following_per_follower verified default_profile "
    "posts_per_follower mutual_following "
    "default_profile_image has_url has_location screen_name_length screen_name_digits name_length name_digits "
    "named_bot description_length says_automated promotes reposts"
)
PUBLISHED = (
    *(trait for trait in TRAITS if trait.feature.name in _PUBLISHED_NAMES.split()),
    _flag("english", "care", pl.col("lang").str.to_lowercase().str.starts_with("en")),
)
"""The fields of Kapadnis et al. and the traits that their rules name."""


def trait_values(traits: Sequence[Trait], rows: pl.DataFrame) -> list[pl.Expr]:
    def value(trait: Trait) -> pl.Expr:
        name, own = trait.feature.name, trait.value.cast(pl.Float32)
        given = name in READY_MADE and name in rows.columns
        return (pl.col(name).cast(pl.Float32, strict=False).fill_null(own) if given else own).alias(name)

    return [value(trait) for trait in traits]
