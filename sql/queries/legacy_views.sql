-- MonSter's and Omnia's tables, as views. A block whose name has a dot defines that view, and the others are
-- parts of those. store/legacy_layout.py fills in the braces, to fit the tables that were imported.

-- name: public.nodes
SELECT {columns} FROM monster_data.legacy_node_list

-- name: slurm.cpu_load
SELECT time AS timestamp, coalesce(n.legacy_id, n.node_id) AS nodeid, cpu_load_x100 AS value
FROM monster_data.node_samples JOIN monster_data.nodes n USING (node_id)

-- name: slurm.memory_used
SELECT time AS timestamp, coalesce(n.legacy_id, n.node_id) AS nodeid, memory_used_mib AS value
FROM monster_data.node_samples JOIN monster_data.nodes n USING (node_id)

-- name: slurm.memoryusage
SELECT s.time AS timestamp, coalesce(n.legacy_id, n.node_id) AS nodeid,
       coalesce(s.imported_memory_percent, round(100.0 * s.memory_used_mib / nullif(f.memory_mib, 0), 2)::real) AS value
FROM monster_data.node_samples s
JOIN monster_data.nodes n USING (node_id)
LEFT JOIN monster_data.node_configs f
       ON f.node_id = s.node_id AND f.start_time <= s.time AND s.time < coalesce(f.end_time, 'infinity')

-- name: own_polls
SELECT time, coalesce(n.legacy_id, n.node_id) AS nodeid, saw_nodes, saw_jobs
FROM monster_data.polls JOIN monster_data.nodes n USING (cluster_id)

-- name: old_polls
-- A node in two partitions has the sample of one old database, and the other may have seen its jobs in that minute.
SELECT time, coalesce(n.legacy_id, n.node_id) AS nodeid, true AS saw_nodes,
       imported_saw_jobs OR time + interval '30 seconds' <@ seen.spans AS saw_jobs
FROM monster_data.node_samples JOIN monster_data.nodes n USING (node_id)
LEFT JOIN (SELECT cluster_id, range_agg(tstzrange(start_time, end_time)) AS spans FROM monster_data.imported_spans
           GROUP BY cluster_id) seen ON seen.cluster_id = n.cluster_id
WHERE imported_saw_jobs IS NOT NULL

-- name: at_polls
-- Pairs the intervals of a table with those polls between two times that fall in them. Matching the day lets a
-- hash join do it, and not a comparison of each poll with each interval.
SELECT p.time, p.saw_nodes, p.saw_jobs, s.*
FROM ({polls}) p
JOIN (SELECT coalesce(n.legacy_id, n.node_id) AS nodeid, i.*,
             -- An array, since the planner would expect a thousand rows of generate_series.
             unnest(CASE WHEN first = last THEN ARRAY[first] ELSE ARRAY(SELECT generate_series(first, last)) END) AS day
      FROM (SELECT * FROM {closed} WHERE end_time > {since} UNION ALL SELECT * FROM {open}) i
      JOIN monster_data.nodes n USING (node_id)
      JOIN monster_data.clusters c ON c.cluster_id = n.cluster_id,
      LATERAL (SELECT monster_data.day_number(greatest(i.start_time, {since})) AS first,
                      monster_data.day_number(coalesce(i.end_time, greatest(c.mark, now()))) AS last) days) s
  ON (s.nodeid, s.day) = (p.nodeid, monster_data.day_number(p.time))
 AND p.time >= s.start_time AND p.time < coalesce(s.end_time, 'infinity')
WHERE p.time >= {since} AND p.time < {until}

-- name: recent
-- A query's period narrows only the polls. So the last week is paired apart, and reads no older interval.
(now() - interval '168 hours')

-- name: slurm.state
SELECT time AS timestamp, nodeid, {node_state} AS value FROM ({states_at_polls}) s WHERE saw_nodes

-- name: node_state_as_number
-- A draining node still works, and only a drained one is out.
CASE WHEN s.state IN ('ALLOCATED', 'MIXED') THEN 1
     WHEN s.state = 'IDLE' AND NOT coalesce(s.flags && ARRAY['DRAIN', 'FAIL'], false) THEN 0
     ELSE -1 END

-- name: node_state_as_word
lower(s.state)

-- name: node_state_as_list
s.state || s.flags

-- name: job_state_as_word
j.state

-- name: job_state_as_list
j.state || j.flags

