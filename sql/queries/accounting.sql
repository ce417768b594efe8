-- These statements read the runs that accounting's rows concern, and write what the rows change.

-- name: runs_near
-- Reads some jobs' runs within a period, since a job of scrontab has thousands of runs under one id.
SELECT {columns} FROM {table}
WHERE cluster_id = %s AND job_id = ANY(%s::bigint[])
  AND (end_time IS NULL OR greatest(end_time, resize_time) >= to_timestamp(%s)) AND submit_time <= to_timestamp(%s)

-- name: rows_of_jobs
-- Reads the steps or the allocations of some jobs' runs that were submitted within a period.
SELECT {columns} FROM {table}
WHERE cluster_id = %s AND job_id = ANY(%s::bigint[]) AND submit_time BETWEEN to_timestamp(%s) AND to_timestamp(%s)

-- name: save_for_undo
-- Copies the rows that an import is about to replace. Only the state before the import counts, not what an earlier
-- batch of it left.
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
-- Takes runs out of their import, so that an undo leaves them. run_filter.sql explains IS TRUE.
UPDATE monster_data.jobs SET import_id = NULL
WHERE import_id IS NOT NULL AND cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
  AND ((job_id, submit_time) IN (
      SELECT id, to_timestamp(time) FROM unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[]) AS given (id, time)
  )) IS TRUE

-- name: end_waits
-- Closes some jobs' open waits at the last poll, with an estimated end.
WITH ended AS (
    DELETE FROM monster_data.waits_open WHERE cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
    RETURNING *)
INSERT INTO monster_data.waits_closed (start_time, end_time, cluster_id, end_estimated, job_id, submit_time, reason)
SELECT e.start_time, greatest(e.start_time, c.jobs_seen), cluster_id, true, job_id, submit_time, reason
FROM ended e JOIN monster_data.clusters c USING (cluster_id)

-- name: note_change
-- Moves back the time up to which usage is rolled up. A new revision makes a collector reload, which it must if runs
-- that it remembers changed, or if it has unfinished ones to check against the queue.
UPDATE monster_data.clusters c
SET usage_rolled = greatest(pruned, least(usage_rolled, monster_data.hour(to_timestamp(%(since)s)))),
    revision = CASE WHEN %(unfinished)s OR EXISTS (
        SELECT FROM monster_data.listed_jobs
        WHERE cluster_id = c.cluster_id AND job_id = ANY(%(job_ids)s::bigint[]))
        THEN revision + 1 ELSE revision END
WHERE cluster_id = %(cluster_id)s
