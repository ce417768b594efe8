"""The rollups of energy under the real writers: late data, imports, retention and other collectors."""

import contextlib
import itertools
import math
from datetime import timedelta

import psycopg
import pytest

from monster.collect import loading
from monster.records import AccountingRow, Run, UnreadablePeriod
from monster.store import energy
from monster.store.accounting import imports, progress
from monster.store.clusters import copy_clusters, drop_cluster
from monster.store.database import Database
from monster.store.energy import keep_energy_rolled
from monster.store.pruning import prune
from monster.store.rollups import roll_up
from monster.store.session import Session
from tests.energy.meters import kwh, steady, store_readings
from tests.harness import moment, new_database
from tests.labs import on_both_servers
from tests.released.contents import kept
from tests.replay import T0, job, node
from tests.store.test_rights import Role

HOUR, DAY = 3600, 86_400
STEP = 600
END = 6 * HOUR
TABLES = ("cluster_energy", "node_energy", "user_energy", "job_energy", "idle_watts")


class History:
    """Polls of n1, which has 8 CPUs, and of its BMC. Times are in seconds after T0."""

    def __init__(self, db, slurm, rig, step=STEP):
        rig.restart(interval=step)
        self.db, self.slurm, self.rig, self.step, self.session = db, slurm, rig, step, rig.writer.session

    def poll(self, times, runs=(), watts=0):
        """Each run is a job id, its CPUs, its start and its end."""
        polls = []
        for time in times:
            jobs = [
                job(job_id, {"n1": cpus}, submit_time=T0, start_time=T0 + start, end_time=T0 + end)
                | {"job_state": ["COMPLETED" if end <= time else "RUNNING"]}
                for job_id, cpus, start, end in runs
                if start <= time <= end + self.step
            ]
            reading = {"current_watts": {"set": True, "number": watts}}
            self.slurm.show(jobs=jobs, nodes=[node("n1", energy=reading)])
            self.rig.now = T0 + time
            polls.append(self.rig.poller.poll())
        self.rig.writer.write(*polls)

    def read(self, first, last, watts):
        store_readings(self.session, steady(first, last, watts, interval=self.step), self.step)

    def roll_up(self):
        roll_up(self.session, "lab", math.inf)

    def expect(self, since, until, *figures):
        """Checks n1's energy before the rollup has caught up, and after."""
        for _ in range(2):
            assert kwh(self.db, since, until) == pytest.approx(figures)
            self.roll_up()
        assert self.db.value("SELECT rolled FROM monster_data.energy_progress") >= moment(T0 + until)


@pytest.fixture
def history(db, slurm, rig):
    return History(db, slurm, rig)


@pytest.fixture
def gap(history):
    """n1 draws 400 W throughout, and Slurm is not seen in the third hour."""
    history.poll([time for time in range(0, END + 1, STEP) if not 2 * HOUR <= time < 3 * HOUR])
    history.read(0, END, 400)
    history.expect(0, 4 * HOUR, 1.6, 0, 1.2, 0.4, 0)
    return history


def accounted(job_id, start, end, **fields):
    times = {"start_time": T0 + start, "end_time": T0 + end}
    return AccountingRow(
        Run(job_id, T0, "COMPLETED", polled=False, cpus=8, **times, **{"node_list": "n1"} | fields)
    )


def row_versions(db):
    return db.column("SELECT xmin::text FROM monster_data.hourly_cluster_energy ORDER BY hour")


def test_late_readings_are_counted_and_only_their_hours_are_made_again(db, history):
    history.poll(range(0, END + 1, STEP), [(1, 8, 0, END)])
    history.read(0, HOUR, 400)
    history.read(2 * HOUR, END, 400)
    history.expect(0, 5 * HOUR, 1.6, 1.6, 0, 0, HOUR)
    before = row_versions(db)
    history.read(HOUR + STEP, 2 * HOUR - STEP, 400)
    history.expect(0, 5 * HOUR, 2, 2, 0, 0, 0)
    assert row_versions(db)[-2:] == before[-2:]
    assert db.row("SELECT kwh, coverage FROM job_energy") == pytest.approx((2.4, 1))


