"""Nothing that goes wrong at slurmrestd may look like an empty cluster."""

import json
import socket
import ssl
import time

import pytest
import trustme

from tests.faults.driven import hurry
from tests.harness import Rig
from tests.recordings import VERSIONS
from tests.replay import T0, Replay, job, node, recorded_error

ACCOUNTING_ERROR = {"error_number": 5003, "error": "Unable to connect", "source": "slurmdb_qos_get"}


@pytest.fixture
def failure(db, slurm, rig):
    """Answers /jobs in this way after one good poll, and gives the stored error."""

    def poll(reply, endpoint="jobs", hurried=None):
        slurm.show(jobs=[job(1)])
        rig.poll(T0)
        slurm[endpoint] = reply
        hurry(rig.poller, hurried)
        rig.poll(T0 + 60)
        assert db.row("SELECT state, end_time FROM jobs") == ("RUNNING", None)
        assert db.value("SELECT count(*) FROM node_states WHERE end_time IS NULL") == 2
        assert db.value("SELECT count(DISTINCT time) FROM node_samples") == (1 if endpoint == "nodes" else 2)
        cluster, ok, error = db.row("SELECT cluster, ok, error FROM polls ORDER BY time DESC LIMIT 1")
        assert (cluster, ok) == ("lab", False)
        return error

    return poll


@pytest.mark.parametrize("release", VERSIONS)
@pytest.mark.parametrize("endpoint", ["jobs", "nodes"])
@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("no_token", "token"),
        ("expired_token", "token"),
        ("slurmctld_stopped", "slurmctld"),
        ("no_change", "cache"),
    ],
)
def test_recorded_error_replies(failure, release, endpoint, name, remedy):
    assert remedy in failure(recorded_error(release, f"{name}_{endpoint}"), endpoint)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, b"<!DOCTYPE html><title>Sign in</title>"), "an HTML page"),
        ((502, b"<html>Bad gateway</html>"), "an HTML page"),
        ((200, b""), "nothing"),
        ((200, b'{"jobs": [{"job_id": 1}, {"job'), "cut short"),
        ((200, b"[]"), "not slurmrestd's"),
        ({"errors": []}, "no list of jobs"),
        ({"jobs": None}, "no list of jobs"),
        ({"jobs": [], "errors": [ACCOUNTING_ERROR]}, "Unable to connect"),
        ((200, b'{"jobs": [{"name": ' + b"[" * 1_000_000), "nested too deeply"),
        ((404, b"Unable find requested URL."), "404"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_replies_that_are_not_a_list_of_jobs(failure, reply, cause):
    assert cause in failure(reply)


def test_a_body_that_breaks_off(failure):
    def break_off(handler):
        handler.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 5000\r\n\r\n{"jobs": []}')

    assert "broke off" in failure(break_off)


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n"]
)
def test_a_server_that_drips_bytes_times_out(failure, start):
    def drip(handler):
        handler.wfile.write(start)
        for _ in range(999):
            handler.wfile.write(b" ")
            time.sleep(0.02)

    assert "took over 0.2 s" in failure(drip, hurried="jobs")


def test_no_redirect_is_followed_or_read(failure):
    with Replay() as elsewhere:

        def redirect(handler):
            handler.wfile.write(f"HTTP/1.1 302 Found\r\nLocation: {elsewhere.url}/\r\n\r\n".encode())
            # The body ends only when the client hangs up.
            handler.rfile.read()

        assert "follows no redirect" in failure(redirect)
        assert elsewhere.requests == []


@pytest.mark.parametrize("status", [200, 500])
def test_a_stopped_slurmdbd_does_not_spoil_good_data(db, slurm, rig, status):
    slurm.show(jobs=[job(1)])
    for endpoint in ("jobs", "reservations"):
        slurm[endpoint] = status, slurm[endpoint] | {"errors": [ACCOUNTING_ERROR]}
    assert rig.poll(T0).error is None
    assert db.value("SELECT count(*) FROM jobs") == 1


def test_a_failed_partitions_request_spares_the_rest(db, slurm, rig):
    slurm.show(jobs=[job(1)])
    slurm["partitions"] = 500, {"errors": [{"error": "Access/permission denied"}]}
    rig.poll(T0)
    assert db.row("SELECT ok, saw_nodes, saw_jobs FROM polls") == (False, True, True)


def test_a_first_poll_that_reaches_nobody_has_a_row(db):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
    rig = Rig(db, url)
    rig.poll(T0)
    rig.close()
    cluster, ok, error = db.row("SELECT cluster, ok, error FROM polls")
    assert (cluster, ok) == (None, False)
    assert f"cannot reach slurmrestd at {url}: Connection refused" in error


def test_a_version_that_an_upgrade_drops_is_replaced(db, slurm, rig):
    for minute, version in enumerate((40, 44)):
        slurm.show(version=version)
        rig.poll(T0 + 60 * minute)
    assert db.rows("SELECT ok, api_version FROM polls ORDER BY time") == [
        (True, "v0.0.40"),
        (True, "v0.0.44"),
    ]


@pytest.mark.parametrize("listed", [True, False])
def test_a_newer_version_is_tried(db, slurm, rig, listed):
    slurm.show(version=47, jobs=[job(1)])
    if listed:
        slurm.replies["/openapi/v3"] = json.dumps({"paths": list(slurm.replies)}).replace("/", r"\/").encode()
    rig.poll(T0)
    assert db.row("SELECT ok, api_version FROM polls") == (True, "v0.0.47")


def test_https_is_verified(db, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Replay(tls=context) as slurm:
        slurm.show(nodes=[node("n1")])
        rig = Rig(db, slurm.url)
        assert "slurm.ca_file" in rig.poll(T0).error
        assert slurm.requests == []
        rig.restart(slurm={"ca_file": tmp_path / "ca.pem"})
        assert rig.poll(T0 + 60).error is None
        rig.close()


def test_a_proxy_from_the_environment_never_sees_the_token(slurm, rig, monkeypatch):
    with Replay() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.delenv("no_proxy", raising=False)
        slurm.show()
        rig.restart()
        assert rig.poll(T0).error is None
        assert proxy.requests == []
