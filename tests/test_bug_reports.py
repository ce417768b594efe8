"""Faults that users of similar tools reported. Each test names the report that it comes from."""

import json

import pytest

from tests.recordings import recorded
from tests.replay import T0, job, node, partition, pending, recorded_error


def gpu_totals(db):
    return db.rows(
        "SELECT gpu_model, total, allocated, idle FROM cluster_capacity WHERE resource = 'gpu' ORDER BY 1"
    )


def test_an_older_server_is_read_in_its_own_version(db, slurm, rig):
    """lcrownover/prometheus-slurm-exporter#30"""
    rig.poll(slurm.play("22.05.8", "a", 37))
    assert db.row("SELECT ok, api_version FROM polls") == (True, "v0.0.37")


def test_no_common_version_names_both_lists(slurm, rig):
    slurm.replies["/openapi/v3"] = {"paths": {"/slurm/v0.0.34/ping": {}, "/slurm/v0.0.35/ping": {}}}
    assert "offers v0.0.34, v0.0.35, and monster reads v0.0.36 to v0.0.45" in rig.poll(T0).error


def test_both_layouts_of_job_resources_give_the_same_cpus(db, slurm, rig):
    """clemsonciti/jobperf#4"""
    for version in (40, 41):
        rig.restart(cluster=f"v{version}")
        rig.poll(slurm.play("24.11.5", "a", version))
        shares = db.rows(
            "SELECT node, cpus FROM allocations WHERE job_id = 17 AND cluster = %s", f"v{version}"
        )
        assert dict(shares) == {"cpu-9": 4, "cpu-10": 8, "cpu-11": 1}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("RUNNING", ("RUNNING", [])),
        (["RUNNING"], ("RUNNING", [])),
        (["CANCELLED", "COMPLETING"], ("CANCELLED", ["COMPLETING"])),
        (["NEW_FLAG", "RUNNING"], ("RUNNING", ["NEW_FLAG"])),
        ("CONFIGURING", ("RUNNING", ["CONFIGURING"])),
        (["HIBERNATING"], ("HIBERNATING", [])),
    ],
)
def test_a_job_state_is_a_base_and_flags(db, slurm, rig, given, expected):
    """omnivector-solutions/jobbergate#722 and #739"""
    slurm.show(jobs=[job(1, job_state=given, a_field_from_the_future={"x": 1})])
    rig.poll(T0)
    assert db.row("SELECT state, flags FROM jobs") == expected


@pytest.mark.parametrize("status", [200, 511])
def test_a_rejected_user_is_not_an_empty_cluster(db, slurm, rig, status):
    """ubccr/slurm-exporter#4"""
    slurm.show(jobs=[job(1)])
    rig.poll(T0)
    slurm["jobs"] = status, recorded_error("24.11.5", "bad_token_jobs")[1]
    rig.poll(T0 + 60)
    assert db.column("SELECT ok FROM polls ORDER BY time") == [True, False]
    assert db.row("SELECT state, end_time FROM jobs") == ("RUNNING", None)


