CREATE OR REPLACE VIEW monster.nodes AS
SELECT c.name AS cluster, n.name AS node, f.hostname, a.bmc, a.service_tag, f.cpus, f.memory_mib, f.gpus,
       a.bmc_address, s.state, coalesce(s.flags, '{}') AS flags, s.reason,
       coalesce(f.partitions, '{}') AS partitions,
       nullif(array_to_string(f.gpu_models, ','), '') AS gpu_model, f.shards,
       coalesce(f.features, '{}') AS features, f.sockets, f.cores, f.threads, f.address, f.boot_time
FROM monster_data.nodes n
JOIN monster_data.clusters c USING (cluster_id)
JOIN monster_data.node_configs f ON f.node_id = n.node_id AND f.end_time IS NULL
LEFT JOIN monster_data.node_states_open s ON s.node_id = n.node_id
LEFT JOIN monster_data.node_aliases a ON a.node_id = n.node_id AND a.end_time IS NULL;

CREATE OR REPLACE VIEW monster.node_samples AS
SELECT c.name AS cluster, s.time, s.name AS node, s.cpu_load_x100 / 100.0::float8 AS cpu_load,
       s.memory_used_mib, s.power_watts
FROM monster_data.node_samples s
JOIN monster_data.clusters c USING (cluster_id);

CREATE OR REPLACE VIEW monster.node_states AS
SELECT c.name AS cluster, n.name AS node, s.state, coalesce(s.flags, '{}') AS flags, s.reason,
       s.start_time, s.end_time, s.end_estimated AS estimated, s.reason_time, s.reason_user, s.reservation
FROM monster_data.node_states s
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = s.cluster_id;

CREATE OR REPLACE VIEW monster.node_configs AS
SELECT c.name AS cluster, n.name AS node, f.start_time, f.end_time, f.hostname, f.address,
       f.cpus, f.system_cpus, f.sockets, f.cores, f.threads, f.memory_mib, f.system_memory_mib,
       f.gpus, nullif(array_to_string(f.gpu_models, ','), '') AS gpu_model, f.shards, f.gres,
       coalesce(f.features, '{}') AS features, coalesce(f.partitions, '{}') AS partitions,
       f.architecture, f.operating_system, f.slurm_version, f.boot_time
FROM monster_data.node_configs f
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = f.cluster_id;

CREATE OR REPLACE VIEW monster.node_aliases AS
SELECT c.name AS cluster, n.name AS node, a.bmc, a.bmc_address, a.service_tag, a.start_time, a.end_time
FROM monster_data.node_aliases a
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = a.cluster_id;

CREATE OR REPLACE VIEW monster.node_capacity AS
SELECT c.name AS cluster, n.name AS node, u.start_time, u.end_time,
       u.allocated_cpus, u.allocated_memory_mib,
       (SELECT coalesce(sum(count), 0)::integer FROM unnest(u.allocated_gpus) count) AS allocated_gpus,
       u.allocated_shards, u.reserved_cpus, u.spare_cpus, u.spare_memory_mib,
       (SELECT coalesce(sum(count), 0)::integer FROM unnest(u.spare_gpus) count) AS spare_gpus,
       u.spare_class, u.cause, u.end_estimated AS estimated
FROM monster_data.node_capacities u
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = u.cluster_id;
