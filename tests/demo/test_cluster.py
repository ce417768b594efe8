import csv
import hashlib
import os
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from monster.demo.cluster import Cluster, Rates
from monster.demo.rates import DAY, HOUR
from monster.demo.replies import reply
from monster.errors import SettingsError
from tests.demo.scenarios import START, eventful, polls, records


def fingerprint(cluster):
    replies = [reply(cluster, endpoint, 42) for endpoint in ("jobs", "nodes", "reservations")]
    history = repr((cluster.history.runs, cluster.history.holdings, cluster.history.node_states))
    return hashlib.sha256(b"".join(replies) + history.encode()).hexdigest()


def after_an_hour(seed=0):
    cluster = eventful(seed)
    cluster.advance(START + HOUR)
    return fingerprint(cluster)


def test_the_seed_decides_everything_in_any_process():
    program = f"from {__name__} import after_an_hour; print(after_an_hour())"
    for hash_seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        root = Path(__file__).parents[2]
        printed = subprocess.check_output(
            [sys.executable, "-c", program], env=environment, cwd=root, text=True
        )
        assert printed.strip() == after_an_hour()
    assert after_an_hour(seed=1) != after_an_hour()


def test_neither_slicing_time_nor_looking_changes_what_happens():
    cluster = eventful()
    for now in polls(cluster, HOUR, 1):
        if now % 97 == 0:
            fingerprint(cluster)
    cluster.advance(START)
    assert cluster.now == START + HOUR
    assert fingerprint(cluster) == after_an_hour()


@pytest.mark.parametrize(("nodes", "jobs"), [(1, 5), (8, 40), (48, 200), (300, 1500)])
def test_is_busy_from_the_start_and_stays_so(nodes, jobs):
    cluster = Cluster(start=START, nodes=nodes, jobs=jobs)
    assert len(records(cluster, "nodes")) == nodes
    assert max(job["submit_time"] for job in records(cluster, "jobs")) < START
    for time in (START, START + 12 * HOUR):
        cluster.advance(time)
        states = Counter(run.state for run in cluster.history.runs)
        assert states["RUNNING"] >= jobs / 5
        assert jobs / 2 <= states["RUNNING"] + states["PENDING"] <= 2 * jobs


def test_a_minute_moves_the_expected_share_of_jobs():
    cluster = Cluster(start=START, nodes=400, jobs=2000)
    before = {job["job_id"]: job for job in records(cluster, "jobs") if job["job_state"] == ["PENDING"]}
    cluster.advance(START + 60)
    pending = [job for job in records(cluster, "jobs") if job["job_state"] == ["PENDING"]]
    pairs = [(before[job["job_id"]], job) for job in pending if job["job_id"] in before]
    assert all(old["last_sched_evaluation"] < new["last_sched_evaluation"] for old, new in pairs)
    assert 0.15 < sum(old["priority"] != new["priority"] for old, new in pairs) / len(pairs) < 0.25

    cluster.advance(START + HOUR)
    times = [time for run in cluster.history.runs for time in (run.start_time, run.end_time) if time]
    assert 0.01 < sum(time > START for time in times) / 2000 / 60 < 0.02


