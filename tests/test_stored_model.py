"""Model files of each released version still give the findings that they gave, whatever has changed in the code since.

A folder in `stored` holds simulated logs, models trained by that release, and that release's findings on the logs.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import playtell
from playtell.questions import QUESTIONS
from playtell.scorers import tells
from playtell.signals import Feature, signal_named
from playtell.signals.movement import fingerprint as movement_fingerprint
from playtell.signals.pointer import fingerprint as pointer_fingerprint
from playtell.signals.pointer import shape

STORED = Path(__file__).with_name("stored")
FIRST = STORED / "0.1.0"
TOLERANCE = 0.01
"""Processors differ in their last digits, which now and then moves a value across a tree's split."""
KEY = ["question", "key"]


def findings(folder, model):
    return pl.concat(
        (
            answer.rows.select(
                pl.col("^.*score$"),
                "verdict",
                question=pl.lit(name),
                key=pl.concat_str(QUESTIONS[name].subject.key, separator=" "),
                capped=pl.col("reasons").list.last().str.starts_with("It stops at review").fill_null(False),
            )
            for name, answer in playtell.scan(folder / "logs", model=model).answers.items()
        ),
        how="diagonal",
    )


def changes(folder, name, model):
    """Version 0.1.0 squeezed the scores of bots that stop at review, and its last calibration could lift a score."""
    then, now = pl.read_parquet(folder / "findings.parquet").filter(model=name), findings(folder, model)

    def moved(column):
        return (pl.col(column) - pl.col(f"{column}_right")).abs() > TOLERANCE

    by_signal = pl.any_horizontal(False, *(moved(column) for column in now.columns if column.endswith("_score")))
    rescored = (
        pl.when(question="bots").then(by_signal & ~pl.col("capped") & (name != "rules")).otherwise(moved("score"))
    )
    rescored = rescored if folder == FIRST else by_signal | moved("score")
    return then.join(now, on=KEY, how="left").filter(
        (pl.col("verdict") != pl.col("verdict_right").fill_null("clear")) | rescored
    )


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*.playtell")), ids=lambda path: f"{path.parent.name} {path.stem}"
)
def test_a_released_model_finds_what_it_found_and_survives_saving(path):
    model = playtell.Model.from_bytes(playtell.Model.load(path).to_bytes())
    assert changes(path.parent, path.stem, model).is_empty()


@pytest.mark.parametrize(
    ("release", "further", "methods"), [("0.1.0", [], {"rules", "confusion"}), ("0.2.0", ["networks"], {"logistic"})]
)
def test_a_sample_holds_suspects_of_every_question_and_of_a_published_method(release, further, methods):
    found = pl.read_parquet(STORED / release / "findings.parquet")
    suspects = found.filter(pl.col("verdict").is_in(["flagged", "review"]))
    assert set(suspects.filter(model="model")["question"]) == {"bots", "aliases", "takeovers", "anomalies", *further}
    assert methods <= set(suspects["model"])


def test_a_tell_twice_as_strong_would_be_noticed():
    model = playtell.Model.load(FIRST / "model.playtell")
    for signal in model.questions["bots"].scorers["tells"].values():
        for tell in signal.tells.values():
            tell.calibrator.surprise[:] *= 2
    changed = changes(FIRST, "model", replace(model, questions={"bots": model.questions["bots"]}))
    assert changed.filter(question="bots").height > 0


def test_adding_reordering_and_rewording_features_leaves_an_old_model_alone(monkeypatch):
    before = findings(FIRST, FIRST / "model.playtell")
    monkeypatch.setattr(tells, "TELL_SURPRISE", 2 * tells.TELL_SURPRISE)

    shapes = shape.shapes
    monkeypatch.setattr(shape, "shapes", lambda strokes: shapes(strokes) | {"new": np.abs(strokes.chord)})
    pointer = signal_named("pointer").meter
    monkeypatch.setattr(
        pointer, "features", lambda learned, old=pointer.features: [Feature("new", "size"), *old(learned)]
    )
    habits = {"new": ("a new habit", "new"), **dict(reversed(pointer_fingerprint.STROKE_HABITS.items()))}
    monkeypatch.setattr(pointer_fingerprint, "STROKE_HABITS", habits)
    reworded = {name: (f"how it {name}s", axes) for name, (_, axes) in reversed(movement_fingerprint.HABITS.items())}
    monkeypatch.setattr(movement_fingerprint, "HABITS", reworded)
    for signal in "chat", "profiles", "keys", "movement", "actions":
        meter = signal_named(signal).meter

        def features(learned, declared=meter.features):
            return [replace(each, sentence=each.sentence and f"Now: {each.sentence}") for each in declared(learned)][
                ::-1
            ]

        if signal != "actions":  # its pass pairs values with features by their order
            monkeypatch.setattr(meter, "features", features)

    after = findings(FIRST, FIRST / "model.playtell")
    assert after.equals(before)


def test_a_model_whose_feature_is_gone_names_it(monkeypatch):
    model = playtell.Model.load(FIRST / "model.playtell")
    pointer = signal_named("pointer").meter
    monkeypatch.setattr(pointer, "features", lambda learned, old=pointer.features: old(learned)[1:])
    with pytest.raises(playtell.InputError, match="needs the pointer feature duration"):
        playtell.scan(FIRST / "logs" / "pointer.parquet", model=model, only="bots")
    monkeypatch.delitem(pointer_fingerprint.STROKE_HABITS, "path")
    with pytest.raises(playtell.InputError, match="needs the habit path"):
        playtell.scan(FIRST / "logs" / "pointer.parquet", model=model, only="aliases")
