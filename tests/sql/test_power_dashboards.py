"""The panels of power and hardware, on a history that is simple enough to work out by hand.

For four hours, n1 draws 400 W and n2 100 W. Job 7 has all of n1. For half of the second hour, no BMC
is read. n3 has no BMC, and Slurm gives it 50 W. The cluster "metal" has only a BMC.
"""

import contextlib
import math

import psycopg
import pytest
from msgspec.structs import replace
from psycopg.conninfo import make_conninfo

from monster.records import BmcEvent, BmcPoll, BmcSample, BmcState, Hardware, Sensor
from monster.records.bmcs import digest
from monster.store.bmc_writer import write_bmc_poll
from monster.store.poll_log import LoggedWriter
from monster.store.roles import make_reader
from monster.store.rollups import roll_up
from tests.harness import Db, Rig, epoch, moment, new_database
from tests.replay import T0, Replay, job, node, partition
from tests.sql.test_dashboards import frames
from tests.store.test_rollups import compress

HOUR, INTERVAL = 3600, 300
START = T0 // 86_400 * 86_400 + 86_400
END = START + 4 * HOUR
# The last reading before the gap, and the first after it.
LAST, NEXT = START + 4200, START + 6000
READ_HOURS = 3.5
TIMES = range(START, END + 1, INTERVAL)
MARKUP = "<img src=x> '$__interval"
SENSORS = (
    Sensor("Power", "power", "W", "node"),
    Sensor("Inlet", "temperature", "C", "inlet"),
    *(Sensor(f"CPU{n}", "temperature", "C", "cpu") for n in (1, 2)),
    Sensor(MARKUP, "fan", "RPM"),
)
LAB = {"cluster": "lab", "partition": ["(all)"], "node": "n1", "user": "", "job": "7"}


def bmc_poll(time):
    hour, key = (time - START) // HOUR, digest(SENSORS)
    values = {"n1": (400, 20.1 + hour, 60, 70, 5000), "n2": (100, 30, 40, 41, None)}
    event = BmcEvent("Sel", "1", "then", START + 900, "Critical", MARKUP)
    fails = BmcState("b2", problem="reply", error=MARKUP)
    return BmcPoll(
        time=time,
        interval_seconds=INTERVAL,
        address="bmcs",
        cluster="lab",
        states={"n1": BmcState("b1"), "n2": fails if time == END else BmcState("b2")},
        hardware={"n1": Hardware(model=MARKUP, health="Critical"), "n2": Hardware(health="OK")},
        events={"n1": (event,)} if time == START + 1200 else None,
        sensor_sets={key: SENSORS},
        samples=tuple(BmcSample(name, 0, key, each) for name, each in values.items()),
    )


@pytest.fixture(
    scope="module", params=["postgresql", pytest.param("timescaledb", marks=pytest.mark.lab), "community"]
)
def metered(request, tmp_path_factory):
    hosts = tmp_path_factory.mktemp("hosts") / "hosts.csv"
    hosts.write_text("hostname,bmc,rack\nn1,b1,r1\nn2,b2,r2\n")
    with (
        new_database(request.getfixturevalue(f"{request.param}_url")) as db,
        Replay() as slurm,
        contextlib.closing(Rig(db, slurm.url, interval=INTERVAL, hosts=hosts, cluster="lab")) as rig,
    ):
        measured = {"current_watts": {"set": True, "number": 50}}
        slurm.show(
            nodes=[
                node("n1", alloc_cpus=8, state=["ALLOCATED"]),
                node("n2", partitions=["spare"]),
                node("n3", energy=measured),
            ],
            partitions=[partition("batch", "n1,n3"), partition("spare", "n2")],
            jobs=[
                job(7, {"n1": 8}, account="physics", partition="batch", start_time=START, end_time=END + HOUR)
            ],
        )
        session = rig.writer.session
        rig.writer.write(*(rig.poller.poll() for rig.now in TIMES))
        polls = [bmc_poll(time) for time in TIMES if not LAST < time < NEXT]
        for cluster in ("lab", "metal"):
            LoggedWriter(session, "bmc", write_bmc_poll).write(*(replace(p, cluster=cluster) for p in polls))
            roll_up(session, cluster, math.inf)
        with session.transaction() as bulk:
            make_reader(bulk.connection, "sql_test_reader", "secret", commands=False)
        compress(db)
        yield Db(make_conninfo(db.url, user="sql_test_reader", password="secret"))


