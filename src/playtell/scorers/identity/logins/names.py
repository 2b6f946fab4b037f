"""Display names that have four characters in a row in common, weighed by how many others have them too."""

import numpy as np
import polars as pl

from playtell.scorers.identity.logins.identifiers import pairs_within
from playtell.scorers.identity.logins.model import LoginSettings

_LENGTH, _LONGEST_NAME = 4, 20
_CLOSE_GRAMS, _CLOSE_SHARE = 3, 0.6
"""Names are close with six characters in a row, or with most of the shorter one."""
_LOOK_ALIKES = dict(zip("01l3457", "oiieast", strict=True))
_BASE = np.uint32(16_777_619)


class Names:
    def __init__(self, names: pl.Series, homes: np.ndarray, settings: LoginSettings) -> None:
        """Each account's name, or null. Accounts with one of `homes` count once among the holders of a name."""
        self._homes, self._settings = np.unique(homes, return_inverse=True)[1].astype(np.uint64), settings
        plain = names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\W_]", "")
        # The number that is put after a name that was taken says nothing.
        self._stems = plain.str.replace(r"(\D)\d+$", "$1").str.replace_many(_LOOK_ALIKES).fill_null("")
        self._grams = _grams(self._stems)
        held = np.concatenate([(own.astype(np.uint64) << 32 | self._homes)[own > 0] for own in self._grams])
        held.sort()
        self._known, self._holders = np.unique(held[np.diff(held, prepend=np.uint64(0)) > 0] >> 32, return_counts=True)

    def namesakes(self) -> pl.DataFrame:
        """The pairs whose names differ only in their signs, number or look-alike letters, where few others' do."""
        rows = self._stems.hash().to_frame("key").with_row_index("number").filter(self._grams[0] > 0)
        a, b = pairs_within(rows.filter(pl.len().over("key").is_between(2, self._settings.most_holders)))
        return a.select(a="number", b=b["number"])

    def weighed(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Also with `namesakes`: the other homes with such a name, where a pair's are close."""
        settings, a, b = self._settings, self._grams[:, pairs["a"]], self._grams[:, pairs["b"]]
        shared, holders = np.zeros(pairs.height), np.full(pairs.height, len(self._homes))
        for own in a:
            common = np.flatnonzero((own > 0) & (own == b).any(axis=0))
            shared[common] += 1
            holders[common] = np.minimum(holders[common], self._holders[np.searchsorted(self._known, own[common])])
        shorter = np.minimum((a > 0).sum(axis=0), (b > 0).sum(axis=0))
        close = (shared > 0) & ((shared >= _CLOSE_GRAMS) | (shared >= _CLOSE_SHARE * shorter))
        others = holders - 1 - (self._homes[pairs["a"]] != self._homes[pairs["b"]])
        chance = others.clip(0) + np.where(close, *settings.name_chance)
        rarity = np.where(shared > 0, ((self._grams[0] > 0).sum() + settings.spare_accounts) / chance, 0)
        one, house = (
            np.where(shorter > 0, 1 - of_close - of_like + np.where(close, of_close, of_like) * rarity, 1)
            for of_close, of_like in zip(settings.close_names, settings.like_names, strict=True)
        )
        namesakes = pl.Series(np.where(close, others, np.nan), nan_to_null=True).cast(pl.UInt32)
        return pairs.with_columns(namesakes=namesakes, names_one=one, names_house=house)


def _grams(stems: pl.Series) -> np.ndarray:
    """A row for each place in a name, with a hash of the characters from there, or 0. A short name is one gram."""
    width = min(max(stems.str.len_chars().to_numpy().max(), _LENGTH), _LONGEST_NAME)
    characters = stems.to_numpy().astype(f"U{width}").view(np.uint32).reshape(-1, width).T
    grams = np.zeros((width - _LENGTH + 1, len(stems)), np.uint32)
    for at, own in enumerate(grams):
        for character in characters[at : at + _LENGTH]:
            own[:] = own * _BASE + character
        own *= (characters[at + _LENGTH - 1 if at else 1] > 0) & (own != grams[:at]).all(axis=0)
    return grams
