-- How polls and allocations add up to resource-seconds by the hour. The rollup tables store these functions'
-- results, and the views call them for the hours that are not stored yet.

CREATE OR REPLACE FUNCTION monster_data.coverage_by_hour(cluster integer, since timestamptz, until timestamptz)
RETURNS SETOF monster_data.hourly_coverage
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT cluster, hour, sum(seconds), coalesce(sum(seconds) FILTER (WHERE saw_jobs), 0),
           nullif(range_agg(span), multirange(whole)), nullif(range_agg(span) FILTER (WHERE saw_jobs), multirange(whole))
    FROM monster_data.poll_periods(cluster, since, until) p, monster_data.by_hour(p.start_time, p.end_time),
         tstzrange(hour, hour + interval '1 hour') whole, LATERAL (SELECT whole * tstzrange(least(p.start_time, p.end_time), p.end_time) AS span) s
    GROUP BY hour, whole
$$;

-- The conditions on t.time let the server skip chunks.
CREATE OR REPLACE FUNCTION monster_data.capacity_by_hour(cluster integer, since timestamptz, until timestamptz)
RETURNS SETOF monster_data.hourly_capacity
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH spans AS MATERIALIZED (SELECT * FROM monster_data.poll_steps(cluster, since, until, '1 hour'))
    SELECT cluster, s.start_time, t.partition, t.resource, t.gpu_model,
           sum(s.seconds * t.allocated), sum(s.seconds * t.idle), sum(s.seconds * t.unallocatable),
           sum(s.seconds * t.reserved), sum(s.seconds * t.maintenance), sum(s.seconds * t.powered_down),
           sum(s.seconds * t.down), sum(s.seconds * t.lacking_cpus), sum(s.seconds * t.lacking_memory),
           sum(s.seconds * t.lacking_gpus), sum(s.seconds * t.held_exclusively), sum(s.seconds * t.overallocated)
    FROM spans s JOIN monster_data.capacity_totals t USING (time)
    WHERE t.cluster_id = cluster AND t.time >= (SELECT min(time) FROM spans) AND t.time < until
    GROUP BY s.start_time, t.partition, t.resource, t.gpu_model
$$;

CREATE OR REPLACE FUNCTION monster_data.queue_by_hour(cluster integer, since timestamptz, until timestamptz)
RETURNS SETOF monster_data.hourly_queue
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH spans AS MATERIALIZED (SELECT * FROM monster_data.poll_steps(cluster, since, until, '1 hour'))
    SELECT cluster, s.start_time, t.partition, t.state, t.reason,
           sum(s.seconds * t.jobs), sum(s.seconds * t.cpus), sum(s.seconds * t.memory_mib), sum(s.seconds * t.gpus)
    FROM spans s JOIN monster_data.queue_totals t USING (time)
    WHERE t.cluster_id = cluster AND t.time >= (SELECT min(time) FROM spans) AND t.time < until
    GROUP BY s.start_time, t.partition, t.state, t.reason
$$;

CREATE OR REPLACE FUNCTION monster_data.starts_by_hour(
    cluster integer, since timestamptz, until timestamptz, of_jobs bigint[] DEFAULT NULL)
RETURNS SETOF monster_data.hourly_starts
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT cluster, monster_data.hour(start_time), partition, monster_data.up_to_cpus(cpus),
           coalesce(array_agg(monster_data.clamp_int4(monster_data.seconds(submit_time, start_time)::bigint))
               FILTER (WHERE NOT start_estimated), '{}'),
           array_agg(monster_data.clamp_int4(monster_data.seconds(eligible_time, start_time)::bigint))
               FILTER (WHERE eligible_time IS NOT NULL AND NOT start_estimated),
           count(*) FILTER (WHERE start_estimated)
    FROM monster_data.runs_during(cluster, since, until)
    WHERE start_time >= since AND start_time < until AND (of_jobs IS NULL OR job_id = ANY(of_jobs))
    GROUP BY 2, 3, 4