def test_submissions_follow_the_day_and_the_week():
    cluster = Cluster(start=START, nodes=24, jobs=60, rates=Rates(array=0))
    cluster.advance(START + 14 * DAY)
    submitted = [run.submit_time for run in cluster.history.runs]
    by_hour = Counter(time % DAY // HOUR for time in submitted)
    by_weekday = Counter((time // DAY + 3) % 7 for time in submitted)
    assert by_hour[12] > 1.2 * by_hour[2]
    assert by_weekday[2] > 1.1 * by_weekday[6]


def test_every_kind_of_event_occurs():
    cluster = eventful()
    jobs, nodes, reservations = [], [], []
    for _ in polls(cluster, 40, 300):
        jobs += records(cluster, "jobs")
        nodes += records(cluster, "nodes")
        reservations += records(cluster, "reservations")
    runs = cluster.history.runs

    endings = "COMPLETED FAILED CANCELLED TIMEOUT OUT_OF_MEMORY NODE_FAIL REQUEUED"
    assert {run.state for run in runs if run.end_time} == set(endings.split())
    assert {run.accounted_state for run in runs if run.state == "REQUEUED"} == {"REQUEUED", "NODE_FAIL"}
    assert {job["job_state"][0] for job in jobs} > {"PENDING", "RUNNING", "SUSPENDED"}
    reasons = "Priority Resources BeginTime Dependency JobHeldUser JobArrayTaskLimit"
    assert {job["state_reason"] for job in jobs if job["job_state"] == ["PENDING"]} == set(reasons.split())
    flags = "IDLE MIXED ALLOCATED DOWN DRAIN NOT_RESPONDING RESERVED MAINTENANCE CLOUD POWERED_DOWN"
    assert {flag for node in nodes for flag in node["state"]} == set(flags.split())
    assert {"MAINT" in reservation["flags"] for reservation in reservations} == {True, False}

    for field in ("restart_cnt", "resize_time", "pre_sus_time", "het_job_offset", "shared"):
        assert any(job[field] for job in jobs), field
    assert any("%" in job["array_task_string"] for job in jobs)
    assert any("," in job["partition"] for job in jobs)
    assert any(job["job_state"] == ["RUNNING"] and job["suspend_time"] for job in jobs)
    details = " ".join(detail for job in jobs for detail in job["gres_detail"])
    assert all(text in details for text in ("a100", "t4", "1g.10gb", "shard", "(IDX:)"))

    assert any(run.state == "CANCELLED" and run.start_time is None for run in runs)
    assert any(run.start_time and run.end_time and run.end_time - run.start_time < 10 for run in runs)
    assert any(run.job_id == run.array_job_id and run.array_task_id for run in runs)
    assert len({(run.job_id, run.user_name) for run in runs}) > 2 * cluster.rates.max_job_id


def test_a_rate_of_zero_turns_its_event_off():
    off = "array heterogeneous cancel cancel_pending failure timeout requeue suspend node_failures drains"
    cluster = eventful(reservations=0, **dict.fromkeys(off.split(), 0))
    cluster.advance(START + 2 * HOUR)
    assert {run.state for run in cluster.history.runs} == {"PENDING", "RUNNING", "COMPLETED"}
    assert len(cluster.history.node_states) == 48


def test_readings_follow_the_jobs_at_the_pace_of_pings():
    cluster = Cluster(start=START, rates=Rates(node_failures=0))
    moments = [records(cluster, "nodes") for _ in polls(cluster, 90, 10)]
    for story in zip(*moments, strict=True):
        if "CLOUD" not in story[0]["state"]:
            assert 2 <= sum(a["free_mem"] != b["free_mem"] for a, b in pairwise(story)) <= 9
    load, cpus = (sum(node[field] for node in moments[-1]) for field in ("cpu_load", "alloc_cpus"))
    assert 0.5 < load / 100 / cpus < 1


def test_recording_can_be_switched_off_and_changes_nothing():
    silent, recording = Cluster(start=START, record=False), Cluster(start=START)
    for cluster in (silent, recording):
        cluster.advance(START + HOUR)
    assert reply(silent, "jobs", 42) == reply(recording, "jobs", 42)
    assert silent.history.runs == silent.history.holdings == silent.history.node_states == []


def test_most_nodes_have_a_bmc_and_some_go_by_their_os_hostname():
    cluster = Cluster(start=START)
    mapped = {row["hostname"] for row in csv.DictReader(cluster.hosts_csv().splitlines())}
    nodes = records(cluster, "nodes")
    assert mapped < {node["hostname"] for node in nodes}
    assert len(mapped) > 40
    assert mapped - {node["name"] for node in nodes}


def test_a_cluster_needs_a_node_but_no_jobs():
    with pytest.raises(SettingsError, match="at least one node"):
        Cluster(start=START, nodes=0)
    assert records(Cluster(start=START, jobs=0), "jobs") == []
