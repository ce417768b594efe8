-- What counts as a user's waste. The command, the report and the dashboards all go by this.

-- Whether the cluster ended a run, and not its owner. Polls see a requeue but not its cause, so none is held against a user.
CREATE OR REPLACE FUNCTION monster_data.is_lost(state text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN state IN ('NODE_FAIL', 'BOOT_FAIL', 'PREEMPTED', 'REQUEUED');

CREATE OR REPLACE FUNCTION monster_data.name_pattern(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(coalesce(name, ''), '[0-9]+', '#', 'g');

-- Jobs of one shape whose names differ only in their digits are taken to do the same work.
CREATE OR REPLACE FUNCTION monster_data.job_kind(name text, partition text, nodes integer, cpus integer, gpus integer)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('%s|%s|%s|%s|%s', partition, nodes, cpus, coalesce(gpus, 0), monster_data.name_pattern(name));

-- Whether a run passes a filter of accounts, given when sub_accounts has its account below them. All are below root.
CREATE OR REPLACE FUNCTION monster_data.is_in_accounts(accounts text[], during tstzmultirange, moment timestamptz)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN accounts IS NULL OR 'root' = ANY(accounts) OR during @> moment;

-- The runs that ended in a period, with what each held, in resource-seconds. What was not measured is NULL.
-- Using more than was held makes up for no other run's waste. A resized run had no one size to measure against.
CREATE OR REPLACE FUNCTION monster_data.run_ends(
    cluster integer, since timestamptz, until timestamptz, of_jobs bigint[], of_users text[])
RETURNS TABLE (
    job_id bigint, submit_time timestamptz, end_time timestamptz, partition text, account text, user_name text, qos text,
    name text, node_count integer, run_cpus integer, run_gpus integer, state text, accounted boolean, runs integer,
    cpus float8, memory_mib float8, gpus float8, measured_cpus float8, unused_cpus float8,
    measured_memory_mib float8, unused_memory_mib float8, measured_gpus float8, unused_gpus float8,
    unused_limit_cpus float8, joules float8, billing float8, shards float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT job_id, submit_time, end_time, partition, account, user_name, qos, name, node_count, cpus, gpus, state, accounted,
           coalesce(array_task_count, 1), ran * cpus, ran * memory_mib,
           ran * (gpus + CASE WHEN shards > 0 AND ran > 0 THEN shards * (
               monster_data.run_shard_size(cluster, job_id, submit_time, partition, allocated_tres)).gpus_per_shard
               ELSE 0 END),
           CASE WHEN cpu_seconds IS NOT NULL THEN steady * cpus END, float8larger(steady * cpus - cpu_seconds, 0),
           CASE WHEN used_memory_mib IS NOT NULL THEN steady * memory_mib END,
           steady * float8larger(memory_mib - used_memory_mib, 0),
           CASE WHEN gpu_percent IS NOT NULL THEN steady * gpus END, steady * float8larger(gpus - gpu_percent / 100, 0),
           cpus * float8larger(60.0::float8 * time_limit_minutes - CASE WHEN start_time IS NOT NULL THEN ran END, 0),
           energy_joules::float8, ran * billing, ran * shards
    FROM (SELECT *, CASE WHEN resize_time IS NULL THEN ran END AS steady FROM (
        -- OFFSET keeps the server from working out the elapsed time again for each use of it.
        SELECT *, coalesce(elapsed_seconds, 0) AS ran FROM monster_data.runs
        WHERE cluster_id = cluster AND end_time >= since AND end_time < until
          AND (of_jobs IS NULL OR job_id = ANY(of_jobs)) AND (of_users IS NULL OR user_name = ANY(of_users)) OFFSET 0) r) r
$$;
