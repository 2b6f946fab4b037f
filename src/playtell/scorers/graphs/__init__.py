"""Searches for accounts that work as one operation. They are one scorer, since one may bear out another."""

from dataclasses import replace

import numpy as np
import polars as pl

from playtell.learning.calibration import FLAG, REVIEW, Calibrator, score_of
from playtell.prose import stated
from playtell.runner import together
from playtell.scorers import TOO_LITTLE, Evidence, Job, Scorer, calibrated
from playtell.scorers.graphs.bans import calibrated_on_the_bans, spread_from_bans, telling_bans
from playtell.scorers.graphs.flows import Flows
from playtell.scorers.graphs.funnels import find_funnels
from playtell.scorers.graphs.graph import Found, Graph, GraphSettings
from playtell.scorers.graphs.groups import find_closed_groups, find_rings, find_shared
from playtell.signals.logins import shared_identifiers

_DUES = "a guild whose treasurer hands out its dues looks the same, and so does a merchant whose goods are not logged"
_CLIQUE = "a guild or a circle of friends can keep to itself too"
_TREASURY = "It is in a group whose gifts go to a collector who sells none on, as a guild's dues go to its treasurer"
_COMPANY = "it rests on the company that the account keeps"
_FEW_BANS = "there are too few bans in these trades to tell how rare that is"
_SHARED = "a large family or a café shares one too"
_RING = "it rests on the verdicts for bots"
_NO_TRADES = "It has no trades, and logins alone show too little"
_CROWDED = "It shares an address with {} other accounts, as at a farm, a school or a proxy"
_FEW_OTHERS = "Too few accounts trade to compare it with"
_BUYER = "It got something for nothing from a network's banker"
_PRESENT = "that may have been a present"

_BANNED_SHARE = 0.25
"""Of an account's partners, for a flag. Any guild has a few members who were banned, and who paid their dues."""
_DECLARED = Calibrator(np.array([0, 1, 4, 4.0**6]), np.array([0, REVIEW, FLAG, FLAG + 5]))
"""For the searches whose raw score is 1 at the level for review."""


class Graphs(Scorer[GraphSettings]):
    name, record = "graphs", GraphSettings

    def signals(self, job: Job) -> list[str]:
        return [signal for signal in ("trades", "logins") if job.data.has(signal)]

    def fit(self, job: Job) -> GraphSettings:
        """How rare a score is depends on the graph and the bans at hand, so there is nothing to learn beforehand."""
        return GraphSettings()

    def score(self, fitted: GraphSettings, job: Job) -> list[Evidence]:
        bans, earlier = telling_bans(job), job.earlier("bots")
        bots = bans if earlier is None else pl.concat([bans, _like_programs(earlier)])
        evidence = _from_trades(job, bans, bots, fitted) if job.data.has("trades") else []
        if job.data.has("logins"):
            evidence += _from_logins(job, bots, fitted)
        if earlier is not None:
            rings = _capped(self.signals(job)[0], find_rings(earlier, fitted), _DECLARED, pl.lit(_RING))
            evidence.append(rings)
        # Whatever speaks against an account, its picture is the flow.
        return [replace(each, illustrate=evidence[0].illustrate) for each in evidence]


def _like_programs(bots: pl.DataFrame) -> pl.Series:
    """By their scores, which no budget changes."""
    return bots.filter(pl.col("score") >= score_of(pl.lit(REVIEW)), pl.col("label").ne_missing("human"))["account"]


