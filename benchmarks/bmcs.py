"""`monster collect` on simulated BMCs with 50 sensors each, measured from outside."""

import asyncio
import contextlib
import csv
import os
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import psycopg

from benchmarks import replayed
from benchmarks.figures import Figure
from benchmarks.readings import MONSTER_LAYOUT
from monster.demo.bmc.simulated import PASSWORD, USER
from monster.demo.cluster import Cluster
from tests.harness import MONSTER, moment, new_database

FLEET, LARGE_FLEET = 2000, 10_000
# Shorter than the default, to save time. Logs are still read in every fifth poll.
INTERVAL, POLLS = 10, 5
CHASSIS = "/redfish/v1/Chassis/System.Embedded.1"
FIELDS = {"Temperatures": "ReadingCelsius", "Fans": "Reading", "PowerControl": "PowerConsumedWatts"}


@contextlib.contextmanager
def simulated(folder, count, *options):
    """Real BMCs take none of the collector's cores, so the simulator gives way to everything else."""
    command = [sys.executable, "-m", "monster.demo.bmc", f"--count={count}", f"--folder={folder}", *options]
    with subprocess.Popen(
        ["nice", "-n", "19", *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        yield


@contextlib.contextmanager
def collecting(db, folder, interval, *arguments, user=USER):
    bmc = {"USER": user, "PASSWORD": PASSWORD if user else "", "CA_FILE": folder / "ca.pem"}
    bmc |= {"INTERVAL": interval, "LOG_INTERVAL": 5 * interval}
    environment = os.environ | {f"MONSTER_BMC__{name}": str(value) for name, value in bmc.items()}
    environment["MONSTER_CONFIG"] = os.devnull
    options = ["--database-url", db.url, "--data-dir", folder, "--hosts", folder / "hosts.csv"]
    with (folder / "collector.log").open("a") as log:
        process = subprocess.Popen([*MONSTER, "collect", *options, *arguments], env=environment, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def family(pid):
    """Gives the folders under /proc of a process and its children."""
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [
        Path("/proc", each) for each in [str(pid), *(" ".join(task.read_text() for task in tasks).split())]
    ]


def cpu_seconds(pid):
    fields = ((folder / "stat").read_text().rpartition(")")[2].split() for folder in family(pid))
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid):
    lines = (line for folder in family(pid) for line in (folder / "status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


def wait_for(db, query, process, pause=0.2):
    with psycopg.connect(db.url, autocommit=True) as connection:
        while True:
            assert process.poll() is None, "the collector has ended"
            with contextlib.suppress(psycopg.errors.UndefinedTable):
                if connection.execute(query).fetchone()[0]:
                    return
            time.sleep(pause)


def steady_polls(server_url, folder, count, interval, polls):
    """Gives the CPU seconds of a poll on one core, the peak memory, and the share of readings that came."""
    with (
        new_database(server_url) as db,
        collecting(db, folder, interval, "--only=bmc", "--cluster=bench") as process,
    ):
        wait_for(db, "SELECT count(*) FROM monster_data.source_polls", process)
        for task in (task for each in family(process.pid) for task in (each / "task").iterdir()):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), {0})
        wait_for(
            db, f"SELECT count(*) = {count} FROM monster_data.node_hardware WHERE end_time IS NULL", process
        )
        # A whole poll more, in which the first reads of the logs end.
        first = (time.time() // interval + 2) * interval
        time.sleep(first - time.time() - 0.05)
        before = cpu_seconds(process.pid)
        time.sleep(polls * interval)
        spent = cpu_seconds(process.pid) - before
        last = first + polls * interval
        wait_for(db, f"SELECT max(time) >= to_timestamp({last}) FROM monster_data.source_polls", process)
        stored = "SELECT count(watts) FROM monster_data.bmc_samples WHERE time <@ tstzrange(%s, %s)"
        return (
            spent / polls,
            peak_mb(process.pid),
            db.value(stored, moment(first), moment(last)) / (polls * count),
        )


def stand_in_poll(db, folder):
    """Does the least of what MonSter's pull mode does: two requests on new connections, a row per reading."""

    async def fetch_all(addresses):
        async with aiohttp.ClientSession(
            headers={"Authorization": aiohttp.encode_basic_auth(USER, PASSWORD)}
        ) as session:

            async def fetch(url):
                async with session.get(url, ssl=False, raise_for_status=True) as reply:
                    return await reply.json()

            urls = (
                f"https://{address}{CHASSIS}/{part}" for part in ("Thermal", "Power") for address in addresses
            )
            return await asyncio.gather(*map(fetch, urls))

    with (folder / "hosts.csv").open() as file:
        addresses = [row["bmc_address"] for row in csv.DictReader(file)]
    began, now = time.process_time(), datetime.now(UTC)
    replies = asyncio.run(fetch_all(addresses))
    with psycopg.connect(db.url) as connection:
        for array, field in FIELDS.items():
            with connection.cursor().copy(f"COPY old_idrac.{array} FROM STDIN") as copy:
                for number, reply in enumerate(replies):
                    for place, item in enumerate(reply.get(array, ())):
                        copy.write_row((now, number % len(addresses), 1, place, int(item.get(field) or 0)))
    return time.process_time() - began


def slurm_poll(server_url, folder, url, replies, user):
    """Gives the median seconds from a Slurm poll's due time until its row is visible."""
    (replies / "poll").write_text("0")
    seconds = []
    options = (f"--slurm-url={url}", f"--interval={INTERVAL}")
    with new_database(server_url) as db, collecting(db, folder, INTERVAL, *options, user=user) as process:
        wait_for(db, "SELECT count(*) FROM monster_data.polls", process)
        if user:
            wait_for(db, f"SELECT count(*) >= {2 * FLEET} FROM monster_data.bmc_samples", process)
        for number in range(1, replayed.POLLS):
            due = (time.time() // INTERVAL + 1) * INTERVAL
            time.sleep(max(0, due - time.time() - 0.1))
            (replies / "poll").write_text(str(number))
            stored = db.value("SELECT count(*) FROM monster_data.polls")
            wait_for(db, f"SELECT count(*) > {stored} FROM monster_data.polls", process, 0.01)
            seconds.append(time.time() - due)
    return statistics.median(seconds)


def beside_slurm(server_url, folder):
    shape = replayed.Shape(FLEET, 5 * FLEET)
    names = [node.name for node in Cluster(start=0, nodes=FLEET, jobs=0).nodes]
    with (
        simulated(folder, FLEET, "--latency", "0.1", "0.5"),
        replayed.served(shape, folder) as (url, replies),
    ):
        header, *rows = (folder / "hosts.csv").read_text().splitlines()
        renamed = (f"{name},{row.partition(',')[2]}" for name, row in zip(names, rows, strict=True))
        (folder / "hosts.csv").write_text("\n".join([header, *renamed]))
        alone, beside = (slurm_poll(server_url, folder, url, replies, user) for user in ("", USER))
    return Figure("A Slurm poll while 2,000 BMCs are polled : without them", beside, alone, "s", 1.3, 1.05)


def measure(server_url, folder):
    os.environ.setdefault("SLURM_JWT", "benchmark")
    for work, options, must, aim in (
        ("CPU for a poll of 2,000 BMCs, connections kept : stand-in", [], 1 / 3, 1 / 8),
        ("The same when BMCs drop idle connections", ["--drop-idle"], 1, 1 / 2),
    ):
        with simulated(folder, FLEET, *options), new_database(server_url) as old:
            old.rows(MONSTER_LAYOUT["create"])
            baseline = statistics.median(replayed.apart(stand_in_poll, old, folder) for _ in range(3))
            # The handshakes of dropped connections keep the simulator busy for longer.
            interval = 2 * INTERVAL if options else INTERVAL
            seconds, _, share = steady_polls(server_url, folder, FLEET, interval, POLLS)
        yield Figure(work, seconds / share, baseline, "s", must, aim)
    yield beside_slurm(server_url, folder)


def measure_large(server_url, folder):
    with simulated(folder, LARGE_FLEET, "--latency", "0.3", "5"):
        seconds, memory, share = steady_polls(server_url, folder, LARGE_FLEET, 60, 2)
    yield Figure("CPU for a poll of 10,000 slow BMCs : the interval", seconds, 60, "s", 1, 1 / 2)
    yield Figure("Its peak memory, of both processes : 1 GB", memory, 1000, "MB", 1, 1)
    yield Figure("The share of their readings that were stored", share, 1, "")
