"""The readings of MonSter's and Omnia's databases. Expected values are worked out from the rows put in."""

import math
import random
import time

import pytest

from tests.harness import epoch, moment, new_database
from tests.switch.old import Old
from tests.switch.old_readings import Idrac, T, create_omnia, import_old, own_poll, readings

POWER, INLET, FAN = "System_Power_Control", "System_Board_Inlet_Temp", "System_Board_Fan1A"
DAY = 86_400


@pytest.fixture(autouse=True)
def views_as_they_are(monkeypatch):
    """Fitting the legacy views to the old tables takes longer than all the rest, and has its own tests."""
    monkeypatch.setattr("monster.collect.conversion.old_names.follow_layout", lambda *_: [])


@pytest.fixture
def old(old_db):
    return two_nodes(old_db)


def two_nodes(old_db):
    return Old(old_db).add_nodes(
        {"hostname": "a", "servicetag": "TAGA"}, {"hostname": "b", "servicetag": "TAGB"}
    )


def polls(minutes, fqdd, value, node=1, start=T):
    return [(start + 60 * minute, node, fqdd, value) for minute in minutes]


def pushed_power(seconds, watts, start=T):
    return [(start + second, 1, "PowerMetrics", watts) for second in seconds]


def energy(db, hours=4):
    query = "SELECT measured_kwh, uncovered_seconds FROM energy(%s, %s) WHERE node = 'a'"
    return tuple(db.row(query, moment(T), moment(T + 3600 * hours)))


@pytest.mark.parametrize(
    ("names", "db", "old_db"),
    [
        ("int", "postgresql", "postgresql"),
        pytest.param("text", "timescaledb", "timescaledb", marks=pytest.mark.lab),
    ],
    indirect=["db", "old_db"],
)
def test_pulled_readings_get_the_names_and_components_of_our_own(command, db, old, names):
    idrac = Idrac(old, names)
    idrac.add("powercontrol", polls([0], "CPU_Sub-system_Power", 90) + polls([0], POWER, 400))
    idrac.add("temperatures", polls([0], INLET, 21) + polls([0], "CPU1_Temp", 55))
    idrac.add("fans", polls([0], FAN, 40_000))
    assert import_old(command, old, db)["idrac.temperatures"] == {"stored": 2}
    assert db.rows(
        "SELECT sensor, kind, unit, component, value, pushed FROM bmc_readings ORDER BY value"
    ) == [
        ("System Board Inlet Temp", "temperature", "C", "inlet", 21, False),
        ("CPU1 Temp", "temperature", "C", "cpu", 55, False),
        ("CPU Sub-system Power", "power", "W", "cpu", 90, False),
        ("System Power Control", "power", "W", "node", 400, False),
        ("System Board Fan1A", "fan", "RPM", None, 40_000, False),
    ]
    assert db.rows("SELECT node, time, watts, source FROM node_power") == [("a", moment(T), 400, "bmc")]


def test_minutes_without_rows_have_no_energy_and_the_hours_are_stored(command, db, old):
    minutes = [*range(61), *range(120, 241)]
    Idrac(old).add("powercontrol", polls(minutes, "Power_Control", 600)).add(
        "temperatures", polls(minutes, INLET, 20)
    )
    import_old(command, old, db)
    assert energy(db) == (pytest.approx(1.8), 3600)
    assert db.value("SELECT sum(seconds) FROM monster_data.hourly_node_energy") == 2 * 3600
    stored = "SELECT samples, mean_watts, peak_inlet_celsius FROM monster_data.hourly_sensors ORDER BY hour"
    assert db.rows(stored) == [(60, 600, 20), (1, 600, 20), (60, 600, 20), (60, 600, 20)]


def test_imported_jobs_get_their_energy(command, db, old):
    old.create_slurm()
    minutes = [moment(T + 60 * minute) for minute in range(121)]
    old.copy("slurm.state", [(time, 1, ["IDLE"]) for time in minutes])
    old.copy("slurm.node_jobs", [(time, 1, [7], [64]) for time in minutes[31:61]])
    columns = "job_id, job_state, user_name, nodes, node_count, cpus, submit_time, start_time, end_time"
    old.copy(f"slurm.jobs ({columns})", [(7, ["COMPLETED"], "ada", ["a"], 1, 64, T, T + 1810, T + 3610)])
    Idrac(old).add("powercontrol", polls(range(121), POWER, 600))
    import_old(command, old, db)
    period = moment(T), moment(T + 7200)
    split = db.rows("SELECT job_kwh, idle_kwh, unknown_kwh FROM energy(%s, %s) ORDER BY node", *period)
    assert split == [pytest.approx((0.3, 0.9, 0)), (None, None, None)]
    assert db.value("SELECT kwh FROM job_energy") == pytest.approx(0.3)
    assert db.value("SELECT coverage FROM power_by(%s, %s, 'cluster')", *period) == 0.5


