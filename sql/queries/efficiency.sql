-- The queries behind `monster efficiency`. A filter that is NULL passes all.

-- name: waste
SELECT CASE %(by)s::text WHEN 'user' THEN user_name WHEN 'account' THEN account END AS name,
       sum(runs)::bigint AS runs,
       sum(unused_cpu_hours) AS unused_cpu_hours, sum(measured_cpu_hours) AS measured_cpu_hours,
       sum(greatest(cpu_hours - coalesce(measured_cpu_hours, 0), 0)) FILTER (WHERE cpu_hours IS NOT NULL)
           AS unmeasured_cpu_hours,
       sum(unused_memory_mib_hours) / 1024 AS unused_memory_gib_hours,
       sum(measured_memory_mib_hours) / 1024 AS measured_memory_gib_hours,
       sum(greatest(memory_mib_hours - coalesce(measured_memory_mib_hours, 0), 0)) FILTER (WHERE memory_mib_hours IS NOT NULL)
           / 1024 AS unmeasured_memory_gib_hours,
       sum(unused_gpu_hours) AS unused_gpu_hours, sum(measured_gpu_hours) AS measured_gpu_hours,
       sum(greatest(gpu_hours - coalesce(measured_gpu_hours, 0), 0)) FILTER (WHERE gpu_hours IS NOT NULL)
           AS unmeasured_gpu_hours,
       sum(failed_cpu_hours) AS failed_cpu_hours, sum(lost_runs)::bigint AS lost_runs, sum(lost_cpu_hours) AS lost_cpu_hours,
       coalesce(sum(runs) FILTER (WHERE cpu_hours + memory_mib_hours + gpu_hours IS NULL), 0)::bigint AS unknown_size_runs
FROM monster.waste(%(since)s, %(until)s, %(cluster)s, %(accounts)s, %(users)s)
WHERE (%(qos)s::text[] IS NULL OR qos = ANY(%(qos)s))
  AND (%(partitions)s::text[] IS NULL OR split_part(partition, ',', 1) = ANY(%(partitions)s))
GROUP BY 1

-- name: worst_kinds
-- The kinds of job that left most unused, each with its worst run. Without `sort`, the three resources take turns.
WITH runs AS MATERIALIZED (
    SELECT * FROM monster.job_waste(%(user)s, %(since)s, %(until)s, %(cluster)s, %(accounts)s)
    WHERE (%(qos)s::text[] IS NULL OR qos = ANY(%(qos)s))
      AND (%(partitions)s::text[] IS NULL OR partition = ANY(%(partitions)s))
      AND greatest(unused_cpu_hours, unused_memory_mib_hours, unused_gpu_hours) > 0
), kinds AS (
    SELECT kind, count(*) AS runs, sum(unused_cpu_hours) AS cpu, sum(unused_memory_mib_hours) / 1024 AS memory,
           sum(unused_gpu_hours) AS gpu
    FROM runs GROUP BY kind
), placed AS (
    SELECT DISTINCT ON (kind) kind, resource, row_number() OVER (PARTITION BY resource ORDER BY hours DESC, kind) AS place
    FROM kinds, LATERAL (VALUES ('cpu', cpu), ('memory', memory), ('gpu', gpu)) r (resource, hours)
    WHERE hours > 0 AND resource = coalesce(%(sort)s::text, resource)
    ORDER BY kind, place, resource
)
SELECT coalesce(j.array_job_id || '_' || j.array_task_id, j.job_id::text) AS job, j.job_id, j.submit_time, j.name,
       j.account, j.partition, j.state, j.node_count, j.cpus, j.requested_cpus, j.memory_mib, j.gpus, j.exclusive,
       j.time_limit_minutes, j.elapsed_seconds, j.cpu_efficiency, j.memory_efficiency, j.gpu_efficiency,
       k.runs, k.cpu AS unused_cpu_hours, k.memory AS unused_memory_gib_hours, k.gpu AS unused_gpu_hours, kind
FROM (SELECT * FROM placed ORDER BY place, resource LIMIT %(limit)s) p
JOIN kinds k USING (kind)
CROSS JOIN LATERAL (
    SELECT job_id, submit_time FROM runs r WHERE r.kind = p.kind
    ORDER BY CASE p.resource WHEN 'cpu' THEN unused_cpu_hours WHEN 'memory' THEN unused_memory_mib_hours
                             ELSE unused_gpu_hours END DESC NULLS LAST, job_id
    LIMIT 1) worst
JOIN monster.jobs j ON (j.cluster, j.job_id, j.submit_time) = (%(cluster)s, worst.job_id, worst.submit_time)
ORDER BY place, resource

-- name: similar_jobs
SELECT * FROM monster.similar_jobs(%(user)s, %(kinds)s, %(since)s, %(until)s, %(cluster)s)
