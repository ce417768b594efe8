"""The queries that a site ran before the switch, on its old rows and on what monster collects afterwards."""

import contextlib

import psycopg
import pytest

from monster.records import BmcPoll, BmcSample, Sensor
from monster.records.bmcs import digest
from monster.store.bmc_writer import write_bmc_poll
from monster.store.clusters import copy_clusters
from monster.store.database import Database
from monster.store.poll_log import LoggedWriter
from monster.store.session import Session
from tests.harness import epoch, moment, new_database
from tests.replay import T0, job, node, pending
from tests.store.test_rights import Role
from tests.switch.old import Old
from tests.switch.old_readings import Idrac, T, create_omnia

POLLED = {
    Sensor("Total Power", "power", "W", "node"): 410.7,
    Sensor("PSU1 Input", "power", "W"): 205,
    Sensor("CPU1 Temp", "temperature", "C", "cpu"): 61,
    Sensor("System Board Fan1A", "fan", "RPM"): 7200,
}
WATTS = "SystemPowerConsumption"
PUSHED = {Sensor(f"PowerMetrics {WATTS}", "power", "W", None, WATTS, "PowerMetrics"): 399.5}
SERIES = """
    SELECT timestamp, n.hostname, f.fqdd, s.source, value FROM idrac.{} r
    JOIN public.nodes n ON n.nodeid = r.nodeid JOIN fqdd f ON f.id = r.fqdd JOIN source s ON s.id = r.source
    ORDER BY 1, 2, 3"""


def poll_bmc(db, time, name="a", *, pushed=False):
    sets = {digest(tuple(each)): each for each in (POLLED, PUSHED)}
    polled, report = (BmcSample(name, 0, key, tuple(each.values())) for key, each in sets.items())
    read = {"samples": (polled,), "pushed_samples": (report,) if pushed else ()}
    read["sensor_sets"] = {key: tuple(each) for key, each in sets.items()}
    poll = BmcPoll(time=time, interval_seconds=60, address="", cluster="c", states={}, **read)
    with contextlib.closing(Session(Database(db.url))) as session:
        LoggedWriter(session, "bmc", write_bmc_poll).write(poll)


def site(db, names, layout="2025"):
    return Old(db, layout).add_nodes(*({"hostname": name, "servicetag": f"T{name}"} for name in names))


def series(db, table):
    return [(epoch(time) - T, *rest) for time, *rest in db.rows(SERIES.format(table))]


def nodeids(db):
    return dict(db.rows("SELECT hostname, nodeid FROM public.nodes"))


@pytest.fixture
def switch(command, db):
    def run(old, into=db, cluster="c"):
        done = command("import", "--from-monster", old.url, "--cluster", cluster, "--database-url", into.url)
        assert done.status == 0, done.err
        return done.out + done.err

    return run


@pytest.fixture
def other_db(postgresql_url):
    with new_database(postgresql_url) as database:
        yield database


def test_pulled_readings_go_on_under_their_old_names(db, old_db, switch):
    old = site(old_db, "ba")
    idrac = Idrac(old).add(
        "powercontrol", [(T, 1, "System_Power_Control", 300), (T, 2, "System_Power_Control", 310)]
    )
    idrac.add("fans", [(T, 2, "Fan_1A", 6000)]).add("temperatures", [(T, 2, "CPU1_Temp", 55)])
    old_db.rows("CREATE TABLE metrics_definition AS SELECT 4 AS id, 'Fans' AS metric_id, 'RPM' AS units")
    switch(old)
    for table in ("fqdd", "source", "idrac.fans", "idrac.temperatures", "idrac.powercontrol"):
        assert sorted(db.rows(f"TABLE {table}")) == sorted(old_db.rows(f"TABLE {table}"))
    for table in ("public.nodes", "metrics_definition"):
        rows = sorted(old_db.rows(f"TABLE {table}"))
        assert sorted(row[: len(rows[0])] for row in db.rows(f"TABLE {table}")) == rows

    poll_bmc(db, T + 600)
    for table, fqdd, value in [
        ("powercontrol", "System_Power_Control", 410),
        ("fans", "Fan_1A", 7200),
        ("temperatures", "CPU1_Temp", 61),
    ]:
        assert series(db, table) == [*series(old_db, table), (600, "a", fqdd, "bmc", value)]


