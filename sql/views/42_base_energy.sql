-- How a node's power is split among its jobs. docs/energy.md states the rules.

-- GPUs in whole cards. A MIG slice such as 3g.20gb has three of a card's seven parts.
CREATE OR REPLACE FUNCTION monster_data.cards(gpus integer, models text[], counts integer[]) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce((SELECT sum(count * coalesce(substring(model FROM '(?:^|[^0-9])([1-7])g\.[0-9]+gb')::float8 / 7, 1))
                 FROM unnest(models, counts) g (model, count)), gpus);

-- The allocations that overlap a period and are not suspended, each with its share of its node. A card weighs as much as
-- all of the node's CPUs. Nobody else can use a node whose CPUs one job holds, and an unknown size may be all of them.
CREATE OR REPLACE FUNCTION monster_data.node_shares(cluster integer, since timestamptz, until timestamptz, of_nodes integer[])
RETURNS TABLE (
    node_id integer, t0 bigint, t1 bigint, job_id bigint, submit_time timestamptz, partition text, account text, user_name text,
    share float8, exclusive boolean, accounted boolean, estimated boolean)
LANGUAGE plpgsql STABLE ROWS 10000 SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan
SET jit = off SET enable_nestloop = on SET enable_mergejoin = on AS $$
#variable_conflict use_column
DECLARE seen timestamptz := (SELECT jobs_seen FROM clusters WHERE cluster_id = cluster);
BEGIN
    RETURN QUERY
    SELECT a.node_id, epoch(greatest(a.start_time, since)), epoch(least(coalesce(a.end_time, seen), until)), a.job_id, a.submit_time,
           j.partition, j.account, j.user_name,
           CASE WHEN a.cpus > 0 AND a.cpus < f.cpus THEN least(1, (
               a.cpus::float8 / f.cpus
               + CASE WHEN a.gpus > 0 THEN cards(a.gpus, a.gpu_models, a.gpu_counts) ELSE 0 END
               + CASE WHEN a.shards > 0 AND f.shards > 0 THEN a.shards * coalesce(f.shard_gpus, f.cards) / f.shards ELSE 0 END
           ) / (1 + f.cards)) ELSE 1 END,
           coalesce(j.exclusive, false), a.accounted,
           a.estimated OR a.end_estimated OR j.start_estimated OR j.size_estimated OR (a.cpus > 0 AND f.cpus > 0) IS NOT TRUE
    FROM allocations_during(cluster, since, until) a
    -- LIMIT keeps this a look-up by key. A hash join would read every job ever stored.
    CROSS JOIN LATERAL (
        SELECT partition, account, user_name, exclusive, start_estimated, size_estimated FROM jobs
        WHERE (job_id, cluster_id, submit_time) = (a.job_id, cluster, a.submit_time) LIMIT 1) j
    LEFT JOIN LATERAL (
        SELECT cpus - system_cpus AS cpus, shards, shard_gpus,
               CASE WHEN gpus > 0 THEN cards(gpus, gpu_models, gpu_counts) ELSE 0 END AS cards
        FROM ((SELECT * FROM node_configs WHERE node_id = a.node_id AND start_time <= a.start_time ORDER BY start_time DESC LIMIT 1)
              UNION ALL
              (SELECT * FROM node_configs WHERE node_id = a.node_id ORDER BY start_time LIMIT 1)) then_or_first
        LIMIT 1) f ON true
    WHERE NOT a.suspended AND a.node_id <> 0 AND (of_nodes IS NULL OR a.node_id = ANY(of_nodes))
      AND coalesce(a.end_time, seen) > greatest(a.start_time, since);
END
$$;

-- The time of which accounting has given every run. The nodes' first intervals tell the first poll once retention has deleted it.
CREATE OR REPLACE FUNCTION monster_data.accounted(cluster integer) RETURNS tstzmultirange
LANGUAGE sql STABLE SET search_path = monster_data, pg_temp AS $$
    SELECT coalesce(range_agg(period), '{}')
    FROM (SELECT period FROM imports WHERE cluster_id = cluster
          UNION ALL
          SELECT unnest(backfilled) FROM clusters WHERE cluster_id = cluster
          UNION ALL
          SELECT unnest(multirange(tstzrange(first_poll, accounted_until)) - (
              SELECT coalesce(range_agg(tstzrange(start_time, end_time)), '{}') FROM unreadable_periods WHERE cluster_id = cluster))
          FROM clusters, LATERAL (
              SELECT least((SELECT min(time) FROM polls WHERE cluster_id = cluster), CASE WHEN pruned IS NOT NULL THEN (
                  SELECT min(start_time) FROM node_configs WHERE cluster_id = cluster) END) AS first_poll) p
          WHERE cluster_id = cluster AND first_poll < accounted_until) periods
