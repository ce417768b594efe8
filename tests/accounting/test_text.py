"""Awkward sacct text, much of it from bug reports against other tools."""

import io
import itertools
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from monster.errors import SettingsError
from monster.sources.accounting.file.reader import read_accounting
from tests.accounting.samples import good, read

BERLIN = ZoneInfo("Europe/Berlin")
HEAD = "JobID|State|Submit|Start|End"
TIMES = "2025-11-02T10:00:00|2025-11-02T10:00:05|2025-11-02T11:00:05"


def utc(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def autumn(*rows):
    """Rows of `submit start end elapsed` on the day that Berlin's 02:00 to 03:00 was 00:00 to 02:00 UTC."""
    lines = [f"{HEAD}|Elapsed"]
    for number, row in enumerate(rows, 1):
        *times, elapsed = row.split()
        lines.append(
            "|".join([f"{number}|COMPLETED", *(f"2023-10-29T{t}:00" for t in times), f"{elapsed}:00"])
        )
    runs = [each.run for each in good("\n".join(lines), zone=BERLIN)]
    clocks = [
        [datetime.fromtimestamp(t, UTC) for t in (r.submit_time, r.start_time, r.end_time)] for r in runs
    ]
    return [
        " ".join(f"{time:%H:%M}" for time in times) + "?" * run.estimated
        for times, run in zip(clocks, runs, strict=True)
    ]


# https://github.com/ALU-Schumacher/AUDITOR/pull/521
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("01:00 01:30 02:30 01:00", "23:00 23:30 00:30"),
        ("01:00 01:30 02:30 02:00", "23:00 23:30 01:30"),
        ("02:40 02:50 02:10 00:20", "00:40 00:50 01:10"),
        ("02:50 02:10 03:10 01:00", "00:50 01:10 02:10"),
        ("02:10 02:10 03:10 01:00", "01:10 01:10 02:10?"),
        ("02:10 02:20 02:30 00:10", "00:10 00:20 00:30?"),
    ],
)
def test_the_repeated_hour_is_settled_by_the_row(row, expected):
    assert autumn(row) == [expected]


def test_the_repeated_hour_is_settled_by_the_order_of_rows():
    rows = autumn("02:40 02:40 02:45 00:05", "02:05 02:05 02:15 00:10", "02:50 02:50 02:55 00:05")
    assert rows == ["00:40 00:40 00:45?", "01:05 01:05 01:15", "01:50 01:50 01:55"]


def test_a_step_follows_its_job_into_the_repeated_hour():
    day = "2023-10-29T0"
    (job,) = good(
        f"{HEAD}|Elapsed\n1|COMPLETED|{day}1:00:00|{day}2:10:00|{day}3:10:00|01:00:00\n"
        f"1.0|COMPLETED|{day}2:20:00|{day}2:20:00|{day}2:30:00|00:10:00",
        zone=BERLIN,
    )
    assert (job.steps[0].start_time, job.steps[0].end_time) == (utc(f"{day}1:20"), utc(f"{day}1:30"))


# https://github.com/ceems-dev/ceems/issues/432
def test_times_take_the_zone_unless_they_have_one():
    def submit(text, zone="America/New_York"):
        records, bad = read(f"{HEAD}\n1|PENDING|{text}|Unknown|Unknown", zone=ZoneInfo(zone))
        return records[0].run.submit_time if records else bad[0].reason

    assert submit("2025-11-02T10:00:00") == submit("2025-11-02 10:00:00") == utc("2025-11-02T15:00")
    assert submit("2025-11-02T10:00:00+0100") == submit("1762074000") == utc("2025-11-02T09:00")
    assert submit("2025-10-05T02:45:00", "Australia/Lord_Howe") == utc("2025-10-04T15:45")
    assert "does not exist in America/New_York" in submit("2025-03-09T02:30:00")
    for text in ("02/11/2025 10:00:00", "10:00:00", "2025-02-30T10:00:00", "2025-11-02T10:00"):
        assert submit(text).startswith(f"Submit '{text}' is not a time")