-- name: slurm.node_jobs
SELECT time AS timestamp, nodeid, array_agg(monster_data.clamp_int4(job_id) ORDER BY job_id) AS jobs,
       array_agg(cpus ORDER BY job_id) AS cpus
FROM ({allocations_at_polls}) s
WHERE saw_jobs AND NOT suspended
GROUP BY time, nodeid

-- name: slurm.jobs
-- What does not apply is NULL, unless the imported layout has 0 or an empty text for it.
SELECT monster_data.clamp_int4(j.job_id) AS job_id,
       coalesce(monster_data.clamp_int4(j.array_job_id), {unset}) AS array_job_id,
       coalesce(monster_data.clamp_int4(j.array_task_id), {unset_request}) AS array_task_id,
       j.name, {job_state} AS job_state,
       monster_data.clamp_int4(j.user_id) AS user_id, coalesce(j.user_name, {unset_text}) AS user_name,
       monster_data.clamp_int4(j.group_id) AS group_id,
       c.name AS cluster, j.partition,
       CASE WHEN has_table_privilege('monster.job_commands'::regclass, 'SELECT') THEN coalesce(j.command, {unset_text}) END
           AS command,
       CASE WHEN has_table_privilege('monster.job_commands'::regclass, 'SELECT') THEN j.working_directory END
           AS current_working_directory,
       j.batch AS batch_flag, coalesce(j.batch_host, {unset_text}) AS batch_host,
       ARRAY(
           SELECT n.os_ip_addr
           FROM monster_data.legacy_node_list n
           WHERE n.node_id IN (
               SELECT a.node_id FROM monster_data.allocations a
               WHERE (a.job_id, a.cluster_id, a.submit_time) = (j.job_id, j.cluster_id, j.submit_time)
                 AND (a.end_time IS NULL OR j.resize_time IS NULL OR a.end_time > j.resize_time
                      OR a.end_time = j.end_time))
           -- Slurm sorts names by their numbers.
           ORDER BY CASE WHEN {imported} THEN (substring(n.os_ip_addr, '^\D*'), length(n.os_ip_addr), n.os_ip_addr) END,
                    n.node_id
       ) AS nodes,
       j.node_count, j.cpus, j.tasks, coalesce(j.tasks_per_node, {unset}) AS tasks_per_node, j.cpus_per_task,
       coalesce(j.memory_per_node_mib, {unset_request}) AS memory_per_node,
       coalesce(j.memory_per_cpu_mib, {unset_request}) AS memory_per_cpu,
       monster_data.clamp_int4(j.last_priority) AS priority,
       coalesce(j.time_limit_minutes, {unset_request}) AS time_limit,
       coalesce(monster_data.epoch_int4(j.deadline), {unset}) AS deadline,
       monster_data.epoch_int4(j.submit_time) AS submit_time,
       coalesce(monster_data.epoch_int4(j.preempt_time), {unset}) AS preempt_time,
       coalesce(monster_data.epoch_int4(j.suspend_time), {unset}) AS suspend_time,
       coalesce(monster_data.epoch_int4(j.eligible_time), {unset}) AS eligible_time,
       -- To Slurm, a job that ends while it waits also starts then.
       coalesce(monster_data.epoch_int4(coalesce(j.start_time, CASE WHEN {imported} THEN e.end_time END)), {unset})
           AS start_time,
       -- Old queries find running jobs by this forecast. Slurm gives a job without a limit a year.
       coalesce(monster_data.epoch_int4(coalesce(e.end_time, CASE WHEN {imported} THEN
           j.start_time + (coalesce(j.time_limit_minutes, 525600) * 60::bigint + coalesce(j.suspended_seconds, 0))
                          * interval '1 second' END)), {unset}) AS end_time,
       coalesce(monster_data.epoch_int4(j.resize_time), {unset}) AS resize_time,
       j.restarts AS restart_cnt,
       coalesce(j.exit_code, CASE WHEN j.end_time IS NULL THEN {unset}::integer END) AS exit_code,
       coalesce(j.derived_exit_code, CASE WHEN j.end_time IS NULL THEN {unset}::integer END) AS derived_exit_code
