"""`monster power`, and the energy and hardware in `job`, `node` and `export`. Times are seconds after T0.

For two hours, n2 draws 400 W and n10 200 W, but n10's BMC is silent from 600 to 1200. n3 has no readings.
Job 1 has all of n2 from 600 to 4200, and job 2 all of n10 from 0 to 1800. Job 3 runs on n3.
"""

import contextlib
import csv
import io
import math
import re
import sys

import duckdb
import pytest
from psycopg.conninfo import make_conninfo
from rich.cells import cell_len

from monster.records import BmcEvent, BmcPoll, BmcSample, BmcState, Hardware, Sensor
from monster.records.bmcs import digest
from monster.store.bmc_writer import write_bmc_poll
from monster.store.poll_log import LoggedWriter
from monster.store.rollups import roll_up
from tests.cli.commanding import FORMATS, as_json, keyed
from tests.harness import Rig, moment, new_database
from tests.replay import T0 as RECORDED
from tests.replay import Replay, job, node

approx = pytest.approx
# A whole hour, and in the past.
T0 = RECORDED - 1000 * 86400
END = 7200
WHOLE = ("--from", T0, "--to", T0 + END)
TYPED = "=1+1 \x1b[2J\x9b"
SENSORS = (
    Sensor("Power", "power", "W", "node"),
    Sensor("Inlet Temp", "temperature", "C", "inlet"),
    Sensor("CPU1 Temp", "temperature", "C", "cpu"),
    Sensor("CPU2 Temp", "temperature", "C", "cpu"),
    Sensor(TYPED, "other", None),
)
# The CPU is hottest just before and after job 1, and next hottest within it.
CPU_CELSIUS = {540: 95, 3000: 80, 4260: 90}
RUNS = {1: ("n2", 600, 4200, "physics"), 2: ("n10", 0, 1800, "biology"), 3: ("n3", 0, 1800, "biology")}
HOSTS = """hostname,bmc,service_tag,rack,warranty_end
n2,bmc-2,,r10,2020-01-31
n10,bmc-10,MAPPED,r9,
"""
# In watt-seconds.
N2, N10 = 400 * END, 200 * (END - 600)
JOB_1, JOB_2 = 400 * 3600, 200 * 1200


def kwh(joules):
    return approx(joules / 3.6e6)


def bmc_poll(time):
    silent = 600 < time < 1200
    readings = {"n2": (400, 21, CPU_CELSIUS.get(time, 60), 55, 1), "n10": (200, 22, 50, None, 1)}
    if silent:
        del readings["n10"]
    events = {
        3000: BmcEvent("Sel", "1", "a", T0 + 2990, "Critical", TYPED),
        6000: BmcEvent("Sel", "2", "b", T0 + 5990, "OK", "All is well."),
        6600: BmcEvent("Sel", "3", None, None, "Warning", "Undated.", absent_time=T0 + 6000),
    }
    failing = BmcState("bmc-10", problem="unreachable", error="It does not answer.")
    return BmcPoll(
        time=T0 + time,
        interval_seconds=60,
        address="bmcs",
        cluster="lab",
        states={"n2": BmcState("bmc-2:8443"), "n10": failing if silent else BmcState("bmc-10")},
        hardware={
            "n2": Hardware("Dell", TYPED, "TAG2", "1.2", "7.0", "On", "OK" if time < 3000 else "Critical"),
            "n10": Hardware("Dell", "R750", "TAG10", "1.2", "7.0", "On", "OK"),
        },
        events={"n2": (events[time],)} if time in events else None,
        sensor_sets={digest(SENSORS): SENSORS},
        samples=tuple(BmcSample(name, 0, digest(SENSORS), values) for name, values in readings.items()),
    )


def store_bmcs(rig):
    LoggedWriter(rig.writer.session, "bmc", write_bmc_poll).write(*map(bmc_poll, range(0, END + 1, 60)))


