-- name: cluster_at_address
SELECT (SELECT name FROM monster_data.clusters WHERE address = %s ORDER BY mark DESC NULLS LAST LIMIT 1)

-- name: jobs_seen
SELECT (SELECT jobs_seen FROM monster_data.clusters WHERE name = %s)

-- name: add_cluster
INSERT INTO monster_data.clusters (name) VALUES (%s) ON CONFLICT DO NOTHING

-- name: lock_cluster
SELECT cluster_id, mark, jobs_seen, revision, clock_lead, slurm_time, address
FROM monster_data.clusters WHERE name = %s FOR UPDATE

-- name: advance
-- Also marks the rollups for recomputing from the first change on. least() and greatest() pass over NULL.
UPDATE monster_data.clusters
SET mark = to_timestamp(%(mark)s), jobs_seen = to_timestamp(%(jobs_seen)s), revision = %(revision)s,
    clock_lead = %(clock_lead)s, slurm_time = to_timestamp(%(slurm_time)s), address = %(address)s,
    queue_time = to_timestamp(%(queue_time)s),
    polls_rolled = greatest(pruned, least(polls_rolled, monster_data.hour(to_timestamp(%(polls_changed)s)))),
    usage_rolled = greatest(pruned, least(usage_rolled, monster_data.hour(to_timestamp(%(usage_changed)s))))
WHERE cluster_id = %(cluster_id)s

-- name: add_poll
-- A poll that gave data replaces one of the same second that gave none.
INSERT INTO monster_data.polls AS p (
    cluster_id, time, duration_seconds, interval_seconds, rejected, clamped, saw_nodes, saw_jobs,
    api_version, slurm_version, error, unreadable_fields)
VALUES (
    %(cluster_id)s, to_timestamp(%(time)s), %(duration_seconds)s, %(interval_seconds)s, %(rejected)s, %(clamped)s,
    %(saw_nodes)s, %(saw_jobs)s, %(api_version)s, %(slurm_version)s, %(error)s, %(unreadable_fields)s)
ON CONFLICT (cluster_id, time) DO UPDATE
SET (duration_seconds, interval_seconds, rejected, clamped, saw_nodes, saw_jobs, api_version, slurm_version, error,
     unreadable_fields) = (
    excluded.duration_seconds, excluded.interval_seconds, excluded.rejected, excluded.clamped, excluded.saw_nodes,
    excluded.saw_jobs, excluded.api_version, excluded.slurm_version, excluded.error, excluded.unreadable_fields)
WHERE excluded.saw_nodes AND NOT p.saw_nodes

-- name: was_observed
SELECT EXISTS (
    SELECT FROM monster_data.polls
    WHERE cluster_id = %(cluster_id)s AND saw_nodes
      AND time BETWEEN to_timestamp(%(time)s - %(margin)s) AND to_timestamp(%(time)s + %(margin)s))

-- name: add_rejection
INSERT INTO monster_data.rejections (cluster_id, time, kind, identity, reason, excerpt)
VALUES (%s, to_timestamp(%s), %s, %s, %s, %s)
ON CONFLICT DO NOTHING

-- name: trim_rejections
DELETE FROM monster_data.rejections
WHERE ctid IN (SELECT ctid FROM monster_data.rejections WHERE cluster_id = %s ORDER BY time DESC OFFSET %s)

-- name: node_ids
SELECT name, node_id FROM monster_data.nodes WHERE cluster_id = %s

-- name: add_nodes
INSERT INTO monster_data.nodes (cluster_id, name)
SELECT %s, name FROM unnest(%s::text[]) WITH ORDINALITY AS given (name, position) ORDER BY position
-- Accounting may have added it meanwhile.
ON CONFLICT (name, cluster_id) DO UPDATE SET name = excluded.name
RETURNING name, node_id

-- name: listed_runs
-- LIMIT keeps this a look-up by key. A hash join would read every job ever stored.
SELECT l.priority, l.details_time, j.*
FROM monster_data.listed_jobs l, LATERAL (
    SELECT {columns} FROM monster_data.jobs
    WHERE (job_id, cluster_id, submit_time) = (l.job_id, l.cluster_id, l.submit_time) LIMIT 1) j
WHERE l.cluster_id = %s

-- name: queue_time
SELECT queue_time FROM monster_data.clusters WHERE cluster_id = %s

-- name: runs_by_id
SELECT {columns} FROM monster_data.jobs WHERE cluster_id = %s AND job_id = ANY(%s::bigint[])

-- name: upsert_runs
-- What accounting said of a run while it ran does not cover its end.
INSERT INTO monster_data.jobs AS j ({columns})
SELECT {columns} FROM {stage}
ON CONFLICT (job_id, cluster_id, submit_time) DO UPDATE SET ({columns}) = ({excluded}), import_id = NULL,
    accounted = j.accounted AND (j.end_time IS NOT NULL OR excluded.end_time IS NULL)

-- name: unlist_runs
-- A run takes its last priority with it.
WITH gone AS (
    DELETE FROM monster_data.listed_jobs WHERE cluster_id = %s AND job_id = ANY(%s::bigint[]) RETURNING *)
UPDATE monster_data.jobs j SET priority = gone.priority
FROM gone
WHERE (j.job_id, j.cluster_id, j.submit_time) = (gone.job_id, gone.cluster_id, gone.submit_time)
  AND j.priority <> gone.priority

-- name: list_runs
MERGE INTO monster_data.listed_jobs l
USING {stage} given ON (l.job_id, l.cluster_id) = (given.job_id, given.cluster_id)
WHEN MATCHED THEN UPDATE SET submit_time = given.submit_time, priority = given.priority, details_time = given.details_time
WHEN NOT MATCHED THEN INSERT (job_id, cluster_id, submit_time, priority, details_time)
    VALUES (given.job_id, given.cluster_id, given.submit_time, given.priority, given.details_time)

-- name: drop_accounted_allocations
-- Accounting's even split gives way to the shares that a poll has seen.
DELETE FROM monster_data.allocations_closed a
USING unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[], %(node_ids)s::integer[]) AS seen (job_id, time, node_id)
WHERE a.cluster_id = %(cluster_id)s AND a.job_id = ANY(%(job_ids)s::bigint[]) AND a.accounted
  AND (a.job_id, a.submit_time) = (seen.job_id, to_timestamp(seen.time)) AND a.node_id IN (0, seen.node_id)
  AND a.end_time BETWEEN to_timestamp(%(first_end)s) AND to_timestamp(%(last_end)s)

-- name: end_unlisted
-- Runs that accounting gave as unfinished, and that Slurm no longer has.
UPDATE monster_data.jobs j
SET state = 'UNKNOWN', estimated = true, end_time = coalesce((
    SELECT max(end_time) FROM monster_data.allocations_closed a
    WHERE (a.job_id, a.cluster_id, a.submit_time) = (j.job_id, j.cluster_id, j.submit_time)), submit_time)
WHERE cluster_id = %s AND end_time IS NULL AND NOT polled AND submit_time < to_timestamp(%s)
RETURNING end_time
