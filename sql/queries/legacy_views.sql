-- MonSter's tables, as views. Each block is named after the view that it defines.

-- name: public.nodes
-- Dashboards join os_ip_addr to slurm.jobs.nodes, so both hold the mapped name.
SELECT n.node_id AS nodeid, n.name AS hostname, a.service_tag AS servicetag,
       coalesce(a.bmc, n.name) AS os_ip_addr, coalesce(a.bmc_address, a.bmc) AS bmc_ip_addr
FROM monster_data.nodes n
LEFT JOIN monster_data.node_aliases a ON a.node_id = n.node_id AND a.end_time IS NULL

-- name: slurm.cpu_load
SELECT time AS timestamp, node_id AS nodeid, cpu_load_x100 AS value FROM monster_data.node_samples

-- name: slurm.memory_used
SELECT time AS timestamp, node_id AS nodeid, memory_used_mib AS value FROM monster_data.node_samples

-- name: slurm.memoryusage
SELECT s.time AS timestamp, s.node_id AS nodeid,
       round(100.0 * s.memory_used_mib / nullif(f.memory_mib, 0), 2)::real AS value
FROM monster_data.node_samples s
LEFT JOIN monster_data.node_configs f
       ON f.node_id = s.node_id AND f.start_time <= s.time AND s.time < coalesce(f.end_time, 'infinity')

-- name: slurm.state
-- A draining node still works, and only a drained one is out.
SELECT p.time AS timestamp, s.node_id AS nodeid,
       CASE WHEN s.state IN ('ALLOCATED', 'MIXED') THEN 1
            WHEN s.state = 'IDLE' AND NOT coalesce(s.flags && '{DRAIN,FAIL}', false) THEN 0
            ELSE -1 END AS value
FROM monster_data.node_states s
JOIN monster_data.polls p
  ON p.cluster_id = s.cluster_id AND p.time >= s.start_time AND p.time < coalesce(s.end_time, 'infinity')
WHERE p.saw_nodes

-- name: slurm.node_jobs
SELECT p.time AS timestamp, a.node_id AS nodeid,
       array_agg(monster_data.clamp_int4(a.job_id) ORDER BY a.job_id) AS jobs,
       array_agg(a.cpus ORDER BY a.job_id) AS cpus
FROM monster_data.allocations a
JOIN monster_data.polls p
  ON p.cluster_id = a.cluster_id AND p.time >= a.start_time AND p.time < coalesce(a.end_time, 'infinity')
WHERE p.saw_jobs AND NOT a.suspended
GROUP BY p.time, a.node_id

-- name: slurm.jobs
SELECT monster_data.clamp_int4(j.job_id) AS job_id,
       monster_data.clamp_int4(j.array_job_id) AS array_job_id,
       monster_data.clamp_int4(j.array_task_id) AS array_task_id,
       j.name, j.state AS job_state,
       monster_data.clamp_int4(j.user_id) AS user_id, j.user_name, monster_data.clamp_int4(j.group_id) AS group_id,
       c.name AS cluster, j.partition,
       CASE WHEN has_table_privilege('monster.job_commands'::regclass, 'SELECT') THEN j.command END AS command,
       CASE WHEN has_table_privilege('monster.job_commands'::regclass, 'SELECT') THEN j.working_directory END
           AS current_working_directory,
       j.batch AS batch_flag, j.batch_host,
       ARRAY(
           SELECT coalesce(b.bmc, n.name)
           FROM monster_data.nodes n
           LEFT JOIN monster_data.node_aliases b ON b.node_id = n.node_id AND b.end_time IS NULL
           WHERE n.node_id IN (
               SELECT a.node_id FROM monster_data.allocations a
               WHERE (a.job_id, a.cluster_id, a.submit_time) = (j.job_id, j.cluster_id, j.submit_time)
                 AND (a.end_time IS NULL OR j.resize_time IS NULL OR a.end_time > j.resize_time
                      OR a.end_time = j.end_time))
           ORDER BY n.node_id
       ) AS nodes,
       j.node_count, j.cpus, j.tasks, j.tasks_per_node, j.cpus_per_task,
       j.memory_per_node_mib AS memory_per_node, j.memory_per_cpu_mib AS memory_per_cpu,
       monster_data.clamp_int4(j.last_priority) AS priority, j.time_limit_minutes AS time_limit,
       monster_data.epoch_int4(j.deadline) AS deadline,
       monster_data.epoch_int4(j.submit_time) AS submit_time,
       monster_data.epoch_int4(j.preempt_time) AS preempt_time,
       monster_data.epoch_int4(j.suspend_time) AS suspend_time,
       monster_data.epoch_int4(j.eligible_time) AS eligible_time,
       monster_data.epoch_int4(j.start_time) AS start_time,
       monster_data.epoch_int4(j.end_time) AS end_time,
       monster_data.epoch_int4(j.resize_time) AS resize_time,
       j.restarts AS restart_cnt, j.exit_code, j.derived_exit_code
FROM monster_data.runs j
JOIN monster_data.clusters c USING (cluster_id)
WHERE NOT EXISTS (
    SELECT FROM monster_data.jobs later
    WHERE (later.job_id, later.cluster_id) = (j.job_id, j.cluster_id) AND later.submit_time > j.submit_time)
