import json
from dataclasses import replace

from monster.demo.cluster import Cluster, Rates
from monster.demo.replies import reply

START = 1_800_000_000

# Rare events made common, and ids that wrap within hours.
EVENTFUL = Rates(
    job_seconds=600,
    multi_node=0.3,
    heterogeneous=0.1,
    array=0.08,
    deferred=0.15,
    cancel_pending=0.1,
    requeue=0.1,
    suspend=0.1,
    resize=0.4,
    node_failures=3,
    drains=3,
    reservations=60,
    outage_seconds=900,
    max_job_id=700,
)


def eventful(seed=0, **rates):
    return Cluster(seed, start=START, rates=replace(EVENTFUL, **rates))


def records(cluster, endpoint, version=42):
    """The list in a reply, with each wrapped number reduced to its value."""
    body = json.loads(reply(cluster, endpoint, version), object_hook=_unwrapped)
    return body["jobs" if endpoint.startswith("job") else endpoint]


def polls(cluster, count, interval):
    for _ in range(count):
        cluster.advance(cluster.now + interval)
        yield cluster.now


def _unwrapped(value):
    if value.keys() == {"set", "infinite", "number"}:
        return value["number"] if value["set"] else None
    return value
