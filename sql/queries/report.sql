-- The report reads only schema monster, so the read-only role can make it.
-- A statement's columns are the fields of the class that its rows are read into.

-- name: bounds
SELECT first_time, last_time, first_poll, whole_from, jobs_seen, detail_from, outages_from, sealed
FROM monster.history_bounds JOIN monster.retention() USING (cluster)
WHERE cluster = %(cluster)s AND first_time IS NOT NULL AND last_time IS NOT NULL

-- name: has_partition
SELECT EXISTS (SELECT FROM monster.partitions WHERE cluster = %(cluster)s AND partition = %(partition)s)
    OR EXISTS (SELECT FROM monster.hourly_usage WHERE cluster = %(cluster)s AND partition = %(partition)s) AS found

-- name: partitions
SELECT partition FROM monster.partitions WHERE cluster = %(cluster)s
UNION SELECT partition FROM monster.hourly_usage WHERE cluster = %(cluster)s AND partition IS NOT NULL
ORDER BY 1

-- name: coverage
SELECT coalesce(max((observed_hours - imported_hours) / nullif(hours, 0)), 0) AS share FROM monster.coverage(%(since)s, %(until)s, %(cluster)s)

-- name: capacity
SELECT resource, gpu_model, total_hours, allocated_hours, idle_hours, unallocatable_hours, reserved_hours,
       maintenance_hours, powered_down_hours, down_hours, unobserved_hours, lacking_cpus_hours, lacking_memory_hours,
       lacking_gpus_hours, held_exclusively_hours, overallocated_hours
FROM monster.capacity_hours(%(since)s, %(until)s, %(cluster)s, %(partition)s::text IS NOT NULL)
WHERE partition IS NOT DISTINCT FROM %(partition)s AND resource <> 'node' AND total_hours > 0
ORDER BY array_position('{cpu,memory,gpu}', resource), total_hours DESC

-- name: demand
SELECT start_time, sum(running_cpus) AS running_cpus, sum(waiting_cpus) AS waiting_cpus,
       sum(running_gpus) AS running_gpus, sum(waiting_gpus) AS waiting_gpus
FROM monster.demand(%(since)s, %(until)s, %(cluster)s, %(unit)s, %(zone)s)
WHERE %(partition)s::text IS NULL OR partition = %(partition)s
GROUP BY start_time

-- name: installed
SELECT start_time, end_time,
       (SELECT coalesce(max((observed_hours - imported_hours) / nullif(hours, 0)), 0)
        FROM monster.coverage(start_time, end_time, %(cluster)s)) AS observed_share,
       c.cpu_hours / h.hours AS cpus, c.gpu_hours / h.hours AS gpus
FROM monster.periods(%(since)s, %(until)s, %(unit)s, %(zone)s),
     LATERAL (SELECT date_part('epoch', end_time - start_time) / 3600 AS hours) h,
     LATERAL (SELECT sum(total_hours) FILTER (WHERE resource = 'cpu') AS cpu_hours,
                     sum(total_hours) FILTER (WHERE resource = 'gpu') AS gpu_hours
              FROM monster.capacity_hours(start_time, end_time, %(cluster)s, %(partition)s::text IS NOT NULL)
              WHERE partition IS NOT DISTINCT FROM %(partition)s) c
ORDER BY 1

-- name: waits
SELECT partition, up_to_cpus, runs::bigint, submit_median_seconds, submit_p95_seconds, eligible_median_seconds,
       eligible_p95_seconds, unknown_runs
FROM monster.wait_percentiles(
    %(since)s, %(until)s, %(cluster)s, by_partition => %(split)s, by_size => %(split)s,
    in_partitions => CASE WHEN %(partition)s::text IS NOT NULL THEN ARRAY[%(partition)s] END)

-- name: pending
SELECT reason_kind, reason, job_hours
FROM monster.pending_hours(%(since)s, %(until)s, %(cluster)s, %(partition)s::text IS NOT NULL)
WHERE partition IS NOT DISTINCT FROM %(partition)s AND job_hours > 0
ORDER BY job_hours DESC

-- name: usage
SELECT account, user_name, gpu_model, kind, cpu_hours, memory_gib_hours, gpu_hours, billing_hours, shard_hours, cost, rates,
       incomplete
FROM monster.charges(
    %(since)s, %(until)s, '{account,user,gpu_model}', ARRAY[%(cluster)s], in_accounts => %(accounts)s,
    in_partitions => CASE WHEN %(partition)s::text IS NOT NULL THEN ARRAY[%(partition)s] END, price_list => %(prices)s,
    with_kwh => false)

