import csv
import io
import json
import os

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from monster.store.embedded.programs import find_programs
from tests.harness import monster
from tests.replay import T0, job

NASTY = ["=1+1", "\x1b[2Jwiped", "[bold]x[/bold]", "two\nlines", "模拟"]


@pytest.fixture
def sql(db, slurm, rig, command):
    slurm.show(jobs=[job(number, name=name) for number, name in enumerate(NASTY, 1)])
    rig.poll(T0)
    return lambda *arguments: command("sql", "--database-url", db.url, *arguments)


def test_a_table_shows_names_as_text(sql):
    assert sql("SELECT name, job_id FROM jobs ORDER BY 2").out.splitlines() == [
        "name            job_id",
        "--------------  ------",
        "=1+1                 1",
        r"\x1b[2Jwiped         2",
        "[bold]x[/bold]       3",
        r"two\nlines           4",
        "模拟                 5",
    ]


def test_a_csv_cell_is_never_a_formula(sql):
    out = sql("--format", "csv", "SELECT name, -job_id AS minus FROM jobs ORDER BY job_id").out
    rows = list(csv.reader(io.StringIO(out)))
    assert rows[:3] == [["name", "minus"], ["'=1+1", "-1"], [r"\x1b[2Jwiped", "-2"]]
    assert rows[4] == ["two\nlines", "-4"]


def test_json_is_exact(sql):
    assert [
        row["name"] for row in json.loads(sql("--format=json", "SELECT * FROM jobs ORDER BY job_id").out)
    ] == NASTY
    query = "SELECT sum(job_id), avg(job_id) / 2 AS sum, interval '90 s' AS wait, "
    query += "'NaN'::float AS odd, '%s' AS t FROM jobs"
    assert json.loads(sql("--format=json", query).out) == [
        {"sum": 15, "sum_2": 1.5, "wait": 90, "odd": None, "t": "%s"}
    ]


@pytest.mark.parametrize(
    ("format", "expected"), [("json", "[]\n"), ("csv", "name\n"), ("table", "name\n----\n")]
)
def test_an_empty_result_keeps_its_header(sql, format, expected):
    assert sql("--format", format, "SELECT name FROM jobs WHERE false;") == (0, expected, "")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM monster_data.jobs",
        "DELETE FROM monster_data.jobs RETURNING 1",
        "SET default_transaction_read_only = off; COMMIT; DELETE FROM monster_data.jobs",
        "SELECT nothing FROM jobs",
        "SELECT 1 / 0",
        "",
    ],
)
def test_what_is_not_a_good_query_changes_nothing(db, sql, query):
    status, out, err = sql(query)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert db.value("SELECT count(*) FROM jobs") == len(NASTY)


@pytest.mark.empty_db
def test_reading_creates_no_database(db, command, tmp_path):
    assert "monster collect" in command("sql", "SELECT 1", "--database-url", db.url).err
    assert command("sql", "SELECT 1", "--data-dir", tmp_path / "none").status == 1
    assert not (tmp_path / "none").exists()


@pytest.mark.empty_db
def test_the_demo_and_what_it_suggests(tmp_path, monkeypatch, db):
    monkeypatch.setenv("MONSTER_DATABASE__URL", db.url)
    for _ in range(2):
        done = monster("demo", "--hours", "1", "--data-dir", tmp_path)
        assert done.returncode == 0, done.stderr
    reader = ["sql", "--demo", "--data-dir", tmp_path]
    for line in done.stdout.splitlines():
        if line.endswith('"'):
            assert len(monster(*reader, line.split('"')[1]).stdout.splitlines()) > 3
    assert " 61\n" in monster(*reader, input="SELECT count(*) FROM polls WHERE ok;").stdout
    assert db.value("SELECT to_regnamespace('monster')") is None


def test_times_that_python_has_not_stay_text(command, db, slurm, rig):
    slurm.show()
    rig.poll(1_800_000_000)
    query = "SELECT 'infinity'::timestamptz AS a, '-infinity'::date AS b, '2027-01-02'::timestamp AS c"
    done = command("sql", query, "--format", "csv", "--database-url", db.url)
    assert done.out == "a,b,c\ninfinity,'-infinity,2027-01-02 00:00:00\n"


@pytest.mark.parametrize("through_a_service", [False, True])
def test_psql_gets_its_secrets_but_not_as_arguments(through_a_service, db, sql, tmp_path, monkeypatch):
    secrets = {"password": "hunter1", "sslpassword": "hunter2 #=x"}
    url = make_conninfo(db.url, **secrets)
    if through_a_service:
        lines = [f"{name}={value}" for name, value in conninfo_to_dict(db.url).items()]
        (tmp_path / "services").write_text("\n".join(["[site]", *lines, ""]))
        monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
        url = make_conninfo(service="site", **secrets)
    (tmp_path / "psql").write_text(
        f'#!/bin/sh\necho "$@" >{tmp_path}/arguments\n'
        f'(echo "$PGPASSWORD"; cat "$PGSERVICEFILE") >{tmp_path}/hidden\n'
        f'exec {find_programs(None).folder}/psql -XAt "$@"\n'
    )
    (tmp_path / "psql").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("MONSTER_DATABASE__URL", url)
    assert monster("sql", input="SELECT count(*) FROM jobs;").stdout == f"{len(NASTY)}\n"
    assert "hunter" not in (tmp_path / "arguments").read_text()
    assert {"hunter1", "sslpassword=hunter2 #=x"} <= set((tmp_path / "hidden").read_text().splitlines())


@pytest.mark.parametrize(
    "arguments",
    [
        ["db", "status", "postgresql://me:hunter2@127.0.0.1:1/db"],
        ["db", "status", "host=/nowhere sslpassword='a hunter2'"],
        ["db", "status", "--databse-url=postgresql:///db?host=/nowhere&sslpassword=hunter2"],
        ["sql", "--databse-url=postgresql://me:hunter2@127.0.0.1:1/db"],
        [
            "db",
            "status",
            "--database-url",
            "postgresql:///db?host=/nowhere&sslmode=allow?sslpassword%3Dhunter2",
        ],
    ],
)
def test_a_mistyped_url_is_quoted_without_its_secrets(command, arguments):
    done = command(*arguments)
    assert (done.status > 0, "hunter2" in done.err) == (True, False), done.err
