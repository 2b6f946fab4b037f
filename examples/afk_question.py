"""A question from outside playtell: who stood still through a whole match, and left the team a player short?"""

import polars as pl

from playtell.learning.calibration import Calibrator
from playtell.prose import stated
from playtell.questions import SESSION, Question
from playtell.scorers import Evidence, Scorer, calibrated

still = (pl.col("x").diff() == 0) & (pl.col("y").diff() == 0)


def stillness(rows):
    return rows.group_by(SESSION.key).agg(raw=still.mean(), still=still.sum(), moves=pl.len() - 1)


class Stillness(Scorer):
    name, record = "stillness", Calibrator

    def signals(self, job):
        return ["movement"] if job.data.has("movement") else []

    def fit(self, job):
        return Calibrator.declared(start=0.5, step=0.15)  # review from 80% of the time, and a flag from 95%

    def score(self, fitted, job):
        rows = calibrated(job.data.events("movement").by_account.gather(stillness), fitted)
        reason = stated("Stands still on {} of {} steps", pl.col("still"), pl.col("moves"))
        return [Evidence(["movement"], rows.with_columns(grounds=pl.concat_list(reason)))]


QUESTION = Question("afk", "Was the player away?", SESSION, [Stillness()], needs="movement")
