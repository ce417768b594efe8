"""A field of a new shape costs only itself, and an unreadable record makes nothing look smaller."""

import functools
import json

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from monster.collect.poller import Poller
from monster.settings import Settings
from tests.recordings import VERSIONS, recorded
from tests.replay import T0, job, node, partition, pending

NEW_SHAPE = {"new": "shape"}
SHAPES = [NEW_SHAPE, {}, [NEW_SHAPE], [[1]], [], [7], ["a["], "a[", "", -7, 2**70, 1.5, True, None]
# The fields without which a record means nothing.
ESSENTIAL = {
    "jobs": {"job_id", "submit_time", "job_state"},
    "nodes": {"name", "state", "state_flags"},
    "partitions": {"name"},
}
RECORDINGS = [(release, version) for release, versions in VERSIONS.items() for version in versions]


@functools.cache
def real_records(release, version, endpoint):
    reply = recorded(f"{release}/a/v0.0.{version}/{endpoint}.json")
    return json.loads(reply.decode(errors="replace"))[endpoint]


def with_field(value, path, replacement):
    if not path:
        return replacement
    changed = value.copy()
    changed[path[0]] = with_field(value[path[0]], path[1:], replacement)
    return changed


def paths(value):
    """Every place in a record, and of a list only its first element."""
    keys = value if isinstance(value, dict) else range(len(value[:1])) if isinstance(value, list) else ()
    return [(key, *rest) for key in keys for rest in [(), *paths(value[key])]]


def poll_with(slurm, release, version, endpoint, records):
    slurm.show(version=version, **{"nodes": real_records(release, version, "nodes"), endpoint: records})
    poller = Poller(Settings(slurm={"url": slurm.url, "api_version": f"v0.0.{version}"}), lambda: T0)
    try:
        return poller.poll()
    finally:
        poller.close()


def variants(record, endpoint, places, shapes):
    """One copy of the record for each place and shape, each under a name of its own."""
    changed = [with_field(record, path, shape) for path in places for shape in shapes]
    key = "job_id" if endpoint == "jobs" else "name"
    return [each | {key: n if endpoint == "jobs" else f"copy{n}"} for n, each in enumerate(changed, 1)]