@pytest.mark.parametrize(
    ("gres", "used", "expected"),
    [
        pytest.param("gpu:8(S:0-3)", "gpu:0", [(None, 8, 0, 8)], id="basnijholt/slurm-usage#11"),
        pytest.param(
            "gpu:p100:4,lscratch:800",
            "gpu:p100:2(IDX:1,3),lscratch:0",
            [("p100", 4, 2, 2)],
            id="PySlurm/pyslurm#104",
        ),
        pytest.param(
            "gpu:4(S:0-1)", "gpu:(null):4(IDX:0-3)", [(None, 4, 4, 0)], id="CLIP-HPC/SlurmCommander#5"
        ),
        pytest.param(
            "gpu:nvidia_h200_nvl_4g.71gb:2(S:0),gpu:nvidia_h200_nvl:1(S:1)",
            "gpu:nvidia_h200_nvl_4g.71gb:1(IDX:0),gpu:nvidia_h200_nvl:0(IDX:N/A)",
            [("nvidia_h200_nvl", 1, 0, 1), ("nvidia_h200_nvl_4g.71gb", 2, 1, 1)],
            id="OSC/ood_core#973",
        ),
        pytest.param(
            "gpu:4,shard:16",
            "gpu:0,shard:1(1/4,0/4,0/4,0/4)",
            [(None, 4, 1, 3)],
            id="thediymaker/slurm-node-dashboard#61",
        ),
        pytest.param("gpu:4,shard:16", "gpu:1(IDX:0),shard:5", [(None, 4, 3, 1)], id="shards without detail"),
        pytest.param(
            "gpu:A30:4(S:0-1),gpumem:no_consume:24G", "gpumem:0", [("A30", 4, 0, 4)], id="no_consume"
        ),
    ],
)
def test_gpus_of_a_node(db, slurm, rig, gres, used, expected):
    slurm.show(nodes=[node("n1", gres=gres, gres_used=used)])
    rig.poll(T0)
    assert gpu_totals(db) == expected
    assert db.value("SELECT gpus FROM nodes") == sum(row[1] for row in expected)


def test_gpu_indexes_and_shards_of_a_job(db, slurm, rig):
    whole, shards = ["gpu:p100:2(IDX:1,3),lscratch(CNT:5)"], ["shard:3(0/4,0/4,3/4,0/4)"]
    nodes = [node("n1", gres="gpu:p100:4,shard:16", gres_used="shard:3(0/4,0/4,3/4,0/4)")]
    slurm.show(jobs=[job(1, gres_detail=whole), job(2, gres_detail=shards)], nodes=nodes)
    rig.poll(T0)
    held = db.rows("SELECT gpus, gpu_model, gpu_indexes, shards FROM allocations ORDER BY job_id")
    assert held == [(2, "p100", [1, 3], 0), (0, None, [2], 3)]
    assert db.row("SELECT shards, allocated_shards FROM nodes JOIN node_capacity USING (node)") == (16, 3)


@pytest.mark.parametrize(
    "tres",
    [
        pytest.param("gres/gpu:rtx_2080_ti=1", id="PrincetonUniversity/jobstats#53"),
        pytest.param("gres/gpu:a100=1,gres/gpu=1", id="NordicHPC/slurm2sql#12"),
        pytest.param("cpu=4,mem=32G,node=1,gres/gpu=1", id="SckyzO/slurm_exporter#35"),
        pytest.param("gres/gpu=1,gres/gpumem=80G,gres/gpuutil=100", id="not GPUs"),
    ],
)
def test_one_gpu_in_tres(db, slurm, rig, tres):
    slurm.show(jobs=[job(1, tres_alloc_str=tres, tres_per_node="N/A")])
    rig.poll(T0)
    assert db.row("SELECT j.gpus AS job, a.gpus FROM jobs j JOIN allocations a USING (job_id)") == (1, 1)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({"state": "idle", "state_flags": ["DRAIN"]}, {"down": 8}, id="ubccr/slurm-exporter#11"),
        pytest.param(
            {"state": ["MIXED", "DRAIN"], "alloc_cpus": 3},
            {"allocated": 3, "down": 5},
            id="SckyzO/slurm_exporter#178",
        ),
        pytest.param(
            {"state": ["IDLE", "POWERED_DOWN"]},
            {"powered_down": 8},
            id="lcrownover/prometheus-slurm-exporter#36",
        ),
        pytest.param({"state": ["IDLE", "NEVER_SEEN"]}, {"idle": 8}, id="an unknown flag"),
        pytest.param(
            {"state": ["DOWN", "CLOUD", "POWERED_DOWN"]}, {"powered_down": 8}, id="nebius/soperator#2577"
        ),
        pytest.param({"state": ["DOWN", "CLOUD", "NOT_RESPONDING"]}, {"down": 8}, id="a cloud outage"),
        pytest.param(
            {"state": ["DOWN", "CLOUD", "POWERED_DOWN", "NOT_RESPONDING"]},
            {"down": 8},
            id="aws/aws-parallelcluster-node#350",
        ),
        pytest.param({"state": ["IDLE", "RESERVED"]}, {"reserved": 8}, id="reserved"),
        pytest.param({"state": ["DOWN", "MAINTENANCE", "RESERVED"]}, {"maintenance": 8}, id="maintenance"),
    ],
)
def test_node_flags_decide_what_free_cpus_are(db, slurm, rig, fields, expected):
    slurm.show(nodes=[node("n1", **fields)])
    rig.poll(T0)
    classes = "allocated, idle, unallocatable, reserved, maintenance, powered_down, down"
    row = db.row(f"SELECT {classes} FROM cluster_capacity WHERE resource = 'cpu'")
    assert {name: cpus for name, cpus in row._asdict().items() if cpus} == expected
    flags = fields.get("state_flags") or fields["state"][1:]
    assert db.value("SELECT flags FROM node_states") == sorted(flags)