FROM monster_data.runs j
JOIN monster_data.clusters c USING (cluster_id),
-- A job that was last seen waiting stays out of the queries for jobs that ran.
LATERAL (SELECT CASE WHEN NOT ({imported} AND j.state = 'UNKNOWN' AND j.start_time IS NULL) THEN j.end_time END AS end_time) e
WHERE NOT EXISTS (
    SELECT FROM monster_data.jobs later
    WHERE (later.job_id, later.cluster_id) = (j.job_id, j.cluster_id) AND later.submit_time > j.submit_time)

-- name: readings
-- The readings `r` of the node `n`, with their sensors `k`. Going node by node keeps to the indexes, whichever
-- way a query names its nodes.
LATERAL (SELECT time, sensor_set, wholes, thousandths, floats
         FROM monster_data.bmc_samples WHERE node_id = n.node_id
         UNION ALL
         SELECT time, sensor_set, wholes, thousandths, floats
         FROM monster_data.bmc_pushed_samples WHERE node_id = n.node_id) s
JOIN monster_data.legacy_sensors({table}) k USING (sensor_set),
LATERAL (SELECT s.time, k.word, monster_data.reading(s.wholes, s.thousandths, s.floats, k.place) AS value) r
WHERE r.value IS NOT NULL
  -- A polled reading stands in for a metric only where that is not pushed. With the ten minutes that each pushed
  -- value covers, this leaves out the time from half a minute before the first value to as long after the last.
  AND NOT EXISTS (
      SELECT FROM monster_data.pushed_spans p
      WHERE p.node_id = n.node_id AND p.metric = k.stands_in_for
        AND p.spans @> tstzrange(s.time + interval '30 seconds', s.time + interval '570 seconds'))

-- name: idrac.*
SELECT r.time AS timestamp, coalesce(n.legacy_id, n.node_id) AS nodeid, k.{source} AS source, k.{fqdd} AS fqdd,
       {value} AS value
FROM monster_data.nodes n, {readings}
  -- An older MonSter had several schemas with the same tables.
  AND ({schema} IN ('idrac', k.old_schema) OR k.old_schema IS NULL)

-- name: value_as_integer
-- MonSter cuts off the fraction. A number that the type cannot hold is NULL.
CASE WHEN r.word IS NULL AND abs(r.value) < 2147483648 THEN trunc(r.value)::integer END

-- name: value_as_bigint
CASE WHEN r.word IS NULL AND abs(r.value) < 9.2e18 THEN trunc(r.value)::bigint END

-- name: value_as_real
CASE WHEN r.word IS NULL AND (r.value = 0 OR abs(r.value) BETWEEN 1e-37 AND 3.4e38) THEN r.value::real END

-- name: value_as_double
CASE WHEN r.word IS NULL THEN r.value END

-- name: value_as_boolean
r.value <> 0

-- name: value_as_timestamp
CASE WHEN abs(r.value) < 1e11 THEN to_timestamp(r.value) END

-- name: value_as_text
coalesce(r.word, r.value::text)

-- name: public.timeseries_metrics
SELECT k.metric AS id, k.context, k.label, coalesce(r.word, r.value::text) AS value,
       coalesce(n.servicetag, n.hostname) AS system, r.time
FROM monster_data.legacy_node_list n, {readings} AND NOT k.is_pulled

-- name: public.fqdd
SELECT coalesce(id, monster_data.made_up_id(name)) AS id, name AS fqdd FROM monster_data.legacy_names WHERE list = 'fqdd'
UNION
SELECT fqdd_id, fqdd FROM monster_data.legacy_sensors(NULL) WHERE fqdd IS NOT NULL

-- name: public.source
SELECT coalesce(id, monster_data.made_up_id(name)) AS id, name AS source FROM monster_data.legacy_names WHERE list = 'source'
UNION
SELECT source_id, source FROM monster_data.legacy_sensors(NULL) WHERE source IS NOT NULL

-- name: public.metrics_definition
SELECT {columns}
FROM (SELECT coalesce(id, monster_data.made_up_id(name)) AS id, old_row
      FROM monster_data.legacy_names WHERE list = 'metrics_definition'
      UNION ALL
      SELECT monster_data.made_up_id(usual ->> 'metric_id'), usual FROM jsonb_array_elements({usual}::jsonb) usual
      WHERE NOT EXISTS (SELECT FROM monster_data.legacy_names WHERE list = 'metrics_definition')) d,
     jsonb_to_record(d.old_row) AS fields (
         metric_id text, metric_name text, description text, metric_type text, metric_data_type text, units text,
         accuracy real, sensing_interval text, discrete_values text[], data_type text)
