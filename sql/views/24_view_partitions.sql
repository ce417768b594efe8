-- Partitions and reservations.

CREATE OR REPLACE VIEW monster.partitions AS
SELECT c.name AS cluster, p.name AS partition, p.start_time, p.end_time, p.state,
       coalesce(p.nodes, '{}') AS nodes, p.default_memory_per_cpu_mib, p.default_memory_per_node_mib,
       p.default_time_minutes, p.max_time_minutes, p.exclusive, p.priority_tier, p.qos, p.billing_weights,
       p.max_jobs_per_cpu, p.priority_job_factor, p.min_nodes, p.max_nodes, p.max_cpus_per_node,
       p.max_memory_per_cpu_mib, p.max_memory_per_node_mib,
       coalesce(p.allowed_accounts, '{}') AS allowed_accounts, coalesce(p.denied_accounts, '{}') AS denied_accounts,
       coalesce(p.allowed_qos, '{}') AS allowed_qos, coalesce(p.denied_qos, '{}') AS denied_qos,
       p.preempt_mode, p.grace_seconds
FROM monster_data.partitions p
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('partitions', $$
The intervals of each partition's settings.
partition: The partition's name.
state: UP, DOWN, DRAIN or INACTIVE.
nodes: Its nodes.
default_memory_per_cpu_mib: DefMemPerCPU, in MiB.
default_memory_per_node_mib: DefMemPerNode, in MiB.
default_time_minutes: The default time limit, in minutes.
max_time_minutes: The longest time limit, in minutes. NULL if there is none.
exclusive: Whether every job gets whole nodes. Exclusive=USER does not count, since one user's jobs share a node.
priority_tier: Slurm's PriorityTier.
billing_weights: Slurm's TRESBillingWeights, as written.
max_jobs_per_cpu: Number of jobs that OverSubscribe lets hold one CPU. NULL where Slurm's API does not say.
priority_job_factor: What PriorityWeightPartition weighs. Where it is NULL, so are the limits below, since they were not stored.
min_nodes: The least number of nodes for a job. NULL before API v0.0.39.
max_nodes: The greatest number of nodes for a job. NULL if there is none.
max_cpus_per_node: Number of a node's CPUs that its jobs may hold together. NULL if all.
max_memory_per_cpu_mib: MaxMemPerCPU, in MiB. NULL if it sets none.
max_memory_per_node_mib: MaxMemPerNode, in MiB. NULL if it sets none.
allowed_accounts: The only accounts that may use it. Empty if all may.
denied_accounts: The accounts that may not use it.
allowed_qos: The only QOS that may use it. Empty if all may.
denied_qos: The QOS that may not use it.
preempt_mode: How its jobs are preempted, such as CANCEL. NULL if the cluster's mode holds, and before API v0.0.45, which is the first to say.
grace_seconds: Seconds for which its jobs run on once they are preempted.
$$);

CREATE OR REPLACE VIEW monster.reservations AS
SELECT c.name AS cluster, r.name AS reservation, r.start_time, r.end_time, r.reserved_from, r.reserved_until,
       coalesce(r.nodes, '{}') AS nodes, coalesce(r.flags, '{}') AS flags, r.partition, r.users, r.accounts, r.tres
FROM monster_data.reservations r
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('reservations', $$
The intervals in which Slurm listed each reservation with the same settings.
reservation: The reservation's name.
reserved_from: When it takes effect.
reserved_until: When it is over.
nodes: Its nodes.
flags: Its flags, such as MAINT.
partition: Its partition.
users: The users who may use it, with commas.
accounts: The accounts that may use it, with commas.
tres: What it holds, as Slurm writes it.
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
