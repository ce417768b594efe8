import contextlib
import gzip
import os
import threading

import pytest

from monster.cli.accounting_file import AccountingFile
from monster.records import BmcPoll
from monster.store.bmc_writer import write_bmc_poll
from monster.store.database import Database
from monster.store.poll_log import LoggedWriter
from monster.store.session import Session

pytestmark = pytest.mark.empty_db

HEADER = "JobID|JobIDRaw|JobName|State|Submit|Start|End|NCPUS|NodeList|Cluster\n"


def line(job_id, cluster="lab", start="2026-05-01T10:00:00"):
    return f"{job_id}|{job_id}|run|COMPLETED|2026-05-01T09:00:00|{start}|2026-05-01T12:00:00|4|n1|{cluster}\n"


@pytest.fixture
def run(db, command, tmp_path):
    def import_(content, *more):
        (tmp_path / "jobs").write_bytes(content if isinstance(content, bytes) else content.encode())
        return command(
            "import", tmp_path / "jobs", "--database-url", db.url, "--timezone", "Asia/Tokyo", *more
        )

    return import_


def test_twice_and_undone(db, run, command):
    content = gzip.compress((HEADER + line(1) + line(2)).encode())
    assert run(content)[:2] == (0, "Read 2 runs of lab: 2 added, 0 changed.\n")
    assert run(content)[:2] == (0, "Read 2 runs of lab: 0 added, 0 changed.\n")
    assert db.column("SELECT DISTINCT start_time::text FROM jobs") == ["2026-05-01 01:00:00+00"]
    assert db.value("SELECT sum(cpu_hours) FROM hourly_usage") == 2 * 4 * 2
    assert command("import", "--undo", "--database-url", db.url).status == 0
    assert db.row("SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM hourly_usage)") == (0, 0)


def test_nothing_to_undo(db, slurm, rig, command):
    slurm.show()
    rig.poll(1_800_000_000)
    assert "no import" in command("import", "--undo", "--database-url", db.url).err


def test_a_bad_line_is_named_and_the_rest_is_stored(db, run):
    done = run(HEADER + line(1) + line(2, start="soon") + line(3))
    assert (done.status, "line 3" in done.err) == (1, True)
    assert db.column("SELECT job_id FROM jobs ORDER BY 1") == [1, 3]


@pytest.mark.parametrize("fault", ["cut short", "two clusters"])
def test_a_file_that_fails_halfway_leaves_nothing(db, run, monkeypatch, fault):
    monkeypatch.setattr("monster.collect.loading.BATCH_ROWS", 100)
    text = HEADER + "".join(map(line, range(1, 30_000)))
    assert run(HEADER + line(10**6)).status == 0
    assert (
        run(gzip.compress(text.encode())[:-500] if fault == "cut short" else text + line(1, "other")).status
        == 2
    )
    assert db.row("SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM imports)") == (1, 1)


def test_a_file_that_names_no_cluster(db, run):
    text = (HEADER + line(1)).replace("|Cluster", "").replace("|lab", "")
    assert "--cluster" in run(text).err
    assert run(text, "--cluster", "quanah").status == run(text).status == 0
    assert db.column("SELECT cluster FROM jobs") == ["quanah"]


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("Comment", "", (None, None, None)),
        ("AllocTRES", "cpu=4,mem=1G", (0, 0, 1024)),
        ("AllocGRES", "", (0, 0, None)),
    ],
)
def test_what_a_file_does_not_say_is_null(db, run, column, value, expected):
    thin = HEADER + line(1)
    run(thin)
    run(HEADER.replace("\n", f"|{column}\n") + line(1).replace("\n", f"|{value}\n"))
    assert "0 changed" in run(thin).out
    for view in ("jobs", "allocations"):
        assert db.row(f"SELECT gpus, shards, memory_mib FROM {view}") == expected
    assert db.row("SELECT requested_gpus, restarts, exclusive FROM jobs") == (None, None, None)


@pytest.mark.parametrize("files", ["full", "thin full", "full thin"])
def test_requested_gpus_stand_in_as_an_estimate(db, run, files):
    full = HEADER.replace("\n", "|ReqTRES\n") + line(1).replace("\n", "|cpu=4,gres/gpu=2\n")
    for file in files.split():
        run(full if file == "full" else HEADER + line(1))
    for view in ("jobs", "allocations"):
        assert db.row(f"SELECT gpus, shards, memory_mib, estimated FROM {view}") == (2, 0, None, True)
    assert db.value("SELECT requested_gpus FROM jobs") == 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_large_file_is_rolled_up_and_analysed(db, run, monkeypatch, order):
    monkeypatch.setattr("monster.collect.loading.BATCH_ROWS", 40)
    # Each job holds 4 CPUs for 50 hours, and so outlasts the batch that it is in.
    starts = [1_700_000_000 + 5000 * job for job in range(100)][::order]
    run(HEADER + "".join(f"{t}|{t}|run|COMPLETED|{t}|{t}|{t + 180_000}|4|n1|lab\n" for t in starts))
    for table in ("hourly_usage", "hourly_ends"):
        assert db.value(f"SELECT sum(cpus) / 3600 FROM monster_data.{table}") == 100 * 4 * 50
    assert db.value("SELECT reltuples FROM pg_class WHERE oid = 'monster_data.jobs'::regclass") == 100


def test_undoing_all_of_a_cluster_removes_it(db, run, command):
    run(HEADER + line(1))
    run(HEADER + line(1, "slip"))
    assert command("import", "--undo", "--cluster", "slip", "--database-url", db.url).status == 0
    assert db.column("SELECT cluster FROM clusters") == ["lab"]


def test_undoing_an_import_keeps_a_cluster_whose_bmcs_were_polled(db, run, command):
    with contextlib.closing(Session(Database(db.url))) as session:
        poll = BmcPoll(time=1, interval_seconds=60, address="", cluster="lab")
        LoggedWriter(session, "bmc", write_bmc_poll).write(poll)
    run(HEADER + line(1))
    assert command("import", "--undo", "--database-url", db.url).status == 0
    assert db.column("SELECT cluster FROM source_polls") == ["lab"]


def test_runs_in_frozen_hours_are_pointed_out(db, run):
    assert "has frozen" not in run(HEADER + line(1)).err
    db.rows("UPDATE monster_data.clusters SET pruned = '2026-05-01 02:00Z'")
    done = run(HEADER + line(2) + line(3, start="2026-05-01T11:30:00"))
    assert ("has frozen" in done.err, "runs=1" in done.err) == (True, True)


def test_a_pipe_is_read_whole_before_anything_is_stored(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    sacct = threading.Thread(target=pipe.write_text, args=[HEADER + "".join(map(line, range(1, 50_000)))])
    sacct.start()
    with contextlib.closing(AccountingFile(pipe, None, None, "UTC").rows(to_store=True)) as rows:
        assert next(rows).run.job_id == 1
        sacct.join(10)
        assert not sacct.is_alive()
