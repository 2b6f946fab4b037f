import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import playtell
from playtell.logs import TABLES
from playtell.signals import register, registry


@pytest.fixture
def casts():
    register(runpy.run_path(str(Path(__file__).parents[1] / "examples" / "casts_signal.py"))["SIGNAL"])
    yield
    del TABLES["casts"], registry._registered["casts"]


def session(account, number, person, rng, casts=80):
    """Each person has their own quick and slow strikes, and short and long casts."""
    habits = np.random.default_rng(person).uniform([0.3, 0.8, 3, 12], [0.7, 2, 10, 40])
    delay, reach = (np.resize(pair, casts) * rng.lognormal(0, 0.02, casts) for pair in (habits[:2], habits[2:]))
    if account == "bot":
        delay = rng.normal(0.2, 0.002, casts)
    time = 86_400.0 * number + 20 * np.arange(casts)
    return pl.DataFrame(
        {"account": account, "session": f"{account}/{number}", "time": time, "delay": delay, "range": reach}
    )


def test_one_short_module_gets_bots_aliases_and_takeovers(casts, tmp_path):
    rng = np.random.default_rng(0)
    people = {f"p{person}": person for person in range(60)} | {"smurf": 7, "bot": 99}
    rows = [
        session(account, number, 500 if (account, number) == ("p3", 5) else person, rng)
        for account, person in people.items()
        for number in range(6)
    ]
    pl.concat(rows).write_csv(tmp_path / "casts.csv")
    findings = playtell.scan(tmp_path / "casts.csv", out=tmp_path / "out")
    assert findings.bots["account"][0] == "bot"
    assert "strikes" in findings.bots["reasons"][0].lower()
    assert findings.aliases.select("account_a", "account_b").row(0) == ("p7", "smurf")
    assert findings.takeovers.select("account", "session").row(0) == ("p3", "p3/5")
    assert "clear" not in (
        findings.bots["verdict"][0],
        findings.aliases["verdict"][0],
        findings.takeovers["verdict"][0],
    )
