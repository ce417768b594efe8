-- Nodes beside their peers.

-- The median of sorted values, without one of them.
CREATE OR REPLACE FUNCTION monster_data.median_of_others(sorted float8[], own float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (sorted[cardinality(sorted) / 2 + (own <= sorted[cardinality(sorted) / 2])::integer]
        + sorted[(cardinality(sorted) + 1) / 2 + (own <= sorted[(cardinality(sorted) + 1) / 2])::integer]) / 2;

-- The nodes of a period with what they were at its end, and since when.
CREATE OR REPLACE FUNCTION monster_data.node_kinds(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (node_id integer, model text, node_type text, cpus integer, gpus integer, shards integer, start_time timestamptz)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT n.node_id, h.model, f.node_type, f.cpus, f.gpus, f.shards, greatest(
               since,
               (SELECT max(end_time) FROM monster_data.node_hardware
                WHERE node_id = n.node_id AND start_time < until AND model <> h.model),
               (SELECT max(end_time) FROM monster_data.node_configs
                WHERE node_id = n.node_id AND start_time < until AND end_time > since
                  AND monster_data.node_type(cpus, memory_mib, gpu_models, gpu_counts) <> f.node_type))
    FROM monster_data.nodes n
    CROSS JOIN LATERAL (
        SELECT *, monster_data.node_type(cpus, memory_mib, gpu_models, gpu_counts) FROM monster_data.node_configs
        WHERE node_id = n.node_id AND start_time < until AND coalesce(end_time, 'infinity') > since
        ORDER BY start_time DESC LIMIT 1) f
    LEFT JOIN LATERAL (
        SELECT model FROM monster_data.node_hardware WHERE node_id = n.node_id AND start_time < until AND model IS NOT NULL
        ORDER BY start_time DESC LIMIT 1) h ON true
    WHERE n.cluster_id = cluster
$$;

-- Each node's mean load, and the GPUs and shards that jobs held, in the hours in which it was on and in service.
CREATE OR REPLACE FUNCTION monster_data.load_by_hour(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (node_id integer, hour timestamptz, cpu_load float8, gpus float8, shards float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT node_id, hour, max(cpu_load), sum(gpus), sum(shards)
    FROM (
        SELECT sample_block * 64 + place - 1, hour, avg(loads[place]::float8) / 100, 0::float8, 0::float8, true
        -- The load is a mean over five minutes, so more polls would add nothing. `||` unpacks an array only once.
        FROM (SELECT sample_block, monster_data.hour(time), cpu_load_x100 || '{}'::integer[]
              FROM monster_data.samples
              WHERE cluster_id = cluster AND time >= since AND time < until AND time IN (
                  SELECT min(time) FROM monster_data.polls
                  WHERE cluster_id = cluster AND saw_nodes AND time >= since AND time < until
                  GROUP BY monster_data.step_of(time, '5 minutes')) OFFSET 0) s (sample_block, hour, loads),
             generate_series(1, 64) place
        WHERE loads[place] IS NOT NULL
        GROUP BY 1, 2
        UNION ALL
        SELECT node_id, hour, NULL, gpus * seconds / 3600, shards * seconds / 3600, true
        FROM monster_data.allocations_during(cluster, since, until),
             monster_data.by_hour(greatest(start_time, since), least(end_time, until))
        WHERE (gpus > 0 OR shards > 0) AND NOT suspended
        UNION ALL
        SELECT node_id, hour, NULL, 0, 0, false
        FROM (SELECT node_id, start_time, end_time FROM monster_data.downtime_during(cluster, since, until)
              WHERE condition <> 'draining'
              UNION ALL
              SELECT node_id, start_time, end_time FROM monster_data.node_hardware
              WHERE cluster_id = cluster AND power_state <> 'On') away,
             monster_data.by_hour(greatest(start_time, since), least(end_time, until))
    ) parts (node_id, hour, cpu_load, gpus, shards, in_service)
    GROUP BY node_id, hour
    HAVING every(in_service) AND count(cpu_load) > 0
$$;

CREATE OR REPLACE FUNCTION monster.node_peers(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, model text, node_type text, peers integer, hours integer, excess_watts float8,
    excess_cpu_celsius float8, excess_gpu_celsius float8, excess_inlet_celsius float8, verdict text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB'
SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE
    fewest_peers CONSTANT integer := 3;
    fewest_hours CONSTANT integer := 6;
    w record;
    first_hour timestamptz;
    last_hour timestamptz;
BEGIN
    FOR w IN SELECT p.*, pruned, jobs_seen FROM polled_clusters(since, until, in_cluster) p JOIN clusters USING (cluster_id)
             WHERE p.since <= mark ORDER BY p.cluster LOOP
        PERFORM warn_if_pruned(w.cluster, w.since, w.pruned);
        first_hour := hour(w.since + interval '3599.999999 seconds');
        last_hour := greatest(first_hour, hour(least(w.until, w.jobs_seen)));
        RETURN QUERY
        -- The steps are put together by grouping, since the planner cannot tell how large a join of them would be.
        WITH kinds AS MATERIALIZED (
            SELECT *, dense_rank() OVER (ORDER BY model, node_type) AS kind FROM node_kinds(w.cluster_id, w.since, w.until)
        ), node_hours AS (
            SELECT node_id, hour, max(cpu_load) AS cpu_load, max(gpus) AS held_gpus, max(shards) AS held_shards,
                   max(watts) AS watts, max(cpu) AS cpu, max(gpu) AS gpu, max(inlet) AS inlet
            FROM (SELECT *, NULL::real AS watts, NULL::real AS cpu, NULL::real AS gpu, NULL::real AS inlet
                  FROM load_by_hour(w.cluster_id, first_hour, last_hour)
                  UNION ALL
                  SELECT node_id, hour, NULL, NULL, NULL, mean_watts, mean_cpu_celsius, mean_gpu_celsius, mean_inlet_celsius
                  FROM rollup_hours(NULL::hourly_sensors, first_hour, last_hour, true, w.cluster)) parts
            GROUP BY node_id, hour
            HAVING count(*) = 2
        ), banded AS (
            SELECT node_id, kind, round(10 * least(cpu_load / greatest(cpus, 1), 1)) AS cpu_band,
                   round(8 * least(coalesce(held_gpus, 0) / greatest(gpus, 1)
                                   + coalesce(held_shards, 0) / greatest(shards, 1), 1)) AS gpu_band,
                   m.measure, avg(m.value) AS mean, count(*) AS hours
            FROM node_hours JOIN kinds USING (node_id), LATERAL (
                VALUES ('watts', watts), ('cpu', cpu - inlet), ('gpu', gpu - inlet), ('inlet', inlet)) m (measure, value)
            WHERE model IS NOT NULL AND hour >= start_time AND m.value IS NOT NULL
            GROUP BY 1, 2, 3, 4, 5
        ), excesses AS (
            -- Each peer counts once in a band, however long it was there.
            SELECT node_id, kind, measure, sum(hours) AS hours, sum(hours * (mean - usual)) / sum(hours) AS excess,
                   sum(hours * usual) / sum(hours) AS usual
            FROM (SELECT *, median_of_others(sorted, mean) AS usual
                  FROM (SELECT *, array_agg(mean) OVER (PARTITION BY kind, cpu_band, gpu_band, measure ORDER BY mean
                                                        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS sorted
                        FROM banded) b
                  WHERE cardinality(sorted) > fewest_peers OFFSET 0) b
            GROUP BY 1, 2, 3
        ), spreads AS (
            -- 1.4826 times the median deviation is the standard deviation, were there no outliers.
            SELECT kind, measure, 1.4826 * percentile_cont(0.5) WITHIN GROUP (ORDER BY abs(excess)) AS spread
            FROM excesses WHERE hours >= fewest_hours GROUP BY 1, 2
        ), judged AS (
            SELECT node_id, measure, hours, CASE WHEN hours >= fewest_hours THEN excess END AS excess, place, finding,
                   hours >= fewest_hours AND excess > greatest(3 * spread, least_degrees, least_share * usual) AS stands_out
            FROM excesses LEFT JOIN spreads USING (kind, measure)
            JOIN (VALUES (1, 'watts', 'high power', NULL, 0.1), (2, 'cpu', 'hot CPUs', 5, NULL),
                         (3, 'gpu', 'hot GPUs', 5, NULL), (4, 'inlet', 'warm inlet', 3, NULL)
            ) limits (place, measure, finding, least_degrees, least_share) USING (measure)
        )
        SELECT w.cluster, n.name, model, node_type,
               CASE WHEN model IS NOT NULL THEN count(*) OVER (PARTITION BY kind) - 1 END::integer,
               coalesce(hours, 0)::integer, watts, cpu, gpu, inlet, verdict
        FROM kinds JOIN nodes n USING (node_id)
        LEFT JOIN (
            SELECT node_id, max(hours) AS hours, max(excess) FILTER (WHERE measure = 'watts') AS watts,
                   max(excess) FILTER (WHERE measure = 'cpu') AS cpu, max(excess) FILTER (WHERE measure = 'gpu') AS gpu,
                   max(excess) FILTER (WHERE measure = 'inlet') AS inlet,
                   coalesce(string_agg(finding, ', ' ORDER BY place) FILTER (WHERE stands_out),
                            CASE WHEN count(excess) FILTER (WHERE measure <> 'inlet') > 0 THEN 'normal' END) AS verdict
            FROM judged GROUP BY node_id) j USING (node_id)
        ORDER BY n.name;
    END LOOP;
END
$$;

CALL monster_data.describe('node_peers', $$
How much more each node drew, and how much hotter it ran, than its peers of the same model and node_type under like
load. Each whole hour in which it was on and in service falls in a band, by tenths of its CPUs' load and eighths of
its GPUs held. An excess is the mean over those hours of its reading less its peers' median in that band. It needs 6
hours in bands with 3 peers or more, and is NULL without them.
model: The maker's name for the machine, at the end of the period. NULL if its BMC gave none.
peers: Number of other nodes of that model and node_type.
hours: Number of hours compared.
excess_watts: The excess of the whole node's power, in watts.
excess_cpu_celsius: The excess of its CPUs' temperature above its own inlet's.
excess_gpu_celsius: The excess of its GPUs' temperature above its own inlet's.
excess_inlet_celsius: The excess of its inlet's temperature.
verdict: normal, or any of high power, hot CPUs, hot GPUs and warm inlet, with commas. Each takes an excess of over 3 robust standard deviations among the peers, and over 10% of their watts, 5 degrees, or 3 at the inlet. NULL if neither power nor CPUs nor GPUs could be compared.
$$);
