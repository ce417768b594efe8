"""Which source wins each figure of a run, as in the table of docs/accounting.md."""

import pytest

from monster.records import Step
from tests.parse.accounting.runs import cases, merged, polled, row, since_t0, times

RUNNING = {"state": "RUNNING", "end": None}
PENDING = {"state": "PENDING", "start": None, "end": None}
LOST = {"state": "UNKNOWN", "end": 150, "estimated": True}

AFTER_A_POLL = {
    "an exact end stays": ({"state": "FAILED", "end": 199}, {}, ("FAILED", 100, 199)),
    "an unknown end is replaced": (LOST, {"state": "TIMEOUT"}, ("TIMEOUT", 100, 200)),
    "an estimate that was too late is replaced": (LOST, {"end": 120}, ("COMPLETED", 100, 120)),
    "a requeue gets its cause": (
        LOST | {"state": "REQUEUED"},
        {"state": "NODE_FAIL"},
        ("NODE_FAIL", 100, 200),
    ),
    "a running job ends": (RUNNING, {}, ("COMPLETED", 100, 200)),
    "a pending job starts and ends": (PENDING, {}, ("COMPLETED", 100, 200)),
    "an unfinished row reopens nothing": ({}, RUNNING, ("COMPLETED", 100, 200)),
    "an unfinished row starts nothing": (PENDING, RUNNING, ("PENDING", None, None)),
    "a revoked run ends when accounting says": (
        {"state": "REVOKED", "start": None, "end": 40},
        {"state": "REVOKED", "start": None, "end": 45},
        ("REVOKED", None, 45),
    ),
}


@pytest.mark.parametrize(**cases("seen, given, expected", AFTER_A_POLL))
def test_state_and_times_are_a_polls_unless_estimated(seen, given, expected):
    (stored,) = merged(row(**given), stored=[polled(**seen)])
    assert times(stored) == expected
    assert (stored.run.polled, stored.run.estimated, stored.usage.accounted) == (True, False, True)


TWO_ROWS = {
    "pending and running": (PENDING, RUNNING, ("RUNNING", 100, None)),
    "running and finished": (RUNNING, {}, ("COMPLETED", 100, 200)),
    "cut to a window by sacct -T": ({"start": 120, "end": 180}, {}, ("COMPLETED", 100, 200)),
    "cut to two windows": ({"end": 150}, {"start": 150}, ("COMPLETED", 100, 200)),
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(**cases("one, other, expected", TWO_ROWS))
def test_two_rows_of_a_run_give_the_same_times_in_either_order(one, other, expected, step):
    (stored,) = merged(*[row(**one), row(**other)][::step])
    assert times(stored) == expected


@pytest.mark.parametrize(
    ("field", "first", "second", "expected"),
    [
        ("name", "relaxation", "relax+", "relaxation"),
        ("name", "relaxation", "other+", "other+"),
        ("account", "physics", None, "physics"),
        ("account", "physics", "biology", "biology"),
        ("exit_code", 143, 15, 143),
        ("exit_code", 143, 1, 1),
        # sacct writes 4,000 MiB as 3.91G, which is 4,004 MiB.
        ("memory_mib", 4000, 4004, 4000),
        ("memory_mib", 4000, 4096, 4096),
        ("gpus", 2, 0, 2),
        ("gpus", None, 0, 0),
    ],
)
def test_a_later_row_wins_unless_it_only_says_less(field, first, second, expected):
    (stored,) = merged(row(**{field: first}), row(**{field: second}))
    assert getattr(stored.run, field) == expected


@pytest.mark.parametrize(
    ("field", "seen", "given", "expected"),
    [
        ("exit_signal", 15, 0, 15),
        ("cpus", 2, 4, 2),
        ("user_name", None, "ann", "ann"),
        ("user_id", 0, 1001, 0),
        ("billing", 7.0, 6.0, 6),
        ("billing", 1.9, None, 1),
        ("billing", None, None, None),
    ],
)
def test_a_run_that_a_poll_saw_end_takes_only_billing_and_a_missing_user(field, seen, given, expected):
    (stored,) = merged(row(**{field: given}), stored=[polled(**{field: seen})])
    assert getattr(stored.run, field) == expected


DAY = 86_400
UNFINISHED = {
    "within a day past its limit": ({"start": -DAY, "time_limit_minutes": 60}, ("RUNNING", None)),
    "a day past its limit": ({"start": -2 * DAY, "time_limit_minutes": 60}, ("UNKNOWN", -2 * DAY + 3600)),
    "unlimited for 300 days": ({"start": -300 * DAY}, ("RUNNING", None)),
    "unlimited for 400 days": ({"start": -400 * DAY}, ("UNKNOWN", -400 * DAY + 5000)),
    "pending for 29 days": (PENDING | {"submit": -29 * DAY}, ("PENDING", None)),
    "pending for 31 days": (PENDING | {"submit": -31 * DAY}, ("UNKNOWN", -31 * DAY)),
}


@pytest.mark.parametrize(**cases("fields, expected", UNFINISHED))
def test_an_unfinished_run_does_not_go_on_for_ever(fields, expected):
    fields = RUNNING | {"submit": fields["start"]} | fields
    (stored,) = merged(row(**fields, more={"elapsed_seconds": 5000}))
    assert (stored.run.state, since_t0(stored.run.end_time)) == expected


BATCH = Step("batch", cpu_seconds=10, max_rss_mib=300, total_rss_mib=300)
TASKS = Step("0", cpu_seconds=290, max_rss_mib=100, total_rss_mib=800)
MEASURED = {
    "nothing measured": ([{}], (None, None, None)),
    "two steps": ([{"steps": (BATCH, TASKS)}], (300, 300, 800)),
    "a step in each file": ([{"steps": (BATCH,)}, {"steps": (TASKS,)}], (300, 300, 800)),
    "a file with fewer columns": ([{"steps": (TASKS,)}, {"steps": (Step("0"),)}], (290, 100, 800)),
    "a lost step": ([{"steps": (BATCH,), "cpu_seconds": 300}], (300, 300, 300)),
    "the job's totals alone": ([{"cpu_seconds": 50, "max_rss_mib": 64}, {}], (50, 64, 64)),
}


@pytest.mark.parametrize(**cases("files, expected", MEASURED))
def test_cpu_time_adds_up_and_memory_is_the_largest_steps(files, expected):
    (stored,) = merged(*(row(more=more) for more in files))
    assert (stored.usage.cpu_seconds, stored.usage.max_rss_mib, stored.usage.used_memory_mib) == expected
