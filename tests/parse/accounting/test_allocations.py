"""What a run held on each node: even splits, polled shares, suspensions, resizes and guesses."""

import itertools

import pytest

from tests.parse.accounting.runs import at, cases, held, interval, merged, polled, row, times

SPLITS = {
    "one node is exact": ("n1", 5, [("n1", 5, False)]),
    "an even split": ("n[1-2]", 6, [("n1", 3, True), ("n2", 3, True)]),
    "a split with a remainder": ("n[1-3]", 7, [("n1", 3, True), ("n2", 2, True), ("n3", 2, True)]),
    "unknown CPUs": ("n[1-2]", None, [("n1", None, True), ("n2", None, True)]),
    "no node list": (None, 5, [(None, 5, True)]),
    "a node list that sacct cut": ("n[1-", 5, [(None, 5, True)]),
    "more nodes than CPUs": ("n[1-3]", 2, [(None, 2, True)]),
}


@pytest.mark.parametrize(**cases("nodes, cpus, expected", SPLITS))
def test_totals_are_split_evenly_and_marked(nodes, cpus, expected):
    (stored,) = merged(row(nodes=nodes, cpus=cpus))
    assert held(stored, "cpus", "estimated") == [(node, 100, 200, *share) for node, *share in expected]


LOST = {"state": "UNKNOWN", "end": 150, "estimated": True}
POLLED = {
    "a polled share stays": (
        [interval(100, 200, cpus=5), interval(100, 200, "n2", 1)],
        "n[1-2]",
        [("n1", 100, 200, 5, False), ("n2", 100, 200, 1, False)],
    ),
    "an open interval ends": ([interval(100, None, cpus=6)], "n1", [("n1", 100, 200, 6, False)]),
    "an estimated end moves": ([interval(100, 150, end_estimated=True)], "n1", [("n1", 100, 200, 2, False)]),
    "an exact end stays": ([interval(100, 150)], "n1", [("n1", 100, 150, 2, False)]),
    "a row without nodes ends the polled ones": ([interval(100, None)], None, [("n1", 100, 200, 2, False)]),
    "an unseen node is added": (
        [interval(100, 200, cpus=3)],
        "n[1-2]",
        [("n1", 100, 200, 3, False), ("n2", 100, 200, 3, True)],
    ),
    "what polls gave after the end goes": (
        [interval(100, 250), interval(250, None, suspended=True)],
        "n1",
        [("n1", 100, 200, 2, False)],
    ),
}


@pytest.mark.parametrize(**cases("seen, nodes, expected", POLLED))
def test_accounting_completes_what_polls_saw(seen, nodes, expected):
    (stored,) = merged(row(nodes=nodes, cpus=6), stored=[polled(*seen, **LOST)])
    assert held(stored, "cpus", "accounted") == expected


@pytest.mark.parametrize("poorer", [row(nodes=None), row(start=120, end=180), row("RUNNING", end=None)])
def test_a_poorer_row_takes_no_allocation_away(poorer):
    richer = row(memory_mib=1000, gpus=4, gpu_models=("a100",), gpu_counts=(4,))
    for rows in ([richer, poorer], [poorer, richer]):
        (stored,) = merged(*rows)
        assert held(stored, "cpus", "memory_mib", "gpus") == [("n1", 100, 200, 2, 1000, 4)]


PAUSED_20 = [interval(100, 120), interval(120, 140, suspended=True), interval(140, 200)]
# Each expected interval is its start, its end, its CPUs and whether it is an estimate.
SUSPENSIONS = {
    "no poll": ([], {"suspended_seconds": 30}, [(100, 170, 2, True), (170, 200, 0, True)]),
    "only the elapsed time tells": ([], {"elapsed_seconds": 70}, [(100, 170, 2, True), (170, 200, 0, True)]),
    "polls saw none of it": (
        [interval(100, 200)],
        {"suspended_seconds": 30},
        [(100, 170, 2, True), (170, 200, 0, True)],
    ),
    "polls saw all of it": (
        PAUSED_20,
        {"suspended_seconds": 20},
        [(100, 120, 2, False), (120, 140, 0, False), (140, 200, 2, False)],
    ),
    "polls saw some of it": (
        PAUSED_20,
        {"suspended_seconds": 30},
        [(100, 120, 2, False), (120, 140, 0, False), (140, 190, 2, True), (190, 200, 0, True)],
    ),
    "polls missed the resumption": (
        [interval(100, 120), interval(120, 200, suspended=True)],
        {"suspended_seconds": 30},
        [(100, 120, 2, False), (120, 150, 0, True), (150, 200, 2, True)],
    ),
    "the file does not say": (
        PAUSED_20,
        {},
        [(100, 120, 2, False), (120, 140, 0, False), (140, 200, 2, False)],
    ),
}


