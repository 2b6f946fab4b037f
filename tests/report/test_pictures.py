import math
import re
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.samples import HOSTILE, every_picture, track

from playtell import pictures
from playtell.report import drawing
from playtell.report.drawing.canvas import Ruler
from playtell.report.markup import environment, render_pictures
from playtell.report.text import called


def test_the_samples_hold_every_kind_of_picture():
    assert {type(picture) for picture in every_picture()} == set(get_args(pictures.Picture))


def test_a_case_keeps_text_as_text_and_needs_nothing_inline():
    case = environment().get_template("evidence.html").module.case
    markup = case("flagged", 0.75, [HOSTILE], {"chat": 0.8, "keys": None}, every_picture(HOSTILE))
    assert not re.search(r"<script|<img|<style| style=|\x1b|\u202e", markup)
    for expected in ("&lt;script&gt;", r"\u202eevil", "score 0.750", "0.80", "no data"):
        assert expected in markup


@given(st.lists(st.sampled_from([0.0, 1.0, -3.5, 1e-9, 1e12, math.nan, math.inf]), max_size=4))
def test_odd_numbers_are_drawn_with_finite_coordinates(values):
    labels, points = [f"a long label {at}" for at in range(len(values))], list(zip(values, values[::-1], strict=True))
    markup = render_pictures(
        [
            pictures.Bars(title="", labels=labels, own=values, other=values[::-1]),
            pictures.Timeline(title="", labels=labels, values=values),
            pictures.Paths(title="", own=[points]),
            pictures.Scatter(title="", groups={"all": points}),
            pictures.Network(title="", nodes=labels, edges=[]),
            pictures.Dendrogram(title="", leaves=labels, merges=[]),
            pictures.Track(title="", times=values, points=points, speeds=values, usual_speeds=(0, 0), stretch=(0, 1)),
        ],
        names={},
    )
    assert not re.search(r'\b(d|x|y|cx|cy|data-steps)=["\'][^"\']*(nan|inf)', markup, re.IGNORECASE)


@pytest.mark.parametrize(("low", "high", "ticks"), [(0, 0.83, [0, 0.2, 0.4, 0.6, 0.8]), (-12, 25, [-10, 0, 10, 20])])
def test_ticks_are_round(low, high, ticks):
    assert Ruler(low, high, 0, 100).ticks() == pytest.approx(ticks)


def test_bars_are_as_tall_as_their_values():
    canvas = drawing.draw(pictures.Bars(title="", labels=["a", "b"], own=[0.75, 0.25]))
    bars = [shape for shape in canvas.shapes if shape.tip]
    tall, short = (float(y) - float(v) for y, v in (re.search(r" (\S+)H.*V(.*)H", bar.path).groups() for bar in bars))
    assert tall == pytest.approx(3 * short, rel=0.01)
    assert bars[0].tip == "a: 75% (this account)"


def test_a_replay_opens_at_the_stretch_on_the_logs_clock():
    for start, reading in [(0.0, "9.8 s, "), (1_767_614_400.0, "12:00:09.7 UTC, ")]:
        replay = drawing.replay(track(start))
        assert replay.steps[replay.first][-1].startswith(reading)


def test_a_network_shows_names_beside_ids():
    network = pictures.Network(title="", nodes=["76561198000000001", "2"], edges=[(0, 1, 1.0)])
    labels = drawing.network(network, called([("76561198000000001", "Ann")])).labels
    assert [label.text for label in labels] == ["Ann", "76561198000000001", "2"]