def run(job_id, now, name, start, end, account, **more):
    state = ["COMPLETED" if now >= end else "RUNNING"]
    times = {"submit_time": T0 + start, "start_time": T0 + start, "end_time": T0 + end}
    return job(job_id, {name: 8}, account=account, job_state=state, **times, **more)


def store_site(db, slurm, folder):
    (folder / "hosts.csv").write_text(HOSTS)
    with contextlib.closing(Rig(db, slurm.url, hosts=folder / "hosts.csv", interval=600)) as rig:
        for now in range(0, END + 1, 600):
            jobs = [run(job_id, now, *each) for job_id, each in RUNS.items() if each[1] <= now]
            slurm.show(nodes=[node(name) for name in ("n2", "n3", "n10")], jobs=jobs)
            rig.poll(T0 + now)
        store_bmcs(rig)
        roll_up(rig.writer.session, "lab", math.inf)


@pytest.fixture(scope="module")
def site(postgresql_url, tmp_path_factory):
    with new_database(postgresql_url) as db, Replay() as slurm:
        store_site(db, slurm, tmp_path_factory.mktemp("site"))
        yield db


@pytest.fixture
def ask(command, site):
    return lambda *arguments: command(*arguments, "--database-url", site.url)


@pytest.fixture
def stored(command, db):
    return lambda *arguments: command(*arguments, "--database-url", db.url)


@pytest.fixture
def rates(monkeypatch):
    for name, value in {"KWH_RATE": "0.5", "PUE": "1.5", "CO2_GRAMS_PER_KWH": "200"}.items():
        monkeypatch.setenv(f"MONSTER_ENERGY__{name}", value)
    monkeypatch.setenv("MONSTER_REPORT__CURRENCY", "EUR")


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def sparkline(text):
    return re.search(r"(?m)^\|(.*)\| 0 to (.*)", text).groups()


def test_power_is_that_of_the_last_poll_and_an_unread_node_is_not_zero(ask):
    assert columns(as_json(ask, "power"), "kw", "nodes", "nodes_without_reading") == [(approx(0.6), 3, 1)]
    by_node = as_json(ask, "power", "--by", "node")
    assert columns(by_node, "name", "kw") == [("n2", 0.4), ("n3", None), ("n10", 0.2)]
    done = ask("power", "--by", "node")
    assert re.search(r"n3 +-\nn10 +0.200\nTotal +0.600", done.out)
    assert "From the BMCs. No reading of 1 of 3 nodes" in done.err
    assert "Slurm" not in done.err


def test_power_at_a_moment_goes_to_the_jobs_and_to_idle(ask):
    rows = as_json(ask, "power", "--at", T0 + 2400, "--by", "account")
    assert columns(rows, "kind", "name", "kw") == [("job", "physics", 0.4), ("idle", None, 0.2)]


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("cluster", [("lab", kwh(N2 + N10))]),
        ("node", [("n2", kwh(N2)), ("n3", None), ("n10", kwh(N10))]),
        ("rack", [("r9", kwh(N10)), ("r10", kwh(N2)), (None, None)]),
        (
            "account",
            [("physics", kwh(JOB_1)), ("biology", kwh(JOB_2)), (None, kwh(N2 + N10 - JOB_1 - JOB_2))],
        ),
    ],
)
def test_the_energy_of_the_groups_adds_up_to_the_total(ask, by, expected):
    assert columns(as_json(ask, "power", *WHOLE, "--by", by), "name", "kwh") == expected
    done = ask("power", *WHOLE, "--by", by)
    assert done.out.splitlines()[-1].split()[1] == f"{(N2 + N10) / 3.6e6:.2f}"
    assert "No reading of 1 of 3 nodes" in done.err
    assert "cover 63.8% of the nodes' time. No energy is counted for the other 2.17 node-hours" in done.err