def table(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def lines(rows):
    """Gives each series of a chart as its values by the minutes after START."""
    found = {}
    for row in rows:
        found.setdefault(row["metric"], {})[(epoch(row["time"]) - START) // 60] = row["value"]
    return found


def near(*rows):
    return [pytest.approx(row) for row in rows]


def test_the_power_of_the_cluster(metered):
    found = {
        title: rows for (board, title), rows in frames(metered, LAB, START, END).items() if board == "power"
    }
    n1, n2, n3 = 0.4 * READ_HOURS, 0.1 * READ_HOURS, 0.05 * 4
    assert found["The whole cluster"] == near(
        {
            "At the end": 550,
            "Mean": 1000 * (n1 + n2 + n3) / 4,
            "Peak": 550,
            "Energy": n1 + n2 + n3,
            "Coverage": 11 / 12,
            "Measured by Slurm": n3 / (n1 + n2 + n3),
        }
    )
    assert table(found["Power"], "jobs", "idle", "unknown") == near(
        *((None, 50, None) if LAST <= time < NEXT else (400, 150, None) for time in TIMES[:-1])
    )
    racks = lines(found["Power by rack"])
    assert {name: each[0] for name, each in racks.items()} == {"r1": 400, "r2": 100, "(no rack)": 50}
    assert table(found["Energy by account"], "Account", "Energy") == near(
        ("physics", n1), ("(idle)", n2 + n3)
    )
    assert table(
        found["Where the figures come from"], "Nodes", "Energy", "Node-hours without readings"
    ) == near((2, n1 + n2, 1), (1, n3, 0))
    assert table(found["Nodes by power"], "Node", "Rack", "Mean", "Source") == near(
        ("n1", "r1", 400, "bmc"), ("n2", "r2", 100, "bmc"), ("n3", None, 50, "slurm")
    )
    warmest = [(row["Node"], float(row["Highest"])) for row in found["Nodes by inlet temperature"]]
    assert warmest == [("n2", 30), ("n1", 23.1)]
    assert table(found["Unhealthy nodes"], "Node", "Health", "Model") == [("n1", "Critical", MARKUP)]
    assert table(found["BMCs that fail or need attention"], "Node", "Details") == [("n2", MARKUP)]
    assert table(found["Hardware events"], "Node", "Message", "Job", "Other jobs") == [
        ("n1", MARKUP, "7", "")
    ]
    assert table(found["Nodes that differ from their peers"], "Node", "Note") == [(None, "None")]


def test_a_node_and_a_job_with_their_gap(metered):
    found = frames(metered, LAB | {"partition": ["spare"]}, START, END)
    read = [(time - START) // 60 for time in TIMES[:-1] if not LAST < time < NEXT]
    gap = {71: None}
    assert lines(found["nodes", "Power"]) == {"bmc": dict.fromkeys(read, 400) | gap}
    assert lines(found["nodes", "Temperatures"]) == {
        "inlet": {minute: 20.1 + minute // 60 for minute in read} | gap,
        "cpu": dict.fromkeys(read, 70) | gap,
    }
    assert lines(found["nodes", "Fans"]) == {f"{MARKUP}, RPM": dict.fromkeys(read, 5000) | gap}
    assert table(found["nodes", "Its hardware"], "Model", "Health") == [(MARKUP, "Critical")]
    assert table(found["nodes", "Its BMC"], "Address", "Problem") == [("b1", "none")]
    assert table(found["nodes", "Its hardware events"], "Message", "Job") == [(MARKUP, "7")]
    assert table(found["jobs", "Its energy"], "Energy", "Coverage", "Estimated", "Source") == near(
        (0.4 * READ_HOURS, READ_HOURS / 4, "yes", "bmc")
    )
    assert lines(found["jobs", "Its power"])["bmc"] == pytest.approx(
        {minute: 400 for minute in range(0, 240, 2) if not 70 <= minute < 100} | {70: None}
    )
    assert table(found["jobs", "Hardware events on its nodes"], "Node", "When") == [("n1", "during the run")]
    assert (
        table(found["power", "Nodes by power"], "Node") == table(found["nodes", "$node"], "node") == [("n2",)]
    )


def test_a_month_has_hourly_steps(metered):
    found = frames(metered, LAB | {"node": "n3"}, END - 30 * 86_400, END)
    assert lines(found["nodes", "Power"]) == {"slurm": pytest.approx(dict.fromkeys((0, 60, 120, 180), 50))}
    assert found["nodes", "Temperatures"] == found["nodes", "Fans"] == []
    assert table(found["power", "Power"], "jobs") == near((400,), (200,), (400,), (400,))


def test_a_period_that_cuts_hours_joins_rollups_and_readings(metered):
    query = "SELECT time, name AS metric, value FROM sensor_series(%s, %s, 'lab', '2 hours', 'n1', %s)"

    def series(kind):
        return lines(
            row._asdict() for row in metered.rows(query, moment(START + 600), moment(END - 600), kind)
        )

    assert series("power") == {"bmc": pytest.approx({0: 400, 120: 400})}
    assert series("temperature") == {"inlet": {0: 21.1, 120: 23.1}, "cpu": {0: 70, 120: 70}}
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="power, temperature or fan"):
        series("watts")


def test_a_cluster_that_is_known_only_from_its_bmcs(metered):
    found = frames(metered, LAB | {"cluster": "metal"}, START, END)
    assert table(found["power", "$cluster"], "cluster") == [("lab",), ("metal",)]
    assert table(found["nodes", "$node"], "node") == [("n1",), ("n2",)]
    assert found["power", "@Not observed"] == []
    power = {epoch(row["time"]): row["unknown"] for row in found["power", "Power"]}
    assert power == pytest.approx({t: 500 for t in TIMES[:-1] if not LAST <= t < NEXT} | {LAST: None})
    assert lines(found["power", "Power by rack"])["(no rack)"][70] is None
    assert table(found["power", "Energy by account"], "Account", "Energy") == near(
        ("(unknown)", 0.5 * READ_HOURS)
    )
    assert table(found["power", "Hardware events"], "Job", "Other jobs") == [(None, "unknown")]
    assert lines(found["nodes", "Power"])["bmc"][0] == 400
