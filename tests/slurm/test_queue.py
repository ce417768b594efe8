"""Fetching only the jobs that changed must give the history that full polls give."""

import re
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from monster.collect.poller import Poller
from monster.demo.cluster import Cluster, Rates
from monster.demo.server import serve
from monster.settings import Settings
from monster.sources.slurm.queue import costs, tracker
from tests.demo.scenarios import START, eventful
from tests.harness import epoch, new_database
from tests.replay import T0, diag, job, node, pending
from tests.simulated import collecting, exact_part, stored_history


def asked(paths):
    endpoints = (re.sub(r"/slurm/[^/]+/|/\d*$", "", path) for path in paths)
    return Counter(endpoint for endpoint in endpoints if endpoint.startswith("job"))


@pytest.mark.usefixtures("always_by_id")
@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 10**6), version=st.sampled_from([40, 42]), interval=st.sampled_from([20, 60, 180]))
def test_every_poll_equals_a_full_one(seed, version, interval):
    now = START
    with serve(eventful(seed), clock=lambda: now, api_versions=[version]) as server:
        cheap, full = (
            Poller(
                Settings(slurm={"url": server.url, "max_staleness": limit}, interval=interval), lambda: now
            )
            for limit in (10**6, 0)
        )
        polls = range(START, START + 12 * interval, interval)
        for now in polls:
            assert exact_part(cheap.poll()) == exact_part(full.poll()), now
        assert asked(server.requests)["jobs/state"] == len(polls) - 1


@pytest.mark.usefixtures("always_by_id")
def test_the_stored_history_is_the_same(db, postgresql_url):
    with new_database(postgresql_url) as other:
        for database, limit in ((db, 1800), (other, 0)):
            with collecting(database, eventful(5, suspend=0), slurm={"max_staleness": limit}) as rig:
                for now in range(START, START + 1200, 60):
                    rig.poll(now)
                assert (asked(rig.server.requests)["jobs"] < 5) == bool(limit)
        assert stored_history(db) == stored_history(other)


@pytest.mark.usefixtures("always_by_id")
@pytest.mark.parametrize("refreshing", [True, False])
def test_nothing_is_staler_than_the_limit(refreshing):
    now, past = START, []
    cluster = Cluster(6, start=START, nodes=16, jobs=80, rates=Rates(priority_churn=1))
    with serve(cluster, clock=lambda: now) as server:
        cheap, full = (
            Poller(Settings(slurm={"url": server.url, "max_staleness": limit}), lambda: now)
            for limit in (300, 0)
        )
        lagged, by_id = 0, []
        for now in range(START, START + 1200, 60):  # noqa: B007
            past.append(full.poll().priorities)
            server.requests.clear()
            for job_id, priority in cheap.poll().priorities.items():
                assert priority in [earlier.get(job_id) for earlier in past[-6:]]
                lagged += priority != past[-1][job_id]
            by_id.append(asked(server.requests)["job"])
            if refreshing:
                cheap.refresh()
        assert lagged > 100
        # The refresh keeps the bursts out of the polls.
        assert (max(by_id) < 25) == refreshing


class Scripted:
    """A queue of plain jobs behind /jobs, /jobs/state/, /job/ID and /diag."""

    def __init__(self, slurm, rig):
        self.slurm, self.rig, self.now = slurm, rig, T0

    def poll(self, jobs, *, starts=0, used=0, by_id=None, suspend_requests=0):
        slurm = self.slurm
        slurm.show(jobs=jobs, nodes=[node("n1", alloc_cpus=used, alloc_memory=500 * used), node("n2")])
        listed = [{"job_id": str(each["job_id"]), "state": each["job_state"]} for each in jobs]
        slurm["jobs/state/"] = {"jobs": listed}
        slurm["diag"] = diag(self.now, starts)
        requests = [{"message_type": "REQUEST_SUSPEND", "count": suspend_requests}]
        slurm["diag"]["statistics"]["rpcs_by_message_type"] = requests if suspend_requests else {}
        for each in jobs:
            slurm[f"job/{each['job_id']}"] = by_id or {"jobs": [each]}
        slurm.requests.clear()
        self.rig.now, self.now = self.now, self.now + 60
        snapshot = self.rig.poller.poll()
        self.rig.writer.write(snapshot)
        assert snapshot.error is None
        return sorted(path.rpartition("42/")[2] for path, _ in slurm.requests if "/job" in path)


