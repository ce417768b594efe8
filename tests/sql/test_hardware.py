"""Hardware events beside outages and jobs, and the names that BMCs give. Times are seconds after T0."""

import contextlib
from datetime import date

import pytest

from monster.records import BmcEvent, BmcPoll, BmcSample, BmcState, Hardware, Sensor
from monster.records.bmcs import digest
from monster.store.bmc_writer import write_bmc_poll
from monster.store.poll_log import LoggedWriter
from tests.harness import Rig, moment, new_database
from tests.released.contents import kept
from tests.replay import T0, job, node
from tests.sql.test_corners import DAY, HOUR, ask, db, shared  # noqa: F401

# ruff: noqa: F811

SENSORS = (
    Sensor("Power", "power", "W", "node"),
    *(Sensor(part, "temperature", "C", part) for part in ("inlet", "cpu", "gpu")),
)
R750 = Hardware("Dell", "R750", "TAG1", "1.0", "6.0", "On", "OK")


def bmc_poll(time, hardware, events=None, readings=None):
    readings = dict.fromkeys(hardware, (300, 20, 50, None)) if readings is None else readings
    return BmcPoll(
        time=T0 + time,
        interval_seconds=60,
        address="bmcs",
        cluster="lab",
        states={name: BmcState(name) for name in hardware},
        hardware=hardware,
        events=events,
        sensor_sets={digest(SENSORS): SENSORS},
        samples=tuple(BmcSample(name, 0, digest(SENSORS), values) for name, values in readings.items()),
    )


def write(rig, *polls):
    LoggedWriter(rig.writer.session, "bmc", write_bmc_poll).write(*polls)


def event(message, time=None, severity="Critical", absent=None):
    time, absent = (None if seconds is None else T0 + seconds for seconds in (time, absent))
    return BmcEvent("Sel", "1", str(time), time, severity, message, absent_time=absent)


def read(time, *events, hardware=R750):
    return bmc_poll(time, {"n1": hardware}, {"n1": events})


@pytest.mark.parametrize(("absent", "counts"), [(None, False), (-300, True), (-DAY, False)])
def test_an_event_without_a_time_counts_only_if_it_was_new(db, rig, absent, counts):
    write(rig, read(0, event("undated", absent=absent)))
    found = ask(db, "message, time, estimated, job_ids", "hardware_events", 0, 1)
    assert found == ([("undated", moment(T0), True, None)] if counts else [])


@pytest.fixture
def crash(slurm, rig, tmp_path):
    """Job 7 runs on n1 and n2 until n1 fails at 8 hours. n3 fails with a quiet log, and n4 has no BMC."""
    (hosts := tmp_path / "hosts.csv").write_text("hostname,bmc,rack,warranty_end\nn1,b1,A1,2028-03-31\n")
    rig.restart(hosts=hosts, interval=HOUR)
    names, on = ("n1", "n2", "n3", "n4"), {"n1": 2, "n2": 2}
    slurm.show(nodes=map(node, names), jobs=[job(7, on)])
    for hour in range(8):
        rig.poll(T0 + hour * HOUR)
    slurm.show(
        nodes=[node(name, state=["IDLE" if name == "n2" else "DOWN"]) for name in names],
        jobs=[job(7, on, job_state=["NODE_FAIL"], end_time=T0 + 8 * HOUR - 30)],
    )
    rig.poll(T0 + 8 * HOUR)
    rig.poll(T0 + 9 * HOUR)
    fleet = dict.fromkeys(names[:3], R750)
    logged = (
        event("long before", HOUR, "Warning"),
        event("DIMM\nA1", 8 * HOUR - 100),
        event("all is well", 8 * HOUR - 90, "OK"),
        event("long after", 8 * HOUR + 1000),
    )
    write(
        rig,
        bmc_poll(7 * HOUR, fleet, {"n1": (event("of years ago"),), "n2": (event("before the job", -99),)}),
        bmc_poll(8 * HOUR + 60, fleet, {"n1": (event("CPU 1", severity="Warning", absent=8 * HOUR),)}),
        bmc_poll(9 * HOUR, fleet | {"n1": Hardware("Dell", "R760", "TAG2", "2.0", "7.0")}, {"n1": logged}),
    )


def test_an_outage_has_its_events_and_the_hardware_of_that_time(db, crash):
    columns = (
        "node, hardware_events, hardware_event_count, model, bios_version, bmc_version, reported_service_tag"
    )
    lines = "2027-01-15 15:58:20 UTC Critical: DIMM A1\nby 2027-01-15 16:01:00 UTC Warning: CPU 1"
    assert ask(db, columns, "outages", 0, DAY) == [
        ("n1", lines, 2, "R750", "1.0", "6.0", "TAG1"),
        ("n3", None, 0, "R750", "1.0", "6.0", "TAG1"),
        ("n4", None, None, None, None, None, None),
    ]
    assert ask(db, "rack, warranty_end", "outages", 0, DAY)[0] == ("A1", date(2028, 3, 31))


