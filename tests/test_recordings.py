"""Each recorded release and API version, polled a, b, c in turn, against Slurm's own commands."""

import csv
import io
from datetime import UTC, datetime

import pytest

from tests import scontrol
from tests.labs import on_both_servers
from tests.recordings import VERSIONS, recorded

EVERY_VERSION = [(release, version) for release, versions in VERSIONS.items() for version in versions]


def truth(release, moment, name):
    return recorded(f"{release}/{moment}/truth/{name}.txt").decode(errors="replace")


@pytest.mark.parametrize("restarting", [False, True], ids=["one process", "restarted"])
@pytest.mark.parametrize(("release", "version"), EVERY_VERSION)
def test_history_agrees_with_slurm(db, slurm, rig, release, version, restarting):
    for moment in "abc":
        if restarting:
            rig.restart()
        rig.poll(slurm.play(release, moment, version))
        scontrol.assert_jobs_agree(db, truth(release, moment, "scontrol_jobs"), cpu_ids=version >= 38)
        if version >= 37:
            scontrol.assert_nodes_agree(db, truth(release, moment, "scontrol_nodes"))
            scontrol.assert_partitions_agree(
                db, truth(release, moment, "sinfo_cpus_all"), truth(release, moment, "squeue_pending")
            )
    expected = [("lab", True, f"v0.0.{version}", 0, 0)] * 3
    assert db.rows("SELECT cluster, ok, api_version, rejected, clamped FROM polls") == expected


@on_both_servers
@pytest.mark.parametrize(("release", "version"), [("22.05.8", 36), ("24.11.5", 42), ("26.05.5", 45)])
def test_ends_agree_with_accounting(db, slurm, rig, release, version):
    for moment in "abc":
        rig.poll(slurm.play(release, moment, version))
    rows = csv.DictReader(
        io.StringIO(truth(release, "c", "sacct_full")), delimiter="|", quoting=csv.QUOTE_NONE
    )
    ended = ("shared-2", "gpu-untyped", "unequal", "gpu-multi", "blink", "requeued", "exclusive-partition")
    compared = 0
    for row in rows:
        if row["JobName"] not in ended or row["End"] == "Unknown":
            continue
        submit, start, end = (
            datetime.fromisoformat(row[k]).replace(tzinfo=UTC) for k in ("Submit", "Start", "End")
        )
        held = db.rows(
            "SELECT * FROM allocations WHERE job_id = %s AND submit_time = %s", row["JobIDRaw"], submit
        )
        # The first run of "requeued" was over before the first poll.
        if held or row["JobName"] != "requeued":
            compared += 1
            assert sum(each.cpus for each in held) == int(row["NCPUS"])
            assert {each.start_time for each in held} == {start}
            for each in held:
                assert abs((each.end_time - end).total_seconds()) <= (3 if each.estimated else 0)
    assert compared == len(ended)


def test_names_survive_as_text(db, slurm, rig):
    rig.poll(slurm.play("26.05.5", "a", 45))
    names = set(db.column("SELECT name FROM jobs"))
    assert "not-utf8-\ufffd\ufffd-caf\ufffd" in names
    assert {"größe-模拟-🚀", 'it\'s "quoted" \\', "a|b", "two\nlines"} <= names


@pytest.mark.parametrize(("release", "version"), EVERY_VERSION)
def test_partition_defaults(db, slurm, rig, release, version):
    rig.poll(slurm.play(release, "a", version))
    partitions = {row.partition: row for row in db.rows("SELECT * FROM partitions")}
    assert (partitions["short"].default_memory_per_cpu_mib, partitions["short"].max_time_minutes) == (
        1000,
        240,
    )
    assert partitions["short"].default_memory_per_node_mib is None
    assert (partitions["batch"].default_memory_per_cpu_mib, partitions["batch"].max_time_minutes) == (
        None,
        None,
    )
    exclusive = (partitions["whole"].exclusive, partitions["batch"].exclusive)
    assert exclusive == ((True, False) if version >= 39 else (None, None))
    assert sorted(partitions["short"].nodes) == ["cpu-10", "cpu-11", "gpu02", "smt1"]


def test_reservation_and_node_state_intervals(db, slurm, rig):
    a, b, c = (rig.poll(slurm.play("24.11.5", moment, 42)).time for moment in "abc")
    epochs = "extract(epoch FROM start_time) AS began, extract(epoch FROM end_time) AS ended"
    assert db.rows(f"SELECT reservation, nodes, {epochs} FROM reservations") == [("fw", ["maint1"], a, c)]
    drains = db.rows(
        f"SELECT reason, {epochs} FROM node_states WHERE node = 'gpu02' AND 'DRAIN' = ANY(flags)"
    )
    assert drains == [("Xid 79", b, c)]


def test_capacity_classes_of_the_first_moment(db, slurm, rig):
    rig.poll(slurm.play("24.11.5", "a", 42))
    cpu = db.row("SELECT * FROM cluster_capacity WHERE resource = 'cpu'")
    # Worked out from truth/sinfo_nodes.txt: cpu-8 and hid1 have no memory left, and spec1 keeps two cores.
    assert (cpu.total, cpu.allocated, cpu.lacking_memory, cpu.unallocatable) == (168, 67, 6 + 7, 6 + 7 + 2)
    assert (cpu.down, cpu.maintenance, cpu.powered_down, cpu.reserved) == (5 + 8 + 8, 8, 8, 0)
    assert cpu.idle == 19 + 12 + 12 + 6
    gpus = db.rows(
        "SELECT gpu_model, allocated, idle FROM cluster_capacity WHERE resource = 'gpu' ORDER BY 1"
    )
    assert gpus == [("a100", 6, 0), ("v100", 1, 1)]


@pytest.mark.parametrize("release", ["24.11.5", "26.05.5"])
def test_every_version_of_a_release_stores_the_same(db, slurm, rig, release):
    for version in VERSIONS[release]:
        rig.restart(cluster=str(version))
        rig.poll(slurm.play(release, "a", version))
    for view in ("jobs", "allocations", "node_capacity", "node_configs", "partitions", "cluster_capacity"):
        query = (
            f"SELECT to_jsonb(v) - '{{cluster, sluid}}'::text[] FROM {view} v WHERE cluster = %s ORDER BY 1"
        )
        first, *others = (db.column(query, str(version)) for version in VERSIONS[release])
        assert others == [first] * len(others), view
