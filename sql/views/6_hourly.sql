-- The rollups, in resource-hours. These outlive retention.
-- Each reads the stored hours itself, so that a condition on the hour can use the index.

CREATE OR REPLACE VIEW monster.hourly_coverage AS
SELECT c.name AS cluster, r.hour, r.node_seconds / 3600 AS observed_hours, r.job_seconds / 3600 AS jobs_observed_hours
FROM (SELECT h.* FROM monster_data.hourly_coverage h JOIN monster_data.clusters USING (cluster_id) WHERE hour < polls_rolled
      UNION ALL SELECT * FROM monster_data.hours(NULL::monster_data.hourly_coverage, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id);

CREATE OR REPLACE VIEW monster.hourly_capacity AS
SELECT c.name AS cluster, r.hour, r.resource, r.gpu_model,
       r.allocated / 3600 AS allocated_hours, r.idle / 3600 AS idle_hours,
       r.unallocatable / 3600 AS unallocatable_hours, r.reserved / 3600 AS reserved_hours,
       r.maintenance / 3600 AS maintenance_hours, r.powered_down / 3600 AS powered_down_hours,
       r.down / 3600 AS down_hours
FROM (SELECT h.* FROM monster_data.hourly_capacity h JOIN monster_data.clusters USING (cluster_id) WHERE hour < polls_rolled
      UNION ALL SELECT * FROM monster_data.hours(NULL::monster_data.hourly_capacity, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id)
WHERE r.partition IS NULL;

CREATE OR REPLACE VIEW monster.hourly_queue AS
SELECT c.name AS cluster, r.hour, r.state, r.reason, r.jobs / 3600 AS job_hours, r.cpus / 3600 AS cpu_hours,
       r.memory_mib / 3600 AS memory_mib_hours, r.gpus / 3600 AS gpu_hours
FROM (SELECT h.* FROM monster_data.hourly_queue h JOIN monster_data.clusters USING (cluster_id) WHERE hour < polls_rolled
      UNION ALL SELECT * FROM monster_data.hours(NULL::monster_data.hourly_queue, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id)
WHERE r.partition IS NULL;

CREATE OR REPLACE VIEW monster.hourly_usage AS
SELECT c.name AS cluster, r.hour, r.partition, r.account, r.user_name, r.gpu_model,
       r.cpus / 3600 AS cpu_hours, r.memory_mib / 3600 AS memory_mib_hours, r.gpus / 3600 AS gpu_hours,
       r.billing / 3600 AS billing_hours
FROM (SELECT h.* FROM monster_data.hourly_usage h JOIN monster_data.clusters USING (cluster_id) WHERE hour < usage_rolled
      UNION ALL SELECT * FROM monster_data.hours(NULL::monster_data.hourly_usage, '-infinity', 'infinity', false)) r
JOIN monster_data.clusters c USING (cluster_id);
