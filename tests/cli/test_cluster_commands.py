"""`monster nodes`, `util` and `partitions`."""

import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monster.answers import live
from monster.answers.cluster_state import ClusterState
from monster.answers.utilization import utilization_rows
from monster.collect.poller import Poller
from monster.parse.capacity import node_capacity
from monster.parse.totals import CapacityTotals
from monster.records import Snapshot
from monster.settings import CapacitySettings
from monster.sources.slurm.nodes import NodePayload
from tests.cli.commanding import FORMATS, as_json, assert_nodes_agree, assert_partitions_agree, keyed
from tests.harness import moment
from tests.parse.test_capacity import NODES
from tests.recordings import VERSIONS, recorded
from tests.replay import T0, diag, job, node, partition, pending

RECORDED = [(release, version) for release, versions in VERSIONS.items() for version in versions]
BUSY = {"state": ["MIXED"], "alloc_cpus": 2, "alloc_memory": 1000}


@pytest.fixture
def both(command, db, rig, monkeypatch):
    """Runs a command live at the time of the last poll, and from the database. They must print the same."""
    monkeypatch.setattr(live, "Poller", lambda settings: Poller(settings, lambda: rig.now))

    def call(*arguments):
        done = command(*arguments, "--slurm-url", rig.url)
        assert done.status == 0, done.err
        assert command(*arguments, "--database-url", db.url, "--at", rig.now).out == done.out
        return done

    return call


def asked(slurm):
    return {path.split("/")[3].partition("?")[0] for path, _ in slurm.requests}


def show_queue_size(slurm, jobs):
    slurm["diag"] = {"statistics": diag(T0)["statistics"] | {"jobs_pending": jobs, "jobs_running": 1}}


@pytest.fixture
def now(command, slurm):
    return lambda *arguments: command(*arguments, "--slurm-url", slurm.url)


@pytest.mark.parametrize(("release", "version"), RECORDED)
def test_recordings_agree_with_slurm_and_with_their_past(command, both, db, slurm, rig, release, version):
    printed = {}
    for when in "abc":
        truth = {
            name: recorded(f"{release}/{when}/truth/{name}.txt").decode()
            for name in ("sinfo_cpus_all", "squeue_pending", "scontrol_nodes")
        }
        rig.poll(slurm.play(release, when, version))
        rows = {name: as_json(both, name) for name in ("nodes", "util", "partitions")}
        printed[rig.now] = rows
        # v0.0.36 has no flags, and leaves it to the jobs to say what is allocated.
        if version > 36:
            assert_nodes_agree(rows["nodes"], truth["scontrol_nodes"])
            assert_partitions_agree(rows["partitions"], truth["sinfo_cpus_all"], truth["squeue_pending"])
    first = min(printed)
    for name, rows in printed[first].items():
        assert as_json(command, name, "--database-url", db.url, "--at", first + 1) == rows


@pytest.mark.parametrize("format", FORMATS[:2])
def test_every_table_is_the_same_live_and_stored(both, slurm, rig, format):
    rig.poll(slurm.play("24.11.5", "a", 42))
    for arguments in ("nodes", "nodes -p GPU,short", "nodes -R", "util", "util --exact", "partitions"):
        assert len(both(*arguments.split(), "--format", format).out.splitlines()) > 3


def test_only_what_is_needed_is_fetched(now, slurm, tmp_path):
    slurm.show(jobs=[job(1)])
    assert [now(name).status for name in ("nodes", "util")] == [0, 0]
    assert asked(slurm) == {"ping", "nodes", "partitions", "reservations"}
    assert not (tmp_path / "share").exists()


@pytest.mark.parametrize(
    ("fields", "environment", "available"),
    [
        ({}, {}, (6, 15_000, 1)),
        ({"alloc_memory": 15_900}, {}, (6, 100, 1)),
        ({"alloc_memory": 16_000}, {}, (0, 0, 0)),
        ({"alloc_cpus": 8}, {}, (0, 0, 0)),
        ({"owner": "alice"}, {}, (0, 0, 0)),
        ({"state": ["MIXED", "DRAIN"]}, {}, (0, 0, 0)),
        ({"gres_used": "gpu:2"}, {}, (6, 15_000, 0)),
        ({"gres_used": "gpu:2"}, {"MONSTER_CAPACITY__FULL_GPUS_BLOCK_NODE": "true"}, (0, 0, 0)),
        ({"state": ["IDLE", "POWERED_DOWN"], "alloc_cpus": 0, "alloc_memory": 0}, {}, (8, 16_000, 1)),
    ],
)
def test_available_is_what_a_job_could_get(now, slurm, monkeypatch, fields, environment, available):
    gpus = {"gres": "gpu:2", "gres_used": "gpu:1"}
    slurm.show(nodes=[node("n1", **BUSY | gpus | fields)], partitions=[partition("batch", "n1", 1000)])
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    (row,) = as_json(now, "nodes")
    assert (row["cpus_available"], row["memory_mib_available"], row["gpus_available"]) == available


