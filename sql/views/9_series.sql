-- One cluster's figures step by step, for charts. What was not observed is NULL, and so shows as a gap.

CREATE OR REPLACE FUNCTION monster.chosen(choices text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN NOT (choices <@ '{""}' OR '(all)' = ANY(choices)) THEN choices END;

CALL monster_data.describe('chosen', $$
The values of a dashboard's variable, or NULL if they mean everything.
choices: The values. None, an empty one or (all) means everything.
$$);

-- The rollups serve a period that is long, or whose detail is gone.
CREATE OR REPLACE FUNCTION monster_data.charted(
    period_start timestamptz, period_end timestamptz, in_cluster text, wanted interval,
    OUT cluster_id integer, OUT since timestamptz, OUT until timestamptz, OUT step interval, OUT hourly boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT cluster_id, since, until,
           CASE WHEN hourly THEN monster_data.whole_hours(wanted) ELSE greatest(wanted, interval '1 second') END, hourly
    FROM monster_data.polled(period_start, period_end, coalesce(in_cluster, ''))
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
    SELECT * INTO c FROM charted(since, until, in_cluster, step);
    RETURN QUERY
    WITH spans AS MATERIALIZED (
        SELECT * FROM poll_steps(c.cluster_id, c.since, c.until, c.step) WHERE NOT c.hourly
    ), parts AS (
        SELECT start_time, seconds AS weight, gpu_model, allocated, idle, unallocatable, reserved, maintenance,
               powered_down, down
        FROM spans JOIN capacity_totals t USING (time)
        WHERE NOT c.hourly AND cluster_id = c.cluster_id AND t.time >= (SELECT min(time) FROM spans) AND t.time < c.until
          AND resource = of_resource AND partition IS NOT DISTINCT FROM in_partition
        UNION ALL
        SELECT step_of(hour, c.step), 1, gpu_model, allocated, idle, unallocatable, reserved, maintenance,
               powered_down, down
        FROM hours(NULL::hourly_capacity, c.since, c.until, true, in_cluster)
        WHERE c.hourly AND resource = of_resource AND partition IS NOT DISTINCT FROM in_partition
    ), seen AS (
        SELECT start_time, sum(seconds) AS seconds FROM spans GROUP BY 1
        UNION ALL
        SELECT step_of(hour, c.step), sum(node_seconds)
        FROM hours(NULL::hourly_coverage, c.since, c.until, true, in_cluster) WHERE c.hourly GROUP BY 1
    ), padded AS (
        SELECT * FROM parts
        UNION ALL
        SELECT start_time, 0, gpu_model, 0, 0, 0, 0, 0, 0, 0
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
    SELECT * INTO c FROM charted(since, until, in_cluster, step);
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
        FROM hours(NULL::hourly_queue, c.since, c.until, true, in_cluster)
        WHERE c.hourly AND partition IS NOT DISTINCT FROM in_partition
    ), seen AS (
        SELECT start_time, sum(seconds) AS seconds FROM spans GROUP BY 1
        UNION ALL
        SELECT step_of(hour, c.step), nullif(sum(job_seconds), 0)
        FROM hours(NULL::hourly_coverage, c.since, c.until, true, in_cluster) WHERE c.hourly GROUP BY 1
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

CREATE OR REPLACE FUNCTION monster.node_series(
    since timestamptz, until timestamptz, in_cluster text, step interval, in_nodes text[])
RETURNS TABLE (
    "time" timestamptz, node text, cpu_load float8, memory_used_mib float8, power_watts float8,
    allocated_cpus float8, allocated_memory_mib float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off
SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
#variable_conflict use_column
DECLARE
    w record;
    n record;
    length interval := greatest(date_part('epoch', step), 1) * interval '1 second';
BEGIN
    SELECT * INTO w FROM watched(since, until, coalesce(in_cluster, ''));
    FOR n IN SELECT *, node_id % 64 AS place FROM nodes WHERE cluster_id = w.cluster_id AND name = ANY(in_nodes) LOOP
        RETURN QUERY
        SELECT start_time, n.name, avg(load) / 100, avg(memory), avg(power),
               CASE WHEN count(sampled) > 0 THEN sum(seconds * cpus) / sum(seconds) END,
               CASE WHEN count(sampled) > 0 THEN sum(seconds * mib) / sum(seconds) END
        FROM (SELECT step_of(s.time, length), true, s.cpu_load_x100[n.place + 1]::float8,
                     s.memory_used_mib[n.place + 1]::float8, s.power_watts[n.place + 1]::float8,
                     NULL::float8, NULL::integer, NULL::integer
              FROM samples s
              WHERE cluster_id = w.cluster_id AND sample_block = n.sample_block AND s.time >= w.since AND s.time < w.until
              UNION ALL
              SELECT s.start_time, NULL, NULL, NULL, NULL, s.seconds, u.allocated_cpus, u.allocated_memory_mib
              FROM capacities_during(w.cluster_id, w.since, w.until) u,
                   unnest(w.observed * multirange(tstzrange(u.start_time, u.end_time))) span,
                   by_step(lower(span), upper(span), length) s
              WHERE node_id = n.node_id
        ) parts (start_time, sampled, load, memory, power, seconds, cpus, mib)
        GROUP BY start_time
        HAVING count(sampled) > 0
        UNION ALL
        SELECT lower(gap), n.name, NULL, NULL, NULL, NULL, NULL
        FROM unnest(multirange(tstzrange(w.since, w.until)) - w.observed) gap
        WHERE upper(gap) - lower(gap) >= length AND lower(gap) > w.since AND upper(gap) < w.until
        ORDER BY 1;
    END LOOP;
END
$$;

CALL monster_data.describe('node_series', $$
Some nodes' samples and allocation, as means over each step that has a poll. A gap of a step or more is a row of NULLs.
in_cluster: The cluster.
step: The length of a step.
in_nodes: The nodes.
time: The start of the step, or of the gap.
cpu_load: Mean load, in CPUs.
memory_used_mib: Mean memory in use, with the page cache, in MiB.
power_watts: Mean power, in watts.
allocated_cpus: Mean number of CPUs held by jobs.
allocated_memory_mib: Mean MiB held by jobs.
$$);

CREATE OR REPLACE FUNCTION monster.node_timeline(
    since timestamptz, until timestamptz, in_cluster text, in_partitions text[] DEFAULT NULL,
    max_nodes integer DEFAULT 40)
RETURNS TABLE ("time" timestamptz, node text, condition text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT lower(span), n.name, c.condition
    FROM watched(since, until, coalesce(in_cluster, '')) w
    CROSS JOIN LATERAL (
        SELECT node_id, array_agg(condition) AS conditions, array_agg(spans) AS spans, range_agg(spans) AS any_of
        FROM (SELECT node_id, condition, range_agg(tstzrange(start_time, end_time)) * w.observed AS spans
              FROM downtime_during(w.cluster_id, w.since, w.until)
              WHERE in_partitions IS NULL OR node_id IN (
                  SELECT node_id FROM node_configs
                  WHERE partitions && in_partitions AND tstzrange(start_time, end_time) && tstzrange(since, until))
              GROUP BY 1, 2) d
        WHERE NOT isempty(spans)
        GROUP BY node_id
        ORDER BY sum(hours_in(spans)) FILTER (WHERE condition IN ('down', 'draining')) DESC NULLS LAST,
                 bool_or(condition = 'maintenance') DESC, node_id
        LIMIT max_nodes) d
    JOIN nodes n USING (node_id)
    CROSS JOIN LATERAL (
        SELECT range_agg(tstzrange(start_time, end_time)) * w.observed AS seen FROM node_configs WHERE node_id = d.node_id) f
    CROSS JOIN LATERAL (
        SELECT * FROM unnest(d.conditions, d.spans)
        UNION ALL VALUES ('up', f.seen - d.any_of), ('unobserved', multirange(tstzrange(w.since, w.until)) - f.seen)
    ) c (condition, spans)
    CROSS JOIN unnest(c.spans) span
    ORDER BY 1, 2
$$;

CALL monster_data.describe('node_timeline', $$
Each change of condition of the nodes that were not up throughout a period, beginning with that at its start.
in_cluster: The cluster.
in_partitions: Only the nodes in these partitions. NULL is all.
max_nodes: Number of nodes at most: those that were down or draining longest.
time: When the condition began.
condition: up, draining, down, maintenance, powered_down or unobserved.
$$);
