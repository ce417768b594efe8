"""What the reader does where a file leaves something open, or cannot be right."""

import json
import time

import pytest

from monster.records import Rejection
from monster.sources.accounting.slurmdbd.replies import read_slurmdb
from monster.sources.slurm.client import Response
from tests.accounting.samples import good, read, samples
from tests.accounting.test_text import BERLIN, HEAD, TIMES

RAN = f"COMPLETED|{TIMES}"
DAY = 86_400


@pytest.mark.parametrize(
    ("columns", "values", "expected"),
    [
        ("AllocTRES|ReqTRES", "cpu=8,mem=8G,node=2|cpu=1,mem=1G,node=1", (8, 2, 8192, 0, False)),
        ("NCPUS|NNodes|ReqMem", "8|2|100Mc", (8, 2, 800, None, False)),
        ("NCPUS|NNodes|ReqMem", "8|2|100M", (8, 2, 100, None, True)),
        ("NCPUS|ReqNodes|NodeList", "8|1|n[1-2]", (8, 2, None, None, False)),
        ("NCPUS|ReqNodes", "8|1", (8, 1, None, None, True)),
        ("NCPUS|NNodes|ReqGRES", "8|2|gpu:2", (8, 2, None, 4, True)),
        ("NCPUS|NNodes|ReqGRES|AllocGRES", "8|2|gpu:2|gpu:4", (8, 2, None, 4, False)),
        ("ReqCPUS|CPUTimeRAW", "1|7201", (1, None, None, None, True)),
    ],
)
def test_a_size_is_estimated_only_where_a_request_stands_in(columns, values, expected):
    ran, waiting = good(f"{HEAD}|{columns}\n1|{RAN}|{values}\n2|PENDING|{TIMES}|{values}\n")
    run = ran.run
    assert (run.cpus, run.node_count, run.memory_mib, run.gpus, run.size_estimated) == expected
    assert not waiting.run.size_estimated


def test_a_wait_across_the_repeated_hour_may_be_unknown():
    def marked(*times):
        cells = "|".join(f"2023-10-29T{each}:00" for each in times)
        return good(f"{HEAD}\n1|COMPLETED|{cells}\n", zone=BERLIN)[0].run.start_estimated

    assert (marked("01:00", "02:30", "04:00"), marked("01:00", "01:30", "02:30")) == (True, False)


def test_only_what_has_happened_must_be_in_the_past():
    now = int(time.time())
    records, bad = read(
        "JobID|State|Submit|Eligible|Start|End|Elapsed\n"
        # The widest mistake of a zone, a job with --begin, and the forecast end of a running job.
        f"1|COMPLETED|{now}|{now}|{now + 26 * 3600}|{now + 26 * 3600}|00:00:00\n"
        f"2|PENDING|{now}|{now + 9 * DAY}|{now + 9 * DAY}|Unknown|00:00:00\n"
        f"3|RUNNING|{now}|{now}|{now}|{now + 9 * DAY}|00:00:00\n"
        f"3.0|RUNNING|{now}|{now}|{now + 9 * DAY}|Unknown|00:00:00\n"
        f"4|PENDING|{now + 9 * DAY}|Unknown|Unknown|Unknown|00:00:00\n"
        f"5|RUNNING|{now}|{now}|{now + 9 * DAY}|Unknown|00:00:00\n"
        f"6|RUNNING|{now}|{now}|{now}|Unknown|9-00:00:00\n"
        f"7|FAILED|{now}|{now}|{now}|Unknown|9-00:00:00\n"
    )
    assert [each.run.job_id for each in records] == [1, 2, 3]
    assert [(each.line, "future" in each.reason) for each in bad] == [(line, True) for line in range(5, 10)]


@pytest.mark.parametrize(("days", "rejected"), [(20, False), (400, True)])
def test_slurmdb_may_be_ahead_of_the_collector_but_not_by_years(days, rejected):
    job = json.loads(samples()["24.11/sacct.json"].decode(errors="replace"))["jobs"][0]
    end = int(time.time()) + days * DAY
    job["time"] |= {"end": end, "elapsed": end - job["time"]["start"]}
    job["state"]["current"] = ["COMPLETED"]
    (found,) = read_slurmdb(Response("/slurmdb", 200, iter([json.dumps({"jobs": [job]}).encode()])))
    assert isinstance(found, Rejection) == rejected