@pytest.mark.parametrize("endpoint", ESSENTIAL)
@settings(
    max_examples=15, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(recording=st.sampled_from(RECORDINGS), data=st.data())
def test_a_record_survives_any_one_field_of_another_shape(slurm, rig, endpoint, recording, data):
    record = data.draw(st.sampled_from(real_records(*recording, endpoint)))
    shape = data.draw(st.sampled_from(SHAPES))
    places = [path for path in paths(record) if path[0] not in ESSENTIAL[endpoint]]
    records = variants(record, endpoint, places, [shape])
    snapshot = poll_with(slurm, *recording, endpoint, records)
    assert (snapshot.error, snapshot.rejections) == (None, ())
    assert len(getattr(snapshot, endpoint)) == len(records)
    rig.restart(accept_new_nodes=True)
    rig.now += 60
    (receipt,) = rig.writer.write(replace(snapshot, time=T0 + rig.now))
    assert receipt.outcome == "stored"


def test_a_field_of_a_new_shape_is_unknown_and_counted(db, slurm, rig):
    slurm.show(jobs=[job(1, licenses=NEW_SHAPE), pending(2, licenses=NEW_SHAPE, priority=[1])])
    for minute in range(2):
        assert rig.poll(T0 + 60 * minute).error is None
    assert db.rows("SELECT state, licenses, priority IS NULL FROM jobs ORDER BY job_id") == [
        ("RUNNING", None, False),
        ("PENDING", None, True),
    ]
    assert db.value("SELECT sum(jobs) FROM cluster_queue") == 2 * 2
    assert db.rows("SELECT rejected, unreadable_fields FROM polls") == [(0, 3)] * 2
    assert db.rows("SELECT kind, identity, excerpt FROM rejected_records ORDER BY 2") == [
        ("job field", "licenses", '{"new": "shape"}'),
        ("job field", "priority", "[1]"),
    ]


@pytest.mark.parametrize("endpoint", ["jobs", "nodes"])
def test_a_part_that_is_mostly_unreadable_has_failed(db, slurm, rig, endpoint):
    for minute, state in enumerate([None, NEW_SHAPE, NEW_SHAPE, None]):
        jobs, nodes = [job(1), job(2), job(3)], [node("n1"), node("n2"), node("n3")]
        for record in {"jobs": jobs, "nodes": nodes}[endpoint][1:] if state else ():
            record["job_state" if endpoint == "jobs" else "state"] = state
        slurm.show(jobs=jobs, nodes=nodes)
        rig.poll(T0 + 60 * minute)
    assert db.column(f"SELECT saw_{endpoint} FROM polls ORDER BY time") == [True, False, False, True]
    assert f"2 of the 3 records of /{endpoint}" in db.value("SELECT error FROM gaps")
    assert db.value("SELECT sum(jobs_observed_hours) * 60 FROM hourly_coverage") == pytest.approx(1)


def cpu_totals(db):
    return db.rows(
        "SELECT p.ok, c.total FROM polls p LEFT JOIN cluster_capacity c "
        "ON c.time = p.time AND resource = 'cpu' ORDER BY p.time"
    )


@pytest.mark.parametrize("damage", [{"state": NEW_SHAPE}, {"name": NEW_SHAPE}])
def test_an_unreadable_node_does_not_shrink_the_cluster(db, slurm, rig, damage):
    for minute, fields in enumerate([{}, damage, damage]):
        slurm.show(nodes=[node("n1"), node("n2") | fields])
        rig.poll(T0 + 60 * minute)
    # A new process has no last good record, so the total is unknown.
    rig.restart()
    rig.poll(T0 + 180)
    assert cpu_totals(db) == [(True, 16)] * 3 + [(True, None)]
    assert db.rows("SELECT node, cpus FROM nodes ORDER BY 1") == [("n1", 8), ("n2", 8)]


def test_a_node_keeps_its_last_known_gpus_or_their_total_is_unknown(db, slurm, rig):
    for minute, gres in enumerate(["gpu:2", NEW_SHAPE, NEW_SHAPE]):
        if minute == 2:
            rig.restart()
        slurm.show(nodes=[node("n1", gres="gpu:2"), node("n2", gres=gres)])
        rig.poll(T0 + 60 * minute)
    assert cpu_totals(db) == [(True, 16)] * 3
    assert db.column("SELECT total FROM cluster_capacity WHERE resource = 'gpu' ORDER BY time") == [4, 4]


@pytest.mark.parametrize(
    ("field", "column"), [("restart_cnt", "restarts"), ("shared", "exclusive"), ("tres_req_str", "gpus")]
)
def test_an_unreadable_field_is_not_taken_for_its_default(db, slurm, rig, field, column):
    slurm.show(jobs=[pending(1), pending(2) | {field: NEW_SHAPE}])
    rig.poll(T0)
    assert db.column(f"SELECT {column} FROM jobs ORDER BY job_id") == [0, None]


def test_a_stand_in_names_the_gpus_but_gives_no_readings(db, slurm, rig):
    card = node("n2", gres="gpu:a100:2", gres_used="gpu:a100:0(IDX:N/A)", cpu_load=100)
    slurm.show(nodes=[node("n1"), card])
    rig.poll(T0)
    started = job(1, {"n2": 2}, gres_detail=["gpu:1(IDX:0)"])
    slurm.show(nodes=[node("n1"), card | {"state": NEW_SHAPE}], jobs=[started])
    rig.poll(T0 + 60)
    assert db.value("SELECT gpu_model FROM allocations") == "a100"
    assert db.column("SELECT cpu_load FROM node_samples WHERE node = 'n2' ORDER BY time") == [1, None]


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("damage", [{"job_state": NEW_SHAPE}, {"job_id": NEW_SHAPE}, {"job_id": "two"}])
def test_an_unreadable_job_is_not_called_gone(db, slurm, rig, damage, restarted):
    slurm.show(jobs=[job(1), job(2)])
    rig.poll(T0)
    if restarted:
        rig.restart()
    slurm.show(jobs=[job(1), job(2) | damage])
    rig.poll(T0 + 60)
    read = "SELECT state, extract(epoch FROM details_time) - %s FROM jobs ORDER BY job_id"
    assert db.rows(read, T0) == [("RUNNING", 60), ("RUNNING", 0)]


def test_an_unreadable_job_still_counts_in_the_queue(db, slurm, rig):
    for minute, damage in enumerate([{}, {"job_state": NEW_SHAPE}]):
        slurm.show(jobs=[job(1), job(2) | damage], partitions=[partition("batch", "n[1-2]")])
        rig.poll(T0 + 60 * minute)
    assert db.column("SELECT jobs FROM cluster_queue") == [2, 2]
