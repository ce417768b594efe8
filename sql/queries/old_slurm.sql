-- Reads the schema slurm of MonSter or Omnia. It may be PostgreSQL 12.

-- name: samples
SELECT array_agg(timestamp), array_agg(coalesce(nodeid::integer, -1)), array_agg(coalesce(value::bigint, -1)) FROM {rows} t

-- name: percentages
-- NaN sorts above every number.
SELECT array_agg(timestamp), array_agg(coalesce(nodeid::integer, -1)),
       array_agg(CASE WHEN value >= 0 AND value <= 100 THEN (value * 100::float8)::integer ELSE -1 END)
FROM {rows} t

-- name: states
SELECT coalesce(value::text, ''), array_send(array_agg(timestamp)), array_send(array_agg(coalesce(nodeid::integer, -1)))
FROM {rows} t GROUP BY value

-- name: nodeids
SELECT DISTINCT nodeid FROM {rows} t

-- name: sightings
-- For each job, node and hour since the slice began: the minutes in which they were seen together, as bits.
-- A row of the table counts with its first job.
SELECT array_agg(job_id), array_agg(nodeid), array_agg(cpus), array_agg(hour), array_agg(minutes), array_agg(rows)
FROM (
    SELECT coalesce(j.job_id::bigint, -1) AS job_id, coalesce(nodeid::integer, -1) AS nodeid,
           coalesce(j.cpus::integer, 0) AS cpus, hour, bit_or(minutes) AS minutes,
           coalesce(sum(rows) FILTER (WHERE coalesce(place, 1) = 1), 0)::bigint AS rows
    FROM (SELECT nodeid, jobs, cpus, minute / 60 AS hour, bit_or(1::bigint << (minute % 60)) AS minutes, count(*) AS rows
          FROM (SELECT nodeid, jobs, cpus, floor((date_part('epoch', timestamp) - {since}::float8) / 60)::integer AS minute
                FROM {rows} t OFFSET 0) m
          GROUP BY 1, 2, 3, 4) alike
    LEFT JOIN unnest(jobs, alike.cpus) WITH ORDINALITY j (job_id, cpus, place) ON true
    GROUP BY 1, 2, 3, 4) seen

-- name: job_time
-- The time under which a row of slurm.jobs is read: when it last changed, as far as it tells.
CASE WHEN submit_time > 0 AND submit_time <= {now} THEN
    CASE WHEN end_time BETWEEN submit_time AND {now} AND job_state::text !~* 'PENDING|RUNNING|SUSPENDED|REQUEUE' THEN end_time
         WHEN start_time BETWEEN submit_time AND {now} AND job_state::text !~* 'PENDING' THEN start_time
         ELSE submit_time END END

-- name: job_groups
-- The table has an index only on the ids, which rise with time until they wrap. This says which ids a time may have.
SELECT min(job_id), max(job_id), min(time), max(time), count(*) - count(time)
FROM (SELECT job_id, {time} AS time FROM slurm.jobs OFFSET 0) j GROUP BY job_id / 512

-- name: job_extent
SELECT min(time), max(time), count(*)
FROM unnest(%(firsts)s::bigint[], %(lasts)s::bigint[]) g (first, last),
     LATERAL (SELECT {time} AS time FROM slurm.jobs WHERE job_id BETWEEN first AND last OFFSET 0) j
WHERE time >= %(since)s AND time < %(until)s

-- name: jobs
-- The rows of a period, and then the other rows of some ids. The first column tells which.
WITH of_period AS MATERIALIZED (
    SELECT j.* FROM unnest(%(firsts)s::bigint[], %(lasts)s::bigint[]) g (first, last), LATERAL (
        SELECT * FROM slurm.jobs
        WHERE job_id BETWEEN first AND last AND {time} BETWEEN %(since)s AND %(until)s - 1 OFFSET 0) j)
SELECT is_of_period, job_id, coalesce({state}, '{{}}'), coalesce(nodes::text[], '{{}}'), {columns}
FROM (SELECT true AS is_of_period, * FROM of_period
      UNION ALL
      SELECT false, * FROM slurm.jobs
      WHERE job_id = ANY(ARRAY(SELECT unnest(%(job_ids)s::integer[]) EXCEPT SELECT job_id FROM of_period))) j

-- name: state_list
job_state

-- name: state_word
ARRAY[job_state]

-- name: clusters
SELECT DISTINCT cluster FROM (SELECT cluster FROM slurm.jobs ORDER BY job_id DESC LIMIT 10000) j WHERE cluster <> '' ORDER BY 1

-- name: nodes_of_jobs
SELECT DISTINCT unnest(nodes)::text FROM slurm.jobs

-- name: batch_hosts
-- The old layout maps the names in `nodes`, but leaves batch_host as Slurm gave it. Only `nodes` is updated, so the
-- two are of one run only if that started at once. A pair counts if most jobs of each of its names have it.
SELECT mapped, host
FROM (SELECT nodes[1]::text AS mapped, batch_host::text AS host,
             count(*) > sum(count(*)) OVER (PARTITION BY nodes[1]) / 2
                 AND count(*) > sum(count(*)) OVER (PARTITION BY batch_host) / 2 AS prevails
      FROM slurm.jobs
      WHERE batch_flag AND restart_cnt = 0 AND batch_host <> '' AND nodes[1] IS NOT NULL
        AND start_time::bigint - submit_time BETWEEN 0 AND 120
      GROUP BY nodes[1], batch_host) pairs
WHERE prevails