def test_a_period_has_its_peak_its_uses_and_its_cost(ask, rates):
    (row,) = as_json(ask, "power", *WHOLE)
    assert (row["peak_kw"], row["mean_kw"]) == approx((0.6, (N2 + N10) / END / 1000))
    assert (row["job_kwh"], row["idle_kwh"]) == (kwh(JOB_1 + JOB_2), kwh(N2 + N10 - JOB_1 - JOB_2))
    facility = 1.5 * (N2 + N10) / 3.6e6
    assert (row["facility_kwh"], row["cost"], row["co2_kg"]) == approx((facility, facility / 2, facility / 5))
    assert "a PUE of 1.5, 0.5 EUR per facility kWh, 200 g of CO2" in ask("power", *WHOLE).err


@pytest.mark.parametrize("end", [("--from", T0), ("--to", T0 + END)])
def test_an_open_end_is_that_of_the_readings(ask, end):
    assert as_json(ask, "power", *end) == as_json(ask, "power", *WHOLE)


def test_power_of_some_nodes_by_any_of_their_names(ask):
    rows = as_json(ask, "power", *WHOLE, "-w", "bmc-10,n[3]")
    assert columns(rows, "name", "kwh") == [("n3", None), ("n10", kwh(N10))]
    assert re.search(r"Total +0.37 +- +- ", ask("power", *WHOLE, "-w", "bmc-10,n3").out)
    assert ask("power", "-w", "n2", "--by", "user").status == 2
    assert "no reading of the power of those nodes" in ask("power", "-w", "n3").err


@pytest.mark.parametrize("when", [("--at", T0 + 9000), ("--from", T0 + 9000)])
def test_a_time_without_readings_names_the_last_poll(ask, when):
    done = ask("power", *when, "--timezone", "UTC")
    assert (done.status, done.out) == (1, "")
    assert f"last polled at {moment(T0 + END):%F %T}" in done.err


def test_a_site_without_power_is_told_what_to_do_and_sees_no_clutter(stored, slurm, rig):
    slurm.show(nodes=[node("n1")], jobs=[run(1, 0, "n1", 0, 600, "physics")])
    for now in (0, 60):
        rig.poll(T0 + now)
    done = stored("power")
    assert (done.status, done.out) == (1, "")
    assert re.search("No BMC has been polled.*bmc.user.*AcctGatherEnergyType", done.err)
    for arguments in (("job", 1), ("node", "n1")):
        done = stored(*arguments)
        assert done.status == 0
        assert not re.search("(?i)energy|power|kwh|hardware|sensor|health|inlet", done.out + done.err)


def test_slurms_watts_are_said_to_be_perhaps_a_part(stored, slurm, rig):
    metered = node("n1")
    metered["energy"]["current_watts"] = {"set": True, "infinite": False, "number": 300}
    slurm.show(nodes=[metered], jobs=[run(1, 0, "n1", 0, 9000, "physics")])
    for now in range(0, 361, 60):
        rig.poll(T0 + now)
    assert columns(as_json(stored, "power", "--from", T0), "kwh", "source") == [(kwh(300 * 360), "slurm")]
    for arguments in (("power",), ("job", 1), ("node", "n1")):
        assert "may be only the CPUs and memory" in stored(*arguments).err
    assert "~0.030 kWh so far, from Slurm" in stored("job", 1).out


def test_a_job_has_its_energy_temperatures_and_events(ask, rates):
    story = as_json(ask, "job", 1)
    assert columns(story["runs"], "kwh", "energy_coverage", "energy_estimated", "cost") == [
        (kwh(JOB_1), 1, False, approx(0.4 * 1.5 * 0.5))
    ]
    assert columns(story["peaks"], "peak_inlet_celsius", "peak_cpu_celsius", "peak_gpu_celsius") == [
        (21, 80, None)
    ]
    assert columns(story["hardware"], "node", "message") == [("n2", TYPED)]
    table = ask("job", 1).out
    assert re.search(r"Energy +0.400 kWh, from the BMCs, 100% covered\n.*Energy cost +0.30 EUR", table, re.S)
    assert sparkline(table) == ("█" * 60, "400 W")


