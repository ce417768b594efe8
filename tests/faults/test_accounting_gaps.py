"""slurmdbd gives a job late, hides it, or refuses a period. No run goes without its accounting."""

import contextlib
import time
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
import structlog

from tests.faults.driven import Driven
from tests.replay import T0, diag, job

HOUR, DAY = 3600, 86_400


class Slurmdbd:
    """Answers /slurmdb as the real one does, from `records`."""

    def __init__(self, slurm):
        self.slurm, self.records, self.queries = slurm, [], []
        self.shown_to, self.refusal, self.longest = None, None, None
        self.users_are_private = False

    def add(self, job_id, end, user="bob"):
        times = {"submission": end - 100, "start": end - 50, "end": end, "elapsed": 50}
        self.records.append(
            {"job_id": job_id, "name": "x", "user": user, "account": "a", "nodes": "n1", "container": ""}
            | {"state": {"current": ["COMPLETED"]}, "time": times | {"total": {"seconds": 40}}}
        )

    def serve(self, jobs=(), now=T0, backlog=0):
        self.slurm.show(jobs=jobs)
        self.slurm["diag"] = diag(now)
        self.slurm["diag"]["statistics"]["dbd_agent_queue_size"] = backlog
        self.slurm.replies["/slurmdb/v0.0.42/jobs"] = self._jobs
        self.slurm.replies["/slurmdb/v0.0.42/users"] = self._users

    def _users(self, handler):
        names = {"root", *(each["user"] for each in self.records)}
        return {"users": [{"name": name} for name in ([self.shown_to] if self.users_are_private else names)]}

    def _jobs(self, handler):
        self.queries.append(query := parse_qs(urlsplit(handler.path).query))
        since, until = (int(query[name][0].removeprefix("uts")) for name in ("start_time", "end_time"))
        if self.longest and until - since > self.longest and "step" not in query:
            return self.refusal
        return {
            "jobs": [
                each
                for each in self.records
                if since <= each["time"]["end"] <= until
                and "COMPLETED" in query.get("state", ["COMPLETED"])
                and str(each["job_id"]) in query.get("step", [str(each["job_id"])])
                and self.shown_to in (None, each["user"])
            ]
        }


@pytest.fixture
def slurmdbd(slurm):
    return Slurmdbd(slurm)


@pytest.fixture
def collect(db, slurm, slurmdbd, tmp_path):
    """Polls and reads accounting, as `collect --once` would."""

    def once(now, jobs=(), backlog=0):
        slurmdbd.serve(jobs, now, backlog)
        with contextlib.closing(Driven(db.url, slurm.url, data_dir=tmp_path)) as driven:
            assert driven.tick(now) is None
            driven.collector.tick("accounting")

    return once


def finished(job_id, end):
    return job(job_id, job_state=["COMPLETED"], submit_time=end - 100, start_time=end - 50, end_time=end)


def measured(db):
    return db.rows("SELECT job_id, cpu_seconds FROM jobs ORDER BY 1")


@pytest.mark.parametrize("delay", [HOUR, 40 * DAY])
def test_a_run_that_lacks_its_accounting_is_asked_for_again(db, slurmdbd, collect, delay):
    collect(T0, [finished(1, T0 - 10)])
    collect(T0 + delay)
    assert measured(db) == [(1, None)]
    slurmdbd.add(1, T0 - 10)
    collect(T0 + delay + 60)
    assert measured(db) == [(1, 40)]
    slurmdbd.queries.clear()
    collect(T0 + delay + 120)
    assert [query for query in slurmdbd.queries if "step" in query] == []


def test_a_period_is_read_again_once_slurmctld_has_sent_its_backlog(db, slurmdbd, collect):
    """No poll saw this job, so only the period can bring it."""
    collect(T0)
    for hours in (1, 2):
        collect(T0 + hours * HOUR, backlog=4)
    slurmdbd.add(1, T0 + 200)
    collect(T0 + 3 * HOUR)
    assert measured(db) == [(1, 40)]


@pytest.mark.parametrize("claim", ["sun", "preferred_username"])
def test_jobs_that_were_hidden_arrive_once_the_user_may_see_them(db, slurmdbd, collect, monkeypatch, claim):
    monkeypatch.setenv("SLURM_JWT", jwt.encode({claim: "alice"}, bytes(32)))
    slurmdbd.shown_to = "alice"
    for job_id, user in ((1, "alice"), (2, "bob"), (3, "bob")):
        slurmdbd.add(job_id, T0 + 200, user)
    collect(T0)
    with structlog.testing.capture_logs() as logs:
        collect(T0 + HOUR, [finished(3, T0 + 200)])
    assert any("PrivateData" in line.get("error", "") for line in logs)
    assert measured(db) == [(1, 40), (3, None)]
    slurmdbd.shown_to = None
    collect(T0 + 2 * HOUR)
    assert measured(db) == [(1, 40), (2, 40), (3, 40)]


def spoil(record):
    record["state"] = {"current": ["UNHEARD_OF"]}