$$;

-- Runs of an unknown amount have rows of their own, so that no sum hides them.
CREATE OR REPLACE FUNCTION monster_data.ends_by_hour(
    cluster integer, since timestamptz, until timestamptz, of_jobs bigint[] DEFAULT NULL)
RETURNS SETOF monster_data.hourly_ends
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT cluster, monster_data.hour(end_time), partition, account, user_name, state,
           sum(runs), sum(cpus), sum(gpus), sum(measured_cpus), sum(unused_cpus), sum(measured_memory_mib),
           sum(unused_memory_mib), sum(measured_gpus), sum(unused_gpus), sum(unused_limit_cpus), sum(joules), sum(billing),
           sum(shards), count(*) FILTER (WHERE accounted)
    FROM monster_data.run_ends(cluster, since, until, of_jobs, NULL)
    GROUP BY 2, 3, 4, 5, 6, run_cpus IS NULL, gpus IS NULL
$$;

-- A sum, or NULL if a subtraction has left nothing of the amount that it was measured on.
CREATE OR REPLACE FUNCTION monster_data.sum_or_unknown(total float8, measured float8, least_sign integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN least_sign < 0 AND abs(measured) < 0.001 THEN NULL ELSE total END;

-- For each cluster and rollup, the hour up to which it is right and the hour before which it is frozen.
CREATE OR REPLACE VIEW monster_data.rollup_progress AS
SELECT c.cluster_id, c.name AS cluster, r.rollup,
       CASE r.follows WHEN 'slurm' THEN c.polls_rolled WHEN 'runs' THEN c.usage_rolled ELSE m.rolled END AS rolled,
       CASE WHEN r.follows IN ('slurm', 'runs') THEN c.pruned ELSE m.pruned END AS pruned
FROM monster_data.clusters c
CROSS JOIN monster_data.rollups r
LEFT JOIN monster_data.source_marks m ON (m.cluster_id, m.source, m.part) = (c.cluster_id, r.follows, '');

-- Any period, by the hour: whole hours from the rollup where it is right, and the rest from the detail.
-- `rollup` is a NULL of the rollup table's type. The bounds become literals, so the plans fit them.
CREATE OR REPLACE FUNCTION monster_data.rollup_hours(
    rollup anyelement, since timestamptz, until timestamptz, with_stored boolean DEFAULT true,
    in_cluster text DEFAULT NULL)
RETURNS SETOF anyelement
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    kind text := substring(pg_typeof(rollup)::text FROM '^monster_data\.hourly_(\w+)$');
    detail text := 'SELECT * FROM monster_data.%s_by_hour(%s, %L, %L)';
    c record;
    first_whole timestamptz;
    last_whole timestamptz;
BEGIN
    PERFORM monster_data.check_period(since, until);
    FOR c IN SELECT cluster_id, monster_data.period_edge(since, pruned) AS since, monster_data.period_edge(until, pruned) AS until,
                    rolled
             FROM monster_data.rollup_progress p WHERE p.rollup = kind AND cluster = coalesce(in_cluster, cluster)
             ORDER BY cluster_id LOOP
        first_whole := least(monster_data.hour(c.since + interval '3599.999999 seconds'), c.until);
        last_whole := greatest(first_whole, least(monster_data.hour(c.until), coalesce(c.rolled, first_whole)));
        IF c.since < first_whole THEN
            RETURN QUERY EXECUTE format(detail, kind, c.cluster_id, c.since, first_whole);
        END IF;
        IF with_stored AND first_whole < last_whole THEN
            RETURN QUERY EXECUTE format(
                'SELECT * FROM monster_data.hourly_%s WHERE cluster_id = %s AND hour >= %L AND hour < %L',
                kind, c.cluster_id, first_whole, last_whole);
        END IF;
        IF last_whole < c.until THEN
            RETURN QUERY EXECUTE format(detail, kind, c.cluster_id, last_whole, c.until);
        END IF;
    END LOOP;
END
$$;
