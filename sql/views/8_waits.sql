-- How long jobs waited and why, and the demand that this adds to what ran.

CREATE OR REPLACE FUNCTION monster.reason_kind(reason text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN reason IS NULL OR reason IN ('Priority', 'None', 'SchedDefer') THEN 'priority'
    WHEN reason ~* '^(Dependency|JobHeldUser|BeginTime|JobArrayTaskLimit|BadConstraints|Invalid|DeadLine)' THEN 'own'
    WHEN reason ~* 'Held|Hold' THEN 'held'
    WHEN reason ~* '^(Resources|ReqNodeNotAvail|Node|Reservation|Licenses|Partition(Down|Inactive)|BurstBufferRes)'
        THEN 'hardware'
    WHEN reason ~* '^(Assoc|QOS|Max|Account|Partition)|Limit' THEN 'limits'
    ELSE 'other' END;

CALL monster_data.describe('reason_kind', $$
What a pending reason comes to: hardware (busy, down or reserved), priority (other jobs are first), limits (of an
account, QOS or partition), own (the user's hold, dependency, begin time or array throttle), held (by an
administrator or by Slurm) or other.
$$);

CREATE OR REPLACE FUNCTION monster.pending_hours(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL,
    by_partition boolean DEFAULT false)
RETURNS TABLE (
    cluster text, partition text, reason_kind text, reason text, job_hours float8, cpu_hours float8,
    memory_mib_hours float8, gpu_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT name, partition, monster.reason_kind(reason), reason,
           sum(jobs) / 3600, sum(cpus) / 3600, sum(memory_mib) / 3600, sum(gpus) / 3600
    FROM hours(NULL::hourly_queue, since, until, true, in_cluster) JOIN clusters USING (cluster_id)
    WHERE state = 'PENDING' AND (partition IS NOT NULL) = by_partition
    GROUP BY name, partition, reason
    ORDER BY 1, 2, 5 DESC
$$;

CALL monster_data.describe('pending_hours', $$
The observed time that jobs spent pending, by reason, and what they asked for meanwhile. It needs polls.
partition: The partition that the jobs waited in. NULL for the cluster.
$$);

CREATE OR REPLACE FUNCTION monster.waits(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, job_id bigint, submit_time timestamptz, partition text, account text, user_name text, qos text,
    up_to_cpus bigint, gpu_model text, tasks integer, outcome text, start_time timestamptz,
    submit_wait_seconds float8, eligible_wait_seconds float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT check_period(since, until);
    SELECT c.name, job_id, submit_time, partition, account, user_name, qos, up_to_cpus(cpus),
           nullif(gpu_models[1], ''), coalesce(array_task_count, 1),
           CASE WHEN start_time < until THEN 'started' WHEN end_time < until THEN 'cancelled' ELSE 'waiting' END,
           start_time, seconds(submit_time, waited_until), seconds(eligible_time, waited_until)
    FROM clusters c, runs_during(c.cluster_id, since, until),
         LATERAL (SELECT timestamptz_smaller(coalesce(start_time, end_time, c.jobs_seen), until) AS waited_until) w
    WHERE c.name = coalesce(in_cluster, c.name) AND coalesce(start_time, end_time, 'infinity') >= since
$$;

CALL monster_data.describe('waits', $$
One row per run that left the queue in a period, or was still in it at the end.
tasks: Number of array tasks that the row stands for, else 1.
outcome: started, cancelled (it ended without starting) or waiting.
start_time: When it started, which may be after the period.
submit_wait_seconds: Seconds waited from submission, as XDMoD counts. Holds and dependencies are part of it.
eligible_wait_seconds: Seconds waited from eligibility, as sacct's Planned. NULL if that time is unknown.
$$);

-- The hours are grouped before their waits are unpacked, so that only numbers are sorted.
CREATE OR REPLACE FUNCTION monster.wait_percentiles(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL,
    by_partition boolean DEFAULT false, by_size boolean DEFAULT false, step interval DEFAULT NULL,
    in_partitions text[] DEFAULT NULL)
RETURNS TABLE (
    cluster text, "time" timestamptz, partition text, up_to_cpus bigint, runs bigint,
    submit_median_seconds float8, submit_p95_seconds float8, eligible_median_seconds float8,
    eligible_p95_seconds float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT name, time, partition, up_to_cpus, runs, submitted[1], submitted[2], eligible[1], eligible[2]
    FROM (SELECT cluster_id, step_of(hour, whole_hours(step)) AS time,
                 CASE WHEN by_partition THEN partition END AS partition,
                 CASE WHEN by_size THEN up_to_cpus END AS up_to_cpus,
                 sum(cardinality(submit_waits)) AS runs, array_agg(h) AS hours
          FROM hours(NULL::hourly_starts, since, until, true, in_cluster) h
          WHERE in_partitions IS NULL OR partition = ANY(in_partitions)
          GROUP BY 1, 2, 3, 4) g
    JOIN clusters USING (cluster_id),
    LATERAL (SELECT percentile_cont('{0.5,0.95}'::float8[]) WITHIN GROUP (ORDER BY wait) AS submitted
             FROM (SELECT unnest(submit_waits) AS wait FROM unnest(hours)) w) s,
    LATERAL (SELECT percentile_cont('{0.5,0.95}'::float8[]) WITHIN GROUP (ORDER BY wait) AS eligible
             FROM (SELECT unnest(eligible_waits) AS wait FROM unnest(hours)) w) e
    ORDER BY 1, 2, 3, 4
$$;

CALL monster_data.describe('wait_percentiles', $$
The exact median and 95th percentile, interpolated, of the waits of the runs that started in a period.
by_partition: A row for each partition.
by_size: A row for each size class.
step: A row for each step of this length, rounded up to whole hours, in UTC. NULL is the whole period.
in_partitions: Only the runs in these partitions. NULL is all.
time: The start of the step.
partition: The partition that they started in, with by_partition.
submit_median_seconds: Median seconds from submission to start.
submit_p95_seconds: Their 95th percentile, in seconds.
eligible_median_seconds: Median seconds from eligibility to start, of the runs for which that is known.
eligible_p95_seconds: Their 95th percentile, in seconds.
$$);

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
