import http.client
from contextlib import closing

import pytest
import requests

from monster.demo.cluster import Cluster
from monster.demo.replies import reply
from monster.demo.server import serve
from monster.errors import SettingsError
from tests.demo.scenarios import START
from tests.recordings import recorded


@pytest.fixture
def cluster():
    return Cluster(start=START, nodes=8, jobs=20)


def get(server, path):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(server.url + path, timeout=10)


def test_a_request_advances_the_cluster_but_never_back(cluster):
    times = iter([START + 60.7, START])
    with serve(cluster, clock=lambda: next(times)) as server:
        first = get(server, "/slurm/v0.0.42/jobs?flags=ALL")
        second = get(server, "/slurm/v0.0.42/jobs/")
    assert cluster.now == START + 60
    assert first.content == second.content == reply(cluster, "jobs", 42)
    assert list(server.requests) == ["/slurm/v0.0.42/jobs", "/slurm/v0.0.42/jobs/"]


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/slurm/v0.0.41/ping",
        "/slurm/v0.0.42/conf",
        "/slurm/v0.0.38/jobs/state/",
        "/slurmdb/v0.0.42/jobs",
    ],
)
def test_anything_else_gets_the_real_404(cluster, path):
    with serve(cluster, clock=lambda: START, api_versions=(38, 42)) as server:
        response = get(server, path)
    assert (response.status_code, response.headers["Content-Type"]) == (404, "text/plain")
    assert recorded("24.11.5/errors/unknown_api_version.http").endswith(b"\n" + response.content)


def test_versions_can_change_while_it_runs(cluster):
    with serve(cluster, clock=lambda: START, api_versions=(38,)) as server:
        assert get(server, "/slurm/v0.0.38/ping").ok
        server.api_versions = (42,)
        assert [get(server, f"/slurm/v0.0.{n}/ping").status_code for n in (38, 42)] == [404, 200]


def test_a_version_that_it_cannot_speak_is_refused_at_once(cluster):
    with pytest.raises(SettingsError, match="not 45"), serve(cluster, api_versions=(42, 45)):
        pass


def test_a_connection_lasts_until_the_server_stops(cluster):
    def ping():
        connection.request("GET", "/slurm/v0.0.42/ping")
        connection.getresponse().read()
        return connection.sock.getsockname()

    with serve(cluster, clock=lambda: START) as server:
        connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=10)
        assert ping() == ping()
    with closing(connection), pytest.raises(ConnectionError):
        ping()
