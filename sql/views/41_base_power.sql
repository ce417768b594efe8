-- How readings become a curve of each node's power. Here, a time that is a bigint is in seconds since 1970.

CREATE OR REPLACE FUNCTION monster_data.epoch(moment timestamptz) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN floor(date_part('epoch', moment - timestamptz '1970-01-01 00:00Z'))::bigint;

CREATE OR REPLACE FUNCTION monster_data.next_hour(moment timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN monster_data.hour(moment + interval '3599.999999 seconds');

-- A reading, unless no node can give it. Arithmetic on a very large or small number would fail.
CREATE OR REPLACE FUNCTION monster_data.possible_watts(watts float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN watts BETWEEN 0.001 AND 50000 THEN watts WHEN watts BETWEEN 0 AND 0.001 THEN 0 END;

CREATE OR REPLACE FUNCTION monster_data.possible_joules(joules float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN joules BETWEEN 1 AND 1e18 THEN joules WHEN joules BETWEEN 0 AND 1 THEN 0 END;

-- The seconds within which the next reading of a BMC must follow: three intervals, or three of a slower BMC's answers.
CREATE OR REPLACE FUNCTION monster_data.reading_lasts(interval_seconds integer, delay_seconds integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 3 * greatest(interval_seconds, least(delay_seconds, 300));

-- How far outside a period a reading can lie and still bear on it: what one pair may span, and a late answer.
CREATE OR REPLACE FUNCTION monster_data.reading_reach(cluster integer, since timestamptz, until timestamptz) RETURNS interval
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN interval '1 second' * (300 + 3 * greatest(
        300,
        (SELECT max(interval_seconds) FROM polls WHERE cluster_id = cluster AND time >= since AND time <= until),
        (SELECT interval_seconds FROM polls WHERE cluster_id = cluster AND time < since AND saw_nodes ORDER BY time DESC LIMIT 1),
        (SELECT max(interval_seconds) FROM source_polls
         WHERE (cluster_id, source) = (cluster, 'bmc') AND time >= since - interval '1 hour' AND time <= until),
        (SELECT interval_seconds FROM source_polls
         WHERE (cluster_id, source) = (cluster, 'bmc') AND time < since ORDER BY time DESC LIMIT 1)));
END
$$;

-- The first time in a period for which any node has a reading.
CREATE OR REPLACE FUNCTION monster_data.first_reading(cluster integer, since timestamptz, until timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE of_bmc timestamptz;
BEGIN
    -- Without this, a cluster that has no BMCs would search through the readings of all that have.
    IF EXISTS (SELECT FROM source_marks WHERE (cluster_id, source) = (cluster, 'bmc')) THEN
        SELECT time INTO of_bmc FROM bmc_samples WHERE cluster_id = cluster AND time >= since AND time < until ORDER BY time LIMIT 1;
    END IF;
    until := coalesce(of_bmc, until);
    RETURN coalesce((
        SELECT time FROM samples WHERE cluster_id = cluster AND time >= since AND time < until AND 0 < ANY(power_watts)
        ORDER BY time LIMIT 1), of_bmc);
END
$$;

-- The value at `t` of the line from (t0, w0) to (t1, w1).
CREATE OR REPLACE FUNCTION monster_data.on_line(t bigint, t0 bigint, t1 bigint, w0 float8, w1 float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (w0 * (t1 - t)::float8 + w1 * (t - t0)::float8) / (t1 - t0)::float8;

-- The power of some nodes, or of all, over whole hours. It is a line from w0 to w1 between two readings, cut at each hour.
-- Whether a counter is trusted is decided for the node's whole hour. Taking each rise of a coarse counter, and the watts
-- between its steps as well, would count energy twice.
CREATE OR REPLACE FUNCTION monster_data.power_lines(cluster integer, since timestamptz, until timestamptz, of_nodes integer[])
RETURNS TABLE (node_id integer, from_slurm boolean, hour bigint, t0 bigint, t1 bigint, w0 float8, w1 float8, peak float8)
LANGUAGE plpgsql STABLE ROWS 100000 SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan
SET jit = off SET work_mem = '128MB' SET enable_nestloop = off AS $$
#variable_conflict use_column
DECLARE
    reach interval := reading_reach(cluster, since, until);
    earliest timestamptz := since - reach;
    latest timestamptz := until + reach;
    first bigint := epoch(since);
    last bigint := epoch(until);
    blocks integer[] := ARRAY(SELECT DISTINCT id / 64 FROM unnest(of_nodes) id);
    -- Most sites have no watts from Slurm.
    slurm_has_watts boolean := EXISTS (
        SELECT FROM samples WHERE cluster_id = cluster AND time >= earliest AND time <= latest AND 0 < ANY(power_watts)
                              AND (of_nodes IS NULL OR sample_block = ANY(blocks)));
BEGIN
    RETURN QUERY
    WITH pairs AS (
        SELECT node_id, polled + delay AS t0, lead(polled) OVER next + lead(delay) OVER next AS t1,
               lead(polled) OVER next - polled AS apart, lasts, watts AS w0, lead(watts) OVER next AS w1,
               lead(joules) OVER next - joules AS rise
        FROM (SELECT node_id, epoch(time) AS polled, least(delay_seconds, 300) AS delay, possible_watts(watts) AS watts,
                     possible_joules(joules) AS joules, reading_lasts(interval_seconds, delay_seconds) AS lasts
              FROM bmc_samples
              WHERE cluster_id = cluster AND time >= earliest AND time <= latest AND (of_nodes IS NULL OR node_id = ANY(of_nodes))
                AND coalesce(possible_watts(watts), possible_joules(joules)) IS NOT NULL) readings
        WINDOW next AS (PARTITION BY node_id ORDER BY polled + delay, polled)
    ), judged AS MATERIALIZED (
        SELECT node_id, t0, t1, w0, w1, apart <= lasts AND w0 + w1 IS NOT NULL AS has_watts,
               rise = 0 AND (w0 + w1 = 0) IS NOT TRUE AS stands_still,
               -- The counter's mean watts, unless it fell or rose impossibly. Without watts, it may step by a whole kWh.
               CASE WHEN CASE WHEN w0 + w1 IS NULL THEN rise BETWEEN 0 AND 3.6e6::float8 + 50000 * (t1 - t0)
                              ELSE rise / (t1 - t0) BETWEEN least(w0, w1) / 10 AND greatest(w0, w1) * 10 END
                    THEN rise / (t1 - t0) END AS counted,
               3600 * generate_series(greatest(t0, first) / 3600, (least(t1, last) - 1) / 3600) AS hour
        FROM pairs
        WHERE t1 > t0 AND t1 > first AND t0 < last AND apart <= greatest(lasts, 900)
    ), coarse AS (
        -- In an hour without watts, all that such a counter tells is the mean. In another, its step has what the watts count too.
        SELECT node_id, hour, CASE WHEN NOT bool_or(has_watts) THEN
               nullif(sum(counted * (least(t1, hour + 3600) - greatest(t0, hour))) FILTER (WHERE w0 + w1 IS NULL), 0)
               / sum(least(t1, hour + 3600) - greatest(t0, hour)) FILTER (WHERE w0 + w1 IS NULL AND counted IS NOT NULL)::float8 END AS mean
        FROM judged WHERE (SELECT bool_or(stands_still) FROM judged)
        GROUP BY node_id, hour HAVING bool_or(stands_still)
    ), of_bmc AS MATERIALIZED (
        SELECT node_id, hour, t0, t1, coalesce(w0 * scale, level) AS w0, coalesce(w1 * scale, level) AS w1,
               greatest(CASE WHEN t0 >= hour THEN w0 END, CASE WHEN t1 < hour + 3600 THEN w1 END) AS peak
        FROM (SELECT node_id, hour, t0, t1, w0, w1,
                     CASE WHEN NOT has_watts THEN NULL
                          WHEN c.hour IS NULL AND counted > 0 THEN 2 * counted / (w0 + w1) ELSE 1 END AS scale,
                     CASE WHEN c.hour IS NULL THEN counted WHEN w0 + w1 IS NULL AND counted IS NOT NULL THEN c.mean END AS level
              FROM judged LEFT JOIN coarse c USING (node_id, hour)) chosen
        WHERE coalesce(scale, level) IS NOT NULL
    ), lacking AS MATERIALIZED (
        SELECT node_id, sample_block, multirange(int8range(first, last)) - coalesce(covered, '{}') AS spans
        FROM nodes LEFT JOIN (SELECT node_id, range_agg(int8range(t0, t1)) AS covered FROM of_bmc GROUP BY 1) b USING (node_id)
        WHERE slurm_has_watts AND cluster_id = cluster AND (of_nodes IS NULL OR node_id = ANY(of_nodes))
    ), slurm_pairs AS (
        SELECT node_id, spans, polled AS t0, lead(polled) OVER next AS t1, watts AS w0, lead(watts) OVER next AS w1, lasts
        FROM (SELECT node_id, spans, epoch(time) AS polled, possible_watts(power_watts[node_id % 64 + 1]) AS watts,
                     3 * p.interval_seconds AS lasts
              FROM samples s JOIN polls p USING (cluster_id, time) JOIN lacking USING (sample_block)
              WHERE slurm_has_watts AND cluster_id = cluster AND s.time >= earliest AND s.time <= latest
                AND p.time >= earliest AND p.time <= latest AND (of_nodes IS NULL OR s.sample_block = ANY(blocks))
                AND NOT isempty(spans)) readings
        WHERE watts > 0
        WINDOW next AS (PARTITION BY node_id ORDER BY polled)
    ), of_slurm AS (
        SELECT *, 3600 * generate_series(lower(span) / 3600, (upper(span) - 1) / 3600) AS hour
        FROM (SELECT node_id, t0, t1, w0, w1, unnest(spans * multirange(int8range(t0, t1))) AS span
              FROM slurm_pairs WHERE t1 - t0 <= lasts AND t1 > first AND t0 < last) rest
    )
    SELECT node_id, from_slurm, hour, a, b, on_line(a, t0, t1, w0, w1), on_line(b, t0, t1, w0, w1), peak
    FROM (SELECT node_id, false AS from_slurm, hour, greatest(t0, hour) AS a, least(t1, hour + 3600) AS b, t0, t1, w0, w1, peak
          FROM of_bmc
          UNION ALL
          SELECT node_id, true, hour, greatest(lower(span), hour), least(upper(span), hour + 3600), t0, t1, w0, w1, NULL
          FROM of_slurm) lines;
END
$$;

-- The mean watts since the poll before, for a BMC that has only a counter.
CREATE OR REPLACE FUNCTION monster_data.counted_watts(node integer, moment timestamptz, count float8, lasts integer) RETURNS float8
LANGUAGE sql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = monster_data, pg_temp AS $$
    SELECT nullif(possible_watts((possible_joules(count) - possible_joules(joules)) / seconds(time, moment)), 0)
    FROM bmc_samples WHERE node_id = node AND time < moment AND time >= moment - lasts * interval '1 second'
    ORDER BY time DESC LIMIT 1
$$;

CREATE OR REPLACE VIEW monster_data.bmc_power AS
SELECT * FROM (
    SELECT cluster_id, node_id, time, monster_data.reading_lasts(interval_seconds, delay_seconds) AS lasts,
           coalesce(monster_data.possible_watts(watts), monster_data.counted_watts(
               node_id, time, joules, monster_data.reading_lasts(interval_seconds, delay_seconds))) AS watts
    FROM monster_data.bmc_samples) readings
WHERE watts IS NOT NULL;

CREATE OR REPLACE VIEW monster.node_power AS
SELECT c.name AS cluster, p.time, n.name AS node, p.watts, 'bmc' AS source
FROM monster_data.bmc_power p
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = n.cluster_id
UNION ALL
SELECT c.name, s.time, s.name, s.power_watts::float8, 'slurm'
FROM monster_data.node_samples s
JOIN monster_data.clusters c USING (cluster_id)
WHERE monster_data.possible_watts(s.power_watts) > 0 AND (
    SELECT s.time <= b.time + b.lasts * interval '1 second' FROM monster_data.bmc_power b
    WHERE b.node_id = s.node_id AND b.time <= s.time AND b.time >= s.time - interval '72 hours'
    ORDER BY b.time DESC LIMIT 1) IS NOT TRUE;

CALL monster_data.describe('node_power', $$
One figure of power for each node and poll: its BMC's, else Slurm's if the BMC gave none in the last three intervals.
watts: The power, in watts. Of a BMC with only an energy counter, it is the mean since the poll before.
source: bmc is the whole node. slurm is what Slurm's acct_gather_energy plugin measures, perhaps only CPUs and memory.
$$);