$$;

-- The parts of a period for which all jobs are known: polls saw them, or accounting has given them with their nodes.
CREATE OR REPLACE FUNCTION monster_data.jobs_known(cluster integer, since timestamptz, until timestamptz) RETURNS int8multirange
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET jit = off SET enable_nestloop = on AS $$
DECLARE
    known tstzmultirange := observed(cluster, since, until, true);
    filled tstzmultirange := multirange(tstzrange(since, until)) - known;
BEGIN
    IF NOT isempty(filled) THEN
        filled := filled * accounted(cluster);
    END IF;
    IF NOT isempty(filled) THEN
        known := known + (filled - (
            SELECT coalesce(range_agg(tstzrange(start_time, end_time)), '{}')
            FROM allocations_during(cluster, lower(filled), upper(filled)) WHERE node_id = 0));
    END IF;
    RETURN (SELECT coalesce(range_agg(int8range(epoch(lower(span)), epoch(upper(span)))), '{}') FROM unnest(known) span);
END
$$;

-- The time in a period for which Slurm had each node. Those of the first poll are taken to have been there before it.
-- In an imported history, these are the hours in which the old collector sampled the node.
CREATE OR REPLACE FUNCTION monster_data.nodes_listed(cluster integer, since timestamptz, until timestamptz, of_nodes integer[])
RETURNS TABLE (node_id integer, spans int8multirange)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT node_id, range_agg(int8range(monster_data.epoch(greatest(began, since)), monster_data.epoch(least(end_time, until))))
    FROM (SELECT node_id, began, end_time
          FROM monster_data.node_configs, LATERAL (
              SELECT CASE WHEN start_time > since AND start_time > (
                  SELECT min(start_time) FROM monster_data.node_configs WHERE cluster_id = cluster) THEN start_time ELSE since END) s (began)
          WHERE cluster_id = cluster
          UNION ALL
          SELECT node_id, hour, hour + interval '1 hour'
          FROM (SELECT monster_data.hour(time) AS hour, sample_block, bit_or(listed) AS listed FROM monster_data.samples
                WHERE cluster_id = cluster AND time >= monster_data.hour(since) AND time < monster_data.next_hour(until)
                  AND imported_saw_jobs IS NOT NULL AND EXISTS (SELECT FROM monster_data.imported_spans)
                GROUP BY 1, 2) s
          JOIN monster_data.nodes n ON (n.cluster_id, n.sample_block) = (cluster, s.sample_block)
          WHERE listed & (1::bigint << (node_id % 64)) <> 0) spans
    WHERE (of_nodes IS NULL OR node_id = ANY(of_nodes)) AND began < until AND (end_time > began) IS NOT FALSE
      AND (end_time > since) IS NOT FALSE
    GROUP BY node_id
$$;

-- The time in a period for which each node's BMC said that it was not on.
CREATE OR REPLACE FUNCTION monster_data.nodes_off(cluster integer, since timestamptz, until timestamptz, of_nodes integer[])
RETURNS TABLE (node_id integer, spans int8multirange)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT node_id, range_agg(int8range(monster_data.epoch(start_time), monster_data.epoch(end_time))) FROM monster_data.node_hardware
    WHERE cluster_id = cluster AND (of_nodes IS NULL OR node_id = ANY(of_nodes)) AND power_state <> 'On'
      AND start_time < until AND (end_time > since) IS NOT FALSE
    GROUP BY node_id
$$;

