-- Single nodes over time.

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
    SELECT * INTO w FROM observed_clusters(since, until, coalesce(in_cluster, ''));
    FOR n IN SELECT *, node_id % 64 AS place FROM nodes WHERE cluster_id = w.cluster_id AND name = ANY(in_nodes) LOOP
        RETURN QUERY
        SELECT start_time, n.name, avg(load) / 100, avg(memory), avg(power),
               CASE WHEN count(sampled) > 0 THEN sum(seconds * cpus) / sum(seconds) END,
               CASE WHEN count(sampled) > 0 THEN sum(seconds * mib) / sum(seconds) END
        FROM (SELECT step_of(s.time, length), true, s.cpu_load_x100[n.place + 1]::float8,
                     nullif(s.memory_used_mib[n.place + 1], 0)::float8, s.power_watts[n.place + 1]::float8,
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
        FROM unnest(multirange(tstzrange(w.since, w.until)) - w.observed - imported(w.cluster_id, w.since, w.until)) gap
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
    FROM observed_clusters(since, until, coalesce(in_cluster, ''), only_downtime => true) w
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