@pytest.mark.parametrize(
    "unknown",
    [
        {"cpu_load": "N/A", "free_mem": "N/A"},
        {"cpu_load": 0, "free_mem": {"set": False, "infinite": False, "number": 0}},
        {"cpu_load": {"set": False, "infinite": False, "number": 0}, "free_mem": {"set": False}},
        {"cpu_load": 4294967294, "free_mem": -2},
    ],
)
def test_a_node_without_readings_is_kept(db, slurm, rig, unknown):
    """rivosinc/prometheus-slurm-exporter#17"""
    slurm.show(
        nodes=[node("n1", state=["IDLE", "COMPLETING"]) | unknown, node("n2", cpu_load=412, free_mem=6000)]
    )
    rig.poll(T0)
    samples = db.rows("SELECT node, cpu_load, memory_used_mib FROM node_samples ORDER BY node")
    assert samples == [("n1", None, None), ("n2", 4.12, 10_000)]
    assert db.row("SELECT rejected, clamped FROM polls") == (0, 0)


def test_a_node_is_its_slurm_name(db, slurm, rig, tmp_path):
    """NordicHPC/sonar#459"""
    (tmp_path / "hosts.csv").write_text("hostname,bmc\nGPU-2.example,idrac-2\n")
    rig.restart(hosts=tmp_path / "hosts.csv")
    slurm.show(
        nodes=[node("gpu-2", hostname="gpu-2.example"), node("n1")], jobs=[job(1, {"gpu-2": 1, "n1": 1})]
    )
    rig.poll(T0)
    nodes = db.rows("SELECT node, hostname, bmc FROM nodes ORDER BY node")
    assert nodes == [("gpu-2", "gpu-2.example", "idrac-2"), ("n1", "n1", None)]
    assert db.rows("SELECT node, bmc FROM allocations ORDER BY node") == [("gpu-2", "idrac-2"), ("n1", None)]


def test_a_shared_node_counts_once_in_the_cluster(db, slurm, rig):
    """vpenso/prometheus-slurm-exporter#129"""
    shared = node("n1", cpus=32, effective_cpus=32, alloc_cpus=16, state=["MIXED"], partitions=list("abc"))
    partitions = [partition(name, "n1") for name in "abc"]
    slurm.show(nodes=[shared], partitions=partitions, jobs=[job(1, {"n1": 16}, partition="a")])
    rig.poll(T0)
    assert db.value("SELECT allocated FROM cluster_capacity WHERE resource = 'cpu'") == 16
    assert db.column("SELECT allocated FROM partition_capacity WHERE resource = 'cpu'") == [16, 16, 16]
    assert db.rows("SELECT partition, cpus FROM partition_queue") == [("a", 16)]