def test_a_running_job_has_its_energy_up_to_the_last_poll(db, history):
    history.poll(range(0, 3 * HOUR + 1, STEP), [(1, 8, HOUR, END)])
    history.read(0, 4 * HOUR, 400)
    history.expect(0, 3 * HOUR, 1.2, 0.8, 0.4, 0, 0)
    assert db.row("SELECT kwh, coverage, mean_watts FROM job_energy") == pytest.approx((0.8, 1, 400))
    query = "SELECT kind, watts FROM power_at(%s, 'user')"
    assert db.rows(query, moment(T0 + 3 * HOUR + STEP)) == [("job", 400)]
    assert db.rows(query, moment(T0 + 4 * HOUR)) == [("unknown", 400)]
    history.poll(range(3 * HOUR + STEP, 4 * HOUR + 1, STEP), [(1, 8, HOUR, END)])
    assert db.value("SELECT kwh FROM job_energy") == pytest.approx(1.2)


def test_readings_that_a_wrong_clock_dated_ahead_count_where_they_are_moved(db, history):
    history.read(0, 2 * HOUR, 400)
    history.read(DAY, DAY + 3 * HOUR, 400)
    history.roll_up()
    store_readings(history.session, steady(6 * HOUR, 6 * HOUR, 400), STEP, fresh=True)
    times = db.column("SELECT date_part('epoch', time) FROM node_power ORDER BY 1")
    assert times[-1] == T0 + 6 * HOUR
    covered = sum(end - start for start, end in itertools.pairwise(times) if end - start <= 3 * STEP)
    for _ in range(2):
        assert kwh(db, 0, 2 * DAY)[0] == pytest.approx(0.4 * covered / HOUR)
        history.roll_up()


def test_late_idle_readings_change_how_later_hours_are_split(history):
    history.poll(range(0, END + 1, STEP), [(1, 4, HOUR, END)])
    history.read(HOUR, END, 400)
    history.expect(4 * HOUR, 5 * HOUR, 0.4, 0.2, 0.2, 0, 0)
    history.read(0, HOUR - STEP, 100)
    history.expect(4 * HOUR, 5 * HOUR, 0.4, 0.35, 0.05, 0, 0)


def test_a_change_of_power_state_alone_has_the_hours_split_again(db, history):
    history.poll(range(0, END + 1, STEP), [(1, 4, HOUR, END)])
    history.read(0, HOUR - STEP, 100)
    history.read(HOUR, END, 400)
    history.expect(4 * HOUR, 5 * HOUR, 0.4, 0.35, 0.05, 0, 0)
    db.rows("UPDATE monster_data.node_hardware SET power_state = 'Off'")
    with history.session.transaction() as bulk:
        energy.reopen(bulk, 1, T0)
    history.expect(4 * HOUR, 5 * HOUR, 0.4, 0.2, 0.2, 0, 0)


def test_a_step_is_shorter_where_slurm_is_polled_often(db, slurm, rig):
    History(db, slurm, rig, step=5).poll([0], watts=100)
    db.rows("INSERT INTO monster_data.nodes (cluster_id, name) SELECT 1, i FROM generate_series(1, 99) i")
    with rig.writer.session.transaction() as bulk:
        # 100 nodes give 72,000 readings an hour.
        assert energy.step_seconds(bulk, 1, T0) == 2 * HOUR


def test_no_energy_is_not_ascribed_to_bmcs_that_a_site_lacks(db, history):
    history.poll(range(0, 3 * HOUR + 1, STEP), [(1, 8, 0, END)], watts=100)
    period = moment(T0), moment(T0 + HOUR)
    for _ in range(2):
        for function in ("power_by(%s, %s, 'user')", "power_series(%s, %s, '1 hour', 'user')"):
            assert set(db.rows(f"SELECT kind, source FROM {function}", *period)) == {
                ("job", "slurm"),
                ("idle", None),
            }
        history.roll_up()


def test_spooled_polls_fill_a_gap(gap):
    gap.poll(range(2 * HOUR, 3 * HOUR, STEP))
    gap.expect(0, 4 * HOUR, 1.6, 0, 1.6, 0, 0)