-- The mean of what a line from w0 to w1 has above a baseline.
CREATE OR REPLACE FUNCTION monster_data.mean_above(w0 float8, w1 float8, baseline float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN w0 <= baseline AND w1 <= baseline THEN 0
            WHEN w0 >= baseline AND w1 >= baseline THEN (w0 + w1) / 2 - baseline
            ELSE (greatest(w0, w1) - baseline) ^ 2 / (2 * abs(w1 - w0)) END;

-- What a job gets of some energy, of which `excess` is above the baseline. `taken` is the sum of the node's shares.
CREATE OR REPLACE FUNCTION monster_data.job_part(whole float8, excess float8, share float8, taken float8, has_node boolean)
RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN has_node THEN whole ELSE greatest(whole - excess, 0) * share / greatest(taken, 1) + excess * share / taken END;

CREATE OR REPLACE FUNCTION monster_data.idle_part(whole float8, excess float8, taken float8, has_node boolean) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN taken IS NULL THEN whole WHEN has_node THEN 0 ELSE greatest(whole - excess, 0) * greatest(1 - taken, 0) END;

-- For how long a node's idle watts are remembered.
CREATE OR REPLACE FUNCTION monster_data.idle_memory() RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN interval '168 hours';

-- The energy of some nodes, or of all, from the detail, in slots of `slot_seconds`, which divide an hour.
-- The stored idle watts must be right before the hour of `idle_from`. The later ones are worked out here.
-- All else depends only on the hour, so any way of cutting a period gives the same sums.
-- The planner cannot tell the sizes of these steps, so it is held to hash joins.
CREATE OR REPLACE FUNCTION monster_data.energy_parts(
    cluster integer, since timestamptz, until timestamptz, idle_from timestamptz, of_nodes integer[] DEFAULT NULL,
    slot_seconds integer DEFAULT 300)
RETURNS SETOF monster_data.energy_part
LANGUAGE plpgsql STABLE ROWS 100000 SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan
SET jit = off SET work_mem = '128MB' SET enable_mergejoin = off SET enable_nestloop = off AS $$
#variable_conflict use_column
DECLARE
    first_hour timestamptz := hour(greatest(least(idle_from, since), since - idle_memory()));
    last_hour timestamptz := next_hour(until);
    first bigint := epoch(since);
    last bigint := epoch(until);
    memory bigint := date_part('epoch', idle_memory());
    known int8multirange;
BEGIN
    IF first >= last THEN
        RETURN;
    END IF;
    known := jobs_known(cluster, first_hour, last_hour);
    RETURN QUERY
    WITH lines AS MATERIALIZED (
        SELECT * FROM power_lines(cluster, first_hour, last_hour, of_nodes)
    ), shares AS MATERIALIZED (
        SELECT * FROM node_shares(cluster, first_hour, last_hour, of_nodes) WHERE t1 > t0
    ), states AS MATERIALIZED (
        -- When each node's jobs are known, and when it was on and empty.
        SELECT node_id, seen + coalesce(accounted, '{}') AS seen, seen - coalesce(busy, '{}') - coalesce(off, '{}') AS empty
        FROM (SELECT node_id, known * coalesce(l.spans, '{}') AS seen
              FROM nodes LEFT JOIN nodes_listed(cluster, first_hour, last_hour, of_nodes) l USING (node_id)
              WHERE cluster_id = cluster AND (of_nodes IS NULL OR node_id = ANY(of_nodes))) n
        LEFT JOIN (SELECT node_id, range_agg(int8range(t0, t1)) AS busy, range_agg(int8range(t0, t1)) FILTER (WHERE accounted) AS accounted
                   FROM shares GROUP BY 1) s USING (node_id)
        LEFT JOIN nodes_off(cluster, first_hour, last_hour, of_nodes) h (node_id, off) USING (node_id)
    ), node_hours AS (
        SELECT node_id, from_slurm, hour, min(least(w0, w1)) AS lowest,
               sum(t1 - t0) FILTER (WHERE is_empty) AS empty_seconds, array_agg((w0 + w1) / 2) FILTER (WHERE is_empty) AS empty_watts
        FROM (SELECT l.*, CASE WHEN isempty(empty) THEN false ELSE empty @> int8range(t0, t1) END AS is_empty
              FROM lines l JOIN states USING (node_id) OFFSET 0) l
        GROUP BY 1, 2, 3
    ), idle AS MATERIALIZED (
        SELECT node_id, from_slurm, hour, lowest, CASE WHEN empty_seconds >= 300 THEN (
                   SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY w) FROM unnest(empty_watts) w) END AS own
        FROM node_hours
    ), baselines AS MATERIALIZED (
        SELECT node_id, from_slurm, hour, coalesce(
            CASE WHEN latest[1] >= hour - memory THEN latest[2] END,
            (SELECT watts FROM hourly_idle_watts w
             WHERE (w.node_id, w.from_slurm) = (i.node_id, i.from_slurm) AND w.hour < first_hour AND w.hour >= to_timestamp(i.hour - memory)
             ORDER BY w.hour DESC LIMIT 1),
            lowest) AS baseline
        FROM (SELECT *, max(ARRAY[hour, own]) FILTER (WHERE own IS NOT NULL) OVER (PARTITION BY node_id, from_slurm ORDER BY hour) AS latest
              FROM idle) i
        WHERE hour + 3600 > first
    ), cuts AS (
        SELECT node_id, hour + generate_series(0, 3600, slot_seconds) AS t FROM baselines
        UNION SELECT node_id, unnest(ARRAY[t0, t1]) FROM shares
        UNION SELECT node_id, unnest(ARRAY[lower(span), upper(span)]) FROM (SELECT node_id, unnest(seen) AS span FROM states) s
    ), spans AS (
        -- Within a span, a node's jobs stay the same.
        SELECT node_id, s0 / slot_seconds * slot_seconds AS slot, s0 / 3600 * 3600 AS hour, greatest(s0, first) AS s0, least(s1, last) AS s1
        FROM (SELECT node_id, t AS s0, lead(t) OVER (PARTITION BY node_id ORDER BY t) AS s1 FROM cuts) s
        WHERE s1 > first AND s0 < last
    ), measured AS MATERIALIZED (
        SELECT *, sum(seconds) OVER (PARTITION BY node_id, slot) AS covered
        FROM (SELECT node_id, slot, hour, s0, from_slurm, baseline, sum(seconds) AS seconds, sum((wa + wb) / 2 * seconds) AS joules,
                     sum(mean_above(wa, wb, baseline) * seconds) AS excess, max(coalesce(peak, greatest(wa, wb))) AS peak
              FROM (SELECT node_id, slot, s.hour, s0, from_slurm, baseline, (least(t1, s1) - greatest(t0, s0))::float8 AS seconds,
                           on_line(greatest(t0, s0), t0, t1, w0, w1) AS wa, on_line(least(t1, s1), t0, t1, w0, w1) AS wb,
                           CASE WHEN t0 >= first AND t1 <= last THEN peak END AS peak
                    FROM (SELECT l.*, baseline, slot_seconds * generate_series(t0 / slot_seconds, (t1 - 1) / slot_seconds) AS slot
                          FROM lines l JOIN baselines USING (node_id, from_slurm, hour) WHERE t1 > first AND t0 < last) l
                    JOIN spans s USING (node_id, slot)
                    WHERE t0 < s1 AND t1 > s0 OFFSET 0) pieces
              GROUP BY 1, 2, 3, 4, 5, 6) sums
    ), held AS (
        SELECT m.*, seen @> s0 AS is_known, job_id, submit_time, partition, account, user_name, share, estimated,
               sum(share) OVER span AS taken, row_number() OVER span AS place,
               count(*) OVER span = 1 AND (exclusive OR share = 1) AS has_node
        FROM measured m
        JOIN states USING (node_id)
        LEFT JOIN (SELECT *, 3600 * generate_series(t0 / 3600, (t1 - 1) / 3600) AS hour FROM shares WHERE t1 > first) s
            ON (s.node_id, s.hour) = (m.node_id, m.hour) AND t0 <= s0 AND s0 < t1 AND seen @> s0
        WINDOW span AS (PARTITION BY m.node_id, s0, from_slurm)
    )
    SELECT to_timestamp(slot), node_id, kind, from_slurm, job_id, submit_time, partition, account, user_name, estimated,
           joules, seconds, joules / covered, peak, baseline
    FROM (SELECT slot, node_id, 'job' AS kind, from_slurm, job_id, submit_time, partition, account, user_name,
                 estimated OR from_slurm OR NOT has_node AS estimated,
                 job_part(joules, excess, share, taken, has_node) AS joules, seconds, covered, peak, baseline
          FROM held WHERE job_id IS NOT NULL
          UNION ALL
          SELECT slot, node_id, CASE WHEN is_known THEN 'idle' ELSE 'unknown' END, from_slurm, NULL, NULL, NULL, NULL, NULL, NULL,
                 idle_part(joules, excess, taken, has_node), seconds, covered, peak, baseline
          FROM held WHERE place = 1) parts
    UNION ALL
    SELECT to_timestamp(hour), node_id, 'baseline', from_slurm, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, own, NULL, NULL
    FROM idle WHERE own IS NOT NULL AND hour >= first;
END
$$;
