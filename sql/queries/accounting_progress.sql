-- name: progress
-- The last column is the last poll at which slurmctld held no records back for slurmdbd.
SELECT since, jobs_seen, coalesce((
    SELECT coalesce(max(time) FILTER (WHERE coalesce(dbd_queue, 0) = 0), since) FROM monster_data.diagnostics d
    WHERE d.cluster_id = c.cluster_id AND time BETWEEN since AND jobs_seen HAVING count(*) > 0), jobs_seen)
FROM monster_data.clusters c, LATERAL (
    SELECT coalesce(accounted_until, (SELECT min(time) FROM monster_data.polls p WHERE p.cluster_id = c.cluster_id))
) accounted (since)
WHERE name = %s AND jobs_seen IS NOT NULL

-- name: note_complete
UPDATE monster_data.clusters c SET accounted_until = greatest(accounted_until, to_timestamp(%(until)s))
WHERE cluster_id = %(cluster_id)s AND to_timestamp(%(since)s) <= coalesce(
    accounted_until, (SELECT min(time) FROM monster_data.polls p WHERE p.cluster_id = c.cluster_id))

-- name: lacking_runs
SELECT end_time, job_id, submit_time FROM monster_data.jobs
WHERE cluster_id = (SELECT cluster_id FROM monster_data.clusters WHERE name = %(cluster)s)
  AND polled AND NOT accounted
  AND end_time BETWEEN to_timestamp(%(since)s) AND to_timestamp(%(end_time)s)
  AND (end_time, job_id) < (to_timestamp(%(end_time)s), %(job_id)s)
ORDER BY end_time DESC, job_id DESC LIMIT %(limit)s

-- name: interrupted_backfill
SELECT backfilled_from, backfilled_until FROM monster_data.clusters WHERE name = %s AND backfilled_from IS NOT NULL

-- name: note_backfill
UPDATE monster_data.clusters SET backfilled_from = to_timestamp(%s), backfilled_until = to_timestamp(%s)
WHERE name = %s
