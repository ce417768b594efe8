-- What jobs held in a period, and what came of it. All of this works from accounting alone.

CREATE OR REPLACE FUNCTION monster.usage_hours(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, partition text, account text, user_name text, gpu_model text, cpu_hours float8,
    memory_mib_hours float8, gpu_hours float8, billing_hours float8, shard_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT (SELECT name FROM clusters WHERE cluster_id = h.cluster_id), partition, account, user_name, gpu_model,
           sum(cpus) / 3600, sum(memory_mib) / 3600, sum(gpus) / 3600, sum(billing) / 3600, sum(shards) / 3600
    FROM rollup_hours(NULL::hourly_usage, since, until, true, in_cluster) h
    GROUP BY cluster_id, 2, 3, 4, 5, cpus IS NULL, memory_mib IS NULL, gpus IS NULL, billing IS NULL
$$;

CALL monster_data.describe('usage_hours', $$
What jobs held, cut exactly at the period's edges. The rows add up in any way.
Runs of an unknown amount have rows of their own, in which it is NULL.
gpu_hours: GPUs times hours. A MIG slice is a GPU, and a shard is its part of a card. NULL where accounting does not give the GPUs, or no poll has shown how many shards a card has.
gpu_model: The type of the GPUs held. CPUs and memory go with a job's first type on each node.
$$);

CREATE OR REPLACE FUNCTION monster.outcomes(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, partition text, account text, user_name text, state text, runs bigint, cpu_hours float8,
    gpu_hours float8, measured_cpu_hours float8, unused_cpu_hours float8, measured_memory_mib_hours float8,
    unused_memory_mib_hours float8, measured_gpu_hours float8, unused_gpu_hours float8,
    unused_limit_cpu_hours float8, energy_kwh float8, billing_hours float8, shard_hours float8, accounted_runs bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT (SELECT name FROM clusters WHERE cluster_id = h.cluster_id), partition, account, user_name, state,
           sum(runs)::bigint, sum(cpus) / 3600, sum(gpus) / 3600, sum(measured_cpus) / 3600, sum(unused_cpus) / 3600,
           sum(measured_memory_mib) / 3600, sum(unused_memory_mib) / 3600, sum(measured_gpus) / 3600,
           sum(unused_gpus) / 3600, sum(unused_limit_cpus) / 3600, sum(energy_joules) / 3.6e6, sum(billing) / 3600,
           sum(shards) / 3600, sum(accounted_runs)::bigint
    FROM rollup_hours(NULL::hourly_ends, since, until, true, in_cluster) h
    GROUP BY cluster_id, 2, 3, 4, 5, cpus IS NULL, gpus IS NULL
$$;

CALL monster_data.describe('outcomes', $$
The runs that ended in a period, each counted whole, with what they did not use. What accounting did not measure is NULL.
For a user's waste see waste, which leaves out the runs that the cluster ended.
Runs of an unknown amount have rows of their own, in which it is NULL.
gpu_hours: GPUs times hours. A MIG slice is a GPU, and a shard is its part of a card. NULL where accounting does not give the GPUs, or no poll has shown how many shards a card has.
accounted_runs: Number of those runs that accounting gave, with a cancelled array as one.
state: The state that they ended in.
runs: Number of runs, with the tasks of a cancelled array expanded.
energy_kwh: Energy, in kWh, of the runs for which accounting gathered it.
$$);

CREATE OR REPLACE FUNCTION monster.request_shapes(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, partition text, gpu_model text, node_count integer, cpus integer, memory_mib bigint, gpus integer,
    memory_per_cpu_mib float8, cpus_per_gpu float8, runs bigint, hours float8, cpu_hours float8, gpu_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB'
SET enable_sort = off AS $$
    SELECT c.name, partition, nullif(gpu_model, ''), node_count, cpus, memory_mib, gpus,
           memory_mib::float8 / nullif(cpus, 0), cpus::float8 / nullif(gpus, 0), runs, hours, hours * cpus, hours * gpus
    FROM clusters_with_runs(since, until, in_cluster) c, LATERAL (
        SELECT partition, gpu_models[1] AS gpu_model, node_count, coalesce(requested_cpus, cpus) AS cpus,
               coalesce(requested_memory_mib, memory_mib) AS memory_mib,
               CASE WHEN requested_gpus > 0 OR requested_tres IS NOT NULL THEN requested_gpus ELSE gpus END AS gpus,
               count(*) AS runs,
               sum(seconds(greatest(start_time, kept_since), least(coalesce(end_time, c.jobs_seen, start_time), until)))
                   / 3600 AS hours
        FROM runs_during(c.cluster_id, kept_since, until)
        WHERE start_time < until AND coalesce(end_time, c.jobs_seen, start_time) >= kept_since
        GROUP BY 1, 2, 3, 4, 5, 6) s
    WHERE hours > 0
$$;

CALL monster_data.describe('request_shapes', $$
What the jobs that ran in a period asked for, with how long each shape ran. Where the request is unknown, the
allocation stands in.
gpu_model: The first type of GPU that they got.
node_count: Number of nodes.
cpus: Number of CPUs asked for.
memory_mib: Memory asked for over all nodes, in MiB.
gpus: Number of whole GPUs asked for.
memory_per_cpu_mib: MiB per CPU.
cpus_per_gpu: CPUs per GPU. NULL without GPUs.
hours: Hours from start to end within the period, summed over the runs.
$$);

-- This uses only the views and is inlined, so that a query's own conditions narrow what it reads.
-- Its body is parsed when it is made, since a reader could not look up named_shard_size.
CREATE OR REPLACE FUNCTION monster.allocations_during(since timestamptz, until timestamptz DEFAULT now())
RETURNS TABLE (
    cluster text, node text, job_id bigint, submit_time timestamptz, name text, user_name text, account text,
    partition text, state text, cpus integer, cpu_ids text, memory_mib integer, gpus integer, gpu_model text,
    gpu_indexes integer[], start_time timestamptz, end_time timestamptz, hours float8, billing_hours float8,
    gpu_hours float8, shard_hours float8)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT cluster, a.node, job_id, submit_time, j.name, j.user_name, j.account, j.partition, j.state,
           a.cpus, a.cpu_ids, a.memory_mib, a.gpus, coalesce(a.gpu_model, nullif(s.gpu_model, '')), a.gpu_indexes,
           a.start_time, a.end_time, h.hours, h.hours * a.cpus * coalesce(a.resized_billing_per_cpu, j.billing / nullif(j.cpus, 0)),
           h.hours * (a.gpus + CASE WHEN a.shards > 0 THEN a.shards * s.gpus_per_shard ELSE 0 END), h.hours * a.shards
    FROM (SELECT * FROM monster.allocations WHERE end_time > since
          UNION ALL SELECT * FROM monster.allocations WHERE end_time IS NULL) a
    JOIN monster.jobs j USING (cluster, job_id, submit_time)
    JOIN monster.history_bounds c USING (cluster)
    LEFT JOIN LATERAL (
        SELECT * FROM monster_data.named_shard_size(cluster, a.node, a.start_time, a.gpu_indexes, j.partition, j.allocated_tres)
        WHERE a.shards > 0 OFFSET 0) s ON true,
    LATERAL (SELECT greatest(date_part('epoch', least(coalesce(a.end_time, c.jobs_seen, a.start_time), until)
                                                - greatest(a.start_time, since)), 0) / 3600 AS hours) h
    WHERE a.start_time < until AND coalesce(a.end_time, c.jobs_seen, a.start_time) >= since
      AND (SELECT monster_data.warn_if_any_pruned(since));
END;

CALL monster_data.describe('allocations_during', $$
The allocations that overlap a period, with their jobs. usage_hours is far faster for sums, and who_was_on for one node.
What still lasts counts up to its last sighting, and in no period after that.
name: The job's name.
state: The run's last state.
cpus: Number of CPUs held on this node.
memory_mib: Memory held on this node, in MiB.
gpus: Number of whole GPUs held on this node.
gpu_hours: GPUs times hours. A MIG slice is a GPU, and a shard is its part of a card. NULL where accounting does not give the GPUs, or no poll has shown how many shards a card has.
hours: Hours of the allocation within the period.
$$);
