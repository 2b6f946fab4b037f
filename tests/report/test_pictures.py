import math
import re
from itertools import product
from typing import get_args

import pytest
from playwright.sync_api import expect
from report.samples import answer, every_picture, findings, suspects, track
from service.harness import in_chromium

from playtell import pictures


@pytest.fixture
def draw(show):
    return lambda *shown: show(findings(answer("bots", suspects(["a"]), shown)))


def test_the_samples_hold_every_kind_of_picture():
    assert {type(picture) for picture in every_picture()} == set(get_args(pictures.Picture))


@in_chromium
def test_odd_numbers_are_drawn_with_finite_coordinates(page, draw):
    shown = []
    for values in [[], [0.0], *map(list, product([0.0, 1e-9, 1e12, math.nan, math.inf], [0.0, -3.5, math.nan]))]:
        labels, points = (
            [f"a long label {at}" for at in range(len(values))],
            list(zip(values, values[::-1], strict=True)),
        )
        shown += [
            pictures.Bars(title="", labels=labels, own=values, other=values[::-1]),
            pictures.Timeline(title="", labels=labels, values=values),
            pictures.Paths(title="", own=[points]),
            pictures.Scatter(title="", groups={"all": points}),
            pictures.Strip(title="", lanes=[pictures.Lane("", points)]),
            pictures.Network(title="", nodes=labels, edges=[]),
            pictures.Flow(
                title="", nodes=["a", "b"], stages=[0, 1], notes=["", ""], edges=[(0, 1, "1", size) for size in values]
            ),
            pictures.Dendrogram(title="", leaves=labels, merges=[]),
            pictures.Track(title="", times=values, points=points, speeds=values, usual_speeds=(0, 0), stretch=(0, 1)),
        ]
    draw(*shown)
    expect(page.locator(".finding .picture")).to_have_count(len(shown))
    assert not re.search("NaN|Infinity|undefined|null", page.locator(".finding").inner_html())


@in_chromium
def test_bars_are_as_tall_as_their_values_between_round_ticks(page, draw):
    draw(pictures.Bars(title="", labels=["a", "b"], own=[0.75, 0.25]))
    bars = page.locator(".bars .box")
    expect(bars).to_have_text(["a: 75% (this account)", "b: 25% (this account)"])
    tall, short = bars.evaluate_all("(all) => all.map((bar) => bar.getBBox().height)")
    assert tall == pytest.approx(3 * short, rel=0.01)
    expect(page.locator(".bars text")).to_have_text(["0%", "20%", "40%", "60%", "a", "b"])


def test_a_replay_opens_at_the_stretch_on_the_logs_clock_and_plays(page, draw):
    draw(track(), track(1_767_614_400.0))
    cursor, readings = page.locator(".cursor").first, page.locator(".replay .reading")
    expect(readings).to_contain_text(["9.8 s, ", "12:00:09.7 UTC, "])
    before, slider = float(cursor.get_attribute("cx")), page.get_by_role("slider").first
    slider.press("ArrowRight")
    expect(readings.first).to_contain_text("10.0 s, speed 1,641")
    assert float(cursor.get_attribute("cx")) > before + 100
    slider.fill("77")
    page.get_by_role("button", name="Play").first.click()
    expect(readings.first).to_contain_text("19.8 s")


@in_chromium
def test_a_habit_is_marked_only_where_it_stands_whole(page, draw):
    sides = [pictures.Side("one", [pictures.Quote("teh tehran ... ok.. what ?")]), pictures.Side("two", [])]
    habits = [pictures.Habit(text, ["1", "1", "0"]) for text in ("teh", "..", " ?")]
    draw(pictures.SideBySide(title="", sides=sides, habits=habits))
    expect(page.locator(".side mark")).to_have_text(["teh", "..", "?"])
