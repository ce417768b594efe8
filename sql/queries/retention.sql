-- name: server_time
SELECT now()

-- name: confirmed_time
-- Goes back from the last good poll until it has passed a day of polling, and gives the poll before the earliest
-- gap on the way, or else the last poll. A gap counts as an hour at most, so that no jump can confirm another.
WITH polls AS (
    -- With the conditions outside the union, the server reads an index backwards and stops after that day.
    SELECT time, interval_seconds
    FROM (SELECT cluster_id, 'slurm' AS source, time, interval_seconds, saw_nodes AS is_good FROM monster_data.polls
          UNION ALL
          SELECT cluster_id, source, time, interval_seconds, error IS NULL FROM monster_data.source_polls) p
    WHERE cluster_id = %(cluster_id)s AND source = %(follows)s AND is_good
      -- Polls beyond the mark were dated by a wrong clock.
      AND time < to_timestamp(%(last_poll)s) + interval '1 hour'
), steps AS (
    SELECT time, lag(time) OVER newest_first - time AS length,
           lag(time) OVER newest_first > monster_data.next_poll_by(time, interval_seconds * interval '1 second') AS is_gap
    FROM polls
    WINDOW newest_first AS (ORDER BY time DESC)
), walk AS (
    SELECT time,
           sum(CASE WHEN is_gap THEN least(length, interval '1 hour') ELSE length END) OVER newest_first AS polled,
           coalesce(min(time) FILTER (WHERE is_gap) OVER newest_first, max(time) OVER newest_first) AS confirmed
    FROM steps
    WINDOW newest_first AS (ORDER BY time DESC)
)
SELECT (SELECT confirmed FROM walk WHERE polled >= interval '24 hours' ORDER BY time DESC LIMIT 1)

-- name: next_hour
-- The first hour with any history that is not frozen yet.
SELECT least((SELECT min(hour) FROM monster_data.hourly_coverage WHERE cluster_id = %(cluster_id)s AND hour >= since),
             (SELECT min(hour) FROM monster_data.hourly_usage WHERE cluster_id = %(cluster_id)s AND hour >= since),
             (SELECT min(hour) FROM monster_data.hourly_ends WHERE cluster_id = %(cluster_id)s AND hour >= since))
FROM coalesce(to_timestamp(%(pruned)s), '-infinity') since

-- name: next_poll
-- The same for a source other than slurmctld.
SELECT min(time) FROM monster_data.source_polls
WHERE cluster_id = %(cluster_id)s AND source = %(follows)s AND time >= coalesce(to_timestamp(%(pruned)s), '-infinity')

-- name: keep_comments
-- For the hours that are about to be frozen. A day without comments costs no pass over its allocations.
INSERT INTO monster_data.hourly_comments
SELECT commented.*
FROM (SELECT min(hour) AS since, max(hour) + interval '1 hour' AS until
      FROM monster_data.hourly_usage JOIN monster_data.clusters USING (cluster_id)
      WHERE cluster_id = %(cluster_id)s AND hour >= coalesce(pruned, '-infinity') AND hour < to_timestamp(%(frozen)s) AND commented
      HAVING count(*) > 0) hours,
     monster_data.comments_to_keep(%(cluster_id)s, since, until) commented

-- name: freeze_cluster
UPDATE monster_data.clusters SET pruned = to_timestamp(%(frozen)s) WHERE cluster_id = %(cluster_id)s

-- name: freeze_source
UPDATE monster_data.source_marks SET pruned = to_timestamp(%(frozen)s)
WHERE (cluster_id, source, part) = (%(cluster_id)s, %(follows)s, '')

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

-- name: prune_source_polls
DELETE FROM monster_data.source_polls
WHERE cluster_id = %(cluster_id)s AND source = %(follows)s AND time < to_timestamp(%(until)s)

-- name: prune_other_polls
-- The polls of a source that no series follows go with those of slurmctld.
DELETE FROM monster_data.source_polls
WHERE cluster_id = %(cluster_id)s AND source <> ALL(%(other_sources)s::text[]) AND time < to_timestamp(%(until)s)

-- name: prune_orphans
-- Allocations go with their runs, but release 0.1 could delete a run before its allocations.
DELETE FROM monster_data.allocations_closed a
WHERE cluster_id = %(cluster_id)s AND end_time < to_timestamp(%(until)s)
  AND (NOT accounted OR end_time >= coalesce(to_timestamp(%(since)s), '-infinity'))
  AND NOT EXISTS (
      SELECT FROM monster_data.jobs j
      WHERE (j.job_id, j.cluster_id, j.submit_time) = (a.job_id, a.cluster_id, a.submit_time) OFFSET 0)
