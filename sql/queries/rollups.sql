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

-- name: first_hour
SELECT least((SELECT min(hour) FROM monster_data.hourly_coverage WHERE cluster_id = %s),
             (SELECT min(hour) FROM monster_data.hourly_usage WHERE cluster_id = %s))

-- name: pruned_everywhere
SELECT CASE WHEN bool_and(pruned IS NOT NULL) THEN min(pruned) END FROM monster_data.clusters

-- name: prune
DELETE FROM {table} WHERE cluster_id = %(cluster_id)s AND {column} < to_timestamp(%(until)s)

-- name: prune_jobs
-- A run stays while Slurm lists it.
WITH gone AS (
    DELETE FROM monster_data.jobs j
    WHERE cluster_id = %(cluster_id)s AND end_time < to_timestamp(%(until)s)
      AND NOT EXISTS (SELECT FROM monster_data.listed_jobs l WHERE (l.job_id, l.cluster_id) = (j.job_id, j.cluster_id))
    RETURNING job_id, cluster_id, submit_time
), images AS (
    DELETE FROM monster_data.import_undo u USING gone
    WHERE (u.job_id, u.cluster_id, u.now_submit_time) = (gone.job_id, gone.cluster_id, gone.submit_time))
DELETE FROM monster_data.steps s USING gone
WHERE (s.job_id, s.cluster_id, s.submit_time) = (gone.job_id, gone.cluster_id, gone.submit_time)
