-- These statements correct imports that were read in the wrong time zone.

-- name: known_offsets
SELECT offset_seconds FROM monster_data.imports WHERE cluster_id = %s AND offset_seconds IS NOT NULL

-- name: move_runs
-- Of these runs, moves back those that only an import has given, and notes the offset with that import. Allocations
-- are deleted and inserted, since a hypertable's rows cannot be updated into another chunk.
WITH moved AS (
    UPDATE monster_data.jobs j
    SET submit_time = j.submit_time - shift, eligible_time = eligible_time - shift, start_time = start_time - shift,
        end_time = end_time - shift, resize_time = resize_time - shift
    FROM unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[], %(offsets)s::integer[]) AS given (id, time, seconds),
         make_interval(secs => seconds) shift
    WHERE j.job_id = ANY(%(job_ids)s::bigint[]) AND import_id IS NOT NULL
      AND (j.job_id, j.cluster_id, j.submit_time) = (id, %(cluster_id)s, to_timestamp(time))
    RETURNING id, to_timestamp(time) AS old_time, shift, seconds, import_id,
              least(j.submit_time, to_timestamp(time)) AS since
), steps AS (
    UPDATE monster_data.steps s
    SET submit_time = old_time - shift, start_time = start_time - shift, end_time = end_time - shift
    FROM moved
    WHERE job_id = ANY(%(job_ids)s::bigint[]) AND (job_id, cluster_id, submit_time) = (id, %(cluster_id)s, old_time)
), deleted AS (
    DELETE FROM monster_data.allocations_closed a USING moved
    WHERE job_id = ANY(%(job_ids)s::bigint[]) AND (job_id, cluster_id, submit_time) = (id, %(cluster_id)s, old_time)
      AND end_time BETWEEN to_timestamp(%(first_end)s) AND to_timestamp(%(last_end)s)
    RETURNING a.*, shift
), inserted AS (
    INSERT INTO monster_data.allocations_closed (submit_time, start_time, end_time, {unchanged_columns})
    SELECT submit_time - shift, start_time - shift, end_time - shift, {unchanged_columns} FROM deleted
), reopened AS (
    UPDATE monster_data.clusters
    SET usage_rolled = greatest(pruned, least(usage_rolled, (SELECT monster_data.hour(min(since)) FROM moved)))
    WHERE cluster_id = %(cluster_id)s)
UPDATE monster_data.imports i SET offset_seconds = seconds
FROM moved WHERE (i.cluster_id, i.import_id) = (%(cluster_id)s, moved.import_id)
RETURNING file, offset_seconds