@pytest.mark.parametrize(("minutes", "covered"), [(range(0, 61, 5), 3600), ([0, 10, 11, 30, 45], 60)])
def test_a_slow_pace_is_told_from_gaps(command, db, old, minutes, covered):
    Idrac(old).add("powercontrol", polls(minutes, POWER, 1000))
    import_old(command, old, db)
    assert energy(db, 1) == (pytest.approx(covered / 3600), 3600 - covered)


def test_faults_are_left_out_and_counted(command, db, old):
    idrac = Idrac(old)
    idrac.add(
        "powercontrol", [*polls([0, 0, 1], POWER, 300), *polls([2], POWER, 0), *polls([3], POWER, 65535)]
    )
    idrac.add("temperatures", [*polls([0], "Temp", 40), *polls([0], "Temp", 44), *polls([1], "Temp", -128)])
    idrac.add("temperatures", [*polls([2], "Temp", None), *polls([0], "Temp", 30, node=9)])
    idrac.add(
        "fans",
        [
            *polls([0], FAN, 0),
            (5, 1, FAN, 1),
            (1_000_000_000, 1, FAN, 2),
            (int(time.time()) + DAY, 1, FAN, 3),
        ],
    )
    old.copy("idrac.fans", [(moment(T), 2, 1, 77, 5000)])
    tally = import_old(command, old, db)
    assert tally["idrac.powercontrol"] == {
        "stored": 2,
        "a duplicate": 1,
        "0 for a missing reading": 1,
        "an error code": 1,
    }
    assert tally["idrac.temperatures"] == {
        "stored": 2,
        "an error code": 1,
        "without a value": 1,
        "of an unknown node": 1,
    }
    assert (tally["idrac.fans"].pop("stored"), list(tally["idrac.fans"].values())) == (2, [3])
    assert readings(db) == [
        (T, "a", "System Board Fan1A", 0),
        (T, "a", "System Power Control", 300),
        (T, "a", "Temp", 40),
        (T, "a", "Temp (2)", 44),
        (T, "b", "unknown 77", 5000),
        (T + 60, "a", "System Power Control", 300),
    ]


def test_quanahs_tables_are_polls(command, db, old):
    idrac = Idrac(old, "text", "idrac8")
    idrac.add("systempowerconsumption", polls([0], "System Power Control", 210), "real")
    idrac.add("temperaturereading", polls([0], "CPU1 Temp", 41.3), "real")
    idrac.add("voltagereading", polls([0], "PS1 Voltage 1", 208), "real")
    idrac.add("deduplicated_rpmreading", polls([0], "FAN_1", 9000), "real")
    import_old(command, old, db)
    assert db.rows("SELECT sensor, unit, component, value FROM bmc_readings WHERE NOT pushed ORDER BY 1") == [
        ("CPU1 Temp", "C", "cpu", 41.3),
        ("PS1 Voltage 1", "V", None, 208),
        ("System Power Control", "W", "node", 210),
    ]


@pytest.mark.parametrize(("names", "schema"), [("int", "idrac"), ("text", "idrac9_gpu")])
def test_pushed_readings_of_every_type(command, db, old, names, schema):
    idrac = Idrac(old, names, schema)
    for table, kind, fqdd, value in [
        ("powerconsumption", "real", "Video.Slot.31-1", 250_500),
        ("temperaturereading", "real", "iDRAC.Embedded.1#SystemBoardInletTemp", 21.7),
        ("rxbytes", "bigint", "NIC.1", 2**50 + 1),
        ("linkstatus", "text", "NIC.1", "Up"),
        ("linkstatus", "text", "NIC.2", "since 12:30"),
        ("throttled", "boolean", "CPU.Socket.1", True),
        ("peaktime", "timestamptz", "PowerStatistics", moment(T - 5)),
    ]:
        idrac.add(table, [(T + 7, 1, fqdd, value)], kind)
    assert import_old(command, old, db)[f"{schema}.linkstatus"] == {"stored": 1, "free text of linkstatus": 1}
    assert set(db.rows("SELECT sensor, kind, unit, component, value FROM bmc_readings WHERE pushed")) == {
        ("Video.Slot.31-1 PowerConsumption", "power", "mW", "gpu", 250_500),
        ("System Board Inlet Temp TemperatureReading", "temperature", "C", "inlet", 21.7),
        ("NIC.1 rxbytes", "other", None, None, 2**50 + 1),
        ("NIC.1 linkstatus: Up", "other", None, None, 1),
        ("CPU.Socket.1 throttled", "other", None, None, 1),
        ("PowerStatistics peaktime", "other", None, None, T - 5),
    }
    assert db.rows("SELECT * FROM node_power") == []
    hour = moment(T), moment(T + 3600)
    assert db.value("SELECT peak_inlet_celsius FROM sensor_hours(%s, %s)", *hour) == pytest.approx(21.7)
    assert (
        db.value("SELECT value FROM sensor_series(%s, %s, 'c', '1 minute', 'a', 'temperature')", *hour)
        == 21.7
    )


