-- Which parts of a period were observed. A node's intervals run on through gaps, so they are cut to these.

-- A poll that comes later than this has a gap before it. records.is_gap says the same in Python.
CREATE OR REPLACE FUNCTION monster_data.next_poll_by(last timestamptz, step interval) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN last + 1.5 * step + interval '1 second';

-- A poll stands for the time until the next one or, before a gap, for its interval.
-- The last poll stands for nothing yet, since what follows it has not been seen.
CREATE OR REPLACE FUNCTION monster_data.poll_periods(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE ("time" timestamptz, start_time timestamptz, end_time timestamptz, saw_jobs boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH polls AS (
        SELECT time, saw_jobs, interval_seconds * interval '1 second' AS step,
               lead(time) OVER (ORDER BY time) AS next
        FROM monster_data.polls
        WHERE cluster_id = cluster AND saw_nodes
          AND time >= coalesce(
              (SELECT max(time) FROM monster_data.polls WHERE cluster_id = cluster AND saw_nodes AND time <= since),
              since)
          AND time <= coalesce(
              (SELECT min(time) FROM monster_data.polls WHERE cluster_id = cluster AND saw_nodes AND time >= until),
              until))
    SELECT time, greatest(time, since),
           least(CASE WHEN next <= monster_data.next_poll_by(time, step) THEN next ELSE time + step END, until),
           saw_jobs
    FROM polls
    WHERE next IS NOT NULL
$$;

-- The seconds that each poll stands for in each step.
CREATE OR REPLACE FUNCTION monster_data.poll_steps(cluster integer, since timestamptz, until timestamptz, step interval)
RETURNS TABLE ("time" timestamptz, start_time timestamptz, seconds double precision, saw_jobs boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.time, s.start_time, s.seconds, p.saw_jobs
    FROM monster_data.poll_periods(cluster, since, until) p, monster_data.by_step(p.start_time, p.end_time, step) s
$$;

-- The clusters asked for. An endless period becomes the time for which each was polled.
CREATE OR REPLACE FUNCTION monster_data.polled_clusters(period_start timestamptz, period_end timestamptz, in_cluster text)
RETURNS TABLE (cluster_id integer, cluster text, since timestamptz, until timestamptz)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1 AS $$
    SELECT monster_data.check_period(period_start, period_end);
    SELECT cluster_id, name, monster_data.period_edge(since, pruned),
           monster_data.period_edge(greatest(since, CASE WHEN isfinite(period_end) THEN period_end ELSE mark END), pruned)
    FROM monster_data.clusters c, LATERAL (
        SELECT CASE WHEN isfinite(period_start) THEN period_start ELSE least(
            (SELECT min(start_time) FROM monster_data.node_configs f WHERE f.cluster_id = c.cluster_id),
            CASE WHEN isfinite(period_end) THEN period_end END) END AS since) s
    WHERE name = coalesce(in_cluster, name) AND since IS NOT NULL
$$;

-- The parts of a period in which an old collector, whose database was imported, saw the nodes and the jobs.
CREATE OR REPLACE FUNCTION monster_data.imported(cluster integer, since timestamptz, until timestamptz)
RETURNS tstzmultirange
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(range_agg(tstzrange(start_time, end_time)), '{}') * multirange(tstzrange(since, until))
    FROM monster_data.imported_spans WHERE cluster_id = cluster AND end_time > since AND start_time < until
$$;

-- The observed parts of a period. Only the time that the rollup does not show as observed is read poll by poll.
-- An old collector stored no capacity, so its time counts only `with_jobs`.
CREATE OR REPLACE FUNCTION monster_data.observed(
    cluster integer, since timestamptz, until timestamptz, with_jobs boolean DEFAULT false)
RETURNS tstzmultirange
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT stored + coalesce((
        SELECT range_agg(tstzrange(p.start_time, p.end_time))
        FROM unnest(period - stored) rest, monster_data.poll_periods(cluster, lower(rest), upper(rest)) p
        WHERE p.start_time < p.end_time AND (p.saw_jobs OR NOT with_jobs)), '{}')
        + CASE WHEN with_jobs THEN monster_data.imported(cluster, since, until) ELSE '{}' END
    FROM multirange(tstzrange(since, until)) period, LATERAL (
        SELECT period * coalesce(range_agg(CASE
                   WHEN CASE WHEN with_jobs THEN job_seconds ELSE node_seconds END = 3600
                   THEN multirange(tstzrange(hour, hour + interval '1 hour'))
                   WHEN with_jobs THEN job_spans ELSE node_spans END), '{}') AS stored
        FROM monster_data.hourly_coverage
        WHERE cluster_id = cluster AND hour >= monster_data.hour(since) AND hour < until
          AND hour < (SELECT polls_rolled FROM monster_data.clusters WHERE cluster_id = cluster)) w
$$;

-- `polled_clusters`, with the time for which nodes were observed and retention has kept their intervals.
-- It keeps the intervals of downtime for longer than the rest.
CREATE OR REPLACE FUNCTION monster_data.observed_clusters(
    period_start timestamptz, period_end timestamptz, in_cluster text, only_downtime boolean DEFAULT false)
RETURNS TABLE (cluster_id integer, cluster text, since timestamptz, until timestamptz, observed tstzmultirange)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1 AS $$
DECLARE kept_from timestamptz;
BEGIN
    -- Not SQL, which would be inlined and then work out `observed` anew for each row that uses it.
    FOR cluster_id, cluster, since, until, kept_from IN
        SELECT p.*, CASE WHEN only_downtime THEN c.outages_from ELSE c.pruned END
        FROM monster_data.polled_clusters(period_start, period_end, in_cluster) p
        JOIN monster_data.clusters c ON c.cluster_id = p.cluster_id
    LOOP
        PERFORM monster_data.warn_if_pruned(cluster, since, kept_from);
        observed := monster_data.observed(cluster_id, since, until) * multirange(tstzrange(kept_from, NULL));
        RETURN NEXT;
    END LOOP;
END
$$;

-- The clusters asked for, each with the part of a period for which retention has kept all runs.
CREATE OR REPLACE FUNCTION monster_data.clusters_with_runs(period_start timestamptz, period_end timestamptz, in_cluster text)
RETURNS TABLE (cluster_id integer, name text, jobs_seen timestamptz, kept_since timestamptz)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1 AS $$
    SELECT monster_data.check_period(period_start, period_end);
    SELECT monster_data.warn_if_pruned(name, period_start, pruned)
    FROM monster_data.clusters WHERE name = coalesce(in_cluster, name);
    SELECT cluster_id, name, jobs_seen, greatest(period_start, pruned)
    FROM monster_data.clusters WHERE name = coalesce(in_cluster, name) AND (period_end <= pruned) IS NOT TRUE
$$;
