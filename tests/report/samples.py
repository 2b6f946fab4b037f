"""Pictures and findings built by hand."""

import math
from dataclasses import replace
from itertools import pairwise

import polars as pl

from playtell import pictures
from playtell.findings import Findings
from playtell.jobs import open_job
from playtell.prose import reason, reason_lists, sentence
from playtell.questions import OpenAnswer

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1>[/b]\x1b[2J\u202eevil"


def track(start=0.0):
    times = [start + step / 4 for step in range(80)]
    points = [(10.0 * step + 400 * (step >= 40), 90 * math.sin(step / 6)) for step in range(80)]
    speeds = [math.nan] + [4 * math.dist(a, b) for a, b in pairwise(points)]
    stretch = (times[39], times[40])
    return pictures.Track(
        title="Route", times=times, points=points, speeds=speeds, usual_speeds=(10, 80), stretch=stretch
    )


def every_picture(text="text"):
    words = {"title": text, "caption": text, "about": text}
    wave = [(float(step), 20 * math.sin(step / 9)) for step in range(100)]
    return [
        pictures.Quotes(**words, quotes=[pictures.Quote(text, when=text, times=3)]),
        pictures.Bars(**words, labels=[text, "b"], own=[0.9, 0.1], other=[0.4, 0.6], other_name=text, axis=text),
        pictures.Paths(**words, own=[[(0, 0), (100, 20)]], other=[wave]),
        pictures.Card(**words, header=[text, text], rows=[[text, pictures.Quote(text)]]),
        pictures.Network(**words, nodes=[text, *"bcde"], edges=[(0, 1, 1.0), (0, 2, 0.5), (3, 4, 0.1)], focus=[0]),
        pictures.Flow(**words, nodes=[text, "b"], stages=[0, 1], notes=[text, ""], edges=[(0, 1, text, 1.0)]),
        pictures.Timeline(**words, labels=[text, "2", "3"], values=[0.1, 0.2, 3.0], marked=[2], axis=text),
        track(),
        pictures.Aim(**words, own=[[(-0.5, 30), (-0.1, 28), (0, 0)]], times=[4.5], ticks=[288], other=[[(0, 0)]]),
        pictures.Moment(
            **words,
            times=[1, 2],
            points=[(0, 0), (5, 5)],
            facing=[45, math.nan],
            values=[math.nan, 2],
            axis=text,
            stretch=(1, 2),
            opponent=[(math.nan, math.nan), (50, 50)],
        ),
        pictures.Strip(**words, lanes=[pictures.Lane(text, [(0, 5), (9, 10)], [1]), pictures.Lane("b", [(6, 8)])]),
        pictures.SideBySide(
            **words,
            sides=[pictures.Side(text, [pictures.Quote(f"{text} ..")])] * 2,
            habits=[pictures.Habit(each, ["1 of 1", "1 of 1", "none"]) for each in (text, "..")],
        ),
        pictures.Scatter(**words, groups={text: wave, "few": [(5, 5)]}, axes=(text, text)),
        pictures.Dendrogram(**words, leaves=[text, "b", "c"], merges=[(0, 2, 0.5), (1, 3, 2.0)]),
    ]


def worded(lists):
    """The columns `reasons` and `grounds`, from each row's reasons or bare sentences."""
    grounds = [[reason(said) if isinstance(said, str) else said for said in each] for each in lists]
    sentences = pl.Series([list(map(sentence, each)) for each in grounds], dtype=pl.List(pl.String))
    return {"reasons": sentences, "grounds": reason_lists(grounds)}


def suspects(accounts, verdicts="flagged", **columns):
    """Rows of `bots` in the given order. `verdicts` is one for all, or a list."""
    verdicts = [verdicts] * len(accounts) if isinstance(verdicts, str) else verdicts
    rows = {
        "account": accounts,
        "score": [None if verdict == "unknown" else 0.9 - at / 1e7 for at, verdict in enumerate(verdicts)],
        "verdict": verdicts,
        "reasons": [["Repeats itself"] if verdict in ("flagged", "review") else [] for verdict in verdicts],
    }
    types = {"account": pl.String, "score": pl.Float64, "verdict": pl.String, "reasons": pl.List(pl.String)}
    rows |= columns
    return pl.DataFrame(rows | worded(rows["reasons"]), schema_overrides=types)


def pairs(ends, verdicts="flagged", **columns):
    rows = suspects([a for a, _ in ends], verdicts, **columns).rename({"account": "account_a"})
    return rows.with_columns(account_b=pl.Series([b for _, b in ends], dtype=pl.String))


def answer(question, rows, shown=(), **rest):
    return OpenAnswer(question, rows, ["chat"], illustrate=lambda some: [list(shown)] * some.height, **rest)


def findings(*answers, names=None, labels=None, logs=None, **summary):
    """`names` maps accounts to names; `labels` holds the columns of a labels file; `logs` are further tables."""
    named = pl.DataFrame(list((names or {}).items()), {"account": pl.String, "name": pl.String}, orient="row")
    table = pl.DataFrame({"account": ["somebody"], "text": ["hello"]})
    with open_job([{"chat": table, **(logs or {})}], {}, labels=labels and pl.DataFrame(labels)) as job:
        found = Findings.of(job, list(answers))
    return replace(found, names=named, summary=found.summary | summary)
