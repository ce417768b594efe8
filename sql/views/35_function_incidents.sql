-- Which node was which, who was on it, and what its BMC logged.

CREATE OR REPLACE FUNCTION monster.node_named(name text, moment timestamptz DEFAULT now())
RETURNS TABLE (cluster text, node text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off ROWS 1 AS $$
    SELECT c.name, n.name
    FROM nodes n JOIN clusters c USING (cluster_id)
    WHERE n.name = node_named.name OR n.node_id IN (
        SELECT node_id FROM hardware_names h
        WHERE lower(h.name) = lower(node_named.name) AND moment >= after AND moment < through
        UNION ALL
        SELECT node_id FROM node_configs
        WHERE lower(hostname) = lower(node_named.name) AND tstzrange(start_time, end_time) @> moment)
$$;

CALL monster_data.describe('node_named', $$
The node that had a name at some time.
name: Slurm's name, or in any case of letters a hostname, a BMC's name or address with or without its port, or a service tag from the mapping or the BMC.
moment: When it had that name.
$$);

CREATE OR REPLACE FUNCTION monster.who_was_on(
    node_name text, moment timestamptz DEFAULT now(), until timestamptz DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, job_id bigint, submit_time timestamptz, name text, user_name text, account text,
    state text, cpus integer, cpu_ids text, memory_mib integer, gpus integer, gpu_model text, gpu_indexes integer[],
    start_time timestamptz, end_time timestamptz)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT warn_if_pruned(cluster, moment, pruned)
    FROM monster.node_named(node_name, moment) JOIN clusters c ON c.name = cluster;
    SELECT n.cluster, n.node, a.job_id, a.submit_time, j.name, j.user_name, j.account, j.state, a.cpus, a.cpu_ids,
           a.memory_mib, a.gpus, nullif(array_to_string(a.gpu_models, ','), ''), coalesce(a.gpu_indexes, '{}'),
           a.start_time, a.end_time
    FROM (SELECT cluster, node, c.cluster_id, node_id, jobs_seen, coalesce(until, moment + interval '1 microsecond') AS last
          FROM monster.node_named(node_name, moment) JOIN clusters c ON c.name = cluster
          JOIN nodes n ON (n.name, n.cluster_id) = (node, c.cluster_id) OFFSET 0) n,
    LATERAL (SELECT * FROM allocations_during(n.cluster_id, moment, n.last) WHERE node_id = n.node_id OFFSET 0) a,
    LATERAL (SELECT name, user_name, account, state FROM jobs
             WHERE (job_id, cluster_id, submit_time) = (a.job_id, a.cluster_id, a.submit_time) LIMIT 1) j
    -- What was last seen running says little about a time long after.
    WHERE a.end_time IS NOT NULL OR moment < n.jobs_seen + interval '1 hour'
    ORDER BY 1, 3, 15
$$;

CALL monster_data.describe('who_was_on', $$
The runs that held part of a node at some time. For an hour after the last poll, those that it saw stand for the present.
node_name: Any name that node_named knows.
moment: The time.
until: With this, all that held part of it at any time from moment until then.
name: The job's name.
state: The run's last state.
cpus: Number of CPUs held on this node.
memory_mib: Memory held on this node, in MiB.
gpus: Number of GPUs held on this node.
$$);

CREATE OR REPLACE FUNCTION monster.neighbours(of_job bigint, in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, job_id bigint, submit_time timestamptz, user_name text, state text, cpus integer,
    memory_mib integer, gpus integer, start_time timestamptz, end_time timestamptz)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    -- A job that is not stored may have been deleted.
    SELECT warn_if_pruned(name, CASE WHEN runs = 0 THEN '-infinity' ELSE since END, pruned)
    FROM clusters c, LATERAL (
        SELECT count(*) AS runs, min(start_time) AS since FROM jobs WHERE (job_id, cluster_id) = (of_job, c.cluster_id)) j
    WHERE name = coalesce(in_cluster, name) AND pruned IS NOT NULL;
    WITH own AS MATERIALIZED (
        SELECT cluster_id, name AS cluster, submit_time, node_id, start_time,
               coalesce(end_time, jobs_seen + '1 second') AS end_time
        FROM allocations JOIN clusters USING (cluster_id)
        WHERE job_id = of_job AND name = coalesce(in_cluster, name)
    ), others AS MATERIALIZED (
        -- One search for each run, not for each node: a compressed chunk has no index of nodes.
        SELECT o.*
        FROM (SELECT cluster_id, min(start_time) AS since, max(end_time) AS until, array_agg(node_id) AS nodes
              FROM own GROUP BY cluster_id, submit_time) r,
        LATERAL (SELECT * FROM allocations_during(r.cluster_id, since, until)
                 WHERE node_id = ANY(nodes) AND job_id <> of_job OFFSET 0) o
    )
    SELECT DISTINCT a.cluster, n.name, o.job_id, o.submit_time, j.user_name, j.state, o.cpus, o.memory_mib, o.gpus,
           o.start_time, o.end_time
    FROM own a JOIN others o USING (node_id) JOIN nodes n USING (node_id),
    LATERAL (SELECT user_name, state FROM jobs
             WHERE (job_id, cluster_id, submit_time) = (o.job_id, o.cluster_id, o.submit_time) LIMIT 1) j
    WHERE o.start_time < a.end_time AND coalesce(o.end_time, 'infinity') > a.start_time
    ORDER BY 1, 2, 10, 3
$$;

CALL monster_data.describe('neighbours', $$
The allocations of other jobs that shared a node with any run of a job.
of_job: That job's raw id.
state: The other run's last state.
cpus: Number of CPUs that it held on this node.
memory_mib: Memory that it held on this node, in MiB.
gpus: Number of GPUs that it held on this node.
$$);

CREATE OR REPLACE FUNCTION monster.node_outcomes(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, node text, runs bigint, failed bigint, users_hit bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB'
SET plan_cache_mode = force_custom_plan SET enable_nestloop = off AS $$
#variable_conflict use_column
DECLARE c record;
BEGIN
    FOR c IN SELECT * FROM clusters_with_runs(since, until, in_cluster) ORDER BY name LOOP
        RETURN QUERY
        SELECT c.name, n.name, sum(runs)::bigint, count(*) FILTER (WHERE has_failed),
               count(DISTINCT user_name) FILTER (WHERE has_failed)
        FROM (SELECT node_id, has_failed, user_name, CASE WHEN j.job_id IS NULL THEN count(*) ELSE 1 END AS runs
              FROM allocations_closed a
              -- The other runs have one interval on each node, so those are only counted.
              LEFT JOIN (SELECT job_id, submit_time, user_name, state IN ('FAILED', 'NODE_FAIL') AS has_failed
                         FROM runs_during(c.cluster_id, c.kept_since, until)
                         WHERE state IN ('FAILED', 'NODE_FAIL') OR suspend_time IS NOT NULL OR resize_time IS NOT NULL) j
                   USING (job_id, submit_time)
              WHERE a.cluster_id = c.cluster_id AND a.end_time >= c.kept_since AND a.end_time < until
              GROUP BY node_id, j.job_id, j.submit_time, has_failed, user_name) o
        JOIN nodes n USING (node_id)
        GROUP BY n.name ORDER BY n.name;
    END LOOP;
END
$$;

CALL monster_data.describe('node_outcomes', $$
The runs that left each node in a period, and how many of them failed.
failed: Number of those that ended as FAILED or NODE_FAIL.
users_hit: Number of users whose runs those were.
$$);

-- Whether a node's BMC gave readings in a period. Where retention has left only hours, in one that began in it.
CREATE OR REPLACE FUNCTION monster_data.bmc_was_read(node integer, since timestamptz, until timestamptz) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (SELECT FROM monster_data.bmc_samples WHERE node_id = node AND time >= since AND time < until)
        OR EXISTS (SELECT FROM monster_data.hourly_sensors JOIN monster_data.source_marks USING (cluster_id)
                   WHERE node_id = node AND hour >= since AND hour < until AND (source, part) = ('bmc', '') AND hour < pruned)
$$;

-- A node's events in a period. One without a time counts by when it was first seen, if it was new then.
CREATE OR REPLACE FUNCTION monster_data.events_during(
    node integer, since timestamptz, until timestamptz, any_severity boolean)
RETURNS TABLE ("time" timestamptz, estimated boolean, severity text, message text, message_id text, log text)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 3 AS $$
    SELECT coalesce(time, seen_time), time IS NULL, severity, message, message_id, log
    FROM monster_data.bmc_events
    WHERE node_id = node AND coalesce(time, seen_time) >= since AND coalesce(time, seen_time) < until
      AND (any_severity OR severity IN ('Warning', 'Critical'))
      AND (time IS NOT NULL OR absent_time >= seen_time - interval '1 hour')
$$;

-- How long after a failure an event still belongs to it. Clocks differ, and logs are read only now and then.
CREATE OR REPLACE FUNCTION monster_data.aftermath() RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN interval '15 minutes';
