-- These statements find runs by two arrays, of job ids and of submit times. IS TRUE makes that a look-up in a hash
-- table, whatever the statistics say.

-- name: end_time_bounds
-- Gives the first and the last end of the runs' closed allocations. A compressed batch knows its range of ids, and is
-- passed over by that.
SELECT min(end_time), max(end_time) FROM monster_data.allocations_closed
WHERE job_id BETWEEN %(first_id)s AND %(last_id)s
  AND cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
  AND ((job_id, submit_time) IN (
      SELECT id, to_timestamp(time) FROM unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[]) AS given (id, time)
  )) IS TRUE

-- name: delete_rows
DELETE FROM {table}
WHERE cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
  AND ((job_id, submit_time) IN (
      SELECT id, to_timestamp(time) FROM unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[]) AS given (id, time)
  )) IS TRUE

-- name: delete_closed_allocations
-- The bounds on end_time keep TimescaleDB from decompressing every chunk.
DELETE FROM monster_data.allocations_closed
WHERE cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
  AND ((job_id, submit_time) IN (
      SELECT id, to_timestamp(time) FROM unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[]) AS given (id, time)
  )) IS TRUE
  AND end_time BETWEEN to_timestamp(%(first_end)s) AND to_timestamp(%(last_end)s)
