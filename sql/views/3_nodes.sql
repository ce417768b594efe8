CREATE OR REPLACE VIEW monster.nodes AS
SELECT c.name AS cluster, n.name AS node, f.hostname, a.bmc, a.service_tag, f.cpus, f.memory_mib, f.gpus,
       a.bmc_address, s.state, coalesce(s.flags, '{}') AS flags, s.reason,
       coalesce(f.partitions, '{}') AS partitions,
       nullif(array_to_string(f.gpu_models, ','), '') AS gpu_model, f.shards,
       coalesce(f.features, '{}') AS features, f.sockets, f.cores, f.threads, f.address, f.boot_time,
       monster_data.node_type(f.cpus, f.memory_mib, f.gpu_models, f.gpu_counts) AS node_type
FROM monster_data.nodes n
JOIN monster_data.clusters c USING (cluster_id)
JOIN monster_data.node_configs f ON f.node_id = n.node_id AND f.end_time IS NULL
LEFT JOIN monster_data.node_states_open s ON s.node_id = n.node_id
LEFT JOIN monster_data.node_aliases a ON a.node_id = n.node_id AND a.end_time IS NULL;

CALL monster_data.describe('nodes', $$
The nodes that Slurm lists now.
cpus: Number of CPUs configured.
memory_mib: Memory configured, in MiB.
gpus: Number of GPUs and MIG slices.
state: Slurm's base state, such as MIXED.
flags: The state's flags, such as DRAIN.
reason: Why the node is out of service.
gpu_model: The types of its GPUs, with commas.
shards: Number of GPU shards.
features: Slurm's features.
$$);

CREATE OR REPLACE VIEW monster.node_samples AS
SELECT c.name AS cluster, s.time, s.name AS node, s.cpu_load_x100 / 100.0::float8 AS cpu_load,
       s.memory_used_mib, s.power_watts
FROM monster_data.node_samples s
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('node_samples', $$
One row per node and poll. A value is NULL if the node did not give it.
cpu_load: The five-minute load, in CPUs: 4.0 is four busy ones.
memory_used_mib: Memory in use, with the page cache, in MiB.
power_watts: Power drawn, in watts, where Slurm gathers it.
$$);

CREATE OR REPLACE VIEW monster.node_states AS
SELECT c.name AS cluster, n.name AS node, s.state, coalesce(s.flags, '{}') AS flags, s.reason,
       s.start_time, s.end_time, s.end_estimated AS estimated, s.reason_time, s.reason_user, s.reservation
FROM monster_data.node_states s
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = s.cluster_id;

CALL monster_data.describe('node_states', $$
The intervals of each node's state, from the poll that first saw it. They run on through gaps.
state: Slurm's base state, such as MIXED.
flags: The state's flags, such as DRAIN.
reason: Why the node was out of service.
reason_time: When the reason was set.
reason_user: Who set it.
reservation: The reservation that the node was in.
$$);

CREATE OR REPLACE VIEW monster.node_configs AS
SELECT c.name AS cluster, n.name AS node, f.start_time, f.end_time, f.hostname, f.address,
       f.cpus, f.system_cpus, f.sockets, f.cores, f.threads, f.memory_mib, f.system_memory_mib,
       f.gpus, nullif(array_to_string(f.gpu_models, ','), '') AS gpu_model, f.shards, f.gres,
       coalesce(f.features, '{}') AS features, coalesce(f.partitions, '{}') AS partitions,
       f.architecture, f.operating_system, f.slurm_version, f.boot_time,
       monster_data.node_type(f.cpus, f.memory_mib, f.gpu_models, f.gpu_counts) AS node_type
FROM monster_data.node_configs f
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = f.cluster_id;

CALL monster_data.describe('node_configs', $$
The intervals of each node's hardware, software and partitions. A reboot begins a new one.
cpus: Number of CPUs configured.
system_cpus: Number of those CPUs kept for the system.
memory_mib: Memory configured, in MiB.
system_memory_mib: The part of it kept for the system, in MiB.
gpus: Number of GPUs and MIG slices.
gpu_model: The types of its GPUs, with commas.
shards: Number of GPU shards.
gres: Slurm's Gres, as written.
features: Slurm's features.
architecture: The processor's architecture.
operating_system: The kernel's name and version.
slurm_version: The version of its slurmd.
$$);

CREATE OR REPLACE VIEW monster.node_aliases AS
SELECT c.name AS cluster, n.name AS node, a.bmc, a.bmc_address, a.service_tag, a.start_time, a.end_time
FROM monster_data.node_aliases a
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = a.cluster_id;

CALL monster_data.describe('node_aliases', $$
The intervals of each node's BMC names, as the hosts file gave them.
$$);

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

CALL monster_data.describe('node_capacity', $$
The intervals of what was allocated on each node, and what the rest was good for.
allocated_cpus: Number of CPUs held by jobs, by Slurm's count.
allocated_memory_mib: Memory held by jobs, in MiB.
allocated_gpus: Number of GPUs held by jobs, or lending a shard.
allocated_shards: Number of shards held by jobs.
reserved_cpus: Number of free CPUs in a reservation of only some cores.
spare_cpus: Number of CPUs left, apart from reserved_cpus and the system's.
spare_memory_mib: Memory left, in MiB.
spare_gpus: Number of GPUs left.
spare_class: The class of what is left: idle, unallocatable, reserved, maintenance, powered_down or down.
cause: Why it is unallocatable: cpus, memory, gpus or exclusive.
$$);
