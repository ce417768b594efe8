"""Compares the database with the simulator's own record of what happened."""

import contextlib
from collections import Counter

from monster.demo.server import serve
from tests.harness import Rig, epoch


@contextlib.contextmanager
def collecting(db, cluster, serving=None, **settings):
    with serve(cluster, clock=lambda: rig.now, **(serving or {})) as server:
        rig = Rig(db, server.url, **settings)
        rig.server = server
        with contextlib.closing(rig):
            yield rig


def stored_history(db):
    """Everything that must not depend on how the polls were made or written."""
    return {
        view: Counter(map(repr, db.rows(f"SELECT {columns} FROM {view}")))
        for view, columns in {
            "jobs": "job_id, submit_time, array_job_id, array_task_id, array_task_count, state, user_name, "
            "cpus, memory_mib, gpus, node_list, start_time, end_time, exit_code, restarts, estimated",
            "allocations": "*",
            "node_states": "*",
            "node_capacity": "*",
            "node_samples": "*",
            "cluster_capacity": "*",
        }.items()
    }


def assert_history_is_true(db, cluster):
    """Where a stored row is not marked as an estimate, it is exactly what happened."""
    runs = {(run.job_id, run.submit_time): run for run in cluster.history.runs}
    stored = {(job.job_id, epoch(job.submit_time)): job for job in db.rows("SELECT * FROM jobs")}
    # A run that began and was requeued between two polls leaves no trace in slurmctld.
    assert {run.state for key, run in runs.items() if key not in stored} <= {"REQUEUED"}
    for key, job in stored.items():
        run = runs[key]
        assert (job.state, job.user_name, job.account) == (run.state, run.user_name, run.account)
        if not job.estimated:
            assert (epoch(job.start_time), epoch(job.end_time)) == (run.start_time, run.end_time)
            assert (job.array_job_id, job.array_task_id) == (run.array_job_id, run.array_task_id)
    held = db.rows("SELECT * FROM allocations")
    assert {(a.job_id, epoch(a.submit_time)) for a in held} == {
        k for k, job in stored.items() if job.start_time
    }
    rows = {
        (
            a.job_id,
            epoch(a.submit_time),
            a.node,
            a.cpus,
            a.memory_mib,
            a.gpus,
            epoch(a.start_time),
            epoch(a.end_time),
        )
        for a in held
        if not a.estimated
    }
    true_rows = {
        (h.job_id, h.submit_time, h.node, h.cpus, h.memory_mib, h.gpus, h.start_time, h.end_time)
        for h in cluster.history.holdings
    }
    assert rows - true_rows == set()
    assert {row for row in true_rows if row[-1] is None} <= rows
    assert len(rows) > 0.8 * len(true_rows)


def exact_part(snapshot):
    """What must not lag when only some jobs are fetched."""
    fields = ("submit_time", "state", "flags", "array_task_id", "array_task_count", "start_time", "end_time")
    return {
        job_id: ([getattr(each.run, name) for name in (*fields, "resize_time", "restarts")], each.allocations)
        for job_id, each in snapshot.jobs.items()
    }
