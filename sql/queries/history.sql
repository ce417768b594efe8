-- The queries behind monster/answers/. A period includes `since` and not `until`.

-- name: use_utc
-- Python subtracts two times of one zone by the clock's face, which is wrong across a change of the clocks.
SET TIME ZONE 'UTC'

-- name: extent
-- How far the cluster's detail reaches, forward and back.
SELECT last_poll_time, pruned_until FROM monster.clusters WHERE cluster = %(cluster)s

-- name: last_failure
SELECT error FROM monster.polls
WHERE cluster = %(cluster)s AND NOT saw_nodes AND time > %(since)s AND time <= %(until)s ORDER BY time DESC LIMIT 1

-- name: nodes_named
SELECT node, kind, name, start_time, end_time FROM monster.node_names
WHERE cluster = %(cluster)s AND lower(name) = ANY(%(names)s) ORDER BY start_time NULLS FIRST

-- name: all_node_names
SELECT DISTINCT name FROM monster.node_names WHERE cluster = %(cluster)s

-- name: node
-- A node as it was at the end of the period or, if that is before any poll, as first seen.
WITH names AS (
    SELECT kind, name FROM monster.node_names
    WHERE cluster = %(cluster)s AND node = %(node)s
      AND (start_time IS NULL OR start_time < %(until)s) AND (end_time IS NULL OR end_time >= %(until)s))
SELECT %(node)s::text AS node, f.hostname,
       (SELECT name FROM names WHERE kind = 'BMC name') AS bmc,
       (SELECT name FROM names WHERE kind = 'BMC address') AS bmc_address,
       (SELECT name FROM names WHERE kind = 'service tag') AS service_tag,
       f.partitions, f.cpus, f.memory_mib, f.gpus, f.gpu_model, f.features, f.boot_time
FROM (SELECT) one
LEFT JOIN (SELECT * FROM monster.node_configs WHERE cluster = %(cluster)s AND node = %(node)s
           ORDER BY CASE WHEN start_time < %(until)s THEN start_time END DESC NULLS LAST, start_time LIMIT 1) f ON true

-- name: allocations_on_nodes
-- The allocations on some nodes in a period, each with its job. A job may start and end within one second.
-- `job` is spelt as in the statement `runs`.
WITH on_nodes AS NOT MATERIALIZED (
    SELECT * FROM monster.allocations
    WHERE cluster = %(cluster)s AND node = ANY(%(nodes)s) AND start_time < %(until)s),
in_period AS (
    SELECT * FROM on_nodes WHERE end_time IS NULL
    UNION ALL
    SELECT * FROM on_nodes WHERE end_time >= %(since)s AND (end_time > %(since)s OR end_time = start_time))
SELECT CASE WHEN j.array_task_id IS NOT NULL THEN j.array_job_id || '_' || j.array_task_id
            WHEN j.array_tasks IS NOT NULL THEN j.array_job_id || '_[' || j.array_tasks || ']'
            WHEN j.het_job_id IS NOT NULL THEN j.het_job_id || '+' || j.het_job_offset
            ELSE j.job_id::text END AS job,
       a.job_id, a.submit_time, a.node, j.user_name, j.account, j.name, j.state,
       a.cpus, a.cpu_ids, a.memory_mib, a.gpus, a.gpu_model, a.gpu_indexes, a.shards,
       a.start_time, a.end_time, a.suspended, a.estimated
FROM in_period a,
     -- LIMIT 1 keeps this a look-up by key.
     LATERAL (SELECT * FROM monster.jobs
              WHERE (job_id, cluster, submit_time) = (a.job_id, a.cluster, a.submit_time) LIMIT 1) j
ORDER BY a.start_time, a.job_id, a.node

-- name: node_states
WITH states AS NOT MATERIALIZED (
    SELECT node, state, flags, reason, reason_user, reason_time, start_time, end_time, estimated, reservation
    FROM monster.node_states WHERE cluster = %(cluster)s AND node = ANY(%(nodes)s) AND start_time < %(until)s)
SELECT * FROM states WHERE end_time IS NULL UNION ALL SELECT * FROM states WHERE end_time > %(since)s
ORDER BY start_time, node

