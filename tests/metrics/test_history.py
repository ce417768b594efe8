"""Reading /shares apart from the polls, and storing it and /diag."""

import contextlib
import json
import threading
import tracemalloc

import psycopg
import pytest

from monster.metrics.exposition import Exporter
from monster.sources.slurm.client import Response
from monster.sources.slurm.shares import read_shares
from monster.store.clusters import copy_clusters, drop_cluster
from monster.store.database import Database
from monster.store.pruning import prune
from monster.store.session import Session
from tests.faults.conftest import eventually
from tests.faults.driven import Driven
from tests.harness import epoch, new_database
from tests.metrics.scraping import kept, sdiag_figures, sshare_accounts
from tests.replay import T0, diag
from tests.store.test_rollups import DAY, compress, on_every_server

ACCOUNTS = sshare_accounts(kept("fair_tree/sshare.txt").decode())


def asked(slurm):
    return sum(path.endswith("/shares") for path, _ in slurm.requests)


def minutes(db, view):
    return [(epoch(time) - T0) // 60 for time in db.column(f"SELECT DISTINCT time FROM {view} ORDER BY 1")]


def test_collect_once_stores_what_sdiag_and_sshare_say(db, whole_slurm, command):
    whole_slurm["shares"] = kept("classic/shares-42.json")
    assert command("collect", "--once", "--slurm-url", whole_slurm.url, "--database-url", db.url).status == 0
    # From `threads` on, the columns are in sdiag's order.
    assert db.row("SELECT * FROM scheduler")[4:] == tuple(
        sdiag_figures(kept("diag/sdiag.txt").decode()).values()
    )
    stored = {row.account: row for row in db.rows("SELECT * FROM fair_shares")}
    expected = sshare_accounts(kept("classic/sshare.txt").decode())
    assert len(stored) == len(expected)
    for account, figures in expected.items():
        assert list(stored[account.strip()][4:]) == pytest.approx(figures, abs=1e-6)
    assert [stored[name].parent for name in ("root", "physics", "lasers")] == [None, "root", "physics"]
    assert not db.rows(
        "SELECT attname FROM pg_attribute WHERE attrelid IN ('scheduler'::regclass, 'fair_shares'::regclass) "
        "AND (col_description(attrelid, attnum) IS NULL OR obj_description(attrelid, 'pg_class') IS NULL)"
    )


def test_a_failed_poll_of_shares_is_logged_and_fails_nothing_else(db, whole_slurm, rig):
    whole_slurm["diag"] = diag(T0)
    good, exporter = whole_slurm["shares"], Exporter([rig.collector], labelled=False)
    for minute in range(0, 16, 5):
        whole_slurm["shares"] = (500, b"{}") if minute == 10 else good
        assert rig.tick(T0 + 60 * minute) is rig.tick(T0 + 60 * minute, "shares") is None
        assert (b"slurm_account_fairshare" in exporter.text()) == (minute != 10)
    assert (asked(whole_slurm), minutes(db, "fair_shares")) == (4, [0, 5, 15])
    assert db.row("SELECT count(*), count(factor) FROM fair_shares") == (3 * len(ACCOUNTS), 0)
    assert db.column("SELECT ok FROM source_polls WHERE source = 'shares' ORDER BY time") == [1, 1, 0, 1]
    rig.tick(T0 + 3600)
    assert b"slurm_account_fairshare" not in exporter.text()


def test_slow_shares_hold_up_no_poll(db, whole_slurm, start_collector):
    answer, good = threading.Event(), whole_slurm["shares"]
    whole_slurm["shares"] = lambda _: answer.wait(60) and good
    start_collector(db.url, "--slurm-url", whole_slurm.url)
    eventually(lambda: asked(whole_slurm) and db.value("SELECT count(*) FROM polls WHERE ok") >= 3)
    assert (minutes(db, "fair_shares"), asked(whole_slurm)) == ([], 1)
    answer.set()
    eventually(lambda: minutes(db, "fair_shares"))


def test_shares_are_left_to_the_collector_that_polls_slurmctld(db, whole_slurm, rig, tmp_path):
    rig.tick(T0)
    with contextlib.closing(Driven(db.url, whole_slurm.url, data_dir=tmp_path, cluster="lab")) as standby:
        assert standby.tick(T0) is standby.tick(T0, "shares") is None
    assert asked(whole_slurm) == 0


@pytest.mark.parametrize("size", [1, 7, 4096])
def test_a_reply_may_be_cut_anywhere(size):
    body = kept("fair_tree/shares-40.json")
    assert b": Infinity" in body
    chunks = (body[start : start + size] for start in range(0, len(body), size))
    shares = read_shares(Response("/shares", 200, chunks))
    assert [each.account for each in shares] == [name.strip() for name in ACCOUNTS]


def test_a_huge_reply_is_never_held_whole():
    root, user, *_ = json.loads(kept("fair_tree/shares-40.json"))["shares"]["shares"]
    user = json.dumps(user | {"id": "ID"}, indent=4).encode()

    def chunks():
        yield b'{"shares": {"shares": ['
        for number in range(2, 5000):
            yield user.replace(b'"ID"', b"%d" % number) + b","
        yield json.dumps(root | {"effective_usage": float("nan")}).encode() + b'], "total_shares": 3}}'

    tracemalloc.start()
    try:
        (only,) = read_shares(Response("/shares", 200, chunks()))
        assert tracemalloc.get_traced_memory()[1] < 5000 * len(user) / 4
    finally:
        tracemalloc.stop()
    assert (only.account, only.effective_usage) == ("root", None)


@pytest.mark.parametrize(("field", "rows"), [("req_time", []), ("req_time_start", [None])])
def test_an_impossible_time_in_diag_fails_no_poll(db, whole_slurm, rig, field, rows):
    statistics = json.loads(whole_slurm["diag"])["statistics"]
    whole_slurm["diag"] = {"statistics": statistics | {field: 2**62}}
    assert rig.poll(T0).error is None
    assert db.column("SELECT counting_since FROM scheduler") == rows


def test_both_survive_the_spool(server, whole_slurm, tmp_path):
    driven = Driven(server.url, whole_slurm.url, data_dir=tmp_path / "data")
    whole_slurm["diag"] = diag(T0)
    server.crash()
    assert "waits in" in driven.tick(T0)
    driven.tick(T0, "shares")
    server.start()
    assert driven.tick(T0 + 300) is driven.tick(T0 + 300, "shares") is None
    driven.close()
    assert (minutes(server, "scheduler"), minutes(server, "fair_shares")) == ([0, 5], [0, 5])


@on_every_server
def test_retention_copy_and_drop_cover_both(db, whole_slurm, rig, monkeypatch):
    def both(database):
        return [database.rows(f"SELECT * FROM {view} ORDER BY 2, 3") for view in ("scheduler", "fair_shares")]

    rig.restart(interval=DAY)
    whole_slurm["diag"] = diag(T0)
    for day in (0, 40, 41):
        rig.poll(T0 + day * DAY)
        rig.tick(T0 + day * DAY, "shares")
    compress(db)
    rig.restart()
    monkeypatch.setattr("monster.store.retention.server_time", lambda bulk: rig.now)
    prune(rig.writer.session, "lab", 60, 5)
    assert minutes(db, "scheduler") == minutes(db, "fair_shares") == [40 * 1440, 41 * 1440]
    assert minutes(db, "source_polls") == [40 * 1440, 41 * 1440]
    with (
        new_database(db.url) as target,
        psycopg.connect(db.url, autocommit=True) as source,
        contextlib.closing(Session(Database(target.url))) as session,
    ):
        copy_clusters(source, session, lambda *_: None)
        assert both(target) == both(db)
    drop_cluster(rig.writer.session, "lab")
    for table in ("diagnostics", "fair_shares", "source_polls", "source_marks"):
        assert db.value(f"SELECT count(*) FROM monster_data.{table}") == 0
