"""A field that becomes unreadable replaces nothing that is stored. Times are seconds after T0."""

import contextlib

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from monster.sources.slurm.jobs import JobPayload
from monster.sources.slurm.nodes import NodePayload
from monster.sources.slurm.reader import reply_keys
from tests.faults.driven import NO_DATABASE, Driven
from tests.faults.test_accounting_gaps import Slurmdbd
from tests.harness import epoch, moment, new_database
from tests.replay import T0, job, node, partition, pending
from tests.slurm.test_unreadable import ESSENTIAL, RECORDINGS, paths, real_records, with_field

# No field has this shape.
UNREADABLE = [["x", {}]]
JOB_FIELDS = [key for key in [*reply_keys(JobPayload), "priority"] if key not in ESSENTIAL["jobs"]]
NODE_FIELDS = [key for key in reply_keys(NodePayload) if key not in ESSENTIAL["nodes"]]
GPU_NODES = [node(name, gres="gpu:a100:4") for name in ("n1", "n2")]
KNOWN = {
    "account": "physics",
    "user_name": "alice",
    "billable_tres": 6,
    "gres_detail": ["gpu:a100:2(IDX:0-1)", "gpu:a100:1(IDX:3)"],
    "licenses": "matlab",
    "resv_name": "course",
    "restart_cnt": 1,
    "tres_alloc_str": "cpu=6,mem=3000M,node=2,billing=6,gres/gpu=3",
}
SUSPENDED = {"job_state": ["SUSPENDED"], "suspend_time": T0 + 30, "pre_sus_time": 80}
RESUMED = {"suspend_time": T0 + 120, "pre_sus_time": 80}
ENDED = {"job_state": ["COMPLETED"], "end_time": T0 + 90, "gres_detail": []}


def running(job_id, **fields):
    return job(job_id, {"n1": 4, "n2": 2}, **KNOWN | fields)


@pytest.fixture(params=["one process", "restarted", "spooled"])
def see(request, db, slurm, tmp_path):
    """Stores a poll: from one collector, from a new one each time, or through the spool of a new one."""
    collector = Driven(db.url, slurm.url, data_dir=tmp_path)

    def poll(at, **replies):
        nonlocal collector
        slurm.show(**{"nodes": GPU_NODES} | replies)
        if request.param != "one process":
            collector.close()
            if request.param == "spooled":
                with contextlib.closing(Driven(NO_DATABASE, slurm.url, data_dir=tmp_path)) as cut_off:
                    assert cut_off.tick(T0 + at) is not None
                # The next poll fails, and only empties the spool.
                slurm.replies, at = {}, at + 1
            collector = Driven(db.url, slurm.url, data_dir=tmp_path)
        error = collector.tick(T0 + at)
        assert error is None or request.param == "spooled"

    yield poll
    collector.close()


def rows_by(db, view, key, *ignored):
    """Gives each job's or node's rows as dictionaries, without the columns that tell twins apart."""
    found = {}
    for owner, row in db.rows(f"SELECT {key}, to_jsonb(v) FROM {view} v ORDER BY to_jsonb(v)::text"):
        found.setdefault(owner, []).append({k: v for k, v in row.items() if k not in (key, *ignored)})
    return found


def cpu_seconds(db, until):
    length = "extract(epoch FROM coalesce(end_time, to_timestamp(%s)) - start_time)"
    return dict(db.rows(f"SELECT job_id, sum(cpus * {length}) FROM allocations GROUP BY 1", T0 + until))


def ending(db):
    row = db.row("SELECT end_time, estimated FROM jobs")
    return epoch(row.end_time) - T0, row.estimated


@pytest.mark.parametrize(
    "life",
    [
        [pending, pending],
        [running, running, lambda job_id: running(job_id, **ENDED)],
        [lambda job_id: running(job_id, **ENDED | {"end_time": T0 - 5})] * 2,
        [lambda job_id: pending(job_id, job_state=["CANCELLED"], start_time=T0, end_time=T0)] * 2,
    ],
    ids=["pending", "runs and ends", "ended", "cancelled while pending"],
)
def test_a_job_with_any_one_unreadable_field_is_stored_like_its_twin(db, see, life):
    fields = JOB_FIELDS
    if len(life) == 3:
        # Nothing is known of these until the job ends.
        fields = [
            each
            for each in fields
            if each not in ("end_time", "exit_code", "derived_exit_code", "state_reason")
        ]
    twin = len(fields) + 1
    for minute, stage in enumerate(life):
        jobs = [stage(n) | ({field: UNREADABLE} if minute else {}) for n, field in enumerate(fields, 1)]
        see(60 * minute, jobs=[*jobs, stage(twin)])
    assert db.value("SELECT max(unreadable_fields) FROM polls") == len(fields)
    for view in ("jobs", "monster_data.jobs", "allocations"):
        rows = rows_by(db, view, "job_id", "slurm_id")
        assert {field: rows.get(n) for n, field in enumerate(fields, 1)} == dict.fromkeys(
            fields, rows.get(twin)
        )


