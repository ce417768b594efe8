-- name: accounts
WITH used AS (
    SELECT $__timeGroupAlias(hour, $__interval), coalesce(account, '(none)') AS account, sum(cpu_hours) AS hours
    FROM monster.hourly_usage
    WHERE cluster = :cluster AND hour > :since - interval '1 hour' AND hour < :until AND :job_chosen AND :user_chosen
    GROUP BY 1, 2
), largest AS (
    SELECT account FROM used GROUP BY 1 ORDER BY sum(hours) DESC NULLS LAST, 1 LIMIT 10
)
SELECT time, CASE WHEN account IN (SELECT account FROM largest) THEN account ELSE '(others)' END AS metric,
       sum(hours) AS value
FROM used GROUP BY 1, 2 ORDER BY 1, 2

-- name: ended
SELECT $__timeGroupAlias(hour, $__interval), state AS metric, sum(runs) AS value
FROM monster.hourly_outcomes
WHERE cluster = :cluster AND hour > :since - interval '1 hour' AND hour < :until AND :job_chosen AND :user_chosen
GROUP BY 1, 2 ORDER BY 1, 2

-- name: users
SELECT user_name AS "User", account AS "Account", round(sum(cpu_hours)::numeric, 1) AS "CPU-hours",
       round(sum(gpu_hours)::numeric, 1) AS "GPU-hours", round(sum(memory_mib_hours) / 1024) AS "GiB-hours",
       round(sum(billing_hours)::numeric, 1) AS "Billing-hours", round(sum(shard_hours)::numeric, 1) AS "Shard-hours",
       concat_ws(', ', CASE WHEN bool_or(cpu_hours IS NULL) THEN 'CPUs' END, CASE WHEN bool_or(gpu_hours IS NULL) THEN 'GPUs' END,
                 CASE WHEN bool_or(memory_mib_hours IS NULL) THEN 'memory' END) AS "Unknown for some jobs"
FROM monster.usage_hours(:period) WHERE :job_chosen AND :user_chosen
GROUP BY 1, 2 ORDER BY 3 DESC NULLS LAST, 1 LIMIT 100

-- name: charges
SELECT array_to_string(path[2:cardinality(path) - 1], ' / ') AS "Under", coalesce(account, '(none)') AS "Account",
       replace(kind, '_', ' ') AS "Kind", round(cpu_hours::numeric, 1) AS "CPU-hours",
       round(memory_gib_hours::numeric, 1) AS "GiB-hours", round(gpu_hours::numeric, 1) AS "GPU-hours",
       round(billing_hours::numeric, 1) AS "Billing-hours", round(kwh::numeric, 1) AS "kWh", cost AS "Cost",
       array_to_string(rates, '; ') AS "Rates", array_to_string(incomplete, ', ') AS "Incomplete"
FROM monster.charges(
    :since, :until, '{tree}', ARRAY[:cluster]::text[], in_partitions => :partitions,
    in_users => CASE WHEN ${user:sqlstring} <> '' THEN ARRAY[${user:sqlstring}] END)

-- name: caveats
SELECT coalesce(message, 'Yes.') AS "Answer", start_time AS "From", end_time AS "Until", round(hours::numeric, 2) AS "Hours", runs AS "Runs"
FROM (SELECT FROM monster.clusters WHERE cluster = :cluster) chosen
LEFT JOIN monster.charge_caveats(:since, :until, ARRAY[:cluster]::text[]) ON true

-- name: waste
SELECT user_name AS "User", sum(runs) AS "Runs", round(sum(unused_cpu_hours)) AS "Unused CPU-hours",
       1 - sum(unused_cpu_hours) / nullif(sum(measured_cpu_hours), 0) AS "CPU efficiency",
       round(sum(unused_memory_mib_hours) / 1024) AS "Unused GiB-hours",
       round(sum(failed_cpu_hours)) AS "CPU-hours that failed"
FROM monster.waste(:period) WHERE :job_chosen AND :user_chosen
GROUP BY 1 ORDER BY 3 DESC NULLS LAST, 6 DESC NULLS LAST, 1 LIMIT 100

-- name: latest
SELECT job_id::text AS "Job", user_name AS "User", :run
FROM monster.jobs
WHERE cluster = :cluster AND $__timeFilter(end_time) AND :job_chosen AND :user_chosen
ORDER BY end_time DESC LIMIT 200

-- name: runs
SELECT submit_time AS "Submitted", user_name AS "User", :run
FROM monster.jobs WHERE cluster = :cluster AND job_id = :job ORDER BY submit_time

-- name: shares
SELECT node AS "Node", bmc AS "BMC", start_time AS "From", end_time AS "Until", cpus AS "CPUs", cpu_ids AS "CPU ids",
       memory_mib AS "Memory", gpus AS "GPUs", array_to_string(gpu_indexes, ',') AS "GPU indexes"
FROM monster.allocations WHERE cluster = :cluster AND job_id = :job ORDER BY start_time, node

-- name: load
SELECT time, node AS metric, cpu_load AS value FROM :job_series ORDER BY 1, 2

-- name: memory
SELECT time, node AS metric, memory_used_mib AS value FROM :job_series ORDER BY 1, 2

-- name: energy
SELECT submit_time AS "Submitted", kwh AS "Energy", mean_watts AS "Mean", peak_watts AS "Peak", coverage AS "Coverage",
       CASE WHEN estimated THEN 'yes' WHEN NOT estimated THEN 'no' END AS "Estimated", coalesce(source, 'no readings') AS "Source",
       accounted_joules / 3.6e6::float8 AS "By Slurm's accounting"
FROM monster.job_energy WHERE cluster = :cluster AND job_id = :job ORDER BY 1

-- name: power
WITH steps AS (
    SELECT time, source, watts, lead(time) OVER (ORDER BY time) - time AS to_next, row_number() OVER (ORDER BY time) AS place
    FROM monster.job_power(:job, in_cluster => :cluster)
)
SELECT time, coalesce(source, 'power') AS metric, watts AS value FROM steps
UNION ALL
-- The function chooses the length of a step. The first is cut at the run's start.
SELECT time + length, coalesce(source, 'power'), NULL FROM steps, (SELECT min(to_next) FROM steps WHERE place > 1) s (length)
WHERE to_next > length
ORDER BY 1, 2

-- name: events
SELECT node AS "Node", :event, CASE WHEN after_end THEN 'just after the run' ELSE 'during the run' END AS "When"
FROM monster.job_hardware_events(:job, :cluster) ORDER BY time DESC, 1 LIMIT 500