def mend(record):
    record["state"] = {"current": ["COMPLETED"]}


@pytest.mark.parametrize("id_is_legible", [True, False])
def test_an_unreadable_record_is_asked_for_until_it_is_read(db, slurmdbd, collect, id_is_legible):
    """No poll saw this job, and each round is a new process."""
    for job_id in (7, 8):
        slurmdbd.add(job_id, T0 + 500)
    record = slurmdbd.records[0]
    spoil(record)
    if not id_is_legible:
        del record["name"]
    for hours in (0, 1, 2):
        collect(T0 + hours * HOUR)
    assert measured(db) == [(8, 40)]
    assert any(query.get("step") == ["7"] for query in slurmdbd.queries) == id_is_legible
    mend(record)
    collect(T0 + 3 * HOUR)
    assert measured(db) == [(7, 40), (8, 40)]
    slurmdbd.queries.clear()
    collect(T0 + 4 * HOUR)
    assert min(int(query["start_time"][0][3:]) for query in slurmdbd.queries) > T0 + 2 * HOUR


def test_records_that_stay_unreadable_do_not_lengthen_a_round(db, slurmdbd, collect, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", jwt.encode({"sun": "root"}, bytes(32)))
    collect(T0)
    seconds_asked = []
    for hours in range(1, 9):
        slurmdbd.add(hours, T0 + hours * HOUR - 1800)
        spoil(slurmdbd.records[-1])
        slurmdbd.queries.clear()
        collect(T0 + hours * HOUR)
        seconds_asked.append(
            sum(int(each["end_time"][0][3:]) - int(each["start_time"][0][3:]) for each in slurmdbd.queries)
        )
    assert seconds_asked[-3:] == [seconds_asked[-1]] * 3
    # The others do not keep this one from its turn.
    mend(slurmdbd.records[-1])
    for hours in (9, 10, 11):
        collect(T0 + hours * HOUR)
    assert measured(db) == [(8, 40)]


@pytest.fixture
def backfill(db, slurm, slurmdbd, command):
    slurmdbd.serve()
    return lambda: command("backfill", "--since", "2d", "--slurm-url", slurm.url, "--database-url", db.url)


@pytest.fixture
def nameless_token(monkeypatch):
    monkeypatch.setenv("SLURM_JWT", jwt.encode({"iss": "https://idp.example", "sub": "1234"}, bytes(32)))


@pytest.mark.parametrize(
    ("shown_to", "users_are_private"), [("alice", False), ("alice", True), ("carol", False)]
)
def test_backfill_says_that_jobs_are_hidden_from_an_unknown_user(
    slurmdbd, backfill, nameless_token, shown_to, users_are_private
):
    slurmdbd.shown_to, slurmdbd.users_are_private = shown_to, users_are_private
    for job_id, user in enumerate(("alice", "bob"), 1):
        slurmdbd.add(job_id, int(time.time()) - HOUR, user)
    done = backfill()
    assert (done.status, "PrivateData=jobs" in done.err, "slurm.user" in done.err) == (1, True, True)


@pytest.mark.parametrize(
    "ages",
    [{"alice": HOUR, "bob": DAY}, {"alice": HOUR, "bob": 30 * DAY}, {"alice": HOUR}],
    ids=["two users", "the other before the period", "a site with one user"],
)
def test_an_unknown_user_is_not_warned_where_nothing_is_hidden(slurmdbd, backfill, nameless_token, ages):
    for job_id, (user, age) in enumerate(ages.items(), 1):
        slurmdbd.add(job_id, int(time.time()) - age, user)
    done = backfill()
    assert (done.status, "PrivateData" in done.err) == (0, False)


def test_a_finished_backfill_reads_again(slurmdbd, backfill):
    slurmdbd.add(1, int(time.time()) - DAY)
    assert backfill().out == "lab: 1 runs added, 0 changed.\n"
    # As after `sacctmgr archive load`.
    slurmdbd.add(2, int(time.time()) - DAY)
    assert backfill().out == "lab: 1 runs added, 0 changed.\n"


@pytest.mark.parametrize(("status", "number"), [(422, 7006), (422, 7007), (500, 7007)])
def test_backfill_shrinks_a_slice_that_is_refused(db, slurmdbd, backfill, status, number):
    slurmdbd.longest, slurmdbd.refusal = 800, (status, {"errors": [{"error_number": number}]})
    for job_id, age in enumerate((HOUR, DAY, 40 * HOUR), 1):
        slurmdbd.add(job_id, int(time.time()) - age)
    assert backfill().status == 0
    assert measured(db) == [(1, 40), (2, 40), (3, 40)]


def test_backfill_fails_for_records_that_it_cannot_read(db, slurmdbd, backfill):
    for job_id in (1, 2):
        slurmdbd.add(job_id, int(time.time()) - DAY)
    spoil(slurmdbd.records[1])
    done = backfill()
    assert (done.status, "cannot be read" in done.err, measured(db)) == (1, True, [(1, 40)])