@pytest.mark.parametrize("repeats", [1, 2])
@pytest.mark.parametrize(**cases("seen, more, expected", SUSPENSIONS))
def test_unseen_suspended_time_is_put_as_late_as_it_can_be(seen, more, expected, repeats):
    (stored,) = merged(*[row(more=more)] * repeats, stored=[polled(*seen)] if seen else [])
    assert held(stored, "cpus", "estimated") == [("n1", *each) for each in expected]


def shrunk(nodes_before, cpus_before, cpus_after):
    """Makes the rows of a job that gives up all but n1 at 160."""
    return [
        row("RESIZING", end=160, nodes=nodes_before, cpus=cpus_before),
        row(submit=160, start=160, cpus=cpus_after),
    ]


SHRINKS = {
    "one node given up is exact": (shrunk("n[1-2]", 10, 3), [("n1", 3, False), ("n2", 7, False)]),
    "two are split evenly": (shrunk("n[1-3]", 12, 1), [("n1", 1, False), ("n2", 6, True), ("n3", 5, True)]),
    "figures that do not add up": (shrunk("n[1-2]", 4, 4), [("n1", 2, True), ("n2", 2, True)]),
}


@pytest.mark.parametrize(**cases("rows, expected", SHRINKS))
def test_a_kept_node_had_its_later_share_all_along(rows, expected):
    for order in itertools.permutations(rows):
        (stored,) = merged(*order)
        intervals = held(stored, "cpus", "estimated")
        intervals.remove(("n1", 160, 200, rows[1].run.cpus, False))
        assert intervals == [(node, 100, 160, *share) for node, *share in expected]


def test_a_node_given_up_before_the_first_poll_had_what_the_polled_ones_leave():
    (stored,) = merged(
        *shrunk("n[1-2]", 10, 3), stored=[polled(interval(100, 200, cpus=3), resize_time=at(160))]
    )
    assert held(stored, "cpus", "estimated") == [("n1", 100, 200, 3, False), ("n2", 100, 160, 7, False)]


def test_the_time_before_a_resize_keeps_its_own_billing():
    (stored,) = merged(
        row("RESIZING", end=160, nodes="n[1-2]", cpus=6, billing=9),
        row(submit=160, start=160, cpus=4, billing=2),
    )
    assert stored.run.billing == 2
    assert held(stored, "billing_per_cpu") == [
        ("n1", 100, 160, 9 / 6),
        ("n1", 160, 200, None),
        ("n2", 100, 160, 9 / 6),
    ]


KNOWN = row(cpus=8)
NO_SIZE = row(cpus=1, size_estimated=True)
NO_START = row(cpus=8, start=50, end=150, start_estimated=True)
NEITHER = row(cpus=1, start=0, end=100, start_estimated=True, size_estimated=True)
GUESSES = {
    "size": (NO_SIZE, KNOWN),
    "start": (NO_START, KNOWN),
    "both": (NEITHER, KNOWN),
    "each knows one": (NO_SIZE, NO_START),
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(**cases("one, other", GUESSES))
def test_a_known_start_or_size_replaces_a_guess_in_either_order(one, other, step):
    (stored,) = merged(*[one, other][::step])
    assert (times(stored), stored.run.cpus) == (("COMPLETED", 100, 200), 8)
    assert (stored.run.start_estimated, stored.run.size_estimated) == (False, False)
    assert held(stored, "cpus") == [("n1", 100, 200, 8)]


def test_a_guessed_size_replaces_no_known_share_of_a_run_that_waited_as_long_as_it_ran():
    (stored,) = merged(row(cpus=8, start=0, end=100, start_estimated=True), NO_SIZE)
    assert held(stored, "cpus") == [("n1", 100, 200, 8)]


def test_guessed_shares_stay_marked_where_only_the_runs_total_is_known():
    (stored,) = merged(NO_SIZE, stored=[polled(cpus=1)])
    assert not stored.run.size_estimated
    assert held(stored, "cpus", "estimated") == [("n1", 100, 200, 1, True)]


@pytest.mark.parametrize("rows", [[NO_SIZE], [NO_SIZE, row(cpus=None)]])
def test_a_guess_stays_marked_until_a_row_knows_better(rows):
    (stored,) = merged(*rows)
    assert stored.run.size_estimated
    assert held(stored, "cpus", "estimated") == [("n1", 100, 200, 1, True)]


def test_billing_before_a_resize_goes_by_the_known_start():
    (stored,) = merged(
        row("RUNNING", end=None, more={"elapsed_seconds": 10}),
        row("RESIZING", start=0, end=60, start_estimated=True, billing=6),
    )
    assert held(stored, "billing_per_cpu") == [("n1", 100, 160, 6 / 2)]
