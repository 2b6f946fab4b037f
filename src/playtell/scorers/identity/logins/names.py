"""Display names that have four characters in a row in common, weighed by how many others have them too."""

import numpy as np
import polars as pl

from playtell.scorers.identity.logins.identifiers import pairs_within
from playtell.scorers.identity.logins.model import LoginSettings

_LENGTH, _LONGEST_NAME = 4, 24
_CLOSE_GRAMS, _CLOSE_SHARE = 3, 0.6
"""Names are close with six characters in a row, or with most of the shorter one."""
_LOOK_ALIKES = dict(zip("01l3457", "oiieast", strict=True))
_PAIRS_AT_ONCE = 250_000


class Names:
    def __init__(self, names: pl.Series, homes: pl.Series, settings: LoginSettings) -> None:
        """Each account's name, or null. Accounts with one of `homes` count once among the holders of a name."""
        self._homes, self._settings = homes.to_numpy(), settings
        plain = names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\W_]", "").str.head(_LONGEST_NAME)
        # The number that is put after a name that was taken says nothing.
        stems = plain.str.replace(r"(\D)\d+$", "$1").str.replace_many(_LOOK_ALIKES)
        self._stems = pl.DataFrame({"stem": stems, "home": homes}).with_row_index("number").filter(pl.col("stem") != "")
        stem, size = pl.col("stem"), pl.col("stem").str.len_chars()
        grams = pl.concat(
            self._stems.filter(size >= at + _LENGTH if at else size > 1).select(
                "number", "home", gram=stem.str.slice(at, _LENGTH).hash()
            )
            for at in range(_LONGEST_NAME - _LENGTH + 1)
        )
        rarest_first = grams.group_by("gram").agg(holders=pl.col("home").n_unique()).sort("holders")
        self._holders = rarest_first["holders"].to_numpy()
        grams = grams.join(rarest_first.with_row_index("rank"), "gram").group_by("number").agg(pl.col("rank").unique())
        everyone = pl.DataFrame({"number": pl.int_range(len(names), dtype=pl.UInt32, eager=True)})
        self._grams = everyone.join(grams, "number", "left", maintain_order="left")["rank"]

    def namesakes(self) -> pl.DataFrame:
        """The pairs whose names differ only in their signs, number or look-alike letters, where few others' do."""
        rows = self._stems.select("number", key=pl.col("stem").hash())
        holders = pl.len().over("key")
        rows = rows.with_columns(holders=holders).filter(pl.col("holders").is_between(2, self._settings.most_holders))
        a, b = pairs_within(rows)
        return a.select(a="number", b=b["number"])

    def weighed(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Also with `namesakes`: the other homes with such a name, where a pair's are close."""
        slices = range(0, max(pairs.height, 1), _PAIRS_AT_ONCE)
        return pairs.hstack(pl.concat(self._compared(pairs.slice(at, _PAIRS_AT_ONCE)) for at in slices))

    def _compared(self, pairs: pl.DataFrame) -> pl.DataFrame:
        settings, a, b = self._settings, self._grams.gather(pairs["a"]), self._grams.gather(pairs["b"])
        common = a.list.set_intersection(b)
        shared, shorter = common.list.len().to_numpy(), np.minimum(a.list.len().to_numpy(), b.list.len().to_numpy())
        close = (shared >= _CLOSE_GRAMS) | (shared >= _CLOSE_SHARE * shorter)
        own_homes = 1 + (self._homes[pairs["a"]] != self._homes[pairs["b"]])
        others = np.append(self._holders, 0)[common.list.min().fill_null(len(self._holders))] - own_homes
        chance = others + np.where(close, *settings.name_chance)
        rarity = np.where(shared > 0, (self._stems.height + settings.spare_accounts) / chance, 0)
        one, house = (
            np.where(shorter > 0, 1 - of_close - of_like + np.where(close, of_close, of_like) * rarity, 1)
            for of_close, of_like in zip(settings.close_names, settings.like_names, strict=True)
        )
        namesakes = pl.Series(np.where(close, others, np.nan), nan_to_null=True).cast(pl.UInt32)
        return pl.DataFrame({"namesakes": namesakes, "names_one": one, "names_house": house})
