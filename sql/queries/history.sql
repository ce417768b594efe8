-- The queries behind monster/answers/. A period includes `since` and not `until`.

-- name: use_utc
-- Python subtracts two times of one zone by the clock's face, which is wrong across a change of the clocks.
SET TIME ZONE 'UTC'

-- name: extent
-- How far the cluster's detail reaches, forward and back.
SELECT c.last_poll_time, c.pruned_until, b.last_poll_time, b.pruned_until
FROM monster.clusters c JOIN monster.bmc_bounds b USING (cluster) WHERE cluster = %(cluster)s

-- name: imported
SELECT imported_hours FROM monster.coverage(%(since)s, %(until)s, %(cluster)s) WHERE imported_hours > 0

-- name: last_failure
SELECT error FROM monster.polls
WHERE cluster = %(cluster)s AND NOT saw_nodes AND time > %(since)s AND time <= %(until)s ORDER BY time DESC LIMIT 1

-- name: nodes_named
SELECT node, kind, name, start_time, end_time FROM monster.node_names
WHERE cluster = %(cluster)s AND lower(name) = ANY(%(names)s) ORDER BY start_time NULLS FIRST

-- name: nodes_polled_at
-- Without polls of Slurm the mapping is not stored, and a BMC is known only by where it was asked.
SELECT node, 'BMC address' AS kind, name, start_time, end_time
FROM monster.bmc_states, LATERAL (VALUES (address), (substring(address FROM '^([^:]+):\d+$'))) names (name)
WHERE cluster = %(cluster)s AND lower(name) = ANY(%(names)s) ORDER BY start_time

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
       coalesce((SELECT name FROM names WHERE kind = 'BMC address'),
                nullif(d.address, (SELECT name FROM names WHERE kind = 'BMC name'))) AS bmc_address,
       (SELECT name FROM names WHERE kind IN ('service tag', 'reported service tag') ORDER BY kind DESC LIMIT 1) AS service_tag,
       f.partitions, f.cpus, f.memory_mib, f.gpus, f.gpu_model, f.features, f.boot_time,
       d.manufacturer, d.model, d.service_tag AS reported_service_tag, d.bios_version, d.bmc_version, d.power_state, d.health,
       d.rack, d.purchased, d.warranty_end, d.problem AS bmc_problem, d.error AS bmc_error, d.warning AS bmc_warning,
       d.since AS bmc_since
FROM monster.node_details(%(node)s, %(until)s - interval '1 microsecond', %(cluster)s) d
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

-- name: peak_temperatures
SELECT node, peak_inlet_celsius, peak_cpu_celsius, peak_gpu_celsius, whole_hours AS celsius_of_whole_hours
FROM monster.peak_temperatures(%(since)s, %(until)s, %(cluster)s, %(nodes)s)

-- name: sensors
SELECT time, sensor, kind, component, value, unit, pushed
FROM monster.node_sensors(%(node)s, %(until)s - interval '1 microsecond', %(cluster)s)

-- name: hardware_events_of_node
SELECT node, time, estimated, severity, message, message_id, log, job_ids
FROM monster.hardware_events(%(since)s, %(until)s, %(cluster)s, ARRAY[%(node)s], any_severity => true)

-- name: hardware_events_of_jobs
SELECT job_id, submit_time, node, time, estimated, severity, message, message_id, log, after_end
FROM unnest(%(ids)s::bigint[]) id, monster.job_hardware_events(id, %(cluster)s) ORDER BY time, node, job_id

-- name: binned_samples
-- A node's peaks in each bin of the period. A bin without samples has NULLs.
SELECT bin AS start_time, bin + %(width)s::interval AS end_time, peak_cpu_load, peak_memory_used_mib, peak_watts, power_source
FROM generate_series(%(since)s, %(until)s - interval '1 microsecond', %(width)s::interval) bin
LEFT JOIN (SELECT date_bin(%(width)s::interval, time, %(since)s) AS bin,
                  max(cpu_load) AS peak_cpu_load, max(memory_used_mib) AS peak_memory_used_mib
           FROM monster.node_samples
           WHERE cluster = %(cluster)s AND node = %(node)s AND time >= %(since)s AND time < %(until)s
           GROUP BY 1) peaks USING (bin)
