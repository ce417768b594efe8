"""The BMCs' readings in the database, beside the same readings in MonSter's layout."""

import contextlib
import math
import os
import random
from pathlib import Path

import psycopg

from benchmarks.figures import Figure
from benchmarks.queries import DAY, timed
from monster.demo.bmc import Machine
from monster.demo.bmc.sensors import NODE_POWER, probes
from monster.records import BmcPoll, BmcSample, Sensor
from monster.records.bmcs import digest
from monster.store.bmc_writer import write_bmc_poll
from monster.store.database import Database
from monster.store.poll_log import LoggedWriter
from monster.store.rollups import roll_up
from monster.store.session import Session
from monster.store.statements import read_statements
from tests.harness import new_database

MONSTER_LAYOUT = read_statements(Path(__file__).parent / "readings.sql")
END = 1_800_000_000 // DAY * DAY
TABLES = {"temperature": "temperatures", "fan": "fans", "power": "powercontrol"}
KINDS = {"Temperature": ("temperature", "C"), "Rotational": ("fan", "RPM"), "Power": ("power", "W")}


def busy_machine(seed):
    """Its load changes every two hours, and its watts jitter by a few percent in between."""

    def watts(now):
        level = random.Random(seed * 10**7 + now // 7200).uniform(200, 1200)
        return level * random.Random(seed * 10**10 + now).gauss(1, 0.03)

    return Machine(seed, watts=watts)


def collect(dbs, nodes, minutes):
    machines = {f"n{number}": busy_machine(number) for number in range(nodes)}
    sensors = tuple(
        Sensor(name, *KINDS[kind], "node" if name == NODE_POWER else None)
        for name, kind, *_ in sorted(probes(Machine().parts), key=lambda probe: probe[0] != NODE_POWER)
    )
    key = digest(sensors)
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(contextlib.closing(Session(Database(db.url)))) for db in dbs]
        for time in range(END - 60 * minutes, END, 60):
            readings = {name: machine.readings(time) for name, machine in machines.items()}
            samples = tuple(
                BmcSample(name, 0, key, tuple(values[sensor.name] for sensor in sensors))
                for name, values in readings.items()
            )
            read = {"states": {}, "sensor_sets": {key: sensors}, "samples": samples}
            for session in sessions:
                poll = BmcPoll(time=time, interval_seconds=60, address="", cluster="bench", **read)
                LoggedWriter(session, "bmc", write_bmc_poll).write(poll)


def settle(db):
    with contextlib.closing(Session(Database(db.url))) as session:
        roll_up(session, "bench", math.inf)
    db.rows("VACUUM ANALYZE")


def fill_monsters(db):
    db.rows(MONSTER_LAYOUT["create"])
    for kind, table in TABLES.items():
        db.rows(MONSTER_LAYOUT["fill"].format(table=table), kind)


def size(db, tables):
    expression = "pg_total_relation_size(oid)"
    if db.value("SELECT to_regproc('hypertable_size')"):
        expression = f"coalesce(hypertable_size(oid), {expression})"
    return db.value(MONSTER_LAYOUT["size"].format(size=expression), tables)


def compare(connection, name, since, until):
    """Gives the seconds of a query, and of the same from MonSter's layout."""
    period = {"since": since, "until": until}
    return [timed(connection, MONSTER_LAYOUT[each], period)[0] for each in (name, f"{name}_of_monster")]


def measure(server_url, _):
    """A day of 200 nodes with 50 sensors each."""
    community_url, ours = os.environ.get("MONSTER_TEST_COMMUNITY_URL"), r"\.(bmc_s|hourly_sensors)"
    with contextlib.ExitStack() as stack:
        db, *others = (stack.enter_context(new_database(url)) for url in (server_url, community_url) if url)
        collect([db, *others], 200, 1440)
        fill_monsters(db)
        settle(db)
        count = db.value("SELECT count(value) FROM bmc_readings")
        theirs = size(db, r"^old_idrac\.") / count
        yield Figure(
            "Bytes for a reading : MonSter's layout", size(db, ours) / count, theirs, "B", 1 / 10, 1 / 10
        )
        compressed = None
        for other in others:
            settle(other)
            other.rows("SELECT compress_chunk(show_chunks('monster_data.bmc_samples'))")
            compressed = size(other, ours) / count
        yield Figure("The same, compressed", compressed, theirs, "B", 1 / 10, 1 / 50)
        with psycopg.connect(db.url, options="-c jit=off", prepare_threshold=None) as connection:
            seconds = compare(connection, "one_node", END - DAY, END)
        yield Figure("One node's sensors for a day : MonSter's layout", *seconds, "s", 1, 1 / 3)