def test_polled_readings_stand_in_for_a_metric_only_while_it_is_not_pushed(db, old_db, switch):
    old = site(old_db, "a")
    idrac = Idrac(old).add(WATTS.lower(), [(T + t, 1, "PowerMetrics", 300.25) for t in (0, 60, 120)], "real")
    idrac.add("rpmreading", [(T, 1, "Fan.Embedded.1A", 6000)]).add(
        "rxbytes", [(T, 1, "NIC.1", 2**40)], "bigint"
    )
    idrac.add("linkstatus", [(T, 1, "NIC.1", "Up")], "text")
    poll_bmc(db, T + 70)
    switch(old)
    for time in range(180, 421, 60):
        poll_bmc(db, T + time, pushed=time in (300, 360))
    later = [(180, 410.7), (240, 410.7), (300, 399.5), (360, 399.5), (420, 410.7)]
    assert series(db, WATTS) == [
        *series(old_db, WATTS),
        *((time, "a", "PowerMetrics", "bmc", value) for time, value in later),
    ]
    assert {row[2] for row in series(db, "rpmreading")} == {"Fan.Embedded.1A"}
    assert [row[0] for row in series(db, "rpmreading")] == [0, 70, *range(180, 421, 60)]
    for table in ("rxbytes", "linkstatus"):
        assert series(db, table) == series(old_db, table)


def test_an_older_layout_has_texts_for_ids_and_its_own_schemas(db, old_db, switch):
    old = site(old_db, "ab", "redraider")
    for nodeid, schema in enumerate(("idrac9", "idrac9_gpu"), 1):
        Idrac(old, "text", schema).add("cpuusage", [(T, nodeid, "SystemUsage", 10 * nodeid)])
    switch(old)
    for schema in ("idrac9", "idrac9_gpu"):
        query = f"SELECT * FROM {schema}.cpuusage WHERE fqdd = 'SystemUsage'"
        assert db.rows(query) == old_db.rows(query) != []


def test_omnias_labels_go_on(db, old_db, switch):
    old = Old(old_db, "omnia").add_nodes({"servicetag": "TAG1", "os_ip_addr": "127.9.0.1"})
    create_omnia(old)
    metrics = {
        (WATTS, "PowerMetrics"): 410.7,
        ("RPMReading", "Fan 1A"): 7200,
        ("TemperatureReading", "CPU1 Temp"): 61,
    }
    rows = [(id_, context, f"{context} {id_}", "50", "TAG1", moment(T)) for id_, context in metrics]
    old.copy("timeseries_metrics", rows)
    switch(old)
    assert sorted(db.rows("TABLE timeseries_metrics")) == sorted(rows)
    poll_bmc(db, T + 120, db.value("SELECT DISTINCT node FROM bmc_readings"))
    for (id_, context), value in metrics.items():
        assert db.rows(
            """SELECT os_ip_addr, avg(value::decimal)::float8 FROM timeseries_metrics
               JOIN public.nodes ON servicetag = system WHERE label = %s AND system IN ('TAG1')
               GROUP BY time, 1 ORDER BY time""",
            f"{context} {id_}",
        ) == [("127.9.0.1", 50), ("127.9.0.1", value)]


def test_ids_are_kept_unless_they_clash_and_then_stay(db, old_db, other_db, switch):
    for name in "xab":
        poll_bmc(db, T + 600 + ord(name), name)
    first, second = site(old_db, "ba"), site(other_db, "cdef")
    Idrac(first).add("fans", [(T, 1, "One", 1), (T, 2, "Two", 2)])
    Idrac(second).add("fans", [(T, 1, "Other", 3), (T, 3, "One", 4), (T, 4, "Third", 5)])
    assert "not kept" not in switch(first)
    said = switch(second)
    ids, fqdds = nodeids(db), dict(db.rows("SELECT fqdd, id FROM fqdd"))
    assert [ids[name] for name in "baef"] == [1, 2, 3, 4]
    assert [fqdds[name] for name in ("One", "Two", "Third")] == [1, 2, 3]
    assert f"1 (c) is {ids['c']}, 2 (d) is {ids['d']}" in said
    assert "1 (Other), 2 (One)" in said
    assert series(db, "fans")[:5] == sorted(series(old_db, "fans") + series(other_db, "fans"))

    switch(second)
    switch(first)
    poll_bmc(db, T + 900, "later")
    assert ids.items() < nodeids(db).items()
    assert len(set(nodeids(db).values())) == 8
    assert dict(db.rows("SELECT fqdd, id FROM fqdd")) == fqdds


