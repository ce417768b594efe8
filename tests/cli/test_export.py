import csv
import io
import os
import pty
import subprocess

import duckdb
import pytest

from monster.demo.cluster import Cluster
from tests.harness import MONSTER, new_database
from tests.replay import T0, job
from tests.simulated import collecting

# An hour before 2027-02-01 00:00 UTC.
START = 1_801_440_000 - 3600


@pytest.fixture(scope="module")
def filled(postgresql_url):
    cluster = Cluster(start=START, nodes=16, jobs=60)
    with new_database(postgresql_url) as db:
        with collecting(db, cluster) as rig:
            for time in range(START, START + 2 * 3600 + 1, 300):
                rig.poll(time)
        db.history = cluster.history
        yield db


@pytest.fixture
def export(filled, command):
    return lambda *more: command("export", "--database-url", filled.url, "--timezone", "UTC", *more)


def read(path, select, more=""):
    parquet = f"read_parquet('{path}/**/*.parquet', hive_partitioning = true)"
    return duckdb.sql(
        f"SELECT {select} FROM {parquet if path.is_dir() else repr(str(path))} {more}"
    ).fetchall()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_duckdb_reads_back_the_same_totals(filled, export, tmp_path, suffix):
    for view in filled.column("SELECT viewname FROM pg_views WHERE schemaname = 'monster'"):
        path = tmp_path / f"{view}.{suffix}"
        assert export(view, "-o", path).status == 0, view
        columns = filled.rows(
            "SELECT column_name, data_type FROM information_schema.columns "
            "WHERE table_schema = 'monster' AND table_name = %s",
            view,
        )
        totals = ["count(*)"]
        for name, kind in columns:
            if kind in ("integer", "bigint", "double precision", "numeric"):
                totals += [f'count("{name}")', f'sum("{name}"::float8)']
            elif kind.startswith("timestamp"):
                totals.append(f"""sum(date_part('epoch', "{name}"::timestamptz) - {START})""")
        select = ", ".join(totals)
        assert read(path, select)[0] == pytest.approx(tuple(filled.row(f"SELECT {select} FROM {view}"))), view


def test_months_follow_the_time_zone(export, command, filled, tmp_path):
    export("polls", "-o", tmp_path / "utc.parquet")
    by_month = ("month, count(*)", "GROUP BY 1 ORDER BY 1")
    assert read(tmp_path / "utc.parquet", *by_month) == [("2027-01", 12), ("2027-02", 13)]
    paris = ["--timezone", "Europe/Paris", "--format", "parquet", "-o", tmp_path / "paris"]
    command("export", "polls", "--database-url", filled.url, *paris)
    assert read(tmp_path / "paris", *by_month) == [("2027-02", 25)]


def test_a_period_has_its_moments_and_the_intervals_that_overlap_it(filled, export):
    since, until = START + 1800, START + 3600

    def rows(view):
        return list(csv.DictReader(io.StringIO(export(view, "--from", since, "--to", until).out)))

    assert [row["time"][11:16] for row in rows("polls")] == [f"23:{minute}" for minute in range(30, 60, 5)]
    live = {
        run.job_id
        for run in filled.history.runs
        if run.submit_time < until and (run.end_time is None or run.end_time > since)
    }
    assert {int(row["job_id"]) for row in rows("jobs")} == live


def test_no_rows_still_give_the_columns(export, tmp_path):
    assert export("polls", "--to", "2020").out.startswith("cluster,time,ok,")
    export("polls", "--to", "2020", "-o", tmp_path / "none.parquet")
    assert read(tmp_path / "none.parquet", "count(ok)") == [(0,)]


def test_names_are_exact_in_parquet_and_no_formulas_in_csv(db, slurm, rig, command, tmp_path):
    slurm.show(jobs=[job(1, name='=1+1,"x"\n模拟')])
    rig.poll(T0)
    for name, prefix in (("jobs.parquet", ""), ("jobs.csv", "'")):
        command("export", "jobs", "--database-url", db.url, "-o", tmp_path / name)
        assert read(tmp_path / name, "name") == [(prefix + '=1+1,"x"\n模拟',)]


@pytest.mark.parametrize(
    ("arguments", "status", "hint"),
    [
        (["job"], 2, "did you mean jobs?"),
        (["x; DROP"], 2, "give one of"),
        (["nodes", "--from", "2027"], 2, "has no times"),
        (["jobs", "--from", "2027", "--to", "2026"], 2, "must be later"),
        (["jobs", "--format", "parquet"], 2, "--output"),
        (["jobs", "--format", "parquet", "-o", "."], 2, "must not mix"),
        (["jobs", "--cluster", "other", "-o", "kept.csv"], 2, "one of demo"),
        (["jobs", "-o", "absent/jobs.csv"], 1, "cannot write"),
        (["jobs", "-o", "."], 1, "it is a folder"),
    ],
)
def test_a_refusal_touches_nothing(export, tmp_path, monkeypatch, arguments, status, hint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.csv").write_text("kept")
    done = export(*arguments)
    assert (done.status, done.out, hint in done.err) == (status, "", True)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept.csv": "kept"}


def test_a_terminal_gets_the_bar_while_a_pipe_gets_the_rows(filled):
    screen, terminal = pty.openpty()
    done = subprocess.run(
        [*MONSTER, "export", "polls", "--database-url", filled.url],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    shown = os.read(screen, 2**16)
    os.close(screen), os.close(terminal)
    assert (done.stdout.count(b"\n"), b"100%" in shown, b"demo" in shown) == (26, True, False)
