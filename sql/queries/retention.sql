-- name: next_hour
-- The first hour with any history that is not frozen yet.
SELECT least((SELECT min(hour) FROM monster_data.hourly_coverage WHERE cluster_id = %s AND hour >= since),
             (SELECT min(hour) FROM monster_data.hourly_usage WHERE cluster_id = %s AND hour >= since),
             (SELECT min(hour) FROM monster_data.hourly_ends WHERE cluster_id = %s AND hour >= since))
FROM coalesce(to_timestamp(%s), '-infinity') since

-- name: freeze
UPDATE monster_data.clusters SET pruned = to_timestamp(%s) WHERE cluster_id = %s

-- name: keep_failures
-- Those that the first poll after the cut saw too, since the poll before them is about to go.
INSERT INTO monster_data.pruned_failures
SELECT d.start_time, %(cluster_id)s, d.node_id, f.after_gap, f.job_ids, f.lost_cpu_hours
FROM (SELECT min(time) AS time FROM monster_data.polls
      WHERE cluster_id = %(cluster_id)s AND saw_nodes AND time >= to_timestamp(%(until)s)) next_poll,
     monster_data.downtime_during(
         %(cluster_id)s, coalesce(to_timestamp(%(since)s), '-infinity'), next_poll.time + interval '1 second') d,
     monster_data.failure(%(cluster_id)s, d.node_id, d.start_time) f
WHERE d.condition = 'down'
ON CONFLICT DO NOTHING

-- name: keep_downtime
INSERT INTO monster_data.pruned_downtime
SELECT u.start_time, u.end_time, u.cluster_id, u.node_id, u.end_estimated, condition, s.reason, s.reason_user
FROM monster_data.node_capacities_closed u
CROSS JOIN monster_data.downtime_condition(spare_class, allocated_cpus, allocated_memory_mib) condition
LEFT JOIN LATERAL (
    SELECT * FROM monster_data.reason_until(u.cluster_id, u.node_id, u.end_time) WHERE condition = 'down' OFFSET 0) s ON true
WHERE u.cluster_id = %(cluster_id)s AND u.end_time < to_timestamp(%(until)s)
  AND spare_class IN ('down', 'maintenance', 'powered_down')

-- name: prune
DELETE FROM {table} WHERE cluster_id = %(cluster_id)s AND {column} < to_timestamp(%(until)s)

-- name: prune_allocations
-- What accounting gave after its time was pruned is in no rollup, so it stays. The same goes for runs.
DELETE FROM monster_data.allocations_closed
WHERE cluster_id = %(cluster_id)s AND end_time < to_timestamp(%(until)s)
  AND (NOT accounted OR end_time >= coalesce(to_timestamp(%(since)s), '-infinity'))

-- name: prune_jobs
-- A run stays while Slurm lists it. Slurm dates a suspended run's end back, so it may have held memory for longer.
WITH gone AS (
    DELETE FROM monster_data.jobs j
    WHERE cluster_id = %(cluster_id)s AND end_time < to_timestamp(%(until)s)
      AND (polled OR end_time >= coalesce(to_timestamp(%(since)s), '-infinity'))
      AND NOT EXISTS (SELECT FROM monster_data.listed_jobs l WHERE (l.job_id, l.cluster_id) = (j.job_id, j.cluster_id))
      AND (suspend_time IS NULL OR NOT EXISTS (
          SELECT FROM monster_data.allocations_closed a
          WHERE (a.job_id, a.cluster_id, a.submit_time) = (j.job_id, j.cluster_id, j.submit_time)
            AND a.end_time >= to_timestamp(%(until)s) OFFSET 0))
    RETURNING job_id, cluster_id, submit_time
), images AS (
    DELETE FROM monster_data.import_undo u USING gone
    WHERE (u.job_id, u.cluster_id, u.now_submit_time) = (gone.job_id, gone.cluster_id, gone.submit_time))
DELETE FROM monster_data.steps s USING gone
WHERE (s.job_id, s.cluster_id, s.submit_time) = (gone.job_id, gone.cluster_id, gone.submit_time)
