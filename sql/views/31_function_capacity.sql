-- What was installed, and where its hours went.

CREATE OR REPLACE FUNCTION monster.inventory(moment timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node_type text, partitions text[], nodes bigint, cpus integer, memory_mib float8,
    gpu_models text[], gpu_counts integer[])
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT name, node_type(cpus, memory_mib, gpu_models, gpu_counts), coalesce(partitions, '{}'), count(*), cpus,
           avg(memory_mib), coalesce(array_replace(gpu_models, '', NULL), '{}'), coalesce(gpu_counts, '{}')
    FROM node_configs JOIN clusters USING (cluster_id)
    WHERE name = coalesce(in_cluster, name) AND tstzrange(start_time, end_time) @> moment
    GROUP BY 1, 2, 3, 5, 7, 8
    ORDER BY 1, 4 DESC, 2, 3
$$;

CALL monster_data.describe('inventory', $$
The nodes that were installed at some time, counted by type and partitions. It needs polls.
moment: The time. After the last poll, the nodes are those that it found.
nodes: Number of such nodes.
cpus: Number of CPUs in each.
memory_mib: Mean MiB in each.
gpu_models: The types of GPU in each. An untyped one is NULL.
gpu_counts: Number of GPUs of each of those types.
$$);

CREATE OR REPLACE FUNCTION monster.capacity_hours(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL,
    by_partition boolean DEFAULT false)
