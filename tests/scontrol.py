"""Reads the output of Slurm's own commands, and compares the database with it."""

import re
from datetime import UTC, datetime

import hostlist


def _records(text, first_key):
    for block in re.split(rf"^(?={first_key}=)", text, flags=re.MULTILINE)[1:]:
        yield block, dict(reversed(re.findall(r"(?:^|\s)([\w/:]+)=(\S*)", block)))


def _numbers(ranges):
    bounds = (part.split("-") for part in ranges.split(",") if part)
    return [number for ends in bounds for number in range(int(ends[0]), int(ends[-1]) + 1)]


def _time(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def _shares(block):
    for nodes, cpu_ids, memory, gres in re.findall(
        r"^ +Nodes=(\S+) CPU_IDs=(\S*) Mem=(\d+) GRES=(.*)", block, re.M
    ):
        gpus = [
            (model, _numbers(ids)) for model, ids in re.findall(r"gpu:([^:]+):\d+\(IDX:([\d,-]+)\)", gres)
        ]
        for node in hostlist.expand_hostlist(nodes):
            yield (
                node,
                cpu_ids,
                int(memory),
                gpus,
                sum(map(int, re.findall(r"shard:(?:[^:(]+:)?(\d+)\(", gres))),
            )


def assert_jobs_agree(db, show_job, *, cpu_ids=True):
    """`show_job` is the output of `scontrol -a -d show job`, in UTC."""
    expected, expected_ids, expected_indexes = {}, {}, {}
    for block, job in _records(show_job, "JobId"):
        job_id, submitted, state = int(job["JobId"]), _time(job["SubmitTime"]), job["JobState"]
        stored = db.row("SELECT * FROM jobs WHERE job_id = %s AND submit_time = %s", job_id, submitted)
        assert (stored.state, stored.account, stored.partition) == (state, job["Account"], job["Partition"])
        shares = list(_shares(block))
        assert stored.start_time == (_time(job["StartTime"]) if shares else None)
        if state not in ("PENDING", "RUNNING", "SUSPENDED"):
            assert stored.end_time == _time(job["EndTime"])
            assert f"{stored.exit_code}:{stored.exit_signal or 0}" == job["ExitCode"]
            continue
        assert stored.end_time is None
        if shares:
            assert stored.cpus == int(job["NumCPUs"])
        for node, ids, memory, gpus, shards in shares:
            cpus = len(_numbers(ids)) if state == "RUNNING" else 0
            models = ",".join(model for model, _ in gpus) or None
            indexes = [index for _, held in gpus for index in held]
            expected[job_id, submitted, node] = (cpus, memory, len(indexes), models, shards)
            expected_ids[job_id, node] = ids if cpus and cpu_ids else None
            if not shards:
                expected_indexes[job_id, node] = indexes
    held = db.rows("SELECT * FROM allocations WHERE end_time IS NULL")
    assert len(held) == len(expected) > 0
    assert {
        (a.job_id, a.submit_time, a.node): (a.cpus, a.memory_mib, a.gpus, a.gpu_model, a.shards) for a in held
    } == expected
    assert {(a.job_id, a.node): a.cpu_ids for a in held} == expected_ids
    assert {(a.job_id, a.node): a.gpu_indexes for a in held if not a.shards} == expected_indexes
    assert not any(a.estimated for a in held)


def assert_nodes_agree(db, show_nodes):
    """`show_nodes` is the output of `scontrol -a show nodes`."""
    stored = {
        row.node: row
        for row in db.rows(
            "SELECT * FROM nodes JOIN node_capacity USING (cluster, node) WHERE end_time IS NULL"
        )
    }
    expected = {node["NodeName"]: node for _, node in _records(show_nodes, "NodeName")}
    assert stored.keys() == expected.keys()
    for name, node in expected.items():
        row = stored[name]
        # The backfill scheduler sets and clears PLANNED between any two looks.
        assert {row.state, *row.flags} - {"PLANNED"} == set(node["State"].split("+")) - {"PLANNED"}
        assert (row.cpus, row.memory_mib, row.allocated_cpus, row.allocated_memory_mib) == tuple(
            int(node[key]) for key in ("CPUTot", "RealMemory", "CPUAlloc", "AllocMem")
        )


def assert_partitions_agree(db, sinfo, squeue):
    """From `sinfo -a -h -o%R,%C` and `squeue -a -r -h -o%P --states=PENDING`."""
    last = "time = (SELECT max(time) FROM polls)"
    totals = db.rows(f"SELECT * FROM partition_capacity WHERE resource = 'cpu' AND {last}")
    folded = {
        f"{t.partition},{t.allocated}/{t.total - t.allocated - t.sinfo_other}/{t.sinfo_other}/{t.total}"
        for t in totals
    }
    assert folded == {line for line in sinfo.split() if not line.endswith("/0")}
    waiting = [name for line in squeue.split() for name in line.split(",")]
    counts = f"SELECT partition, sum(jobs) FROM partition_queue WHERE state = 'PENDING' AND {last} GROUP BY 1"
    assert dict(db.rows(counts)) == {name: waiting.count(name) for name in waiting}
    in_all = db.value(f"SELECT sum(jobs) FROM cluster_queue WHERE state = 'PENDING' AND {last}")
    assert in_all == len(squeue.split())
