-- The unused time of reservations, and who is charged for it. The rules are sreport's, and docs/usage.md states them.

-- The stretches of a period for which each reservation held with the same nodes, size and holders.
-- Slurm gives its start and its planned end. A change counts from the poll that saw it, and so does an early deletion,
-- unless a gap came before that poll.
CREATE OR REPLACE FUNCTION monster_data.reservations_held(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (
    name text, listed timestamptz, start_time timestamptz, end_time timestamptz, nodes text[], partition text, users text,
    accounts text, cpus bigint, gpus bigint, gpu_model text)
LANGUAGE sql STABLE SET search_path = monster_data, pg_temp AS $$
    WITH sightings AS (
        SELECT *, lag(reserved_from) OVER later IS DISTINCT FROM reserved_from AS is_first,
               lag(ARRAY[nodes::text, flags::text, users, accounts, tres]) OVER later
                   IS DISTINCT FROM ARRAY[nodes::text, flags::text, users, accounts, tres] AS is_changed,
               lead(reserved_from) OVER later AS next_from
        FROM reservations WHERE cluster_id = cluster
        WINDOW later AS (PARTITION BY name ORDER BY start_time)
    ), ends AS (
        SELECT name, reserved_from, max(least(reserved_until, CASE
            WHEN end_time IS NULL THEN coalesce((SELECT jobs_seen FROM clusters WHERE cluster_id = cluster), start_time)
            WHEN next_from <= end_time THEN next_from
            WHEN reserved_until <= end_time OR NOT end_estimated THEN end_time
            ELSE coalesce(upper(observed(cluster, start_time, end_time)), start_time) END)) AS ended
        FROM sightings
        WHERE next_from IS DISTINCT FROM reserved_from AND reserved_from < until AND (reserved_until > since) IS NOT FALSE
        GROUP BY 1, 2
    ), stretches AS (
        SELECT *, CASE WHEN is_first THEN reserved_from ELSE greatest(reserved_from, start_time) END AS began,
               least(ended, lead(start_time) OVER (PARTITION BY name, reserved_from ORDER BY start_time)) AS stopped
        FROM sightings JOIN ends USING (name, reserved_from) WHERE is_first OR is_changed
    )
    SELECT name, start_time, began, stopped, nodes,
           coalesce(partition, (
               SELECT min(p.name) FROM partitions p
               WHERE p.cluster_id = cluster AND p.nodes @> r.nodes AND tstzrange(p.start_time, p.end_time) @> r.start_time
               HAVING count(*) = 1)),
           users, accounts, coalesce(substring(tres FROM '(?:^|,)cpu=(\d{1,12})')::bigint, 0),
           coalesce(substring(tres FROM 'gres/gpu=(\d{1,12})')::bigint, 0),
           (SELECT min(model[1]) FROM regexp_matches(tres, 'gres/gpu:([^=,]+)=', 'g') model HAVING count(*) = 1)
    FROM stretches r
    WHERE began < until AND stopped > greatest(since, began) AND ('TIME_FLOAT' = ANY(flags)) IS NOT TRUE
$$;

-- A row for each association that shares a reservation. One that only denies has none. A user's are those that they had
-- when it was listed, or their first. Without any, the account is NULL, and for one of groups the user is too.
CREATE OR REPLACE FUNCTION monster_data.reservation_holders(cluster integer, listed timestamptz, users text, accounts text)
RETURNS TABLE (account text, user_name text)
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp AS $$
#variable_conflict use_column
DECLARE
    allowed_users text[] := CASE WHEN users !~ '^-' THEN string_to_array(nullif(users, ''), ',') END;
    allowed_accounts text[] := CASE WHEN accounts !~ '^-' THEN string_to_array(lower(nullif(accounts, '')), ',') END;
BEGIN
    IF allowed_users IS NOT NULL THEN
        RETURN QUERY
        SELECT coalesce(a.account, CASE WHEN cardinality(allowed_accounts) = 1 THEN allowed_accounts[1] END), holder
        FROM unnest(allowed_users) holder
        LEFT JOIN LATERAL (
            SELECT account
            FROM (SELECT *, min(start_time) OVER () AS first FROM associations
                  WHERE cluster_id = cluster AND user_name = holder AND (account = ANY(allowed_accounts)) IS NOT FALSE) own
            WHERE tstzrange(start_time, end_time) @> greatest(listed, first)) a ON true;
    ELSIF allowed_accounts IS NOT NULL THEN
        RETURN QUERY SELECT unnest(allowed_accounts), NULL::text;
    ELSIF concat(users, accounts) = '' THEN
        RETURN QUERY SELECT NULL::text, NULL::text;
    END IF;
END
$$;

-- The resource-seconds of reservations that went unused between each two edges, by who is charged.
-- sreport works this out for each hour. A job of any size uses the whole reservation while it runs, nodes that are down
-- are taken off, and each share is rounded down. An hour that an edge cuts is divided by time.
-- Nothing is charged for an hour whose jobs are not known.
CREATE OR REPLACE FUNCTION monster_data.unused_reservations(cluster integer, edges timestamptz[])
RETURNS TABLE (slice integer, partition text, account text, user_name text, gpu_model text, cpus float8, gpus float8)
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
SET work_mem = '64MB' AS $$
#variable_conflict use_column
DECLARE
    c clusters := (SELECT each FROM clusters each WHERE cluster_id = cluster);
    cuts timestamptz[] := ARRAY(SELECT period_edge(edge, c.pruned) FROM unnest(edges) edge);
    since timestamptz;
    until timestamptz;
    known tstzmultirange;
BEGIN
    SELECT hour(greatest(min(start_time), cuts[1])), next_hour(least(max(end_time), cuts[cardinality(cuts)])) INTO since, until
    FROM reservations_held(cluster, hour(cuts[1]), cuts[cardinality(cuts)]) HAVING count(*) > 0;
    IF (since < until) IS NOT TRUE THEN
        RETURN;
    END IF;
    known := observed(cluster, since, until, true) + accounted(cluster)
             - multirange(sealed_hours(c.pruned, c.sealed_from, c.sealed_until));
    RETURN QUERY
    WITH held AS MATERIALIZED (
        SELECT row_number() OVER () AS id, * FROM reservations_held(cluster, since, until)
    ), holders AS MATERIALIZED (
        SELECT id, h.* FROM held, reservation_holders(cluster, listed, users, accounts) h
    ), hours AS MATERIALIZED (
        SELECT id, name, cpus, gpus, hour, seconds, greatest(start_time, hour) AS t0, least(end_time, hour + interval '1 hour') AS t1
        FROM held, by_hour(greatest(start_time, since), least(end_time, until))
        WHERE known && tstzrange(hour, hour + interval '1 hour')
    ), used AS (
        SELECT id, hour, sum(runs * ran) AS of_cpus, sum(runs * ran) FILTER (WHERE with_gpus) AS of_gpus
        FROM hours JOIN (SELECT reservation AS name, * FROM rollup_hours(NULL::hourly_reserved, since, until, true, c.name)) r
            USING (name, hour),
        seconds(greatest(t0, start_time), least(t1, end_time)) ran
        GROUP BY 1, 2
    ), down AS (
        SELECT id, hour, sum(seconds * f.cpus) AS cpus, sum(seconds * f.gpus) AS gpus
        FROM (SELECT id, start_time, end_time, unnest(nodes) AS name FROM held) r
        JOIN (SELECT name, d.* FROM downtime_during(cluster, since, until) d JOIN nodes USING (node_id)
              WHERE condition IN ('down', 'powered_down')) d
            ON d.name = r.name AND d.start_time < r.end_time AND (d.end_time > r.start_time) IS NOT FALSE,
        LATERAL (SELECT cpus, gpus FROM node_configs WHERE node_id = d.node_id AND start_time <= d.start_time
                 ORDER BY start_time DESC LIMIT 1) f,
        by_hour(greatest(r.start_time, d.start_time, since), least(r.end_time, d.end_time, until))
        GROUP BY 1, 2
    ), shares AS (
        SELECT id, t0, t1, seconds,
               floor(greatest(h.cpus * (seconds - coalesce(of_cpus, 0)) - coalesce(d.cpus, 0), 0) / sharers) AS cpus,
               floor(greatest(h.gpus * (seconds - coalesce(of_gpus, 0)) - coalesce(d.gpus, 0), 0) / sharers) AS gpus
        FROM hours h
        JOIN (SELECT id, count(*) AS sharers FROM holders GROUP BY 1) n USING (id)
        LEFT JOIN used USING (id, hour)
        LEFT JOIN down d USING (id, hour)
    )
    SELECT slice, partition, account, user_name, gpu_model, s.cpus, s.gpus
    FROM (SELECT id, slice, sum(cpus * inside / seconds) AS cpus, sum(gpus * inside / seconds) AS gpus
          FROM shares, generate_series(greatest(width_bucket(t0, cuts), 1), least(width_bucket(t1, cuts), cardinality(cuts) - 1)) slice,
               seconds(greatest(t0, cuts[slice]), least(t1, cuts[slice + 1])) inside
          GROUP BY 1, 2) s
    JOIN held USING (id) JOIN holders USING (id)
    WHERE s.cpus > 0 OR s.gpus > 0;
END
$$;
