import polars as pl
import pytest
from identity.players import crowd, dated, plain

import playtell
from playtell.errors import InputError


def test_runs_of_sessions_are_one_finding_and_a_cleared_session_stays_cleared(tmp_path):
    logs = {"hands": dated(plain(crowd(12) | {1: [1] * 4 + [777] * 2 + [1] * 5 + [778]}))}
    first = playtell.scan(logs, only="takeovers").takeovers.filter(account="1").drop_nulls("run")
    assert dict(first.select("session", "run").rows()) == {"1-4": 1, "1-5": 1, "1-11": 2}

    path = tmp_path / "labels.csv"
    path.write_text("account,label,question,session\n1,cleared,takeovers,1-11\n1,confirmed,takeovers,1-4\n")
    again = playtell.scan(logs, only="takeovers", labels=path)
    rows = {row["session"]: row for row in again.takeovers.filter(account="1").to_dicts()}
    assert [(rows[each]["verdict"] == "clear", rows[each]["settled"]) for each in ("1-11", "1-4", "1-5")] == [
        (True, "cleared"),
        (False, "confirmed"),
        (False, None),
    ]
    assert rows["1-11"]["score"] == first.filter(session="1-11")["score"].item()
    assert again.queue.waiting.filter(pl.col("accounts").list.contains("1")).height == 1


def test_a_pair_of_different_people_stays_apart_whichever_way_round():
    logs = {"hands": plain(crowd(6) | {2: [1] * 6})}
    labels = pl.DataFrame({"account": ["2"], "label": "cleared", "question": "aliases", "other": "1"})
    row = playtell.scan(logs, only="aliases", labels=labels).aliases.row(0, named=True)
    assert [row[name] for name in ("account_a", "verdict", "settled", "person")] == ["1", "clear", "cleared", None]
    with pytest.raises(InputError, match="needs the column other"):
        playtell.scan(logs, only="aliases", labels=labels.drop("other"))
