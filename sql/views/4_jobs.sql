CREATE OR REPLACE VIEW monster.jobs AS
SELECT c.name AS cluster, j.job_id, j.submit_time, j.array_job_id, j.array_task_id, j.name, j.state,
       j.user_name, j.account, j.partition, j.cpus, j.gpus, j.last_priority AS priority,
       j.start_time, j.end_time, j.exit_code, j.max_rss_mib,
       j.estimated, coalesce(j.flags, '{}') AS flags, j.reason, j.exit_signal, j.derived_exit_code,
       j.memory_mib, nullif(array_to_string(j.gpu_models, ','), '') AS gpu_model, j.shards,
       j.node_count, j.node_list, j.exclusive, j.billing,
       j.requested_cpus, j.requested_memory_mib, j.requested_gpus, j.requested_tres, j.allocated_tres,
       j.array_tasks, j.array_task_count, j.array_max_running, j.het_job_id, j.het_job_offset, j.sluid,
       j.user_id, j.group_id, j.qos, j.reservation, j.wckey, j.features, j.licenses,
       j.time_limit_minutes, j.eligible_time, j.resize_time, j.preempt_time, j.restarts,
       CASE WHEN j.polled AND j.accounted THEN 'both' WHEN j.polled THEN 'polls' ELSE 'accounting' END AS source,
       j.cancelled_by, e.elapsed_seconds, j.cpu_seconds, j.used_memory_mib, j.energy_joules,
       j.cpu_seconds / nullif(e.elapsed_seconds * j.cpus, 0) AS cpu_efficiency,
       j.used_memory_mib / nullif(j.memory_mib, 0) AS memory_efficiency,
       j.gpu_percent / nullif(100.0::float8 * j.gpus, 0) AS gpu_efficiency,
       e.elapsed_seconds / nullif(60.0::float8 * j.time_limit_minutes, 0) AS time_limit_use
FROM monster_data.runs j
CROSS JOIN LATERAL (
    SELECT CASE WHEN j.suspended_seconds IS NULL AND j.suspend_time IS NOT NULL
                THEN j.seconds_before_suspend + date_part('epoch', j.end_time - j.suspend_time)
                ELSE date_part('epoch', j.end_time - j.start_time) - coalesce(j.suspended_seconds, 0)
           END AS elapsed_seconds) e
JOIN monster_data.clusters c USING (cluster_id);

-- Apart from monster.jobs because command lines and paths can be confidential.
CREATE OR REPLACE VIEW monster.job_commands AS
SELECT c.name AS cluster, j.job_id, j.submit_time, j.command, j.working_directory
FROM monster_data.jobs j
JOIN monster_data.clusters c USING (cluster_id);

CREATE OR REPLACE VIEW monster.allocations AS
SELECT c.name AS cluster, a.job_id, a.submit_time, n.name AS node, b.bmc, a.cpus, a.memory_mib, a.gpus,
       a.start_time, a.end_time, a.estimated OR a.end_estimated AS estimated,
       a.suspended, a.cpu_ids, nullif(array_to_string(a.gpu_models, ','), '') AS gpu_model,
       coalesce(a.gpu_indexes, '{}') AS gpu_indexes, a.shards, b.service_tag,
       CASE WHEN a.accounted THEN 'accounting' ELSE 'polls' END AS source
FROM monster_data.allocations a
LEFT JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = a.cluster_id
-- No board is swapped under a running job, so the name known when it ended is the best one.
LEFT JOIN monster_data.alias_spans b
       ON b.node_id = a.node_id
      AND coalesce(a.end_time, 'infinity') > b.after AND coalesce(a.end_time, 'infinity') <= b.through;

CREATE OR REPLACE VIEW monster.steps AS
SELECT c.name AS cluster, s.job_id, s.submit_time, s.step, s.name, s.state, s.start_time, s.end_time,
       s.exit_code, s.exit_signal, s.tasks, s.cpu_seconds, s.max_rss_mib, s.total_rss_mib, s.energy_joules
FROM monster_data.steps s
JOIN monster_data.clusters c USING (cluster_id);

CREATE OR REPLACE VIEW monster.pending_reasons AS
SELECT c.name AS cluster, w.job_id, w.submit_time, w.reason, w.start_time, w.end_time,
       w.end_estimated AS estimated
FROM monster_data.waits w
JOIN monster_data.clusters c USING (cluster_id);