-- name: currency
-- No row without rates.
SELECT currency FROM monster.rates(ARRAY[%(cluster)s], %(prices)s) LIMIT 1

-- name: charge_caveats
-- A report's own period may reach a second past the history.
SELECT message FROM monster.charge_caveats(%(since)s, %(until)s, ARRAY[%(cluster)s])
WHERE (hours * 3600 <= 1) IS NOT TRUE AND (%(accounts)s::text[] IS NOT NULL OR caveat NOT IN ('tree_assumed', 'tree_unknown'))

-- name: account_names
SELECT account AS name FROM monster.accounts WHERE cluster = %(cluster)s
UNION SELECT account FROM monster.usage_hours('-infinity', 'infinity', %(cluster)s) WHERE account IS NOT NULL

-- name: waste
SELECT user_name, state, sum(runs)::bigint AS runs, sum(cpu_hours) AS cpu_hours, sum(failed_cpu_hours) AS failed_cpu_hours,
       sum(measured_cpu_hours) AS measured_cpu_hours, sum(unused_cpu_hours) AS unused_cpu_hours,
       sum(measured_memory_mib_hours) / 1024 AS measured_memory_hours,
       sum(unused_memory_mib_hours) / 1024 AS unused_memory_hours,
       sum(measured_gpu_hours) AS measured_gpu_hours, sum(unused_gpu_hours) AS unused_gpu_hours,
       sum(lost_runs)::bigint AS lost_runs, sum(lost_cpu_hours) AS lost_cpu_hours
FROM monster.waste(%(since)s, %(until)s, %(cluster)s, %(accounts)s, from_sums => true)
WHERE %(partition)s::text IS NULL OR %(partition)s = split_part(partition, ',', 1)
GROUP BY 1, 2 ORDER BY 1, 2

-- name: late_runs
-- The caller narrows the period to the sealed hours.
SELECT count(*) AS runs
FROM monster.jobs
WHERE cluster = %(cluster)s AND source = 'accounting' AND end_time >= %(since)s AND submit_time < %(until)s
  AND end_time < (SELECT detail_from - interval '24 hours' FROM monster.retention(%(cluster)s))
  AND (%(partition)s::text IS NULL OR partition = %(partition)s)

-- name: availability
SELECT sum(up_hours) / nullif(sum(up_hours + outage_hours), 0) AS availability, sum(outage_hours) AS outage_node_hours,
       sum(up_hours) / nullif(sum(outages)::float8, 0) AS mtbf_hours,
       sum(repair_hours) / nullif(sum(repairs)::float8, 0) AS mttr_hours
FROM monster.availability(%(since)s, %(until)s, %(cluster)s)
WHERE %(partition)s::text IS NULL OR %(partition)s = ANY(partitions)

-- name: outages
SELECT node, bmc, service_tag, reason, hours, cpu_hours, gpu_hours, job_ids
FROM monster.outages(%(since)s, %(until)s, %(cluster)s)
WHERE %(partition)s::text IS NULL OR %(partition)s = ANY(partitions)
ORDER BY start_time

-- name: inventory
SELECT node_type AS label, partitions, nodes, cpus, memory_mib, gpu_models, gpu_counts
FROM monster.inventory(%(until)s, %(cluster)s)

-- name: weeks
-- Where retention has deleted the jobs of a week, its rollup shows whether accounting knew them.
SELECT w.start_time, w.end_time, c.share AS observed_share, c.jobs_share AS jobs_observed_share,
       w.end_time = (date_trunc('week', w.start_time AT TIME ZONE %(zone)s) + interval '7 days') AT TIME ZONE %(zone)s
           AND w.start_time = date_trunc('week', w.start_time, %(zone)s) AS whole,
       c.jobs_share < 1 AND (
           EXISTS (SELECT FROM monster.jobs j WHERE j.cluster = %(cluster)s AND j.source <> 'polls'
                   AND j.end_time >= w.start_time AND j.end_time < w.end_time)
           OR EXISTS (SELECT FROM monster.outcomes(w.start_time, w.end_time, %(cluster)s)
                      WHERE accounted_runs > 0 OR c.share = 0)) AS accounted
FROM monster.periods(%(since)s, %(until)s, 'week', %(zone)s) w,
     LATERAL (SELECT coalesce(max((observed_hours - imported_hours) / nullif(hours, 0)), 0) AS share, coalesce(max(jobs_observed_hours / hours), 0) AS jobs_share
              FROM monster.coverage(w.start_time, w.end_time, %(cluster)s)) c
ORDER BY 1

