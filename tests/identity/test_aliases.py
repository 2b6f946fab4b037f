import numpy as np
import polars as pl
import pytest
from identity.players import CROWD, HABITS, crowd, dated, plain, played, suspects
from polars.testing import assert_frame_equal

import playtell
from playtell import api
from playtell.errors import InputError
from playtell.jobs import open_job
from playtell.learning import neighbours
from playtell.pictures import Card, Network
from playtell.runner import LocalRunner
from playtell.scorers.identity import windows as sampling
from playtell.scorers.identity.aliases import Aliases, extended
from playtell.scorers.identity.pairs import Null
from playtell.scorers.identity.presence import linked_groups
from playtell.scorers.identity.trials import IdentitySettings
from playtell.signals import Dataset
from playtell.simulation import World
from playtell.simulation.cast import DAY, Shares

TWINS = crowd(4) | {100: [3] * 4}


def aliases(logs, **settings):
    return playtell.scan(logs, only="aliases", **settings).aliases


def links(rows, verdict="flagged"):
    return set(rows.filter(verdict=verdict).select("account_a", "account_b").rows())


def in_one_session(rows, later_by=0):
    shared = pl.col("session").is_in(["3-0", "100-0"])
    return rows.with_columns(
        session=pl.when(shared).then(pl.lit("final")).otherwise("session"),
        time=pl.col("time") + (pl.col("session") == "100-0") * later_by,
    )


def test_an_alias_with_other_hotkeys_and_a_single_game_is_found():
    found = aliases({"actions": played(crowd(4) | {100: [3] * 4, 101: [8]})})
    assert links(found) == {("100", "3"), ("101", "8")}
    assert found["person"].head(2).to_list() == [1, 2]
    assert found["reasons"].drop_nulls().str.starts_with("They are alike in").all()
    assert "each is the other's closest match among 42 accounts" in found["reasons"][0]
    assert pl.concat([found["account_a"], found["account_b"]]).unique_counts().min() >= 10


def test_the_others_in_a_reason_are_the_accounts_that_were_compared():
    rows, idle = played(crowd(4) | {100: [3] * 4}), played({n: [n] for n in range(200, 260)}, size=25)
    first = aliases({"actions": pl.concat([rows, idle])}).row(0, named=True)
    assert f"none of {CROWD - 1} others come as close" in first["reasons"]
    assert f"closest match among {CROWD + 1} accounts" in first["reasons"]


def test_a_clean_population_stays_within_the_budget():
    found = aliases({"hands": plain({account: [account] * 3 for account in range(1000)}, noise=1)})
    assert len(links(found)) <= 2
    assert len(links(found, "review")) <= 10


def test_a_few_strangers_are_neither_linked_nor_cleared():
    for salt in range(8):
        found = aliases({"hands": plain({n: [n] * 6 for n in range(4 + salt % 2)}, salt=salt)})
        assert set(found["verdict"]) == {"unknown"}
        assert found["score"].null_count() == 0
        assert found["reasons"].str.starts_with("There are too few accounts").all()


def test_a_pair_that_stands_out_among_a_dozen_is_queued():
    found = aliases({"hands": plain({n: [n] * 6 for n in range(12)} | {100: [3] * 6})})
    assert suspects(found).select("account_a", "account_b").rows() == [("100", "3")]


def test_the_null_follows_the_runners_up_as_far_as_they_are_trusted():
    settings, rng = IdentitySettings(), np.random.default_rng(0)
    second_arrival = rng.gamma(2, size=20_000)
    runners_up = 3 - 1.1 * np.log(second_arrival / 0.5)
    checked = Null.checked(runners_up, 1, settings)
    assert (checked.onset, checked.scale) == pytest.approx((3, 1.1), abs=0.06)
    assert Null.checked(runners_up, 0, settings) == Null(settings.null_onset, settings.null_scale)


