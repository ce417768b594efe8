"""The simulator's replies have the shapes of the recorded ones."""

import json

import pytest

from monster.demo import notation
from monster.demo.replies import ErrorReply, reply
from monster.errors import SettingsError
from tests.demo.scenarios import START, eventful
from tests.recordings import recorded

RELEASES = {38: "22.05.8", 40: "24.11.5", 41: "24.11.5", 42: "24.11.5"}
ENDPOINTS = ("ping", "jobs", "nodes", "partitions", "reservations", "jobs/state")
CASES = [
    (version, each) for version in RELEASES for each in ENDPOINTS if (version, each) != (38, "jobs/state")
]


@pytest.fixture(scope="module")
def cluster():
    cluster = eventful(reservations=200)
    cluster.advance(START + 3600)
    return cluster


def shapes(value, path=""):
    """Each path in a reply with its type, or for an object with its keys in order."""
    if isinstance(value, dict):
        # Old core maps are keyed by index.
        names = ["#" if key.isdigit() else key for key in value]
        yield path, tuple(dict.fromkeys(names))
        for name, item in zip(names, value.values(), strict=True):
            yield from shapes(item, f"{path}.{name}")
        return
    yield path, type(value).__name__
    if isinstance(value, list):
        for item in value:
            yield from shapes(item, f"{path}[]")


@pytest.mark.parametrize(("version", "endpoint"), CASES)
def test_keys_their_order_and_value_types_are_the_real_ones(cluster, version, endpoint):
    real = set()
    for moment in "abc":
        body = recorded(f"{RELEASES[version]}/{moment}/v0.0.{version}/{endpoint.replace('/', '_')}.json")
        real.update(shapes(json.loads(body.decode(errors="replace"))))
    simulated = set(shapes(json.loads(reply(cluster, endpoint, version))))
    # No recorded partition has a default memory per node.
    assert simulated - real <= {(".partitions[].default_memory_per_node", "int")}
    assert any(path.endswith("[]") for path, _ in simulated)


@pytest.mark.parametrize("version", [38, 42])
def test_an_unknown_job_gets_the_real_error(cluster, version):
    head, body = (
        recorded(f"{RELEASES[version]}/errors/unknown_job.http").replace(b"\r", b"").split(b"\n\n", 1)
    )
    with pytest.raises(ErrorReply) as caught:
        reply(cluster, "job/999999", version)
    assert caught.value.status == int(head.split()[1])
    assert json.loads(caught.value.body) | {"meta": None} == json.loads(body) | {"meta": None}


def test_pretty_printing_changes_only_the_spacing(cluster):
    pretty = reply(cluster, "jobs", 42, pretty=True)
    assert pretty.startswith(b'{\n  "jobs": [\n    {\n      "account": ')
    assert b"\\/dev\\/null" in pretty
    assert json.loads(pretty) == json.loads(reply(cluster, "jobs", 42))


@pytest.mark.parametrize("version", [36, 39, 43])
def test_other_versions_are_refused(cluster, version):
    with pytest.raises(SettingsError, match=f"not {version}"):
        reply(cluster, "ping", version)


@pytest.mark.parametrize(
    ("mib", "text"), [(500, "500M"), (1024, "1G"), (16000, "16000M"), (64000, "62.50G"), (512000, "500G")]
)
def test_memory_is_spelt_as_in_the_recordings(mib, text):
    assert notation.memory(mib) == text
    assert f"mem={text}".encode() in b"".join(
        recorded(f"24.11.5/a/v0.0.42/{endpoint}.json") for endpoint in ("jobs", "nodes")
    )


@pytest.mark.parametrize(
    ("tasks", "throttle", "text"),
    [(range(5, 51), 3, "5-50%3"), (range(10, 20, 3), 0, "10,13,16,19"), (range(0, 99, 2), 0, "0-98:2")],
)
def test_pending_tasks_are_spelt_as_slurm_does(tasks, throttle, text):
    assert notation.task_string(tasks, throttle) == text
