-- name: jobs
SELECT time, lower(state) AS metric, sum(jobs) AS value
FROM monster.queue_series(:period, :step, :partition) GROUP BY 1, 2 ORDER BY 1, 2

-- name: kinds
SELECT time, reason_kind AS metric, jobs AS value
FROM monster.queue_series(:period, :step, :partition) WHERE state = 'PENDING' ORDER BY 1, 2

-- name: demand
SELECT time, sum(cpus) FILTER (WHERE state = 'RUNNING') AS "held",
       sum(cpus) FILTER (WHERE reason_kind NOT IN ('own', 'held')) AS "waited for"
FROM monster.queue_series(:period, :step, :partition) GROUP BY 1 ORDER BY 1

-- name: waits
SELECT time, submit_median_seconds AS "median", submit_p95_seconds AS "95th percentile",
       eligible_median_seconds AS "median, eligible", eligible_p95_seconds AS "95th percentile, eligible"
FROM monster.wait_percentiles(:period, step => :step, in_partitions => :partitions) ORDER BY 1

-- name: sizes
SELECT partition AS "Partition", up_to_cpus AS "Up to CPUs", runs AS "Runs", submit_median_seconds AS "Median",
       submit_p95_seconds AS "95th percentile", eligible_median_seconds AS "Median, eligible",
       eligible_p95_seconds AS "95th percentile, eligible", unknown_runs AS "Wait unknown"
FROM monster.wait_percentiles(:period, by_partition => true, by_size => true, in_partitions => :partitions)
ORDER BY 1, 2

-- name: reasons
SELECT reason_kind AS "Kind", reason AS "Reason", round(job_hours::numeric, 1) AS "Job-hours",
       round(cpu_hours) AS "CPU-hours", round(gpu_hours) AS "GPU-hours"
FROM monster.pending_hours(:period, by_partition => :partition IS NOT NULL)
WHERE partition IS NOT DISTINCT FROM :partition
ORDER BY job_hours DESC

-- name: longest
SELECT job_id::text AS "Job", name AS "Name", user_name AS "User", account AS "Account", partition AS "Partition",
       reason AS "Reason", coalesce(array_task_count, 1) AS "Tasks", cpus AS "CPUs", gpus AS "GPUs",
       date_part('epoch', (SELECT jobs_seen FROM monster.history_bounds WHERE cluster = :cluster) - submit_time) AS "Waited"
FROM monster.jobs
WHERE cluster = :cluster AND end_time IS NULL AND state = 'PENDING' AND :job_chosen
ORDER BY submit_time, job_id LIMIT 100
