CALL monster_data.describe('schema_version', $$
How far the schema has been migrated.
version: Number of migrations applied.
$$);

CREATE OR REPLACE VIEW monster.history_bounds AS
SELECT name AS cluster,
       least((SELECT min(hour) FROM monster_data.hourly_usage h WHERE h.cluster_id = c.cluster_id), usage_rolled,
             (SELECT min(hour) FROM monster_data.hourly_coverage h WHERE h.cluster_id = c.cluster_id), polls_rolled)
           AS first_time,
       greatest(mark, jobs_seen, (SELECT max(end_time) FROM monster_data.jobs j WHERE j.cluster_id = c.cluster_id))
           AS last_time,
       (SELECT min(start_time) FROM monster_data.node_configs f WHERE f.cluster_id = c.cluster_id) AS first_poll,
       jobs_seen
FROM monster_data.clusters c;

CALL monster_data.describe('history_bounds', $$
How far each cluster's history reaches.
first_time: The hour in which the history begins, from polls or accounting.
last_time: The last moment of which anything is known.
first_poll: The first poll that saw nodes. NULL if there is only accounting.
jobs_seen: When jobs were last seen. What still runs is counted up to then.
$$);

-- With an outer join, a search for the polls of no cluster would read them all.
CREATE OR REPLACE VIEW monster.polls AS
SELECT cluster, time, error IS NULL AS ok, error, api_version, duration_seconds,
       rejected, clamped, saw_nodes, saw_jobs, interval_seconds, slurm_version
FROM (SELECT c.name AS cluster, p.* FROM monster_data.polls p JOIN monster_data.clusters c USING (cluster_id)
      UNION ALL SELECT NULL, * FROM monster_data.polls WHERE cluster_id IS NULL) p;

CALL monster_data.describe('polls', $$
One row per poll, good or failed.
cluster: The cluster's name. NULL if the poll failed before anything named it.
ok: Whether nothing failed.
error: What failed.
api_version: The version of slurmrestd's API.
duration_seconds: Seconds from the first request to the write.
rejected: Number of records that could not be read.
clamped: Number of values that were cut to fit their columns.
saw_nodes: Whether it gave the nodes.
saw_jobs: Whether it gave the jobs.
interval_seconds: Seconds until the next poll was due.
slurm_version: Slurm's release.
$$);

CREATE OR REPLACE VIEW monster.rejected_records AS
SELECT c.name AS cluster, r.time, r.kind, r.identity, r.reason,
       CASE WHEN has_table_privilege('monster.job_commands'::regclass, 'SELECT') THEN r.excerpt END AS excerpt
FROM monster_data.rejections r
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('rejected_records', $$
The latest records that could not be read, each once.
kind: What the record was of, such as job or node.
identity: Its id or name, if legible.
reason: What was wrong with it.
excerpt: Its beginning. NULL for a role that may not read job_commands.
$$);

CREATE OR REPLACE VIEW monster.partitions AS
SELECT c.name AS cluster, p.name AS partition, p.start_time, p.end_time, p.state,
       coalesce(p.nodes, '{}') AS nodes, p.default_memory_per_cpu_mib, p.default_memory_per_node_mib,
       p.default_time_minutes, p.max_time_minutes, p.exclusive, p.priority_tier, p.qos, p.billing_weights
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
exclusive: Whether every job gets whole nodes.
priority_tier: Slurm's PriorityTier.
billing_weights: Slurm's TRESBillingWeights, as written.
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

CREATE OR REPLACE VIEW monster.gaps AS
SELECT c.name AS cluster, g.time + g.step AS start_time, g.next AS end_time,
       (SELECT error FROM monster_data.polls p
        WHERE p.cluster_id = g.cluster_id AND p.time > g.time AND p.time < g.next ORDER BY p.time LIMIT 1) AS error
FROM (SELECT cluster_id, time, interval_seconds * interval '1 second' AS step,
             lead(time) OVER (PARTITION BY cluster_id ORDER BY time) AS next
      FROM monster_data.polls WHERE saw_jobs) g
JOIN monster_data.clusters c USING (cluster_id)
WHERE g.next > monster_data.next_poll_by(g.time, g.step);

CALL monster_data.describe('gaps', $$
The times between two polls for which jobs were not observed. The function unobserved is faster, and
also gives a gap that still lasts.
end_time: The poll that ended it.
error: The first error in it. NULL if no collector ran.
$$);
