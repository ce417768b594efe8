-- What the commands read beyond the other views, so that they also work for the read-only role.

CREATE OR REPLACE VIEW monster.clusters AS
SELECT name AS cluster, mark AS last_poll_time, pruned AS pruned_until FROM monster_data.clusters;
CALL monster_data.describe('clusters', $$
One row for each stored cluster.
last_poll_time: The last poll that gave data. NULL if there is only accounting.
pruned_until: Retention has deleted the detail before this time.
$$);

CREATE OR REPLACE VIEW monster.node_names AS
SELECT c.name AS cluster, n.name AS node, k.kind, k.name,
       nullif(k.after, '-infinity') AS start_time, nullif(k.through, 'infinity') AS end_time
FROM (SELECT node_id, 'Slurm name' AS kind, name, timestamptz '-infinity' AS after, timestamptz 'infinity' AS through
      FROM monster_data.nodes
      UNION ALL
      SELECT node_id, 'hostname', hostname,
             coalesce(lag(end_time) OVER (PARTITION BY node_id ORDER BY start_time), '-infinity'),
             coalesce(end_time, 'infinity')
      FROM monster_data.node_configs
      UNION ALL
      SELECT node_id, given.kind, given.name, after, through
      FROM monster_data.alias_spans,
           LATERAL (VALUES ('BMC name', bmc), ('BMC address', bmc_address), ('service tag', service_tag)) given (kind, name)) k
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c USING (cluster_id)
WHERE k.name IS NOT NULL;
CALL monster_data.describe('node_names', $$
Each name that a node has gone by, and when.
kind: Slurm name, hostname, BMC name, BMC address or service tag.
name: The name.
start_time: Since when. NULL for the first one known, which also names the time before.
end_time: Until when. NULL while it lasts.
$$);

CREATE OR REPLACE VIEW monster.node_gpu_models AS
SELECT c.name AS cluster, n.name AS node, f.start_time, f.end_time,
       coalesce(f.gpu_models, '{}') AS gpu_models, coalesce(f.gpu_counts, '{}') AS gpu_counts
FROM monster_data.node_configs f
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = f.cluster_id;
CALL monster_data.describe('node_gpu_models', $$
Interval of a node's configuration, with its GPUs by model.
gpu_models: The models. An untyped GPU has an empty name.
gpu_counts: GPUs of each model.
$$);

CREATE OR REPLACE VIEW monster.node_capacity_by_model AS
SELECT c.name AS cluster, n.name AS node, u.start_time, u.end_time,
       u.allocated_cpus, u.allocated_memory_mib, coalesce(u.allocated_gpus, '{}') AS allocated_gpus,
       u.allocated_shards, u.reserved_cpus, u.spare_cpus, u.spare_memory_mib,
       coalesce(u.spare_gpus, '{}') AS spare_gpus, u.spare_class, u.cause
FROM monster_data.node_capacities u
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = u.cluster_id;
CALL monster_data.describe('node_capacity_by_model', $$
As node_capacity, with the GPUs in the order of node_gpu_models.gpu_models.
allocated_cpus: CPUs that jobs hold.
allocated_memory_mib: Memory that jobs hold, in MiB.
allocated_gpus: GPUs that jobs hold, of each model.
allocated_shards: GPU shards that jobs hold.
reserved_cpus: Free CPUs in a reservation of only some cores.
spare_cpus: The other free CPUs.
spare_memory_mib: Memory that no job holds, in MiB.
spare_gpus: Free GPUs of each model.
spare_class: What is spare is idle, unallocatable, reserved, maintenance, powered_down or down.
cause: Why it is unallocatable: cpus, memory, gpus or exclusive.
$$);

CREATE OR REPLACE VIEW monster.reserved_cores AS
SELECT c.name AS cluster, r.name AS reservation, r.start_time, r.end_time,
       coalesce(r.node_cores, '{}') AS node_cores
FROM monster_data.reservations r
JOIN monster_data.clusters c USING (cluster_id);
CALL monster_data.describe('reserved_cores', $$
Interval of a reservation's settings, with its cores on each node.
reservation: The reservation's name.
node_cores: Cores on each of reservations.nodes, 0 being all. Empty if it takes whole nodes.
$$);

CREATE OR REPLACE VIEW monster.running_times AS
SELECT c.name AS cluster, j.job_id, j.submit_time,
       j.seconds_before_suspend + CASE WHEN j.state = 'SUSPENDED' THEN 0
           ELSE greatest(date_part('epoch', c.jobs_seen - greatest(j.suspend_time, j.start_time)), 0) END AS elapsed_seconds
FROM monster_data.jobs j
JOIN monster_data.clusters c USING (cluster_id)
WHERE j.end_time IS NULL AND j.start_time IS NOT NULL AND c.jobs_seen IS NOT NULL;
CALL monster_data.describe('running_times', $$
One row for each run that has started and not ended.
elapsed_seconds: Seconds run by the last poll, without suspensions.
$$);