def test_pushed_watts_become_energy(command, db, old):
    idrac = Idrac(old)
    idrac.add(
        "systeminputpower", pushed_power(range(0, 7200, 10), 300) + pushed_power(range(5, 7200, 10), 500)
    )
    idrac.add("systempowerconsumption", pushed_power(range(0, 3 * 3600, 5), 400) + pushed_power([61], 9000))
    import_old(command, old, db)
    # The first and the last minute's means stand at their middles.
    assert energy(db, 3) == (pytest.approx(0.4 * 179 / 60), 60)
    assert db.value("SELECT count(*) FROM bmc_readings WHERE NOT pushed") == 0


def test_omnias_rows(command, db, old_db):
    old = Old(old_db, "omnia")
    old_db.rows("DROP TABLE nodes")
    create_omnia(old)
    power = ("SystemPowerConsumption", "PowerMetrics", "PowerMetrics SystemPowerConsumption")
    rows = [(*power, "450", "7XK3Q93", moment(T + 60 * minute + 0.815)) for minute in range(61)]
    usage = ("CPUUsage", "SystemUsage", "SystemUsage CPUUsage")
    values = ["12.5", "N/A", "", None, "NaN", "1e999", "5 %", " 7 "]
    rows += [(*usage, value, "7XK3Q93", moment(T + second)) for second, value in enumerate(values)]
    old.copy("timeseries_metrics", [*rows, (*usage, "1", None, moment(T))])
    assert import_old(command, old, db)["public.timeseries_metrics"] == {
        "stored": 64,
        "without a value": 3,
        "an error code": 1,
        "free text of CPUUsage": 1,
        "of an unknown node": 1,
    }
    assert [row[2:] for row in readings(db) if "Usage" in row[2]] == [
        ("SystemUsage CPUUsage", 12.5),
        ("SystemUsage CPUUsage: N/A", 1),
        ("SystemUsage CPUUsage", 7),
    ]
    measured = db.row("SELECT node, measured_kwh FROM energy(%s, %s)", moment(T), moment(T + 3600))
    assert measured == ("7XK3Q93", pytest.approx(0.45))


@pytest.mark.parametrize("table", ["fans", "cpuusage"])
def test_any_numbers_come_back_exactly(command, db, old, table, monkeypatch):
    monkeypatch.setattr("monster.parse.conversion.samples._MAX_SENSORS_IN_SETS", 60)
    chance = random.Random(1)
    scales = [(100, 0), (65_000, 0), (100, 1), (60_000, 3), (1, 12), (32_769, 0)] * 2
    rows = [
        (T + 60 * minute, node, f"S{sensor}", round(chance.uniform(0, scale), digits))
        for minute in range(90)
        for node in (1, 2)
        for sensor, (scale, digits) in enumerate(scales)
        if chance.random() < 0.8
    ]
    Idrac(old).add(table, rows, "float8")
    import_old(command, old, db)
    suffix = "" if table == "fans" else " CPUUsage"
    assert readings(db) == sorted(
        (time, " ab"[node], name + suffix, value) for time, node, name, value in rows
    )
    assert db.value("SELECT count(*) FROM monster_data.bmc_sensors") < 300


def test_late_rows_are_added_once(command, db, old):
    start = int(time.time()) // 60 * 60 - 300
    idrac = Idrac(old).add("powercontrol", polls([0, 1], POWER, 300, node=2, start=start))
    idrac.add("systeminputpower", pushed_power([0, 10], 100, start - 6 * 3600))
    import_old(command, old, db)
    idrac.add("fans", polls([1], FAN, 5000, node=2, start=start))
    idrac.add("systeminputpower", pushed_power([20], 400, start - 6 * 3600))
    idrac.add("cpuusage", [(start - 6 * 3600, 1, "SystemUsage", 50)])
    tally = import_old(command, old, db)
    assert [
        tally[f"idrac.{table}"] for table in ("powercontrol", "fans", "systeminputpower", "cpuusage")
    ] == [
        {"already stored": 2},
        {"stored": 1},
        {"stored": 1, "already stored": 2},
        {"stored": 1},
    ]
    stored = readings(db)
    assert [row[3] for row in stored] == [100, 50, 100, 400, 300, 5000, 300]
    assert db.rows("SELECT time, watts FROM node_power WHERE node = 'a'") == [
        (moment(start - 6 * 3600 + 10), 200)
    ]
    assert not [
        table for table, row in import_old(command, old, db).items() if "idrac" in table and "stored" in row
    ]
    assert readings(db) == stored


