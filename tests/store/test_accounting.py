"""Accounting rows and polls of the same jobs, in either order. Times are seconds after T0."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from monster.collect import loading
from monster.collect.backfill import backfill
from monster.errors import SettingsError
from monster.records import AccountingRow, Run, Step
from monster.store.accounting.imports import undo
from monster.store.clusters import drop_cluster
from monster.store.rollups import roll_up
from tests.labs import on_both_servers
from tests.replay import T0, job, pending
from tests.store.test_rollups import compress
from tests.store.test_runs import done, held, runs

STEPS = (
    Step("batch", state="COMPLETED", end_time=T0, cpu_seconds=10, max_rss_mib=20, total_rss_mib=20),
    Step("0", state="COMPLETED", end_time=T0, cpu_seconds=290, max_rss_mib=100, total_rss_mib=800),
)


def row(job_id, state="COMPLETED", submit=-100, start=-50, end=50, nodes="n1", cpus=2, more=None, **fields):
    times = {
        "start_time": None if start is None else T0 + start,
        "end_time": None if end is None else T0 + end,
    }
    sizes = {"node_list": nodes, "cpus": cpus, "memory_mib": 500 * cpus}
    return AccountingRow(
        Run(job_id, T0 + submit, state, polled=False, **times, **sizes, **fields), **(more or {})
    )


@pytest.fixture
def load(rig, monkeypatch):
    monkeypatch.setattr(loading.time, "time", lambda: T0 + 1000)
    return lambda *rows, file=None: loading.load(rig.writer.session, "lab", rows, file=file)


@pytest.fixture
def see(slurm, rig):
    def poll(at, *jobs):
        slurm.show(jobs=jobs)
        assert rig.poll(T0 + at).error is None

    return poll


def everything(db):
    views = ("jobs", "allocations", "steps", "imports", "hourly_usage")
    return {view: sorted(map(repr, db.rows(f"SELECT * FROM {view}"))) for view in views}


@pytest.mark.parametrize("accounting_first", [True, False])
def test_one_row_with_exact_shares_and_measured_usage(db, load, see, accounting_first):
    finished = row(1, nodes="n[1-2]", cpus=6, time_limit_minutes=10, more={"steps": STEPS})
    for step in sorted("ap", reverse=not accounting_first):
        load(finished) if step == "a" else see(60, done(1, 50, {"n1": 5, "n2": 1}, time_limit=10))
    assert held(db, "node, cpus, source") == [
        ("n1", 5, "polls", False, -50, 50),
        ("n2", 1, "polls", False, -50, 50),
    ]
    stored = db.row("SELECT * FROM jobs")
    assert (stored.source, stored.cpu_seconds, stored.max_rss_mib) == ("both", 300, 100)
    assert (stored.cpu_efficiency, stored.memory_efficiency) == (300 / (100 * 6), 800 / 3000)
    assert stored.time_limit_use == 100 / 600
    assert load(finished) == {}


def test_an_even_split_is_marked_and_what_is_not_measured_is_null(db, load):
    load(row(1, nodes="n[1-2]", cpus=5), row(2), row(3, nodes=None), row(4, "CANCELLED", start=None))
    shares = db.rows("SELECT job_id, node, cpus, estimated FROM allocations ORDER BY 1, 2")
    assert shares == [(1, "n1", 3, True), (1, "n2", 2, True), (2, "n1", 2, False), (3, None, 2, True)]
    assert set(db.rows("SELECT source, cpu_efficiency, memory_efficiency FROM jobs")) == {
        ("accounting", None, None)
    }
    assert db.value("SELECT sum(cpu_hours) * 3600 FROM hourly_usage") == pytest.approx(100 * 9)


@pytest.mark.parametrize("collector_is_back", [True, False])
def test_what_a_gap_hid_is_repaired(db, load, see, collector_is_back):
    see(0, job(1, {"n1": 5, "n2": 1}), pending(2))
    if collector_is_back:
        see(900)
    load(
        row(1, "FAILED", end=300, nodes="n[1-2]", cpus=6),
        row(2, start=100, end=200),
        row(3, submit=5, start=6),
    )
    see(960)
    assert runs(db) == [
        ("FAILED", -50, 300, False),
        ("COMPLETED", 100, 200, False),
        ("COMPLETED", 6, 50, False),
    ]
    assert held(db) == [
        ("n1", 5, False, -50, 300),
        ("n2", 1, False, -50, 300),
        ("n1", 2, False, 6, 50),
        ("n1", 2, False, 100, 200),
    ]
    assert db.value("SELECT count(*) FROM pending_reasons WHERE end_time IS NULL") == 0


def test_a_requeued_run_gets_its_true_end_and_cause(db, load, see):
    see(0, job(1))
    see(60, job(1, submit_time=T0 + 30, start_time=T0 + 40, restart_cnt=1))
    load(
        row(1, "NODE_FAIL", end=27),
        row(1, "RUNNING", submit=30, start=40, end=None, more={"elapsed_seconds": 5}),
    )
    see(120, job(1, submit_time=T0 + 30, start_time=T0 + 40, restart_cnt=1))
    assert runs(db) == [("NODE_FAIL", -50, 27, False), ("RUNNING", 40, None, False)]
    assert held(db) == [("n1", 2, False, -50, 27), ("n1", 2, False, 40, None)]


RESIZED = [
    row(1, "RESIZING", end=10, nodes="n[1-3]", cpus=6, more={"steps": STEPS[:1]}),
    row(1, "RESIZING", submit=10, start=10, end=20, nodes="n[1-2]", cpus=4),
    row(1, submit=20, start=20, end=50, more={"steps": STEPS[1:]}),
]


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations([*RESIZED, *RESIZED, "poll"]), st.booleans())
def test_a_resized_job_is_one_run_in_any_order(db, rig, load, see, events, polled):
    drop_cluster(rig.writer.session, "lab")
    for event in [*events, *RESIZED]:
        if event != "poll":
            load(event)
        elif polled:
            see(60, done(1, 50, resize_time=T0 + 20))
    assert runs(db) == [("COMPLETED", -50, 50, False)]
    assert db.row("SELECT cpus, cpu_seconds, cpu_efficiency FROM jobs") == (2, 300, None)
    seconds = (
        "SELECT node, extract(epoch FROM sum(cpus * (end_time - start_time))) FROM allocations GROUP BY 1"
    )
    assert dict(db.rows(seconds)) == {"n1": 2 * 100, "n2": 2 * 70, "n3": 2 * 60}


SHRUNK = [
    row(1, "RESIZING", end=10, nodes="n[1-3]", cpus=12, gpus=3, gpu_models=("",), gpu_counts=(3,)),
    row(1, submit=10, start=10, nodes="n[1-2]", cpus=5),
]


@pytest.mark.parametrize("order", ["p01", "01p", "10p", "p10"])
def test_a_job_that_shrank_before_its_first_poll_has_exact_shares(db, load, see, order):
    for event in order:
        see(60, done(1, 50, {"n1": 4, "n2": 1}, resize_time=T0 + 10)) if event == "p" else load(
            SHRUNK[int(event)]
        )
    assert sorted(held(db, "node, cpus, gpus")) == [
        ("n1", 4, 0, False, -50, 50),
        ("n2", 1, 0, False, -50, 50),
        ("n3", 7, 3, False, -50, 10),
    ]
    assert load(*SHRUNK) == {}


def test_accounting_alone_tells_what_a_shrinking_job_gave_up(db, load):
    rows = [*SHRUNK[:1], row(1, submit=10, start=10, cpus=1)]
    load(*rows)
    assert sorted(held(db, "node, cpus, memory_mib, gpus")) == [
        ("n1", 1, 500, 0, False, -50, 10),
        ("n1", 1, 500, 0, False, 10, 50),
        ("n2", 6, 2750, 2, True, -50, 10),
        ("n3", 5, 2750, 1, True, -50, 10),
    ]
    assert load(*rows) == {}


def test_a_poorer_file_takes_nothing_away(db, load):
    load(row(1, "FAILED", name="a-long-job-name", exit_code=143, gpus=2, more={"steps": STEPS}))
    assert load(row(1, "FAILED", name="a-long-jo+", exit_code=15)) == {}


def test_a_richer_file_fills_in_the_shares(db, load):
    thin = AccountingRow(
        Run(1, T0 - 100, "COMPLETED", start_time=T0 - 50, end_time=T0 + 50, cpus=2, polled=False)
    )
    for each in (thin, row(1, gpus=4, gpu_models=("a100",), gpu_counts=(4,)), thin):
        load(each)
    assert held(db, "node, memory_mib, gpus") == [("n1", 1000, 4, False, -50, 50)]


@pytest.mark.parametrize("paused_then", [0, 30])
def test_a_job_imported_unfinished_gets_its_suspension_later(db, load, paused_then):
    unfinished = row(1, "RUNNING", end=None, more={"elapsed_seconds": 10, "suspended_seconds": paused_then})
    load(unfinished)
    assert db.value("SELECT sum(cpu_hours) * 3600 FROM hourly_usage") == pytest.approx(2 * 10)
    load(row(1, more={"elapsed_seconds": 20}))
    assert load(unfinished) == {}
    assert held(db, "cpus") == [(2, True, -50, -30), (0, True, -30, 50)]


def test_suspended_time_is_not_usage(db, load):
    load(row(1, more={"elapsed_seconds": 70}))
    assert held(db, "cpus") == [(2, True, -50, 20), (0, True, 20, 50)]
    assert db.value("SELECT elapsed_seconds FROM jobs") == 70


def test_a_job_that_accounting_shows_as_running(db, load, see):
    years = 3 * 365 * 86_400
    runaway = row(1, "RUNNING", -years, -years, None, time_limit_minutes=60, more={"elapsed_seconds": years})
    load(runaway, *(row(job_id, "RUNNING", end=None, more={"elapsed_seconds": 40}) for job_id in (2, 3)))
    assert runs(db) == [("UNKNOWN", -years, 3600 - years, True), *[("RUNNING", -50, None, False)] * 2]
    assert db.value("SELECT sum(cpu_hours) * 3600 FROM hourly_usage") == pytest.approx(2 * (3600 + 40 + 40))
    see(0, job(2))
    assert runs(db)[1:] == [("RUNNING", -50, None, False), ("UNKNOWN", -50, -10, True)]
    assert db.rows("SELECT source, end_time FROM allocations WHERE job_id = 2") == [("polls", None)]


@on_both_servers
def test_imports_are_undone_one_by_one(db, rig, load, see, monkeypatch):
    monkeypatch.setattr(loading, "BATCH_ROWS", 1)
    see(0, job(5), done(6, -10))
    see(4000)
    files = [
        [RESIZED[2], row(5, end=300, more={"steps": STEPS}), row(7, nodes=None)],
        [*RESIZED[:2], row(6, end=-10, more={"steps": STEPS}), row(7, nodes="n[1-2]"), row(8)],
    ]
    states = []
    for rows in files:
        states.append(everything(db))
        assert load(*rows, file="file")
        roll_up(rig.writer.session, "lab", 60)
        after = everything(db)
        assert (load(*rows, file="again"), everything(db)) == ({}, after)
    for state in reversed(states):
        with rig.writer.session.transaction() as bulk:
            undo(bulk, "lab")
        assert everything(db) == state


@pytest.mark.parametrize("by", ["poll", "slurmdbd"])
def test_undoing_keeps_what_has_been_confirmed_since(db, rig, load, see, by):
    load(row(1), row(2), file="file")
    see(60, done(1, 50)) if by == "poll" else load(row(1))
    with rig.writer.session.transaction() as bulk:
        assert undo(bulk, "lab") == ("file", 1)
    assert db.column("SELECT job_id FROM jobs") == db.column("SELECT job_id FROM allocations") == [1]


def test_a_file_in_the_wrong_zone_is_refused(db, load, see):
    see(60, done(1, 50), done(2, 50))
    before = everything(db)
    shifted = [row(job_id, submit=-19_900, start=-19_850, end=-19_750) for job_id in (1, 2, 3)]
    with pytest.raises(SettingsError, match=r"-05:30 .* --timezone"):
        load(*shifted, file="file")
    assert everything(db) == before


def early(job_id, by=7200, **fields):
    return row(job_id, submit=-100 - by, start=-50 - by, end=50 - by, **fields)


@on_both_servers
@pytest.mark.parametrize("by", ["poll", "slurmdbd"])
def test_a_first_import_in_the_wrong_zone_does_not_count_twice(db, rig, load, see, by):
    load(early(1, more={"steps": STEPS}), early(2), file="file")
    roll_up(rig.writer.session, "lab", 60)
    see(60, done(1, 50, {"n1": 2})) if by == "poll" else load(row(1))
    assert sorted(runs(db)) == [("COMPLETED", -7250, -7150, False), ("COMPLETED", -50, 50, False)]
    assert sorted(held(db)) == [("n1", 2, False, -7250, -7150), ("n1", 2, False, -50, 50)]
    assert db.value("SELECT sum(cpu_hours) * 3600 FROM hourly_usage") == pytest.approx(2 * 2 * 100)
    assert db.value("SELECT sum(s.cpu_seconds) FROM jobs JOIN steps s USING (job_id, submit_time)") == 300
    assert db.value("SELECT offset_seconds FROM imports") == -7200
    # A job that waited for a begin time follows, now that the offset is known.
    load(row(2, eligible_time=T0 - 60))
    assert runs(db) == [("COMPLETED", -50, 50, False)] * 2


@pytest.mark.parametrize(
    ("first", "second", "file"),
    [
        (early(1), row(1, eligible_time=T0 - 60), "file"),
        (early(1), row(1, end=51), "file"),
        (early(1, user_name="ann"), row(1, user_name="bo"), "file"),
        (early(1, name="a"), row(1, name="b"), "file"),
        (early(1, by=7201), row(1), "file"),
        (early(1), row(1), None),
    ],
    ids=["scrontab", "duration", "user", "name", "no zone", "not imported"],
)
def test_two_runs_of_one_id_stay_two(db, load, first, second, file):
    load(first, file=file)
    load(second)
    assert len(runs(db)) == 2


def test_a_backfill_from_before_the_first_job_asks_for_no_huge_slice(db, rig, monkeypatch):
    monkeypatch.setattr("monster.collect.backfill.SLICE_JOBS", 10)
    monkeypatch.setattr("monster.sources.accounting.slurmdbd.slices.SLICE_JOBS", 10)
    ends, sizes = range(-86_400, 0, 180), []

    class Busy:
        sees_all_jobs, unreadable = True, frozenset()

        def ended(self, since, until):
            rows = [
                row(-end, submit=end - 9, start=end - 9, end=end) for end in ends if since <= T0 + end < until
            ]
            sizes.append(len(rows))
            return rows

        def unfinished(self, now):
            return []

    backfill(Busy(), rig.writer.session, "lab", T0 - 6 * 86_400, T0, lambda time: None)
    assert db.value("SELECT count(*) FROM jobs") == len(ends)
    assert max(sizes) <= 5 * 10


def test_a_job_that_repeats_on_the_hour_is_no_wrong_zone(db, load, monkeypatch):
    monkeypatch.setattr(loading, "BATCH_ROWS", 8)
    hourly = [early(job_id, by=3600 * hours) for hours in range(40, 0, -1) for job_id in (1, 2)]
    assert load(*hourly, file="file") == {"added": 80}
    assert load(*hourly, file="again") == {}


@pytest.mark.parametrize("db", ["community"], indirect=True)
def test_mending_recent_runs_leaves_the_compressed_past_alone(db, load, see, rig):
    long_ago = -90 * 86_400
    load(*(row(100 + n, submit=long_ago, start=long_ago, end=long_ago + 60) for n in range(50)))
    compress(db)
    load(row(1, "RUNNING", end=None), row(2), file="recent")
    load(row(3, submit=3500, start=3550, end=3650), file="wrong zone")
    see(0, job(1))
    load(row(2, end=70), row(3))
    with rig.writer.session.transaction() as bulk:
        undo(bulk, "lab")
    assert db.rows("SELECT job_id, source FROM allocations WHERE job_id < 100 ORDER BY 1") == [
        (1, "polls"),
        (2, "accounting"),
        (3, "accounting"),
    ]
    chunks = "SELECT format('%I.%I', chunk_schema, chunk_name) FROM timescaledb_information.chunks"
    (chunk,) = db.column(f"{chunks} WHERE is_compressed")
    # Rows that are decompressed go back into the chunk's own heap.
    assert db.value("SELECT pg_relation_size(%s)", chunk) == 0
