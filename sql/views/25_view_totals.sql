-- Each poll's totals.

-- The cluster's rows and the partitions' are separate views, since a sum over both would count nodes twice.
CREATE OR REPLACE VIEW monster_data.capacity AS
SELECT c.name AS cluster, t.time, t.partition, t.resource, t.gpu_model,
       t.allocated + t.idle + t.unallocatable + t.reserved + t.maintenance + t.powered_down + t.down AS total,
       t.allocated, t.idle, t.unallocatable, t.reserved, t.maintenance, t.powered_down, t.down,
       t.lacking_cpus, t.lacking_memory, t.lacking_gpus, t.held_exclusively, t.overallocated, t.sinfo_other
FROM monster_data.capacity_totals t
JOIN monster_data.clusters c USING (cluster_id);

CREATE OR REPLACE VIEW monster.cluster_capacity AS
SELECT cluster, time, resource, gpu_model, total,
       allocated, idle, unallocatable, reserved, maintenance, powered_down, down,
       lacking_cpus, lacking_memory, lacking_gpus, held_exclusively, overallocated, sinfo_other
FROM monster_data.capacity
WHERE partition IS NULL;

CALL monster_data.describe('cluster_capacity', $$
The cluster's resources by class, at each poll. A node in several partitions counts once.
$$);

CREATE OR REPLACE VIEW monster.partition_capacity AS
SELECT * FROM monster_data.capacity WHERE partition IS NOT NULL;

CALL monster_data.describe('partition_capacity', $$
The resources of each partition's nodes by class, at each poll, whichever partition's jobs hold them.
A node counts in each of its partitions.
partition: The partition that the nodes are in.
$$);

CREATE OR REPLACE VIEW monster.cluster_queue AS
SELECT c.name AS cluster, t.time, t.state, t.reason, t.jobs, t.cpus, t.memory_mib, t.gpus
FROM monster_data.queue_totals t
JOIN monster_data.clusters c USING (cluster_id)
WHERE t.partition IS NULL;

CALL monster_data.describe('cluster_queue', $$
The unfinished jobs at each poll, by state and reason.
state: The jobs' state.
cpus: Number of CPUs held or asked for.
memory_mib: Memory held or asked for, in MiB.
gpus: Number of GPUs held or asked for.
$$);

CREATE OR REPLACE VIEW monster.partition_queue AS
SELECT c.name AS cluster, t.time, t.partition, t.state, t.reason, t.jobs, t.cpus, t.memory_mib, t.gpus
FROM monster_data.queue_totals t
JOIN monster_data.clusters c USING (cluster_id)
WHERE t.partition IS NOT NULL;

CALL monster_data.describe('partition_queue', $$
The same by partition. A job that waits in several counts in each.
partition: The partition that the jobs are in.
state: The jobs' state.
cpus: Number of CPUs held or asked for.
memory_mib: Memory held or asked for, in MiB.
gpus: Number of GPUs held or asked for.
$$);
