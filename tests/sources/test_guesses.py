"""A file's guess of a start or a size, beside what is known. Times are seconds after T0."""

import pytest
from msgspec.structs import replace

from tests.store.test_accounting import row
from tests.store.test_runs import done, held, runs

KNOWN = row(1, cpus=8)
NO_SIZE = row(1, cpus=1, size_estimated=True)
NO_START = row(1, cpus=8, start=-100, end=0, start_estimated=True)
NEITHER = row(1, cpus=1, start=-100, end=0, start_estimated=True, size_estimated=True)
GUESSES = {"size": NO_SIZE, "start": NO_START, "both": NEITHER}
guesses = pytest.mark.parametrize("guess", GUESSES.values(), ids=GUESSES)


def assert_known(db):
    assert runs(db) == [("COMPLETED", -50, 50, False)]
    assert db.row("SELECT cpus, memory_mib, start_estimated FROM jobs") == (8, 4000, False)
    assert held(db, "node, cpus, memory_mib") == [("n1", 8, 4000, False, -50, 50)]


@guesses
def test_a_guess_is_marked_down_to_its_allocations(db, load, guess):
    load(guess)
    assert db.column("SELECT estimated FROM jobs UNION ALL SELECT estimated FROM allocations") == [True] * 2
    assert load(guess) == {}


@guesses
@pytest.mark.parametrize("guess_first", [True, False])
@pytest.mark.parametrize("source", ["accounting", "poll"])
def test_what_is_known_wins_in_either_order(db, load, see, guess, guess_first, source):
    if guess_first:
        load(guess)
    load(KNOWN) if source == "accounting" else see(60, done(1, 50, {"n1": 8}))
    assert_known(db)
    load(guess)
    assert_known(db)


@pytest.mark.parametrize("rows", [(NO_SIZE, NO_START), (NO_START, NO_SIZE)])
def test_two_files_complete_each_other(db, load, rows):
    for each in rows:
        load(each)
    assert runs(db) == [("COMPLETED", -50, 50, False)]
    assert [(cpus, start, end) for cpus, _, start, end in held(db, "cpus")] == [(8, -50, 50)]


def test_a_row_without_a_size_does_not_confirm_a_guess(db, load):
    load(NO_SIZE)
    load(replace(KNOWN, run=replace(KNOWN.run, cpus=None, memory_mib=None)))
    assert (runs(db), held(db)) == ([("COMPLETED", -50, 50, True)], [("n1", 1, True, -50, 50)])