@pytest.fixture
def scripted(slurm, rig, always_by_id):
    return Scripted(slurm, rig)


def test_a_requeue_that_changes_no_state_and_no_total(db, scripted):
    scripted.poll([job(1), pending(2)], starts=1, used=2)
    assert scripted.poll([job(1), pending(2)], starts=1, used=2) == ["jobs/state/"]
    again = job(1, submit_time=T0 + 70, start_time=T0 + 75, restart_cnt=1)
    assert scripted.poll([again, pending(2)], starts=2, used=2) == ["job/1", "jobs/state/"]
    assert db.column("SELECT state FROM jobs ORDER BY job_id, submit_time") == [
        "REQUEUED",
        "RUNNING",
        "PENDING",
    ]


def test_a_requeue_without_a_start_hides_no_other(db, scripted):
    cancelled = pending(2, job_state=["CANCELLED"], start_time=T0 - 9, end_time=T0 - 9)
    scripted.poll([job(1), cancelled], starts=1, used=2)
    again = job(1, submit_time=T0 + 10, start_time=T0 + 15, restart_cnt=1)
    assert "job/1" in scripted.poll([again, pending(2, submit_time=T0 + 5, restart_cnt=1)], starts=2, used=2)


def test_a_first_suspension_that_is_over_by_the_next_poll(db, scripted):
    scripted.poll([job(1), pending(2)], starts=1, used=2)
    resumed = job(1, suspend_time=T0 + 40, pre_sus_time=60)
    assert scripted.poll([resumed, pending(2)], starts=1, used=2, suspend_requests=2) == [
        "job/1",
        "jobs/state/",
    ]
    assert epoch(db.value("SELECT suspend_time FROM monster_data.jobs WHERE job_id = 1")) == T0 + 40
    assert scripted.poll([pending(2)], starts=1, suspend_requests=2) == ["jobs/state/"]


def test_without_the_start_counter_every_poll_is_full(slurm, rig, always_by_id):
    slurm.show(jobs=[job(1)])
    for minute in range(3):
        rig.poll(T0 + 60 * minute)
    assert asked(path for path, _ in slurm.requests) == {"jobs": 3}


def test_a_node_that_never_adds_up_is_not_asked_about_for_ever(db, scripted):
    jobs = [job(1), job(2, {"n1": 4})]
    requests = [len(scripted.poll(jobs, used=2)) for _ in range(5)]
    assert requests == [1, 3, 3, 1, 1]
    scripted.poll([job(1, {"n1": 1}, resize_time=T0 + 270), jobs[1]], used=1)
    assert db.value("SELECT cpus FROM allocations WHERE job_id = 1 AND end_time IS NULL") == 1


def test_an_unreadable_job_is_fetched_once(db, scripted):
    scripted.poll([pending(1), pending(2)])
    bad = pending(2, job_state=["CANCELLED"], submit_time="long ago")
    assert scripted.poll([pending(1), bad]) == ["job/2", "jobs/state/"]
    assert scripted.poll([pending(1), bad]) == ["jobs/state/"]
    assert db.column("SELECT rejected FROM polls ORDER BY time") == [0, 1, 1]
    assert db.column("SELECT state FROM jobs") == ["PENDING"] * 2


@pytest.mark.parametrize("answer", [(404, b"Unable find requested URL."), {"jobs": []}])
def test_a_listed_job_that_is_not_given_by_id_brings_the_full_reply(db, scripted, answer):
    scripted.poll([pending(1)])
    cancelled = pending(1, job_state=["CANCELLED"], end_time=T0 + 5)
    requests = scripted.poll([cancelled, pending(2)], by_id=answer)
    assert db.column("SELECT state FROM jobs ORDER BY job_id") == ["CANCELLED", "PENDING"]
    assert "jobs" in requests


def test_a_refresh_drops_no_job_that_is_not_given_by_id(db, scripted):
    for _ in range(2):
        scripted.poll([pending(1)], by_id=(404, b""))
    scripted.rig.poller.refresh()
    scripted.poll([pending(1)], by_id=(404, b""))
    assert db.rows("SELECT state, end_time FROM jobs") == [("PENDING", None)]


