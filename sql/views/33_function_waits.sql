-- How long jobs waited, and why.

CREATE OR REPLACE FUNCTION monster.reason_kind(reason text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN reason IS NULL OR reason IN ('Priority', 'None', 'SchedDefer') THEN 'priority'
    WHEN reason ~* '^(Dependency|JobHeldUser|BeginTime|JobArrayTaskLimit|BadConstraints|Invalid|DeadLine)' THEN 'own'
    -- Slurm holds a job whose reservation is gone, or whose burst buffer failed.
    WHEN reason ~* '^(Reservation(Deleted|Invalid)|BurstBufferOperation)' THEN 'held'
    WHEN reason ~* '^Licenses' THEN 'licenses'
    WHEN reason ~* '^(Resources|ReqNodeNotAvail|Node|Constraints|FrontEndDown|Partition(Down|Inactive))' THEN 'hardware'
    WHEN reason ~* '^(BurstBufferRes|MpiPortsBusy|NvidiaImexChannels)' THEN 'hardware'
    -- Not the end of QOSUsageThreshold.
    WHEN reason ~* 'Held|(?<!Thres)Hold' THEN 'held'
    WHEN reason ~* '^Reservation' THEN 'hardware'
    -- These two say why a run ended.
    WHEN reason IN ('TimeLimit', 'InactiveLimit') THEN 'other'
    WHEN reason ~* '^(Assoc|QOS|Max|Account|Partition)|Limit' THEN 'limits'
    ELSE 'other' END;

CALL monster_data.describe('reason_kind', $$
What a pending reason comes to: hardware (busy, down or reserved), licenses (none is free),
priority (other jobs are first), limits (of an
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
    FROM rollup_hours(NULL::hourly_queue, since, until, true, in_cluster) JOIN clusters USING (cluster_id)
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
    SELECT c.name, job_id, submit_time, partition, account, user_name, qos, up_to_cpus(cpus),
           nullif(gpu_models[1], ''), coalesce(array_task_count, 1),
           CASE WHEN start_time < until THEN 'started' WHEN end_time < until THEN 'cancelled' ELSE 'waiting' END,
           start_time, seconds(submit_time, waited_until), seconds(eligible_time, waited_until)
    FROM clusters_with_runs(since, until, in_cluster) c, runs_during(c.cluster_id, kept_since, until),
         LATERAL (SELECT CASE WHEN NOT start_estimated
                              THEN timestamptz_smaller(coalesce(start_time, end_time, c.jobs_seen), until) END AS waited_until) w
    WHERE coalesce(start_time, end_time, greatest(c.jobs_seen, submit_time)) >= kept_since
$$;

CALL monster_data.describe('waits', $$
One row per run that left the queue in a period, or was still in it at the end. One that still waits counts up to its
last sighting, and in no period after that.
tasks: Number of array tasks that the row stands for, else 1.
outcome: started, cancelled (it ended without starting) or waiting.
start_time: When it started, which may be after the period.
submit_wait_seconds: Seconds waited from submission, as XDMoD counts. Holds and dependencies are part of it. NULL if the start is estimated.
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
    eligible_p95_seconds float8, unknown_runs bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT name, time, partition, up_to_cpus, runs, submitted[1], submitted[2], eligible[1], eligible[2], unknown_runs
    FROM (SELECT cluster_id, step_of(hour, whole_hours(step)) AS time,
                 CASE WHEN by_partition THEN partition END AS partition,
                 CASE WHEN by_size THEN up_to_cpus END AS up_to_cpus,
                 sum(cardinality(submit_waits)) AS runs, coalesce(sum(unknown_waits), 0) AS unknown_runs, array_agg(h) AS hours
          FROM rollup_hours(NULL::hourly_starts, since, until, true, in_cluster) h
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
runs: Number of runs whose wait is known.
unknown_runs: Number of runs that are left out, because their source did not say how long they waited.
submit_median_seconds: Median seconds from submission to start.
submit_p95_seconds: Their 95th percentile, in seconds.
eligible_median_seconds: Median seconds from eligibility to start, of the runs for which that is known.
eligible_p95_seconds: Their 95th percentile, in seconds.
$$);
