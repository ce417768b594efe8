"""Builds the tables of MonSter's and Omnia's readings, and looks at what became of them."""

import contextlib
import json

from monster.records import BmcPoll, BmcSample, Sensor
from monster.records.bmcs import digest
from monster.store.bmc_writer import write_bmc_poll
from monster.store.database import Database
from monster.store.poll_log import LoggedWriter
from monster.store.session import Session
from tests.harness import epoch, moment

# A midnight in 2025.
T = 1_750_032_000


def create_idrac(old, table, value="int", names="int", schema="idrac"):
    """`names` is the type of source and fqdd."""
    columns = (
        f"timestamp timestamptz NOT NULL, nodeid int NOT NULL, source {names}, fqdd {names}, value {value}"
    )
    old.create_series(f"{schema}.{table}", columns)


def create_omnia(old):
    columns = "id text NOT NULL, context text NOT NULL, label text NOT NULL, value text, system text"
    old.create_series("public.timeseries_metrics", f"{columns}, time timestamptz NOT NULL", "time")


class Idrac:
    """Fills one schema of an old database, and makes its tables as they are needed."""

    def __init__(self, old, names="int", schema="idrac"):
        self.old, self.names, self.schema, self.tables, self.ids = old, names, schema, set(), {}
        if names == "int":
            old.db.rows("CREATE TABLE fqdd (id int PRIMARY KEY, fqdd text)")
            old.db.rows("CREATE TABLE source AS SELECT 1 AS id, 'bmc' AS source")

    def add(self, table, rows, value="int"):
        """Each row has a time, a nodeid, the text of an FQDD and a value."""
        if table not in self.tables:
            self.tables.add(table)
            create_idrac(self.old, table, value, self.names, self.schema)
        source = "bmc"
        if self.names == "int":
            new = dict.fromkeys(row[2] for row in rows if row[2] not in self.ids)
            new = {fqdd: number for number, fqdd in enumerate(new, len(self.ids) + 1)}
            self.old.copy("fqdd (fqdd, id)", new.items())
            self.ids, source = self.ids | new, 1
        rows = [
            (moment(time), node, source, self.ids.get(fqdd, fqdd), value) for time, node, fqdd, value in rows
        ]
        self.old.copy(f"{self.schema}.{table}", rows)
        return self


def import_old(command, old, db):
    """Gives, for each table, its number of rows by what became of them."""
    done = command(
        "import", "--from-monster", old.url, "--cluster", "c", "--database-url", db.url, "--format", "json"
    )
    assert done.status == 0, done.err
    counts = {row["table"]: {"stored": row["stored"], **row["reasons"]} for row in json.loads(done.out)}
    return {table: {outcome: rows for outcome, rows in own.items() if rows} for table, own in counts.items()}


def readings(db):
    rows = db.rows("SELECT time, node, sensor, value FROM bmc_readings WHERE value IS NOT NULL")
    return sorted((epoch(time), *rest) for time, *rest in rows)


def own_poll(db, time, watts, *, node="a", pushed=False):
    """Stores a poll of monster's own, and with `pushed` a report of the same power."""
    polled = (Sensor("System Power Control", "power", "W", "node"),)
    report = (
        Sensor("PowerMetrics SystemInputPower", "power", "W", "node", "SystemInputPower", "PowerMetrics"),
    )
    poll = BmcPoll(
        time=time,
        interval_seconds=60,
        address="",
        cluster="c",
        states={},
        sensor_sets={digest(polled): polled, digest(report): report},
        samples=(BmcSample(node, 0, digest(polled), (watts,)),),
        pushed_samples=(BmcSample(node, 0, digest(report), (watts,)),) if pushed else (),
    )
    with contextlib.closing(Session(Database(db.url))) as session:
        LoggedWriter(session, "bmc", write_bmc_poll).write(poll)