@pytest.fixture
def exclusive_nodes(slurm, rig):
    """An --exclusive job leaves 12,000 MiB free, an ordinary one 10,000, and a node's owner 15,000."""
    nodes = [
        node("n1", state=["ALLOCATED"], alloc_cpus=8, alloc_memory=4000),
        node("n2", state=["ALLOCATED"], alloc_cpus=8, alloc_memory=6000),
        node("n3", owner="bob", **BUSY),
    ]
    slurm.show(nodes=nodes, jobs=[job(1, {"n1": 8}, shared=["none"]), job(2, {"n2": 8})])
    rig.poll(T0)
    slurm.requests.clear()


def test_an_exclusive_job_is_told_apart_live_and_stored(both, slurm, exclusive_nodes):
    show_queue_size(slurm, 10)
    for flags in ((), ("--exact",)):
        memory = keyed(as_json(both, "util", *flags), "resource")["memory_mib"]
        assert (memory["lacking_cpus"], memory["held_exclusively"]) == (10_000, 27_000)


def test_a_large_queue_is_not_fetched_and_nothing_is_guessed(now, slurm, exclusive_nodes):
    show_queue_size(slurm, 20_000)
    rows = keyed(as_json(now, "util"), "resource")
    causes = ("lacking_cpus", "held_exclusively", "lacking_cpus_or_held_exclusively")
    assert [rows["memory_mib"][key] for key in causes] == [None, None, 37_000]
    assert (rows["cpus"]["held_exclusively"], rows["cpus"]["overallocated"]) == (6, None)
    assert re.search(r"\n  no CPU left, or held exclusively +6 +36.1GiB +0\n  kept", now("util").out)
    assert now("nodes").status == 0
    assert "jobs" not in asked(slurm)
    assert keyed(as_json(now, "util", "--exact"), "resource")["memory_mib"]["lacking_cpus"] == 10_000


def test_an_exclusive_flag_that_slurm_does_not_enforce_holds_nothing(both, slurm, rig):
    """Without an MCS plugin the node gets no label, and other users' jobs start on it."""
    slurm.show(nodes=[node("n1", **BUSY)], jobs=[job(1, shared=["mcs"])])
    rig.poll(T0)
    assert as_json(both, "nodes", "--exact")[0]["cpus_available"] == 6


def test_a_stored_poll_is_shown_as_stored(command, db, slurm, rig):
    """Also one that arrived late, and so changed no interval of a node."""
    past = T0 - 10**8
    slurm.show()
    rig.poll(past)
    slurm.show(nodes=[node("n1", **BUSY), node("n2", state=["DOWN"])], jobs=[job(1)])
    rig.now = past + 600
    late = rig.poller.poll()
    slurm.show()
    rig.poll(past + 1200)
    rig.writer.write(late)
    classes = "SELECT allocated, idle, down FROM cluster_capacity WHERE resource = 'cpu' AND time = %s"
    assert db.row(classes, moment(late.time)) == (2, 6, 8)
    for scope in ((), ("-p", "batch")):
        rows = as_json(command, "util", *scope, "--database-url", db.url, "--at", late.time)
        cpus = keyed(rows, "resource")["cpus"]
        assert (cpus["allocated"], cpus["idle"], cpus["down"]) == (2, 6, 8)


def test_oversubscription_is_shown_even_on_a_large_queue(both, slurm, rig):
    sharing = partition("batch", "n1")
    sharing["maximums"]["shares"] = 0x8004
    full = node("n1", state=["ALLOCATED"], alloc_cpus=8, alloc_memory=12_000)
    slurm.show(nodes=[full], partitions=[sharing], jobs=[job(n, {"n1": 8}) for n in (1, 2, 3)])
    rig.poll(T0)
    show_queue_size(slurm, 20_000)
    cpus = keyed(as_json(both, "util"), "resource")["cpus"]
    assert (cpus["allocated"], cpus["overallocated"], cpus["configured"]) == (8, 16, 8)
    assert "OverSubscribe" in both("util").err


@pytest.mark.parametrize("field", ["alloc_cpus", "alloc_memory", "gres_used"])
def test_the_jobs_tell_what_a_busy_node_does_not(both, now, slurm, rig, field):
    busy = node("n1", **BUSY, gres="gpu:a100:2", gres_used="gpu:a100:1(IDX:0)") | {field: None}
    slurm.show(nodes=[busy], jobs=[job(1, gres_detail=["gpu:a100:1(IDX:0)"])])
    rig.poll(T0)
    (row,) = as_json(both, "nodes")
    assert (row["cpus_allocated"], row["memory_mib_allocated"], row["gpus_allocated"]) == (2, 1000, 1)
    slurm["jobs"] = (500, b"broken")
    assert now("nodes")[:2] == (1, "")