# https://github.com/eth-cscs/firecrest-v2/issues/148, https://github.com/troycomi/reportseff/issues/63
@pytest.mark.parametrize("text", ["a|b", "|", "two\nlines", "a\n\nb", "sleep 1 \n | cat", "x|FAILED|y"])
@pytest.mark.parametrize("layout", [f"{HEAD}|JobName|User", f"{HEAD}|User|SubmitLine"])
def test_a_delimiter_or_line_break_in_a_text_is_kept(text, layout):
    tail = f"{text}|ann" if layout.endswith("User") else f"ann|{text}"
    first, second = good(f"{layout}\n1|COMPLETED|{TIMES}|{tail}\n2|FAILED|{TIMES}|{tail}\n")
    for each, state in ((first, "COMPLETED"), (second, "FAILED")):
        assert (each.run.name or each.run.command, each.run.user_name, each.run.state) == (text, "ann", state)


def test_an_ambiguous_line_is_reported_by_number():
    records, (bad,) = read(f"{HEAD}|JobName|User|WorkDir\n1|FAILED|{TIMES}|a|b|c|/d\n2|FAILED|{TIMES}|a|b|/d")
    assert [each.run.job_id for each in records] == [2]
    assert (bad.line, "JobName and User ambiguous" in bad.reason) == (2, True)


def test_a_line_that_only_looks_like_a_whole_row_is_not_taken():
    records, bad = read(f"{HEAD}|JobName|User\n1|FAILED|{TIMES}|a|root\nb|ann\n2|FAILED|{TIMES}|c|ann")
    assert ([each.run.job_id for each in records], [each.line for each in bad]) == ([2], [2, 3])


# https://github.com/neilmunday/slurm-mail/issues/58, https://github.com/troycomi/reportseff/issues/13
@pytest.mark.parametrize("start", ["None", "Unknown", "2025-11-02T10:05:00"])
@pytest.mark.parametrize("limit", ["Partition_Limit", "UNLIMITED"])
def test_words_where_times_are_expected(start, limit):
    (job,) = good(
        f"{HEAD}|Timelimit|NodeList|Elapsed|TotalCPU|AllocCPUS|ReqCPUS\n"
        f"1|CANCELLED by 1000|2025-11-02T10:00:00|{start}|2025-11-02T10:05:00|{limit}|None assigned|"
        "00:00:00|00:00:00|0|4"
    )
    run = job.run
    assert (run.state, job.cancelled_by, run.cpus) == ("CANCELLED", 1000, 4)
    assert run.end_time == utc("2025-11-02T10:05")
    assert {run.start_time, run.node_list, run.time_limit_minutes, job.elapsed_seconds, job.cpu_seconds} == {
        None
    }


# https://github.com/troycomi/reportseff/issues/41
def test_memory_of_every_step_in_every_unit():
    sizes = {"batch": "1|20264K", "0": "8|1947276K", "1": "1|1.50T", "2": "1|", "3": "2|2P", "4": "1|1048576"}
    steps = "".join(f"1.{step}|COMPLETED|{TIMES}||{size}\n" for step, size in sizes.items())
    (job,) = good(f"{HEAD}|ReqMem|NTasks|MaxRSS\n1|COMPLETED|{TIMES}|16000M||\n{steps}")
    batch, ranks, *others = [step.total_rss_mib for step in job.steps]
    assert (round(batch, 1), round(ranks / 1024, 2), round(ranks / job.run.memory_mib, 2)) == (
        19.8,
        14.86,
        0.95,
    )
    assert others == [1.5 * 2**20, None, 2**32, 1]


@pytest.mark.parametrize(
    ("text", "mib"),
    [("9639Mc", 77112), ("62.50Gn", 128000), ("199G", 203776), ("2147486648Mn", 24000), ("0n", None)],
)
def test_requested_memory_is_the_total(text, mib):
    assert good(f"{HEAD}|NCPUS|NNodes|ReqMem\n1|FAILED|{TIMES}|8|2|{text}")[0].run.memory_mib == mib


def test_an_array_task_needs_its_raw_id():
    content = f"{HEAD}\n7|FAILED|{TIMES}\n7+0|FAILED|{TIMES}\n8_1|FAILED|{TIMES}"
    records, (bad,) = read(content)
    assert (len(records), bad.line, "JobIDRaw" in bad.reason) == (2, 4, True)
    assert good(content, need_identity=False)[2].run.array_task_id == 1


def test_steps_find_their_own_run_and_no_other():
    def row(job, hour):
        return f"{job}|FAILED" + "".join(f"|2025-11-02T{hour}:{minute}:00" for minute in (10, 20, 30))

    records = good("\n".join([HEAD, row("1.0", 11), row(1, 10), row(1, 11), row(2, 11)]))
    assert [len(each.steps) for each in records] == [0, 1, 0]
    (first,), bad = read("\n".join([HEAD, row(1, 10), row(1, 11).replace("FAILED", "?"), row("1.0", 11)]))
    assert (first.steps, [each.line for each in bad]) == ((), [3, 4])