@pytest.mark.parametrize("import_first", [True, False])
@pytest.mark.parametrize("mode", ["pull", "push"])
def test_what_we_read_ourselves_counts_once(command, db, old, mode, import_first):
    if mode == "pull":
        Idrac(old).add("powercontrol", polls(range(11), POWER, 600))
    else:
        rows = pushed_power(range(0, 660, 60), 600)
        Idrac(old).add("systeminputpower", rows).add("totalcpupower", rows)
    if import_first:
        import_old(command, old, db)
    for minute in range(5, 11):
        own_poll(db, T + 60 * minute + 20, 600, pushed=mode == "push")
    if not import_first:
        import_old(command, old, db)
    times = [*range(T, T + 300, 60), *range(T + 320, T + 680, 60)]
    assert [epoch(time) for time in db.column("SELECT time FROM node_power ORDER BY 1")] == times
    name = "System Power Control" if mode == "pull" else "PowerMetrics SystemInputPower"
    assert [row[0] for row in readings(db) if row[2] == name] == times
    assert len([row for row in readings(db) if "TotalCPUPower" in row[2]]) == (0 if mode == "pull" else 11)
    assert energy(db, 1) == (pytest.approx(0.6 * 620 / 3600), 3600 - 620)


def test_sensors_keep_their_old_names_when_we_have_all_their_readings(command, db, old):
    own_poll(db, T + 20, 600)
    Idrac(old).add("powercontrol", polls([0], POWER, 600))
    assert import_old(command, old, db)["idrac.powercontrol"] == {"already stored": 1}
    assert db.column("SELECT old_fqdd FROM monster_data.bmc_sensors WHERE old_table IS NOT NULL") == [POWER]


def test_old_databases_that_share_a_node(command, db, old, postgresql_url):
    Idrac(old).add("powercontrol", polls(range(31), POWER, 600)).add(
        "cpuusage", polls(range(31), "SystemUsage", 5)
    )
    import_old(command, old, db)
    with new_database(postgresql_url) as other_db:
        other = Old(other_db).add_nodes({"hostname": "c"}, {"hostname": "a", "servicetag": "TAGA"})
        idrac = Idrac(other).add("powercontrol", polls(range(20, 61), POWER, 600, node=2, start=T + 1))
        idrac.add("cpuusage", polls(range(20, 61), "SystemUsage", 5, node=2))
        tally = import_old(command, other, db)
    assert tally["idrac.powercontrol"] == tally["idrac.cpuusage"] == {"stored": 30, "already stored": 11}
    assert energy(db, 1) == (pytest.approx(0.6), 0)


def test_hours_that_retention_has_closed_are_left_out(command, db, old):
    own_poll(db, T + 3 * DAY, 500)
    db.rows("UPDATE monster_data.source_marks SET pruned = %s, rolled = %s", *[moment(T + DAY)] * 2)
    Idrac(old).add("powercontrol", polls([0, 1, 1440], POWER, 300))
    assert import_old(command, old, db)["idrac.powercontrol"] == {
        "stored": 1,
        "older than retention allows": 2,
    }


@pytest.mark.parametrize("db", ["community"], indirect=True)
def test_the_past_is_compressed_and_takes_more(command, db, old, postgresql_url):
    minutes = range(0, 10 * 1440, 2)
    Idrac(old).add("powercontrol", polls(minutes, POWER, 500)).add(
        "systeminputpower", polls(minutes, "PowerMetrics", 250, 2)
    )
    import_old(command, old, db)
    chunks = "SELECT is_compressed FROM timescaledb_information.chunks"
    chunks += " WHERE hypertable_name = %s ORDER BY range_end"
    for table in ("bmc_samples", "bmc_pushed_samples"):
        assert db.column(chunks, table)[:3] == [True] * 3
    own_poll(db, T + 10, 500)
    own_poll(db, T + 130, 250, node="b", pushed=True)
    with new_database(postgresql_url) as other_db:
        other = two_nodes(other_db)
        Idrac(other).add("powercontrol", polls([2, 3], POWER, 500))
        assert import_old(command, other, db)["idrac.powercontrol"] == {"stored": 1, "already stored": 1}
    assert db.value("SELECT count(*) FROM node_power") == 2 * len(minutes) + 1
    assert db.value("SELECT count(value) FROM bmc_readings WHERE pushed") == len(minutes)
    kwh = db.column(
        "SELECT measured_kwh FROM energy(%s, %s) ORDER BY node", moment(T + DAY), moment(T + 9 * DAY)
    )
    assert all(map(math.isclose, kwh, [96, 48])), kwh
