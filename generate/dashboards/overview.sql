-- name: latest
WITH poll AS (
    SELECT time, saw_jobs FROM monster.polls
    WHERE cluster = :cluster AND saw_nodes AND $__timeFilter(time) ORDER BY time DESC LIMIT 1
), capacity AS (
    SELECT resource, allocated, down, total FROM monster.cluster_capacity
    WHERE cluster = :cluster AND time = (SELECT time FROM poll) AND :partition IS NULL
    UNION ALL
    SELECT resource, allocated, down, total FROM monster.partition_capacity
    WHERE cluster = :cluster AND time = (SELECT time FROM poll) AND partition = :partition
), queue AS (
    SELECT state, jobs FROM monster.cluster_queue
    WHERE cluster = :cluster AND time = (SELECT time FROM poll) AND :partition IS NULL
    UNION ALL
    SELECT state, jobs FROM monster.partition_queue
    WHERE cluster = :cluster AND time = (SELECT time FROM poll) AND partition = :partition
)
SELECT (SELECT sum(allocated) / nullif(sum(total), 0) FROM capacity WHERE resource = 'cpu') AS "CPUs allocated",
       (SELECT sum(allocated) / nullif(sum(total), 0) FROM capacity WHERE resource = 'memory') AS "Memory allocated",
       (SELECT sum(allocated) / nullif(sum(total), 0) FROM capacity WHERE resource = 'gpu') AS "GPUs allocated",
       (SELECT sum(down) FROM capacity WHERE resource = 'node') AS "Nodes down",
       (SELECT coalesce(sum(jobs), 0) FROM queue WHERE state = 'RUNNING' HAVING saw_jobs) AS "Running",
       (SELECT coalesce(sum(jobs), 0) FROM queue WHERE state = 'PENDING' HAVING saw_jobs) AS "Pending",
       date_part('epoch', :until - time) AS "Age"
FROM poll

-- name: cpus
SELECT time, :classes
FROM monster.capacity_series(:period, :step, 'cpu', :partition) GROUP BY 1 ORDER BY 1

-- name: memory
SELECT time, :classes
FROM monster.capacity_series(:period, :step, 'memory', :partition) GROUP BY 1 ORDER BY 1

-- name: gpus
SELECT time, :classes
FROM monster.capacity_series(:period, :step, 'gpu', :partition) GROUP BY 1 ORDER BY 1

-- name: models
SELECT time, coalesce(gpu_model, 'untyped') AS metric, allocated / nullif(total, 0) AS value
FROM monster.capacity_series(:period, :step, 'gpu', :partition) ORDER BY 1, 2

-- name: hours
SELECT concat_ws(' ', replace(resource, 'memory', 'memory (GiB)'), gpu_model) AS "Resource",
       round(total_hours / unit) AS "Total", round(allocated_hours / unit) AS "Allocated",
       round(idle_hours / unit) AS "Idle", round(unallocatable_hours / unit) AS "Unallocatable",
       round(reserved_hours / unit) AS "Reserved", round(maintenance_hours / unit) AS "Maintenance",
       round(powered_down_hours / unit) AS "Powered down", round(down_hours / unit) AS "Down",
       round(unobserved_hours / unit) AS "Unobserved", round(overallocated_hours / unit) AS "Overallocated"
FROM monster.capacity_hours(:period, by_partition => :partition IS NOT NULL),
     LATERAL (SELECT CASE resource WHEN 'memory' THEN 1024 ELSE 1 END AS unit) u
WHERE partition IS NOT DISTINCT FROM :partition
ORDER BY 1

-- name: partitions
SELECT partition AS "Partition", round(total_hours) AS "CPU-hours of its nodes", round(allocated_hours) AS "Allocated",
       allocated_hours / nullif(total_hours - unobserved_hours, 0) AS "Allocated, of observed",
       round(idle_hours) AS "Idle", round(own) AS "Held by its own jobs"
FROM (SELECT * FROM monster.capacity_hours(:period, by_partition => true) WHERE resource = 'cpu') c
FULL JOIN (SELECT partition, sum(cpu_hours) AS own FROM monster.usage_hours(:period) GROUP BY 1) u USING (partition)
WHERE :job_chosen
ORDER BY 1
