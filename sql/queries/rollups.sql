-- name: lock_cluster
-- A poll's last hour is completed by the poll after it, and usage by the last sighting of jobs.
WITH locked AS (SELECT * FROM monster_data.clusters WHERE name = %s FOR UPDATE)
SELECT cluster_id, 'slurm', polls_rolled, monster_data.hour(mark), monster_data.hour(mark), pruned
FROM locked
UNION ALL
SELECT cluster_id, 'runs', usage_rolled, monster_data.hour(jobs_seen), monster_data.hour(coalesce(jobs_seen, now())), pruned
FROM locked

-- name: lock_source
SELECT cluster_id, m.source, m.rolled, last.hour, last.hour, m.pruned
FROM monster_data.source_marks m JOIN monster_data.clusters c USING (cluster_id),
     LATERAL (SELECT monster_data.hour(max(mark)) AS hour FROM monster_data.source_marks
              WHERE (cluster_id, source) = (m.cluster_id, m.source)) last
WHERE c.name = %s AND m.source = %s AND m.part = '' FOR UPDATE OF m

-- name: clear
DELETE FROM {table} WHERE cluster_id = %(cluster_id)s AND hour >= to_timestamp(%(since)s) AND hour < to_timestamp(%(until)s)

-- name: fill
INSERT INTO {table} SELECT * FROM {function}(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s))

-- name: set_polls_rolled
UPDATE monster_data.clusters SET polls_rolled = to_timestamp(%(rolled)s) WHERE cluster_id = %(cluster_id)s

-- name: set_usage_rolled
UPDATE monster_data.clusters SET usage_rolled = to_timestamp(%(rolled)s) WHERE cluster_id = %(cluster_id)s

-- name: set_source_rolled
UPDATE monster_data.source_marks SET rolled = to_timestamp(%(rolled)s)
WHERE (cluster_id, source, part) = (%(cluster_id)s, %(follows)s, '')

-- name: reopen_polls
-- least() and greatest() pass over NULL.
UPDATE monster_data.clusters SET polls_rolled = greatest(pruned, least(polls_rolled, monster_data.hour(to_timestamp(%(time)s))))
WHERE cluster_id = %(cluster_id)s

-- name: reopen_source
-- A late poll also changes how long the one before it stands for.
INSERT INTO monster_data.source_marks AS m (cluster_id, source, rolled)
SELECT %(cluster_id)s, %(follows)s, monster_data.hour(coalesce(max(time), to_timestamp(%(time)s)))
FROM monster_data.source_polls
WHERE cluster_id = %(cluster_id)s AND source = %(follows)s AND error IS NULL AND time < to_timestamp(%(time)s)
ON CONFLICT (cluster_id, source, part) DO UPDATE SET rolled = greatest(m.pruned, least(m.rolled, excluded.rolled))
