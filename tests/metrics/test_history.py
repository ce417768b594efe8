"""Reading /shares apart from the polls, and storing it and /diag."""

import contextlib
import json
import threading
import tracemalloc

import psycopg
import pytest

from monster.slurm.client import Response
from monster.slurm.shares import read_shares
from monster.store.database import Database
from monster.store.rollups import tidy
from monster.store.session import Session
from monster.store.upkeep import copy_clusters, drop_cluster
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


def test_collect_once_stores_what_sdiag_and_sshare_say(db, whole_slurm, command, monkeypatch):
    monkeypatch.setattr("monster.cli.commands.collect._ONCE_SHARES_SECONDS", 60)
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


def test_shares_are_asked_and_stored_every_five_minutes(db, whole_slurm, rig):
    rig.poller.watch_shares(30)
    whole_slurm["diag"] = diag(T0)
    good = whole_slurm["shares"]
    for minute in range(16):
        whole_slurm["shares"] = (500, b"{}") if minute == 10 else good
        assert rig.poll(T0 + 60 * minute).error is None
        assert (rig.poller.fair_shares() is None) == (10 <= minute < 15)
    assert (asked(whole_slurm), minutes(db, "fair_shares")) == (4, [0, 5, 15])
    assert minutes(db, "scheduler") == list(range(16))
    assert db.row("SELECT count(*), count(factor) FROM fair_shares") == (3 * len(ACCOUNTS), 0)
    rig.now += 3600
    assert rig.poller.fair_shares() is None


def test_slow_shares_hold_up_no_poll_and_go_with_a_later_one(db, whole_slurm, rig):
    rig.poller.watch_shares()
    answer, good = threading.Event(), whole_slurm["shares"]
    whole_slurm["shares"] = lambda _: answer.wait(60) and good
    assert [rig.poll(T0 + 60 * minute).error for minute in (0, 6)] == [None, None]
    assert (minutes(db, "fair_shares"), eventually(lambda: asked(whole_slurm))) == ([], 1)
    answer.set()
    eventually(rig.poller.fair_shares)
    rig.poll(T0 + 7 * 60)
    assert minutes(db, "fair_shares") == [7]


def test_other_readers_of_slurm_leave_shares_alone(whole_slurm, rig):
    assert (rig.poll(T0).fair_shares, asked(whole_slurm)) == (None, 0)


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
    driven.collector.poller.watch_shares(30)
    whole_slurm["diag"] = diag(T0)
    server.crash()
    assert "waits in" in driven.tick(T0)
    server.start()
    assert driven.tick(T0 + 60) is None
    driven.close()
    assert (minutes(server, "scheduler"), minutes(server, "fair_shares")) == ([0, 1], [0])


@on_every_server
def test_retention_copy_and_drop_cover_both(db, whole_slurm, rig):
    def both(database):
        return [database.rows(f"SELECT * FROM {view} ORDER BY 2, 3") for view in ("scheduler", "fair_shares")]

    rig.restart(interval=DAY)
    rig.poller.watch_shares(30)
    for day in (0, 40, 41):
        rig.poll(T0 + day * DAY)
    compress(db)
    tidy(rig.writer.session, "lab", 60, 5)
    assert minutes(db, "scheduler") == minutes(db, "fair_shares") == [40 * 1440, 41 * 1440]
    with (
        new_database(db.url) as target,
        psycopg.connect(db.url, autocommit=True) as source,
        contextlib.closing(Session(Database(target.url))) as session,
    ):
        copy_clusters(source, session, lambda *_: None)
        assert both(target) == both(db)
    drop_cluster(rig.writer.session, "lab")
    for table in ("diagnostics", "fair_shares"):
        assert db.value(f"SELECT count(*) FROM monster_data.{table}") == 0