def test_a_job_waits_in_each_of_its_partitions(db, slurm, rig):
    """SckyzO/slurm_exporter#153"""
    asked = ["cpu", "debug,high", "debug,high", "high"]
    slurm.show(jobs=[pending(number, partition=name) for number, name in enumerate(asked, 1)])
    rig.poll(T0)
    assert dict(db.rows("SELECT partition, jobs FROM partition_queue")) == {"cpu": 1, "debug": 2, "high": 3}
    assert db.value("SELECT jobs FROM cluster_queue") == 4


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ("1-10", (10, None, False)),
        ("9201-10000%500", (800, 500, False)),
        ("1-9:2", (5, None, False)),
        ("1,3,5,10-19,2...", (14, None, True)),
    ],
)
def test_a_pending_array_counts_its_tasks(db, slurm, rig, tasks, expected):
    """vpenso/prometheus-slurm-exporter#16, ycrc/seff-array#15"""
    slurm.show(jobs=[pending(100, array_job_id=100, array_task_string=tasks)])
    rig.poll(T0)
    assert db.row("SELECT array_task_count, array_max_running, estimated FROM jobs") == expected
    assert db.value("SELECT jobs FROM cluster_queue") == expected[0]


def test_heterogeneous_components_are_linked_and_summed_once(db, slurm, rig):
    """birc-aeh/slurm-utils#10"""
    rig.poll(slurm.play("24.11.5", "a", 42))
    parts = (
        "SELECT job_id, het_job_offset, node, a.cpus FROM jobs JOIN allocations a USING (job_id, submit_time)"
    )
    assert db.rows(f"{parts} WHERE het_job_id = 25 ORDER BY 1") == [(25, 0, "fat1", 2), (26, 1, "gpu01", 1)]


def test_every_run_of_a_requeued_job_is_kept(db, slurm, rig):
    """troycomi/reportseff#25"""
    for restarts, start in enumerate((0, 3889, 3889 + 4473)):
        slurm.show(
            jobs=[job(100, {"n1": 1}, submit_time=T0 + start, start_time=T0 + start, restart_cnt=restarts)]
        )
        rig.poll(T0 + start + 10)
    assert db.column("SELECT state FROM jobs ORDER BY submit_time") == ["REQUEUED", "REQUEUED", "RUNNING"]
    assert db.value("SELECT extract(epoch FROM sum(end_time - start_time)) FROM allocations") == 3889 + 4473


def test_a_reused_id_is_another_job(db, slurm, rig):
    """princeton-ddss/blackfish#487"""
    then = 1_500_000_000
    times = {"submit_time": then, "start_time": then, "end_time": then + 5}
    slurm.show(jobs=[job(100, user_name="a", job_state=["COMPLETED"], **times)])
    rig.poll(then + 10)
    old = db.row("SELECT * FROM jobs")
    slurm.show(jobs=[job(100, user_name="b")])
    rig.poll(T0)
    first, second = db.rows("SELECT * FROM jobs ORDER BY submit_time")
    assert (first, second.user_name, second.state) == (old, "b", "RUNNING")


@pytest.mark.parametrize("hosts", ["n[00001-50000]", "n[0-99999][0-99999]", "n[1-99999999999999]"])
def test_a_huge_node_list_costs_one_job(db, slurm, rig, hosts):
    """facebookresearch/gcm#164"""
    slurm.play("22.05.8", "a", 37)
    reply = json.loads(recorded("22.05.8/a/v0.0.37/jobs.json").decode(errors="replace"))
    bad = next(record for record in reply["jobs"] if record["name"] == "unequal")
    bad["nodes"] = bad["job_resources"]["nodes"] = hosts
    slurm["jobs"] = reply
    rig.poll(T0)
    assert db.row("SELECT ok, rejected FROM polls") == (True, 1)
    assert db.value("SELECT count(*) FROM jobs") == len(reply["jobs"]) - 1
    assert db.value("SELECT identity FROM rejected_records") == str(bad["job_id"])