RETURNS TABLE (
    cluster text, partition text, resource text, gpu_model text, total_hours float8, allocated_hours float8,
    idle_hours float8, unallocatable_hours float8, reserved_hours float8, maintenance_hours float8,
    powered_down_hours float8, down_hours float8, unobserved_hours float8, lacking_cpus_hours float8,
    lacking_memory_hours float8, lacking_gpus_hours float8, held_exclusively_hours float8, overallocated_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    WITH configs AS (
        -- Before the first poll, a cluster is taken to have been as that poll found it.
        SELECT cluster_id, partitions, cpus, memory_mib, gpu_models, gpu_counts, sum(seconds(
                   CASE WHEN start_time > first_poll THEN greatest(start_time, p.since) ELSE p.since END,
                   least(end_time, p.until))) AS seconds
        FROM polled_clusters(since, until, in_cluster) p
        JOIN (SELECT *, min(start_time) OVER (PARTITION BY cluster_id) AS first_poll FROM node_configs) f
             USING (cluster_id)
        GROUP BY 1, 2, 3, 4, 5, 6
    ), parts AS (
        SELECT cluster_id, partition, resource, gpu_model, 0 AS installed, allocated, idle, unallocatable, reserved,
               maintenance, powered_down, down, lacking_cpus, lacking_memory, lacking_gpus, held_exclusively, overallocated
        FROM rollup_hours(NULL::hourly_capacity, since, until, true, in_cluster)
        WHERE ((partition IS NOT NULL) = by_partition) IS NOT FALSE
        UNION ALL
        SELECT cluster_id, partition, resource, gpu_model, seconds * amount, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
        FROM configs, unnest(partitions || '{NULL}') partition, LATERAL (
            VALUES ('node', NULL, 1), ('cpu', NULL, cpus), ('memory', NULL, coalesce(memory_mib, 0))
            UNION ALL SELECT 'gpu', nullif(model, ''), count FROM unnest(gpu_models, gpu_counts) g (model, count)
        ) r (resource, gpu_model, amount)
        WHERE seconds > 0 AND ((partition IS NOT NULL) = by_partition) IS NOT FALSE
    )
    SELECT name, partition, resource, gpu_model, greatest(sum(installed), sum(seen)) / 3600,
           sum(allocated) / 3600, sum(idle) / 3600, sum(unallocatable) / 3600, sum(reserved) / 3600,
           sum(maintenance) / 3600, sum(powered_down) / 3600, sum(down) / 3600,
           greatest(round(sum(installed) - sum(seen)), 0) / 3600,
           sum(lacking_cpus) / 3600, sum(lacking_memory) / 3600, sum(lacking_gpus) / 3600, sum(held_exclusively) / 3600,
           CASE WHEN bool_and(overallocated IS NOT NULL) THEN sum(overallocated) / 3600 END
    FROM parts JOIN clusters USING (cluster_id),
         LATERAL (SELECT allocated + idle + unallocatable + reserved + maintenance + powered_down + down AS seen) s
    GROUP BY 1, 2, 3, 4
    ORDER BY 1, 2, 3, 4
$$;

CALL monster_data.describe('capacity_hours', $$
Where the node-, CPU-, MiB- and GPU-hours of a period went. It needs polls.
by_partition: Rows for each partition in place of the cluster's, or with NULL both. Do not add up partitions.
partition: The partition that the nodes are in, whichever partition's jobs held them. NULL for the cluster.
allocated_hours: Resource-hours held by jobs. A card that lends a shard counts whole.
total_hours: Resource-hours installed: the seven classes, and unobserved_hours.
unobserved_hours: Resource-hours that no poll covers, at the size last seen or, before the first poll, first seen.
lacking_cpus_hours: The part of unallocatable_hours on nodes that were out of CPUs.
lacking_memory_hours: The part of unallocatable_hours on nodes that were short of memory.
lacking_gpus_hours: The part of unallocatable_hours on nodes that were out of GPUs.
held_exclusively_hours: The part of unallocatable_hours on nodes that a job had to itself.
$$);

CREATE OR REPLACE FUNCTION monster.node_hours(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL, in_nodes text[] DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, node_type text, partitions text[], observed_hours float8, cpu_hours float8,
    allocated_cpu_hours float8, idle_cpu_hours float8, memory_mib_hours float8, allocated_memory_mib_hours float8,
    gpu_hours float8, allocated_gpu_hours float8, shard_hours float8, allocated_shard_hours float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB'
SET plan_cache_mode = force_custom_plan SET enable_nestloop = off SET enable_mergejoin = off SET enable_sort = off AS $$
#variable_conflict use_column
DECLARE
    w record;
    chosen integer[] := ARRAY(SELECT node_id FROM nodes WHERE name = ANY(in_nodes));
BEGIN
    FOR w IN SELECT * FROM observed_clusters(since, until, in_cluster) ORDER BY 2 LOOP
        RETURN QUERY
        WITH kinds AS MATERIALIZED (
            -- A reboot begins a new configuration. Those that are alike are one kind, or each interval would meet them all.
            SELECT row_number() OVER () AS kind, node_id, cpus, memory_mib, gpus, shards, gpu_models, gpu_counts, partitions,
                   range_agg(tstzrange(start_time, end_time)) * w.observed AS seen
            FROM node_configs WHERE cluster_id = w.cluster_id
            GROUP BY node_id, cpus, memory_mib, gpus, shards, gpu_models, gpu_counts, partitions
        ), held AS (
            SELECT kind, sum(hours) AS hours, sum(hours * cpus) AS held_cpus,
                   sum(hours * spare_cpus) FILTER (WHERE spare_class = 'idle') AS idle_cpus,
                   sum(hours * memory_mib) AS held_memory_mib, sum(hours * allocated_shards) AS held_shards,
                   sum(hours) * (SELECT sum(count) FROM unnest(allocated_gpus) count) AS held_gpus
            FROM (SELECT kind, least(allocated_cpus, cpus) AS cpus, int4smaller(allocated_memory_mib, memory_mib) AS memory_mib,
                         allocated_gpus, allocated_shards, spare_cpus, spare_class,
                         observed_hours(seen, greatest(start_time, w.since), least(end_time, w.until)) AS hours
                  FROM capacities_during(w.cluster_id, w.since, w.until) JOIN kinds USING (node_id)
                  WHERE NOT isempty(seen) AND (in_nodes IS NULL OR node_id = ANY(chosen)) OFFSET 0) u
            GROUP BY kind, allocated_gpus
        )
        SELECT w.cluster, name, node_type(cpus, memory_mib, gpu_models, gpu_counts), coalesce(partitions, '{}'),
               sum(hours), sum(hours * cpus), sum(held_cpus), coalesce(sum(idle_cpus), 0), sum(hours * memory_mib),
               sum(held_memory_mib), sum(hours * gpus), coalesce(sum(held_gpus), 0), sum(hours * shards), sum(held_shards)
        FROM held JOIN kinds USING (kind) JOIN nodes USING (node_id)
        WHERE hours > 0
        GROUP BY name, cpus, memory_mib, gpu_models, gpu_counts, partitions
        ORDER BY name;
    END LOOP;
END
$$;

CALL monster_data.describe('node_hours', $$
Each node's observed time and what was allocated of it, to group by type or by any set of partitions. A node whose
hardware or partitions changed has a row for each.
in_nodes: Only these nodes. NULL is all.
cpu_hours: CPU-hours installed and observed.
allocated_cpu_hours: CPU-hours held by jobs.
idle_cpu_hours: CPU-hours free for a job.
memory_mib_hours: MiB-hours installed and observed.
allocated_memory_mib_hours: MiB-hours held by jobs.
gpu_hours: GPU-hours installed and observed.
allocated_gpu_hours: GPU-hours held by jobs, or lending a shard.
shard_hours: Shard-hours installed and observed.
allocated_shard_hours: Shard-hours held by jobs.
$$);

-- Both sides are cut into hours and joined on them, or each interval would meet every job of its node.
CREATE OR REPLACE FUNCTION monster.stranded_gpus(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, job_id bigint, submit_time timestamptz, user_name text, account text, cause text,
    gpu_hours float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB'
SET plan_cache_mode = force_custom_plan SET enable_mergejoin = off AS $$
#variable_conflict use_column
DECLARE
    w record;
    gpu_nodes integer[] := ARRAY(SELECT DISTINCT node_id FROM node_configs WHERE gpus > 0);
BEGIN
    FOR w IN SELECT * FROM observed_clusters(since, until, in_cluster) WHERE NOT isempty(observed) LOOP
        RETURN QUERY
        WITH stranded AS MATERIALIZED (
            SELECT node_id, h.hour, lower(span) AS start_time, upper(span) AS end_time, cause,
                   (SELECT sum(count) FROM unnest(spare_gpus) count) * h.seconds / 3600 AS gpu_hours
            FROM capacities_during(w.cluster_id, w.since, w.until) u,
                 unnest(w.observed * multirange(tstzrange(u.start_time, u.end_time))) span,
                 by_hour(lower(span), upper(span)) h
            WHERE cause IS NOT NULL AND 0 < ANY(spare_gpus)
        ), held AS MATERIALIZED (
            SELECT node_id, h.hour, job_id, submit_time, start_time, end_time, cpus, memory_mib
            FROM allocations_during(w.cluster_id, w.since, w.until) a,
                 by_hour(greatest(a.start_time, w.since), least(a.end_time, upper(w.observed))) h
            WHERE node_id = ANY(gpu_nodes)
        ), weighed AS (
            SELECT node_id, hour, s.start_time, job_id, submit_time, cause, gpu_hours,
                   CASE cause WHEN 'memory' THEN memory_mib ELSE cpus END * seconds(
                       greatest(s.start_time, a.start_time, hour),
                       least(s.end_time, a.end_time, hour + interval '1 hour')) AS weight
            FROM stranded s JOIN held a USING (node_id, hour)
        ), blamed AS (
            -- Shares of each stretch, since polls date the stretch and Slurm dates the jobs.
            SELECT node_id, job_id, submit_time, cause, sum(share) AS gpu_hours
            FROM (SELECT *, gpu_hours * weight / sum(weight) OVER (PARTITION BY node_id, hour, start_time) AS share
                  FROM weighed WHERE weight > 0) shares
            GROUP BY 1, 2, 3, 4
        )
        SELECT w.cluster, n.name, job_id, submit_time, j.user_name, j.account, cause, gpu_hours
        FROM blamed b JOIN nodes n USING (node_id), LATERAL (
            SELECT user_name, account FROM jobs
            WHERE (job_id, cluster_id, submit_time) = (b.job_id, w.cluster_id, b.submit_time) LIMIT 1) j
        WHERE gpu_hours > 0;
    END LOOP;
END
$$;

CALL monster_data.describe('stranded_gpus', $$
Who kept free GPUs from being used. The jobs on a node share the blame by how much they held of what ran out.
cause: What ran out: cpus or memory. It is exclusive if a job had the node to itself.
gpu_hours: The stranded GPU-hours that are put down to this run.
$$);