def test_the_jobs_tell_which_cards_lend_shards(both, db, slurm, rig):
    jobs = [job(n, {"n1": 1}, gres_detail=["shard:2(2/4,0/4)"]) for n in (1, 2)]
    slurm.show(nodes=[node("n1", **BUSY, gres="gpu:a100:2,shard:8", gres_used=None)], jobs=jobs)
    rig.poll(T0)
    assert db.row("SELECT allocated_gpus, allocated_shards FROM node_capacity") == (1, 4)
    assert as_json(both, "nodes")[0]["gpus_available"] == 1


def test_an_unreadable_node_makes_the_totals_unknown(both, command, db, slurm, rig):
    slurm.show(nodes=[node("n1"), node("n2"), node("n3", state=[])])
    rig.poll(T0)
    assert [row["node"] for row in as_json(both, "nodes")] == ["n1", "n2"]
    for name in ("util", "partitions"):
        for source in (("--slurm-url", slurm.url), ("--database-url", db.url)):
            done = command(name, *source)
            assert (done.status, done.out) == (1, "")
            assert "record could not be read" in done.err
    metrics = command("metrics", "--slurm-url", slurm.url).out
    assert "slurm_node_cpu_total" in metrics
    assert not re.search("slurm_cpus_total|slurm_nodes_idle", metrics)


def test_memory_that_a_node_does_not_give_is_unknown(both, slurm, rig):
    slurm.show(nodes=[node("n1", **BUSY, real_memory=None), node("n2")], jobs=[job(1)])
    rig.poll(T0)
    rows = keyed(as_json(both, "util"), "resource")
    assert set(rows["memory_mib"].values()) == {"memory_mib", None}
    assert (rows["cpus"]["idle"], rows["cpus"]["lacking_memory"]) == (14, 0)
    assert re.search(r"1000MiB +- +- +- ", both("nodes").out.splitlines()[-1])


def test_reserved_cores_are_never_offered(both, slurm, rig):
    cores = {"core_specializations": [{"node": "n1", "core": "0-2"}]}
    slurm.show(
        nodes=[node("n1", **BUSY | {"state": ["MIXED", "RESERVED"]})],
        jobs=[job(1, resv_name="r")],
        reservations=[{"name": "r", "node_list": "n1", "start_time": T0, **cores}],
    )
    rig.poll(T0)
    assert [as_json(both, "nodes", *flags)[0]["cpus_available"] for flags in ((), ["--exact"])] == [5, 5]
    show_queue_size(slurm, 20_000)
    assert keyed(as_json(both, "util"), "resource")["cpus"]["reserved"] == 1


@given(st.lists(NODES, max_size=6))
def test_the_rows_of_util_add_up(nodes):
    records = {
        f"n{i}": NodePayload.model_validate(f | {"name": f"n{i}"}).record() for i, f in enumerate(nodes)
    }
    capacities = {name: node_capacity(each, [], CapacitySettings()) for name, each in records.items()}
    totals = CapacityTotals()
    for name, each in records.items():
        totals.add(each, capacities[name])
    snapshot = Snapshot(
        time=T0,
        interval_seconds=60,
        address="",
        nodes=records,
        capacities=capacities,
        capacity_totals=totals.rows(),
    )
    rows = keyed(utilization_rows(ClusterState(snapshot, CapacitySettings(), True, 0), None).rows, "resource")
    classes = (
        "allocated",
        "mixed",
        "idle",
        "unallocatable",
        "reserved",
        "maintenance",
        "powered_down",
        "down",
    )
    cpus, memory = (sum(fields[key] for fields in nodes) for key in ("cpus", "real_memory"))
    configured = {"nodes": len(nodes), "cpus": cpus, "memory_mib": memory, "gpus": 4 * len(nodes)}
    for resource, total in configured.items():
        assert sum(rows[resource][name] or 0 for name in classes) == rows[resource]["configured"] == total
    assert sum(row["configured"] for name, row in rows.items() if name.startswith("gpus:")) == 4 * len(nodes)
    assert all(value >= 0 for row in rows.values() for value in row.values() if isinstance(value, int))


