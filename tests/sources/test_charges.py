"""A poll stores the billing units and CPUs that accounting charges. Times are seconds after T0."""

import pytest
from msgspec.structs import replace

from monster.parse import correlate
from tests.replay import T0, job, node, pending
from tests.store.test_accounting import row
from tests.store.test_runs import done, held, runs

# As Slurm gives `-c2 --mem=9G` and `-c1 --mem=1G` under TRESBillingWeights=CPU=0.5,Mem=0.1G.
WEIGHTED = {"billable_tres": 1.9, "tres_alloc_str": "cpu=2,mem=9G,node=1,billing=1"}
CHEAP = {"billable_tres": 0.6, "tres_alloc_str": "cpu=1,mem=1G,node=1"}


def billing(db):
    return db.column("SELECT billing FROM jobs ORDER BY job_id")


def test_a_poll_bills_whole_units(db, see):
    see(60, done(1, 50, **WEIGHTED), done(2, 50, {"n1": 1}, **CHEAP))
    assert billing(db) == [1, 0]
    assert db.value("SELECT sum(billing_hours) * 3600 FROM hourly_usage") == pytest.approx(100)
    ended = "SELECT sum(billing_hours) * 3600 FROM outcomes(to_timestamp(%s), to_timestamp(%s))"
    assert db.value(ended, T0, T0 + 60) == pytest.approx(100)


def test_a_run_that_never_started_has_no_billing_from_any_source(db, load, see):
    see(0, pending(1))
    load(row(2, "CANCELLED", start=None, billing=4))
    assert billing(db) == [None, None]


def test_billing_that_a_tres_list_omits_is_zero_once_slurm_has_billing(db, load):
    years = 400 * 86_400
    load(
        row(1, submit=-years, start=-years, end=9 - years, allocated_tres="cpu=2"),
        row(2, allocated_tres="cpu=2"),
        row(3, allocated_tres="billing=1,cpu=2", billing=1),
        row(4),
    )
    load(row(5, allocated_tres="cpu=2", command="sbatch job.sh"))
    assert billing(db) == [None, 0, 1, None, 0]


def spooled(slurm, rig, *jobs, **wrong):
    """A poll as it waits in an older spool: with slurmctld's fraction, and the CPUs that it lists."""
    slurm.show(jobs=jobs)
    rig.now = T0 + 60
    snapshot = rig.poller.poll()
    jobs = {job_id: replace(each, run=replace(each.run, **wrong)) for job_id, each in snapshot.jobs.items()}
    return replace(snapshot, jobs=jobs)


@pytest.mark.parametrize(("polled", "charged", "expected"), [(1.9, 1, 1), (0.6, None, 0)])
def test_accounting_overrules_a_polled_fraction(db, slurm, rig, load, polled, charged, expected):
    rig.writer.write(spooled(slurm, rig, done(1, 50), billing=polled))
    load(row(1, billing=charged))
    assert billing(db) == [expected]


def test_a_spooled_job_can_be_mended(db, slurm, rig):
    wrong = {"billing": 1.9, "allocated_tres": "cpu=8,billing=1", "cpus": 8}
    snapshot = spooled(slurm, rig, done(1, 50, {"n1": 6}), done(2, 50, {"n1": 3, "n2": 3}), **wrong)
    jobs = {job_id: correlate.as_accounted(each) for job_id, each in snapshot.jobs.items()}
    rig.writer.write(replace(snapshot, jobs=jobs))
    assert billing(db) == [1, 1]
    shares = db.rows("SELECT job_id, cpus, estimated FROM allocations ORDER BY job_id, node")
    assert shares == [(1, 8, False), (2, 4, True), (2, 4, True)]


def sized(cpus, units):
    return {"tres_alloc_str": f"cpu={cpus},billing={units}", "billable_tres": units}


