"""Why an account is a suspect, in sentences and pictures that a moderator can check."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.calibration import REVIEW
from playtell.learning.drift import Reference
from playtell.learning.sampling import evenly
from playtell.pictures import Picture
from playtell.prose import REASON, enumerated, stated
from playtell.runner import in_threads
from playtell.scorers import Evidence, Job
from playtell.scorers.classifier.examples import Examples
from playtell.signals import Feature, signal_named
from playtell.signals.meter import number

UNUSUAL = 0.8
"""In deviations. A value nearer the typical one than this would convince nobody, whatever the trees made of it."""
ALIKE = 0.9
"""The cosine of two suspects' departures from the typical player, above which they are odd in the same way."""
_MOST_FEATURES = _FEWEST_COUNTED = 3
_SESSIONS_NAMED = 5
_SUSPECTS_A_BATCH = 20_000
_LONGEST_QUOTE = 80
_FEWEST_FEATURES_COMPARED, _MOST_COMPARED = 25, 3_000
_TYPICAL_PLAYERS, _TYPICAL_ROWS = 30, 20_000

Weigh = Callable[[Examples], np.ndarray]
"""How much each feature raised the score of each of some accounts."""
Focus = Callable[[Examples], np.ndarray]
"""The windows that the scores of some accounts rest on."""


def evidence_of(
    job: Job, examples: Examples, rows: pl.DataFrame, reference: Reference, weigh: Weigh, focus: Focus | None = None
) -> Evidence:
    """`rows` are the evidence columns of each account in `examples`."""
    rows = examples.accounts.select("account").hstack(rows).with_row_index("example")
    explain = partial(_explain, examples, reference, weigh, focus)
    return Evidence([examples.signal], rows, explain, partial(illustrate, job, examples))


def illustrate(job: Job, examples: Examples, rows: pl.DataFrame, findings: pl.DataFrame) -> list[list[Picture]]:
    # Several scorers show the same pictures of an account, and drawing takes passes over all the rows.
    drawn: dict[str, list[Picture]] = job.data.once(("pictures", examples.meter), dict)
    if new := [account for account in rows["account"] if account not in drawn]:
        typical = _typical(job, examples, findings)
        pictures = examples.meter.illustrate(job.data.events(examples.signal), examples.learned, new, typical)
        drawn |= {account: pictures.get(account, []) for account in new}
    return [drawn[account] for account in rows["account"]]


def _typical(job: Job, examples: Examples, findings: pl.DataFrame) -> list[str]:
    bot = pl.col("account").is_in(job.accounts_labelled("bot").implode())
    ordinary = findings.select("account", "verdict").filter(~bot, verdict="clear")["account"]
    if len(examples) < findings.height:
        ordinary = ordinary.filter(ordinary.is_in(examples.accounts["account"].implode()))
    count = _TYPICAL_PLAYERS if signal_named(examples.signal).table.events else _TYPICAL_ROWS
    return ordinary.gather(evenly(np.arange(len(ordinary)), count)).to_list()


def worded(
    feature: Feature, values: np.ndarray, usual: float, accounts: pl.DataFrame, usual_facts: str = ""
) -> pl.Series:
    """A reason for each of some accounts' values, or null where it would not read as unusual."""
    shown = _shown(values, feature.show)
    typical, template = None if np.isnan(usual) else feature.show(usual), feature.sentence or ""
    quote = pl.lit(accounts[feature.quote] if feature.quote else feature.term, pl.String).replace("", None)
    quote = (
        pl.when(quote.str.len_chars() > _LONGEST_QUOTE).then(quote.str.head(_LONGEST_QUOTE - 1) + "…").otherwise(quote)
    )
    own, sayable = pl.col("shown"), (values > 0) | ("{}" in template)
    if "{}" not in template:
        said = stated(f"{template} (most players do not)", quote=quote)
    else:
        slots = [own]
        if feature.facts:
            slots = [pl.lit(_shown(accounts[name].cast(float).to_numpy(), number)) for name in feature.facts]
        elif template.count("{}") > 1:
            total, sampled = (
                pl.lit(accounts[feature.among]).cast(pl.Int64),
                pl.lit(accounts[f"{feature.among}_sampled"]),
            )
            hits = np.nan_to_num(accounts[feature.among].to_numpy() * values).round().astype(np.int64)
            slots = [
                pl.lit(hits),
                pl.when(sampled).then(pl.format("{} sampled", total)).otherwise(pl.format("its {}", total)),
            ]
            sayable &= (hits >= _FEWEST_COUNTED) | (values < usual)
        if typical and feature.compared:
            template, slots = template + " (typical player: {})", [*slots, pl.lit(usual_facts or typical)]
        said = stated(template, *slots, quote=quote)
    unusual = own.ne_missing(typical) & pl.Series(sayable) & bool(template)
    return shown.to_frame().select(reason=pl.when(unusual).then(said)).to_series()


def _shown(values: np.ndarray, show: Callable[[float], str]) -> pl.Series:
    distinct, each = np.unique(values, return_inverse=True)
    return pl.Series("shown", map(show, distinct.tolist()), pl.String).gather(each)


def marks_of(accounts: pl.DataFrame) -> pl.Expr:
    return pl.lit(accounts["marks"]) if "marks" in accounts.columns else pl.lit([], pl.List(pl.UInt64))


