-- One cluster's figures step by step. What was not observed is NULL, and so shows as a gap.

CREATE OR REPLACE FUNCTION monster.chosen(choices text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN NOT (choices <@ '{""}' OR '(all)' = ANY(choices)) THEN choices END;

CALL monster_data.describe('chosen', $$
The values of a dashboard's variable, or NULL if they mean everything.
choices: The values. None, an empty one or (all) means everything.
$$);

-- A chart's period and step, and whether it is read from the rollups. It is if it is long, or its detail is gone.
CREATE OR REPLACE FUNCTION monster_data.chart_period(
    period_start timestamptz, period_end timestamptz, in_cluster text, wanted interval,
    OUT cluster_id integer, OUT since timestamptz, OUT until timestamptz, OUT step interval, OUT hourly boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT cluster_id, since, until,
           CASE WHEN hourly THEN monster_data.whole_hours(wanted) ELSE greatest(wanted, interval '1 second') END, hourly
    FROM monster_data.polled_clusters(period_start, period_end, coalesce(in_cluster, ''))
    JOIN monster_data.clusters USING (cluster_id),
    LATERAL (SELECT (wanted >= interval '1 hour' OR until - since > interval '36 hours' OR since < pruned) IS TRUE AS hourly) h
$$;

CREATE OR REPLACE FUNCTION monster.capacity_series(
    since timestamptz, until timestamptz, in_cluster text, step interval, of_resource text DEFAULT 'cpu',
    in_partition text DEFAULT NULL)
RETURNS TABLE (
    "time" timestamptz, gpu_model text, allocated float8, idle float8, unallocatable float8, reserved float8,
    maintenance float8, powered_down float8, down float8, total float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off
SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE c record;
BEGIN
    SELECT * INTO c FROM chart_period(since, until, in_cluster, step);
    RETURN QUERY
    WITH spans AS MATERIALIZED (
        SELECT * FROM poll_steps(c.cluster_id, c.since, c.until, c.step) WHERE NOT c.hourly
    ), parts AS (
        SELECT t.time, start_time, seconds AS weight, gpu_model, allocated, idle, unallocatable, reserved, maintenance,
               powered_down, down
        FROM spans JOIN capacity_totals t USING (time)
        WHERE NOT c.hourly AND cluster_id = c.cluster_id AND t.time >= (SELECT min(time) FROM spans) AND t.time < c.until
          AND resource = of_resource AND partition IS NOT DISTINCT FROM in_partition
        UNION ALL
        SELECT NULL, step_of(hour, c.step), 1, gpu_model, allocated, idle, unallocatable, reserved, maintenance,
               powered_down, down
        FROM rollup_hours(NULL::hourly_capacity, c.since, c.until, true, in_cluster)
        WHERE c.hourly AND resource = of_resource AND partition IS NOT DISTINCT FROM in_partition
    ), seen AS (
        -- A GPU model without a total is not installed. Any other resource without one is unknown.
        SELECT start_time, sum(seconds) AS seconds FROM spans
        WHERE of_resource = 'gpu' OR spans.time IN (SELECT parts.time FROM parts) GROUP BY 1
        UNION ALL
        SELECT step_of(hour, c.step), sum(node_seconds)
        FROM rollup_hours(NULL::hourly_coverage, c.since, c.until, true, in_cluster)
        WHERE c.hourly AND (of_resource = 'gpu' OR step_of(hour, c.step) IN (SELECT start_time FROM parts)) GROUP BY 1
    ), padded AS (
        SELECT * FROM parts
        UNION ALL
        SELECT NULL, start_time, 0, gpu_model, 0, 0, 0, 0, 0, 0, 0
        FROM by_step(c.since, c.until, c.step), (SELECT DISTINCT gpu_model FROM parts) models
    )
    SELECT start_time, gpu_model, sum(weight * allocated) / seconds, sum(weight * idle) / seconds,
           sum(weight * unallocatable) / seconds, sum(weight * reserved) / seconds, sum(weight * maintenance) / seconds,
           sum(weight * powered_down) / seconds, sum(weight * down) / seconds,
           sum(weight * (allocated + idle + unallocatable + reserved + maintenance + powered_down + down)) / seconds
    FROM padded LEFT JOIN seen USING (start_time)
    GROUP BY start_time, gpu_model, seconds
    ORDER BY 1, 2;
END
$$;

CALL monster_data.describe('capacity_series', $$
One resource by class, as means over the observed part of each step.
in_cluster: The cluster.
step: The length of a step. It is rounded up to whole hours if the period is longer than 36.
of_resource: node, cpu, memory (in MiB) or gpu.
in_partition: Only the nodes in this partition. NULL is the cluster.
time: The start of the step.
$$);

CREATE OR REPLACE FUNCTION monster.queue_series(
    since timestamptz, until timestamptz, in_cluster text, step interval, in_partition text DEFAULT NULL)
RETURNS TABLE ("time" timestamptz, state text, reason_kind text, jobs float8, cpus float8, memory_mib float8, gpus float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off
SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE c record;
BEGIN
    SELECT * INTO c FROM chart_period(since, until, in_cluster, step);
    RETURN QUERY
    WITH spans AS MATERIALIZED (
        SELECT * FROM poll_steps(c.cluster_id, c.since, c.until, c.step) WHERE NOT c.hourly AND saw_jobs
    ), parts AS (
        SELECT start_time, seconds AS weight, state, coalesce(reason, 'None') AS reason, jobs, cpus, memory_mib, gpus
        FROM spans JOIN queue_totals t USING (time)
        WHERE NOT c.hourly AND cluster_id = c.cluster_id AND t.time >= (SELECT min(time) FROM spans) AND t.time < c.until
          AND partition IS NOT DISTINCT FROM in_partition
        UNION ALL
        SELECT step_of(hour, c.step), 1, state, coalesce(reason, 'None'), jobs, cpus, memory_mib, gpus
        FROM rollup_hours(NULL::hourly_queue, c.since, c.until, true, in_cluster)
        WHERE c.hourly AND partition IS NOT DISTINCT FROM in_partition
    ), seen AS (
        SELECT start_time, sum(seconds) AS seconds FROM spans GROUP BY 1
        UNION ALL
        SELECT step_of(hour, c.step), nullif(sum(job_seconds), 0)
        FROM rollup_hours(NULL::hourly_coverage, c.since, c.until, true, in_cluster) WHERE c.hourly GROUP BY 1
    ), kinds AS MATERIALIZED (
        SELECT state, reason, CASE state WHEN 'PENDING' THEN monster.reason_kind(reason) END AS kind
        FROM (SELECT state, reason FROM parts UNION VALUES ('RUNNING', 'None'), ('PENDING', 'None')) k
    ), padded AS (
        SELECT start_time, weight, state, kind, jobs, cpus, memory_mib, gpus FROM parts JOIN kinds USING (state, reason)
        UNION ALL
        SELECT start_time, 0, state, kind, 0, 0, 0, 0
        FROM by_step(c.since, c.until, c.step), (SELECT DISTINCT state, kind FROM kinds) k
    )
    SELECT start_time, state, kind, sum(weight * jobs) / seconds, sum(weight * cpus) / seconds,
           sum(weight * memory_mib) / seconds, sum(weight * gpus) / seconds
    FROM padded LEFT JOIN seen USING (start_time)
    GROUP BY start_time, state, kind, seconds
    ORDER BY 1, 2, 3;
END
$$;

CALL monster_data.describe('queue_series', $$
The unfinished jobs, as means over the observed part of each step.
in_cluster: The cluster.
step: The length of a step. It is rounded up to whole hours if the period is longer than 36.
in_partition: Only the jobs in this partition. NULL is the cluster.
time: The start of the step.
state: The jobs' state.
reason_kind: What pending jobs wait for: see the function reason_kind.
jobs: Mean number of jobs, with arrays expanded.
cpus: Mean number of CPUs held or asked for.
memory_mib: Mean MiB held or asked for.
gpus: Mean number of GPUs held or asked for.
$$);