@pytest.mark.parametrize("events", ["a", "pq", "pe", "pqe", "pqea", "pqae", "ea", "qae", "pa", "pga"])
def test_a_job_that_shrinks_keeps_the_billing_of_its_earlier_size(db, load, see, events):
    """It runs 60 s at 9 units and then 40 s at 2.

    Polls see it before the resize (p), after it (q), at its end (e) or gone (g). Accounting is (a).
    """
    shrunk = {"resize_time": T0 + 10, **sized(4, 2)}
    rows = [
        row(1, "RESIZING", end=10, nodes="n[1-2]", cpus=6, billing=9),
        row(1, submit=10, start=10, cpus=4, billing=2),
    ]
    for event in events:
        if event == "p":
            see(0, job(1, {"n1": 4, "n2": 2}, **sized(6, 9)))
        elif event == "q":
            see(50, job(1, {"n1": 4}, **shrunk))
        elif event == "e":
            see(60, done(1, 50, {"n1": 4}, **shrunk))
        elif event == "g":
            see(900)
        else:
            load(*rows)
    for _ in range(2):
        for function in ("usage_hours", "allocations_during"):
            units = f"SELECT sum(billing_hours) * 3600 FROM {function}(to_timestamp(%s), to_timestamp(%s))"
            assert db.value(units, T0 - 100, T0 + 50) == pytest.approx(60 * 9 + 40 * 2), function
        load(*rows)
    assert load(*rows) == {}


def on_cores(name, cores, version):
    """A share of a node with two sockets of four cores."""
    sockets = {socket: [core - 4 * socket for core in cores if core // 4 == socket] for socket in (0, 1)}
    if version == 40:
        listed = {s: {"cores": dict.fromkeys(held, "allocated")} for s, held in sockets.items() if held}
        return {"nodename": name, "sockets": listed, "memory_allocated": 1}
    listed = [
        {
            "index": socket,
            "cores": [
                {"index": n, "status": ["ALLOCATED" if n in held else "UNALLOCATED"]} for n in range(4)
            ],
        }
        for socket, held in sockets.items()
    ]
    return {"name": name, "cpus": {"count": len(cores)}, "memory": {"allocated": 1}, "sockets": listed}


@pytest.mark.parametrize("version", [40, 42])
@pytest.mark.parametrize(
    ("cores", "charged", "expected"),
    [
        ({"n1": range(6)}, 8, [("n1", 8, False)]),
        ({"n1": range(5), "n2": range(1)}, 12, [("n1", 8, False), ("n2", 4, False)]),
        ({"n1": range(3), "n2": range(1)}, 16, [("n1", 8, False), ("n2", 8, False)]),
        ({"n1": range(4), "n2": range(2)}, 9, [("n1", 6, True), ("n2", 3, True)]),
    ],
    ids=["one node", "whole sockets", "whole nodes", "neither"],
)
def test_shares_add_up_to_the_cpus_that_are_charged(db, slurm, rig, version, cores, charged, expected):
    shares = [on_cores(name, listed, version) for name, listed in cores.items()]
    resources = {"allocated_nodes": shares} if version == 40 else {"nodes": {"allocation": shares}}
    tres = f"cpu={charged},node={len(cores)}"
    record = done(1, 50, dict.fromkeys(cores, 1), tres_alloc_str=tres, job_resources=resources)
    slurm.show(version=version, nodes=[node("n1"), node("n2")], jobs=[record])
    rig.poll(T0 + 60)
    assert db.rows("SELECT node, cpus, estimated FROM allocations ORDER BY node") == expected
    assert db.value("SELECT sum(cpu_hours) * 3600 FROM hourly_usage") == pytest.approx(100 * charged)


def revoked(base, at):
    return pending(1, job_state=[base, "REVOKED"], state_reason="None", start_time=at, end_time=at)


def test_a_job_that_runs_on_a_sibling_ends_as_revoked(db, see):
    see(0, pending(1))
    see(60, revoked("PENDING", T0 + 5))
    assert runs(db) == [("REVOKED", None, 5, False)]
    see(120, revoked("COMPLETED", T0 + 5))
    assert (runs(db), held(db)) == ([("REVOKED", None, 5, False)], [])
    assert db.value("SELECT exit_code FROM jobs") is None
    assert db.value("SELECT count(*) FROM pending_reasons WHERE end_time IS NULL") == 0
    assert db.value("SELECT count(*) FROM cluster_queue WHERE time > to_timestamp(%s) AND jobs > 0", T0) == 0


def test_a_job_that_waits_only_on_siblings_does_not_end_at_a_forecast(db, see):
    see(0, pending(1, job_state=["PENDING", "REVOKED"], start_time=T0 + 500, end_time=T0 + 900), job(2))
    assert runs(db)[0] == ("REVOKED", None, -100, True)
