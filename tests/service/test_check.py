"""Short visits, from the collector in a browser to the reply of `/v1/check`."""

import time

import numpy as np
import polars as pl
import pytest
from scripts import TEXT, moved_along_curves, typed_evenly
from service.harness import site_with_collector

import playtell
from playtell.service.scoring import models
from playtell.simulation import World
from playtell.simulation.cast import Shares

ACCOUNT, PRESS = pl.col("account"), pl.col("event") == "down"


def check(studio, **tables):
    return studio.client.post("/v1/check", json=tables).json()


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_scripts_that_drive_a_browser_reach_review(page, console, inputs_model):
    """The protocol takes each event's time, so the script need not wait for it."""
    models.install(console.db, inputs_model)
    rng, tools = np.random.default_rng(0), page.context.new_cdp_session(page)
    with site_with_collector(page, console.url):
        page.focus("#text")
        now = time.time()
        for letter, *times in zip(TEXT, *typed_evenly(rng), strict=True):
            key = {"key": letter, "code": "Space" if letter == " " else f"Key{letter.upper()}", "text": letter}
            for kind, at in zip(("keyDown", "keyUp"), times, strict=True):
                tools.send("Input.dispatchKeyEvent", {"type": kind, "timestamp": now + at, **key})
        assert page.input_value("#text") == TEXT
        typed = check(console, **page.evaluate("playtell.take()"))
        for at, place in zip(*moved_along_curves(rng, strokes=5), strict=True):
            move = {"type": "mouseMoved", "x": place.real, "y": place.imag, "timestamp": now + 30 + at}
            tools.send("Input.dispatchMouseEvent", move)
        moved = check(console, pointer=page.evaluate("playtell.take().pointer"))
    assert (typed["verdict"], moved["verdict"]) == ("review", "review")
    assert "spread evenly" in typed["reasons"][0]
    assert "random jitter" in moved["reasons"][0]


def first_keys(studio, rows):
    """The verdicts on each account's first 75 characters."""
    visits = rows.filter(PRESS.cum_sum().over("account") <= 75).partition_by("account", include_key=False)
    return pl.Series([check(studio, keys=visit.to_dicts())["verdict"] for visit in visits])


def test_people_are_not_accused_for_typing_less_than_those_who_were_learned_from(console, inputs_model):
    models.install(console.db, inputs_model)
    rows = World(12, ("keys",), sessions=1, seed=5, shares=Shares(0, 0, 0, 0, 0)).logs()["keys"]
    verdicts = first_keys(console, rows.with_columns(pl.col("time").dt.epoch("ms") / 1000))
    assert set(verdicts) <= {"clear", "unknown"}
    assert (verdicts == "clear").mean() >= 0.5


def test_real_people_who_type_a_line_are_mostly_clear(console, real_data, tmp_path):
    rows, number = pl.read_parquet(real_data / "keys_aalto" / "keys.parquet"), ACCOUNT.rank("dense")
    playtell.train({"keys": rows.filter(number <= 200)}, only="bots", out=tmp_path / "keys.playtell")
    models.install(console.db, str(tmp_path / "keys.playtell"))
    verdicts = first_keys(console, rows.filter(number.is_between(201, 300)))
    assert verdicts.is_in(["review", "flagged"]).mean() <= 0.02
    assert (verdicts == "clear").mean() >= 0.5
