CREATE OR REPLACE VIEW monster.polls AS
SELECT c.name AS cluster, p.time, p.error IS NULL AS ok, p.error, p.api_version, p.duration_seconds,
       p.rejected, p.clamped, p.saw_nodes, p.saw_jobs, p.interval_seconds, p.slurm_version
FROM monster_data.polls p
LEFT JOIN monster_data.clusters c USING (cluster_id);

CREATE OR REPLACE VIEW monster.rejected_records AS
SELECT c.name AS cluster, r.time, r.kind, r.identity, r.reason,
       CASE WHEN has_table_privilege('monster.job_commands'::regclass, 'SELECT') THEN r.excerpt END AS excerpt
FROM monster_data.rejections r
JOIN monster_data.clusters c USING (cluster_id);

CREATE OR REPLACE VIEW monster.partitions AS
SELECT c.name AS cluster, p.name AS partition, p.start_time, p.end_time, p.state,
       coalesce(p.nodes, '{}') AS nodes, p.default_memory_per_cpu_mib, p.default_memory_per_node_mib,
       p.default_time_minutes, p.max_time_minutes, p.exclusive, p.priority_tier, p.qos, p.billing_weights
FROM monster_data.partitions p
JOIN monster_data.clusters c USING (cluster_id);

CREATE OR REPLACE VIEW monster.reservations AS
SELECT c.name AS cluster, r.name AS reservation, r.start_time, r.end_time, r.reserved_from, r.reserved_until,
       coalesce(r.nodes, '{}') AS nodes, coalesce(r.flags, '{}') AS flags, r.partition, r.users, r.accounts, r.tres
FROM monster_data.reservations r
JOIN monster_data.clusters c USING (cluster_id);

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

CREATE OR REPLACE VIEW monster.partition_capacity AS
SELECT * FROM monster_data.capacity WHERE partition IS NOT NULL;

CREATE OR REPLACE VIEW monster.cluster_queue AS
SELECT c.name AS cluster, t.time, t.state, t.reason, t.jobs, t.cpus, t.memory_mib, t.gpus
FROM monster_data.queue_totals t
JOIN monster_data.clusters c USING (cluster_id)
WHERE t.partition IS NULL;

CREATE OR REPLACE VIEW monster.partition_queue AS
SELECT c.name AS cluster, t.time, t.partition, t.state, t.reason, t.jobs, t.cpus, t.memory_mib, t.gpus
FROM monster_data.queue_totals t
JOIN monster_data.clusters c USING (cluster_id)
WHERE t.partition IS NOT NULL;

-- The times for which jobs were not observed. A gap that still lasts is not here: see the last poll.
CREATE OR REPLACE VIEW monster.gaps AS
SELECT c.name AS cluster, g.time + g.step AS start_time, g.next AS end_time,
       (SELECT error FROM monster_data.polls p
        WHERE p.cluster_id = g.cluster_id AND p.time > g.time AND p.time < g.next ORDER BY p.time LIMIT 1) AS error
FROM (SELECT cluster_id, time, interval_seconds * interval '1 second' AS step,
             lead(time) OVER (PARTITION BY cluster_id ORDER BY time) AS next
      FROM monster_data.polls WHERE saw_jobs) g
JOIN monster_data.clusters c USING (cluster_id)
WHERE g.next > monster_data.next_poll_by(g.time, g.step);