def test_a_gap_in_a_jobs_readings_is_blank_and_makes_an_estimate(ask):
    table = ask("job", 2).out
    assert "~0.067 kWh, from the BMCs, 66.6% covered (an estimate)" in table
    assert sparkline(table) == ("█" * 20 + " " * 20 + "█" * 20, "200 W")
    steps = as_json(ask, "job", 2, "--section", "power")
    assert [step["watts"] for step in steps] == approx([200] * 20 + [None] * 20 + [200] * 20)
    assert re.search("Energy +unknown", ask("job", 3).out)


def test_a_terminal_without_utf8_gets_bars_that_it_can_show(ask, monkeypatch):
    screen = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", screen)
    assert ask("job", 2).status == 0
    assert sparkline(screen.buffer.getvalue().decode())[0] == "#" * 20 + " " * 20 + "#" * 20


@pytest.mark.parametrize("tasks", [2, 21])
def test_an_array_has_the_sum_of_its_tasks(stored, slurm, rig, tasks):
    def task(number):
        ids = {"array_job_id": 100, "array_task_id": number}
        return run(100 + number, END, "n2", 60 * number, 60 * (number + 1), "physics", **ids)

    for number in range(tasks + 1):
        slurm.show(nodes=[node("n2")], jobs=[task(each) for each in range(min(number + 1, tasks))])
        rig.poll(T0 + 60 * number)
    store_bmcs(rig)
    total = 400 * 60 * tasks / 3.6e6
    assert f"All {tasks} runs that started\nEnergy       ~{total:.3f} kWh" in stored("job", 100).out
    story = as_json(stored, "job", 100)
    assert [each["kwh"] for each in story["runs"]] == [kwh(400 * 60)] * tasks
    assert ("power" in story) == (tasks == 2)


def test_each_run_of_a_requeued_job_has_its_own_energy_and_events(stored, slurm, rig):
    for now in range(2400, 3301, 60):
        first = run(1, now, "n10", 2400, 2700, "physics")
        second = run(1, now, "n2", 2760, 9000, "physics", restart_cnt=1)
        slurm.show(nodes=[node("n2"), node("n10")], jobs=[first if now < 2760 else second])
        rig.poll(T0 + now)
    store_bmcs(rig)
    story = as_json(stored, "job", 1)
    assert columns(story["runs"], "run", "kwh") == [(1, kwh(200 * 300)), (2, kwh(400 * 540))]
    assert {(step["run"], round(step["watts"])) for step in story["power"]} == {(1, 200), (2, 400)}
    # The last poll of a running job stands for an hour.
    assert columns(story["hardware"], "run", "message") == [(2, TYPED), (2, "Undated.")]
    assert "Mean power of run 2 in each 10s" in stored("job", 1).out


def test_after_retention_a_job_has_whole_hours_and_says_so(stored, db, slurm, tmp_path):
    store_site(db, slurm, tmp_path)
    db.rows("DELETE FROM monster_data.bmc_samples WHERE time < %s", moment(T0 + 3600))
    db.rows("UPDATE monster_data.source_marks SET pruned = %s WHERE source = 'bmc'", moment(T0 + 3600))
    story = as_json(stored, "job", 1)
    assert columns(story["peaks"], "peak_cpu_celsius", "celsius_of_whole_hours") == [(95, True)]
    assert [step["watts"] for step in story["power"]] == approx([400, 400])
    assert "only hourly temperatures" in stored("job", 1).out
    assert "retention has deleted" in stored("power", "--at", T0 + 600).err
    assert as_json(stored, "power", *WHOLE)[0]["kwh"] == kwh(N2 + N10)


@pytest.mark.parametrize("name", ["n2", "BMC-2", "tag2"])
def test_a_node_has_its_hardware_sensors_and_events_as_of_a_moment(ask, name):
    story = as_json(ask, "node", name, "--at", T0 + 3030)
    assert columns(story["node"], "node", "service_tag", "health", "rack", "warranty_end") == [
        ("n2", "TAG2", "Critical", "r10", "2020-01-31")
    ]
    assert keyed(story["sensors"], "sensor")["CPU1 Temp"]["value"] == 80
    assert columns(story["hardware"], "severity", "job_ids") == [
        ("Critical", [1]),
        ("OK", []),
        ("Warning", []),
    ]
    assert as_json(ask, "node", name, "--at", T0 + 2999)["node"][0]["health"] == "OK"


