import polars as pl
from service.harness import Studio

import playtell
from playtell.service.scoring.refresh import refresh
from playtell.service.store.database import Database


def test_three_witnesses_outweigh_a_brigade_in_the_queue_of_the_report_and_of_the_console(tmp_path):
    farms = ["ignored", "mobbed", "witnessed"]
    gifts = [(f"{farm} {number}", farm) for farm in farms for number in range(10)] * 3
    sales = [(farm, f"{farm} buyer") for farm in farms] * 20
    trades = pl.DataFrame(gifts + sales, ["account", "receiver"], orient="row").with_columns(amount=50)
    said = [("mobbed 0", f"friend {at}", 10.0 * at) for at in range(30)]
    said += [("witnessed 0", f"stranger {at}", 9000.0 * at) for at in range(3)]
    logs = {"trades": trades, "reports": pl.DataFrame(said, ["account", "reporter", "time"], orient="row")}

    def farms_of(accounts):
        return list(dict.fromkeys(account.split()[0] for account in accounts))

    queue = playtell.scan(logs).accounts.filter(~pl.col("account").str.ends_with("buyer"))
    assert farms_of(queue["account"]) == farms[::-1]
    assert set(queue["verdict"]) == {"review"}
    with Database(str(tmp_path / "playtell.db")) as db:
        studio = Studio(db)
        for table, rows in logs.items():
            studio.post(table, rows)
        refresh(db, studio.settings)
        assert farms_of(case["account"] for case in studio.queue()) == farms[::-1]
        page = studio.client.get("/").text
        assert page.index("witnessed") < page.index("mobbed") < page.index("ignored")