def test_crowds_of_lookalikes_in_a_weak_signal_are_not_linked():
    people = {account: [account] * 6 for account in range(120)}
    own, shared = plain(people, noise=6), plain({n: [500 + n // 6] * 6 for n in people}, noise=0)
    found = aliases({"hands": own.with_columns(own[HABITS] + 2 * shared[HABITS])})
    assert suspects(found).height <= 1


def test_accounts_known_from_one_sitting_stop_at_review():
    games = plain(crowd(4) | {100: [77], 101: [77]}, windows=6)
    lines = plain(TWINS).with_columns(pl.col("time") % DAY / 60)
    for rows, pair in (games, ("100", "101")), (lines, ("100", "3")):
        first = aliases({"hands": rows}).row(0, named=True)
        assert (first["account_a"], first["account_b"], first["verdict"]) == (*pair, "review")
        assert "known from one sitting" in first["reasons"]
    assert links(aliases({"hands": dated(lines.with_columns(pl.col("time") + plain(TWINS)["time"]))})) == {("100", "3")}


def test_a_scrap_of_play_on_another_day_is_no_second_sitting():
    games = dated(plain(crowd(4) | {100: [77, 77], 101: [77, 77]}, windows=30))
    place, rows = pl.int_range(pl.len()).over("account"), pl.len().over("account")
    scraps = games.filter(~pl.col("account").is_in(["100", "101"]) | (place < 0.51 * rows))
    whole, cut = (aliases({"hands": each}).row(0, named=True) for each in (games, scraps))
    assert [(row["account_a"], row["verdict"]) for row in (whole, cut)] == [("100", "flagged"), ("100", "review")]
    assert "known from one sitting" in cut["reasons"]


def test_accounts_that_met_are_different_people():
    rows = in_one_session(plain(TWINS))
    assert not links(aliases({"hands": rows}))
    assert not links(aliases({"hands": dated(rows)}))


def test_one_session_at_different_times_is_no_meeting():
    assert links(aliases({"hands": dated(in_one_session(plain(TWINS), later_by=3600))})) == {("100", "3")}


def test_numbered_sessions_are_no_meetings():
    rows = plain(TWINS).with_columns(pl.col("session").str.split("-").list.last())
    rows = rows.with_columns(pl.col("time") + pl.col("account").cast(int) % 97 * 3600)
    assert links(aliases({"hands": rows})) == links(aliases({"hands": dated(rows)})) == {("100", "3")}


def test_known_alts_are_not_findings_but_join_their_group():
    owners = pl.DataFrame({"account": ["3", "100"], "owner": ["x", "x"]})
    found = aliases({"hands": plain(TWINS | {101: [3] * 4}), "owners": owners})
    assert links(found) == {("100", "101"), ("101", "3")}
    assert set(found.filter(verdict="flagged")["person"]) == {1}
    assert found.filter(account_a="100", account_b="3").is_empty()


def test_a_match_with_a_banned_account_is_called_evasion():
    bans = pl.DataFrame({"account": ["3"], "reason": ["abuse"]})
    first = aliases({"hands": plain(TWINS)}, labels=bans).row(0, named=True)
    assert first["evader"] == "100"
    assert first["reasons"].startswith("Likely ban evasion: 100 plays like 3")


@pytest.mark.parametrize(
    ("days", "evader", "ending"), [(10, None, "was gone before that one came"), (2, "100", "was last seen before it")]
)
def test_play_that_ended_before_the_banned_accounts_is_not_called_evasion(days, evader, ending):
    rows = dated(plain(TWINS).with_columns(pl.col("time") + (pl.col("account") != "100") * (days + 0.5) * DAY))
    first = aliases({"hands": rows}, labels=pl.DataFrame({"account": ["3"], "reason": ["abuse"]})).row(0, named=True)
    assert first["evader"] == evader
    assert first["reasons"].startswith(f"100 plays like 3, which is banned, but {ending}.")


def test_an_exempt_account_is_neither_learned_from_nor_reported():
    labels = pl.DataFrame({"account": ["100"], "label": ["exempt"]})
    rows = plain(TWINS)
    assert_frame_equal(
        aliases({"hands": rows}, labels=labels), aliases({"hands": rows.filter(pl.col("account") != "100")})
    )


def test_like_lists_the_nearest_accounts():
    found = playtell.scan({"hands": plain(TWINS)}, like="3").aliases
    assert found["account_a"].to_list() == ["3"] * 10
    assert found["account_b"][0] == "100"
    with pytest.raises(InputError, match="no account 'nobody'"):
        playtell.scan({"hands": plain(TWINS)}, like="nobody")


def test_accounts_are_compared_in_whichever_signals_they_share():
    hands, feet = plain(crowd(4) | {100: [3] * 4}), plain(crowd(4) | {101: [8] * 4}, salt=1)
    assert links(aliases({"hands": hands, "feet": feet})) == {("100", "3"), ("101", "8")}


def test_two_weak_signals_beat_either():
    people = {account: [account % 150] * 2 for account in range(200)}
    logs = {name: plain(people, noise=2.8, salt=salt) for salt, name in enumerate(["hands", "feet"])}

    def hits(names):
        top = aliases({name: logs[name] for name in names}).head(50)
        return ((top["account_a"].cast(int) - top["account_b"].cast(int)).abs() == 150).sum()

    assert hits(logs) > max(hits(["hands"]), hits(["feet"])) + 5


def test_a_signal_that_tells_people_apart_poorly_stops_at_review():
    blurred = plain(
        {account: [account] * 12 for account in range(60)} | {3: [3] * 80, 100: [3] * 80}, windows=2, noise=3.2
    )
    findings = playtell.scan({"hands": blurred}, only="aliases", false_alarms=0.02)
    first = findings.aliases.row(0, named=True)
    assert (first["account_a"], first["account_b"], first["verdict"]) == ("100", "3", "review")
    assert "stops at review, because strangers often look alike" in first["reasons"]
    assert any("hands alone stops at review" in note for note in findings.summary["questions"]["aliases"]["notes"])


def test_accounts_steadier_than_people_stop_at_review():
    steady = plain({100: [77] * 4, 101: [77] * 4}, noise=0.6, first_day=9)
    first = aliases({"hands": pl.concat([plain(crowd(4), noise=1.2), steady])}).row(0, named=True)
    assert (first["account_a"], first["account_b"], first["verdict"]) == ("100", "101", "review")
    assert "may share a program" in first["reasons"]


def test_a_new_account_that_follows_an_old_one_is_said_to():
    rows = dated(pl.concat([plain(crowd(4)), plain({100: [3] * 4}, first_day=10)]))
    assert "100 was first seen 7 days after 3 was last seen" in aliases({"hands": rows})["reasons"][0]


def test_folders_count_equally_in_training(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "LEAST_FROM_A_FOLDER", 100)
    for name, accounts, level in ("small", range(20), 0), ("large", range(100, 300), 10):
        (tmp_path / name).mkdir()
        rows = plain({n: [n] * 4 for n in accounts}).with_columns(habit0=pl.lit(float(level)))
        rows.write_parquet(tmp_path / name / "hands.parquet")
    with open_job([tmp_path / "small", tmp_path / "large"], {}, folders_are_sources=True) as job:
        (view, _) = Aliases().fit(job).signals["hands"].projections
    assert view.centre[0] == pytest.approx(5)


def test_a_model_from_other_accounts_finds_aliases():
    model = playtell.train({"hands": plain({n: [n] * 4 for n in range(500, 560)})}, only="aliases")
    assert links(aliases({"hands": plain(TWINS)}, model=playtell.Model.from_bytes(model.to_bytes()))) == {("100", "3")}


def test_the_accounts_of_one_program_are_not_called_one_person():
    logs = World(100, ("actions",), sessions=4, shares=Shares(bots=0.18, aliases=0)).logs()
    findings = playtell.scan(logs, only="bots,aliases")
    assert suspects(findings.aliases).height <= 1
    assert any("a program, not a person" in note for note in findings.summary["questions"]["aliases"]["notes"])


def test_a_pair_is_shown_side_by_side_and_in_its_group():
    with open_job([{"hands": plain(TWINS | {101: [3] * 4})}], {"only": "aliases"}) as job:
        answer = api.answer(job).answers["aliases"]
        (pictures,) = answer.illustrate(answer.rows.head(1))
    assert [type(picture) for picture in pictures] == [Card, Network]
    assert sorted(pictures[-1].nodes) == ["100", "101", "3"]
    assert len(pictures[-1].edges) == 3


def test_logs_too_large_to_learn_from_whole_give_the_same_in_any_partitions(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_WINDOWS", 600)
    monkeypatch.setattr(sampling, "VALUES_A_CHUNK", 3000)
    with open_job([{"hands": plain(crowd(12) | {100: [3] * 4, 5: [5] * 11 + [77]})}], {}) as job:
        whole = api.answer(job)
        with LocalRunner(rows_per_part=300, rows_in_memory=0) as runner:
            parted = api.answer(type(job)(Dataset(job.data.logs, runner)))
    assert links(whole.aliases) == {("100", "3")}
    assert whole.takeovers["session"][0] == "5-11"
    assert_frame_equal(whole.aliases, parted.aliases, check_exact=True)
    assert_frame_equal(whole.takeovers, parted.takeovers, check_exact=True)


@pytest.mark.parametrize("accounts", [1000, 70_000, 1_000_000])
def test_a_few_plain_aliases_do_not_extend_the_queue_among_any_number_of_accounts(accounts):
    true, chance = accounts // 100, np.arange(1, accounts // 10)
    surprise = np.r_[np.full(true, 8.0), np.log10(accounts / 2 / chance)]
    pairs = pl.DataFrame({"surprise": surprise}).with_columns(
        a=2 * pl.row_index(), b=2 * pl.row_index() + 1, known=False
    )
    queued = extended(pairs, accounts, IdentitySettings())["least"].count()
    assert true <= queued <= 1.2 * true


def test_one_link_does_not_chain_two_groups():
    triangles = [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5)]
    assert linked_groups([*triangles, (2, 3), (6, 0)], 8).tolist() == [1, 1, 1, 2, 2, 2, 0, 0]


def test_neighbours_are_those_of_all_pairs(monkeypatch):
    monkeypatch.setattr(neighbours, "TILE", 64)
    vectors = np.random.default_rng(0).standard_normal((300, 8), np.float32)
    products = vectors @ vectors.T - np.diag(np.full(300, np.inf))
    expected = np.argsort(-products, axis=1)[:, : neighbours.NEIGHBOURS]
    assert (neighbours.nearest(vectors, np.ones(300), np.ones(2)) == expected).all()


def test_neighbours_share_a_view_and_are_scaled_by_which():
    rng = np.random.default_rng(0)
    vectors, has, scales = rng.standard_normal((200, 8), np.float32), rng.integers(1, 4, 200), np.array([0, 1, 2, 0.5])
    shared = has[:, None] & has
    products = np.where((shared > 0) & ~np.eye(200, dtype=bool), vectors @ vectors.T * scales[shared], -np.inf)
    assert (neighbours.nearest(vectors, has, scales) == np.argsort(-products)[:, : neighbours.NEIGHBOURS]).all()


def test_the_index_finds_close_pairs_across_signals_and_the_same_every_time(monkeypatch):
    monkeypatch.setattr(neighbours, "CELLS_A_ROOT", 0.5)
    monkeypatch.setattr(neighbours, "SEARCHED_CELLS", 8)
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.standard_normal((500, 32), np.float32), (2, 1))
    vectors += 0.3 * rng.standard_normal(vectors.shape, np.float32)
    has, scales = np.repeat([1, 3, 2], [900, 95, 5]), np.array([0, 1, 1, 0.7])
    exact = neighbours.nearest(vectors, has, scales)
    monkeypatch.setattr(neighbours, "MOST_EXACT", 100)
    found = neighbours.nearest(vectors, has, scales)
    assert (found[:, 0] == exact[:, 0]).mean() > 0.98
    assert (found[995:] == exact[995:]).all()
    assert (found == neighbours.nearest(vectors, has, scales)).all()
    assert all(len(set(row)) == len(row) for row in found.tolist())
