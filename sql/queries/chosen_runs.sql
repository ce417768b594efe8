-- name: condition
cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
  -- IS TRUE makes this a look-up in a hash table, whatever the statistics say.
  AND ((job_id, submit_time) IN (
      SELECT id, to_timestamp(time) FROM unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[]) AS given (id, time)
  )) IS TRUE

-- name: ends
-- A compressed batch knows its range of ids, and is passed over by that.
SELECT min(end_time), max(end_time) FROM monster_data.allocations_closed
WHERE job_id BETWEEN %(first_id)s AND %(last_id)s AND {chosen}

-- name: between_ends
AND end_time BETWEEN to_timestamp(%(first_end)s) AND to_timestamp(%(last_end)s)

-- name: delete
DELETE FROM {table} WHERE {chosen} {narrowed}