def test_events_name_their_jobs_and_a_job_has_its_events(db, crash):
    assert ask(db, "node, message, job_ids", "hardware_events", -DAY, DAY) == [
        ("n2", "before the job", None),
        ("n1", "long before", [7]),
        ("n1", "DIMM\nA1", [7]),
        ("n1", "CPU 1", []),
        ("n1", "long after", []),
    ]
    assert len(ask(db, "*", "hardware_events", -DAY, DAY, ", 'lab', '{n1}', any_severity => true")) == 5
    assert db.rows("SELECT node, message, after_end FROM job_hardware_events(7)") == [
        ("n1", "long before", False),
        ("n1", "DIMM\nA1", False),
        ("n1", "CPU 1", True),
    ]


def test_the_fault_that_drained_a_node_is_listed_and_a_flood_is_cut_short(db, slurm, rig):
    rig.restart(interval=DAY)
    for day, (state, cpus) in enumerate([(["MIXED"], 2), (["MIXED", "DRAIN"], 2), (["IDLE", "DRAIN"], 0)]):
        slurm.show(nodes=[node("n1", state=state, alloc_cpus=cpus)], jobs=[job(7)] if cpus else [])
        rig.poll(T0 + day * DAY)
    flood = (event(f"corrected {n}", DAY + n, "Warning") for n in range(50))
    write(rig, read(2 * DAY, event("unrelated", 0), event("the fault", DAY - 60), *flood))
    ((text, count),) = ask(db, "hardware_events, hardware_event_count", "outages", 0, 3 * DAY)
    assert (count, len(text.splitlines())) == (51, 20)
    assert text.splitlines()[0].endswith("Critical: the fault")


def test_a_users_view_on_outages_outlives_the_upgrade(postgresql_url, slurm):
    with new_database(postgresql_url) as old:
        old.rows(kept("0.1", "database.sql"))
        old.rows("CREATE VIEW public.mine AS SELECT * FROM monster.outages('2000-01-01', '2100-01-01')")
        before = old.rows("TABLE mine")
        slurm.show(cluster="another")
        with contextlib.closing(Rig(old, slurm.url)) as rig:
            rig.poll(T0)
        assert before
        assert old.rows("TABLE mine") == before
        assert old.column("SELECT hardware_events FROM outages('-infinity', 'infinity')") == [None] * len(
            before
        )


def test_a_node_is_found_by_its_bmcs_own_tag_and_without_a_port(db, slurm, rig, tmp_path, command):
    (hosts := tmp_path / "hosts.csv").write_text(
        "hostname,bmc,bmc_address,service_tag\nn1,b1:8443,[fd00::1]:443,MAPPED\nn2,b2,fd00::2:443,\n"
    )
    slurm.show()
    rig.restart(hosts=hosts)
    # The command refuses a time in the future.
    past = -1000 * DAY
    rig.poll(T0 + past)
    rig.poll(T0 + past + 120)
    for time, tags in ((0, ("OWN", "mapped")), (60, (None, "mapped")), (120, ("NEW", "OWN"))):
        write(
            rig, bmc_poll(past + time, {f"n{n}": Hardware(service_tag=tag) for n, tag in enumerate(tags, 1)})
        )
    expected = {
        ("own", -DAY): ["n1"],
        ("own", 90): ["n1"],
        ("own", 120): ["n2"],
        ("new", 0): [],
        ("Mapped", 30): ["n1"],
        ("B1", 0): ["n1"],
        ("b1:8443", 0): ["n1"],
        ("fd00::1", 0): ["n1"],
        ("fd00::2", 0): [],
    }
    named = "SELECT node FROM node_named(%s, %s)"
    assert {key: db.column(named, key[0], moment(T0 + past + key[1])) for key in expected} == expected
    done = command("node", "new", "--database-url", db.url, "--at", moment(T0 + past + 130).isoformat())
    assert (done.status, done.out.split()[:2].count("n1")) == (0, 1), done


def test_a_rack_and_dates_given_later_hold_for_the_past_of_the_same_machine(db, slurm, rig, tmp_path):
    slurm.show()
    for time, rows in enumerate(["n1,b1,T1\nn2,b2,T2", "n1,b1,T1,A,2024-05-31\nn2,b2,T3,A,2026-01-31"]):
        (hosts := tmp_path / "hosts.csv").write_text(f"hostname,bmc,service_tag,rack,purchased\n{rows}")
        rig.restart(hosts=hosts)
        rig.poll(T0 + 60 * time)
    first = "SELECT rack, purchased FROM monster_data.alias_spans WHERE after = '-infinity' ORDER BY bmc"
    assert db.rows(first) == [("A", date(2024, 5, 31)), ("A", None)]
    assert db.rows("SELECT rack, min(purchased) FROM nodes GROUP BY 1") == [("A", date(2024, 5, 31))]
    rig.restart(hosts=hosts)
    rig.poll(T0 + 120)
    assert db.value("SELECT count(*) FROM node_aliases") == 4
