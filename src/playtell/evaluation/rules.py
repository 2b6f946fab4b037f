"""What each rule would have caught, among the accounts that are known to be guilty or innocent."""

import polars as pl

from playtell.evaluation import Comparison
from playtell.prose import sentence
from playtell.scorers import Job
from playtell.scorers.rules import Outcome, outcomes

EXAMPLES = 3
"""Of each kind of account, for each rule."""
KINDS = ("guilty", "innocent", "unlabelled")
_EXAMPLE = dict.fromkeys(["rule", "account", "name", "known_as", "says"], pl.String)


def evaluate(job: Job) -> list[Comparison]:
    known = _known(job)
    guilty, innocent, unlabelled = (known.filter(known_as=kind).height for kind in KINDS)
    counts, examples = [], []
    notes = [f"The logs have {guilty:,} banned accounts or bots, {innocent:,} known humans and {unlabelled:,} others."]
    for each in outcomes(job):
        notes += each.notes(known.height)
        if each.problem or not each.rule:
            continue
        matched = known.join(each.accounts.to_frame(), on="account", maintain_order="left")
        hits = {kind: matched.filter(known_as=kind).height for kind in KINDS}
        counts.append(
            {"rule": each.name, "verdict": "held back" if each.held_back else each.verdict, "matches": matched.height}
            | hits
            | {
                "share_of_guilty": _share(hits["guilty"], guilty),
                "share_of_innocent": _share(hits["innocent"], innocent),
            }
        )
        examples += _examples(each, matched, job)
        if each.rule.verdict == "shadow" and each.rule.overreaches(matched.height, known.height):
            notes.append(f"The rule “{each.name}” would be held back out of shadow: it exceeds its at_most.")
        if each.rule.mentions("labels"):
            notes.append(f"The rule “{each.name}” reads the labels that it is judged by.")
    if not innocent:
        notes.append("No account is labelled human, so read the unlabelled examples before you trust a rule.")
    shares = dict.fromkeys(["share_of_guilty", "share_of_innocent"], pl.Float64)
    rows = pl.DataFrame(counts, schema_overrides=shares) if counts else pl.DataFrame(schema={"rule": pl.String})
    return [
        Comparison("rules", "What each rule would have caught", rows, notes),
        Comparison("rules", "Examples of what the rules match", pl.DataFrame(examples, _EXAMPLE, orient="row")),
    ]


def _known(job: Job) -> pl.DataFrame:
    accounts = job.data.judged.to_frame("account")
    if not job.labels:
        return accounts.with_columns(known_as=pl.lit("unlabelled"))
    is_guilty = pl.col("banned") | pl.col("label").is_in(["bot", "cheater"])  # One that was only muted is not banned.
    kind = pl.when(is_guilty).then(pl.lit("guilty")).when(label="human").then(pl.lit("innocent"))
    known = accounts.join(job.labels.rows, on="account", how="left", maintain_order="left")
    return known.select("account", known_as=kind.otherwise(pl.lit("unlabelled")))


def _examples(outcome: Outcome, matched: pl.DataFrame, job: Job) -> list[tuple[str, ...]]:
    some = matched.group_by("known_as", maintain_order=True).head(EXAMPLES).sort("known_as", "account")
    some = some.join(job.data.names, on="account", how="left", maintain_order="left")
    said = outcome.said(some["account"], job.data.accounts)
    return [
        (outcome.name, *row, sentence(each))
        for row, each in zip(some.select("account", "name", "known_as").rows(), said, strict=True)
    ]


def _share(count: float, total: float) -> float | None:
    return count / total if total else None
