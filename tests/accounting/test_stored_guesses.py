"""The guesses that 0.1 stored as facts are marked when its database is migrated."""

import psycopg
import pytest

from monster.store.statements import scripts
from tests.harness import monster
from tests.labs import on_both_servers
from tests.released.contents import kept

pytestmark = pytest.mark.empty_db

# As 0.1 stored them: runs of a trace (1, 2, 3 and 6) and of sacct's text. An import then changed 5 and 6.
STORED = """
    SET search_path = monster_data;
    INSERT INTO clusters (cluster_id, name, usage_rolled, pruned)
    VALUES (98, 'trace', '2024-01-01Z', NULL), (99, 'pruned', '2024-01-01Z', '2023-12-01Z');
    INSERT INTO jobs (cluster_id, job_id, submit_time, start_time, end_time, state, user_id, user_name, cpus,
                      requested_tres, estimated, polled, accounted, seconds_before_suspend)
    SELECT cluster_id, job_id, submit, submit + wait * interval '1s', submit + interval '1h', 'COMPLETED',
           user_id, user_name, 8, requested_tres, estimated, false, true, 0
    FROM (VALUES (1, 0, 1, '1', NULL, true), (2, 0, 1, '1', NULL, false), (3, 600, 1, '1', NULL, false),
                 (4, 0, NULL, 'ann', NULL, true), (5, 0, NULL, 'ann', 'cpu=8', false),
                 (6, 0, 1, '1', NULL, true)
         ) AS given (job_id, wait, user_id, user_name, requested_tres, estimated),
         (VALUES (98), (99)) AS c (cluster_id), CAST('2023-11-14 22:13:20Z' AS timestamptz) AS submit;
    INSERT INTO imports (cluster_id, import_id, file) VALUES (98, 1, 'later');
    INSERT INTO import_undo
    SELECT 98, 1, job_id, submit_time, submit_time, 'jobs', NULL, to_jsonb(j) FROM jobs j
    WHERE cluster_id = 98 AND job_id IN (5, 6);
    UPDATE jobs SET import_id = 1, estimated = false, requested_tres = NULL
    WHERE cluster_id = 98 AND job_id IN (5, 6);
"""


def store(db):
    with psycopg.connect(db.url) as connection:
        connection.execute(kept("0.1", "database.sql"))
        connection.execute(STORED)


@on_both_servers
def test_guesses_are_marked_also_in_what_an_undo_brings_back(db):
    store(db)
    for command in (["db", "migrate"], ["import", "--undo", "--cluster", "trace"]):
        done = monster(*command, "--database-url", db.url)
        assert done.returncode == 0, done.stderr
    for flag, expected in {"start_estimated": [1, 6], "size_estimated": [5]}.items():
        for cluster in (98, 99):
            query = f"SELECT job_id FROM monster_data.jobs WHERE cluster_id = {cluster} AND {flag} ORDER BY 1"
            assert db.column(query) == expected


def test_the_hours_of_marked_waits_are_made_again_unless_frozen(db):
    store(db)
    with psycopg.connect(db.url) as connection:
        for script in list(scripts("migrations").values())[1:3]:
            connection.execute(script)
    query = "SELECT usage_rolled::text FROM monster_data.clusters WHERE cluster_id >= 98 ORDER BY cluster_id"
    assert db.column(query) == ["2023-11-14 22:00:00+00", "2023-12-01 00:00:00+00"]
