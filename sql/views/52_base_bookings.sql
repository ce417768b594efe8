-- What runs held and drew in any period, under all that a charge can depend on. Rows have the form of hourly_comments.

-- The energy of runs by the hour, from hourly_job_energy if `stored`, and else from the readings.
-- It goes under a run's first GPU model. `by_comment` is as for booked_by_hour.
CREATE OR REPLACE FUNCTION monster_data.booked_energy(
    cluster integer, since timestamptz, until timestamptz, stored boolean, by_comment boolean)
RETURNS SETOF monster_data.hourly_comments
LANGUAGE sql STABLE AS $$
    SELECT cluster, hour, partition, account, user_name,
           nullif(coalesce(gpu_model, CASE WHEN shards > 0 THEN (
               monster_data.run_shard_size(cluster, job_id, submit_time, partition, allocated_tres)).gpu_model END), ''),
           0::float8, 0::float8, 0::float8, 0::float8, 0::float8, 0::float8,
           qos, wckey, coalesce(kind, 'use'), comment IS NOT NULL, CASE WHEN by_comment THEN comment END, sum(joules)
    FROM (SELECT hour, job_id, submit_time, joules FROM monster_data.hourly_job_energy
          WHERE stored AND cluster_id = cluster AND hour >= since AND hour < until
          UNION ALL
          SELECT monster_data.hour(time), job_id, submit_time, sum(joules) FROM monster_data.metered_parts(cluster, since, until)
          WHERE NOT stored AND kind = 'job' GROUP BY 1, 2, 3) drawn
    LEFT JOIN monster_data.booking(cluster, job_id, submit_time) ON true
    WHERE NOT by_comment OR comment IS NOT NULL
    GROUP BY 2, 3, 4, 5, 6, 13, 14, 15, 16, 17
$$;

-- The runs with a comment, in whole hours whose detail is still there and whose energy is stored.
CREATE OR REPLACE FUNCTION monster_data.comments_to_keep(cluster integer, since timestamptz, until timestamptz)
RETURNS SETOF monster_data.hourly_comments
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT * FROM booked_by_hour(cluster, since, until, NULL, true)
    UNION ALL
    SELECT * FROM booked_energy(cluster, since, until, true, true);
END
$$;

-- What runs held in a period. Only `by_comment` reads single runs, and only those that have a comment.
CREATE OR REPLACE FUNCTION monster_data.held_during(
    c monster_data.clusters, since timestamptz, until timestamptz, by_comment boolean)
RETURNS SETOF monster_data.hourly_comments
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    first timestamptz := period_edge(since, c.pruned);
    last timestamptz := period_edge(until, c.pruned);
    kept_from timestamptz := least(greatest(first, c.pruned), last);
BEGIN
    RETURN QUERY
    SELECT c.cluster_id, since, partition, account, user_name, gpu_model, sum(cpus), sum(memory_mib), sum(gpus), sum(billing),
           sum(shards), sum(suspended_billing), qos, wckey, kind, false, NULL::text, NULL::float8
    FROM rollup_hours(NULL::hourly_usage, since, until, true, c.name)
    WHERE (by_comment AND commented) IS NOT TRUE
    GROUP BY partition, account, user_name, gpu_model, qos, wckey, kind, cpus IS NULL, memory_mib IS NULL, gpus IS NULL, billing IS NULL;
    IF by_comment THEN
        RETURN QUERY
        SELECT * FROM hourly_comments WHERE cluster_id = c.cluster_id AND hour >= first AND hour < kept_from AND joules IS NULL
        UNION ALL
        SELECT * FROM booked_by_hour(c.cluster_id, kept_from, last, NULL, true);
    END IF;
END
$$;

-- The same for the energy of runs, which is cut into stored hours and the rest just as energy_usage cuts it.
CREATE OR REPLACE FUNCTION monster_data.drawn_during(
    c monster_data.clusters, since timestamptz, until timestamptz, by_comment boolean)
RETURNS SETOF monster_data.hourly_comments
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    p record;
    edge record;
    kept_from timestamptz;
BEGIN
    FOR p IN SELECT * FROM energy_periods(since, until, c.name) LOOP
        RETURN QUERY
        SELECT c.cluster_id, since, partition, account, user_name, gpu_model, 0::float8, 0::float8, 0::float8, 0::float8,
               0::float8, 0::float8, qos, wckey, kind, false, NULL::text, sum(joules)
        FROM hourly_booked_energy
        WHERE cluster_id = c.cluster_id AND hour >= p.stored_from AND hour < p.stored_until AND NOT (by_comment AND commented)
        GROUP BY partition, account, user_name, gpu_model, qos, wckey, kind;
        IF by_comment THEN
            kept_from := least(greatest(p.stored_from, c.pruned), p.stored_until);
            RETURN QUERY
            SELECT * FROM hourly_comments
            WHERE cluster_id = c.cluster_id AND hour >= p.stored_from AND hour < kept_from AND joules IS NOT NULL
            UNION ALL
            SELECT * FROM booked_energy(c.cluster_id, kept_from, p.stored_until, true, true);
        END IF;
        FOR edge IN SELECT * FROM (VALUES (p.since, p.stored_from), (p.stored_until, p.until)) e (t0, t1) WHERE t0 < t1 LOOP
            RETURN QUERY SELECT * FROM booked_energy(c.cluster_id, edge.t0, edge.t1, false, false) WHERE NOT (by_comment AND commented);
            IF by_comment THEN
                RETURN QUERY SELECT * FROM booked_energy(c.cluster_id, edge.t0, edge.t1, false, true);
            END IF;
        END LOOP;
    END LOOP;
END
$$;

-- All that is charged between each two edges. `hour` is the first of the two. Cutting an hour of energy means reading
-- all its readings, so energy is cut only at `energy_edges`, which are among the edges, and else at the hour before.
CREATE OR REPLACE FUNCTION monster_data.booked_between(
    c monster_data.clusters, edges timestamptz[], energy_edges timestamptz[], by_comment boolean)
RETURNS SETOF monster_data.hourly_comments
LANGUAGE sql STABLE SET search_path = monster_data, pg_temp AS $$
    SELECT c.cluster_id, edges[slice], partition, account, user_name, gpu_model, cpus, memory_mib, gpus, billing, shards,
           suspended_billing, qos, wckey, kind, commented, comment, joules
    FROM generate_series(1, cardinality(edges) - 1) slice, LATERAL (
        SELECT * FROM held_during(c, edges[slice], edges[slice + 1], by_comment)
        UNION ALL
        SELECT * FROM drawn_during(
            c, greatest(hour(edges[slice]), energy_edges[width_bucket(edges[slice], energy_edges)]),
            greatest(hour(edges[slice + 1]), energy_edges[width_bucket(edges[slice + 1], energy_edges)]), by_comment)
        WHERE energy_edges IS NOT NULL) booked
    UNION ALL
    SELECT c.cluster_id, edges[slice], partition, account, user_name, gpu_model, cpus, 0, gpus, 0, 0, 0,
           NULL, NULL, 'unused_reservation', false, NULL, NULL
    FROM unused_reservations(c.cluster_id, edges)
$$;