def test_slurmdbd_fills_a_gap(gap):
    with gap.session.transaction() as bulk:
        loading.store_rows(bulk, "lab", [accounted(1, 2 * HOUR, 2 * HOUR + 900)])
    gap.expect(0, 4 * HOUR, 1.6, 0.1, 1.2, 0.3, 0)
    with gap.session.transaction() as bulk:
        progress.note_complete(bulk, 1, T0, T0 + END)
    gap.expect(0, 4 * HOUR, 1.6, 0.1, 1.5, 0, 0)


def test_a_gap_stays_unknown_while_slurmdbds_records_of_it_cannot_be_read(gap):
    period = UnreadablePeriod(T0 + 2 * HOUR, T0 + 2 * HOUR + 1800, ())
    with gap.session.transaction() as bulk:
        progress.note_unreadable(bulk, 1, period, T0 + END)
        progress.note_complete(bulk, 1, T0, T0 + END)
    gap.expect(0, 4 * HOUR, 1.6, 0, 1.4, 0.2, 0)
    with gap.session.transaction() as bulk:
        progress.forget_unreadable(bulk, 1, period)
    gap.expect(0, 4 * HOUR, 1.6, 0, 1.6, 0, 0)


def test_a_backfill_fills_a_gap_but_for_the_time_of_runs_without_nodes(gap):
    with gap.session.transaction() as bulk:
        loading.store_rows(bulk, "lab", [accounted(1, 2 * HOUR, 2 * HOUR + 900, node_list=None)])
        progress.note_backfill(bulk, "lab", progress.BackfilledPeriod(T0, T0 + END))
        progress.note_backfill(bulk, "lab", None)
    gap.expect(0, 4 * HOUR, 1.6, 0, 1.5, 0.1, 0)


def test_an_import_fills_a_gap_until_it_is_undone(gap):
    runs = [accounted(1, 2 * HOUR, 2 * HOUR + 900), accounted(2, 3 * HOUR - 900, 3 * HOUR)]
    loading.load(gap.session, "lab", runs, file="sacct.txt")
    gap.expect(0, 4 * HOUR, 1.6, 0.2, 1.4, 0, 0)
    with gap.session.transaction() as bulk:
        imports.undo(bulk, "lab")
    gap.expect(0, 4 * HOUR, 1.6, 0, 1.2, 0.4, 0)


def test_an_import_that_corrects_an_account_moves_all_the_runs_energy(db, gap):
    for account in ("wrong", "right"):
        loading.load(gap.session, "lab", [accounted(1, 0, 4 * HOUR, account=account)], file="sacct.txt")
        gap.roll_up()
        query = "SELECT account, kwh FROM energy_usage(%s, %s) WHERE kind = 'job'"
        assert dict(db.rows(query, moment(T0), moment(T0 + END))) == pytest.approx({account: 1.6})


def booked(db):
    """Gives the kWh of jobs and their CPU-hours, each by account."""
    period = moment(T0), moment(T0 + 4 * HOUR)
    kwh_by_account = db.rows("SELECT account, kwh FROM energy_usage(%s, %s) WHERE kind = 'job'", *period)
    return dict(kwh_by_account), dict(db.rows("SELECT account, cpu_hours FROM usage_hours(%s, %s)", *period))


def test_slurmdbd_moves_the_stored_hours_of_an_imported_run_to_its_account(db, gap):
    loading.load(gap.session, "lab", [accounted(1, 0, 4 * HOUR, account="wrong")], file="sacct.txt")
    gap.roll_up()
    with gap.session.transaction() as bulk:
        loading.store_rows(bulk, "lab", [accounted(1, 0, 4 * HOUR, account="right")])
    gap.roll_up()
    assert booked(db) == ({"right": pytest.approx(1.6)}, {"right": 32})


def test_a_running_jobs_new_account_gets_its_stored_hours(db, history, slurm, rig):
    history.poll(range(0, END + 1, STEP), [(1, 8, 0, DAY)])
    history.read(0, END, 400)
    history.roll_up()
    moved = job(1, {"n1": 8}, submit_time=T0, start_time=T0, end_time=T0 + DAY, account="right")
    slurm.show(jobs=[moved], nodes=[node("n1")])
    rig.poll(T0 + END + STEP)
    history.roll_up()
    assert booked(db) == ({"right": pytest.approx(1.6)}, {"right": 32})


