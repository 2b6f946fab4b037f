"""Display names that have four characters in a row in common, weighed by how many others have them too."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from playtell.scorers.identity.logins.identifiers import pairs_within
from playtell.scorers.identity.logins.model import LoginSettings

_LENGTH, _LONGEST_NAME = 4, 24
_CLOSE_GRAMS, _CLOSE_SHARE = 3, 0.6
"""Names are close with six characters in a row, or with most of the shorter one."""
_LOOK_ALIKES = dict(zip("01l3457", "oiieast", strict=True))


class Names:
    def __init__(self, names: pl.Series, homes: pl.Series, settings: LoginSettings) -> None:
        """Each account's name, or null. Accounts with one of `homes` count once among the holders of a name."""
        self._homes, self._settings = homes.to_numpy(), settings
        plain = names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\W_]", "").str.head(_LONGEST_NAME)
        # The number that is put after a name that was taken says nothing.
        stems = plain.str.replace(r"(\D)\d+$", "$1").str.replace_many(_LOOK_ALIKES)
        self._stems = pl.DataFrame({"stem": stems, "home": homes}).with_row_index("number").filter(pl.col("stem") != "")

    def namesakes(self) -> pl.DataFrame:
        """The pairs whose names differ only in their signs, number or look-alike letters, where few others' do."""
        rows = self._stems.select("number", key=pl.col("stem").hash())
        holders = pl.len().over("key")
        rows = rows.with_columns(holders=holders).filter(pl.col("holders").is_between(2, self._settings.most_holders))
        a, b = pairs_within(rows)
        return a.select(a="number", b=b["number"])

    def weighed(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Also with `namesakes`: the other homes with such a name, where a pair's are close."""
        settings, ends = self._settings, pairs.select("a", "b").with_row_index("pair")
        a, b = (
            pl.concat(_grams(ends.join(self._stems, left_on=end, right_on="number"), "pair")).unique() for end in "ab"
        )
        common = a.join(b, ["pair", "gram"])
        wanted = pl.col("gram").is_in(common["gram"].unique().implode())
        everyones = pl.concat(grams.filter(wanted) for grams in _grams(self._stems, "home"))
        common = common.join(everyones.unique().group_by("gram").len("holders"), "gram")
        shared, *sizes = (np.bincount(grams["pair"], minlength=pairs.height) for grams in (common, a, b))
        shorter, holders = np.minimum(*sizes), np.full(pairs.height, len(self._homes))
        np.minimum.at(holders, common["pair"].to_numpy(), common["holders"].to_numpy())
        close = (shared >= _CLOSE_GRAMS) | (shared >= _CLOSE_SHARE * shorter)
        own_homes = 1 + (self._homes[pairs["a"]] != self._homes[pairs["b"]])
        others = holders - own_homes
        chance = others + np.where(close, *settings.name_chance)
        rarity = np.where(shared > 0, (self._stems.height + settings.spare_accounts) / chance, 0)
        one, house = (
            np.where(shorter > 0, 1 - of_close - of_like + np.where(close, of_close, of_like) * rarity, 1)
            for of_close, of_like in zip(settings.close_names, settings.like_names, strict=True)
        )
        namesakes = pl.Series(np.where(close, others, np.nan), nan_to_null=True).cast(pl.UInt32)
        return pairs.with_columns(namesakes=namesakes, names_one=one, names_house=house)


def _grams(stems: pl.DataFrame, owner: str) -> Iterator[pl.DataFrame]:
    """`owner` and the hash of a `gram`, for each place in turn. A short name is one gram."""
    stem = pl.col("stem")
    for at in range(_LONGEST_NAME - _LENGTH + 1):
        stems = stems.filter(stem.str.len_chars() >= (at + _LENGTH if at else 2))
        yield stems.select(owner, gram=stem.str.slice(at, _LENGTH).hash())