def test_files_as_people_save_them():
    plain = f"{HEAD}|JobName|User\n1|FAILED|{TIMES}|a,b|ann\n"
    expected = good(plain)
    for content in (
        "\ufeff" + plain.replace("\n", "\r\n"),
        f"$ sacct -P -o JobID,State,Submit,Start,End\n\n{plain.replace(HEAD, HEAD.upper())}\n||||||\n",
        plain.replace("a,b", '"a,b"').replace("|", ","),
        "\n".join('"' + line.replace("|", '";"') + '"' for line in plain.splitlines()),
        plain.replace("|", " | ").replace("JobID", "Job ID"),
        plain.replace("|", " | ", 6),
        plain.replace("|", "§"),
        f"{HEAD}\nUser|JobName|{HEAD}\nann|a,b|1|FAILED|{TIMES}",
    ):
        assert good(content) == expected, content


def test_ids_that_the_table_cuts():
    rows = [("13936577_236", "job"), ("13936577_23+", "batch"), ("13936577_23+", "job"), ("1393657_2", "job")]
    rows += [("1393657_2.e+", "extern"), ("1393657_[3-+", "job")]
    head = "JobID           JobName      State \n------------ ---------- ---------- \n"
    body = "".join(f"{job:12} {name:>10} OUT_OF_ME+ \n" for job, name in rows)
    records, (bad,) = read(head + body, need_identity=False)
    assert [(e.run.array_task_id, e.run.state, [s.step for s in e.steps]) for e in records[:2]] == [
        (236, "OUT_OF_MEMORY", ["batch"]),
        (2, "OUT_OF_MEMORY", ["extern"]),
    ]
    assert (bad.line, "JobID%40" in bad.reason, records[2].run.estimated) == (5, True, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (HEAD.encode("utf-16"), "not UTF-8"),
        (b"Slurm accounting storage is disabled", "storage is disabled"),
        (b'{"nodes": []}', "no list of jobs"),
        (b"1 " * 18, "UnixStartTime"),
        pytest.param(b"x" * 2**23, "over 4 MiB", id="endless"),
    ],
)
def test_a_useless_file_is_refused_with_the_cause(content, cause):
    with pytest.raises(SettingsError, match=cause):
        read(content)


def test_standard_workload_format():
    (ran, cancelled), (bad,) = read(
        "; UnixStartTime: 1000000000\n"
        "1 10 5 100 4 50.5 2048 8 90 1024 1 7 2 -1 3 1 -1 -1\n"
        "2 20 9 -1 -1 -1 -1 16 -1 -1 5 -1 -1 -1 -1 -1 -1 -1\n3 30\n"
    )
    run = ran.run
    assert (run.submit_time, run.start_time, run.end_time) == (10**9 + 10, 10**9 + 15, 10**9 + 115)
    assert (run.cpus, run.memory_mib, run.time_limit_minutes, ran.cpu_seconds, ran.max_rss_mib) == (
        4,
        4,
        2,
        202,
        2,
    )
    assert (cancelled.run.state, cancelled.run.start_time, cancelled.run.cpus, bad.line) == (
        "CANCELLED",
        None,
        16,
        4,
    )


@pytest.mark.parametrize("line", [f"{{}}|FAILED|{TIMES}\n", f"{{}}.0|FAILED|{TIMES}\n", "{}|junk\n"])
def test_an_endless_stream_is_read_as_it_comes(line):
    class Endless(io.BufferedIOBase):
        lines = itertools.chain([f"{HEAD}\n"], map(line.format, itertools.count(1)))
        rest, given = b"", 0

        def readable(self):
            return True

        def read(self, size):
            while len(self.rest) < size:
                self.rest += "".join(itertools.islice(self.lines, 1000)).encode()
            data, self.rest = self.rest[:size], self.rest[size:]
            self.given += size
            assert self.given < 2**21
            return data

    assert len(list(itertools.islice(read_accounting(Endless(), zone=UTC), 5000))) == 5000


def test_what_a_spreadsheet_does_to_numbers_and_line_ends():
    records, bad = read("JobID;State;NCPUS\r1;PENDING;4.0\r2;PENDING;1.000\r", need_identity=False)
    assert [(each.run.job_id, each.run.cpus) for each in records] == [(1, 4)]
    assert [(each.line, "thousands" in each.reason) for each in bad] == [(3, True)]
