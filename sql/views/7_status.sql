-- What the commands read beyond the other views, so that they also work for the read-only role.

CREATE OR REPLACE VIEW monster.clusters AS
SELECT name AS cluster, mark AS last_poll_time, pruned AS pruned_until FROM monster_data.clusters;
COMMENT ON VIEW monster.clusters IS 'One row for each stored cluster.';
COMMENT ON COLUMN monster.clusters.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.clusters.last_poll_time IS 'The last poll that gave data. NULL if there is only accounting.';
COMMENT ON COLUMN monster.clusters.pruned_until IS 'Retention has deleted the detail before this time.';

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
COMMENT ON VIEW monster.node_names IS 'Each name that a node has gone by, and when.';
COMMENT ON COLUMN monster.node_names.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.node_names.node IS 'Slurm''s name for the node.';
COMMENT ON COLUMN monster.node_names.kind IS 'Slurm name, hostname, BMC name, BMC address or service tag.';
COMMENT ON COLUMN monster.node_names.name IS 'The name.';
COMMENT ON COLUMN monster.node_names.start_time IS 'Since when. NULL for the first one known, which also names the time before.';
COMMENT ON COLUMN monster.node_names.end_time IS 'Until when. NULL while it lasts.';

CREATE OR REPLACE VIEW monster.node_gpu_models AS
SELECT c.name AS cluster, n.name AS node, f.start_time, f.end_time,
       coalesce(f.gpu_models, '{}') AS gpu_models, coalesce(f.gpu_counts, '{}') AS gpu_counts
FROM monster_data.node_configs f
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = f.cluster_id;
COMMENT ON VIEW monster.node_gpu_models IS 'Interval of a node''s configuration, with its GPUs by model.';
COMMENT ON COLUMN monster.node_gpu_models.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.node_gpu_models.node IS 'Slurm''s name for the node.';
COMMENT ON COLUMN monster.node_gpu_models.start_time IS 'The poll that first saw this.';
COMMENT ON COLUMN monster.node_gpu_models.end_time IS 'The poll that saw it change. NULL while it lasts.';
COMMENT ON COLUMN monster.node_gpu_models.gpu_models IS 'The models. An untyped GPU has an empty name.';
COMMENT ON COLUMN monster.node_gpu_models.gpu_counts IS 'GPUs of each model.';

CREATE OR REPLACE VIEW monster.node_capacity_by_model AS
SELECT c.name AS cluster, n.name AS node, u.start_time, u.end_time,
       u.allocated_cpus, u.allocated_memory_mib, coalesce(u.allocated_gpus, '{}') AS allocated_gpus,
       u.allocated_shards, u.reserved_cpus, u.spare_cpus, u.spare_memory_mib,
       coalesce(u.spare_gpus, '{}') AS spare_gpus, u.spare_class, u.cause
FROM monster_data.node_capacities u
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = u.cluster_id;
COMMENT ON VIEW monster.node_capacity_by_model IS 'As node_capacity, with the GPUs in the order of node_gpu_models.gpu_models.';
COMMENT ON COLUMN monster.node_capacity_by_model.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.node_capacity_by_model.node IS 'Slurm''s name for the node.';
COMMENT ON COLUMN monster.node_capacity_by_model.start_time IS 'The poll that first saw this.';
COMMENT ON COLUMN monster.node_capacity_by_model.end_time IS 'The poll that saw it change. NULL while it lasts.';
COMMENT ON COLUMN monster.node_capacity_by_model.allocated_cpus IS 'CPUs that jobs hold.';
COMMENT ON COLUMN monster.node_capacity_by_model.allocated_memory_mib IS 'Memory that jobs hold, in MiB.';
COMMENT ON COLUMN monster.node_capacity_by_model.allocated_gpus IS 'GPUs that jobs hold, of each model.';
COMMENT ON COLUMN monster.node_capacity_by_model.allocated_shards IS 'GPU shards that jobs hold.';
COMMENT ON COLUMN monster.node_capacity_by_model.reserved_cpus IS 'Free CPUs in a reservation of only some cores.';
COMMENT ON COLUMN monster.node_capacity_by_model.spare_cpus IS 'The other free CPUs.';
COMMENT ON COLUMN monster.node_capacity_by_model.spare_memory_mib IS 'Memory that no job holds, in MiB.';
COMMENT ON COLUMN monster.node_capacity_by_model.spare_gpus IS 'Free GPUs of each model.';
COMMENT ON COLUMN monster.node_capacity_by_model.spare_class IS 'What is spare is idle, unallocatable, reserved, maintenance, powered_down or down.';
COMMENT ON COLUMN monster.node_capacity_by_model.cause IS 'Why it is unallocatable: cpus, memory, gpus or exclusive.';

CREATE OR REPLACE VIEW monster.reserved_cores AS
SELECT c.name AS cluster, r.name AS reservation, r.start_time, r.end_time,
       coalesce(r.node_cores, '{}') AS node_cores
FROM monster_data.reservations r
JOIN monster_data.clusters c USING (cluster_id);
COMMENT ON VIEW monster.reserved_cores IS 'Interval of a reservation''s settings, with its cores on each node.';
COMMENT ON COLUMN monster.reserved_cores.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.reserved_cores.reservation IS 'The reservation''s name.';
COMMENT ON COLUMN monster.reserved_cores.start_time IS 'The poll that first saw this.';
COMMENT ON COLUMN monster.reserved_cores.end_time IS 'The poll that saw it change. NULL while it lasts.';
COMMENT ON COLUMN monster.reserved_cores.node_cores IS 'Cores on each of reservations.nodes, 0 being all. Empty if it takes whole nodes.';