@on_both_servers
def test_slurms_watts_stand_in_where_the_bmc_gives_none(db, history):
    history.poll(range(0, END + 1, STEP), [(1, 8, 0, HOUR)], watts=100)
    history.read(2 * HOUR, 3 * HOUR, 400)
    history.expect(0, 4 * HOUR, 0.7, 0.1, 0.6, 0, 0)
    assert db.row("SELECT slurm_kwh, source FROM energy(%s, %s)", moment(T0), moment(T0 + 4 * HOUR)) == (
        pytest.approx(0.3),
        "mixed",
    )
    assert db.row("SELECT slurm_kwh, source, estimated FROM job_energy") == (0.1, "slurm", True)
    assert db.rows("SELECT time, watts, source FROM node_power ORDER BY time") == [
        (moment(T0 + time), *((400, "bmc") if 2 * HOUR <= time <= 3 * HOUR else (100, "slurm")))
        for time in range(0, END + 1, STEP)
        if not 3 * HOUR < time <= 3 * HOUR + 3 * STEP
    ]
    assert db.row("SELECT watts, slurm_watts FROM power_at(%s)", moment(T0 + HOUR)) == (100, 100)


@on_both_servers
def test_retention_waits_for_the_rollup_which_then_stays_as_it_is(db, slurm, rig, monkeypatch):
    history = History(db, slurm, rig, step=3 * HOUR)
    monkeypatch.setattr("monster.store.retention.server_time", lambda bulk: T0 + 9 * DAY)
    history.poll(range(0, 6 * DAY + 1, 3 * HOUR), [(1, 4, 0, 6 * HOUR), (2, 8, 6 * HOUR, 5 * DAY)])
    history.read(0, 6 * DAY, 400)
    figures = (48, 1.2 + 45.6, 1.2, 0, 0)

    def oldest_reading():
        for source in ("slurm", "bmc"):
            prune(history.session, "lab", math.inf, 2, source)
        return db.value("SELECT min(time) FROM node_power")

    assert oldest_reading() == moment(T0)
    assert db.column("SELECT job_id FROM job_energy ORDER BY 1") == [1, 2]
    history.expect(0, 5 * DAY, *figures)
    assert oldest_reading() > moment(T0 + 3 * DAY)
    store_readings(history.session, steady(HOUR, 2 * HOUR, 900), 60)
    loading.load(history.session, "lab", [accounted(3, HOUR, 2 * HOUR)], file="late.txt")
    history.expect(0, 5 * DAY, *figures)
    assert db.rows("SELECT job_id, kwh FROM job_energy WHERE job_id < 3") == [(2, pytest.approx(45.6))]
    assert db.column("SELECT DISTINCT job_id FROM monster_data.hourly_job_energy") == [2]
    assert db.column("SELECT watts FROM job_power(2)") == pytest.approx([400] * 114)
    # A frozen hour is not cut.
    assert kwh(db, 600, HOUR + 600)[0] == pytest.approx(0.4)


def test_retention_deletes_the_idle_watts_that_no_hour_can_need(db, slurm, rig, monkeypatch):
    history = History(db, slurm, rig, step=HOUR)
    monkeypatch.setattr("monster.store.retention.server_time", lambda bulk: T0 + 20 * DAY)
    history.poll(range(2 * DAY, 4 * DAY, HOUR))
    history.poll(range(10 * DAY, 12 * DAY, HOUR), watts=100)
    history.read(2 * DAY, 4 * DAY, 100)
    history.roll_up()
    query = "SELECT min(hour) FROM monster_data.hourly_idle_watts"
    assert db.value(query) == moment(T0 + 2 * DAY)
    prune(history.session, "lab", math.inf, 2)
    frozen = db.value("SELECT frozen FROM monster_data.energy_progress")
    assert frozen - timedelta(days=8) <= db.value(query) <= frozen - timedelta(days=7)


