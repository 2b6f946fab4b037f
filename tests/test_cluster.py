import os
import signal
from functools import partial

import polars as pl
import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal

import playtell
from playtell.runner import cluster


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as running:
        yield running


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    playtell.simulate(folder, accounts=40, rows=24_000, sessions=4)
    return folder


def test_findings_equal_the_local_ones_although_a_worker_is_killed(scheduler, logs, monkeypatch):
    original, passes, killed = cluster.ClusterPartitions.map, [], []

    def map_after_a_kill(self, *arguments):
        passes.append(1)
        if len(passes) == 3:
            killed.append(min(self.runner.client.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)
        return original(self, *arguments)

    expected = playtell.scan(logs)
    monkeypatch.setattr(cluster.ClusterPartitions, "map", map_after_a_kill)
    monkeypatch.setattr(cluster, "ClusterRunner", partial(cluster.ClusterRunner, rows_per_part=12_000))
    found = playtell.scan(logs, cluster=scheduler.scheduler_address)
    assert killed
    assert "Same address" in found.aliases["reasons"].str.join().item()
    assert list(found.answers) == ["bots", "aliases", "takeovers", "anomalies", "networks"]
    for question in found.answers:
        assert_frame_equal(found.frame(question), expected.frame(question), abs_tol=1e-5)


def test_the_workers_read_the_rows(scheduler, logs):
    rows = pl.scan_parquet(logs / "chat.parquet")
    height = rows.select(pl.len()).collect().item()
    with cluster.ClusterRunner(scheduler.scheduler_address, rows_per_part=height // 4) as runner:
        parts = runner.partition(rows, height, "account").map(lambda part: (os.getpid(), part.height))
    assert os.getpid() not in {process for process, _ in parts}
    assert sum(size for _, size in parts) == height


def test_a_malformed_address_is_the_users_error(logs):
    with pytest.raises(playtell.InputError, match="No Dask scheduler"):
        playtell.scan(logs, cluster="nonsense://127.0.0.1:1")