LEFT JOIN (SELECT date_bin(%(width)s::interval, time, %(since)s) AS bin, max(watts) AS peak_watts,
                  CASE WHEN min(source) = max(source) THEN min(source) ELSE 'mixed' END AS power_source
           FROM monster.node_power
           WHERE cluster = %(cluster)s AND node = %(node)s AND time >= %(since)s AND time < %(until)s
           GROUP BY 1) power USING (bin)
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
WITH below AS MATERIALIZED (SELECT account, during FROM monster.sub_accounts(%(accounts)s, %(cluster)s)),
matching AS NOT MATERIALIZED (
    SELECT * FROM monster.jobs
    WHERE cluster = %(cluster)s AND submit_time < %(until)s AND (end_time IS NULL OR end_time >= %(since)s)
      AND CASE WHEN %(id)s::bigint IS NULL THEN true
               WHEN %(task)s::bigint IS NOT NULL
               THEN array_job_id = %(id)s AND (array_task_id = %(task)s OR array_task_id IS NULL)
               WHEN %(component)s::bigint IS NOT NULL THEN het_job_id = %(id)s AND het_job_offset = %(component)s
               ELSE job_id = %(id)s OR array_job_id = %(id)s OR het_job_id = %(id)s END
      AND (%(users)s::text[] IS NULL OR user_name = ANY(%(users)s))
      -- A run counts if its account was below at any time that it ran. Only an account that moved needs that search.
      AND (%(accounts)s::text[] IS NULL OR 'root' = ANY(%(accounts)s)
           OR (account IN (SELECT account FROM below)
               AND (account IN (SELECT account FROM below WHERE during @> tstzrange('-infinity', 'infinity'))
                    OR EXISTS (SELECT FROM below b WHERE b.account = jobs.account AND b.during && tstzrange(
                        least(coalesce(start_time, submit_time), end_time), end_time, '[]')))))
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

-- name: all_accounts
SELECT DISTINCT account FROM monster.accounts WHERE cluster = %(cluster)s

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

-- name: energy_of_jobs
SELECT job_id, submit_time, kwh, coverage AS energy_coverage, estimated AS energy_estimated, source AS energy_source,
       mean_watts, peak_watts
FROM monster.job_energy WHERE cluster = %(cluster)s AND job_id = ANY(%(ids)s::bigint[])

-- name: power_of_run
SELECT time, watts, source FROM monster.job_power(%(id)s, %(submitted)s, %(step)s, %(cluster)s)

-- name: power_at
SELECT kind, name, watts / 1000 AS kw, slurm_watts / 1000 AS slurm_kw, source, nodes, nodes_without_reading
FROM monster.power_at(%(since)s, %(by)s, %(cluster)s)

-- name: power_by
-- An open start is that of the readings.
SELECT kind, name, kwh, mean_kw, peak_kw, slurm_kwh, source, nodes, coverage
FROM monster.power_by(CASE WHEN %(since)s > 'epoch'::timestamptz THEN %(since)s ELSE '-infinity' END, %(until)s, %(by)s, %(cluster)s)

-- name: energy_of_nodes
SELECT node, rack, measured_kwh, job_kwh, idle_kwh, unknown_kwh, uncovered_seconds
FROM monster.energy(CASE WHEN %(since)s > 'epoch'::timestamptz THEN %(since)s ELSE '-infinity' END, %(until)s, %(cluster)s)

-- name: commonest_bmc_error
SELECT min(error) AS error FROM monster.bmc_states
WHERE cluster = %(cluster)s AND error IS NOT NULL AND start_time < %(until)s AND (end_time IS NULL OR end_time > %(since)s)
GROUP BY problem ORDER BY count(*) DESC LIMIT 1

-- name: steps
SELECT job_id, submit_time, step, name, state, exit_code, exit_signal, start_time, end_time,
       date_part('epoch', end_time - start_time) AS elapsed_seconds, tasks, cpu_seconds, max_rss_mib, total_rss_mib,
       energy_joules
FROM monster.steps WHERE cluster = %(cluster)s AND job_id = ANY(%(ids)s::bigint[])
ORDER BY submit_time, job_id, start_time, step ~ '^\d', length(step), step
