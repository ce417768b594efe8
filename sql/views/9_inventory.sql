-- What there is to plan with.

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
moment: The time.
nodes: Number of such nodes.
cpus: Number of CPUs in each.
memory_mib: Mean MiB in each.
gpu_models: The types of GPU in each. An untyped one is NULL.
gpu_counts: Number of GPUs of each of those types.
$$);
