"""How a run ends, vanishes, is requeued, suspended or resized. Each run starts at 100 with 4 CPUs."""

import pytest

from monster.parse.allocations import allocation_changes, billing_changed_by_resize, started_anew
from monster.parse.last_known import completed_run
from monster.parse.runs import after_leaving, after_sighting, is_resize_fragment, replaces_accounting
from monster.records import SIZE_FIELDS, Allocation, Job, Run

LAST_SEEN, NOW = 200, 260


def run(state="RUNNING", **fields):
    return Run(**{"job_id": 1, "submit_time": 50, "state": state, "start_time": 100, "cpus": 4} | fields)


def holding(cpus):
    return {7: Allocation(cpus, None, 1000, 0, (), (), (), 0, suspended=cpus == 0, estimated=False)}


@pytest.mark.parametrize(
    ("stored", "restarts", "expected"),
    [
        (run(), None, ("UNKNOWN", LAST_SEEN)),
        (run(start_time=230), None, ("UNKNOWN", 230)),
        (run(), 0, ("UNKNOWN", LAST_SEEN)),
        (run(restarts=1), 1, ("UNKNOWN", LAST_SEEN)),
        (run(), 1, ("REQUEUED", 240)),
        (run(), 2, ("REQUEUED", LAST_SEEN)),
        (run("COMPLETING", restarts=1, end_time=190), 1, ("REQUEUED", 190)),
        (run("COMPLETED", end_time=190), 1, None),
        (run("REVOKED", end_time=190), None, None),
    ],
)
def test_a_run_that_leaves_the_list(stored, restarts, expected):
    successor = None if restarts is None else run("PENDING", submit_time=240, restarts=restarts)
    ended = after_leaving(stored, successor, LAST_SEEN)
    assert (ended and (ended.state, ended.end_time)) == expected
    assert ended is None or ended.estimated


LOST = run("UNKNOWN", end_time=LAST_SEEN, estimated=True)
DONE = run("COMPLETED", end_time=230)


@pytest.mark.parametrize(
    ("before", "seen", "state", "end", "goes_on", "cut_off"),
    [
        (None, run(), "RUNNING", None, True, False),
        (run(), DONE, "COMPLETED", 230, True, False),
        (LOST, run(), "RUNNING", None, True, False),
        (DONE, run(), "COMPLETED", 230, False, False),
        (DONE, run("COMPLETING", end_time=230), "COMPLETED", 230, False, False),
        (run("COMPLETING", end_time=230), DONE, "COMPLETED", 230, False, False),
        (run("COMPLETED", end_time=LAST_SEEN, estimated=True), DONE, "COMPLETED", 230, True, False),
        (run(), run("REQUEUED", start_time=None), "REQUEUED", NOW, False, True),
        (DONE, run("REQUEUED", start_time=None), "COMPLETED", 230, False, False),
    ],
)
def test_a_run_that_is_seen_again(before, seen, state, end, goes_on, cut_off):
    update = after_sighting(before, seen, NOW)
    assert (update.run.state, update.run.end_time, update.run.start_time) == (state, end, 100)
    assert (update.goes_on, update.cut_off) == (goes_on, cut_off)


PAUSED = run("SUSPENDED", suspend_time=150, seconds_before_suspend=50)


@pytest.mark.parametrize(
    ("before", "held", "seen", "expected"),
    [
        (None, None, DONE, {100: 4, 230: None}),
        (run(), 4, DONE, {230: None}),
        (LOST, None, DONE, {LAST_SEEN: 4, 230: None}),
        (None, None, PAUSED, {100: 4, 150: 0}),
        (run(), 4, run("SUSPENDED", suspend_time=220, seconds_before_suspend=120), {220: 0}),
        (run(), 4, run(suspend_time=240, seconds_before_suspend=110), {210: 0, 240: 4}),
        (PAUSED, 0, run(suspend_time=220, seconds_before_suspend=50), {220: 4}),
        (PAUSED, 0, run("SUSPENDED", suspend_time=250, seconds_before_suspend=80), {220: 4, 250: 0}),
        (PAUSED, 0, run("CANCELLED", end_time=150, suspend_time=150, seconds_before_suspend=50), {200: None}),
        (run(), 4, run(cpus=2, resize_time=210), {210: 2}),
        (run(), 4, run(cpus=2), {NOW: 2}),
    ],
)
def test_the_cpus_held_between_two_sightings(before, held, seen, expected):
    allocations = {} if held is None else holding(held)
    timeline = {}
    for change in allocation_changes(before, seen, allocations, holding(seen.cpus), NOW, LAST_SEEN):
        cpus = change.allocations[7].cpus if change.allocations else None
        if cpus != held:
            timeline[change.time] = held = cpus
    assert timeline == expected


BILLED = run(billing=8, allocated_tres="cpu=4,billing=8")
IMPORTED = run("COMPLETED", end_time=230, polled=False)


@pytest.mark.parametrize(
    ("rule", "stored", "seen", "expected"),
    [
        (started_anew, run(flags=("CONFIGURING",)), run(start_time=180), True),
        (started_anew, run(flags=("CONFIGURING",)), run(), False),
        (billing_changed_by_resize, BILLED, run(cpus=2, billing=6, resize_time=210), True),
        (billing_changed_by_resize, BILLED, run(cpus=2, billing=4, resize_time=210), False),
        (replaces_accounting, IMPORTED, DONE, True),
        (replaces_accounting, IMPORTED, run(), False),
        (is_resize_fragment, run(submit_time=210, polled=False), run(resize_time=210), True),
        (is_resize_fragment, run(submit_time=220, polled=False), run(resize_time=210), False),
    ],
)
def test_how_two_records_of_a_run_relate(rule, stored, seen, expected):
    assert rule(stored, seen) is expected


@pytest.mark.parametrize(
    ("stored", "seen", "doubts", "expected"),
    [
        (run(account="a"), run(), {"account"}, {"account": "a", "estimated": False}),
        (run(account="a"), run(), {"qos"}, {"account": None}),
        (run(), run(cpus=None), SIZE_FIELDS, {"cpus": 4}),
        (run(), run(cpus=2, resize_time=210), SIZE_FIELDS, {"cpus": 2}),
        (run("PENDING", start_time=None, cpus=1), run(), SIZE_FIELDS, {"cpus": 4}),
        (run("PENDING", reason="Priority"), DONE, {"reason"}, {"reason": None}),
        (run(), DONE, {"end_time"}, {"end_time": LAST_SEEN, "estimated": True}),
        (None, DONE, {"end_time"}, {"end_time": NOW, "estimated": True}),
        (IMPORTED, run("COMPLETED", end_time=100), {"end_time"}, {"end_time": 230, "estimated": False}),
        (IMPORTED, run(start_time=None), {"start_time", "end_time"}, {"start_time": 100, "end_time": None}),
    ],
)
def test_what_stands_in_for_a_field_in_doubt(stored, seen, doubts, expected):
    completed = completed_run(stored, Job(seen, {}, frozenset(doubts)), NOW, LAST_SEEN)
    assert {name: getattr(completed, name) for name in expected} == expected
