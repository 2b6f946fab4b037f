import polars as pl
import pytest
from service.harness import on_sqlite, post_parquet, said

import playtell
from playtell.service.scoring import jobs, models, refresh, refresher_of, rescore, retrain
from playtell.service.store import window
from playtell.simulation import World
from playtell.simulation.cast import Shares

TOTALS = World(300, ("features",), shares=Shares(bots=0.1))
SCRIPT = [
    {"time": stroke + step / 50, "x": 100 + 30 * abs(20 * (stroke % 2) - step), "y": 50 * stroke + 2 * step}
    for stroke in range(40)
    for step in range(21)
]


def install(studio, model, tmp_path):
    model.save(tmp_path / "model")
    models.install(studio.db, str(tmp_path / "model"))


def live(studio):
    return studio.get("/v1/models")["models"][0]


@pytest.fixture(scope="module")
def totals():
    """Per-account totals, a model that was taught their bots, and the surest of those."""
    rows = TOTALS.logs()["features"]
    model = playtell.train({"features": rows}, labels=TOTALS.truth()["labels"])
    surest = playtell.scan({"features": rows}, model=model).bots.row(0, named=True)
    assert surest["verdict"] == "flagged"
    return rows, model, rows.filter(account=surest["account"])


@pytest.fixture(scope="module")
def world(played):
    logs, model = played
    logs = {table: rows.with_columns(event_id=pl.int_range(pl.len()).cast(pl.String)) for table, rows in logs.items()}
    # The second fifth of each table arrives late.
    cuts = {
        table: [rows[rows.height * n // 5 : rows.height * (n + 1) // 5] for n in (0, 2, 3, 4, 1)]
        for table, rows in logs.items()
    }
    arrived = {table: pl.concat(batches) for table, batches in cuts.items()}
    return cuts, model, playtell.scan(arrived, model=model)


@pytest.mark.parametrize("address", ["postgresql"], indirect=True)
def test_a_refresh_equals_a_scan_despite_duplicates_and_late_arrivals(studio, world, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "ROWS_WORTH_A_PROCESS", 0)
    batches, model, scanned = world
    install(studio, model, tmp_path)
    for table, each in batches.items():
        for batch in [*each, each[1]]:
            post_parquet(studio, table, batch)
            studio.file()
    assert rescore.rescore_changed(studio.db, studio.settings)
    with refresher_of(studio.db):
        assert refresh.refresh_if_due(studio.db, studio.settings)

    served = {account: studio.account(account) for account in scanned.bots["account"]}
    for row in scanned.answers["bots"].rows.to_dicts():
        own = served[row["account"]]["bots"]
        assert (own["verdict"], own["score"], own["reasons"]) == (row["verdict"], row["score"], row["reasons"])
        assert not own["provisional"]
    for question, second in (("aliases", "other"), ("takeovers", "session"), ("anomalies", "session")):
        rows = scanned.answers[question].rows.filter(pl.col("verdict").is_in(["flagged", "review"]))
        expected = set(rows.select(pl.nth(0, 1), "verdict", "score").rows())
        if question == "aliases":
            expected |= {(other, one, verdict, score) for one, other, verdict, score in expected}
        found = [row for account in served.values() for row in account[question]["suspects"]]
        assert expected
        assert {(row["account"], row[second], row["verdict"], row["score"]) for row in found} == expected
    for case in studio.queue():
        assert "caption" in studio.client.get(f"/cases/{case['id']}").text
    assert not rescore.rescore_changed(studio.db, studio.settings)
    assert not refresh.refresh_if_due(studio.db, studio.settings)


def test_only_changed_accounts_are_rescored_and_provisionally(studio, totals, tmp_path):
    rows, model, bot = totals
    install(studio, model, tmp_path)
    studio.post("features", rows)
    refresh.refresh(studio.db, studio.settings)
    before = studio.account(bot["account"].item())
    studio.post("features", bot.with_columns(account=pl.lit("new")))
    assert studio.account("new")["unscored"] == 1
    studio.file()
    rescore.rescore_changed(studio.db, studio.settings)

    new = studio.account("new")
    assert (new["bots"]["verdict"], new["bots"]["provisional"], new["unscored"]) == ("review", True, 0)
    assert new["bots"]["score"] == before["bots"]["score"]
    assert [case["state"] for case in new["cases"]] == ["open"]
    studio.post("features", bot)
    studio.file()
    rescore.rescore_changed(studio.db, studio.settings)
    assert studio.account(bot["account"].item())["bots"] == before["bots"]
    refresh.refresh(studio.db, studio.settings)
    assert studio.account("new")["bots"]["verdict"] == "flagged"


@on_sqlite
def test_a_bot_that_floods_its_window_keeps_its_case(studio, inputs_model, monkeypatch):
    monkeypatch.setattr(window, "ROWS_AN_ACCOUNT", 1000)
    models.install(studio.db, inputs_model)
    studio.post("pointer", [row | {"account": "bot"} for row in SCRIPT])
    refresh.refresh(studio.db, studio.settings)
    [case] = studio.queue()
    before = studio.get(f"/v1/cases/{case['id']}")
    studio.post("pointer", [{"account": "bot", "time": 100 + step, "x": 5, "y": 5} for step in range(1000)])
    studio.file()
    rescore.rescore_changed(studio.db, studio.settings)
    refresh.refresh(studio.db, studio.settings)
    assert [studio.account("bot")["bots"][name] for name in ("verdict", "kept")] == [case["verdict"], True]
    assert studio.get(f"/v1/cases/{case['id']}") == before


@on_sqlite
def test_a_drifted_model_accuses_nobody_between_refreshes(studio, totals, tmp_path):
    rows, model, bot = totals
    install(studio, model, tmp_path)
    studio.post("features", rows.with_columns(pl.exclude("account") * 20))
    refresh.refresh(studio.db, studio.settings)
    assert "The population has drifted" in studio.client.get("/quality").text
    studio.post("features", bot.with_columns(account=pl.lit("new")))
    studio.file()
    rescore.rescore_changed(studio.db, studio.settings)
    assert (studio.account("new")["bots"]["verdict"], studio.account("new")["cases"]) == ("unknown", [])


@on_sqlite
def test_without_a_model_it_fits_one_as_the_traffic_grows(studio, world):
    batches, *_ = world
    studio.post("chat", said("first"))
    refresh.refresh(studio.db, studio.settings)
    assert studio.account("first")["bots"]["verdict"] == "unknown"
    post_parquet(studio, "chat", pl.concat(batches["chat"]))
    refresh.refresh(studio.db, studio.settings)
    fitted = live(studio)
    assert (fitted["origin"], fitted["about"]["sizes"]["accounts"]) == ("traffic", 41)
    assert studio.get("/v1/quality")["refresh"]["questions"]["bots"]["clear"] > 20
    assert "fitted from the traffic" in studio.client.get("/").text


def test_decisions_train_a_model_to_compare_promote_and_roll_back(studio, totals, tmp_path):
    rows, model, _ = totals
    install(studio, model, tmp_path)
    studio.post("features", rows)
    studio.file()
    fitted = live(studio)
    assert studio.client.post("/v1/models/retrain").status_code == 409

    for account, label in TOTALS.truth()["labels"].sort("label", "account").head(40).select("account", "label").rows():
        case = studio.client.post("/v1/cases", json={"account": account}).json()
        studio.act(case, "confirm" if label == "bot" else "clear")
    assert studio.client.post("/v1/models/retrain").status_code == 202
    assert retrain.retrain_if_wanted(studio.db, studio.settings)
    candidate = studio.get("/v1/models")["models"][1]
    new, old = (candidate["about"]["comparison"][side] for side in ("new", "live"))
    assert [(side["bots"]["accounts"], side["humans"]["accounts"]) for side in (new, old)] == [(30, 10)] * 2
    assert new["auc"] > 0.9
    assert "Confirmed bots found" in studio.client.get("/models").text
    assert live(studio) == fitted

    for path, version in ((f"{candidate['id']}/promote", candidate["version"]), ("rollback", fitted["version"])):
        assert studio.client.post(f"/v1/models/{path}").json() == {"live": version}
        assert refresh.refresh_if_due(studio.db, studio.settings)
        assert studio.account(account)["bots"]["model"] == version
    assert studio.client.post("/v1/models/rollback").status_code == 409


@on_sqlite
def test_a_promotion_outlasts_a_restart_with_the_same_model_file(studio, totals, tmp_path):
    _, model, _ = totals
    for each in (model, playtell.Model({})):
        install(studio, each, tmp_path)
    studio.client.post("/v1/models/rollback")
    install(studio, playtell.Model({}), tmp_path)
    assert live(studio)["version"] == model.version


@on_sqlite
def test_a_login_is_checked_in_the_request_and_not_stored(studio, inputs_model):
    def check(rows):
        return studio.client.post("/v1/check", json={"pointer": rows}).json()

    person = World(1, ("pointer",), seed=5).logs()["pointer"].drop("account")
    person = person.with_columns(pl.col("time").dt.epoch("ms") / 1000).to_dicts()
    assert check(SCRIPT)["verdict"] == "unknown"
    models.install(studio.db, inputs_model)
    assert [check(rows)["verdict"] for rows in (person, SCRIPT[:3], [])] == ["clear", "unknown", "unknown"]
    assert check(SCRIPT)["reasons"]
    assert "error" in check([{"x": 1}])
    assert studio.held().is_empty()


@on_sqlite
def test_confirmed_cheaters_retrain_anomalies(studio):
    world = World(20, ("movement",), 20 * 400, 2, shares=Shares(0, 0, 0, 0, 0))
    post_parquet(studio, "movement", world.logs()["movement"])
    studio.file()
    studio.find("anomalies", world.plays.unique("account").head(5).select("account", "session").to_dicts())
    for case in studio.queue():
        studio.act(case, "confirm")
    assert studio.client.post("/v1/models/retrain").status_code == 202
    assert retrain.retrain_if_wanted(studio.db, studio.settings)
    [candidate] = studio.get("/v1/models")["models"]
    assert candidate["about"]["anomalies_comparison"]["new"]["cheaters"]["accounts"] == 5
    assert "Confirmed cheaters found" in studio.client.get("/models").text
