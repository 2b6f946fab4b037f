"""Why an account is a suspect, in sentences that a moderator can check."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from playtell.detectors.bots.curves import REVIEW
from playtell.detectors.bots.examined import Examined, tell_surprises
from playtell.runner import in_threads
from playtell.signals import Feature

MOST_REASONS = 3
UNUSUAL = 0.8
"""In deviations. A value nearer the typical one than this would convince nobody, whatever the trees made of it."""
_SUSPECTS_A_BATCH = 20_000
_CASE = {"place": pl.UInt32, "surprise": pl.Float64, "turn": pl.Int64, "sentence": pl.String}
_LONGEST_QUOTE = 80
_SUPPORTING_SURPRISE = 1.5


def reasons(signals: Sequence[Examined], suspects: pl.Series) -> pl.Series:
    """Up to three sentences for each suspect: the best of each signal that speaks against it, the strongest first."""
    places = suspects.to_frame("account").with_row_index("place")
    cases = [_cases(examined, places).with_columns(signal=number) for number, examined in enumerate(signals)]
    said = pl.concat(cases or [pl.DataFrame(schema=_CASE | {"signal": pl.Int32})])
    surprise, signal = pl.col("surprise"), pl.col("signal")
    if len(signals) > 1:
        strongest = signal.sort_by(-surprise, signal).first().over("place")
        said = said.filter((signal == strongest) | (surprise >= _SUPPORTING_SURPRISE))
    best = said.sort("place", "turn", -surprise, signal).group_by("place").agg(pl.col("sentence").head(MOST_REASONS))
    return places.join(best, on="place", how="left", maintain_order="left")["sentence"].fill_null([])


def _cases(examined: Examined, places: pl.DataFrame) -> pl.DataFrame:
    """One signal's sentences on the suspects that it could judge."""
    own = examined.examples.accounts.select("account").join(places, on="account", how="left", maintain_order="left")
    chosen = own["place"].is_not_null().to_numpy() & ~np.isnan(examined.surprise)
    suspects = replace(examined, examples=examined.examples.only(chosen), surprise=examined.surprise[chosen])
    place, batch = own["place"].filter(chosen), np.arange(chosen.sum()) // _SUSPECTS_A_BATCH

    def explain(number: int) -> pl.DataFrame:
        some = batch == number
        said = _sentences(replace(suspects, examples=suspects.examples.only(some), surprise=suspects.surprise[some]))
        rows = said["row"].to_numpy()
        return said.with_columns(place=place.filter(some).gather(rows), surprise=suspects.surprise[some][rows]).select(
            list(_CASE)
        )

    return pl.concat([pl.DataFrame(schema=_CASE), *in_threads(explain, np.unique(batch))], how="vertical_relaxed")


def _sentences(examined: Examined) -> pl.DataFrame:
    """`row`, `turn` and `sentence`: each account's strongest features, one of a family."""
    examples, typical = examined.examples, examined.typical
    features = [*examples.features, *examples.tells]
    values = np.column_stack([examples.by_account, *(examples.column(tell.name) for tell in examples.tells)])
    usual = [*typical.medians.tolist(), *(typical.tells[tell.name] for tell in examples.tells)]
    families = np.unique([feature.family for feature in features], return_inverse=True)[1]
    tells = np.nan_to_num(tell_surprises(examples))
    # A tell that reaches review by itself outranks whatever the learners found.
    strength = np.c_[_strengths(examined), np.where(tells >= REVIEW, 1e3 * tells, 0)]
    turns, wanting = np.zeros(len(examples), np.int64), np.flatnonzero((strength > 0).any(axis=1))
    found: list[pl.DataFrame] = []
    while len(wanting):
        best = strength[wanting].argmax(axis=1)
        for column in np.unique(best):
            feature, rows = features[column], wanting[best == column]
            sentences = _worded(feature, values[rows, column], usual[column])
            strength[rows, column] = 0
            rows = rows[sentences.is_not_null().to_numpy()]
            strength[np.ix_(rows, families == families[column])] = 0
            quotes = examples.accounts[feature.quote].gather(rows) if feature.quote else None
            said = pl.DataFrame({"row": rows, "turn": turns[rows], "sentence": sentences.drop_nulls()})
            found.append(said.with_columns(quote=pl.lit(quotes, pl.String)))
            turns[rows] += 1
        wanting = wanting[turns[wanting] < MOST_REASONS]
        wanting = wanting[(strength[wanting] > 0).any(axis=1)]
    rows = np.flatnonzero(turns == 0)
    whole = f"Its {examined.signal} data as a whole is as bot-like as 1 player in {{:,.0f}}"
    rarities = pl.Series(
        [whole.format(10 ** min(each, 6)) for each in examined.surprise[rows].tolist()], dtype=pl.String
    )
    found.append(
        pl.DataFrame({"row": rows, "turn": turns[rows], "sentence": rarities}).with_columns(
            quote=pl.lit(None, pl.String)
        )
    )
    return pl.concat(found).select("row", "turn", sentence=_with_quote())


def _strengths(examined: Examined) -> np.ndarray:
    """Positive for the features that could be given as a reason, and larger for the better ones."""
    examples = examined.examples
    features = examples.features
    scores = examined.typical.normal_scores(examples.by_account)
    directions = np.array([feature.direction for feature in features], np.float32)
    unusual = np.where(directions == 0, np.abs(scores), scores * directions)
    weight = np.ones_like(unusual)
    if examined.weigh:
        raised = examined.weigh(examples)
        places = {feature.name: place for place, feature in enumerate(features)}
        for place, feature in enumerate(features):
            for part in feature.parts:
                raised[:, places[part]] += raised[:, place] / len(feature.parts)
        # Trees credit one of several features that say the same, so a directed feature counts a little regardless.
        weight = raised.clip(0) + 0.02 * np.abs(directions) * raised.max(axis=1, keepdims=True, initial=0.1)
    sayable = np.array([feature.sentence is not None and not feature.context for feature in features], bool)
    return np.where(sayable & (unusual >= UNUSUAL), weight * unusual**2, 0)


def _worded(feature: Feature, values: np.ndarray, usual: float) -> pl.Series:
    """A sentence for each value, or null where it would not read as unusual."""
    distinct, each = np.unique(values, return_inverse=True)
    shown, typical = list(map(feature.show, distinct.tolist())), None if np.isnan(usual) else feature.show(usual)
    sentence = feature.sentence or ""
    if "{}" in sentence:
        ending = f" (typical player: {typical})" if typical else ""
        worded = {own: sentence.format(own) + ending for own in set(shown) - {typical}}
    else:
        had = {own for own, value in zip(shown, distinct, strict=True) if value > 0 and sentence}
        worded = dict.fromkeys(had - {typical}, f"{sentence} (most players do not)")
    return pl.Series(list(map(worded.get, shown)), dtype=pl.String).gather(each)


def _with_quote() -> pl.Expr:
    """An account's sentences show each quote once."""
    quote, sentence = pl.col("quote"), pl.col("sentence")
    short = (
        pl.when(quote.str.len_chars() > _LONGEST_QUOTE).then(quote.str.head(_LONGEST_QUOTE - 1) + "…").otherwise(quote)
    )
    shown = (quote != "") & pl.struct("row", "quote").is_first_distinct()
    return pl.when(shown).then(sentence + ": “" + short + "”").otherwise(sentence)
