"""The path from root to each account, at each time."""

import random

import pytest

from tests.harness import moment
from tests.store.test_schema import migrate

PATH_AT = "SELECT account, path FROM monster_data.account_paths(%s) WHERE period @> %s ORDER BY 1"


def store(db, cluster_id, intervals):
    names, parents, starts, ends = map(list, zip(*intervals, strict=True))
    db.rows(
        "INSERT INTO monster_data.accounts (cluster_id, end_estimated, name, parent, start_time, end_time) "
        "SELECT %s, false, * FROM unnest(%s::text[], %s::text[], %s::timestamptz[], %s::timestamptz[])",
        *(cluster_id, names, parents, list(map(moment, starts)), list(map(moment, ends))),
    )


def climb(intervals, account, time):
    """Walks up from an account, one parent at a time."""
    path = []
    while account and account not in path:
        path.insert(0, account)
        places = [(start, parent) for name, parent, start, _ in intervals if name == account]
        begun = [place for place in places if place[0] <= time]
        account = (begun[-1:] or places[:1] or [(0, None)])[0][1]
    return path if path[0] == "root" else ["root", *path]


@pytest.fixture
def db(db):
    migrate(db)
    return db


def test_a_move_changes_the_paths_below_it_and_a_deleted_account_keeps_its_place(db):
    tree = [("root", None, 100, None), ("science", "root", 100, None), ("arts", "root", 100, None)]
    tree += [
        ("physics", "science", 100, 200),
        ("physics", "arts", 200, None),
        ("optics", "physics", 150, 180),
    ]
    store(db, 1, [*tree, ("gone", "science", 100, 100)])
    store(db, 2, [("optics", "root", 100, None)])
    for time, faculty in ((0, "science"), (199, "science"), (200, "arts"), (10**10, "arts")):
        paths = dict(db.rows(PATH_AT, 1, moment(time)))
        assert paths["optics"] == ["root", faculty, "physics", "optics"]
        assert (paths["gone"], paths["root"]) == (["root", "science", "gone"], ["root"])
    assert db.value("SELECT count(*) FROM monster_data.account_paths(1) WHERE account = 'optics'") == 2


def test_each_account_has_one_path_at_any_time_whatever_the_cycles_and_missing_parents(db):
    chance = random.Random(17)
    for cluster_id in range(6):
        intervals = []
        for name in "abcdefg":
            edges = sorted(chance.choices(range(1, 12), k=2 * chance.randint(1, 3)))
            for start, end in dict(zip(edges[::2], edges[1::2], strict=True)).items():
                intervals.append((name, chance.choice([*"abcdefgx", "root"]), start, end))
        store(db, cluster_id, intervals)
        names = sorted({name for interval in intervals for name in interval[:2]})
        for time in (0, 3, 6, 9, 12):
            expected = [(name, climb(intervals, name, time)) for name in names]
            assert db.rows(PATH_AT, cluster_id, moment(time)) == expected