@pytest.mark.parametrize(
    ("columns", "values", "is_bad"),
    [
        ("Elapsed", "02:00:00", True),
        ("Elapsed", "00:05:00", False),
        ("Elapsed|Suspended", "00:05:00|00:00:00", True),
        ("Elapsed|Suspended", "00:05:00|00:55:00", False),
        ("Elapsed|Suspended", "01:00:07|00:00:00", False),
    ],
)
def test_elapsed_must_agree_with_start_and_end(columns, values, is_bad):
    records, bad = read(f"{HEAD}|{columns}\n1|{RAN}|{values}\n")
    assert (len(records), ["Elapsed says" in each.reason for each in bad]) == (
        (0, [True]) if is_bad else (1, [])
    )


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("AllocTRES", "billing=128,cpu=128,gres/gpu=12,mem=80G,node=12"),
        ("AllocTRES", "cpu=128,mem=80G,node=12,billing=128"),
        ("ReqMem", "4000Mc"),
        ("NCPUS", "128"),
        ("TotalCPU", "11:30:25"),
        ("ElapsedRaw", "3600"),
        ("ExitCode", "0:15"),
        ("Account", "physics"),
        ("JobName", "simulation"),
        ("Eligible", "2025-11-02T10:00:00"),
    ],
)
def test_no_cut_of_the_last_line_is_taken_for_a_row(column, value):
    above, last = f"{HEAD}|{column}\n1|{RAN}|{value}\n", f"2|{RAN}|{value}"
    whole = good(above + last + "\n")
    assert good(above + last) == whole
    for length in range(1, len(last)):
        records, bad = read(above + last[:length])
        assert (records, [each.line for each in bad]) == (whole[:1], [3]), last[:length]


@pytest.mark.parametrize(
    ("columns", "whole", "cut"),
    [
        ("AllocTRES", "billing=128,cpu=128,node=1", 8),
        ("NodeList|AllocTRES", "n[01-12]|cpu=12,node=12", 1),
        ("Elapsed|CPUTimeRAW|NCPUS", "01:00:00|460800|128", 1),
        ("TotalCPU", "11:30:25", 3),
        ("ElapsedRaw", "3600", 1),
        ("JobIDRaw", "12", 1),
    ],
)
def test_a_lone_row_can_show_that_it_was_cut(columns, whole, cut):
    content = f"{HEAD}|{columns}\n12|{RAN}|{whole}"
    assert good(content) == good(content + "\n")
    records, (bad,) = read(content[:-cut])
    assert (records, "cut short" in bad.reason) == ([], True)


def test_a_cut_in_epoch_seconds_in_a_table_or_in_the_first_value():
    assert read(f"{HEAD}\n1|FAILED|1700000000|1700000000|170000360")[0] == []
    assert (
        read(
            f"{'1':12} {'FAILED':>10} {128:10}"[:-1], columns=["JobID", "State", "NCPUS"], need_identity=False
        )[0]
        == []
    )
    (job,), (bad,) = read(f"Account|{HEAD}|WorkDir\nbio|1|{RAN}|/home\nbi")
    assert (job.run.working_directory, bad.line) == ("/home", 3)


def test_a_delimiter_in_a_text_does_not_hide_that_a_column_was_cut_off():
    job = f"{HEAD}|SubmitLine|Suspended|TotalCPU|WorkDir\n1|{RAN}|sbatch|00:00:00|00:05:00|/home\n"
    (found,), (bad,) = read(f"{job}1.0|{RAN}|a | b|00:00:00|00:05:00")
    assert (found.steps, bad.line) == ((), 3)


def test_a_last_size_that_nothing_confirms_is_estimated():
    notices = []
    (job,) = good(f"{HEAD}|NCPUS\n1|{RAN}|12", notify=notices.append)
    assert (job.run.cpus, job.run.size_estimated, "may be cut short" in notices[-1]) == (12, True, True)


