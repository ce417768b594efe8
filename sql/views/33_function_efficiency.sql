-- What jobs held and did not use.

CREATE OR REPLACE FUNCTION monster.sub_accounts(of_accounts text[], in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, account text, during tstzmultirange)
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = monster_data, pg_temp ROWS 100 AS $$
    SELECT c.name, a.account, range_agg(a.period)
    FROM clusters c, LATERAL (
        SELECT account, period FROM account_paths(c.cluster_id) WHERE path && of_accounts
        UNION ALL SELECT unnest(of_accounts), tstzrange('-infinity', 'infinity')) a
    WHERE c.name = coalesce(in_cluster, c.name)
    GROUP BY 1, 2
$$;

CALL monster_data.describe('sub_accounts', $$
Some accounts, and all that have been below them in the tree. Where no tree is stored, it gives just those accounts.
of_accounts: The accounts' names.
account: One of them, or an account below one.
during: The times at which it was there.
$$);

-- The runs that ended in a period, in resource-hours, and for the time before retention, or `from_sums`, their hourly sums.
-- What is unused is NULL where it was not measured. A run that ran out of memory filled it, whatever its last sample says.
CREATE OR REPLACE FUNCTION monster_data.ended_runs(
    cluster integer, since timestamptz, until timestamptz, pruned timestamptz, of_users text[], from_sums boolean)
