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
       j.time_limit_minutes, j.eligible_time, j.resize_time, j.preempt_time, j.restarts
FROM monster_data.runs j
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
       coalesce(a.gpu_indexes, '{}') AS gpu_indexes, a.shards, b.service_tag
FROM monster_data.allocations a
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = a.cluster_id
-- No board is swapped under a running job, so the name known when it ended is the best one.
LEFT JOIN monster_data.alias_spans b
       ON b.node_id = a.node_id
      AND coalesce(a.end_time, 'infinity') > b.after AND coalesce(a.end_time, 'infinity') <= b.through;

CREATE OR REPLACE VIEW monster.pending_reasons AS
SELECT c.name AS cluster, w.job_id, w.submit_time, w.reason, w.start_time, w.end_time,
       w.end_estimated AS estimated
FROM monster_data.waits w
JOIN monster_data.clusters c USING (cluster_id);
