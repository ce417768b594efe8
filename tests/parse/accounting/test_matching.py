"""Which run an accounting row belongs to, and what is then to be written."""

import itertools

import pytest

from monster.parse.accounting.differences import find_differences
from monster.parse.accounting.time_zones import choose_moves, file_offset, find_duplicates, format_offset
from tests.parse.accounting.runs import at, cases, merged, polled, row, run, times

FIRST = row("RESIZING", end=130, nodes="n[1-3]", cpus=6)
MIDDLE = row("RESIZING", submit=130, start=130, end=160, nodes="n[1-2]", cpus=4)
LAST = row(submit=160, start=160)

HISTORIES = {
    "one row twice": ([row(), row()], [("COMPLETED", 100, 200)]),
    "a requeue": (
        [row("PREEMPTED", end=130), row(submit=130, start=160)],
        [("PREEMPTED", 100, 130), ("COMPLETED", 160, 200)],
    ),
    "a requeue that starts at once": (
        [row("REQUEUED", end=130), row(submit=130, start=130)],
        [("REQUEUED", 100, 130), ("COMPLETED", 130, 200)],
    ),
    "a resize of a job that still runs": ([FIRST], [("RUNNING", 100, None)]),
    "two resizes": ([FIRST, MIDDLE, LAST], [("COMPLETED", 100, 200)]),
    "a resize whose later row has the first start": ([FIRST, row(submit=130)], [("COMPLETED", 100, 200)]),
    "a resize and then a requeue": (
        [FIRST, row("NODE_FAIL", submit=130, start=130, end=150), row(submit=150, start=170)],
        [("NODE_FAIL", 100, 150), ("COMPLETED", 170, 200)],
    ),
}


@pytest.mark.parametrize(**cases("rows, expected", HISTORIES))
def test_a_requeue_makes_a_run_and_a_resize_does_not(rows, expected):
    for order in itertools.permutations(rows):
        assert [times(each) for each in merged(*order)] == expected


def test_rows_after_a_resize_join_the_run_that_a_poll_saw():
    (stored,) = merged(LAST, MIDDLE, stored=[polled(resize_time=at(160))])
    assert times(stored) == ("COMPLETED", 100, 200)


WRITES = {
    "a new run": ([], [row()], (1, 0, 0)),
    "the same again": ([FIRST, MIDDLE, LAST], [LAST, MIDDLE, FIRST], (0, 0, 0)),
    "an ending": ([row("RUNNING", end=None)], [row()], (0, 1, 0)),
    "the earlier parts of a stored run": ([LAST], [FIRST, MIDDLE], (1, 0, 1)),
    "the part between two stored runs": ([FIRST, LAST], [MIDDLE], (0, 1, 1)),
}


@pytest.mark.parametrize(**cases("earlier, rows, expected", WRITES))
def test_only_differences_are_written(earlier, rows, expected):
    def by_job(runs):
        return {1: {each.run.submit_time: each for each in runs}}

    before = merged(*earlier)
    found = find_differences(by_job(before), by_job(merged(*rows, stored=before)))
    assert (len(found.added), len(found.changed), len(found.absorbed)) == expected


def shifted(seconds, job_id=1, **fields):
    return run(submit=seconds, start=seconds + 100, end=seconds + 200, job_id=job_id, **fields)


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [
        ([0, 0, 0], None),
        ([7200, 7200, 7200], "+02:00"),
        ([-19_800, -19_800, 0], "-05:30"),
        ([3600], "+01:00"),
        ([3600, 7200], None),
        ([3600, 3600, 0, 0], None),
        ([3601, 3601], None),
        ([27 * 3600, 27 * 3600], None),
    ],
)
def test_a_file_is_in_another_zone_if_most_of_its_runs_are(shifts, expected):
    given = [shifted(seconds, job_id) for job_id, seconds in enumerate(shifts)]
    offset = file_offset(given, [shifted(0, job_id) for job_id in range(len(shifts))])
    assert (None if offset is None else format_offset(offset)) == expected


MOVES = {
    "alike": (shifted(-7200), run(), set(), [-7200]),
    "a name that sacct cut": (shifted(900, name="rel+"), run(name="relax"), set(), [900]),
    "another name": (shifted(900, name="a"), run(name="b"), set(), []),
    "another user": (shifted(900, user_name="ann"), run(user_name="bo"), set(), []),
    "another duration": (shifted(900), run(end=201), set(), []),
    "another wait": (shifted(900), run(start=101), set(), []),
    "no zone's offset": (shifted(901), run(), set(), []),
    "seen by a poll": (shifted(900, polled=True), run(), set(), []),
    "perhaps scrontab's": (shifted(900), run(eligible_time=at(60)), set(), []),
    "perhaps scrontab's, at a known offset": (shifted(900), run(eligible_time=at(60)), {900}, [900]),
}


@pytest.mark.parametrize(**cases("stored, given, known_offsets, expected", MOVES))
def test_a_stored_run_moves_only_if_it_is_the_given_one_in_another_zone(
    stored, given, known_offsets, expected
):
    moves = choose_moves(find_duplicates([given], [stored]), known_offsets)
    assert [move.offset for move in moves] == expected
