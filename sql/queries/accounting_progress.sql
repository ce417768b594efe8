-- name: progress
-- The time up to which slurmdbd has been read, the last poll that gave jobs, and the last poll at which slurmctld
-- held no records back for slurmdbd. Without any diagnostics, it is taken to hold none back.
SELECT accounted.until, c.jobs_seen, coalesce(delivered.until, c.jobs_seen)
FROM monster_data.clusters c
CROSS JOIN LATERAL (
    SELECT coalesce(c.accounted_until, (SELECT min(time) FROM monster_data.polls p WHERE p.cluster_id = c.cluster_id))
) accounted (until)
LEFT JOIN LATERAL (
    SELECT coalesce(max(d.time) FILTER (WHERE coalesce(d.dbd_queue, 0) = 0), accounted.until)
    FROM monster_data.diagnostics d
    WHERE d.cluster_id = c.cluster_id AND d.time BETWEEN accounted.until AND c.jobs_seen
    HAVING count(*) > 0
) delivered (until) ON true
WHERE c.name = %s AND c.jobs_seen IS NOT NULL

-- name: note_complete
-- Moves the end of what has been read, unless that would leave a hole before the period.
UPDATE monster_data.clusters c SET accounted_until = greatest(accounted_until, to_timestamp(%(until)s))
WHERE cluster_id = %(cluster_id)s AND to_timestamp(%(since)s) <= coalesce(
    accounted_until, (SELECT min(time) FROM monster_data.polls p WHERE p.cluster_id = c.cluster_id))

-- name: unaccounted_runs
-- A page of the runs that polls saw end and that accounting has not given, the newest first.
SELECT end_time, job_id, submit_time FROM monster_data.jobs
WHERE cluster_id = (SELECT cluster_id FROM monster_data.clusters WHERE name = %(cluster)s)
  AND polled AND NOT accounted
  AND end_time BETWEEN to_timestamp(%(since)s) AND to_timestamp(%(end_time)s)
  AND (end_time, job_id) < (to_timestamp(%(end_time)s), %(job_id)s)
ORDER BY end_time DESC, job_id DESC LIMIT %(limit)s

-- name: unreadable_periods
-- Those that have waited longest to be asked for again.
SELECT start_time, end_time, job_ids FROM monster_data.unreadable_periods
WHERE cluster_id = (SELECT cluster_id FROM monster_data.clusters WHERE name = %s)
ORDER BY asked_time, start_time LIMIT %s

-- name: note_unreadable
INSERT INTO monster_data.unreadable_periods (cluster_id, start_time, end_time, job_ids, asked_time)
VALUES (%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s), %(job_ids)s::bigint[], to_timestamp(%(now)s))
ON CONFLICT (cluster_id, start_time, end_time) DO UPDATE SET job_ids = excluded.job_ids, asked_time = excluded.asked_time

-- name: forget_unreadable
DELETE FROM monster_data.unreadable_periods
WHERE cluster_id = %(cluster_id)s AND start_time = to_timestamp(%(since)s) AND end_time = to_timestamp(%(until)s)

-- name: interrupted_backfill
SELECT backfilled_from, backfilled_until FROM monster_data.clusters WHERE name = %s AND backfilled_from IS NOT NULL

-- name: note_backfill
UPDATE monster_data.clusters SET backfilled_from = to_timestamp(%s), backfilled_until = to_timestamp(%s)
WHERE name = %s
