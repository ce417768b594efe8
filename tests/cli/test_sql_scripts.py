"""`monster sql` with files, variables, zones and rounding, and the docs' examples for pandas."""

import contextlib
import io
import json
import os
import re
import sys

import pytest

from monster.store.embedded import embedded_server
from tests.harness import Db, Rig, monster
from tests.replay import T0, Replay, job
from tests.sql.questions import DOCS

VALUES = [
    "plain",
    "it's",
    "'; DELETE FROM x; --",
    "a\\",
    "\\'",
    ":other",
    "%s %(a)s",
    "$$",
    "two\nlines",
    "模拟",
    "",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def site(folder):
    """An embedded database, in which two jobs of two CPUs have run for an hour."""
    with embedded_server(folder, create=True) as server, Replay() as slurm:
        db = Db(server.url)
        slurm.show(jobs=[job(1, account="physics"), job(2, account="=1+1")])
        with contextlib.closing(Rig(db, slurm.url)) as rig:
            rig.poll(T0 + 3550)
        yield db


@pytest.fixture
def sql(command, site):
    return lambda *arguments: command("sql", "--database-url", site.url, *arguments)


def row(sql, *arguments):
    done = sql("--format", "json", *arguments)
    assert done.status == 0, done.err
    return list(json.loads(done.out)[0].values())


@pytest.mark.parametrize("value", VALUES)
def test_a_variable_is_a_value_and_never_code(sql, value):
    assert row(sql, "SELECT :'v', :v", "-v", f"v={value}", "-v", "other=1") == [value, value]


def test_numbers_names_and_quotes_as_in_psql(sql):
    query = """SELECT 1-:n, :'n', :day::date + 1, :"column" FROM (SELECT 7 AS "a "" b") t LIMIT :most"""
    flags = ("-v", "n=-5", "--set", "day='2027-01-31'", '--variable=column=a " b', "-v", "most=1")
    assert row(sql, query, *flags) == [6, "-5", "2027-02-01", 7]


def test_what_only_looks_like_a_variable_or_an_end_survives(sql):
    query = r"""SELECT ':v;%' AS "a:v;", E'\':v;', $$:v;'$$, $q$ $$:v $q$,
                5::text, (ARRAY[1, 2, 3])[2:n], 7 % 4,
                /* :v; /* ' */ ; */ 'it''s :v' -- :v; '
                FROM (SELECT 3 AS n) t;;"""
    expected = [":v;%", "':v;", ":v;'", " $$:v ", "5", [2, 3], 3, "it's :v"]
    assert row(sql, query, "-v", "v=1", "-v", "text=2") == expected


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_of_several_queries(sql, tmp_path, monkeypatch, save):
    content = save("-- Größe\n\\set a 'x y'\n\\set b 1\nSELECT :'a' AS a;\n\nSELECT :b AS b;\n-- The end")
    (tmp_path / "month.sql").write_bytes(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    for file in (tmp_path / "month.sql", "-"):
        assert sql("-f", file, "-v", "b=2") == (0, "a\n---\nx y\n\nb\n-\n2\n", "")


def test_the_preamble_of_the_page_of_queries_works(sql):
    (preamble,) = re.findall(r"```psql\n(.*?)```", (DOCS / "queries.md").read_text(), re.DOTALL)
    query = preamble + "SELECT :'since'::timestamptz, :job"
    assert row(sql, query) == ["2027-01-01T00:00:00+01:00", 4711]
    assert row(sql, query, "--timezone", "Asia/Kolkata")[0] == "2027-01-01T00:00:00+05:30"


def test_psql_gets_the_zone_and_the_variables(site, folder):
    flags = ("--data-dir", folder, "--timezone", "Asia/Kolkata", "-v", "day=2027-01-01", "-x")
    assert (
        "at | 2027-01-01 00:00:00+05:30"
        in monster("sql", *flags, input="SELECT :'day'::timestamptz AS at").stdout
    )


@pytest.mark.parametrize(
    ("content", "flags", "status", "message"),
    [
        (b"SELECT :'since'", [], 2, "-v since=VALUE"),
        (b"SELECT 1;\n\nSELECT nothing", [], 1, "line 3"),
        (b"SELECT 1; SELECT 2", ["--format", "csv"], 2, "one result"),
        (b"SELECT 1\n\\! touch x", [], 2, "line 2 has psql's \\!"),
        (b"\\set a `id`\nSELECT 1", [], 2, "only \\set NAME VALUE"),
        (b"SELECT 1 /* ", [], 2, "no end"),
        (b"SELECT 'a", [], 1, "unterminated"),
        (b"-- nothing", [], 1, "give a SELECT"),
        ("SELECT 1".encode("utf-16-le"), [], 2, "save it as UTF-8"),
        ("SELECT 'é'".encode("latin-1"), [], 2, "save it as UTF-8"),
        (b" " * (4 * 2**20 + 1), [], 2, "4 MiB"),
        (b"SELECT 1", ["SELECT 2"], 2, "either"),
        (b"SELECT 1", ["-v", "since"], 2, "NAME=VALUE"),
        (b"SELECT 1", ["-x", "--format", "json"], 2, "--vertical"),
        (b"SELECT 1", ["--timezone", "Paris"], 2, "Europe/Paris"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_prints_no_result(sql, tmp_path, content, flags, status, message):
    (tmp_path / "q.sql").write_bytes(content)
    done = sql("-f", tmp_path / "q.sql", *flags)
    assert (done.status, done.out, message in done.err) == (status, "", True), done.err


@pytest.mark.parametrize(
    "first",
    [
        "COMMIT",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('default_transaction_read_only', 'off', false)",
        "SELECT set_config('transaction_read_only', 'off', false)",
    ],
)
def test_no_statement_lets_a_later_one_write(sql, site, first):
    assert sql(f"{first}; DELETE FROM monster_data.jobs RETURNING 1").status == 1
    assert site.value("SELECT count(*) FROM jobs") == 2


def test_only_a_table_is_rounded(sql):
    shown = {
        "1234567.0::float8 / 7.1": "173882.68",
        "2 / 3.0": "0.667",
        "17 / 8.0": "2.13",
        "1 - 1 / 3000.0": "0.9997",
        "1 - 1e-15::float8": "1.00",
        "0.0000123456::float8": "0.0000123",
        "-1e-20::float8": "-1.00E-20",
        "9007199254740993": "9007199254740993",
        "123456789::float8": "123456789",
        "98765432109876543.10": "98765432109876543.10",
        "round(1 / 7.0, 4) + 1": "1.1429",
        "0.1::float8 + 0.2": "0.300",
        "'NaN'::float8": "nan",
    }
    query = f"SELECT {', '.join(shown)}"
    assert sql(query).out.splitlines()[2].split() == list(shown.values())
    assert row(sql, query)[0] == 1234567 / 7.1
    assert "0.30000000000000004" in sql(query, "--format", "csv").out


def test_the_vertical_form(sql):
    done = sql(
        "-x", "SELECT job_id, 1 / 3.0 AS share, E'a\\nb' AS text, NULL AS unknown FROM jobs ORDER BY 1"
    )
    record = "-[ RECORD {0} ]-\njob_id   {0}\nshare    0.333\ntext     a\\nb\nunknown\n"
    assert done.out == record.format(1) + record.format(2)


def test_the_examples_for_pandas_run_as_the_page_has_them(site, folder, monkeypatch, tmp_path):
    (tmp_path / "monster").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m monster "$@"\n')
    (tmp_path / "monster").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    embedded, server = re.findall(r"```python\n(.*?)```", (DOCS / "sql.md").read_text(), re.DOTALL)
    for code, variable, value in (
        (embedded, "MONSTER_DATA_DIR", folder),
        (server, "MONSTER_DATABASE__URL", site.url),
    ):
        monkeypatch.setenv(variable, str(value))
        names = {}
        exec(code, names)
        assert names["by_account"].to_dict() == {"physics": pytest.approx(2), "=1+1": pytest.approx(2)}
