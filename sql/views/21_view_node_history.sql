-- What each node did.
-- The cluster is joined by way of the node: the planner would take a join to a union for 200 times too small.

CREATE OR REPLACE VIEW monster.node_samples AS
SELECT c.name AS cluster, s.time, s.name AS node, s.cpu_load_x100 / 100.0::float8 AS cpu_load,
       s.memory_used_mib, s.power_watts
FROM monster_data.node_samples s
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('node_samples', $$
One row per node and poll. A value is NULL if the node did not give it.
cpu_load: The five-minute load, in CPUs: 4.0 is four busy ones.
memory_used_mib: Memory in use, with the page cache, in MiB: RealMemory less what is free. NULL if more is free than that.
power_watts: Power drawn, in watts, where Slurm gathers it.
$$);

CREATE OR REPLACE VIEW monster.node_states AS
SELECT c.name AS cluster, n.name AS node, s.state, coalesce(s.flags, '{}') AS flags, s.reason,
       s.start_time, s.end_time, s.end_estimated AS estimated, s.reason_time, s.reason_user, s.reservation
FROM monster_data.node_states s
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = n.cluster_id;

CALL monster_data.describe('node_states', $$
The intervals of each node's state, from the poll that first saw it. They run on through gaps.
state: Slurm's base state, such as MIXED.
flags: The state's flags, such as DRAIN.
reason: Why the node was out of service.
reason_time: When the reason was set.
reason_user: Who set it.
reservation: The reservation that the node was in.
$$);

CREATE OR REPLACE VIEW monster.node_capacity AS
SELECT c.name AS cluster, n.name AS node, u.start_time, u.end_time,
       u.allocated_cpus, u.allocated_memory_mib,
       (SELECT coalesce(sum(count), 0)::integer FROM unnest(u.allocated_gpus) count) AS allocated_gpus,
       u.allocated_shards, u.reserved_cpus, u.spare_cpus, u.spare_memory_mib,
       (SELECT coalesce(sum(count), 0)::integer FROM unnest(u.spare_gpus) count) AS spare_gpus,
       u.spare_class, u.cause, u.end_estimated AS estimated, u.overallocated_cpus
FROM monster_data.node_capacities u
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = n.cluster_id;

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
overallocated_cpus: Number of CPUs held on top of allocated_cpus, by jobs that share cores.
$$);

CREATE OR REPLACE VIEW monster.node_capacity_by_model AS
SELECT c.name AS cluster, n.name AS node, u.start_time, u.end_time,
       u.allocated_cpus, u.allocated_memory_mib, coalesce(u.allocated_gpus, '{}') AS allocated_gpus,
       u.allocated_shards, u.reserved_cpus, u.spare_cpus, u.spare_memory_mib,
       coalesce(u.spare_gpus, '{}') AS spare_gpus, u.spare_class, u.cause, u.overallocated_cpus
FROM monster_data.node_capacities u
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = n.cluster_id;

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
overallocated_cpus: Number of CPUs held on top of allocated_cpus, by jobs that share cores.
$$);