def _from_trades(job: Job, bans: pl.Series, bots: pl.Series, settings: GraphSettings) -> list[Evidence]:
    graph = Graph.of(job.data, settings)
    banned, is_bot = (graph.accounts.is_in(each.implode()).to_numpy() for each in (bans, bots))
    found_shapes, spread = together(
        lambda: (find_closed_groups(graph, settings), find_funnels(job.data, graph, is_bot, settings)),
        lambda: spread_from_bans(job, graph, banned, settings) if 0 < banned.sum() < len(graph) else None,
    )
    groups, funnels = found_shapes
    evidence = [
        replace(_seen(graph, settings), illustrate=Flows(job.data, graph, funnels.links, banned)),
        _without_treasuries(_shape(job, graph, "Funnels", funnels, _DUES, settings)),
        _shape(job, graph, "Closed groups", groups, _CLIQUE, settings),
    ]
    if spread:
        shaped = pl.concat(each.rows.filter(pl.col("surprise") >= REVIEW)["node"] for each in evidence[1:])
        borne_out = pl.col("node").is_in(shaped.implode())
        partners = pl.lit(pl.Series(graph.partners)).gather("node")
        borne_out &= pl.col("banned_partners") >= (_BANNED_SHARE * partners).clip(settings.fewest_banned_partners)
        few = pl.lit(_FEW_BANS if banned.sum() < settings.fewest_bans else None, pl.String)
        cap = pl.when(borne_out).then(few).otherwise(pl.lit(_COMPANY))
        evidence.append(_capped("trades", spread, calibrated_on_the_bans(graph, spread, settings), cap))
    buyers = funnels.rows.filter(role="buyer").select(
        "account",
        surprise=REVIEW / 2,
        cap=pl.lit(_PRESENT),
        blind=pl.lit(f"{_BUYER}, but {_PRESENT}"),
        least=pl.lit("unknown"),
        grounds=pl.concat_list(stated(_BUYER)),
    )
    places = funnels.rows.select("account", _role="role", _funnel=pl.col("marks").list.first())
    evidence.append(Evidence(["trades"], buyers, details=places))
    return evidence


def _seen(graph: Graph, settings: GraphSettings) -> Evidence:
    """What the searches find can only accuse. This is what clears."""
    few = pl.lit(_FEW_OTHERS if len(graph) < settings.fewest_accounts else None, pl.String)
    blind = pl.when(pl.Series(graph.trades) < settings.fewest_trades).then(pl.lit(TOO_LITTLE)).otherwise(few)
    return Evidence(["trades"], graph.accounts.to_frame().with_columns(surprise=0.0, blind=blind))


def _shape(job: Job, graph: Graph, name: str, found: Found, cap: str, settings: GraphSettings) -> Evidence:
    return _capped("trades", found, _beyond_the_usual(job, graph, name, found, settings), pl.lit(cap))


def _without_treasuries(funnels: Evidence) -> Evidence:
    """A farm that has not yet sold looks like one, so they are not cleared either."""
    spared = pl.col("treasury") & (pl.col("surprise") >= REVIEW)
    rows = funnels.rows.with_columns(
        surprise=pl.when(spared).then(REVIEW / 2).otherwise("surprise"),
        blind=pl.when(spared).then(pl.lit(_TREASURY)).otherwise("blind"),
        least=pl.when(spared).then(pl.lit("unknown")),
    )
    return replace(funnels, rows=rows)


def _beyond_the_usual(job: Job, graph: Graph, name: str, found: Found, settings: GraphSettings) -> Calibrator:
    scores, accounts = found.rows["raw"].drop_nulls().sort(descending=True), (graph.partners > 0).sum()
    place = int(settings.usual_share * accounts)
    if accounts < settings.fewest_for_usual or place >= len(scores) or scores[place] < 1:
        return _DECLARED
    job.notes.append(f"{name} are how this game is played, so only those of twice the usual size are suspect.")
    return replace(_DECLARED, scores=_DECLARED.scores * 2 * scores[place])


def _from_logins(job: Job, bots: pl.Series, settings: GraphSettings) -> list[Evidence]:
    everyone = job.data.accounts_in("logins").to_frame()
    if job.data.has("trades"):
        everyone = everyone.filter(~pl.col("account").is_in(job.data.accounts_in("trades").implode()))
    found = find_shared(shared_identifiers(job.data, settings.most_holders), bots, settings)
    shared = _capped("logins", found, _DECLARED, pl.lit(_SHARED))
    crowded = (pl.col("kind") == "address") & (pl.col("holders") >= settings.household)
    blind = pl.when(crowded).then(pl.format(_CROWDED, pl.col("holders") - 1)).otherwise("blind")
    return [
        replace(shared, rows=shared.rows.with_columns(blind=blind)),
        Evidence(["logins"], everyone.with_columns(blind=pl.lit(_NO_TRADES))),
    ]


def _capped(signal: str, found: Found, calibrator: Calibrator, cap: pl.Expr) -> Evidence:
    rows = calibrated(found.rows.drop_nulls("raw"), calibrator).with_columns(cap=cap, blind=pl.lit(TOO_LITTLE))
    return Evidence([signal], rows, lambda some: some.select("marks", grounds=found.explain(some)))
