import html
import runpy
from pathlib import Path

import polars as pl
import pytest
from arena import honest
from service.harness import Studio, in_chromium

import playtell
from playtell import questions
from playtell.service.scoring.refresh import refresh
from playtell.service.store.database import Database


@pytest.fixture
def rows():
    questions.register(runpy.run_path(str(Path(__file__).parents[2] / "examples" / "afk_question.py"))["QUESTION"])
    rows = honest(3)
    away = pl.col("session") == rows["session"][0]
    yield rows.with_columns(pl.when(away).then(0.0).otherwise(pl.col("x", "y")).name.keep())
    del questions.QUESTIONS["afk"]


@in_chromium
def test_one_short_module_gets_its_file_its_report_page_and_a_place_in_the_model(rows, tmp_path, page):
    playtell.train({"movement": rows}, only="afk", out=tmp_path / "afk.playtell")
    findings = playtell.scan({"movement": rows}, model=tmp_path / "afk.playtell", out=tmp_path / "out")
    first = pl.read_csv(tmp_path / "out" / "afk.csv", infer_schema=False).row(0, named=True)
    steps = rows.filter(session=rows["session"][0]).height - 1
    assert (first["session"], first["verdict"]) == (rows["session"][0], "flagged")
    assert first["reasons"] == f"Stands still on {steps} of {steps} steps."
    assert (findings.afk["verdict"] != "clear").sum() == 1
    page.goto((tmp_path / "out" / "report.html").as_uri() + "#afk")
    page.get_by_text("Stands still on").locator("visible=true").first.wait_for()
    assert "Was the player away?" in page.inner_text("body")


def test_it_gets_cases_in_the_console(rows, tmp_path):
    with Database(str(tmp_path / "playtell.db")) as db:
        studio = Studio(db)
        studio.post("movement", rows)
        refresh(db, studio.settings)
        [case] = studio.get("/v1/cases", question="afk")
        assert case["reasons"][0].startswith("Stands still on")
        assert studio.account(case["account"])["afk"]["verdict"] == "flagged"
        assert "Was the player away?" in studio.client.get(f"/cases/{case['id']}").text

        studio.act(case, "clear")
        refresh(db, studio.settings)
        assert (studio.account(case["account"])["afk"]["verdict"], studio.get("/v1/cases", question="afk")) == (
            "clear",
            [],
        )


def test_a_finding_that_was_settled_in_a_report_raises_no_case(rows, tmp_path):
    account, session = rows.select("account", "session").row(0)
    with Database(str(tmp_path / "playtell.db")) as db:
        studio = Studio(db)
        studio.post("movement", rows)
        settled = {"account": account, "label": "confirmed", "question": "afk", "session": session}
        studio.post("labels", [settled, {"account": account, "label": "banned", "reason": "leaving"}])
        refresh(db, studio.settings)
        assert (studio.account(account)["afk"]["verdict"], studio.get("/v1/cases", question="afk")) == ("flagged", [])
        assert '"label": "banned"' in html.unescape(studio.client.get("/account", params={"id": account}).text)
