"""`monster import` on files that lack something, were cut, or hold more than rows."""

import json
from pathlib import Path

import pytest

from tests.accounting.samples import samples

CASES = Path(__file__).parents[1] / "data" / "cases"
HEAD = "JobID|State|Submit|Start|End"
RAN = "COMPLETED|2025-10-01T10:00:00|2025-10-01T10:00:00|2025-10-01T11:00:00"
ERROR = "sacct: error: slurmdbd: the query was refused\n"


def case(name):
    return (CASES / name).read_text(encoding="utf-8")


def recorded_jobs():
    return json.loads(samples()["24.11/sacct.json"].decode(errors="replace"))["jobs"]


@pytest.fixture
def run(db, command, tmp_path):
    def import_(content, *more):
        (path := tmp_path / "jobs").write_text(content, encoding="utf-8")
        return command("import", path, "--database-url", db.url, "--cluster", "x", "--timezone", "UTC", *more)

    return import_


def test_a_wait_that_a_trace_does_not_give_is_marked(db, run):
    assert run(case("unknown-wait.swf")).status == 0
    runs = db.column("SELECT to_jsonb(j) FROM jobs j ORDER BY job_id")
    assert [each.get("start_estimated") for each in runs] == [True, True, False]
    assert db.value("SELECT sum(cpu_hours) FROM hourly_usage") == pytest.approx(3 * 8)


def test_a_file_without_cpus_says_which_column_it_lacks(db, run):
    done = run(case("no-cpu-count.txt"))
    assert "no column AllocCPUS" in done.err
    assert "'Al' may be AllocCPUS or AllocNodes" in done.err
    assert "no column User, Account, Partition, NodeList" in done.err
    assert done.status == 0
    assert db.column("SELECT cpus FROM jobs") == db.column("SELECT cpus FROM allocations") == [None]


def test_only_a_file_with_gaps_gets_a_notice(run):
    assert "monster:" not in run(samples()["24.11/epoch.txt"].decode(errors="replace")).err
    assert "no CPU count is given" in run(samples()["24.11/narrow-table.txt"].decode(errors="replace")).err


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (case("requested-taken-as-held.txt"), (128, False)),
        (f"{HEAD}|ReqCPUS|CPUTime\n1|{RAN}|1|5-08:00:00\n", (128, False)),
        (f"{HEAD}|ReqCPUS\n1|{RAN}|1\n", (1, True)),
        (f"{HEAD}|ReqTRES|NCPUS\n1|{RAN}|cpu=1,mem=1G,node=1|128\n", (128, True)),
        ("; UnixStartTime: 1700000000\n1 0 5 3600 -1 -1 -1 8 -1 -1 1 1 1 -1 -1 -1 -1 -1\n", (8, True)),
    ],
    ids=["CPUTimeRAW", "CPUTime", "ReqCPUS", "ReqTRES", "SWF"],
)
def test_a_request_is_not_taken_for_what_was_held(db, run, content, expected):
    assert run(content).status == 0
    assert db.row("SELECT cpus, estimated FROM jobs") == expected


def late_json():
    first, second = [job for job in recorded_jobs() if job["state"]["current"] == ["COMPLETED"]][:2]
    second["time"] |= {"end": 4_291_747_200, "elapsed": 4_291_747_200 - second["time"]["start"]}
    return json.dumps({"jobs": [first, second]})


@pytest.mark.parametrize(
    "content",
    [
        f"{HEAD}|NCPUS\n1|{RAN}|64\n2|{RAN[:-19]}2106-01-01T00:00:00|64\n",
        late_json(),
        "; UnixStartTime: 1700000000\n"
        + "".join(
            f"{n} 0 0 {s} 8 -1 -1 -1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n" for n, s in [(1, 9), (2, 2_591_747_200)]
        ),
    ],
    ids=["text", "JSON", "SWF"],
)
def test_an_end_in_the_future_is_a_bad_line(db, run, content):
    done = run(content)
    assert (done.status, "on 2106-01-01, is in the future" in done.err) == (1, True)
    assert db.value("SELECT count(*) FROM jobs") == 1


def test_a_file_cut_in_its_last_value(db, run):
    whole = f"{HEAD}|AllocTRES\n" + "\n".join(f"{n}|{RAN}|billing=128,cpu=128,mem=8G,node=1" for n in (1, 2))
    done = run(whole.removesuffix("8,mem=8G,node=1"))
    assert (done.status, "line 3: the file seems cut short" in done.err) == (1, True)
    assert db.column("SELECT cpus FROM jobs") == [128]
    assert run(whole).status == 0
    assert [tuple(row) for row in db.rows("SELECT cpus, estimated FROM jobs")] == [(128, False)] * 2


