"""The replies agree with each other, and with the simulator's record of what happened."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from monster.sources.slurm.hostlists import expand
from tests.demo.scenarios import eventful, polls, records


@pytest.fixture(scope="module", params=[0, 1])
def observed(request):
    """A history, and the jobs and nodes that each poll saw on the way."""
    cluster = eventful(request.param)
    seen = [(now, records(cluster, "jobs"), records(cluster, "nodes")) for now in polls(cluster, 30, 240)]
    return cluster.history, seen


def devices(gres):
    lists = re.findall(r"IDX:([\d,-]+)", gres)
    return [int(index) for indexes in lists for index in expand(f"[{indexes}]")]


def shards(gres):
    return sum(map(int, re.findall(r"shard:(\d+)", gres)))


def shares(jobs):
    for job in jobs:
        if job["job_state"] in (["RUNNING"], ["SUSPENDED"]):
            allocation = job["job_resources"]["nodes"]["allocation"]
            assert [entry["name"] for entry in allocation] == expand(job["nodes"])
            assert sum(entry["cpus"]["count"] for entry in allocation) == job["cpus"]
            for entry, gres in zip(allocation, job["gres_detail"] or [""] * len(allocation), strict=True):
                cores = [
                    (socket["index"], core["index"])
                    for socket in entry["sockets"]
                    for core in socket["cores"]
                    if core["status"] == ["ALLOCATED"]
                ]
                yield {
                    "run": (job["job_id"], job["submit_time"]),
                    "node": entry["name"],
                    "cores": cores if job["job_state"] == ["RUNNING"] else [],
                    "cpus": entry["cpus"]["count"] if job["job_state"] == ["RUNNING"] else 0,
                    "memory": entry["memory"]["allocated"],
                    "gres": gres,
                }


def lasting(intervals, now):
    return [each for each in intervals if each.start_time <= now < (each.end_time or now + 1)]


def test_jobs_add_up_to_their_nodes_and_never_beyond(observed):
    for _, jobs, nodes in observed[1]:
        by_node = defaultdict(list)
        for share in shares(jobs):
            by_node[share["node"]].append(share)
        for node in nodes:
            held = by_node[node["name"]]
            cores = [core for share in held for core in share["cores"]]
            gres = ",".join(share["gres"] for share in held)
            assert sum(share["cpus"] for share in held) == node["alloc_cpus"] <= node["cpus"]
            assert len(set(cores)) * node["threads"] == node["alloc_cpus"]
            assert sum(share["memory"] for share in held) == node["alloc_memory"] <= node["real_memory"]
            assert sorted(devices(gres)) == sorted(set(devices(node["gres_used"])))
            assert shards(gres) == shards(node["gres_used"])
            for gpu, (used, size) in enumerate(re.findall(r"(\d+)/(\d+)", node["gres_used"])):
                assert int(used) <= (0 if gpu in devices(gres) else int(size))
            assert not (held and {"DOWN", "POWERED_DOWN"} & set(node["state"]))


def test_the_record_of_holdings_matches_every_poll(observed):
    history, seen = observed
    for now, jobs, _ in seen:
        assert Counter(
            ((held.job_id, held.submit_time), held.node, held.cpus, held.memory_mib, held.gpus, held.shards)
            for held in lasting(history.holdings, now)
        ) == Counter(
            (s["run"], s["node"], s["cpus"], s["memory"], len(devices(s["gres"])), shards(s["gres"]))
            for s in shares(jobs)
        )


def test_the_record_of_node_states_matches_every_poll(observed):
    history, seen = observed
    for now, _, nodes in seen:
        assert sorted(
            (state.node, state.down, state.drain, state.maintenance, state.reason or "")
            for state in lasting(history.node_states, now)
        ) == sorted(
            (
                node["name"],
                *(flag in node["state"] for flag in ("DOWN", "DRAIN", "MAINTENANCE")),
                node["reason"],
            )
            for node in nodes
        )


def test_a_finished_job_shows_its_recorded_ending_until_it_is_purged(observed):
    history, seen = observed
    for now, jobs, _ in seen:
        shown = {(job["job_id"], job["submit_time"]): job for job in jobs}
        for run in history.runs:
            job = shown.get((run.job_id, run.submit_time))
            if run.end_time is None or run.end_time > now:
                continue
            if run.state != "REQUEUED" and now < run.end_time + 300:
                assert (job["job_state"], job["end_time"]) == ([run.state], run.end_time)
                assert job["start_time"] == (run.start_time or run.end_time)
                assert (job["partition"], job["gres_detail"]) == (run.partition, [])
            elif run.job_id != run.array_job_id:
                assert job is None


def test_no_run_outlasts_its_limit(observed):
    for now, jobs, _ in observed[1]:
        for job in jobs:
            if job["job_state"] == ["RUNNING"]:
                assert job["start_time"] <= now < job["end_time"]


def test_reused_ids_never_merge_two_runs(observed):
    history, _ = observed
    spans = defaultdict(list)
    for held in history.holdings:
        spans[held.job_id, held.submit_time].append(held)
    for run in history.runs:
        held = spans[run.job_id, run.submit_time]
        assert min((each.start_time for each in held), default=None) == run.start_time
        for node in {each.node for each in held}:
            on_node = [each for each in held if each.node == node]
            assert all(earlier.end_time == later.start_time for earlier, later in pairwise(on_node))


def test_arrays_keep_to_their_throttle(observed):
    for _, jobs, _ in observed[1]:
        tasks = [job for job in jobs if job["array_max_tasks"] and job["job_state"] == ["RUNNING"]]
        running = Counter(job["array_job_id"] for job in tasks)
        assert all(running[job["array_job_id"]] <= job["array_max_tasks"] for job in tasks)
