"""The collector's own work: polls of replies that were rendered beforehand."""

import contextlib
import json
import logging
import multiprocessing
import resource
import shutil
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import structlog

from benchmarks.figures import Figure
from monster.demo.cluster import Cluster, Rates
from monster.demo.replies import reply
from monster.store.rollups import roll_up
from tests.harness import Db, Rig, new_database
from tests.replay import Replay

START = 1_800_000_000 + 2 * 3600
POLLS = 12
MONSTER_WAL_MB = 30


class Shape(NamedTuple):
    nodes: int
    jobs: int
    version: int = 42
    pretty: bool = False
    # About 2% of the jobs start or end in each minute.
    rates: Rates = Rates(job_seconds=3600, rhythm=0)


class Polled(NamedTuple):
    first: float
    steady: float
    restarted: float
    peak_mb: float
    wal_mb: float
    checkpointed_wal_mb: float
    restart_wal_mb: float


def apart(function, *arguments):
    """In a new process, which has its own peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def render(shape, folder):
    cluster = Cluster(11, start=START, nodes=shape.nodes, jobs=shape.jobs, rates=shape.rates, record=False)
    for number in range(POLLS):
        cluster.advance(START + 60 * number)
        for endpoint in ("ping", "diag", "nodes", "partitions", "reservations", "jobs"):
            (folder / f"{endpoint}-{number}").write_bytes(
                reply(cluster, endpoint, shape.version, shape.pretty)
            )


@contextlib.contextmanager
def served(shape, parent):
    """Gives the address and the folder. The file `poll` there says which poll to serve."""
    folder = parent / "replies"
    folder.mkdir()
    apart(render, shape, folder)

    def send(handler):
        endpoint = handler.path.partition("?")[0].rpartition("/")[2]
        with (folder / f"{endpoint}-{(folder / 'poll').read_text()}").open("rb") as file:
            handler.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n")
            handler.wfile.write(b"Content-Length: %d\r\n\r\n" % Path(file.name).stat().st_size)
            handler.connection.sendfile(file)

    with Replay() as server:
        server.version = shape.version
        for path in folder.glob("*-0"):
            server[path.name.removesuffix("-0")] = send
        yield server.url, folder
    shutil.rmtree(folder)


def poll_all(url, folder, database_url):
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    db = Db(database_url)
    rig = Rig(db, url, slurm={"max_staleness": 0})
    rig.writer.session.open()
    seconds, wal = [], []
    for number in range(POLLS):
        (folder / "poll").write_text(str(number))
        if number in (0, 6):
            # After one, the first change to each page logs all of it. The default is every five minutes.
            db.rows("CHECKPOINT")
        if number == POLLS - 1:
            peak = _peak_mb()
            rig.restart(slurm={"max_staleness": 0})
        position = db.value("SELECT pg_current_wal_insert_lsn()::text")
        rig.now, began = START + 60 * number, time.perf_counter()
        snapshot = rig.poller.poll()
        rig.writer.write(snapshot)
        seconds.append(time.perf_counter() - began)
        assert (snapshot.error, snapshot.rejections) == (None, ())
        roll_up(rig.writer.session, snapshot.cluster, 15)
        wal.append(float(db.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", position)) / 1e6)
    rig.close()
    steady, wal_mb = (
        statistics.median(seconds[1:-1]),
        (statistics.median(wal[1:6]), statistics.mean(wal[6:11])),
    )
    return Polled(seconds[0], steady, seconds[-1], peak, *wal_mb, wal[-1])


def load_plainly(folder):
    seconds = []
    for number in range(1, 4):
        bodies = [(folder / f"{endpoint}-{number}").read_bytes() for endpoint in ("nodes", "jobs")]
        began = time.perf_counter()
        loaded = [json.loads(body) for body in bodies]
        seconds.append(time.perf_counter() - began)
        del loaded, bodies
    return statistics.median(seconds), _peak_mb()


def _peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def compare(shape, server_url, parent):
    with served(shape, parent) as (url, folder), new_database(server_url) as db:
        return apart(poll_all, url, folder, db.url), *apart(load_plainly, folder)


def measure(server_url, folder):
    large, loads, loads_mb = compare(Shape(10_000, 50_000), server_url, folder)
    yield Figure(
        "Steady poll, 10,000 nodes and 50,000 jobs : json.loads", large.steady, loads, "s", 0.15, 0.09
    )
    yield Figure("First poll : json.loads", large.first, loads)
    yield Figure("First poll after a restart : json.loads", large.restarted, loads)
    yield Figure("Peak RSS : json.loads", large.peak_mb, loads_mb, "MB", 0.3, 0.2)
    yield Figure("WAL per poll : MonSter", large.wal_mb, MONSTER_WAL_MB, "MB", 1 / 6, 1 / 12)
    yield Figure(
        "The same, in the five polls after a checkpoint", large.checkpointed_wal_mb, MONSTER_WAL_MB, "MB"
    )
    yield Figure("WAL of the poll after a restart : MonSter", large.restart_wal_mb, MONSTER_WAL_MB, "MB")
    tenth, loads, _ = compare(Shape(1000, 5000), server_url, folder)
    yield Figure("That steady poll : one of a tenth the size", large.steady, tenth.steady, "s", 11, 10)
    yield Figure("1,000 nodes and 5,000 jobs : json.loads", tenth.steady, loads)
    for work, shape in {
        "The same, pretty-printed": Shape(1000, 5000, pretty=True),
        "The same, in v0.0.38": Shape(1000, 5000, version=38),
        "The same, with arrays of 2,000 tasks": Shape(1000, 5000, rates=Rates(array=0.1, array_size=2000)),
        "20 nodes and 60 jobs": Shape(20, 60),
    }.items():
        polled, loads, _ = compare(shape, server_url, folder)
        yield Figure(f"{work} : json.loads", polled.steady, loads)
