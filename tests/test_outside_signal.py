import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import playtell
from playtell import api
from playtell.logs import TABLES, Reading, Table, read_logs
from playtell.runner import LocalRunner
from playtell.scorers import Job
from playtell.scorers.classifier.examples import measure
from playtell.signals import Dataset, Feature, Measures, Meter, Signal, pair_with, register, registry, signal_named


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


class Duels(Meter):
    """For each match, how soon each player strikes after the opponent's cast, which takes both tables and players."""

    def features(self, learned):
        return [Feature("reaction", "speed"), Feature("quickest", "speed", "Strikes in {} s", scale=(0.3, 0.0))]

    def measure_part(self, learned, rows):
        cast = pl.col("time").filter(pl.col("table") == "casts").min().over("partition")
        strikes = rows.with_columns(reaction=pl.col("time") - cast).filter(table="strikes")
        accounts = strikes.group_by("account").agg(size=pl.len(), quickest=pl.col("reaction").min())
        return Measures(strikes.select("account", "reaction"), accounts)


@pytest.mark.parametrize("partition", ["match", pair_with("opponent")], ids=["match", "pair"])
def test_a_signal_reads_two_tables_by_a_key_of_its_own(monkeypatch, partition):
    monkeypatch.setattr(registry, "_registered", {})
    tables = [Table(name, {"time": "time"}, {"opponent": "text"}) for name in ("casts", "strikes")]
    for table in tables:
        monkeypatch.setitem(TABLES, table.name, table)
    register(Signal(tables[0], Duels(), also=(tables[1],), partition=partition, name="duels"))
    strikers = ["bot"] * 3 + [f"p{number}" for number in range(17)]
    casts = pl.DataFrame({"opponent": strikers, "time": 100.0 * np.arange(20)})
    casts = casts.with_columns(account=pl.format("caster{}", pl.row_index()), match=pl.row_index().cast(str))
    strikes = casts.with_columns(pl.col("time") + np.r_[[0.01] * 3, [0.5] * 17], account="opponent", opponent="account")
    logs = read_logs([{"casts": casts, "strikes": strikes}], Reading())
    with LocalRunner(rows_per_part=4, rows_in_memory=0) as runner:
        job = Job(Dataset(logs, runner))
        examples = measure(job, "duels", signal_named("duels").meter)
        first = api.answer(job).bots.row(0, named=True)
    assert examples.by_account[:, 0] == pytest.approx(
        [0.01 if name == "bot" else 0.5 for name in examples.accounts["account"]]
    )
    assert examples.accounts.filter(account="bot")["size"].item() == 3
    assert (first["account"], first["verdict"]) == ("bot", "flagged")
