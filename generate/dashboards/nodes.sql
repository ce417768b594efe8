-- name: reliability
SELECT sum(up_hours) / nullif(sum(up_hours + outage_hours), 0) AS "Availability", sum(outages) AS "Outages",
       sum(up_hours) / nullif(sum(outages), 0) AS "MTBF", sum(repair_hours) / nullif(sum(repairs), 0) AS "MTTR"
FROM monster.availability(:period) WHERE :node_chosen

-- name: timeline
WITH changes AS (
    SELECT time, node, condition FROM monster.node_timeline(:period, :partitions)
), observed AS (
    SELECT multirange(tstzrange(least(greatest(:since, outages_from, coalesce(first_poll, :until)), :until), :until)) - (
        SELECT coalesce(range_agg(tstzrange(start_time, end_time)), '{}') FROM monster.unobserved(:period)) AS spans
    FROM monster.retention(:cluster) JOIN monster.history_bounds USING (cluster)
)
SELECT * FROM changes
UNION ALL
-- Without a row, Grafana says "Data does not have a time field".
SELECT lower(span), '(every node)', condition
FROM coalesce((SELECT spans FROM observed), '{}') seen,
     LATERAL (VALUES ('up', seen), ('unobserved', multirange(tstzrange(:since, :until)) - seen)) c (condition, spans),
     unnest(spans) span
WHERE NOT EXISTS (SELECT FROM changes)
ORDER BY 1, 2

-- name: out
SELECT node AS "Node", n.bmc AS "BMC", n.service_tag AS "Service tag",
       array_to_string(s.state || s.flags, '+') AS "State", s.reason AS "Reason", s.reason_user AS "Set by",
       coalesce(s.reason_time, s.start_time) AS "Since"
FROM monster.node_capacity c
JOIN monster.node_states s USING (cluster, node)
JOIN monster.nodes n USING (cluster, node)
WHERE cluster = :cluster AND c.end_time IS NULL AND s.end_time IS NULL
  AND c.spare_class IN ('down', 'maintenance') AND :node_chosen
ORDER BY "Since", 1

-- name: outages
SELECT node AS "Node", bmc AS "BMC", service_tag AS "Service tag", start_time AS "From", end_time AS "Until",
       round(hours::numeric, 1) AS "Hours in range", reason AS "Reason", reason_user AS "Set by",
       array_to_string(job_ids, ' ') AS "Jobs hit", round(lost_cpu_hours) AS "CPU-hours lost",
       hardware_events AS "Hardware events"
FROM monster.outages(:period) WHERE :node_chosen
ORDER BY start_time DESC, 1 LIMIT 500

-- name: load
SELECT time, cpu_load AS "load", allocated_cpus AS allocated
FROM monster.node_series(:period, :step, ARRAY[:node]) ORDER BY 1

-- name: memory
SELECT time, memory_used_mib AS "used", allocated_memory_mib AS allocated
FROM monster.node_series(:period, :step, ARRAY[:node]) ORDER BY 1

-- name: jobs
SELECT job_id::text AS "Job", name AS "Name", user_name AS "User", state AS "State", start_time AS "From",
       end_time AS "Until", cpus AS "CPUs", memory_mib AS "Memory", gpus AS "GPUs",
       array_to_string(gpu_indexes, ',') AS "GPU indexes"
FROM monster.who_was_on(:node, :since, :until)
WHERE cluster = :cluster
ORDER BY start_time DESC, job_id LIMIT 500

-- name: power
SELECT time, name AS metric, value FROM monster.sensor_series(:period, :step, :node, 'power') ORDER BY 1, 2

-- name: temperatures
SELECT time, name AS metric, value FROM monster.sensor_series(:period, :step, :node, 'temperature') ORDER BY 1, 2

-- name: fans
SELECT time, concat_ws(', ', name, unit) AS metric, value
FROM monster.sensor_series(greatest(:since, :end - interval '744 hours'), :until, :cluster, :step, :node, 'fan') ORDER BY 1, 2

-- name: hardware
SELECT start_time AS "From", end_time AS "Until", health AS "Health", power_state AS "Power", model AS "Model",
       service_tag AS "Service tag", bios_version AS "BIOS", bmc_version AS "BMC firmware"
FROM monster.node_hardware
WHERE cluster = :cluster AND node = :node AND start_time <= :until AND coalesce(end_time, 'infinity') > :since
ORDER BY 1 DESC LIMIT 500

-- name: bmc
SELECT start_time AS "From", end_time AS "Until", address AS "Address", coalesce(problem, 'none') AS "Problem",
       concat_ws(' ', error, warning) AS "Details"
FROM monster.bmc_states
WHERE cluster = :cluster AND node = :node AND start_time <= :until AND coalesce(end_time, 'infinity') > :since
ORDER BY 1 DESC LIMIT 500

-- name: events
SELECT :event, :event_jobs FROM monster.hardware_events(:period, ARRAY[:node], true) ORDER BY time DESC LIMIT 500
