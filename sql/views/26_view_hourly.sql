-- The rollups, in resource-hours. These outlive retention.
-- Each reads the stored hours itself, so that a condition on the hour can use the index.

CREATE OR REPLACE VIEW monster.hourly_coverage AS
SELECT c.name AS cluster, r.hour, r.node_seconds / 3600 AS observed_hours, r.job_seconds / 3600 AS jobs_observed_hours
FROM (SELECT h.* FROM monster_data.hourly_coverage h JOIN monster_data.clusters USING (cluster_id) WHERE hour < polls_rolled
      UNION ALL SELECT * FROM monster_data.rollup_hours(NULL::monster_data.hourly_coverage, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('hourly_coverage', $$
How much of each hour was observed. An hour that was not has no row.
$$);

CREATE OR REPLACE VIEW monster.hourly_capacity AS
SELECT c.name AS cluster, r.hour, r.resource, r.gpu_model,
       r.allocated / 3600 AS allocated_hours, r.idle / 3600 AS idle_hours,
       r.unallocatable / 3600 AS unallocatable_hours, r.reserved / 3600 AS reserved_hours,
       r.maintenance / 3600 AS maintenance_hours, r.powered_down / 3600 AS powered_down_hours,
       r.down / 3600 AS down_hours, r.overallocated / 3600 AS overallocated_hours
FROM (SELECT h.* FROM monster_data.hourly_capacity h JOIN monster_data.clusters USING (cluster_id) WHERE hour < polls_rolled
      UNION ALL SELECT * FROM monster_data.rollup_hours(NULL::monster_data.hourly_capacity, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id)
WHERE r.partition IS NULL;

CALL monster_data.describe('hourly_capacity', $$
The cluster's resources by class, over the observed part of each hour.
$$);

CREATE OR REPLACE VIEW monster.hourly_queue AS
SELECT c.name AS cluster, r.hour, r.state, r.reason, r.jobs / 3600 AS job_hours, r.cpus / 3600 AS cpu_hours,
       r.memory_mib / 3600 AS memory_mib_hours, r.gpus / 3600 AS gpu_hours
FROM (SELECT h.* FROM monster_data.hourly_queue h JOIN monster_data.clusters USING (cluster_id) WHERE hour < polls_rolled
      UNION ALL SELECT * FROM monster_data.rollup_hours(NULL::monster_data.hourly_queue, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id)
WHERE r.partition IS NULL;

CALL monster_data.describe('hourly_queue', $$
The unfinished jobs, over the observed part of each hour.
state: The jobs' state.
$$);

CREATE OR REPLACE VIEW monster.hourly_usage AS
SELECT c.name AS cluster, r.hour, r.partition, r.account, r.user_name, r.gpu_model,
       sum(r.cpus) / 3600 AS cpu_hours, sum(r.memory_mib) / 3600 AS memory_mib_hours, sum(r.gpus) / 3600 AS gpu_hours,
       sum(r.billing) / 3600 AS billing_hours, sum(r.shards) / 3600 AS shard_hours
FROM (SELECT h.* FROM monster_data.hourly_usage h JOIN monster_data.clusters USING (cluster_id) WHERE hour < usage_rolled
      UNION ALL SELECT * FROM monster_data.rollup_hours(NULL::monster_data.hourly_usage, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id)
GROUP BY 1, 2, 3, 4, 5, 6, r.cpus IS NULL, r.memory_mib IS NULL, r.gpus IS NULL, r.billing IS NULL;

CALL monster_data.describe('hourly_usage', $$
What jobs held in each hour. Runs of an unknown amount have rows of their own, in which it is NULL.
gpu_hours: GPUs times hours. A MIG slice is a GPU, and a shard is its part of a card. NULL where accounting does not give the GPUs, or no poll has shown how many shards a card has.
gpu_model: The type of the GPUs held. CPUs and memory go with a job's first type on each node.
$$);

CREATE OR REPLACE VIEW monster.hourly_outcomes AS
SELECT c.name AS cluster, r.hour, r.partition, r.account, r.user_name, r.state, r.runs,
       r.cpus / 3600 AS cpu_hours, r.gpus / 3600 AS gpu_hours, r.shards / 3600 AS shard_hours
FROM (SELECT h.* FROM monster_data.hourly_ends h JOIN monster_data.clusters USING (cluster_id) WHERE hour < usage_rolled
      UNION ALL SELECT * FROM monster_data.rollup_hours(NULL::monster_data.hourly_ends, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('hourly_outcomes', $$
The runs that ended in each hour, with all that they held from their start.
Runs of an unknown amount have rows of their own, in which it is NULL.
gpu_hours: GPUs times hours. A MIG slice is a GPU, and a shard is its part of a card. NULL where accounting does not give the GPUs, or no poll has shown how many shards a card has.
state: The state that they ended in.
$$);