RETURNS TABLE (
    job_id bigint, submit_time timestamptz, end_time timestamptz, partition text, account text, user_name text, qos text,
    name text, node_count integer, cpus integer, gpus integer, state text, runs bigint,
    cpu_hours float8, memory_mib_hours float8, gpu_hours float8,
    measured_cpu_hours float8, unused_cpu_hours float8, measured_memory_mib_hours float8, unused_memory_mib_hours float8,
    measured_gpu_hours float8, unused_gpu_hours float8, unused_limit_cpu_hours float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT job_id, submit_time, end_time, partition, account, user_name, qos, name, node_count, run_cpus, run_gpus, state, runs,
           cpus / 3600, memory_mib / 3600, gpus / 3600, measured_cpus / 3600, unused_cpus / 3600, measured_memory_mib / 3600,
           unused_memory_mib * (state <> 'OUT_OF_MEMORY')::integer / 3600,
           measured_gpus / 3600, unused_gpus / 3600, unused_limit_cpus / 3600
    FROM (
        SELECT job_id, submit_time, end_time, partition, account, user_name, qos, name, node_count, run_cpus, run_gpus, state,
               runs::bigint, cpus, memory_mib, gpus, measured_cpus, unused_cpus, measured_memory_mib, unused_memory_mib,
               measured_gpus, unused_gpus, unused_limit_cpus
        FROM monster_data.run_ends(cluster, greatest(since, pruned), until, NULL, of_users) WHERE NOT from_sums
        UNION ALL
        SELECT NULL, NULL, hour, partition, account, user_name, NULL, NULL, NULL, NULL, NULL, state, runs, cpus, NULL, gpus,
               measured_cpus, unused_cpus, measured_memory_mib, unused_memory_mib, measured_gpus, unused_gpus, unused_limit_cpus
        FROM monster_data.rollup_hours(NULL::monster_data.hourly_ends, since,
                                       CASE WHEN from_sums THEN until ELSE greatest(since, least(until, pruned)) END, true,
                                       (SELECT name FROM monster_data.clusters WHERE cluster_id = cluster))
        WHERE (from_sums OR since < pruned) AND (of_users IS NULL OR user_name = ANY(of_users))) ended
$$;

CREATE OR REPLACE FUNCTION monster.waste(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL, in_accounts text[] DEFAULT NULL,
    of_users text[] DEFAULT NULL, from_sums boolean DEFAULT false)
RETURNS TABLE (
    cluster text, partition text, account text, user_name text, qos text, state text, runs bigint, cpu_hours float8,
    memory_mib_hours float8, gpu_hours float8, measured_cpu_hours float8, unused_cpu_hours float8,
    measured_memory_mib_hours float8, unused_memory_mib_hours float8, measured_gpu_hours float8, unused_gpu_hours float8,
    unused_limit_cpu_hours float8, failed_cpu_hours float8, lost_runs bigint, lost_cpu_hours float8, lost_gpu_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB'
SET enable_sort = off AS $$
    SELECT check_period(since, until);
    SELECT c.name, partition, account, user_name, qos, state, CASE WHEN lost THEN 0 ELSE runs END,
           CASE WHEN lost THEN 0 ELSE cpu_hours END, CASE WHEN lost THEN 0 ELSE memory_mib_hours END,
           CASE WHEN lost THEN 0 ELSE gpu_hours END,
           measured_cpu_hours * counted, unused_cpu_hours * counted, measured_memory_mib_hours * counted,
           unused_memory_mib_hours * counted, measured_gpu_hours * counted, unused_gpu_hours * counted,
           unused_limit_cpu_hours * counted, CASE WHEN state IN ('FAILED', 'OUT_OF_MEMORY') THEN cpu_hours ELSE 0 END,
           CASE WHEN lost THEN runs ELSE 0 END, CASE WHEN lost THEN cpu_hours ELSE 0 END, CASE WHEN lost THEN gpu_hours ELSE 0 END
    FROM clusters c, LATERAL (
        SELECT partition, account, user_name, qos, state, is_lost(state) AS lost, sum(runs)::bigint AS runs,
               sum(cpu_hours) AS cpu_hours, sum(memory_mib_hours) AS memory_mib_hours, sum(gpu_hours) AS gpu_hours,
               sum(measured_cpu_hours) AS measured_cpu_hours, sum(unused_cpu_hours) AS unused_cpu_hours,
               sum(measured_memory_mib_hours) AS measured_memory_mib_hours,
               sum(unused_memory_mib_hours) AS unused_memory_mib_hours,
               sum(measured_gpu_hours) AS measured_gpu_hours, sum(unused_gpu_hours) AS unused_gpu_hours,
               sum(unused_limit_cpu_hours) AS unused_limit_cpu_hours
        FROM ended_runs(c.cluster_id, since, until, c.pruned, of_users, from_sums AND in_accounts IS NULL) e
        LEFT JOIN monster.sub_accounts(in_accounts, c.name) a USING (account)
        WHERE is_in_accounts(in_accounts, a.during, e.end_time)
        GROUP BY 1, 2, 3, 4, 5, cpu_hours IS NULL, memory_mib_hours IS NULL, gpu_hours IS NULL) w,
    LATERAL (SELECT CASE WHEN NOT lost THEN 1 END AS counted) rule
    WHERE c.name = coalesce(in_cluster, c.name)
$$;

CALL monster_data.describe('waste', $$
What the runs that ended in a period held and did not use, each counted whole. What accounting did not measure is NULL.
A run that was requeued, preempted or on a node that failed is nobody's waste, and is only in the lost_ columns.
Runs of an unknown amount have rows of their own, in which it is NULL. The rows add up in any way.
in_accounts: Only these accounts and those below them, by the tree as it was when each run ended. NULL is all.
of_users: Only these users. NULL is all.
from_sums: Read the hourly sums, which is quicker, unless in_accounts is given. Then qos and memory_mib_hours are NULL.
state: The state that they ended in.
qos: The quality of service. NULL for the time before retention.
runs: Number of runs that were not lost, with the tasks of a cancelled array expanded.
memory_mib_hours: MiB times hours. NULL where accounting does not say, and for the time before retention.
gpu_hours: GPUs times hours. A shard is its part of a card. NULL where accounting does not say.
unused_memory_mib_hours: The part of measured_memory_mib_hours above each run's peak. A run that ran out of memory has none.
failed_cpu_hours: The part of cpu_hours of runs that failed or ran out of memory. One that timed out may have saved its work.
lost_runs: Number of runs that ended as NODE_FAIL, BOOT_FAIL, PREEMPTED or REQUEUED.
lost_cpu_hours: The CPU-hours of those runs.
lost_gpu_hours: The GPU-hours of those runs.
$$);
