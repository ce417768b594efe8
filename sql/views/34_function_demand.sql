-- What ran, and what waited that could have run.

-- Waits that begin and end in the same two pieces are added up first, so the jobs are read once.
CREATE OR REPLACE FUNCTION monster.demand(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL, unit text DEFAULT 'week',
    time_zone text DEFAULT current_setting('TimeZone'))
RETURNS TABLE (
    cluster text, start_time timestamptz, end_time timestamptz, partition text, gpu_model text,
    running_cpus float8, waiting_cpus float8, running_memory_mib float8, waiting_memory_mib float8,
    running_gpus float8, waiting_gpus float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT check_period(since, until);
    WITH pieces AS MATERIALIZED (
        SELECT start_time, end_time, number::integer, seconds(since, start_time) AS opens, seconds(since, end_time) AS closes
        FROM monster.periods(since, until, unit, time_zone) WITH ORDINALITY p (start_time, end_time, number)
    ), known AS MATERIALIZED (
        -- What lies after the history's end is not known to be zero.
        SELECT name, seconds(since, greatest(
            jobs_seen, (SELECT max(end_time) FROM allocations_closed a WHERE a.cluster_id = c.cluster_id))) AS known_until
        FROM clusters c
    ), waited AS (
        SELECT c.name, w.* FROM clusters c, LATERAL (
            SELECT split_part(partition, ',', 1) AS partition, nullif(gpu_models[1], '') AS gpu_model,
                   width_bucket(began, (SELECT array_agg(opens ORDER BY number) FROM pieces)) AS first,
                   width_bucket(ended, (SELECT array_agg(opens ORDER BY number) FROM pieces)) AS last,
                   ARRAY[sum(tasks * cpus), sum(tasks * memory_mib), sum(tasks * gpus)] AS amounts,
                   ARRAY[sum(began * tasks * cpus), sum(began * tasks * memory_mib), sum(began * tasks * gpus)] AS begins,
                   ARRAY[sum(ended * tasks * cpus), sum(ended * tasks * memory_mib), sum(ended * tasks * gpus)] AS ends
            FROM (SELECT partition, gpu_models, cpus, memory_mib, gpus, seconds(since, eligible) AS began,
                         seconds(since, least(left_queue, until)) AS ended,
                         least(coalesce(array_task_count, 1), nullif(array_max_running, 0))::float8 AS tasks
                  FROM runs_during(c.cluster_id, since, until), LATERAL (
                      SELECT coalesce(eligible_time, CASE WHEN start_time IS NOT NULL THEN submit_time END) AS eligible,
                             coalesce(start_time, end_time, c.jobs_seen) AS left_queue) t
                  WHERE eligible < left_queue AND eligible < until AND left_queue > since OFFSET 0) j
            GROUP BY 1, 2, 3, 4) w
        WHERE c.name = coalesce(in_cluster, c.name)
    ), parts (name, number, partition, gpu_model, running, resource, seconds) AS (
        SELECT name, number, partition, gpu_model, false, resource,
               CASE WHEN number = last THEN ends[resource] ELSE amounts[resource] * closes END
               - CASE WHEN number = first THEN begins[resource] ELSE amounts[resource] * opens END
        FROM waited CROSS JOIN generate_series(first, last) number JOIN pieces USING (number),
             generate_series(1, 3) resource
        UNION ALL
        SELECT cluster, number, partition, gpu_model, true, resource, hours * 3600
        FROM pieces, monster.usage_hours(start_time, end_time, in_cluster),
             unnest(ARRAY[cpu_hours, memory_mib_hours, gpu_hours]) WITH ORDINALITY r (hours, resource)
    )
    SELECT name, start_time, end_time, partition, gpu_model,
           coalesce(sum(mean) FILTER (WHERE resource = 1 AND running), 0),
           coalesce(sum(mean) FILTER (WHERE resource = 1 AND NOT running), 0),
           coalesce(sum(mean) FILTER (WHERE resource = 2 AND running), 0),
           coalesce(sum(mean) FILTER (WHERE resource = 2 AND NOT running), 0),
           coalesce(sum(mean) FILTER (WHERE resource = 3 AND running), 0),
           coalesce(sum(mean) FILTER (WHERE resource = 3 AND NOT running), 0)
    FROM parts JOIN pieces USING (number) JOIN known USING (name),
         LATERAL (SELECT seconds / nullif(least(closes, known_until) - opens, 0) AS mean) m
    WHERE known_until > opens
    GROUP BY 1, 2, 3, 4, 5
    ORDER BY 1, 2, 4, 5
$$;

CALL monster_data.describe('demand', $$
What ran, and what was eligible and waited, as means over each day, week or month. It comes from the jobs' own
times, so it works from accounting alone. The rows of one piece add up in any way. Jobs that came and went while
nothing was observed are missing: see coverage. The last piece is a mean up to the end of the history.
unit: day, week (from Monday), month or year.
time_zone: Whose calendar. The default is the session's.
start_time: The start of the piece.
end_time: Its end.
partition: The job's partition, or the first of several.
running_cpus: Mean number of CPUs held.
waiting_cpus: Mean number of CPUs waited for. A run with no eligible time waits from its submission, if it ever starts.
running_memory_mib: Mean MiB held.
waiting_memory_mib: Mean MiB waited for.
running_gpus: Mean number of GPUs held.
waiting_gpus: Mean number of GPUs waited for.
$$);