def test_an_error_above_the_header_is_no_empty_result(run):
    done = run(case("error-above-header.txt"))
    assert (done.status, done.out, ERROR in done.err) == (1, "", True)


@pytest.mark.parametrize("place", ["first", "last"])
@pytest.mark.parametrize("name", ["epoch.txt", "table.txt", "sacct.json", "parsable-no-header.txt"])
def test_an_error_of_sacct_is_shown_beside_the_jobs(db, run, name, place):
    rows = samples()[f"24.11/{name}"].decode(errors="replace")
    columns = ["--columns", samples()["24.11/columns"].decode()] if "no-header" in name else []
    done = run(ERROR + rows if place == "first" else rows + ERROR, *columns)
    assert (done.status, ERROR in done.err, "sacct reported an error" in done.err) == (1, True, True)
    # A resize gives one run two rows.
    assert db.value("SELECT count(*) FROM jobs") == len(recorded_jobs()) - 1


@pytest.mark.parametrize(
    ("name", "expected"), [("step-cpu-only-in-tres.txt", [0.90, 0.90]), ("user-and-system-cpu.txt", [0.83])]
)
def test_cpu_time_is_found_in_other_columns(db, run, name, expected):
    assert run(case(name)).status == 0
    assert db.column("SELECT cpu_efficiency FROM jobs") == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("source", ["totals", "user and system"])
def test_cpu_time_is_found_in_other_fields_of_json(db, run, source):
    job = next(job for job in recorded_jobs() if job["name"] == "failed")
    (step,) = job["steps"]
    for times in (job["time"], step["time"]):
        times |= {part: {"seconds": 0, "microseconds": 0} for part in ("total", "user", "system")}
    if source == "totals":
        step["tres"]["requested"]["total"] = [{"type": "cpu", "name": "", "id": 1, "count": 12_960_000}]
    else:
        step["time"] |= {"user": {"seconds": 12_000}, "system": {"seconds": 960}}
    assert run(json.dumps({"jobs": [job]})).status == 0
    assert db.value("SELECT cpu_seconds FROM monster_data.jobs") == 12_960


@pytest.mark.parametrize("name", ["constraint-or-all-columns.txt", "constraint-or-neighbours.txt"])
def test_a_constraint_with_alternatives_loses_no_job(db, run, name):
    assert run(case(name)).status == 0
    assert db.column("SELECT features FROM monster_data.jobs ORDER BY job_id")[1:] == ["a100|v100", None]


def test_columns_may_be_abbreviated_as_sacct_allows(db, run):
    done = run(
        case("abbreviated-columns.txt"), "--columns", "jobid,state,submit,start,end,elapsed,time,alloc"
    )
    assert done.status == 0, done.err
    assert db.row("SELECT cpus, time_limit_minutes FROM jobs") == (4, 120)


def test_columns_may_be_all(db, run):
    rows = case("constraint-or-all-columns.txt").partition("\n")[2]
    assert run(rows, "--columns", "ALL").status == 0
    assert [tuple(row) for row in db.rows("SELECT user_name, cpus FROM jobs")] == [("user1", 4)] * 3


def test_a_task_without_its_raw_id_costs_no_other_job(db, run):
    done = run(case("array-without-raw-id.txt") + f"2_1.batch||{RAN}|01:00:00|2\n")
    assert (done.status, "line 3: job 2_1" in done.err, "line 4" in done.err) == (1, True, False)
    assert db.column("SELECT job_id FROM jobs") == [1]


def test_an_unusual_delimiter_is_named(db, run):
    content, columns = case("own-delimiter.txt"), ["--columns", "jobid,state,submit,start,end,elapsed,ncpus"]
    for options in ([], columns, [*columns, "--delimiter", "|"]):
        done = run(content, *options)
        assert (done.status, "'☃'" in done.err, "--delimiter" in done.err) == (2, True, True)
    assert run(content, *columns, "--delimiter", "☃").status == 0
    assert db.column("SELECT cpus FROM jobs") == [4]


def test_the_json_of_squeue_is_named(run):
    done = run(case("squeue-json.json"))
    assert (done.status, "squeue" in done.err, "sacct --json" in done.err) == (2, True, True)