@pytest.mark.parametrize("name", ["parsable2.txt", "parsable.txt", "table.txt", "every-column.txt"])
def test_real_output_without_its_last_line_break(name):
    content = samples()[f"24.11/{name}"]
    assert good(content.removesuffix(b"\n")) == good(content)


@pytest.mark.parametrize("name", ["parsable2.txt", "table.txt", "sacct.json"])
def test_other_messages_of_sacct_are_passed_on_and_cost_nothing(name):
    content, notices = samples()[f"24.11/{name}"], []
    *above, last = content.splitlines(keepends=True)
    noisy = b"".join([b"sacct: debug2: loading\n" * 60, *above, b"sacct: warning: a, b\n", last])
    assert good(noisy, notify=notices.append) == good(content)
    assert set(notices) == {"sacct: debug2: loading", "sacct: warning: a, b"}


def test_an_error_of_sacct_alone_or_within_a_row_or_a_trace():
    error = "sacct: error: Problem talking to the database"
    trace = f"; UnixStartTime: 1700000000\n{error}\n{'1 ' * 18}\n"
    for content in (error, f"{HEAD}|JobName|User\n1|{RAN}|{error}\nname|ann\n", trace):
        assert error in [each.reason for each in read(content)[1]]
    assert good(f"{HEAD}|JobName\n1|{RAN}|{error}\n")[0].run.name == error


def test_a_sentinel_among_the_totals_is_no_cpu_time():
    head = f"{HEAD}|TotalCPU|TRESUsageInTot\n1|{RAN}|00:00:00|\n"
    for text in ("213503982-08:01:49", "213503982334-14:25:51"):
        (job,) = good(f"{head}1.extern|{RAN}|00:00:00|cpu={text},mem=1M\n")
        assert (job.steps[0].cpu_seconds, job.steps[0].total_rss_mib) == (None, 1)


@pytest.mark.parametrize(
    ("cells", "features"),
    [("x|y|", None), ("|a|b|c", "a|b|c"), ("note|a|b", None), ("|2080|3090", "2080|3090")],
)
def test_a_doubt_between_two_texts_costs_no_job(cells, features):
    (job,) = good(f"{HEAD}|Comment|Constraints|ConsumedEnergy|Container\n1|{RAN}|{cells}|0|\n")
    assert job.run.features == features


@pytest.mark.parametrize("middle", [f"|a|b|2|{RAN}", f"||2|LOST|{TIMES}"])
def test_a_bad_row_does_not_take_its_neighbours_along(middle):
    records, bad = read(f"Comment|WCKey|{HEAD}\n||1|{RAN}\n{middle}\n||3|{RAN}\n")
    assert ([each.run.job_id for each in records], [each.line for each in bad]) == ([1, 3], [3])


def test_all_is_what_the_release_that_made_the_file_prints():
    content = samples()["24.11/every-column.txt"]
    assert good(content.partition(b"\n")[2], columns=["all"]) == good(content)


def test_all_of_an_older_release(public):
    content = (public / "facebookresearch-gcm" / "sample-sacct-output-invalid-utf8.txt").read_bytes()
    assert read(content.partition(b"\n")[2], columns=["ALL"])[0] == read(content)[0] != []


def test_an_abbreviation_whose_meaning_changed_follows_the_rows():
    columns = ["j", "stat", "su", "star", "en", "ex"]
    assert good(f"1|FAILED|{TIMES}|3:0\n", columns=columns)[0].run.exit_code == 3
    assert good(f"1|FAILED|{TIMES}|NODE\n", columns=columns)[0].run.exit_code is None


def test_text_names_who_cancelled_only_if_it_was_root_or_the_owner():
    rows = "".join(f"1|CANCELLED by {uid}|{TIMES}|ann|1000\n" for uid in (0, 1000, 1001))
    assert [each.cancelled_by_name for each in good(f"{HEAD}|User|UID\n{rows}")] == ["root", "ann", None]