def test_each_job_says_when_its_details_were_read(db, scripted):
    def read():
        return [epoch(time) - T0 for time in db.column("SELECT details_time FROM jobs ORDER BY job_id")]

    scripted.poll([pending(1), pending(2)])
    scripted.poll([pending(1), pending(2), pending(3)])
    cancelled = pending(2, job_state=["CANCELLED"], end_time=T0 + 100)
    scripted.poll([pending(1), cancelled, pending(3)])
    assert read() == [0, 120, 60]
    # The refresh takes the stalest job, and the next poll stores that.
    scripted.rig.poller.refresh()
    scripted.poll([pending(1), pending(3)])
    assert read() == [120, 120, 60]
    scripted.rig.restart()
    scripted.poll([pending(1), pending(3)])
    assert read() == [240, 120, 240]


@pytest.mark.parametrize("broken", [(404, b"Unable find"), (200, {"jobs": [{"job_id": "x", "state": []}]})])
def test_a_listing_that_fails_falls_back_to_the_full_reply(db, slurm, rig, always_by_id, broken):
    for minute in range(2):
        slurm.show(jobs=[pending(1 + minute)])
        slurm["jobs/state/"], slurm["diag"] = broken, diag(T0)
        assert rig.poll(T0 + 60 * minute).error is None
    assert db.column("SELECT state FROM jobs ORDER BY job_id") == ["UNKNOWN", "PENDING"]


@pytest.mark.parametrize("version", [42, 38])
def test_a_small_queue_and_an_old_api_get_full_replies(db, request, version):
    if version == 38:
        request.getfixturevalue("always_by_id")
    with collecting(db, Cluster(start=START, jobs=100), {"api_versions": [version]}) as rig:
        for now in range(START, START + 180, 60):
            rig.poll(now)
        assert asked(rig.server.requests) == {"jobs": 3}


def measured(**more):
    model = costs.Costs()
    model.measured_full(28, 20_000)
    if more:
        model.measured_requests(**more)
    return model


def test_the_choice_follows_the_measured_costs():
    assert measured().worth_listing(20_000, 20_000)
    assert not measured().worth_listing(20_000, 2_000_000)
    assert measured().requests(300, 300) < measured().full(20_000) < measured().requests(15_000, 15_000)
    limited = measured(seconds=28, requests=86, records=86)
    assert limited.requests(300, 300) > limited.full(20_000)
    assert not limited.refreshes_by_id()


def test_attempts_in_vain_grow_rare():
    model, attempts = measured(), []
    for poll in range(200):
        if model.worth_listing(20_000, 20_000):
            model.attempted(paid_off=False)
            attempts.append(poll)
    assert attempts == [0, 1, 3, 6, 11, 20, 37, 70, 135]


def test_a_rate_limited_user_gets_the_full_reply(slurm, rig, monkeypatch):
    monkeypatch.setattr(costs.Costs, "full", lambda self, records: 0.5)
    monkeypatch.setattr(costs, "SMALL_QUEUE_RECORDS", 0)
    # Only a request by id takes any time.
    clock = SimpleNamespace(monotonic=lambda: 0.3 * asked(path for path, _ in list(slurm.requests))["job"])
    monkeypatch.setattr(tracker, "time", clock)
    slurm.show(jobs=[pending(1)])
    slurm["diag"] = diag(T0)
    rig.poll(T0)
    slurm.show(jobs=[pending(number) for number in range(1, 40)])
    slurm["jobs/state/"] = {
        "jobs": [{"job_id": str(number), "state": ["PENDING"]} for number in range(1, 40)]
    }
    slurm["diag"] = diag(T0)
    for number in range(2, 40):
        slurm[f"job/{number}"] = lambda _, n=number: time.sleep(0.3) or {"jobs": [pending(n)]}
    slurm.requests.clear()
    assert len(rig.poll(T0 + 60).jobs) == 39
    counts = asked(path for path, _ in slurm.requests)
    assert (counts["jobs"], 0 < counts["job"] < 38) == (1, True)
