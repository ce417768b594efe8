"""What a release stored opens, whole, in this code. The kept files are never made again."""

import json

import psycopg
import pytest

from monster.store.spool import Spool
from tests import scontrol
from tests.harness import monster, new_database
from tests.labs import on_both_servers
from tests.recordings import recorded
from tests.released.contents import CLUSTER, RECORDING, RELEASES, by_name, kept, view_rows

pytestmark = pytest.mark.parametrize("release", RELEASES)
DEFINITIONS = """
    SELECT format('%s.%s %s %s', attrelid::regclass, attname, format_type(atttypid, atttypmod), attnotnull)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE relnamespace::regnamespace::text LIKE 'monster%' AND attnum > 0 AND NOT attisdropped
      AND relkind IN ('r', 'v')
    UNION SELECT indexdef FROM pg_indexes WHERE schemaname LIKE 'monster%'
    UNION SELECT pg_get_functiondef(oid) FROM pg_proc
          WHERE pronamespace::regnamespace::text LIKE 'monster%' AND prokind = 'f'
    -- A dump adds aliases.
    UNION SELECT viewname || regexp_replace(definition, ' AS "?[a-z0-9_?]+"?', '', 'g') FROM pg_views
          WHERE schemaname LIKE 'monster%'"""


def succeed(db, *arguments):
    done = monster(*arguments, "--database-url", db.url)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def restored(db, release):
    with psycopg.connect(db.url) as connection:
        connection.execute(kept(release, "database.sql"))
    succeed(db, "db", "migrate")
    return db


@pytest.fixture
def spool(tmp_path, release):
    spool = Spool(tmp_path, 10)
    spool.path.parent.mkdir()
    spool.path.write_bytes(kept(release, "spool.sqlite"))
    return spool


def part_like(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {key: part_like(found[key], each) for key, each in expected.items() if key in found}
    if isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        return list(map(part_like, found, expected))
    return found


@on_both_servers
def test_every_view_has_what_it_had(restored, release):
    for view, expected in json.loads(kept(release, "views.json")).items():
        assert expected["rows"], view
        assert view_rows(restored, view, expected["columns"]) == expected["rows"], view


def test_migrating_gives_the_schema_of_a_new_database(restored, postgresql_url):
    """So a released migration is never edited, and a changed view comes with a new migration."""
    with new_database(postgresql_url) as new:
        succeed(new, "db", "migrate")
        assert set(restored.column(DEFINITIONS)) ^ set(new.column(DEFINITIONS)) == set()


def test_the_spool_has_every_value_under_its_name(spool, release):
    expected = json.loads(kept(release, "spool.json"))
    chain = spool.oldest("", CLUSTER)
    assert chain.damaged == 0
    assert part_like([by_name(each) for each in chain.snapshots], expected) == expected


def test_a_collector_replays_the_spool_and_carries_on(restored, spool, slurm, tmp_path):
    succeed(restored, "db", "drop-cluster", "demo", "--yes")
    succeed(restored, "import", "--undo")
    # This Slurm offers nothing, so all that is new comes from the spool.
    sources = ["--slurm-url", slurm.url, "--data-dir", tmp_path, "--database-url", restored.url]
    assert monster("collect", "--once", "--cluster", CLUSTER, *sources).returncode == 1
    assert spool.status().waiting == 0
    assert restored.value("SELECT count(*) FROM polls WHERE ok") == 3
    jobs, nodes = (
        recorded(f"{RECORDING}/c/truth/scontrol_{name}.txt").decode(errors="replace")
        for name in ("jobs", "nodes")
    )
    scontrol.assert_jobs_agree(restored, jobs)
    scontrol.assert_nodes_agree(restored, nodes)
    assert restored.value("SELECT service_tag FROM nodes WHERE node = 'cpu-9'") == "TAG9"
