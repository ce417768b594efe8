"""One history, which the tests only read: a simulated cluster with a gap, and a small one with odd names."""

import contextlib
import math
from types import SimpleNamespace

import pytest
from psycopg.conninfo import make_conninfo

from monster.collect.backfill import backfill_policy
from monster.demo.cluster import Cluster, Rates
from monster.store.clusters import copy_clusters
from monster.store.database import Database
from monster.store.query import reading
from monster.store.roles import make_reader
from monster.store.rollups import roll_up
from monster.store.session import Session
from tests.harness import Db, Rig, new_database
from tests.replay import T0, Replay, job, node, partition, pending
from tests.simulated import collecting
from tests.sql.truth import INTERVAL, POLLS, Truth
from tests.store.test_rollups import compress

# Without what polls can only estimate, and with finished jobs listed for longer than the gap.
RATES = Rates(
    job_seconds=1800,
    array=0,
    requeue=0,
    resize=0,
    suspend=0,
    exclusive=0,
    node_failures=5,
    drains=5,
    reservations=40,
    outage_seconds=1200,
    min_job_age=1500,
)


def collect_odd_names(db):
    """Cluster "it's", in which node n'1 is in two partitions and runs job 7 of o'neil."""
    with Replay() as slurm, contextlib.closing(Rig(db, slurm.url, interval=600)) as rig:
        slurm.show(
            cluster="it's",
            nodes=[
                node("n'1", partitions=["o'clock", "batch"], alloc_cpus=2, state=["MIXED"], cpu_load=150),
                node("n2", state=["DOWN"], reason="<b>fan</b>"),
            ],
            partitions=[partition("o'clock", "n'1"), partition("batch", "n'1,n2")],
            jobs=[
                job(7, {"n'1": 2}, partition="o'clock", user_name="o'neil", start_time=T0),
                pending(8, partition="o'clock,batch", state_reason="Resources"),
            ],
        )
        rig.writer.write(*(rig.poller.poll() for rig.now in range(T0, T0 + 4 * 3600 + 1, 600)))
        roll_up(rig.writer.session, "it's", math.inf)


@pytest.fixture(scope="package")
def collected(postgresql_url, tmp_path_factory):
    cluster = Cluster(5, start=POLLS[0], nodes=30, jobs=110, rates=RATES)
    hosts = tmp_path_factory.mktemp("hosts") / "hosts.csv"
    hosts.write_text(cluster.hosts_csv())
    with new_database(postgresql_url) as db:
        with collecting(db, cluster, interval=INTERVAL, hosts=hosts) as rig:
            rig.writer.write(*(rig.poller.poll() for rig.now in POLLS))
            roll_up(rig.writer.session, cluster.name, math.inf)
            backfill_policy(rig.settings.slurm, rig.writer.session, cluster.name, POLLS[0] - 86_400)
        collect_odd_names(db)
        yield SimpleNamespace(db=db, truth=Truth(cluster))


@pytest.fixture
def truth(collected):
    return collected.truth


@pytest.fixture(
    scope="package", params=["postgresql", pytest.param("timescaledb", marks=pytest.mark.lab), "community"]
)
def reader(request, collected):
    """That history on each kind of server, compressed where it can be, as the read-only role sees it."""
    with new_database(request.getfixturevalue(f"{request.param}_url")) as db:
        with contextlib.closing(Session(Database(db.url))) as session:
            with reading(Database(collected.db.url)) as source:
                copy_clusters(source, session, lambda *_: None)
            with session.transaction() as bulk:
                make_reader(bulk.connection, "sql_test_reader", "secret", commands=False)
        compress(db)
        yield Db(make_conninfo(db.url, user="sql_test_reader", password="secret"))
