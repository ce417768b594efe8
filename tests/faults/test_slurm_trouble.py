"""Slurm is slow, hides things, or refuses the token."""

import contextlib
import time

import jwt
import pytest
import structlog

from monster.sources.slurm import client, replies
from tests.faults.driven import Driven, hurry
from tests.replay import T0, job, node, recorded_error

KEY = bytes(32)


@pytest.fixture
def driven(db, slurm, tmp_path):
    with contextlib.ExitStack() as stack:

        def make(**settings):
            return stack.enter_context(
                contextlib.closing(Driven(db.url, slurm.url, settings, data_dir=tmp_path))
            )

        yield make


def test_a_token_that_expires_and_is_replaced(db, slurm, driven, tmp_path):
    """SlinkyProject/slurm-operator#240"""

    def guarded(reply):
        def answer(handler):
            expiry = jwt.decode(
                handler.headers["X-SLURM-USER-TOKEN"], KEY, ["HS256"], options={"verify_exp": False}
            )
            return reply if expiry["exp"] > collector.now else (500, b"Protocol authentication error")

        return answer

    slurm.show(jobs=[job(1)])
    slurm.replies = {path: guarded(reply) for path, reply in slurm.replies.items()}
    file = tmp_path / "token"
    file.write_text(jwt.encode({"exp": T0 + 60}, KEY))
    collector = driven(token_file=file)
    assert collector.tick(T0) is None
    assert "slurm.token_file" in collector.tick(T0 + 61)
    file.write_text(jwt.encode({"exp": T0 + 900}, KEY))
    assert collector.tick(T0 + 120) is None
    assert db.column("SELECT ok FROM polls ORDER BY time") == [True, False, True]
    assert "token" in db.value("SELECT error FROM gaps")
    assert db.value("SELECT state FROM jobs") == "RUNNING"


def test_a_slow_job_list_is_cut_off_and_left_in_peace(db, slurm, driven):
    """rivosinc/prometheus-slurm-exporter#10, nebius/soperator#2502"""
    slurm.show(jobs=[job(1)])
    collector, good = driven(), slurm["jobs"]
    collector.tick(T0)
    slurm["jobs"] = lambda _: time.sleep(60)
    hurry(collector.poller, "jobs")
    asked = [minute for minute in range(1, 15) if "not asked" not in collector.tick(T0 + 60 * minute)]
    assert asked == [1, 2, 4, 7, 11]
    assert sum(path.endswith("/jobs") for path, _ in slurm.requests) <= 1 + len(asked)
    slurm["jobs"] = good
    hurry(collector.poller, None)
    assert (
        db.value("SELECT count(*) FROM polls WHERE saw_nodes AND error LIKE '%%took over%%slurmdbd%%'") == 14
    )
    assert db.value("SELECT count(DISTINCT time) FROM node_samples") == 15
    assert collector.tick(T0 + 60 * 15) is None
    assert db.value("SELECT end_time - start_time FROM gaps").total_seconds() == 14 * 60
    assert db.value("SELECT state FROM jobs") == "RUNNING"


def test_a_stopped_controller_is_asked_ever_more_rarely(db, slurm, driven):
    slurm.show()
    slurm["nodes"] = recorded_error("24.11.5", "slurmctld_stopped_nodes")
    collector = driven()
    for minute in range(12):
        collector.tick(T0 + 60 * minute)
    assert sum(path.endswith("/nodes") for path, _ in slurm.requests) == 5
    assert db.value("SELECT count(*) FROM polls WHERE error LIKE '%%slurmctld%%'") == 12


def test_hidden_jobs_are_reported(slurm, driven):
    slurm.show(nodes=[node("n1", alloc_cpus=6)], jobs=[job(1)])
    collector, errors = driven(), []
    for minute in range(2):
        with structlog.testing.capture_logs() as logs:
            collector.tick(T0 + 60 * minute)
        errors.append(["PrivateData" in line["error"] for line in logs if line["log_level"] == "error"])
    assert errors == [[], [True]]


def test_an_error_that_quotes_the_token_does_not_pass_it_on(db, slurm, driven, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", token := jwt.encode({"sun": "x" * 300}, KEY))
    slurm.show()
    slurm["nodes"] = 400, f"bad header {token}".encode()
    assert "bad header (token)" in driven().tick(T0)
    assert token[:20] not in db.value("SELECT error FROM polls")


@pytest.mark.parametrize(
    ("start", "piece", "complaint"),
    [
        (b"Content-Length: 99999999999\r\n\r\n", b"", "over the limit of"),
        (b'\r\n{"jobs": [{"name": "', b"x" * 2**16, "a record of over"),
        (b'\r\n{"jobs": [', b'{"job_id": 1, "submit_time": 1, "job_state": "PENDING"},' * 999, "records"),
        (b'\r\n{"jobs": [', b'{"job_id": "x"},' * 999, "cannot be read"),
    ],
    ids=["announced", "one record", "records", "bad records"],
)
def test_an_endless_reply_is_refused(slurm, driven, monkeypatch, start, piece, complaint):
    monkeypatch.setattr(replies, "MAX_RECORD_BYTES", 2**22)
    monkeypatch.setattr(replies, "MAX_RECORDS", 5000)
    assert client.MAX_REPLY_BYTES < 99999999999

    def endless(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n" + start)
        for _ in range(2000):
            handler.wfile.write(piece)

    slurm.show()
    slurm["jobs"] = endless
    assert complaint in driven().tick(T0)