def test_writers_and_other_collectors_do_not_wait_for_the_rollup(db, gap, monkeypatch):
    store = energy._store

    def store_amid_others(bulk, span):
        monkeypatch.setattr(energy, "_store", store)
        changed = store(bulk, span)
        keep_energy_rolled(gap.session, "lab", math.inf)
        gap.poll(range(2 * HOUR + 1800, 3 * HOUR, STEP))
        gap.read(END + STEP, END + STEP, 400)
        return changed

    gap.poll(range(2 * HOUR, 2 * HOUR + 1800, STEP))
    with gap.session.transaction() as bulk:
        bulk.connection.execute("SET lock_timeout = '1 s'")
    monkeypatch.setattr(energy, "_store", store_amid_others)
    with contextlib.closing(Session(Database(db.url))) as own:
        keep_energy_rolled(own, "lab", math.inf)
    gap.expect(0, 4 * HOUR, 1.6, 0, 1.6, 0, 0)


def test_a_copy_has_the_same_energy_and_a_drop_leaves_none(db, gap, postgresql_url):
    with new_database(postgresql_url) as target, contextlib.closing(Session(Database(target.url))) as session:
        store_readings(session, steady(0, 60, 1), cluster="other")
        with psycopg.connect(db.url, autocommit=True) as source:
            copy_clusters(source, session, lambda table, rows: None)
        assert kwh(target, 0, END) == kwh(db, 0, END) == pytest.approx((2.4, 0, 2, 0.4, 0))
    with gap.session.transaction() as bulk:
        progress.note_unreadable(bulk, 1, UnreadablePeriod(T0, T0 + HOUR, ()), T0)
    drop_cluster(gap.session, "lab")
    for table in (*(f"hourly_{name}" for name in TABLES), "energy_changes", "energy_inputs"):
        assert db.value(f"SELECT count(*) FROM monster_data.{table}") == 0


@pytest.mark.empty_db
def test_a_database_of_the_first_release_has_the_energy_of_slurms_watts(db, command):
    db.rows(kept("0.1", "database.sql"))
    db.rows("UPDATE monster_data.samples SET power_watts = array_fill(250, '{64}')")
    assert command("db", "migrate", "--database-url", db.url).status == 0
    rows = db.rows("SELECT * FROM energy('-infinity', 'infinity') WHERE measured_kwh IS NOT NULL")
    assert {(row.source, round(row.mean_watts, 6)) for row in rows} == {("slurm", 250)}
    assert sum(row.job_kwh for row in rows) == pytest.approx(db.value("SELECT sum(kwh) FROM job_energy"))
    assert db.value("SELECT count(*) FROM monster_data.hourly_node_energy") > 0


def test_a_reader_gets_what_the_owner_gets(db, history, command):
    history.poll(
        range(0, 2 * HOUR + 1, STEP), [(number, 1, STEP, 2 * HOUR) for number in range(1, 13)], watts=100
    )
    history.read(0, HOUR, 400)
    reader = Role(db, "reader")
    assert command("db", "reader", reader.name, "--database-url", db.url).status == 0
    period = f"'{moment(T0)}', '{moment(T0 + END)}'"
    for source in (
        *("node_power", "job_energy", "job_power(1)", f"power_at('{moment(T0 + HOUR)}', 'user')"),
        *(f"{name}({period})" for name in ("energy", "energy_usage", "power_by", "power_series")),
    ):
        rows = db.rows(f"SELECT * FROM {source}")
        assert rows
        assert reader.run(f"SELECT * FROM {source}") == rows, source


@pytest.mark.parametrize("db", ["community"], indirect=True)
def test_late_and_repeated_readings_go_into_compressed_chunks(db, history):
    history.poll(range(0, END + 1, STEP), [(1, 8, 0, HOUR)])
    history.read(2 * HOUR, END, 400)
    history.roll_up()
    chunk = "format('%I.%I', chunk_schema, chunk_name)::regclass"
    db.rows(f"SELECT compress_chunk({chunk}) FROM timescaledb_information.chunks")
    history.expect(0, 4 * HOUR, 0.8, 0, 0.8, 0, 2 * HOUR)
    history.read(0, 3 * HOUR, 400)
    history.expect(0, 4 * HOUR, 1.6, 0.4, 1.2, 0, 0)
    assert db.value("SELECT count(*) FROM node_power") == END // STEP + 1