-- name: boots
SELECT DISTINCT node, boot_time AS start_time, boot_time AS end_time FROM monster.node_configs
WHERE cluster = %(cluster)s AND node = ANY(%(nodes)s) AND boot_time >= %(since)s AND boot_time < %(until)s
ORDER BY start_time, node

-- name: peaks
SELECT node, max(cpu_load) AS peak_cpu_load, max(memory_used_mib) AS peak_memory_used_mib
FROM monster.node_samples
WHERE cluster = %(cluster)s AND node = ANY(%(nodes)s) AND time >= %(since)s AND time < %(until)s
GROUP BY node

-- name: binned_samples
-- A node's peaks in each bin of the period. A bin without samples has NULLs.
SELECT bin AS start_time, bin + %(width)s::interval AS end_time, peak_cpu_load, peak_memory_used_mib
FROM generate_series(%(since)s, %(until)s - interval '1 microsecond', %(width)s::interval) bin
LEFT JOIN (SELECT date_bin(%(width)s::interval, time, %(since)s) AS bin,
                  max(cpu_load) AS peak_cpu_load, max(memory_used_mib) AS peak_memory_used_mib
           FROM monster.node_samples
           WHERE cluster = %(cluster)s AND node = %(node)s AND time >= %(since)s AND time < %(until)s
           GROUP BY 1) peaks USING (bin)
ORDER BY bin

-- name: gaps
SELECT start_time, end_time, round(hours * 3600)::bigint AS seconds, error
FROM monster.unobserved(%(since)s, %(until)s, %(cluster)s)

-- name: time_in_states
SELECT state, flags, reason, array_agg(DISTINCT node) AS nodes,
       sum(date_part('epoch', least(end_time, %(until)s) - greatest(start_time, %(since)s))) AS seconds
FROM monster.node_states
WHERE cluster = %(cluster)s AND (%(nodes)s::text[] IS NULL OR node = ANY(%(nodes)s)) AND start_time < %(until)s
  AND (end_time IS NULL OR end_time > %(since)s)
GROUP BY state, flags, reason

-- name: runs
-- The latest runs that pass every filter. A filter that is NULL passes all.
WITH matching AS NOT MATERIALIZED (
    SELECT * FROM monster.jobs
    WHERE cluster = %(cluster)s AND submit_time < %(until)s AND (end_time IS NULL OR end_time >= %(since)s)
      AND CASE WHEN %(id)s::bigint IS NULL THEN true
               WHEN %(task)s::bigint IS NOT NULL
               THEN array_job_id = %(id)s AND (array_task_id = %(task)s OR array_task_id IS NULL)
               WHEN %(component)s::bigint IS NOT NULL THEN het_job_id = %(id)s AND het_job_offset = %(component)s
               ELSE job_id = %(id)s OR array_job_id = %(id)s OR het_job_id = %(id)s END
      AND (%(users)s::text[] IS NULL OR user_name = ANY(%(users)s))
      AND (%(accounts)s::text[] IS NULL OR account = ANY(%(accounts)s))
      AND (%(partitions)s::text[] IS NULL OR string_to_array(partition, ',') && %(partitions)s::text[])
      -- As for sacct, RUNNING, PENDING and SUSPENDED with a period mean at some time in it.
      AND (%(states)s::text[] IS NULL
           OR (state = ANY(%(states)s) AND NOT (%(has_period)s AND state IN ('RUNNING', 'PENDING', 'SUSPENDED')))
           OR (flags && %(states)s::text[])
           OR (%(has_period)s AND 'RUNNING' = ANY(%(states)s) AND start_time < %(until)s
               AND (end_time IS NULL OR end_time > %(since)s OR end_time = start_time))
           OR (%(has_period)s AND 'SUSPENDED' = ANY(%(states)s) AND (job_id, submit_time) IN (
               SELECT job_id, submit_time FROM monster.allocations
               WHERE cluster = %(cluster)s AND suspended AND start_time < %(until)s
                 AND (end_time IS NULL OR end_time > %(since)s)))
           OR (%(has_period)s AND 'PENDING' = ANY(%(states)s)
               AND coalesce(start_time, end_time, 'infinity') > greatest(submit_time, %(since)s)))),
