-- Periods, and how much of them was observed.
-- A reader cannot see monster_data, so the functions that read it run as their owner, here and in the files that follow.

CREATE OR REPLACE FUNCTION monster.periods(
    since timestamptz, until timestamptz, unit text, time_zone text DEFAULT current_setting('TimeZone'))
RETURNS TABLE (start_time timestamptz, end_time timestamptz)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 50 AS $$
BEGIN
    IF (unit IN ('hour', 'day', 'week', 'month', 'year') AND isfinite(since) AND isfinite(until)) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'give two finite times, and a unit of hour, day, week, month or year';
    END IF;
    RETURN QUERY
    SELECT * FROM (
        SELECT greatest(local AT TIME ZONE time_zone, since) AS first,
               least((local + ('1 ' || unit)::interval) AT TIME ZONE time_zone, until) AS last
        FROM generate_series(date_trunc(unit, since AT TIME ZONE time_zone) - ('1 ' || unit)::interval,
                             until AT TIME ZONE time_zone, ('1 ' || unit)::interval) local) p
    WHERE first < last;
END
$$;

CALL monster_data.describe('periods', $$
A period cut at the calendar's edges, to give to any of the other functions piece by piece.
unit: hour, day, week (from Monday), month or year.
time_zone: Whose calendar, such as Europe/Stockholm. The default is the session's.
start_time: The start of the piece.
end_time: Its end.
$$);

CREATE OR REPLACE FUNCTION monster.coverage(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, hours float8, observed_hours float8, jobs_observed_hours float8, observed_share float8,
               imported_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT p.cluster, seconds(p.since, p.until) / 3600, node_seconds / 3600 + old.hours,
           CASE WHEN isempty(i.spans) THEN job_seconds / 3600 ELSE hours_in(observed(cluster_id, p.since, p.until, true)) END,
           (node_seconds + 3600 * old.hours) / nullif(seconds(p.since, p.until), 0), old.hours
    FROM (SELECT cluster_id, p.cluster, p.since, p.until,
                 coalesce(sum(node_seconds), 0) AS node_seconds, coalesce(sum(job_seconds), 0) AS job_seconds
          FROM polled_clusters(since, until, in_cluster) p
          LEFT JOIN rollup_hours(NULL::hourly_coverage, coverage.since, coverage.until, true, in_cluster) USING (cluster_id)
          GROUP BY 1, 2, 3, 4) p,
         imported(cluster_id, p.since, p.until) i (spans),
         LATERAL (SELECT CASE WHEN isempty(spans) THEN 0 ELSE hours_in(spans - observed(cluster_id, p.since, p.until)) END
                      AS hours OFFSET 0) old
    ORDER BY 1
$$;

CALL monster_data.describe('coverage', $$
How much of a period was observed by polls.
hours: The period's length, in hours.
observed_share: observed_hours as a share of that. 1 is all.
imported_hours: The part of observed_hours that only MonSter observed. Capacity, the queue and outages are unknown for it.
$$);

CREATE OR REPLACE FUNCTION monster.unobserved(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, start_time timestamptz, end_time timestamptz, hours float8, error text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT p.cluster, lower(gap), upper(gap), seconds(lower(gap), upper(gap)) / 3600,
           (SELECT error FROM polls
            WHERE cluster_id = p.cluster_id AND time >= lower(gap) - interval '5 seconds' AND time < upper(gap)
              AND NOT saw_jobs
            ORDER BY time LIMIT 1)
    FROM polled_clusters(since, until, in_cluster) p
    JOIN clusters c USING (cluster_id)
    -- The time since the last poll is no gap until the next is overdue.
    LEFT JOIN LATERAL (
        SELECT tstzrange(time, CASE WHEN p.until <= next_poll_by(time, interval_seconds * interval '1 second')
                                    THEN 'infinity' ELSE time + interval_seconds * interval '1 second' END) AS span
        FROM polls WHERE cluster_id = c.cluster_id AND time = c.mark AND saw_jobs) latest ON true,
    unnest(multirange(tstzrange(p.since, p.until)) - observed(p.cluster_id, p.since, p.until, true)
           - multirange(coalesce(latest.span, 'empty'))) gap
    ORDER BY 1, 2
$$;

CALL monster_data.describe('unobserved', $$
The parts of a period for which nodes or jobs were not observed, with the time before the first poll and after the last.
start_time: When the gap began, or the period.
end_time: When the gap ended, or the period.
hours: Its length, in hours.
error: The first error in it. NULL if no collector ran, or retention has deleted its polls.
$$);

CREATE OR REPLACE FUNCTION monster.retention(in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, detail_from timestamptz, outages_from timestamptz, sealed tstzrange)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp AS $$
    SELECT name, pruned, outages_from, sealed_hours(pruned, sealed_from, sealed_until)
    FROM clusters WHERE name = coalesce(in_cluster, name) ORDER BY 1
$$;

CALL monster_data.describe('retention', $$
What retention has left of each cluster. Before detail_from, the edges of a period move back to a whole hour.
detail_from: Single runs, polls and samples are known from this time on. NULL if none were deleted.
outages_from: Outages are known from this time on. NULL unless the retention of release 0.1 deleted some.
sealed: The hours that release 0.1 pruned, whose figures no later load can change. Empty if there are none.
$$);
