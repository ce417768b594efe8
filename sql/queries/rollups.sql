-- name: lock
-- A poll's last hour is settled by the poll after it, and usage by the last sighting of jobs.
SELECT cluster_id, polls_rolled, monster_data.hour(mark), usage_rolled, monster_data.hour(coalesce(jobs_seen, now())), pruned
FROM monster_data.clusters WHERE name = %s FOR UPDATE

-- name: clear
DELETE FROM {table} WHERE cluster_id = %(cluster_id)s AND hour >= to_timestamp(%(since)s) AND hour < to_timestamp(%(until)s)

-- name: fill
INSERT INTO {table} SELECT * FROM {function}(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s))

-- name: advance
UPDATE monster_data.clusters SET {column} = to_timestamp(%(until)s) WHERE cluster_id = %(cluster_id)s