def test_a_node_shows_its_main_sensors_and_all_on_request(ask):
    table = ask("node", "n2").out
    assert re.search(
        r"Warranty +ended 2020-01-31\n.*Power +400 W\nInlet +21 C\nCPUs +60, 55 C\n", table, re.S
    )
    assert len(ask("node", "n2", "--section", "sensors").out.splitlines()) == 4 + len(SENSORS)


def test_what_a_failing_bmc_last_said_is_marked_as_old(ask):
    table = ask("node", "n10", "--at", T0 + 1080).out
    assert re.search(r"Health +OK, when last read\nBMC status +failing since .*: It does not answer", table)
    assert "8m00s earlier" in table
    assert re.search("Service tag +MAPPED\n.*Serial +TAG10", table, re.S)


def test_a_site_with_only_bmcs(stored, rig):
    store_bmcs(rig)
    assert as_json(stored, "power")[0]["kw"] == approx(0.6)
    rows = as_json(stored, "power", "--from", T0, "--to", "last", "--by", "user")
    assert columns(rows, "kind", "kwh") == [("unknown", kwh(N2 + N10))]
    for name in ("n2", "TAG2", "bmc-2"):
        done = stored("node", name)
        assert re.search(r"Node +n2\n.*Power +400 W.*All is well.*Power +\|.*█\| 400 W", done.out, re.S)
        assert not re.search("Gaps|Jobs|Load|Booted|never polled", done.out + done.err)


@pytest.mark.parametrize(
    "arguments",
    ["job 1 --section hardware", *(f"node n2 --section {each}" for each in ("node", "sensors", "hardware"))],
)
def test_what_a_bmc_wrote_stays_text(ask, arguments):
    table, commas, objects = (ask(*arguments.split(), "--format", each).out for each in FORMATS)
    assert r"=1+1 \x1b[2J\x9b" in table
    assert any(cell.startswith("'=1+1") for row in csv.reader(commas.splitlines()) for cell in row)
    assert not set("\x1b\x9b") & set(table + commas + objects)


EVERY_COMMAND = ("power --by user", f"power --from {T0} --by rack", "job 1", "job 2", "node n2")


def test_the_read_only_role_sees_the_same(ask, command, site):
    assert ask("db", "reader", "power_reader").status == 0
    url = make_conninfo(site.url, user="power_reader")
    for arguments in map(str.split, EVERY_COMMAND):
        done = command(*arguments, "--database-url", url)
        assert done[:2] == (0, ask(*arguments).out), done.err


@pytest.mark.parametrize("arguments", EVERY_COMMAND)
def test_tables_fit_a_terminal(ask, rates, monkeypatch, arguments):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert max(map(cell_len, ask(*arguments.split()).out.splitlines())) <= 80


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("view", "since", "select", "expected"),
    [
        ("bmc_readings", 6600, "count(*), count(value)", (2 * 10 * 5, 2 * 10 * 5 - 10)),
        ("bmc_events", 5000, "count(*), count(time)", (2, 1)),
        ("bmc_events", 6601, "count(*)", (0,)),
        ("node_power", 6600, "count(*), sum(watts)", (20, 6000)),
        ("job_energy", 2000, "count(*), sum(kwh)", (1, 0.4)),
        ("node_hardware", 3000, "count(*), min(health)", (2, "Critical")),
    ],
)
def test_export_of_a_period(ask, tmp_path, suffix, view, since, select, expected):
    path = tmp_path / f"out.{suffix}"
    assert ask("export", view, "--from", T0 + since, "--to", T0 + END, "-o", path).status == 0
    files = f"{path}/**/*.parquet" if path.is_dir() else path
    assert duckdb.sql(f"SELECT {select} FROM '{files}'").fetchall() == [approx(expected)]
