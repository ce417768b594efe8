-- These statements record imports and undo them. A run belongs to the import in its import_id, and import_undo keeps
-- the rows that the import replaced.

-- name: begin_import
INSERT INTO monster_data.imports (cluster_id, import_id, file)
SELECT %(cluster_id)s, coalesce(max(import_id), 0) + 1, %(file)s FROM monster_data.imports WHERE cluster_id = %(cluster_id)s
RETURNING import_id

-- name: finish_import
UPDATE monster_data.imports SET added = %(added)s, changed = %(changed)s
WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s

-- name: forget_import
WITH saved AS (DELETE FROM monster_data.import_undo WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s)
DELETE FROM monster_data.imports WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s

-- name: later_old_database
-- The old database that was imported after the last file, if any.
SELECT name FROM monster_data.old_databases d
WHERE cluster_id = %s AND import_time > ALL(SELECT time FROM monster_data.imports WHERE cluster_id = d.cluster_id)
ORDER BY import_time DESC LIMIT 1

-- name: last_import
SELECT import_id, file FROM monster_data.imports WHERE cluster_id = %s ORDER BY import_id DESC LIMIT 1

-- name: earliest_times
-- Gives the job id and the earliest time of each run of an import.
SELECT job_id, least(submit_time, start_time, end_time) FROM monster_data.jobs WHERE cluster_id = %s AND import_id = %s

-- name: note_undo
-- Makes a collector reload, and has usage rolled up again from the import's first run.
UPDATE monster_data.clusters
SET revision = revision + 1,
    usage_rolled = greatest(pruned, least(usage_rolled, (
        SELECT monster_data.hour(min(submit_time)) FROM monster_data.jobs
        WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s)))
WHERE cluster_id = %(cluster_id)s

-- name: drop_superseded_rows
-- Forgets the saved rows of the runs that a poll or slurmdbd has given since the import.
DELETE FROM monster_data.import_undo u
WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s AND import_id IS DISTINCT FROM (
    SELECT import_id FROM monster_data.jobs j
    WHERE (j.job_id, j.cluster_id, j.submit_time) = (u.job_id, u.cluster_id, u.now_submit_time))

-- name: end_time_bounds
-- Gives the first and the last end of an import's allocations.
SELECT min(a.end_time), max(a.end_time)
FROM monster_data.allocations_closed a JOIN monster_data.jobs USING (job_id, cluster_id, submit_time)
WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s

-- name: delete_allocations
-- The bounds on end_time keep TimescaleDB from decompressing every chunk.
DELETE FROM monster_data.allocations_closed t
WHERE cluster_id = %(cluster_id)s AND %(import_id)s = (
    SELECT import_id FROM monster_data.jobs j
    WHERE (j.job_id, j.cluster_id, j.submit_time) = (t.job_id, t.cluster_id, t.submit_time))
  AND end_time BETWEEN to_timestamp(%(first_end)s) AND to_timestamp(%(last_end)s)

-- name: delete_steps
DELETE FROM monster_data.steps t
WHERE cluster_id = %(cluster_id)s AND %(import_id)s = (
    SELECT import_id FROM monster_data.jobs j
    WHERE (j.job_id, j.cluster_id, j.submit_time) = (t.job_id, t.cluster_id, t.submit_time))

-- name: delete_jobs
-- This comes last, since the two before it find their rows through these.
DELETE FROM monster_data.jobs WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s

-- name: restore_rows
-- Puts back the rows of one table that the import replaced.
INSERT INTO {table}
SELECT r.* FROM monster_data.import_undo u, jsonb_populate_record(
    NULL::{table}, u.content || jsonb_build_object('cluster_id', u.cluster_id, 'node_id', coalesce(u.node_id, 0))) r
WHERE u.cluster_id = %(cluster_id)s AND u.import_id = %(import_id)s AND u.source_table = {name}

-- name: is_cluster_empty
SELECT NOT EXISTS (SELECT FROM monster_data.polls WHERE cluster_id = %(cluster_id)s)
   AND NOT EXISTS (SELECT FROM monster_data.source_polls WHERE cluster_id = %(cluster_id)s)
   AND NOT EXISTS (SELECT FROM monster_data.jobs WHERE cluster_id = %(cluster_id)s)
   AND NOT EXISTS (SELECT FROM monster_data.imports WHERE cluster_id = %(cluster_id)s)
   AND NOT EXISTS (SELECT FROM monster_data.old_databases WHERE cluster_id = %(cluster_id)s)
   AND (SELECT pruned IS NULL FROM monster_data.clusters WHERE cluster_id = %(cluster_id)s)

-- name: is_large_change
-- Says whether so many runs are enough for ANALYZE, by autovacuum's own measure. A table that was never analysed
-- counts as -1 rows.
SELECT %s > 50 + reltuples / 10 FROM pg_class WHERE oid = 'monster_data.jobs'::regclass
