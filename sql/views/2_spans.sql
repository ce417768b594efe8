-- Which parts of a period were observed. A node's intervals run on through gaps, so they are cut to these.

-- The clusters asked for. An endless period becomes the time for which each was polled.
CREATE OR REPLACE FUNCTION monster_data.polled(period_start timestamptz, period_end timestamptz, in_cluster text)
RETURNS TABLE (cluster_id integer, cluster text, since timestamptz, until timestamptz)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1 AS $$
    SELECT monster_data.check_period(period_start, period_end);
    SELECT cluster_id, name, since, greatest(since, CASE WHEN isfinite(period_end) THEN period_end ELSE mark END)
    FROM monster_data.clusters c, LATERAL (
        SELECT CASE WHEN isfinite(period_start) THEN period_start ELSE least(
            (SELECT min(start_time) FROM monster_data.node_configs f WHERE f.cluster_id = c.cluster_id),
            CASE WHEN isfinite(period_end) THEN period_end END) END AS since) s
    WHERE name = coalesce(in_cluster, name) AND since IS NOT NULL
$$;

-- Only the hours that the rollup does not show as whole are read poll by poll.
CREATE OR REPLACE FUNCTION monster_data.observed(
    cluster integer, since timestamptz, until timestamptz, with_jobs boolean DEFAULT false)
RETURNS tstzmultirange
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT whole + coalesce((
        SELECT range_agg(tstzrange(p.start_time, p.end_time))
        FROM unnest(period - whole) rest, monster_data.poll_periods(cluster, lower(rest), upper(rest)) p
        WHERE p.start_time < p.end_time AND (p.saw_jobs OR NOT with_jobs)), '{}')
    FROM multirange(tstzrange(since, until)) period, LATERAL (
        SELECT period * coalesce(range_agg(tstzrange(hour, hour + interval '1 hour')), '{}') AS whole
        FROM monster_data.hourly_coverage
        WHERE cluster_id = cluster AND hour >= monster_data.hour(since) AND hour < until
          AND hour < (SELECT polls_rolled FROM monster_data.clusters WHERE cluster_id = cluster)
          AND CASE WHEN with_jobs THEN job_seconds ELSE node_seconds END = 3600) w
$$;

-- `polled`, with the time for which nodes were observed and retention has kept their intervals.
CREATE OR REPLACE FUNCTION monster_data.watched(period_start timestamptz, period_end timestamptz, in_cluster text)
RETURNS TABLE (cluster_id integer, cluster text, since timestamptz, until timestamptz, observed tstzmultirange)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1 AS $$
BEGIN
    -- Not SQL, which would be inlined and then work out `observed` anew for each row that uses it.
    RETURN QUERY
    SELECT p.*, monster_data.observed(p.cluster_id, p.since, p.until) * multirange(tstzrange(c.pruned, NULL))
    FROM monster_data.polled(period_start, period_end, in_cluster) p
    JOIN monster_data.clusters c ON c.cluster_id = p.cluster_id;
END
$$;

CREATE OR REPLACE FUNCTION monster_data.hours_in(spans tstzmultirange) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT coalesce(sum(monster_data.seconds(lower(span), upper(span))), 0) / 3600 FROM unnest(spans) span);

-- The observed hours of an interval. Most lie clear of any gap, which is quick to tell.
CREATE OR REPLACE FUNCTION monster_data.hours_seen(observed tstzmultirange, since timestamptz, until timestamptz)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN until <= since THEN 0
            WHEN observed @> tstzrange(since, until) THEN monster_data.seconds(since, until) / 3600
            ELSE monster_data.hours_in(observed * multirange(tstzrange(since, until))) END;

-- A node that is out of service but still runs jobs is only draining.
CREATE OR REPLACE FUNCTION monster_data.downtime_during(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (node_id integer, start_time timestamptz, end_time timestamptz, end_estimated boolean, condition text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT node_id, start_time, end_time, end_estimated,
           CASE WHEN spare_class = 'down' AND (allocated_cpus > 0 OR allocated_memory_mib > 0) THEN 'draining'
                ELSE spare_class END
    FROM monster_data.capacities_during(cluster, since, until)
    WHERE spare_class IN ('down', 'maintenance', 'powered_down')
$$;

CREATE OR REPLACE FUNCTION monster_data.whole_hours(step interval) RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN float8larger(ceil(date_part('epoch', step) / 3600), 1) * interval '1 hour';
