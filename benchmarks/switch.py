"""`monster import --from-monster`, timed from outside, beside a plain COPY of the same tables."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psycopg

from benchmarks.figures import Figure
from monster.store.statements import read_statements
from tests.harness import MONSTER, new_database
from tests.switch.old import Old
from tests.switch.old_readings import create_idrac, create_omnia

SQL = read_statements(Path(__file__).parent / "switch.sql")
# In minutes. A recent history spares the rollups the empty time up to the present.
END = int(time.time()) // 86_400 * 1440 - 2 * 1440

# The metric, source, FQDD, idle value, rise under load, noise, step and seconds between readings.
HEAT = ["System Board Inlet Temp", "System Board Exhaust Temp", "CPU1 Temp", "CPU2 Temp"]
HEAT += [f"GPU{n} Temp" for n in range(1, 5)]
FANS = [f"System Board Fan{n}{side}" for n in range(1, 7) for side in "AB"]
PULLED = [
    ("PowerControl", "#Power", "System_Power_Control", 250, 900, 40, 1, 60),
    *(("Temperatures", "#Thermal", name.replace(" ", "_"), 25, 35, 2, 1, 60) for name in HEAT),
    *(("Fans", "#Thermal", name.replace(" ", "_"), 5000, 8000, 200, 120, 60) for name in FANS),
]
POWER = "SystemInputPower SystemOutputPower SystemPowerConsumption SystemHeadRoomInstantaneous TotalCPUPower"
POWER += " TotalMemoryPower TotalFanPower TotalPciePower TotalStoragePower TotalFPGAPower"
PUSHED = [
    *((metric, "powermetrics", "PowerMetrics", 250, 900, 40, 1, 6) for metric in POWER.split()),
    *(
        (f"{part}Usage", "cups", "SystemUsage", 3, 95, 3, 1, 5)
        for part in ("CPU", "Memory", "IO", "Aggregate")
    ),
    *(("TemperatureReading", "sensor", name, 25, 35, 2, 1, 60) for name in HEAT),
    *(("RPMReading", "sensor", name, 5000, 8000, 200, 120, 60) for name in FANS),
    *(
        (metric, "gpu", f"Video.Slot.{n}-1", *values, 1, 5)
        for n in range(1, 5)
        for metric, *values in [
            ("PowerConsumption", 60_000, 300_000, 9000),
            ("GPUUsage", 3, 95, 3),
            ("GPUMemoryUsage", 3, 60, 3),
            ("PrimaryTemperature", 30, 40, 2),
        ]
    ),
]


class Run(NamedTuple):
    seconds: float
    peak_mib: float


def fill(db, layout, nodes, minutes):
    """The layout is pull, push or omnia."""
    old = Old(db).create_slurm()
    old.add_nodes(*({"hostname": f"n{n}", "servicetag": f"TAG{n}"} for n in range(1, nodes + 1)))
    sensors = PULLED if layout == "pull" else PUSHED
    db.rows(SQL["create"])
    old.copy("bench.sensors", [(number, *sensor) for number, sensor in enumerate(sensors, 1)])
    db.rows(SQL["name_sensors"])
    span = {"first": END - minutes, "last": END - 1, "nodes": nodes, "pushed": layout != "pull"}
    db.rows(SQL["slurm"].format(**span))
    if layout == "omnia":
        create_omnia(old)
        db.rows(SQL["of_omnia"].format(readings=SQL["readings"].format(condition="true", **span)))
    else:
        for metric in dict.fromkeys(sensor[0] for sensor in sensors):
            create_idrac(old, metric.lower(), "int" if layout == "pull" else "real")
            readings = SQL["readings"].format(condition=f"metric = '{metric}'", **span)
            db.rows(SQL["of_monster"].format(table=metric.lower(), readings=readings))
    db.rows("DROP SCHEMA bench CASCADE")
    db.rows("VACUUM ANALYZE")


def copy_seconds(db):
    """Has libpq drop the rows as they come, since a loop in Python would be slower than the server."""
    tables = db.column(SQL["tables"])
    with psycopg.connect(db.url, autocommit=True) as connection:
        start = time.perf_counter()
        for table in tables:
            connection.pgconn.exec_(f"COPY (TABLE {table}) TO STDOUT".encode())
            connection.pgconn.exec_(b"SELECT")
        return time.perf_counter() - start


def run_import(old, new):
    arguments = ["import", "--from-monster", old.url, "--database-url", new.url, "--cluster", "bench"]
    start = time.perf_counter()
    with subprocess.Popen([*MONSTER, *arguments, "--format", "json"], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    run = Run(time.perf_counter() - start, usage.ru_maxrss / 1024)
    assert status == 0
    assert not [row for row in json.loads(output) if row["left_out"]]
    return run


@contextlib.contextmanager
def imported(old, server_url):
    """Gives the run, and the megabytes that it added to a database that had only its tables."""
    with new_database(server_url) as new:
        subprocess.run(
            [*MONSTER, "db", "migrate", "--database-url", new.url], check=True, capture_output=True
        )
        empty = new.value(SQL["size"])
        run = run_import(old, new)
        yield new, run, lambda: (new.value(SQL["size"]) - empty) / 1e6


def import_history(server_url, layout, nodes, minutes):
    with new_database(server_url) as old:
        fill(old, layout, nodes, minutes)
        with imported(old, server_url) as (_, run, _):
            return run


def measure_layout(server_url, layout, nodes, minutes):
    start = import_history(server_url, layout, nodes, 1)
    with new_database(server_url) as old:
        fill(old, layout, nodes, minutes)
        theirs, copying = old.value(SQL["size"]) / 1e6, copy_seconds(old)
        with imported(old, server_url) as (_, run, megabytes):
            yield Figure(f"Import of {layout} : COPY of its tables", run.seconds, copying, "s", 3, 3)
            yield Figure("  Less the import of one minute", run.seconds - start.seconds, copying, "s", 3, 3)
            yield Figure("  Its disk : the old database's", megabytes(), theirs, "MB", 1 / 5, 1 / 5)
        compressed = None
        if community_url := os.environ.get("MONSTER_TEST_COMMUNITY_URL"):
            with imported(old, community_url) as (new, _, megabytes):
                new.rows(SQL["compress"])
                compressed = megabytes()
        yield Figure("  The same, compressed", compressed, theirs, "MB", 1 / 20, 1 / 20)
    return run


def measure(server_url, _):
    """Three days of 100 pulled nodes with 21 sensors each, and hours of 40 nodes that push 50."""
    long = yield from measure_layout(server_url, "pull", 100, 3 * 1440)
    short = import_history(server_url, "pull", 100, 1440)
    yield Figure("  Its memory : that for one day", long.peak_mib, short.peak_mib, "MiB", 1.25, 1.1)
    yield from measure_layout(server_url, "push", 40, 300)
    yield from measure_layout(server_url, "omnia", 40, 240)
