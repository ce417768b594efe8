-- name: runs_near
-- Within a period, since a job of scrontab has thousands of runs under one id.
SELECT {columns} FROM {table}
WHERE cluster_id = %s AND job_id = ANY(%s::bigint[])
  AND (end_time IS NULL OR greatest(end_time, resize_time) >= to_timestamp(%s)) AND submit_time <= to_timestamp(%s)

-- name: parts_of_runs
SELECT {columns} FROM {table}
WHERE cluster_id = %s AND job_id = ANY(%s::bigint[]) AND submit_time BETWEEN to_timestamp(%s) AND to_timestamp(%s)

-- name: keep_for_undo
-- Only the state before the import counts, not what an earlier batch of it left.
INSERT INTO monster_data.import_undo
SELECT %(cluster_id)s, %(import_id)s, t.job_id, t.submit_time, to_timestamp(given.now_submit_time), {name},
       nullif(to_jsonb(t) ->> 'node_id', '0')::integer, to_jsonb(t)
FROM unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[], %(now_submit_times)s::bigint[])
     AS given (job_id, submit_time, now_submit_time)
JOIN {table} t ON (t.job_id, t.cluster_id, t.submit_time) = (given.job_id, %(cluster_id)s, to_timestamp(given.submit_time))
WHERE t.job_id = ANY(%(job_ids)s::bigint[]) AND %(import_id)s IS DISTINCT FROM (
    SELECT import_id FROM monster_data.jobs j
    WHERE (j.job_id, j.cluster_id, j.submit_time) = (t.job_id, t.cluster_id, t.submit_time))

-- name: confirm_runs
UPDATE {table} SET import_id = NULL WHERE import_id IS NOT NULL AND {chosen}

-- name: end_waits
WITH ended AS (
    DELETE FROM monster_data.waits_open WHERE cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
    RETURNING *)
INSERT INTO monster_data.waits_closed (start_time, end_time, cluster_id, end_estimated, job_id, submit_time, reason)
SELECT e.start_time, greatest(e.start_time, c.jobs_seen), cluster_id, true, job_id, submit_time, reason
FROM ended e JOIN monster_data.clusters c USING (cluster_id)

-- name: note_change
-- A collector reloads if runs that it remembers changed, or if it has unfinished ones to check against the queue.
UPDATE monster_data.clusters c
SET usage_rolled = greatest(pruned, least(usage_rolled, monster_data.hour(to_timestamp(%(since)s)))),
    revision = revision + (%(unfinished)s OR EXISTS (
        SELECT FROM monster_data.listed_jobs
        WHERE cluster_id = c.cluster_id AND job_id = ANY(%(job_ids)s::bigint[])))::integer
WHERE cluster_id = %(cluster_id)s

-- name: begin_import
INSERT INTO monster_data.imports (cluster_id, import_id, file)
SELECT %(cluster_id)s, coalesce(max(import_id), 0) + 1, %(file)s FROM monster_data.imports WHERE cluster_id = %(cluster_id)s
RETURNING import_id

-- name: finish_import
UPDATE monster_data.imports SET added = %(added)s, changed = %(changed)s
WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s

-- name: forget_import
WITH images AS (DELETE FROM monster_data.import_undo WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s)
DELETE FROM monster_data.imports WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s

-- name: last_import
SELECT import_id, file FROM monster_data.imports WHERE cluster_id = %s ORDER BY import_id DESC LIMIT 1

-- name: reopen_before_undo
UPDATE monster_data.clusters
SET revision = revision + 1,
    usage_rolled = greatest(pruned, least(usage_rolled, (
        SELECT monster_data.hour(min(submit_time)) FROM monster_data.jobs
        WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s)))
WHERE cluster_id = %(cluster_id)s

-- name: forget_what_moved_on
DELETE FROM monster_data.import_undo u
WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s AND import_id IS DISTINCT FROM (
    SELECT import_id FROM monster_data.jobs j
    WHERE (j.job_id, j.cluster_id, j.submit_time) = (u.job_id, u.cluster_id, u.now_submit_time))

-- name: imported_ends
SELECT min(a.end_time), max(a.end_time)
FROM monster_data.allocations_closed a JOIN monster_data.jobs USING (job_id, cluster_id, submit_time)
WHERE cluster_id = %(cluster_id)s AND import_id = %(import_id)s

-- name: delete_imported
DELETE FROM {table} t
WHERE cluster_id = %(cluster_id)s AND %(import_id)s = (
    SELECT import_id FROM monster_data.jobs j
    WHERE (j.job_id, j.cluster_id, j.submit_time) = (t.job_id, t.cluster_id, t.submit_time))
  {narrowed}

-- name: is_empty
SELECT NOT EXISTS (SELECT FROM monster_data.polls WHERE cluster_id = %(cluster_id)s)
   AND NOT EXISTS (SELECT FROM monster_data.jobs WHERE cluster_id = %(cluster_id)s)
   AND NOT EXISTS (SELECT FROM monster_data.imports WHERE cluster_id = %(cluster_id)s)
   AND (SELECT pruned IS NULL FROM monster_data.clusters WHERE cluster_id = %(cluster_id)s)

-- name: restore
INSERT INTO {table}
SELECT r.* FROM monster_data.import_undo u, jsonb_populate_record(
    NULL::{table}, u.content || jsonb_build_object('cluster_id', u.cluster_id, 'node_id', coalesce(u.node_id, 0))) r
WHERE u.cluster_id = %(cluster_id)s AND u.import_id = %(import_id)s AND u.source_table = {name}

-- name: is_large_change
-- By autovacuum's own measure. A table that was never analysed counts as -1 rows.
SELECT %s > 50 + reltuples / 10 FROM pg_class WHERE oid = 'monster_data.jobs'::regclass
