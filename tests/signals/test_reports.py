import polars as pl
import pytest
from polars.testing import assert_frame_equal

import playtell
from playtell.jobs import open_job
from playtell.signals.reports import weighed
from playtell.simulation import World

HOUR = 3600.0


def weigh(reports, bans=None, persons=None, **tables):
    """`reports` are accused and reporter, an hour apart unless they have a time."""
    timed = [(*report, HOUR * at)[:3] for at, report in enumerate(reports)]
    rows = pl.DataFrame(timed, ["account", "reporter", "time"], orient="row")
    with open_job([{"reports": rows, **tables}], {}, labels=bans) as job:
        return weighed(job.data, persons)


def voices(reports):
    return dict(reports.accounts.select("account", "voices").rows())


def test_a_reporter_weighs_what_his_other_reports_were_worth():
    bans = [f"bot{at}" for at in range(5)]
    history = [(bot, "sharp") for bot in bans] + [(f"rival{at}", "sore") for at in range(10)]
    reports = weigh([*history, ("x", "sharp"), ("y", "new"), ("z", "sore")], bans)
    usual, weights = (5 + 1) / (18 + 4), dict(reports.accounts.select("account", "weight").rows())
    assert [weights[account] for account in "xyz"] == pytest.approx([(5 + 4 * usual) / 9, usual, 4 * usual / 14])
    records = reports.each.filter(pl.col("account").is_in(["bot0", "x"]))
    assert records.select("accused", "upheld").rows() == [(5, 4), (5, 5)]


def test_a_brigade_counts_as_one():
    gang = [f"g{at}" for at in range(12)]
    owners = pl.DataFrame({"account": ["alt1", "alt2"], "owner": "one"})
    persons = pl.DataFrame({"account": ["twin1", "twin2", "p0"], "person": [1, 1, None]})
    reports = weigh(
        [
            *[("nagged", "nag")] * 30,
            *[("mobbed", f"m{at}", 9e6 + 40.0 * at) for at in range(20)],
            *[(victim, member) for victim in ("first", "second", "third") for member in gang],
            *[(f"cover of {member}", member) for member in gang],
            ("owned", "alt1"),
            ("owned", "alt2"),
            ("housed", "brother"),
            ("housed", "sister"),
            ("twinned", "twin1"),
            ("twinned", "twin2"),
            *[("noticed", f"p{at}") for at in range(3)],
            ("mobbed", "witness"),
            ("vain", "vain"),
        ],
        persons=persons,
        owners=owners,
        logins=pl.DataFrame({"account": ["brother", "sister", "p1"], "device": ["tablet", "tablet", "pc"]}),
    )
    assert {account: count for account, count in voices(reports).items() if count > 1} == {"noticed": 3, "mobbed": 2}
    assert reports.accounts.select("account", "reports", "reporters").rows()[:2] == [
        ("noticed", 3, 3),
        ("mobbed", 21, 21),
    ]
    assert reports.each.filter(account="nagged").height == 30
    assert reports.each.filter(account="mobbed")["brigade"].to_list() == [1] * 20 + [None]
    assert "vain" not in voices(reports)


def test_reporting_the_same_banned_accounts_makes_no_brigade():
    reports = weigh([(account, who) for account in ("bot1", "bot2", "next") for who in "abc"], ["bot1", "bot2"])
    assert voices(reports)["next"] == 3


def test_reports_change_no_verdict_or_score():
    logs = World(40, ("features",)).logs()
    accused = logs["features"]["account"][0]
    reports = pl.DataFrame({"account": accused, "reporter": logs["features"]["account"][1:]})
    assert_frame_equal(playtell.scan(logs | {"reports": reports}).bots, playtell.scan(logs).bots)
    with open_job([logs], {}) as job:
        assert weighed(job.data).accounts.is_empty()