on_nodes AS NOT MATERIALIZED (
    SELECT job_id, submit_time, start_time, end_time FROM monster.allocations
    WHERE cluster = %(cluster)s AND node = ANY(%(nodes)s::text[]) AND start_time < %(until)s),
in_period AS (
    SELECT job_id, submit_time FROM on_nodes WHERE end_time IS NULL
    UNION ALL
    SELECT job_id, submit_time FROM on_nodes
    WHERE end_time >= %(since)s AND (end_time > %(since)s OR end_time = start_time)),
-- Only one branch has rows. With OR, the server would test every job and not look up those on the nodes.
latest AS (
    (SELECT * FROM matching WHERE %(nodes)s::text[] IS NULL
     ORDER BY submit_time DESC, job_id DESC LIMIT %(limit)s)
    UNION ALL
    (SELECT * FROM matching WHERE %(nodes)s::text[] IS NOT NULL AND (job_id, submit_time) IN (SELECT * FROM in_period)
     ORDER BY submit_time DESC, job_id DESC LIMIT %(limit)s))
-- `job` is spelt as squeue and sacct spell it.
SELECT CASE WHEN j.array_task_id IS NOT NULL THEN j.array_job_id || '_' || j.array_task_id
            WHEN j.array_tasks IS NOT NULL THEN j.array_job_id || '_[' || j.array_tasks || ']'
            WHEN j.het_job_id IS NOT NULL THEN j.het_job_id || '+' || j.het_job_offset
            ELSE j.job_id::text END AS job,
       job_id, submit_time, name, user_name, account, partition, qos, state, reason,
       exit_code, exit_signal, eligible_time, start_time, end_time,
       CASE WHEN NOT start_estimated
            THEN date_part('epoch', coalesce(start_time, end_time, greatest(%(last_poll)s, submit_time)) - submit_time)
       END AS wait_seconds,
       coalesce(r.elapsed_seconds, j.elapsed_seconds) AS elapsed_seconds,
       time_limit_minutes, node_count, node_list, cpus, memory_mib, gpus, gpu_model, restarts,
       cpu_seconds, max_rss_mib, used_memory_mib, energy_joules,
       cpu_efficiency, memory_efficiency, gpu_efficiency, time_limit_use,
       array_job_id, array_task_id, array_tasks, array_task_count, het_job_id, het_job_offset, estimated, source,
       start_estimated, state_description, cancelled_by, cancelled_by_name, details_time
FROM latest j
LEFT JOIN monster.running_times r USING (cluster, job_id, submit_time)
ORDER BY submit_time, coalesce(array_job_id, job_id), array_task_id, job_id

-- name: names_in_jobs
-- Every name in a column of jobs, where a value may list several.
SELECT DISTINCT unnest(string_to_array(value, ',')) AS name
FROM (SELECT DISTINCT {column} AS value FROM monster.jobs WHERE cluster = %(cluster)s) distinct_values

-- name: all_partitions
SELECT DISTINCT partition AS name FROM monster.partitions WHERE cluster = %(cluster)s

-- name: waits
SELECT job_id, submit_time, reason, start_time, end_time,
       date_part('epoch', coalesce(end_time, greatest(%(last_poll)s, start_time)) - start_time) AS seconds, estimated
FROM monster.pending_reasons WHERE cluster = %(cluster)s AND job_id = ANY(%(ids)s::bigint[]) ORDER BY start_time, job_id

-- name: allocations_of_jobs
SELECT job_id, submit_time, node, bmc, service_tag, cpus, cpu_ids, memory_mib, gpus, gpu_model, gpu_indexes, shards,
       start_time, end_time, suspended, estimated
FROM monster.allocations WHERE cluster = %(cluster)s AND job_id = ANY(%(ids)s::bigint[]) ORDER BY start_time, job_id, node

-- name: steps
SELECT job_id, submit_time, step, name, state, exit_code, exit_signal, start_time, end_time,
       date_part('epoch', end_time - start_time) AS elapsed_seconds, tasks, cpu_seconds, max_rss_mib, total_rss_mib,
       energy_joules
FROM monster.steps WHERE cluster = %(cluster)s AND job_id = ANY(%(ids)s::bigint[])
ORDER BY submit_time, job_id, start_time, step ~ '^\d', length(step), step
