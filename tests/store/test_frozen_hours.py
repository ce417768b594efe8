"""Loading the past after retention has begun, against a twin cluster that has no retention."""

import contextlib
import math

import pytest

from monster.collect import loading
from monster.records import AccountingRow, Run
from monster.store.accounting import imports
from monster.store.pruning import prune
from monster.store.statements import scripts
from tests.harness import Rig, moment, new_database
from tests.labs import on_both_servers
from tests.replay import job, node
from tests.report.site import DAY, MONDAY
from tests.store.test_rollups import compress

FIGURES = (
    "SELECT * FROM hourly_usage",
    "SELECT * FROM hourly_outcomes",
    "SELECT * FROM outcomes('-infinity', 'infinity')",
    "SELECT * FROM wait_percentiles('-infinity', 'infinity', step => '1 hour')",
)


def at(day):
    return MONDAY + round(day * DAY)


def run(job_id, start, end, state="COMPLETED", wait=60, used=None, **fields):
    fields = {"cpus": 2, "node_list": "n1", "user_name": "ada", "name": "fold"} | fields
    times = {"start_time": at(start), "end_time": at(end), "eligible_time": at(start) - wait}
    return AccountingRow(
        Run(job_id, at(start) - wait, state, polled=False, **times, **fields), cpu_seconds=used
    )


def resized(job_id, start, resize, end):
    first = run(job_id, start, resize, "RESIZING", cpus=4, node_list="n[1-2]")
    return [first, run(job_id, resize, end, wait=0)]


PAST = [
    run(10, -5, -4.9, billing=2.0),
    run(11, 1.1, 1.3, used=900.0, time_limit_minutes=600),
    run(12, 1.1, 1.3, wait=500),
    run(13, 2, 11.5),
    *resized(14, 1, 2.5, 3),
    *resized(15, 1, 2.5, 11.7),
    # Polls lost sight of the first of these, and saw the second end.
    run(1, 0, 2.6, "FAILED", used=50.0),
    run(2, 0, 1.5, used=70.0),
]


class Twins:
    def __init__(self, slurm, pruned, whole):
        self.slurm, self.pruned, self.whole = slurm, pruned, whole

    def poll(self, day):
        times = {"submit_time": MONDAY - 60, "eligible_time": MONDAY - 60, "start_time": MONDAY}
        ended = {"job_state": ["COMPLETED"], "end_time": at(1.5)} if day == 2 else {}
        jobs = [job(1, **times), job(2, **times, **ended)] if day <= 2 else []
        self.slurm.show(nodes=[node("n1"), node("n2")], jobs=jobs)
        for rig in (self.pruned, self.whole):
            rig.poll(at(day) + 600)

    def prune(self, days):
        prune(self.pruned.writer.session, "lab", math.inf, days)
        compress(self.pruned.db)
        self.compare()

    def load(self, rows, file="jobs"):
        for rig in (self.pruned, self.whole):
            counts = loading.load(rig.writer.session, "lab", rows, file=file)
            loading.roll_up_and_analyze(rig.writer.session, "lab", counts)
        self.compare()

    def undo(self, rig):
        while rig.db.value("SELECT count(*) FROM imports"):
            with rig.writer.session.transaction() as bulk:
                imports.undo(bulk, "lab")

    def compare(self):
        assert figures(self.pruned.db) == figures(self.whole.db)


def figures(db):
    def rounded(row):
        return repr([round(value, 6) + 0 if isinstance(value, float) else value for value in row])

    return [sorted(map(rounded, db.rows(query))) for query in FIGURES]


@pytest.fixture
def twins(db, slurm, rig):
    with new_database(db.url) as other, contextlib.closing(Rig(other, slurm.url, interval=DAY)) as whole:
        rig.restart(interval=DAY)
        both = Twins(slurm, rig, whole)
        for day in range(13):
            both.poll(day)
        yield both


@on_both_servers
@pytest.mark.parametrize("file", ["jobs", None])
def test_the_past_counts_once_however_often_it_is_loaded(db, twins, file):
    twins.prune(8)
    assert db.value("SELECT count(*) FROM jobs") == 0
    twins.load(PAST[:6], file)
    twins.prune(7)
    twins.load(PAST[2:], file)
    twins.prune(6)
    twins.load(PAST, file)
    twins.prune(3)
    assert db.column("SELECT job_id FROM jobs ORDER BY 1") == [13, 15]
    assert db.column("SELECT DISTINCT job_id FROM allocations ORDER BY 1") == [13, 15]
    twins.load(PAST, file)
    cpu_days = 2 * (0.1 + 0.2 + 0.2 + 9.5 + 2.6 + 1.5) + 2 * 4 * 1.5 + 2 * (0.5 + 9.2)
    assert db.value("SELECT sum(cpu_hours) FROM hourly_usage") == pytest.approx(24 * cpu_days)


@on_both_servers
@pytest.mark.parametrize("pruned_since", [False, True])
def test_undo_takes_a_late_import_back(db, twins, pruned_since):
    twins.prune(8)
    before = figures(db)
    twins.load(PAST)
    assert figures(db) != before
    if pruned_since:
        twins.prune(3)
    twins.undo(twins.pruned)
    assert figures(db) == before


def test_the_first_part_of_a_resized_run_joins_its_pruned_last_part(db, twins):
    first, last = resized(14, 1, 2.5, 3)
    twins.load([last], None)
    twins.prune(3)
    twins.load([first], None)
    assert db.value("SELECT sum(runs) FROM hourly_outcomes") == 3


def test_a_pruned_run_of_a_wrong_zone_moves_to_its_true_time(db, twins):
    twins.load([run(20, 1.25, 1.5)])
    twins.prune(3)
    twins.load([run(20, 1, 1.25)], None)
    assert db.value("SELECT sum(runs) FROM hourly_outcomes") == 3


def test_hours_that_an_earlier_release_pruned_stay_but_those_before_them_count(db, twins):
    twins.prune(8)
    # As that release left it, with the migration's own statement.
    db.rows("DELETE FROM monster_data.pruned_runs")
    db.rows("UPDATE monster_data.clusters SET sealed_until = NULL")
    script = scripts("migrations")["008_frozen_hours.sql"].decode()
    db.rows("SET search_path = monster_data; " + script[script.index("UPDATE clusters") :].split(";")[0])
    usage = "SELECT sum(cpu_hours) FROM usage_hours(%s, %s)"
    sealed = db.value(usage, moment(MONDAY), moment(at(5)))
    session = twins.pruned.writer.session
    assert loading.load(session, "lab", PAST)["sealed"] == 7
    for days in (7, 3):
        prune(session, "lab", math.inf, days)
        loading.load(session, "lab", PAST)
        assert db.value(usage, moment(MONDAY), moment(at(5))) == sealed
        assert db.value(usage, moment(at(-9)), moment(MONDAY)) == pytest.approx(4.8)
        assert db.value(usage, moment(at(5)), moment(at(11))) == pytest.approx(4 * 6 * 24)
    assert db.value("SELECT count(*) FROM jobs WHERE job_id IN (11, 12)") == 2
