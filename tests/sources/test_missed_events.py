"""Accounting repairs what polls did not see. Times are seconds after T0."""

from collections import Counter

import pytest

from monster.collect import loading
from tests.demo.scenarios import START, eventful
from tests.replay import T0, job
from tests.simulated import collecting
from tests.store.test_accounting import row
from tests.store.test_runs import done, held, runs

AGAIN = {"submit_time": T0 + 100, "start_time": T0 + 110, "restart_cnt": 1}
SUSPENDED = {"job_state": ["SUSPENDED"], "suspend_time": T0 - 20, "pre_sus_time": 30}


def test_a_suspension_that_a_requeue_wiped_out_is_not_usage(db, load, see):
    see(0, job(1))
    see(120, job(1, **AGAIN))
    first = row(1, "REQUEUED", end=98, more={"suspended_seconds": 30})
    load(first)
    assert held(db, "cpus") == [(2, True, -50, 68), (0, True, 68, 98), (2, False, 110, None)]
    assert db.value("SELECT elapsed_seconds FROM jobs WHERE state = 'REQUEUED'") == 118
    assert load(first) == load(row(1, "REQUEUED", end=98)) == {}


def test_a_resumption_that_a_requeue_wiped_out_is_usage(db, load, see):
    see(0, job(1, **SUSPENDED))
    see(120, job(1, **AGAIN))
    first = row(1, "REQUEUED", end=98, more={"suspended_seconds": 30})
    load(first)
    assert held(db, "cpus")[:3] == [(2, False, -50, -20), (0, True, -20, 10), (2, True, 10, 98)]
    assert load(first) == {}


def test_a_suspension_that_was_seen_stays_where_it_was(db, load, see):
    see(60, done(1, 50, suspend_time=T0 + 10, pre_sus_time=30))
    load(row(1, more={"suspended_seconds": 30}))
    assert held(db, "cpus") == [(2, False, -50, -20), (0, False, -20, 10), (2, False, 10, 50)]


def test_a_job_cancelled_while_suspended_ends_where_accounting_ends_it(db, load, see):
    see(0, job(1, **SUSPENDED))
    see(60, done(1, -20, state="CANCELLED", suspend_time=T0 - 20, pre_sus_time=30))
    load(row(1, "CANCELLED", end=-20))
    assert held(db, "cpus") == [(2, False, -50, -20)]


@pytest.mark.parametrize("accounting_first", [True, False])
def test_a_requeue_that_polls_did_not_notice(db, load, see, accounting_first):
    """Fetching by id goes on giving the first run until the job is refreshed or ends."""
    first = row(1, "PREEMPTED", end=98)
    for at in (0, 120, 180):
        see(at, job(1))
    if accounting_first:
        load(first)
    see(240, job(1))
    see(300, done(1, 290, **AGAIN))
    load(first, row(1, submit=100, start=110, end=290))
    assert runs(db) == [("PREEMPTED", -50, 98, False), ("COMPLETED", 110, 290, False)]
    assert held(db, "cpus") == [(2, False, -50, 98), (2, False, 110, 290)]


@pytest.mark.parametrize("seed", [1, 2])
def test_rare_polls_by_id_and_accounting_give_each_run_its_cpu_seconds(db, always_by_id, seed):
    cluster, rows = eventful(seed, resize=0, suspend=0.5, requeue=0.5), []
    cluster.accounting.on_row = rows.append
    with collecting(db, cluster) as rig:
        for now in range(START, START + 3000, 200):
            name = rig.poll(now).cluster
        loading.load(rig.writer.session, name, rows)
    expected = Counter({each.run.key: each.run.cpus * each.elapsed_seconds for each in rows})
    stored = db.rows(
        """SELECT job_id, extract(epoch FROM submit_time),
                  extract(epoch FROM sum(cpus * (end_time - start_time)))
           FROM allocations GROUP BY 1, 2"""
    )
    assert sum(each.run.state == "REQUEUED" and each.suspended_seconds > 0 for each in rows) > 2
    assert Counter({key: run[2] for run in stored if (key := (run[0], int(run[1]))) in expected}) == expected
