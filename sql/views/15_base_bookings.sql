-- How the runs add up to resource-seconds by the hour, under all that a charge can depend on.

-- The kind of line that a run's hours go on. Run.charge_kind says the same in Python.
CREATE OR REPLACE FUNCTION monster_data.charge_kind(state text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN state = 'NODE_FAIL' OR state = 'BOOT_FAIL' THEN 'node_failure'
            WHEN state = 'PREEMPTED' THEN 'preemption' ELSE 'use' END;

-- What the rollups take from one run. Release 0.1 stored a user's default WCKey with a *.
-- LIMIT keeps this a look-up by key. A hash join would read every job ever stored.
CREATE OR REPLACE FUNCTION monster_data.booking(cluster integer, job bigint, submitted timestamptz)
RETURNS TABLE (
    partition text, account text, user_name text, qos text, wckey text, kind text, comment text, start_time timestamptz,
    billing float8, node_count integer, cpus integer, gpus integer, gpu_model text, shards integer, allocated_tres text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT partition, account, user_name, qos, nullif(ltrim(wckey, '*'), ''), monster_data.charge_kind(state), comment, start_time,
           billing, node_count, cpus, gpus, gpu_models[1], shards, allocated_tres
    FROM monster_data.jobs WHERE (job_id, cluster_id, submit_time) = (job, cluster, submitted) LIMIT 1
$$;

-- An allocation that still lasts counts up to its last sighting. One with two GPU models has a row for each,
-- and its CPUs go with the first. A run's billing units are spread over its CPUs, and sreport goes on counting them
-- while it is suspended. Runs of an unknown amount have rows of their own, so that no sum hides them.
-- `by_comment` takes only the runs that have a comment, and gives it.
CREATE OR REPLACE FUNCTION monster_data.booked_by_hour(
    cluster integer, since timestamptz, until timestamptz, of_jobs bigint[], by_comment boolean)
RETURNS SETOF monster_data.hourly_comments
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH held AS (
        SELECT a.node_id, a.start_time, a.cpus, a.memory_mib, a.gpu_models, a.gpu_counts, a.gpu_indexes, a.shards,
               coalesce(a.end_time, (SELECT jobs_seen FROM monster_data.clusters WHERE cluster_id = cluster), a.start_time)
                   AS end_time,
               j.partition, j.account, j.user_name, j.qos, j.wckey, j.kind, j.comment IS NOT NULL AS commented,
               CASE WHEN by_comment THEN j.comment END AS comment,
               coalesce(a.billing_per_cpu * j.cpus, j.billing) AS billing, j.cpus AS run_cpus, j.gpus AS run_gpus,
               CASE WHEN a.shards > 0 THEN j.allocated_tres END AS tres,
               CASE WHEN a.suspended THEN coalesce(
                   (SELECT cpus FROM monster_data.allocations_closed
                    WHERE (job_id, submit_time, node_id) = (a.job_id, a.submit_time, a.node_id) AND cluster_id = cluster
                      AND NOT suspended AND end_time BETWEEN j.start_time AND a.start_time ORDER BY end_time DESC LIMIT 1),
                   j.cpus::float8 / greatest(j.node_count, 1)) ELSE 0 END AS suspended_cpus
        FROM monster_data.allocations_during(cluster, since, until) a, monster_data.booking(cluster, a.job_id, a.submit_time) j
        WHERE (of_jobs IS NULL OR job_id = ANY(of_jobs)) AND (NOT by_comment OR j.comment IS NOT NULL)
    ), shares AS (
        SELECT start_time, end_time, partition, account, user_name, qos, wckey, kind, commented, comment, billing, run_cpus,
               cpus, suspended_cpus, memory_mib, gpu_models[1] AS gpu_model,
               CASE WHEN run_gpus IS NOT NULL THEN coalesce(gpu_counts[1], 0) END AS gpus,
               CASE WHEN shards IS NOT NULL THEN 0 END AS shards
        FROM held
        WHERE gpu_models IS NOT NULL OR (shards > 0) IS NOT TRUE
        UNION ALL
        SELECT start_time, end_time, partition, account, user_name, qos, wckey, kind, commented, comment, billing, run_cpus,
               0, 0, 0, g.model, g.count, 0
        FROM held, unnest(gpu_models[2:], gpu_counts[2:]) g (model, count)
        WHERE cardinality(gpu_models) > 1
        UNION ALL
        SELECT start_time, end_time, partition, account, user_name, qos, wckey, kind, commented, comment, billing, run_cpus,
               CASE WHEN gpu_models IS NULL THEN cpus ELSE 0 END, CASE WHEN gpu_models IS NULL THEN suspended_cpus ELSE 0 END,
               CASE WHEN gpu_models IS NULL THEN memory_mib ELSE 0 END, s.gpu_model, shards * s.gpus_per_shard, shards
        FROM held, monster_data.shard_size(cluster, node_id, start_time, gpu_indexes, partition, tres) s
        WHERE shards > 0
    )
    SELECT cluster, h.hour, partition, account, user_name, nullif(gpu_model, ''),
           sum(h.seconds * cpus), sum(h.seconds * memory_mib), sum(h.seconds * gpus),
           sum(h.seconds * cpus * billing / nullif(run_cpus, 0)), sum(h.seconds * shards),
           sum(h.seconds * suspended_cpus * billing / nullif(run_cpus, 0)), qos, wckey, kind, commented, comment, NULL::float8
    FROM shares, monster_data.by_hour(greatest(start_time, since), least(end_time, until)) h
    GROUP BY h.hour, partition, account, user_name, nullif(gpu_model, ''), qos, wckey, kind, commented, comment,
             cpus IS NULL, memory_mib IS NULL, gpus IS NULL, billing IS NULL
$$;

CREATE OR REPLACE FUNCTION monster_data.usage_by_hour(
    cluster integer, since timestamptz, until timestamptz, of_jobs bigint[] DEFAULT NULL)
RETURNS SETOF monster_data.hourly_usage
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT cluster_id, hour, partition, account, user_name, gpu_model, cpus, memory_mib, gpus, billing, shards,
           suspended_billing, qos, wckey, kind, commented
    FROM monster_data.booked_by_hour(cluster, since, until, of_jobs, false)
$$;

CREATE OR REPLACE FUNCTION monster_data.reserved_by_hour(
    cluster integer, since timestamptz, until timestamptz, of_jobs bigint[] DEFAULT NULL)
RETURNS SETOF monster_data.hourly_reserved
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT cluster, h.hour, greatest(began, h.hour), least(ended, h.hour + interval '1 hour'), reservation, with_gpus, count(*)
    FROM (SELECT reservation, coalesce(gpus > 0, false) AS with_gpus, greatest(start_time, since) AS began,
                 least(coalesce(end_time, (SELECT jobs_seen FROM monster_data.clusters WHERE cluster_id = cluster), start_time), until)
                     AS ended
          FROM monster_data.runs_during(cluster, since, until)
          WHERE reservation IS NOT NULL AND start_time < until AND (of_jobs IS NULL OR job_id = ANY(of_jobs))) r,
         monster_data.by_hour(began, ended) h
    GROUP BY 2, 3, 4, 5, 6
$$;