def test_shared_nodes_and_jobs_count_in_each_partition_and_once_in_the_cluster(now, slurm):
    """Reports 18 to 20."""
    shared = node("n1", **BUSY, partitions=["a", "b"])
    array = pending(9, partition="a,b", array_job_id=9, array_task_string="9201-10000%500")
    slurm.show(
        nodes=[shared],
        partitions=[partition("a", "n1"), partition("b", "n1"), partition("empty", "")],
        jobs=[job(1, partition="a"), pending(2, partition="b"), array],
    )
    rows = as_json(now, "partitions")
    keys = ["partition", "cpus_allocated", "cpus_idle", "cpus_other", "cpus_total", "jobs_pending"]
    assert [list(row.items())[:6] for row in rows] == [
        list(zip(keys, values, strict=True))
        for values in (("a", 2, 6, 0, 8, 800), ("b", 2, 6, 0, 8, 801), ("empty", 0, 0, 0, 0, 0))
    ]
    assert keyed(as_json(now, "util", "-p", "a,b"), "resource")["cpus"]["allocated"] == 2


def test_failure_is_not_emptiness(now, command, db, slurm, rig):
    slurm.show(partitions=[partition("batch", "n[1-2]")])
    slurm["jobs"] = (500, b"broken")
    rig.poll(T0)
    done = now("partitions", "--format", "json")
    assert done.status == 1
    assert '"jobs_pending": null' in done.out
    assert as_json(command, "partitions", "--database-url", db.url)[0]["jobs_pending"] is None
    slurm["nodes"] = (500, b"broken")
    assert now("nodes")[:2] == (1, "")


def test_a_moment_in_a_gap_says_so(command, db, slurm, rig):
    def at(time):
        return command("util", "--database-url", db.url, "--timezone", "Asia/Tokyo", "--at", time)

    past = T0 - 10**8
    slurm.show()
    rig.poll(past)
    rig.poll(past + 70)
    slurm["nodes"] = (500, b"broken")
    rig.poll(past + 130)
    rig.restart()
    slurm.show()
    rig.poll(past + 3600)
    assert [at(past + offset).status for offset in (-1, 0, 69, 129, 130, 3599, 3600)] == [1, 0, 0, 0, 1, 1, 0]
    gap = at(past + 600)
    assert gap.out == ""
    assert re.search("in a gap.* 2023-11-15 07:14:30 JST and 2023-11-15 08:13:20 JST.*500", gap.err)
    assert "before the first poll" in at(past - 1).err
    assert "future" in at("2999").err
    assert re.search(r"\d+d\d\dh old\nThis is not the present", command("util", "--database-url", db.url).err)


def test_what_is_out_of_service_and_what_it_costs(both, command, db, slurm, rig):
    def broken(name, state, reason, since):
        return node(name, state=state, reason=reason, reason_changed_at=since, reason_set_by_user="root")

    past = T0 - 10**8
    fan, dimm = broken("n1", ["IDLE", "DRAIN"], "fan", past - 7200), broken("n2", ["DOWN"], "DIMM", past)
    rig.restart(interval=3600)
    for hour, nodes in enumerate(([fan, dimm], [fan, node("n2")], [fan, node("n2")])):
        slurm.show(nodes=nodes)
        rig.poll(past + 3600 * hour)
    (row,) = as_json(both, "nodes", "-R")
    assert (row["node"], row["seconds"], row["reason"], row["reason_user"]) == ("n1", 14_400, "fan", "root")
    assert as_json(command, "nodes", "-R", "--from", past, "--database-url", db.url) == [
        {"reason": "fan", "nodes": 1, "node_hours": 2},
        {"reason": "DIMM", "nodes": 1, "node_hours": 1},
    ]


def test_an_unknown_partition_gets_the_suggest_names(now, slurm):
    slurm.show(partitions=[partition("GPU", "n1"), partition("batch", "n2")])
    for name in ("nodes", "util", "partitions"):
        done = now(name, "-p", "gpu")
        assert (done.status, done.out) == (2, "")
        assert "did you mean GPU?" in done.err


def test_several_stored_clusters_are_named(command, db, slurm, rig):
    for name in ("east", "west"):
        slurm.show(nodes=[node(f"{name}1")], cluster=name)
        rig.poll(T0)
    done = command("nodes", "--database-url", db.url)
    assert done.status == 2
    assert "east, west" in done.err
    assert as_json(command, "nodes", "--database-url", db.url, "--cluster", "west")[0]["node"] == "west1"


def test_help_loads_no_heavy_library_and_live_loads_no_driver(slurm):
    def loaded(*arguments):
        script = "import sys; from monster.cli.app import run; run(sys.argv[1:]); print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split())

    slurm.show()
    assert not loaded("--help") & {"pydantic", "psycopg", "requests", "msgspec", "structlog", "numpy"}
    assert {"requests", "psycopg"} & loaded("nodes", "--slurm-url", slurm.url) == {"requests"}
