"""What a release stored opens, whole, in this code. The kept files are never made again."""

import contextlib
import json
import sqlite3
import zlib
from collections import Counter

import msgspec
import psycopg
import pytest

from monster.records import FairShare, SharesPoll
from monster.store.spool import Spool
from tests import scontrol
from tests.harness import monster, new_database, slurm_spool
from tests.labs import on_both_servers
from tests.recordings import recorded
from tests.released.contents import CLUSTER, RECORDING, RELEASES, by_name, kept, view_rows

pytestmark = [pytest.mark.empty_db, pytest.mark.parametrize("release", RELEASES)]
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
    spool = slurm_spool(tmp_path, 10)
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


# The figures that later releases have corrected. The next test says to what.
CORRECTED = {
    "monster.hourly_usage": {"gpu_model", "gpu_hours"},
    "monster.hourly_outcomes": {"gpu_hours"},
    "monster.node_samples": {"memory_used_mib"},
    "slurm.memory_used": {"value"},
    "slurm.memoryusage": {"value"},
}


def kept_rows(release, view):
    kept_view = json.loads(kept(release, "views.json"))[view]
    return [dict(zip(kept_view["columns"], row, strict=True)) for row in kept_view["rows"]]


def totals(rows, key, amounts):
    sums = Counter()
    for row in rows:
        for name in amounts:
            sums[*(row[each] for each in key), name] += row[name] or 0
    return +sums


@on_both_servers
def test_every_view_has_what_it_had(restored, release):
    for view, expected in json.loads(kept(release, "views.json")).items():
        assert expected["rows"], view
        columns = [name for name in expected["columns"] if name not in CORRECTED.get(view, ())]
        had = [{name: row[name] for name in columns} for row in kept_rows(release, view)]
        has = [dict(zip(columns, row, strict=True)) for row in view_rows(restored, view, columns)]
        if view == "monster.hourly_usage":
            # The hours of a user's shards now have a row of their own, under their card's model.
            key, amounts = columns[:5], columns[5:]
            assert totals(has, key, amounts) == pytest.approx(totals(had, key, amounts))
        else:
            assert sorted(has, key=repr) == sorted(had, key=repr), view


def test_corrected_figures_follow_from_what_was_kept(restored, release):
    samples = kept_rows(release, "monster.node_samples")
    known = sorted(row["memory_used_mib"] for row in samples if row["memory_used_mib"])
    assert restored.column("SELECT value FROM slurm.memory_used WHERE value IS NOT NULL ORDER BY 1") == known
    assert restored.value("SELECT count(memory_used_mib) FROM node_samples") == len(known) < len(samples)
    # On a node with shards, all GPUs lend them.
    shards_per_gpu = {
        row["cluster"]: row["shards"] / row["gpus"]
        for row in kept_rows(release, "monster.nodes")
        if row["shards"]
    }
    whole_gpus = totals(kept_rows(release, "monster.hourly_usage"), ["cluster"], ["gpu_hours"])
    usage = "SELECT cluster, sum(gpu_hours), sum(shard_hours) FROM usage_hours('-infinity') GROUP BY 1"
    assert any(shard_hours > 0 for _, _, shard_hours in restored.rows(usage))
    for cluster, gpu_hours, shard_hours in restored.rows(usage):
        lent = shard_hours and shard_hours / shards_per_gpu[cluster]
        assert gpu_hours == pytest.approx(whole_gpus[cluster, "gpu_hours"] + lent)


@on_both_servers
def test_a_first_poll_that_was_dated_ahead_moves_back(db, release):
    """As if the collector's clock had been ten years ahead for every poll of one cluster."""
    lead = "interval '3650 days'"
    with psycopg.connect(db.url) as connection:
        connection.execute(kept(release, "database.sql"))
        connection.execute("SET search_path = monster_data")
        for table in ("polls", "samples", "capacity_totals", "queue_totals", "diagnostics", "fair_shares"):
            connection.execute(f"UPDATE {table} SET time = time + {lead} WHERE cluster_id = 2")
        for table in ("node_configs", "node_states_open", "node_states_closed"):
            shifted = f"start_time = start_time + {lead}, end_time = end_time + {lead}"
            connection.execute(f"UPDATE {table} SET {shifted} WHERE cluster_id = 2")
        ahead = (
            f"mark = mark + {lead}, jobs_seen = jobs_seen + {lead}, clock_lead = extract(epoch FROM {lead})"
        )
        connection.execute(f"UPDATE clusters SET {ahead} WHERE cluster_id = 2")
    succeed(db, "db", "migrate")
    for view in ("monster.clusters", "monster.polls", "monster.node_states", "monster.cluster_capacity"):
        expected = json.loads(kept(release, "views.json"))[view]
        assert view_rows(db, view, expected["columns"]) == expected["rows"], view


def test_migrating_gives_the_schema_of_a_new_database(restored, postgresql_url):
    """So a released migration is never edited."""
    with new_database(postgresql_url) as new:
        succeed(new, "db", "migrate")
        assert set(restored.column(DEFINITIONS)) ^ set(new.column(DEFINITIONS)) == set()


def test_the_spool_has_every_value_under_its_name(spool, release):
    expected = json.loads(kept(release, "spool.json"))
    chain = spool.oldest("", CLUSTER)
    assert chain.damaged == 0
    for each in expected:
        # Release 0.1 called the address the source. The next test is of its fair shares.
        each["address"] = each.pop("source")
        assert each.pop("fair_shares") is None
    assert part_like([by_name(each) for each in chain.polls], expected) == expected


def test_fair_shares_that_were_spooled_with_a_poll_become_a_poll_of_their_own(spool, tmp_path):
    """The kept polls have none, so the first is given some, as release 0.1 would have written them."""
    with contextlib.closing(sqlite3.connect(spool.path)) as file, file:
        entry = msgspec.msgpack.decode(zlib.decompress(file.execute("SELECT data FROM polls").fetchone()[0]))
        entry["changed"]["fair_shares"] = [["physics", "root", 0.5, 0.25, 0.7]]
        file.execute("UPDATE polls SET data = ? WHERE id = 1", [zlib.compress(msgspec.msgpack.encode(entry))])
    (poll,) = Spool(tmp_path, "shares", SharesPoll, 2**20).oldest("", CLUSTER).polls
    assert poll.time == entry["changed"]["time"]
    assert poll.accounts == (FairShare("physics", "root", 0.5, 0.25, 0.7),)
    assert len(spool.oldest("", CLUSTER).polls) == 2


def test_a_damaged_entry_outlives_the_conversion_and_costs_only_itself(spool, release):
    with contextlib.closing(sqlite3.connect(spool.path)) as file, file:
        file.execute("UPDATE polls SET data = x'00' WHERE id = 2")
    chain = spool.oldest("", CLUSTER)
    assert (len(chain.polls), chain.damaged) == (1, 1)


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
