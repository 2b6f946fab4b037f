"""Cheat software in a person's hands: aim, spin, speed, flight and scripted hops.

Signs are counted against the population's own rates, habits against its own spread, and labels add trees.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from playtell.learning.rates import Rate
from playtell.pictures import Picture
from playtell.scorers import TOO_LITTLE, Evidence, Job, Scorer
from playtell.scorers.cheats import forged, labelled, weighing
from playtell.scorers.cheats.labelled import Labelled
from playtell.scorers.cheats.weighing import AimHabits, Expected
from playtell.signals import Dataset, Events
from playtell.signals.cheats.aim import SLOWEST_FOR_JUMPS, SLOWEST_FOR_SHOTS
from playtell.signals.cheats.evidence import pictures
from playtell.signals.cheats.measuring import Play, actions_of, joined, measure_part, with_opponents
from playtell.signals.cheats.motion import Ground
from playtell.signals.cheats.opponents import Sight, sight_of
from playtell.signals.cheats.signs import FINE_INTERVAL, SIGNS
from playtell.signals.cheats.views import Game, Views
from playtell.signals.movement import norms
from playtell.signals.movement.gait import Compass
from playtell.signals.movement.scale import Scale
from playtell.signals.movement.tracks import Tracks
from playtell.signals.shared.pictures import MOST_TYPICAL

SIGNAL = "movement"

_COARSE = "in rows this far apart a fast hand can look the same"
_FEW = "there are too few other players to compare with"
_UNSUITED = "the model does not suit these logs"
_OTHER_RATE, _OTHER_SPEED = 1.3, 1.5
_GLANCE_ROWS = 200_000


@dataclass(frozen=True)
class CheatSettings:
    aimbot_odds: float = 3.0
    """From these log-odds on, a burst counts as one that looks forged."""
    other_population: float = 2.0
    """A model's rate of a sign gives way to the scanned logs' at these times its odds. Less may be their cheaters."""
    fewest_accounts: int = 8
    """Fewer are no population: they may all be cheating, or all be playing a game with other rules."""


@dataclass(frozen=True)
class CheatRecord:
    scale: Scale
    degrees: float
    limit: float
    """The highest speed that several accounts keep up."""
    ground: Ground
    sight: Sight
    aimbots: forged.Aimbots | None
    signs: dict[str, Expected]
    habits: AimHabits | None
    labelled: Labelled | None
    settings: CheatSettings

    def game(self, data: Dataset) -> Game:
        events = data.events(SIGNAL)
        return Game(self.scale, self.degrees, events.source.dated or not events.sessions_given)

    def weighed(self, play: Play) -> pl.DataFrame:
        return weighing.weighed(play, self.signs, self.habits)


class CheatScorer(Scorer[CheatRecord]):
    name, record = "cheats", CheatRecord

    def signals(self, job: Job) -> list[str]:
        return [SIGNAL] if job.data.has(SIGNAL) else []

    def expect(self, fitted: CheatRecord | None, job: Job) -> None:
        events = job.data.events(SIGNAL)
        if fitted is None and job.known_from(SIGNAL):
            return
        if fitted is None or (not job.partial and events.sizes.height >= fitted.settings.fewest_accounts):
            fitted = _on_its_ground(fitted, job.data) if fitted and _suits(fitted, job.data) else _rules(job, job.data)
        events.by_account.expect(_measurer(fitted, job, job.data), without=None)

    def fit(self, job: Job) -> CheatRecord:
        if job.labelled(labelled.LABEL):
            return self.cross_fit(job)[0]
        return _learn(job, job.known_from(SIGNAL) or job.data)[0]

    def cross_fit(self, job: Job) -> tuple[CheatRecord, list[Evidence]]:
        history = job.known_from(SIGNAL)
        fitted, play = _learn(job, history or job.data)
        if history and not _suits(fitted, job.data):
            return self.cross_fit(replace(job, history=None))
        held, play = _adapted(fitted, job) if history else (fitted, play)
        taught = job.labelled(labelled.LABEL) and labelled.learn(
            job, labelled.table_of(play, held.weighed(play)), job.data.events(SIGNAL).sizes
        )
        model, odds = taught or (None, None)
        return replace(fitted, labelled=model), _evidence(replace(held, labelled=model), play, job, odds)

    def score(self, fitted: CheatRecord, job: Job) -> list[Evidence]:
        play = _with_aim(fitted, job.data, _measured(fitted, job, job.data))
        return _evidence(fitted, play, job, cap=None if _suits(fitted, job.data) else _UNSUITED)

    def adapt(self, fitted: CheatRecord, job: Job) -> list[Evidence]:
        if job.data.events(SIGNAL).sizes.height < fitted.settings.fewest_accounts:
            return self.score(fitted, job)
        if not _suits(fitted, job.data):
            if fitted.labelled:
                job.notes.append(
                    "The model's known cheaters were logged at another rate or in other units, so they were not used."
                )
            return self.cross_fit(replace(job, history=None))[1]
        return _evidence(*_adapted(fitted, job), job, adapting=True)


def _suits(fitted: CheatRecord, data: Dataset) -> bool:
    events, game = data.events(SIGNAL), (fitted.scale, fitted.degrees)
    return events.once(("suits", *game), partial(_logged_alike, *game, events))


def _logged_alike(known: Scale, degrees: float, events: Events) -> bool:
    rows, seen = norms.sample_of(events)
    if not seen.trusted:
        return True
    rate, speed = seen.interval / known.interval, seen.speed / known.speed
    unit = Compass.measure(seen.tracks(rows.head(_GLANCE_ROWS))).degrees if "yaw" in rows.columns else degrees
    return 1 / _OTHER_RATE < rate < _OTHER_RATE and 1 / _OTHER_SPEED < speed < _OTHER_SPEED and unit == degrees


def _honest(job: Job) -> pl.Expr:
    """Known cheaters take no part in what is usual."""
    return ~pl.col("account").is_in(job.accounts_labelled(labelled.LABEL).implode())


def _honest_tracks(job: Job, events: Events) -> Tracks:
    rows, scale = norms.sample_of(events)
    return scale.tracks(rows.filter(_honest(job)))


def _rules(job: Job, data: Dataset) -> CheatRecord:
    """What a sample shows of the game, which is all that measuring needs."""
    events = data.events(SIGNAL)
    return events.once(("rules", *job.accounts_labelled(labelled.LABEL)), partial(_learn_rules, job, events))


def _learn_rules(job: Job, events: Events) -> CheatRecord:
    (_, scale), tracks, settings = norms.sample_of(events), _honest_tracks(job, events), CheatSettings()
    compass = Compass.measure(tracks)
    crowded = events.sizes.height >= settings.fewest_accounts
    signs = {
        name: Expected(
            Rate(sign.least_rate, sign.shape),
            sign.cap
            or (_COARSE if sign.needs_fine_rows and scale.interval > FINE_INTERVAL else None if crowded else _FEW),
        )
        for name, sign in SIGNS.items()
    }
    return CheatRecord(
        scale,
        compass.degrees,
        max(scale.top, norms.shared_speed(tracks.rows, scale)),
        Ground.measure(tracks, scale.top, scale.interval),
        Sight(float(np.sign(compass.radians)), float(np.degrees(compass.ahead))),
        None,
        signs,
        None,
        None,
        settings,
    )


def _learn(job: Job, data: Dataset) -> tuple[CheatRecord, Play]:
    events, fitted, honest = data.events(SIGNAL), _rules(job, data), _honest(job)
    game, play, signs = fitted.game(data), _measured(fitted, job, data), fitted.signs
    if play.bursts.rows.height:
        views = Views(_honest_tracks(job, events), game)
        fitted = replace(fitted, aimbots=forged.learn(events, views, actions_of(data)))
    fitted = replace(fitted, sight=sight_of(events, game, play.bursts, fitted.sight))
    play = _with_aim(fitted, data, play, held_out=True)
    if events.sizes.height >= fitted.settings.fewest_accounts:
        usual = play.tallies.filter(play.sessions.select(honest).to_series().gather(play.tallies["at"]))
        signs = weighing.among(signs, usual, play.sessions["account"])
    return replace(fitted, signs=signs, habits=AimHabits.fit(play.bursts.rows.filter(honest))), play


def _adapted(fitted: CheatRecord, job: Job) -> tuple[CheatRecord, Play]:
    """Held against the scanned population too, and by whichever of the two is the more lenient."""
    data, events, fitted = job.data, job.data.events(SIGNAL), _on_its_ground(fitted, job.data)
    play = _measured(fitted, job, data)
    fitted = replace(fitted, sight=sight_of(events, fitted.game(data), play.bursts, fitted.sight))
    play = _with_aim(fitted, data, play)
    if events.sizes.height < fitted.settings.fewest_accounts:
        return fitted, play
    return replace(
        fitted,
        signs=weighing.among(fitted.signs, play.tallies, play.sessions["account"], fitted.settings.other_population),
        habits=fitted.habits.or_among(play.bursts.rows) if fitted.habits else AimHabits.fit(play.bursts.rows),
    ), play


def _on_its_ground(fitted: CheatRecord, data: Dataset) -> CheatRecord:
    events, scale = data.events(SIGNAL), fitted.scale

    def measure() -> Ground:
        return Ground.measure(scale.tracks(norms.sample_of(events)[0]), scale.top, scale.interval)

    return replace(fitted, ground=fitted.ground.raised_by(events.once(("ground", scale), measure)))


def _measurer(fitted: CheatRecord, job: Job, data: Dataset) -> Callable[[pl.DataFrame], Play]:
    taught = bool(fitted.labelled) or job.labelled(labelled.LABEL)
    return partial(measure_part, actions_of(data), fitted.game(data), fitted.ground, fitted.limit, taught)


def _measured(fitted: CheatRecord, job: Job, data: Dataset) -> Play:
    return joined(data.events(SIGNAL).by_account.map_accounts(_measurer(fitted, job, data), without=None))


def _with_aim(fitted: CheatRecord, data: Dataset, play: Play, held_out: bool = False) -> Play:
    """With what needs the opponents, and the trees of forged aimbots."""
    events = data.events(SIGNAL)
    play = with_opponents(play, events, fitted.game(data), fitted.sight)
    odds = forged.odds(fitted.aimbots, play, events if held_out else None)
    return play.with_signs({"forged": odds * (odds > fitted.settings.aimbot_odds)})


def _evidence(
    fitted: CheatRecord,
    play: Play,
    job: Job,
    odds: np.ndarray | None = None,
    cap: str | None = None,
    adapting: bool = False,
) -> list[Evidence]:
    """None of it can clear a session: the stretches say whether there was enough play for that."""
    events = job.data.events(SIGNAL)
    job.notes.extend(_unseen(fitted.scale, events.columns, play))
    limits = {"blind": pl.lit(TOO_LITTLE), "cap": pl.coalesce("cap", pl.lit(cap, pl.String))}
    signals = [SIGNAL, "actions"] if play.bursts.rows.height else [SIGNAL]
    evidence = partial(
        Evidence,
        signals,
        illustrate=partial(_illustrate, fitted, play, job.data),
        dated=events.source.dated,
    )
    signs = fitted.weighed(play)
    found = [evidence(signs.with_columns(**limits), weighing.explained)]
    if model := fitted.labelled:
        table = labelled.table_of(play, signs)
        rows = (model.or_among(table) if adapting else model).weighed(table, odds)
        found.append(evidence(rows.with_columns(**limits), partial(model.explained, play=play)))
    return found


def _illustrate(
    fitted: CheatRecord, play: Play, data: Dataset, rows: pl.DataFrame, findings: pl.DataFrame
) -> list[list[Picture]]:
    if "kind" not in rows.columns and fitted.labelled:
        rows = rows.with_columns(
            fitted.labelled.explained(rows, play)["kind"], strays=False, sign=pl.lit(None, pl.String)
        )
    bursts = play.bursts.rows.select("at", "opponent", moment=pl.col("time").round(3))
    rows = rows.with_columns(moment=pl.col("moments").list.first().round(3))
    rows = rows.join(bursts.unique(["at", "moment"]), on=["at", "moment"], how="left", maintain_order="left")
    shown = play.tallies.filter(pl.col("count") > 0).sort(-pl.col("size").round(3), "start")
    shown = play.sessions.select("account", "session")[shown["at"]].hstack(
        shown.select("moments", pl.col("sign").cast(pl.String))
    )
    elsewhere = (
        rows.with_row_index("number")
        .filter(pl.col("scope") != "session")
        .select("number", "account", "sign", own="session")
    )
    elsewhere = elsewhere.join(shown, on=["account", "sign"], maintain_order="left_right").filter(
        pl.col("session") != pl.col("own")
    )
    events, unclear = data.events(SIGNAL), findings.filter(pl.col("verdict").is_in(["flagged", "review"]))["account"]
    typical = events.drawn.filter(~pl.col("account").is_in(unclear.implode()))["account"].head(MOST_TYPICAL)
    return pictures(events, actions_of(data), fitted.game(data), fitted.sight, rows, elsewhere, typical)


def _unseen(scale: Scale, columns: list[str], play: Play) -> list[str]:
    if "yaw" not in columns:
        return ["Aim and spinning were not checked: they need yaw and pitch in movement."]
    if scale.interval > SLOWEST_FOR_SHOTS:
        return ["Aim and hops were not checked: they need eight rows of movement a second, and are best seen at 32."]
    if play.bursts.rows.is_empty():
        checked = "only checked for jumps of the view" if scale.interval <= SLOWEST_FOR_JUMPS else "not checked"
        return [f"Aim was {checked}: log shot, hit and kill among the actions, with the same sessions and clock."]
    return []