-- name: polled_weeks
-- Means over the observed hours. A row with no partition is the cluster's.
SELECT w.start_time, h.partition, h.resource, h.gpu_model, h.allocated_hours / (c.observed_hours - c.imported_hours) AS held,
       h.unallocatable_hours / (c.observed_hours - c.imported_hours) AS unallocatable
FROM unnest(%(starts)s::timestamptz[], %(ends)s::timestamptz[]) w (start_time, end_time),
     monster.coverage(w.start_time, w.end_time, %(cluster)s) c,
     monster.capacity_hours(w.start_time, w.end_time, %(cluster)s, by_partition => NULL) h
WHERE h.resource <> 'node'

-- name: used_weeks
SELECT w.start_time, u.partition, u.gpu_model, sum(cpu_hours) / h.hours AS cpus,
       sum(memory_mib_hours) / h.hours AS memory_mib, sum(gpu_hours) / h.hours AS gpus
FROM unnest(%(starts)s::timestamptz[], %(ends)s::timestamptz[]) w (start_time, end_time),
     LATERAL (SELECT date_part('epoch', w.end_time - w.start_time) / 3600 AS hours) h,
     monster.usage_hours(w.start_time, w.end_time, %(cluster)s) u
GROUP BY 1, 2, 3, h.hours

-- name: backlog
SELECT start_time, partition, gpu_model, running_cpus, waiting_cpus, running_gpus, waiting_gpus
FROM monster.demand(%(since)s, %(until)s, %(cluster)s, 'week', %(zone)s)

-- name: allocated_by_partition
SELECT partition, resource, gpu_model, allocated_hours, total_hours - unobserved_hours AS observed_hours
FROM monster.capacity_hours(%(since)s, %(until)s, %(cluster)s, by_partition => NULL)
WHERE total_hours - unobserved_hours > 0.001

-- name: requests
-- Ratios of sums, so each job counts by its size and hours.
SELECT partition, sum(memory_mib * hours) FILTER (WHERE cpus > 0) AS memory_mib_hours,
       sum(cpu_hours) FILTER (WHERE memory_mib IS NOT NULL) AS cpu_hours,
       sum(cpu_hours) FILTER (WHERE gpus > 0) AS gpu_job_cpu_hours, sum(gpu_hours) FILTER (WHERE cpus > 0) AS gpu_hours
FROM monster.request_shapes(%(since)s, %(until)s, %(cluster)s)
GROUP BY 1

-- name: energy
SELECT kind, account, sum(kwh) AS kwh
FROM monster.energy_usage(%(since)s, %(until)s, %(cluster)s)
WHERE %(partition)s::text IS NULL OR partition = %(partition)s
GROUP BY 1, 2
ORDER BY 3 DESC, 2

-- name: partition_nodes
SELECT DISTINCT node FROM monster.node_configs
WHERE cluster = %(cluster)s AND %(partition)s = ANY(partitions) AND start_time < %(until)s AND (end_time > %(since)s) IS NOT FALSE

-- name: node_energy
SELECT node, measured_kwh FROM monster.energy(%(since)s, %(until)s, %(cluster)s) ORDER BY node

-- name: power
SELECT name, kwh, mean_kw, peak_kw, slurm_kwh, source, nodes, coverage
FROM monster.power_by(%(since)s, %(until)s, %(grouped_by)s, %(cluster)s)
ORDER BY name

-- name: power_steps
SELECT time AS start_time, watts / 1000 AS mean_kw, peak_watts / 1000 AS peak_kw
FROM monster.power_series(%(since)s, %(until)s, %(step)s, 'cluster', %(cluster)s)
ORDER BY 1

-- name: partition_power_steps
-- In a step that has readings and none of its jobs, a partition drew nothing.
SELECT time AS start_time, coalesce(own.watts, 0) / 1000 AS mean_kw, coalesce(own.peak_watts, 0) / 1000 AS peak_kw
FROM monster.power_series(%(since)s, %(until)s, %(step)s, 'cluster', %(cluster)s)
LEFT JOIN (SELECT * FROM monster.power_series(%(since)s, %(until)s, %(step)s, 'partition', %(cluster)s)
           WHERE name = %(partition)s) own USING (time)
ORDER BY 1

-- name: peers
-- Without a BMC, there is no model to compare by.
SELECT node, model, verdict, excess_watts, excess_cpu_celsius, excess_gpu_celsius, excess_inlet_celsius
FROM monster.node_peers(%(since)s, %(until)s, %(cluster)s)
WHERE verdict IS NOT NULL AND EXISTS (SELECT FROM monster.node_hardware WHERE cluster = %(cluster)s)
ORDER BY node
