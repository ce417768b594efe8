-- name: summary
SELECT (SELECT watts FROM monster.power_at(:end, 'cluster', :cluster)) AS "At the end", 1000 * max(mean_kw) AS "Mean",
       1000 * max(peak_kw) AS "Peak", max(kwh) AS "Energy", max(coverage) AS "Coverage",
       max(slurm_kwh / nullif(kwh, 0)) AS "Measured by Slurm"
FROM monster.power_by(:since, :until, 'cluster', :cluster)

-- name: kinds
WITH steps AS (
    SELECT time, sum(watts) FILTER (WHERE kind = 'job') AS jobs,
           sum(watts) FILTER (WHERE kind = 'idle') AS idle,
           sum(watts) FILTER (WHERE kind = 'unknown') AS unknown
    FROM monster.power_series(:since, :until, :step, 'partition', :cluster) GROUP BY 1
)
SELECT * FROM steps
UNION ALL
SELECT gap, NULL, NULL, NULL FROM :missing_steps
ORDER BY 1

-- name: racks
WITH steps AS (
    SELECT time, coalesce(name, '(no rack)') AS metric, watts AS value
    FROM monster.power_series(:since, :until, :step, 'rack', :cluster)
)
SELECT * FROM steps
UNION ALL
-- Grafana leaves each other rack empty at this time too.
SELECT gap, (SELECT min(metric) FROM steps), NULL FROM :missing_steps
ORDER BY 1, 2

-- name: accounts
SELECT CASE kind WHEN 'job' THEN coalesce(account, '(none)') ELSE '(' || kind || ')' END AS "Account",
       sum(kwh) AS "Energy", sum(slurm_kwh) / nullif(sum(kwh), 0) AS "Measured by Slurm"
FROM monster.energy_usage(:period) WHERE :job_chosen GROUP BY kind, account
ORDER BY 2 DESC, 1 LIMIT 100

-- name: sources
SELECT CASE source WHEN 'bmc' THEN 'BMC: the whole node' WHEN 'slurm' THEN 'Slurm: perhaps only CPUs and memory'
                   WHEN 'mixed' THEN 'Each at times' ELSE 'No readings' END AS "Source",
       count(*) AS "Nodes", sum(measured_kwh) AS "Energy", sum(uncovered_seconds) / 3600 AS "Node-hours without readings"
FROM monster.energy(:period) WHERE :named_node_chosen GROUP BY source ORDER BY source

-- name: nodes
SELECT node AS "Node", rack AS "Rack", mean_watts AS "Mean", peak_watts AS "Peak", measured_kwh AS "Energy", source AS "Source"
FROM monster.energy(:period) WHERE measured_kwh IS NOT NULL AND :named_node_chosen
ORDER BY 3 DESC NULLS LAST, 1 LIMIT 100

-- name: inlets
SELECT node AS "Node", max(peak_inlet_celsius)::numeric AS "Highest", avg(mean_inlet_celsius) AS "Mean"
FROM monster.sensor_hours(:last_day) WHERE peak_inlet_celsius IS NOT NULL AND :named_node_chosen GROUP BY 1
ORDER BY 2 DESC, 1 LIMIT 100

-- name: unhealthy
SELECT node AS "Node", health AS "Health", power_state AS "Power", model AS "Model", service_tag AS "Service tag",
       h.start_time AS "Since", s.problem AS "BMC fails"
FROM monster.node_hardware h JOIN monster.bmc_states s USING (cluster, node)
WHERE cluster = :cluster AND h.end_time IS NULL AND s.end_time IS NULL AND health <> 'OK' AND :named_node_chosen
ORDER BY 2, 1

-- name: failing
SELECT node AS "Node", bmc AS "BMC", problem AS "Problem", since AS "Since", last_good_time AS "Last reading",
       concat_ws(' ', error, warning) AS "Details"
FROM monster.bmc_status WHERE cluster = :cluster AND coalesce(error, warning) IS NOT NULL AND :named_node_chosen
ORDER BY 3, 1

-- name: events
SELECT node AS "Node", :event, :event_jobs
FROM monster.hardware_events(:period) WHERE :named_node_chosen
ORDER BY time DESC, 1 LIMIT 500

-- name: peers
SELECT node AS "Node", verdict AS "Finding", model AS "Model", peers AS "Peers", excess_watts AS "Power",
       excess_cpu_celsius AS "CPUs", excess_gpu_celsius AS "GPUs", excess_inlet_celsius AS "Inlet"
FROM monster.node_peers(:last_day) WHERE verdict <> 'normal' AND :named_node_chosen
ORDER BY 1