def test_no_unreadable_field_changes_the_usage_of_a_job_that_is_suspended_and_resumed(db, see):
    for minute, stage in enumerate([{}, SUSPENDED, RESUMED, RESUMED]):
        damages = [{field: UNREADABLE} if minute else {} for field in JOB_FIELDS]
        see(60 * minute, jobs=[running(n, **stage) | damage for n, damage in enumerate(damages, 1)])
    used = cpu_seconds(db, 180)
    assert {field: used[n] for n, field in enumerate(JOB_FIELDS, 1)} == dict.fromkeys(
        JOB_FIELDS, 6 * (80 + 60)
    )


@settings(
    max_examples=8, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(recording=st.sampled_from(RECORDINGS), data=st.data())
def test_no_field_of_a_recorded_job_takes_a_stored_value_with_it(postgresql_url, slurm, recording, data):
    records = data.draw(st.lists(st.sampled_from(real_records(*recording, "jobs")), min_size=3, max_size=3))
    cases = [(record, path) for record in records for path in paths(record) if path[0] in JOB_FIELDS]
    stored = []
    with new_database(postgresql_url) as db:
        for minute in range(2):
            jobs = [with_field(record, path, UNREADABLE) if minute else record for record, path in cases]
            jobs = [record | {"job_id": n} for n, record in enumerate(jobs, 1)]
            slurm.show(version=recording[1], jobs=jobs, nodes=real_records(*recording, "nodes"))
            with contextlib.closing(Driven(db.url, slurm.url)) as collector:
                assert collector.tick(T0 + 60 * minute) is None
            runs = rows_by(db, "monster_data.jobs", "job_id", "details_time", "estimated")
            stored.append((runs, rows_by(db, "allocations", "job_id")))
    (runs, held), (later_runs, later_held) = stored
    for n, (_, path) in enumerate(cases, 1):
        known = {column: value for column, value in runs[n][0].items() if value is not None}
        assert {column: later_runs[n][0][column] for column in known} == known, path
        assert later_held.get(n) == held.get(n), path


@pytest.mark.parametrize("field", ["job_resources", "exit_code"])
def test_an_object_with_only_new_keys_is_unreadable_and_not_empty(db, slurm, rig, field):
    for minute, damage in enumerate([{}, {field: {"new": "shape"}}]):
        slurm.show(jobs=[running(1, **ENDED, exit_code={"return_code": 3}, nodes="") | damage])
        rig.poll(T0 + 120 + 60 * minute)
    assert db.row("SELECT exit_code, cpus, start_time FROM jobs") == (3, 6, moment(T0 - 50))


def test_a_run_whose_end_is_unreadable_ends_at_its_last_sighting_until_slurm_says_better(db, see):
    see(0, jobs=[running(1)])
    see(60, jobs=[running(1)])
    for at in (120, 180):
        see(at, jobs=[running(1, **ENDED) | {"end_time": UNREADABLE}])
        assert (ending(db), cpu_seconds(db, at)) == ((60, True), {1: 6 * 110})
    see(240, jobs=[running(1, **ENDED)])
    assert (ending(db), cpu_seconds(db, 240)) == ((90, False), {1: 6 * 140})


@pytest.mark.parametrize(("seen_running", "guess"), [(True, 60), (False, 120)])
def test_accounting_corrects_an_end_that_was_unreadable(db, slurm, seen_running, guess):
    slurmdbd = Slurmdbd(slurm)
    slurmdbd.add(1, T0 + 90)
    slurmdbd.records[0]["time"] |= {"submission": T0 - 100, "start": T0 - 50, "elapsed": 140}
    ended = job(1, **ENDED) | {"end_time": UNREADABLE}
    with contextlib.closing(Driven(db.url, slurm.url)) as collector:
        for at, jobs in [(60, [job(1)] if seen_running else []), (120, [ended])]:
            slurmdbd.serve(jobs, T0 + at)
            assert collector.tick(T0 + at) is None
        assert ending(db) == (guess, True)
        slurmdbd.serve([ended], T0 + 180)
        collector.tick(T0 + 180)
        collector.collector.tick("accounting")
        collector.restart()
        collector.tick(T0 + 181)
    assert (ending(db), cpu_seconds(db, 180)) == ((90, False), {1: 2 * 140})


def test_a_start_that_was_never_read_is_unknown_until_it_is(db, see):
    see(0, jobs=[running(1) | {"start_time": UNREADABLE}])
    assert db.row("SELECT start_time, estimated, cpus FROM jobs") == (None, True, 6)
    see(60, jobs=[running(1)])
    assert (db.value("SELECT estimated FROM jobs"), cpu_seconds(db, 60)) == (False, {1: 6 * 110})


def test_what_a_job_asked_for_does_not_stand_in_for_what_it_holds(db, see):
    see(0, jobs=[pending(1, cpus=1, account="physics")])
    see(60, jobs=[running(1, start_time=T0 + 30) | dict.fromkeys(["tres_alloc_str", "account"], UNREADABLE)])
    assert db.row("SELECT account, cpus, billing, reason FROM jobs") == ("physics", 6, 6, None)


def test_a_node_with_any_one_unreadable_field_keeps_its_history(db, see):
    busy = {
        "state": ["MIXED", "DRAIN"],
        "reason": "bad fan",
        "reason_changed_at": T0 - 500,
        "reason_set_by_user": "root",
        "alloc_cpus": 2,
        "alloc_memory": 1000,
        "effective_cpus": 6,
        "specialized_memory": 1000,
        "features": ["fast"],
        "gres": "gpu:a100:4",
        "gres_used": "gpu:a100:1(IDX:0)",
    }
    jobs = [job(n, {f"n{n}": 2}, gres_detail=["gpu:a100:1(IDX:0)"]) for n in range(1, len(NODE_FIELDS) + 1)]
    tables = ["node_configs", "node_states_open", "node_capacities_open", "allocations_open"]
    stored = []
    for minute in range(2):
        damages = [{field: UNREADABLE} if minute else {} for field in NODE_FIELDS]
        see(60 * minute, jobs=jobs, nodes=[node(f"n{n}", **busy) | each for n, each in enumerate(damages, 1)])
        stored.append([rows_by(db, f"monster_data.{table}", "node_id") for table in tables])
    assert db.value("SELECT max(unreadable_fields) FROM polls") >= len(NODE_FIELDS) - 1
    assert stored[1] == stored[0]


def test_a_node_of_unreadable_memory_still_fills_up_and_returns_to_service(db, see):
    see(0, nodes=[node("n1", state=["IDLE", "DRAIN"], reason="bad fan")])
    damage = dict.fromkeys(["real_memory", "reason"], UNREADABLE)
    see(60, nodes=[node("n1", state=["MIXED"], alloc_cpus=2, alloc_memory=1000) | damage])
    assert db.row("SELECT memory_mib, reason FROM nodes") == (16_000, None)
    assert db.value("SELECT spare_memory_mib FROM monster_data.node_capacities_open") == 15_000


@pytest.mark.parametrize("damaged", ["nodes", "defaults", "maximums", "priority", "qos", "tres", "partition"])
def test_a_partition_keeps_what_cannot_be_read(db, see, damaged):
    good = partition("batch", "n[1-2]", memory_per_cpu=500)
    good["maximums"]["time"] = {"set": True, "number": 60}
    good["qos"]["assigned"], good["tres"]["billing_weights"] = "normal", "cpu=2"
    see(0, partitions=[good])
    before = db.rows("SELECT * FROM monster_data.partitions")
    see(60, partitions=[good | {damaged: dict.fromkeys(good[damaged], UNREADABLE)}])
    see(120, partitions=[good | {damaged: UNREADABLE}])
    assert db.value("SELECT count(*) FROM polls WHERE unreadable_fields > 0") == 2
    assert db.rows("SELECT * FROM monster_data.partitions") == before


def test_a_reservation_keeps_what_cannot_be_read_and_takes_the_rest(db, see):
    good = {"name": "course", "node_list": "n1", "flags": ["MAINT"], "end_time": T0 + 900, "users": "alice"}
    see(0, reservations=[good])
    damage = dict.fromkeys(["node_list", "flags", "end_time"], UNREADABLE)
    see(60, reservations=[good | damage | {"users": "bob"}])
    row = db.row("SELECT * FROM monster_data.reservations WHERE end_time IS NULL")
    assert (row.nodes, row.flags, epoch(row.reserved_until), row.users) == (
        ["n1"],
        ["MAINT"],
        T0 + 900,
        "bob",
    )