@pytest.mark.parametrize("beside", [False, True])
def test_a_copy_keeps_the_ids_and_the_layout(db, old_db, other_db, switch, beside):
    old = site(old_db, "abc").create_slurm()
    for name, nodeid in (("a", 70), ("c", 1)):
        old_db.rows("UPDATE nodes SET nodeid = %s WHERE hostname = %s", nodeid, name)
    Idrac(old).add("rxbytes", [(T, 70, "NIC.1", 5), (T, 1, "NIC.2", 6)])
    switch(old, cluster="first")
    if beside:
        poll_bmc(other_db, T, "there")
    with psycopg.connect(db.url) as source, contextlib.closing(Session(Database(other_db.url))) as target:
        copy_clusters(source, target, lambda table, rows: None)
    poll_bmc(other_db, T + 60, "later")
    ids = nodeids(other_db)
    assert (ids["a"], ids["b"], ids["there" if beside else "c"]) == (70, 2, 1)
    assert len(set(ids.values())) == len(ids)
    assert series(other_db, "rxbytes") == series(old_db, "rxbytes")
    assert other_db.column("SELECT value[1] FROM slurm.state") == []


@pytest.mark.parametrize(
    ("layout", "states", "running"),
    [
        ("2023", [1, -1], "RUNNING"),
        ("2024", ["mixed", "down"], "RUNNING"),
        ("2025", [["MIXED", "DRAIN"], ["DOWN"]], ["RUNNING"]),
    ],
)
def test_slurms_views_follow_the_layout(db, old_db, switch, slurm, rig, layout, states, running):
    old = site(old_db, ["n2", "n1"], layout).create_slurm()
    before = moment(T0 - 30 * 86_400)
    old.copy("slurm.state", [(before, 2, states[0]), (before, 1, states[1])])
    nodes = [node("n1", state=["MIXED", "DRAIN"]), node("n2", state=["DOWN"])]
    slurm.show(nodes=nodes, jobs=[job(7, {"n1": 2}), pending(9)])
    rig.poll(T0)
    switch(old, cluster=db.value("SELECT cluster FROM clusters"))
    assert db.rows("SELECT nodeid, value FROM slurm.state ORDER BY timestamp, 1 DESC") == 2 * [
        (2, states[0]),
        (1, states[1]),
    ]
    assert db.rows("SELECT nodeid, jobs, cpus FROM slurm.node_jobs") == [(2, [7], [2])]
    at_work = f"FROM slurm.jobs WHERE start_time < {T0} AND end_time > {T0}"
    assert db.rows(f"SELECT job_id, job_state, nodes, resize_time {at_work}") == [(7, running, ["n1"], 0)]


def test_a_users_view_is_never_given_another_meaning(db, old_db, switch):
    poll_bmc(db, T)
    db.rows("CREATE VIEW public.running AS SELECT job_id FROM slurm.jobs WHERE job_state = 'RUNNING'")
    db.rows("CREATE VIEW public.named AS SELECT os_ip_addr, nodeid FROM public.nodes")
    old = site(old_db, "ba").create_slurm()
    assert "view public.running uses column job_state" in switch(old)
    assert db.rows("TABLE public.running") == []
    db.rows("DROP VIEW public.running")
    assert "old tables' types" not in switch(old)
    assert db.rows("SELECT job_id FROM slurm.jobs WHERE 'RUNNING' = ANY(job_state)") == []
    assert sorted(db.rows("TABLE public.named")) == [("a", 2), ("b", 1)]


def test_a_reader_for_old_queries_finds_old_and_new_views_after_an_upgrade(db, old_db, switch, command):
    poll_bmc(db, T + 600)
    reader = Role(db, "reader")
    for flags in ([], ["--old-queries"]):
        assert command("db", "reader", reader.name, *flags, "--database-url", db.url).status == 0
    old = site(old_db, "a")
    Idrac(old).add("rxbytes", [(T, 1, "NIC.1", 5)])
    switch(old)
    db.rows("COMMENT ON TABLE monster_data.view_objects IS NULL")
    assert command("db", "migrate", "--database-url", db.url).status == 0
    assert reader.run(SERIES.format("rxbytes").replace("public.", "")) == old_db.rows(
        SERIES.format("rxbytes")
    )
    assert len(reader.run("TABLE timeseries_metrics")) == 5


@pytest.mark.empty_db
def test_a_users_table_takes_only_its_own_name(db):
    db.rows("CREATE TABLE public.source AS SELECT 'mine' AS what")
    poll_bmc(db, T)
    assert (db.rows("TABLE source"), db.column("SELECT value FROM idrac.fans")) == ([("mine",)], [7200])


@pytest.mark.lab
@pytest.mark.parametrize("db", ["timescaledb"], indirect=True)
def test_a_period_reads_only_its_own_chunk(db):
    for days in (0, 10, 20):
        poll_bmc(db, T + days * 86_400, pushed=True)
    since = moment(T + 10 * 86_400)
    for view, time in (("idrac.temperatures", "timestamp"), ("timeseries_metrics", "time")):
        plan = db.column(f"EXPLAIN SELECT * FROM {view} WHERE {time} BETWEEN '{since}' AND '{since}'")
        assert len({word for line in plan for word in line.split() if word.endswith("_chunk")}) == 2