def _explain(
    examples: Examples, reference: Reference, weigh: Weigh, focus: Focus | None, rows: pl.DataFrame
) -> pl.DataFrame:
    """`grounds`, and `marks`: what a suspect shares only with accounts of the same program."""

    def subset(some: pl.DataFrame) -> tuple[Examples, np.ndarray]:
        """And each row's place in it."""
        chosen = np.zeros(len(examples), bool)
        chosen[some["example"]] = True
        return examples.only(chosen), some["example"].rank("ordinal").to_numpy() - 1

    def of_batch(some: pl.DataFrame) -> pl.DataFrame:
        suspects, places = subset(some)
        grounds = (
            _reasons_by_session(suspects, reference, weigh, focus(suspects))
            if focus
            else _reasons(suspects, reference, weigh)
        )
        return grounds.to_frame("grounds").with_columns(marks=marks_of(suspects.accounts))[places]

    explained = pl.concat(in_threads(of_batch, rows.iter_slices(_SUSPECTS_A_BATCH)))
    strongest, places = subset(rows.filter(pl.col("surprise") >= REVIEW).head(_MOST_COMPARED))
    kinds = _odd_alike(strongest, reference).gather(places).extend_constant(None, rows.height - len(places))
    return explained.with_columns(marks=pl.concat_list(pl.col("marks").fill_null([]), kinds).list.drop_nulls())


def _reasons_by_session(examples: Examples, reference: Reference, weigh: Weigh, counted: np.ndarray) -> pl.Series:
    """From the `counted` windows alone, after naming their sessions where the account has others."""
    windows = pl.DataFrame({"owner": examples.owner, "session": examples.session, "counted": counted})
    named, count = pl.col("session").filter("counted").unique(maintain_order=True), pl.col("session").n_unique()
    said = stated(
        "It plays like a program in {} of the {} sessions examined",
        pl.col("some"),
        pl.col("all"),
        quote=pl.col("names"),
    )
    sessions = windows.group_by("owner").agg(
        some=named.len(), all=count, names=named.head(_SESSIONS_NAMED).str.join(", ")
    )
    sessions = pl.DataFrame({"owner": np.arange(len(examples))}).join(
        sessions, on="owner", how="left", maintain_order="left"
    )
    grounds = pl.lit(_reasons(examples.of_windows(counted), reference, weigh)).fill_null([])
    return sessions.select(
        pl.when(pl.col("some") < pl.col("all"))
        .then(pl.concat_list(grounds.list.head(1), said, grounds.list.slice(1)))
        .otherwise(grounds)
    ).to_series()


def _reasons(examples: Examples, reference: Reference, weigh: Weigh) -> pl.Series:
    """Each account's strongest features, one of a family, and no count twice."""
    features, strength = examples.features, _strengths(examples, reference, weigh)
    families = np.unique([feature.family for feature in features], return_inverse=True)[1]
    counts = np.zeros(len(examples), np.int64)
    usual = {each.name: each.show(median) for each, median in zip(features, reference.medians.tolist(), strict=True)}
    found = [pl.DataFrame(schema={"row": pl.Int64, "reason": REASON})]
    while len(wanting := np.flatnonzero((counts < _MOST_FEATURES) & (strength > 0).any(axis=1))):
        best = strength[wanting].argmax(axis=1)
        for column in np.unique(best):
            feature, rows = features[column], wanting[best == column]
            needed = {"account", feature.among, f"{feature.among}_sampled", feature.quote, *feature.facts}
            facts = examples.accounts.select(name for name in examples.accounts.columns if name in needed)[rows]
            beside = enumerated(usual[name] for name in feature.facts if name in usual)
            said = worded(feature, examples.by_account[rows, column], reference.medians[column], facts, beside)
            found.append(pl.DataFrame({"row": rows, "reason": said}).drop_nulls())
            strength[rows, column] = 0
            rows = found[-1]["row"].to_numpy()
            same_facts = np.array([not set(other.facts).isdisjoint(feature.facts) for other in features])
            strength[np.ix_(rows, (families == families[column]) | same_facts)] = 0
            counts[rows] += 1
    lists = pl.concat(found).group_by("row").agg("reason")
    everyone = pl.DataFrame({"row": np.arange(len(examples))})
    return everyone.join(lists, on="row", how="left", maintain_order="left")["reason"]


def _strengths(examples: Examples, reference: Reference, weigh: Weigh) -> np.ndarray:
    """Positive for the features that could be given as a reason, and larger for the better ones."""
    features, directions = examples.features, examples.each("direction")
    scores, raised = reference.normal_scores(examples.by_account), weigh(examples)
    sides = np.where(directions == 0, examples.each("odd"), directions)
    unusual = np.where(sides == 0, np.abs(scores), scores * sides)
    places = {feature.name: place for place, feature in enumerate(features)}
    for place, feature in enumerate(features):
        for part in places.keys() & feature.parts:
            raised[:, places[part]] += raised[:, place] / len(feature.parts)
    # Trees credit one of several features that say the same, so a directed feature counts a little regardless.
    weight = raised.clip(0) + 0.02 * np.abs(directions) * raised.max(axis=1, keepdims=True, initial=0.1)
    sayable = np.array([feature.sentence is not None and not feature.context for feature in features], bool)
    return np.where(sayable & (unusual >= UNUSUAL), weight * unusual**2, 0)


def _odd_alike(examples: Examples, reference: Reference) -> pl.Series:
    """A mark for each account, which those share that depart from the typical player in nearly the same way."""
    own = [not (feature.parts or feature.context) for feature in examples.features]
    if sum(own) < _FEWEST_FEATURES_COMPARED or len(examples) < 2:
        return pl.Series([None] * len(examples), dtype=pl.UInt64)
    from scipy.sparse.csgraph import connected_components

    departures = reference.normal_scores(examples.by_account)[:, own]
    departures /= np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9
    kind = connected_components(departures @ departures.T >= ALIKE, directed=False)[1]
    first = np.unique(kind, return_index=True)[1][kind]
    return (examples.accounts["account"].gather(first) + examples.signal).hash()
